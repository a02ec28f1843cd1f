"""The gradebook as our own tables: every part of each grade, and the marking sheet."""

from collections.abc import Iterator

from autograder.course.gradebook import marks, table
from autograder.course.gradebook.book import Gradebook
from autograder.course.gradebook.grades import Grade
from autograder.course.gradebook.table import points
from autograder.report import scoring
from autograder.submission.files import PDF_FILE, shown


def as_csv(book: Gradebook) -> bytes:
    has_groups = any(grade.partners for grade in book.grades)

    def cells(grade: Grade) -> Iterator[tuple[str, str]]:
        student, counted, summary = grade.student, grade.counted, grade.summary
        yield from {"student_id": student.id, "name": student.name}.items()
        yield from {"total": points(grade.total), "status": grade.status}.items()
        yield "max_points", points(book.max_score)
        yield "problem", " ".join(summary.problems) if summary else ""
        for part in ("correctness", "speed"):
            yield part, points(getattr(summary, part, None))
        if scoring.max_bonus(book.config):
            yield "of_which_bonus", points(summary.bonus if summary else None)
        for item in book.marked_items:
            yield f"{item.id} mark", points(grade.marks.points.get(item.id))
        yield "penalty", points(grade.penalty)
        yield "repository", student.repository
        yield "hand_in", str(counted.number) if counted else ""
        yield "commit", (counted and counted.hand_in.commit) or ""
        yield "time", counted.time.isoformat() if counted and counted.time else ""
        yield "days_late", str(counted.days_late) if counted else ""
        if grade.slip_days_left is not None:
            yield "slip_days_left", str(grade.slip_days_left)
        if has_groups:
            yield "partners", " ".join(partner.id for partner in grade.partners)
        yield "pdf", counted.hand_in.pdf if counted else ""
        yield "gpu", (summary and summary.timed_on) or ""
        yield "cautions", ", ".join(grade.cautions)
        notes = " ".join([*grade.holds.values(), *grade.cautions.values()])
        yield "notes", " ".join(notes.split())

    return _render([dict(cells(grade)) for grade in book.grades])


def as_marking_sheet(book: Gradebook) -> bytes:
    """It keeps every mark, comment and added column that the sheet already had."""
    added = dict.fromkeys(title for grade in book.grades for title in grade.marks.others)

    def cells(grade: Grade) -> Iterator[tuple[str, str]]:
        counted, given = grade.counted, grade.own_marks or grade.marks
        file = counted.folder / PDF_FILE if counted and PDF_FILE in counted.hand_in.files else None
        yield from {"student_id": grade.student.id, "name": grade.student.name}.items()
        remark = ", own operation" if grade.has_own_op else ""
        if grade.partners:
            remark += f", shared with {' '.join(partner.id for partner in grade.partners)}"
        yield "pdf", counted.hand_in.pdf + remark if counted else grade.status
        yield "file", shown(file.relative_to(book.folder)) if file else ""
        yield "hand_in", points(grade.hand_in_marked)
        for item in book.marked_items:
            mark = given.points.get(item.id)
            yield f"{item.id} mark (0 to {item.points:g})", "" if mark is None else f"{mark:.12g}"
            yield marks.comment_title(item), given.comments.get(item.id, "")
        yield from ((title, given.others.get(title, "")) for title in added)
        yield "sheet_version", marks.VERSION

    return _render([dict(cells(grade)) for grade in book.grades])


def _render(rows: list[dict[str, str]]) -> bytes:
    return table.render([*(list(row) for row in rows[:1]), *(list(row.values()) for row in rows)])
