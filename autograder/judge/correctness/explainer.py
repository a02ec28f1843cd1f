"""Add a likely cause to a case that failed, or warnings to one that passed."""

import contextlib
import functools
import itertools
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from autograder.diagnosis import debugging, files, refusals, warnings
from autograder.diagnosis.flow.flow import Flow
from autograder.diagnosis.flow.oracle import Oracle
from autograder.diagnosis.investigation import EXPLAINABLE, Conclusion, investigate
from autograder.diagnosis.lost_remarks import LostRemarks
from autograder.judge.correctness.case_runner import CaseRunner
from autograder.judge.correctness.checker import MEMORY_ERRORS, CaseCheck, combine
from autograder.judge.correctness.shrinking import shrunk
from autograder.judge.plan import ProblemPlan
from autograder.judge.workers.worker import Worker
from autograder.problems.case import OWN_GROUP, Case
from autograder.problems.inquiry import Inquiry, Trial
from autograder.report.verdict import Finding, Reason, Verdict
from autograder.wire.evidence import Experiment

# A case with more elements is experimented on only if no smaller one fails in the same way.
FEW_ELEMENTS = 1 << 19
MOST_INVESTIGATED = 2
# A case that is too large for a tape is shrunk by each of these in turn, while it still fails.
SHRINKINGS = (2, 4, 16)
# The checks of all of a problem's cases, apart from the large ones.
Checks = Mapping[Case, CaseCheck]


