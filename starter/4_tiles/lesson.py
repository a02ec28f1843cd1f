"""c = a @ b for a K of at most 32, with pointers and then with tensor descriptors."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

TILE, DEPTH = 64, 32


@triton.jit
def pointer_kernel(
    a_ptr,
    b_ptr,
    c_ptr,
    M,
    N,
    K,
    stride_am,
    stride_ak,
    stride_bk,
    stride_bn,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
):
    # The grid has two axes, and each program owns one TILE x TILE tile of c.
    offs_m = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]  # A column.
    offs_n = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]  # A row.
    offs_k = tl.arange(0, DEPTH)

    # Lanes past K enter the products, so they must hold zero.
    a_ptrs = a_ptr + offs_m * stride_am + offs_k[None, :] * stride_ak
    a = tl.load(a_ptrs, mask=(offs_m < M) & (offs_k[None, :] < K), other=0.0)
    b_ptrs = b_ptr + offs_k[:, None] * stride_bk + offs_n * stride_bn
    b = tl.load(b_ptrs, mask=(offs_k[:, None] < K) & (offs_n < N), other=0.0)

    # Each element that was loaded is used TILE times. That reuse is what makes a GEMM fast.
    tl.store(c_ptr + offs_m * N + offs_n, tl.dot(a, b), mask=(offs_m < M) & (offs_n < N))


@triton.jit
def descriptor_kernel(a_desc, b_desc, c_desc, TILE: tl.constexpr):
    m, n = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    c = tl.dot(a_desc.load([m, 0]), b_desc.load([0, n]))
    c_desc.store([m, n], c.to(c_desc.dtype))


def thin_matmul(a: torch.Tensor, b: torch.Tensor, with_descriptors: bool) -> torch.Tensor:
    (M, K), N = a.shape, b.shape[1]
    assert K <= DEPTH
    c = a.new_empty((M, N))
    grid = (triton.cdiv(M, TILE), triton.cdiv(N, TILE))
    if with_descriptors:
        tiles = [(a, [TILE, DEPTH]), (b, [DEPTH, TILE]), (c, [TILE, TILE])]
        descriptor_kernel[grid](*(TensorDescriptor.from_tensor(*each) for each in tiles), TILE)
    else:
        pointer_kernel[grid](a, b, c, M, N, K, *a.stride(), *b.stride(), TILE, DEPTH)
    return c


if __name__ == "__main__":
    a = torch.randn(100, 24, device="cuda", dtype=torch.float16)
    b = torch.randn(24, 136, device="cuda", dtype=torch.float16)
    for title, left, with_descriptors in [
        ("pointers", a, False),
        ("pointers, with a stored by columns", a.T.contiguous().T, False),
        ("descriptors", a, True),
    ]:
        right = (a.double() @ b.double()).half()
        torch.testing.assert_close(thin_matmul(left, b, with_descriptors), right)
        print(f"{title}: strides {left.stride()}, right")
