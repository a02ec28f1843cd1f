"""out = (x - y)², element by element."""

import torch
import triton
import triton.language as tl


@triton.jit
def squared_difference_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    gap = tl.load(x_ptr + offsets, mask=mask) - tl.load(y_ptr + offsets, mask=mask)
    tl.store(out_ptr + offsets, gap * gap, mask=mask)


def triton_squared_difference(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    out, n = torch.empty_like(x), x.numel()
    squared_difference_kernel[(triton.cdiv(n, 1024),)](x, y, out, n, BLOCK=1024)
    return out
