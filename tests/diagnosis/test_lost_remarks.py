"""A fault in anything that explains a grade loses that remark alone, and is recorded."""

import inspect
from dataclasses import replace

import pytest
from places import ONE_CASE, failures, outcomes, sample, verdicts

from autograder.diagnosis import advice, coverage, files, mistakes, refusals, review, warnings
from autograder.diagnosis.flow import arithmetic, edges, extremes, reads, results, shifts, stores
from autograder.judge.correctness import error_map, explainer
from autograder.judge.plan import make_plan
from autograder.problems import all_problems
from autograder.problems.draw import Draw
from autograder.wire.evidence import Evidence, Launch

RAGGED = "*/ragged-width/float32"
HELPERS = ("find_hole", "first_not_finite", "lacking_elements", "what_arrived")
RULES = [
    (module, name)
    for module in (mistakes, coverage, arithmetic, edges, extremes, reads, results, shifts, stores)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if list(inspect.signature(function).parameters) in (["inquiry"], ["flow"])
    and name not in HELPERS
    and not name.startswith("_")
]


def faulty(name):
    def function(*_, **__):
        raise LookupError(f"injected into {name}")

    function.__name__ = name
    return function


def inject(monkeypatch, module, *names):
    for name in names:
        monkeypatch.setattr(module, name, faulty(name))


def injected(report):
    """The functions whose faults the report records."""
    lost = [fault for outcome in outcomes(report) for fault in outcome.lost_remarks]
    return {fault.split("injected into ")[1].split("'")[0] for fault in lost}


def test_every_rule_can_raise_and_the_verdict_stands(grade, monkeypatch):
    softmax = all_problems()["softmax"]
    own = [rule.__name__ for problem in all_problems().values() for rule in problem.rules]
    monkeypatch.setitem(all_problems(), "softmax", replace(softmax, rules=tuple(map(faulty, own))))
    for module, name in RULES:
        inject(monkeypatch, module, name)
    inject(monkeypatch, files, "diagnose")
    faults = set()
    for name, case, verdict in [
        ("no_other", RAGGED, "wrong_answer"),
        ("nan_after_minus_inf", "*runs-of-inf/*", "wrong_answer"),
        ("unmasked_load", RAGGED, "out_of_bounds"),
        ("shared_scratch", ONE_CASE[0], "race"),
        ("in_place", ONE_CASE[0], "input_changed"),
    ]:
        report = grade(sample(f"softmax/{name}.py"), only="softmax", cases=[*ONE_CASE, case])
        assert list(verdicts(report).values())[-1] == verdict
        faults |= injected(report)
    assert len(RULES) >= 16
    assert faults == {*(name for _, name in RULES), *own, "diagnose"}


def test_a_later_rule_still_finds_the_cause(grade, monkeypatch):
    inject(monkeypatch, mistakes, "trials_add_up")
    report = grade(sample("softmax/no_other.py"), only="softmax", cases=[*ONE_CASE, RAGGED])
    (failure,) = failures(report)
    assert failure.diagnosis == "missing_other"
    assert failure.lost_remarks[0].startswith("trials_add_up: LookupError(")
    assert "test_lost_remarks.py:" in failure.lost_remarks[0]


def test_a_failure_that_cannot_be_described_is_still_a_failure(grade, monkeypatch):
    inject(monkeypatch, error_map, "draw")
    inject(monkeypatch, explainer, "Inquiry")
    inject(monkeypatch, refusals, "diagnose")
    report = grade(sample("softmax/no_other.py"), only="softmax", cases=[*ONE_CASE, RAGGED])
    (failure,) = failures(report)
    assert (failure.verdict, failure.message) == ("wrong_answer", "y is wrong.")
    assert injected(report) == {"draw", "Inquiry", "diagnose"}


def test_a_right_kernel_keeps_its_pass_when_warnings_advice_and_review_raise(
    grade, config, monkeypatch
):
    inject(monkeypatch, warnings, "unordered_loads", "loads_without_other")
    inject(monkeypatch, advice, "code_not_read", "from_code", "from_counts")
    inject(monkeypatch, review, "flags")
    speed = config.problems["softmax"].speed.shapes[:1]
    report = grade(sample("softmax/tutorial.py"), only="softmax", cases=ONE_CASE, speed=speed)
    assert report.problems["softmax"].cases[0].verdict == "passed"
    assert not failures(report)
    assert injected(report) == {
        *("unordered_loads", "loads_without_other"),
        *("code_not_read", "from_code", "from_counts"),
    }
    (flag,) = report.flags
    assert flag.id == "not_reviewed"
    assert "injected into flags" in flag.message


def test_a_compile_that_does_not_finish_says_what_was_not_checked(grade, config):
    stops = "def triton_softmax(x):\n    assert x.numel() < 10**6, 'cut short'"
    source = sample("softmax/tutorial.py").replace("def triton_softmax(x):", stops)
    speed = config.problems["softmax"].speed.shapes[:1]
    report = grade(source, only="softmax", cases=ONE_CASE, speed=speed)
    (remark,) = report.problems["softmax"].speed[0].remarks
    assert remark.id == "code_not_read"
    assert "register spills" in remark.message
    assert remark.message.endswith("cut short")


def test_machine_code_that_a_gpu_worker_could_not_read_is_mentioned_too():
    launch = Launch(kernel="k", line=9, definition=4, grid=(1,), is_tuned=False, grid_is_fixed=True)
    (remark,) = advice.code_not_read(Evidence(launches=[launch]), None)
    assert (remark.id, remark.line) == ("code_not_read", 4)


@pytest.mark.parametrize("problem", all_problems())
def test_a_diagnosis_can_draw_any_case_with_one_row(config, problem):
    (plan,) = make_plan(config, 1, False, problem, [])
    for case in (case for case in plan.cases if not case.large):
        inputs = case.build(Draw(1, case.dtype, "cpu"), (1, *case.shape[1:]))
        assert len(next(iter(inputs.arguments.values()))) == 1, case.id


def test_a_wrapper_that_reads_values_is_told_where_its_compile_stopped(grade, config):
    source = sample("softmax/tutorial.py").replace(
        "def triton_softmax(x):\n",
        "def triton_softmax(x):\n    assert not x.isnan().any().item()\n",
    )
    shapes = config.problems["softmax"].speed.shapes[:1]
    (shape,) = grade(source, only="softmax", cases=ONE_CASE, speed=shapes).problems["softmax"].speed
    (remark,) = shape.remarks
    assert remark.message.endswith("It reads a tensor's values, and this call has only shapes.")
    assert "isnan" in remark.source
