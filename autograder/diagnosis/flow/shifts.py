"""The maximum that is subtracted before `exp`. It cancels in the formula, so a mistake in it shows
only as an overflow, and on some later line."""

import numpy as np

from autograder.diagnosis.flow import extremes, phrases
from autograder.diagnosis.flow.flow import Element, Flow
from autograder.diagnosis.flow.replay import Change, Operands, evaluate
from autograder.diagnosis.flow.search import Search
from autograder.problems.inquiry import Diagnosis
from autograder.wire.tape import Node

MAXIMA = ("max", "maximum")
# This is below every value of a case, and unlike -inf it can be taken from itself.
LOWEST = -1e300


def partial_maximum(flow: Flow) -> Diagnosis | None:
    """It is subtracted from elements that the loads which feed it skip, in every program."""
    if (wrong := extremes.first_not_finite(flow)) is None or not (shifts := _shifts(wrong)):
        return None
    feeding = flow.replay.reaching(np.concatenate(shifts))
    loads = [block for block in wrong.loads if feeding[block.node.lanes].any()]
    sites, is_loaded = {block.node.site for block in loads}, np.zeros_like(feeding)
    for block in (block for block in flow.blocks if block.node.site in sites):
        is_loaded[block.node.operands[0][block.made]] = True
    for name, lanes in flow.tape.inputs.items():
        skipped = wrong.reaching[lanes] & ~is_loaded[lanes]
        its_loads = (b for b in reversed(loads) if np.isin(b.node.operands[0], lanes).any())
        if skipped.any() and (last := next(its_loads, None)):
            node = last.node
            is_in_helper = node.caller != flow.tape.programs[node.program or 0].launch_line
            called = f" for line {node.caller}" if node.caller and is_in_helper else ""
            cause = (
                f"{wrong} is not finite. A maximum is subtracted from "
                f"{phrases.elements(name, skipped)}, but it is taken over what line {node.line}"
                f" loads{called}, which leaves that out. Do the loop, the offsets and the mask "
                "cover every element?"
            )
            lines = [*last.access.pointer_lines, *last.access.mask_lines]
            return Diagnosis(
                "never_read", cause + phrases.made_on("See", lines, node.line), node.line
            )
    return None


def _shifts(wrong: Element) -> list[np.ndarray]:
    """The lanes of each maximum that the wrong element has subtracted from something."""
    replay, found = wrong.flow.replay, []
    for node in (node for node in wrong.nodes if node.op == "subtract"):
        lanes = node.operands[1][replay.of(node, wrong.reaching)]
        if replay.node_of(int(lanes[0])).op in MAXIMA:
            found.append(np.unique(lanes))
    return found


def finite_start(flow: Flow) -> Diagnosis | None:
    """A running maximum's first value is also subtracted, so it has to change in several steps."""
    if flow.wrong is None or extremes.first_not_finite(flow) is None:
        return None
    search = Search(flow.wrong)
    sites = frozenset(node.site for node in flow.wrong.nodes if node.op in ("maximum", "subtract"))
    for node in {node.site: node for node in flow.wrong.nodes if node.op == "maximum"}.values():
        for start in (search.constant(node, number) for number in (0, 1)):
            if start is None or not np.isfinite(start):
                continue
            if flow.wrong.result in search.right_with(_lowered(search, sites, start)):
                cause = (
                    f"The maximum on line {node.line} takes in the constant {start:g}, which beats "
                    f"every entry here. Without it, all of {flow.wrong.result} is right. What "
                    "stands for 'no value yet'?"
                )
                return Diagnosis("finite_minus_inf", cause, node.line)
    return None


def _lowered(search: Search, sites: frozenset[int], start: float) -> Change:
    def step(node: Node, operands: Operands) -> np.ndarray:
        fixed = (search.is_fixed[lanes] for lanes in node.operands)
        pairs = zip(fixed, operands, strict=True)
        return evaluate(node, [np.where(f & (own == start), LOWEST, own) for f, own in pairs])

    return Change(sites, step)
