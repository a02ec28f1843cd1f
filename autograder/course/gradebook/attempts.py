"""A student's hand-ins, each with its time and its score under the current grading.yaml."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from autograder.course.batch import staleness
from autograder.course.batch.store import HandIn, StudentFolder, lost_files
from autograder.course.gradebook import times
from autograder.course.gradebook.policy import Policy
from autograder.report import out_folder, records, scoring
from autograder.report.schema import Report, Status
from autograder.settings.config import Config
from autograder.submission.files import PDF_FILE, shown


@dataclass(frozen=True)
class ReportSummary:
    """What a gradebook needs of a report. A class's whole reports would fill the memory."""

    folder: Path
    score: float
    # The names of the problems that count.
    problems: tuple[str, ...]
    # The score of every problem, whether or not it counts.
    scores: dict[str, float]
    has_own_op: bool
    # True if there is no sign that any problem was attempted.
    is_blank: bool
    correctness: float
    speed: float
    # The part of those two that challenges earned.
    bonus: float
    is_provisional: bool
    is_outdated: bool
    unmeasured: float
    code_changed: bool
    is_reweighted: bool
    flags: tuple[str, ...]
    timed_on: str | None

    def report(self, config: Config) -> Report:
        return _rescored(records.read(Report, self.folder / out_folder.JSON), config)


@dataclass(frozen=True)
class Attempt:
    number: int
    folder: Path
    hand_in: HandIn
    time: datetime | None
    # The days that are charged, after the slip days that it uses.
    days_late: int
    summary: ReportSummary | None
    # Why the grader gave no grade, if it tried.
    fault: str
    # Why times.csv does not settle its time, if it tries to.
    time_doubt: str
    # A sentence for each of its stored files that is gone, or that is damaged and still needed.
    losses: tuple[str, ...]
    slip_days: int = 0

    @property
    def pdf_hash(self) -> str | None:
        return self.hand_in.files.get(PDF_FILE)

    @property
    def is_the_template(self) -> bool:
        """GitHub records the creation of a student's repository as its first push."""
        is_first_push = self.number == 1 and self.hand_in.push is not None
        is_blank = self.summary is not None and self.summary.is_blank
        return is_first_push and is_blank and PDF_FILE not in self.hand_in.files


def of_student(
    student: str,
    stored: StudentFolder,
    config: Config,
    policy: Policy,
    entries: list[times.TimeEntry],
) -> list[Attempt]:
    """Oldest first."""
    hand_ins, state = stored.hand_ins(), stored.state()
    numbered = {int(folder.name): hand_in for folder, hand_in in hand_ins.items()}
    when, time_doubt = times.by_hand_in(numbered, entries)
    allowance = policy.slip_days_of(student)
    gradings = staleness.gradings_of(stored, config)
    summaries = {kernel: _summarize(each[0], config) for kernel, each in gradings.by_kernel.items()}

    def losses(folder: Path, hand_in: HandIn) -> Iterator[str]:
        yield from (f"{shown(file)} is gone." for file in lost_files(folder, hand_in))
        if hand_in.kernel and (damage := gradings.damage_to(hand_in.kernel)):
            yield damage

    return [
        Attempt(
            number=(number := int(folder.name)),
            folder=folder,
            hand_in=hand_in,
            time=(time := when[number]) and policy.local(time),
            slip_days=(slip := min(late := policy.days_late(student, time), allowance)),
            days_late=late - slip,
            summary=summaries.get(hand_in.kernel or ""),
            fault=state.faults.get(hand_in.kernel or "", ""),
            time_doubt=time_doubt,
            losses=tuple(losses(folder, hand_in)),
        )
        for folder, hand_in in hand_ins.items()
    ]


def _rescored(report: Report, config: Config) -> Report:
    """A problem's groups can change with no regrade of the students who did not attempt it."""
    problems = dict(report.problems)
    for name, problem in report.problems.items():
        if problem.status == Status.NOT_ATTEMPTED and name in config.problems:
            blank = scoring.score({name: ([], [])}, config, report.environment).problems[name]
            problems[name] = problem.model_copy(update={"groups": blank.groups})
    return scoring.rescored(report.model_copy(update={"problems": problems}), config)


def _summarize(grading: staleness.StoredGrading, config: Config) -> ReportSummary:
    report = _rescored(grading.report, config)
    counted = {name: problem for name, problem in report.problems.items() if problem.counted}
    speed = sum(shape.points or 0 for problem in counted.values() for shape in problem.speed)
    challenges = (report.problems[name] for name in config.challenges if name in report.problems)
    bonus_speed = sum(shape.points or 0 for problem in challenges for shape in problem.speed)
    speed = round(speed / config.required_problems + bonus_speed, 2)
    return ReportSummary(
        folder=grading.folder,
        score=report.score,
        problems=tuple(counted),
        scores={name: problem.score for name, problem in report.problems.items()},
        has_own_op=report.staff_marked is not None and report.staff_marked.max_score > 0,
        is_blank=not any(p.cases or p.diagnosis for p in report.problems.values()),
        correctness=max(round(report.score - speed, 2), 0),
        speed=speed,
        bonus=report.bonus_points,
        is_provisional=report.provisional,
        is_outdated=grading.is_outdated,
        unmeasured=report.unmeasured_points,
        code_changed=grading.code_changed,
        is_reweighted=grading.report.settings.scoring != config.scoring_hash(),
        flags=tuple(flag.message for flag in report.flags),
        timed_on=report.timed_on,
    )
