"""Run one case in one worker, on real values, and decide its verdict."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np
import torch

from autograder.diagnosis.files import AT_IMPORT
from autograder.judge.correctness.compare import compare, input_changed
from autograder.judge.correctness.triton_rule import apply_triton_rule
from autograder.judge.layout import GAP_FILL, BufferLayout, as_separate, first_changed, write_inputs
from autograder.judge.workers.worker import Worker
from autograder.problems.case import BF16, FP16, FP32, Case, Inputs, SubmissionFailed
from autograder.problems.draw import Draw, stream_seed
from autograder.problems.inquiry import UNCHANGED, Trial
from autograder.problems.problem import Problem
from autograder.report.verdict import Finding, Reason, Verdict
from autograder.wire import buffers, tape
from autograder.wire.evidence import Experiment
from autograder.wire.messages import Failed, TapePlace
from autograder.wire.tape import Tape

# Failures that the case's own hint may explain. The others have a cause of their own.
EXPLAINED_BY_CASE = {Verdict.WRONG_ANSWER, Verdict.OUT_OF_BOUNDS, Verdict.RUNTIME_ERROR}
# A tool that Triton runs only prints the system's words for a full disk.
FULL_DISK = re.compile("No space left on device|Disk quota exceeded")
# This is prime, so that the rows which are compared fall on every place in a block of rows.
ROWS_APART = 31


def as_finding(failed: Failed, printed: str) -> Finding:
    reason = Reason.DISK_FULL if FULL_DISK.search(failed.message + printed) else failed.reason
    finding = Finding(failed.verdict, failed.message, line=failed.line, output=printed)
    finding = replace(finding, reason=reason, subject=failed.subject)
    if reason == Reason.COMPILER_PASS_FAILED:
        return replace(finding, output="")  # The compiler has printed all of its own code.
    if failed.importing and (failed.ran_out_of_time or failed.verdict == Verdict.TIMEOUT):
        return replace(finding, diagnosis="work_at_import", hint=AT_IMPORT)
    return finding


@dataclass(frozen=True)
class CaseRunner:
    problem: Problem
    seed: int

    def run(
        self,
        case: Case,
        worker: Worker,
        experiment: Experiment = UNCHANGED,
        most_steps: int | None = None,
    ) -> Trial:
        if case.large and worker.gpu and (why := worker.gpu.why_no_room(self._bytes(case))):
            return Trial(Finding(Verdict.SKIPPED, why, reason=Reason.OUT_OF_MEMORY))
        try:
            return self._run(case, worker, experiment, most_steps)
        except SubmissionFailed as error:
            return Trial(error.finding)

    def taped(self, case: Case, worker: Worker) -> tuple[Tape, np.ndarray] | None:
        """The tape of the case's first call, and each lane's value, if it could be recorded."""
        recorded = self.record(case, worker)
        return None if isinstance(recorded, Failed) else recorded

    def record(self, case: Case, worker: Worker) -> tuple[Tape, np.ndarray] | Failed | None:
        """Like `taped`, but tells how a call failed. None is for a tape too large to read."""
        problem, inputs = self.problem, self.inputs(case, "cpu")
        signature = problem.signature(case.shape, case.dtype, "cpu", bool(inputs.grads))
        layout = BufferLayout(signature)
        places, used = layout.place_inputs(inputs), layout.size
        grads = (f"grad_{name}" for name in signature.outputs if name in inputs.grads)
        place = TapePlace(
            start=layout.reserve(tape.MOST_BYTES),
            size=tape.MOST_BYTES,
            inputs=[*signature.arguments, *grads],
            results=list(signature.results),
        )
        call = layout.call(
            problem.targets()[0],
            [layout.operands(places)],
            worker.case_seconds,
            options=inputs.options,
            prefers_second=case.prefers_second,
            is_interleaved=case.is_interleaved,
            is_watched=False,
            experiment=Experiment(no_trials=True),
            tape=place,
        )
        with buffers.allocate(layout.size, "cpu") as buffer, worker.sharing(buffer):
            buffer.bytes(0, used).fill_(GAP_FILL)  # The tape's pages cost nothing until written.
            write_inputs(buffer, places, inputs)
            reply = worker.call(call)
            taped = tape.unpack(buffer.bytes(place.start, place.size).numpy())
        # A stray access is recorded and not made, so the call goes on, and may then raise.
        has_strayed = taped and any(n.access and n.access.stray.any() for n in taped[0].nodes)
        return reply if isinstance(reply, Failed) and not has_strayed else taped

    def inputs(self, case: Case, device: str, turn: int = 0) -> Inputs:
        seed = stream_seed(self.seed, self.problem.name, case.id, turn)
        return case.build(Draw(seed, case.dtype, device), case.shape)

    def _run(
        self, case: Case, worker: Worker, experiment: Experiment, most_steps: int | None
    ) -> Trial:
        def dtype_sent(dtype: torch.dtype) -> torch.dtype:
            return FP32 if experiment.only_fp32 and dtype in (FP16, BF16) else dtype

        def sent(inputs: Inputs) -> Inputs:
            return inputs.mapped(lambda tensor: tensor.to(dtype_sent(tensor.dtype)))

        problem, device = self.problem, worker.device
        inputs = sent(self.inputs(case, device))
        signature = problem.signature(case.shape, case.dtype, device, bool(inputs.grads))
        layout = BufferLayout(signature.converted(dtype_sent), _rows_apart(case))
        places = layout.place_inputs(inputs)
        call = layout.call(
            problem.targets()[0],
            [layout.operands(as_separate(places) if case.saves_memory else places)],
            worker.case_seconds,
            options=inputs.options,
            prefers_second=case.prefers_second,
            is_interleaved=case.is_interleaved,
            experiment=experiment,
            most_steps=most_steps,
        )
        # Drawing the inputs again costs less than holding a copy beside a large case's results.
        del inputs

        worst, violations = 0.0, []
        with buffers.allocate(layout.size, device) as buffer, worker.sharing(buffer):
            for turn in range(case.calls):
                buffer.bytes(0, buffer.size).fill_(GAP_FILL)
                write_inputs(buffer, places, sent(self.inputs(case, device, turn)))
                if case.large and worker.gpu:
                    worker.gpu.release_memory()
                reply = worker.call(call.model_copy(update={"tunes_afresh": turn == 0}))
                if isinstance(reply, Failed):
                    return _failure(case, reply, worker.printed)
                inputs = self.inputs(case, device, turn)
                changed = first_changed(buffer, places, sent(inputs))
                if changed and problem.is_course_problem:
                    finding = input_changed(None if case.saves_memory else changed)
                else:
                    finding = compare(problem, layout, buffer, inputs, reply)
                if finding.verdict != Verdict.PASSED:
                    finding = replace(finding, output=worker.printed)
                    if turn == case.calls - 1:
                        finding = _with_hint(finding, case)
                    return Trial(finding, reply.evidence)
                worst = max(worst, finding.error_ratio or 0)
                violations += reply.violations
        finding = Finding(Verdict.PASSED, error_ratio=worst)
        return Trial(apply_triton_rule(problem, finding, violations), reply.evidence)

    def _bytes(self, case: Case) -> int:
        problem = self.problem
        signature = problem.signature(case.shape, case.dtype, "cuda", problem.differentiable)
        sizes = map(math.prod, problem.input_shapes(case.shape).values())
        elements = max(sizes) if case.saves_memory else sum(sizes)
        return BufferLayout(signature, _rows_apart(case)).size + elements * case.dtype.itemsize


def _rows_apart(case: Case) -> int:
    return ROWS_APART if case.saves_memory else 1


def _failure(case: Case, failed: Failed, printed: str) -> Trial:
    if case.large and failed.reason == Reason.OUT_OF_MEMORY and failed.verdict != Verdict.CRASH:
        if case.tests_memory:
            # It has no reason, so that it is not taken for a shortage of this machine's.
            message = "The call ran out of the GPU's memory."
            return Trial(Finding(Verdict.RUNTIME_ERROR, message, case.hint, failed.line))
        message = "This GPU has too little memory for your results and temporaries."
        return Trial(Finding(Verdict.SKIPPED, message, reason=failed.reason))
    finding = as_finding(failed, printed)
    if not failed.importing and case.calls == 1:
        finding = _with_hint(finding, case)
    return Trial(finding, failed.evidence, failed.ask_compiler, failed.estimated_steps)


def _with_hint(finding: Finding, case: Case) -> Finding:
    return replace(finding, hint=case.hint) if finding.verdict in EXPLAINED_BY_CASE else finding
