"""What a diagnosis works from: a failed case, its trace, and the means to run it another way.

A rule names a cause only on evidence. The best evidence is an experiment: change one thing, and
see the case pass.
"""

import ast
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from autograder.problems.case import Case, Inputs
from autograder.report.verdict import Finding, Verdict
from autograder.wire.evidence import Evidence, Experiment

UNCHANGED, TRACE = Experiment(), Experiment(trace=True)


@dataclass(frozen=True)
class Trial:
    """One run of one case."""

    finding: Finding
    evidence: Evidence = field(default_factory=Evidence)
    # The interpreter raised, and only the compiler can tell whether the kernel is to blame.
    ask_compiler: bool = False
    # Set if the interpreter stopped early, because the call would take this many steps.
    estimated_steps: int | None = None

    @property
    def passed(self) -> bool:
        return self.finding.verdict == Verdict.PASSED


@dataclass(frozen=True)
class Diagnosis:
    id: str
    # It says what to think about, and leaves the fix to the student.
    cause: str
    line: int | None

    def added_to(self, finding: Finding) -> Finding:
        """The cause's line is the one that is shown, so a stray access on another is placed."""
        message = finding.message
        if finding.verdict == Verdict.OUT_OF_BOUNDS and finding.line not in (None, self.line):
            message += f" That access is on line {finding.line}."
        return replace(finding, message=message, diagnosis=self.id, hint=self.cause, line=self.line)


@dataclass(frozen=True)
class Inquiry:
    case: Case
    finding: Finding
    # The problem's letters for the entries of a shape, and the largest size allowed for each.
    dims: Sequence[str]
    limits: Mapping[str, int]
    source: str
    # The verdict on each of the problem's cases.
    verdicts: Mapping[Case, Verdict]
    run: Callable[[Case, Experiment], Trial]
    # Whether another source, in place of the submission's, passes all of these cases.
    passes_as: Callable[[str, Sequence[Case]], bool]

    @functools.cached_property
    def evidence(self) -> Evidence:
        return self.run(self.case, TRACE).evidence

    def again(
        self,
        experiment: Experiment = UNCHANGED,
        inputs: Callable[[Inputs], Inputs] = lambda inputs: inputs,
        **changes: Any,
    ) -> Trial:
        """The case with `inputs` applied to its values, and `changes` to its fields."""
        case = replace(self.case, build=lambda *drawn: inputs(self.case.build(*drawn)))
        return self.run(replace(case, **changes), experiment)

    def letter(self, size: int) -> str | None:
        """The dimension that has this size, if only one does."""
        letters = [d for d, mine in zip(self.dims, self.case.shape, strict=True) if mine == size]
        return letters[0] if len(letters) == 1 else None

    def in_separate_loops(self, *lines: int | None) -> bool:
        """Whether each of the lines is in a loop, and no loop holds them all."""
        nodes = ast.walk(ast.parse(self.source))
        loops = (node for node in nodes if isinstance(node, ast.For | ast.While))
        spans = [range(loop.lineno, (loop.end_lineno or 0) + 1) for loop in loops]
        around = [{span for span in spans if line in span} for line in lines]
        return all(around) and not set.intersection(*around)

    @property
    def values_are_wrong(self) -> bool:
        return self.finding.verdict in (Verdict.WRONG_ANSWER, Verdict.UNWRITTEN_OUTPUT)

    @property
    def plain_cases_pass(self) -> bool:
        first = next(iter(self.verdicts)).group
        return any(v == Verdict.PASSED for c, v in self.verdicts.items() if c.group == first)


Rule = Callable[[Inquiry], Diagnosis | None]
