"""An NVIDIA GPU, read through PyTorch and NVML. Nothing here changes its settings."""

import dataclasses
import functools
from collections.abc import Callable

import pynvml
import torch

from autograder.errors import UsageError
from autograder.system import compute_mode
from autograder.system.device import Gpu
from autograder.system.gpu_lock import GpuLock
from autograder.system.gpu_spec import GpuSpec
from autograder.system.requirements import OLDEST_GPU

# A GPU gives each busy process a time slice of a millisecond or two. These kernels outlast one.
PROBE_KERNELS, PROBE_CYCLES, LONGEST_GAP_MS = 24, 400_000, 0.5
# The power limit is not among these, because a large GEMM always runs at it.
THROTTLED = (
    pynvml.nvmlClocksThrottleReasonHwSlowdown
    | pynvml.nvmlClocksThrottleReasonSwThermalSlowdown
    | pynvml.nvmlClocksThrottleReasonHwThermalSlowdown
    | pynvml.nvmlClocksThrottleReasonHwPowerBrakeSlowdown
)
# More would let a patched timer gain 3% on a noisy host, and less would often doubt an honest one.
JITTER_SECONDS = 0.00015
COPY_BYTES, MATRIX_SIDE, REPEATS = 1 << 30, 4096, 5


def find_gpu(wanted: str) -> Gpu | None:
    """`wanted` is the value of --device: auto, cpu or cuda."""
    if wanted == "cpu":
        return None
    if not torch.cuda.is_available() or torch.version.cuda is None:
        reason = "PyTorch finds no NVIDIA GPU here"
    elif torch.cuda.get_device_capability() < OLDEST_GPU:
        reason = f"the {torch.cuda.get_device_name()} is older than compute capability 7.5"
    else:
        return CudaGpu()
    if wanted == "cuda":
        raise UsageError(f"--device cuda was given, but {reason}. --device cpu needs none.")
    return None


class CudaGpu(Gpu):
    def __init__(self) -> None:
        found = torch.cuda.get_device_properties()
        # This names the GPU in every process, whichever GPUs that process is allowed to see.
        self._uuid = str(found.uuid)
        super().__init__(
            name=found.name,
            spec=GpuSpec(*(getattr(found, field.name) for field in dataclasses.fields(GpuSpec))),
            l2_bytes=found.L2_cache_size,
            lock=GpuLock(self._uuid),
            tensor_device="cuda",
            runs_full_sizes=True,
            runs_machine_code=True,
            reply_jitter_seconds=JITTER_SECONDS,
        )

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def release_memory(self) -> int:
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]

    def is_busy(self) -> bool:
        """Another process's work shows as a gap in a run of equal kernels."""
        torch.cuda._sleep(4 * PROBE_CYCLES)
        times = _milliseconds(lambda: torch.cuda._sleep(PROBE_CYCLES), PROBE_KERNELS)
        return max(times) > min(times) + LONGEST_GAP_MS

    def is_throttled(self) -> bool:
        """Where NVML cannot say, as in some containers, the answer is no."""
        try:
            pynvml.nvmlInit()
            handle = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{self._uuid}")
            return bool(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(handle) & THROTTLED)
        except pynvml.NVMLError:
            return False

    def compute_mode(self) -> int:
        return compute_mode.read(self._uuid)

    def forget_speeds(self) -> None:
        self.bytes_per_second.cache_clear()
        self.flops_per_second.cache_clear()

    @staticmethod
    @functools.cache
    def bytes_per_second() -> float:
        source, copy = torch.zeros(2, COPY_BYTES, dtype=torch.uint8, device="cuda")
        return 2 * COPY_BYTES / _fastest(lambda: copy.copy_(source))

    @staticmethod
    @functools.cache
    def flops_per_second(dtype: torch.dtype) -> float:
        a, b, c = torch.randn(3, MATRIX_SIDE, MATRIX_SIDE, dtype=dtype, device="cuda")
        before, torch.backends.cuda.matmul.allow_tf32 = torch.backends.cuda.matmul.allow_tf32, True
        try:
            return 2 * MATRIX_SIDE**3 / _fastest(lambda: torch.mm(a, b, out=c))
        finally:
            torch.backends.cuda.matmul.allow_tf32 = before


def _fastest(call: Callable[[], object]) -> float:
    for _ in range(REPEATS):  # These keep the GPU busy while the timed calls are queued.
        call()
    return min(_milliseconds(call, REPEATS)) / 1000


def _milliseconds(call: Callable[[], object], count: int) -> list[float]:
    events = [torch.cuda.Event(enable_timing=True) for _ in range(count + 1)]
    for event in events:
        call()
        event.record()
    torch.cuda.synchronize()
    return list(map(torch.cuda.Event.elapsed_time, events, events[1:]))
