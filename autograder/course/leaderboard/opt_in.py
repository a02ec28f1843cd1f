"""Read the alias that a student set in their kernel file, without running the file."""

import ast
import re
import warnings
from collections.abc import Sequence
from datetime import datetime

from autograder.course.batch.downloads.notebooks import ALIAS_NAME
from autograder.course.gradebook.attempts import Attempt
from autograder.submission.files import KERNEL_FILE

NEAR_MISS = re.compile(r"leader_?board_?(alias|name|nick(name)?)?|alias", re.IGNORECASE)


class LeftOut(Exception):
    """Its message says why someone is not on the leaderboard. It is never on the page."""


def alias_in(source: bytes) -> str:
    """The alias as it was typed, or "" for none. What is in any doubt is not taken for consent."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise LeftOut("The newest kernel file is not valid Python, so it has no alias.") from error
    assigned = [pair for statement in tree.body if (pair := _assignment(statement))]
    values = [value for name, value in assigned if name == ALIAS_NAME]
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    changes = sum(node.id == ALIAS_NAME and not isinstance(node.ctx, ast.Load) for node in names)
    if changes > len(values):
        raise LeftOut(f"{ALIAS_NAME} should be set by a plain line that is not indented.")
    if not values:
        if near := [name for name, _ in assigned if NEAR_MISS.fullmatch(name)]:
            raise LeftOut(f"The file sets {near[0]}, and the name to set is {ALIAS_NAME}.")
        return ""
    match values[-1]:
        case ast.Constant(value=str(text)):
            return text.strip()
        case ast.Constant(value=None | False):
            return ""
    raise LeftOut(f"{ALIAS_NAME} should be plain text in quotes.")


def newest_alias(attempts: Sequence[Attempt]) -> str:
    """The newest hand-in decides even if it does not count, so that a student can always leave."""
    if attempts[-1].hand_in.kernel is None:
        raise LeftOut("The newest hand-in has no kernel file, so it has no alias.")
    try:
        return alias_in((attempts[-1].folder / KERNEL_FILE).read_bytes())
    except OSError as error:
        raise LeftOut(f"The newest kernel file cannot be read: {error.strerror}.") from error


def has_withdrawn(attempts: Sequence[Attempt]) -> bool:
    """Whether a hand-in had an alias, and the newest that can be read has none."""
    readable = (each for each in map(_alias_if_readable, reversed(attempts)) if each is not None)
    return next(readable, None) == "" and any(readable)


def first_used(alias: str, attempts: Sequence[Attempt]) -> datetime | None:
    """The time of the first hand-in with this alias, if that is known."""
    return next((each.time for each in attempts if _alias_if_readable(each) == alias), None)


def _alias_if_readable(attempt: Attempt) -> str | None:
    try:
        return newest_alias([attempt])
    except LeftOut:
        return None


def _assignment(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    match statement:
        case ast.Assign(targets=[ast.Name(name)], value=value):
            return name, value
        case ast.AnnAssign(target=ast.Name(name), value=ast.expr() as value):
            return name, value
    return None
