"""What the views say of a report, and in which order. They differ only in how it looks."""

import functools
import math
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from autograder.report import requirements, standing
from autograder.report.schema import (
    CaseResult,
    Outcome,
    ProblemResult,
    Report,
    Role,
    SpeedResult,
    Status,
)
from autograder.report.verdict import Remark, Verdict
from autograder.settings.config import STAFF_GROUP

CONTENDERS = {"student": "yours", "triton": "Triton", "cuda": "CUDA", "pytorch": "PyTorch"}
BASELINES = {"triton": "the Triton reference", "cuda": "the CUDA reference", "pytorch": "PyTorch"}
LEGEND = {".": "right", "x": "partly wrong", "X": "wrong", "N": "NaN or inf", "?": "unwritten"}
MOST_FAILURES = 3
# A problem's first groups have ordinary values and layouts.
PLAIN_GROUPS = 2
ABOUT_THE_FILE = (Verdict.SYNTAX_ERROR, Verdict.IMPORT_ERROR)
Rows = list[list[str]]


@dataclass(frozen=True)
class Failure:
    """The failures that share a cause, described by the plainest input that shows it."""

    title: str
    verdict: str
    outcome: Outcome
    place: str
    hint: str
    others: str
    again: str

    @property
    def legend(self) -> str:
        marks = set("".join(self.outcome.error_map))
        return "   ".join(f"{mark} {meaning}" for mark, meaning in LEGEND.items() if mark in marks)

    @property
    def printed(self) -> list[str]:
        return self.outcome.output.splitlines()[-8:]


@dataclass(frozen=True)
class ProblemFeedback:
    """All that there is to say of one problem, under the summary."""

    name: str
    speed: Rows
    # Which rows of `speed` have the student's times. The headings are row 0.
    student_rows: list[int]
    failures: list[Failure]
    more_failures: str
    # A heading, such as "advice", the message, the place and its line.
    remarks: list[tuple[str, str, str, int | None]]


def automatic_points(report: Report) -> float:
    """The handout's total, which is the same whatever was checked and whatever staff will mark."""
    return report.max_score - sum(item.points for item in report.rubric)


def headline(report: Report) -> str:
    most, staff = automatic_points(report), report.awaiting_staff_points
    # An own operation replaces a problem, so what it could add is part of the automatic total.
    own_op = round(most + staff - report.max_score, 2)
    parts = []
    if not own_op or any(problem.counted for problem in report.problems.values()):
        parts.append(f"{_points(report.score)}/{_points(most)} automatic")
        staff -= own_op
    if report.bonus_points:
        parts.append(f"{_points(report.bonus_points)} of that is a bonus")
    if report.required_problems > 1 and not report.only:
        parts.append(f"{requirements.done(report)} of {report.required_problems} problems done")
    if report.unmeasured_points:
        parts.append(f"{_points(report.unmeasured_points)} not checked here")
    if round(staff, 2):
        parts.append(f"{_points(staff)} await staff")
    if staff != report.awaiting_staff_points:
        parts.append(f"your own operation could add {_points(own_op)}")
    return "; ".join(parts) + (" (provisional)" if report.provisional else "")


def summary(report: Report, with_speed: bool) -> Rows:
    """The first and last columns hold words, and those between them hold numbers."""
    rows = [["problem", "correctness", "speed", "cases", "status"]]
    for name, problem in report.problems.items():
        if problem.status == Status.NOT_ATTEMPTED:
            rows.append([_with_role(name, problem), "", "", "", "not attempted"])
            continue
        passed = sum(case.verdict == Verdict.PASSED for case in problem.cases)
        groups = [
            (g.points if g.unmeasured_points < g.max_points else None, g.max_points)
            for g in problem.groups
        ]
        correctness = _out_of(groups)
        if problem is report.staff_marked:
            correctness = "awaiting staff" if problem.max_score else "no points"
        speed = _out_of([(shape.points, shape.max_points) for shape in problem.speed])
        left = what_is_left(problem, with_speed)
        if left and standing.passes(problem):
            left.insert(0, "no failures")
        status = ";\n".join(left) or "passed"
        rows.append(
            [
                _with_role(name, problem),
                correctness,
                speed,
                f"{passed}/{len(problem.cases)}",
                status,
            ]
        )
    if not report.max_score:
        return [[row[0], *row[3:]] for row in rows]
    return rows if with_speed else [[*row[:2], *row[3:]] for row in rows]


