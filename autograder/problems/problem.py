"""What the judge needs to know about a problem."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import torch

from autograder.problems.case import EVERY_DTYPE, Case, Expected, Inputs, dtype_name
from autograder.problems.draw import Draw, Shape, Sizes
from autograder.problems.inquiry import Rule
from autograder.settings.config import DtypeName
from autograder.wire.messages import Target

Unit = Literal["GB/s", "TFLOP/s"]
TensorTypes = dict[str, tuple[Shape, torch.dtype]]
# Elements between overlapping inputs: aligned as an allocation is, and no whole number of rows.
WINDOW_SHIFT = 256 * 257


@dataclass(frozen=True)
class Signature:
    """The names of a call's arguments, and the shape and dtype of each of its results."""

    shape: Shape
    arguments: tuple[str, ...]
    outputs: TensorTypes
    # By the name of the argument. A forward pass has none.
    gradients: TensorTypes

    @property
    def results(self) -> TensorTypes:
        return self.outputs | {f"grad_{name}": kind for name, kind in self.gradients.items()}

    def converted(self, convert: Callable[[torch.dtype], torch.dtype]) -> "Signature":
        outputs, gradients = (
            {name: (shape, convert(dtype)) for name, (shape, dtype) in types.items()}
            for types in (self.outputs, self.gradients)
        )
        return replace(self, outputs=outputs, gradients=gradients)


@dataclass(frozen=True)
class Problem:
    # The submission defines `triton_NAME`. The references are `triton_NAME` and `cuda_NAME`, in
    # modules named after the problem's id.
    name: str
    # One letter for each entry of a case's shape, and each tensor's shape in those letters.
    dims: Sequence[str]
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
    unit: Unit
    # The bytes that a good kernel loads, by default all that must move, and a hint for one that
    # loads more.
    lean_loads: Callable[[Shape, int], int] | None = None
    loads_hint: str = ""
    # Diagnoses of this problem's own mistakes, tried in order.
    rules: tuple[Rule, ...] = ()
    # Shapes from small to large for `bench`, which earn no points. Every GPU is quick in fp16.
    sweep: tuple[Shape, ...] = ()
    sweep_dtype: DtypeName = "float16"
    options: tuple[str, ...] = ()
    differentiable: bool = False
    limits: Mapping[str, int] = field(default_factory=dict)
    # False if the submission itself supplies the inputs and the PyTorch version. Its function may
    # then change its inputs, and share the work with PyTorch, since staff will mark it.
    is_course_problem: bool = True
    # Whether the interpreter may draw its cases at smaller sizes, to suit a kernel's small blocks.
    takes_any_size: bool = False
    # The only sizes that a dimension may have, by its letter. The interpreter never shrinks those.
    choices: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    dtypes: tuple[torch.dtype, ...] = EVERY_DTYPE
    # What a timed shape rewards, in a sentence or two, for a student who is below full marks on it.
    technique: Callable[[Shape], str | None] | None = None
    # Diagnoses that come before all others, for a mistake that the general ones would misread.
    first_rules: tuple[Rule, ...] = ()

    @property
    def function(self) -> str:
        return f"triton_{self.name}"

    def groups(self) -> list[str]:
        return list(dict.fromkeys(case.group for case in self.cases(Sizes(0, on_gpu=False))))

    def shapes(self, tensors: Mapping[str, str], shape: Shape) -> dict[str, Shape]:
        size = dict(zip(self.dims, shape, strict=True))
        return {name: tuple(size[d] for d in dims) for name, dims in tensors.items()}

    def targets(self) -> tuple[Target, Target]:
        """How a worker finds the submission's function, and the PyTorch version."""
        pytorch = Target(module=self.pytorch.__module__, function=self.pytorch.__name__)
        return Target(function=self.function), pytorch

    def signature(self, shape: Shape, dtype: torch.dtype, device: str, backward: bool) -> Signature:
        outputs, gradients = (
            {name: (size, dtype) for name, size in self.shapes(tensors, shape).items()}
            for tensors in (self.outputs, self.arguments if backward else {})
        )
        return Signature(shape, tuple(self.arguments), outputs, gradients)

    def unit_at(self, shape: Shape) -> Unit:
        return self.unit

    def input_shapes(self, shape: Shape) -> dict[str, Shape]:
        """Of the arguments and the incoming gradients, named as in `Inputs.tensors`."""
        grads = {f"grad_{name}": size for name, size in self.grad_shapes(shape).items()}
        return self.shapes(self.arguments, shape) | grads

    def grad_shapes(self, shape: Shape) -> dict[str, Shape]:
        return self.shapes(self.outputs if self.differentiable else {}, shape)

    def plain(self, draw: Draw, shape: Shape) -> Inputs:
        """Standard normal inputs, made with no temporary, for the largest cases."""

        def fill(shapes: dict[str, Shape]) -> dict[str, Any]:
            return {name: draw.normal(*size, dtype=draw.dtype) for name, size in shapes.items()}

        return Inputs(fill(self.shapes(self.arguments, shape)), grads=fill(self.grad_shapes(shape)))

    def overlapping(self, draw: Draw, shape: Shape) -> Inputs:
        """Like `plain`, but all are windows of one pool, and take the memory of the largest."""
        shapes = self.input_shapes(shape)
        longest = max(map(math.prod, shapes.values()))
        pool = draw.normal(longest + len(shapes) * WINDOW_SHIFT, dtype=draw.dtype)
        windows = {
            name: pool[number * WINDOW_SHIFT :][: math.prod(size)].view(size)
            for number, (name, size) in enumerate(shapes.items())
        }
        grads = {name: windows[f"grad_{name}"] for name in self.grad_shapes(shape)}
        arguments = {name: windows[name] for name in self.arguments}
        return Inputs(arguments, grads=grads, keeps_aliases=True)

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
            if size not in self.choices.get(dim, (size,)):
                return f"{dim} is {size}, and must be {_one_of(self.choices[dim])}"
        return None

    def refuse_dtype(self, dtype: torch.dtype) -> str | None:
        """Why `dtype` is outside the contract, if it is."""
        if dtype in self.dtypes:
            return None
        return f"the dtype is {dtype_name(dtype)}, and must be {self.dtypes_in_words}"

    @property
    def dtypes_in_words(self) -> str:
        return _one_of([dtype_name(dtype) for dtype in self.dtypes])


def _one_of(options: Sequence[object]) -> str:
    *others, last = map(str, options)
    return f"{', '.join(others)} or {last}" if others else last
