"""All that the grader may ask of a GPU. A grading with no GPU has `None` in the place of one."""

import importlib.util
import math
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import torch

from autograder.system.gpu_lock import GpuLock
from autograder.system.gpu_spec import GpuSpec

GIB = 1 << 30


@dataclass(kw_only=True)
class Gpu(ABC):
    """`CudaGpu` is the real one. The tests have a second, which runs on the CPU."""

    name: str
    spec: GpuSpec
    l2_bytes: int
    lock: GpuLock
    # Where PyTorch keeps this GPU's tensors.
    tensor_device: str
    # Whether cases run at their full sizes, or at the small ones that the interpreter gets.
    runs_full_sizes: bool
    # Whether its kernels are compiled, or interpreted.
    runs_machine_code: bool
    # How much longer one worker's reply may take than another's, for the same work.
    reply_jitter_seconds: float

    @abstractmethod
    def synchronize(self) -> None:
        """Waits for the work that this process has queued."""

    @abstractmethod
    def release_memory(self) -> int:
        """Gives back the memory that this process has cached, and returns the bytes now free."""

    @abstractmethod
    def is_busy(self) -> bool:
        """Whether another process has work on the GPU."""

    @abstractmethod
    def is_throttled(self) -> bool:
        """Whether heat or the hardware is slowing the GPU's clocks."""

    @abstractmethod
    def compute_mode(self) -> int:
        """NVML's number for how many processes may use the GPU at once."""

    @abstractmethod
    def bytes_per_second(self) -> float:
        """The measured speed of a large copy."""

    @abstractmethod
    def flops_per_second(self, dtype: torch.dtype) -> float:
        """The measured speed of a large matrix product."""

    @abstractmethod
    def forget_speeds(self) -> None:
        """Both will be measured again."""

    def reference(self, language: str, problem_id: str, name: str) -> tuple[str, str] | None:
        """The module and function of a problem's reference in triton or cuda, if there is one."""
        package = importlib.util.find_spec(f"reference_{language}")
        if package and Path(package.origin or "absent").with_name(f"{problem_id}.py").exists():
            return f"{package.name}.{problem_id}", f"{language}_{name}"
        return None

    def why_no_room(self, size: int) -> str | None:
        """Beside a buffer of `size`, the results and the oracle need as much again, and more."""
        needed, free = 2 * size + 3 * GIB, self.release_memory()
        if needed <= free:
            return None
        return f"Needs {needed / GIB:.0f} GiB of GPU memory, and {free / GIB:.0f} GiB is free."


def cases_at_once(gpu: Gpu | None, gradings: int) -> int:
    """How many cases one of `gradings` may compile or interpret at once. Each keeps a core busy."""
    cores = len(os.sched_getaffinity(0))
    if gpu is None:
        return min(max(cores // gradings, 1), 3)
    # The cores are overbooked, because some of the other gradings will be waiting for the GPU.
    return min(cores, math.ceil(1.5 * cores / gradings), 16)


def gpu_cases_at_once(gpu: Gpu, gradings: int) -> int:
    """A compiled case takes the GPU less time than starting another worker there would."""
    return max(min(3, gpu.release_memory() // (2 * GIB * gradings)), 1)


def gradings_at_once(gpu: Gpu | None) -> int:
    """More than this would only queue for the GPU, or crowd each other out of its memory."""
    cores = len(os.sched_getaffinity(0))
    if gpu is None:
        return max(min(cores // 2, 8), 1)
    return max(min(cores // 4, 4, gpu.release_memory() // (16 * GIB)), 1)
