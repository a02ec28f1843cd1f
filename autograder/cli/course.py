"""The commands that release the assignment, grade a class, and make its gradebook."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from autograder.cli import assignment, leaderboard, options, similarity
from autograder.cli.options import ConfigOption, ConfineOption, Device, DeviceOption, SweepOption
from autograder.cli.output import exit_statuses, say
from autograder.course import release as releases
from autograder.course.batch import run as batches
from autograder.course.batch.grading_process import BatchSettings
from autograder.course.batch.local import LocalRunner
from autograder.course.batch.slurm import SlurmRunner
from autograder.course.feedback import zips
from autograder.course.gradebook import canvas, exports, moodle, table, worksheet
from autograder.course.gradebook.book import Gradebook, make_gradebook, mixed_gpus
from autograder.course.gradebook.marks import is_marking_sheet
from autograder.course.gradebook.sources import Concerns, Sources, completed
from autograder.course.gradescope import build as for_gradescope
from autograder.course.web import pages
from autograder.errors import UsageError
from autograder.grading import grader
from autograder.grading.grader import Confine
from autograder.report import out_folder
from autograder.report.view_faults import contained_progress
from autograder.settings import config_file
from autograder.system import progress

ReportsArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The folder `batch` wrote.")]
# An option with one value is declared as a list, or a second would replace the first unseen.
Files = list[Path] | None
OneConfigOption = Annotated[Files, options.file("Use this in place of the course's grading.yaml.")]
Value = TypeVar("Value")


class Format(StrEnum):
    CSV = "csv"
    CANVAS = "canvas"
    CANVAS_FEEDBACK = "canvas-feedback"
    MOODLE = "moodle"
    MOODLE_FEEDBACK = "moodle-feedback"
    HTML = "html"
    MARKING = "marking"
    SHEETS = "sheets"
    SIMILARITY = "similarity"
    LEADERBOARD = "leaderboard"


# The options that only some formats use.
FORMAT_OPTIONS = {
    Format.CANVAS: ("--export", "--column", "--out-of"),
    Format.MOODLE: ("--export", "--out-of", "--blanks"),
    Format.SIMILARITY: ("--earlier", "--handed-out"),
}


def release(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    config: ConfigOption = None,
    gradescope: Annotated[
        bool, typer.Option("--gradescope", help="Write Gradescope's autograder.zip instead.")
    ] = False,
    update: Annotated[
        bool, typer.Option("--update", help="DIR is a template already. Edited files are kept.")
    ] = False,
) -> None:
    """Write the students' template repository, with no solution in it."""
    if gradescope:
        with exit_statuses():
            if update:
                raise UsageError("--update is for a template. Write the zip again without it.")
            warnings = for_gradescope.build(
                folder, assignment.settings_to_release(config, folder, False)
            )
        say(warnings, "yellow")
        written = folder / for_gradescope.ZIP
        say([f"Wrote {written}. docs/class.md says how to set it up in Gradescope."])
        return
    with exit_statuses():
        write = releases.update if update else releases.release
        released = write(folder, assignment.settings_to_release(config, folder, update))
    say(released.warnings, "yellow")
    if update:
        assignment.tell_of_update(folder, released)
    else:
        say([f"Wrote {folder}. docs/github.md says how to publish it."])


