"""Softmax over the last dimension."""

import math
from collections.abc import Iterator

import torch

from autograder.problems import case, roundoff, techniques
from autograder.problems.case import BF16, FP16, FP32, Case, Expected, Inputs, in_every_dtype
from autograder.problems.draw import Draw, Shape, Sizes
from autograder.problems.inquiry import Diagnosis, Inquiry
from autograder.problems.layouts import rounded_to_16, sliced, stepped, transposed
from autograder.problems.problem import Problem
from autograder.wire.evidence import Experiment

MAX_WIDTH = 1 << 22


def _logits(draw: Draw, shape: Shape) -> torch.Tensor:
    """Rows 0 and 1 peak in the last and first column, so that losing either end shows. Even rows
    lie far below zero, so that one masked lane holding 0 shows too."""
    x = 2 * draw.normal(*shape)
    x[:1, -1] = x[1:2, 0] = 10.5
    x[::2] -= 16
    return x


def ordinary(draw: Draw, shape: Shape) -> Inputs:
    return Inputs(draw.cast(x=_logits(draw, shape)))


def _shifts(draw: Draw, shape: Shape) -> torch.Tensor:
    """Row 0's is the least, so that rounding to bf16 never flattens the peak at its end."""
    shifts = draw.uniform(150, 1000, shape[0], 1)
    shifts[0] = 150
    return shifts


def very_large(draw: Draw, shape: Shape) -> Inputs:
    x = _logits(draw, shape) + _shifts(draw, shape)
    x[2:3] = draw.uniform(-60_000, 60_000, shape[1])
    return Inputs(draw.cast(x=x))


