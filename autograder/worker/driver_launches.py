"""Hear of every kernel that this process launches, whichever library launches it.

CUPTI, which PyTorch's profiler uses too, calls back from inside the driver's launching functions.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import torch

A_GRAPH = "a CUDA graph"
DRIVER_API, ON_ENTRY = 1, 0
# The functions are numbered from 1, and CUDA 13 has fewer than 900.
MOST_FUNCTIONS = 1500


class _CallbackData(ctypes.Structure):
    """The first fields of CUpti_CallbackData."""

    _fields_ = (
        ("site", ctypes.c_int),
        ("function", ctypes.c_char_p),
        ("parameters", ctypes.c_void_p),
        ("return_value", ctypes.c_void_p),
        ("kernel", ctypes.c_char_p),
    )


_Callback = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint32, ctypes.POINTER(_CallbackData)
)
# CUPTI holds only the address of a callback.
_callbacks: list[Any] = []


def listen(on_launch: Callable[[str], None]) -> bool:
    """`on_launch` gets the kernel's name, in the thread that launches it. Returns False if CUPTI is
    missing, does not know this GPU, or already serves a profiler."""

    @_Callback
    def callback(_user: int, _domain: int, _function: int, pointer: Any) -> None:
        data = pointer.contents
        if data.site == ON_ENTRY:
            is_graph = data.function.startswith(b"cuGraph")
            on_launch(A_GRAPH if is_graph else (data.kernel or b"").decode(errors="replace"))

    try:
        cupti = ctypes.CDLL(f"libcupti.so.{str(torch.version.cuda).partition('.')[0]}")
    except OSError:
        return False
    subscriber = ctypes.c_void_p()
    if cupti.cuptiSubscribe(ctypes.byref(subscriber), callback, None):
        return False
    _callbacks.append(callback)
    launching = [number for number in range(1, MOST_FUNCTIONS) if _launches(cupti, number)]
    errors = [cupti.cuptiEnableCallback(1, subscriber, DRIVER_API, n) for n in launching]
    return bool(errors) and not any(errors)


def _launches(cupti: ctypes.CDLL, number: int) -> bool:
    name = ctypes.c_char_p()
    cupti.cuptiGetCallbackName(DRIVER_API, number, ctypes.byref(name))
    text = name.value or b""
    return text.startswith((b"cuLaunch", b"cuGraphLaunch")) and b"HostFunc" not in text