def _with_role(name: str, problem: ProblemResult) -> str:
    if problem.role == Role.CHALLENGE and problem.max_score:
        return f"{name} (bonus)"
    return name if problem.role == Role.ELECTIVE else f"{name} ({problem.role})"


def what_is_left(problem: ProblemResult, with_speed: bool) -> list[str]:
    """Phrases such as "3 large cases failed (2 points)", which hold none of a student's text."""
    phrases = []
    for missing in standing.missing_points(problem, with_speed):
        groups = {case.group for case in missing.outcomes if isinstance(case, CaseResult)}
        only_group = next((group.id for group in problem.groups if groups == {group.id}), "")
        only_group = "staff-only" if only_group == STAFF_GROUP else only_group
        points = f" ({_number_of(missing.points, 'point')})" if round(missing.points, 2) else ""
        phrases.append(f"{_counted(missing.outcomes, only_group)} {missing.gap}{points}")
    return phrases


def sections(report: Report) -> Iterator[ProblemFeedback]:
    seen: set[tuple[str, int | None]] = set()
    for name, problem in sorted(report.problems.items(), key=lambda item: not item[1].counted):
        groups = _by_cause(o for o in problem.outcomes if o.verdict != Verdict.FAILED)
        # An unexplained failure with the same verdict as a diagnosed one most likely has its cause.
        explained = {o.verdict for group in groups for o in group if o.diagnosis}
        chosen = [g for g in groups if g[0].diagnosis or g[0].verdict not in explained]
        chosen = chosen[:MOST_FAILURES]
        failures = []
        for group in chosen:
            failure = _failure(report, name, problem, group)
            if (failure.outcome.message, failure.outcome.line) not in seen:
                seen.add((failure.outcome.message, failure.outcome.line))
                failures.append(failure)  # A broken file breaks every problem alike.
        rest = [outcome for group in groups if group not in chosen for outcome in group]
        more = f"{name} also fails: {_listed(map(_name, rest))}. Mend the above first."
        remarks = list(_remarks(report, problem))
        yield ProblemFeedback(name, *_speed(name, problem), failures, more if rest else "", remarks)


def notes(report: Report, with_speed: bool) -> Iterator[str]:
    problems, machine = report.problems, report.environment
    yield from report.submission.notes
    # A kernel file that is graded by itself is no hand-in.
    if report.submission.pdf and len(report.submission.files) > 1 and report.awaiting_staff_points:
        yield f"assignment.pdf is {report.submission.pdf}."
    is_blank = all(problem.status == Status.NOT_ATTEMPTED for problem in problems.values())
    for name, problem in problems.items():
        if is_blank or problem.diagnosis:
            yield f"{name}: {problem.message}"
        alike: dict[str, list[Outcome]] = {}
        for outcome in [*problem.cases, *(problem.speed if with_speed else [])]:
            if outcome.message and not outcome.verdict.is_failure:
                line = f" ({report.submission.path}:{outcome.line})" if outcome.line else ""
                alike.setdefault(f"{outcome.message}{line} {outcome.hint}", []).append(outcome)
        for note, outcomes in alike.items():
            yield f"{name}, {_listed(map(_name, outcomes), most=3)}: {note.strip()}"
        if withheld := [case for case in problem.cases if case.verdict == Verdict.FAILED]:
            yield (
                f"{name}: {_counted(withheld, 'staff-only')} failed. Staff-only cases keep to the "
                "contract, and show nothing more. What does it allow that you have not tried?"
            )
        if with_speed and (estimate := _estimate(problem)):
            yield f"{name}: {estimate}"
    for flag in report.flags:
        line = f" ({report.submission.path}:{flag.line})" if flag.line else ""
        yield f"For staff to look at: {flag.message}{line}"
    automatic = [problem for problem in problems.values() if problem is not report.staff_marked]
    if report.max_score and any(p.full_marks_at is None and p.max_score for p in automatic):
        yield (
            f"The {machine.device} ({machine.architecture}) is not the `target` in grading.yaml, "
            "so times earn no points here, and the report is provisional."
        )
    yield f"{machine.device}, torch {machine.torch}, Triton {machine.triton}, seed {report.seed}"