@dataclass(frozen=True)
class Explainer:
    plan: ProblemPlan
    runner: CaseRunner
    source: bytes
    _conclusions: dict[Case, Conclusion] = field(default_factory=dict)
    _locks: dict[Case, threading.Lock] = field(default_factory=dict)

    def explain(self, case: Case, checks: Checks, interpreter: Worker) -> Finding:
        compiled, trial = checks[case].gpu_or_compiler, checks[case].interpreted
        if trial is None:
            return self.explain_from_source(checks[case].finding)
        finding, lost = trial.finding, LostRemarks()
        is_used = compiled is None or finding.verdict in {compiled.verdict, *MEMORY_ERRORS}
        if trial.passed:
            finding = self._with_warnings(case, trial, checks, interpreter, lost)
        elif is_used and finding.verdict in EXPLAINABLE:
            with lost.guard("the trace"):
                finding = self._with_diagnosis(case, checks, interpreter)
        finding = self.explain_from_source(lost.added_to(combine(compiled, finding)))
        if not self._fails_for_its_own_reason(case, checks):
            return replace(finding, hint=finding.hint.removesuffix(case.hint).rstrip())
        return finding

    def _fails_for_its_own_reason(self, case: Case, checks: Checks) -> bool:
        """A case's hint is about what is special in it, so it misleads if a plainer one fails."""
        plainer = itertools.takewhile(lambda each: each.group != case.group, checks)
        return not any(checks[each].finding.verdict in EXPLAINABLE for each in plainer)

    def explain_from_source(self, finding: Finding) -> Finding:
        """Tries the diagnoses that need only the finding and the file, and run nothing."""
        if finding.diagnosis or not finding.verdict.is_failure:
            return finding
        found, lost = None, LostRemarks()
        with lost.guard("mistakes in the file"):
            found = files.diagnose(finding, self.source, self.plan.id, self.plan.problem)
            found = found or debugging.diagnose(finding, self.source)
        with lost.guard("the cause of a refusal"):
            found = found or refusals.diagnose(finding)
        return lost.added_to(found.added_to(finding) if found else finding)

    def _small(self, case: Case, checks: Checks) -> Case:
        return checks[case].small or self.plan.small[case.id]

    def _experiment(self, interpreter: Worker, case: Case, experiment: Experiment) -> Trial:
        """A rule would take a run that was cut short for one that failed, so that ends the rule."""
        trial = self.runner.run(case, interpreter, experiment)
        if trial.finding.reason in (Reason.INTERPRETER_TOO_SLOW, Reason.CHECK_TOO_LONG):
            raise TimeoutError(trial.finding.message)
        return trial

    def _passes_as(self, interpreter: Worker, source: str, cases: Sequence[Case]) -> bool:
        with contextlib.closing(interpreter.with_source(source.encode())) as other:
            return all(self.runner.run(case, other).passed for case in cases)

    def _with_diagnosis(self, case: Case, checks: Checks, interpreter: Worker) -> Finding:
        """Of the cases that fail alike, the plainest few are investigated in full. The others are
        only tested for the cause that those had."""
        finding = _seen(checks[case])
        if finding.verdict == Verdict.RUNTIME_ERROR and not case.is_strided:
            return finding
        alike = [
            c for c in checks if checks[c].interpreted and _kind(c, checks) == _kind(case, checks)
        ]
        sizes = {c: self.plan.problem.bytes_moved(self._small(c, checks).shape, 1) for c in alike}
        alike = [c for c in alike if sizes[c] <= max(min(sizes.values()), FEW_ELEMENTS)]
        if case not in alike:
            return finding
        alike.sort(key=lambda c: (1 in c.shape, c.calls > 1 or c.is_interleaved))
        firsts = {each.name: next(c for c in alike if c.name == each.name) for each in alike}
        for plainest in list(firsts.values())[:MOST_INVESTIGATED]:
            with self._locks.setdefault(plainest, threading.Lock()):
                if plainest not in self._conclusions:
                    self._conclusions[plainest] = self._in_full(plainest, checks, interpreter)
            conclusion = self._conclusions[plainest]
            if plainest == case:
                return conclusion.finding
            if conclusion.rule:
                small = self._small(case, checks)
                return self._investigate(small, finding, checks, interpreter, conclusion).finding
        return finding

    def _in_full(self, case: Case, checks: Checks, interpreter: Worker) -> Conclusion:
        small, finding = self._small(case, checks), _seen(checks[case])
        first = last = self._investigate(small, finding, checks, interpreter)
        can_shrink = self.plan.problem.takes_any_size and case.group != OWN_GROUP
        for factor in SHRINKINGS if can_shrink else ():
            if not last.lacks_tape:
                break
            smaller = replace(small, shape=shrunk(small.shape, factor))
            again = replace(self.runner.run(smaller, interpreter).finding, shape=smaller.shape)
            if again.verdict != finding.verdict:
                break
            last = self._investigate(smaller, again, checks, interpreter)
        return last if last.rule else first

    def _investigate(
        self,
        small: Case,
        finding: Finding,
        checks: Checks,
        interpreter: Worker,
        like: Conclusion | None = None,
    ) -> Conclusion:
        problem = self.plan.problem
        inquiry = Inquiry(
            case=small,
            finding=finding,
            dims=problem.dims[: len(small.shape)],
            limits=problem.limits,
            source=files.text_of(self.source),
            verdicts={self._small(c, checks): check.finding.verdict for c, check in checks.items()},
            run=functools.partial(self._experiment, interpreter),
            passes_as=functools.partial(self._passes_as, interpreter),
        )
        for rule in problem.first_rules:
            if (like is None or like.rule == rule.__name__) and (found := rule(inquiry)):
                return Conclusion(found.added_to(inquiry.finding), rule.__name__)

        def flow_of(case: Case) -> Flow | None:
            if (taped := self.runner.taped(case, interpreter)) is None:
                return None
            oracle = Oracle(problem.expected, self.runner.inputs(case, "cpu"))
            return Flow(*taped, oracle, inquiry, like.finding.line if like else None)

        def flow() -> Flow | None:
            """A memory error may be in a configuration that autotune tries and rejects."""
            chosen = flow_of(small)
            if finding.verdict not in MEMORY_ERRORS or chosen is None or chosen.shows_a_fault:
                return chosen
            other = flow_of(replace(small, prefers_second=not small.prefers_second))
            return other if other and other.shows_a_fault else chosen

        return investigate(inquiry, flow, problem.rules, like)

    def _with_warnings(
        self, case: Case, trial: Trial, checks: Checks, interpreter: Worker, lost: LostRemarks
    ) -> Finding:
        # If other cases are wrong, this one may be right only by chance, and they say more.
        plain = (check.finding.verdict for c, check in checks.items() if not c.is_strided)
        if any(verdict in (Verdict.WRONG_ANSWER, Verdict.RACE) for verdict in plain):
            return trial.finding

        def passes(experiment: Experiment) -> bool:
            again = self._experiment(interpreter, self._small(case, checks), experiment)
            return not again.finding.verdict.is_failure

        remarks, bare_loads = list(trial.finding.remarks), warnings.loads_without_other
        with lost.guard("unordered_loads"):
            remarks += warnings.unordered_loads(trial.evidence)
        with lost.guard("relies_on_zeros"):
            lines = bare_loads(trial.evidence)
            # The experiment is made once for each set of such loads, on the first case with them.
            trials = {c: check.interpreted for c, check in checks.items() if check.interpreted}
            alike = (c for c, t in trials.items() if bare_loads(t.evidence) == lines)
            if lines and case == next(c for c in alike if trials[c].passed):
                remarks += warnings.relies_on_zeros(lines, passes)
        return replace(trial.finding, remarks=tuple(remarks))


def _seen(check: CaseCheck) -> Finding:
    assert check.interpreted is not None
    return check.interpreted.finding


def _kind(case: Case, checks: Checks) -> tuple[object, ...]:
    finding = _seen(checks[case])
    return finding.verdict, finding.line, finding.subject, case.is_strided
