"""A load with the right offsets, in the wrong tensor."""

from collections.abc import Iterator

import numpy as np

from autograder.diagnosis.flow.flow import Flow
from autograder.diagnosis.flow.replay import Operands, evaluate
from autograder.diagnosis.flow.search import Mend, Search, Step
from autograder.wire.tape import Node


def mends(search: Search, node: Node) -> Iterator[Mend]:
    if node.access is None or node.op != "load":
        return
    flow, tensor = search.flow, search.flow.tape.tensors[node.access.tensor]
    words = (
        f"This load has the right offsets, but {tensor.name} is not the tensor that it needs. "
        "Which pointer is meant, and what does the launch pass for it?"
    )
    alike = (block for block in flow.blocks if block.node.site == node.site)
    reach = max(int(block.access.offsets[block.made].max(initial=0)) for block in alike)
    for lanes in _contents(flow, node):
        if len(lanes) > reach:
            yield Mend("wrong_tensor", words, _loading_from(search, lanes))


def _contents(flow: Flow, load: Node) -> Iterator[np.ndarray]:
    """The lanes of each input, and of each tensor that launches before this load's have filled."""
    yield from (lanes.ravel() for lanes in flow.tape.inputs.values())
    filled: dict[int, np.ndarray] = {}
    for block in flow.blocks:
        if block.access.kind != "load" and flow.launch_of(block.node) < flow.launch_of(load):
            storage = flow.replay.node_of(block.tensor.storage).lanes
            lanes = filled.setdefault(storage.start, np.arange(storage.start, storage.stop))
            lanes[block.places[block.made]] = block.node.first + np.flatnonzero(block.made)
    yield from filled.values()


def _loading_from(search: Search, lanes: np.ndarray) -> Step:
    def step(node: Node, operands: Operands) -> np.ndarray:
        assert node.access is not None
        held = search.replay.values[lanes.take(node.access.offsets, mode="clip")]
        return evaluate(node, [held, operands[1]])

    return step
