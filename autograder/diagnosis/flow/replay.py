"""Work a tape's steps out again in float64, as they were or with one of them changed."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograder.wire.tape import Node, Tape

Operands = list[np.ndarray]
SOURCES = ("input", "constant", "memory", "unwritten")
REDUCTIONS: dict[str, Callable[..., Any]] = {
    "sum": np.sum,
    "mean": np.mean,
    "max": np.fmax.reduce,
    "min": np.fmin.reduce,
}
# Any other step has the name of a NumPy function.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "store": lambda x: x,
    "dot": lambda a, b, total: a @ b + total,
    "where": np.where,
    "clip": np.clip,
    "maximum": np.fmax,
    "minimum": np.fmin,
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "bitwise_xor": np.logical_xor,
    "fma": lambda x, y, z: x * y + z,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf),
}
# A node costs as much as this many lanes before it has done any.
NODE_COST = 1500
# Less than this share of what its paths carry is what is left when they cancel.
CANCELLED = 1e-6


@dataclass(frozen=True)
class Change:
    """What every node of some sites does in place of its own step."""

    sites: frozenset[int]
    step: Callable[[Node, Operands], np.ndarray]


def can_replay(node: Node) -> bool:
    known = node.op in (*SOURCES, *REDUCTIONS, *FUNCTIONS, "load")
    return known or isinstance(getattr(np, node.op, None), np.ufunc)


def evaluate(node: Node, operands: Operands, op: str = "") -> np.ndarray:
    op = op or node.op
    if op == "load":
        return np.where(made(node), *operands)
    if op in REDUCTIONS:
        return REDUCTIONS[op](operands[0], axis=node.axis).reshape(node.shape)
    return (FUNCTIONS.get(op) or getattr(np, op))(*operands)


def made(node: Node) -> np.ndarray:
    """The lanes of an access that touched memory."""
    assert node.access is not None
    return (node.access.mask != 0) & (node.access.stray == 0)


class Replay:
    def __init__(self, tape: Tape, recorded: np.ndarray) -> None:
        self.tape, self.steps = tape, [node for node in tape.nodes if node.operands]
        self._firsts = np.array([node.first for node in tape.nodes])
        self.work = 0
        self.values = recorded.copy()
        self._run([node for node in self.steps if can_replay(node)], None)
        self._unchanged = self.values.copy()

    @functools.cached_property
    def is_fixed(self) -> np.ndarray:
        """For each lane, whether it holds a constant or memory that is no input."""
        is_fixed = np.zeros(len(self.values), bool)
        for node in (node for node in self.tape.nodes if node.op in ("constant", "memory")):
            is_fixed[node.lanes] = True
        return is_fixed

    def node_of(self, lane: int) -> Node:
        return self.tape.nodes[int(self._firsts.searchsorted(lane, "right")) - 1]

    def of(self, node: Node, array: np.ndarray | None = None) -> np.ndarray:
        """A node's part of an array that has an entry for each lane, by default the values."""
        return (self.values if array is None else array)[node.lanes].reshape(node.shape)

    def changed(self, change: Change, nodes: Sequence[Node], lanes: Any) -> np.ndarray:
        """The values of `lanes` once `nodes` have been worked out with the change."""
        nodes = nodes[next(i for i, node in enumerate(nodes) if node.site in change.sites) :]
        try:
            self._run(nodes, change)
            return np.array(self.values[lanes])
        finally:
            for node in nodes:
                self.values[node.lanes] = self._unchanged[node.lanes]

    def _run(self, nodes: Sequence[Node], change: Change | None) -> None:
        for node in nodes:
            step = change.step if change and node.site in change.sites else evaluate
            self.of(node)[...] = step(node, [self.values[lanes] for lanes in node.operands])
            self.work += NODE_COST + sum(lanes.size for lanes in node.operands)

    def reaching(self, lanes: Any) -> np.ndarray:
        """For each lane, whether its value has a path to one of `lanes`."""
        reaches = np.zeros(len(self.values), bool)
        reaches[lanes] = True
        for node in reversed(self.steps):
            if (here := self.of(node, reaches)).any():
                for operand, used in zip(node.operands, self._used(node, here), strict=True):
                    reaches[operand[np.broadcast_to(used, operand.shape)]] = True
        return reaches

    def reached_from(self, starts: np.ndarray, nodes: Sequence[Node] | None = None) -> np.ndarray:
        """For each lane, whether one of those marked in `starts` has a path to it."""
        reached = starts.copy()
        for node in self.steps if nodes is None else nodes:
            marks = [reached[lanes] for lanes in node.operands]
            if node.op == "dot":
                here = marks[0].any(-1, keepdims=True) | marks[1].any(-2, keepdims=True) | marks[2]
            elif node.op in REDUCTIONS:
                here = marks[0].any(node.axis).reshape(node.shape)
            else:
                used = self._used(node, np.ones(node.shape, bool))
                here = np.any([m & u for m, u in zip(marks, used, strict=True)], axis=0)
            self.of(node, reached)[...] |= here
        return reached

    def _used(self, node: Node, here: np.ndarray) -> Operands:
        """For each operand, the lanes that those marked in `here` are made from."""
        if node.op == "dot":
            return [*(np.asarray(here.any(axis, keepdims=True)) for axis in (-1, -2)), here]
        if node.op in REDUCTIONS:
            return [_spread(node, here)]
        if node.op == "load":
            return [here & made(node), here & ~made(node)]
        if node.op == "where":
            chosen = self.values[node.operands[0]] != 0
            return [here, here & chosen, here & ~chosen]
        return [here] * len(node.operands)

    def influencing(self, lane: int, nodes: Sequence[Node]) -> np.ndarray:
        """For each lane, whether `lane` moves when it does. A maximum that is subtracted and then
        cancels has a path to the result, and no influence on it."""
        slopes, sizes = np.zeros(len(self.values)), np.zeros(len(self.values))
        slopes[lane] = sizes[lane] = 1
        for node in reversed(nodes):
            operands = [self.values[lanes] for lanes in node.operands]
            for total, fold in [(slopes, np.positive), (sizes, np.abs)]:
                here = self.of(node, total)
                for lanes, part in zip(
                    node.operands, _back(node, operands, here, fold), strict=True
                ):
                    part = np.broadcast_to(np.nan_to_num(part, False, 0, 0, 0), lanes.shape)
                    np.add.at(total, lanes[part != 0], part[part != 0])
        return np.abs(slopes) > CANCELLED * sizes


