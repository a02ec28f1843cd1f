"""Mutants that add a step or a limit which the problem does not have, or misplace one."""

import ast
from collections.abc import Iterator

from benchmarks.mutants import Edit, Kind, block_sizes, called, is_kernel, text


def safety_epsilon(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """A divisor is kept away from zero, where it never was."""
    if is_kernel(function) and isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        yield node.right, f"({text(node.right)} + 0.01)"


def clamped_exponent(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) in ("exp", "exp2") and node.args:
        yield node.args[0], f"tl.maximum({text(node.args[0])}, -5.0)"


def activation_left_in(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """The tutorial that was copied ends in a ReLU."""
    if isinstance(node, ast.Call) and called(node) in ("store", "atomic_add") and node.args[1:]:
        yield node.args[1], f"tl.maximum({text(node.args[1])}, 0.0)"


def whole_blocks_only(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt):
        limit = node.comparators[0]
        for block in block_sizes(function)[:1]:
            yield limit, f"({text(limit)}) // {block} * {block}"


def strides_reversed(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.Call(func=ast.Attribute(attr="stride"), args=[]):
            yield node, f"{text(node)}[::-1]"


def weight_plus_one(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """Some models keep the weight less one."""
    if isinstance(node, ast.Call) and called(node) == "load" and text(node.args[0])[0] in "wW":
        yield node, f"(1.0 + {text(node)})"


def absolute_for_square(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.BinOp(op=ast.Mult(), left=ast.Name(id=name), right=ast.Name(id=same)):
            yield from [(node, f"tl.abs({name})")] if name == same else []


def causal_mask_left_in(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    if is_kernel(function) and isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt):
        yield node, f"(({text(node)}) & ({text(node.left)} <= tl.program_id(0)))"


def capped_grid(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """The grid is that of a persistent kernel, and the kernel has no loop."""
    match node:
        case ast.Call(func=ast.Subscript(slice=ast.Tuple(elts=[first, *_]))):
            yield first, f"min({text(first)}, 3)"


def a_turn_ahead(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """The loop is left as it was when it loaded the next turn's block."""
    match node:
        case ast.For(target=ast.Name(id=counter), iter=ast.Call(args=[_, _, step]), body=body):
            for use in (each for statement in body for each in ast.walk(statement)):
                if isinstance(use, ast.Name) and use.id == counter:
                    yield use, f"({counter} + {text(step)})"


def product_of_sums(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.Call(args=[ast.BinOp(op=ast.Mult()) as terms, *_]) if called(node) == "sum":
            yield node, f"(tl.sum({text(terms.left)}) * tl.sum({text(terms.right)}))"


def function_after_the_sum(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.Call(args=[ast.Call(args=[inside]) as inner, *_]) if called(node) == "sum":
            yield node, f"{text(inner.func)}(tl.sum({text(inside)}))"


def elements_for_width(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """Vector addition's launch is carried over, which passes the number of elements."""
    match node:
        case ast.Call(func=ast.Subscript(), args=[ast.Name(id=tensor), *others]):
            widths = (each for each in others if text(each) in ("n_cols", "N", "width"))
            yield from ((each, f"{tensor}.numel()") for each in widths)


def cut_to_an_integer(node: ast.AST, function: ast.FunctionDef) -> Iterator[Edit]:
    """A true division of values is written as one of indices."""
    if is_kernel(function) and isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        yield node, f"tl.floor({text(node)})"


KINDS: list[Kind] = [
    safety_epsilon,
    clamped_exponent,
    activation_left_in,
    whole_blocks_only,
    strides_reversed,
    weight_plus_one,
    absolute_for_square,
    causal_mask_left_in,
    capped_grid,
    a_turn_ahead,
    product_of_sums,
    function_after_the_sum,
    elements_for_width,
    cut_to_an_integer,
]
