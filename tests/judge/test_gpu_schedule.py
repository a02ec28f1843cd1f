"""What a grading does while it holds the GPU's lock, and what it compiles beforehand."""

import threading
from dataclasses import replace
from unittest import mock

import pytest
from places import ONE_CASE, failures, sample

from autograder.errors import GraderFault
from autograder.judge import precompiler
from autograder.judge.correctness.checker import CaseChecker
from autograder.judge.gpu_schedule import GpuSchedule
from autograder.judge.precompiler import Precompiler
from autograder.judge.schedule import Judge
from autograder.judge.timing.comparison import TimedComparison
from autograder.judge.timing.contenders import TimingJob
from autograder.problems import all_problems
from autograder.settings.config import TimedShape, Timing
from autograder.settings.targets import TARGETS

SHAPE = (TimedShape(shape=(2, 512), dtype="float16"),)
QUIET = {"timing": Timing(rounds=3, most_noise=1)}
# Only a fault makes a test wait this long.
PATIENCE_SECONDS = 60


class WatchedLock:
    def __init__(self):
        self.held, self.history, self._changed = None, [], threading.Condition()

    def share(self):
        self._become("shared")

    def own(self):
        self._become("alone")

    def release(self):
        self._become(None)

    def is_released_after(self, holds):
        """Waits until it has been taken this many times, and is free."""
        with self._changed:
            return self._changed.wait_for(
                lambda: len(self.history) >= holds and not self.held, PATIENCE_SECONDS
            )

    def _become(self, held):
        with self._changed:
            self.held = held
            self.history += [held] if held else []
            self._changed.notify_all()


@pytest.fixture
def one_small_large_case(monkeypatch):
    def cases(sizes):
        first = next(softmax.cases(sizes))
        return iter([first, replace(first, group="large", shape=(3, 37), large=True)])

    softmax = all_problems()["softmax"]
    monkeypatch.setitem(all_problems(), "softmax", replace(softmax, cases=cases))


@pytest.fixture
def cubins(tmp_path):
    return lambda: sorted(tmp_path.glob("triton/*/*.cubin"))


def test_the_lock_is_never_held_for_the_compiler_or_the_interpreter(
    grade, pretend, monkeypatch, one_small_large_case
):
    """Each of those refuses to start until the GPU has done its own part and been released."""

    def compile_when_free(_self, _workers, _checker, case, *_, **__):
        if case.group == "basic":
            seen.append(("compile", lock.is_released_after(1), len(lock.history)))

    def check_when_free(checker, case, *rest, **named):
        seen.append((case.group, lock.is_released_after(3), len(lock.history)))
        return check(checker, case, *rest, **named)

    def interpret_when_free(checker, case, workers):
        assert lock.is_released_after(3)
        return interpret(checker, case, workers)

    lock, seen = WatchedLock(), []
    check, interpret = CaseChecker.check, CaseChecker.interpret_small
    monkeypatch.setattr(CaseChecker, "interpret_small", interpret_when_free)
    pretend.lock = lock
    monkeypatch.setattr(Precompiler, "_compile", compile_when_free)
    monkeypatch.setattr(CaseChecker, "check", check_when_free)
    source = sample("softmax/tutorial.py")
    report = grade(source, pretend, only="softmax", cases=["*"], speed=SHAPE, settings=QUIET)
    assert seen == [("compile", True, 1), ("basic", True, 3), ("large", True, 3)]
    assert lock.history == ["shared", "shared", "alone", "alone"]
    assert [outcome.verdict for outcome in report.problems["softmax"].outcomes] == ["passed"] * 3
    on_gpu = {"waiting_for_gpu", "starting_gpu_workers", "cases_on_gpu", "large_cases", "timing"}
    assert report.time_spent.keys() == on_gpu | {"cases_on_cpu", "explaining", "total"}


def test_a_problem_that_is_not_attempted_never_takes_the_whole_gpu(
    grade, pretend, one_small_large_case
):
    pretend.lock = WatchedLock()
    report = grade("", pretend, only="softmax", cases=["*"], speed=SHAPE)
    assert report.problems["softmax"].status == "not_attempted"
    assert "alone" not in pretend.lock.history


def test_each_kernel_is_compiled_beforehand_for_the_gpu_that_is_here(
    grade, pretend, monkeypatch, cubins
):
    def noting(schedule, *arguments):
        before_the_case.append(len(cubins()))
        return run(schedule, *arguments)

    run, before_the_case = GpuSchedule._run, []
    monkeypatch.setattr(GpuSchedule, "_run", noting)
    pretend.runs_machine_code, pretend.spec = True, TARGETS["sm_80"]
    source = sample("softmax/autotuned.py").replace("8192, 4096, 2048, 1024", "256, 128")
    report = grade(source, pretend, only="softmax", cases=ONE_CASE, speed=SHAPE, settings=QUIET)
    assert not failures(report)
    assert before_the_case[0] >= 2
    # Two configurations for the case, and all four for the timed shape, which has another dtype.
    assert len(cubins()) == 2 + 4
    assert all(".target sm_80" in cubin.with_suffix(".ptx").read_text() for cubin in cubins())


