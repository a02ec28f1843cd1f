"""Apply the rule that Triton kernels must do the maths, to what the worker's watch saw."""

from collections.abc import Sequence
from dataclasses import replace

from autograder.problems.problem import Problem
from autograder.report.verdict import Finding, Remark, Verdict
from autograder.wire.messages import Violation

RULE = (
    "Your Triton kernels must do the maths. PyTorch may allocate, fill, view, copy, cast and pad, "
    "add up partials that a kernel wrote, and combine small statistics."
)
FORBIDDEN = {
    "reference": "The function calls {}, which is the course's own.",
    "maths": "The result comes from PyTorch's `{}`.",
    "exported": "The result is worked out in NumPy or Python, from values taken by `{}`.",
    "library": "The function launches `{}`, which is not a Triton kernel.",
    "no_launch": "No Triton kernel was launched.",
}
FLAGGED = {
    "doubtful": "PyTorch's `{}` helps to make the result, and may be more than finishing it.",
    "unseen": "An output was never given to a kernel, so it is not known what wrote it.",
    "foreign_kernel": "The kernel {} is launched, and is not defined in the file.",
}


def apply_triton_rule(problem: Problem, finding: Finding, seen: Sequence[Violation]) -> Finding:
    """A failure is left as it is, because a wrong result matters more than what computed it."""
    if finding.verdict != Verdict.PASSED:
        return finding
    seen = [each for each in seen if problem.is_course_problem or each.kind == "no_launch"]
    for kind, message in FORBIDDEN.items():
        if first := next((each for each in seen if each.kind == kind), None):
            return Finding(Verdict.NOT_TRITON, message.format(first.operation), RULE, first.line)
    flags = [Remark("flag", v.kind, FLAGGED[v.kind].format(v.operation), v.line) for v in seen]
    return replace(finding, remarks=tuple(dict.fromkeys([*finding.remarks, *flags])))
