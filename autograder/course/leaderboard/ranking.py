"""Places and ties, as a pure function of ratios and their noise."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from autograder.course.gradebook import table


@dataclass(frozen=True)
class BoardEntry:
    """All that the page knows of a student."""

    alias: str
    ratio: float
    # How far the ratio may be off either way, as a share of it.
    noise: float
    # For one call, on each of the problem's shapes.
    seconds: tuple[float, ...] = ()

    @property
    def low(self) -> float:
        return self.ratio * (1 - self.noise)

    @property
    def high(self) -> float:
        return self.ratio * (1 + self.noise)


@dataclass(frozen=True)
class Tie:
    """One or more entries that share a place, in alphabetical order."""

    place: int
    entries: list[BoardEntry]

    def beats(self, ratio: float) -> bool:
        return all(entry.low > ratio for entry in self.entries)


def rank(entries: Iterable[BoardEntry]) -> list[Tie]:
    """Every entry of a tie is within the noise of every other.

    In a crowded class each entry is within the noise of the next, and they cannot all tie. So the
    closest neighbours are joined first, and a place ends where the gap is wider.
    """
    ordered = sorted(entries, key=lambda entry: (-entry.ratio, entry.alias))
    # A place starts at each of these indexes.
    starts = list(range(len(ordered) + 1))
    for start in sorted(starts[1:-1], key=lambda n: ordered[n - 1].ratio / ordered[n].ratio):
        at = starts.index(start)
        if _within_noise(ordered[starts[at - 1] : starts[at + 1]]):
            del starts[at]
    return [
        Tie(start + 1, sorted(ordered[start:end], key=lambda entry: table.folded(entry.alias)))
        for start, end in itertools.pairwise(starts)
    ]


def _within_noise(entries: Sequence[BoardEntry]) -> bool:
    return max(entry.low for entry in entries) <= min(entry.high for entry in entries)
