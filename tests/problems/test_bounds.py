"""The bounds, with no kernel: outputs are made from the oracle, and made wrong in known ways."""

import pytest
import torch

from autograder.problems import all_problems, roundoff
from autograder.problems.draw import Draw, Sizes


def cases(problem_id, seed=0):
    problem = all_problems()[problem_id]
    for case in problem.cases(Sizes(seed, on_gpu=False)):
        if not case.large:
            yield case, case.build(Draw(seed, case.dtype, "cpu"), case.shape)


def worst(problem_id, inputs, distort, only=None):
    """The largest error over its bound, when each right value is passed through `distort`."""
    return max(
        ((distort(piece.value).double() - piece.value).abs() / piece.bound).nan_to_num(9e9).max()
        for piece in all_problems()[problem_id].expected(inputs)
        if only in (None, piece.name)
    )


@pytest.fixture(params=list(all_problems()))
def problem_id(request):
    return request.param


def test_one_rounding_of_the_right_answer_uses_a_quarter_of_the_bound(problem_id):
    for case, inputs in cases(problem_id):
        assert worst(problem_id, inputs, lambda v, c=case: v.to(c.dtype)) < 0.26, case.id


def test_zeros_fail_every_case(problem_id):
    for case, inputs in cases(problem_id):
        assert worst(problem_id, inputs, torch.zeros_like) > 5, case.id


def test_one_percent_fails_every_fp32_case_whose_terms_do_not_cancel(problem_id):
    for case, inputs in cases(problem_id):
        if case.dtype == torch.float32 and case.name != "cancelling sums":
            assert worst(problem_id, inputs, lambda v: v * 1.01) > 1.2, case.id


def test_a_uniform_row_fails_every_softmax_wider_than_one():
    for case, inputs in cases("softmax"):
        if case.shape[1] > 1:
            uniform = worst("softmax", inputs, lambda v: torch.full_like(v, 1 / v.shape[1]))
            assert uniform > 5, case.id


def test_rounding_an_fp32_softmax_to_fp16_fails():
    for case, inputs in cases("softmax"):
        if case.dtype == torch.float32 and case.shape[1] > 1:
            assert worst("softmax", inputs, torch.Tensor.half) > 5, case.id


@pytest.mark.parametrize("output", ["y", "h", "grad_x", "grad_residual", "grad_weight"])
def test_each_of_the_custom_ops_results_is_held_to_its_own_bound(output):
    for case, inputs in cases("custom_op"):
        if len(inputs.grads) == 2 and case.shape != (1, 1):
            assert worst("custom_op", inputs, lambda v: v * 0.8, only=output) > 1.5, case.id


def test_a_zero_weight_gradient_fails_on_a_tall_random_input():
    inputs = all_problems()["custom_op"].plain(Draw(0, torch.bfloat16, "cpu"), (65536, 32))
    assert worst("custom_op", inputs, torch.zeros_like, only="grad_weight") > 2


@pytest.mark.parametrize(("cast", "passes"), [("tf32", True), ("half", False), ("bfloat16", False)])
def test_an_fp32_gemm_may_cut_its_operands_to_tf32_and_to_nothing_else(cast, passes):
    def cut(x):
        if cast == "tf32":
            return (x.view(torch.int32) >> 13 << 13).view(torch.float32)
        return getattr(x, cast)().float()

    ratios = []
    for case, inputs in cases("gemm"):
        if case.dtype == torch.float32:
            product = cut(inputs.arguments["a"]) @ cut(inputs.arguments["b"])
            ratios.append(worst("gemm", inputs, lambda _, c=product: c))
    assert max(ratios) < 0.5 if passes else max(ratios) > 5


def test_the_oracle_agrees_with_pytorch_in_float64_however_it_is_chunked(problem_id, monkeypatch):
    monkeypatch.setattr(roundoff, "CHUNK", 100)
    problem = all_problems()[problem_id]
    inputs = problem.plain(Draw(0, torch.float16, "cpu"), (13, 11, 17, 32)[: len(problem.dims)])
    arguments = {n: t.double().requires_grad_() for n, t in inputs.arguments.items()}
    outputs = problem.pytorch(**arguments)
    right = dict(zip(problem.outputs, outputs if inputs.grads else [outputs], strict=True))
    if inputs.grads:
        incoming = [grad.double() for grad in inputs.grads.values()]
        grads = torch.autograd.grad(outputs, list(arguments.values()), incoming)
        right |= {f"grad_{name}": grad for name, grad in zip(arguments, grads, strict=True)}

    assembled = {name: torch.full_like(value, torch.nan) for name, value in right.items()}
    pieces = list(problem.expected(inputs))
    for piece in pieces:
        assembled[piece.name][piece.index] = piece.value
    assert len(pieces) > len(right)
    torch.testing.assert_close(assembled, right)
