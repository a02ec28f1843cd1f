"""Fill the Triton cache for a worker on the GPU, sharing the work with the other compilers."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from triton.backends.nvidia import driver as cuda_driver

from autograder.worker.triton_private import patch

# Whichever worker compiles a kernel finds out whether it fits, and tries another if it does not.
_TAKEN = SimpleNamespace(
    metadata=SimpleNamespace(shared=0, tmem_size=0, global_scratch_size=0, num_warps=1)
)
_CudaUtils = patch.require(cuda_driver, "CudaUtils")
_CudaLauncher = patch.require(cuda_driver, "CudaLauncher")


def compile_unless_taken(do_compile: Callable[..., Any], kernel: Any, key: Any, *rest: Any) -> Any:
    """`key` is Triton's name for one kernel's argument types, constants and options."""
    if not _take(f"{kernel.cache_key} {key}"):
        return _TAKEN
    compiled = do_compile(kernel, key, *rest)
    # Triton builds C modules to talk to the driver: one for all kernels, and in 3.6 one for each
    # signature. Building needs no GPU, though what these classes go on to do may.
    with contextlib.suppress(Exception):
        _CudaLauncher(compiled.src, compiled.metadata)
    with contextlib.suppress(Exception):
        if _take("the driver's module"):
            _CudaUtils()
    return compiled


def mark_in_cache(work: str, kind: str) -> Path:
    name = hashlib.sha256(work.encode()).hexdigest()
    return Path(os.environ["TRITON_CACHE_DIR"], f"{name}.{kind}")


def _take(work: str) -> bool:
    """True for only one of the workers that share the cache."""
    try:
        mark_in_cache(work, "taken").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True
