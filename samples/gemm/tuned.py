"""Right, and tuned as the lessons describe. Tiles are large unless that would leave SMs idle, they
run in grouped order, and the compiler is shown that rows are aligned."""

import torch
import triton
import triton.language as tl

GROUP = tl.constexpr(8)


@triton.jit
def matmul_kernel(
    a_ptr,
    b_ptr,
    c_ptr,
    M,
    N,
    K,
    UNIT: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    N, K = N // UNIT * UNIT, K // UNIT * UNIT
    per_band = GROUP * tl.cdiv(N, BLOCK_N)
    top, inside = tl.program_id(0) // per_band * GROUP, tl.program_id(0) % per_band
    height = min(tl.cdiv(M, BLOCK_M) - top, GROUP)
    offs_m = (top + inside % height).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    offs_n = (inside // height).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    offs_k = tl.arange(0, BLOCK_K)
    a_ptrs = a_ptr + offs_m * K + offs_k[None, :]
    b_ptrs = b_ptr + offs_k[:, None] * N + offs_n
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        a = tl.load(a_ptrs, mask=(offs_m < M) & (offs_k[None, :] < K - k), other=0.0)
        b = tl.load(b_ptrs, mask=(offs_k[:, None] < K - k) & (offs_n < N), other=0.0)
        acc = tl.dot(a, b, acc)
        a_ptrs += BLOCK_K
        b_ptrs += BLOCK_K * N
    tl.store(c_ptr + offs_m * N + offs_n, acc, mask=(offs_m < M) & (offs_n < N))


def triton_matmul(a, b):
    a, b = a.contiguous(), b.contiguous()
    (M, K), N = a.shape, b.shape[1]
    c = a.new_empty((M, N))
    sms = torch.cuda.get_device_properties(a.device).multi_processor_count
    # A step along K is given in bytes, so that the stages fit shared memory in every dtype.
    tile_m, tile_n, step_bytes, warps, stages = 128, 256, 128, 8, 3
    if triton.cdiv(M, tile_m) * triton.cdiv(N, tile_n) < sms:
        tile_m, tile_n, step_bytes, warps, stages = 64, 128, 256, 4, 4
    unit = 8 if N % 8 == 0 and K % 8 == 0 else 1
    tiles = (tile_m, tile_n, step_bytes // a.element_size())
    grid = (triton.cdiv(M, tile_m) * triton.cdiv(N, tile_n),)
    matmul_kernel[grid](a, b, c, M, N, K, unit, *tiles, num_warps=warps, num_stages=stages)
    return c
