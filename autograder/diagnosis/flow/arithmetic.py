"""Name the one change to the arithmetic that mends a result, by its kind and never in full."""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from autograder.diagnosis.flow import edits, other_tensors, phrases
from autograder.diagnosis.flow.flow import Flow
from autograder.diagnosis.flow.replay import REDUCTIONS, evaluate
from autograder.diagnosis.flow.search import COMPARISONS, Mend, Mends, Search, Step
from autograder.problems.inquiry import Diagnosis
from autograder.wire.tape import Node

BINARY = {
    "add": "an addition",
    "subtract": "a subtraction",
    "multiply": "a multiplication",
    "divide": "a division",
    "maximum": "a maximum",
    "minimum": "a minimum",
}
UNARY = ("exp", "exp2", "log", "log2", "sqrt", "rsqrt", "reciprocal", "square", "absolute")
RARER_FUNCTIONS = ("floor", "ceil", "sin", "cos", "tanh", "erf")
STANDS_FOR = " What should it stand for, and does the formula have it?"
NOUNS = {"add": "term", "subtract": "term", "multiply": "factor", "divide": "factor"}


def _masked_lanes(search: Search, node: Node) -> Iterator[Mend]:
    if node.access and node.op == "load":
        has_other = node.access.has_other
        words = (
            f"This load's masked lanes hold {'what `other=` gives them' if has_other else 'zero'}, "
            "and that enters the result. Which value would change nothing? See `other=`."
        )
        for fill in (-math.inf, 0, 1, math.inf):
            yield Mend(
                "wrong_other" if has_other else "missing_other",
                words,
                edits.with_constant(search, 1, fill),
            )


def _dropped_lanes(search: Search, node: Node) -> Iterator[Mend]:
    if node.op == "where" and search.is_fixed[node.operands[0]].all():
        words = (
            "The condition of this line's `where` replaces lanes that the result needs. Which "
            "index should each part of it compare, and with which size?"
        )
        for kept, other in [(1, 2), (2, 1)]:
            if search.constant(node, other) is not None:
                yield Mend("mask_too_tight", words, edits.only(kept))


def _sign_or_order(search: Search, node: Node) -> Iterator[Mend]:
    op = node.op
    sign = "A term on this line has the wrong sign. Which way should it move the result?"
    if op in ("add", "subtract"):
        yield Mend("wrong_sign", sign, edits.as_other("subtract" if op == "add" else "add"))
    if op == "negative":
        yield Mend("wrong_sign", sign, edits.as_other("positive"))
    if op in ("subtract", "divide", "where", "dot"):
        order = {"where": (0, 2, 1), "dot": (1, 0, 2)}.get(op, (1, 0))
        words = "Two operands on this line are the wrong way round. Which comes first?"
        yield Mend("swapped_operands", words, lambda n, x: evaluate(n, [x[i] for i in order]))
    if op in REDUCTIONS and node.operands[0].ndim == 2:
        words = "The reduction on this line runs along the wrong axis. Which one should it remove?"
        yield Mend("wrong_axis", words, lambda n, x: evaluate(n, [x[0].T]))


def _other_operation(search: Search, node: Node) -> Iterator[Mend]:
    op = node.op
    for family in (BINARY, UNARY, REDUCTIONS, COMPARISONS):
        name = BINARY.get(op) or ("a comparison" if op in COMPARISONS else f"`{op}`")
        words = f"This line has {name} where the formula has something else. What does it ask for?"
        if op in family:
            yield from (
                Mend("wrong_operation", words, edits.as_other(o)) for o in family if o != op
            )


def _constants(search: Search, node: Node) -> Iterator[tuple[int, float, str]]:
    """Each operand that is one: its number, its value, and what to say if it is wrong."""
    for number in range(len(node.operands) if node.op != "load" else 0):
        if (value := search.constant(node, number)) is not None:
            step = BINARY.get(node.op) or "a step"
            yield number, value, f"A constant is off: {value:,.7g}, in {step} on this line."


def _running_maximum(search: Search, node: Node) -> Iterator[Mend]:
    def takes_the_start() -> bool:
        return any(np.isneginf(search.replay.values[each]).all() for each in node.operands)

    if node.op == "minimum" and takes_the_start():
        yield from _other_operation(search, node)
    if node.op == "subtract" and takes_the_start():
        yield from (mend for mend in _sign_or_order(search, node) if mend.id == "swapped_operands")


