"""out = x where x > 0, and x / 8 elsewhere. Check it with `make exercise N=5`."""

# TODO: one of the two configurations gives a wrong result. Mend that, and delete this line.

import torch
import triton
import triton.language as tl


@triton.autotune(configs=[triton.Config({"BLOCK": size}) for size in (1024, 512)], key=["n"])
@triton.jit
def leaky_relu_kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offsets, mask=offsets < n)
    tl.store(out_ptr + offsets, tl.where(x > 0, x, x / 8), mask=offsets < n)


def triton_leaky_relu(x: torch.Tensor) -> torch.Tensor:
    out, n = torch.empty_like(x), x.numel()
    leaky_relu_kernel[(triton.cdiv(n, 1024),)](x, out, n)
    return out
