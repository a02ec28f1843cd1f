"""Where the lanes of one load or store lie in their tensor."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from autograder.diagnosis.flow.replay import made
from autograder.wire.tape import Node, TapedAccess, Tensor


@functools.lru_cache(maxsize=16)
def _positions(tensor: Tensor) -> np.ndarray:
    """For each offset from the tensor's first element, its place if the tensor were contiguous."""
    steps = zip(np.indices(tensor.shape, sparse=True), tensor.strides, strict=True)
    offsets = np.asarray(sum(along * stride for along, stride in steps))
    positions = np.full(offsets.max(initial=0) + 1, -1)
    positions[offsets.ravel()] = np.arange(offsets.size)
    return positions


def positions(tensor: Tensor, offsets: np.ndarray) -> np.ndarray:
    """-1 where an offset is no element's."""
    table = _positions(tensor)
    return np.where((offsets >= 0) & (offsets < len(table)), table.take(offsets, mode="clip"), -1)


def marked(tensor: Tensor, offsets: np.ndarray) -> np.ndarray:
    """The tensor's elements, with those at these offsets set."""
    found, marks = positions(tensor, offsets), np.zeros(math.prod(tensor.shape), bool)
    marks[found[found >= 0]] = True
    return marks.reshape(tensor.shape)


@dataclass(frozen=True)
class Block:
    node: Node
    access: TapedAccess
    tensor: Tensor

    @property
    def made(self) -> np.ndarray:
        return made(self.node)

    @property
    def inside(self) -> np.ndarray:
        """The lanes that point at an element, masked or not."""
        return positions(self.tensor, self.access.offsets) >= 0

    @property
    def start(self) -> int:
        return int(self.access.offsets.flat[0])

    @property
    def places(self) -> np.ndarray:
        """From the start of the storage."""
        return self.access.offsets + self.tensor.offset

    @functools.cached_property
    def steps(self) -> dict[int, int]:
        """For each axis of the block along which lanes are evenly spaced, how far apart."""
        steps = {}
        for axis, size in enumerate(self.access.offsets.shape):
            if (
                size > 1
                and ((gaps := np.diff(self.access.offsets, axis=axis)) == gaps.flat[0]).all()
            ):
                steps[axis] = int(gaps.flat[0])
        return steps

    @property
    def odd_step(self) -> int | None:
        """A spacing of lanes that is none of the tensor's strides, or the same for two axes."""
        steps = list(self.steps.values())
        odd = (s for s in steps if s not in self.tensor.strides or steps.count(s) > 1)
        return next(odd, None) if 1 not in self.tensor.shape else None

    @functools.cached_property
    def indices(self) -> dict[int, np.ndarray]:
        """For each dimension that the block runs along, each lane's index in it. One that hangs
        over the end of a row has an index past its size, though its address is in the next row."""
        first = int(positions(self.tensor, np.array(self.start)))
        if first < 0:
            return {}
        anchor, indices = np.unravel_index(first, self.tensor.shape), {}
        lanes = np.indices(self.access.offsets.shape, sparse=True)
        for axis, step in self.steps.items():
            dims = [d for d, stride in enumerate(self.tensor.strides) if stride == step]
            if dims and list(self.steps.values()).count(step) <= len(dims):
                d = next(d for d in reversed(dims) if d not in indices)
                indices[d] = np.broadcast_to(anchor[d] + lanes[axis], self.access.offsets.shape)
        return indices

    @property
    def is_astray(self) -> bool:
        """All its lanes are off, and it begins partway through a tile. A block that begins past
        the end of a row looks so, and then its mask is right to stop it."""
        firsts = ((along.min(), np.ptp(along) + 1) for along in self.indices.values())
        return not self.made.any() and any(first % size for first, size in firsts)

    @property
    def overhanging(self) -> np.ndarray:
        past = [along >= self.tensor.shape[d] for d, along in self.indices.items()]
        return np.any([np.zeros(self.access.offsets.shape, bool), *past], axis=0)
