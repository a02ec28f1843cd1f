"""Time a range of sizes for `bench`: the submission, one CUDA kernel and PyTorch. No points."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from autograder.judge.plan import ProblemPlan
from autograder.judge.timing.contenders import OWN_CUDA, STUDENT, TimingJob
from autograder.judge.timing.timer import Measurement, Timer
from autograder.problems.case import SubmissionFailed
from autograder.problems.problem import Problem
from autograder.report.verdict import Finding, Verdict
from autograder.settings.config import DtypeName, TimedShape, Timing
from autograder.settings.scope import OwnCuda

TIMING = Timing(rounds=5, round_ms=4)
SweepPoint = tuple[TimingJob, Measurement]


def shapes(problem: Problem, dtype: DtypeName) -> list[TimedShape]:
    return [TimedShape.model_construct(shape=shape, dtype=dtype) for shape in problem.sweep]


def measure(timer: Timer, plan: ProblemPlan, own: OwnCuda | None) -> Iterator[SweepPoint]:
    problem, contenders, gpu = plan.problem, timer.contenders(plan), timer.gpu
    contenders.pop("triton", None)  # Students do not have that reference.
    dtype = problem.sweep_dtype
    if own and problem.name in own.dtypes:
        problem, dtype = problem.forward_only(), own.dtypes[problem.name]
        contenders.pop("cuda", None)
        launcher = {"library": str(own.library), "function": problem.name}
        contenders = {OWN_CUDA: contenders[STUDENT].model_copy(update=launcher)} | contenders
    for timed in shapes(problem, dtype):
        job = TimingJob(problem, timed, contenders, TIMING, is_sweep=True)
        try:
            measured = timer.measure(job, is_for_points=False)
        except SubmissionFailed as error:
            measured = Measurement(error.finding)
        except Exception as fault:  # The grade is already made, and must not be lost with this.
            cause = str(fault).partition("\n")[0]
            measured = Measurement(Finding(Verdict.SKIPPED, f"Not timed. {cause}"))
        # The timed shapes have given the same flags, on lines that do count.
        finding = replace(measured.finding, remarks=())
        peaks = gpu.bytes_per_second(), gpu.flops_per_second(getattr(torch, dtype))
        yield job, replace(measured, finding=finding, peaks=peaks)
