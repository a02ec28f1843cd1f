"""The commands that look at one submission, or one machine.

What `grade` does not need is imported inside functions, so that it starts its workers sooner.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

import typer

from autograder import OwnCase
from autograder.cli import options
from autograder.cli.options import ConfigOption, Device, DeviceOption, OnlyOption, SeedOption
from autograder.cli.output import exit_statuses, open_console, printing, say, show
from autograder.errors import UsageError
from autograder.grading import grader
from autograder.grading.grader import Confine
from autograder.report import out_folder, records, replay
from autograder.report.schema import Report
from autograder.settings import config_file
from autograder.settings.scope import Scope
from autograder.submission import Submission

# With no GPU, a check ends within a minute. The rest of it goes on starting and reporting.
CHECK_SECONDS = 52


def grade(
    path: Annotated[
        Path | None,
        typer.Argument(help="A repository, its week5 folder, or the file.", show_default="."),
    ] = None,
    out: Annotated[Path | None, options.folder("Where report.json goes.", "results")] = None,
    config: ConfigOption = None,
    device: DeviceOption = Device.AUTO,
    seed: SeedOption = None,
    only: OnlyOption = None,
    confine: options.ConfineOption = Confine.ALWAYS,
    sweep: options.SweepOption = False,
    stored: Annotated[
        Path | None,
        typer.Option(
            "--replay", metavar="REPORT", help="Grade its file again, and list what differs."
        ),
    ] = None,
    case: options.CaseOption = None,
    pdb: options.PdbOption = False,
    reveals: Annotated[
        bool,
        typer.Option("--reveal-staff-cases", help="For staff: report those cases in full."),
    ] = False,
) -> None:
    """Grade one submission. Exits 0 with any grade, 2 on bad arguments, 3 if the grader fails.

    With --case there is no grade and no report. It exits 0 if the case passes, and 1 if not.
    """
    with exit_statuses():
        if reveals and (case is not None or stored is not None):
            raise UsageError("--reveal-staff-cases goes with neither --case nor --replay.")
    if case is not None or pdb:
        with exit_statuses():
            if stored is not None or sweep:
                raise UsageError("--replay and --sweep need a whole grading, and not one case.")
            if pdb and (case is None or confine != Confine.NEVER):
                raise UsageError("--pdb is for your own code. It needs --case and --confine never.")
            scope, reports = Scope(only), [out or Path("results")]
            made = grader.make_grader(
                path or Path(), scope, confine, config, device, hidden=reports
            )
            has_passed = _check(*made, scope, seed, case, pdb)
        raise typer.Exit(0 if has_passed else 1)
    with exit_statuses():
        if stored is not None:
            if seed is not None or only is not None:
                raise UsageError("--replay takes the seed and the problems from the report.")
            _replay(stored, path, out, config, device, confine)
            return
        folder = out or Path("results")
        out_folder.set_aside(folder)
        scope = Scope(only, sweeps=sweep, reveals_staff_cases=reveals)
        report = grader.grade_once(path or Path(), scope, confine, config, device, seed, out=folder)
        out_folder.publish(report, folder)
    show(report)
    say([f"Report: {folder / out_folder.JSON}"], "dim")


def _replay(
    place: Path,
    path: Path | None,
    out: Path | None,
    config: Path | None,
    device: Device,
    confine: Confine,
) -> None:
    from autograder.course.batch import store

    place = place / out_folder.JSON if place.is_dir() else place
    stored, settings = records.read(Report, place), place.with_name(store.SETTINGS)
    if out and any((out / name).exists() for name in (out_folder.JSON, out_folder.MARKDOWN)):
        raise UsageError(f"--out: {out} holds a report, and a replay replaces nothing.")
    handed_in, scope = replay.graded_file(stored, place, path), Scope(stored.only)
    config = config or (settings if settings.is_file() else None)
    device = Device.CPU if device == Device.AUTO and not stored.environment.gpu else device
    report = grader.grade_once(
        handed_in, scope, confine, config, device, stored.seed, out=out, hidden=[place.parent]
    )
    if out:
        out_folder.publish(report, out)
    show(report)
    with printing("The comparison", report):
        say(["", *replay.differences(stored, report)])


def doctor(
    config: ConfigOption = None,
    staff: Annotated[bool, typer.Option("--staff", help="Also grade the worked samples.")] = False,
) -> None:
    """Say what works on this machine, and how to get the rest. Exits 3 if something is broken."""
    from autograder.doctor.examination import examine

    with exit_statuses():
        path = config or config_file.default_path()
        is_ready = examine(path, open_console(), staff=staff)
    raise typer.Exit(0 if is_ready else 3)


def check(folder: str | Path, own_cases: Callable[[], Iterable[OwnCase] | None] = list) -> None:
    """Check the kernels in `folder`, with options from the command line, and exit.

    The status is 0 only if something was attempted and all that was attempted passes. `own_cases`
    is called once, and its cases run after the course's.
    """

    def command(
        config: ConfigOption = None,
        device: DeviceOption = Device.AUTO,
        seed: SeedOption = None,
        only: OnlyOption = None,
        case: options.CaseOption = None,
        pdb: options.PdbOption = False,
        watch: Annotated[
            bool, typer.Option("--watch", help="Check on each save, the last failure first.")
        ] = False,
    ) -> None:
        """Run the cases that grade your kernels, and your own."""
        with exit_statuses():
            scope = Scope(only, times=False, most_seconds=CHECK_SECONDS)
            made = grader.make_grader(Path(folder), scope, Confine.NEVER, config, device)
            has_passed = _check(*made, scope, seed, case, pdb, own_cases, watch)
        raise typer.Exit(0 if has_passed else 1)

    typer.run(command)


def _check(
    checker: grader.Grader,
    handed_in: Submission,
    scope: Scope,
    seed: int | None,
    case_id: str | None,
    stops_at_failure: bool,
    own_cases: grader.OwnCases = list,
    watches: bool = False,
) -> bool:
    from autograder.cli.one_case import CaseOptions
    from autograder.cli.student_check import StudentCheck

    seed = grader.new_seed() if seed is None else seed
    collected = functools.cache(lambda: list(own_cases() or []))
    chosen = CaseOptions(checker, seed, collected, stops_at_failure)
    with contextlib.closing(checker):
        if case_id is not None or watches:
            chosen.grader.prepare()
        student_check = StudentCheck(chosen, scope, case_id)
        return student_check.watch(handed_in) if watches else student_check.run(handed_in)


def conclude_check(report: Report) -> None:
    from autograder.cli.student_check import all_pass

    show(report, with_speed=False)
    raise typer.Exit(0 if all_pass(report) else 1)
