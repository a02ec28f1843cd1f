"""What `batch` takes in as a hand-in, and with which time."""

import os
import shutil

import pytest
from classroom import PDF, rows
from fake_batch import outcome

from autograder.course.batch.store import HandIn, Store
from autograder.errors import UsageError
from autograder.submission import pdf
from benchmarks.classes import blank_pdf

DUE = "time_zone: UTC\ndeadline: 2027-02-05 23:59\nlate_percent_per_day: 10\n"


def test_every_push_is_kept_with_the_servers_time_and_a_student_cannot_give_one(batch):
    for time, source in [("09", b"first"), ("10", b"a"), ("11", b"a")]:
        batch.push("a", time, source)
    forged = (batch.folder / ".pushes/a/09/push.json").read_bytes()
    for name in ("push.json", ".pushes/b/09/push.json"):
        batch.put(f"b/{name}", forged)
    for _ in range(2):
        batch.run()
        assert [each.pushed_at.hour for each in batch.hand_ins("a")] == [9, 10]
        assert [each.pushed_at for each in batch.hand_ins("b")] == [None]


def test_folders_that_cannot_be_read_are_named_and_stop_nothing(batch):
    batch.put("notebook/week5/triton_kernel.ipynb", b"{}")
    batch.put(os.fsdecode(b"\xff\x1b[2J/triton_kernel.py"), b"odd")
    batch.put("__MACOSX/a/triton_kernel.py", b"clutter")
    batch.put("huge/triton_kernel.py", bytes(2 << 20))
    (batch.folder / "linked").mkdir()
    (batch.folder / "linked/week5").symlink_to("../a/week5")
    assert batch.run() == [b"a", b"b", b"odd"]
    assert list(batch.summary.refused) == ["huge", "linked", "notebook"]
    assert batch.summary.refused["huge"] == "triton_kernel.py is larger than the limit of 1 MiB."


def test_a_batch_refuses_what_would_mix_things_up(batch):
    with pytest.raises(UsageError, match="no such subfolder"):
        batch.run(only=["c"])
    with Store.create(batch.out).locked(), pytest.raises(UsageError, match="Another batch"):
        batch.run()
    (batch.out / "batch.json").write_text('{"version": 2}')
    with pytest.raises(UsageError, match="newer grader"):
        batch.run()
    shutil.rmtree(batch.folder)
    with pytest.raises(UsageError, match="Cannot read"):
        batch.run()


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (blank_pdf(3), "readable, 3 pages"),
        (PDF[: len(PDF) // 2], "unreadable: it is damaged or cut short"),
        (blank_pdf(0), "unreadable: it has no page"),
        (b"PK\x03\x04", "unreadable: it is not a PDF"),
        (b"version https://git-lfs.github.com/spec/v1", "unreadable: it is a Git LFS pointer"),
    ],
    ids=["whole", "cut", "empty", "docx", "lfs"],
)
def test_a_pdf_is_said_to_be_readable_or_not(content, says):
    assert pdf.describe(content) == says


def test_a_pdf_that_cannot_be_taken_does_not_cost_the_kernel(batch):
    (batch.folder / "a/week5/assignment.pdf").symlink_to("triton_kernel.py")
    assert batch.run() == [b"a", b"b"]
    assert batch.hand_ins("a")[0].pdf.startswith("unreadable")


def test_a_clone_that_has_fallen_behind_does_not_displace_a_push(batch):
    batch.push("a", "09", b"a")
    batch.push("a", "10", b"newer")
    batch.run()
    assert [each.pushed_at.hour for each in batch.hand_ins("a")] == [9, 10]


def test_a_pdf_beside_an_unreadable_kernel_is_kept_and_its_marks_count(batch, staff):
    batch.put("c/week5/triton_kernel.ipynb", b"{}")
    batch.put("c/week5/assignment.pdf", PDF)
    assert (batch.run(only=["c"]), batch.run(only=["c"]), len(batch.hand_ins("c"))) == ([], [], 1)
    staff.mark(c=8)
    assert (batch.out / rows(batch.out / "marks.csv")["c"]["file"]).read_bytes() == PDF
    assert outcome(staff, "c") == ("24", "unreadable")
    staff.policy("overrides: {c: {add: 0, reason: No kernel}}")
    assert outcome(staff, "c") == ("24", "final")
    page = staff.run("html")
    assert (page.stderr, "data-pdf=" in staff.out.read_text()) == ("", True)


def test_a_push_that_was_refused_without_its_pdf_is_taken_again_only_if_staff_ask(batch, staff):
    batch.push("c", "09", bytes(2 << 20))
    batch.put(".pushes/c/09/week5/assignment.pdf", PDF)
    stored = Store.open(batch.out).student("c")
    first = stored.add_hand_in(HandIn(refusal="It is too large.", push="09"), {})
    batch.run(only=["c"])
    assert [each.pdf for each in batch.hand_ins("c")] == ["missing"]
    shutil.rmtree(first)
    batch.run(only=["c"])
    assert [(each.pdf, each.pushed_at.hour) for each in batch.hand_ins("c")] == [("readable", 9)]


def test_a_new_pdf_beside_an_unreadable_kernel_goes_with_the_kernel_before(batch, staff):
    batch.run(only=["a"])
    batch.put("a/week5/triton_kernel.py", bytes(2 << 20))
    batch.put("a/week5/assignment.pdf", PDF)
    batch.run(only=["a"])
    staff.mark(a=8)
    staff.write("times.csv", "id,time,hand_in\na,2027-02-05 10:00,1\na,2027-02-06 10:00,2")
    staff.policy(DUE + "overrides: {a: {add: 0, reason: The kernel before counts}}")
    assert outcome(staff) == ("84.6", "final")


@pytest.mark.parametrize(
    ("wrong", "right", "number"),
    [("My Report.PDF", "assignment.pdf", ""), ("kernel.py.txt", "triton_kernel.py", "1")],
)
def test_a_file_that_was_only_renamed_keeps_its_time(batch, staff, wrong, right, number):
    week = batch.folder / "a/week5"
    batch.put("a/week5/assignment.pdf", PDF)
    for old, new in [(right, wrong), (wrong, right)]:
        (week / old).rename(week / new)
        batch.run(only=["a"])
    staff.policy(DUE)
    staff.write("times.csv", f"id,time,hand_in\na,2027-02-06 10:00,{number}")
    row = staff.grades()["a"]
    assert (row["hand_in"], row["days_late"], row["status"]) == ("2", "1", "unmarked")


def test_a_pdf_that_may_have_come_later_holds_only_its_student(batch, staff):
    batch.run()
    batch.put("a/week5/assignment.pdf", PDF)
    batch.run()
    staff.policy(DUE)
    staff.write("times.csv", "id,time\na,2027-02-05 10:00\nb,2027-02-05 10:00")
    grades = staff.grades()
    assert [row["status"] for row in grades.values()] == ["time unknown, unmarked", "unmarked"]
    assert "times.csv, row 2" in grades["a"]["notes"]
