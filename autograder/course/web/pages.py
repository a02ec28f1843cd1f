"""The class page and the students' sheets: HTML files that work with no network."""

import base64
import functools
import hashlib
import html
import json
import re
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from autograder.course.gradebook import table
from autograder.course.gradebook.attempts import Attempt
from autograder.course.gradebook.book import Gradebook
from autograder.course.gradebook.grades import Grade, Label
from autograder.course.web import insights
from autograder.course.web.files_beside import FilesBeside
from autograder.report import out_folder, view_faults, wording
from autograder.report.schema import Report
from autograder.submission import KERNEL_FILE
from autograder.submission.files import PDF_FILE
from autograder.system import extras

TEMPLATES = Path(__file__).with_name("templates")
# Longer code is cut, so that the page still opens.
MOST_CODE_BYTES = 100_000
# Students' details are in the class page until it is this large, and the rest are beside it.
MOST_PAGE_BYTES = 4_500_000
# Staff see these cautions, and students do not.
PRIVATE = (
    Label.FILE_LOST,
    Label.FLAGGED,
    Label.NOT_ON_ROSTER,
    Label.MARKS_UNUSED,
    Label.EXTENSION_UNUSED,
)


def save_class_page(book: Gradebook, out: Path) -> None:
    beside = FilesBeside(out)
    out_folder.save(out, _class_page(book, beside))
    beside.remove_the_rest()


def _class_page(book: Gradebook, beside: FilesBeside) -> Iterator[bytes]:
    """To save memory, each report is read twice: for the overview, and for its student's part."""
    overview = insights.Insights()
    attention: dict[Label, list[int]] = {}
    warnings = [*book.concerns.doubts, *book.score_warnings()]
    for number, grade in enumerate(book.grades):
        view = f"The overview of {grade.student.id}"
        with view_faults.contained(view, _total(grade), warnings.append):
            if report := _report(book, grade):
                overview.add(number, report)
        absent = [Label.MISSING] if grade.status == Label.MISSING else []
        for label in [*grade.holds, *grade.cautions, *absent]:
            attention.setdefault(label, []).append(number)
    totals = [(g.total, not g.holds) for g in book.grades if g.total is not None]
    environment, size = environment_for(book), 0

    def details(number: int) -> str:
        grade = book.grades[number]
        markup = environment.get_template("student.html").render(
            book=book, grade=grade, files_of=functools.partial(_files, beside)
        )
        if size + len(markup.encode(errors="replace")) <= MOST_PAGE_BYTES:
            return f'<template id="student-{number}">{markup}</template>'
        # A page that is opened as a file may load a script, and may not fetch anything else.
        call = f"receiveStudent({number}, {json.dumps(markup)});\n"
        address = beside.add(grade.student.id, ".js", call.encode())
        return f'<template id="student-{number}" data-beside="{address}"></template>'

    for piece in _rendered(
        environment.get_template("class.html"),
        details=details,
        book=book,
        insights=overview,
        bars=insights.distribution(totals, book.max_score),
        median=statistics.median(total for total, _ in totals) if totals else None,
        attention=attention,
        warnings=warnings,
        **script_of("search.js", "class.js"),
    ):
        beside.flush()
        size += len(piece)
        yield piece


def student_sheets(book: Gradebook) -> Iterator[tuple[str, Iterator[bytes]]]:
    """A file name and a page for each student, with nothing of anyone else's."""
    page_of, taken = sheet_maker(book), set()
    for grade in book.grades:
        name = re.sub(r"[^\w@.-]|^[.-]", "_", grade.student.id)[:60]
        if name != grade.student.id or name.lower() in taken:
            name += f"-{hashlib.sha256(grade.student.id.encode()).hexdigest()[:8]}"
        taken.add(name.lower())
        yield f"{name}.html", page_of(grade)


def sheet_maker(book: Gradebook) -> Callable[[Grade], Iterator[bytes]]:
    template = environment_for(book).get_template("sheet.html")
    return lambda grade: _rendered(template, book=book, grade=grade)


def _report(book: Gradebook, grade: Grade) -> Report | None:
    return grade.summary.report(book.config) if grade.summary else None


def _total(grade: Grade) -> str:
    total = "excused" if grade.is_excused else table.points(grade.total) or "none"
    return f"Total{' so far' if grade.holds else ''}: {total}."


def _contained(
    part: str, grade: Grade | None = None, *, caller: Callable[[], str], columns: int = 0
) -> str:
    """Templates put a part in a `call` of this. A part of a table's row gives its `columns`."""
    view, score = (f"{part} of {grade.student.id}", _total(grade)) if grade else (part, "")
    notices: list[str] = []
    with view_faults.contained(view, score, notices.append):
        return caller()
    notice = f'<p class="bad">{html.escape(notices[0])}</p>'
    return f'<td colspan="{columns}">{notice}</td>' if columns else notice


def _files(beside: FilesBeside, grade: Grade) -> dict[str, Any]:
    """A file that is gone is left out, since the grade's cautions name it."""
    details: dict[str, Any] = {}
    if (counted := grade.counted) is None:
        return details
    if (kernel := kernel_of(counted)).is_file():
        details["code"] = lines_of(kernel)
    if counted.pdf_hash and (file := counted.folder / PDF_FILE).is_file():
        details["pdf"] = beside.add(grade.student.id, ".pdf", file.read_bytes())
    return details


def kernel_of(attempt: Attempt) -> Path:
    """A hand-in with only a PDF has the code of the grading that goes with it."""
    return (attempt.summary or attempt).folder / KERNEL_FILE


def lines_of(file: Path) -> list[str]:
    code = file.read_bytes()
    lines = code[:MOST_CODE_BYTES].splitlines()
    if len(code) > MOST_CODE_BYTES:
        lines.append(b"...")
    return [line.decode("utf-8-sig", errors="replace") for line in lines]


def script_of(*files: str) -> dict[str, str]:
    """A page's script, and the hash by which its security policy allows that script alone."""
    script = "".join((TEMPLATES / name).read_text("utf-8") for name in files)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"script": script, "script_hash": digest}


def environment_for(book: Gradebook) -> Any:
    environment = plain_environment()
    environment.globals.update(
        report_of=functools.partial(_report, book), mistakes_in=insights.mistakes_in
    )
    return environment


def plain_environment() -> Any:
    jinja2 = extras.load("jinja2", "staff")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["points"] = table.points
    environment.globals.update(wording=wording, Label=Label, PRIVATE=PRIVATE, contained=_contained)
    return environment


def _rendered(template: Any, **values: Any) -> Iterator[bytes]:
    return (piece.encode(errors="replace") for piece in template.generate(**values))
