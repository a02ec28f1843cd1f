"""Causal attention: tensor descriptors on Hopper, or else plain pointers.

In both, a program takes one tile of a head's queries and walks along the keys that they may see.
"""

import math

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from reference_triton.layout import aligned, cdiv, gpu

# The heads that are worked on together have this much of k and v, which stays in L2.
GROUP_BYTES = 16 << 20


@triton.jit
def head_and_first_query(n_heads, S, group, BLOCK: tl.constexpr):
    """Within a group of heads the last queries go first. They see the most keys, so the short
    programs are left to fill the gaps at the end."""
    tiles = tl.cdiv(S, BLOCK)
    first_head = tl.program_id(0) // (group * tiles) * group
    inside = tl.program_id(0) % (group * tiles)
    size = tl.minimum(n_heads - first_head, group)
    return first_head + inside % size, (tiles - 1 - inside // size) * BLOCK


@triton.jit
def weigh(scores, acc, best, total, scale, dtype: tl.constexpr):
    """A tile's weights, and each query's weighted values, best score and sum of weights, all
    brought up to date but for the product of these weights with their values."""
    new_best = tl.maximum(best, tl.max(scores, 1) * scale)
    weights = tl.exp2(scores * scale - new_best[:, None])  # One multiply-add, and one exp2.
    fade = tl.exp2(best - new_best)
    total = total * fade + tl.sum(weights, 1)
    return weights.to(dtype), acc * fade[:, None], new_best, total


@triton.jit
def add_tile(scores, v, acc, best, total, scale):
    weights, acc, best, total = weigh(scores, acc, best, total, scale, v.dtype)
    return tl.dot(weights, v, acc), best, total


@triton.jit
def causal(scores, first_query, first_key):
    """Only the tiles on the diagonal need this mask."""
    queries = first_query + tl.arange(0, scores.shape[0])
    keys = first_key + tl.arange(0, scores.shape[1])
    return tl.where(keys[None, :] <= queries[:, None], scores, -float("inf"))


@triton.jit(do_not_specialize=["n_heads", "S", "group"])
def pointer_kernel(
    q_ptr, k_ptr, v_ptr, o_ptr, n_heads, S, group, scale, D: tl.constexpr, BLOCK: tl.constexpr
):
    head, first_query = head_and_first_query(n_heads, S, group, BLOCK)
    rows, first_row = tl.arange(0, BLOCK)[:, None], head.to(tl.int64) * S
    tile = rows * D + tl.arange(0, D)[None, :]
    diagonal, is_real = (first_row + first_query) * D + tile, rows < S - first_query
    q = tl.load(q_ptr + diagonal, mask=is_real, other=0.0)
    best = tl.full((BLOCK,), -float("inf"), tl.float32)
    total, acc = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK, D), tl.float32)
    # With the diagonal first, its masks hold no registers during the loop.
    k = tl.load(k_ptr + diagonal, mask=is_real, other=0.0)
    v = tl.load(v_ptr + diagonal, mask=is_real, other=0.0)
    acc, best, total = add_tile(causal(tl.dot(q, k.T), 0, 0), v, acc, best, total, scale)
    for start in range(0, first_query, BLOCK):
        offsets = (first_row + start) * D + tile
        k, v = tl.load(k_ptr + offsets), tl.load(v_ptr + offsets)
        acc, best, total = add_tile(tl.dot(q, k.T), v, acc, best, total, scale)
    tl.store(o_ptr + diagonal, acc * (1 / total)[:, None], mask=is_real)


@triton.jit
def load_tile(desc, head, start):
    """A descriptor gives zeros past the end of a head."""
    return desc.load([head, start, 0]).reshape(desc.block_shape[1], desc.block_shape[2])


@triton.jit(do_not_specialize=["n_heads", "S", "group"])
def descriptor_kernel(q_desc, k_desc, v_desc, o_desc, n_heads, S, group, scale):
    """Each turn starts with the softmax of scores that the turn before made. That needs no load,
    so two stages hide the loads, and leave shared memory for several programs on an SM. The tensor
    cores then work for one program while another does its softmax."""
    QUERIES: tl.constexpr = q_desc.block_shape[1]
    KEYS: tl.constexpr = k_desc.block_shape[1]
    D: tl.constexpr = q_desc.block_shape[2]
    head, first_query = head_and_first_query(n_heads, S, group, QUERIES)
    q = load_tile(q_desc, head, first_query)
    best = tl.full((QUERIES,), -float("inf"), tl.float32)
    total, acc = tl.zeros((QUERIES,), tl.float32), tl.zeros((QUERIES, D), tl.float32)
    last = (first_query + QUERIES - 1) // KEYS * KEYS
    scores = tl.dot(q, load_tile(k_desc, head, 0).T)
    for start in range(0, last, KEYS):
        if QUERIES > KEYS and start >= first_query:  # The diagonal crosses more than the last tile.
            scores = causal(scores, first_query, start)
        weights, acc, best, total = weigh(scores, acc, best, total, scale, q.dtype)
        scores = tl.dot(q, load_tile(k_desc, head, start + KEYS).T)
        acc = tl.dot(weights, load_tile(v_desc, head, start), acc)
    scores = causal(scores, first_query, last)
    acc, best, total = add_tile(scores, load_tile(v_desc, head, last), acc, best, total, scale)
    o = (acc * (1 / total)[:, None]).to(q.dtype)
    o_desc.store([head, first_query, 0], o.reshape(1, QUERIES, D))


def triton_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    B, H, S, D = q.shape
    tensors = (aligned(q), aligned(k), aligned(v), o := q.new_empty(q.shape))
    group = min(max(GROUP_BYTES // (2 * S * D * q.element_size()), 1), B * H)
    scalars = (B * H, S, group, math.log2(math.e) / math.sqrt(D))  # The scale suits exp2.
    if gpu().major == 9:
        # An SM has room for two programs of the first kind, or three of the second.
        queries, keys, registers = (128, 64, 255) if D == 128 else (64, 128, 168)
        descriptors = (
            TensorDescriptor(tensor, [B * H, S, D], [S * D, D, 1], [1, rows, D])
            for tensor, rows in zip(tensors, (queries, keys, keys, queries), strict=True)
        )
        grid = (B * H * cdiv(S, queries),)
        descriptor_kernel[grid](*descriptors, *scalars, num_stages=2, maxnreg=registers)
    else:  # With no copy engine, Triton would load a descriptor's elements one at a time.
        # Triton uses no tensor cores on Turing, so large tiles only spill.
        block, warps = (32, 8) if gpu().major < 8 else (64, 4)
        grid = (B * H * cdiv(S, block),)
        pointer_kernel[grid](*tensors, *scalars, D, block, num_warps=warps, num_stages=2)
    return o
