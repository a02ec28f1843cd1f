"""Right. It follows every stride, works in base 2, and masks only the tiles on the diagonal."""

import triton
import triton.language as tl


@triton.jit
def attend(q, k_ptrs, v_ptrs, offs_m, offs_n, S, acc, best, total, scale, MASKED: tl.constexpr):
    if MASKED:
        k = tl.load(k_ptrs, mask=offs_n[:, None] < S, other=0.0)
        v = tl.load(v_ptrs, mask=offs_n[:, None] < S, other=0.0)
        scores = tl.where(offs_n[None, :] <= offs_m, tl.dot(q, k.T), -float("inf"))
    else:
        scores, v = tl.dot(q, tl.load(k_ptrs).T), tl.load(v_ptrs)
    new_best = tl.maximum(best, tl.max(scores, 1) * scale)
    weights, fade = tl.exp2(scores * scale - new_best[:, None]), tl.exp2(best - new_best)
    acc = tl.dot(weights.to(v.dtype), v, acc * fade[:, None])
    return acc, new_best, total * fade + tl.sum(weights, 1)


@triton.jit
def attention_kernel(
    q_ptr, k_ptr, v_ptr, o_ptr, sq, sk, sv, H, S, scale, D: tl.constexpr, TILE: tl.constexpr
):
    tiles = tl.cdiv(S, TILE)
    pair = (tl.program_id(0) // tiles).to(tl.int64)
    batch, head, first = pair // H, pair % H, (tiles - 1 - tl.program_id(0) % tiles) * TILE
    lanes, offs_d = tl.arange(0, TILE), tl.arange(0, D)[None, :]
    offs_m = first + lanes[:, None]
    q_ptrs = q_ptr + batch * sq[0] + head * sq[1] + offs_m * sq[2] + offs_d * sq[3]
    k_ptrs = k_ptr + batch * sk[0] + head * sk[1] + lanes[:, None] * sk[2] + offs_d * sk[3]
    v_ptrs = v_ptr + batch * sv[0] + head * sv[1] + lanes[:, None] * sv[2] + offs_d * sv[3]
    q = tl.load(q_ptrs, mask=offs_m < S, other=0.0)
    acc, total = tl.zeros((TILE, D), tl.float32), tl.zeros((TILE,), tl.float32)
    best = total - float("inf")
    for _ in range(0, first, TILE):
        acc, best, total = attend(
            q, k_ptrs, v_ptrs, offs_m, lanes, S, acc, best, total, scale, False
        )
        k_ptrs += TILE * sk[2]
        v_ptrs += TILE * sv[2]
    acc, best, total = attend(
        q, k_ptrs, v_ptrs, offs_m, first + lanes, S, acc, best, total, scale, True
    )
    tl.store(o_ptr + (pair * S + offs_m) * D + offs_d, acc / total[:, None], mask=offs_m < S)


def triton_attention(q, k, v):
    (B, H, S, D), o = q.shape, q.new_empty(q.shape)
    strides, grid = (q.stride(), k.stride(), v.stride()), (B * H * triton.cdiv(S, 64),)
    attention_kernel[grid](q, k, v, o, *strides, H, S, 1.44269504 / D**0.5, D, 64)
    return o
