"""`autograder new-problem`."""

import shutil

import own_course
import pytest
import yaml
from classroom import command
from places import ROOT

from autograder.grading.fingerprint import fingerprint
from autograder.judge.plan import check_problems
from autograder.settings import config_file

SETTINGS = (ROOT / "grading.yaml").read_text()


@pytest.mark.parametrize(
    "text",
    [
        SETTINGS,
        SETTINGS.partition("\n\n# Marked by staff")[0],
        yaml.safe_dump(own_course.read(), indent=4, sort_keys=False),
    ],
    ids=["the course's", "problems come last", "indented by four"],
)
def test_it_is_added_to_the_settings_and_every_line_that_was_there_stays(tmp_path, text):
    (path := tmp_path / "grading.yaml").write_text(text)
    assert command("new-problem", "layer_norm", "--config", path).exit_code == 0
    check_problems(path, config := config_file.load(path))
    assert list(config.problems) == ["softmax", "gemm", "custom_op", "attention", "layer_norm"]
    assert config.problems["layer_norm"].max_score == config.problems["gemm"].max_score
    lines = iter(path.read_text().splitlines())
    assert all(line in lines for line in text.splitlines())


@pytest.mark.parametrize("name", ["Layer-Norm", "../up", "no", "for", "gemm", "matmul", "case"])
def test_a_name_that_cannot_work_is_refused_and_nothing_is_written(tmp_path, name):
    done = command("new-problem", name, "--config", tmp_path / "grading.yaml")
    assert (done.exit_code, name in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_a_problem_that_has_its_points_already_gets_only_its_folder(tmp_path):
    path = own_course.with_new_problem(tmp_path)
    before = path.read_bytes()
    shutil.rmtree(tmp_path / "problems")
    assert command("new-problem", "gated", "--config", path).exit_code == 0
    check_problems(path, config_file.load(path))
    assert path.read_bytes() == before


def test_release_says_that_it_does_not_read_the_settings_that_were_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("new-problem", "gated").exit_code == 0
    assert "only with --config" in " ".join(command("release", "plain").output.split())
    assert command("release", "own", "--config", "grading.yaml").exit_code == 0
    assert command("release", "own", "--update").exit_code == 2
    assert (tmp_path / "own/autograder/problems/gated/stub.py").exists()


def test_only_a_change_to_its_code_makes_its_reports_stale(tmp_path):
    config = config_file.load(own_course.with_new_problem(tmp_path))
    moved = []
    for name in ("contract.md", "stub.py", "__init__.py", "staff/cases.py", "staff/reference.py"):
        before = fingerprint(config)
        with (tmp_path / "problems/gated" / name).open("a") as file:
            file.write("changed = 1\n")
        assert fingerprint(config).shared == before.shared
        moved.append(fingerprint(config) != before)
    assert moved == [False, False, True, True, True]
