"""Time a shape until the measurement can be trusted, or give no grade."""

import contextlib
import itertools
import random
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import torch

from autograder.errors import GraderFault
from autograder.judge.layout import BufferLayout
from autograder.judge.plan import ProblemPlan
from autograder.judge.timing import turns
from autograder.judge.timing.comparison import TimedComparison
from autograder.judge.timing.contenders import (
    PYTORCH,
    STUDENT,
    Contenders,
    GpuStayedBusy,
    NeedsTheWatch,
    NotCaptured,
    ReferenceOutOfMemory,
    TimingJob,
    outlasts,
)
from autograder.judge.timing.inputs import CopiedInputs, SlidingInputs
from autograder.judge.timing.samples import SampleArea
from autograder.judge.workers.worker import Worker, WorkerSetup
from autograder.judge.workers.worker_set import close_all
from autograder.problems.case import SubmissionFailed
from autograder.problems.draw import Draw, stream_seed
from autograder.problems.problem import Problem
from autograder.report.verdict import Finding, Reason, Remark, Verdict
from autograder.settings.config import REFERENCES, TimedShape
from autograder.settings.problem_folders import DEFINITION, REFERENCE_FILES
from autograder.system import cache
from autograder.system.device import Gpu
from autograder.wire import buffers
from autograder.wire.evidence import Evidence
from autograder.wire.messages import Mode, Target

# A GPU that is still throttled after this long will stay so. It is timed, unless it is too noisy.
COOLING_SECONDS = 15
# Another process could fall quiet just as the submission is ended, but not this many times running.
MOST_BUSY_ATTEMPTS = 3
LEFT_RUNNING = "It left work running on the GPU, which would have slowed the references."
TOOK_THE_MEMORY = "It kept so much of the GPU's memory that the references could not run."


class NoRoom(Exception):
    """The GPU has too little free memory for a shape."""


@dataclass(frozen=True)
class Measurement:
    finding: Finding
    # Seconds for one call, in each round, by contender.
    rounds: dict[str, list[float]] = field(default_factory=dict)
    roofline_seconds: float | None = None
    # The GPU's measured bytes and operations a second. Only a sweep has them.
    peaks: tuple[float, float] | None = None


