"""Loops that take no turn, and branches that are not taken."""

import ast
from collections.abc import Collection, Iterator, Sequence

from autograder.diagnosis.flow import phrases
from autograder.diagnosis.flow.flow import Flow
from autograder.problems.inquiry import Diagnosis

LOADS, STORES = ("load",), ("store", "atomic_add")


def skipped(
    flow: Flow, programs: Collection[int], calls: tuple[str, ...], seen: str
) -> Diagnosis | None:
    """What kept these programs, which are of one launch, from making any of `calls`."""
    steps = (node for node in flow.tape.nodes if node.program in programs)
    ran = {line for node in steps for line in (node.line, node.caller)}
    first = flow.tape.programs[min(programs)]
    tree = ast.walk(ast.parse(flow.inquiry.source))
    functions = {node.name: node for node in tree if isinstance(node, ast.FunctionDef)}
    if first.kernel not in functions:
        return None

    def makes_one(node: ast.AST) -> bool:
        helpers = (functions[name] for name in _called(node) & functions.keys())
        return any(not _called(each).isdisjoint(calls) for each in [node, *helpers])

    who = f"program {phrases.program_id(first)}" if len(programs) == 1 else "every program"
    mine = (block for block in flow.blocks if block.node.program in programs)
    makes_none = all((block.access.kind == "load") != (calls == LOADS) for block in mine)
    for node in _idle(functions[first.kernel].body, ran):
        if isinstance(node, ast.If):
            # A branch that is not taken may be meant for other sizes, if any other makes the call.
            leaves = any(isinstance(each, ast.Return) for each in ast.walk(node))
            if not makes_none or not (leaves or makes_one(node)):
                continue
            what = f"no {calls[0]} is reached after the test on line {node.lineno}. Should one be?"
        elif makes_one(node) and not _is_spare(flow, node, programs):
            what = f"the loop on line {node.lineno} takes no turn. What are its bounds and step?"
        else:
            continue
        return Diagnosis("never_run", f"{seen} In {who}, {what}", node.lineno)
    return None


def _is_spare(flow: Flow, loop: ast.For | ast.While, programs: Collection[int]) -> bool:
    """Whether other programs take the loop, and these reach all of its tensors without it, as one
    does whose only tile is the last, which follows the loop."""
    lines = _lines(loop.body)
    inside = (b for b in flow.blocks if b.node.line in lines or b.node.caller in lines)
    needed = {block.tensor.storage for block in inside}
    reached = {block.tensor.storage for block in flow.blocks if block.node.program in programs}
    return bool(needed) and needed <= reached


def _idle(body: Sequence[ast.stmt], ran: set[int | None]) -> Iterator[ast.For | ast.While | ast.If]:
    """The loops and tests within which no step was taken, apart from those in an idle branch."""
    for node in body:
        if isinstance(node, ast.For | ast.While | ast.If):
            taken = [part for part in (node.body, node.orelse) if not ran.isdisjoint(_lines(part))]
            if not taken:
                yield node
            for part in taken:
                yield from _idle(part, ran)


def _lines(body: Sequence[ast.stmt]) -> range:
    return range(body[0].lineno, (body[-1].end_lineno or 0) + 1) if body else range(0)


def _called(node: ast.AST) -> set[str]:
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
    return {ast.unparse(call.func).rpartition(".")[2] for call in calls}
