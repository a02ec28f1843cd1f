"""A dry run calls a submission on tensors with shapes and no data, to compile it or to sample it.

A wrapper that needs values fails here through no fault of its own. So only a refusal by the
compiler or the launcher, or an offset that overflowed, is ever held against it.
"""

from dataclasses import dataclass, replace
from typing import Any

from autograder.judge.correctness.case_runner import CaseRunner, as_finding
from autograder.judge.layout import BufferLayout
from autograder.judge.workers.worker import Worker
from autograder.problems.case import Case, SubmissionFailed
from autograder.report.verdict import Finding, Verdict
from autograder.wire.evidence import Evidence
from autograder.wire.messages import Failed

WRAPS = (
    "The arithmetic on this line is in 32 bits, and wraps to a negative number past 2^31. "
    "Which type do a program's id and tl.arange have, and when must they be widened?"
)


@dataclass(frozen=True)
class DryRun:
    failure: Finding | None = None
    # None if the call did not get to its end.
    evidence: Evidence | None = None
    # Whatever ended the call early, whether or not it counts as a failure.
    stopped_by: Finding | None = None
    hung_or_crashed: bool = False


def dry_run(
    runner: CaseRunner, case: Case, small: Case | None, worker: Worker, **fields: Any
) -> DryRun:
    """`small` is the same case at a size that is cheap to draw, which shows its options and which
    gradients it has. With None, the inputs are the problem's plain ones. `fields` go to `Call`."""
    problem, inputs = runner.problem, None
    try:
        if small is not None:
            inputs = runner.inputs(case if case.is_strided else small, "cpu")
            fields["options"] = inputs.options
    except SubmissionFailed as error:
        return DryRun(stopped_by=error.finding)
    backward = bool(inputs.grads) if inputs else problem.differentiable
    layout = BufferLayout(problem.signature(case.shape, case.dtype, "cpu", backward))
    if inputs and case.is_strided:
        places = layout.place_inputs(inputs)
    else:
        shapes = problem.input_shapes(case.shape)
        names = inputs.tensors() if inputs else shapes
        places = {name: layout.place_contiguous(shapes[name], case.dtype) for name in names}
    fields = {"prefers_second": case.prefers_second, "keeps_results": False} | fields
    operands = [layout.operands(places)]
    reply = worker.call(layout.call(problem.targets()[0], operands, worker.case_seconds, **fields))
    if not isinstance(reply, Failed):
        return DryRun(evidence=reply.evidence)
    finding = replace(as_finding(reply, worker.printed), shape=case.shape)
    if reply.verdict == Verdict.OUT_OF_BOUNDS and (wrap := reply.evidence.first("wrap")):
        return DryRun(replace(finding, diagnosis="offset_wraps", hint=WRAPS, line=wrap.line))
    hung_or_crashed = reply.verdict in (Verdict.TIMEOUT, Verdict.CRASH)
    return DryRun(finding if reply.is_refusal else None, None, finding, hung_or_crashed)
