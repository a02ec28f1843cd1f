"""Have one contender make a call or take a turn, and say whose fault a failure is."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from autograder.errors import GraderFault
from autograder.judge.correctness.case_runner import as_finding
from autograder.judge.correctness.compare import compare, input_changed
from autograder.judge.correctness.triton_rule import apply_triton_rule
from autograder.judge.layout import BufferLayout
from autograder.judge.timing.inputs import CopiedInputs, SlidingInputs
from autograder.judge.timing.samples import SampleArea, Samples
from autograder.judge.timing.turns import Turn, TurnPlan
from autograder.judge.workers.worker import Worker
from autograder.problems.case import SubmissionFailed
from autograder.problems.problem import Problem
from autograder.report.verdict import Finding, Reason, Remark, Verdict
from autograder.settings.config import Limits, TimedShape, Timing
from autograder.system.device import Gpu
from autograder.wire import channel
from autograder.wire.buffers import Buffer
from autograder.wire.messages import Call, Failed, Returned, Target, TurnOrder

STUDENT, PYTORCH, OWN_CUDA = "student", "pytorch", "own_cuda"
# The first call of the CUDA reference may have to build it.
BUILD_SECONDS = 900
# Work that is on the GPU after the submission's turn is waited for, for a time in this range. It is
# random, so that another process's work cannot keep ending just as the wait does.
LINGER_SECONDS = (3, 9)


class GpuStayedBusy(Exception):
    """Work went on running on the GPU after the submission had been stopped."""


class NotCaptured(Exception):
    """This contender's calls cannot be a CUDA graph, so the shape must start again without one."""

    def __init__(self, name: str) -> None:
        self.name = name


class NeedsTheWatch(Exception):
    """The submission's launches alone did not clear it, so the shape must start again."""


class ReferenceOutOfMemory(GraderFault):
    pass


@dataclass(frozen=True)
class TimingJob:
    problem: Problem
    timed: TimedShape
    contenders: dict[str, Target]
    timing: Timing
    # A sweep's times are only shown. Its calls are not watched or sampled, and need no graph.
    is_sweep: bool = False

    def to_capture(self, gpu: Gpu) -> frozenset[str]:
        """The contenders whose turns should be CUDA graphs."""
        return frozenset(self.contenders if gpu.runs_machine_code and not self.is_sweep else ())


