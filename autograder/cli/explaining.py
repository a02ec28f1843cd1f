"""The command that draws one case as a page."""

import contextlib
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autograder.cli import lessons, options
from autograder.cli.one_case import CaseOptions
from autograder.cli.options import ConfigOption, Device, DeviceOption, OnlyOption, SeedOption
from autograder.cli.output import exit_statuses, say
from autograder.errors import UsageError
from autograder.grading import grader
from autograder.grading.grader import Confine
from autograder.report.verdict import Verdict
from autograder.settings.scope import Scope
from autograder.submission import declares_own_op
from autograder.system import progress

if TYPE_CHECKING:  # These load PyTorch, which has to wait until the fork servers have started.
    from autograder.diagnosis.page.document import CasePage
    from autograder.diagnosis.page.picture import Picture
    from autograder.grading.case_session import CaseSession, CheckedCase

TOO_LARGE = "This case is too large to record. Choose a smaller one with --case."
NOT_RECORDED = {
    Verdict.NOT_IMPLEMENTED: "The function is not written yet.",
    Verdict.SYNTAX_ERROR: "Python cannot read the file.",
    Verdict.IMPORT_ERROR: "The file could not be imported.",
    Verdict.COMPILE_ERROR: "The kernel does not compile.",
    Verdict.LAUNCH_ERROR: "The kernel could not be launched.",
    Verdict.RUNTIME_ERROR: "The call raised an error, and only a call that returns is recorded.",
    Verdict.CRASH: "The call crashed, and only a call that returns is recorded.",
    Verdict.TIMEOUT: "The call ran out of time, and only a call that returns is recorded.",
    Verdict.SKIPPED: "A picture is recorded in Triton's interpreter, which cannot run this case.",
}


def explain(
    out: Annotated[Path, options.file("Where the page goes. Its name ends in .html.")],
    path: Annotated[Path, typer.Argument(help="A repository, its week5 folder, or the file.")] = (
        Path()
    ),
    case: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Draw this case.", show_default="the plainest that fails"),
    ] = None,
    seed: SeedOption = None,
    only: OnlyOption = None,
    config: ConfigOption = None,
    device: DeviceOption = Device.AUTO,
    confine: options.ConfineOption = Confine.IF_POSSIBLE,
) -> None:
    """Draw one case's loads, stores and errors as a page. Exits 0 whatever the verdict."""
    with exit_statuses():
        _require_writable(out)
        checker, handed_in = grader.make_grader(path, Scope(only), confine, config, device)
        chosen = CaseOptions(checker, grader.new_seed() if seed is None else seed)
        with (
            contextlib.closing(checker),
            progress.shown(lambda *_: "Checking ...", with_time_left=False) as on_progress,
        ):
            chosen.grader.prepare()
            from autograder.grading.plainest import plainest_failure

            source = handed_in.source
            is_graded = only or declares_own_op(source)
            is_graded = is_graded or lessons.is_course_work(source, checker.config)
            if not is_graded and (exercise := lessons.exercise_in(source)):
                problems = lessons.exercise_settings(exercise)
                checker.config = checker.config.model_copy(update={"problems": problems})
            with chosen.session(handed_in, Scope(only)) as session:
                page = _page(session, plainest_failure(session, case, on_progress), out)
        html = page.html()
        try:
            out.write_bytes(html)
        except OSError as error:
            raise UsageError(f"--out: cannot write {out}: {error.strerror}.") from error
    lacks = [f"There is no picture. {page.picture}"] if isinstance(page.picture, str) else []
    say([f"{page.title}  {page.verdict}", *lacks, f"Wrote {out}. Open it in a browser."])


def _require_writable(out: Path) -> None:
    """The suffix keeps a slip of the hand from replacing the kernel with its own page."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out: {out} must end in .html.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        if out.is_dir() or not os.access(out if out.exists() else out.parent, os.W_OK):
            raise UsageError(f"--out: cannot write {out}: it is a folder, or is read-only.")
    except OSError as error:
        raise UsageError(f"--out: cannot write {out}: {error.strerror}.") from error


def _page(session: "CaseSession", checked: "CheckedCase", out: Path) -> "CasePage":
    from autograder.diagnosis.page.document import CasePage
    from autograder.grading.results import shown_path

    plan, case, handed_in = checked.plan, checked.case, session.submission
    path, finding = shown_path(handed_in.path), session.explain(checked)
    only = [] if plan.id.startswith("exercise_") else ["--only", plan.id]
    again = ["autograder", "explain", path, *only, "--case", case.id, "--seed", str(session.seed)]
    judged_at = finding.shape or case.shape
    return CasePage(
        title=f"{plan.id}  {case.id}",
        dims=plan.problem.dims,
        judged_at=judged_at,
        drawn_at=checked.check.small.shape if checked.check.small else judged_at,
        finding=finding,
        path=path,
        source=handed_in.source,
        again=shlex.join([*again, "--out", out.name]),
        picture=_picture(session, checked),
    )


def _picture(session: "CaseSession", checked: "CheckedCase") -> "Picture | str":
    """The picture, or why there is none."""
    from autograder.diagnosis.page import picture
    from autograder.judge.correctness.case_runner import CaseRunner
    from autograder.wire.messages import Failed

    problem, check = checked.plan.problem, checked.check
    if checked.case.large:
        return TOO_LARGE
    if check.interpreted and check.interpreted.ask_compiler:
        return NOT_RECORDED[Verdict.SKIPPED]
    if why := NOT_RECORDED.get((check.interpreted or check).finding.verdict):
        return why
    if check.small is None:
        return NOT_RECORDED[Verdict.SKIPPED]
    recorded = session.record(checked.plan, check.small)
    if isinstance(recorded, Failed) and not recorded.tape_is_full:
        return f"The call stopped while it was being recorded. {recorded.message}"
    if not isinstance(recorded, tuple):
        return TOO_LARGE
    inputs = CaseRunner(problem, session.seed).inputs(check.small, "cpu")
    return picture.draw(*recorded, problem.expected, inputs)
