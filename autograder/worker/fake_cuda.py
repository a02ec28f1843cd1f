"""Let code written for a GPU run with none.

Requests for "cuda" get the CPU, whoever makes them, or the meta device if tensors are shapes only.
Queries get a GPU's answer only when the submission asks, because PyTorch and Triton must go on
seeing the real device.
"""

import contextlib
import functools
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from types import ModuleType
from typing import Any
from unittest import mock

import torch
import torch.utils._triton
from torch.utils._device import DeviceContext

from autograder.system.gpu_spec import GpuSpec
from autograder.worker.stand_in import StandIn

LIBRARIES = {"torch", "triton", "autograder", "importlib", "inspect", "copy", "functorch"}
FACTORIES = (
    "arange", "as_tensor", "asarray", "empty", "empty_like", "empty_strided", "eye", "full",
    "full_like", "linspace", "logspace", "normal", "ones", "ones_like", "rand", "rand_like",
    "randint", "randint_like", "randn", "randn_like", "randperm", "scalar_tensor", "tensor",
    "zeros", "zeros_like", "set_default_device",
)  # fmt: skip
METHODS = (
    "to", "new_empty", "new_empty_strided", "new_full", "new_ones", "new_tensor", "new_zeros",
)  # fmt: skip
CUDA = torch.device("cuda", 0)
# Fewer than any real GPU has, so that persistent programs take several turns on small cases.
FEW_SMS = 16

_is_making_data = False


@dataclass(frozen=True)
class Properties(GpuSpec, StandIn):
    """The fields of `torch.cuda.get_device_properties()` that kernels size themselves by."""

    name: str = "Triton interpreter"
    total_memory: int = 16 << 30
    L2_cache_size: int = 32 << 20
    regs_per_multiprocessor: int = 65_536
    shared_memory_per_block: int = 48 << 10
    max_threads_per_block: int = 1024
    warp_size: int = 32

    @property
    def shared_memory_per_multiprocessor(self) -> int:
        return self.shared_memory_per_block_optin


def properties(spec: GpuSpec, shapes_only: bool) -> Properties:
    fields = asdict(spec)
    return Properties(**fields if shapes_only else fields | {"multi_processor_count": FEW_SMS})


class HostEvent(StandIn):
    def __init__(self, *_: Any, **__: Any) -> None:
        self._time = 0.0

    def record(self, stream: Any = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end: "HostEvent") -> float:
        return (end._time - self._time) * 1000

    def synchronize(self, *_: Any) -> None:
        pass

    wait = synchronize


class Stream(contextlib.nullcontext[None], StandIn):
    cuda_stream = device_index = idx = 0
    device = CUDA

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def synchronize(self, *_: Any) -> None:
        pass

    wait_stream = wait_event = synchronize

    def record_event(self, event: HostEvent | None = None) -> HostEvent:
        event = event or HostEvent()
        event.record()
        return event


def install(gpu: Properties, shapes_only: bool) -> None:
    home = "meta" if shapes_only else "cpu"
    for name in FACTORIES:
        setattr(torch, name, _on(home, getattr(torch, name)))
    for name in METHODS:
        setattr(torch.Tensor, name, _on(home, getattr(torch.Tensor, name)))
    for name, answer in {"is_cuda": True, "is_cpu": False, "device": CUDA}.items():
        setattr(torch.Tensor, name, _pretending(getattr(torch.Tensor, name), answer, shapes_only))
    for name, method in {
        "cuda": lambda tensor, *_, **__: tensor.to("cuda"),
        "get_device": _returning(0),
        "record_stream": _returning(None),
        "pin_memory": lambda tensor, *_: tensor,
    }.items():
        setattr(torch.Tensor, name, method)

    shared = {
        "is_available": _returning(True),
        "device_count": _returning(1),
        "synchronize": _returning(None),
        "current_stream": Stream,
    }
    answers: dict[str, Any] = {
        "current_device": 0,
        "set_device": None,
        "set_stream": None,
        "init": None,
        "is_current_stream_capturing": False,
        "get_device_properties": gpu,
        "get_device_name": gpu.name,
        "get_device_capability": (gpu.major, gpu.minor),
        "is_bf16_supported": True,
        "mem_get_info": (gpu.total_memory, gpu.total_memory),
        "reset_peak_memory_stats": None,
    }
    contexts = dict.fromkeys(
        ["Stream", "stream", "default_stream", "device", "device_of", "_DeviceGuard"], Stream
    )
    _answer(torch.cuda, shared | contexts | {"Event": HostEvent} | _all_returning(answers))
    answers = {"current_accelerator": torch.device("cuda"), "current_device_index": 0}
    _answer(torch.accelerator, shared | _all_returning(answers))
    _answer(torch, {"Generator": _on("cpu", torch.Generator)})
    _answer(torch.version, {"cuda": torch.version.cuda or "13.0"})
    _answer(torch.cuda.nvtx, dict.fromkeys(["range", "range_push", "range_pop", "mark"], Stream))
    DeviceContext.__init__ = _on(home, DeviceContext.__init__)  # type: ignore[method-assign]
    _answer(torch.library, {"wrap_triton": lambda kernel: kernel})
    _answer(torch.backends.cuda, {"is_built": _returning(True)})
    _answer(torch.utils._triton, {"has_triton": _returning(True)})
    # The code that torch.compile writes uses these, and people start their kernels from it.
    _answer(torch._C, {"_cuda_getCurrentRawStream": _returning(0)})
    _answer(torch._C._dynamo.guards, {"_empty_strided_cuda": _empty_strided})
    _move_cuda_kernels("Meta" if shapes_only else "CPU")
    if shapes_only:
        _use_native_meta_kernels()


