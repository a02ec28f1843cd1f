"""out = x.T, as a new contiguous tensor."""

import torch
import triton
import triton.language as tl


@triton.jit
def transpose_kernel(x_ptr, out_ptr, M, N, stride_xm, stride_xn, TILE: tl.constexpr):
    offs_m = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    offs_n = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    mask = (offs_m < M) & (offs_n < N)
    tile = tl.load(x_ptr + offs_m * stride_xm + offs_n * stride_xn, mask=mask)
    tl.store(out_ptr + offs_n * M + offs_m, tile, mask=mask)


def triton_transpose(x: torch.Tensor) -> torch.Tensor:
    M, N = x.shape
    out = x.new_empty((N, M))
    transpose_kernel[(triton.cdiv(M, 64), triton.cdiv(N, 64))](x, out, M, N, *x.stride(), TILE=64)
    return out