def _estimate(problem: ProblemResult) -> str:
    """Estimate speed points in a student's copy of the grader, which has no Triton reference."""
    others, bar = [key for key in problem.baseline if key != "triton"], problem.full_marks_at
    unscored = (shape for shape in problem.speed if shape.ratio is None and shape.max_points)
    shapes = [shape for shape in unscored if shape.ratios.keys() >= {*others}]
    if not others or not shapes or bar is None:
        return ""
    ratios = [min(shape.ratios[key].median for key in others) for shape in shapes]
    points = [
        (s.max_points * min(r / bar, 1), s.max_points) for s, r in zip(shapes, ratios, strict=True)
    ]
    names = " and ".join(BASELINES[key] for key in others)
    return (
        f"an estimate for speed, against {names} alone, is {_out_of(points)}. The "
        "graded run also has a Triton reference, and takes the faster."
    )


def _points(points: float) -> str:
    return f"{round(points, 2):g}"


def _size(outcome: Outcome) -> str:
    return " × ".join(map(str, outcome.shape))


def _out_of(parts: Sequence[tuple[float | None, float]]) -> str:
    """Points that were not checked are None. If all are, a zero would read as points lost."""
    earned = [points for points, _ in parts if points is not None]
    most = sum(part[1] for part in parts)
    return f"{_points(sum(earned)) if earned else '?'}/{_points(most)}" if most else ""


def _number_of(count: float, noun: str) -> str:
    return f"{_points(count)} {noun}{'' if round(count, 2) == 1 else 's'}"


def _counted(outcomes: Sequence[Outcome], adjective: str) -> str:
    """Cases and timed shapes are counted apart, as they are in the summary."""
    cases = sum(isinstance(outcome, CaseResult) for outcome in outcomes)
    shapes = len(outcomes) - cases
    if not cases:
        return _number_of(shapes, f"{adjective} timed shape".strip())
    also = f" and {_number_of(shapes, 'timed shape')}" if shapes else ""
    return _number_of(cases, f"{adjective} case".strip()) + also


def _speed(name: str, problem: ProblemResult) -> tuple[Rows, list[int]]:
    if not any(shape.seconds for shape in problem.speed):
        return [], []
    rows = [[name, "", "µs", problem.speed[0].unit, "roofline", "theirs / yours", "points"]]
    student_rows = []
    for shape in problem.speed:
        points = "" if shape.points is None else _out_of([(shape.points, shape.max_points)])
        share = f"{shape.roofline_share:.0%}" if shape.roofline_share else ""
        labels = iter([_size(shape), shape.dtype])
        for key in (key for key in CONTENDERS if key in shape.seconds):
            cells = [f"{shape.seconds[key].median * 1e6:,.1f}", f"{shape.throughput[key]:,.0f}"]
            if ratio := shape.ratios.get(key):
                cells += ["", f"{ratio.median:.3f} ± {ratio.median * ratio.spread / 2:.3f}", ""]
            else:
                cells += [share, "", points]
            if key == "student":
                student_rows.append(len(rows))
            rows.append([next(labels, ""), CONTENDERS[key], *cells])
    return rows, student_rows


def _by_cause(outcomes: Iterable[Outcome]) -> list[list[Outcome]]:
    """Cases run from the plainest to the most unusual, so the first group matters most."""
    groups: dict[object, list[Outcome]] = {}
    for outcome in (outcome for outcome in outcomes if outcome.verdict.is_failure):
        # One mistake can show on several lines. Unexplained failures of one kind likely share one.
        groups.setdefault(outcome.diagnosis or (outcome.verdict, outcome.line), []).append(outcome)
    return list(groups.values())


