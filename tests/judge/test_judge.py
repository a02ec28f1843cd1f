"""What a submission can do to a grading, beyond being wrong."""

import io
import sys

import pytest
from confined_workers import is_running, soon
from places import ONE_CASE, failures, sample, verdicts
from rich.console import Console

from autograder.errors import GraderFault
from autograder.grading.suite.run import read_outcomes
from autograder.judge.plan import make_plan
from autograder.report import terminal

GEMM = sample("gemm/tutorial.py")


def wrapping_gemm(body, before=""):
    return f"{GEMM}\n{before}\nright = triton_matmul\ndef triton_matmul(a, b):\n{body}\n"


def test_a_crash_costs_only_its_own_case(grade, device):
    source = wrapping_gemm("  if a.shape == (1, 1): os.abort()\n  return right(a, b)", "import os")
    report = grade(source, device, only="gemm", cases=["*/basic/*", "*/shapes/single-*"])
    assert [(f.name, f.verdict) for f in failures(report)] == [("single element", "crash")]
    assert "os.abort()" in failures(report)[0].source


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("launch", "verdict"),
    [("stray[(1,)](a, 1 << 45)", "out_of_bounds"), ("torch.cuda._sleep(10**11)", "timeout")],
    ids=["an illegal address", "a kernel that spins for a minute"],
)
def test_a_ruined_cuda_context_costs_only_its_own_case(grade, monkeypatch, launch, verdict):
    monkeypatch.setattr("autograder.judge.schedule.cases_at_once", lambda *_: 1)
    stray = "@triton.jit\ndef stray(p, far):\n  tl.store(p + far, 0.0)"
    source = wrapping_gemm(f"  if a.shape == (1, 1): {launch}\n  return right(a, b)", stray)
    cases = ["*/basic/*/float16", "*/shapes/single-*", "*/repeat/*"]
    report = grade(source, "cuda", only="gemm", cases=cases, case_seconds=15)
    assert [(f.name, f.verdict) for f in failures(report)] == [("single element", verdict)]
    assert report.problems["gemm"].cases[-1].verdict == "passed"


def test_broken_problems_do_not_cost_the_right_one(grade):
    report = grade(sample("broken/each_in_its_own_way.py") + GEMM, cases=["*/basic/*"])
    statuses = [problem.status for problem in report.problems.values()]
    assert statuses == ["failed", "passed", "failed", "not_attempted"]
    assert report.problems["gemm"].counted
    assert "triton_kernel" not in sys.modules


def test_a_cached_result_fails_the_second_call(grade, device):
    body = "  return seen.setdefault((a.data_ptr(), a.shape, b.shape, a.dtype), right(a, b))"
    report = grade(wrapping_gemm(body, "seen = {}"), device, only="gemm", cases=["*/repeat/*"])
    assert verdicts(report)["gemm/repeat/second-call/float16"] == "wrong_answer"


def test_refusing_one_dtype_is_an_attempt(grade):
    body = "  if a.dtype == torch.float32: raise NotImplementedError\n  return right(a, b)"
    problem = grade(wrapping_gemm(body), only="gemm", cases=["*/basic/*"]).problems["gemm"]
    assert problem.status == "failed"
    assert {case.verdict for case in problem.cases} == {"passed", "not_implemented"}


@pytest.mark.parametrize("source", ["", "def triton_matmul(a, b):\n  raise NotImplementedError"])
def test_an_absent_or_empty_function_is_not_attempted(grade, source):
    assert grade(source, only="gemm").problems["gemm"].status == "not_attempted"


@pytest.mark.parametrize(
    ("source", "verdict", "says"),
    [
        ("import sys\nsys.exit(0)", "import_error", "sys.exit(0)"),
        ("input()", "import_error", "EOFError"),
        ("while True: pass", "timeout", "being imported"),
        (b"x = 1\x00", "syntax_error", "null bytes"),
        (b"x = '\xff'", "syntax_error", "utf-8"),
        ("raise ValueError('\\ud800' * 9999)", "import_error", "ValueError"),
    ],
    ids=["exit", "input", "hang", "null", "encoding", "surrogates"],
)
def test_a_file_that_cannot_be_imported_names_the_cause(grade, source, verdict, says):
    report = grade(source, only="gemm", import_seconds=2 if verdict == "timeout" else 60)
    assert set(verdicts(report).values()) == {verdict}
    assert says in failures(report)[0].message
    assert report.score == report.unmeasured_points == 0


def test_a_reply_forged_as_a_pass_is_a_crash(grade):
    source = """
import gc, socket
def triton_matmul(a, b):
    for channel in gc.get_objects():
        if type(channel) is socket.socket and channel.fileno() >= 0:
            channel.send(b'{"kind": "failed", "verdict": "passed", "message": ""}')
"""
    report = grade(source, only="gemm", cases=["*/basic/*"])
    assert {failure.verdict for failure in failures(report)} == {"crash"}
    assert report.score == 0


def test_what_a_submission_prints_is_bounded_and_stays_text(grade):
    body = "  print('x' * 300_000 + '\\x1b[2J[red]end')\n  raise ValueError('[/bold]\\x1b[31m')"
    report = grade(wrapping_gemm(body), only="gemm", cases=["*/basic/*"])
    assert all(len(f.output) <= 2000 and f.output.endswith("[red]end") for f in failures(report))
    console = Console(file=io.StringIO(), width=4000)
    terminal.show(report, console)
    assert "[/bold]?[31m" in console.file.getvalue()
    assert "\x1b" not in console.file.getvalue()


def test_a_process_that_the_submission_starts_ends_with_the_grading(grade, tmp_path):
    pids = tmp_path / "pids"
    start = "subprocess.Popen(['sleep', '60']).pid"
    grade(
        f"import subprocess\nprint({start}, file=open({str(pids)!r}, 'a'))",
        only="gemm",
        cases=ONE_CASE,
        confined=False,
    )
    assert pids.read_text().split()
    assert soon(lambda: not any(map(is_running, pids.read_text().split())))


def test_a_fault_in_the_judge_gives_no_grade(grade, monkeypatch):
    monkeypatch.setattr("autograder.judge.correctness.case_runner.compare", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        grade(GEMM, only="gemm", cases=["*/basic/*"])


def test_a_case_missing_from_pytests_report_is_a_fault_and_not_a_zero(config):
    with pytest.raises(GraderFault, match="no outcome for gemm/basic"):
        read_outcomes({"tests": []}, make_plan(config, 1, False, "gemm", []))
