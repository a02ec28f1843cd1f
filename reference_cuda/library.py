"""Call the `extern "C"` launchers. They include no PyTorch header, so they build in seconds."""

import ctypes
import functools
import os

import torch

from reference_cuda.build import build

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
VECTOR_BYTES = 16


@functools.cache
def arch() -> int:
    """The compute capability to build for. REFERENCE_CUDA_ARCH=75 runs a T4's kernels anywhere."""
    major, minor = torch.cuda.get_device_capability()
    return int(os.environ.get("REFERENCE_CUDA_ARCH") or 10 * major + minor)


@functools.cache
def multiprocessors() -> int:
    return torch.cuda.get_device_properties().multi_processor_count


@functools.cache
def l2_bytes() -> int:
    return torch.cuda.get_device_properties().L2_cache_size


@functools.cache
def bytes_per_second() -> int:
    """The memory's rated speed. Its clock is in kHz, and its bus moves its bits twice in a tick."""
    gpu = torch.cuda.get_device_properties()
    return gpu.memory_clock_rate * 1000 * gpu.memory_bus_width * 2 // 8


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(build(arch())))
    library.error_text.restype = ctypes.c_char_p
    return library


def launch(name: str, first: torch.Tensor, *rest: torch.Tensor | int | float) -> None:
    """Run `name(stream, dtype, first, *rest)`, where the stream and the dtype are `first`'s."""
    if not first.is_cuda or first.dtype not in DTYPES:
        raise ValueError(f"expected a CUDA tensor in {DTYPES}, not {first.dtype} on {first.device}")
    device = first.get_device()
    if device != torch.cuda.current_device():
        with torch.cuda.device(device):
            return launch(name, first, *rest)
    stream = ctypes.c_void_p(torch.cuda.current_stream(device).cuda_stream)
    arguments = map(_as_c, (DTYPES.index(first.dtype), first, *rest))
    if error := getattr(_library(), name)(stream, *arguments):
        raise RuntimeError(f"{name}: {_library().error_text(error).decode()}")
    return None


def _as_c(value: torch.Tensor | int | float) -> ctypes.c_void_p | ctypes.c_int64 | ctypes.c_double:
    if isinstance(value, torch.Tensor):
        if not value.is_cuda:
            raise ValueError(f"expected a CUDA tensor, not one on {value.device}")
        return ctypes.c_void_p(value.data_ptr())
    return ctypes.c_int64(value) if isinstance(value, int) else ctypes.c_double(value)
