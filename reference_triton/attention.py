"""Causal attention: one program for each tile of queries, which never stores a score."""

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
def load_tile(desc, head, start):
    """A descriptor gives zeros past the end of a head."""
    return desc.load([head, start, 0]).reshape(desc.block_shape[1], desc.block_shape[2])


@triton.jit
def softmax_step(scores, best, total, scale, dtype: tl.constexpr):
    """Returns a tile's weights, the factor for what was summed before, and the new statistics."""
    new_best = tl.maximum(best, tl.max(scores, 1) * scale)
    weights = tl.exp2(scores * scale - new_best[:, None])
    fade = tl.exp2(best - new_best)
    # Triton would pass floats from one turn's softmax to the next turn's tl.dot through shared
    # memory. As integers they stay in registers.
    bits = weights.to(dtype).to(tl.int16, bitcast=True)
    return bits, fade, new_best, total * fade + tl.sum(weights, 1)


@triton.jit(do_not_specialize=["n_heads", "group"])
def attention_kernel(q_desc, k_desc, v_desc, o_desc, n_heads, S, group, scale):
    BLOCK_M: tl.constexpr = q_desc.block_shape[1]
    BLOCK_N: tl.constexpr = k_desc.block_shape[1]
    D: tl.constexpr = q_desc.block_shape[2]
    tl.static_assert(BLOCK_N % BLOCK_M == 0, "One tile of keys must hold all of the diagonal.")
    head, first_query = head_and_first_query(n_heads, S, group, BLOCK_M)
    q = load_tile(q_desc, head, first_query)

    # The walk starts at the diagonal, the only tile that needs a mask, and goes back to key 0.
    diagonal = first_query // BLOCK_N * BLOCK_N
    offs_m, offs_n = first_query + tl.arange(0, BLOCK_M), diagonal + tl.arange(0, BLOCK_N)
    scores = tl.dot(q, load_tile(k_desc, head, diagonal).T)
    scores = tl.where(offs_n[None, :] <= offs_m[:, None], scores, -float("inf"))
    best = tl.full((BLOCK_M,), -float("inf"), tl.float32)
    bits, fade, best, total = softmax_step(scores, best, tl.zeros_like(best), scale, q.dtype)

    # The values run one tile behind the keys. So the second product does not wait for this turn's
    # softmax, and the tensor cores work on one while the other units work on the other.
    acc = tl.zeros((BLOCK_M, D), tl.float32)
    for done in range(0, diagonal, BLOCK_N):
        start = diagonal - done
        scores = tl.dot(q, load_tile(k_desc, head, start - BLOCK_N).T)
        acc = tl.dot(bits.to(q.dtype, bitcast=True), load_tile(v_desc, head, start), acc)
        bits, fade, best, total = softmax_step(scores, best, total, scale, q.dtype)
        acc *= fade[:, None]
    acc = tl.dot(bits.to(q.dtype, bitcast=True), load_tile(v_desc, head, 0), acc)

    o = (acc * (1 / total)[:, None]).to(q.dtype)
    o_desc.store([head, first_query, 0], o.reshape(1, BLOCK_M, D))


def triton_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    B, H, S, D = q.shape
    o = q.new_empty(q.shape)
    block_m, block_n, warps, stages = _configuration(D)

    def descriptor(tensor: torch.Tensor, block: int) -> TensorDescriptor:
        return TensorDescriptor(aligned(tensor), [B * H, S, D], [S * D, D, 1], [1, block, D])

    attention_kernel[(B * H * cdiv(S, block_m),)](
        *(descriptor(q, block_m), descriptor(k, block_n)),
        *(descriptor(v, block_n), descriptor(o, block_m)),
        n_heads=B * H,
        S=S,
        group=min(max(GROUP_BYTES // (2 * S * D * q.element_size()), 1), B * H),
        scale=math.log2(math.e) / math.sqrt(D),  # exp2 is what the hardware has.
        num_warps=warps,
        num_stages=stages,
    )
    return o


def _configuration(width: int) -> tuple[int, int, int, int]:
    """Queries and keys in a tile, warps, and stages."""
    if gpu().major < 8:  # Triton uses no tensor cores on Turing, so large tiles only spill.
        return 32, 32, 4, 1
    if gpu().major != 9:
        return 64, 64, 4, 2
    return (128, 128, 8, 3) if width == 128 else (64, 128, 4, 2)
