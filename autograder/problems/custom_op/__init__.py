"""Residual add + RMSNorm, forward and backward."""

import math
from collections.abc import Iterator
from dataclasses import replace

import torch

from autograder.problems import case, roundoff, techniques
from autograder.problems.case import BF16, FP16, FP32, Case, Expected, Inputs, in_every_dtype
from autograder.problems.draw import Draw, Shape, Sizes
from autograder.problems.layouts import rounded_to_16, sliced, stepped, transposed
from autograder.problems.problem import Problem

MAX_WIDTH = 16_384
DEFAULT_EPS = 1e-6


def build(scale: float = 1, eps: float | None = None, through: str = "") -> case.Build:
    """Inputs of about `scale`, with incoming gradients for the outputs named in `through`."""

    def inputs(draw: Draw, shape: Shape) -> Inputs:
        rows, width = shape
        x, residual = draw.normal(rows, width), draw.normal(rows, width)
        # Losing either end of a row then changes its norm.
        x[:1, -1] = x[1:2, 0] = math.sqrt(width) + 2
        weight = draw.uniform(0.5, 1.5, width) * draw.signs(width)
        # With independent gradients both sums of the backward pass would cancel to almost
        # nothing, and leaving one out would pass.
        grad_y = 0.5 * draw.normal(rows, width) + (x + residual).clamp(-2, 2) * weight / 2
        grads = draw.cast(y=grad_y, h=draw.normal(rows, width))
        row_scale = scale * 2 ** draw.uniform(-1, 1, rows, 1)
        row_scale[2:3] = 0  # Only eps keeps this row finite.
        return Inputs(
            draw.cast(x=x * row_scale, residual=residual * row_scale, weight=weight),
            options={} if eps is None else {"eps": eps},
            grads={name: grads[name] for name in through},
        )

    return inputs


forward, both_ways = build(), build(through="yh")


def from_sums(draw: Draw, shape: Shape) -> Inputs:
    """What `(a * y.sum() + b * h.sum()).backward()` sends: one value each, with strides of 0."""
    values = draw.cast(y=draw.uniform(1, 2, 1, 1), h=draw.uniform(-2, -1, 1, 1))
    return replace(forward(draw, shape), grads={n: v.expand(shape) for n, v in values.items()})


def cases(sizes: Sizes) -> Iterator[Case]:
    def rows() -> int:
        return sizes.odd(5, 11, gpu=(301, 599))

    even, ragged = (sizes.fixed(8, gpu=512), 1024), (rows(), sizes.odd(601, 799))
    yield from in_every_dtype("basic", "power of two", even, forward)

    hint = "The width is not a power of two. The mean is over the row's elements, not the block's."
    yield from in_every_dtype("shapes", "ragged width", ragged, forward, hint)
    yield Case("shapes", "a multiple of 16", BF16, (rows(), 16 * sizes.odd(37, 49)), forward, hint)
    yield Case("shapes", "narrow rows", FP32, (rows(), sizes.odd(9, 13)), forward, hint)
    yield Case("shapes", "single row", FP16, (1, 2049), forward, hint)
    tiny = "A dimension of 1 is allowed, and is smaller than any block."
    yield Case("shapes", "single element", FP32, (1, 1), forward, tiny)

    hint = "The squares here are past what fp16 can hold. Which dtype is the mean taken in?"
    yield Case("values", "very large", FP16, ragged, build(scale=300), hint)
    yield Case("values", "very large", BF16, ragged, build(scale=1e12), hint)
    hint = "mean(h²) is about the size of eps here, so eps must be inside the root, and in fp32."
    yield Case("values", "very small", FP16, ragged, build(scale=5e-4), hint)
    yield Case("values", "very small", FP32, ragged, build(scale=5e-4), hint)
    eps = "eps is not its default here. Does the value passed in reach the kernel?"
    yield Case("values", "another eps", FP32, ragged, build(eps=0.5), eps)

    hint = "Both outputs send a gradient back. Each element of h changes its whole row of y."
    yield from in_every_dtype("gradients", "through both", ragged, both_ways, hint)
    yield Case("gradients", "through y alone", FP32, even, build(through="y"), hint)
    yield Case("gradients", "through h alone", FP32, even, build(through="h"), hint)
    yield Case("gradients", "another eps", FP32, ragged, build(eps=0.5, through="yh"), eps)
    yield Case("gradients", "single element", FP32, (1, 1), both_ways, tiny)
    hint = "The backward pass meets the same extreme values as the forward one. Work in fp32."
    yield Case("gradients", "very large", FP16, ragged, build(scale=300, through="y"), hint)
    yield Case("gradients", "very small", FP16, ragged, build(scale=5e-4, through="y"), hint)
    hint = "The weight's gradient is a sum over every row, and must be kept in fp32."
    tall = (sizes.odd(385, 399, gpu=(9001, 11_999)), sizes.odd(97, 101))
    yield Case("gradients", "many rows", BF16, tall, both_ways, hint)

    yield Case("repeat", "second call", FP32, ragged, both_ways, case.REPEAT, calls=2)
    hint = (
        "Another call comes between the forward and the backward pass, as in a model with two "
        "layers. Does each call keep tensors of its own?"
    )
    yield Case("repeat", "two layers", FP32, ragged, both_ways, hint, is_interleaved=True)

    hint = f"Rows can be up to {MAX_WIDTH:,} wide, in both directions."
    yield Case("wide", "widest rows", BF16, (sizes.fixed(3, gpu=301), MAX_WIDTH), both_ways, hint)
    yield Case("wide", "wide and ragged", FP32, (3, sizes.odd(8401, 12_999)), both_ways, hint)

    for name, dtype, layouts in [
        ("transposed", FP32, {"x": transposed, "grad_h": transposed}),
        ("sliced", FP16, {"x": sliced, "weight": sliced, "grad_y": sliced}),
        ("every third column", BF16, {"residual": stepped, "weight": stepped, "grad_y": stepped}),
    ]:
        shape = (ragged[0], *rounded_to_16(ragged[1])) if name == "sliced" else ragged
        yield case.strided(name, dtype, shape, both_ways, **layouts)
    hint = "The gradient of a sum is one value with strides of 0. Incoming gradients have strides."
    yield Case("strides", "gradient of a sum", FP32, ragged, from_sums, hint)

    huge = (2**19 + sizes.odd(501, 999), 4096)
    # Four inputs and four results of 4 GiB each would not fit most GPUs.
    name, windows = "over 2^31 elements", PROBLEM.overlapping
    yield Case("large", name, BF16, huge, windows, case.LARGE, large=True, saves_memory=True)


