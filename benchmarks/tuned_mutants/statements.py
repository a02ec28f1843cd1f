"""Edits to a whole statement, a loop or a launch."""

import ast
from collections.abc import Iterator

from benchmarks.mutants import Edit, Kind, called, is_read, text


def not_accumulated(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.AugAssign):
        yield node, f"{text(node.target)} = {text(node.value)}"
        yield node, "pass"
    if isinstance(node, ast.Call) and called(node) == "dot" and len(node.args) == 3:
        yield node, f"tl.dot({text(node.args[0])}, {text(node.args[1])})"


def done_twice(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.AugAssign):
        yield node, f"{text(node)}; {text(node)}"


def other_bounds(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called(node) == "range":
        start, stop, step = [*(["0"] if len(node.args) == 1 else []), *map(text, node.args), "1"][
            :3
        ]
        yield node, f"range({start} + {step}, {stop}, {step})"
        yield node, f"range({start}, {stop} - {step}, {step})"
        yield node, f"range({start}, {stop}, 2 * {step})"


def scaled(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Assign | ast.AugAssign) and not isinstance(node.value, ast.Tuple):
        yield from ((node.value, f"({text(node.value)}) * {by}") for by in (2, 0.99))


def dropped_statement(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Expr | ast.Assign):
        yield node, "pass"


def other_update(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.AugAssign):
        yield from ((node, f"{text(node.target)} {sign}= {text(node.value)}") for sign in "-*")


def _indented(statement: ast.stmt, columns: int) -> Edit:
    whole_line = ast.copy_location(ast.Pass(), statement)
    whole_line.col_offset = 0
    return whole_line, " " * columns + text(statement)


def out_of_the_loop(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.For | ast.While) and len(node.body) > 1:
        yield _indented(node.body[-1], node.col_offset)


def short_grid(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    match node:
        case (
            ast.Subscript(slice=ast.Tuple() as grid)
            | ast.Assign(targets=[ast.Name(id="grid")], value=ast.Tuple() as grid)
        ) if "None" not in text(grid):
            yield from ((size, f"({text(size)} + 1) // 2") for size in grid.elts)


def only_some_programs(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    if isinstance(node, ast.Expr) and called(node.value) in ("store", "atomic_add"):
        yield from ((node, f"if tl.program_id(0) {test} 0: {text(node)}") for test in ("==", ">"))


def added_to_itself(node: ast.AST, _: ast.FunctionDef) -> Iterator[Edit]:
    """`acc += tl.dot(a, b, acc)`, and the like."""
    match node:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            if any(is_read(each, [name]) for each in ast.walk(value)):
                yield node, f"{name} += {text(value)}"


KINDS: list[Kind] = [
    not_accumulated,
    done_twice,
    other_bounds,
    scaled,
    dropped_statement,
    other_update,
    out_of_the_loop,
    short_grid,
    only_some_programs,
    added_to_itself,
]
