"""Right. The top of lesson 9's ladder: large tiles in grouped order, three stages, descriptors and
persistent programs."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

GROUP = tl.constexpr(8)
TILE_M, TILE_N, STEP_BYTES = 128, 256, 128


@triton.jit
def matmul_kernel(a_desc, b_desc, c_desc, M, N, K):
    BLOCK_M: tl.constexpr = a_desc.block_shape[0]
    BLOCK_K: tl.constexpr = a_desc.block_shape[1]
    BLOCK_N: tl.constexpr = b_desc.block_shape[1]
    tiles_m, tiles_n = tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N)
    for tile in tl.range(tl.program_id(0), tiles_m * tiles_n, tl.num_programs(0), flatten=True):
        top, inside = tile // (GROUP * tiles_n) * GROUP, tile % (GROUP * tiles_n)
        height = tl.minimum(tiles_m - top, GROUP)
        m, n = (top + inside % height) * BLOCK_M, inside // height * BLOCK_N
        acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in range(0, K, BLOCK_K):
            acc = tl.dot(a_desc.load([m, k]), b_desc.load([k, n]), acc)
        c_desc.store([m, n], acc.to(c_desc.dtype))


def described(x, block):
    if x.stride(1) != 1 or x.stride(0) % 16 or x.data_ptr() % 16:
        x = with_aligned_rows(x, *x.shape).copy_(x)
    return TensorDescriptor.from_tensor(x, block)


def with_aligned_rows(like, rows, cols):
    return like.new_empty((rows, triton.cdiv(cols, 16) * 16))[:, :cols]


def triton_matmul(a, b):
    (M, K), N = a.shape, b.shape[1]
    c = with_aligned_rows(a, M, N)
    # A tile of c waits in shared memory too, so in fp32 it is half as wide.
    step, tile_n = STEP_BYTES // a.element_size(), TILE_N * 2 // a.element_size()
    blocks = [(a, [TILE_M, step]), (b, [step, tile_n]), (c, [TILE_M, tile_n])]
    tiles = triton.cdiv(M, TILE_M) * triton.cdiv(N, tile_n)
    sms = torch.cuda.get_device_properties(a.device).multi_processor_count
    descriptors = [described(*each) for each in blocks]
    matmul_kernel[(min(tiles, sms),)](*descriptors, M, N, K, num_warps=8, num_stages=3)
    return c
