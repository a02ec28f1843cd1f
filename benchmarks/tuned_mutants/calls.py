"""Edits to a call: its function, its arguments or its keywords."""

import ast
import zlib
from collections.abc import Iterator

from benchmarks.mutants import Edit, Kind, block_sizes, called, text

OTHER_FUNCTIONS = {"exp": "exp2", "max": "min", "sum": "max", "maximum": "minimum"}
OTHER_FUNCTIONS |= {"sqrt": "rsqrt", "rsqrt": "sqrt", "minimum": "maximum", "atomic_add": "store"}

OTHER_BASES = {"exp2": "exp", "log2": "log", "fast_expf": "exp2"}


def dropped_keyword(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) in ("load", "store", "atomic_add"):
        for gone in [{"other"}, {"mask", "other"}]:
            kept = [keyword for keyword in node.keywords if keyword.arg not in gone]
            if len(kept) < len(node.keywords):
                yield node, text(ast.Call(node.func, node.args, kept))


def rounds_down(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) == "cdiv":
        yield node, f"(({text(node.args[0])}) // ({text(node.args[1])}))"


def other_function(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) in OTHER_FUNCTIONS:
        module, dot, _name = text(node.func).rpartition(".")
        yield node.func, module + dot + OTHER_FUNCTIONS[called(node)]


def swapped_arguments(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call):
        for at in range(len(node.args) - 1):
            args = [*node.args[:at], node.args[at + 1], node.args[at], *node.args[at + 2 :]]
            yield node, text(ast.Call(node.func, args, node.keywords))


def other_axis(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Subscript) and "None" in text(node.slice):
        flipped = "None, :" if text(node).endswith("None]") else ":, None"
        yield node, f"({text(node.value)})[{flipped}]"
    if isinstance(node, ast.Call) and called(node) in ("program_id", "num_programs"):
        yield node, f"{text(node.func)}({0 if text(node.args[0]) == '1' else 1})"


def dropped_call(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) in OTHER_FUNCTIONS.keys() - {"atomic_add"}:
        yield from ((node, f"({text(argument)})") for argument in node.args[:2])


def wrapped_in_a_function(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) in ("load", "sum", "dot"):
        name = "tl.abs" if zlib.crc32(text(node).encode()) % 2 else "tl.trans"
        yield node, f"{name}({text(node)})"


def _accesses(function: ast.FunctionDef) -> list[ast.Call]:
    calls = (node for node in ast.walk(function) if isinstance(node, ast.Call))
    return [call for call in calls if text(call.func) in ("tl.load", "tl.store")]


def copied_pointers(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """An access was copied from an earlier one, and kept its pointers."""
    accesses = _accesses(function)
    if isinstance(node, ast.Call) and node in accesses:
        earlier = (each for each in accesses if each.lineno < node.lineno)
        yield from ((node.args[0], text(each.args[0])) for each in earlier)


def copied_mask(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.keyword) and node.arg == "mask":
        keywords = (keyword for each in _accesses(function) for keyword in each.keywords)
        yield from ((node.value, text(each.value)) for each in keywords if each.arg == "mask")


def wrapped_round(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """Lanes or programs are folded onto a few."""
    if called(node) in ("arange", "program_id") and isinstance(node, ast.Call):
        yield from ((node, f"({text(node)} {fold})") for fold in ("% 8", "// 2"))


def not_contiguous(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.Call(func=ast.Attribute(attr="contiguous") as method):
            yield node, text(method.value)


def count_for_id(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) in ("program_id", "num_programs"):
        yield node.func, "tl.program_id" if called(node) == "num_programs" else "tl.num_programs"


def mean_for_sum(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.Call(func=ast.Attribute(attr="sum", value=ast.Name(id="tl"))):
            yield from ((node, f"({text(node)} / {block})") for block in block_sizes(function)[-1:])
        case ast.Call(func=ast.Attribute(attr="sum", value=summed)):
            yield node.func, f"({text(summed)}).mean"


def other_base(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) in OTHER_BASES:
        yield node.func, f"tl.{OTHER_BASES[called(node)]}"


def writes_in_place(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) == "empty_like":
        yield node, text(node.args[0])


KINDS: list[Kind] = [
    dropped_keyword,
    rounds_down,
    other_function,
    swapped_arguments,
    other_axis,
    dropped_call,
    wrapped_in_a_function,
    copied_pointers,
    copied_mask,
    wrapped_round,
    not_contiguous,
    count_for_id,
    mean_for_sum,
    other_base,
    writes_in_place,
]
