"""Attention's cases. A shape is (B, H, S, D)."""

from collections.abc import Iterator

from autograder.problems import case
from autograder.problems.case import BF16, FP16, Case
from autograder.problems.draw import Sizes
from autograder.problems.layouts import stepped

from . import inputs
from .inputs import corner, ordinary, tokens_first, tokens_last


def cases(sizes: Sizes) -> Iterator[Case]:
    def ragged() -> int:
        return sizes.odd(141, 179, gpu=(1101, 1399))

    def short() -> int:
        return sizes.odd(71, 89, gpu=(301, 399))

    heads = sizes.fixed(1, gpu=4)
    even = (sizes.fixed(1, gpu=2), heads, sizes.fixed(256, gpu=1024))
    yield Case("basic", "power of two", FP16, (*even, 64), ordinary)
    yield Case("basic", "power of two", BF16, (*even, 128), ordinary)

    hint = "No tile size divides S, so the last tile of queries and of keys hangs over the end."
    for width, dtype in [(32, BF16), (64, FP16), (128, FP16)]:
        shape = (1, heads, ragged(), width)
        yield Case("shapes", f"ragged with D of {width}", dtype, shape, ordinary, hint)
    yield Case("shapes", "one past a power of two", FP16, (1, 2, 129, 64), ordinary, hint)
    hint = "Small tiles divide S, and large ones do not. Is a mask left out for such lengths?"
    shape = (1, heads, 16 * sizes.odd(5, 7, gpu=(37, 53)), 128)
    yield Case("shapes", "a multiple of 16", BF16, shape, ordinary, hint)
    hint = "S is smaller than a tile. Tiles can stay large: tl.dot has a least size."
    yield Case("shapes", "few tokens", BF16, (1, 2, sizes.odd(9, 13), 32), ordinary, hint)
    yield Case("shapes", "single token", FP16, (2, 1, 1, 64), ordinary, hint)
    hint = "B and H differ, and neither is 1. Which batch and which head does a program take?"
    several = (2, sizes.fixed(3, gpu=5), short(), 64)
    yield Case("shapes", "batches and heads", FP16, several, ordinary, hint)

    narrow, wide = (1, heads, ragged(), 32), (1, heads, ragged(), 64)
    hint = "exp overflows fp32 above 88. What can be subtracted without changing the weights?"
    yield Case("values", "very large scores", FP16, wide, inputs.very_large, hint)
    hint = "Every score lies far below zero. Is anything but -inf standing in for 'no score'?"
    yield Case("values", "very negative scores", BF16, narrow, inputs.very_negative, hint)
    hint = "Later keys score far higher. Does a key that is masked take part in the maximum?"
    yield Case("values", "rising scores", BF16, narrow, inputs.rising, hint)
    hint = "Later keys score far lower. Is the maximum that of all tiles so far, or of the last?"
    yield Case("values", "falling scores", FP16, wide, inputs.falling, hint)

    hint = "The sum of these values overflows fp16 until it is divided. Keep it in fp32."
    yield Case("precision", "large values", FP16, wide, inputs.large_values, hint)
    hint = "Each tile adds too little to change a 16-bit sum. Keep both sums in fp32."
    long = (1, 1, sizes.odd(801, 829, gpu=(8301, 8999)), 64)
    yield Case("precision", "faint keys", FP16, long, inputs.faint_keys, hint)
    hint = "These inputs do not survive a cast to fp16. Multiply them as they are."
    yield Case("precision", "far apart", BF16, narrow, inputs.far_apart, hint)

    yield Case("repeat", "second call", FP16, (1, 2, short(), 64), ordinary, case.REPEAT, calls=2)

    as_in_a_model = dict.fromkeys("qkv", tokens_first)
    yield case.strided("tokens before heads", FP16, several, ordinary, **as_in_a_model)
    each_its_own = {"q": corner, "k": tokens_last, "v": tokens_first}
    yield case.strided("three layouts", BF16, (2, 2, short(), 32), ordinary, **each_its_own)
    every_third = dict.fromkeys("qkv", stepped)
    yield case.strided("every third column", FP16, (1, 2, short(), 64), ordinary, **every_third)

    # The inputs take under 60 MB, and the scores would take 360 GB in fp32.
    hint = "No GPU can hold a score for every pair of these tokens. Keep only one tile of them."
    longest = (1, 1, sizes.odd(300_001, 304_999), 32)
    name = "too many scores to hold"
    yield Case("large", name, FP16, longest, ordinary, hint, large=True, tests_memory=True)
