"""From stored reports, marks and policy.yaml to a total."""

from datetime import datetime, timedelta

import pytest
import yaml
from classroom import FULL, failing
from places import ROOT

from autograder.course.batch.store import HandIn, Store
from autograder.report.verdict import Verdict
from benchmarks.classes import blank_pdf

DUE = "time_zone: Europe/Berlin\ndeadline: 2027-02-05 23:59\nlate_percent_per_day: 10\n"
ON_TIME, A_DAY_LATE = "2027-02-05T12:00Z", "2027-02-06T12:00Z"
WEAKER = failing("basic")  # 58 points.


def totals(room, *options):
    return {student: row["total"] for student, row in room.grades(*options).items()}


@pytest.mark.parametrize(
    ("pushed", "more", "days", "total"),
    [
        ("2027-02-05T22:59:59Z", "", 0, "100"),
        ("2027-02-05T23:00:00Z", "", 1, "90"),
        ("2027-02-05T23:14:59Z", "grace_minutes: 15", 0, "100"),
        ("2027-02-05T23:15:00Z", "grace_minutes: 15", 1, "90"),
        ("2027-02-06T22:59:59Z", "", 1, "90"),
        ("2027-02-06T23:00:00Z", "grace_minutes: 15", 2, "80"),
        ("2027-03-06T12:00:00Z", "", 29, "0"),
        ("2027-02-07T12:00:00Z", "extensions: {A: 2027-02-07 13:00}", 0, "100"),
        ("2027-02-07T12:01:00Z", "extensions: {a: 2027-02-07 13:00}", 1, "90"),
        ("2027-02-05T12:00:00Z", "extensions: {a: 2027-02-01 13:00}", 0, "100"),
    ],
)
def test_lateness_is_counted_in_the_courses_zone(room, pushed, more, days, total):
    room.hand_in("a", at=pushed)
    room.mark(a=10)
    room.policy(DUE + more)
    grade = room.grades()["a"]
    assert (int(grade["days_late"]), grade["total"], grade["status"]) == (days, total, "final")


def test_a_day_is_24_hours_when_the_clocks_change(room):
    room.hand_in("a", at="2027-03-28T12:30:00+02:00")
    room.policy("time_zone: europe/berlin\ndeadline: 2027-03-27 12:00")
    assert room.grades()["a"]["days_late"] == "1"


@pytest.mark.parametrize(
    ("zone", "deadline", "last_minute"),
    [
        ("Africa/Cairo", "2027-04-30 00:00", "2027-04-29T22:00"),
        ("America/New_York", "2027-03-14 02:30", "2027-03-14T07:30"),
        ("Europe/Berlin", "2027-10-31 02:30", "2027-10-31T01:30"),
    ],
    ids=["midnight is skipped", "skipped", "repeated"],
)
def test_a_deadline_in_a_change_of_the_clocks_never_comes_early(room, zone, deadline, last_minute):
    on_time = datetime.fromisoformat(f"{last_minute}:59Z")
    room.hand_in("a", at=on_time.isoformat())
    room.hand_in("b", at=(on_time + timedelta(seconds=1)).isoformat())
    room.policy(f"time_zone: {zone}\ndeadline: {deadline}")
    assert [grade["days_late"] for grade in room.grades().values()] == ["0", "1"]


def test_an_unknown_time_is_flagged_and_a_csv_can_give_it(room):
    room.hand_in("a")
    room.policy(DUE)
    assert "Time unknown: a." in room.run("csv").output
    assert (room.grades()["a"]["cautions"], totals(room)) == ("time unknown", {"a": "70"})
    room.write("times.csv", "Student ID;Time\na;06.02.2027 00:00\n")
    assert (room.grades()["a"]["cautions"], totals(room)) == ("late", {"a": "63"})


