"""The commands that make the assignment a course's own."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from autograder.cli import options
from autograder.cli.output import exit_statuses, say
from autograder.course.release import Released
from autograder.errors import UsageError
from autograder.grading import grader
from autograder.settings import config_file
from autograder.settings.problem_folders import STUB

MOST_NAMED = 12


def new_problem(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Its id, such as layer_norm.")],
    config: Annotated[
        Path, options.file("The settings to add it to. They are made if they are not there.")
    ] = Path("grading.yaml"),
) -> None:
    """Make problems/NAME/, a problem that already passes, and add it to grading.yaml."""
    with exit_statuses():
        grader.require_software()
        from autograder.course.template.new_problem import create  # It loads PyTorch.

        folder = create(name, config)
    is_default = config.resolve() == config_file.default_path().resolve()
    option = "" if is_default else f" --config {shlex.quote(str(config))}"
    say([f"Wrote {folder}, which has its points in {config}."], "bold")
    say([f"Make it your own, and then prove it: autograder doctor --staff{option}"])


def settings_to_release(given: Path | None, template: Path, is_update: bool) -> Path:
    """`new-problem` writes ./grading.yaml, which is not what `release` reads by default."""
    default, here = config_file.default_path(), Path("grading.yaml")
    if given is None and here.is_file() and not here.samefile(default):
        ignored = f"./grading.yaml is read only with --config. Without it, this takes {default}."
        if is_update and template.resolve() != Path.cwd():
            raise UsageError(f"{ignored} Pass the one that you mean. Nothing was written.")
        say([ignored], "yellow")
    return given or default


def tell_of_update(folder: Path, released: Released) -> None:
    changes = released.changes
    say(changes.settings)
    files = {"Added": changes.added, "Changed": changes.changed, "Removed": changes.removed}
    say(f"{verb}: {', '.join(_named(names))}" for verb, names in files.items() if names)
    if changes.kept:
        kept = f"These have a new version, but may hold work: {', '.join(changes.kept)}."
        say([f"{kept} They were kept. To replace one, delete it and update again."], "yellow")
    stubs = [name for name in changes.added + changes.changed if name.endswith(f"/{STUB}")]
    if stubs and "week5/triton_kernel.py" in changes.kept:
        say([f"Students can copy a new stub from {', '.join(stubs)}."], "yellow")
    say([f"Updated {folder}." if any(files.values()) else f"Nothing changed in {folder}."], "bold")


def _named(names: list[str]) -> Iterator[str]:
    """A new version of the grader changes too many of its files to list."""
    in_grader = [name for name in names if name.startswith("autograder/")]
    if len(in_grader) <= MOST_NAMED:
        yield from names
        return
    yield from (name for name in names if name not in in_grader)
    yield f"{len(in_grader)} files in autograder/"
