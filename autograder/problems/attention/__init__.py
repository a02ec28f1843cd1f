"""Causal attention, forward only. A shape is (B, H, S, D)."""

import math

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from autograder.problems.case import BF16, FP16
from autograder.problems.draw import Shape
from autograder.problems.problem import Problem

from .case_list import cases
from .oracle import expected
from .rules import FIRST_RULES, RULES

# PyTorch takes the first of these that the device, its build and the inputs allow.
BACKENDS = (
    SDPBackend.CUDNN_ATTENTION,
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.MATH,
)
TECHNIQUE = (
    "This shape rewards keeping the tensor cores busy: large tiles, none past the diagonal, and "
    "little other work in the loop. Lesson 7 has the steps."
)


def pytorch(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    with sdpa_kernel(list(BACKENDS), set_priority=True):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def _flops(shape: Shape) -> int:
    """Two products, over the half of the scores that the mask leaves."""
    return 2 * math.prod(shape) * shape[2]


def _lean_loads(shape: Shape, item: int) -> int:
    """With tiles of 64 queries, each of which reads k and v up to its own end."""
    return math.prod(shape) * (2 + math.ceil(shape[2] / 64)) * item


PROBLEM: Problem = Problem(
    name="attention",
    dims="BHSD",
    arguments=dict.fromkeys("qkv", "BHSD"),
    outputs={"o": "BHSD"},
    choices={"D": (32, 64, 128)},
    dtypes=(FP16, BF16),
    cases=cases,
    expected=expected,
    pytorch=pytorch,
    bytes_moved=lambda shape, item: 4 * math.prod(shape) * item,
    flops=_flops,
    sweep=tuple((4, 16, length, 64) for length in (256, 512, 1024, 2048, 4096)),
    unit="TFLOP/s",
    lean_loads=_lean_loads,
    loads_hint="Each tile of queries reads k and v. How many are there, and how far must each go?",
    first_rules=FIRST_RULES,
    rules=RULES,
    technique=lambda shape: TECHNIQUE,
    takes_any_size=True,
)
