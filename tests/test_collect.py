"""`collect` and `post`, against a GitHub that misbehaves as the real one may."""

import json
import time
from types import SimpleNamespace

import pytest
from classroom import FULL, command, failing
from pretend_github import TOKEN, GitHub, git
from workflows import commands

from autograder.cli.common import say
from autograder.course import intake
from autograder.course.roster import Student
from autograder.course.store import Standing, Store
from autograder.github import announce, api, post
from autograder.report import scoring
from autograder.report.schema import Remark

KERNEL = "week5/triton_kernel.py"


def at(hour):
    return f"2027-02-05T{hour:02}:00:00Z"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = GitHub(tmp_path / "github")
    hub.create("course/a")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(api, "BACKOFF_SECONDS", 0)
    monkeypatch.setattr(api, "SECONDS_BETWEEN_WRITES", None)
    (tmp_path / "roster.csv").write_text("id,name,repository\ns1,,course/a")
    with hub.running() as variables:
        for name, value in (variables | {"GH_TOKEN": TOKEN}).items():
            monkeypatch.setenv(name, value)
        yield hub


@pytest.fixture
def shelf(tmp_path):
    return Store.create(tmp_path / "reports").shelf("a")


def collected(shelf, says=""):
    result = command("collect")
    assert (result.exit_code, says in result.output) == (0, True), result.output
    intake.take_in(shelf.folder.parents[2] / "submissions", "a", shelf)
    return list(shelf.hand_ins().values())


def test_every_push_is_fetched_once_through_pages_and_force_pushes(hub, shelf):
    commits = [hub.push("course/a", {KERNEL: f"v{n}", "notes.txt": ""}, at(n)) for n in (1, 2, 3)]
    hub.push("course/a", {"notes.txt": "alone"}, at(4))
    commits.append(hub.push("course/a", {KERNEL: "rewritten"}, at(4), force=True))
    hand_ins = collected(shelf, "New pushes: 5.")
    assert [(each.commit, each.pushed_at.hour) for each in hand_ins] == list(
        zip(commits, (1, 2, 3, 4), strict=True)
    )
    assert sum("/blobs/" in call for call in hub.calls) == 4
    hub.calls.clear()
    assert collected(shelf, "New pushes: 0.") == hand_ins
    assert len(hub.calls) == 2


def test_a_dropped_commit_and_a_deleted_branch_stop_nothing(hub, shelf):
    for hour in (1, 2, 3):
        last = hub.push("course/a", {KERNEL: f"v{hour}"}, at(hour))
    hub.activity["course/a"][1]["after"], hub.activity["course/a"][2]["after"] = "f" * 40, "0" * 40
    assert [each.commit for each in collected(shelf, "no longer has commit fff")] == [last]


def test_with_no_record_of_a_push_the_time_is_unknown_and_not_the_commits(hub, shelf):
    hub.push("course/a", {"Week5/Triton_Kernel.py": "v"}, at=None)
    (hand_in,) = collected(shelf, "time is unknown")
    assert (hand_in.pushed_at, hand_in.path) == (None, "Week5/Triton_Kernel.py")


def test_a_link_and_an_oversized_file_are_refused_and_not_fetched(hub, shelf):
    hub.push("course/a", {KERNEL: bytes(2 << 20)}, at(1))
    (file := hub.clone("course/a") / KERNEL).unlink()
    file.symlink_to("../../roster.csv")
    hub.push("course/a", {}, at(2))
    large, link = (each.refusal for each in collected(shelf))
    assert ("limit of 1 MiB" in large, "symbolic link" in link) == (True, True)
    assert not any("/blobs/" in call for call in hub.calls)


def test_limits_are_waited_out_and_a_lasting_error_is_a_fault_to_run_again(hub, shelf, monkeypatch):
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
    assert len(collected(shelf)) == 1
    assert (800 < waits[0] < 902, waits[1:]) == (True, [70, 5])
    monkeypatch.setenv("GH_TOKEN", "expired")
    assert "refuses the token" in command("collect").stderr


@pytest.mark.parametrize(
    "written", ["o/r.x", "https://example.org/o/r.x/", "git@example.org:o/r.x.git"]
)
def test_a_repository_may_be_written_as_an_address(written):
    assert api.repository_of(Student("s", "", written)) == "o/r.x"


def graded(shelf, report):
    folder, hand_in = list(shelf.hand_ins().items())[-1]
    files = report.submission.model_copy(update={"files": hand_in.files})
    source = (folder / "triton_kernel.py").read_bytes()
    shelf.add_grading(report.model_copy(update={"submission": files}), source, b"")


def test_each_new_result_is_posted_once_and_a_fault_is_an_error(hub, shelf):
    first = hub.push("course/a", {KERNEL: "v1"}, at(1))
    kernel = collected(shelf)[0].kernel
    assert "Posted: 0." in command("post").output
    shelf.set_standing(Standing(faults={kernel: "It quotes a reference."}))
    command("post")
    assert "reference" not in hub.show("course/a", "week5-grades:report.md")
    graded(shelf, failing("basic"))
    hub.troubles = [(503, {}, "Unavailable")] * (api.RETRIES + 1)
    assert [command("post").exit_code for _ in range(3)] == [3, 0, 0]
    second = hub.push("course/a", {KERNEL: "v2"}, at(2))
    collected(shelf)
    graded(shelf, FULL)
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
    collected(shelf)
    command("post")
    assert (hub.statuses[-1]["commit"], hub.statuses[-1]["state"]) == (amended, "success")
    assert 300 < post.MOST_IN_A_RUN < 500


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
