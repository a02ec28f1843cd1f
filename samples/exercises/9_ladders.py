"""List the elements of x in grouped order."""

import torch
import triton
import triton.language as tl


@triton.jit
def grouped_order_kernel(x_ptr, out_ptr, M, N, GROUP: tl.constexpr):
    pid = tl.program_id(0)
    top, inside = pid // (GROUP * N) * GROUP, pid % (GROUP * N)
    height = tl.minimum(M - top, GROUP)
    row, col = top + inside % height, inside // height
    tl.store(out_ptr + pid, tl.load(x_ptr + row * N + col))


def triton_grouped_order(x: torch.Tensor) -> torch.Tensor:
    M, N = x.shape
    out = x.new_empty((M, N))
    grouped_order_kernel[(M * N,)](x, out, M, N, GROUP=4)
    return out
