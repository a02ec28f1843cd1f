"""Run kernels in Triton's interpreter, and correct it where it differs from the compiler."""

import dataclasses
import functools
import inspect
import math
import traceback
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import triton.language as tl
from triton.backends.nvidia.compiler import CUDAOptions
from triton.language.extra import cuda as cuda_language
from triton.runtime import interpreter as stock
from triton.runtime.errors import InterpreterError
from triton.runtime.jit import JITFunction

from autograder.worker import stand_in
from autograder.worker.fake_cuda import submission_is_asking
from autograder.worker.recorder import recorder
from autograder.worker.triton_private import (
    accesses,
    arguments,
    arithmetic,
    claims,
    driver,
    launches,
    libdevice,
    numerics,
    patch,
    printing,
    side_compiler,
    steps,
    syntax,
)
from autograder.worker.triton_private.accesses import LaunchMemory
from autograder.worker.triton_private.compiled_kernel import CompiledKernelStandIn
from autograder.worker.triton_private.endless_loops import EndlessLoopError
from autograder.worker.triton_private.progress import progress
from autograder.worker.triton_private.regions import OutOfBoundsError
from autograder.worker.triton_private.sampling import StopProgram, sampling
from autograder.worker.triton_private.steps import step_counter
from autograder.worker.triton_private.waiting import Programs, StillWaitingError

# What a launcher of the submission's own may read of a kernel. None of it needs the compiler.
DESCRIBES_KERNEL = {
    "cache_key", "constexprs", "do_not_specialize", "module", "params", "signature", "src",
}  # fmt: skip


class StaticAssertError(Exception):
    pass


class KernelRaisedError(InterpreterError):
    """It keeps the launch, so that the compiler can be asked what is wrong with it."""

    def __init__(self, error: Exception, job: side_compiler.CompileJob) -> None:
        super().__init__(repr(error))
        self.job = job


def install() -> None:
    np.seterr(all="ignore")  # A GPU makes infinities and NaNs without a warning.
    warnings.filterwarnings("ignore", "All-NaN")
    builder = patch.require(stock, "interpreter_builder")
    patch.require(patch.require(builder, "options"), "sanitize_overflow")
    builder.options = dataclasses.replace(
        builder.options,
        sanitize_overflow=False,
        allowed_dot_input_precisions=patch.require(CUDAOptions, "allowed_dot_input_precisions"),
    )

    # Triton patches its language anew for every launch and nested call, which is half its time.
    # This process only ever interprets, so once is enough.
    patch_language = patch.replace(stock, "_patch_lang", lambda function: None)
    patch_language(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    patch.replace(tl.tensor, "__index__", lambda tensor: int(tensor.handle.data.item()))
    for module in (tl, tl.core):
        patch.replace(module, "static_assert", _static_assert)
    kernel_class = patch.require(stock, "InterpretedFunction")
    patch.replace(kernel_class, "run", _run)
    patch.replace(kernel_class, "warmup", functools.partialmethod(_run, warmup=True))
    patch.add(kernel_class, "__getattr__", _attribute)
    patch.add(kernel_class, "__getattribute__", _posing_as_compilable)
    patch.replace(JITFunction, "run", _refuse_to_compile)
    for name, function in vars(tl.math).items():  # On 3.6, x.exp() misses Triton's own patch.
        if inspect.isfunction(function) and not name.startswith("_") and hasattr(tl.tensor, name):
            patch.replace(tl.tensor, name, function)
    for name in ("gdc_wait", "gdc_launch_dependents"):  # Launches never overlap here.
        patch.replace(cuda_language, name, lambda: None)
    for module in (arithmetic, accesses, claims, libdevice, printing, steps, syntax):
        module.install()
    numerics.require_names()
    driver.preload()


def may_be_interpreters_fault(causes: list[BaseException]) -> bool:
    """Whether a kernel raised something that may be the interpreter's fault and not its own."""
    root = causes[-1]
    if not isinstance(causes[0], InterpreterError):
        return False
    if isinstance(
        root, StaticAssertError | OutOfBoundsError | EndlessLoopError | StillWaitingError
    ):
        return False
    # A descriptor's alignment is checked here only. A GPU would return rubbish.
    raised_in = traceback.extract_tb(root.__traceback__)[-1].name
    return not (
        isinstance(root, AssertionError) and raised_in in ("validate", "materialize_pointers")
    )


def _static_assert(cond: Any, msg: str = "") -> None:
    if not cond:
        raise StaticAssertError(msg)


def _attribute(kernel: Any, name: str) -> Any:
    if name in DESCRIBES_KERNEL:
        return getattr(arguments.compilable(kernel), name)
    return stand_in.refuse(kernel, name)


def _posing_as_compilable(kernel: Any, name: str) -> Any:
    """Wrappers look under `autotune` and `heuristics` until they find a JITFunction."""
    if name == "__class__" and submission_is_asking():
        return JITFunction
    return object.__getattribute__(kernel, name)


def _refuse_to_compile(kernel: Any, *_: Any, **__: Any) -> None:
    """Gluon's kernels come here, for one. The compiler cannot work in a process that interprets."""
    raise stand_in.NeedsGpuError(f"only `triton.jit` is interpreted, and not {kernel.__name__}.")


def _run(kernel: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> CompiledKernelStandIn:
    """Triton's own launcher hands the grid function converted arguments, and refuses a list."""
    job = side_compiler.job(kernel, args, kwargs)
    compiled = CompiledKernelStandIn(functools.partial(_run, kernel), job.binary)
    if warmup:
        return compiled
    for hook in kernel.pre_run_hooks:
        hook(*args, **kwargs)
    launches.refuse_misfit(kernel, args, kwargs)
    given = launches.bind(kernel, args, kwargs)
    sizes = launches.grid_sizes(grid, given)
    fields = launches.record(kernel, grid, sizes)
    launches.tell_watcher(kernel, args, kwargs)
    if sampling.is_on:
        launches.count_shapes_only_launch()

    claims.begin_launch(given.values())
    memory = accesses.begin_launch()
    try:
        function, values = kernel.rewrite(), dict(given)
        for parameter in arguments.compilable(kernel).params:
            if not parameter.is_constexpr:
                name = memory.current_argument = parameter.name
                values[name] = arguments.converted(given[name], parameter.annotation_type)
        with numerics.watching(is_dry=sampling.is_on):
            is_whole = _run_programs(functools.partial(function, **values), sizes, memory)
    except Exception as error:
        raise KernelRaisedError(error, job) from error
    finally:
        progress.end_launch()
    if memory.races.first is not None and not recorder.is_importing:
        raise memory.races.first
    if sampling.is_on and is_whole:
        fields["loaded_bytes"] = fields.get("loaded_bytes", 0) + round(sampling.loaded_bytes)
        fields["largest_load"] = max(fields.get("largest_load", 0), sampling.largest_load)
    return compiled


def _run_programs(program: Callable[[], Any], sizes: list[int], memory: LaunchMemory) -> bool:
    """Returns False if a dry run stopped a program early."""
    is_whole = True

    def run() -> None:
        nonlocal is_whole
        for watcher in (progress, recorder, memory.races):
            watcher.begin_program()
        try:
            program()
        except StopProgram:
            is_whole = False

    stock.interpreter_builder.set_grid_dim(*sizes)
    ids = step_counter.following(sampling.programs(sizes), math.prod(sizes))
    programs = memory.programs = Programs(ids, run, memory.races)
    try:
        while programs.run_next():
            pass
    finally:
        memory.end()
    return is_whole
