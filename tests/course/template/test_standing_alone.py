"""Every link, path and command that the students' copy mentions works there."""

import os
import re
import shlex
import shutil
import site
import subprocess
import sys
import venv

import own_course
import pytest
import typer
from classroom import command
from confined_workers import require
from places import ROOT, sample
from workflows import outside_make

from autograder import cli

# Students make these, or the grader does.
MADE_LATER = re.compile(r"results/|\.venv/|week5/(try\.py|assignment\.pdf|kernel_optimized\.cu)")
# What each of these says to a student who has written one GEMM, with one configuration.
NEEDS_MORE_WORK = {
    "autograder inspect --row 3": "the last row is 1",
    "make bench FROM=report.json": "Cannot read report.json",
    "make exercise N=2": "TODO",
}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone") / "template"
    assert command("release", folder).exit_code == 0
    return folder


@pytest.fixture(scope="module")
def pages(template):
    return {page: page.read_text() for page in template.rglob("*.md")}


def shell_lines(text):
    for block in re.findall(r"(?s)```sh\n(.*?)```", text):
        yield from (line.partition(" #")[0].strip() for line in block.splitlines())


def code_in(text):
    yield from shell_lines(text)
    yield from re.findall(r"`([^`]+)`", re.sub(r"(?s)```.*?```", "", text))


def test_a_machine_with_no_pytorch_releases_the_same_files(template, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from autograder.cli import main; main()"
    said = subprocess.check_output([sys.executable, "-c", code, "release", tmp_path], cwd=ROOT)
    assert b"no PyTorch here" in said
    assert (tmp_path / ".release.json").read_text() == (template / ".release.json").read_text()


def test_every_link_leads_to_a_file_and_a_heading(pages):
    for page, text in pages.items():
        assert "<!-- begin" not in text
        for path, anchor in re.findall(r"(?<!\w)\[[^]]*\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], page


def test_no_page_names_a_file_that_is_not_there(template, pages):
    folders = "samples|benchmarks|tests|docs|week5|starter|scripts|runner|reference_\\w+"
    named = [
        (page.name, path.rstrip("."))
        for page, text in (pages | {template / "grading.yaml": None}).items()
        for path in re.findall(
            rf"(?<![\w/.-])(?:(?:{folders})/[\w./-]*|example-report\.json)",
            text or page.read_text(),
        )
    ]
    assert len(named) > 30
    absent = [(n, p) for n, p in named if not (template / p).exists() and not MADE_LATER.match(p)]
    assert absent == []


def test_every_command_and_each_of_its_options_exists(template, pages):
    commands = typer.main.get_command(cli.app).commands
    targets = re.findall(r"(?m)^(\w+):", (template / "Makefile").read_text())
    seen = set()
    for page, text in pages.items():
        for line in code_in(text):
            program = line.removeprefix(".venv/bin/").partition(" ")[0]
            if program not in ("make", "autograder", "python", "pytest") or " " not in line:
                continue
            first, *others = shlex.split(line)[1:]
            flags = set(re.findall(r"--[a-z-]+", line))
            seen.add(program)
            if program == "make":
                assert next(w for w in (first, *others) if "=" not in w) in targets, (page, line)
            elif program == "autograder":
                assert flags <= {o for p in commands[first].params for o in p.opts}, (page, line)
            else:
                path = others[0].partition(".")[0] if first == "-m" else first
                assert path == "pytest" or (template / path).exists(), (page, line)
    assert seen == {"make", "autograder", "python", "pytest"}


def test_the_page_on_grading_tells_only_of_the_problems_that_are_set(tmp_path):
    path = own_course.write(tmp_path / "grading.yaml", problems=own_course.built_in("custom_op"))
    assert command("release", tmp_path / "template", "--config", path).exit_code == 0
    page = (tmp_path / "template/docs/grading.md").read_text()
    assert "| `grad_weight` |" in page
    assert re.findall(r"(?i)softmax|gemm|attention", page) == []


def set_up_without_downloading(folder):
    """An environment that has this one's packages, and the grader that was released."""
    programs = folder / ".venv/bin"
    venv.create(programs.parent, symlinks=True)
    (packages,) = programs.parent.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join([str(folder), *site.getsitepackages()]))
    for name in ("autograder", "pytest"):
        (programs / name).write_text(f'#!/bin/sh\nexec "{programs}/python" -m {name} "$@"')
        (programs / name).chmod(0o755)
    (programs.parent / "ready").touch()
    return outside_make() | {"PATH": f"{programs}:{os.environ['PATH']}"}


@pytest.mark.slow
def test_each_line_of_a_shell_block_runs_for_a_student_with_no_gpu(template, pages, tmp_path):
    require("make", "jq")
    folder = shutil.copytree(template, tmp_path / "student")
    variables = set_up_without_downloading(folder) | {"CUDA_VISIBLE_DEVICES": ""}
    with (folder / "week5/triton_kernel.py").open("a") as kernel:
        kernel.write(sample("gemm/tutorial.py"))
    lines = [line for _, text in sorted(pages.items()) for line in shell_lines(text)]
    refused = {}
    for line in dict.fromkeys(re.sub(r" \[[-A-Z][^]]*\]", "", line) for line in lines):
        done = subprocess.run(["sh", "-c", line], cwd=folder, env=variables, capture_output=True)
        if done.returncode:
            refused[line] = (done.stdout + done.stderr).decode()
    assert refused.keys() == NEEDS_MORE_WORK.keys(), refused
    assert all(NEEDS_MORE_WORK[line] in said for line, said in refused.items()), refused