def _oddness(problem: ProblemResult, outcome: Outcome) -> tuple[bool, int, int]:
    """A case's name reads as the cause, so the plainest is shown, and then the smallest. A single
    row or column hides where a result is wrong."""
    groups = [group.id for group in problem.groups]
    group = outcome.group if isinstance(outcome, CaseResult) else None
    place = groups.index(group) if group in groups else len(groups)
    return 1 in outcome.shape, max(place, PLAIN_GROUPS - 1), math.prod(outcome.shape)


def _failure(report: Report, name: str, problem: ProblemResult, group: list[Outcome]) -> Failure:
    shown = min(group, key=functools.partial(_oddness, problem))
    path, others = report.submission.path, [outcome for outcome in group if outcome is not shown]
    is_about_file = shown.verdict in ABOUT_THE_FILE or shown.diagnosis == "work_at_import"
    sentences = []
    if others:
        names = _listed(outcome.name for outcome in others if isinstance(outcome, CaseResult))
        sentences.append(f"{_counted(others, 'more')} like it{names and f': {names}'}.")
    verdicts = {g.id: {c.verdict for c in problem.cases if c.group == g.id} for g in problem.groups}
    if passing := [group for group, found in verdicts.items() if found == {Verdict.PASSED}]:
        sentences.append(f"These groups pass: {', '.join(passing)}.")
    return Failure(
        title=path if is_about_file else f"{name}  {_name(shown)}  {_size(shown)}  {shown.dtype}",
        verdict=shown.verdict.replace("_", " "),
        outcome=shown,
        place=_place(report, shown),
        hint=shown.hint and f"{'Likely cause' if shown.diagnosis else 'Hint'}: {shown.hint}",
        others="" if is_about_file else " ".join(sentences),
        again=_again(report, name, shown),
    )


def _remarks(report: Report, problem: ProblemResult) -> Iterator[tuple[str, str, str, int | None]]:
    """Each remark appears once. Advice on speed waits until the kernel is nearly right."""
    is_nearly_right = all(
        g.points + g.unmeasured_points > 0 or not g.max_points
        for g in problem.groups[:PLAIN_GROUPS]
    )
    firsts: dict[tuple[str, int | str], tuple[Outcome, Remark]] = {}
    for outcome in [*problem.cases, *(problem.speed if is_nearly_right else [])]:
        for remark in (remark for remark in outcome.remarks if remark.kind != "flag"):
            firsts.setdefault((remark.id, remark.line or remark.message), (outcome, remark))
    for outcome, remark in firsts.values():
        shape = f"At {_size(outcome)} in {outcome.dtype}, " if remark.kind == "advice" else ""
        yield remark.kind, shape + remark.message, _place(report, remark), remark.line


def _place(report: Report, record: Outcome | Remark) -> str:
    return f"{report.submission.path}:{record.line}   {record.source}" if record.line else ""


def _name(outcome: Outcome) -> str:
    return outcome.name if isinstance(outcome, CaseResult) else "timed shape"


def _listed(names: Iterable[str], most: int = 6) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (" and others" if len(distinct) > most else "")


def _again(report: Report, name: str, failure: Outcome) -> str:
    path = PurePath(report.submission.path)
    if name.startswith("exercise_"):
        return shlex.join(["autograder", "exercise", str(path), "--seed", str(report.seed)])
    if isinstance(failure, CaseResult) and failure.group == STAFF_GROUP:
        options = ["--only", name, "--reveal-staff-cases", "--seed", str(report.seed)]
        return shlex.join(["autograder", "grade", str(path), *options])
    check = "correctness_check.py"
    was_timed = isinstance(failure, SpeedResult) and report.environment.gpu
    if check in report.submission.files and not was_timed:
        command = ["python", str(path.with_name(check))]
    else:
        command = ["autograder", "grade", str(path)]
    case = ["--case", failure.id] if isinstance(failure, CaseResult) else []
    return shlex.join([*command, "--only", name, *case, "--seed", str(report.seed)])
