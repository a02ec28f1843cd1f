"""Run a case in the interpreter, at a smaller size if the kernel's blocks are too small for it."""

import math
from collections.abc import Collection
from dataclasses import replace

from autograder.judge.correctness.case_runner import CaseRunner
from autograder.judge.workers.worker import Worker
from autograder.problems.case import OWN_GROUP, Case
from autograder.problems.draw import Shape
from autograder.problems.inquiry import Trial
from autograder.report.verdict import Remark

# A call may take this many steps, enough more for a program on each row, and one more for every few
# elements of its inputs.
BASE_STEPS, STEPS_PER_ROW, ELEMENTS_PER_STEP = 10_000, 250, 16
# No size is shrunk below this, so that there are still several rows and a ragged edge.
LEAST_SIZE = 5
# A size that is this many times any other is what its case is about, so it is shrunk last.
DOMINANT = 8
SHRUNK = Remark(
    "advice",
    "cases_shrunk",
    "a case ran smaller than usual, because every program, turn of a loop and autotune trial takes "
    "the interpreter time. A mistake that needs a long row or a long sum may show only on a GPU.",
)


def interpret(runner: CaseRunner, given: Case, worker: Worker) -> tuple[Case, Trial]:
    """Returns the case as it ran."""
    problem = runner.problem
    if not problem.takes_any_size or given.group == OWN_GROUP:
        return given, runner.run(given, worker)
    elements = sum(map(math.prod, problem.shapes(problem.arguments, given.shape).values()))
    most = BASE_STEPS + STEPS_PER_ROW * given.shape[0] + elements // ELEMENTS_PER_STEP
    fixed = [axis for axis, dim in enumerate(problem.dims) if dim in problem.choices]
    case, reached = given, set[int]()
    while True:
        limit = most if shrunk(case.shape, 2, fixed) != case.shape else None
        trial = runner.run(case, worker, most_steps=limit)
        if limit is None or (steps := trial.estimated_steps or 0) <= limit:
            break
        reached = reached or _lines(trial)
        # The estimate leaves out later passes and launches, so aim well below the limit.
        case = replace(case, shape=shrunk(case.shape, 2 * steps / limit, fixed))
    # A wrapper may choose its kernel by the size. The case then grows until it runs the same one.
    factor = math.prod(given.shape) / math.prod(case.shape)
    while trial.passed and factor > 1 and not reached <= _lines(trial):
        factor /= 2
        case = replace(given, shape=shrunk(given.shape, factor, fixed))
        trial = runner.run(case, worker)
    if case.shape == given.shape:
        return given, trial
    return case, replace(trial, finding=replace(trial.finding, shape=case.shape))


def noting_if_shrunk(given: Case, ran: Case, trial: Trial) -> Trial:
    """For a case whose values nothing else checks at full size."""
    if not trial.passed or max(ran.shape, default=0) == max(given.shape, default=0):
        return trial
    return replace(trial, finding=replace(trial.finding, remarks=(*trial.finding.remarks, SHRUNK)))


def _lines(trial: Trial) -> set[int]:
    return {access.line for access in trial.evidence.accesses}


def shrunk(shape: Shape, factor: float, fixed: Collection[int] = ()) -> Shape:
    """A shape with `factor` times fewer elements, or as near to that as can be. The axes in `fixed`
    keep their sizes."""
    sizes, wanted = list(shape), math.prod(shape) / factor
    *others, largest = sorted(shape)
    last = shape.index(largest) if largest >= DOMINANT * max(others, default=0) else None
    free = [axis for axis in range(len(shape)) if axis not in fixed]
    while math.prod(sizes) > wanted:
        axes = [axis for axis in free if LEAST_SIZE <= _halved(sizes[axis]) < sizes[axis]]
        if not axes:
            break
        axis = max(axes, key=lambda axis: (axis != last, sizes[axis]))
        sizes[axis] = _halved(sizes[axis])
    return tuple(sizes)


def _halved(size: int) -> int:
    """Keeps the kind of size while it can: a power of two, or an odd multiple of 1 or 16, say."""
    power_of_two = size & -size
    odd = size // power_of_two
    return size // 2 if odd <= 3 else power_of_two * (odd // 2 | 1)
