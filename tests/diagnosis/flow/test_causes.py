"""One edit to a right kernel is told its line and its cause."""

import pytest
from places import ONE_CASE, failures, sample

RAGGED, GRADIENTS = ["*/ragged*/float32"], ["*/through-both/float32"]
GEMM, SPLIT, NORM = "gemm/tutorial.py", "gemm/split_k.py", "custom_op/tutorial.py"
SOFTMAX, PASSES = "softmax/tutorial.py", "softmax/three_passes.py"
ATTENTION = "attention/tutorial.py"
WIDE = ["*/past-2-13/*"]
NEGATIVE, MANY_TILES = ["*/very-negative/float32"], ["*/many-tiles/*"]
EPS_OUTSIDE, ANOTHER_EPS = "1 / (tl.sqrt(tl.sum(h * h) / n_cols) + eps)", ["*/values/another-eps/*"]


@pytest.fixture
def told(grade):
    def told(name, right, wrong, cases=ONE_CASE):
        assert right in sample(name)
        source = sample(name).replace(right, wrong)
        (failure,) = failures(grade(source, only=name.partition("/")[0], cases=cases))
        assert failure.lost_remarks == []
        return failure

    return told


@pytest.mark.parametrize(
    ("name", "right", "wrong", "cases", "diagnosis", "at", "says"),
    [
        (
            *(GEMM, "BLOCK_K * stride_bk", "BLOCK_K * stride_bn", ONE_CASE),
            *("wrong_elements", "b = tl.load("),
            "c[0, 0] needs b[32:64, 0]. In program 0, on the loop's second turn, line 35 read "
            "b[0:32, 32] for it.",
        ),
        (
            *(GEMM, "(inside // height)", "(inside // 8)", ONE_CASE),
            *("overlapping_stores", "tl.store(", "Programs 0 and 1 both store to c_ptr[:, 0:128]"),
        ),
        (
            *(GEMM, "(offs_m < M) & (offs_n < N)", "(offs_m < M) & (offs_n < M)", ONE_CASE),
            *("mask_too_tight", "tl.store(", "stops at M = 128 in a dimension that runs to N"),
        ),
        (
            *(GEMM, "a_ptrs += BLOCK_K * stride_ak", "pass", ONE_CASE),
            *("repeated_read", "a = tl.load(", "read a[0, 0:32] again"),
        ),
        (
            *(GEMM, "range(0, K, BLOCK_K)", "range(K, 0, BLOCK_K)", ONE_CASE),
            *("never_run", "for k in", "takes no turn"),
        ),
        (
            *(SPLIT, ", mask=(m < M) & (n < N)", "", RAGGED),
            *("missing_mask", "tl.atomic_add(", "no mask stops the lanes"),
        ),
        (
            *(SPLIT, "tl.dot(a, b, acc)", "tl.dot(a, b)", ONE_CASE),
            *("overwritten", "tl.dot(", "first turn is replaced by a later turn's"),
        ),
        (
            *(SPLIT, "torch.zeros(", "torch.empty(", ONE_CASE),
            *("starts_unwritten", "tl.atomic_add(", "adds to while it still holds"),
        ),
        (
            *(SOFTMAX, "e / tl.sum(e)", "e / tl.max(e)", ONE_CASE),
            *("wrong_operation", "tl.max(e)", "has `max` where the formula"),
        ),
        (
            *(SOFTMAX, "e / tl.sum(e)", "e / e", ONE_CASE),
            *("missing_reduction", "e / e", "should be combined"),
        ),
        (
            *(NORM, "tl.num_programs(0)", "tl.num_programs(1)", GRADIENTS),
            *("repeated_read", "tl.load(grad_y_ptr", "each counts them"),
        ),
        (
            *(NORM, "tl.store(h_ptr", "tl.store(y_ptr", ONE_CASE),
            *("stored_elsewhere", "at, h, mask", "the right values of h in y_ptr"),
        ),
        (
            *(SPLIT, "torch.zeros(", "torch.ones(", ONE_CASE),
            *("wrong_constant", "tl.atomic_add(", "A constant is off: 1,"),
        ),
        (
            *("custom_op/autotuned.py", "normalise(h, N, eps)\n", "normalise(h, B, eps)\n", RAGGED),
            *("wrong_constant", "/ N + eps", "A constant is off: 1,024,"),
        ),
        (
            *(SOFTMAX, "(tl.float32) - tl.max(x))", "(tl.float32)) - tl.max(x)", ONE_CASE),
            *("wrong_brackets", "e = tl.exp(", "in the wrong order"),
        ),
        (
            *(NORM, "1 / tl.sqrt(tl.sum(h * h) / n_cols + eps)", EPS_OUTSIDE, ANOTHER_EPS),
            *("wrong_brackets", "rstd =", "in the wrong order"),
        ),
        (
            *(NORM, "weight - normed", "weight + normed", GRADIENTS),
            *("wrong_sign", "tl.store(grad_x_ptr", "makes all of grad_x right"),
        ),
        (
            *(NORM, "h += tl.load", "h = tl.load", ONE_CASE),
            *("missing_term", "residual_ptr", "makes all of h right"),
        ),
        (
            *(NORM, "h * h) / n_cols", "h * h) / (n_cols - 1)", ONE_CASE),
            *("wrong_constant", "rstd =", "How many terms are there?"),
        ),
        (
            *(NORM, "partials.sum(0).to(weight.dtype)", "None", GRADIENTS),
            *("gradient_is_none", "return grad_x", "gives None for grad_weight"),
        ),
        (
            *(NORM, "return y, h", "return h, y", ONE_CASE),
            *("results_out_of_order", "return h, y", "holds what"),
        ),
        (
            *(PASSES, "tl.max(chunk(x_ptr, start,", "tl.max(chunk(x_ptr, 0,", NEGATIVE),
            *("never_read", "tl.load(", "taken over what line 10 loads for line 19"),
        ),
        (
            *("softmax/autotuned.py", 'm = -float("inf")', "m = 0.0", NEGATIVE),
            *("finite_minus_inf", "max(m,", "takes in the constant 0"),
        ),
        (
            *(ATTENTION, 'total - float("inf")', "total", ["*/very-negative-scores/*"]),
            *("finite_minus_inf", "tl.maximum(", "takes in the constant 0"),
        ),
        (
            *(ATTENTION, "tl.max(scores, 1) * scale", "tl.max(scores, 1)", ["*/basic/*/float16"]),
            *("wrong_shift", "tl.exp2(scores", "scaled as they are?"),
        ),
        (
            *(NORM, "grad_y, grad_h, h, weight", "grad_y, grad_h, grad_h, weight", GRADIENTS),
            *("wrong_tensor", "tl.load(h_ptr", "h_ptr is not the tensor that it needs"),
        ),
        (
            *(SPLIT, "tl.cdiv(K, 32 * SPLIT)", "K // (32 * SPLIT)", RAGGED),
            *("count_rounds_down", "share =", "That never reaches it."),
        ),
        (
            *("softmax/persistent.py", "x.shape[0]), 1, 1)]", "x.shape[0]), 1, 0)]", ONE_CASE),
            *("never_run", "1, 0)]", "which holds no programs"),
        ),
        (
            *(SPLIT, "start += 32", "start += 31", ONE_CASE),
            *("repeated_read", "tl.load(", "each counts them"),
        ),
        (
            *("gemm/constexpr_sizes.py", "    tl.store(", "    if pid > 99: tl.store(", ONE_CASE),
            *("never_run", "if pid > 99", "no store is reached"),
        ),
        (
            *(GEMM, "(inside // height)", "tl.cdiv(inside, height)", MANY_TILES),
            *("never_written", "tl.store(", "Nothing stores to c_ptr["),
        ),
        (
            *(
                SOFTMAX,
                "x_ptr + cols * stride_xn, mask=cols < n_cols, o",
                "x_ptr + cols + 1, mask=cols < n_cols, o",
                WIDE,
            ),
            *("stray_block", "cols + 1", "The block begins at index 8,193,"),
        ),
        (
            *("gemm/constexpr_sizes.py", "a_ptrs += BLOCK_K", "a_ptrs += 2 * BLOCK_K", ONE_CASE),
            *("wrong_elements", "a = tl.load(", "How far should one turn take them?"),
        ),
        (
            *(PASSES, "total += tl.sum(", "tl.sum(", ONE_CASE),
            *("never_updated", "/ total"),
            "The 0 is a constant that no loaded value has changed yet.",
        ),
        (
            *(ATTENTION, "total * fade + tl.sum(weights, 1)", "total", ["*/basic/*/float16"]),
            *("never_updated", "acc / total"),
            "The 0 is a constant that no loaded value has changed yet.",
        ),
        (
            *(ATTENTION, "tl.maximum(best,", "tl.minimum(best,", ONE_CASE),
            *("wrong_operation", "tl.minimum(", "has a minimum where the formula"),
        ),
        (
            *(ATTENTION, "tl.max(scores, 1)", "tl.min(scores, 1)", ONE_CASE),
            *("wrong_operation", "tl.min(", "has `min` where the formula"),
        ),
        (
            *("custom_op/partial_sums.py", "partial += dy * normed", "pass", GRADIENTS),
            *("input_ignored", "tl.store(Partials", "Nothing of x reaches it."),
        ),
        (
            *(NORM, "partials = torch.empty_like(h),", "partials = h,", GRADIENTS),
            *("stored_over", "tl.store(grad_x_ptr", "Line 17 stores the right value of h[0, 0]."),
        ),
        (
            *(NORM, "partials.sum(0)", "partials.mean(0)", GRADIENTS),
            *("wrong_operation", "partials.mean(0)", "has `mean` where the formula"),
        ),
        (
            *(
                "softmax/autotuned.py",
                "new_m\n    for i in range(tl.cdiv(N, BLOCK))",
                "new_m\n    for i in range(1)",
                NEGATIVE,
            ),
            *("never_written", "tl.store(", "Nothing stores to Y[:, "),
        ),
        (
            *(NORM, "other=0.0) * rstd", "other=0.0) * (1 / rstd)", GRADIENTS),
            *("wrong_operation", "(1 / rstd)", "inverted once too often"),
        ),
        (
            *(SOFTMAX, "tl.exp(top - new_top)", "tl.exp(top - new_top).to(tl.bfloat16)", WIDE),
            *("rounds_to_16_bits", "tl.bfloat16", "with fp32 throughout the case passes"),
        ),
        (
            *("softmax/persistent.py", "cols < n_cols", "cols >= n_cols", RAGGED),
            *("reversed_mask", "tl.load(", "which lanes to skip, or which to keep"),
        ),
        (
            *("softmax/blocks_of_128.py", "stride_xn), axis", "n_cols), axis", ONE_CASE),
            *("stray_block", "tl.load(", "Its lanes are 1,024 apart."),
        ),
        (
            *("custom_op/tuned_warps.py", "where(cols < N, h", "where(cols < 7, h", ONE_CASE),
            *("mask_too_tight", "cols < 7", "replaces lanes that the result needs"),
        ),
        (
            *(NORM, "tl.sum(h * h) / n_cols", "tl.floor(tl.sum(h * h) / n_cols)", ONE_CASE),
            *("extra_term", "tl.floor", "a step too many"),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isidentifier() else "",
)
def test_an_edit_is_traced(told, name, right, wrong, cases, diagnosis, at, says):
    failure = told(name, right, wrong, cases)
    assert failure.diagnosis == diagnosis
    assert at in failure.source
    assert says in failure.hint


def test_an_accumulator_that_a_persistent_program_never_resets_is_not_called_a_wrong_load(grade):
    reset = "        acc = tl.zeros([SIDE, SIDE], tl.float32)\n"
    wrong = sample("gemm/descriptors.py").replace(reset, "")
    wrong = wrong.replace("    for tile", f"{reset[4:]}    for tile")
    (failure,) = failures(grade(wrong, only="gemm", cases=MANY_TILES))
    assert (failure.diagnosis, "tl.dot(" in failure.source) == ("carried_over", True)


@pytest.mark.parametrize("block", [256, 16384])
@pytest.mark.parametrize(
    ("right", "wrong", "diagnosis", "at"),
    [
        ("top - new_top", "new_top - top", "swapped_operands", "new_top - top"),
        ("tl.maximum(top", "tl.minimum(top", "wrong_operation", "tl.minimum("),
        ("        top = new_top\n", "", "never_updated", "tl.store("),
    ],
)
def test_a_running_maximum_is_traced_over_one_turn_or_several(
    grade, block, right, wrong, diagnosis, at
):
    online = sample("softmax/tuned.py").replace("WIDEST_BLOCK = 32768", "WIDEST_BLOCK = 1")
    online = online.replace("-3.0e38", '-float("inf")').replace("16384", str(block))
    (failure,) = failures(grade(online.replace(right, wrong), only="softmax", cases=ONE_CASE))
    assert (failure.diagnosis, at in failure.source) == (diagnosis, True)


def test_with_two_wrong_steps_it_only_says_that_the_right_data_arrived(told):
    wrong = "tl.sum(tl.abs(h) + 1) / n_cols * 3 + 1"
    failure = told(NORM, "tl.sum(h * h) / n_cols + eps", wrong)
    assert failure.diagnosis is None
    assert "is made from just the input elements that it needs" in failure.hint


def test_an_overflow_with_a_maximum_subtracted_is_not_told_to_subtract_one(told):
    failure = told("softmax/split_rows.py", "tops.amax(1,", "tops.amax(0,", NEGATIVE)
    assert failure.diagnosis is None
    assert "`divide` on line 42 is given 0 and 0" in failure.hint


def test_programs_that_update_one_place_by_mistake_are_not_told_to_use_atomics(told):
    right = "pointers = y_ptr + row * n_cols + cols"
    failure = told("softmax/split_rows.py", right, "pointers = y_ptr + cols")
    assert (failure.verdict, failure.diagnosis) == ("race", "overlapping_stores")


def test_a_case_that_is_too_large_for_a_tape_is_explained_at_a_smaller_size(told):
    failure = told(SOFTMAX, "- top) / total", "- top) * total", ["*/wider-than-any-block/*"])
    assert (failure.diagnosis, "* total" in failure.source) == ("wrong_operation", True)
    assert failure.shape[1] < 2**19


def test_a_cases_own_hint_is_dropped_when_a_plainer_case_fails_too(grade):
    wrong = sample(SOFTMAX).replace("row * stride_xm", "row * stride_xm * 0")
    report = grade(wrong, only="softmax", cases=[*ONE_CASE, "*/very-large/float32"])
    assert len(failures(report)) == 2
    assert not any("overflows" in failure.hint for failure in failures(report))


@pytest.mark.parametrize(
    "exponent",
    ["(scores - new_best[:, None]) * scale", "scores * scale - new_best[:, None] * scale"],
)
def test_a_rescale_that_lacks_a_factor_is_not_blamed_on_the_line_that_has_it(grade, exponent):
    source = sample(ATTENTION).replace("tl.max(scores, 1) * scale", "tl.max(scores, 1)")
    source = source.replace("scores * scale - new_best[:, None]), ", f"{exponent}), \\\n        ")
    (failure,) = failures(grade(source, only="attention", cases=["*/basic/*/float16"]))
    assert failure.diagnosis == "wrong_scale"


def test_a_stray_access_keeps_its_line_when_the_cause_is_on_another(grade):
    source = sample(ATTENTION).replace("pair // H, pair % H", "pair % H, pair // H")
    (failure,) = failures(grade(source, only="attention", cases=["*/batches-and-heads/*"]))
    stray = source[: source.index("q = tl.load(")].count("\n") + 1
    assert "q_ptr" in failure.message and failure.line != stray
    assert failure.message.endswith(f"That access is on line {stray}.")