@pytest.mark.parametrize(
    ("row", "says"),
    [
        ("a,2/6/2027 10:00,1", "such as 2027-02-05 23:59"),
        ("a,2027-02-30 10:00,1", "day is out of range"),
        ("a,2027-02-06 10:00,", "there are 2 hand-ins"),
        ("a,2027-02-06 10:00,3", "no hand-in 3"),
        ("b,2027-02-06 10:00,1", "no student has the id b"),
    ],
)
def test_a_time_that_is_in_doubt_is_refused(room, row, says):
    room.hand_in("a")
    room.hand_in("a")
    room.policy(DUE)
    room.write("times.csv", f"student_id,time,hand_in\n{row}")
    assert says in room.refusal()


@pytest.mark.parametrize(
    ("rule", "chosen"),
    [
        ("counts: latest", {"worse": "2", "better": "2", "pdf": "2"}),
        ("counts: best", {"worse": "1", "better": "2", "pdf": "2"}),
        ("most_late_days: 0", {"worse": "1", "better": "1", "pdf": "1"}),
    ],
)
def test_which_hand_in_counts(room, rule, chosen):
    for name, first, second in [("worse", FULL, WEAKER), ("better", WEAKER, FULL)]:
        room.hand_in(name, first, ON_TIME)
        room.hand_in(name, second, A_DAY_LATE)
    room.hand_in("pdf", FULL, ON_TIME, pdf=None, source=b"same")
    room.hand_in("pdf", None, A_DAY_LATE, source=b"same")
    room.policy(DUE + rule)
    grades = room.grades()
    assert {name: row["hand_in"] for name, row in grades.items()} == chosen
    assert grades["pdf"]["correctness"] == "50"


def test_exceptions_and_an_id_that_yaml_would_read_as_octal(room):
    for name in ("0123", "no", "1e3"):
        room.hand_in(name, WEAKER)
    room.policy(
        "excused: [0123]\noverrides:\n  no: {total: 85, reason: Appeal upheld}\n"
        "  1e3: {add: -2.5, reason: Wrong file name}\nextensions:\n"
    )
    grades = room.grades()
    assert {name: (row["total"], row["status"]) for name, row in grades.items()} == {
        "0123": ("", "excused"),
        "no": ("85", "final"),
        "1e3": ("55.5", "unmarked"),
    }
    assert "set to 85: Appeal upheld" in grades["no"]["notes"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("deadline: 2027-02-05 23:59", "time_zone: is missing"),
        ("time_zone: Berlin", "time_zone: should be a zone"),
        ("time_zone: UTC\ndeadline: 2027-02-05", "deadline: should be a date and time"),
        ("late_percent_per_day: 10", "deadline: is missing"),
        ("overrides: {a: {total: 5}}", "overrides.a.reason: is missing"),
        ("overrides: {a: {reason: why}}", "either `total` or `add`"),
        ("excused: [b]", "excused.b: no student has that id"),
        (DUE + "extensions: {a: 2027-03-01 10:00, A: 2027-03-02 10:00}", "listed twice"),
        ("grace: 5", "grace: no such key"),
    ],
)
def test_a_mistake_in_the_policy_names_its_key(room, text, says):
    room.hand_in("a")
    room.policy(text)
    assert says in room.refusal()


def test_no_report_is_never_a_zero(room):
    store = Store.open(room.folder)
    room.hand_in("fault", FULL)
    room.hand_in("fault", None)
    kernel = [*store.student("fault").hand_ins().values()][-1].kernel
    store.student("fault").update_state(faults={kernel: "The GPU fell off the bus."})
    store.student("linked").add_hand_in(HandIn(refusal="It is a symbolic link."), {})
    room.write("roster.csv", "id,name,repository\nfault,,\nlinked,,\nabsent,,")
    room.policy("missing: zero")
    grades = room.grades()
    assert totals(room) == {"fault": "", "linked": "", "absent": "0"}
    assert "fell off the bus" in grades["fault"]["notes"]
    assert [row["status"] for row in grades.values()] == [
        "not graded, unmarked",
        "unreadable",
        "missing",
    ]


