"""Wrong. Each query also sees the key after its own."""

import triton
import triton.language as tl


@triton.jit
def attention_kernel(q_ptr, k_ptr, v_ptr, o_ptr, S, scale, D: tl.constexpr, TILE: tl.constexpr):
    head = tl.program_id(1) * S * D + tl.arange(0, D)[None, :]
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    q = tl.load(q_ptr + head + rows * D, mask=rows < S, other=0.0)
    best = tl.full((TILE, 1), -float("inf"), tl.float32)
    total, acc = tl.zeros((TILE, 1), tl.float32), tl.zeros((TILE, D), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        keys = start + tl.arange(0, TILE)[:, None]
        k = tl.load(k_ptr + head + keys * D, mask=keys < S, other=0.0)
        v = tl.load(v_ptr + head + keys * D, mask=keys < S, other=0.0)
        scores = tl.dot(q, k.T) * scale
        scores = tl.where(rows + 1 >= keys.T, scores, -float("inf"))
        new_best = tl.maximum(best, tl.max(scores, 1, keep_dims=True))
        weights, fade = tl.exp(scores - new_best), tl.exp(best - new_best)
        total = total * fade + tl.sum(weights, 1, keep_dims=True)
        acc = acc * fade + tl.dot(weights.to(v.dtype), v)
        best = new_best
    tl.store(o_ptr + head + rows * D, acc / total, mask=rows < S)


def triton_attention(q, k, v):
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    (B, H, S, D), o = q.shape, q.new_empty(q.shape)
    attention_kernel[(triton.cdiv(S, 64), B * H)](q, k, v, o, S, D**-0.5, D, TILE=64)
    return o
