"""The files that students fill in, with a part for each problem that is set."""

import ast
import json
import re
import textwrap
from collections.abc import Iterator

from autograder.course.template import faults, handout
from autograder.course.template.assignment import AssignedProblem, Assignment
from autograder.errors import UsageError
from autograder.settings.problem_folders import STUB

INSTRUCTIONS = """
README.md has each part's contract. Replace a part's TODO with your code: while it still reaches
one, the part counts as not attempted. The wrappers work as they are, and you may change anything
but the names and signatures of the `triton_` functions.

Check your work with `python week5/correctness_check.py`.
"""
EXAMPLES = re.compile(r"(?s)(    from autograder import OwnCase\n\n).*?(?=\n\n\ndef )")


def kernel_file(assignment: Assignment) -> str:
    """The stubs in order, below one copy of their imports."""
    imports: list[str] = []
    parts, owners = [], dict[str, str]()
    for each in assignment.problems:
        statements = _parsed(each)
        for name in _defined(statements):
            if (owner := owners.setdefault(name, each.id)) != each.id:
                raise UsageError(
                    f"The stubs of {owner} and {each.id} both define {name}, and students get them "
                    "in one file. Rename one."
                )
        header = _header(statements)
        imports += [ast.unparse(s) for s in header if not isinstance(s, ast.Expr)]
        code = "\n".join(each.stub.split("\n")[header[-1].end_lineno if header else 0 :]).strip()
        title = " ".join((each.contract.title or each.id).split())
        role = " (a challenge)" if each.settings.challenge else ""
        parts.append(f"# ---- {title}{role} ".ljust(100, "-") + f"\n\n\n{code}\n")
    config = assignment.config
    title = config.title.rstrip(".").replace("\\", "\\\\").replace('"', '\\"')
    opening = f"{title}. Finish {handout.task(config)}."
    opening = textwrap.fill(f'"""{opening}', 100, break_long_words=False)
    ordered = sorted(dict.fromkeys(imports), key=lambda line: "__future__" not in line)
    return f'{opening}\n{INSTRUCTIONS}"""\n\n' + "\n".join(ordered) + "\n\n" + "\n\n".join(parts)


def check_file(source: str, assignment: Assignment) -> str:
    lines = "\n".join(filter(None, (each.contract.example.strip() for each in assignment.problems)))
    lines = lines or '# yield OwnCase("PROBLEM", "a name", x=torch.ones(2, 3))\nyield from ()'
    written = EXAMPLES.sub(lambda found: found[1] + textwrap.indent(lines, "    "), source)
    try:
        ast.parse(written)
    except SyntaxError as error:
        line = (error.text or "").strip()
        raise UsageError(f"An `example` in a contract is not Python: {line}") from error
    return written


def notebook(source: str, assignment: Assignment) -> str:
    """Colab shows a `@param` list as a menu."""
    book, config = json.loads(source), assignment.config
    menu = f'PROBLEM = "all"  # @param {json.dumps(["all", *config.problems])}'
    book["cells"][0]["source"][0] = f"# {config.short_title} on Colab\n"
    for cell in book["cells"]:
        cell["source"] = [re.sub(r"^PROBLEM = .*", lambda _: menu, line) for line in cell["source"]]
    return json.dumps(book, indent=1, ensure_ascii=False) + "\n"


def _parsed(each: AssignedProblem) -> list[ast.stmt]:
    where = f"{each.id}/{STUB}"
    try:
        tree = ast.parse(each.stub)
    except SyntaxError as error:
        raise UsageError(f"{where}, line {error.lineno}: {error.msg}.") from error
    if each.outline.function not in _defined(tree.body):
        raise UsageError(f"{where} should define {each.outline.function}.")
    faults.check_stub(each, tree)
    return tree.body


def _header(statements: list[ast.stmt]) -> list[ast.stmt]:
    """The docstring and the imports that a file starts with."""
    for number, statement in enumerate(statements):
        is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if not (is_docstring or isinstance(statement, ast.Import | ast.ImportFrom)):
            return statements[:number]
    return statements


def _defined(statements: list[ast.stmt]) -> Iterator[str]:
    for statement in statements:
        match statement:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                yield name
