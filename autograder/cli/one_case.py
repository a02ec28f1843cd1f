"""`--case` and `--pdb`: run one case, show all that it prints, and stop in it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rich.console import Console

from autograder.cli.follower import TerminalFollower
from autograder.cli.output import open_console, say
from autograder.grading.grader import Grader, OwnCases, collect
from autograder.report import terminal, wording
from autograder.report.verdict import Finding, Verdict
from autograder.report.view_faults import if_writable
from autograder.settings.scope import Scope
from autograder.submission import Submission

if TYPE_CHECKING:  # These load PyTorch, which has to wait until the fork servers have started.
    from autograder.grading.case_session import CaseSession, CheckedCase

NO_GRADE_FOR_ONE = "One case is not a grade, and no report was written."


@dataclass(frozen=True)
class CaseOptions:
    """What stays the same from one run of a case to the next."""

    grader: Grader
    seed: int
    own_cases: OwnCases = list
    stops_at_failure: bool = False

    @contextlib.contextmanager
    def session(self, handed_in: Submission, scope: Scope) -> Iterator["CaseSession"]:
        with self.grader.workers_for(handed_in, replace(scope, most_seconds=None)) as setup:
            from autograder.grading.case_session import opened

            with opened(handed_in, setup, self.seed, scope.only, collect(self.own_cases)) as found:
                yield found


def run(options: CaseOptions, handed_in: Submission, scope: Scope, case_id: str) -> list[Verdict]:
    """Runs the case in each problem that has it, and returns the verdicts."""
    with options.session(handed_in, scope) as session:
        from autograder.diagnosis.debugging import breakpoint_lines
        from autograder.judge import case_ids

        verdicts = []
        has_breakpoints = bool(breakpoint_lines(handed_in.source))
        found = case_ids.find(session.plans, case_id)
        for plan, case in found:
            # The run in the debugger shows the prints, so the one for the verdict does not.
            will_stop = has_breakpoints and not (session.is_confined or case.large)
            checked = session.check(plan, case, None if will_stop else TerminalFollower())
            verdicts.append(verdict := checked.check.finding.verdict)
            say([f"{plan.id}  {case.id}  {verdict.replace('_', ' ')}"], _style(verdict))
            console = open_console()
            with if_writable(console.file):  # type: ignore[arg-type]
                finding = tell(session, checked, console)
            wants_stop = options.stops_at_failure and verdict.is_failure
            is_meant = len(found) == 1 or verdict != Verdict.NOT_IMPLEMENTED
            if (will_stop or wants_stop) and is_meant:
                debug(session, checked, finding if wants_stop else None)
        if has_breakpoints and session.is_confined:
            say(["A confined run ignores breakpoint(). To stop there, add --confine never."], "dim")
        return verdicts


def passes(verdicts: list[Verdict]) -> bool:
    """A problem that has the same case, and was not attempted, does not count."""
    attempted = [verdict for verdict in verdicts if verdict != Verdict.NOT_IMPLEMENTED]
    return Verdict.PASSED in attempted and not any(verdict.is_failure for verdict in attempted)


def tell(session: "CaseSession", checked: "CheckedCase", console: Console) -> Finding:
    """Explains the verdict. Returns the finding that there is to debug."""
    from autograder.diagnosis import debugging

    finding = _show(session, checked, console)
    if finding.diagnosis in (debugging.PRINT, debugging.BREAKPOINT) and checked.uncompiled:
        verdict = checked.uncompiled.check.finding.verdict
        words = f"\nIn the interpreter, which accepts that line: {verdict.replace('_', ' ')}"
        console.print(terminal.plain(words, _style(verdict)))
        return _show(session, checked.uncompiled, console)
    return finding


def debug(session: "CaseSession", checked: "CheckedCase", failure: Finding | None) -> bool:
    """Returns whether the student quit the debugger."""
    if checked.case.large:
        say(["This case is too large for the interpreter, so the debugger cannot stop in it."])
        return False
    say(["", "In the debugger, `p NAME` prints, `n` steps, `c` goes on and `q` leaves."], "dim")
    follower = TerminalFollower()
    is_failure = failure is not None and failure.verdict.is_failure
    ended = session.debug(checked, follower, failure if is_failure else None)
    if ended.verdict in (Verdict.SKIPPED, Verdict.TIMEOUT, Verdict.CRASH):
        say([ended.message])
    if not follower.has_stopped:
        say(["This case reached no line to stop at."])
    return follower.has_quit


def _show(session: "CaseSession", checked: "CheckedCase", console: Console) -> Finding:
    finding = session.explain(checked)
    if finding.verdict in (Verdict.SKIPPED, Verdict.NOT_IMPLEMENTED):
        console.print(terminal.plain(f"  {finding.message} {finding.hint}".rstrip(), "dim"))
    # What it printed is shown whole, so the feedback does not quote the end of it.
    for section in wording.sections(session.for_views(checked, replace(finding, output=""))):
        terminal.show_section(section, console)
    return finding


def _style(verdict: Verdict) -> str:
    if verdict in (Verdict.SKIPPED, Verdict.NOT_IMPLEMENTED):
        return "bold"
    return "bold red" if verdict.is_failure else "bold green"
