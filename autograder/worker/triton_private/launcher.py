"""Intercept Triton's launches, both on a GPU and where kernels are only compiled."""

import contextlib
import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from triton.backends.nvidia import compiler as backend
from triton.backends.nvidia import driver as cuda_driver
from triton.runtime import _allocation
from triton.runtime.jit import JITFunction

from autograder.worker.launch_audit import audit
from autograder.worker.recorder import recorder
from autograder.worker.triton_private import (
    driver,
    hopeless,
    inspection,
    launches,
    machine_code,
    patch,
    precompiling,
)
from autograder.worker.triton_private.compiled_kernel import CompiledKernelStandIn, require_room
from autograder.worker.triton_private.launches import LaunchError
from autograder.worker.watch import watch


def install_on_gpu() -> None:
    def send_watched(launcher: Any, x: int, y: int, z: int, stream: int, *rest: Any) -> Any:
        """Every launch ends here, a precompiled kernel's too."""
        watch.launch(rest, stream)
        return audit.one_launch(send, launcher, x, y, z, stream, *rest)

    def launch(kernel: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        try:
            compiled = run(kernel, *args, grid=grid, warmup=warmup, **kwargs)
        except (TypeError, ValueError, KeyError, AssertionError, IndexError, RuntimeError) as error:
            with launches.marking_refusals():
                _name_the_argument(error, kernel, args, kwargs)
                _check(kernel, args, kwargs, grid, warmup)  # Our message is the clearer one.
                raise
        if not warmup:
            launches.tell_watcher(kernel, args, kwargs)
        if recorder.reads_code and not launches.state.is_trial:
            with contextlib.suppress(Exception):  # Advice is never worth a failure.
                sizes = _check(kernel, args, kwargs, grid, warmup)
                _record(kernel, grid, sizes, compiled)
        return compiled

    def compile_unless_hopeless(kernel: Any, *rest: Any) -> Any:
        return hopeless.compile_unless_marked(do_compile, kernel, *rest)

    do_compile = patch.replace(JITFunction, "_do_compile", compile_unless_hopeless)
    run = patch.replace(JITFunction, "run", launch)
    send = patch.replace(patch.require(cuda_driver, "CudaLauncher"), "__call__", send_watched)


def install_compile_only() -> None:
    def compile_only(kernel: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        def compile_it() -> Any:
            with launches.marking_refusals():
                try:
                    return run(kernel, *args, grid=grid, warmup=True, **kwargs)
                except Exception as error:
                    _name_the_argument(error, kernel, args, kwargs)
                    raise

        def compile_fully() -> machine_code.Binary:
            with launches.wanting_binary():
                return machine_code.binary_of(compile_it())

        def launch(grid: Any, check: Callable[[], list[int]]) -> Any:
            """Triton itself finds these out only when it launches."""
            with inspection.recording(kernel, args, kwargs, compile_fully) as seen:
                compiled = compile_it()
                with launches.marking_refusals():
                    seen.grid = check()
                seen.needs = compiled.metadata
                _check_resources(compiled.metadata)
            _record(kernel, grid, seen.grid, compiled)
            return compiled

        def launch_compiled(*_: Any, grid: Any, warmup: bool) -> None:
            """`warmup` may have been given placeholders, so its tensors are not checked."""
            launches.count_shapes_only_launch()
            launch(grid, lambda: launches.grid_sizes(grid, {}))

        launches.count_shapes_only_launch()
        launches.record_allocations(args, kwargs)
        check = functools.partial(_check, kernel, args, kwargs, grid, warmup)
        compiled = compile_it() if warmup else launch(grid, check)
        return CompiledKernelStandIn(launch_compiled, compile_fully, compiled.metadata)

    run = patch.replace(JITFunction, "run", compile_only)
    _stop_before_llvm()
    driver.preload()


def _name_the_argument(error: Exception, kernel: Any, args: Any, kwargs: Any) -> None:
    if isinstance(error, TypeError | KeyError):
        launches.refuse_misfit(kernel, args, kwargs)
        launches.refuse_unfit_types(kernel, launches.bind(kernel, args, kwargs))


def _check(kernel: Any, args: Any, kwargs: Any, grid: Any, warmup: bool) -> list[int]:
    if warmup:
        return []
    arguments = launches.bind(kernel, args, kwargs)
    sizes = launches.grid_sizes(grid, arguments)
    launches.refuse_cpu_tensors(arguments)
    return sizes


def _check_resources(needs: Any) -> None:
    require_room(needs)
    allocator = _allocation._allocator.get()
    if needs.global_scratch_size and isinstance(allocator, _allocation.NullAllocator):
        raise LaunchError("Kernel requires a runtime memory allocation, but no allocator was set.")


def _record(kernel: Any, grid: Any, sizes: list[int], compiled: Any) -> None:
    fields = launches.record(kernel, grid, sizes)
    if fields and recorder.reads_code and "code" not in fields:
        fields["code"] = machine_code.read(compiled, recorder.file)


class _StopCompiling(Exception):
    def __init__(self, **needs: int | None) -> None:
        self.metadata = SimpleNamespace(**needs)


def _stop_before_llvm() -> None:
    """Nearly all compile errors come before memory is allocated, in the first tenth of the time.
    So stop there, unless the machine code is wanted or only ptxas can judge it."""
    passes, first_after_allocation = backend.nvidia.passes.ttnvgpuir, "add_proxy_fence_insertion"
    go_on = patch.require(passes, first_after_allocation)
    sized: dict[tuple[Any, Any], _StopCompiling] = {}

    def compiles_fully() -> bool:
        state = launches.state
        is_read = recorder.reads_code and not state.is_trial
        return state.precompiles or state.wants_binary or is_read

    def make_llir_or_stop(self: Any, module: Any, metadata: Any, *rest: Any) -> Any:
        def stop(manager: Any, *_: Any) -> None:
            manager.run(module, "allocate")
            size = module.get_int_attr
            raise _StopCompiling(
                shared=size("ttg.shared") or 0,
                tmem_size=size("ttg.tensor_memory_size"),
                # Triton 3.8 sizes it later, and only whether there is any matters here.
                global_scratch_size=size("ttg.global_scratch_memory_size")
                or str(module).count("global_scratch_alloc"),
                num_warps=size("ttg.total-num-warps") or metadata["num_warps"],
            )

        hopeless.refuse(module, metadata["num_warps"])
        continues = compiles_fully() or "inline_asm" in str(module)
        patch.replace(passes, first_after_allocation, go_on if continues else stop)
        return make_llir(self, module, metadata, *rest)

    def compile_once(kernel: Any, key: Any, *rest: Any) -> Any:
        if launches.state.precompiles and not launches.state.wants_binary:
            unless_taken = functools.partial(precompiling.compile_unless_taken, do_compile)
            return hopeless.compile_unless_marked(unless_taken, kernel, key, *rest)
        if compiles_fully() or (kernel, key) not in sized:
            try:
                return do_compile(kernel, key, *rest)
            except _StopCompiling as stopped:
                sized[kernel, key] = stopped.with_traceback(None)
        return sized[kernel, key]

    make_llir = patch.replace(patch.require(backend, "CUDABackend"), "make_llir", make_llir_or_stop)
    do_compile = patch.replace(JITFunction, "_do_compile", compile_once)
