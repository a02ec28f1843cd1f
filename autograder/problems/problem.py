"""What the judge needs to know about a problem."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from autograder.problems.case import Case, Expected, Inputs
from autograder.problems.draw import Draw, Shape, Sizes
from autograder.problems.inquiry import Rule


@dataclass(frozen=True)
class Problem:
    # The submission's function. The references are `triton_NAME` and `cuda_NAME`, in modules
    # named after the problem.
    name: str
    # One letter for each entry of a case's shape, and each tensor's shape in those letters.
    dims: str
    arguments: Mapping[str, str]
    outputs: Mapping[str, str]
    # The first group decides whether the problem was attempted, so it holds the plainest cases.
    cases: Callable[[Sizes], Iterator[Case]]
    expected: Callable[[Inputs], Iterator[Expected]]
    # The same function in PyTorch, timed for comparison.
    pytorch: Callable[..., Any]
    # The fewest bytes that must move, from the shape and an element's size, and the arithmetic.
    bytes_moved: Callable[[Shape, int], int]
    flops: Callable[[Shape], int]
    unit: Literal["GB/s", "TFLOP/s"]
    # The bytes that a good kernel loads, and what to ask of one that loads more.
    lean_loads: Callable[[Shape, int], int]
    loads_hint: str
    # Diagnoses of this problem's own mistakes, tried in order.
    rules: tuple[Rule, ...] = ()
    # For `bench`: shapes from small to large. They earn no points.
    sweep: tuple[Shape, ...] = ()
    options: tuple[str, ...] = ()
    differentiable: bool = False
    limits: Mapping[str, int] = field(default_factory=dict)

    @property
    def function(self) -> str:
        return f"triton_{self.name}"

    def groups(self) -> list[str]:
        return list(dict.fromkeys(case.group for case in self.cases(Sizes(0, on_gpu=False))))

    def shapes(self, tensors: Mapping[str, str], shape: Shape) -> dict[str, Shape]:
        size = dict(zip(self.dims, shape, strict=True))
        return {name: tuple(size[d] for d in dims) for name, dims in tensors.items()}

    def result_shapes(self, shape: Shape, backward: bool) -> dict[str, Shape]:
        grads = {f"grad_{name}": dims for name, dims in self.arguments.items() if backward}
        return self.shapes({**self.outputs, **grads}, shape)

    def grad_shapes(self, shape: Shape) -> dict[str, Shape]:
        return self.shapes(self.outputs if self.differentiable else {}, shape)

    def plain(self, draw: Draw, shape: Shape) -> Inputs:
        """Standard normal inputs, made with no temporary, for the largest cases."""

        def fill(shapes: dict[str, Shape]) -> dict[str, Any]:
            return {name: draw.normal(*size, dtype=draw.dtype) for name, size in shapes.items()}

        return Inputs(fill(self.shapes(self.arguments, shape)), grads=fill(self.grad_shapes(shape)))

    def forward_only(self) -> "Problem":
        def bytes_moved(shape: Shape, item: int) -> int:
            tensors = self.shapes({**self.arguments, **self.outputs}, shape)
            return item * sum(map(math.prod, tensors.values()))

        if not self.differentiable:
            return self
        # A backward pass has about twice the arithmetic of its forward pass.
        changes = {"bytes_moved": bytes_moved, "flops": lambda shape: self.flops(shape) // 3}
        return replace(self, differentiable=False, **changes)  # type: ignore[arg-type]

    def refuse_shape(self, shape: Shape) -> str | None:
        """Why `shape` is outside the contract, if it is."""
        if len(shape) != len(self.dims):
            return f"needs {len(self.dims)} sizes ({', '.join(self.dims)}), not {len(shape)}"
        for dim, size in zip(self.dims, shape, strict=True):
            if size < 1:
                return f"{dim} must be at least 1"
            if size > self.limits.get(dim, size):
                return f"{dim} is {size}, past the contract's limit of {self.limits[dim]}"
        return None
