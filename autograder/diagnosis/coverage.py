"""Why too few blocks are worked on: a count that is rounded down, an empty grid, or a stale one."""

import ast
import math
from collections import defaultdict

import numpy as np

from autograder.diagnosis.flow import blocks, reads
from autograder.diagnosis.flow.flow import Flow
from autograder.diagnosis.flow.stores import Hole, find_hole
from autograder.problems.inquiry import TRACE, Diagnosis, Inquiry
from autograder.report.verdict import Verdict
from autograder.wire.evidence import Launch

# Each line that is tried costs a new worker, which imports the file again.
MOST_LINES_TRIED = 4


def count_rounds_down(flow: Flow) -> Diagnosis | None:
    """The file is run with one line's divisions rounding up. It must then pass the plainest case
    too, since a count that is simply too small can be mended by chance at one size."""
    inquiry = flow.inquiry
    lines = sorted(_floor_divisions(ast.parse(inquiry.source)))[-MOST_LINES_TRIED:]
    if not lines or not (seen := _left_out(flow)):
        return None
    cases = list(dict.fromkeys([inquiry.case, next(iter(inquiry.verdicts))]))
    for line in lines:
        if inquiry.passes_as(_rounding_up(inquiry.source, line), cases):
            cause = (
                f"{seen} The count of blocks on line {line} is rounded down, so the last, partly "
                "filled one is left out. How many blocks does it take to cover a size?"
            )
            return Diagnosis("count_rounds_down", cause, line)
    return None


def _left_out(flow: Flow) -> str:
    if flow.wrong is None:
        return ""
    if hole := find_hole(flow):
        return f"Nothing stores to {hole}."
    return reads.lacking_elements(flow) if flow.wrong.nodes else f"Nothing stores to {flow.wrong}."


def _floor_divisions(tree: ast.AST) -> dict[int, list[ast.BinOp]]:
    """By line. A sum is left out, since (n + b - 1) // b is meant to round up already."""
    found = defaultdict(list)
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(op=ast.FloorDiv(), left=ast.BinOp(op=ast.Add() | ast.Sub())):
                pass
            case ast.BinOp(op=ast.FloorDiv()):
                found[node.lineno].append(node)
    return found


def _rounding_up(source: str, line: int) -> str:
    tree = ast.parse(source)
    for division in _floor_divisions(tree)[line]:
        more = ast.BinOp(division.right, ast.Sub(), ast.Constant(1))
        division.left = ast.BinOp(division.left, ast.Add(), more)
    return ast.unparse(tree)


def empty_grid(inquiry: Inquiry) -> Diagnosis | None:
    """A kernel for a remainder may rightly have no programs, so it must be the only launch."""
    launches = inquiry.evidence.launches
    if not launches or any(math.prod(launch.grid) for launch in launches):
        return None
    cause = (
        f"Line {launches[0].line} launches a grid of {launches[0].grid}, which holds no programs, "
        "so nothing is stored. How many should there be along each axis?"
    )
    return Diagnosis("never_run", cause, launches[0].line)


def stale_grid(flow: Flow) -> Diagnosis | None:
    """Too few programs leave out the last element, and are enough in another configuration."""
    inquiry, hole = flow.inquiry, find_hole(flow)
    if hole is None or not hole.stores or not blocks.marked(hole.tensor, hole.offsets).flat[-1]:
        return None
    launches = inquiry.evidence.launches
    stale = next((each for each in launches if each.is_tuned and each.grid_is_fixed), None)
    if stale is None or inquiry.finding.verdict != Verdict.UNWRITTEN_OUTPUT:
        return None
    if not inquiry.again(prefers_second=not inquiry.case.prefers_second).passed:
        return None
    if not _is_shared_out_by_grid(inquiry, hole, stale):
        return None
    cause = (
        "autotune chooses the block sizes, but the grid was worked out beforehand, and is too "
        "small for the configuration that it chose. A grid can be a function of the choice."
    )
    return Diagnosis("fixed_grid_under_autotune", cause, stale.line)


def _is_shared_out_by_grid(inquiry: Inquiry, hole: Hole, launch: Launch) -> bool:
    """Whether the grid grows with a size whose end is never stored. If it does not, a loop or one
    block is meant to cover that size, and larger blocks only hide what is wrong with it."""
    offsets = [block.access.offsets[block.made] for block in hole.stores]
    stored = np.nonzero(blocks.marked(hole.tensor, np.concatenate(offsets)))
    short = {n for d, n in enumerate(hole.tensor.shape) if stored[d].max(initial=-1) < n - 1}
    sizes = zip(inquiry.dims, inquiry.case.shape, strict=True)
    larger = tuple(min(2 * n, inquiry.limits.get(d, 2 * n)) if n in short else n for d, n in sizes)
    launches = inquiry.again(TRACE, shape=larger).evidence.launches
    return any(each.line == launch.line and each.grid != launch.grid for each in launches)
