"""The `autograder` command, and the student's check."""

import importlib
import sys
from collections.abc import Iterable
from typing import Annotated, Any

import typer

import autograder

# The module that defines each command, in the order of the help.
COMMANDS = {
    "grade": "grading",
    "doctor": "grading",
    "run": "lessons",
    "exercise": "lessons",
    "bench": "write_up",
    "pdf": "write_up",
    "explain": "explaining",
    "inspect": "inspecting",
    "new-problem": "assignment",
    "release": "course",
    "collect": "github",
    "batch": "course",
    "post": "github",
    "gradebook": "course",
    "mark": "marking",
    "repositories": "repositories",
    "action": "github",
    "serve": "github",
}


def main() -> None:
    """Importing every command takes a fifth of a second, so one that is named is imported alone."""
    named = [name for name in sys.argv[1:2] if name in COMMANDS]
    app = globals().get("app") or _app(named or COMMANDS)
    app(prog_name="autograder")


def __getattr__(name: str) -> Any:
    if name == "app":
        return globals().setdefault(name, _app(COMMANDS))
    if name == "check":
        from autograder.cli.grading import check

        return check
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _app(commands: Iterable[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_options)
    for name in commands:
        module = importlib.import_module(f"{__name__}.{COMMANDS[name]}")
        app.command()(getattr(module, name.replace("-", "_")))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(autograder.__version__)
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Grade Triton kernels."""
