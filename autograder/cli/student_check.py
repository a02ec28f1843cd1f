"""What correctness_check.py runs: every case or one, once or on each save."""

import contextlib
from dataclasses import dataclass, replace
from typing import NoReturn

from autograder.cli import one_case
from autograder.cli.one_case import CaseOptions
from autograder.cli.output import open_console, printing, say, show
from autograder.course.leaderboard import aliases, opt_in
from autograder.errors import FileChanged, UsageError
from autograder.grading import grader
from autograder.report import standing, terminal, wording
from autograder.report.schema import CaseResult, Report, Status
from autograder.settings.scope import Scope
from autograder.submission import Submission
from autograder.submission.saves import WatchedFile


def all_pass(report: Report) -> bool:
    attempted = [p for p in report.problems.values() if p.status != Status.NOT_ATTEMPTED]
    return bool(attempted) and all(map(standing.passes, attempted))


@dataclass
class StudentCheck:
    options: CaseOptions
    scope: Scope
    case_id: str | None
    # The problem and the id of the case that the last whole check showed first.
    _last_failure: tuple[str, str] | None = None

    def run(self, handed_in: Submission) -> bool:
        """Returns whether the check passes."""
        if self.case_id is not None:
            verdicts = one_case.run(self.options, handed_in, self.scope, self.case_id)
            say(["", f"Seed {self.options.seed}. {one_case.NO_GRADE_FOR_ONE}"], "dim")
            return one_case.passes(verdicts)
        still_fails = self._last_failure is not None and self._fails(handed_in, *self._last_failure)
        options = self.options
        report = grader.grade_with_progress(
            options.grader, handed_in, self.scope, options.seed, options.own_cases
        )
        if still_fails:  # More would push that failure off the screen.
            with printing("This output", report):
                terminal.show_summary(report, open_console(), with_speed=False)
            return False
        show(report, with_speed=False)
        self._last_failure = _first_failure(report)
        if self._last_failure and options.stops_at_failure:
            say([""])
            self._fails(handed_in, *self._last_failure)
        else:
            _mention_breakpoints(handed_in, report)
        if all_pass(report):
            mention_alias(handed_in.source)
        return all_pass(report)

    def watch(self, handed_in: Submission) -> NoReturn:
        file = WatchedFile(handed_in.path, handed_in.source)
        self.scope = replace(self.scope, has_changed=file.has_changed)
        is_first = True
        while True:
            try:
                with contextlib.suppress(FileChanged):
                    self.run(handed_in)
                    say([f"Watching {handed_in.path.name} for the next save. Ctrl-C stops."], "dim")
            except UsageError as error:
                if is_first:
                    raise
                say([str(error)])  # The file no longer has what an option names.
            # Only the kernel file is read again, since nothing here is stored with its hashes.
            handed_in, is_first = replace(handed_in, source=file.next_save()), False
            say(["", f"{handed_in.path.name} was saved."], "bold")

    def _fails(self, handed_in: Submission, problem: str, case_id: str) -> bool:
        scope = replace(self.scope, only=problem)
        try:
            [verdict] = one_case.run(self.options, handed_in, scope, case_id)
        except UsageError:  # The case was one of OWN_OP's, and has been edited away.
            return False
        say([""])
        return verdict.is_failure


def _first_failure(report: Report) -> tuple[str, str] | None:
    for section in wording.sections(report):
        for failure in section.failures:
            if isinstance(failure.outcome, CaseResult):
                return section.name, failure.outcome.id
    return None


def mention_alias(source: bytes) -> None:
    """Only staff can tell whether a classmate has the same one."""
    try:
        if typed := opt_in.alias_in(source):
            say([f"This file joins the leaderboard as {aliases.tidied(typed)}"], "dim")
    except opt_in.LeftOut as reason:
        say([f"This file does not join the leaderboard. {reason}"], "yellow")


def _mention_breakpoints(handed_in: Submission, report: Report) -> None:
    from autograder.diagnosis.debugging import breakpoint_lines  # It loads PyTorch.

    ids = [case.id for problem in report.problems.values() for case in problem.cases]
    if ids and (lines := breakpoint_lines(handed_in.source)):
        how = f"To stop there, choose one case, as with --case {ids[0]}"
        say([f"A whole check ignores the breakpoint on line {lines[0]}. {how}"], "dim")
