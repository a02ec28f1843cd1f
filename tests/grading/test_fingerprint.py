"""Which hashes a change to the grader's files moves."""

import json
import subprocess
import sys

import pytest
from places import ROOT, SAMPLES

from autograder.grading import fingerprint
from autograder.problems import all_problems

SOURCES = fingerprint.read_sources(ROOT)
# A grading checks that it can write to its --out folder, and that module imports the views.
IMPORTED_AND_LEFT_OUT = {
    f"autograder/report/{n}.py"
    for n in ("markdown", "out_folder", "requirements", "standing", "view_faults", "wording")
}
GRADING = """
import json, sys
from pathlib import Path
from autograder.grading.grader import Confine, grade_once
from autograder.settings.scope import Scope

report = grade_once(Path(sys.argv[1]), Scope("softmax"), Confine.NEVER, device="cpu")
files = [m.__file__ for name, m in list(sys.modules.items()) if name.startswith("autograder")]
print(json.dumps([files, report.fingerprint.model_dump()]))
"""


def moved(changes):
    before, after = map(fingerprint.hash_sources, (SOURCES, SOURCES | changes))
    names = {name for name, code in after.problems.items() if code != before.problems.get(name)}
    return names if before.shared == after.shared else names | {"shared"}


@pytest.mark.parametrize(
    ("path", "parts"),
    [
        ("autograder/settings/targets.py", {"shared"}),
        ("autograder/report/verdict.py", {"shared"}),
        ("autograder/problems/case.py", {"shared"}),
        ("autograder/problems/softmax/__init__.py", {"softmax"}),
        ("autograder/problems/attention/oracle.py", {"attention"}),
        ("reference_triton/attention.py", {"attention"}),
        ("reference_triton/padding.py", {"gemm"}),
        ("reference_cuda/ampere/gemm_mma.cu", {"gemm"}),
        ("reference_cuda/hopper/tma.cuh", {"gemm"}),
        ("reference_cuda/portable/add_rmsnorm_forward.cu", {"custom_op"}),
        ("reference_cuda/portable/reduce.cuh", {"softmax", "custom_op"}),
    ],
)
def test_a_change_moves_the_hashes_of_what_uses_the_file(path, parts):
    assert moved({path: SOURCES[path] + b"\nchanged = 1\n"}) == parts


def test_a_new_file_is_shared_unless_it_is_a_problem_or_clutter(tmp_path):
    new = ["autograder/new/part.py", "autograder/judge/table.json", "reference_cuda/portable/x.cu"]
    clutter = ["autograder/cli/new.py", "autograder/__pycache__/a.pyc", "reference_cuda/README.md"]
    for path in [*new, *clutter]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("(")
    assert sorted(fingerprint.read_sources(tmp_path)) == sorted(new)
    assert [moved({path: b"("}) for path in new] == [{"shared"}] * 3
    swiglu = {
        "autograder/problems/swiglu.py": (SAMPLES / "new_problem/swiglu/__init__.py").read_bytes()
    }
    assert moved(swiglu) == {"swiglu"}
    assert fingerprint.hash_sources(swiglu).functions == {"swiglu": "triton_swiglu"}


def test_a_problem_that_the_judge_imports_is_shared():
    module, importer = (
        "autograder/problems/gemm/__init__.py",
        b"from autograder.problems import gemm",
    )
    before = SOURCES | {"autograder/judge/new.py": importer}
    after = before | {module: SOURCES[module] + b"changed = 1"}
    assert fingerprint.hash_sources(before).shared != fingerprint.hash_sources(after).shared


@pytest.mark.parametrize(
    ("path", "old", "same", "other"),
    [
        ("a.py", "x = 'a'", '"""Doc."""\r\nx = (  # Why.\r\n  "a")\r\n"""Doc."""', "x = 'b'"),
        ("a.py", "x = 0\n__version__ = '1'", "x = 0\n__version__ = '2'", "x = None"),
        ("a.cu", 'f("//a");', '/* One.\nTwo. */\n\n  f("//a");  // Don\'t.\r\n', 'f("//b");'),
        ("a.cu", "#define A 1\nf();", "#define A  1 // One.\nf();", "#define A 1 f();"),
    ],
)
def test_comments_docstrings_and_layout_move_no_hash(path, old, same, other):
    hashes = [fingerprint.hash_sources({path: text.encode()}) for text in (old, same, other)]
    assert hashes[0] == hashes[1] != hashes[2]


def test_every_python_gives_the_same_hash():
    """Python 3.11, 3.12 and 3.14 each gave this value."""
    source = "class A:\n  def f(self, *, x=None):\n    return f'{x!r:>{x}} é\U0001fae8' 'b', {**x}"
    assert fingerprint.hash_sources({"a.py": source.encode()}).shared[:12] == "bb4b5ca8d57e"


def test_each_problems_function_is_read_from_its_source():
    functions = {name: problem.function for name, problem in all_problems().items()}
    assert fingerprint.code_hashes().functions == functions


def test_a_real_grading_imports_nothing_that_is_left_out(tmp_path, config):
    (tmp_path / "triton_kernel.py").write_text("")
    command = [sys.executable, "-c", GRADING, tmp_path]
    files, hashes = json.loads(subprocess.check_output(command, cwd=ROOT))
    imported = {file.removeprefix(f"{ROOT}/") for file in files}
    assert "autograder/judge/schedule.py" in imported
    assert imported - SOURCES.keys() == IMPORTED_AND_LEFT_OUT
    assert hashes == fingerprint.fingerprint(config).model_dump()


def test_no_other_grading_or_worker_could_import_what_is_left_out():
    files = (file.relative_to(ROOT).as_posix() for file in ROOT.glob("autograder/**/*.py"))
    left_out = {fingerprint._module(path) for path in files if path not in SOURCES}
    crossings = {
        (path, module)
        for path in SOURCES
        for module in fingerprint._parse(path, SOURCES[path]).uses & left_out
    }
    assert crossings == {
        ("autograder/__init__.py", "autograder/cli"),
        ("autograder/grading/grader.py", "autograder/report/out_folder"),
        ("autograder/grading/grader.py", "autograder/report/view_faults"),
    }
