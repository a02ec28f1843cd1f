"""Right. It scales q first and rounds it, masks with a large number, and tunes its tiles."""

import torch
import triton
import triton.language as tl


@triton.autotune(
    [
        triton.Config({"BLOCK_M": 128, "BLOCK_N": 64}, num_warps=8, num_stages=2),
        triton.Config({"BLOCK_M": 64, "BLOCK_N": 128}, num_warps=4, num_stages=1),
        triton.Config({"BLOCK_M": 64, "BLOCK_N": 32}, num_warps=4, num_stages=3),
    ],
    key=["N_CTX", "DIM"],
)
@triton.jit
def forward(Q, K, V, Out, N_CTX, DIM: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    base = tl.program_id(1).to(tl.int64) * N_CTX * DIM
    m = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    d = tl.arange(0, DIM)
    q = tl.load(Q + base + m[:, None] * DIM + d, mask=m[:, None] < N_CTX, other=0.0)
    q = (q * (1.44269504 / DIM**0.5)).to(Q.dtype.element_ty)
    m_i = tl.zeros([BLOCK_M], tl.float32) - float("inf")
    l_i = tl.zeros([BLOCK_M], tl.float32) + 1.0
    out = tl.zeros([BLOCK_M, DIM], tl.float32)
    for first in range(0, tl.minimum((tl.program_id(0) + 1) * BLOCK_M, N_CTX), BLOCK_N):
        n = first + tl.arange(0, BLOCK_N)
        kt = tl.load(K + base + n * DIM + d[:, None], mask=n[None, :] < N_CTX, other=0.0)
        qk = tl.dot(q, kt) + tl.where(m[:, None] >= n, 0, -1.0e6)
        m_ij = tl.maximum(m_i, tl.max(qk, 1))
        p = tl.math.exp2(qk - m_ij[:, None]).to(Q.dtype.element_ty)
        alpha = tl.math.exp2(m_i - m_ij)
        l_i, m_i = l_i * alpha + tl.sum(p.to(tl.float32), 1), m_ij
        v = tl.load(V + base + n[:, None] * DIM + d, mask=n[:, None] < N_CTX, other=0.0)
        out = tl.dot(p, v, out * alpha[:, None])
    tl.store(Out + base + m[:, None] * DIM + d, out / l_i[:, None], mask=m[:, None] < N_CTX)


def triton_attention(q, k, v):
    q, k, v = (tensor.contiguous() for tensor in (q, k, v))
    out = torch.empty_like(q)
    batch, heads, n_ctx, dim = q.shape

    def grid(meta):
        return (triton.cdiv(n_ctx, meta["BLOCK_M"]), batch * heads)

    forward[grid](q, k, v, out, n_ctx, dim)
    return out
