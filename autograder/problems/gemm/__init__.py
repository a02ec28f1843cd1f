"""Matrix multiplication. A shape is (M, N, K)."""

import math
from collections.abc import Iterator

import torch

from autograder.problems import case, roundoff, techniques
from autograder.problems.case import BF16, FP16, FP32, Case, Expected, Inputs, in_every_dtype
from autograder.problems.draw import Draw, Shape, Sizes
from autograder.problems.layouts import rounded_to_16, sliced, stepped, transposed
from autograder.problems.problem import Problem


def normal(draw: Draw, shape: Shape) -> Inputs:
    return PROBLEM.plain(draw, shape)


def exact(draw: Draw, shape: Shape) -> Inputs:
    """Small integers, never zero. Nothing is rounded on the way, so a case about indexing fails
    for indexing alone, and one lost term shows however deep K is."""
    m, n, k = shape
    a, b = (draw.integers(1, 2, *size) * draw.signs(*size) for size in [(m, k), (k, n)])
    return Inputs(draw.cast(a=a, b=b))


def cancelling(draw: Draw, shape: Shape) -> Inputs:
    """Small integers, whose sum climbs past 2,048 and comes back. Exact in fp32, and only there."""
    m, n, k = shape
    half = k // 2
    a, b, order = (
        draw.integers(1, 15, m, half),
        draw.integers(1, 15, half, n),
        draw.permutation(half),
    )
    a = torch.cat([a, a[:, order], draw.integers(1, 3, m, k - 2 * half)], dim=1)
    b = torch.cat([b, -b[order], draw.integers(1, 3, k - 2 * half, n)])
    return Inputs(draw.cast(a=a, b=b))


def far_apart(draw: Draw, shape: Shape) -> Inputs:
    """The product is exact, but a overflows fp16 and b underflows it."""
    m, n, k = shape
    return Inputs(draw.cast(a=draw.normal(m, k) * 2**20, b=draw.normal(k, n) * 2**-20))


def ten_bit_fractions(draw: Draw, shape: Shape) -> Inputs:
    """Exact in TF32 and not in bf16. Every term is positive, so a relative error cannot hide."""
    m, n, k = shape
    a, b = draw.integers(1024, 2047, m, k), draw.integers(1024, 2047, k, n)
    return Inputs(draw.cast(a=a / 1024, b=b / 1024))


def cases(sizes: Sizes) -> Iterator[Case]:
    def small() -> int:
        return sizes.odd(17, 29, gpu=(131, 199))

    def depth() -> int:
        return sizes.odd(67, 79, gpu=(259, 399))

    even = (sizes.fixed(128, gpu=1024), sizes.fixed(256, gpu=2048), sizes.fixed(64, gpu=512))
    yield from in_every_dtype("basic", "powers of two", even, normal)

    hint = "No tile size divides M, N or K here. Each of the three needs its edge handled."
    ragged = (sizes.odd(65, 79, gpu=(1201, 1499)), sizes.odd(33, 47, gpu=(601, 899)), depth())
    yield from in_every_dtype("shapes", "ragged", ragged, exact, hint)
    # Even tiles of 128 × 256 make more than 8 rows, and outnumber the stand-in GPU's SMs.
    tiles = (sizes.odd(1185, 1199, gpu=(2401, 2699)), sizes.odd(257, 271, gpu=(2901, 3299)), 13)
    yield Case("shapes", "many tiles", FP16, tiles, exact, hint)
    hint = "Small tiles divide these sizes, and large ones do not. Is a mask left out for them?"
    for unit, dtype in [(16, BF16), (32, FP16)]:
        odds = (sizes.fixed(3, gpu=37), sizes.fixed(1, gpu=21), sizes.odd(9, 15))
        shape = tuple(unit * odd for odd in odds)
        yield Case("shapes", f"multiples of {unit}", dtype, shape, exact, hint)
    hint = "A dimension of 1 is allowed. Tiles can stay large: tl.dot has a least size."
    yield Case("shapes", "single element", FP32, (1, 1, 1), exact, hint)
    yield Case("shapes", "single row", FP16, (1, small(), depth()), exact, hint)
    yield Case("shapes", "single column", BF16, (small(), 1, depth()), exact, hint)
    yield Case("shapes", "outer product", FP16, (small(), small(), 1), exact, hint)

    hint = "K is far longer than a tile. Every step along it must count, the last one too."
    few = (sizes.odd(9, 15, gpu=(65, 99)), sizes.odd(9, 15, gpu=(65, 99)))
    deep = (*few, sizes.odd(2101, 2399, gpu=(16_401, 19_999)))
    yield from in_every_dtype("deep", "deep K", deep, exact, hint)

    hint = "The sums pass 2,048 and then cancel. Keep the accumulator and any partials in fp32."
    shape = (*few, sizes.odd(961, 1023))
    yield from in_every_dtype("precision", "cancelling sums", shape, cancelling, hint)
    hint = "These operands do not survive a cast to a 16-bit type. Multiply them as they are."
    yield Case("precision", "far apart", FP32, ragged, far_apart, hint)
    yield Case("precision", "far apart", BF16, ragged, far_apart, hint)
    yield Case("precision", "ten-bit fractions", FP32, ragged, ten_bit_fractions, hint)

    shape = (small(), small(), depth())
    yield Case("repeat", "second call", FP16, shape, exact, case.REPEAT, calls=2)

    yield case.strided("a transposed", FP16, shape, exact, a=transposed)
    yield case.strided("b transposed", BF16, shape, exact, b=transposed)
    yield case.strided(
        "sliced", FP32, (shape[0], *rounded_to_16(*shape[1:])), exact, a=sliced, b=sliced
    )
    yield case.strided("every third column", FP16, shape, exact, a=stepped, b=stepped)

    long, k = 65_536 + 16 * sizes.odd(65, 127), 32_768
    for name, shape in [("a", (long, 64, k)), ("b", (64, long, k)), ("c", (long, 32_768, 64))]:
        name = f"over 2^31 elements in {name}"
        yield Case("large", name, FP16, shape, normal, case.LARGE, large=True)


