"""Give each of a problem's cases one verdict, from the GPU, the interpreter and the compiler.

With no GPU, the compiler stands in for it as far as it can. With one, the interpreter still checks
every memory access, so that a laptop and the GPU give the same verdict.
"""

from concurrent.futures import Future
from dataclasses import dataclass, replace

from autograder.diagnosis import warnings
from autograder.diagnosis.lost_remarks import LostRemarks
from autograder.judge.correctness.case_runner import CaseRunner
from autograder.judge.correctness.dry_run import DryRun, dry_run
from autograder.judge.correctness.shrinking import interpret, noting_if_shrunk
from autograder.judge.plan import ProblemPlan
from autograder.judge.workers.worker_set import WorkerSet
from autograder.problems.case import Case
from autograder.problems.inquiry import Trial
from autograder.report.verdict import Finding, Reason, Verdict

MEMORY_ERRORS = {Verdict.OUT_OF_BOUNDS, Verdict.RACE}
# After one of these, calling the function in another kind of worker would end the same way.
FINAL = {Verdict.NOT_IMPLEMENTED, Verdict.SYNTAX_ERROR, Verdict.CRASH, Verdict.TIMEOUT}
REFUSALS = {Verdict.COMPILE_ERROR, Verdict.LAUNCH_ERROR, Verdict.IMPORT_ERROR}
TOO_LARGE = "Too large for the interpreter. Its values are checked on the GPU."
# An H200 has 140 GiB.
MOST_GIB = 160


@dataclass(frozen=True)
class CaseCheck:
    gpu_or_compiler: Finding | None = None
    interpreted: Trial | None = None
    # The case at the size at which it was interpreted.
    small: Case | None = None
    # Where the compiler refused the case, what the interpreter alone made of it.
    uncompiled: "CaseCheck | None" = None

    @property
    def finding(self) -> Finding:
        interpreted = self.interpreted.finding if self.interpreted else None
        return combine(self.gpu_or_compiler, interpreted)


def combine(compiled: Finding | None, interpreted: Finding | None) -> Finding:
    """Of the interpreter's verdicts only a memory error can overrule the GPU, so that a limit of
    the interpreter never costs a point."""
    if compiled is None or interpreted is None:
        only = compiled or interpreted
        assert only is not None
        return only
    says_more = interpreted.verdict == compiled.verdict and interpreted.diagnosis is not None
    if interpreted.verdict in MEMORY_ERRORS or says_more:
        return interpreted
    return replace(compiled, remarks=tuple(dict.fromkeys(compiled.remarks + interpreted.remarks)))


