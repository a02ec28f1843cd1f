"""Mutants that carry a habit over from CUDA, from another kernel or from an earlier draft."""

import ast
from collections.abc import Iterator

from benchmarks.mutants import Edit, Kind, block_sizes, called, is_read, text

STRIDES = ("stride", "sa", "sb", "sm", "sn", "row_st", "step")


def _definition(name: str, line: int, function: ast.FunctionDef) -> ast.expr | None:
    """What the name was last set to above this line."""
    assignments = (n for n in ast.walk(function) if isinstance(n, ast.Assign) and n.lineno < line)
    its_own = [each for each in assignments if text(each.targets[0]) == name]
    return max(its_own, key=lambda each: each.lineno).value if its_own else None


def without_its_start(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """One use of `start + lanes`, in a mask or a pointer, has only the lanes."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        match _definition(node.id, node.lineno, function):
            case ast.BinOp(op=ast.Add(), right=lanes) if "load" not in text(lanes):
                yield node, f"({text(lanes)})"


def earlier_value(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """A value is used as it was before its last factor or divisor was applied."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        match _definition(node.id, node.lineno, function):
            case ast.BinOp(op=ast.Mult() | ast.Div(), left=ast.Name(id=before)):
                yield node, before


def size_for_stride(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    parameters = [argument.arg for argument in function.args.args]
    if is_read(node, [name for name in parameters if name.startswith(STRIDES)]):
        sizes = [name for name in parameters if name in ("N", "n_cols", "width")]
        yield from ((node, size) for size in sizes)


def shape_for_strides(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.Call(func=ast.Attribute(attr="stride", value=tensor), args=dimension):
            yield node, f"{text(tensor)}.size({', '.join(map(text, dimension))})"


def counts_from_one(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) == "program_id":
        yield node, f"({text(node)} + 1)"
    if isinstance(node, ast.Call) and called(node) == "range" and len(node.args) == 1:
        yield node, f"range(1, {text(node.args[0])})"


def counter_in_blocks(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """The counter counts blocks, and is still used as an offset."""
    match node:
        case ast.Call(func=ast.Name(id="range"), args=[ast.Constant(value=0), stop, step]):
            yield node, f"range(0, tl.cdiv({text(stop)}, {text(step)}))"
            yield node, f"range(0, tl.cdiv({text(stop)}, {text(step)}), {text(step)})"


def guard_for_mask(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """CUDA's `if (i >= n) return` is written as a mask, which says what to keep."""
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt):
        yield node, f"({text(node.left)} >= {text(node.comparators[0])})"


def normalises_each_block(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """The divisor is the block's own sum, and not the row's."""
    match node:
        case ast.BinOp(op=ast.Div(), left=ast.Call() as terms, right=ast.Name()):
            yield node.right, f"tl.sum({text(terms)})"


def factor_for_divisor(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """A factor that has been inverted already is divided by."""
    if block_sizes(function) and is_read(node, ["rstd", "scale", "factor", "LOG2_E"]):
        yield node, f"(1 / {node.id})"


def centred_first(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """LayerNorm's steps are carried over: the mean is taken away before squaring."""
    match node:
        case ast.BinOp(op=ast.Mult(), left=ast.Name(id=name), right=ast.Name(id=same)):
            for block in block_sizes(function) if name == same else ():
                centred = f"({name} - tl.sum({name}) / {block})"
                yield node, f"{centred} * {centred}"


def rounded_on_the_way(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) in ("sum", "exp", "exp2", "sqrt", "rsqrt"):
        yield node, f"{text(node)}.to(tl.bfloat16).to(tl.float32)"


def wrong_padding(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """`other` is copied from a kernel of another kind."""
    if isinstance(node, ast.keyword) and node.arg == "other":
        yield node.value, "0.0" if "inf" in text(node.value) else "-float('inf')"


def saves_an_input(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) == "save_for_backward":
        yield from ((node.args[0], name) for name in ("x", "y"))


def one_part_only(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """Partial sums are not added up."""
    match node:
        case ast.Call(func=ast.Attribute(attr="sum", value=ast.Name(id="partials"))):
            yield node, "partials[0]"


KINDS: list[Kind] = [
    without_its_start,
    earlier_value,
    size_for_stride,
    shape_for_strides,
    counts_from_one,
    counter_in_blocks,
    guard_for_mask,
    normalises_each_block,
    factor_for_divisor,
    centred_first,
    rounded_on_the_way,
    wrong_padding,
    saves_an_input,
    one_part_only,
]