@dataclass
class Contenders:
    job: TimingJob
    limits: Limits
    gpu: Gpu
    student: Worker
    # This one runs every contender but the student.
    others: Worker
    layout: BufferLayout
    buffer: Buffer
    inputs: SlidingInputs | CopiedInputs
    samples: SampleArea
    # The contenders whose turns are CUDA graphs.
    captured: frozenset[str]
    # Only the launches of the submission's turns are audited, so the watch costs it no time.
    spares_the_watch: bool
    flags: list[Remark] = field(default_factory=list)
    _prepared: dict[str, Call] = field(default_factory=dict)

    def call(self, name: str, is_compared: bool, **fields: Any) -> Returned | Failed:
        """Makes one call that is not timed. Raises on any failure but a missing nvcc."""
        call = self._request(name, 1, keeps_results=is_compared, **fields)
        reply = self._worker(name).call(call)
        if not isinstance(reply, Failed):
            return self._checked(name, call, reply)
        if self._is_reference(name) and reply.reason == Reason.NO_NVCC:
            return reply
        raise self._failure(name, reply)

    def most_calls(self) -> int:
        """A turn's operands travel in one message, which also needs room for its other fields."""
        (operands,) = self.inputs.take(1, self.buffer)
        return channel.MOST_BYTES * 3 // 4 // len(operands.model_dump_json()) - 1

    def prepare(self, name: str, plan: TurnPlan, seed: int, is_compared: bool) -> None:
        """With `is_compared`, all of the last call's results are checked."""
        order = TurnOrder(head_start_seconds=plan.head_start)
        if not self.job.is_sweep:
            order = TurnOrder(
                as_graph=name in self.captured, samples=[*self.samples.places.values()]
            )
        fields = {"turn": order, "sampling_seed": seed, "is_watched": not self.job.is_sweep}
        if name == STUDENT and self.spares_the_watch:
            fields |= {"is_watched": False, "may_launch": "harmless"}
        call = self._request(name, plan.calls, keeps_results=is_compared, **fields)
        self._prepared[name] = call
        if failed := self._worker(name).prepare_turn(call):
            raise self._failure(name, failed)
        self._stop(name)

    def take_turn(self, name: str) -> tuple[Turn, Samples]:
        call, worker = self._prepared.pop(name), self._worker(name)
        self.samples.wipe(self.buffer)
        shared = self.samples.contents(self.buffer)
        copy = shared.clone()
        self.gpu.synchronize()
        # The clock stops only once the samples are here, so an early reply gains nothing.
        began = time.perf_counter()
        failed = worker.run_turn()
        copy.copy_(shared)
        self.gpu.synchronize()
        whole_seconds = time.perf_counter() - began
        reply = failed or worker.end_turn()
        if isinstance(reply, Failed):
            raise self._failure(name, reply)
        if reply.per_call is None:
            raise self.error(name, Finding(Verdict.CRASH, "The worker reported no time."))
        if call.may_launch and not reply.per_call.hears_every_launch:
            raise NeedsTheWatch
        self._checked(name, call, reply)
        calls = len(call.operands)
        samples = self.samples.read(copy, call.sampling_seed, calls)
        return Turn(calls, reply.per_call, whole_seconds), samples

    def error(self, name: str, finding: Finding) -> Exception:
        if name == STUDENT:
            return SubmissionFailed(finding)
        if name == OWN_CUDA:
            message = f"Your CUDA kernel failed. {finding.message}"
            return SubmissionFailed(Finding(finding.verdict, message))
        return GraderFault(f"The {name} reference failed: {finding.message}\n{finding.output}")

    def _request(self, name: str, calls: int, keeps_results: bool, **fields: Any) -> Call:
        if keeps_results:
            self.layout.wipe_results(self.buffer)
        return self.layout.call(
            self.job.contenders[name],
            self.inputs.take(calls, self.buffer),
            BUILD_SECONDS if self._is_reference(name) else self.limits.case_seconds,
            keeps_results=keeps_results,
            tuning_seconds=self.limits.tuning_seconds,
            **fields | ({} if name == STUDENT else {"is_watched": False}),
        )

    def _checked(self, name: str, call: Call, reply: Returned) -> Returned:
        self._stop(name)
        problem, finding = self.job.problem, Finding(Verdict.PASSED)
        if call.keeps_results:
            inputs = self.inputs.of_call(len(call.operands) - 1)
            finding = compare(problem, self.layout, self.buffer, inputs, reply)
        may_write = call.keeps_results or name == STUDENT
        if may_write and (changed := self.inputs.first_changed(self.buffer)):
            finding = input_changed(changed)
        finding = apply_triton_rule(problem, finding, reply.violations)
        if finding.verdict != Verdict.PASSED:
            raise self.error(name, replace(finding, output=self._worker(name).printed))
        self.flags += finding.remarks
        return reply

    def _stop(self, name: str) -> None:
        """The submission's threads must not run in another's turn. The references are stopped too,
        so that the judge's clock sees every worker take as long to wake."""
        self._worker(name).pause()
        if name == STUDENT and outlasts(self.gpu.is_busy, random.uniform(*LINGER_SECONDS)):
            raise GpuStayedBusy

    def _failure(self, name: str, failed: Failed) -> Exception:
        if failed.reason == Reason.NOT_CAPTURED and name in self.captured:
            return NotCaptured(name)
        if name != STUDENT and failed.reason == Reason.OUT_OF_MEMORY:
            return ReferenceOutOfMemory(f"The {name} reference ran out of GPU memory.")
        return self.error(name, as_finding(failed, self._worker(name).printed))

    def _is_reference(self, name: str) -> bool:
        return self.job.problem.is_course_problem and name not in (STUDENT, OWN_CUDA)

    def _worker(self, name: str) -> Worker:
        return self.student if name == STUDENT else self.others


def outlasts(condition: Callable[[], bool], seconds: float) -> bool:
    """Waits for `condition` to become false. Returns True if it still held after `seconds`."""
    deadline, pause = time.monotonic() + seconds, 0.005
    while condition():
        if time.monotonic() > deadline:
            return True
        time.sleep(pause)
        pause = min(2 * pause, max(seconds / 100, 0.005), 1)
    return False
