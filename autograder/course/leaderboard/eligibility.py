"""Which of the entrants' kernels can be ranked against each other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from autograder.course.gradebook.book import Gradebook
from autograder.course.leaderboard.entrants import Entrant, Omissions
from autograder.course.leaderboard.opt_in import LeftOut
from autograder.errors import UsageError
from autograder.report import standing
from autograder.report.schema import Report, SpeedResult, Status
from autograder.submission.files import shown


@dataclass(frozen=True)
class TimedKernel:
    entrant: Entrant
    # In the order of their ids. Each has a ratio.
    shapes: list[SpeedResult]
    # The hash of the problem's code and references, since a ratio means little without them.
    references: str
    # A device copy's speed, which only a sweep records.
    bandwidth: float | None

    @property
    def conditions(self) -> tuple[tuple[str, ...], str]:
        return tuple(shape.id for shape in self.shapes), self.references


def gpu_of(book: Gradebook) -> str | None:
    """The model that the policy names, or else the one that timed most of the class."""
    counts = Counter(g.summary.timed_on for g in book.grades if g.summary and g.summary.timed_on)
    if (wanted := book.policy.leaderboard.gpu) is None:
        return max(sorted(counts), key=counts.__getitem__, default=None)
    if match := next((model for model in counts if model.casefold() == wanted.casefold()), None):
        return match
    models = f"Choose from {', '.join(sorted(counts))}." if counts else "None was timed at all."
    raise UsageError(shown(f"leaderboard.gpu in the policy: no kernel ran on {wanted}. {models}"))


def kernels_by_problem(
    book: Gradebook, entrants: Sequence[Entrant], gpu: str | None, omissions: Omissions
) -> dict[str, list[TimedKernel]]:
    """Every problem that has timed shapes, in the order of grading.yaml."""
    timed = [name for name, problem in book.config.problems.items() if problem.speed.shapes]
    found: dict[str, list[TimedKernel]] = {name: [] for name in timed}
    for entrant in entrants:
        try:
            report = _report(book, entrant, gpu)
        except LeftOut as reason:
            omissions.add(entrant.ids, str(reason))
            continue
        problems = {name: report.problems[name] for name in timed if name in report.problems}
        attempted = [name for name, p in problems.items() if p.status != Status.NOT_ATTEMPTED]
        if not attempted:
            omissions.add(entrant.ids, "Attempted no problem that is ranked.")
        for name in attempted:
            try:
                found[name].append(_kernel(entrant, report, name))
            except LeftOut as reason:
                omissions.add(entrant.ids, str(reason), name)
    return {name: _comparable(name, kernels, omissions) for name, kernels in found.items()}


def _report(book: Gradebook, entrant: Entrant, gpu: str | None) -> Report:
    counted, summary = entrant.grade.counted, entrant.grade.summary
    if counted is None:
        raise LeftOut("No hand-in counts.")
    if summary is None or summary.is_outdated:
        raise LeftOut("Not graded under today's grading.yaml. Run `batch` on the GPU.")
    cleared = book.policy.leaderboard.flags_cleared
    if summary.flags and all(cleared.get(each) != counted.number for each in entrant.ids):
        raise LeftOut(
            "It has an open flag, which the class page shows. If that is harmless, put "
            f"`{entrant.ids[0]}: {counted.number}` under `leaderboard.flags_cleared` in the policy."
        )
    if summary.timed_on not in (gpu, None):
        raise LeftOut(f"Timed on {summary.timed_on}, and the page is for {gpu}.")
    return summary.report(book.config)


def _kernel(entrant: Entrant, report: Report, name: str) -> TimedKernel:
    problem = report.problems[name]
    if not standing.passes(problem):
        raise LeftOut("The kernel does not pass.")
    if not problem.speed or not all(shape.ratio for shape in problem.speed):
        raise LeftOut("Not timed on every shape against the whole baseline.")
    hashes = report.fingerprint.problems.get(name) if report.fingerprint else None
    return TimedKernel(
        entrant,
        shapes=sorted(problem.speed, key=lambda shape: shape.id),
        references=hashes.code if hashes else report.grader_hash or "",
        bandwidth=next(filter(None, (s.peak_bytes_per_second for s in problem.sweep)), None),
    )


def _comparable(name: str, kernels: list[TimedKernel], omissions: Omissions) -> list[TimedKernel]:
    """Those that were timed as most were."""
    counts = Counter(kernel.conditions for kernel in kernels)
    usual = max(sorted(counts), key=counts.__getitem__, default=None)
    for kernel in kernels:
        if usual and kernel.conditions != usual:
            has_same_shapes = kernel.conditions[0] == usual[0]
            how = "against other references" if has_same_shapes else "on other shapes"
            omissions.add(kernel.entrant.ids, f"Timed {how} than the rest. Run `batch`.", name)
    return [kernel for kernel in kernels if kernel.conditions == usual]
