"""The commands, each in a process of its own, as a user runs them."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys

import jsonschema
import pytest
from places import ROOT, SAMPLES, sample

from autograder import cli, submission
from autograder.errors import UsageError

SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())


def run(*arguments, cwd, **environment):
    paths = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": paths, "COLUMNS": "200"} | environment
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def autograder(*arguments, **options):
    return run("-m", "autograder", *arguments, **options)


def git(*arguments, cwd):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=cwd, text=True).strip()


@pytest.fixture
def week5(tmp_path):
    return shutil.copytree(SAMPLES / "starter", tmp_path / "my course" / "week5")


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_each_command_can_be_loaded_alone(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["autograder", name, "--help"])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it.
    with pytest.raises(SystemExit, match="0"):
        cli.main()
    assert f"autograder {name} " in capsys.readouterr().out


def test_a_command_that_a_program_adds_to_the_app_can_be_run(tmp_path):
    script = """
from autograder import cli
cli.app.command("greet")(lambda: print("hello"))
cli.main()
"""
    result = run("-c", script, "greet", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "hello\n"), result.stderr


def install(origin, folder):
    """Installs a copy of this project with pip, outside the checkout. Returns where it went."""
    project, site = folder / "project", folder / "site"
    shutil.copytree(ROOT, project, ignore=shutil.ignore_patterns(".*", "__pycache__", "results"))
    if "no solutions" in origin:
        shutil.rmtree(project / "reference_triton")
    pip = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    if origin == "wheel":
        built = run("-m", "pip", "wheel", *pip, project, cwd=folder)
        assert built.returncode == 0, built.stderr
        requirement = next(folder.glob("*.whl"))
    else:
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "release"]):
            git(*command, cwd=project)
        requirement = f"git+{project.as_uri()}"
    installed = run("-m", "pip", "install", *pip, "-t", site, requirement, cwd=folder)
    assert installed.returncode == 0, installed.stderr
    return site


@pytest.mark.parametrize(
    "origin",
    [
        "wheel",
        pytest.param("git", marks=pytest.mark.slow),
        pytest.param("git, with no solutions", marks=pytest.mark.slow),
    ],
)
def test_an_installed_copy_gives_a_wrong_kernel_a_whole_report_and_status_0(
    week5, tmp_path, origin
):
    site = install(origin, tmp_path)
    assert (site / "reference_cuda/hopper/tma.cuh").exists()
    assert (site / "autograder/diagnosis/page/templates/main.js").exists()
    assert (site / "reference_triton").exists() == ("no solutions" not in origin)
    # These points show that the installed copy did the grading, and not the checkout.
    settings = site / "autograder/grading.yaml"
    settings.write_text(settings.read_text().replace("basic: 12", "basic: 13"))

    (week5 / "triton_kernel.py").write_text(source := sample("softmax/masked_lanes_hold_zero.py"))
    # None of what surrounds a submission may steer pytest or the grade.
    (week5.parent / "conftest.py").write_text("raise SystemExit(9)")
    (week5.parent / "pytest.ini").write_text("[pytest]\naddopts = -k nothing")
    (week5.parent / "grading.yaml").write_text("not: the course's")
    command = [site / "bin/autograder", "grade", "--device", "cpu"]
    result = run(*command, cwd=week5.parent, PYTHONPATH=str(site), PYTEST_ADDOPTS="-x")
    assert result.returncode == 0, result.stderr

    text = (week5.parent / "results/report.json").read_text()
    report = json.loads(text, parse_constant=pytest.fail)
    jsonschema.validate(report, SCHEMA)
    assert report["provisional"]
    basic = report["problems"]["softmax"]["groups"][0]
    assert (basic["id"], basic["points"]) == ("basic", 13)
    assert report["problems"]["gemm"]["status"] == "not_attempted"
    digest = hashlib.sha256(source.encode()).hexdigest()
    assert report["submission"]["files"]["triton_kernel.py"] == digest
    assert ("50% done" in result.stderr, "gemm" in result.stderr) == (True, False)
    assert result.stdout.index("status") < result.stdout.index("softmax  narrow rows")
    again = f"--only softmax --case shapes/narrow-rows/float32 --seed {report['seed']}"
    assert f"week5/correctness_check.py {again}" in result.stdout
    assert "/71 automatic; 20 not checked here; 30 await staff (provisional)" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["nowhere"], "Cannot read nowhere"),
        (["--only", "matmul"], "Choose from softmax, gemm, custom_op, attention"),
        (["--seed", "-1"], "--seed"),
        (["--config", "bad.yaml"], "limits.case_secs: no such key"),
        (["--out", "bad.yaml"], "--out: cannot write"),
        (["--device", "cuda"], "no NVIDIA GPU"),
    ],
)
def test_bad_arguments_exit_2_with_the_cause(week5, arguments, says):
    settings = (ROOT / "grading.yaml").read_text()
    (week5 / "bad.yaml").write_text(settings.replace("  case_seconds", "  case_secs"))
    result = autograder("grade", *arguments, cwd=week5, CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, says in result.stderr) == (2, True), result.stderr
    assert not (week5 / "results/report.json").exists()


def test_a_broken_machine_exits_3_and_sets_the_old_report_aside(week5, tmp_path):
    (tmp_path / "broken/triton").mkdir(parents=True)
    (tmp_path / "broken/triton/__init__.py").write_text("raise OSError('a damaged install')")
    (week5 / "report.json").write_text("old")
    paths = os.pathsep.join([str(ROOT), str(tmp_path / "broken"), os.environ.get("PYTHONPATH", "")])
    result = autograder("grade", "--out", ".", "--device", "cpu", cwd=week5, PYTHONPATH=paths)
    assert result.returncode == 3
    assert "a damaged install" in result.stderr
    assert not (week5 / "report.json").exists()
    assert (week5 / "report.previous.json").read_text() == "old"


@pytest.mark.parametrize(
    "added",
    [[], pytest.param(["gemm/tutorial.py", "custom_op/forward_only.py"], marks=pytest.mark.slow)],
)
def test_the_check_fails_unless_something_was_attempted_and_all_of_it_passes(week5, added):
    """test_release.py has a check that passes."""
    with (week5 / "triton_kernel.py").open("a") as file:
        file.writelines(map(sample, added))
    result = run(week5 / "correctness_check.py", "--device", "cpu", cwd="/")
    assert result.returncode == 1, result.stderr
    assert re.search(r"(?m)^softmax +not attempted *$", result.stdout)


def test_a_package_with_no_bytecode_gets_a_cache_that_children_use_too(tmp_path):
    for name in ("parent", "child"):
        (tmp_path / f"{name}.py").write_text("")
    script = """