def _given_constant(search: Search, node: Node) -> Iterator[Mend]:
    for number, _, words in _constants(search, node):
        for name, given in search.flow.oracle.inputs.options.items():
            reaches = f" This case has {name} = {given:g}. Does that reach the kernel?"
            yield Mend(
                "wrong_constant", words + reaches, edits.with_constant(search, number, given)
            )
        for size in search.flow.sizes.values() if node.op in ("multiply", "divide") else ():
            sized = " It should follow from the case's sizes. How many terms are there?"
            yield Mend("wrong_constant", words + sized, edits.with_constant(search, number, size))


def _usual_constant(search: Search, node: Node) -> Iterator[Mend]:
    for number, _, words in _constants(search, node):
        for usual in (-math.inf,) if search.is_shift(node) else (0, 1, -math.inf, math.inf):
            yield Mend(
                "wrong_constant", words + STANDS_FOR, edits.with_constant(search, number, usual)
            )


def _fitted_constant(search: Search, node: Node) -> Iterator[Mend]:
    for number, value, words in _constants(search, node):
        step = functools.partial(edits.with_constant, search, number)
        for start in dict.fromkeys([value if math.isfinite(value) else 0, 0]):
            if (fitted := search.fit(node, step, start)) is not None:
                yield Mend("wrong_constant", words + STANDS_FOR, step(fitted))


def _one_too_many(search: Search, node: Node) -> Iterator[Mend]:
    if node.op == "reciprocal" or (node.op == "divide" and search.constant(node, 0) == 1):
        words = "A value on this line is inverted once too often. Should it multiply, or divide?"
        yield Mend("wrong_operation", words, edits.only(-1))
    if node.op in (*BINARY, *UNARY, *RARER_FUNCTIONS):
        noun = NOUNS.get(node.op, "step")
        words = f"This line has a {noun} too many. Does the formula have each, and only once?"
        yield from (Mend("extra_term", words, edits.only(n)) for n in range(len(node.operands)))


def _read_twice(search: Search, node: Node) -> Iterator[Mend]:
    """Tries the load as if its mask stopped the lanes whose elements it has read before, in any
    program or in the same one."""
    words = (
        "Several programs or turns load the same elements here, and each counts them. How do the "
        "grid and the loop share out the work?"
    )
    for in_one_program in (False, True) if node.op == "load" else ():
        repeats = _repeats(search, node.site, in_one_program)
        if any(lanes.any() for lanes in repeats.values()):
            yield Mend("repeated_read", words, edits.masking(repeats), may_spoil_others=True)


def _repeats(search: Search, site: int, in_one_program: bool) -> dict[int, np.ndarray]:
    """For each load at the site, by its first lane, the lanes that repeat an earlier one."""
    readers, repeats = np.full(len(search.is_fixed), -1, np.int32), {}
    for block in (block for block in search.flow.blocks if block.node.site == site):
        held, reader = block.node.operands[0], (block.node.program or 0) if in_one_program else 0
        repeats[block.node.first] = (readers[held] == reader) & block.made
        readers[held[block.made]] = reader
    return repeats


def _brackets(search: Search, node: Node) -> Iterator[Mend]:
    words = "Two steps on this line are taken in the wrong order. Where do its brackets close?"
    for number, lanes in enumerate(node.operands if node.op in (*BINARY, *UNARY) else ()):
        inner = search.replay.node_of(int(lanes.flat[0]))
        if inner.line == node.line and inner.op in (*BINARY, *UNARY, *REDUCTIONS):
            steps = (edits.regrouped(search, number, n) for n in range(len(inner.operands)))
            yield from (Mend("wrong_brackets", words, step) for step in steps)


def _transposed(search: Search, node: Node) -> Iterator[Mend]:
    words = "A block on this line has its rows and columns the wrong way round. Which is which?"
    if len(node.shape) == 2:
        steps = (place(lambda _, own: own.T) for place in edits.places(node))
        yield from (Mend("wrong_axis", words, step) for step in steps)


def _other_value(search: Search, node: Node) -> Iterator[Mend]:
    words = "This line uses one of the kernel's values where another belongs. Which is meant?"
    for number in range(len(node.operands) if node.op != "load" else 0):
        for other in search.others(node):
            yield Mend("wrong_value", words, edits.on_operand(number, edits.replaced_by(other)))


