"""Right. One kernel finds each row's log-sum-exp, and another uses it. Both multiply in fp32."""

import torch
import triton
import triton.language as tl


@triton.jit
def tile_of(ptr, first, S, D: tl.constexpr, TILE: tl.constexpr):
    tokens = first + tl.arange(0, TILE)[:, None]
    offsets = (tl.program_id(1) * S + tokens) * D + tl.arange(0, D)[None, :]
    return tl.load(ptr + offsets, mask=tokens < S, other=0.0).to(tl.float32)


@triton.jit
def scores_of(q, k_ptr, first_key, S, D: tl.constexpr, TILE: tl.constexpr):
    ahead = tl.program_id(0) * TILE - first_key + tl.arange(0, TILE)[:, None] - tl.arange(0, TILE)
    scores = tl.dot(q, tl.trans(tile_of(k_ptr, first_key, S, D, TILE)))
    return tl.where(ahead >= 0, scores, -float("inf"))


@triton.jit
def measure(q_ptr, k_ptr, lse_ptr, S, D: tl.constexpr, TILE: tl.constexpr):
    first = tl.program_id(0) * TILE
    q = tile_of(q_ptr, first, S, D, TILE) / D**0.5
    lse = tl.full((TILE,), -float("inf"), tl.float32)
    for first_key in range(0, first + 1, TILE):
        scores = scores_of(q, k_ptr, first_key, S, D, TILE)
        top = tl.maximum(lse, tl.max(scores, axis=1))
        lse = top + tl.log(tl.exp(lse - top) + tl.sum(tl.exp(scores - top[:, None]), axis=1))
    queries = first + tl.arange(0, TILE)
    tl.store(lse_ptr + tl.program_id(1) * S + queries, lse, mask=queries < S)


@triton.jit
def mix(q_ptr, k_ptr, v_ptr, lse_ptr, o_ptr, S, D: tl.constexpr, TILE: tl.constexpr):
    first = tl.program_id(0) * TILE
    queries = first + tl.arange(0, TILE)[:, None]
    q = tile_of(q_ptr, first, S, D, TILE) / D**0.5
    lse = tl.load(lse_ptr + tl.program_id(1) * S + queries, mask=queries < S, other=0.0)
    o = tl.zeros((TILE, D), tl.float32)
    for first_key in range(0, first + 1, TILE):
        weights = tl.exp(scores_of(q, k_ptr, first_key, S, D, TILE) - lse)
        o += tl.dot(weights, tile_of(v_ptr, first_key, S, D, TILE))
    offsets = (tl.program_id(1) * S + queries) * D + tl.arange(0, D)[None, :]
    tl.store(o_ptr + offsets, o, mask=queries < S)


def triton_attention(q, k, v):
    B, H, S, D = q.shape
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    o, lse = torch.empty_like(q), torch.empty(B, H, S, device=q.device)
    grid = (triton.cdiv(S, 64), B * H)
    measure[grid](q, k, lse, S, D, 64, num_stages=1)
    mix[grid](q, k, v, lse, o, S, D, 64, num_stages=1)
    return o
