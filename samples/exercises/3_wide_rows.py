"""out[i] = log(sum(exp(x[i]))), reading each row once."""

import torch
import triton
import triton.language as tl


@triton.jit
def logsumexp_kernel(x_ptr, out_ptr, n_cols, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    largest, total = -float("inf"), 0.0
    for first in range(0, n_cols, BLOCK):
        cols = first + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + row * n_cols + cols, cols < n_cols, -float("inf")).to(tl.float32)
        risen = tl.maximum(largest, tl.max(x))
        total = total * tl.exp(largest - risen) + tl.sum(tl.exp(x - risen))
        largest = risen
    tl.store(out_ptr + row, largest + tl.log(total))


def triton_logsumexp(x: torch.Tensor) -> torch.Tensor:
    n_rows, n_cols = x.shape
    out = x.new_empty(n_rows)
    logsumexp_kernel[(n_rows,)](x.contiguous(), out, n_cols, BLOCK=1024)
    return out