@dataclass(frozen=True)
class CaseChecker:
    plan: ProblemPlan
    runner: CaseRunner
    on_gpu: bool
    # The GPU's name, if it is not the model that the course grades on.
    other_gpu: str | None

    def check(
        self,
        case: Case,
        workers: WorkerSet,
        on_gpu: Finding | None,
        compiling: Future[DryRun] | None = None,
        *,
        early: CaseCheck | None = None,
    ) -> CaseCheck:
        """`on_gpu` is what came of running the case there, or None with no GPU. `compiling` is
        `compile`, if another thread has begun it, and `early` is what `interpret_small` gave."""
        if on_gpu is None:
            return self._without_gpu(case, workers, compiling)
        return self._with_gpu(case, workers, on_gpu, early)

    def interpret_small(self, case: Case, workers: WorkerSet) -> CaseCheck:
        """The interpreter's part in checking a GPU's case, which need not wait for the GPU."""
        small, trial = self._interpret(self.plan.small[case.id], workers)
        seen = replace(trial.finding, shape=small.shape)
        return CaseCheck(interpreted=replace(trial, finding=seen), small=small)

    def compile(self, case: Case, workers: WorkerSet) -> DryRun:
        """Compiles a case that is not large, at the GPU's size."""
        return dry_run(self.runner, self.plan.full[case.id], case, workers.compiler)

    def allow_for_other_gpu(
        self, finding: Finding, case: Case, small: Case | None, workers: WorkerSet
    ) -> Finding:
        """On another GPU, compile for the course's, and skip a case that only that one can hold."""
        if self.other_gpu is None or finding.verdict in FINAL:
            return finding
        if refusal := dry_run(self.runner, case, small, workers.compiler).failure:
            return refusal
        is_too_big = finding.reason in (Reason.EXCEEDS_GPU_LIMITS, Reason.OUT_OF_MEMORY)
        if finding.verdict.is_failure and (is_too_big or finding.verdict == Verdict.COMPILE_ERROR):
            message = f"Not checked: it does not fit the {self.other_gpu}. {finding.message}"
            return Finding(Verdict.SKIPPED, message, line=finding.line, reason=finding.reason)
        return finding

    def _without_gpu(
        self, case: Case, workers: WorkerSet, compiling: Future[DryRun] | None
    ) -> CaseCheck:
        full = self.plan.full[case.id]
        if case.large:
            dry = dry_run(self.runner, full, None, workers.compiler)
            failure = dry.failure or _holds_too_much(full, dry)
            failure = failure or self._offset_overflow(full, workers)
            return CaseCheck(failure or Finding(Verdict.SKIPPED, TOO_LARGE))
        ran, trial = self._interpret(case, workers)
        case, trial = ran, noting_if_shrunk(case, ran, trial)
        if trial.finding.verdict in FINAL:
            return CaseCheck(interpreted=trial, small=case)
        compiled = compiling.result() if compiling else self.compile(case, workers)
        if trial.ask_compiler and not compiled.failure:
            compiled = dry_run(self.runner, case, case, workers.compiler)
        if compiled.failure:
            output = workers.interpreter.printed_by_call or compiled.failure.output
            uncompiled = None if trial.ask_compiler else CaseCheck(interpreted=trial, small=case)
            return CaseCheck(replace(compiled.failure, output=output), uncompiled=uncompiled)
        if not trial.ask_compiler:
            return CaseCheck(interpreted=trial, small=case)
        # A kernel that the interpreter trips over is wrong only if the compiler refuses it too.
        compiles = "it compiles, but " if compiled.evidence else ""
        message = f"Not checked here: {compiles}the interpreter cannot run it."
        message += f" {trial.finding.message}"
        return CaseCheck(Finding(Verdict.SKIPPED, message, line=trial.finding.line))

    def _with_gpu(
        self, case: Case, workers: WorkerSet, on_gpu: Finding, early: CaseCheck | None
    ) -> CaseCheck:
        small = None if case.large else self.plan.small[case.id]
        finding = self.allow_for_other_gpu(on_gpu, case, small, workers)
        if finding.verdict in FINAL | REFUSALS:
            return CaseCheck(finding)
        if small is None:
            if finding.verdict != Verdict.PASSED:
                finding = self._offset_overflow(case, workers) or finding
            return CaseCheck(finding)
        return replace(early or self.interpret_small(case, workers), gpu_or_compiler=finding)

    def _interpret(self, case: Case, workers: WorkerSet) -> tuple[Case, Trial]:
        """A false claim is told whatever the verdict, since on a GPU it may be the cause."""
        ran, trial = interpret(self.runner, case, workers.interpreter)
        remarks, lost = list(trial.finding.remarks), LostRemarks()
        with lost.guard("false_claims"):
            remarks += warnings.false_claims(trial.evidence)
        finding = lost.added_to(replace(trial.finding, remarks=tuple(remarks)))
        return ran, replace(trial, finding=finding)

    def _offset_overflow(self, case: Case, workers: WorkerSet) -> Finding | None:
        failure = dry_run(self.runner, case, None, workers.sampler).failure
        return failure if failure and failure.verdict == Verdict.OUT_OF_BOUNDS else None


def _holds_too_much(case: Case, dry: DryRun) -> Finding | None:
    gib = dry.evidence.largest_allocation / 2**30 if dry.evidence else 0
    if not case.tests_memory or gib <= MOST_GIB:
        return None
    message = f"A kernel is given a tensor of {gib:,.0f} GiB, which is more than the GPU's memory."
    return Finding(Verdict.RUNTIME_ERROR, message, case.hint, shape=case.shape)
