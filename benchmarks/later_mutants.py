"""Kinds of mutant that were written after the diagnoses. Each is a mistake that students make.

If a diagnosis is changed to suit one, move them all to tuned_mutants/ and write others.
"""

import ast
from collections.abc import Iterator

from benchmarks.mutants import Edit, Kind, block_sizes, called, is_read, text

SIZES = ("n_cols", "n_rows", "width", "M", "N", "K")
OTHER_BASES = {"exp2": "exp", "log2": "log", "fast_expf": "exp2"}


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


def offset_in_bytes(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.Call(args=[ast.BinOp(op=ast.Add(), right=offset), *_]) if called(node) in (
            "load",
            "store",
        ):
            yield offset, f"4 * ({text(offset)})"


def column_major(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """p + i * n + j becomes p + i + j * n."""
    match node:
        case ast.BinOp(
            op=ast.Add(),
            left=ast.BinOp(op=ast.Add(), left=base, right=ast.BinOp(op=ast.Mult()) as row),
        ):
            column = f"({text(node.right)}) * {text(row.right)}"
            yield node, f"{text(base)} + ({text(row.left)}) + {column}"


def count_for_id(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) in ("program_id", "num_programs"):
        yield node.func, "tl.program_id" if called(node) == "num_programs" else "tl.num_programs"


def counter_for_step(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """Pointers that already move with the loop are advanced by its counter."""
    if isinstance(node, ast.For) and isinstance(node.target, ast.Name):
        updates = (each for each in node.body if isinstance(each, ast.AugAssign))
        for name in (name for update in updates for name in ast.walk(update.value)):
            if is_read(name, block_sizes(function)):
                yield name, node.target.id


def added_to_itself(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """`acc += tl.dot(a, b, acc)`, and the like."""
    match node:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            if any(is_read(each, [name]) for each in ast.walk(value)):
                yield node, f"{name} += {text(value)}"


def mean_for_sum(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.Call(func=ast.Attribute(attr="sum", value=ast.Name(id="tl"))):
            yield from ((node, f"({text(node)} / {block})") for block in block_sizes(function)[-1:])
        case ast.Call(func=ast.Attribute(attr="sum", value=summed)):
            yield node.func, f"({text(summed)}).mean"


def other_base(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) in OTHER_BASES:
        yield node.func, f"tl.{OTHER_BASES[called(node)]}"


def doubled_for_squared(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.BinOp(op=ast.Mult(), left=left, right=right) if text(left) == text(right):
            yield right, "2"


def gradient_left_out(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.Return(value=ast.Tuple(elts=[*gradients, ast.Constant(value=None)])):
            yield from ((gradient, "None") for gradient in gradients)


def writes_in_place(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) == "empty_like":
        yield node, text(node.args[0])


KINDS: list[Kind] = [
    block_for_size,
    size_for_block,
    hard_coded,
    offset_in_bytes,
    column_major,
    count_for_id,
    counter_for_step,
    added_to_itself,
    mean_for_sum,
    other_base,
    doubled_for_squared,
    gradient_left_out,
    writes_in_place,
]
