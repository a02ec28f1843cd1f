"""Causal attention in float64, and how far a right kernel may be from it."""

import math
from collections.abc import Iterator

import torch

from autograder.problems import roundoff
from autograder.problems.case import Expected, Inputs

# Up to this length every query is compared. Past it only about SAMPLED are, the last among them.
WHOLLY_COMPARED, SAMPLED = 1 << 16, 512
# A piece stops at its last query's key, so short pieces skip most of what the mask hides.
MOST_QUERIES = 512


def expected(inputs: Inputs) -> Iterator[Expected]:
    q, k, v = (inputs.arguments[name] for name in "qkv")
    batches, heads, length, width = q.shape
    for rows in _pieces(length):
        seen = slice(0, rows.stop)
        positions = torch.arange(rows.start, rows.stop, rows.step, device=q.device)
        # One head costs its scores, and five values for each element of its keys.
        cost = rows.stop * (len(positions) + 5 * width)
        for some_batches in roundoff.chunks(batches, heads * cost):
            for some_heads in roundoff.chunks(heads, cost):
                part = (some_batches, some_heads)
                o, bound = _attend(q[(*part, rows)], k[(*part, seen)], v[(*part, seen)], positions)
                yield Expected("o", (*part, rows, slice(0, width)), o, bound)


def _pieces(length: int) -> Iterator[slice]:
    # An odd step falls on every place in a tile.
    step = 1 if length <= WHOLLY_COMPARED else length // SAMPLED | 1
    compared = range((length - 1) % step, length, step)
    for chunk in roundoff.chunks(len(compared), max(length, roundoff.CHUNK // MOST_QUERIES)):
        yield slice(compared[chunk][0], compared[chunk][-1] + 1, step)


def _attend(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, positions: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The result and its bound, for the queries at `positions`. docs/grading.md has the reasons."""
    unit, underflow = roundoff.unit(q.dtype), roundoff.underflow(q.dtype)
    length, width = k.shape[-2:]
    q, k, v = q.double() / math.sqrt(width), k.double(), v.double()
    is_later = torch.arange(length, device=q.device) > positions[:, None]
    weights = (q @ k.mT).masked_fill_(is_later, -math.inf).softmax(-1)
    # Each of these is a mean over the keys, under the query's weights.
    means = weights @ torch.cat([v, v.abs(), v * v, k, k * k], dim=-1)
    o, v_size, v_square, k_mean, k_square = means.chunk(5, dim=-1)

    # Each weight is off by a share of itself: from its rounding, its score, and the sum it joins.
    score_size = (q.abs() * k_square.sqrt()).sum(-1, keepdim=True)
    share = 2 * unit + roundoff.fp32_sum(width, lanes=4) * score_size
    share += roundoff.fp32_sum(length, lanes=4)
    bound = 2 * unit * o.abs() + share * (v_size + o.abs()) + underflow

    # Rounding a scaled q moves the scores. Only how they move apart matters, and only as far as
    # the values differ.
    k_variance, v_variance = (k_square - k_mean**2).clamp_(min=0), (v_square - o**2).clamp_(min=0)
    bound += 4 * unit * ((q * q * k_variance).sum(-1, keepdim=True) * v_variance).sqrt()

    # A weight that is subnormal is off by a fixed step, and every key may have one.
    every_value = v.abs().cumsum(-2)[..., positions, :] + (positions[:, None] + 1) * o.abs()
    return o, bound + underflow / 4 * every_value