def batch(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DOWNLOAD",
            help="Canvas's, Moodle's or Gradescope's download, zipped or not, or a folder with one "
            "subfolder or zip for each student.",
        ),
    ],
    out: Annotated[Path, options.folder("Where hand-ins and reports are kept.")],
    config: OneConfigOption = None,
    device: DeviceOption = Device.AUTO,
    confine: ConfineOption = Confine.ALWAYS,
    student: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Grade only this one; repeatable.")
    ] = None,
    regrade: Annotated[bool, typer.Option("--regrade", help="Grade unchanged work too.")] = False,
    sweep: SweepOption = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=256, help="How many gradings or Slurm jobs to run.")
    ] = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Grade in Slurm jobs.")] = False,
    slurm_option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An sbatch option; repeatable.")
    ] = None,
) -> None:
    """Grade a class. Run it again to resume. Exits 3 if the grader failed on any submission."""
    with exit_statuses():
        grader.require_software()
        if slurm_option and not slurm:
            raise UsageError("--slurm-option needs --slurm.")
        path = _one("--config", config) or config_file.default_path()
        hidden = (folder.absolute(), out.absolute())
        settings = BatchSettings(path, config_file.read(path), device, confine, hidden, sweep)
        runner = (
            SlurmRunner(settings, jobs, slurm_option or [], out)
            if slurm
            else LocalRunner(settings, jobs)
        )
        only = [name.rstrip("/") for name in student or []]
        with progress.shown(_log_line, with_time_left=True) as advance:
            on_progress = contained_progress(advance)
            done = batches.run(
                folder, out, settings, runner, only=only, regrade=regrade, on_progress=on_progress
            )
    say(f"{name}: {notes}" for name, notes in done.choices.items())
    say(f"{name} could not be read. {cause}" for name, cause in done.refused.items())
    say((f"{name} has no grade. {cause}" for name, cause in done.faults.items()), "red")
    say((f"A report was graded again. {cause}" for cause in done.damaged), "yellow")
    unswept = done.unswept.items()
    say((f"{name} keeps the stored grade, but has no sweep. {why}" for name, why in unswept), "red")
    say(
        (f"{name} is in no student's folder, and was not read." for name in done.passed_over),
        "yellow",
    )
    say(mixed_gpus(done.gpus), "yellow")
    counts = f"Students: {done.students}. New reports: {done.graded}. Unchanged: {done.unchanged}."
    say([f"{counts} Unreadable: {len(done.refused)}. No grade: {len(done.faults)}."], "bold")
    raise typer.Exit(3 if done.faults or done.unswept else 0)


def gradebook(
    folder: ReportsArgument,
    out: Annotated[Path, options.file("The file to write, or the folder for --format sheets.")],
    kind: Annotated[
        Format,
        typer.Option(
            "--format",
            help="marking is for staff to fill in; sheets and leaderboard are for students.",
        ),
    ] = Format.CSV,
    roster: Annotated[Files, options.file("Use this instead of DIR/roster.csv.")] = None,
    policy: Annotated[Files, options.file("Use this instead of DIR/policy.yaml.")] = None,
    marks: Annotated[Files, options.file("Use this instead of DIR/marks.csv.")] = None,
    times: Annotated[Files, options.file("Use this instead of DIR/times.csv.")] = None,
    config: OneConfigOption = None,
    export: Annotated[
        Files, options.file("Canvas's export, or Moodle's worksheet, to fill in.")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="TITLE", help="The Canvas assignment to fill in.")
    ] = None,
    out_of: Annotated[
        list[float] | None,
        typer.Option(metavar="POINTS", help="What the item is worth in Moodle or Canvas."),
    ] = None,
    blanks: Annotated[
        bool | None,
        typer.Option(
            "--blanks/--no-blanks",
            help="Give Moodle's import an empty cell, which erases a grade, for a student with no "
            "total.",
        ),
    ] = None,
    allow_unfinished: Annotated[
        bool, typer.Option("--allow-unfinished", help="Export the points so far, despite any hold.")
    ] = False,
    earlier: similarity.EarlierOption = None,
    handed_out: similarity.HandedOutOption = None,
) -> None:
    """Make a class's grades from its reports, its marks and the course's policy."""
    with exit_statuses():
        settings = _one("--config", config) or config_file.default_path()
        site_file, title = _one("--export", export), _one("--column", column)
        most = _one("--out-of", out_of)
        if most is not None and not 0 < most < math.inf:
            raise UsageError(f"--out-of should be more than 0, and is {most:g}.")
        if kind == Format.CANVAS and site_file is None:
            raise UsageError("--format canvas needs --export FILE, from Canvas's Grades > Export.")
        given = Sources(
            roster=_one("--roster", roster),
            policy=_one("--policy", policy),
            marks=_sheet_to_read(_one("--marks", marks), kind, out),
            times=_one("--times", times),
        )
        concerns = Concerns()
        sources = completed(given, folder, [*filter(None, [site_file]), settings, out], concerns)
        inputs = {**vars(sources), "export": site_file, "config": settings}
        _require_harmless(out, kind, inputs)
        book = make_gradebook(folder, config_file.load(settings), sources, concerns)
        warnings: list[str] = []
        if kind == Format.SHEETS:
            for name, page in pages.student_sheets(book):
                out_folder.save(out / name, page)
        elif kind == Format.HTML:
            pages.save_class_page(book, out)
        elif kind == Format.SIMILARITY:
            warnings = similarity.write(book, out, earlier or [], handed_out or [])
        elif kind == Format.LEADERBOARD:
            leaderboard.write(book, out, allow_unfinished)
        else:
            if kind == Format.CANVAS and site_file:
                content, warnings = canvas.as_canvas(book, site_file, title, most, allow_unfinished)
            elif kind == Format.MOODLE:
                known = [site_file, sources.roster, sources.times]
                content, warnings = _for_moodle(book, known, most, bool(blanks), allow_unfinished)
            elif kind == Format.CANVAS_FEEDBACK:
                content, warnings = zips.for_canvas(book, allow_unfinished)
            elif kind == Format.MOODLE_FEEDBACK:
                content, warnings = zips.for_moodle(book, allow_unfinished)
            else:
                content = (exports.as_csv if kind == Format.CSV else exports.as_marking_sheet)(book)
            out_folder.save(out, [content])
    passed: dict[str, object]
    passed = {"--export": site_file, "--column": title, "--out-of": most, "--blanks": blanks}
    passed |= {"--earlier": earlier or None, "--handed-out": handed_out or None}
    for option, value in passed.items():
        if value is not None and option not in FORMAT_OPTIONS.get(kind, ()):
            warnings.append(f"{option} does nothing for --format {kind}.")
    if kind not in (Format.CANVAS, Format.MOODLE):
        del inputs["export"]
    paths = [path for path in inputs.values() if path]
    say([f"Read {', '.join(map(str, paths))}."], "dim")
    for path in filter(table.is_guessed, paths):
        warnings.append(f"{path} is not Unicode, so check accents, or save it as UTF-8.")
    say([*book.warnings(), *warnings], "yellow")
    say([f"Wrote {out}."], "bold")


