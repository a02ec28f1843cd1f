"""Make the leaderboard. It holds aliases and times alone, so its page can show nothing else."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from autograder.course.gradebook.book import Gradebook
from autograder.course.leaderboard import eligibility, entrants, ranking
from autograder.course.leaderboard.eligibility import TimedKernel
from autograder.course.leaderboard.entrants import Entrant, Omissions
from autograder.course.leaderboard.ranking import BoardEntry, Tie
from autograder.report.schema import SpeedResult
from autograder.report.wording import BASELINES
from autograder.settings.config import Config

# A ratio varies more between gradings than between one grading's rounds, as docs/performance.md
# shows. So no entry is taken to be more exact than this.
LEAST_NOISE = 0.0025


@dataclass(frozen=True)
class BoardShape:
    title: str
    bytes: int
    flops: int
    is_memory_bound: bool
    roofline_seconds: float | None


@dataclass(frozen=True)
class LineToBeat:
    """A reference or PyTorch, on the entries' scale. It is the median over their gradings."""

    contender: str
    ratio: float
    seconds: tuple[float, ...]


@dataclass(frozen=True)
class ProblemBoard:
    name: str
    is_challenge: bool
    baseline: tuple[str, ...]
    shapes: list[BoardShape]
    ties: list[Tie]
    # Fastest first.
    lines: list[LineToBeat]

    @property
    def entries(self) -> list[BoardEntry]:
        return [entry for tie in self.ties for entry in tie.entries]

    def rows(self) -> Iterator[Tie | LineToBeat]:
        """A line stays above each place that has not beaten it by more than the noise."""
        waiting = list(self.lines)
        for tie in self.ties:
            while waiting and not tie.beats(waiting[0].ratio):
                yield waiting.pop(0)
            yield tie
        yield from waiting

    def roofline_share(self, seconds: Sequence[float]) -> float | None:
        pairs = zip(self.shapes, seconds, strict=True)
        shares = [(shape.roofline_seconds or 0) / time for shape, time in pairs]
        return statistics.geometric_mean(shares) if all(shares) else None


@dataclass(frozen=True)
class Leaderboard:
    title: str
    gpu: str | None
    # In bytes a second, if any of the entries' reports shows it.
    bandwidth: float | None
    problems: list[ProblemBoard]


def make(book: Gradebook, omissions: Omissions) -> tuple[Leaderboard, list[Entrant]]:
    """Also returns who is on it, which is for staff alone."""
    gpu, willing = eligibility.gpu_of(book), entrants.of_class(book, omissions)
    by_problem = eligibility.kernels_by_problem(book, willing, gpu, omissions)
    problems = [_problem(name, kernels, book.config) for name, kernels in by_problem.items()]
    everything = [kernel for kernels in by_problem.values() for kernel in kernels]
    ranked = {kernel.entrant.ids for kernel in everything}
    board = Leaderboard(book.config.title, gpu, _bandwidth(everything), problems)
    return board, [entrant for entrant in willing if entrant.ids in ranked]


def _problem(name: str, kernels: Sequence[TimedKernel], config: Config) -> ProblemBoard:
    settings = config.problems[name]
    baseline = settings.speed.baseline
    lines = filter(None, (_line(contender, kernels) for contender in BASELINES))
    return ProblemBoard(
        name=name,
        is_challenge=settings.challenge,
        baseline=baseline,
        shapes=[_shape(results) for results in zip(*(k.shapes for k in kernels), strict=True)],
        ties=ranking.rank(_entry(kernel, baseline, config.timing.most_noise) for kernel in kernels),
        lines=sorted(lines, key=lambda line: -line.ratio),
    )


def _entry(kernel: TimedKernel, baseline: Sequence[str], most_noise: float) -> BoardEntry:
    """The noise has an upper limit, or an erratic kernel could tie with much faster ones."""
    scored = [min((s.ratios[c] for c in baseline), key=lambda r: r.median) for s in kernel.shapes]
    noise = statistics.fmean(ratio.spread / 2 for ratio in scored)
    return BoardEntry(
        alias=kernel.entrant.alias,
        ratio=statistics.geometric_mean(ratio.median for ratio in scored),
        noise=max(min(noise, most_noise), LEAST_NOISE),
        seconds=tuple(shape.seconds["student"].median for shape in kernel.shapes),
    )


def _line(contender: str, kernels: Sequence[TimedKernel]) -> LineToBeat | None:
    runs = [k.shapes for k in kernels if all(contender in shape.ratios for shape in k.shapes)]
    if not runs:
        return None
    # Both ratios are to the student's time, which cancels.
    ratios = (
        statistics.geometric_mean((s.ratio or 0) / s.ratios[contender].median for s in shapes)
        for shapes in runs
    )
    seconds = (
        statistics.median(result.seconds[contender].median for result in results)
        for results in zip(*runs, strict=True)
    )
    return LineToBeat(contender, statistics.median(ratios), tuple(seconds))


def _shape(results: Sequence[SpeedResult]) -> BoardShape:
    """`results` has every entry's result on one shape."""
    first, least = results[0], [each.roofline_seconds for each in results if each.roofline_seconds]
    return BoardShape(
        title=f"{' × '.join(map(str, first.shape))} {first.dtype}",
        bytes=first.bytes,
        flops=first.flops,
        is_memory_bound=first.unit == "GB/s",
        roofline_seconds=statistics.median(least) if least else None,
    )


def _bandwidth(kernels: Sequence[TimedKernel]) -> float | None:
    shapes = (shape for kernel in kernels for shape in kernel.shapes if shape.unit == "GB/s")
    speeds = [shape.bytes / shape.roofline_seconds for shape in shapes if shape.roofline_seconds]
    speeds += [kernel.bandwidth for kernel in kernels if kernel.bandwidth]
    return statistics.median(speeds) if speeds else None
