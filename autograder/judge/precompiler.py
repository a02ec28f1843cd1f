"""Compile what a submission will launch on the GPU, on every core and before the GPU is locked.

This only fills the Triton cache, and decides no verdict. A kernel that a dry run does not reach,
because its wrapper needs a tensor's values, is compiled when the GPU launches it.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from autograder.judge.correctness.checker import CaseChecker
from autograder.judge.correctness.dry_run import dry_run
from autograder.judge.timing.preview import as_case
from autograder.judge.workers.worker import WorkerSetup
from autograder.judge.workers.worker_set import WorkerSet
from autograder.problems.case import Case
from autograder.report.verdict import Verdict
from autograder.settings.config import TimedShape
from autograder.system.progress import Tally

CaseQueue = deque[tuple[CaseChecker, Case]]


def widest_first(cases: Iterable[tuple[CaseChecker, Case]]) -> CaseQueue:
    """A block that holds a whole row takes far longer to compile when the row is wide. Only each
    problem's first case comes sooner, since it shows whether the problem was attempted."""

    def urgency(pair: tuple[CaseChecker, Case]) -> tuple[bool, tuple[int, ...]]:
        checker, case = pair
        return case in checker.plan.basic_cases[:1], case.shape[-1:]

    return deque(sorted(cases, key=urgency, reverse=True))


@dataclass
class Precompiler:
    setup: WorkerSetup
    tally: Tally
    # The problems that have been seen not to be attempted.
    blank: set[str] = field(default_factory=set)
    # A problem whose dry run hung or crashed is left to the GPU.
    _abandoned: set[str] = field(default_factory=set)

    def cases(self, workers: WorkerSet, queue: CaseQueue) -> None:
        """Every set of workers takes from the same queue, until it is empty."""
        while True:
            try:
                checker, case = queue.popleft()
            except IndexError:
                return
            self.tally.begin(f"{checker.plan.id}/{case.id}")
            small = None if case.large else checker.plan.small[case.id]
            self._compile(workers, checker, case, small, tuning_seconds=None)

    def timed(self, workers: WorkerSet, checker: CaseChecker, shapes: Iterable[TimedShape]) -> None:
        """Every set of workers goes through autotune's configurations, and takes the free ones."""
        for timed in shapes:
            case = as_case(checker.plan.problem, timed)
            self._compile(workers, checker, case, None, self.setup.config.limits.tuning_seconds)

    def _compile(
        self,
        workers: WorkerSet,
        checker: CaseChecker,
        case: Case,
        small: Case | None,
        tuning_seconds: float | None,
    ) -> None:
        gpu = self.setup.gpu
        if not (gpu and gpu.runs_machine_code) or checker.plan.id in self.blank | self._abandoned:
            return
        fields = {"precompiles": True, "tuning_seconds": tuning_seconds}
        with self.setup.time_spent.on("compiling"):
            ran = dry_run(checker.runner, case, small, workers.precompiler, **fields)
        is_blank = ran.stopped_by and ran.stopped_by.verdict == Verdict.NOT_IMPLEMENTED
        if is_blank and case in checker.plan.basic_cases[:1]:
            self.blank.add(checker.plan.id)
        if ran.hung_or_crashed:
            self._abandoned.add(checker.plan.id)
