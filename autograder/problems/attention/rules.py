"""Diagnoses of attention's own mistakes. Each reruns the case with scores that isolate one step."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch

from autograder.problems.case import Inputs
from autograder.problems.inquiry import TRACE, Diagnosis, Inquiry
from autograder.report.verdict import Reason, Verdict
from autograder.wire.evidence import Experiment

# From k, a q and a k.
Scores = Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]


def _all_equal(k: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.zeros_like(k), torch.zeros_like(k)


def _own_key_wins(k: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """By so much that it has all of the weight, whatever the scale."""
    signs = torch.randn(k.shape, generator=torch.Generator().manual_seed(0)).sign()
    return 64 * signs, signs


def _own_key_ties_with_the_first(k: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Every tile of keys still matters, but the maximum never rises."""
    q, k = _own_key_wins(k)
    k[..., 0], k[..., 0, :] = 0, 0
    q[..., 0], k[..., 0, 0] = 64, k.shape[-1] - 1
    return q, k


def _later_keys_win(k: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Of the keys that a query may see, its own still has all of the weight."""
    q, k = _all_equal(k)
    q[..., 0], k[..., 0] = 32 * math.sqrt(k.shape[-1]), torch.arange(k.shape[-2])
    return q, k


def _first_key_wins(k: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    q, k = _later_keys_win(k)
    return q, k.flip(-2)


def _with(scores: Scores) -> Callable[[Inputs], Inputs]:
    def change(inputs: Inputs) -> Inputs:
        old = inputs.arguments["k"]
        q, k = (new.to(old.dtype) for new in scores(old.float()))
        return replace(inputs, arguments=inputs.arguments | {"q": q, "k": k})

    return change


def _passes_with(inquiry: Inquiry, scores: Scores) -> bool:
    return inquiry.again(inputs=_with(scores)).passed


def _is_about_the_formula(inquiry: Inquiry) -> bool:
    """New scores would also hide a mistake in rounding, or in the strides of q and k."""
    is_plain = not inquiry.case.is_strided and inquiry.case.calls == 1
    return is_plain and not inquiry.again(Experiment(only_fp32=True)).passed


def tile_is_all_masked(inquiry: Inquiry) -> Diagnosis | None:
    event = inquiry.evidence.first("inf_minus_inf")
    if event is None or not inquiry.again(Experiment(tame_infinities=True)).passed:
        return None
    cause = (
        "This line takes -inf from -inf, which is NaN. It happens while every key that a query "
        "has met is masked. Which tile does each query meet first?"
    )
    return Diagnosis("inf_minus_inf", cause, event.line)


def own_key_is_masked(inquiry: Inquiry) -> Diagnosis | None:
    if inquiry.finding.reason != Reason.NAN_VALUES:
        return None
    alone = inquiry.again(TRACE, _with(_all_equal), shape=(1, 1, 1, inquiry.case.shape[-1]))
    event = alone.evidence.first("inf_minus_inf")
    if event is None or alone.finding.reason != Reason.NAN_VALUES:
        return None
    if alone.evidence.first("number_minus_inf"):  # A score is not masked, so its maximum is wrong.
        return None
    cause = (
        "This line takes -inf from -inf, and the result is NaN even for a single token. So that "
        "token's one score seems to be masked. May a query see its own key?"
    )
    return Diagnosis("own_key_is_masked", cause, event.line)


def wrong_scale(inquiry: Inquiry) -> Diagnosis | None:
    # A wrong scale shows on ordinary scores too, and it makes no NaN.
    if inquiry.plain_cases_pass or inquiry.finding.reason == Reason.NAN_VALUES:
        return None
    if not _is_about_the_formula(inquiry):
        return None
    if not all(_passes_with(inquiry, s) for s in (_all_equal, _own_key_wins, _later_keys_win)):
        return None
    cause = (
        "The case passes when all scores are equal, and when one key has all of the weight. So the "
        "weights in between are too sharp or too flat. What multiplies q kᵀ, and is every "
        "exponential in the base that this assumes?"
    )
    return Diagnosis("wrong_scale", cause, None)


def later_keys_count(inquiry: Inquiry) -> Diagnosis | None:
    if not _is_about_the_formula(inquiry) or _passes_with(inquiry, _later_keys_win):
        return None
    if not all(_passes_with(inquiry, scores) for scores in (_own_key_wins, _first_key_wins)):
        return None
    cause = (
        "The case passes when each query's own key scores highest, and fails when later keys score "
        "higher still. So a later key counts. Which keys does the mask let through, and does it "
        "come before the maximum?"
    )
    return Diagnosis("later_keys_count", cause, None)


def wrong_rescale(inquiry: Inquiry) -> Diagnosis | None:
    if inquiry.finding.verdict != Verdict.WRONG_ANSWER or _passes_with(inquiry, _own_key_wins):
        return None
    if not all(_passes_with(inquiry, s) for s in (_own_key_ties_with_the_first, _all_equal)):
        return None
    cause = (
        "The case passes when no key scores above the first, and fails when a later tile raises "
        "the maximum. What were the weights that are already in each of the two sums measured "
        "against?"
    )
    return Diagnosis("wrong_rescale", cause, None)


# Any change that stops the maximum from rising would seem to mend a missing rescale.
FIRST_RULES = (wrong_rescale,)
RULES = (tile_is_all_masked, own_key_is_masked, wrong_scale, later_keys_count)
