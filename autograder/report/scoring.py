"""Points, as a pure function of outcomes and configuration."""

import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from autograder.errors import UsageError
from autograder.report import schema
from autograder.report.schema import (
    OWN_OP,
    CaseResult,
    ProblemResult,
    Report,
    Role,
    SpeedResult,
    Status,
)
from autograder.report.verdict import Verdict
from autograder.settings.config import REFERENCES, Config, ProblemSettings

UNSCORED = ("message", "diagnosis", "sweep", "title", "function")
ProblemOutcomes = tuple[Sequence[CaseResult], Sequence[SpeedResult]]


@dataclass(frozen=True)
class Scores:
    score: float
    max_score: float
    bonus_points: float
    required_problems: int
    unmeasured_points: float
    awaiting_staff_points: float
    provisional: bool
    problems: dict[str, ProblemResult]


def score(
    outcomes: Mapping[str, ProblemOutcomes], config: Config, machine: schema.Environment
) -> Scores:
    problems = {
        name: _score_problem(results, config.problems[name], _full_marks_at(config, name, machine))
        for name, results in outcomes.items()
        if name != OWN_OP
    }
    attempted = [name for name, p in problems.items() if p.status != Status.NOT_ATTEMPTED]
    attempted.sort(key=lambda n: (-problems[n].score, problems[n].status != Status.PASSED))
    chosen = [name for name in attempted if name in config.electives][: config.choices]
    for name in {*config.named, *chosen} & {*attempted}:
        problems[name] = problems[name].model_copy(update={"counted": True})

    scores = {name: problem.score for name, problem in problems.items()}
    earned = _total(scores, config)
    possible = {name: p.score + p.unmeasured_points for name, p in problems.items()}
    possible |= _left_out(outcomes.keys(), config)
    unmeasured = _rounded(_total(possible, config) - earned)
    is_another_gpu = any(p.full_marks_at is None and p.max_score for p in problems.values())
    staff = sum(item.points for item in config.rubric)
    if OWN_OP in outcomes:
        problems[OWN_OP] = _own_op(outcomes[OWN_OP][0], config)
        at_most = with_own_op(possible, problems[OWN_OP].max_score, config)
        staff = _rounded(staff + at_most - earned - unmeasured)
    return Scores(
        score=earned,
        max_score=max_score(config),
        bonus_points=_rounded(_bonus(scores, config)),
        required_problems=config.required_problems,
        unmeasured_points=unmeasured,
        awaiting_staff_points=staff,
        provisional=unmeasured > 0 or not machine.gpu or is_another_gpu,
        problems=problems,
    )


def with_own_op(scores: Mapping[str, float], mark: float, config: Config) -> float:
    """The automatic score, once staff have marked the student's own operation."""
    return _total({**scores, OWN_OP: mark}, config)


def rescored(report: Report, config: Config) -> Report:
    """The same outcomes under other points. A problem that has been withdrawn is left out."""
    kept = {n: p for n, p in report.problems.items() if n in (*config.problems, OWN_OP)}
    for name in kept.keys() - {OWN_OP}:
        wanted, stored = set(config.problems[name].groups), {g.id for g in kept[name].groups}
        if wanted != stored:
            raise UsageError(
                f"problems.{name}.groups in grading.yaml and in a stored report differ in "
                f"{', '.join(sorted(wanted ^ stored))}. Mend the file, or grade again."
            )
    scores = score({n: (p.cases, p.speed) for n, p in kept.items()}, config, report.environment)
    problems = {
        name: problem.model_copy(update={key: getattr(kept[name], key) for key in UNSCORED})
        for name, problem in scores.problems.items()
    }
    settings = report.settings.model_copy(update={"scoring": config.scoring_hash()})
    others = {"problems": problems, "settings": settings, "rubric": list(config.rubric)}
    return report.model_copy(update=vars(scores) | others)


def max_score(config: Config) -> float:
    """A bonus comes on top of this."""
    most = {name: config.problems[name].max_score for name in config.named + config.electives}
    automatic = _total(most, config)
    return _rounded(automatic + sum(item.points for item in config.rubric))


def max_bonus(config: Config) -> float:
    return sum(config.problems[name].max_score for name in config.challenges)


def uneven_totals(config: Config) -> str:
    """A warning, if a student's choice of problems can put full marks out of reach."""
    most = {name: config.problems[name].max_score for name in config.named + config.electives}
    poorest = sorted(config.electives, key=most.__getitem__)[: config.choices]
    cap = _total({name: most[name] for name in config.named + poorest}, config)
    if cap == (best := _total(most, config)):
        return ""
    totals = ", ".join(f"{name} {most[name]:g}" for name in config.electives)
    return (
        f"The problems' totals differ: {totals}. A student who chooses {' and '.join(poorest)} can "
        f"earn at most {cap:g} of the {best:g} automatic points."
    )


def _total(points: Mapping[str, float], config: Config) -> float:
    """The mean of the problems that are required by name and the best others, plus any bonus."""
    named = [points.get(name, 0) for name in config.named]
    others = sorted((points.get(name, 0) for name in (*config.electives, OWN_OP)), reverse=True)
    mean = sum(named + others[: config.choices]) / config.required_problems
    return _rounded(mean + _bonus(points, config))


def _bonus(points: Mapping[str, float], config: Config) -> float:
    return sum(points.get(name, 0) for name in config.challenges)


