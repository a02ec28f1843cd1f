"""The values and the layouts that attention's cases are made of. A shape is (B, H, S, D)."""

import math

import torch

from autograder.problems import roundoff
from autograder.problems.case import Inputs
from autograder.problems.draw import Draw, Shape

Qkv = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def _peaked(draw: Draw, shape: Shape) -> Qkv:
    """Each query leans towards its own key, which gets about half of the weight. So losing the
    diagonal shows in every row, and most rows' maximum rises in their last tile."""
    q, k, v = (draw.normal(*shape) for _ in range(3))
    length, width = shape[-2:]
    own_score = torch.arange(1, length + 1, device=draw.device).log()[:, None] + 1
    return q + k * own_score * math.sqrt(width) / k.square().sum(-1, keepdim=True), k, v


def ordinary(draw: Draw, shape: Shape) -> Inputs:
    q, k, v = _peaked(draw, shape)
    return Inputs(draw.cast(q=q, k=k, v=v))


def _shifted(draw: Draw, shape: Shape, by_query: torch.Tensor, by_key: torch.Tensor) -> Inputs:
    """One column of q and k is given up to add `by_query` times `by_key` to each score."""
    q, k, v = _peaked(draw, shape)
    q[..., 0], k[..., 0] = by_query, by_key * math.sqrt(shape[-1])
    return Inputs(draw.cast(q=q, k=k, v=v))


def very_large(draw: Draw, shape: Shape) -> Inputs:
    return _shifted(draw, shape, draw.uniform(150, 300, *shape[:-1]), torch.tensor(1.0))


def very_negative(draw: Draw, shape: Shape) -> Inputs:
    return _shifted(draw, shape, draw.uniform(-300, -150, *shape[:-1]), torch.tensor(1.0))


def _stairs(draw: Draw, length: int) -> torch.Tensor:
    """Three levels, whose edges are odd and so lie inside tiles."""
    keys = torch.arange(length, device=draw.device)
    return (keys >= (length // 3 | 1)).float() + (keys >= (2 * length // 3 | 1))


def rising(draw: Draw, shape: Shape) -> Inputs:
    """Keys that a query may not see score so high that, measured against them, all others are 0."""
    return _shifted(draw, shape, torch.tensor(128.0), _stairs(draw, shape[-2]))


def falling(draw: Draw, shape: Shape) -> Inputs:
    """Later tiles score so low that, measured against them, the sums so far overflow."""
    return _shifted(draw, shape, torch.tensor(-128.0), _stairs(draw, shape[-2]))


def large_values(draw: Draw, shape: Shape) -> Inputs:
    """Their mean fits in fp16, and their sum does not."""
    q, k = draw.normal(*shape) / 4, draw.normal(*shape)
    return Inputs(draw.cast(q=q, k=k, v=draw.uniform(20_000, 60_000, *shape)))


def faint_keys(draw: Draw, shape: Shape) -> Inputs:
    """The first key has nearly all of the weight. The others have 12 roundings' worth or more,
    and one tile of them too little to change a 16-bit sum. Their values have the opposite sign."""
    length, width = shape[-2:]
    q, k = draw.normal(*shape) / 16, draw.normal(*shape)
    lead = math.log(length / (max(12, length / 200) * roundoff.unit(draw.dtype)))
    q[..., 0], k[..., 0], k[..., 0, 0] = math.sqrt(width), 0, lead
    v = draw.uniform(1, 1.25, *shape)
    v[..., 1:, :] *= -1
    return Inputs(draw.cast(q=q, k=k, v=v))


def far_apart(draw: Draw, shape: Shape) -> Inputs:
    """The scores are ordinary, but q and v overflow fp16, and k underflows it."""
    q, k, v = _peaked(draw, shape)
    return Inputs(draw.cast(q=q * 2**20, k=k * 2**-20, v=v * 2**20))


def tokens_first(x: torch.Tensor) -> torch.Tensor:
    """Stored as (B, S, H, D), which is how a model's projection leaves it."""
    return x.transpose(1, 2).contiguous().transpose(1, 2)


def tokens_last(x: torch.Tensor) -> torch.Tensor:
    """Stored as (B, H, D, S)."""
    return x.mT.contiguous().mT


def corner(x: torch.Tensor) -> torch.Tensor:
    """Part of a larger tensor, as of a cache that is not full. No stride follows from another,
    the first element is not aligned, and the gaps hold NaN."""
    batches, heads, length, width = x.shape
    larger = x.new_full((batches, heads + 1, length + 128, width + 6), torch.nan)
    return larger[:, :heads, :length, 1:-5].copy_(x)
