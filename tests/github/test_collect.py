"""`collect` and `post`, against a GitHub that misbehaves as the real one may."""

import json
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from classroom import FULL, Classroom, command, failing, rows, write_rows
from pretend_github import GitHub, git
from workflows import commands

from autograder.cli.output import say
from autograder.course.batch import intake
from autograder.course.batch.store import Store
from autograder.course.gradebook import attempts
from autograder.course.gradebook.policy import Policy
from autograder.course.gradebook.roster import Student
from autograder.github import announce, api, collect, post
from autograder.report import scoring
from autograder.report.schema import Remark
from autograder.settings import config_file

KERNEL = "week5/triton_kernel.py"


def at(hour):
    return f"2027-02-05T{hour:02}:00:00Z"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = GitHub(tmp_path / "github")
    hub.create("course/a")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "roster.csv").write_text("id,name,repository\ns1,,course/a")
    with hub.in_use(monkeypatch):
        yield hub


@pytest.fixture
def stored(tmp_path):
    return Store.create(tmp_path / "reports").student("a")


def collected(stored, says="", status=0):
    result = command("collect")
    assert (result.exit_code, says in result.output) == (status, True), result.output
    intake.take_in(stored.path.parents[2] / "submissions", "a", stored)
    return list(stored.hand_ins().values())


def test_every_push_is_fetched_once_through_pages_and_force_pushes(hub, stored):
    commits = [hub.push("course/a", {KERNEL: f"v{n}", "notes.txt": ""}, at(n)) for n in (1, 2, 3)]
    hub.push("course/a", {"notes.txt": "alone"}, at(4))
    commits.append(hub.push("course/a", {KERNEL: "rewritten"}, at(4), force=True))
    hand_ins = collected(stored, "New pushes: 5.")
    assert [(each.commit, each.pushed_at.hour) for each in hand_ins] == list(
        zip(commits, (1, 2, 3, 4), strict=True)
    )
    assert sum("/blobs/" in call for call in hub.calls) == 4
    hub.calls.clear()
    assert collected(stored, "New pushes: 0.") == hand_ins
    assert len(hub.calls) == 2


def graded_class():
    result = command("gradebook", "reports", "--out", "grades.csv", "--roster", "roster.csv")
    assert result.exit_code == 0, result.output
    return rows(Path("grades.csv"))


@pytest.mark.parametrize("how", ["force_push", "branch_deletion"])
def test_a_commit_that_was_dropped_stops_nothing(hub, stored, how):
    for hour in (1, 2, 3):
        last = hub.push("course/a", {KERNEL: f"v{hour}"}, at(hour))
    _, rewrite, dropped = hub.activity["course/a"]
    rewrite["activity_type"], dropped["after"] = how, "f" * 40
    if how == "branch_deletion":
        rewrite["after"] = "0" * 40
    hand_ins = collected(stored, "no longer has commit fff")
    assert (len(hand_ins), hand_ins[-1].commit) == ((2 if how == "force_push" else 1), last)


@pytest.mark.parametrize(("kind", "force"), [("trees", False), ("blobs", True)])
def test_a_push_that_github_cannot_find_just_now_is_not_lost(hub, stored, monkeypatch, kind, force):
    hub.push("course/a", {KERNEL: "on time"}, at(1))
    hub.push("course/a", {KERNEL: "late"}, at(9), force=force)
    route, lost = hub._route, [(404, {}, {"message": "Not Found"})]
    monkeypatch.setattr(
        hub, "_route", lambda *a: lost.pop() if lost and kind in a[1] else route(*a)
    )
    assert collected(stored, "404", status=3) == []
    assert graded_class()["s1"]["status"] == "not collected"
    assert [each.pushed_at.hour for each in collected(stored)] == [1, 9]


def test_a_grade_is_held_while_a_push_may_be_left_to_fetch(hub, stored, monkeypatch):
    monkeypatch.setattr(collect, "MOST_PUSHES", 2)
    for hour in (1, 2, 3):
        hub.push("course/a", {KERNEL: f"v{hour}"}, at(hour))
    assert len(collected(stored, "1 more", status=3)) == 2
    assert "not collected" in graded_class()["s1"]["status"]
    assert len(collected(stored)) == 3
    assert "not collected" not in graded_class()["s1"]["status"]
    del hub.activity["course/a"]
    collected(stored, "has gone", status=3)
    assert "not collected" in graded_class()["s1"]["status"]


def test_with_no_record_of_a_push_the_time_is_unknown_until_one_comes(hub, stored, config):
    hub.push("course/a", {"Week5/Triton_Kernel.py": "v"}, at(1))
    record = hub.activity["course/a"].pop()
    (hand_in,) = collected(stored, "time is unknown")
    assert (hand_in.pushed_at, hand_in.path) == (None, "Week5/Triton_Kernel.py")
    hub.activity["course/a"].append(record)
    assert collected(stored) == collected(stored)
    tried = attempts.of_student("s1", stored, config, Policy(version="1"), [])
    assert [attempt.time.hour for attempt in tried] == [1, 1]


