"""List the elements of x in grouped order. Check it with `make exercise N=9`."""

import torch
import triton
import triton.language as tl


@triton.jit
def grouped_order_kernel(x_ptr, out_ptr, M, N, GROUP: tl.constexpr):
    # x is M x N and contiguous. Work out which element is this program's, and store it at
    # out_ptr + the program's id. Which band is the program in, and how tall is that band?
    tl.static_assert(False, "TODO: write grouped_order_kernel")


def triton_grouped_order(x: torch.Tensor) -> torch.Tensor:
    M, N = x.shape
    out = x.new_empty((M, N))
    grouped_order_kernel[(M * N,)](x, out, M, N, GROUP=4)
    return out
