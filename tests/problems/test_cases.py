import math
import re
from fnmatch import fnmatch

import pytest
import torch
from places import ONE_CASE, failures, sample, verdicts

from autograder import OwnCase
from autograder.errors import UsageError
from autograder.judge.plan import make_plan
from autograder.problems.draw import Draw


def all_cases(config, seed, on_gpu):
    plans = make_plan(config, seed, on_gpu, None, [])
    return [(plan, case) for plan in plans for case in plan.cases]


def own_attention(x):
    return OwnCase("attention", "a", q=x, k=x, v=x)


def test_ids_are_unique_and_depend_on_neither_seed_nor_device(config):
    ids = [
        [(plan.id, case.id) for plan, case in all_cases(config, seed, on_gpu)]
        for seed, on_gpu in [(1, False), (2, False), (1, True)]
    ]
    assert ids[0] == ids[1] == ids[2]
    assert len(set(ids[0])) == len(ids[0])


def test_the_seed_decides_the_sizes_with_or_without_only(config):
    def shapes(seed, only):
        return [case.shape for case in make_plan(config, seed, True, only, [])[-1].cases]

    assert shapes(1, None) == shapes(1, list(config.problems)[-1]) != shapes(2, None)


@pytest.mark.parametrize("on_gpu", [False, True])
def test_each_family_is_at_its_edge_whatever_the_seed(config, on_gpu):
    for seed in range(200):
        for plan, case in all_cases(config, seed, on_gpu):
            assert plan.problem.refuse_shape(case.shape) is None
            assert plan.problem.refuse_dtype(case.dtype) is None
            sizes = zip(plan.problem.dims, case.shape, strict=True)
            *_, last = (size for dim, size in sizes if dim not in plan.problem.choices)
            if "ragged" in case.name:
                assert last % 2 == 1
            if unit := re.search(r"multiples? of (\d+)", case.name):
                assert last % (2 * int(unit[1])) == int(unit[1])
            if case.name == "wider than any block":
                assert case.shape[1] > 2**20
            if "2^31" in case.name:
                tensors = {**plan.problem.arguments, **plan.problem.outputs}
                assert (
                    max(map(math.prod, plan.problem.shapes(tensors, case.shape).values())) > 2**31
                )


def test_strided_cases_are_not_contiguous_and_a_second_call_has_new_values(config):
    for _, case in all_cases(config, 1, on_gpu=False):
        if case.group in ("strides", "repeat"):
            one, two = (
                case.build(Draw(s, case.dtype, "cpu"), case.shape).tensors() for s in (1, 2)
            )
            assert all(t.is_contiguous() for t in one.values()) == (case.group == "repeat"), case.id
            assert not any(one[name].equal(two[name]) for name in one)


def test_an_own_case_keeps_its_strides_and_earns_nothing(grade, device):
    own = [
        OwnCase("softmax", "plain", x=torch.randn(3, 5)),
        OwnCase("softmax", "strided", x=torch.randn(3, 10)[:, ::2]),
    ]
    report = grade(
        sample("softmax/textbook.py"),
        device,
        only="softmax",
        own=own,
        cases=[*ONE_CASE, "*/yours/*"],
    )
    problem = report.problems["softmax"]
    assert [c.verdict for c in problem.cases if c.group == "yours"] == ["passed", "out_of_bounds"]
    assert failures(report)[-1].name == "2. strided"
    assert "yours" not in [group.id for group in problem.groups]


@pytest.mark.parametrize(
    ("own", "says"),
    [
        (OwnCase("sofmax", "a", x=torch.ones(1, 1)), "Did you mean softmax"),
        (OwnCase("softmax", "a", x=torch.ones(3)), "x= must be a 2-D tensor"),
        (OwnCase("softmax", "a", x=torch.ones(0, 3)), "at least 1"),
        (OwnCase("softmax", "a", x=torch.ones(1, 1).double()), "float32, float16 or bfloat16"),
        (OwnCase("softmax", "a", x=torch.full((1, 2), -math.inf)), "not finite"),
        (OwnCase("softmax", "a", x=torch.ones(1, 1), dim=1), "no parameter dim"),
        (OwnCase("gemm", "a", a=torch.ones(2, 3), b=torch.ones(4, 2)), "K = 4"),
        (own_attention(torch.ones(1, 1, 2, 32)), "one dtype: float16 or bfloat16"),
        (own_attention(torch.ones(1, 1, 2, 48).half()), "D is 48, and must be 32, 64 or 128"),
        (("softmax", torch.ones(1, 1)), "must each be an OwnCase"),
    ],
)
def test_an_own_case_outside_the_contract_is_refused_with_the_reason(config, own, says):
    with pytest.raises(UsageError, match=says):
        make_plan(config, 1, False, None, [own])


@pytest.mark.parametrize(
    ("problem", "right", "wrong", "case"),
    [
        ("softmax", "if n_cols <= BLOCK:", "if n_cols <= 2 * BLOCK:", "wide/past-2-13/*"),
        (
            "softmax",
            "mask=lanes < n_cols, other",
            "mask=(lanes < n_cols) | (n_cols % 16 == 0), other",
            "shapes/a-multiple-of-16/*",
        ),
        (
            "custom_op",
            "torch.empty(len(x), device=x.device)",
            "globals().setdefault(f'rstd{len(x)}', torch.empty(len(x), device=x.device))",
            "repeat/two-layers/*",
        ),
    ],
    ids=["a gap between two kernels", "no mask where 16 divides", "state shared between calls"],
)
def test_a_mistake_that_most_cases_miss_has_one_of_its_own(grade, problem, right, wrong, case):
    source = sample(f"{problem}/tutorial.py").replace(right, wrong)
    cases = [*ONE_CASE, "*/ragged-width/float32", "*/second-call/*", f"*/{case}"]
    (failure,) = failures(grade(source, only=problem, cases=cases))
    assert fnmatch(failure.id, case)


RESET = "        acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)\n"


@pytest.mark.parametrize(
    ("name", "edits", "case"),
    [
        ("gemm/tuned.py", {"// per_band * GROUP": "// per_band"}, "*/many-tiles/*"),
        (
            "gemm/top_rung.py",
            {RESET: "", "    for tile": RESET[4:] + "    for tile"},
            "*/many-tiles/*",
        ),
        (
            "softmax/tuned.py",
            {"x = x.contiguous()": "x = x.contiguous() if x.shape[1] % 8 else x"},
            "*/sliced/*",
        ),
    ],
    ids=["a second band", "a program's second tile", "an aligned width with gaps"],
)
def test_a_mistake_in_tuning_shows_with_no_gpu(grade, name, edits, case):
    source = sample(name)
    for right, wrong in edits.items():
        source = source.replace(right, wrong)
    report = grade(source, only=name.partition("/")[0], cases=[*ONE_CASE, case])
    assert [verdict.is_failure for verdict in verdicts(report).values()] == [False, True]