def test_a_student_who_never_pushed_is_missing_and_not_a_zero(hub, stored):
    blank = FULL.model_copy(update={"problems": {"softmax": FULL.problems["softmax"]}})
    statuses = []
    for hour, source in enumerate(["the template's", "their own, with nothing attempted"]):
        hub.push("course/a", {KERNEL: source}, at(hour))
        collected(stored)
        graded(stored, blank)
        statuses.append(graded_class()["s1"]["status"])
    assert (statuses[0], "unmarked" in statuses[1]) == ("missing", True)


def test_a_link_and_an_oversized_file_are_refused_and_not_fetched(hub, stored):
    hub.push("course/a", {KERNEL: bytes(2 << 20)}, at(1))
    (file := hub.clone("course/a") / KERNEL).unlink()
    file.symlink_to("../../roster.csv")
    hub.push("course/a", {}, at(2))
    large, link = (each.refusal for each in collected(stored))
    assert ("limit of 1 MiB" in large, "symbolic link" in link) == (True, True)
    assert not any("/blobs/" in call for call in hub.calls)


def test_limits_are_waited_out_and_a_lasting_error_is_a_fault_to_run_again(
    hub, stored, monkeypatch
):
    hub.push("course/a", {KERNEL: "v"}, at(1))
    hub.troubles = [(502, {}, "Bad Gateway")] * (api.RETRIES + 1)
    assert command("collect").exit_code == 3
    waits = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=waits.append))
    hub.troubles = [
        (
            403,
            {"X-RateLimit-Reset": str(int(time.time()) + 900)},
            "API rate limit exceeded for user",
        ),
        (403, {"Retry-After": "70"}, "You have exceeded a secondary rate limit."),
        (429, {"Retry-After": "5"}, "Too many requests"),
        (500, {}, "Server Error"),
    ]
    assert len(collected(stored)) == 1
    assert (800 < waits[0] < 902, waits[1:]) == (True, [70, 5])
    monkeypatch.setenv("GH_TOKEN", "expired")
    assert "refuses the token" in command("collect").stderr


def test_a_429_with_no_retry_after_is_waited_out(hub, stored, monkeypatch):
    hub.push("course/a", {KERNEL: "v"}, at(1))
    waits = []
    monkeypatch.setattr(api, "time", SimpleNamespace(sleep=waits.append, time=lambda: 1000))
    # GitHub sends the hourly quota's headers with every answer, used up or not.
    secondary = {"X-RateLimit-Remaining": "4000", "X-RateLimit-Reset": "1900"}
    hub.troubles = [(429, secondary, "You have exceeded a secondary rate limit.")] * 2
    hub.troubles += [(429, secondary | {"X-RateLimit-Remaining": "0"}, "API rate limit exceeded")]
    assert (len(collected(stored)), waits) == (1, [60, 120, 901])


def test_a_repository_outside_a_fine_grained_tokens_fifty_gets_that_cause(hub, stored, monkeypatch):
    hub.push("course/a", {KERNEL: "v"}, at(1))
    hub.token, hub.selected = "github_pat_1", {f"course/{n}" for n in range(50)}
    monkeypatch.setenv("GH_TOKEN", hub.token)
    assert collected(stored, "at most 50, so give it All repositories") == []


@pytest.mark.parametrize(
    "written", ["o/r.x", "https://example.org/o/r.x/", "git@example.org:o/r.x.git"]
)
def test_a_repository_may_be_written_as_an_address(written):
    assert api.repository_of(Student("s", "", written)) == "o/r.x"


def graded(stored, report):
    folder, hand_in = list(stored.hand_ins().items())[-1]
    files = report.submission.model_copy(update={"files": hand_in.files})
    source = (folder / "triton_kernel.py").read_bytes()
    measuring = config_file.load(config_file.default_path()).measuring_hash()
    hashes = report.settings.model_copy(update={"measuring": measuring})
    changes = {"submission": files, "settings": hashes}
    stored.add_grading(report.model_copy(update=changes), source, b"")


def test_each_new_result_is_posted_once_and_a_fault_is_an_error(hub, stored):
    first = hub.push("course/a", {KERNEL: "v1"}, at(1))
    kernel = collected(stored)[0].kernel
    assert "Posted: 0." in command("post").output
    stored.update_state(faults={kernel: "It quotes a reference."})
    command("post")
    assert "reference" not in hub.show("course/a", "week5-grades:report.md")
    graded(stored, failing("basic"))
    hub.troubles = [(503, {}, "Unavailable")] * (api.RETRIES + 1)
    assert [command("post").exit_code for _ in range(3)] == [3, 0, 0]
    second = hub.push("course/a", {KERNEL: "v2"}, at(2))
    collected(stored)
    graded(stored, FULL)
    hub.calls.clear()
    command("post")
    assert len(hub.calls) == 1
    assert [(s["commit"], s["state"], s["description"][:5]) for s in hub.statuses] == [
        (first, "error", "The g"),
        (first, "failure", "58/70"),
        (second, "success", "70/70"),
    ]
    for name, score in [("report.json", 70), (f"{first[:12]}/report.json", 58)]:
        assert json.loads(hub.show("course/a", f"week5-grades:{name}"))["score"] == score
    assert git(hub.bare("course/a"), "rev-parse", "main", text=True).strip() == second
    amended = hub.push("course/a", {"notes.txt": ""}, at(3), force=True)
    collected(stored)
    command("post")
    assert (hub.statuses[-1]["commit"], hub.statuses[-1]["state"]) == (amended, "success")


