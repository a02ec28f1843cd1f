"""The shapes that the references are measured on, and who competes on each."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import reference_cuda
import reference_triton
from autograder.problems import all_problems
from autograder.problems.case import BF16, FP16, FP32, Inputs
from autograder.problems.draw import Draw, Shape
from reference_cuda.build import AMPERE, HOPPER
from reference_cuda.gemm import Kernel, choose, multiply
from reference_cuda.library import arch
from reference_cuda.softmax import memory_is_fast, softmax

WIDTHS = (256, 1000, 1024, 4096, 32768, 50257, 131072)
LARGE_GEMMS = ((2048,) * 3, (4096,) * 3, (8192,) * 3, (4096, 14336, 4096))
AWKWARD_GEMMS = ((128, 8192, 8192), (4000, 4040, 4104), (4095, 4097, 4099))
ATTENTIONS = ((4, 16, 4096, 128), (1, 16, 16384, 128), (4, 32, 4096, 64))


@dataclass(frozen=True)
class Workload:
    # softmax, softmax-wide, gemm, gemm-awkward, norm-forward, norm-backward or attention.
    family: str
    problem_id: str
    shape: Shape
    dtype: torch.dtype


def workloads() -> Iterator[Workload]:
    for dtype in (FP16, FP32):
        for width in WIDTHS:
            rows = -(-(256 << 20) // (width * dtype.itemsize))
            yield Workload("softmax", "softmax", (rows, width), dtype)
    yield Workload("softmax-wide", "softmax", (16, 1 << 22), FP16)
    for dtype in (FP16, BF16):
        yield from (Workload("gemm", "gemm", shape, dtype) for shape in LARGE_GEMMS)
    yield from (Workload("gemm-awkward", "gemm", shape, FP16) for shape in AWKWARD_GEMMS)
    # Autograd can spend a millisecond of the host's time on a backward pass.
    for family, elements in [("norm-forward", 1 << 28), ("norm-backward", 1 << 30)]:
        for width in (1024, 4096, 8192):
            yield Workload(family, "custom_op", (elements // width, width), BF16)
    yield from (Workload("attention", "attention", shape, BF16) for shape in ATTENTIONS)


def contenders(work: Workload, compiles: bool) -> dict[str, Callable[[], Any]]:
    """Each one checked against the oracle. "baseline" is a device copy, cuBLAS or cuDNN."""
    problem = all_problems()[work.problem_id]
    inputs = problem.plain(Draw(0, work.dtype, "cuda"), work.shape)
    if work.family != "norm-backward":
        inputs = Inputs(inputs.arguments)
    ours = {"triton": getattr(reference_triton, problem.function)}
    if cuda := getattr(reference_cuda, f"cuda_{problem.name}", None):
        ours |= {"cuda": cuda} | _steps(work)
    calls = {name: _bound(function, inputs) for name, function in ours.items()}
    for name, call in calls.items():
        _check(name, work, inputs, call())

    if work.problem_id == "gemm":
        return calls | {"baseline": _bound(problem.pytorch, inputs)}
    if work.problem_id == "attention":
        return calls | {"baseline": _bound(_cudnn_attention, inputs)}
    calls["pytorch"] = _bound(problem.pytorch, inputs)
    if compiles:
        torch.compiler.reset()
        # The benchmark runs one backward pass many times, so its saved tensors must survive.
        torch._functorch.config.donated_buffer = False
        calls["compiled"] = _bound(torch.compile(problem.pytorch, dynamic=False), inputs)
    # A softmax reads one matrix and writes one. Each pass of the norm moves four in all.
    x = inputs.arguments["x"]
    source = x.repeat(1 if work.problem_id == "softmax" else 2, 1)
    return calls | {"baseline": functools.partial(torch.empty_like(source).copy_, source)}


def _cudnn_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """The grader's baseline falls back on other kernels. A share of cuDNN must not."""
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def _steps(work: Workload) -> dict[str, Callable[..., Any]]:
    """The plainer CUDA kernels, to show what each of Hopper's features buys."""
    if arch() != HOPPER or work.problem_id == "custom_op":
        return {}
    if work.problem_id == "softmax":
        is_fast = memory_is_fast()
        return {"portable": lambda x: softmax(x, has_clusters=False, has_fast_memory=is_fast)}
    ampere = choose(AMPERE, work.dtype, *work.shape[:2])
    kernels = {"portable": Kernel.WMMA, "ampere": ampere, "no-clusters": Kernel.WIDE}
    if work.shape == (4096,) * 3:
        kernels["no-tensor-cores"] = Kernel.FMA
    return {name: functools.partial(multiply, kernel=kernel) for name, kernel in kernels.items()}


def _bound(function: Callable[..., Any], inputs: Inputs) -> Callable[[], Any]:
    if not inputs.grads:
        return functools.partial(function, *inputs.arguments.values())
    arguments = [tensor.detach().requires_grad_() for tensor in inputs.arguments.values()]
    outputs, incoming = function(*arguments), list(inputs.grads.values())
    return lambda: torch.autograd.grad(outputs, arguments, incoming, retain_graph=True)


def _check(name: str, work: Workload, inputs: Inputs, returned: Any) -> None:
    problem = all_problems()[work.problem_id]
    names = [f"grad_{n}" for n in problem.arguments] if inputs.grads else problem.outputs
    results = dict(zip(names, returned if isinstance(returned, tuple) else [returned], strict=True))
    for piece in problem.expected(inputs):
        if piece.name in results:
            error = (results[piece.name][piece.index] - piece.value).abs()
            if not (error <= piece.bound).all():
                raise SystemExit(f"{name} is wrong in {piece.name} on {work}")
