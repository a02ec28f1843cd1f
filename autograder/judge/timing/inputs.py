"""The inputs of timed calls. No call gets an input that is still in the L2 cache."""

import itertools
import math

import torch

from autograder.judge.layout import ALIGNMENT, BufferLayout, aligned, write_inputs
from autograder.judge.timing.turns import MOST_CALLS
from autograder.problems.case import Inputs
from autograder.problems.draw import Draw, stream_seed
from autograder.problems.problem import Problem
from autograder.wire.buffers import Buffer
from autograder.wire.messages import Operands, Placement

L2_TURNOVERS, MOST_COPIES = 4, 128
MOST_POOL_BYTES = 4 << 30
# A kernel's time can change by a third with its inputs' addresses, modulo 32 KiB. A window slides
# by this much, which is near the golden section of that, so even a few calls average over them.
SLIDE = 23 * ALIGNMENT


class SlidingInputs:
    """A window that moves through a pool of random values, which are new in each round."""

    def __init__(
        self, problem: Problem, layout: BufferLayout, draw: Draw, usual_calls: int, l2_bytes: int
    ) -> None:
        self._problem, self._layout, self._seed = problem, layout, draw.seed
        shapes = problem.input_shapes(layout.signature.shape)
        self._dtype = dtype = draw.dtype
        one_call = sum(map(math.prod, shapes.values())) * dtype.itemsize
        # A window that has slid by a whole number of rows holds the same rows again.
        row_bytes = max(shapes.values(), key=math.prod)[-1] * dtype.itemsize
        for_new_rows = math.ceil(usual_calls * math.gcd(row_bytes, SLIDE) / row_bytes)
        for_cold_cache = math.ceil(L2_TURNOVERS * l2_bytes / one_call)
        slots = max(for_cold_cache, min(for_new_rows, MOST_POOL_BYTES // one_call))
        self._slots = min(slots, MOST_CALLS)
        self._first: dict[str, Placement] = {}
        self._spans: dict[str, tuple[int, int]] = {}
        self._pools: dict[str, torch.Tensor] = {}
        self._operands: list[Operands] = []
        for name, shape in shapes.items():
            first = self._first[name] = layout.place_contiguous(shape, dtype)
            layout.reserve(self._slots * self._pitch(first) - first.size)
            self._spans[name] = (first.start, layout.size - first.start)

    def fill(self, buffer: Buffer, round_number: int) -> None:
        """The judge keeps its own copy, so that changing the inputs cannot change the answer."""
        self._pools.clear()
        for name, (start, size) in self._spans.items():
            shared = buffer.bytes(start, size).view(self._dtype)
            seed = stream_seed(self._seed, name, round_number)
            draw = Draw(seed, self._dtype, shared.device.type)
            self._pools[name] = draw.normal(len(shared), dtype=self._dtype)
            shared.copy_(self._pools[name])

    def take(self, count: int, buffer: Buffer) -> list[Operands]:
        missing = range(len(self._operands), count)
        self._operands += [self._layout.operands(self._places(call)) for call in missing]
        return self._operands[:count]

    def of_call(self, call: int) -> Inputs:
        problem, item = self._problem, self._dtype.itemsize
        tensors = {
            name: self._pools[name].as_strided(
                place.shape, place.strides, (place.start - self._first[name].start) // item
            )
            for name, place in self._places(call).items()
        }
        grads = {n: tensors[f"grad_{n}"] for n in problem.outputs if problem.differentiable}
        return Inputs({name: tensors[name] for name in problem.arguments}, grads=grads)

    def first_changed(self, buffer: Buffer) -> str | None:
        for name, (start, size) in self._spans.items():
            shared, own = buffer.bytes(start, size), self._pools[name]
            if not shared.view(torch.int64).equal(own.view(torch.int64)):
                return name
        return None

    def _places(self, call: int) -> dict[str, Placement]:
        lap, slot = divmod(call, self._slots)
        return {
            name: first.model_copy(
                update={"start": first.start + slot * self._pitch(first) + lap * SLIDE}
            )
            for name, first in self._first.items()
        }

    def _pitch(self, place: Placement) -> int:
        """A slot has room for its window to slide a little on each lap."""
        laps = math.ceil(MOST_CALLS / self._slots)
        return aligned(place.size) + laps * SLIDE


class CopiedInputs:
    """Copies of one set of inputs, for a problem where random values may not be valid ones."""

    def __init__(self, layout: BufferLayout, inputs: Inputs, l2_bytes: int) -> None:
        self._layout, self._inputs = layout, inputs
        one_call = sum(tensor.nbytes for tensor in inputs.tensors().values())
        count = min(max(L2_TURNOVERS * l2_bytes // (one_call + 1), 1), MOST_COPIES)
        self._last, *self._others = (layout.place_inputs(inputs) for _ in range(count + 1))
        self._in_turn = itertools.cycle(self._others)

    def fill(self, buffer: Buffer, round_number: int) -> None:
        for places in self._others:
            write_inputs(buffer, places, self._inputs)

    def take(self, count: int, buffer: Buffer) -> list[Operands]:
        """The last call may be checked, so it gets a copy that no earlier call has changed."""
        write_inputs(buffer, self._last, self._inputs)
        copies = [*itertools.islice(self._in_turn, count - 1), self._last]
        return list(map(self._layout.operands, copies))

    def of_call(self, call: int) -> Inputs:
        return self._inputs

    def first_changed(self, buffer: Buffer) -> None:
        """Such a problem's function is allowed to work in place."""
