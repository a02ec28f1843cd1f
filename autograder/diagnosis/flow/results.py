"""Results that are absent, or that are right and in one another's places."""

import ast

import numpy as np

from autograder.diagnosis.flow import blocks
from autograder.diagnosis.flow.flow import Flow
from autograder.problems.inquiry import Diagnosis


def misplaced_result(flow: Flow) -> Diagnosis | None:
    if (wrong := flow.wrong) is None:
        return None
    name, lanes = wrong.result, flow.tape.results[wrong.result]
    if name in flow.tape.absent:
        cause = (
            f"The backward pass gives None for {name}, which autograd takes as zero. It returns "
            "one value for each argument of the forward pass, in their order."
        )
        return Diagnosis("gradient_is_none", cause, _return_line(flow, -1))
    for other, (right, _) in flow.right.items():
        is_alike = other != name and right.shape == lanes.shape
        if is_alike and flow.ratios(other, flow.recorded[lanes]).max() <= 1:
            if flow.ratios(name, flow.recorded[flow.tape.results[other]]).max() > 1:
                continue
            cause = (
                f"{name} holds what {other} should, and {other} what {name} should. In which "
                "order are they passed to the kernel, and in which are they returned?"
            )
            store = next((n for n in reversed(wrong.nodes) if n.program is not None), None)
            line = _return_line(flow, store.program or 0) if store else None
            return Diagnosis("results_out_of_order", cause, line)
    return None


def stored_elsewhere(flow: Flow) -> Diagnosis | None:
    """A result is left as it was made, and some line stores its values in another tensor."""
    for name, (right, _) in flow.right.items():
        lanes = flow.tape.results[name]
        source = flow.replay.node_of(int(lanes.min()))
        is_untouched = not source.operands and lanes.max() < source.lanes.stop
        if not is_untouched or flow.ratios(name, flow.recorded[lanes]).max() <= 1:
            continue
        stored: dict[int, np.ndarray] = {}
        stores = (
            b for b in flow.blocks if b.access.kind == "store" and b.tensor.shape == right.shape
        )
        for block in stores:
            values = stored.setdefault(block.node.site, np.full(right.shape, np.nan))
            _fill(flow, values, block)
            if flow.ratios(name, values).max() <= 1:
                cause = (
                    f"Line {block.node.line} stores the right values of {name} in "
                    f"{block.tensor.name}, but another tensor is returned as {name}, and nothing "
                    "stores to that. Which is passed for this pointer, and which is returned?"
                )
                return Diagnosis("stored_elsewhere", cause, block.node.line)
    return None


def stored_over(flow: Flow) -> Diagnosis | None:
    """A result is stored right, and then replaced through another pointer to the same memory."""
    if (wrong := flow.wrong) is None:
        return None
    stores = [block for block in flow.blocks if block.access.kind == "store"]
    last = next((b for b in stores if b.node is flow.replay.node_of(wrong.lane)), None)
    if last is None:
        return None
    shape = flow.right[wrong.result][0].shape
    earlier: dict[int, np.ndarray] = {}
    for block in (block for block in stores if block.node.first < last.node.first):
        tensor = block.tensor
        is_alias = tensor.storage == last.tensor.storage and tensor.name != last.tensor.name
        if is_alias and tensor.shape == shape:
            values = earlier.setdefault(block.node.line or 0, np.full(shape, np.nan))
            _fill(flow, values, block)
    right, bound = (each[wrong.at] for each in flow.right[wrong.result])
    for line, values in earlier.items():
        if abs(values[wrong.at] - right) <= bound:
            cause = (
                f"Line {line} stores the right value of {wrong}. Line {last.node.line} then stores "
                f"over it through {last.tensor.name}, which is the same memory. Does each result "
                "have a tensor of its own?"
            )
            return Diagnosis("stored_over", cause, last.node.line)
    return None


def _fill(flow: Flow, values: np.ndarray, store: blocks.Block) -> None:
    places = blocks.positions(store.tensor, store.access.offsets[store.made])
    values.flat[places] = flow.replay.of(store.node, flow.recorded)[store.made]


def _return_line(flow: Flow, program: int) -> int | None:
    """The last `return` of the function that launched this program."""
    launched = flow.tape.programs[program].launch_line if flow.tape.programs else None
    functions = [
        node
        for node in ast.walk(ast.parse(flow.inquiry.source))
        if isinstance(node, ast.FunctionDef)
        and node.lineno <= (launched or 0) <= (node.end_lineno or 0)
    ]
    returns = (n.lineno for f in functions[-1:] for n in ast.walk(f) if isinstance(n, ast.Return))
    return max(returns, default=launched)
