"""Memory that the judge owns and a worker maps. It holds one case's tensors and nothing else."""

import ctypes
import fcntl
import mmap
import os
from types import SimpleNamespace
from typing import Any, Self, TypeGuard

import torch

from autograder.system.cuda_driver import driver
from autograder.wire.messages import Attach, Placement

DEVICE_MARGIN = 32 << 20


class Buffer:
    size: int

    def bytes(self, start: int, size: int) -> torch.Tensor:
        """A view of these bytes, whose storage covers them and no others."""
        raise NotImplementedError

    def attach_request(self) -> tuple[Attach, list[int]]:
        """The message and descriptors with which a worker maps this buffer."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def tensor(self, place: Placement) -> torch.Tensor:
        return view(self.bytes(place.start, place.size), place)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class HostBuffer(Buffer):
    def __init__(self, size: int, descriptor: int | None = None) -> None:
        if descriptor is None:
            descriptor = os.memfd_create("tensors", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
            os.ftruncate(descriptor, size)
            # Without seals a worker could shorten it, and the judge would crash reading it.
            seals = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL
            fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, seals)
        self.size, self._descriptor = size, descriptor
        self._memory = mmap.mmap(descriptor, size)

    def bytes(self, start: int, size: int) -> torch.Tensor:
        count = max(size, 1)  # frombuffer refuses to make an empty tensor.
        return torch.frombuffer(self._memory, dtype=torch.uint8, offset=start, count=count)[:size]

    def attach_request(self) -> tuple[Attach, list[int]]:
        return Attach(size=self.size, cuda_handle=None), [self._descriptor]

    def close(self) -> None:
        os.close(self._descriptor)  # The mapping goes with the last tensor that uses it.


class MetaBuffer(Buffer):
    """Tensors of any size, with no memory behind them."""

    def bytes(self, start: int, size: int) -> torch.Tensor:
        return torch.empty(size, dtype=torch.uint8, device="meta")


class _IpcHandle(ctypes.Structure):
    _fields_ = (("opaque", ctypes.c_ubyte * 64),)


class DeviceBuffer(Buffer):
    """A handle exposes a whole allocation, so this avoids PyTorch's allocator, which pools them."""

    def __init__(self, size: int, handle: str | None = None) -> None:
        self.size, self._is_owner = size, handle is None
        self._address = ctypes.c_uint64()
        address = ctypes.byref(self._address)
        if handle is None:
            _driver_call("cuMemAlloc_v2", address, ctypes.c_size_t(size))
        else:
            lazy_peer_access = 1
            opened = _IpcHandle.from_buffer_copy(bytes.fromhex(handle))
            _driver_call("cuIpcOpenMemHandle_v2", address, opened, lazy_peer_access)

    def bytes(self, start: int, size: int) -> torch.Tensor:
        data = (self._address.value + start, False)
        interface = {"shape": (size,), "typestr": "|u1", "data": data, "version": 2}
        return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device="cuda")

    def attach_request(self) -> tuple[Attach, list[int]]:
        handle = _IpcHandle()
        _driver_call("cuIpcGetMemHandle", ctypes.byref(handle), self._address)
        return Attach(size=self.size, cuda_handle=bytes(handle).hex()), []

    def close(self) -> None:
        _driver_call("cuMemFree_v2" if self._is_owner else "cuIpcCloseMemHandle", self._address)


def is_plain(value: Any) -> TypeGuard[torch.Tensor]:
    """A subclass could put off its work until it is read, which is after the clock has stopped."""
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided


def view(storage: torch.Tensor, place: Placement) -> torch.Tensor:
    typed = storage.view(getattr(torch, place.dtype))
    return typed.as_strided(place.shape, place.strides, place.offset).detach()


def kept_rows(tensor: torch.Tensor, rows_apart: int) -> torch.Tensor:
    """The last row and every few before it. A vector is kept whole."""
    return tensor[(len(tensor) - 1) % rows_apart :: rows_apart] if tensor.dim() > 1 else tensor


def sampled_positions(seed: int, elements: int, count: int, device: str) -> torch.Tensor:
    """Which elements of a result a turn samples. The judge and the worker both work this out."""
    generator = torch.Generator(device).manual_seed(seed)
    return torch.randint(elements, (count,), generator=generator, device=device)


def placement(tensor: torch.Tensor, start: int) -> Placement:
    """The place of a tensor like this one, whose storage begins at `start`."""
    return Placement(
        start=start,
        size=len(tensor.untyped_storage()),
        dtype=str(tensor.dtype).removeprefix("torch."),
        shape=tensor.shape,
        strides=tensor.stride(),
        offset=int(tensor.storage_offset()),
        requires_grad=tensor.requires_grad,
    )


def allocate(size: int, device: str) -> Buffer:
    if device == "cuda":
        # The margin gives a kernel that overruns its input by a tile the same verdict at every
        # size. Without it, some sizes would end in an illegal address.
        return DeviceBuffer((size // DEVICE_MARGIN + 2) * DEVICE_MARGIN)
    return HostBuffer(size)


def attach_to(attach: Attach, descriptors: list[int]) -> Buffer:
    if attach.cuda_handle is None:
        return HostBuffer(attach.size, descriptors[0])
    return DeviceBuffer(attach.size, attach.cuda_handle)


def _driver_call(name: str, *arguments: Any) -> None:
    torch.cuda.synchronize()  # This also makes PyTorch's context the calling thread's.
    if error := getattr(driver(), name)(*arguments):
        text = ctypes.c_char_p()
        driver().cuGetErrorString(error, ctypes.byref(text))
        raise RuntimeError(f"{name}: {(text.value or b'unknown error').decode()}")
