"""GEMM: tensor descriptors and one program for each SM on Hopper, or else plain pointers."""

import math

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from reference_triton.layout import aligned, cdiv, gpu
from reference_triton.padding import LINE_BYTES, copy, empty_with_aligned_rows, with_aligned_rows

GROUP = tl.constexpr(8)


@triton.jit
def grouped_tile(index, tiles_m, tiles_n):
    """Walk down GROUP rows of tiles before moving right, so that neighbours share data in L2."""
    first_m = index // (GROUP * tiles_n) * GROUP
    inside = index % (GROUP * tiles_n)
    height = tl.minimum(tiles_m - first_m, GROUP)
    return first_m + inside % height, inside // height


@triton.jit
def pointer_kernel(
    a_ptr,
    b_ptr,
    c_ptr,
    M,
    N,
    K,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    pid_m, pid_n = grouped_tile(tl.program_id(0), tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N))
    offs_m = pid_m.to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    offs_n = pid_n.to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    offs_k = tl.arange(0, BLOCK_K)
    a_ptrs = a_ptr + offs_m * K + offs_k[None, :]
    b_ptrs = b_ptr + offs_k[:, None].to(tl.int64) * N + offs_n
    acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for k in range(0, K, BLOCK_K):
        a = tl.load(a_ptrs, mask=(offs_m < M) & (offs_k[None, :] < K - k), other=0.0)
        b = tl.load(b_ptrs, mask=(offs_k[:, None] < K - k) & (offs_n < N), other=0.0)
        acc = tl.dot(a, b, acc)
        a_ptrs += BLOCK_K
        b_ptrs += tl.cast(N, tl.int64) * BLOCK_K
    tl.store(c_ptr + offs_m * N + offs_n, acc, mask=(offs_m < M) & (offs_n < N))


