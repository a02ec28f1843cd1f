"""Check timed calls by some elements of each one's results, which the worker copies as it goes.

The oracle is too slow to run for every call. So each call is compared with a reference's call on
the same inputs, and the oracle then judges the one that is furthest from it.
"""

import math
from dataclasses import dataclass

import torch

from autograder.judge.layout import GAP_FILL, BufferLayout
from autograder.judge.timing.turns import MOST_CALLS
from autograder.problems.case import Expected, Inputs
from autograder.problems.problem import Problem
from autograder.report.verdict import Finding, Verdict
from autograder.wire.buffers import Buffer, sampled_positions

ELEMENTS = 1024
EVERY_CALL = (
    "The first call on this shape was right. Every timed call has new inputs, and must work out "
    "all of its results from them."
)


@dataclass(frozen=True)
class Samples:
    """Of one turn. Each result has a row for each call."""

    seed: int
    rows: dict[str, torch.Tensor]

    def distances(self, trusted: "Samples") -> torch.Tensor:
        """For each call, how far its worst element is from the trusted turn's, for its size."""
        by_result = []
        for name, mine in self.rows.items():
            theirs = trusted.rows[name][: len(mine)].double()
            size = theirs.abs() + theirs.abs().mean() + torch.finfo(mine.dtype).tiny
            by_result.append(((mine - theirs).abs() / size).nan_to_num(math.inf).amax(1))
        return torch.stack(by_result).amax(0)


class SampleArea:
    """The part of the shared buffer that a worker copies samples to."""

    def __init__(self, layout: BufferLayout) -> None:
        self._start, self._shapes = layout.size, {}
        self.places = {}
        for name, (shape, dtype) in layout.signature.results.items():
            self._shapes[name] = shape
            self.places[name] = layout.place_contiguous((MOST_CALLS, ELEMENTS), dtype)
        self._size = layout.size - self._start

    def wipe(self, buffer: Buffer) -> None:
        buffer.bytes(self._start, self._size).fill_(GAP_FILL)

    def contents(self, buffer: Buffer) -> torch.Tensor:
        return buffer.bytes(self._start, self._size)

    def read(self, copy: torch.Tensor, seed: int, calls: int) -> Samples:
        """`copy` is of the `contents`."""
        rows = {}
        for name, place in self.places.items():
            own = copy[place.start - self._start :][: place.size]
            rows[name] = own.view(getattr(torch, place.dtype)).view(place.shape)[:calls]
        return Samples(seed, rows)

    def first_wrong(
        self, problem: Problem, inputs: Inputs, call: int, turns: dict[str, Samples]
    ) -> tuple[str, Finding] | None:
        """Whose samples of this call the oracle refuses. The turns are of one round."""
        (seed,) = {samples.seed for samples in turns.values()}
        for piece in problem.expected(inputs):
            shape, device = self._shapes[piece.name], piece.value.device.type
            positions = sampled_positions(seed, math.prod(shape), ELEMENTS, device)
            places, in_piece, within = _locate(positions, shape, piece)
            right, bound = (t.expand(piece.value.shape)[within] for t in (piece.value, piece.bound))
            for name, samples in turns.items():
                got = samples.rows[piece.name][call][in_piece].double()
                is_right = (got - right).abs() <= bound
                if piece.also_right is not None:
                    is_right |= got == piece.also_right[within]
                if not is_right.all():
                    at = int(is_right.int().argmin())
                    message = (
                        f"In a timed call, {piece.name}{places[in_piece][at].tolist()} is "
                        f"{got[at]:.7g}, and should be {right[at]:.7g} ± {bound[at]:.1e}."
                    )
                    return name, Finding(Verdict.WRONG_ANSWER, message, EVERY_CALL)
        return None


def _locate(
    positions: torch.Tensor, shape: tuple[int, ...], piece: Expected
) -> tuple[torch.Tensor, torch.Tensor, tuple[torch.Tensor, ...]]:
    """Each position's indices, which positions the piece holds, and their indices within it."""
    whole = [range(size) for size in shape]
    spans = [*(axis[part] for axis, part in zip(whole, piece.index, strict=False))]
    spans += whole[len(spans) :]
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    table = [shape, strides, *zip(*((s.start, s.step, len(s)) for s in spans), strict=True)]
    sizes, steps_in_whole, starts, steps, lengths = positions.new_tensor(table)
    places = positions[:, None] // steps_in_whole % sizes
    within = (places - starts) // steps
    is_held = (starts + within * steps == places) & (within >= 0) & (within < lengths)
    in_piece = is_held.all(1).nonzero()[:, 0]
    return places, in_piece, within[in_piece].unbind(1)
