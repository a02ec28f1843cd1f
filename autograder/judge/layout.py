"""Lay out one call's tensors in a shared buffer."""

import math
from collections.abc import Mapping
from typing import Any

import torch

from autograder.problems.case import Inputs, dtype_name
from autograder.problems.draw import Shape
from autograder.problems.layouts import storage_bytes
from autograder.problems.problem import Signature
from autograder.wire.buffers import Buffer, placement
from autograder.wire.messages import Call, Operands, Placement, Target

# This is the alignment that PyTorch's allocator gives.
ALIGNMENT = 512
# Gaps hold this byte, which makes a NaN in every dtype, so that reading past a tensor shows.
GAP_BYTES, GAP_FILL = 16 * ALIGNMENT, 0xFF


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


class BufferLayout:
    def __init__(self, signature: Signature, rows_apart: int = 1) -> None:
        """Results have room only for the rows that `kept_rows` takes."""
        self.signature, self.size, self.rows_apart = signature, GAP_BYTES, rows_apart
        self.results: dict[str, Placement] = {}
        for name, (shape, dtype) in signature.results.items():
            kept = (-(-shape[0] // rows_apart), *shape[1:]) if len(shape) > 1 else shape
            self.results[name] = self.place_contiguous(kept, dtype)

    def reserve(self, size: int) -> int:
        start = self.size
        self.size += aligned(size) + GAP_BYTES
        return start

    def place_inputs(self, inputs: Inputs) -> dict[str, Placement]:
        places, starts = {}, dict[object, int]()
        for name, tensor in inputs.tensors().items():
            storage = tensor.untyped_storage()
            key = storage if inputs.keeps_aliases else name
            if key not in starts:
                starts[key] = self.reserve(len(storage))
            places[name] = placement(tensor, starts[key])
        return places

    def place_contiguous(self, shape: Shape, dtype: torch.dtype) -> Placement:
        size = math.prod(shape) * dtype.itemsize
        strides = tuple(math.prod(shape[i + 1 :]) for i in range(len(shape)))
        name = dtype_name(dtype)
        return Placement(
            start=self.reserve(size), size=size, dtype=name, shape=shape, strides=strides
        )

    def operands(self, places: Mapping[str, Placement]) -> Operands:
        signature = self.signature
        arguments = [
            places[name].model_copy(update={"requires_grad": name in signature.gradients})
            for name in signature.arguments
        ]
        grads = [places.get(f"grad_{name}") for name in signature.outputs if signature.gradients]
        return Operands(arguments=arguments, grads=grads)

    def call(self, target: Target, operands: list[Operands], seconds: float, **fields: Any) -> Call:
        return Call(
            target=target,
            shape=self.signature.shape,
            operands=operands,
            results=list(self.results.values()),
            n_outputs=len(self.signature.outputs),
            rows_apart=self.rows_apart,
            seconds=seconds,
            **fields,
        )

    def wipe_results(self, buffer: Buffer) -> None:
        for place in self.results.values():
            buffer.bytes(place.start, place.size).fill_(GAP_FILL)


def as_separate(places: Mapping[str, Placement]) -> dict[str, Placement]:
    """The same contiguous tensors, each with a storage of its own, though they may overlap."""
    separate = {}
    for name, place in places.items():
        item = getattr(torch, place.dtype).itemsize
        start, size = place.start + place.offset * item, math.prod(place.shape) * item
        separate[name] = place.model_copy(update={"start": start, "size": size, "offset": 0})
    return separate


def write_inputs(buffer: Buffer, places: Mapping[str, Placement], inputs: Inputs) -> None:
    for name, tensor in inputs.tensors().items():
        buffer.bytes(places[name].start, places[name].size).copy_(storage_bytes(tensor))


def first_changed(buffer: Buffer, places: Mapping[str, Placement], inputs: Inputs) -> str | None:
    """Compares bytes, since the gaps in a strided input are NaN."""
    for name, tensor in inputs.tensors().items():
        if not buffer.bytes(places[name].start, places[name].size).equal(storage_bytes(tensor)):
            return name
    return None
