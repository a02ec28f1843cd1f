"""Replace parts of Triton. A plain assignment to a name that it has dropped would do nothing.

Check each name before the first fork. In a call, the error would be blamed on the submission.
"""

from collections.abc import Callable
from typing import Any

import triton

from autograder.errors import GraderFault
from autograder.system.requirements import SUPPORTED_TRITON, release

VERSION = release(triton.__version__)
# For a name that Triton need not have.
add = setattr


def require(owner: Any, name: str) -> Any:
    if name not in dir(owner):  # hasattr would find a `__call__` on every class.
        raise GraderFault(
            f"Triton {triton.__version__} has no `{name}` in "
            f"{getattr(owner, '__name__', type(owner).__name__)}, which the grader patches. "
            f"The supported versions are {SUPPORTED_TRITON}."
        )
    return getattr(owner, name)


def replace(owner: Any, name: str, value: Any) -> Any:
    """Returns what was there before."""
    original = require(owner, name)
    setattr(owner, name, value)
    return original


def wrap(owner: Any, name: str, wrapper: Callable[[Any], Any]) -> None:
    setattr(owner, name, wrapper(require(owner, name)))
