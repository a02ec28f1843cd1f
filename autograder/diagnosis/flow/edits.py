"""The ways in which one step of a tape can be worked out differently."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from autograder.diagnosis.flow.replay import REDUCTIONS, Operands, evaluate
from autograder.diagnosis.flow.search import COMPARISONS, Search, Step
from autograder.wire.tape import Node

Edit = Callable[[Node, np.ndarray], np.ndarray]
Other = Callable[[Node], np.ndarray | None]


def as_other(op: str) -> Step:
    return lambda node, operands: evaluate(node, operands, op)


def on_operand(number: int, change: Callable[[Node, np.ndarray], np.ndarray | float]) -> Step:
    def step(node: Node, operands: Operands) -> np.ndarray:
        changed = np.broadcast_to(change(node, operands[number]), operands[number].shape)
        return evaluate(node, [*operands[:number], changed, *operands[number + 1 :]])

    return step


def with_constant(search: Search, number: int, value: float) -> Step:
    """A running total is a constant only on its first turn, and is left alone on the others."""

    def change(node: Node, own: np.ndarray) -> np.ndarray:
        return np.where(search.is_fixed[node.operands[number]], value, own)

    return on_operand(number, change)


def on_result(change: Edit) -> Step:
    return lambda node, operands: change(node, evaluate(node, operands))


def places(node: Node) -> Iterator[Callable[[Edit], Step]]:
    """Something can be missing from a step's result, or from just one use of an operand."""
    if node.op not in ("store", *COMPARISONS):
        yield on_result
    for number in range(len(node.operands) if node.op != "load" else 0):
        yield functools.partial(on_operand, number)


def only(number: int) -> Step:
    return lambda _, operands: operands[number]


def masking(lanes: dict[int, np.ndarray]) -> Step:
    """A load with more of its lanes off. They are given for each node, by its first lane."""
    return lambda node, x: np.where(lanes.get(node.first, False), x[1], evaluate(node, x))


def replaced_by(other: Other) -> Edit:
    return lambda node, own: own if (value := other(node)) is None else value


def joined(op: str, other: Other) -> Edit:
    return lambda node, own: own if (value := other(node)) is None else getattr(np, op)(own, value)


def reduced(op: str, axis: int) -> Edit:
    return lambda _, own: REDUCTIONS[op](np.atleast_1d(own), axis=axis, keepdims=True)


def applied(op: str) -> Edit:
    return lambda node, own: evaluate(node, [own], op)


def regrouped(search: Search, number: int, inner_number: int) -> Step:
    """The step is taken on one operand of the step before it, and that one is taken last."""

    def step(node: Node, operands: Operands) -> np.ndarray:
        inner = search.replay.node_of(int(node.operands[number].flat[0]))
        inside = [search.replay.values[lanes] for lanes in inner.operands]
        if len(inside) <= inner_number:
            return evaluate(node, operands)
        moved = [*operands[:number], inside[inner_number], *operands[number + 1 :]]
        inside[inner_number] = evaluate(node, moved)
        return evaluate(inner, inside)

    return step
