"""The command that shows what the compiler makes of a submission."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from autograder import submission
from autograder.cli import lessons
from autograder.cli.options import ConfigOption, OnlyOption
from autograder.cli.output import exit_statuses, open_console, say
from autograder.errors import UsageError
from autograder.grading import grader
from autograder.inspection import view
from autograder.inspection.schema import InspectedKernel, Inspection
from autograder.report import terminal
from autograder.report.view_faults import if_writable
from autograder.settings import config_file
from autograder.settings.targets import TARGETS
from autograder.submission import Submission
from autograder.system import cache, progress

NOTHING = "No problem in {} is attempted, so there is nothing to compile. The check says more."


def inspect(
    path: Annotated[Path, typer.Argument(help="A repository, its week5 folder, or the file.")] = (
        Path()
    ),
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
    ptx: Annotated[bool, typer.Option("--ptx", help="Show the PTX beside the source.")] = False,
    row: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Show the PTX of this row alone.")
    ] = None,
    shape: Annotated[int, typer.Option(min=1, metavar="N", help="Which of the timed shapes.")] = 1,
    target: Annotated[
        str | None, typer.Option(metavar="GPU", help="Compile for another GPU, such as sm_75.")
    ] = None,
    only: OnlyOption = None,
    config: ConfigOption = None,
) -> None:
    """Show each kernel's registers, memory and loads, with no GPU. Exits 1 if none compiled."""
    with exit_statuses():
        handed_in = submission.read(path, opens_pdf=False)
        inspection = compile_kernels(handed_in, only, config, shape, target)
        listed = _with_ptx(inspection, row) if ptx or row else []
        for problem in inspection.problems.values():
            problem.kernels = [
                each if each in listed else each.model_copy(update={"ptx": []})
                for each in problem.kernels
            ]
    if as_json:
        with if_writable(sys.stdout):
            print(inspection.model_dump_json(indent=2), flush=True)
    else:
        show(inspection)
        for kernel in listed:
            _show_ptx(kernel, handed_in)
    raise typer.Exit(0 if any(each.shared_bytes is not None for each in inspection.kernels) else 1)


def compile_kernels(
    handed_in: Submission,
    only: str | None,
    config_path: Path | None,
    shape: int = 1,
    target: str | None = None,
) -> Inspection:
    """Validates the arguments, and starts the compiler's server, before PyTorch is loaded."""
    grader.require_software()
    from autograder.judge.workers.fork_server import ForkServers
    from autograder.system import scratch
    from autograder.wire.messages import Mode

    config_path = config_path or config_file.default_path()
    config = config_file.load(config_path)
    if target not in (None, *TARGETS):
        raise UsageError(f"--target {target}: {config_file.suggest(str(target), TARGETS)}")
    grader.check_only(only, config, handed_in)
    cache.keep_bytecode("torch")
    with (
        contextlib.closing(ForkServers()) as servers,
        scratch.folder() as folder,
        progress.shown(lambda *_: "Compiling ...", with_time_left=False) as on_progress,
    ):
        servers.get(Mode.COMPILE)
        from autograder.inspection import compiling
        from autograder.judge.plan import check_problems
        from autograder.judge.workers.worker import WorkerSetup

        check_problems(config_path, config)
        is_course_work = only or lessons.is_course_work(handed_in.source, config)
        if not is_course_work and (exercise := lessons.exercise_in(handed_in.source)):
            config = config.model_copy(update={"problems": lessons.exercise_settings(exercise)})
        config = config.model_copy(update={"target": target or config.target})
        setup = WorkerSetup(servers, config, folder, handed_in.source)
        return compiling.inspect(setup, handed_in.path, only, shape, on_progress)


def show(inspection: Inspection) -> None:
    for name, problem in inspection.problems.items():
        say([view.heading(name, problem, inspection)], "bold")
        for table in view.tables(problem, inspection.file):
            say(["", table.title], "cyan")
            console, columns = open_console(), zip(*table.rows, strict=True)
            # A figure that is folded over two lines reads as two figures.
            console.width = max(console.width, sum(max(map(len, cells)) + 2 for cells in columns))
            console.print(terminal.table(table.rows))
            say(table.notes, "yellow")
        say([*view.why_stopped(problem, inspection.file), ""], "yellow")
    if inspection.kernels:
        say([view.LEGEND], "dim")
    elif not inspection.problems:
        say([NOTHING.format(inspection.file)], "bold")


def _with_ptx(inspection: Inspection, row: int | None) -> list[InspectedKernel]:
    """The row that was asked for, or each kernel's first that runs."""
    if row is None:
        running = [each for each in inspection.kernels if each.ptx and each.fate == "runs"]
        firsts = {(each.kernel, each.line): each for each in reversed(running)}
        return sorted(firsts.values(), key=lambda each: each.row)
    if row > len(inspection.kernels):
        raise UsageError(f"--row {row}: the last row is {len(inspection.kernels)}.")
    if not (kernel := inspection.kernels[row - 1]).ptx:
        raise UsageError(f"--row {row} has no PTX. {kernel.why}")
    return [kernel]


def _show_ptx(kernel: InspectedKernel, handed_in: Submission) -> None:
    say(["", f"The PTX of row {kernel.row}, {kernel.kernel}"], "bold")
    source = b"\n".join(handed_in.source.splitlines()).decode("utf-8-sig", errors="replace")
    for line, instructions in view.listing(kernel, source):
        say([line], "cyan")
        say(["\n".join(f"          {text}" for text in instructions)])
