"""Right. The starter's stub filled in, with its blocks and warps left as they are."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(x_ptr, y_ptr, n_cols, stride_xm, stride_xn, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    x_ptr += row * stride_xm
    y_ptr += row * n_cols
    top, total = -3.0e38, 0.0
    for start in range(0, n_cols, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + cols * stride_xn, mask=cols < n_cols, other=-float("inf"))
        new_top = tl.maximum(top, tl.max(x))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(x.to(tl.float32) - new_top))
        top = new_top
    for start in range(0, n_cols, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + cols * stride_xn, mask=cols < n_cols)
        tl.store(y_ptr + cols, tl.exp(x.to(tl.float32) - top) / total, mask=cols < n_cols)


def triton_softmax(x):
    n_rows, n_cols = x.shape
    y = torch.empty((n_rows, n_cols), dtype=x.dtype, device=x.device)
    block = min(triton.next_power_of_2(n_cols), 8192)
    softmax_kernel[(n_rows,)](x, y, n_cols, *x.stride(), BLOCK=block, num_warps=4)
    return y
