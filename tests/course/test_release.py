"""The students' template."""

import ast
import re
import shutil
import subprocess
import sys

import pytest
from classroom import FULL, command
from places import ROOT, SAMPLES, filled_in, sample
from workflows import OFFLINE, outside_make

from autograder.course.template import files as template_files
from autograder.problems import all_problems
from autograder.report import scoring, wording


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release") / "template"
    assert command("release", folder).exit_code == 0
    return folder


def kernels(files):
    """Every three statements in a row of every kernel, however it is laid out or commented."""
    for file in files:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.FunctionDef) and "jit" in str(
                list(map(ast.unparse, node.decorator_list))
            ):
                lines = [line.strip() for line in ast.unparse(node.body).splitlines()]
                yield from zip(lines, lines[1:], lines[2:], strict=False)


def test_it_holds_no_solution_and_no_history(template):
    files = [file for file in template.rglob("*") if file.is_file()]
    parts = {part for file in files for part in file.relative_to(template).parts}
    assert not parts & {"reference_triton", "samples", "tests", "benchmarks", ".git", "__pycache__"}
    assert not parts & {"record.yml", "roster.csv", "security.md", "staff.mk"}
    graded = [file for name in all_problems() for file in SAMPLES.glob(f"{name}/*.py")]
    solutions = set(kernels([*graded, *ROOT.glob("reference_triton/*.py")]))
    assert len(solutions) > 300
    assert not solutions & set(kernels(template.rglob("*.py")))
    text = "".join(file.read_text(errors="replace") for file in files)
    assert not [lines for lines in solutions if all(len(s) > 30 and s in text for s in lines)]
    assert (template / "week5/triton_kernel.py").read_text() == sample("starter/triton_kernel.py")
    for solved in SAMPLES.glob("exercises/*.py"):
        assert solved.read_text().partition("\n")[2] not in text


def test_it_has_every_file_that_a_page_is_made_from(template):
    wanted = [file.relative_to(ROOT) for file in ROOT.glob("autograder/diagnosis/page/templates/*")]
    assert len(wanted) > 10
    assert [file for file in wanted if not (template / file).exists()] == []


def test_every_link_in_it_leads_somewhere(template):
    pages = list(template.rglob("*.md"))
    links = [
        (p, m[1])
        for p in pages
        for m in re.finditer(r"(?<!\w)\[[^]]*\]\((?!\w+:|#)([^)#]+)", p.read_text())
    ]
    assert len(links) > 30
    assert "`kernel[grid](...)`" in (template / "week5/README.md").read_text()
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_it_is_never_written_over_anything_or_with_an_exercise_solved(
    template, tmp_path, monkeypatch
):
    assert "is not empty" in command("release", template).stderr
    matching = template_files._matching
    solved = ("starter/2_vector_add/exercise.py", sample("exercises/2_vector_add.py").encode())
    monkeypatch.setattr(template_files, "_matching", lambda *given: [*matching(*given), solved])
    assert "has been solved" in command("release", tmp_path / "new").stderr
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("writes_up", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_student_fills_in_a_kernel_and_checks_it(template, tmp_path, writes_up):
    """With the write-up, the check runs in the environment that `make` sets up."""

    def run(*arguments):
        variables = outside_make() | OFFLINE
        done = subprocess.run(arguments, cwd=clone, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    clone = shutil.copytree(template, tmp_path / "my course")
    (clone / "week5/triton_kernel.py").write_text(filled_in("matmul_kernel"))
    if writes_up:
        run("make", "bench", f"FROM={ROOT / 'docs/example-report.json'}")
    checked = run(sys.executable, "week5/correctness_check.py", "--device", "cpu")
    assert re.search("gemm +48/50 +28/31 +no failures", checked)
    assert re.search(r"(?m)^softmax +not attempted", checked)
    if writes_up:
        assert "Wrote week5/assignment.pdf" in run("make", "pdf")


def test_a_student_runs_some_cases_with_pytest_and_stops_in_one(template, tmp_path):
    clone = shutil.copytree(template, tmp_path / "my course")
    (clone / "week5/triton_kernel.py").write_text(sample("gemm/no_mask_on_k.py"))
    chosen = "gemm and (identity or multiples-of-32) or a-tie"
    command = [sys.executable, "-m", "pytest", "week5", "-k", chosen, "--device", "cpu", "--pdb"]
    done = subprocess.run(
        command, cwd=clone, env=outside_make(), input="p K\nc\n", capture_output=True, text=True
    )
    assert (done.returncode, "1 failed, 1 passed, 1 skipped" in done.stdout) == (1, True), done
    assert "FAILED week5/test_cases.py::test_case[gemm/yours/1-identity/float32]" in done.stdout
    assert "week5/triton_kernel.py:15" in done.stdout
    assert (done.stdout.count("(Pdb) "), "array([5], dtype=int32)" in done.stdout) == (2, True)
    assert (clone / "docs/debugging.md").exists()


def test_with_no_triton_reference_speed_is_an_estimate(config):
    gemm = FULL.problems["gemm"]
    speed = [
        shape.model_copy(update={"rounds": {"student": [5, 5], "cuda": [2, 2], "pytorch": [1, 1]}})
        for shape in gemm.speed
    ]
    problems = {"gemm": gemm.model_copy(update={"speed": speed})}
    report = scoring.rescored(FULL.model_copy(update={"problems": problems}), config)
    assert (report.score, report.provisional) == (50, True)
    assert "the CUDA reference alone, is 10/20" in " ".join(wording.notes(report, with_speed=True))
