"""One grading, from a submission and a configuration to a report."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch

import autograder
from autograder.confinement.terms import Isolation, Level
from autograder.diagnosis import review
from autograder.fingerprint import grader_hash
from autograder.judge import machine
from autograder.judge.plan import ProblemPlan, make_plan
from autograder.judge.schedule import Judge
from autograder.judge.seat import Workshop
from autograder.judge.timing import Measurement
from autograder.own_case import OwnCase
from autograder.problems.case import dtype_name
from autograder.report import scoring
from autograder.report.schema import (
    CaseResult,
    Graded,
    Outcome,
    Remark,
    Report,
    SettingsHashes,
    SpeedResult,
)
from autograder.submission import Submission
from autograder.suite.plugin import OnProgress
from autograder.suite.run import run_suite
from autograder.verdict import Finding

UNCONFINED = Isolation(level=Level.NONE, reason="Confinement was not asked for.")


def grade(
    submission: Submission,
    workshop: Workshop,
    *,
    device: str,
    seed: int,
    only: str | None,
    timing: bool,
    own_cases: Sequence[OwnCase],
    on_progress: OnProgress,
) -> Report:
    config = workshop.config
    torch.set_num_threads(1)  # The workers have the cores.
    plans = make_plan(config, seed, device == "cuda", only, own_cases)
    with Judge(workshop, plans, seed, device, timing) as judge:
        outcomes = run_suite(judge, plans, workshop.scratch, on_progress)

    environment = machine.environment(device)
    results = {plan.id: _results(plan, outcomes[plan.id], submission) for plan in plans}
    return Report(
        **vars(scoring.score(results, config, environment)),
        seed=seed,
        only=only,
        created_at=datetime.now(UTC).replace(microsecond=0),
        grader_version=autograder.__version__,
        grader_hash=grader_hash(),
        environment=environment,
        submission=Graded(
            path=_shown(submission.path),
            files=submission.hashes,
            commit=submission.commit,
            notes=list(submission.notes),
            pdf=submission.pdf,
        ),
        isolation=workshop.isolation or UNCONFINED,
        flags=_flags(results, submission),
        settings=SettingsHashes(measuring=config.measuring_hash(), scoring=config.scoring_hash()),
        rubric=list(config.rubric),
    )


def _results(
    plan: ProblemPlan, outcomes: dict[str, Measurement], submission: Submission
) -> scoring.ProblemOutcomes:
    def evidence(finding: Finding, shape: tuple[int, ...]) -> dict[str, Any]:
        fields: dict[str, Any] = asdict(finding) | {"shape": finding.shape or shape}
        for record in (fields, *fields["remarks"]):
            record["source"] = submission.line(record["line"])
        return fields

    cases = [
        CaseResult(
            id=case.id,
            group=case.group,
            name=case.name,
            dtype=dtype_name(case.dtype),
            **evidence(outcomes[case.id].finding, case.shape),
        )
        for case in plan.cases
    ]
    speed = [
        SpeedResult(
            id=timed.id,
            dtype=timed.dtype,
            unit=plan.problem.unit,
            bytes=plan.problem.bytes_moved(timed.shape, getattr(torch, timed.dtype).itemsize),
            flops=plan.problem.flops(timed.shape),
            rounds=outcomes[timed.id].rounds,
            roofline_seconds=outcomes[timed.id].roofline_seconds,
            **evidence(outcomes[timed.id].finding, timed.shape),
        )
        for timed in plan.timed
    ]
    return cases, speed


def _flags(results: dict[str, scoring.ProblemOutcomes], submission: Submission) -> list[Remark]:
    outcomes: list[Outcome] = [o for cases, speed in results.values() for o in (*cases, *speed)]
    flags = [remark for o in outcomes for remark in o.remarks if remark.kind == "flag"]
    for flag in review.flags(submission.source):
        flags.append(Remark(**asdict(flag), source=submission.line(flag.line)))
    return list({(flag.id, flag.line): flag for flag in reversed(flags)}.values())[::-1]


def _shown(path: Path) -> str:
    whole = path.absolute()
    shown = whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole
    return str(shown).encode(errors="replace").decode()
