"""The forward pass of FlashAttention, where every query sees every key."""

import torch
import triton
import triton.language as tl


@triton.jit
def attention_kernel(
    q_ptr,
    k_ptr,
    v_ptr,
    out_ptr,
    n_tokens,
    scale,
    D: tl.constexpr,
    TILE: tl.constexpr,
):
    # One program for each TILE queries of one head. A head is a contiguous n_tokens x D matrix.
    first_query = tl.program_id(0) * TILE
    queries = first_query + tl.arange(0, TILE)[:, None]
    head = tl.program_id(1).to(tl.int64) * n_tokens * D + tl.arange(0, D)[None, :]
    q = tl.load(q_ptr + head + queries * D, mask=queries < n_tokens, other=0.0)

    # For each query: its best score so far, the sum of its weights, and the weighted sum of values.
    best = tl.full((TILE, 1), -float("inf"), tl.float32)
    weight_sum = tl.zeros((TILE, 1), tl.float32)
    mixed = tl.zeros((TILE, D), tl.float32)

    for first_key in range(0, n_tokens, TILE):
        keys = first_key + tl.arange(0, TILE)
        offsets, is_real = head + keys[:, None] * D, keys[:, None] < n_tokens
        k = tl.load(k_ptr + offsets, mask=is_real, other=0.0)
        v = tl.load(v_ptr + offsets, mask=is_real, other=0.0)

        # A TILE x TILE piece of the table. A score of -inf becomes a weight of 0.
        is_seen = keys[None, :] < n_tokens
        scores = tl.where(is_seen, tl.dot(q, tl.trans(k)) * scale, -float("inf"))

        # Every query sees key 0, so `best` is finite from the first tile on.
        new_best = tl.maximum(best, tl.max(scores, axis=1, keep_dims=True))
        weights = tl.exp(scores - new_best)
        fade = tl.exp(best - new_best)  # Earlier weights were measured against the old best.
        weight_sum = fade * weight_sum + tl.sum(weights, axis=1, keep_dims=True)
        mixed = fade * mixed + tl.dot(weights.to(v.dtype), v)
        best = new_best

    tl.store(out_ptr + head + queries * D, mixed / weight_sum, mask=queries < n_tokens)


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """Each tensor is heads x tokens x D, where D is a power of two from 16 to 128."""
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    (heads, n_tokens, d), out = q.shape, torch.empty_like(q)
    grid = (triton.cdiv(n_tokens, 64), heads)
    attention_kernel[grid](q, k, v, out, n_tokens, d**-0.5, D=d, TILE=64)
    return out


if __name__ == "__main__":
    qkv = torch.randn(3, 2, 203, 64, device="cuda", dtype=torch.float16)
    right = torch.nn.functional.scaled_dot_product_attention(*qkv.double())
    torch.testing.assert_close(attention(*qkv).double(), right, rtol=2e-3, atol=1e-3)
    print("It matches PyTorch's attention.")
