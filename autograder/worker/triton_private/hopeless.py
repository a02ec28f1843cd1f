"""Leave out of a timed shape's tuning each configuration whose blocks cannot fit in registers.

Such a one is never the fastest, and ptxas can take a minute over it. The workers that precompile
find them, and leave a mark in the Triton cache for the worker on the GPU.
"""

import math
import re
from collections.abc import Callable
from typing import Any

from triton.runtime.errors import OutOfResources

from autograder.worker.triton_private.launches import state
from autograder.worker.triton_private.precompiling import mark_in_cache

# A thread has at most 255 registers on every NVIDIA GPU.
MOST_VALUES, WARP = 256, 32
FP32_BLOCK = re.compile(r"tensor<((?:\d+x)+)f32,")


class TooManyValues(OutOfResources):
    """Triton's autotuner passes over a configuration that raises its base class."""

    def __init__(self) -> None:
        super().__init__(MOST_VALUES + 1, MOST_VALUES, "registers")


def refuse(module: Any, warps: int) -> None:
    """`module` is in Triton's GPU dialect, where a block's shape is still whole."""
    if state.is_trial and state.skips_hopeless:
        shapes = set(FP32_BLOCK.findall(str(module)))
        sizes = (math.prod(map(int, shape.split("x")[:-1])) for shape in shapes)
        if max(sizes, default=0) > MOST_VALUES * WARP * warps:
            raise TooManyValues


def compile_unless_marked(do_compile: Callable[..., Any], kernel: Any, key: Any, *rest: Any) -> Any:
    if not (state.is_trial and state.skips_hopeless):
        return do_compile(kernel, key, *rest)
    mark = mark_in_cache(f"{kernel.cache_key} {key}", "hopeless")
    if mark.exists():
        raise TooManyValues
    try:
        return do_compile(kernel, key, *rest)
    except TooManyValues:
        mark.touch()
        raise
