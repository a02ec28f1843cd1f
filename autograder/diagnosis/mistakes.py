"""Mistakes that show in how a kernel behaves when the case is run another way."""

import itertools

from autograder.diagnosis.flow import phrases
from autograder.diagnosis.flow.flow import Flow
from autograder.problems.case import Inputs
from autograder.problems.inquiry import TRACE, Diagnosis, Inquiry
from autograder.wire.evidence import Access, Experiment


def writes_to_input(inquiry: Inquiry) -> Diagnosis | None:
    writes = [a for a in inquiry.evidence.accesses if a.is_input and a.kind != "load"]
    if not writes:
        return None
    cause = (
        f"{writes[0].argument} points at the caller's own tensor, and this line writes to it. "
        "Where else could the result go?"
    )
    return Diagnosis("writes_to_input", cause, writes[0].line)


def assumes_contiguous(inquiry: Inquiry) -> Diagnosis | None:
    changed: list[str] = []

    def contiguous(inputs: Inputs) -> Inputs:
        changed[:] = (name for name, t in inputs.tensors().items() if not t.is_contiguous())
        return inputs.mapped(lambda tensor: tensor.contiguous())

    if not inquiry.case.is_strided:
        return None
    packed = inquiry.again(TRACE, contiguous)
    if not packed.passed or not changed:
        return None
    patterns = {_site(access): access.pattern for access in packed.evidence.accesses}
    accesses = inquiry.evidence.accesses
    differing = (a for a in accesses if patterns.get(_site(a), a.pattern) != a.pattern)
    cause = (
        f"The same values pass when {' and '.join(changed)} "
        f"{'is' if len(changed) == 1 else 'are'} contiguous, so a stride is being assumed. "
        "How far apart are two rows of each tensor, and two columns?"
    )
    line = next((access.line for access in differing), inquiry.finding.line)
    return Diagnosis("assumes_contiguous", cause, inquiry.finding.line or line)


def _site(access: Access) -> tuple[object, ...]:
    return access.line, access.kind, access.argument


def unsafe_update(flow: Flow) -> Diagnosis | None:
    """Programs take turns on the tape. If that is wrong too, they were not meant to meet."""
    accesses, line = flow.inquiry.evidence.accesses, flow.inquiry.finding.line
    written = {a.argument for a in accesses if a.line == line and a.kind != "load"}
    before = itertools.takewhile(lambda a: a.kind == "load" or a.argument not in written, accesses)
    if any(a.argument in written for a in before) and flow.wrong is None:
        cause = (
            "Programs each load, change and store the same elements. They run at once on a GPU, "
            "so one's work can undo another's. What makes such an update safe?"
        )
        return Diagnosis("unsafe_update", cause, line)
    if any(a.kind == "atomic" and a.argument in written for a in accesses):
        cause = "Nothing makes the program that stores run before those that add. Who else could?"
        return Diagnosis("store_before_atomics", cause, line)
    return None


def trials_add_up(inquiry: Inquiry) -> Diagnosis | None:
    evidence = inquiry.evidence
    if not any(launch.is_tuned for launch in evidence.launches):
        return None
    loaded = {access.argument for access in evidence.accesses if access.kind == "load"}
    updates = [
        access
        for access in evidence.accesses
        if access.kind == "atomic" or (access.kind == "store" and access.argument in loaded)
    ]
    if not updates or not inquiry.again(Experiment(no_trials=True)).passed:
        return None
    cause = (
        "One launch gives the right answer, but autotune launches the kernel once for each "
        f"configuration that it tries, and each builds on what the last left in "
        f"{updates[0].argument}. See `reset_to_zero` and `restore_value`."
    )
    return Diagnosis("autotune_without_reset", cause, updates[0].line)


def rounds_to_16_bits(inquiry: Inquiry) -> Diagnosis | None:
    evidence, item = inquiry.evidence, inquiry.case.dtype.itemsize
    sums = [e for e in evidence.events if e.kind == "narrow_sum" and e.in_loop]
    narrow = [a for a in evidence.accesses if a.item_bytes == 2 and not a.is_returned]
    # In order of suspicion. Every kernel rounds its result once, so a cast is suspected last.
    suspects = [
        *((e.line, "leaves the range of") for e in evidence.events if e.kind == "narrow_range"),
        *((e.line, "keeps a running sum in") for e in sums),
        *((a.line, "keeps partial results in") for a in narrow if a.kind != "load"),
        *((a.line, "loads operands that were cast to") for a in narrow if item > 2),
        *(
            (e.line, "rounds to")
            for kind in ("narrow_sum", "narrow_arithmetic", "narrow_cast")
            for e in evidence.events
            if e.kind == kind
        ),
        *((a.line, "loads operands that were cast to") for a in narrow if not a.is_input),
    ]
    if not suspects or not inquiry.again(Experiment(only_fp32=True)).passed:
        return None
    line, action = suspects[0]
    alike = (other or 0 for other, same in suspects if same == action)
    others = phrases.made_on("The cause may instead be the same step on", alike, line)
    cause = (
        f"This line {action} a 16-bit type, and with fp32 throughout the case passes.{others} "
        "Which values can afford to be rounded, and how often?"
    )
    return Diagnosis("rounds_to_16_bits", cause, line)
