"""Make a kernel file of a notebook, without running it."""

import ast
import json
import re
import warnings

from autograder.submission import KERNEL_FILE

WRITES_FILE = re.compile(r"\s*%%(?:write)?file +(-a +|--append +)?(\S+) *\n")
# These run their cell as Python. Other cell magics, such as %%bash, do not.
RUNS_PYTHON = re.compile(r"\s*%%(time|capture)\b.*\n")
# These calls change PyTorch's or Triton's own state, which a function can use without naming it.
REGISTERS = re.compile(r"register\w*|custom_op|triton_op|define|impl|set_allocator")
# `from x import *` sets this name too.
ALWAYS = "*"
# A student sets this to join the leaderboard. No function uses it, and it must be kept.
ALIAS_NAME = "LEADERBOARD_ALIAS"
MAGIC = re.compile(r"^([ \t]*)(?:\w+ *= *)?(?:!(?!=)|%[a-z]).*", re.MULTILINE)


def as_source(content: bytes, most_bytes: int) -> bytes:
    """The cells that write the kernel file, or else the definitions and all that they use.

    The rest of a notebook tries the kernels out, and would fail at import with no GPU.
    Raises ValueError if `content` is not a notebook, or has more than `most_bytes` of code.
    """
    written, cells, code = "", [], _code_cells(content)
    if sum(map(len, code)) > most_bytes:
        raise ValueError(f"its code is larger than the limit of {most_bytes >> 20} MiB")
    for cell in code:
        if found := WRITES_FILE.match(cell):
            if found[2].strip("\"'").endswith(KERNEL_FILE):
                written = (written if found[1] else "") + cell[found.end() :].rstrip("\n") + "\n"
        elif found := RUNS_PYTHON.match(cell):
            cells.append(cell[found.end() :])
        elif not cell.lstrip().startswith("%%"):
            cells.append(cell)
    return (written or _definitions(cells)).encode(errors="replace")


def _code_cells(content: bytes) -> list[str]:
    try:
        cells = json.loads(content)["cells"]
        return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (LookupError, TypeError, RecursionError) as error:
        raise ValueError("it has no cells") from error


def _definitions(cells: list[str]) -> str:
    statements: list[tuple[ast.stmt, str]] = []
    broken = []
    for cell in cells:
        tree = _parsed(cell) or _parsed(cell := MAGIC.sub(r"\1pass", cell))
        if tree is None:
            # It is kept if it holds a kernel, so that the student is told of its syntax error.
            broken += [cell] if re.search(r"@(\w+\.)?jit\b|def triton_", cell) else []
            continue
        lines = re.split(r"\r\n|\r|\n", cell)
        for node in tree.body:
            first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
            text = "\n".join(lines[first - 1 : node.end_lineno])
            may_share_a_line = ";" in text and not hasattr(node, "body")
            statements.append((node, ast.unparse(node) if may_share_a_line else text))
    kept = _needed([node for node, _ in statements])
    return "\n\n".join([*(text for node, text in statements if node in kept), *broken]) + "\n"


def _parsed(cell: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(cell)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _needed(statements: list[ast.stmt]) -> set[ast.stmt]:
    """The statements that the graded functions reach, by the global names that they use."""
    by_name: dict[str, list[ast.stmt]] = {}
    for statement in statements:
        for name in _names_set_by(statement):
            by_name.setdefault(name, []).append(statement)
    waiting = [name for name in by_name if name.startswith("triton_") and _is_def(by_name[name])]
    # With no function of the right name, all are kept, so that the report can name the near miss.
    waiting = waiting or [name for name in by_name if _is_def(by_name[name])]
    waiting += ["OWN_OP", ALIAS_NAME, ALWAYS]
    kept: set[ast.stmt] = set()
    while waiting:
        for statement in by_name.pop(waiting.pop(), []):
            kept.add(statement)
            waiting += _globals_used_by(statement)
    return kept


def _is_def(statements: list[ast.stmt]) -> bool:
    return any(isinstance(each, ast.FunctionDef) or _is_alias(each) for each in statements)


def _is_alias(statement: ast.stmt) -> bool:
    """As in `triton_softmax = softmax` or `= Softmax.apply`, and unlike a call's result."""
    return isinstance(statement, ast.Assign) and isinstance(
        statement.value, ast.Name | ast.Attribute | ast.Lambda
    )


def _names_set_by(node: ast.AST) -> set[str]:
    match node:
        case ast.FunctionDef() | ast.ClassDef():
            return {node.name}.union(*map(_registered_with, node.decorator_list))
        case ast.alias():
            return {(node.asname or node.name).partition(".")[0]}
        case ast.Name(ctx=ast.Store()):
            return {node.id}
        case ast.Call():
            return _registered_with(node)
        case ast.Attribute(value=ast.Name(name), ctx=ast.Store()):
            return {name}
        case ast.Subscript(value=ast.Name(name), ctx=ast.Store()):
            return {name}
        case ast.comprehension() | ast.Lambda():
            return set()
    return set().union(*map(_names_set_by, ast.iter_child_nodes(node)))


def _registered_with(node: ast.expr) -> set[str]:
    """The name whose value a call or a decorator adds to."""
    match node:
        case ast.Call(func=called):
            return _registered_with(called)
        case ast.Name(name) | ast.Attribute(attr=name) if REGISTERS.fullmatch(name):
            return {ALWAYS}
        case ast.Attribute(value=ast.Name(owner), attr="append" | "extend" | "update"):
            return {owner}
    return set()


def _globals_used_by(statement: ast.stmt) -> set[str]:
    """A function's own variables are left out, or its `x` would bring in the notebook's."""

    def used(node: ast.AST) -> set[str]:
        if isinstance(node, ast.Name):
            return {node.id} if isinstance(node.ctx, ast.Load) else set()
        names = set[str]().union(*map(used, ast.iter_child_nodes(node)))
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            inside = list(ast.walk(node))
            names -= {each.arg for each in inside if isinstance(each, ast.arg)}
            names -= {n.id for n in inside if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
            names |= {name for n in inside if isinstance(n, ast.Global) for name in n.names}
            outside = [*getattr(node, "decorator_list", []), *node.args.defaults]
            names = names.union(*map(used, outside))
        elif isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
            names = names.difference(*(_names_set_by(each.target) for each in node.generators))
        return names

    return used(statement)
