"""The handout and the starter follow the settings and the problems."""

import ast
import json

import own_course
import pytest
from classroom import command
from own_course import UNTIMED, built_in

from autograder.course import release
from autograder.course.template import assignment, cautions, files, regions
from autograder.errors import UsageError
from autograder.settings import config_file


def written(path):
    loaded = assignment.load(path)
    texts = {name: regions.for_students(text) for name, text in files.written(loaded).items()}
    return texts, " ".join(texts["week5/README.md"].split()), list(cautions.of_assignment(loaded))


def test_they_have_the_title_the_deadline_the_points_and_only_the_problems_that_are_set(tmp_path):
    problems = built_in("softmax", "custom_op")
    problems["softmax"]["groups"]["basic"] = 17.5
    shapes = [{"shape": [777, 512], "dtype": "float32"}]
    problems["softmax"]["speed"] |= {
        "full_marks_at": 0.625,
        "shapes": shapes,
        "baseline": "PyTorch",
    }
    path = own_course.write(
        tmp_path / "grading.yaml",
        title='Lab 3: "Fast" C# \\ kernels',
        deadline="2027-03-05 23:59",
        time_zone="europe/berlin",
        required_problems=["softmax", "custom_op"],
        problems=problems,
        rubric=[{"id": "essay", "points": 12, "title": "Either | or"}],
    )
    texts, handout, warnings = written(path)
    for words in [
        "Due on Friday 5 March 2027 at 23:59 (Europe/Berlin).",
        "**Two problems are required:** `softmax` and `custom_op`.",
        "| 17.5 | 9 |",
        "777 × 512 float32 | PyTorch | 0.625 |",
        "| `essay` | 12 | Either \\| or |",
        "out of 84.75.",
    ]:
        assert words in handout
    assert "best problem" not in handout and "operation of your own" not in handout
    for name, text in texts.items():
        assert [word for word in ("gemm", "matmul", "Week 5") if word in text] == [], name
    kernel = ast.parse(texts["week5/triton_kernel.py"])
    assert ast.get_docstring(kernel).startswith('Lab 3: "Fast" C# \\ kernels. Finish `softmax` and')
    assert json.loads(texts["week5/colab.ipynb"])["cells"][0]["source"][0] == "# Lab 3 on Colab\n"
    assert warnings == []


def test_a_choice_and_a_bonus_are_worded_and_uneven_totals_are_warned_of(tmp_path):
    path = own_course.with_new_problem(tmp_path)
    problems = built_in("softmax", "gemm", "custom_op") | own_course.read(path)["problems"]
    problems["gemm"]["required"] = problems["gated"]["challenge"] = True
    problems["softmax"]["speed"] = UNTIMED
    _, handout, warnings = written(own_course.write(path, required_problems=2, problems=problems))
    assert "required:** `gemm`, and one of `softmax` or `custom_op`." in handout
    assert "`gated` is a challenge for a bonus of up to 70 points." in handout
    assert "only the graded run has (2 for gated)" in handout
    assert ["chooses softmax can earn at most 60 of the 70" in each for each in warnings] == [True]


