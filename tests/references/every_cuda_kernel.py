"""Launch each CUDA kernel on ragged input and check it, for compute-sanitizer to watch."""

import torch

from autograder.problems import all_problems
from autograder.problems.case import EVERY_DTYPE
from autograder.problems.draw import Draw
from reference_cuda import cuda_add_rmsnorm
from reference_cuda.build import AMPERE, HOPPER
from reference_cuda.gemm import Kernel, multiply
from reference_cuda.library import arch
from reference_cuda.softmax import softmax


def check(problem_id, shape, dtype, function, *options):
    problem = all_problems()[problem_id]
    inputs = problem.plain(Draw(0, dtype, "cpu"), shape)
    arguments = [t.cuda().requires_grad_(bool(inputs.grads)) for t in inputs.arguments.values()]
    results = function(*arguments, *options)
    if inputs.grads:
        results += torch.autograd.grad(
            results, arguments, [g.cuda() for g in inputs.grads.values()]
        )
    names = [*problem.outputs, *(f"grad_{name}" for name in problem.arguments if inputs.grads)]
    named = dict(zip(names, results if inputs.grads else [results], strict=True))
    for piece in problem.expected(inputs):
        error = (named[piece.name].cpu()[piece.index] - piece.value).abs()
        assert (error <= piece.bound).all(), (problem_id, shape, dtype, options)


for dtype in EVERY_DTYPE:
    for width in (1, 13, 203, 1001, 5001, 31_001, 50_257, 65_001, 300_001):
        for has_clusters in {False, arch() == HOPPER}:
            for has_fast_memory in (False, True):
                check("softmax", (3, width), dtype, softmax, has_clusters, has_fast_memory)
    for shape in [(5, 3), (7, 1001), (2500, 40), (270, 4099), (3, 8191), (3, 16_383)]:
        check("custom_op", shape, dtype, cuda_add_rmsnorm)
    for kernel in Kernel:
        needs_hopper = kernel.value[0] == "gemm_wgmma"
        if needs_hopper and (arch() != HOPPER or dtype == torch.float32):
            continue
        if kernel.value[0] == "gemm_mma" and (arch() < AMPERE or dtype == torch.float32):
            continue
        if kernel == Kernel.WMMA and arch() < AMPERE and dtype != torch.float16:
            continue
        check("gemm", (131, 267, 603), dtype, multiply, kernel)
        if needs_hopper:  # More tiles than SMs, so that blocks go on to a second.
            check("gemm", (2305, 2049, 9), dtype, multiply, kernel)
print("launched every kernel")
