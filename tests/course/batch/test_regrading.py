"""What `batch` chooses to grade, and to grade again."""

import pickle
import re

import pytest
import yaml
from classroom import FULL, PDF, Classroom, failing
from places import ROOT

from autograder.course.batch import local, slurm
from autograder.course.batch.store import Store
from autograder.course.gradebook.book import make_gradebook
from autograder.course.gradebook.sources import Sources
from autograder.errors import GraderFault
from autograder.grading import fingerprint
from autograder.report.schema import Status
from autograder.report.verdict import Reason, Verdict
from autograder.settings import config_file
from autograder.settings.config import Config


@pytest.fixture
def edit(monkeypatch):
    """Replaces text in the grader's code, as far as its hashes can tell."""
    sources = fingerprint.read_sources(ROOT)

    def edit(path, old=b"\nfrom ", new=b"\nimport this\nfrom "):
        assert old in sources[path]
        sources[path] = sources[path].replace(old, new)
        hashes = fingerprint.hash_sources(sources)
        monkeypatch.setattr(fingerprint, "code_hashes", lambda: hashes)

    return edit


def test_only_a_new_kernel_a_new_way_of_measuring_or_a_new_grader_is_graded(batch, edit):
    assert batch.run() == [b"a", b"b"]
    assert batch.run() == []
    batch.put("a/week5/assignment.pdf", PDF)
    batch.settings = batch.settings.replace(b"basic: 12", b"basic: 11")
    assert batch.run() == []
    assert [each.pdf for each in batch.hand_ins("a")] == ["missing", "readable, 1 page"]
    batch.put("a/week5/triton_kernel.py", b"a2")
    assert batch.run() == [b"a2"]
    batch.settings = batch.settings.replace(b"case_seconds: 60", b"case_seconds: 61")
    assert batch.run() == [b"a2", b"b", b"a"]
    edit("autograder/settings/targets.py")
    assert batch.run(only=["b"]) == [b"b"]
    kept = sorted(batch.out.glob("students/a/gradings/*"))
    assert [(f / "triton_kernel.py").read_bytes() for f in kept] == [b"a", b"a2", b"a2", b"a"]
    assert [b"seconds: 61" in (f / "grading.yaml").read_bytes() for f in kept] == [0, 0, 1, 1]


def test_a_gpu_grades_again_what_a_laptop_did_and_not_the_reverse(batch):
    counts = []
    for batch.on_gpu in (False, True, False):
        counts.append(len(batch.run()))
    assert counts == [2, 2, 0]


def test_a_regrade_that_is_stopped_is_finished_by_a_plain_run(batch):
    def stop_at_b(source, _):
        if source == b"b":
            raise KeyboardInterrupt
        return FULL

    batch.run()
    batch.answer = stop_at_b
    with pytest.raises(KeyboardInterrupt):
        batch.run(regrade=True)
    batch.answer = lambda *_: FULL
    assert batch.run() == [b"b"]
    assert batch.run(only=["a"], regrade=True) == [b"a"]


def test_a_fault_is_recorded_costs_no_one_else_and_is_tried_again(batch):
    def fail_a(source, _):
        if source == b"a":
            raise GraderFault("The disk is full.")
        return FULL

    batch.answer = fail_a
    assert (batch.run(), batch.summary.faults) == ([b"b"], {"a": "The disk is full."})
    batch.answer = lambda *_: FULL
    assert batch.run() == [b"a"]
    assert Store.open(batch.out).student("a").state().faults == {}


def timed_out_everywhere():
    gemm = FULL.problems["gemm"]
    cases = [case.model_copy(update={"verdict": Verdict.TIMEOUT}) for case in gemm.cases]
    gemm = gemm.model_copy(update={"cases": cases, "speed": []})
    return FULL.model_copy(update={"problems": {"gemm": gemm}})


@pytest.mark.parametrize(
    "starved",
    [
        failing("deep", Verdict.TIMEOUT),
        timed_out_everywhere(),
        failing("large", reason=Reason.OUT_OF_MEMORY),
        failing("deep", Verdict.SKIPPED, reason=Reason.INTERPRETER_TOO_SLOW),
    ],
    ids=["time", "time in every case", "memory", "slow interpreter"],
)
def test_what_ran_out_of_time_or_memory_is_graded_again_alone(batch, starved):
    batch.answer = lambda source, gradings: starved if source == b"a" and gradings > 1 else FULL
    assert sorted(batch.run(jobs=2)) == [b"a", b"a", b"b"]
    ((_, report),) = Store.open(batch.out).student("a").gradings()
    assert report.problems == FULL.problems


def test_the_wording_of_a_message_causes_no_second_grading(batch):
    batch.answer = lambda *_: failing("large", message="ValueError: out of memory")
    assert sorted(batch.run(jobs=2)) == [b"a", b"b"]


def with_problem(report, name, **changes):
    changed = report.problems[name].model_copy(update=changes)
    return report.model_copy(update={"problems": report.problems | {name: changed}})


BLANK = with_problem(FULL, "gemm", status=Status.NOT_ATTEMPTED, cases=[], speed=[], sweep=[])


UNSWEPT = with_problem(FULL, "gemm", sweep=[])


def change_settings(batch, change):
    settings = yaml.safe_load(batch.settings)
    change(settings["problems"])
    batch.settings = yaml.safe_dump(settings).encode()


def stale(batch):
    """Whom the gradebook holds as outdated, and whom it names as graded by another version."""
    book = make_gradebook(batch.out, config_file.parse(Config, ROOT, batch.settings), Sources())
    warned = [line for line in book.warnings() if "versions of the grader" in line]
    names = re.findall(r"\b[ab]\b", " ".join(warned))
    return [grade.student.id for grade in book.grades if "outdated" in grade.holds], names


