"""The Week 5 grader. docs/maintainers.md lists its public names, and gives a tour of the rest."""

from typing import Any

__all__ = ["OwnCase", "check", "load_case"]
__version__ = "0.1.0"


class OwnCase:
    """A student's inputs for one problem, named as the function's parameters are.

    The grader works out the right answer, and checks gradients where the problem has them.
    Tensors can be made on the CPU: they are moved with their strides intact.

        OwnCase("softmax", "a tie", x=torch.tensor([[3.0, 3.0, -1.0]]))
    """

    def __init__(self, problem: str, name: str, /, **arguments: Any) -> None:
        self.problem = problem
        self.name = name
        self.arguments = arguments


def __getattr__(name: str) -> Any:
    """Imports each on first use, because workers need neither, and one of them loads PyTorch."""
    if name == "check":
        from autograder.cli import check

        return check
    if name == "load_case":
        from autograder.grading.case_data import load_case

        return load_case
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
