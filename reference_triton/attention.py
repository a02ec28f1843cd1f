"""Causal attention: tensor descriptors and overlapped steps on Hopper, or else plain pointers.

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
def head_and_first_query(n_heads, S, group, BLOCK_M: tl.constexpr):
    """Within a group of heads the last queries go first. They see the most keys, so the short
    programs are left to fill the gaps at the end."""
    tiles = tl.cdiv(S, BLOCK_M)
    first_head = tl.program_id(0) // (group * tiles) * group
    inside = tl.program_id(0) % (group * tiles)
    size = tl.minimum(n_heads - first_head, group)
    return first_head + inside % size, (tiles - 1 - inside // size) * BLOCK_M


@triton.jit
def softmax_step(scores, best, total, scale):
    """Returns a tile's weights, the factor for what was summed before, and the new statistics."""
    new_best = tl.maximum(best, tl.max(scores, 1) * scale)
    weights = tl.exp2(scores * scale - new_best[:, None])  # One multiply-add, and one exp2.
    fade = tl.exp2(best - new_best)
    return weights, fade, new_best, total * fade + tl.sum(weights, 1)


@triton.jit(do_not_specialize=["n_heads", "S", "group"])
def pointer_kernel(
    q_ptr, k_ptr, v_ptr, o_ptr, n_heads, S, group, scale, D: tl.constexpr, BLOCK: tl.constexpr
):
    head, first_query = head_and_first_query(n_heads, S, group, BLOCK)
    lanes = tl.arange(0, BLOCK)
    tile = lanes[:, None] * D + tl.arange(0, D)[None, :]
    first_row = head.to(tl.int64) * S
    diagonal, is_real = (first_row + first_query) * D + tile, lanes[:, None] < S - first_query
    q = tl.load(q_ptr + diagonal, mask=is_real, other=0.0)

    # The diagonal comes first. It is the only tile that needs a mask.
    scores = tl.dot(q, tl.load(k_ptr + diagonal, mask=is_real, other=0.0).T)
    scores = tl.where(lanes[None, :] <= lanes[:, None], scores, -float("inf"))
    best = tl.full((BLOCK,), -float("inf"), tl.float32)
    weights, fade, best, total = softmax_step(scores, best, tl.zeros_like(best), scale)
    acc = tl.dot(weights.to(q.dtype), tl.load(v_ptr + diagonal, mask=is_real, other=0.0))
    for start in range(0, first_query, BLOCK):
        scores = tl.dot(q, tl.load(k_ptr + (first_row + start) * D + tile).T)
        weights, fade, best, total = softmax_step(scores, best, total, scale)
        v = tl.load(v_ptr + (first_row + start) * D + tile)
        acc = tl.dot(weights.to(q.dtype), v, acc * fade[:, None])
    tl.store(o_ptr + diagonal, acc * (1 / total)[:, None], mask=is_real)


@triton.jit
def load_tile(desc, head, start):
    """A descriptor gives zeros past the end of a head."""
    return desc.load([head, start, 0]).reshape(desc.block_shape[1], desc.block_shape[2])


@triton.jit(do_not_specialize=["n_heads", "S", "group"])
def descriptor_kernel(q_desc, k_desc, v_desc, o_desc, n_heads, S, group, scale):
    """The values run one tile behind the keys. So a turn's second product does not wait for its
    softmax, and the tensor cores work on one while the other units work on the other."""
    BLOCK_M: tl.constexpr = q_desc.block_shape[1]
    BLOCK_N: tl.constexpr = k_desc.block_shape[1]
    D: tl.constexpr = q_desc.block_shape[2]
    tl.static_assert(BLOCK_N % BLOCK_M == 0, "One tile of keys must hold all of the diagonal.")
    head, first_query = head_and_first_query(n_heads, S, group, BLOCK_M)
    q = load_tile(q_desc, head, first_query)

    # The walk starts at the diagonal, and goes back to key 0.
    diagonal = first_query // BLOCK_N * BLOCK_N
    offs_m, offs_n = first_query + tl.arange(0, BLOCK_M), diagonal + tl.arange(0, BLOCK_N)
    scores = tl.dot(q, load_tile(k_desc, head, diagonal).T)
    scores = tl.where(offs_n[None, :] <= offs_m[:, None], scores, -float("inf"))
    best = tl.full((BLOCK_M,), -float("inf"), tl.float32)
    weights, fade, best, total = softmax_step(scores, best, tl.zeros_like(best), scale)
    # Floats that go from one turn to the next turn's tl.dot would pass through shared memory. As
    # integers they stay in registers.
    bits = weights.to(q.dtype).to(tl.int16, bitcast=True)
    acc = tl.zeros((BLOCK_M, D), tl.float32)
    for done in range(0, diagonal, BLOCK_N):
        start = diagonal - done
        scores = tl.dot(q, load_tile(k_desc, head, start - BLOCK_N).T)
        acc = tl.dot(bits.to(q.dtype, bitcast=True), load_tile(v_desc, head, start), acc)
        weights, fade, best, total = softmax_step(scores, best, total, scale)
        bits = weights.to(q.dtype).to(tl.int16, bitcast=True)
        acc *= fade[:, None]
    acc = tl.dot(bits.to(q.dtype, bitcast=True), load_tile(v_desc, head, 0), acc)

    o = (acc * (1 / total)[:, None]).to(q.dtype)
    o_desc.store([head, first_query, 0], o.reshape(1, BLOCK_M, D))


def triton_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    B, H, S, D = q.shape
    tensors = (aligned(q), aligned(k), aligned(v), o := q.new_empty(q.shape))
    group = min(max(GROUP_BYTES // (2 * S * D * q.element_size()), 1), B * H)
    scalars = (B * H, S, group, math.log2(math.e) / math.sqrt(D))  # The scale suits exp2.
    if gpu().major != 9:
        # Triton uses no tensor cores on Turing, so large tiles only spill.
        block, warps, stages = (32, 8, 1) if gpu().major < 8 else (64, 4, 2)
        grid = (B * H * cdiv(S, block),)
        pointer_kernel[grid](*tensors, *scalars, D, block, num_warps=warps, num_stages=stages)
        return o

    block_m, block_n, warps, stages = (128, 128, 8, 3) if D == 128 else (64, 128, 4, 2)
    descriptors = (
        TensorDescriptor(tensor, [B * H, S, D], [S * D, D, 1], [1, block, D])
        for tensor, block in zip(tensors, (block_m, block_n, block_n, block_m), strict=True)
    )
    grid = (B * H * cdiv(S, block_m),)
    descriptor_kernel[grid](*descriptors, *scalars, num_warps=warps, num_stages=stages)
    return o
