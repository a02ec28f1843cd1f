from collections import defaultdict
from fnmatch import fnmatch
from importlib.metadata import version

import pytest
import yaml
from packaging.version import Version
from places import ONE_OF_EACH_KIND, SAMPLES, failures, outcomes, verdicts

from autograder.judge.correctness.case_runner import CaseRunner
from autograder.judge.correctness.checker import CaseChecker
from autograder.judge.plan import make_plan
from autograder.judge.workers.worker import Worker, WorkerSetup
from autograder.judge.workers.worker_set import WorkerSet
from autograder.settings.config import TimedShape
from autograder.system.cuda_gpu import find_gpu
from autograder.wire.messages import Mode

EXPECTED = yaml.safe_load((SAMPLES / "expected.yaml").read_text())
ROOM_TO_SPARE = 0.6
# Shapes that need no special technique, so that a sample gets only the advice that it is there for.
ORDINARY = {
    "softmax": ((16384, 8192), "float32"),
    "gemm": ((2048, 8192, 8192), "float16"),
    "custom_op": ((16384, 4096), "float32"),
    "attention": ((4, 32, 4096, 64), "float16"),
}
REFUSED = {"compile_error", "launch_error"}


@pytest.fixture(params=EXPECTED)
def name(request):
    newest = EXPECTED[request.param].get("newest_triton")
    if newest and Version(version("triton")).release[:2] > Version(newest).release:
        pytest.skip(f"uses what Triton removed after {newest}")
    return request.param


def expectation(name, device):
    return EXPECTED[name] | EXPECTED[name].get(device, {})


def grade_sample(grade, config, name, device, cases=None):
    expected, folder = expectation(name, device), name.partition("/")[0]
    only = None if folder == "broken" else folder
    speed = None
    if "remarks" in expected:
        speed = config.problems[only].speed.shapes
        if only in ORDINARY and not name.endswith("/tuned.py"):
            speed = (TimedShape(shape=ORDINARY[only][0], dtype=ORDINARY[only][1]),)
    # ptxas takes many seconds over a kernel that spills, and a time-out would lose its advice.
    limits = expected.get("limits", {"interpreter_case_seconds": 120})
    return grade(SAMPLES / name, device, only=only, cases=cases, speed=speed, **limits)


def cases_to_check(config, name, device):
    """The first case that each pattern applies to, and all that must get a diagnosis."""
    expected = expectation(name, device)
    if name.endswith(("tutorial.py", "textbook.py")):
        return ["*"]
    if expected["verdicts"] == {"*": "passed"}:
        return ONE_OF_EACH_KIND
    folder = name.partition("/")[0]
    plans = make_plan(config, 1, False, None if folder == "broken" else folder, [])
    firsts = {(plan.id, None): f"{plan.id}/{plan.cases[0].id}" for plan in plans}
    for plan in plans:
        for case in (f"{plan.id}/{case.id}" for case in plan.cases):
            firsts.setdefault((plan.id, pattern_for(case, expected)), case)
    diagnosed = [case for case, _ in expected.get("diagnoses", {}).values() if case != "*"]
    return [*firsts.values(), *diagnosed]


def pattern_for(case, expected):
    return next((pattern for pattern in expected["verdicts"] if fnmatch(case, pattern)), None)


def assert_as_expected(report, name, device):
    expected = expectation(name, device)
    used = set()
    for case, verdict in verdicts(report).items():
        used.add(pattern := pattern_for(case, expected))
        may_not_fit = "/large/" in case and (device == "cuda" or pattern == "*")
        if pattern and not (may_not_fit and verdict == "skipped"):
            assert verdict == expected["verdicts"][pattern], case
    assert used >= set(expected["verdicts"])
    if says := expected.get("says"):
        assert any(says in failure.message for failure in failures(report))
    if at := expected.get("at"):
        assert any(at in failure.source for failure in failures(report))
    for problem, says in expected.get("not_attempted", {}).items():
        assert report.problems[problem].status == "not_attempted"
        assert says in report.problems[problem].message
    assert report.score >= expected.get("least", 0)
    assert_diagnoses(report, expected)
    assert_remarks(report, expected)
    if expected["verdicts"] == {"*": "passed"}:
        (problem,) = report.problems.values()
        assert problem.status == "passed"
        assert not failures(report)
        assert max(case.error_ratio or 0 for case in problem.cases) < ROOM_TO_SPARE


