"""All that a grading runs on the GPU, and when it holds the GPU's lock.

The lock is shared for ordinary cases, and held alone for large cases and timing. Nothing in here
waits for an interpreter or a dry run, so other gradings do not either.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from autograder.judge.correctness.checker import CaseCheck, CaseChecker
from autograder.judge.plan import ProblemPlan
from autograder.judge.queued_checks import PlannedCase, QueuedChecks
from autograder.judge.timing import sweep
from autograder.judge.timing.contenders import TimingJob
from autograder.judge.timing.timer import Measurement, Timer
from autograder.judge.workers.worker import Worker, WorkerSetup
from autograder.judge.workers.worker_set import close_all
from autograder.problems.case import Case
from autograder.report.verdict import Finding
from autograder.settings.config import TimedShape
from autograder.settings.scope import OwnCuda
from autograder.system.device import Gpu
from autograder.system.progress import Tally
from autograder.wire.evidence import Evidence
from autograder.wire.messages import Mode

PlannedShape = tuple[ProblemPlan, TimedShape]


class GpuSchedule:
    def __init__(
        self,
        setup: WorkerSetup,
        gpu: Gpu,
        checkers: Mapping[str, CaseChecker],
        cases_at_once: int,
        timer: Timer | None,
        tally: Tally,
    ) -> None:
        self._setup, self.gpu, self._checkers = setup, gpu, checkers
        self.timer, self._tally, self._on = timer, tally, setup.time_spent.on
        self._workers = [Worker(setup, Mode.GPU) for _ in range(cases_at_once)]
        self.threads = {worker: ThreadPoolExecutor(1) for worker in self._workers}
        self._ordinary, self._have_run = QueuedChecks(), set[str]()
        self._large: dict[tuple[str, str], Finding] = {}
        self._timed: dict[tuple[str, str], tuple[Measurement, Evidence | None]] = {}

    def start_workers(self) -> None:
        """Starting CUDA could disturb a timing, but need not wait for the kernels to compile."""
        for_timing = [self.timer.student, self.timer.references] if self.timer else []
        workers = [*self._workers, *for_timing]
        with (
            self._holding(self.gpu.lock.share),
            self._on("starting_gpu_workers"),
            ThreadPoolExecutor(len(workers)) as threads,
        ):
            starting = threads.map(Worker.start, workers)
            self._load_the_oracles()
            list(starting)

    def run_early(self, cases: Sequence[PlannedCase], problem_ids: set[str]) -> None:
        """Runs the ordinary cases of those problems, which must have nothing to compile."""
        with self._holding(self.gpu.lock.share), self._on("cases_on_gpu"):
            self._queue(cases, problem_ids)
            self._ordinary.wait()
            for worker in self._workers:
                worker.pause()

    def rehearse(self, plan: ProblemPlan, timed: TimedShape) -> None:
        with self._holding(self.gpu.lock.share), self._on("starting_gpu_workers"):
            assert self.timer is not None
            self.timer.rehearse(self._job(plan, timed))

    @contextlib.contextmanager
    def running(self, cases: Sequence[PlannedCase]) -> Iterator[None]:
        """Queues the ordinary cases on entry, and waits for them on exit."""
        with self._holding(self.gpu.lock.share), self._on("cases_on_gpu"):
            self._queue(cases, {plan.id for plan, _ in cases} - self._have_run)
            yield
            self._ordinary.wait()
            # The first worker is kept for the large cases, and must not run in another's timing.
            self._workers[0].pause()
            close_all(*self._workers[1:])

    def run_large(self, cases: Sequence[PlannedCase]) -> None:
        to_run = []
        for plan, case in cases:
            if spared := self._ordinary.fatal_finding(plan):
                self._large[plan.id, case.id] = spared
            else:
                to_run.append((plan, case))
        if not to_run:
            return
        with self._holding(self.gpu.lock.own), self._on("large_cases"):
            for plan, case in to_run:
                self._tally.begin(f"{plan.id}/{case.id}")
                self._large[plan.id, case.id] = self._run(plan, case, self._workers[0]).finding
            self._workers[0].close()  # The submission may have left something running there.

    def time(self, shapes: Sequence[PlannedShape]) -> None:
        if shapes:
            with self._holding(self.gpu.lock.own), self._on("timing"):
                self._workers[0].close()
                self._time(shapes)

    def finding(self, plan: ProblemPlan, case: Case) -> Finding:
        if case.large:
            return self._large[plan.id, case.id]
        return self._ordinary.result(plan, case).finding

    def measurement(
        self, plan: ProblemPlan, timed: TimedShape
    ) -> tuple[Measurement, Evidence | None]:
        """The evidence describes the submission's machine code."""
        return self._timed[plan.id, timed.id]

    def sweep(self, plan: ProblemPlan, own_cuda: OwnCuda | None) -> Iterator[sweep.SweepPoint]:
        assert self.timer is not None
        with self._holding(self.gpu.lock.own), self._on("sweep"):
            self._workers[0].close()
            yield from sweep.measure(self.timer, plan, own_cuda)
            self.timer.close()

    def close(self, has_failed: bool) -> None:
        close_all(*self._workers)
        if self.timer:
            self.timer.close()
        if not has_failed:
            self.gpu.release_memory()
        self.gpu.lock.release()

    def _load_the_oracles(self) -> None:
        """PyTorch loads each of its kernels at first use, which would hold up the first cases."""
        for checker in self._checkers.values():
            problem, device = checker.plan.problem, self.gpu.tensor_device
            if problem.is_course_problem and self.gpu.runs_machine_code:
                for case in checker.plan.cases[:1]:
                    next(problem.expected(checker.runner.inputs(case, device)), None)

    def _queue(self, cases: Sequence[PlannedCase], problem_ids: set[str]) -> None:
        """A case goes to the same worker whenever it runs, so that a run can be repeated."""
        for (plan, case), worker in zip(cases, itertools.cycle(self._workers)):
            if plan.id in problem_ids:
                run = functools.partial(self._run, plan, case, worker)
                self._ordinary.submit(self.threads[worker], plan, case, run)
        self._have_run |= problem_ids

    def _job(self, plan: ProblemPlan, timed: TimedShape) -> TimingJob:
        assert self.timer is not None
        contenders = self.timer.contenders(plan)
        return TimingJob(plan.problem, timed, contenders, self._setup.config.timing)

    def _run(self, plan: ProblemPlan, case: Case, worker: Worker) -> CaseCheck:
        return CaseCheck(self._checkers[plan.id].runner.run(case, worker).finding)

    def _time(self, shapes: Sequence[PlannedShape]) -> None:
        timer = self.timer
        assert timer is not None
        for plan, timed in shapes:
            self._tally.begin(f"{plan.id}/{timed.id}")
            is_course_gpu = self._checkers[plan.id].other_gpu is None
            job = self._job(plan, timed)
            speed = self._setup.config.problems[plan.id].speed
            can_score = speed.points > 0 and {*speed.baseline} <= job.contenders.keys()
            measured = timer.measure(job, is_course_gpu and can_score)
            self._timed[plan.id, timed.id] = measured, timer.compiled
        timer.close()

    @contextlib.contextmanager
    def _holding(self, take_lock: Callable[[], None]) -> Iterator[None]:
        """After an error the lock is kept, until `close` has ended the workers."""
        with self._on("waiting_for_gpu"):
            take_lock()
        yield
        self.gpu.release_memory()
        self.gpu.lock.release()
