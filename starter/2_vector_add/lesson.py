"""Vector addition: a kernel, the wrapper that launches it, and a check."""

import torch
import triton
import triton.language as tl


@triton.jit
def add_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask)
    y = tl.load(y_ptr + offsets, mask=mask)
    tl.store(out_ptr + offsets, x + y, mask=mask)  # A store rounds to the pointer's dtype.


def add(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    x, y = x.contiguous(), y.contiguous()  # The kernel takes neighbours to be one element apart.
    out, n = torch.empty_like(x), x.numel()  # A kernel returns nothing, so the wrapper allocates.
    add_kernel[(triton.cdiv(n, 1024),)](x, y, out, n, BLOCK=1024)
    return out


if __name__ == "__main__":
    # Always test a size that the block does not divide. Only that one needs the mask.
    for n in (4096, 5003, 1):
        x, y = torch.randn(n, device="cuda"), torch.randn(n, device="cuda")
        torch.testing.assert_close(add(x, y), x + y)
        print(f"n = {n}: {triton.cdiv(n, 1024)} programs, {-n % 1024} masked lanes, right")
