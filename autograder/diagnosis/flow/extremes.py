"""The step at which a wrong element stopped being a number."""

import numpy as np

from autograder.diagnosis.flow import idle_lines, phrases
from autograder.diagnosis.flow.flow import Element, Flow, Observation
from autograder.diagnosis.flow.replay import REDUCTIONS
from autograder.problems.inquiry import Diagnosis
from autograder.wire.tape import Node

# The second operand with which a step gives no finite result, whatever its first.
RUINOUS = {"divide": 0, "subtract": -np.inf}


def first_not_finite(flow: Flow) -> Element | None:
    """It goes by the values as they were rounded, since float64 overflows far later."""
    for name, (right, _) in flow.right.items() if flow.can_be_followed else ():
        is_lost = ~np.isfinite(flow.recorded[flow.tape.results[name]]) & np.isfinite(right)
        if is_lost.any():
            return flow.element(name, is_lost)
    return None


def _step_out_of_range(flow: Flow) -> tuple[Node, list[int], str] | None:
    """The step, the lanes of its operands, and what it did. -inf is often meant, so only NaN,
    +inf and a division by zero count."""
    if (wrong := first_not_finite(flow)) is None:
        return None
    is_lost = ~(flow.recorded < np.inf)
    for division in (node for node in wrong.nodes if node.op == "divide"):
        flow.replay.of(division, is_lost)[...] |= flow.recorded[division.operands[1]] == 0
    is_lost &= wrong.reaching
    node = next((node for node in wrong.nodes if is_lost[node.lanes].any()), None)
    if node is None or not node.line or node.op in (*REDUCTIONS, "dot", "load", "store"):
        return None
    at = flow.replay.of(node, is_lost).argmax()
    lanes = [int(operand.flat[at]) for operand in node.operands]
    if is_lost[lanes].any():
        return None
    given = phrases.listed([f"{value:.4g}" for value in flow.recorded[lanes]])
    seen = (
        f"{wrong} is not finite. {phrases.when(flow.tape, node)}, `{node.op}` on line {node.line} "
        f"is given {given}, and gives {flow.recorded[node.first + at]:g}."
    )
    return node, lanes, seen


def never_updated(flow: Flow) -> Diagnosis | None:
    """A total or a maximum that no turn has changed is still a constant."""
    if (step := _step_out_of_range(flow)) is None:
        return None
    node, given, seen = step
    makers = list(map(flow.replay.node_of, given))
    operands = (lanes for each in [node, *makers] for lanes in each.operands)
    sources = (flow.replay.node_of(int(lanes.flat[0])) for lanes in operands)
    if node.program is None or all(source.op != "constant" for source in sources):
        return None
    if skipped := idle_lines.skipped(flow, [node.program], idle_lines.LOADS, seen):
        return skipped
    if node.op not in RUINOUS or makers[1].op != "constant":
        return None
    if (value := flow.recorded[makers[1].first]) != RUINOUS[node.op]:
        return None
    # A rescale takes a running maximum both before and after a turn, so its start is meant there.
    if node.op == "subtract":
        constants = flow.recorded[flow.replay.reaching(given[0]) & flow.replay.is_fixed]
        if value in constants:
            return None
    cause = (
        f"{seen} The {value:g} is a constant that no loaded value has changed yet. Which line was "
        "meant to update it first?"
    )
    return Diagnosis("never_updated", cause, node.line)


def leaves_the_range(flow: Flow) -> Observation | None:
    """This is no cause, since a mistake on any earlier line can end in an overflow."""
    if (step := _step_out_of_range(flow)) is None:
        return None
    node, given, seen = step
    lines = [line for lane in given if (line := flow.replay.node_of(lane).line)]
    return Observation(
        seen + phrases.made_on("What it is given comes from", lines, node.line), node.line
    )
