"""Make single-edit mutants of a right kernel file."""

import ast
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import TypeGuard

# The node to replace, and the text to put in its place.
Edit = tuple[ast.expr | ast.stmt | ast.keyword, str]
Kind = Callable[[ast.AST, ast.FunctionDef], Iterator[Edit]]
text = ast.unparse


@dataclass(frozen=True)
class Mutant:
    kind: str
    source: str
    line: int
    column: int
    before: str
    after: str


def called(node: ast.AST) -> str:
    return text(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""


def is_read(node: ast.AST, names: Collection[str]) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in names


def is_kernel(function: ast.FunctionDef) -> bool:
    return any("jit" in text(decorator) for decorator in function.decorator_list)


def block_sizes(function: ast.FunctionDef) -> list[str]:
    """A kernel's parameters that give the size of a block."""
    names = (argument.arg for argument in function.args.args if argument.annotation)
    return [name for name in names if name.startswith(("B", "TILE", "SIDE", "STEP"))]


def mutants(source: str, kinds: list[Kind]) -> Iterator[Mutant]:
    """Only functions are edited, and each edit stays on its line, so that no line moves."""
    lines, seen = source.splitlines(keepends=True), {source}
    for function in (n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef)):
        for node in (node for statement in function.body for node in ast.walk(statement)):
            for kind in kinds:
                for old, new in kind(node, function):
                    line, start, end = lines[old.lineno - 1], old.col_offset, old.end_col_offset
                    edited = [*lines[: old.lineno - 1], line[:start] + new + line[end:]]
                    whole = "".join([*edited, *lines[old.lineno :]])
                    if old.end_lineno == old.lineno and whole not in seen:
                        seen.add(whole)
                        column = len(line) - len(line[start:].lstrip())
                        yield Mutant(kind.__name__, whole, old.lineno, column, line[start:end], new)