def _left_out(graded: Collection[str], config: Config) -> dict[str, float]:
    """Problems that --only left out matter only where the score needs more than it let in."""
    most = {name: s.max_score for name, s in config.problems.items() if name not in graded}
    others = sorted((name for name in config.electives if name in most), key=lambda n: -most[n])
    wanted = config.choices - sum(name in graded for name in (*config.electives, OWN_OP))
    return {name: most[name] for name in config.named + others[: max(wanted, 0)] if name in most}


def _full_marks_at(config: Config, problem: str, machine: schema.Environment) -> float | None:
    speed = config.problems[problem].speed
    if machine.is_another_gpu(config, problem):
        return None
    return speed.ratio_for(machine.device) or speed.full_marks_at


def _score_problem(
    outcomes: ProblemOutcomes, settings: ProblemSettings, threshold: float | None
) -> ProblemResult:
    cases, speed = outcomes
    status, message, diagnosis = _status(cases), "", None
    if status == Status.NOT_ATTEMPTED:
        if cases:
            message, diagnosis = f"{cases[0].message} {cases[0].hint}".strip(), cases[0].diagnosis
        cases, speed = [], []
    groups = [
        _score_group(group, points, [case for case in cases if case.group == group])
        for group, points in settings.groups.items()
    ]
    baseline = settings.speed.baseline
    shapes = [
        _score_shape(s, settings.speed.points / len(speed), threshold, baseline) for s in speed
    ]
    earned = sum(g.points for g in groups) + sum(s.points or 0 for s in shapes)
    unmeasured = sum(g.unmeasured_points for g in groups)
    unmeasured += sum(s.max_points for s in shapes if s.points is None)
    return ProblemResult(
        status=status,
        counted=False,
        role=_role(settings),
        baseline=baseline,
        score=_rounded(earned),
        max_score=settings.max_score,
        unmeasured_points=_rounded(unmeasured),
        message=message,
        diagnosis=diagnosis,
        full_marks_at=threshold,
        groups=groups,
        cases=list(cases),
        speed=shapes,
    )


def _role(settings: ProblemSettings) -> Role:
    if settings.challenge:
        return Role.CHALLENGE
    return Role.REQUIRED if settings.required else Role.ELECTIVE


def _own_op(cases: Sequence[CaseResult], config: Config) -> ProblemResult:
    """The student wrote its oracle, so passing proves too little to earn points by itself."""
    status = _status(cases)
    return ProblemResult(
        status=status,
        counted=False,
        score=0,
        max_score=0 if status == Status.NOT_ATTEMPTED else config.own_op_points,
        unmeasured_points=0,
        full_marks_at=None,
        groups=[],
        cases=list(cases),
        speed=[],
    )


def _status(cases: Sequence[CaseResult]) -> Status:
    verdicts = {case.verdict for case in cases}
    if verdicts <= {Verdict.NOT_IMPLEMENTED}:
        return Status.NOT_ATTEMPTED
    if any(verdict.is_failure for verdict in verdicts):
        return Status.FAILED
    return Status.PASSED if Verdict.PASSED in verdicts else Status.UNCHECKED


def _score_group(group: str, points: float, cases: list[CaseResult]) -> schema.GroupScore:
    def share(verdict: Verdict) -> float:
        return points * sum(case.verdict == verdict for case in cases) / max(len(cases), 1)

    return schema.GroupScore(
        id=group,
        points=share(Verdict.PASSED),
        max_points=points,
        unmeasured_points=share(Verdict.SKIPPED),
    )


def estimated(result: SpeedResult) -> SpeedResult:
    """Work out the times and ratios of a shape that earns no points."""
    return _score_shape(result, 0, None, REFERENCES)


def _score_shape(
    result: SpeedResult, max_points: float, threshold: float | None, baseline: Sequence[str]
) -> SpeedResult:
    rounds = result.rounds
    seconds = {name: _estimate(times) for name, times in rounds.items()}
    work = result.bytes / 1e9 if result.unit == "GB/s" else result.flops / 1e12
    ratios = {
        name: paired_ratio(times, rounds["student"])
        for name, times in rounds.items()
        if name != "student"
    }
    ratio, points = None, 0.0 if result.verdict.is_failure else None
    if result.verdict == Verdict.PASSED and (ratio := ratio_to_baseline(rounds, baseline)):
        points = max_points * min(ratio / threshold, 1) if threshold else None
    least, student = result.roofline_seconds, seconds.get("student")
    return result.model_copy(
        update={
            "seconds": seconds,
            "roofline_share": least / student.median if least and student else None,
            "throughput": {name: work / time.median for name, time in seconds.items()},
            "ratios": ratios,
            "ratio": ratio,
            "points": points,
            "max_points": max_points,
        }
    )


def ratio_to_baseline(
    rounds: Mapping[str, Sequence[float]], baseline: Sequence[str]
) -> float | None:
    """Against only a part of the baseline, the bar would be lower than other students'."""
    if not all(name in rounds for name in ("student", *baseline)):
        return None
    return min(paired_ratio(rounds[name], rounds["student"]).median for name in baseline)


def paired_ratio(times: Sequence[float], others: Sequence[float]) -> schema.Estimate:
    """Round by round, so that drift which both share cancels."""
    return _estimate([one / other for one, other in zip(times, others, strict=True)])


def _estimate(values: list[float]) -> schema.Estimate:
    low, median, high = statistics.quantiles(values, n=4, method="inclusive")
    return schema.Estimate(median=median, spread=(high - low) / median)


def _rounded(points: float) -> float:
    return round(points, 2) + 0.0  # Adding zero turns -0.0 into 0.0.
