"""The challenge: its bound, its cases, its diagnoses, and the case that no score matrix fits."""

import contextlib
import math
from dataclasses import replace

import pytest
import torch
from places import failures, sample
from torch.nn.attention import SDPBackend, sdpa_kernel

from autograder.problems import all_problems, attention
from autograder.problems.attention import oracle
from autograder.problems.draw import Draw, Sizes

PROBLEM = all_problems()["attention"]
LARGE = next(case for case in PROBLEM.cases(Sizes(1, on_gpu=True)) if case.large)
RIGHT = sample("attention/no_rescale.py").replace("acc = acc +", "acc = acc * fade +")
MASK = '        scores = tl.where(rows >= keys.T, scores, -float("inf"))\n'


def worst(inputs, o):
    ratios = ((o[p.index] - p.value).abs() / p.bound for p in PROBLEM.expected(inputs))
    return max(each.nan_to_num(math.inf).max().item() for each in ratios)


def ratios(attend, seed=0, device="cpu"):
    """The worst error in each case, as a share of its bound."""
    found = {}
    for case in PROBLEM.cases(Sizes(seed, on_gpu=device == "cuda")):
        if not case.large:
            inputs = case.build(Draw(seed, case.dtype, device), case.shape)
            found[case.name] = max(
                found.get(case.name, 0), worst(inputs, attend(**inputs.arguments))
            )
    return found


def rounding(*rounded):
    """Attention in tiles of 64 keys, in fp32 but for the values that are named."""

    def attend(q, k, v):
        def kept(name, value):
            return value.to(v.dtype).float() if name in rounded else value

        queries = torch.arange(q.shape[2])[:, None]
        q = kept("q", q.float() * math.log2(math.e) / math.sqrt(q.shape[3]))
        best, total, acc = torch.tensor(-math.inf), 0, 0
        for keys in queries[:, 0].split(64):
            scores = kept("scores", q @ k[:, :, keys].float().mT)
            scores = scores.masked_fill(keys > queries, -math.inf)
            new_best = best.maximum(scores.amax(-1, keepdim=True))
            weights, fade, best = (scores - new_best).exp2(), (best - new_best).exp2(), new_best
            total = kept("total", total * fade + weights.sum(-1, keepdim=True))
            acc = kept("acc", acc * fade + kept("weights", weights) @ v[:, :, keys].float())
        return (acc / total).to(v.dtype)

    return attend


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 30))]
)
def test_the_roundings_that_the_contract_allows_leave_room_to_spare(seed):
    assert max(ratios(rounding("q", "weights"), seed).values()) < 0.6


@pytest.mark.parametrize(
    ("rounded", "case"),
    [("scores", "very large scores"), ("total", "faint keys"), ("acc", "large values")],
)
def test_each_rounding_that_it_forbids_fails_a_case(rounded, case):
    assert ratios(rounding(rounded))[case] > 1.5


@pytest.mark.parametrize("seed", range(3))
def test_the_scores_keep_to_the_range_that_the_contract_gives(seed):
    for case in (case for case in PROBLEM.cases(Sizes(seed, on_gpu=False)) if not case.large):
        q, k, _ = case.build(Draw(seed, case.dtype, "cpu"), case.shape).arguments.values()
        assert (q.double() @ k.double().mT).abs().max() / math.sqrt(case.shape[3]) < 400


def test_a_long_sequence_is_compared_on_rows_that_reach_its_end_and_every_place_in_a_tile():
    length = LARGE.shape[2]
    rows = [row for piece in oracle._pieces(length) for row in range(length)[piece]]
    assert rows[-1] == length - 1
    assert 500 < len(rows) < 520
    assert {row % 256 for row in rows} == set(range(256))


def test_sampled_rows_get_the_values_and_bounds_of_the_whole(monkeypatch):
    inputs = LARGE.build(Draw(0, LARGE.dtype, "cpu"), (2, 2, 301, 32))
    (whole,) = PROBLEM.expected(inputs)
    monkeypatch.setattr(oracle, "WHOLLY_COMPARED", 300)
    monkeypatch.setattr(oracle, "SAMPLED", 40)
    (piece,) = PROBLEM.expected(inputs)
    assert piece.value.shape[2] == 43
    torch.testing.assert_close(piece.value, whole.value[piece.index])
    torch.testing.assert_close(piece.bound, whole.bound[piece.index])


def test_pytorchs_baseline_is_right_with_no_cudnn(device, monkeypatch):
    monkeypatch.setattr(attention, "BACKENDS", attention.BACKENDS[1:])
    inputs = PROBLEM.plain(Draw(0, torch.float16, device), (2, 3, 200, 64))
    assert worst(inputs, PROBLEM.pytorch(**inputs.arguments)) < 0.6


