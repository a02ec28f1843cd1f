"""The problems. Any module here that defines PROBLEM is one, and its name is the problem's id."""

import functools
import importlib
import pkgutil
from collections.abc import Iterable

from autograder.problems.exercises import EXERCISES
from autograder.problems.problem import Problem


@functools.cache
def all_problems() -> dict[str, Problem]:
    modules = {
        found.name: importlib.import_module(f"{__name__}.{found.name}")
        for found in pkgutil.iter_modules(__path__)
    }
    return {name: m.PROBLEM for name, m in modules.items() if hasattr(m, "PROBLEM")}


def known(wanted: Iterable[str]) -> dict[str, Problem]:
    """With those of the lessons' exercises that are `wanted`."""
    return all_problems() | {name: EXERCISES[name] for name in wanted if name in EXERCISES}
