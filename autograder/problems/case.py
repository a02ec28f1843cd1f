"""A case, its inputs and its expected values."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import cast

import torch

from autograder.problems.draw import Draw, Shape
from autograder.report.verdict import Finding
from autograder.settings.config import DtypeName

FP32, FP16, BF16 = EVERY_DTYPE = (torch.float32, torch.float16, torch.bfloat16)

STRIDES_GROUP, OWN_GROUP, OWN_OP_GROUP = "strides", "yours", "own"


def dtype_name(dtype: torch.dtype) -> DtypeName:
    return cast(DtypeName, str(dtype).removeprefix("torch."))


@dataclass(frozen=True)
class Inputs:
    arguments: dict[str, torch.Tensor]
    options: dict[str, float] = field(default_factory=dict)
    # Incoming gradients, by the name of their output. With none, only the forward pass runs.
    grads: dict[str, torch.Tensor] = field(default_factory=dict)
    # Whether tensors that share memory here share it in the call too, or each gets a copy.
    keeps_aliases: bool = False

    def tensors(self) -> dict[str, torch.Tensor]:
        return self.arguments | {f"grad_{name}": grad for name, grad in self.grads.items()}

    def mapped(self, change: Callable[[torch.Tensor], torch.Tensor]) -> "Inputs":
        arguments, grads = (
            {n: change(t) for n, t in d.items()} for d in (self.arguments, self.grads)
        )
        return replace(self, arguments=arguments, grads=grads)


@dataclass(frozen=True)
class Expected:
    """A piece of one output in float64, and how far each element may be from it."""

    name: str
    index: tuple[slice, ...]
    value: torch.Tensor
    bound: torch.Tensor
    # An element that is equal to its counterpart here is right too, even if it is not finite.
    also_right: torch.Tensor | None = None

    def position(self, axis: int, within: int) -> int:
        """Where in the whole output an element of this piece lies."""
        return self.index[axis].start + within * (self.index[axis].step or 1)


class SubmissionFailed(Exception):
    """The submission's code failed, in a way that ends a case or a timed shape."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


Build = Callable[[Draw, Shape], Inputs]
Layout = Callable[[torch.Tensor], torch.Tensor]


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    dtype: torch.dtype
    shape: Shape
    build: Build
    # What the case is there to test, for a student who fails it.
    hint: str = ""
    # Each call after the first finds new values at the same addresses.
    calls: int = 1
    # Another call comes between the forward and the backward pass.
    is_interleaved: bool = False
    # Too large for the interpreter, and run with the GPU to itself.
    large: bool = False
    # Which of the two configurations that autotune tries gives the result.
    prefers_second: bool = False
    # Its inputs come from `Problem.overlapping`, and only every few rows of a result are compared.
    saves_memory: bool = False
    # A large case is skipped if the call runs out of memory, unless that is what it is there for.
    tests_memory: bool = False

    @property
    def is_strided(self) -> bool:
        """Whether some of its tensors may not be contiguous."""
        return self.group in (STRIDES_GROUP, OWN_GROUP, OWN_OP_GROUP)

    @property
    def id(self) -> str:
        name = re.sub(r"[^a-z0-9]+", "-", self.name.lower())
        return f"{self.group}/{name}/{dtype_name(self.dtype)}"


def in_every_dtype(
    group: str, name: str, shape: Shape, build: Build, hint: str = ""
) -> Iterator[Case]:
    return (Case(group, name, dtype, shape, build, hint) for dtype in EVERY_DTYPE)


def laid_out(build: Build, **layouts: Layout) -> Build:
    """`build`, with the named arguments or `grad_` tensors given other strides."""

    def build_laid_out(draw: Draw, shape: Shape) -> Inputs:
        inputs = build(draw, shape)

        def arrange(prefix: str, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
            return {n: layouts.get(prefix + n, torch.clone)(t) for n, t in tensors.items()}

        return replace(
            inputs, arguments=arrange("", inputs.arguments), grads=arrange("grad_", inputs.grads)
        )

    return build_laid_out


# Hints for the groups that every problem has.
STRIDES = "This input is not contiguous. Use every stride of it, or make a contiguous copy first."
REPEAT = "The function is called twice, with new values at the same addresses. Keep no results."
LARGE = "Offsets here pass 2^31, so they need tl.int64 before they are multiplied by a stride."


def strided(name: str, dtype: torch.dtype, shape: Shape, build: Build, **layouts: Layout) -> Case:
    return Case(STRIDES_GROUP, name, dtype, shape, laid_out(build, **layouts), STRIDES)
