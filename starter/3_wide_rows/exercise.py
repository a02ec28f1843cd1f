"""out[i] = log(sum(exp(x[i]))), reading each row once. Check it with `make exercise N=3`."""

import torch
import triton
import triton.language as tl


@triton.jit
def logsumexp_kernel(x_ptr, out_ptr, n_cols, BLOCK: tl.constexpr):
    # Walk along the row, carrying the maximum so far and the sum of exp(x - that maximum).
    # The answer is then maximum + log(sum).
    tl.static_assert(False, "TODO: write logsumexp_kernel")


def triton_logsumexp(x: torch.Tensor) -> torch.Tensor:
    n_rows, n_cols = x.shape
    out = x.new_empty(n_rows)
    logsumexp_kernel[(n_rows,)](x.contiguous(), out, n_cols, BLOCK=1024)
    return out
