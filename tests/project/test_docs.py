"""The documents that repeat what the code says."""

import json
import re

import jsonschema
import pytest
from classroom import command, rows
from places import ROOT

from autograder.report.schema import Report, json_schema
from autograder.report.scoring import score
from autograder.report.verdict import Verdict
from autograder.settings import config_file

EXAMPLE = ROOT / "docs/example-report.json"


def test_the_published_schema_is_current():
    assert json.loads((ROOT / "docs/report.schema.json").read_text()) == json_schema()


@pytest.mark.parametrize(
    "file", [EXAMPLE, ROOT / "tests/stored/report-v1.json"], ids=["new", "first"]
)
def test_a_stored_gpu_report_opens_whole(file):
    stored = json.loads(file.read_text())
    jsonschema.validate(stored, json_schema())
    assert Report.model_validate(stored).model_dump(mode="json", exclude_unset=True) == stored


def test_the_first_grading_yaml_opens_and_means_what_it_did():
    config = config_file.load(ROOT / "tests/stored/grading-v1.yaml")
    assert (config.measuring_hash()[:12], config.scoring_hash()[:12]) == (
        "e2b27426557d",
        "448c574ea9a6",
    )


def test_the_first_class_folder_gives_the_grade_that_it_did(tmp_path):
    folder = ROOT / "tests/stored/class-v1"
    config = folder / "students/a/gradings/001/grading.yaml"
    assert (
        command("gradebook", folder, "--out", tmp_path / "g.csv", "--config", config).exit_code == 0
    )
    grade = rows(tmp_path / "g.csv")["s1"]
    assert (grade["speed"], grade["total"], grade["status"]) == ("11.12", "76.61", "final")


def test_the_policy_in_the_docs_is_one(room):
    for student in range(1001, 1005):
        room.hand_in(f"s{student}")
    room.write(
        "policy.yaml", re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/class.md").read_text())[1]
    )
    assert [row["total"] for row in room.grades().values()] == ["70", "", "85", "65"]


def test_every_link_in_the_docs_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("starter/**/*.md")]
    for page in pages:
        for path, anchor in re.findall(
            r"(?<!\w)\[[^]]*\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()
        ):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], page


def test_a_stored_report_can_be_scored_again_with_other_weights(config):
    report = Report.model_validate_json(EXAMPLE.read_text())
    problem = report.problems["gemm"]
    settings = config.problems["gemm"]
    speed = settings.speed.model_copy(update={"points": 20, "full_marks_at": 2})
    settings = settings.model_copy(update={"groups": {"basic": 1}, "speed": speed})
    changed = config.model_copy(update={"problems": {"gemm": settings}})
    again = score({"gemm": (problem.cases, problem.speed)}, changed, report.environment)
    assert again.score == round(1 + sum(shape.ratio / 2 * 20 / 3 for shape in problem.speed), 2)


def test_the_field_guide_lists_every_verdict():
    guide = (ROOT / "docs/report.md").read_text()
    assert [verdict for verdict in Verdict if f"`{verdict}`" not in guide] == []


def test_the_handout_has_the_points_and_shapes_of_grading_yaml(config):
    handout = (ROOT / "week5/README.md").read_text()

    def last_row(name):
        line = re.findall(rf"^\| `{name}`.*", handout, re.MULTILINE)[-1]
        return [cell.strip() for cell in line.strip("|").split("|")]

    for column, (name, settings) in enumerate(config.problems.items(), start=2):
        assert {g: float(last_row(g)[column]) for g in settings.groups} == settings.groups
        shapes = [f"{' × '.join(map(str, s.shape))} {s.dtype}" for s in settings.speed.shapes]
        bar = f"{settings.speed.full_marks_at:.2f}" if settings.speed.points else "no points"
        assert last_row(name)[1::2] == [", ".join(shapes), bar]
    assert "**Correctness, 50 points.**" in handout
    assert [float(last_row(item.id)[1]) for item in config.rubric] == [
        item.points for item in config.rubric
    ]