@pytest.fixture
def graded(batch):
    """Student a has attempted the GEMM, and b has attempted nothing."""
    batch.answer = lambda source, _: FULL if source == b"a" else BLANK
    batch.run()
    return batch


def test_a_change_to_a_problem_regrades_only_those_who_attempted_it(graded, edit):
    edit("autograder/problems/softmax/__init__.py")
    change_settings(graded, lambda problems: problems["softmax"]["speed"]["shapes"].pop())
    assert (stale(graded), graded.run()) == (([], []), [])
    edit("reference_triton/gemm.py")
    assert (stale(graded), graded.run(), stale(graded)) == (([], ["a"]), [b"a"], ([], []))
    change_settings(graded, lambda problems: problems["gemm"]["speed"]["shapes"].pop())
    assert (stale(graded), graded.run(), stale(graded)) == ((["a"], []), [b"a"], ([], []))


def test_new_groups_in_a_problem_that_nobody_attempted_do_not_stop_the_gradebook(graded):
    change_settings(graded, lambda problems: problems["softmax"]["groups"].update(new=1))
    assert (stale(graded), graded.run()) == (([], []), [])


def test_a_renamed_function_or_a_new_problem_regrades_everyone(graded, edit):
    settings = graded.settings
    change_settings(graded, lambda problems: problems.pop("custom_op"))
    assert graded.run() == []
    graded.run(regrade=True)
    graded.settings = settings
    assert (stale(graded), graded.run()) == ((["a", "b"], []), [b"a", b"b"])
    edit("autograder/problems/gemm/__init__.py", b'name="matmul"', b'name="gemm"')
    assert (graded.run(), graded.run()) == ([b"a", b"b"], [])


def test_a_misnamed_function_and_a_failed_import_count_as_attempts(batch, edit):
    failed = [FULL.problems["gemm"].cases[0].model_copy(update={"verdict": Verdict.IMPORT_ERROR})]
    answers = {
        b"a": with_problem(BLANK, "softmax", diagnosis="function_misnamed"),
        b"b": with_problem(BLANK, "softmax", status=Status.FAILED, cases=failed),
    }
    batch.answer = lambda source, _: answers[source]
    batch.run()
    edit("autograder/problems/softmax/__init__.py")
    assert batch.run() == [b"a", b"b"]


def test_a_change_that_is_undone_brings_back_the_earlier_report(graded, edit):
    edit("autograder/problems/gemm/__init__.py", b'"MNK"', b'"KNM"')
    assert graded.run() == [b"a"]
    edit("autograder/problems/gemm/__init__.py", b'"KNM"', b'"MNK"')
    assert (graded.run(), stale(graded)) == ([], ([], []))


def test_a_kernel_keeps_its_seed_and_a_new_one_gets_its_own(batch):
    batch.put("b/week5/triton_kernel.py", b"a")
    batch.answer = lambda _, gradings: failing("deep", Verdict.TIMEOUT) if gradings > 1 else FULL
    batch.run(jobs=2)
    assert (len(batch.requests), len(set(batch.requests))) == (4, 2)
    batch.run(regrade=True, jobs=2)
    batch.put("a/week5/triton_kernel.py", b"a2")
    batch.run()
    first, again, other = (report.seed for report in batch.reports("a"))
    assert first == again != other


def test_a_released_report_is_regraded_once_with_its_seed_even_on_slurm(batch, monkeypatch):
    def run_as_a_job(runner, tasks, on_done):
        monkeypatch.setattr(local.LocalRunner, "run", run_here)
        job = pickle.loads(pickle.dumps((batch.batch_settings, batch.out, 0, tasks)))
        slurm._run_job(*job)

    Classroom(batch.out).hand_in("a", FULL.model_copy(update={"fingerprint": None}), source=b"a")
    assert stale(batch) == ([], ["a"])
    run_here = local.LocalRunner.run
    monkeypatch.setattr(local.LocalRunner, "run", run_as_a_job)
    monkeypatch.setattr(slurm.signal, "signal", lambda *_: None)
    assert (batch.run(), batch.run(), stale(batch)) == ([b"a", b"b"], [], ([], []))
    assert [report.seed for report in batch.reports("a")] == [FULL.seed, FULL.seed]


def test_a_sweep_is_added_once_to_what_can_have_one_and_changes_nothing_else(batch):
    batch.answer = lambda source, _: UNSWEPT if source == b"a" else failing("basic")
    batch.run()
    noisy = with_problem(failing("repeat"), "gemm", speed=[]).model_copy(update={"score": 48})
    batch.answer = lambda *_: noisy
    batch.on_gpu = False
    assert batch.run(sweeps=True) == []
    batch.on_gpu = True
    assert batch.run(sweeps=True) == [b"a"]
    before, after = batch.reports("a")
    assert batch.requests == [(before.seed, False)]
    swept = with_problem(before, "gemm", sweep=FULL.problems["gemm"].sweep)
    assert after == swept.model_copy(update={"swept": True})
    assert batch.run(sweeps=True) == []


def test_a_sweep_that_finds_nothing_to_time_is_not_tried_again(batch):
    batch.answer = lambda *_: UNSWEPT
    assert [len(batch.run(sweeps=sweeps)) for sweeps in (False, True, True)] == [2, 2, 0]


def test_a_sweep_from_another_gpu_is_not_put_in_the_report(batch):
    batch.run()
    other = FULL.environment.model_copy(update={"device": "Tesla T4"})
    batch.answer = lambda *_: FULL.model_copy(update={"environment": other})
    batch.run(sweeps=True)
    assert "Tesla T4" in batch.summary.unswept["a"]
    assert batch.summary.faults == {}
    assert (len(batch.reports("a")), stale(batch)) == (1, ([], []))