def assert_diagnoses(report, expected):
    wanted = expected.get("diagnoses", {})
    cases = {f"{name}/{c.id}": c for name, p in report.problems.items() for c in p.cases}
    for diagnosis, (pattern, at) in wanted.items():
        found = [(c.diagnosis, c.source) for name, c in cases.items() if fnmatch(name, pattern)]
        assert found
        assert all(given == diagnosis and at in source for given, source in found), found
    given = {outcome.diagnosis for outcome in outcomes(report)}
    assert given <= {None, *wanted, *expected.get("also", [])}


def assert_remarks(report, expected):
    remarks = [remark for outcome in outcomes(report) for remark in outcome.remarks]
    # That one depends on a time. test_honest_time.py checks it.
    remarks = [remark for remark in remarks if remark.id != "technique"]
    if expected.get("shrinks"):
        remarks = [remark for remark in remarks if remark.id != "cases_shrunk"]
    if "remarks" in expected:
        assert {remark.id for remark in remarks} == set(expected["remarks"])
        assert all(expected["remarks"][remark.id] in remark.source for remark in remarks)
    elif expected["verdicts"] == {"*": "passed"}:
        assert [remark for remark in remarks if remark.kind != "advice"] == []
    assert [flag.id for flag in report.flags] == expected.get("flags", [])


def samples_on_each_device():
    for name, expected in EXPECTED.items():
        yield pytest.param(name, "cpu", marks=[pytest.mark.slow] if expected.get("slow") else [])
        slow = [pytest.mark.slow] if expected.get("cuda", {}).get("slow") else []
        yield pytest.param(name, "cuda", marks=[pytest.mark.gpu, *slow])


@pytest.mark.parametrize(("name", "device"), list(samples_on_each_device()), indirect=["name"])
def test_a_sample_gets_its_verdicts_and_diagnoses(grade, config, name, device):
    cases = cases_to_check(config, name, device)
    assert_as_expected(grade_sample(grade, config, name, device, cases), name, device)


@pytest.mark.slow
def test_a_sample_gets_them_on_every_case(grade, config, name, device):
    assert_as_expected(grade_sample(grade, config, name, device), name, device)


@pytest.mark.slow
@pytest.mark.gpu
def test_a_laptop_and_the_gpu_agree_on_a_sample(grade, config, name):
    laptop, gpu = (verdicts(grade_sample(grade, config, name, d)) for d in ("cpu", "cuda"))
    both = [case for case in laptop if "skipped" not in (laptop[case], gpu[case])]
    differing = {c: (laptop[c], gpu[c]) for c in both if laptop[c] != gpu[c]}
    known = EXPECTED[name].get("gpu_only", [])
    assert {c: v for c, v in differing.items() if not any(fnmatch(c, p) for p in known)} == {}
    assert not differing or any(verdict.is_failure for verdict in laptop.values())


@pytest.mark.slow
def test_a_sample_gets_the_same_verdicts_over_20_seeds(name, device, config, servers, tmp_path):
    problem_id, expected = name.partition("/")[0], expectation(name, device)
    if problem_id == "broken" or set(expected["verdicts"].values()) <= REFUSED:
        pytest.skip("never looks at its input")
    setup = WorkerSetup(
        servers(), config, tmp_path, (SAMPLES / name).read_bytes(), find_gpu(device)
    )
    seen, on_gpu = defaultdict(set), device == "cuda"
    workers, gpu_worker = WorkerSet(setup), Worker(setup, Mode.GPU)
    try:
        for seed in range(100, 120):
            (plan,) = make_plan(config, seed, on_gpu, problem_id, [])
            checker = CaseChecker(plan, CaseRunner(plan.problem, seed), on_gpu, None)
            for case in (case for case in plan.cases if not case.large):
                there = checker.runner.run(case, gpu_worker).finding if on_gpu else None
                finding = checker.check(case, workers, there).finding
                seen[case.id].add(finding.verdict)
                if expected["verdicts"] == {"*": "passed"}:
                    assert (finding.error_ratio or 0) < ROOM_TO_SPARE, (seed, case.id)
    finally:
        workers.close()
        gpu_worker.close()
    assert {case: found for case, found in seen.items() if len(found) > 1} == {}


def test_every_sample_has_an_expectation():
    files = {str(path.relative_to(SAMPLES)) for path in SAMPLES.glob("*/*.*")}
    others = ("starter/", "exercises/", "cuda/", "new_problem/")
    assert {name for name in files if not name.startswith(others)} == set(EXPECTED)