def with_data() -> contextlib.AbstractContextManager[Any]:
    """Even where tensors are shapes only, those made in this context hold values."""
    return mock.patch(f"{__name__}._is_making_data", True)


def skip_torch_compile() -> None:
    """This applies on a GPU too, where it would turn PyTorch's maths into Triton kernels."""
    _answer(torch, {"compile": _uncompiled})


def submission_is_asking() -> bool:
    """Whether the submission called the function that calls this."""
    module = sys._getframe(2).f_globals.get("__name__", "")
    return module.partition(".")[0] not in LIBRARIES


def _pretending(truth: Any, answer: Any, shapes_only: bool) -> property:
    def get(tensor: torch.Tensor) -> Any:
        is_on_gpu = tensor.is_meta or not shapes_only
        return answer if is_on_gpu and submission_is_asking() else truth.__get__(tensor)

    return property(get)


def _answer(module: ModuleType, answers: dict[str, Any]) -> None:
    _answers_of(module).update(answers)


@functools.cache
def _answers_of(module: ModuleType) -> dict[str, Any]:
    answers: dict[str, Any] = {}
    kind: Any = type(module)

    def get(self: ModuleType, name: str) -> Any:
        if name in answers and submission_is_asking():
            return answers[name]
        return kind.__getattribute__(self, name)

    module.__class__ = type(kind.__name__, (kind,), {"__getattribute__": get})
    return answers


def _returning(value: Any) -> Callable[..., Any]:
    return lambda *_, **__: value


def _all_returning(values: dict[str, Any]) -> dict[str, Any]:
    return {name: _returning(value) for name, value in values.items()}


def _empty_strided(size: Any, stride: Any, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty_strided(size, stride, dtype=dtype, device="cuda")


def _uncompiled(function: Any = None, **_: Any) -> Any:
    return function or _uncompiled


def _on(home: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def swap(value: Any) -> Any:
        is_cuda = isinstance(value, str | torch.device) and str(value).startswith("cuda")
        return ("cpu" if _is_making_data else home) if is_cuda else value

    @functools.wraps(function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        if "device" in kwargs:
            device = kwargs["device"]
            kwargs["device"] = swap("cuda" if isinstance(device, int) else device)
        kwargs.pop("pin_memory", None)
        if function.__name__ == "to" and [type(arg) for arg in args[1:2]] == [int]:
            args = (args[0], "cuda", *args[2:])
        return function(*map(swap, args), **kwargs)

    return call


def _move_cuda_kernels(home: str) -> None:
    """A custom op's CUDA kernel takes the place of its CPU kernel, or of its fake one."""
    register = torch.library.Library.impl
    taken: set[tuple[str, str]] = set()
    warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")

    @functools.wraps(register)
    def impl(library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **kwargs: Any) -> None:
        key, op = dispatch_key or library.dispatch_key, (library.ns, str(op_name))
        is_custom = library.ns not in ("aten", "prims")
        if key == "CUDA" and is_custom:
            taken.add(op)
            register(library, op_name, fn, home, **(kwargs | {"allow_override": True}))
        elif not (key == home and is_custom and (op in taken or home == "Meta")):
            register(library, op_name, fn, dispatch_key, **kwargs)

    torch.library.Library.impl = impl  # type: ignore[method-assign, assignment]


def _use_native_meta_kernels() -> None:
    """PyTorch replaces them with Python ones, which take two seconds to import SymPy and Dynamo."""
    with contextlib.suppress(AttributeError, KeyError):
        overrides = sys.modules["torch._meta_registrations"]
        overrides._meta_lib_dont_use_me_use_register_meta._destroy()