def very_negative(draw: Draw, shape: Shape) -> Inputs:
    x = _logits(draw, shape) - _shifts(draw, shape)
    x[2:3] = draw.uniform(-60_000, -50_000, shape[1])
    x[3:4, 1::2] = torch.finfo(draw.dtype).min
    if draw.dtype != FP16:
        # Below the usual stand-ins for -inf. Powers of two with one maximum stay exact in every
        # way of arranging the arithmetic.
        x[4:5] = -(2.0**41)
        x[4:5, shape[1] // 2] = -(2.0**40)
    return Inputs(draw.cast(x=x))


def runs_of_minus_inf(draw: Draw, shape: Shape) -> Inputs:
    x, width = _logits(draw, shape), shape[1]
    x[0, :-7] = x[1:2, 1:] = x[2:3, width // 8 : -width // 8] = -math.inf
    x[3:4, -1] = 10.5  # One row's maximum rises after finite values, whatever the seed.
    return Inputs(draw.cast(x=x))


def spikes(draw: Draw, shape: Shape) -> Inputs:
    """A wide row's entries underflow in fp16, so most of the mass sits in a few columns, and the
    largest comes last. Row 1 is flat: its sum is more than 16 bits can count."""
    rows, width = shape
    x = 0.5 * draw.normal(rows, width)
    x.scatter_(1, draw.integers(0, width - 1, rows, 6), math.log(width) - 2)
    x[:, 0], x[:, -1] = math.log(width) - 1, math.log(width) + 0.5
    x[1:2] = 0
    return Inputs(draw.cast(x=x - 20))


def cases(sizes: Sizes) -> Iterator[Case]:
    def rows() -> int:
        return sizes.odd(19, 39, gpu=(2001, 2999))

    yield from in_every_dtype("basic", "power of two", (sizes.fixed(16, gpu=2048), 1024), ordinary)

    hint = "The width is not a power of two, so some lanes are masked. What should they hold?"
    ragged = (rows(), sizes.odd(601, 849))
    yield from in_every_dtype("shapes", "ragged width", ragged, ordinary, hint)
    yield Case("shapes", "one past a power of two", FP16, (rows(), 2049), ordinary, hint)
    yield Case("shapes", "a multiple of 16", BF16, (rows(), 16 * sizes.odd(37, 53)), ordinary, hint)
    yield Case("shapes", "narrow rows", FP32, (rows(), sizes.odd(9, 13)), ordinary, hint)
    yield Case("shapes", "single row", BF16, (1, sizes.odd(4501, 6999)), ordinary, hint)
    hint = "A dimension of 1 is allowed, and is smaller than any block."
    yield Case("shapes", "single element", FP32, (1, 1), ordinary, hint)
    yield Case("shapes", "single column", FP16, (rows(), 1), ordinary, hint)

    shape = (sizes.odd(5, 7, gpu=(33, 63)), sizes.odd(2201, 3399))
    hint = "exp overflows fp32 above 88. What can be subtracted without changing the result?"
    yield from in_every_dtype("values", "very large", shape, very_large, hint)
    hint = "Whole rows lie far below zero. Is anything but -inf standing in for 'no value yet'?"
    yield from in_every_dtype("values", "very negative", shape, very_negative, hint)
    masked = "Whole blocks of a row are -inf here, and -inf minus -inf is NaN."
    yield from in_every_dtype("values", "runs of -inf", shape, runs_of_minus_inf, masked)

    yield Case("repeat", "second call", FP32, ragged, ordinary, case.REPEAT, calls=2)

    hint = "These rows are far wider than the other cases', and their mass lies in a few columns."
    wide = (5, sizes.odd(17_001, 24_999))
    yield from in_every_dtype("wide", "wide rows", wide, spikes, hint)
    yield Case("wide", "wide runs of -inf", FP32, wide, runs_of_minus_inf, masked)
    extreme = "Wide rows meet the same extreme values as narrow ones."
    yield Case("wide", "wide and very large", BF16, wide, very_large, extreme)
    yield Case("wide", "wide and very negative", FP32, wide, very_negative, extreme)
    # A wrapper may choose its kernel by the width, and be wrong for one range of widths alone.
    yield Case("wide", "past 2^13", FP32, (2, sizes.odd(8401, 9999)), spikes, hint)
    # Past 2^20, the most elements that Triton allows in a block.
    million = (sizes.fixed(1, gpu=3), sizes.odd(2**20 + 1, 2**20 + 9999))
    yield Case("wide", "wider than any block", FP16, million, spikes, hint)

    yield case.strided("transposed", FP32, ragged, ordinary, x=transposed)
    yield case.strided("sliced", FP16, (ragged[0], *rounded_to_16(ragged[1])), ordinary, x=sliced)
    yield case.strided("every third column", BF16, ragged, ordinary, x=stepped)
    yield case.strided("wide and strided", FP16, wide, spikes, x=stepped)

    yield Case("large", "widest rows", BF16, (3, MAX_WIDTH), spikes, hint, large=True)
    huge = (2**21 + sizes.odd(2001, 2999), 1024)
    yield Case("large", "over 2^31 elements", FP16, huge, PROBLEM.plain, case.LARGE, large=True)


def expected(inputs: Inputs) -> Iterator[Expected]:
    x = inputs.arguments["x"]
    rows, width = x.shape
    for chunk in roundoff.chunks(rows, width):
        logits = x[chunk].double()
        y = logits.softmax(1)
        # An error in an exponent becomes a relative error, and it grows with the logits.
        exponent = 4 * roundoff.FP32 * (logits.abs() + logits.amax(1, keepdim=True).abs())
        relative = 4 * roundoff.unit(x.dtype) + roundoff.fp32_sum(width, lanes=64)
        bound = y * (relative + exponent.clamp_(max=1 / 16)) + roundoff.underflow(x.dtype)
        yield Expected("y", (chunk, slice(0, width)), y, bound)


def pytorch(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, dim=-1)


def infinity_minus_infinity(inquiry: Inquiry) -> Diagnosis | None:
    event = inquiry.evidence.first("inf_minus_inf")
    if event is None or not inquiry.again(Experiment(tame_infinities=True)).passed:
        return None
    cause = (
        "This line takes -inf from -inf, which is NaN. It happens while all that has been seen of "
        "a row is -inf. What should such a block add to the sum?"
    )
    return Diagnosis("inf_minus_inf", cause, event.line)


def not_shifted(inquiry: Inquiry) -> Diagnosis | None:
    def shifted(inputs: Inputs) -> Inputs:
        return inputs.mapped(lambda x: x - x.amax(1, keepdim=True))

    # A kernel that subtracts something has a mistake in it, which the general method looks for.
    exp = inquiry.evidence.first("exp_overflow", "exp")
    if exp is None or inquiry.evidence.first("subtract"):
        return None
    if not inquiry.again(inputs=shifted).passed:
        return None
    cause = (
        "exp leaves the range of fp32 here, and the same rows pass when shifted to lie near zero. "
        "What can be taken from a whole row without changing its softmax?"
    )
    return Diagnosis("no_max_subtraction", cause, exp.line)


def wrong_rescale(inquiry: Inquiry) -> Diagnosis | None:
    def largest_first(inputs: Inputs) -> Inputs:
        return inputs.mapped(lambda x: x.sort(1, descending=True).values)

    looped = [e for kind in ("sum", "exp") for e in inquiry.evidence.events if e.kind == kind]
    event = next((event for event in looped if event.in_loop), None)
    maximum = inquiry.evidence.first("max")
    if event is None or maximum is None or inquiry.in_separate_loops(maximum.line, event.line):
        return None
    if not inquiry.again(inputs=largest_first).passed:
        return None
    cause = (
        "The same rows pass when their largest entry comes first, so it goes wrong when a later "
        "block raises the maximum. What were the terms already in the sum measured against?"
    )
    return Diagnosis("wrong_rescale", cause, event.line)


def _technique(shape: Shape) -> str | None:
    _, width = shape
    if width <= techniques.NARROW_WIDTH:
        return techniques.SEVERAL_ROWS
    if width > 8192:
        return (
            "This shape rewards reading a wide row from memory only once: that takes a larger "
            "block, and enough warps to hold it in their registers."
        )
    return techniques.alignment(width)


PROBLEM: Problem = Problem(
    name="softmax",
    dims="MN",
    arguments={"x": "MN"},
    outputs={"y": "MN"},
    limits={"N": MAX_WIDTH},
    cases=cases,
    expected=expected,
    pytorch=pytorch,
    bytes_moved=lambda shape, item: 2 * math.prod(shape) * item,
    flops=lambda shape: 5 * math.prod(shape),
    sweep=tuple((8192, width) for width in (128, 512, 2048, 8192, 32768)),
    unit="GB/s",
    lean_loads=lambda shape, item: math.prod(shape) * item,
    loads_hint="Does a row of this width need more than one pass?",
    rules=(infinity_minus_infinity, not_shifted, wrong_rescale),
    takes_any_size=True,
    technique=_technique,
)
