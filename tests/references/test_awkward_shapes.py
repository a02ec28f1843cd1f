"""Paths through the references that a grading's cases need not reach."""

from unittest import mock

import pytest
import torch

from autograder.problems import all_problems
from autograder.problems.case import BF16, FP16, FP32
from autograder.problems.draw import Draw
from autograder.problems.gemm import exact
from reference_cuda import cuda_softmax
from reference_triton import attention, gemm, triton_softmax

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    ("shape", "dtype", "interleaves"),
    [
        ((8, 8, 8), FP16, True),  # K is shorter than the early start.
        ((2040, 2312, 200), FP16, True),  # Two rounds of tiles, and every edge is ragged.
        ((520, 264, 120), BF16, True),  # The early start adds a step along K.
        ((260, 136, 80), FP16, True),  # Rows repeat their place in a line after 4.
        ((259, 136, 64), FP16, True),  # Every row starts on a line.
        ((259, 136, 72), FP16, False),  # M is not a whole number of periods.
        ((128, 8200, 72), FP16, False),  # Most of each tall tile would be empty.
    ],
)
def test_a_gemm_whose_rows_straddle_lines_is_exact(shape, dtype, interleaves):
    if torch.cuda.get_device_capability()[0] != 9:
        pytest.skip("only Hopper uses descriptors")
    a, b = exact(Draw(0, dtype, "cuda"), shape).arguments.values()
    # These lie next to the second row in memory, and would spoil it even if multiplied by zero.
    a[0, -1] = a[2, 0] = torch.inf
    with mock.patch.object(gemm, "_interleaved", wraps=gemm._interleaved) as interleaved:
        c = gemm.triton_matmul(a, b)
    assert interleaved.called == interleaves
    assert torch.equal(c, (a.double() @ b.double()).to(dtype))


@pytest.mark.parametrize("softmax", [triton_softmax, cuda_softmax])
@pytest.mark.parametrize("dtype", [FP16, FP32])
@pytest.mark.parametrize("shape", [(500, 70_001), (5, 4_200_001)], ids=["many", "widest"])
def test_a_softmax_of_odd_rows_that_outlast_the_lag_is_within_its_bound(softmax, dtype, shape):
    problem = all_problems()["softmax"]
    inputs = problem.plain(Draw(0, dtype, "cuda"), shape)
    y = softmax(inputs.arguments["x"])
    for piece in problem.expected(inputs):
        assert ((y[piece.index] - piece.value).abs() <= piece.bound).all()


@pytest.mark.parametrize("major", [7, 8, 9], ids=["turing", "ampere", "hopper"])
@pytest.mark.parametrize(("length", "depth"), [(333, 64), (257, 128)])
def test_each_attention_kernel_is_right_when_the_last_group_of_heads_is_short(
    major, length, depth, monkeypatch
):
    if major > torch.cuda.get_device_capability()[0]:
        pytest.skip("this GPU is older")
    problem, shape = all_problems()["attention"], (2, 4, length, depth)
    monkeypatch.setattr(attention, "gpu", lambda: mock.Mock(major=major))
    monkeypatch.setattr(attention, "GROUP_BYTES", 3 * 2 * length * depth * FP16.itemsize)
    inputs = problem.plain(Draw(0, FP16, "cuda"), shape)
    o = attention.triton_attention(**inputs.arguments)
    for piece in problem.expected(inputs):
        assert ((o[piece.index] - piece.value).abs() <= piece.bound).all()