def _missing_piece(
    search: Search, node: Node, ops: tuple[str, ...] = tuple(NOUNS)
) -> Iterator[Mend]:
    for place in edits.places(node):
        for op in ops:
            words = f"A {NOUNS[op]} is missing from this line. Compare it with the formula."
            steps = (place(edits.joined(op, other)) for other in search.others(node))
            yield from (Mend(f"missing_{NOUNS[op]}", words, step) for step in steps)


def _missing_function(search: Search, node: Node) -> Iterator[Mend]:
    words = "A function is missing from this line. Compare it with the formula."
    for place in edits.places(node):
        yield from (Mend("missing_function", words, place(edits.applied(op))) for op in UNARY)


def _missing_reduction(search: Search, node: Node) -> Iterator[Mend]:
    words = "A block's lanes are used one by one where they should be combined. Along which axis?"
    for place in edits.places(node) if node.op != "where" else ():
        for op, axis in itertools.product(("sum", "max"), (-1, 0)):
            yield Mend("missing_reduction", words, place(edits.reduced(op, axis)))


def _negated(search: Search, node: Node) -> Iterator[Mend]:
    words = "A value on this line has the wrong sign. Which way should it move the result?"
    return (
        Mend("wrong_sign", words, place(edits.applied("negative"))) for place in edits.places(node)
    )


def _factor(search: Search, node: Node) -> Iterator[Mend]:
    def scaled(factor: float) -> Step:
        return edits.on_result(lambda _, own: own * factor)

    def shifted(term: float) -> Step:
        return edits.on_result(lambda _, own: own + term)

    if node.op in ("store", *COMPARISONS):
        return
    if factor := search.fit(node, scaled, 1):
        times = search.flow.size_named(float(f"{1 / factor:.5g}"))
        words = (
            f"A value on this line is {times} times what it should be. Is a factor missing, or a "
            "term counted more than once?"
        )
        yield Mend("wrong_factor", words, scaled(factor))
    if term := search.fit(node, shifted, 0):
        words = "A value on this line is off by a constant amount. Is a small term missing?"
        yield Mend("missing_term", words, shifted(term))


FOR_A_SHIFT = (_usual_constant, _missing_reduction)


def _sparing_shifts(kind: Mends) -> Mends:
    return lambda search, node: iter(()) if search.is_shift(node) else kind(search, node)


def _is_lone_shift(search: Search, node: Node) -> bool:
    before = search.replay.node_of(int(node.operands[0].flat[0]))
    return node.op == "subtract" and (before.op, before.line) != (node.op, node.line)


def _first(flow: Flow, *kinds: Mends) -> Diagnosis | None:
    if flow.wrong is None or not flow.can_be_followed:
        return None
    search = Search(flow.wrong)
    kinds = tuple(kind if kind in FOR_A_SHIFT else _sparing_shifts(kind) for kind in kinds)
    if (found := next(filter(None, map(search.mends, kinds)), None)) is None:
        return None
    node, candidate = found[0]
    if candidate.id in ("extra_term", "wrong_operation") and _is_lone_shift(search, node):
        # A shift that cancels in the formula is needed in two places. One of them may lack it.
        twins = search.mends(_sparing_shifts(functools.partial(_missing_piece, ops=(node.op,))))
        found = [twin for twin in twins if twin[0].line != node.line] + found
        node, candidate = found[0]
    cause = f"One change on line {node.line} makes all of {flow.wrong.result} right."
    lines = (each.line or 0 for each, _ in found)
    others = phrases.made_on("A change would also do it on", lines, node.line)
    return Diagnosis(candidate.id, f"{cause} {candidate.words}{others}", node.line)


def wrong_running_maximum(flow: Flow) -> Diagnosis | None:
    """The steps that take its start of -inf. Any finite shift cancels, and a first turn's rescale
    multiplies zero, so many changes that are not the right one would also mend these."""
    return _first(flow, _running_maximum)


def wrong_step(flow: Flow) -> Diagnosis | None:
    """The changes that are quick to try. A constant that is fitted can make up for much else."""
    constants = (_masked_lanes, _dropped_lanes, _given_constant, _usual_constant)
    # Another operation can stand in for one of these by chance, as max(x, x) does for x.
    plain = (_brackets, _one_too_many, _sign_or_order, other_tensors.mends)
    steps = (_other_operation, _missing_reduction, _negated, _transposed)
    return _first(flow, *constants, *plain, *steps, _read_twice, _fitted_constant)


def missing_step(flow: Flow) -> Diagnosis | None:
    return _first(flow, _other_value, _missing_piece, _missing_function, _factor)
