"""What every mode does with a launch: check its grid and its tensors, and record it."""

import contextlib
import dataclasses
import inspect
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
import triton.language as tl
from triton.backends.nvidia.compiler import CUDAOptions
from triton.runtime.jit import KernelInterface

from autograder.report.verdict import Reason
from autograder.wire.evidence import MOST_NAME
from autograder.worker.recorder import recorder
from autograder.worker.refusals import terms
from autograder.worker.refusals.arguments import misfit
from autograder.worker.triton_private import compiler, frontend
from autograder.worker.watch import tensors_in, watch

LAUNCH_OPTIONS = {field.name for field in dataclasses.fields(CUDAOptions)}
GRID_LIMITS = (2**31 - 1, 65_535, 65_535)
# A wrapper that launches once for each row would take minutes on the largest shapes.
MOST_SHAPES_ONLY_LAUNCHES = 300


class LaunchError(Exception):
    def __init__(self, message: str, reason: Reason | None = None) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass
class LaunchState:
    """Set around a launch, by autotune and by the request."""

    is_tuned: bool = False
    is_trial: bool = False
    precompiles: bool = False
    skips_hopeless: bool = False
    wants_binary: bool = False
    shapes_only_launches: int = 0


state = LaunchState()


def bind(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    signature = inspect.signature(kernel.fn)
    bound = signature.bind(*args, **{k: v for k, v in kwargs.items() if k in signature.parameters})
    bound.apply_defaults()
    return dict(bound.arguments)


def refuse_misfit(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Raises if an argument is missing, extra or doubled, or has a name that nothing takes."""
    parameters = list(inspect.signature(kernel.fn).parameters.values())
    if found := misfit(kernel.fn.__name__, parameters, len(args), kwargs, sorted(LAUNCH_OPTIONS)):
        tuned = " Its `triton.Config` gives arguments by name too." if state.is_tuned else ""
        raise LaunchError(found.text + tuned, found.reason)


def refuse_unfit_types(kernel: Any, arguments: dict[str, Any]) -> None:
    """Call this only once Triton has refused the launch, which it does without naming the cause."""
    for parameter in kernel.params:
        value = arguments[parameter.name]
        if not (parameter.is_constexpr or _can_be_passed(value)):
            other = "a function, which is not called," if callable(value) else "such an object"
            what = terms.described(value) or other
            message = f"`{kernel.fn.__name__}` cannot take {what} for `{parameter.name}`."
            raise LaunchError(message, Reason.ARGUMENT_TYPE)


def _can_be_passed(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_can_be_passed, value))
    is_plain = value is None or isinstance(value, int | float | tl.constexpr | KernelInterface)
    return is_plain or hasattr(value, "data_ptr") or hasattr(value, "block_shape")


def grid_sizes(grid: Any, arguments: dict[str, Any]) -> list[int]:
    grid = grid(arguments) if callable(grid) else grid
    try:
        sizes = [operator.index(grid[axis]) for axis in range(len(grid))]
    except TypeError:
        sizes = []
    if not sizes:
        message = f"The grid is {grid!r:.80}, and should be a tuple of whole numbers."
        raise LaunchError(message, Reason.GRID_NOT_A_TUPLE)
    sizes = [max(size, 0) for size in [*sizes, 1, 1][:3]]  # Triton ignores a fourth.
    for axis, (size, limit) in enumerate(zip(sizes, GRID_LIMITS, strict=True)):
        if size > limit and all(sizes):
            message = f"The grid has {size:,} programs on axis {axis}, and a GPU allows {limit:,}."
            raise LaunchError(message, Reason.GRID_TOO_LARGE if axis > 0 else None)
    return sizes


def refuse_cpu_tensors(arguments: dict[str, Any]) -> None:
    for name, value in arguments.items():
        is_cpu = isinstance(value, torch.Tensor) and value.is_cpu
        if is_cpu and value.numel() and not (torch.cuda.is_initialized() and value.is_pinned()):
            message = f"{name} is a tensor on the CPU, which a kernel cannot reach."
            raise LaunchError(message, Reason.CPU_TENSOR)


def count_shapes_only_launch() -> None:
    state.shapes_only_launches += 1
    if state.shapes_only_launches > MOST_SHAPES_ONLY_LAUNCHES:
        raise RuntimeError("There are too many launches to follow.")


def record_allocations(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    sizes = (each.untyped_storage().nbytes() for each in tensors_in([*args, *kwargs.values()]))
    recorder.largest_allocation = max([recorder.largest_allocation, *sizes])


def tell_watcher(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    watch.launch([*args, *kwargs.values()])
    if kernel.fn.__code__.co_filename != str(recorder.file):
        watch.note("foreign_kernel", kernel.fn.__name__)


def record(kernel: Any, grid: Any, sizes: list[int]) -> dict[str, Any]:
    """Returns the record's fields, to add to. Autotune's trials are not recorded."""
    if state.is_trial:
        return {}
    return recorder.launch(
        kernel=kernel.fn.__name__[:MOST_NAME],
        definition=definition_line(kernel.fn),
        grid=tuple(sizes),
        is_tuned=state.is_tuned,
        grid_is_fixed=not callable(grid),
    )


def definition_line(function: Any) -> int | None:
    is_submitted = function.__code__.co_filename == str(recorder.file)
    return frontend.definition_line(function) if is_submitted else None


@contextlib.contextmanager
def wanting_binary() -> Iterator[None]:
    """In this context, a worker that only compiles goes on to machine code."""
    state.wants_binary = True
    try:
        yield
    finally:
        state.wants_binary = False


@contextlib.contextmanager
def marking_refusals() -> Iterator[None]:
    """Triton refuses a launch's arguments and options with Python's ordinary exceptions."""
    try:
        yield
    except (TypeError, ValueError, KeyError, AssertionError) as error:
        vars(error)["is_refused_launch"] = True
        raise


def was_refused(error: BaseException) -> bool:
    is_marked = isinstance(error, LaunchError) or "is_refused_launch" in vars(error)
    return is_marked or compiler.was_called_from_python(error)
