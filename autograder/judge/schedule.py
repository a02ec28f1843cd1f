"""Decide what runs when.

Several threads, each with its own workers, check the cases on the CPU, and explain them once every
case has a verdict. With a GPU they first compile what it will launch, and then interpret the cases
while it runs them. Timing comes last, when the threads are done.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Self

from autograder.errors import FileChanged
from autograder.judge.correctness.case_runner import CaseRunner
from autograder.judge.correctness.checker import CaseCheck, CaseChecker
from autograder.judge.correctness.explainer import Explainer
from autograder.judge.gpu_schedule import GpuSchedule
from autograder.judge.plan import ProblemPlan
from autograder.judge.precompiler import Precompiler, widest_first
from autograder.judge.queued_checks import FATAL, PlannedCase, QueuedChecks, basic_first
from autograder.judge.timing import preview, sweep
from autograder.judge.timing.preview import Preview
from autograder.judge.timing.timer import Measurement, Timer
from autograder.judge.workers.worker import WorkerSetup
from autograder.judge.workers.worker_set import WorkerSet, close_all
from autograder.problems.case import Case
from autograder.report.schema import Environment
from autograder.report.scoring import ratio_to_baseline
from autograder.report.verdict import Finding, Verdict
from autograder.settings.config import TimedShape
from autograder.settings.scope import Scope
from autograder.settings.targets import TARGETS
from autograder.system.device import cases_at_once, gpu_cases_at_once
from autograder.system.progress import OnProgress, Tally


class Judge:
    def __init__(
        self,
        setup: WorkerSetup,
        plans: list[ProblemPlan],
        seed: int,
        scope: Scope,
        machine: Environment,
        on_progress: OnProgress,
    ) -> None:
        self._setup, self._plans, self._scope, gpu = setup, plans, scope, setup.gpu
        self._checkers, self._explainers = {}, {}
        for plan in plans:
            runner = CaseRunner(plan.problem, seed)
            other_gpu = machine.device if machine.is_another_gpu(setup.config, plan.id) else None
            self._checkers[plan.id] = CaseChecker(plan, runner, machine.gpu, other_gpu)
            self._explainers[plan.id] = Explainer(plan, runner, setup.source)
        cases = basic_first((plan, case) for plan in plans for case in plan.cases)
        self._ordinary = [pair for pair in cases if not self._runs_alone(pair[1])]
        self._large = [pair for pair in cases if self._runs_alone(pair[1])]
        self._timed = [(plan, t) for plan in plans for t in plan.timed if scope.times or not gpu]
        # With a GPU, a case is compiled and then checked, and a shape previewed and then timed.
        self._tally = Tally((2 if gpu else 1) * (len(cases) + len(self._timed)), on_progress)

        count = cases_at_once(gpu, setup.gradings)
        self._threads = {WorkerSet(setup): ThreadPoolExecutor(1) for _ in range(count)}
        self._precompiler = Precompiler(setup, self._tally)
        self._gpu: GpuSchedule | None = None
        if gpu:
            timer = Timer(setup, gpu, seed) if scope.sweeps or self._timed else None
            count = min(count, gpu_cases_at_once(gpu, setup.gradings), len(cases) or 1)
            self._gpu = GpuSchedule(setup, gpu, self._checkers, count, timer, self._tally)
        self._checks = QueuedChecks(self._tally)
        self._interpreted: dict[tuple[str, str], CaseCheck] = {}
        self._may_all_fail: set[str] = set()
        self._findings: dict[tuple[str, str], Future[Finding]] = {}
        self._previews: dict[tuple[str, str], Future[Preview | None]] = {}
        self._compiling: list[Future[None]] = []
        self._has_timed = False

    def __enter__(self) -> Self:
        """Queues the threads' work. With a GPU, this returns once it has run the cases."""
        with contextlib.ExitStack() as on_error:
            on_error.push(self.__exit__)
            if self._gpu is None:
                self._queue_checks()
            else:
                compiling = self._precompile(self._ordinary)
                compiling_large = self._precompile(self._large)
                for plan, timed in self._timed:
                    checker = self._checkers[plan.id]
                    self._compiling += self._in_each(self._precompiler.timed, checker, [timed])
                self._queue_interpreting()
                self._in_each(lambda workers: close_all(workers.precompiler))
                self._gpu.start_workers()
                self._use_the_wait(self._gpu, compiling)
                _wait_for(compiling)
                with self._gpu.running(self._ordinary):
                    self._queue_checks()
                    self._in_each(WorkerSet.close)
                _wait_for(compiling_large)
                self._gpu.run_large(self._large)
            on_error.pop_all()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error not in (None, FileChanged):  # Every thread meets that one for itself.
            self._setup.servers.close()  # This ends whatever a thread is still waiting for.
        pools = [*self._threads.values(), *(self._gpu.threads.values() if self._gpu else ())]
        for pool in pools:
            pool.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown()
        for workers in self._threads:
            workers.close()
        if self._gpu:
            self._gpu.close(has_failed=error is not None)

    def finding(self, plan: ProblemPlan, case: Case) -> Finding:
        self._require_unchanged()
        explainer = self._explainers[plan.id]
        if case not in plan.basic_cases and (finding := self._checks.fatal_finding(plan)):
            return explainer.explain_from_source(finding)
        if not self._runs_alone(case):
            return self._findings[plan.id, case.id].result()
        assert self._gpu is not None
        self._finish_on_cpu()  # This thread borrows a set of their workers.
        on_gpu = self._gpu.finding(plan, case)
        check = self._checkers[plan.id].check(case, next(iter(self._threads)), on_gpu)
        return explainer.explain_from_source(check.finding)

    def measurement(self, plan: ProblemPlan, timed: TimedShape) -> Measurement:
        checker, explainer = self._checkers[plan.id], self._explainers[plan.id]
        if finding := self._checks.fatal_finding(plan):
            return Measurement(explainer.explain_from_source(finding))
        why = "Speed needs a GPU." if self._scope.times else "The check does not time."
        untimed = Finding(Verdict.SKIPPED, why)
        future = self._previews.get((plan.id, timed.id))
        if future is None or (previewed := future.result()) is None:
            return Measurement(untimed)
        if self._gpu is None:
            measured = Measurement(previewed.compiled.failure or untimed)
            finding, code = measured.finding, previewed.compiled.evidence
        else:
            measured, code = self._after_timing().measurement(plan, timed)
            workers = next(iter(self._threads))
            finding = checker.allow_for_other_gpu(measured.finding, previewed.case, None, workers)
        if finding.verdict.is_failure:
            return replace(measured, finding=explainer.explain_from_source(finding))
        spec = self._gpu.gpu.spec if self._gpu else TARGETS[self._setup.config.target]
        finding = preview.with_advice(finding, checker, previewed, code, spec)
        if self._gpu:
            speed = self._setup.config.problems[plan.id].speed
            wanted = speed.ratio_for(self._gpu.gpu.name) or speed.full_marks_at
            ratio = ratio_to_baseline(measured.rounds, speed.baseline)
            finding = preview.with_technique(finding, plan.problem, timed, ratio, wanted)
        return replace(measured, finding=finding)

    def sweep(self, plan: ProblemPlan) -> Iterator[sweep.SweepPoint]:
        if self._gpu is None:
            return
        if plan.problem.is_course_problem:  # The inputs of any other take a run to find out.
            checker = self._checkers[plan.id]
            shapes = sweep.shapes(plan.problem, plan.problem.sweep_dtype)
            self._compiling += self._in_each(self._precompiler.timed, checker, shapes)
        self._finish_on_cpu()
        yield from self._gpu.sweep(plan, self._scope.own_cuda)

    def _require_unchanged(self) -> None:
        if self._setup.has_changed and self._setup.has_changed():
            raise FileChanged

    def _runs_alone(self, case: Case) -> bool:
        return case.large and self._setup.gpu is not None

    def _in_each(self, job: Callable[..., None], *arguments: Any) -> list[Future[None]]:
        return [thread.submit(job, each, *arguments) for each, thread in self._threads.items()]

    def _precompile(self, cases: list[PlannedCase]) -> list[Future[None]]:
        queue = widest_first((self._checkers[plan.id], case) for plan, case in cases)
        return self._in_each(self._precompiler.cases, queue)

    def _use_the_wait(self, on_gpu: GpuSchedule, compiling: list[Future[None]]) -> None:
        """This only saves time. In a batch, another grading has a better use for the GPU."""
        blank = self._precompiler.blank
        if self._setup.gradings > 1 or not on_gpu.gpu.runs_machine_code:
            return
        if blank:
            on_gpu.run_early(self._ordinary, set(blank))
        for plan, timed in self._timed:
            if plan.id not in blank and not all(job.done() for job in compiling):
                on_gpu.rehearse(plan, timed)

    def _queue_interpreting(self) -> None:
        """Each case goes to the thread that will check it. Those of most rows take longest."""
        jobs = zip(self._ordinary, itertools.cycle(self._threads.items()))
        for pair, (workers, thread) in sorted(jobs, key=lambda job: _rows(*job[0]), reverse=True):
            thread.submit(self._interpret_early, workers, *pair)

    def _queue_checks(self) -> None:
        """Work is shared out in a fixed order, so that a run can be repeated. A job is queued after
        every job that it may wait for: the basic cases, then the other cases, then the rest."""

        def queue_previews() -> None:
            for (plan, timed), (workers, thread) in zip(self._timed, in_turn, strict=False):
                future = thread.submit(self._preview, workers, plan, timed)
                self._previews[plan.id, timed.id] = future

        in_turn = itertools.cycle(self._threads.items())
        jobs = [(*next(in_turn), plan, case) for plan, case in self._ordinary]
        for workers, thread, plan, case in jobs:
            check = functools.partial(self._check, workers, plan, case)
            self._checks.submit(thread, plan, case, check)
        # With no GPU the check has a deadline, and advice on speed is what matters least.
        if self._gpu:
            queue_previews()
        for workers, thread, plan, case in jobs:
            self._findings[plan.id, case.id] = thread.submit(self._explain, workers, plan, case)
        if not self._gpu:
            queue_previews()

    def _after_timing(self) -> GpuSchedule:
        assert self._gpu is not None
        if not self._has_timed:
            self._finish_on_cpu()
            self._gpu.time([(p, t) for p, t in self._timed if not self._checks.fatal_finding(p)])
            self._has_timed = True
        return self._gpu

    def _finish_on_cpu(self) -> None:
        """The workers are ended too, since the submission may have left something running there."""
        _wait_for([*self._compiling, *self._in_each(WorkerSet.close)])

    def _check(self, workers: WorkerSet, plan: ProblemPlan, case: Case) -> CaseCheck:
        self._require_unchanged()
        on_gpu = self._gpu.finding(plan, case) if self._gpu else None
        early = self._interpreted.get((plan.id, case.id))
        with self._setup.time_spent.on("cases_on_cpu"):
            return self._checkers[plan.id].check(case, workers, on_gpu, early=early)

    def _interpret_early(self, workers: WorkerSet, plan: ProblemPlan, case: Case) -> None:
        """This only saves time. `_check` interprets whatever it leaves, or fails on."""
        if plan.id not in self._may_all_fail:
            with self._setup.time_spent.on("cases_on_cpu"):
                checked = self._checkers[plan.id].interpret_small(case, workers)
            self._interpreted[plan.id, case.id] = checked
            if checked.finding.verdict in FATAL:
                self._may_all_fail.add(plan.id)

    def _explain(self, workers: WorkerSet, plan: ProblemPlan, case: Case) -> Finding:
        checked = (each for each in plan.cases if not self._runs_alone(each))
        checks = {each: self._checks.result(plan, each) for each in checked}
        with self._setup.time_spent.on("explaining"):
            return self._explainers[plan.id].explain(case, checks, workers.interpreter)

    def _preview(self, workers: WorkerSet, plan: ProblemPlan, timed: TimedShape) -> Preview | None:
        if self._checks.fatal_finding(plan):
            return None
        self._tally.begin(f"{plan.id}/{timed.id}")
        is_right = not any(each.verdict.is_failure for each in self._checks.basic_findings(plan))
        with self._setup.time_spent.on("explaining"):
            return preview.make(self._checkers[plan.id], timed, workers, wants_advice=is_right)


def _rows(plan: ProblemPlan, case: Case) -> int:
    return math.prod(plan.small[case.id].shape[:-1])


def _wait_for(jobs: list[Future[None]]) -> None:
    for job in jobs:
        job.result()
