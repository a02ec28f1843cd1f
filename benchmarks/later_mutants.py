"""Kinds of mutant that were written after the diagnoses. Each is a mistake that students make.

If a diagnosis is changed to suit one, move them all to tuned_mutants/ and write others.
"""

import ast
from collections.abc import Iterator

from benchmarks.mutants import Edit, Kind, block_sizes, called, is_kernel, text


def half_a_block(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """A mask is written for a smaller block than the kernel now has."""
    if isinstance(node, ast.keyword) and node.arg == "mask":
        match node.value:
            case ast.Compare(left=index):
                yield node.value, f"({text(node.value)}) & ({text(index)} % 32 < 16)"


def steps_grow(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """A loop's step is taken as a number of blocks, where it is one of elements."""
    match node:
        case ast.Call(func=ast.Name(id="range"), args=[_, _, step]):
            yield step, f"{text(step)} * {text(step)}"


def last_index_for_size(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """The wrapper passes the last row or column, and the kernel takes it for a size."""
    match node:
        case ast.Call(func=ast.Subscript(), args=arguments):
            sizes = (a for a in arguments if text(a) in ("M", "K", "n_rows", "n_cols", "width"))
            yield from ((size, f"{text(size)} - 1") for size in sizes)


def padded_rows(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """Rows are taken to be padded to a multiple of 16."""
    match node:
        case ast.BinOp(op=ast.Mult(), right=ast.Name(id="N" | "n_cols" | "width") as width):
            if is_kernel(function):
                yield width, f"(tl.cdiv({width.id}, 16) * 16)"


def counts_backwards(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """The programs are put in reverse order, with no 1 taken away."""
    if isinstance(node, ast.Call) and called(node) == "program_id" and node.args:
        yield node, f"(tl.num_programs({text(node.args[0])}) - {text(node)})"


def loads_every_other(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """One load's pointers are those of a kernel that works on pairs."""
    match node:
        case ast.Call(args=[ast.BinOp(op=ast.Add(), right=offsets), *_]) if called(node) == "load":
            yield offsets, f"({text(offsets)}) // 2 * 2"


def sigmoid_for_exp(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    if is_kernel(function) and isinstance(node, ast.Call) and called(node) == "exp":
        yield node.func, "tl.sigmoid"


def sum_over_block(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """A sum is made a mean, as in the norm."""
    if isinstance(node, ast.Call) and called(node) == "sum":
        yield from ((node, f"({text(node)} / {block})") for block in block_sizes(function)[:1])


def scaled_scores(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """Attention's scale is carried over to what is loaded."""
    if is_kernel(function) and isinstance(node, ast.Call) and called(node) == "load":
        yield node, f"({text(node)} * 0.125)"


def bias_left_in(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """A line that marked each program's results for debugging was never taken out."""
    if isinstance(node, ast.Call) and called(node) == "store" and node.args[1:]:
        yield node.args[1], f"({text(node.args[1])}) + tl.program_id(0)"


def log_of_the_sum(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """Log-softmax's step is kept."""
    match node:
        case ast.BinOp(op=ast.Div(), left=ast.Call() | ast.Name(id="e"), right=ast.Name() as total):
            yield total, f"tl.log({total.id})"


def only_the_first_turn(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """A loop was cut short for debugging."""
    match node:
        case ast.Call(func=ast.Name(id="range"), args=[start, stop, step]):
            yield stop, f"tl.minimum({text(stop)}, {text(start)} + {text(step)})"


KINDS: list[Kind] = [
    half_a_block,
    steps_grow,
    last_index_for_size,
    padded_rows,
    counts_backwards,
    loads_every_other,
    sigmoid_for_exp,
    sum_over_block,
    scaled_scores,
    bias_left_in,
    log_of_the_sum,
    only_the_first_turn,
]
