"""Right. It uses block pointers, and keeps its result divided at every step."""

import torch
import triton
import triton.language as tl


@triton.jit
def block_of(ptr, strides, S, first, D: tl.constexpr, BLOCK: tl.constexpr):
    ptr += tl.program_id(2) * strides[0] + tl.program_id(1) * strides[1]
    return tl.make_block_ptr(ptr, (S, D), (strides[2], strides[3]), (first, 0), (BLOCK, D), (1, 0))


@triton.jit
def flash(Q, K, V, Out, of_q, of_k, of_v, of_out, S, D: tl.constexpr, BLOCK: tl.constexpr):
    first = tl.program_id(0) * BLOCK
    q = tl.load(block_of(Q, of_q, S, first, D, BLOCK), boundary_check=(0,), padding_option="zero")
    keys, values = block_of(K, of_k, S, 0, D, BLOCK), block_of(V, of_v, S, 0, D, BLOCK)
    top = tl.full((BLOCK,), float("-inf"), tl.float32)
    mass = tl.zeros((BLOCK,), tl.float32)
    mean = tl.zeros((BLOCK, D), tl.float32)
    for start in range(0, first + BLOCK, BLOCK):
        s = tl.dot(q, tl.trans(tl.load(keys, boundary_check=(0,), padding_option="zero")))
        is_seen = start + tl.arange(0, BLOCK)[None, :] <= first + tl.arange(0, BLOCK)[:, None]
        s = tl.where(is_seen, s / D**0.5, float("-inf"))
        new_top = tl.maximum(top, tl.max(s, 1))
        p, earlier = tl.exp(s - new_top[:, None]), mass * tl.exp(top - new_top)
        top, mass = new_top, earlier + tl.sum(p, 1)
        v = tl.load(values, boundary_check=(0,), padding_option="zero")
        mean = mean * (earlier / mass)[:, None] + tl.dot((p / mass[:, None]).to(v.dtype), v)
        keys, values = tl.advance(keys, (BLOCK, 0)), tl.advance(values, (BLOCK, 0))
    tl.store(block_of(Out, of_out, S, first, D, BLOCK), mean.to(q.dtype), boundary_check=(0,))


def triton_attention(q, k, v):
    (B, H, S, D), out = q.shape, torch.empty_like(q)
    strides = [tensor.stride() for tensor in (q, k, v, out)]
    flash[(triton.cdiv(S, 64), H, B)](q, k, v, out, *strides, S, D, 64, num_stages=2)
    return out