class Timer:
    def __init__(self, setup: WorkerSetup, gpu: Gpu, seed: int) -> None:
        self._config, self.gpu, self._seed = setup.config, gpu, seed
        # The submission gets a worker of its own here, which no correctness case has touched.
        self.student = Worker(setup, Mode.GPU, is_timed=True)
        self.references = Worker(setup, Mode.GPU, cache.folder("triton"), is_timed=True)
        # The references' worker is not confined, so it must not run a submission's PyTorch version.
        self._own_pytorch = Worker(setup, Mode.GPU, is_timed=True)
        # Describes the submission's machine code on the shape that was last timed.
        self.compiled: Evidence | None = None

    def close(self) -> None:
        """The workers start again if they are needed."""
        close_all(self.student, self.references, self._own_pytorch)

    def contenders(self, plan: ProblemPlan) -> dict[str, Target]:
        student, pytorch = plan.problem.targets()
        if plan.problem.is_course_problem and (
            own := self._config.folders.find(plan.id, DEFINITION)
        ):
            pytorch = pytorch.model_copy(update={"folder": str(own.folder)})
        references: dict[str, Target] = {
            language: found for language in REFERENCES if (found := self._reference(plan, language))
        }
        return references | {PYTORCH: pytorch, STUDENT: student}

    def _reference(self, plan: ProblemPlan, language: str) -> Target | None:
        """It is in the problem's folder, or else in that language's package."""
        name = plan.problem.name
        if file := self._config.folders.find(plan.id, REFERENCE_FILES[language]):
            return Target(
                module=file.module, function=f"{language}_{name}", folder=str(file.folder)
            )
        found = self.gpu.reference(language, plan.id, name)
        return Target(module=found[0], function=found[1]) if found else None

    def rehearse(self, job: TimingJob) -> None:
        """Loads the kernels that `measure` will need, while others may be using the GPU. It keeps
        no time, and runs none of the submission's code. `measure` meets any fault again."""
        if not job.problem.is_course_problem:
            return
        with (
            contextlib.suppress(GraderFault, NotCaptured, NoRoom, torch.OutOfMemoryError),
            self._comparison(job, -1, job.to_capture(self.gpu), spares_the_watch=False) as compared,
        ):
            compared.rehearse_references()
        self.gpu.forget_speeds()

    def measure(self, job: TimingJob, is_for_points: bool) -> Measurement:
        """A time that earns no points is not waited for, and cannot cost the grade."""
        gpu, timing, self.compiled = self.gpu, job.timing, None
        patience = timing.patience_seconds if is_for_points else 1
        deadline, busy_attempts = None, 0
        for attempt in itertools.count():
            self.student.pause()
            outlasts(gpu.is_throttled, min(patience, COOLING_SECONDS))
            trouble = "Another process is using the GPU."
            if outlasts(gpu.is_busy, patience):
                break
            try:
                measured = self._attempt_each_way(job, attempt)
            except GpuStayedBusy:
                self.student.close()
                busy_attempts = 0 if gpu.is_busy() else busy_attempts + 1
                if busy_attempts == MOST_BUSY_ATTEMPTS:
                    flag = Remark("flag", "left_running", LEFT_RUNNING)
                    return Measurement(Finding(Verdict.UNFAIR_TIME, LEFT_RUNNING, remarks=(flag,)))
            else:
                noise = turns.noise({n: t for n, t in measured.rounds.items() if n != STUDENT})
                if noise <= timing.most_noise or not is_for_points:
                    return measured
                trouble = (
                    f"The references' times vary by {noise:.1%} against each other, and "
                    f"timing.most_noise allows {timing.most_noise:.1%}."
                )
            deadline = deadline or time.monotonic() + patience
            if time.monotonic() > deadline:
                break
        if is_for_points:
            raise GraderFault(f"{trouble} That did not end within {patience:g} s.")
        return Measurement(Finding(Verdict.SKIPPED, f"Not timed. {trouble}"))

    def _attempt_each_way(self, job: TimingJob, attempt: int) -> Measurement:
        """Every contender is captured as a CUDA graph, until it has shown that it cannot be. The
        submission's Python is then timed, so it is spared the watch unless that leaves a doubt."""
        captured = job.to_capture(self.gpu)
        can_spare = STUDENT in captured
        while True:
            try:
                return self._attempt(job, attempt, captured, can_spare and STUDENT not in captured)
            except NotCaptured as refusal:
                captured -= {refusal.name}
            except NeedsTheWatch:
                can_spare = False
            except NoRoom as why:
                return Measurement(Finding(Verdict.SKIPPED, str(why), reason=Reason.OUT_OF_MEMORY))

    def _attempt(
        self, job: TimingJob, attempt: int, captured: frozenset[str], spares_the_watch: bool
    ) -> Measurement:
        with self._comparison(job, attempt, captured, spares_the_watch) as compared:
            try:
                finding, rounds = compared.run()
            except SubmissionFailed as failure:
                self.student.close()  # It may be in the middle of a turn.
                if compared.has_stale_answers and failure.finding.verdict != Verdict.NOT_TRITON:
                    raise NotCaptured(STUDENT) from failure
                if spares_the_watch:
                    raise NeedsTheWatch from failure
                return Measurement(replace(failure.finding, shape=None))
            except ReferenceOutOfMemory:
                free = self.gpu.release_memory()
                self.student.close()
                if self.gpu.release_memory() - free < 2 * compared.contenders.layout.size:
                    raise
                return Measurement(Finding(Verdict.UNFAIR_TIME, TOOK_THE_MEMORY))
        self.compiled = compared.compiled
        # A reference that beats the roofline has shown that the GPU can go that fast.
        trusted = [statistics.median(times) for name, times in rounds.items() if name != STUDENT]
        return Measurement(finding, rounds, min(compared.roofline_seconds, *trusted) or None)

    @contextlib.contextmanager
    def _comparison(
        self, job: TimingJob, attempt: int, captured: frozenset[str], spares_the_watch: bool
    ) -> Iterator[TimedComparison]:
        gpu, problem, timed = self.gpu, job.problem, job.timed
        shape, dtype = timed.shape, getattr(torch, timed.dtype)
        seed = stream_seed(self._seed, problem.name, timed.id, attempt)
        draw = Draw(seed, dtype, gpu.tensor_device)
        layout = BufferLayout(problem.signature(shape, dtype, draw.device, problem.differentiable))
        samples = SampleArea(layout)
        # An operation that the student declared need not read all of its inputs, so has no floor.
        least = self._roofline_seconds(problem, timed) if problem.is_course_problem else 0
        inputs: SlidingInputs | CopiedInputs
        if problem.is_course_problem:
            calls = 1 if job.is_sweep else turns.calls_in_turn(least, job.timing.round_ms)
            inputs = SlidingInputs(problem, layout, draw, calls, gpu.l2_bytes)
            others = self.references
        else:
            inputs = CopiedInputs(layout, problem.plain(draw, shape), gpu.l2_bytes)
            others = self._own_pytorch
        # Both workers hold a set of results, so this needs more room than a case does.
        if gpu.why_no_room(layout.size * 3 // 2):
            self.student.close()  # It may have kept what it used on another shape.
            if why := gpu.why_no_room(layout.size * 3 // 2):
                raise NoRoom(why)
        with (
            buffers.allocate(layout.size, draw.device) as buffer,
            self.student.sharing(buffer),
            others.sharing(buffer),
        ):
            contenders = Contenders(
                job,
                self._config.limits,
                gpu,
                self.student,
                others,
                layout,
                buffer,
                inputs,
                samples,
                captured,
                spares_the_watch,
            )
            yield TimedComparison(contenders, least, random.Random(seed))

    def _roofline_seconds(self, problem: Problem, timed: TimedShape) -> float:
        """The least time that the shape can take, at the speeds that this GPU is seen to reach."""
        dtype = getattr(torch, timed.dtype)
        memory = problem.bytes_moved(timed.shape, dtype.itemsize) / self.gpu.bytes_per_second()
        if problem.unit != "TFLOP/s":
            return memory
        return max(memory, problem.flops(timed.shape) / self.gpu.flops_per_second(dtype))