@pytest.mark.parametrize("has_fault", [False, True], ids=["sound", "faulty"])
def test_the_references_rehearse_while_the_submission_compiles(
    grade, pretend, monkeypatch, has_fault
):
    def noting(compared):
        has_rehearsed.set()
        with mock.patch.object(compared.contenders, "student", None):
            rehearse(compared)
        held.append(pretend.lock.held)
        if has_fault:
            raise GraderFault("A reference failed.")

    rehearse, held, has_rehearsed = TimedComparison.rehearse_references, [], threading.Event()
    monkeypatch.setattr(TimedComparison, "rehearse_references", noting)
    monkeypatch.setattr(
        Precompiler, "_compile", lambda *_, **__: has_rehearsed.wait(PATIENCE_SECONDS)
    )
    monkeypatch.setattr(TimingJob, "to_capture", lambda *_: frozenset())
    pretend.lock, pretend.runs_machine_code = WatchedLock(), True
    pretend.forget_speeds = mock.Mock()
    source = sample("softmax/tutorial.py")
    report = grade(source, pretend, only="softmax", cases=ONE_CASE, speed=SHAPE, settings=QUIET)
    assert held == ["shared"]
    assert pretend.forget_speeds.called
    assert [outcome.verdict for outcome in report.problems["softmax"].outcomes] == ["passed"] * 2


def test_a_problem_that_is_not_attempted_does_not_wait_for_the_compiler(
    grade, pretend, monkeypatch
):
    def compile_softmax_last(self, workers, checker, *rest, **named):
        if checker.plan.id == "softmax":
            assert has_run.wait(PATIENCE_SECONDS)
        else:
            compile_case(self, workers, checker, *rest, **named)
            is_known.set()

    def start_late(schedule):
        assert is_known.wait(PATIENCE_SECONDS)
        start(schedule)

    def noting(schedule, plan, *arguments):
        order.append(plan.id)
        has_run.set()
        return run(schedule, plan, *arguments)

    compile_case, start, run = Precompiler._compile, GpuSchedule.start_workers, GpuSchedule._run
    order, is_known, has_run = [], threading.Event(), threading.Event()
    monkeypatch.setattr("autograder.judge.schedule.cases_at_once", lambda *_: 2)
    monkeypatch.setattr(Precompiler, "_compile", compile_softmax_last)
    monkeypatch.setattr(GpuSchedule, "start_workers", start_late)
    monkeypatch.setattr(GpuSchedule, "_run", noting)
    pretend.runs_machine_code = True
    cases = ["softmax/basic/*/float32", "gemm/basic/*/float32"]
    problems = grade(sample("softmax/tutorial.py"), pretend, cases=cases).problems
    assert order == ["gemm", "softmax"]
    assert (problems["softmax"].status, problems["gemm"].status) == ("passed", "not_attempted")


@pytest.mark.parametrize("end", ["os._exit(1)", "x.sum().item()"], ids=["crash", "needs values"])
def test_a_dry_run_that_fails_costs_nothing(grade, pretend, monkeypatch, end):
    def counting(*arguments, **fields):
        runs.append(dry_run(*arguments, **fields))
        return runs[-1]

    dry_run, runs = precompiler.dry_run, []
    monkeypatch.setattr(precompiler, "dry_run", counting)
    monkeypatch.setattr("autograder.judge.schedule.cases_at_once", lambda *_: 1)
    pretend.runs_machine_code = True
    source = f"""{sample("softmax/tutorial.py")}
import os
right = triton_softmax
def triton_softmax(x):
    if x.is_meta:
        {end}
    return right(x)
"""
    report = grade(source, pretend, only="softmax", cases=["*/basic/*"])
    assert report.problems["softmax"].status == "passed"
    assert [run.evidence for run in runs] == [None] * (1 if "exit" in end else 3)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name", ["softmax/tuned_warps", "gemm/host_descriptors", "custom_op/constexpr_sizes"]
)
def test_the_gpus_workers_find_all_that_they_need_in_the_cache(
    grade, config, monkeypatch, tmp_path, name
):
    def built():
        return {*tmp_path.glob("triton/*/*.cubin"), *tmp_path.glob("triton/*/*.so")}

    def note_what_is_built(schedule, cases):
        for job in judges[0]._compiling:
            job.result()
        before.update(built())
        return running(schedule, cases)

    problem, before, judges = name.partition("/")[0], set(), []
    running, enter = GpuSchedule.running, Judge.__enter__
    monkeypatch.setattr(GpuSchedule, "running", note_what_is_built)
    monkeypatch.setattr(Judge, "__enter__", lambda judge: judges.append(judge) or enter(judge))
    speed = config.problems[problem].speed.shapes[:1]
    report = grade(sample(f"{name}.py"), "cuda", only=problem, cases=["*"], speed=speed)
    assert not failures(report)
    assert before
    assert built() == before
