import re

import pytest
from classroom import finish
from places import ROOT, SAMPLES, failures
from rich.console import Console

from autograder.cli.lessons import exercise_config
from autograder.report import terminal

LESSONS = sorted(ROOT.glob("starter/*/lesson.py"))
SOLUTIONS = sorted(SAMPLES.glob("exercises/*.py"))


@pytest.fixture
def check(grade):
    def check(source, device="cpu"):
        config = exercise_config(source.encode(), "exercise.py")
        (name,) = config.problems
        report = grade(source, device, settings=dict(config), only=name)
        assert report.max_score == 0
        return report, report.problems[name]

    return check


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.parent.name)
def test_a_lesson_runs_to_its_end(lesson, device):
    assert re.search(r"\bassert", lesson.read_text())
    assert "Warning" not in finish("run", lesson, "--device", device)


@pytest.mark.slow
def test_a_stray_access_stops_a_script_at_its_line(tmp_path):
    source = (ROOT / "starter/2_vector_add/lesson.py").read_text()
    (tmp_path / "s.py").write_text(source.replace("y_ptr + offsets, mask=mask", "y_ptr + offsets"))
    output = finish("run", "s.py", "--device", "cpu", status=1, cwd=tmp_path)
    assert "s.py:13: A load in program (4, 0, 0)" in output


@pytest.mark.parametrize("solution", SOLUTIONS, ids=lambda path: path.stem)
def test_an_exercise_can_be_solved_by_changing_its_kernel_alone(check, solution, device):
    _, problem = check(solution.read_text(), device)
    assert {case.verdict for case in problem.cases} == {"passed"}
    assert max(case.error_ratio for case in problem.cases) < 0.6
    blank = (ROOT / "starter" / solution.stem / "exercise.py").read_text()
    if '"TODO' in blank:  # Someone who is learning from this copy may have filled it in.
        assert check(blank, device)[1].status == "not_attempted"
        assert blank.partition('")\n\n\n')[2] in solution.read_text()


@pytest.mark.parametrize(
    ("lesson", "right", "wrong", "diagnosis"),
    [
        ("2_vector_add", "y_ptr + offsets, mask=mask", "y_ptr + offsets", "missing_mask"),
        ("3_wide_rows", ', -float("inf"))', ")", "missing_other"),
        ("3_wide_rows", " * tl.exp(largest - risen)", "", None),
        (
            "4_tiles",
            "offs_m * stride_xm + offs_n * stride_xn",
            "offs_m * N + offs_n",
            "assumes_contiguous",
        ),
        (
            "5_tuning",
            'lambda meta: (triton.cdiv(n, meta["BLOCK"]),)',
            "(triton.cdiv(n, 1024),)",
            "fixed_grid_under_autotune",
        ),
        ("6_custom_op", " * (1 - s)", "", "missing_term"),
        ("9_ladders", "tl.minimum(M - top, GROUP)", "GROUP", "stray_block"),
    ],
)
def test_each_exercise_catches_the_mistake_that_it_is_about(check, lesson, right, wrong, diagnosis):
    report, _ = check((SAMPLES / f"exercises/{lesson}.py").read_text().replace(right, wrong))
    assert {failure.diagnosis for failure in failures(report)} == {diagnosis}


@pytest.mark.slow
def test_the_command_passes_a_solution_and_refuses_another_file():
    assert "passed" in finish("exercise", SOLUTIONS[0], "--device", "cpu")
    assert "is no exercise" in finish("exercise", LESSONS[0], status=2)


def test_the_command_to_see_a_failure_again_can_be_pasted(check, monkeypatch, tmp_path):
    solution = (SAMPLES / "exercises/4_tiles.py").read_text()
    report, _ = check(solution.replace("tl.store(", "tl.atomic_add("))
    (script := tmp_path / "env/bin/autograder").parent.mkdir(parents=True)
    script.touch(0o755)
    monkeypatch.setattr("sys.executable", str(script.with_name("python")))
    monkeypatch.chdir(tmp_path)
    for path, typed in [(tmp_path, "env/bin/autograder"), (script.parent, "autograder")]:
        monkeypatch.setenv("PATH", str(path))
        terminal.show(report, console := Console(record=True))
        assert f"Again: {typed} exercise " in console.export_text()
