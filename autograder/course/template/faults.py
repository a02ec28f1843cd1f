"""Refuse a problem's files that work for staff, and would break or give too much to students."""

import ast
import re
from pathlib import Path

from autograder.course.template.assignment import AssignedProblem
from autograder.errors import UsageError
from autograder.settings.config import Config
from autograder.settings.problem_folders import CONTRACT, STUB
from autograder.system.checkout import STAFF


def check_public_file(file: Path, content: bytes) -> None:
    if file.suffix != ".md" and re.search(rb"(?m)^\s*@(triton\.)?jit\b", content):
        raise UsageError(
            f"{file} has a Triton kernel, and students would get it. Move it to {STAFF}/."
        )
    if file.suffix != ".py":
        return
    try:
        tree = ast.parse(content)
    except SyntaxError as error:
        raise UsageError(f"{file}, line {error.lineno}: {error.msg}.") from error
    for node in _relative_imports(tree):
        names = [node.module] if node.module else [alias.name for alias in node.names]
        if STAFF in (name.partition(".")[0] for name in names):
            raise UsageError(
                f"{file}, line {node.lineno}, imports from {STAFF}/, which students do not get. "
                "Their check would fail."
            )


def check_stub(each: AssignedProblem, tree: ast.Module) -> None:
    where = f"{each.id}/{STUB}"
    if imports := _relative_imports(tree):
        raise UsageError(
            f"{where}, line {imports[0].lineno}, has a relative import. A stub becomes a part of "
            "the students' one file, so it cannot import its neighbours."
        )
    if not any(map(_is_a_todo, ast.walk(tree))):
        raise UsageError(
            f"{where} never stops at a TODO, so it may be a solution. Give it "
            '`tl.static_assert(False, "TODO")` or `raise NotImplementedError`. Nothing was written.'
        )


def check_example(config: Config, each: AssignedProblem) -> None:
    """Runs the contract's lines for `my_cases`, as the students' check will. This loads PyTorch."""
    import torch

    from autograder import OwnCase
    from autograder.problems import catalog, own_cases

    body = "".join(f"    {line}\n" for line in each.contract.example.splitlines())
    names = {"torch": torch, "OwnCase": OwnCase}
    try:
        exec(f"def cases():\n{body}    yield from ()", names)
        for own in names["cases"]():  # type: ignore[operator]
            if own.problem != each.id:
                raise ValueError(f"it is a case of {own.problem}")
            own_cases.as_case(own, 1, catalog.known(config)[each.id])
    except Exception as error:
        raise UsageError(f"The `example` in {each.id}/{CONTRACT} fails: {error}.") from error


def _relative_imports(tree: ast.Module) -> list[ast.ImportFrom]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level]


def _is_a_todo(node: ast.AST) -> bool:
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("static_assert"):
        return "TODO" in ast.unparse(node)
    return isinstance(node, ast.Raise) and "NotImplementedError" in ast.unparse(node)
