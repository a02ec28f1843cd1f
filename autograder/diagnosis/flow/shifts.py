"""The maximum that is subtracted before `exp`. It cancels in the formula, so a mistake in it shows
only as an overflow, and on some later line."""

import numpy as np

from autograder.diagnosis.flow import extremes, phrases
from autograder.diagnosis.flow.flow import Element, Flow
from autograder.diagnosis.flow.peaks import Peaks
from autograder.diagnosis.flow.replay import Change, Operands, evaluate
from autograder.diagnosis.flow.search import Search
from autograder.problems.inquiry import Diagnosis
from autograder.wire.evidence import Experiment
from autograder.wire.tape import Node

MAXIMA = ("max", "maximum")
# This is below every value of a case, and unlike -inf it can be taken from itself.
LOWEST = -1e300
# This far below the maximum, an entry's exponential is at the end of fp32's range.
UNDERFLOWS = 80
# A peak that is this many times too large or too small nears the end of fp16's range.
FAR = 2**12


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
    if (lost := extremes.first_not_finite(flow)) is None:
        return None
    wrong = flow.wrong or lost
    search = Search(wrong)
    sites = frozenset(node.site for node in wrong.nodes if node.op in ("maximum", "subtract"))
    for node in {node.site: node for node in wrong.nodes[::-1] if node.op == "maximum"}.values():
        for lanes in (lanes for lanes in node.operands if search.is_fixed[lanes].all()):
            if not np.isfinite(start := float(flow.replay.values[lanes].max())):
                continue
            # A result that only underflows is right in float64, with or without the constant.
            if flow.wrong is None and _largest_entry(search, node) > start - UNDERFLOWS:
                continue
            if wrong.result in search.right_with(_lowered(search, sites, start)):
                cause = (
                    f"The maximum on line {node.line} takes in the constant {start:g}, which beats "
                    f"every entry here. Without it, all of {wrong.result} is right. What "
                    "stands for 'no value yet'?"
                )
                return Diagnosis("finite_minus_inf", cause, node.line)
    return None


def wrong_shift(flow: Flow) -> Diagnosis | None:
    """The result is lost to a 16-bit type that would hold it if the exponentials peaked at 1."""
    if not flow.can_be_followed or flow.wrong is not None or (lost := _worst(flow)) is None:
        return None
    for line, peak in Peaks(lost).by_line().items():
        if not 1 / FAR < peak < FAR and flow.inquiry.again(Experiment(only_fp32=True)).passed:
            cause = (
                f"The largest of the exponentials that line {line} makes for {lost} is {peak:.3g}, "
                "and would be 1 if the largest entry were subtracted. Is the maximum taken over "
                "the same entries, and scaled as they are?"
            )
            return Diagnosis("wrong_shift", cause, line)
    return None


def _worst(flow: Flow) -> Element | None:
    """The element that is furthest from right as it was rounded, in the first wrong result."""
    for name in flow.right:
        ratios = flow.ratios(name, flow.recorded[flow.tape.results[name]])
        if ratios.max(initial=0) > 1:
            return flow.element(name, ratios)
    return None


def _largest_entry(search: Search, maximum: Node) -> float:
    """The most that any turn gives this maximum for the wrong element, apart from its start."""
    wrong, values = search.wrong, search.replay.values
    turns = [node for node in wrong.nodes if node.site == maximum.site]
    given = np.concatenate([lanes.ravel() for node in turns for lanes in node.operands])
    is_entry = wrong.reaching & ~search.is_fixed
    for node in turns:
        is_entry[node.lanes] = False
    return float(values[given[is_entry[given]]].max(initial=-np.inf))


def _lowered(search: Search, sites: frozenset[int], start: float) -> Change:
    def step(node: Node, operands: Operands) -> np.ndarray:
        fixed = (search.is_fixed[lanes] for lanes in node.operands)
        pairs = zip(fixed, operands, strict=True)
        return evaluate(node, [np.where(f & (own == start), LOWEST, own) for f, own in pairs])

    return Change(sites, step)
