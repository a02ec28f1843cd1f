"""Rewrite the marked regions of a page. The marks are comments, so GitHub shows the page as it is.

    <!-- begin NAME --> ... <!-- end -->

A region named `staff` is left out of the students' copy, and so is one named `if_ID` unless that
problem is set.
"""

import re
from collections.abc import Collection, Mapping

from autograder.errors import UsageError
from autograder.settings.config_file import suggest

REGION = re.compile(r"<!-- begin (\w+) -->(.*?)<!-- end -->", re.DOTALL)
MARK = re.compile(r"<!-- (?:begin \w+|end) -->")
STAFF, IF = "staff", "if_"


def names(page: str) -> set[str]:
    return {found[1] for found in REGION.finditer(page)}


def filled(page: str, texts: Mapping[str, str], where: str) -> str:
    """The marks stay. A region whose first mark ends its line is a block."""

    def region(found: re.Match[str]) -> str:
        name, old = found.groups()
        if name == STAFF or name.startswith(IF):
            return found[0]
        if name not in texts:
            raise UsageError(f"{where} has a region named {name}. {suggest(name, [*texts, STAFF])}")
        text = texts[name]
        if old.startswith("\n"):
            text = f"\n\n{text}\n\n" if text else "\n"
        return f"<!-- begin {name} -->{text}<!-- end -->"

    if len(MARK.findall(page)) != 2 * len(REGION.findall(page)):
        raise UsageError(f"{where} needs one <!-- end --> after each <!-- begin NAME -->.")
    return REGION.sub(region, page)


def for_students(page: str, problems: Collection[str] = ()) -> str:
    def region(found: re.Match[str]) -> str:
        name, text = found.groups()
        is_not_set = name.startswith(IF) and name.removeprefix(IF) not in problems
        return "" if name == STAFF or is_not_set else text

    plain = REGION.sub(region, page)
    return page if plain == page else re.sub(r"\n{3,}(?=[^\n])(?!def |class |@)", "\n\n", plain)