@pytest.mark.gpu
def test_pytorchs_baseline_is_cudnn_where_there_is_one():
    inputs = PROBLEM.plain(Draw(0, torch.bfloat16, "cuda"), (2, 4, 1024, 128))
    right = None
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION), contextlib.suppress(RuntimeError):
        attend = torch.nn.functional.scaled_dot_product_attention
        right = attend(*inputs.arguments.values(), is_causal=True)
    if right is None:
        pytest.skip("cuDNN has no attention here")
    assert PROBLEM.pytorch(**inputs.arguments).equal(right)
    assert worst(inputs, right) < 0.6


@pytest.mark.parametrize(("tests_memory", "verdict"), [(True, "runtime_error"), (False, "skipped")])
def test_running_out_of_memory_fails_only_a_case_that_is_about_memory(
    grade, pretend, monkeypatch, tests_memory, verdict
):
    def cases(sizes):
        first = replace(next(PROBLEM.cases(sizes)), shape=(1, 1, 16, 32))
        return iter([first, replace(LARGE, shape=(1, 1, 99, 32), tests_memory=tests_memory)])

    monkeypatch.setitem(all_problems(), "attention", replace(PROBLEM, cases=cases))
    greedy = "    if S == 99:\n        raise MemoryError('CUDA out of memory.')\n    return o"
    report = grade(RIGHT.replace("    return o", greedy), pretend, only="attention", cases=["*"])
    first, large = report.problems["attention"].cases
    assert (first.verdict, large.verdict) == ("passed", verdict)
    assert ("one tile of them" in large.hint) == tests_memory


@pytest.mark.parametrize(("columns", "verdict"), [("S", "runtime_error"), ("256", "skipped")])
def test_with_no_gpu_only_a_tensor_that_no_gpu_holds_fails_that_case(grade, columns, verdict):
    source = sample("attention/holds_the_scores.py").replace("H, S, S,", f"H, S, {columns},")
    (case,) = grade(source, only="attention", cases=["*/large/*"]).problems["attention"].cases
    assert case.verdict == verdict
    assert ("one tile of them" in case.hint) == (verdict == "runtime_error")


def test_small_tiles_shrink_the_length_and_never_the_width(grade):
    source = RIGHT.replace("64", "16")
    report = grade(source, only="attention", cases=["*/few-tokens/*", "*/faint-keys/*"])
    case = report.problems["attention"].cases[-1]
    assert (case.verdict, case.shape[3]) == ("passed", 64)
    assert case.shape[2] < 300


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edits", "case", "diagnosis"),
    [
        ({"rows >= keys.T": "rows > keys.T"}, "power of two", "own_key_is_masked"),
        (
            {
                MASK: "",
                "        total = ": "        weights *= rows >= keys.T\n        total = ",
            },
            "rising scores",
            "later_keys_count",
        ),
        ({"total * fade": "total"}, "power of two", "wrong_rescale"),
        ({'1), -float("inf")': "1), 0.0"}, "very negative scores", "finite_minus_inf"),
        (
            {"(q, k.T)": "(q.to(tl.float16), k.T.to(tl.float16))"},
            "far apart",
            "rounds_to_16_bits",
        ),
        (
            {
                "    q, k, v = q.c": "    like = q\n    q, k, v = q.c",
                "q.new_empty(q.shape)": "like.clone()",
            },
            "tokens before heads",
            "assumes_contiguous",
        ),
        # It fails when later keys score higher, and the mask is not to blame.
        (
            {"q = tl.load(q_ptr": "q = tl.load(k_ptr", "k = tl.load(k_ptr": "k = tl.load(q_ptr"},
            "power of two",
            "wrong_elements",
        ),
    ],
    ids=[
        "the diagonal is masked",
        "the mask comes after the maximum",
        "the sum of weights does not fade",
        "the maximum starts at zero",
        "a cast to fp16",
        "the result has the strides of q",
        "q and k are swapped",
    ],
)
def test_a_mistake_fails_the_case_that_is_there_for_it(grade, edits, case, diagnosis):
    source = RIGHT
    for right, wrong in edits.items():
        assert right in source
        source = source.replace(right, wrong)
    cases = ["*/basic/*/float16", f"*/{case.replace(' ', '-')}/*"]
    failure = failures(grade(source, only="attention", cases=cases))[0]
    assert (failure.name, failure.diagnosis) == (case, diagnosis)


@pytest.mark.parametrize("basic_passes", [True, False])
def test_an_overflow_gets_its_step_and_the_cases_hint_if_plainer_ones_pass(grade, basic_passes):
    source = RIGHT.replace("tl.maximum(best, tl.max(", "(tl.max(")
    if not basic_passes:
        source = source.replace("return o", "return o.flip(2) if S == 256 else o")
    cases = ["*/basic/*/float16", "*/falling-scores/*"]
    failure = failures(grade(source, only="attention", cases=cases))[-1]
    assert (failure.name, failure.diagnosis) == ("falling scores", None)
    assert "`exp` on line 21" in failure.hint
    assert ("or of the last?" in failure.hint) == basic_passes