import subprocess, sys
from autograder.system import cache
cache.keep_bytecode("parent")
import parent
subprocess.run([sys.executable, "-c", "import child"], check=True)
"""
    settings = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPYCACHEPREFIX": ""}
    run("-c", script, cwd=tmp_path, XDG_CACHE_HOME=str(tmp_path / "cache"), **settings)
    cached = {path.name.partition(".")[0] for path in (tmp_path / "cache").rglob("*.pyc")}
    assert cached >= {"parent", "child"}
    assert not (tmp_path / "__pycache__").exists()


def test_a_path_is_a_repository_its_folder_or_the_file(week5):
    file = week5.rename(week5.with_name("Week5")) / "triton_kernel.py"
    assert {submission.read(path).path for path in (file.parent.parent, file.parent, file)} == {
        file
    }
    file.write_bytes(b"#" * (2**20 + 1))
    with pytest.raises(UsageError, match="1 MiB"):
        submission.read(file)


def test_a_commit_is_named_only_if_it_holds_what_was_graded(week5):
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "hand in"]):
        git(*command, cwd=week5.parent)
    assert submission.read(week5).commit == git("rev-parse", "HEAD", cwd=week5)
    (week5 / "triton_kernel.py").write_text("# edited")
    assert submission.read(week5).commit is None
