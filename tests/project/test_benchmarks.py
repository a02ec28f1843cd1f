"""The parts of the benchmarks that need no GPU."""

import pytest
from places import ONE_CASE, ROOT, sample, verdicts

from autograder.report.schema import Report
from autograder.report.verdict import Finding, Verdict
from benchmarks import diagnoses, mutants, references, repeatability, submissions
from benchmarks.mutant_labels import Labels
from benchmarks.tuned_mutants import calls, statements

STORED = Report.model_validate_json((ROOT / "docs/example-report.json").read_text())


def graded(score, ratio):
    gemm = STORED.problems["gemm"]
    speed = [*gemm.speed[:-1], gemm.speed[-1].model_copy(update={"ratio": ratio})]
    problems = {"gemm": gemm.model_copy(update={"speed": speed})}
    return STORED.model_copy(update={"score": score, "problems": problems})


@pytest.mark.parametrize(
    ("score", "ratio", "figures", "is_met"),
    [
        (60.5, 0.502, "0.501 | 0.28% | 0.500 | 28.28% | 20.0 | 0.50", True),
        (60.6, 0.502, "0.501 | 0.28% | 0.500 | 28.28% | 20.0 | 0.60", False),
        (60.0, 0.504, "0.502 | 0.56% | 0.500 | 28.28% | 20.0 | 0.00", False),
    ],
)
def test_repeatability_needs_both_targets_on_every_shape(score, ratio, figures, is_met):
    reports, benched = [graded(60, 0.5), graded(score, ratio)], [[1, 1, 0.4], [1, 1, 0.6]]
    rows, met = repeatability.summary("gemm", reports, benched)
    assert (rows[-1], met) == (f"| gemm | 2048 × 8192 × 8192 float16 | {figures} |", is_met)


def test_time_is_averaged_over_gradings_and_put_longest_first():
    spent = [{"total": 9, "timing": 2, "compiling": 3}, {"total": 5, "timing": 4}]
    reports = [STORED.model_copy(update={"time_spent": each}) for each in spent]
    assert submissions.where_time_went(reports) == "timing 3.0, compiling 1.5"


def test_the_class_with_public_habits_is_made_of_samples():
    class_of = submissions.with_public_habits()
    assert len({submissions.sample(*each) for each in class_of}) == len(class_of) >= 12


@pytest.mark.slow
def test_the_mid_speed_submissions_are_right_and_raise_no_flag(grade, device, tmp_path):
    source = "".join(map(submissions.twice_as_slow, submissions.PROBLEMS))
    assert source.count("= Twice(") == source.count("@triton.jit")
    week5 = submissions.hand_in(tmp_path, source)
    report = grade(week5, device, cases=[*ONE_CASE, "*/gradients/*/float32"])
    statuses = {report.problems[name].status for name in submissions.PROBLEMS}
    assert statuses == {"passed"}, verdicts(report)
    assert report.flags == []


@pytest.mark.parametrize(
    ("diagnosis", "line", "mark"),
    [
        ("wrong_elements", 38, "edited line"),
        ("wrong_elements", 35, "first spoilt line"),
        ("wrong_elements", 34, "other line"),
        ("wrong_sign", 35, "false cause"),
        (None, 35, "no cause"),
    ],
)
def test_a_diagnosis_of_a_mutant_is_marked_by_its_line_and_its_kind(diagnosis, line, mark):
    right = sample("gemm/tutorial.py")
    mutant = next(m for m in mutants.mutants(right, [statements.done_twice]) if m.line == 38)
    finding = Finding(Verdict.WRONG_ANSWER, line=line, diagnosis=diagnosis)
    assert diagnoses.mark(Labels(right, mutant), [finding]) == mark


def test_a_problem_with_no_cuda_reference_gets_a_row_with_those_cells_empty(capsys):
    def row(baseline):
        times = {"triton": 100, "baseline": baseline}
        about = {"family": "attention", "shape": [1], "dtype": "bfloat16", "extra_memory": 0}
        return about | {"us": times, "unqueued_us": times}

    references.print_rows(rows := [row(40), row(90)])
    references.print_targets(rows)
    printed = capsys.readouterr().out
    assert "triton 0.400; unqueued 0.400\n" in printed
    assert "| attention, geometric mean | 0.600 (missed) | 1.00 |  |  | 0.60 |" in printed


@pytest.mark.parametrize(
    ("name", "kind", "line"),
    [
        ("custom_op/tutorial.py", statements.short_grid, 59),
        ("custom_op/autotuned.py", calls.not_contiguous, 70),
        ("gemm/descriptors.py", statements.only_some_programs, 24),
        ("softmax/three_passes.py", calls.swapped_arguments, 22),
    ],
)
def test_an_edit_to_where_or_when_memory_is_reached_is_not_labelled_arithmetic(name, kind, line):
    right = sample(name)
    edits = [m for m in mutants.mutants(right, [kind]) if m.line == line]
    assert {Labels(right, mutant).fits("wrong_sign") for mutant in edits} == {False}
