"""The autograder for Gradescope."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from classroom import PDF, command, failing
from course_sites import RIGHT, WRONG, notebook, write_files

from autograder.course.gradescope import check
from autograder.errors import GraderFault
from autograder.report import scoring
from autograder.settings import config_file


@pytest.fixture
def built(tmp_path):
    result = command("release", tmp_path / "out", "--gradescope")
    assert result.exit_code == 0, result.output
    with zipfile.ZipFile(tmp_path / "out/autograder.zip") as archive:
        yield archive


def test_the_zip_has_its_scripts_at_the_top_and_no_solution(built):
    for script in ("setup.sh", "run_autograder"):
        assert built.getinfo(script).external_attr >> 16 & 0o111
        subprocess.run(["bash", "-n"], input=built.read(script), check=True)
    names = built.namelist()
    assert "grader/grading.yaml" in names
    assert [name for name in names if "reference_triton/" in name or "samples/" in name] == []


def test_the_zip_comes_with_the_warnings_of_a_release(tmp_path):
    uneven = config_file.default_path().read_text().replace("deep: 5", "deep: 9")
    (settings := tmp_path / "grading.yaml").write_text(uneven)
    printed = command("release", tmp_path / "out", "--gradescope", "--config", settings).output
    assert scoring.uneven_totals(config_file.load(settings)) in " ".join(printed.split())


def test_the_results_have_the_score_each_group_and_the_feedback(config):
    results = check.results_of(scoring.rescored(failing("basic"), config), "")
    feedback, basic, *_ = results["tests"]
    assert (results["score"], "provisional" in results["output"]) == (58, True)
    assert basic == {"name": "gemm: basic", "score": 0, "max_score": 12}
    assert "wrong answer" in feedback["output"]


def test_a_student_is_told_of_a_doubt_and_a_fault_writes_no_zero(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise GraderFault("No memory.")

    folder = write_files(tmp_path / "in", {"a.py": RIGHT, "b.py": WRONG})
    assert "a.py and b.py differ" in check.check(folder)["output"]
    (folder / "b.py").unlink()
    monkeypatch.setattr(check.grader, "grade_once", fail)
    assert check.main(folder, tmp_path / "results.json") == 3
    assert not (tmp_path / "results.json").exists()


@pytest.mark.slow
def test_run_autograder_checks_a_notebook_with_only_what_is_in_the_zip(built, tmp_path):
    """This Python stands in for the one that setup.sh installs."""
    root = tmp_path / "autograder"
    built.extractall(root / "source")
    shutil.copy(root / "source/run_autograder", root)
    python = f'#!/bin/sh\nexec "{sys.executable}" "$@"\n'
    work = {"submission/work.ipynb": notebook("!nvidia-smi", WRONG), "submission/w.pdf": PDF}
    write_files(root, work | {"source/venv/bin/python": python, "results/stdout": ""})
    (root / "source/venv/bin/python").chmod(0o755)
    variables = os.environ | {"PYTHONPATH": str(root / "source/grader")}
    subprocess.run(["bash", root / "run_autograder"], env=variables, check=True)
    results = json.loads((root / "results/results.json").read_text())
    assert 0 < results["score"] < 48
    assert "Your write-up is readable" in results["output"]
    assert "Likely cause" in results["tests"][0]["output"]
