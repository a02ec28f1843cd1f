"""Edits to an operator, an operand or a bracket."""

import ast
from collections.abc import Iterator

from benchmarks.mutants import Edit, Kind, called, text

SWAPS = {ast.Add: "-", ast.Sub: "+", ast.Mult: "+", ast.Div: "*", ast.FloorDiv: "%", ast.Mod: "//"}

THIRD_OPERATORS = {ast.Mult: "//", ast.Add: "*", ast.Sub: "*", ast.FloorDiv: "*", ast.Div: "-"}


def other_operator(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.BinOp) and type(node.op) in SWAPS:
        yield node, f"(({text(node.left)}) {SWAPS[type(node.op)]} ({text(node.right)}))"


def dropped_operand(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.BinOp):
        yield node, f"({text(node.left)})"
        if isinstance(node.op, ast.Mult | ast.BitAnd):
            yield node, f"({text(node.right)})"


def other_comparison(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt):
        yield node, f"({text(node.left)} <= {text(node.comparators[0])})"


def swapped_operands(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Add | ast.Mult | ast.BitAnd):
        yield node, f"({text(ast.BinOp(node.right, node.op, node.left))})"


def negated(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.BinOp):
        yield node.right, f"(-({text(node.right)}))"


def off_by_one(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.BinOp | ast.Compare):
        operand = node.right if isinstance(node, ast.BinOp) else node.comparators[0]
        yield from ((operand, f"({text(operand)} {sign} 1)") for sign in "+-")


def other_logic(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd):
        yield node, f"(({text(node.left)}) | ({text(node.right)}))"
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt):
        yield node, f"({text(node.left)} > {text(node.comparators[0])})"


def swapped_pair(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Tuple | ast.List) and len(node.elts) > 1 and "None" not in text(node):
        swapped = ", ".join(map(text, [node.elts[1], node.elts[0], *node.elts[2:]]))
        yield node, f"({swapped})" if isinstance(node, ast.Tuple) else f"[{swapped}]"


def no_brackets(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div | ast.FloorDiv):
        sign = {ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//"}[type(node.op)]
        if any(isinstance(getattr(side, "op", 0), ast.Add | ast.Sub) for side in _sides(node)):
            yield node, f"({text(node.left)} {sign} {text(node.right)})"


def _sides(node: ast.BinOp) -> tuple[ast.expr, ast.expr]:
    return node.left, node.right


def factor_twice(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div | ast.Sub):
        yield node, f"({text(ast.BinOp(node, node.op, node.right))})"


def early_bracket(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """f(a + b) becomes f(a) + b."""
    match node:
        case ast.Call(args=[ast.BinOp() as inside, *rest]) if called(node) != "load":
            call = ast.Call(node.func, [inside.left, *rest], node.keywords)
            yield node, f"({text(ast.BinOp(call, inside.op, inside.right))})"


def late_bracket(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """f(a) + b becomes f(a + b)."""
    match node:
        case ast.BinOp(left=ast.Call(args=[first, *rest]) as call):
            inside = ast.BinOp(first, node.op, node.right)
            yield node, text(ast.Call(call.func, [inside, *rest], call.keywords))


def third_operator(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.BinOp) and (sign := THIRD_OPERATORS.get(type(node.op))):
        for each in ["/", sign] if sign == "//" else [sign]:
            yield node, f"(({text(node.left)}) {each} ({text(node.right)}))"


def rounds_up(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv):
        yield node, f"tl.cdiv({text(node.left)}, {text(node.right)})"


def other_test(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Compare):
        sides = text(node.left), text(node.comparators[0])
        yield from ((node, f"({sign.join(sides)})") for sign in (" != ", " == "))


def squared(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.BinOp) and isinstance(node.left, ast.Name):
        yield node.left, f"({node.left.id} * {node.left.id})"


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


def doubled_for_squared(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case ast.BinOp(op=ast.Mult(), left=left, right=right) if text(left) == text(right):
            yield right, "2"


KINDS: list[Kind] = [
    other_operator,
    dropped_operand,
    other_comparison,
    swapped_operands,
    negated,
    off_by_one,
    other_logic,
    swapped_pair,
    no_brackets,
    factor_twice,
    early_bracket,
    late_bracket,
    third_operator,
    rounds_up,
    other_test,
    squared,
    offset_in_bytes,
    column_major,
    doubled_for_squared,
]