@triton.jit
def descriptor_kernel(a_desc, b_desc, c_desc, M, N, K):
    BLOCK_M: tl.constexpr = a_desc.block_shape[0]
    BLOCK_K: tl.constexpr = a_desc.block_shape[1]
    BLOCK_N: tl.constexpr = b_desc.block_shape[1]
    tiles_m, tiles_n, steps = tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N), tl.cdiv(K, BLOCK_K)
    # Flattening lets the next tile's first loads overlap this tile's stores.
    for tile in tl.range(tl.program_id(0), tiles_m * tiles_n, tl.num_programs(0), flatten=True):
        pid_m, pid_n = grouped_tile(tile, tiles_m, tiles_n)
        # Every other tile walks back along K, and so starts with what the last one left in L2.
        is_backwards = tile // tl.num_programs(0) % 2 == 1
        acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for step in range(steps):
            k = tl.where(is_backwards, steps - 1 - step, step) * BLOCK_K
            a = a_desc.load([pid_m * BLOCK_M, k])
            b = b_desc.load([k, pid_n * BLOCK_N])
            acc = tl.dot(a, b, acc)
        # Storing in halves frees enough shared memory for another stage.
        halves = acc.to(c_desc.dtype).reshape(BLOCK_M, 2, BLOCK_N // 2).permute(0, 2, 1)
        left, right = halves.split()
        c_desc.store([pid_m * BLOCK_M, pid_n * BLOCK_N], left)
        c_desc.store([pid_m * BLOCK_M, pid_n * BLOCK_N + BLOCK_N // 2], right)


@triton.jit
def interleaved_kernel(a_desc, b_desc, c_desc, M, N, K, PERIOD: tl.constexpr):
    """For rows that straddle L2's 128-byte lines, where each load costs two requests.

    Rows of a that are PERIOD apart start at the same place in a line. A tile made of such rows can
    begin its walk along K early, on a line, since descriptors give zeros before index 0. That
    cannot be done for b as well, so the tiles are tall, and b is only a third of the loads.
    The tensor cores are fastest on wide tiles, so each tile is computed as its transpose.
    """
    BLOCK_M: tl.constexpr = a_desc.block_shape[0]
    BLOCK_K: tl.constexpr = a_desc.block_shape[2]
    BLOCK_N: tl.constexpr = b_desc.block_shape[1]
    HALF: tl.constexpr = BLOCK_M // 2
    tiles_m, tiles_n = tl.cdiv(M, PERIOD * BLOCK_M) * PERIOD, tl.cdiv(N, BLOCK_N)
    steps = tl.cdiv(K + BLOCK_K - BLOCK_K // PERIOD, BLOCK_K)  # Enough for the earliest start.
    for tile in tl.range(tl.program_id(0), tiles_m * tiles_n, tl.num_programs(0), flatten=True):
        # The order is transposed too. It is much slower if neighbours share b instead of a.
        pid_n, pid_m = grouped_tile(tile, tiles_n, tiles_m)
        row, phase, col = pid_m // PERIOD * BLOCK_M, pid_m % PERIOD, pid_n * BLOCK_N
        early = phase * (K % BLOCK_K) % BLOCK_K
        acc = tl.zeros((BLOCK_N, BLOCK_M), tl.float32)
        for step in range(steps):
            a = a_desc.load([row, phase, step * BLOCK_K - early]).reshape(BLOCK_M, BLOCK_K)
            b = b_desc.load([step * BLOCK_K - early, col])
            acc = tl.dot(b.T, a.T, acc)
        upper, lower = acc.to(c_desc.dtype).reshape(BLOCK_N, 2, HALF).permute(0, 2, 1).split()
        c_desc.store([row, phase, col], upper.T.reshape(HALF, 1, BLOCK_N))
        c_desc.store([row + HALF, phase, col], lower.T.reshape(HALF, 1, BLOCK_N))


def triton_matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    (M, K), N = a.shape, b.shape[1]
    if gpu().major < 8:  # Triton uses no tensor cores on Turing, so large tiles only spill.
        return _with_pointers(a, b, (64, 64), warps=4, stages=2)
    if gpu().major != 9 or a.element_size() == 4:
        return _with_pointers(a, b, (128, 128), warps=4, stages=4)

    wide_tiles, sms = cdiv(M, 128) * cdiv(N, 256), gpu().multi_processor_count
    if wide_tiles > sms or N % 16 or K % 16:
        line = LINE_BYTES // a.element_size()
        period = line // math.gcd(K, line)
        tall_tiles = cdiv(M, period * 256) * period * cdiv(N, 128)
        can_interleave = N % 8 == 0 and K % 8 == 0 and M % period == 0
        # It pays when the rows of b straddle lines, unless it takes another round of tiles.
        if can_interleave and N % line and cdiv(tall_tiles, sms) <= cdiv(wide_tiles, sms):
            return _interleaved(a, b, period, _programs(tall_tiles, sms))
        return _with_descriptors(a, b, _programs(wide_tiles, sms))
    # One round of tiles can be over sooner than Python builds three descriptors.
    if 2 * wide_tiles > sms:
        return _with_pointers(a, b, (128, 256), warps=8, stages=3, step_bytes=128)
    return _with_pointers(a, b, (64, 128), warps=4, stages=8, step_bytes=128)


def _programs(tiles: int, sms: int) -> int:
    """The fewest that need no extra round: an idle SM leaves power to the others."""
    return cdiv(tiles, cdiv(tiles, sms))


def _with_pointers(
    a: torch.Tensor,
    b: torch.Tensor,
    tile: tuple[int, int],
    warps: int,
    stages: int,
    step_bytes: int = 64,
) -> torch.Tensor:
    (M, K), N = a.shape, b.shape[1]
    c = a.new_empty((M, N))
    sizes = (M, N, K, *tile, step_bytes // a.element_size())
    grid = (cdiv(M, tile[0]) * cdiv(N, tile[1]),)
    pointer_kernel[grid](aligned(a), aligned(b), c, *sizes, num_warps=warps, num_stages=stages)
    return c


def _with_descriptors(a: torch.Tensor, b: torch.Tensor, programs: int) -> torch.Tensor:
    (M, K), N = a.shape, b.shape[1]
    # A descriptor needs rows on 16-byte boundaries. Every program reads whole tiles of b by itself,
    # and if those straddle 32-byte sectors that costs more than copying b does.
    a, b = with_aligned_rows(a, 16), with_aligned_rows(b, 32)
    c = empty_with_aligned_rows(a, M, N, 16)
    descriptor_kernel[(programs,)](
        TensorDescriptor.from_tensor(a, [128, 64]),
        TensorDescriptor.from_tensor(b, [64, 256]),
        TensorDescriptor.from_tensor(c, [128, 128]),
        *(M, N, K),
        num_warps=8,
        num_stages=4,
    )
    return c if c.is_contiguous() else copy(c, c.new_empty(c.shape))


def _interleaved(a: torch.Tensor, b: torch.Tensor, period: int, programs: int) -> torch.Tensor:
    (M, K), N = a.shape, b.shape[1]
    c = a.new_empty((M, N))
    interleaved_kernel[(programs,)](
        TensorDescriptor.from_tensor(aligned(a).view(-1, period, K), [256, 1, 64]),
        TensorDescriptor.from_tensor(aligned(b), [64, 128]),
        TensorDescriptor.from_tensor(c.view(-1, period, N), [128, 1, 128]),
        *(M, N, K, period),
        num_warps=8,
        num_stages=4,
    )
    return c
