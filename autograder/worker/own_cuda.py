"""Call a launcher that was built from a student's kernel_optimized.cu."""

import ctypes
import functools
from collections.abc import Sequence

import torch


def launch(library: str, name: str, arguments: Sequence[torch.Tensor | int | float]) -> None:
    getattr(_loaded(library), f"launch_{name}")(*map(_as_c, arguments))
    if error := _loaded(library).week5_last_error():
        raise RuntimeError(f"CUDA says: {error.decode()}.")


@functools.cache
def _loaded(library: str) -> ctypes.CDLL:
    loaded = ctypes.CDLL(library)
    loaded.week5_last_error.restype = ctypes.c_char_p
    return loaded


def _as_c(value: torch.Tensor | int | float) -> ctypes.c_void_p | ctypes.c_int64 | ctypes.c_float:
    """Whole numbers go in 64 bits, which serves a parameter of either width."""
    if isinstance(value, torch.Tensor):
        return ctypes.c_void_p(value.data_ptr())
    return ctypes.c_int64(value) if isinstance(value, int) else ctypes.c_float(value)
