"""Edits that put one name or number in place of another."""

import ast
import difflib
from collections.abc import Iterator

from benchmarks.mutants import Edit, Kind, block_sizes, called, is_read, text

SIZES = ("n_cols", "n_rows", "width", "M", "N", "K")


def similar_name(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        known = {argument.arg for argument in function.args.args} | {
            name.id
            for name in ast.walk(function)
            if isinstance(name, ast.Name)
            and isinstance(name.ctx, ast.Store)
            and name.lineno < node.lineno
        }
        others = sorted(known - {node.id}) if node.id in known else []
        alike = difflib.get_close_matches(node.id, others, n=1)
        letters = [name for name in others if {name, node.id} <= {"M", "N", "K"}]
        yield from ((node, name) for name in alike or letters)


def other_number(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            yield node, repr(number + 1)


def latest_name(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """A variable is mistaken for the one that was set last."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        names = (each for each in ast.walk(function) if isinstance(each, ast.Name))
        before = (n for n in names if isinstance(n.ctx, ast.Store) and n.lineno < node.lineno)
        earlier = [name.id for name in sorted(before, key=lambda name: name.lineno)]
        if node.id in earlier:
            yield node, earlier[-1]


def other_parameter(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """A parameter is mistaken for its neighbour."""
    parameters = [argument.arg for argument in function.args.args]
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in parameters[1:]:
        yield node, parameters[parameters.index(node.id) - 1]


def other_start(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and text(node.func) == "torch.zeros":
        yield from ((node.func, f"torch.{name}") for name in ("empty", "ones"))
    if isinstance(node, ast.Call) and text(node.func) == "tl.zeros":
        yield node, f"({text(node)} + 1.0)"
    if isinstance(node, ast.UnaryOp) and "inf" in text(node):
        yield from ((node, value) for value in ("0.0", "float('inf')", "-10.0"))


def halved(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id.isupper():
        yield node, f"({node.id} // 2)"
    if isinstance(node, ast.Constant) and type(node.value) is int and node.value > 2:
        yield node, repr(node.value // 2)


def constant_id(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """A program's id or a loop's counter is forgotten."""
    if isinstance(node, ast.Call) and called(node) == "program_id":
        yield node, f"(0 * {text(node)})"
    if isinstance(node, ast.For) and isinstance(node.target, ast.Name):
        uses = (each for step in node.body for each in ast.walk(step))
        counters = (each for each in uses if isinstance(each, ast.Name))
        yield from ((each, f"(0 * {each.id})") for each in counters if each.id == node.target.id)


def other_type(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Attribute) and text(node) == "tl.float32":
        yield node, "tl.float16"
    if isinstance(node, ast.Attribute) and text(node) == "tl.int64":
        yield node, "tl.int8"


def lower_number(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Constant) and type(node.value) is int:
        yield node, f"({node.value - 1})"


def previous_name(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """A variable is mistaken for the one that was set just before it."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        names = (each for each in ast.walk(function) if isinstance(each, ast.Name))
        stored = sorted((n.lineno, n.id) for n in names if isinstance(n.ctx, ast.Store))
        order = list(dict.fromkeys(name for _, name in stored))
        if node.id in order[1:]:
            yield node, order[order.index(node.id) - 1]


def block_for_size(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """A mask, a mean or a row's offset goes by the block, and not by the tensor."""
    if is_read(node, SIZES):
        yield from ((node, block) for block in block_sizes(function)[-1:])


def size_for_block(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    if is_read(node, block_sizes(function)):
        sizes = [argument.arg for argument in function.args.args if argument.arg in SIZES]
        yield from ((node, size) for size in sizes[-1:])


def hard_coded(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """The value that the student tested with is written into the code."""
    if is_read(node, ["eps"]):
        yield node, "1e-6"
    if is_read(node, ["n_cols", "width"]):
        yield node, "1024"
    if isinstance(node, ast.Call) and called(node) == "next_power_of_2":
        yield node, "512"


def counter_for_step(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """Pointers that already move with the loop are advanced by its counter."""
    if isinstance(node, ast.For) and isinstance(node.target, ast.Name):
        updates = (each for each in node.body if isinstance(each, ast.AugAssign))
        for name in (name for update in updates for name in ast.walk(update.value)):
            if is_read(name, block_sizes(function)):
                yield name, node.target.id


def gradient_left_out(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.Return(value=ast.Tuple(elts=[*gradients, ast.Constant(value=None)])):
            yield from ((gradient, "None") for gradient in gradients)


KINDS: list[Kind] = [
    similar_name,
    other_number,
    latest_name,
    other_parameter,
    other_start,
    halved,
    constant_id,
    other_type,
    lower_number,
    previous_name,
    block_for_size,
    size_for_block,
    hard_coded,
    counter_for_step,
    gradient_left_out,
]