def test_a_final_sheet_is_posted_when_asked_for_and_stays_there(hub, stored):
    hub.push("course/a", {KERNEL: "v1"}, at(1))
    collected(stored)
    graded(stored, failing("basic"))
    assert "Not final, so no new sheet is posted: s1." in command("post", "--sheets").output
    room = Classroom(Path("reports").absolute())
    room.write("roster.csv", Path("roster.csv").read_text())
    room.mark(s1=9)
    marks = rows(room.out)
    marks["s1"]["mapping comment"] = "See [this](http://x), @staff"
    write_rows(room.out, marks)
    assert "Posted: 0." in command("post").output
    assert "Posted: 1." in command("post", "--sheets").output
    sheet = hub.show("course/a", "week5-grades:feedback.md")
    assert "| Total | 85 | 100 |" in sheet
    assert r"See \[this\](http\://x), \@staff" in sheet
    assert "wrong answer" in sheet
    assert hub.statuses[-1]["target_url"].endswith("/feedback.md")
    hub.push("course/a", {"notes.txt": ""}, at(2))
    collected(stored)
    assert "Posted: 1." in command("post").output
    assert hub.show("course/a", "week5-grades:feedback.md") == sheet


def test_a_renamed_repository_is_still_fetched_and_told_that_its_file_is_unreadable(hub, stored):
    commit = hub.push("course/a", {KERNEL: bytes(2 << 20)}, at(1))
    hub.rename("course/a", "course/new")
    collected(stored)
    assert "Posted: 1." in command("post").output
    ((repository, at_commit, description),) = (
        (s["repository"], s["commit"], s["description"]) for s in hub.statuses
    )
    assert (repository, at_commit, description) == (
        "course/new",
        commit,
        announce.UNREADABLE.description,
    )


def test_a_run_stops_short_of_the_hourly_limit_and_the_next_goes_on(hub, stored, monkeypatch):
    monkeypatch.setattr(post, "MOST_IN_A_RUN", 1)
    hub.create("course/b")
    Path("roster.csv").write_text("id,name,repository\ns1,,course/a\ns2,,course/b")
    for name in "ab":
        hub.push(f"course/{name}", {KERNEL: bytes(2 << 20)}, at(1))
    collected(stored)
    intake.take_in(Path("submissions"), "b", Store.open(Path("reports")).student("b"))
    assert ("in an hour" in command("post").output, len(hub.statuses)) == (True, 1)
    command("post")
    assert [status["repository"] for status in hub.statuses] == ["course/a", "course/b"]


def test_one_students_damaged_record_stops_nobody_elses_post(hub, stored):
    hub.create("course/b")
    Path("roster.csv").write_text("id,name,repository\ns1,,course/a\ns2,,course/b")
    for name in "ab":
        hub.push(f"course/{name}", {KERNEL: bytes(2 << 20)}, at(1))
    collected(stored)
    intake.take_in(Path("submissions"), "b", Store.open(Path("reports")).student("b"))
    next(stored.path.glob("hand-ins/*/hand-in.json")).write_text("{")
    result = command("post")
    assert (result.exit_code, "s1: not posted" in result.output) == (3, True)
    assert [status["repository"] for status in hub.statuses] == ["course/b"]


def test_what_github_shows_is_cut_to_its_limits_and_stays_one_command(config, monkeypatch):
    remarks = [Remark(kind="warning", id=f"w{n}", message="m" * 9000) for n in range(200)]
    report = scoring.rescored(failing("basic", remarks=remarks), config)
    graded = report.submission.model_copy(update={"path": "a,line=9::b\r\n::stop-commands::c"})
    report = report.model_copy(update={"submission": graded})
    lines = list(announce.annotations(report))
    assert [line.split()[0] for line in lines] == ["::error", *["::warning"] * 10]
    for line in lines:
        _, properties, message = line.split("::", 2)
        assert (len(line.splitlines()), properties.count(","), len(message) <= 4096) == (1, 2, True)
    assert len(announce.summary(report).encode()) < 1 << 20
    assert announce.summary(report).endswith("The rest is in report.json.\n")


def test_no_message_in_a_staff_jobs_log_is_a_command(capsys):
    say(["a has no grade.\n  ::add-mask::x\nb ##[error]c\r::error::d"])
    assert commands(capsys.readouterr().out) == []