def _spread(node: Node, reduced: np.ndarray) -> np.ndarray:
    shape = list(node.operands[0].shape)
    shape[node.axis or 0] = 1
    return reduced.reshape(shape)


def _back(node: Node, operands: Operands, slope: np.ndarray, fold: np.ufunc) -> Operands:
    """One step of the chain rule. An elementwise step is differentiated by differences."""
    if node.op == "dot":
        a, b = (fold(each).swapaxes(-1, -2) for each in operands[:2])
        return [slope @ np.nan_to_num(b), np.nan_to_num(a) @ slope, slope]
    if node.op in ("sum", "mean"):
        return [_spread(node, slope) / (operands[0].size / slope.size if node.op == "mean" else 1)]
    if node.op in REDUCTIONS:
        is_chosen = operands[0] == _spread(node, evaluate(node, operands))
        return [_spread(node, slope) * is_chosen / is_chosen.sum(node.axis, keepdims=True)]
    parts = []
    for number, operand in enumerate(operands):
        # The step is a power of two, so that adding it is exact.
        step = np.ldexp(1.0, np.frexp(operand)[1] - 17)
        high, low = (
            evaluate(node, [*operands[:number], moved, *operands[number + 1 :]]).astype(float)
            for moved in (operand + step, operand - step)
        )
        is_choice = node.op == "where" and number == 0
        parts.append(slope * (0 if is_choice else fold((high - low) / (2 * step))))
    return parts