def expected(inputs: Inputs) -> Iterator[Expected]:
    x, residual, weight = inputs.arguments.values()
    (rows, width), w = x.shape, weight.double()
    eps = inputs.options.get("eps", DEFAULT_EPS)
    # h, the norm and the product may each be rounded to the input's dtype on the way.
    rounding, floor = 8 * roundoff.unit(x.dtype), roundoff.underflow(x.dtype)
    relative = rounding + roundoff.fp32_sum(width, lanes=64)
    grad_w, grad_w_sizes, grad_w_squares = torch.zeros_like(w).repeat(3, 1)

    for chunk in roundoff.chunks(rows, width):
        index = (chunk, slice(0, width))
        h = x[chunk].double() + residual[chunk]
        rstd = (h.square().mean(1, keepdim=True) + eps).rsqrt()
        n = h * rstd
        yield Expected("h", index, h, 4 * roundoff.unit(x.dtype) * h.abs() + floor)
        yield Expected("y", index, n * w, relative * (n * w).abs() + floor * (1 + w.abs()))
        if not inputs.grads:
            continue
        grad_y, grad_h = (
            inputs.grads[name][chunk].double() if name in inputs.grads else torch.zeros_like(h)
            for name in "yh"
        )
        g, terms = grad_y * w, grad_y * n
        grad_x = rstd * (g - n * (g * n).mean(1, keepdim=True)) + grad_h
        sizes = rstd * (g.abs() + n.abs() * (g * n).abs().mean(1, keepdim=True)) + grad_h.abs()
        bound = relative * sizes + floor * (1 + rstd)
        yield Expected("grad_x", index, grad_x, bound)
        yield Expected("grad_residual", index, grad_x, bound)
        grad_w += terms.sum(0)
        grad_w_sizes += terms.abs().sum(0)
        grad_w_squares += terms.square().sum(0)

    if inputs.grads:
        # Rows are rounded independently, so those errors add in quadrature. Adding them in full
        # would let zeros pass on a tall input.
        bound = relative * (grad_w.abs() + 2 * grad_w_squares.sqrt())
        bound += roundoff.fp32_sum(rows, lanes=16) * grad_w_sizes + floor * math.sqrt(rows)
        yield Expected("grad_weight", (slice(0, width),), grad_w, bound)


def pytorch(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float = DEFAULT_EPS
) -> tuple[torch.Tensor, torch.Tensor]:
    h = x + residual
    return torch.nn.functional.rms_norm(h, weight.shape, weight, eps), h


def _technique(shape: Shape) -> str | None:
    rows, width = shape
    if width <= techniques.NARROW_WIDTH:
        return techniques.SEVERAL_ROWS
    if rows <= width // 4:
        return (
            "This shape rewards a lean backward pass: one program for each SM, since each writes a "
            "whole row of partial sums, and a second read from the cache in place of spills."
        )
    if unaligned := techniques.alignment(width):
        return f"{unaligned} The backward pass's loop also needs its loads to run ahead."
    return None


PROBLEM: Problem = Problem(
    name="add_rmsnorm",
    dims="MN",
    arguments={"x": "MN", "residual": "MN", "weight": "N"},
    outputs={"y": "MN", "h": "MN"},
    options=("eps",),
    differentiable=True,
    limits={"N": MAX_WIDTH},
    cases=cases,
    expected=expected,
    pytorch=pytorch,
    # Forward reads x and residual and writes y and h. Backward reads h and two gradients and
    # writes one, which x and residual share.
    bytes_moved=lambda shape, item: 8 * math.prod(shape) * item,
    flops=lambda shape: 15 * math.prod(shape),
    sweep=tuple((8192, width) for width in (256, 1024, 2048, 4096, 8192)),
    unit="GB/s",
    # The backward pass of the widest rows does best to read two of its inputs twice.
    lean_loads=lambda shape, item: (7 if shape[1] > 8192 else 5) * math.prod(shape) * item,
    loads_hint="Could one pass over a row do in each direction?",
    takes_any_size=True,
    technique=_technique,
)
