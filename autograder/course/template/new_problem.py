"""Start a problem from a worked example, and give it points."""

import keyword
import re
from pathlib import Path

import yaml

from autograder.course.template.assignment import read_text
from autograder.errors import UsageError
from autograder.problems import all_problems
from autograder.problems.exercises import EXERCISES
from autograder.report import out_folder
from autograder.report.schema import OWN_OP
from autograder.settings import config_file
from autograder.settings.config import Config
from autograder.settings.problem_folders import IN_THE_PACKAGE
from autograder.system.checkout import CHECKOUT, PROBLEMS

EXAMPLE = CHECKOUT / "samples/new_problem/swiglu"
SETTINGS = """\
NAME:
  groups: { basic: 15, shapes: 10, values: 10, strides: 10, staff_only: 5 }
  speed:
    points: 20
    full_marks_at: 0.90
    baseline: [triton, pytorch]
    shapes: # rows, width
      - { shape: [32768, 4096], dtype: float16 }
"""


def create(name: str, settings: Path) -> Path:
    """Returns the new folder. If `settings` is not there, it starts as a copy of the default."""
    if not EXAMPLE.is_dir():
        raise UsageError("`new-problem` needs the staff's repository, or a package built from it.")
    source = settings if settings.exists() else config_file.default_path()
    config, folder = config_file.load(source), settings.parent / PROBLEMS / name
    _require_free(name, folder, config)
    # An instructor may have given it points before making it.
    text = None if name in config.problems else _with_problem(read_text(source), name, source)
    files = (file for file in EXAMPLE.rglob("*") if file.suffix in (".py", ".md"))
    for file in files:
        renamed = file.read_text(encoding="utf-8").replace(EXAMPLE.name, name)
        out_folder.save(folder / file.relative_to(EXAMPLE), [renamed.encode()])
    if text is not None:
        out_folder.save(settings, [text.encode()])
    return folder


def _require_free(name: str, folder: Path, config: Config) -> None:
    is_text_in_yaml = re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name) and yaml.safe_load(name) == name
    if not is_text_in_yaml or keyword.iskeyword(name):
        raise UsageError(
            f"{name!r:.60} cannot name a problem. Use up to 40 lower-case letters, digits and _, "
            "as in layer_norm, and no word that Python or YAML reserves."
        )
    if folder.exists() or config.folders.of(name):
        raise UsageError(f"There is already a problem named {name}. Nothing was written.")
    in_package = {path.stem for path in IN_THE_PACKAGE.iterdir()}
    functions = {problem.name for problem in all_problems().values()}
    if name in {*in_package, *functions, *EXERCISES, OWN_OP, "all"}:
        raise UsageError(f"The grader already uses the name {name}. Choose another.")


def _with_problem(text: str, name: str, path: Path) -> str:
    """Adds lines after the last problem, so that the instructor's comments and layout stay."""
    root = yaml.compose(text, yaml.SafeLoader)
    assert root is not None
    problems = next(value for key, value in root.value if key.value == "problems")
    block = SETTINGS.replace("NAME", name)
    if problems.flow_style:
        raise UsageError(f"{path} has its problems in braces. Put each on lines of its own first.")
    lines, indent = text.splitlines(), " " * problems.value[0][0].start_mark.column
    end = min(problems.end_mark.line + bool(problems.end_mark.column), len(lines))
    while not lines[end - 1].strip() or lines[end - 1].startswith("#"):
        end -= 1  # These belong to the next key.
    lines[end:end] = ["", *(indent + line for line in block.splitlines())]
    added = "\n".join(lines) + "\n"
    config_file.parse(Config, path, added.encode())
    return added
