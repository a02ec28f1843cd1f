"""Problems that are required by name, chosen among, or a challenge."""

import own_course
import pytest
from classroom import FULL, command
from own_course import built_in

from autograder.errors import UsageError
from autograder.github import announce
from autograder.report import requirements, scoring, wording
from autograder.settings import config_file

GEMM = FULL.problems["gemm"]


@pytest.fixture
def settings(tmp_path):
    def settings(required, **roles):
        """Each problem is a GEMM, so that the example's outcomes fit them all."""
        problems = {name: built_in("gemm")["gemm"] | roles.get(name, {}) for name in "abc"}
        keys = {"required_problems": required, "problems": problems}
        return config_file.load(own_course.write(tmp_path / "grading.yaml", **keys))

    return settings


def solved(names, config):
    blank = GEMM.model_copy(update={"cases": [], "speed": []})
    problems = {name: GEMM if name in names else blank for name in "abc"}
    return scoring.rescored(FULL.model_copy(update={"problems": problems}), config)


@pytest.mark.parametrize(
    ("required", "roles", "names", "score", "words"),
    [
        (1, {}, "b", 70, ""),
        (2, {}, "b", 35, "1 of 2 required problems done. Still to do: 1 of your choice."),
        (3, {}, "b", 23.33, "1 of 3 required problems done. Still to do: a, c."),
        (2, {}, "abc", 70, "2 of 2 required problems done."),
        (["a"], {}, "bc", 0, "0 of 1 required problem done. Still to do: a."),
        (["a", "c"], {}, "ab", 35, "1 of 2 required problems done. Still to do: c."),
        (2, {"a": {"required": True}}, "bc", 35, "1 of 2 required problems done. Still to do: a."),
        (2, {"a": {"required": True}}, "ac", 70, "2 of 2 required problems done."),
        (1, {"c": {"challenge": True}}, "c", 70, "0 of 1 required problem done. Still to do: 1 of"),
        (1, {"c": {"challenge": True}}, "a", 70, ""),
        (2, {"c": {"challenge": True}}, "abc", 140, "2 of 2 required problems done."),
    ],
)
def test_the_score_the_check_and_the_commit_agree_on_what_is_done(
    settings, required, roles, names, score, words
):
    report = solved(names, settings(required, **roles))
    said = requirements.progress(report)
    assert (report.score, report.max_score, report.provisional) == (score, 100, False)
    assert said.startswith(words) and bool(said) == bool(words)
    assert (announce.status_of(report).state == "success") == ("Still to do" not in words)


def test_a_bonus_comes_on_top_in_the_headline_and_the_gradebook(settings, room, tmp_path):
    config = settings(1, c={"challenge": True})
    report = solved("ac", config)
    assert wording.headline(report).startswith("140/70 automatic; 70 of that is a bonus")
    room.hand_in("s", report)
    grade = room.grades("--config", tmp_path / "grading.yaml")["s"]
    assert (grade["correctness"], grade["speed"], grade["max_points"]) == ("100", "40", "100")
    assert grade["of_which_bonus"] == "70"


def test_a_students_sheet_has_a_row_for_a_problem_that_is_missing(settings, room, tmp_path):
    room.hand_in("s", solved("a", settings(2)))
    options = ["--config", tmp_path / "grading.yaml", "--out", tmp_path / "sheets"]
    assert command("gradebook", room.folder, "--format", "sheets", *options).exit_code == 0
    assert "not attempted: 1" in (tmp_path / "sheets/s.html").read_text()


def test_a_challenge_for_no_points_needs_no_threshold_for_the_courses_gpu(settings):
    gemm = built_in("gemm")["gemm"]
    timed = {"speed": gemm["speed"] | {"full_marks_by_gpu": {"H200": 0.8}}}
    free = {"groups": dict.fromkeys(gemm["groups"], 0), "speed": gemm["speed"] | {"points": 0}}
    config = settings(1, a=timed, b=timed, c=free | {"challenge": True})
    report = solved("ac", config.model_copy(update={"target": "sm_80"}))
    assert (report.score, report.provisional) == (70, False)


def test_an_own_operation_replaces_only_a_problem_of_the_students_choice(settings):
    assert scoring.with_own_op({"b": 70}, 70, settings(2, a={"required": True})) == 35
    assert scoring.with_own_op({"a": 70}, 70, settings(2, a={"required": True})) == 70
    assert settings(["a", "b"]).own_op_points == 0


@pytest.mark.parametrize(
    ("required", "roles", "words"),
    [
        (["a", "d"], {}, "d is not under `problems`"),
        (["a", "a"], {}, "lists a twice"),
        (["a"], {"a": {"challenge": True}}, "both required and a challenge"),
        (["a"], {"b": {"required": True}}, "is 1, but 2 problems are required: a, b"),
        (3, {"c": {"challenge": True}}, "only 2 problems are listed, apart from challenges"),
    ],
)
def test_roles_that_contradict_each_other_are_refused(settings, required, roles, words):
    with pytest.raises(UsageError, match=words):
        settings(required, **roles)


def test_the_handouts_deadline_is_the_gradebooks_unless_the_policy_has_its_own(room, tmp_path):
    keys = {"deadline": "2027-03-05 23:59", "time_zone": "Europe/Berlin"}
    options = ("--config", own_course.write(tmp_path / "grading.yaml", **keys))
    room.hand_in("early", at="2027-03-05T22:59:30Z")
    room.hand_in("late", at="2027-03-05T23:00:30Z")
    room.policy("late_percent_per_day: 10")
    assert [row["total"] for row in room.grades(*options).values()] == ["70", "63"]
    room.policy("late_percent_per_day: 10\ndeadline: 2027-03-06 23:59")
    assert [row["total"] for row in room.grades(*options).values()] == ["70", "70"]
    assert "the handout's is 2027-03-05 23:59 CET" in room.run("csv", *options).stdout
