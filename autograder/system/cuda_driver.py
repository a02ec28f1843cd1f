"""NVIDIA's driver library, for the few calls that PyTorch does not offer."""

import contextlib
import ctypes
import functools


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


@functools.cache
def start_cuda() -> None:
    """PyTorch would do this after its import. `find_gpu` meets any failure again, and names it."""
    with contextlib.suppress(OSError):
        if driver().cuInit(0) == 0:
            driver().cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