def test_new_weights_score_stored_outcomes_and_new_shapes_need_a_regrade(room, tmp_path):
    room.hand_in("a", WEAKER)
    settings, file = yaml.safe_load((ROOT / "grading.yaml").read_text()), tmp_path / "new.yaml"

    def graded():
        file.write_text(yaml.safe_dump(settings))
        row = room.grades("--config", file)["a"]
        return row["correctness"], row["speed"], row["status"]

    assert graded() == ("38", "20", "unmarked")
    gemm = settings["problems"]["gemm"]
    gemm["groups"] |= {"basic": 2, "shapes": 22}
    gemm["speed"]["points"] = 10
    assert graded() == ("48", "10", "unmarked")
    gemm["speed"]["shapes"].pop()
    assert graded()[2] == "outdated, unmarked"
    gemm["groups"]["basics"] = gemm["groups"].pop("basic")
    file.write_text(yaml.safe_dump(settings))
    assert "differ in basic, basics" in room.run("csv", "--config", file).stderr


def test_marks_for_another_pdf_are_held_until_staff_confirm_them(room):
    room.hand_in("a")
    room.mark(a=5)
    room.hand_in("a")
    assert room.grades()["a"]["status"] == "final"
    room.hand_in("a", pdf=blank_pdf(2))
    room.mark()
    assert room.grades()["a"]["status"] == "PDF changed"
    sheet = room.folder / "marks.csv"
    sheet.write_text(sheet.read_text().replace(".pdf,1,", ".pdf,3,"))
    assert room.grades()["a"]["status"] == "final"


def test_a_class_that_was_timed_on_two_models_gets_a_warning(room):
    room.hand_in("a")
    assert "different GPUs" not in room.run("csv").output
    other = FULL.environment.model_copy(update={"device": "NVIDIA H100 PCIe"})
    room.hand_in("b", failing("large", Verdict.SKIPPED).model_copy(update={"environment": other}))
    assert "1 on NVIDIA H100 PCIe" in room.run("csv").output
    assert room.grades()["b"]["status"] == "provisional, unmarked"


def test_a_zone_in_the_heading_of_the_times_is_used_or_refused(room):
    room.hand_in("a")
    room.policy("time_zone: America/New_York\ndeadline: 2027-02-05 23:59")
    room.write("times.csv", "id,Submitted at (CET)\na,2027-02-06 03:00")
    assert "the heading says (CET)" in room.refusal()
    room.write("times.csv", "id,Submitted at (UTC)\na,2027-02-06 03:00")
    assert room.grades()["a"]["days_late"] == "0"


def test_a_grade_that_could_still_be_wrong_is_held(room):
    store, unmeasured = Store.open(room.folder), failing("basic", Verdict.SKIPPED)
    room.hand_in("rival", failing("repeat"), ON_TIME)
    room.hand_in("rival", unmeasured, ON_TIME)
    room.hand_in("regrade", at=ON_TIME)
    store.student("regrade").update_state(regrade_through=1)
    room.hand_in("undated", at=A_DAY_LATE)
    room.hand_in("undated")
    room.hand_in("renamed", at=ON_TIME)
    store.student("renamed").add_hand_in(HandIn(refusal="It has no triton_kernel.py."), {})
    room.mark(rival=1, regrade=1, undated=1, renamed=1)
    room.policy(DUE + "counts: best")
    assert {name: row["status"] for name, row in room.grades().items()} == {
        "regrade": "outdated",
        "renamed": "unreadable",
        "rival": "undecided",
        "undated": "time unknown",
    }


def test_likely_slips_in_a_policy_are_warned_of(room):
    room.hand_in("a")
    slips = "extensions: {a: 2026-02-09 23:59}\noverrides: {a: {total: 850, reason: r}}"
    room.write("policy.yml", f"version: 1\n{DUE}{slips}")
    assert "Extension unused: a.\nOver the maximum: a." in room.run("csv").output
