"""A second implementation of the grader's GPU, which runs kernels in the interpreter.

It exercises the judge's GPU path with the host's clock, and so tests its logic and nothing of CUDA.
"""

import pynvml

from autograder.settings.targets import TARGETS
from autograder.system.device import GIB, Gpu
from autograder.system.gpu_lock import GpuLock


class PretendGpu(Gpu):
    def __init__(self, folder):
        super().__init__(
            name="Pretend",
            spec=TARGETS["sm_90"],
            l2_bytes=1 << 12,
            lock=GpuLock("pretend", folder),
            tensor_device="cpu",
            runs_full_sizes=False,
            runs_machine_code=False,
            # A host's scheduler is far less regular than a GPU's.
            reply_jitter_seconds=0.05,
        )
        # The answers that it gives in turn. After the last, it is neither busy nor throttled.
        self.busy, self.throttled = iter(()), iter(())
        # This leaves room for only one worker for cases.
        self.free_bytes = 4 * GIB - 1
        self.mode = pynvml.NVML_COMPUTEMODE_DEFAULT

    def synchronize(self):
        pass

    def release_memory(self):
        return self.free_bytes

    def is_busy(self):
        return next(self.busy, False)

    def is_throttled(self):
        return next(self.throttled, False)

    def compute_mode(self):
        return self.mode

    def bytes_per_second(self):
        return 1e12

    def flops_per_second(self, dtype):
        return 1e14

    def forget_speeds(self):
        pass

    def reference(self, language, problem_id, name):
        """It cannot run CUDA, so the Triton reference plays both parts."""
        if super().reference(language, problem_id, name) is None:
            return None
        return super().reference("triton", problem_id, name)
