"""What `batch` does when its stored files are damaged or gone, or its disk is full."""

import errno
import itertools
import os

import pytest
from classroom import PDF, rows
from fake_batch import outcome

from autograder.errors import GraderFault


@pytest.mark.parametrize(
    ("gradings", "content", "status"),
    [(1, b'{"version": 1, "sco', "not graded"), (2, b"", "outdated")],
)
def test_a_damaged_report_holds_only_its_student_and_is_made_again(
    batch, staff, gradings, content, status
):
    batch.run()
    if gradings == 2:
        batch.run(only=["a"], regrade=True)
    damaged = batch.out / f"students/a/gradings/00{gradings}/report.json"
    damaged.write_bytes(content)
    assert str(damaged) in staff.run("csv").output
    assert [row["status"] for row in rows(staff.out).values()] == [
        f"{status}, unmarked",
        "unmarked",
    ]
    assert (batch.run(), batch.run(), damaged.read_bytes()) == ([b"a"], [], content)
    assert outcome(staff) == ("70", "unmarked")


@pytest.mark.parametrize("name", ["hand-ins/001/hand-in.json", "standing.json"])
def test_another_damaged_record_stops_only_its_student_and_is_no_zero(batch, staff, name):
    batch.run()
    (batch.out / "students/a" / name).write_text("{")
    assert batch.run(regrade=True) == [b"b"]
    assert name in batch.summary.faults["a"]
    staff.policy("missing: zero")
    assert outcome(staff) == ("", "damaged")


@pytest.mark.parametrize("name", ["assignment.pdf", "triton_kernel.py"])
def test_a_stored_file_that_is_gone_is_named_and_the_next_batch_puts_it_back(batch, staff, name):
    batch.put("a/week5/assignment.pdf", PDF)
    batch.run(only=["a"])
    stored = batch.out / "students/a/hand-ins/001" / name
    content = stored.read_bytes()
    stored.unlink()
    result = staff.run("html")
    assert (result.exit_code, result.stderr) == (0, "")
    assert f"{stored} is gone" in result.output
    batch.run(only=["a"])
    assert (stored.read_bytes(), len(batch.hand_ins("a"))) == (content, 1)


def test_an_earlier_kernel_that_is_gone_costs_no_other_grading(batch):
    batch.run()
    batch.put("a/week5/triton_kernel.py", b"a2")
    (batch.out / "students/a/hand-ins/001/triton_kernel.py").unlink()
    assert batch.run(regrade=True) == [b"a2", b"b"]
    assert "001/triton_kernel.py" in batch.summary.faults["a"]


@pytest.mark.parametrize("files_that_fit", [0, 1, 5], ids=["marker", "hand-in", "report"])
def test_a_full_disk_is_named_and_the_next_run_finishes(batch, monkeypatch, files_that_fit):
    def fsync(_):
        if next(written) >= files_that_fit:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    written = itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(GraderFault, match=r"reports.*No space left"):
            batch.run()
    assert (batch.run(), len(batch.hand_ins("a"))) == ([b"a", b"b"], 1)