def _for_moodle(
    book: Gradebook,
    known: list[Path | None],
    out_of: float | None,
    keeps_blanks: bool,
    allows_unfinished: bool,
) -> tuple[bytes, list[str]]:
    """Fill the grading worksheet if any of the `known` files is one. The first is --export."""
    sheet = next((path for path in known if path and worksheet.is_one(path)), None)
    if sheet:
        content, warnings = moodle.as_worksheet(book, sheet, out_of, allows_unfinished)
        if keeps_blanks:
            warnings.append("--blanks does nothing for a grading worksheet.")
    else:
        content, warnings = moodle.as_moodle(book, out_of, keeps_blanks, allows_unfinished)
    if known[0] and known[0] != sheet:
        warnings.append(f"{known[0]} is not a grading worksheet in English, and was not used.")
    return content, warnings


def _one(option: str, values: list[Value] | None) -> Value | None:
    distinct = list(dict.fromkeys(values or []))
    if len(distinct) > 1:
        hint = " `autograder mark DIR --merge FILE` joins sheets." if option == "--marks" else ""
        raise UsageError(
            f"{option} was given both {distinct[0]} and {distinct[1]}. It takes one.{hint}"
        )
    return distinct[0] if distinct else None


def _sheet_to_read(marks: Path | None, kind: Format, out: Path) -> Path | None:
    """A marking sheet that is written again has its marks carried over."""
    if kind != Format.MARKING or not out.exists():
        return marks
    if marks and marks.resolve() != out.resolve():
        raise UsageError(f"{out} exists, and its marks would be lost. Choose another --out.")
    return out


def _require_harmless(out: Path, kind: Format, inputs: dict[str, Path | None]) -> None:
    for name, path in inputs.items():
        is_rewritten = name == "marks" and kind == Format.MARKING
        if path and path.resolve() == out.resolve() and not is_rewritten:
            raise UsageError(f"--out would overwrite the {name} file, {path}.")
    if kind != Format.MARKING and is_marking_sheet(out):
        raise UsageError(f"--out: {out} holds marks. Choose another name.")


def _log_line(step: str, done: int, total: int) -> str:
    return "" if step is batches.Step.READING else f"[{done}/{total}] {step}"
