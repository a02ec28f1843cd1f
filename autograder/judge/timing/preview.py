"""What dry runs can tell of a timed shape: whether it would launch, and what may slow it."""

from dataclasses import dataclass, replace

import torch

from autograder.diagnosis import advice
from autograder.diagnosis.lost_remarks import LostRemarks
from autograder.judge.correctness.checker import CaseChecker
from autograder.judge.correctness.dry_run import DryRun, dry_run
from autograder.judge.workers.worker_set import WorkerSet
from autograder.problems.case import Case
from autograder.problems.problem import Problem
from autograder.report.verdict import Finding
from autograder.settings.config import TimedShape
from autograder.system.gpu_spec import GpuSpec
from autograder.wire.evidence import Evidence

# With no GPU, this long is spent on compiling every autotune configuration, on the first shape.
EVERY_CONFIGURATION_SECONDS = 3


@dataclass(frozen=True)
class Preview:
    case: Case
    compiled: DryRun
    # One dry run for each configuration tried.
    counted: list[Evidence]
    wants_advice: bool


def as_case(problem: Problem, timed: TimedShape) -> Case:
    return Case("speed", "timed", getattr(torch, timed.dtype), timed.shape, problem.plain)


def make(
    checker: CaseChecker, timed: TimedShape, workers: WorkerSet, wants_advice: bool
) -> Preview:
    plan, runner = checker.plan, checker.runner
    case = as_case(plan.problem, timed)
    compiled, counted = DryRun(), []
    if not checker.on_gpu:
        seconds = EVERY_CONFIGURATION_SECONDS if timed == plan.timed[0] else None
        fields = {"reads_code": wants_advice, "tuning_seconds": seconds}
        compiled = dry_run(runner, case, None, workers.compiler, **fields)
    for prefers_second in (False, True) if wants_advice else ():
        run = dry_run(runner, case, None, workers.sampler, prefers_second=prefers_second).evidence
        if run is None:
            return Preview(case, compiled, [], wants_advice)
        counted.append(run)
        if not any(launch.is_tuned for launch in run.launches):
            break
    return Preview(case, compiled, counted, wants_advice)


def with_advice(
    finding: Finding, checker: CaseChecker, previewed: Preview, code: Evidence | None, gpu: GpuSpec
) -> Finding:
    problem, case, counted = checker.plan.problem, previewed.case, previewed.counted
    code, first = code or Evidence(), counted[0] if counted else Evidence()
    remarks, lost = list(finding.remarks), LostRemarks()
    if previewed.wants_advice:
        with lost.guard("code_not_read"):
            remarks += advice.code_not_read(code, previewed.compiled.stopped_by)
    with lost.guard("advice from the machine code"):
        remarks += advice.from_code(problem, case.shape, code, first, gpu, checker.on_gpu)
    with lost.guard("advice from the counts of loads and programs"):
        remarks += advice.from_counts(problem, case.shape, case.dtype.itemsize, counted, gpu)
    return lost.added_to(replace(finding, remarks=tuple(remarks)))


def with_technique(
    finding: Finding, problem: Problem, timed: TimedShape, ratio: float | None, wanted: float
) -> Finding:
    remarks, lost = list(finding.remarks), LostRemarks()
    if ratio is not None:
        with lost.guard("technique"):
            remarks += advice.below_full_marks(problem, timed.shape, ratio, wanted)
    return lost.added_to(replace(finding, remarks=tuple(remarks)))
