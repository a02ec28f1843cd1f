"""A dry run on shapes only: the first and last program, and three iterations of each loop.

That is enough to count traffic and to meet the largest offsets, at any size, in milliseconds.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

# A `while` loop cannot be sampled, and may wait for data that never comes.
MOST_ACCESSES = 200


class StopProgram(BaseException):
    """Ends a program that has run long enough. Triton would wrap an ordinary Exception."""


class Sampling:
    def __init__(self) -> None:
        self.is_on = False
        self.loaded_bytes, self.largest_load = 0.0, 0
        self._weights: list[float] = []
        self._accesses = 0

    def programs(self, sizes: Sequence[int]) -> Iterator[tuple[int, ...]]:
        """In a GPU's order: axis 0 counts fastest."""
        self.loaded_bytes = self.largest_load = 0
        if not self.is_on:
            yield from (ids[::-1] for ids in itertools.product(*map(range, reversed(sizes))))
        elif count := math.prod(sizes):
            ends = dict.fromkeys([(0, 0, 0), tuple(size - 1 for size in sizes)])
            for ids in ends:
                self._weights, self._accesses = [count / len(ends)], 0
                yield ids

    def iterations(self, loop: range) -> Iterable[int]:
        return self._sample(loop) if self.is_on and len(loop) > 3 else loop

    def count_access(self) -> None:
        self._accesses += 1
        if self.is_on and self._accesses > MOST_ACCESSES:
            raise StopProgram

    def count_load(self, size: int) -> None:
        self.loaded_bytes += size * math.prod(self._weights)
        self.largest_load = max(self.largest_load, size)

    def _sample(self, loop: range) -> Iterator[int]:
        yield loop[0]
        self._weights.append(len(loop) - 2)
        yield loop[1]
        self._weights.pop()
        yield loop[-1]


sampling = Sampling()
