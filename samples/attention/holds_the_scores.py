"""Right until the scores no longer fit: one kernel stores them all, and another reads them."""

import torch
import triton
import triton.language as tl


@triton.jit
def scores_kernel(q_ptr, k_ptr, s_ptr, S, D: tl.constexpr, TILE: tl.constexpr):
    head, dims = tl.program_id(2).to(tl.int64) * S, tl.arange(0, D)
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    cols = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    q = tl.load(q_ptr + (head + rows) * D + dims[None, :], mask=rows < S, other=0.0)
    k = tl.load(k_ptr + (head + cols) * D + dims[:, None], mask=cols < S, other=0.0)
    tl.store(s_ptr + (head + rows) * S + cols, tl.dot(q, k) / D**0.5, mask=(rows < S) & (cols < S))


@triton.jit
def mix_kernel(s_ptr, v_ptr, o_ptr, S, D: tl.constexpr, TILE: tl.constexpr):
    head, dims = tl.program_id(1).to(tl.int64) * S, tl.arange(0, D)[None, :]
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    top = tl.full((TILE, 1), -1e30, tl.float32)
    mass, mixed = tl.zeros((TILE, 1), tl.float32), tl.zeros((TILE, D), tl.float32)
    for first in range(0, tl.program_id(0) * TILE + 1, TILE):
        cols = first + tl.arange(0, TILE)[None, :]
        s = tl.load(s_ptr + (head + rows) * S + cols, mask=(rows < S) & (cols <= rows), other=-1e30)
        v = tl.load(v_ptr + (head + cols.T) * D + dims, mask=cols.T < S, other=0.0)
        new_top = tl.maximum(top, tl.max(s, 1, keep_dims=True))
        p, shrink, top = tl.exp(s - new_top), tl.exp(top - new_top), new_top
        mass = mass * shrink + tl.sum(p, 1, keep_dims=True)
        mixed = tl.dot(p.to(v.dtype), v, mixed * shrink)
    tl.store(o_ptr + (head + rows) * D + dims, mixed / mass, mask=rows < S)


def triton_attention(q, k, v):
    (B, H, S, D), tiles = q.shape, triton.cdiv(q.shape[2], 64)
    scores = torch.empty(B * H, S, S, device=q.device)
    o = q.new_empty(q.shape)
    scores_kernel[(tiles, tiles, B * H)](q.contiguous(), k.contiguous(), scores, S, D, 64)
    mix_kernel[(tiles, B * H)](scores, v.contiguous(), o, S, D, 64)
    return o
