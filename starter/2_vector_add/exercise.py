"""out = (x - y)², element by element. Check it with `make exercise N=2`."""

import torch
import triton
import triton.language as tl


@triton.jit
def squared_difference_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    # Find this program's offsets, load x and y, and store the result. Mind the last block.
    tl.static_assert(False, "TODO: write squared_difference_kernel")


def triton_squared_difference(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    out, n = torch.empty_like(x), x.numel()
    squared_difference_kernel[(triton.cdiv(n, 1024),)](x, y, out, n, BLOCK=1024)
    return out
