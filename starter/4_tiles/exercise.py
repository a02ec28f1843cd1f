"""out = x.T, as a new contiguous tensor. Check it with `make exercise N=4`."""

import torch
import triton
import triton.language as tl


@triton.jit
def transpose_kernel(x_ptr, out_ptr, M, N, stride_xm, stride_xn, TILE: tl.constexpr):
    # x is M x N with the strides given, and out is N x M. Load this program's tile of x, and
    # store each element where it belongs. No tl.trans is needed: addresses can do the turning.
    tl.static_assert(False, "TODO: write transpose_kernel")


def triton_transpose(x: torch.Tensor) -> torch.Tensor:
    M, N = x.shape
    out = x.new_empty((N, M))
    transpose_kernel[(triton.cdiv(M, 64), triton.cdiv(N, 64))](x, out, M, N, *x.stride(), TILE=64)
    return out