def expected(inputs: Inputs) -> Iterator[Expected]:
    whole_a, whole_b = inputs.arguments["a"], inputs.arguments["b"]
    (m, k), n, dtype = whole_a.shape, whole_b.shape[1], whole_a.dtype
    for cols in roundoff.chunks(n, k):
        b = whole_b[:, cols].double()
        for rows in roundoff.chunks(m, max(k, b.shape[1])):
            a = whole_a[rows].double()
            c = a @ b
            bound = roundoff.fp32_sum(k, lanes=4) * (a.abs() @ b.abs())
            if dtype == FP32:
                bound += 3 * roundoff.lost_to_tf32(whole_a[rows]).double() @ b.abs()
                bound += 3 * a.abs() @ roundoff.lost_to_tf32(whole_b[:, cols]).double()
            bound += 4 * roundoff.unit(dtype) * c.abs() + roundoff.underflow(dtype)
            yield Expected("c", (rows, cols), c, bound)


def pytorch(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return a @ b


def _bytes_moved(shape: Shape, item: int) -> int:
    m, n, k = shape
    return (m * k + k * n + m * n) * item


def _lean_loads(shape: Shape, item: int) -> int:
    """With tiles of 128 × 128, or of 64 × 64 where those would be too few for a large GPU."""
    m, n, k = shape
    side = 128 if math.ceil(m / 128) * math.ceil(n / 128) >= 128 else 64
    return (m * math.ceil(n / side) + n * math.ceil(m / side)) * k * item


def _technique(shape: Shape) -> str | None:
    m, n, k = shape
    if min(m, n) <= 256:
        return (
            "This shape rewards keeping every SM loading: a skinny product has few tiles, so they "
            "must be small enough to go round, and take long steps along K in several stages."
        )
    return techniques.alignment(n, k) or (
        "This shape rewards large tiles, which use each loaded element more often. They need more "
        "warps, and run best in grouped order."
    )


PROBLEM: Problem = Problem(
    name="matmul",
    dims="MNK",
    arguments={"a": "MK", "b": "KN"},
    outputs={"c": "MN"},
    cases=cases,
    expected=expected,
    pytorch=pytorch,
    bytes_moved=_bytes_moved,
    flops=lambda shape: 2 * math.prod(shape),
    sweep=tuple((side, side, side) for side in (256, 512, 1024, 2048, 4096)),
    unit="TFLOP/s",
    lean_loads=_lean_loads,
    loads_hint="Each tile of c reads whole rows of a and columns of b. How many tiles are there?",
    takes_any_size=True,
    technique=_technique,
)