def test_a_problem_with_only_its_code_gets_a_bare_contract_and_stub_and_a_warning(tmp_path):
    path = own_course.with_new_problem(tmp_path)
    for name in ("contract.md", "stub.py", "staff/reference.py"):
        (tmp_path / "problems/gated" / name).unlink()
    texts, handout, warnings = written(path)
    assert "`triton_gated(x, gate) -> out`" in handout
    assert "def triton_gated(x, gate):\n    raise NotImpl" in texts["week5/triton_kernel.py"]
    assert "no contract.md and no stub.py" in warnings[0]
    assert "needs a triton reference" in warnings[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_contract_and_a_stub_that_windows_saved_give_the_same_files(tmp_path, encoding):
    path = own_course.with_new_problem(tmp_path)
    clean = written(path)
    for file in (tmp_path / "problems/gated" / name for name in ("contract.md", "stub.py")):
        file.write_text(file.read_text(), encoding=encoding, newline="\r\n")
    assert written(path) == clean


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("problems/gated/stub.py", "TODO", "done", "may be a solution"),
        ("problems/gated/stub.py", "tl.static_assert(False,", "pass  #", "may be a solution"),
        ("problems/gated/stub.py", "import torch", "from . import PROBLEM", "a relative import"),
        ("problems/gated/helper.py", "", "from .staff.cases import cases", "imports from staff/"),
        ("problems/gated/helper.py", "", "from . import staff", "imports from staff/"),
        ("problems/gated/contract.md", " gate=torch", " gat=torch", "has no parameter gat"),
        ("problems/gated/contract.md", 'OwnCase("gated"', 'OwnCase("gemm"', "a case of gemm"),
        ("problems/gated/stub.py", "def triton_gated", "def other", "should define triton_gated"),
        ("problems/gated/stub.py", "return out", "return (", "gated/stub.py, line"),
        ("problems/gated/contract.md", "groups:", "gruops:", "gruops: no such key"),
        ("problems/gated/contract.md", "yield OwnCase(", "yield OwnCase((", "is not Python"),
        ("problems/gated/__init__.py", "def steep", "1 / 0\ndef steep", "line 18: ZeroDivision"),
        ("problems/gated/__init__.py", '"values"', '"staff_only"', "students would see"),
        ("problems/gated/staff/cases.py", "FP32, (2", "FP33, (2", "cases.py, line 7: NameError"),
        ("problems/gated/answer.py", "", "@triton.jit\ndef kernel(): ...", "Move it to staff/"),
        ("grading.yaml", "      staff_only: 5\n", "", "staff_only: is missing"),
        (
            "grading.yaml",
            "version: 1",
            "version: 1\ndeadline: 5/3/27",
            "deadline: should be a date",
        ),
        ("grading.yaml", "version: 1", "version: 1\ndeadline: 2027-03-05 9:00", "time_zone: is"),
        ("handout.md", "", "<!-- begin point --><!-- end -->", "Did you mean points?"),
        ("handout.md", "", "<!-- begin points -->", "needs one <!-- end -->"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_released(tmp_path, file, old, new, words):
    path, changed = own_course.with_new_problem(tmp_path), tmp_path / file
    text = changed.read_text() if changed.exists() else ""
    assert old in text
    changed.write_text(text.replace(old, new, 1))
    done = command("release", tmp_path / "template", "--config", path)
    assert (done.exit_code, words in " ".join(done.stderr.split())) == (2, True), done.output
    assert not (tmp_path / "template").exists()


def test_a_contracts_code_stays_as_it_is_and_its_slips_are_warned_of(tmp_path):
    path, contract = own_course.with_new_problem(tmp_path), tmp_path / "problems/gated/contract.md"
    code = "`table[i][j](x)` or `[1, 2](a)`\n\n```python\n[f, g](x)\n```"
    text = contract.read_text().replace("  values:", "  valeus:")
    contract.write_text(f"{text}\n{code}\n\nSee [`this`](../docs/nowhere.md).\n")
    own_course.write(path, rubric=[])
    warnings = " ".join(release.release(tmp_path / "template", path).warnings)
    assert f"{code}\n\nSee `this`." in (tmp_path / "template/week5/README.md").read_text()
    for words in ("Did you mean values?", "links to ../docs/nowhere.md,", "There is no rubric"):
        assert words in warnings


def test_the_courses_own_settings_get_no_warning(tmp_path):
    assert release.release(tmp_path / "template", config_file.default_path()).warnings == []


def test_the_lessons_have_a_ladder_only_for_a_problem_that_is_set(tmp_path):
    path = own_course.write(tmp_path / "grading.yaml", problems=built_in("gemm"))
    gathered = files.gather(assignment.load(path))
    lessons = b"".join(data for name, data in gathered.items() if name.startswith("starter/"))
    assert b"## GEMM" in lessons
    assert [w for w in (b"## Softmax", b"--only attention", b"#the-ladder") if w in lessons] == []


def test_two_stubs_cannot_define_one_name(tmp_path):
    path = own_course.with_new_problem(tmp_path)
    own_course.write(path, problems=own_course.read(path)["problems"] | built_in("gemm"))
    stub = tmp_path / "problems/gated/stub.py"
    stub.write_text(stub.read_text().replace("gated_kernel", "matmul_kernel"))
    with pytest.raises(UsageError, match="gated and gemm both define matmul_kernel"):
        written(path)


def test_a_folder_with_no_code_adds_staff_cases_to_a_problem_of_the_package(tmp_path):
    (staff := tmp_path / "problems/softmax/staff").mkdir(parents=True)
    cases = own_course.SECRET_CASES.replace("from .. ", "from autograder.problems.softmax ")
    (staff / "cases.py").write_text(cases)
    problems = built_in("softmax")
    problems["softmax"]["groups"]["staff_only"] = 4
    path = own_course.write(tmp_path / "grading.yaml", problems=problems)
    with path.open("a") as file:
        file.write(f"# The staff-only case is a {own_course.SECRET_NAME}.\n")
    gathered = files.gather(assignment.load(path))
    inside = "autograder/problems/softmax/"
    names = {name.removeprefix(inside) for name in gathered if name.startswith(inside)}
    assert names == {"__init__.py", "stub.py", "staff_cases.json"}
    assert not [name for name, data in gathered.items() if own_course.SECRET_NAME.encode() in data]
    (tmp_path / "copy.yaml").write_bytes(gathered["grading.yaml"])
    assert config_file.load(tmp_path / "copy.yaml") == config_file.load(path)
