"""Which rules are tried on a failed case, and in which order. The first that holds is used."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from autograder.diagnosis import coverage, mistakes
from autograder.diagnosis.flow import arithmetic, edges, extremes, reads, results, shifts, stores
from autograder.diagnosis.flow.flow import Flow
from autograder.diagnosis.lost_remarks import LostRemarks
from autograder.problems.inquiry import Diagnosis, Inquiry, Rule
from autograder.report.verdict import Finding, Reason, Verdict

EXPLAINABLE = {
    Verdict.WRONG_ANSWER,
    Verdict.UNWRITTEN_OUTPUT,
    Verdict.INPUT_CHANGED,
    Verdict.OUT_OF_BOUNDS,
    Verdict.RACE,
    Verdict.RUNTIME_ERROR,
}
FlowRule = Callable[[Flow], Diagnosis | None]


@dataclass(frozen=True)
class Conclusion:
    finding: Finding
    # The name of the rule that held, if any did.
    rule: str | None = None
    # A tape was wanted, and could not be recorded.
    lacks_tape: bool = False


def investigate(
    inquiry: Inquiry,
    make_flow: Callable[[], Flow | None],
    own_rules: Sequence[Rule],
    like: Conclusion | None = None,
) -> Conclusion:
    """With `like`, which is that of a plainer case, only the same cause is looked for."""
    finding, lost = inquiry.finding, LostRemarks()

    @functools.cache
    def flow() -> Flow | None:
        with lost.guard("the tape"):
            return make_flow()
        return None

    def on_tape(rule: FlowRule) -> Rule:
        return functools.wraps(rule)(lambda _: rule(taped) if (taped := flow()) else None)

    for rule in _rules(finding, own_rules, on_tape):
        name = getattr(rule, "__name__", "a problem's rule")
        if like and like.rule != name:
            continue
        with lost.guard(name), np.errstate(all="ignore"):
            found = rule(inquiry)
            if found and (like is None or found.id == like.finding.diagnosis):
                return Conclusion(lost.added_to(found.added_to(finding)), name)
    if like:
        return Conclusion(lost.added_to(finding))
    with lost.guard("what was seen"), np.errstate(all="ignore"):
        if finding.verdict == Verdict.WRONG_ANSWER:
            finding = _with_observation(inquiry, flow())
    lacks_tape = flow.cache_info().currsize > 0 and flow() is None
    return Conclusion(lost.added_to(finding), lacks_tape=lacks_tape)


def _with_observation(inquiry: Inquiry, flow: Flow | None) -> Finding:
    """No rule holds, so the student is told what was seen, and then the case's own hint."""
    finding = inquiry.finding
    if flow and (found := extremes.leaves_the_range(flow) or reads.what_arrived(flow)):
        hint = f"{found.seen} {finding.hint}".rstrip()
        finding = replace(finding, hint=hint, line=found.line or finding.line)
    is_unplaced = finding.reason == Reason.NAN_VALUES and finding.line is None
    if is_unplaced and (nan := inquiry.evidence.first("nan")):
        message = f"{finding.message} The first NaN is made on line {nan.line}."
        finding = replace(finding, message=message, line=nan.line)
    return finding


def _rules(
    finding: Finding, own: Sequence[Rule], on_tape: Callable[[FlowRule], Rule]
) -> list[Rule]:
    """A rule comes before any that its mistake would fool."""
    of_stores = (stores.written_twice, stores.spills_over, stores.masked_off)
    of_results = (results.stored_elsewhere, results.stored_over)
    misplaced = list(map(on_tape, (edges.reversed_mask, *of_results, *of_stores)))
    of_holes = (
        stores.never_touched,
        stores.never_written,
        stores.starts_unwritten,
        stores.not_updated,
    )
    unwritten = list(map(on_tape, of_holes))
    match finding.verdict:
        case Verdict.INPUT_CHANGED:
            return [mistakes.writes_to_input]
        case Verdict.RUNTIME_ERROR:
            return [mistakes.assumes_contiguous]
        case Verdict.RACE:
            update = on_tape(mistakes.unsafe_update)
            others = map(on_tape, (edges.leaves_its_tensor, stores.lines_race))
            return [mistakes.assumes_contiguous, update, *misplaced, *others, *unwritten]
        case Verdict.OUT_OF_BOUNDS:
            strays = map(on_tape, (reads.stray_reads, edges.leaves_its_tensor))
            return [mistakes.assumes_contiguous, *misplaced, *unwritten, *strays]
    # A problem's own rules know its extreme values, where one wrong step has many mends.
    is_nan = finding.reason == Reason.NAN_VALUES
    return [
        mistakes.assumes_contiguous,
        mistakes.trials_add_up,
        on_tape(results.misplaced_result),
        *misplaced,
        on_tape(reads.wasted_reads),
        on_tape(coverage.count_rounds_down),
        on_tape(coverage.stale_grid),
        coverage.empty_grid,
        *unwritten,
        *map(on_tape, (extremes.never_updated, shifts.partial_maximum, shifts.finite_start)),
        *([on_tape(arithmetic.wrong_running_maximum), *own] if is_nan else ()),
        on_tape(arithmetic.wrong_step),
        on_tape(reads.wrong_reads),
        on_tape(shifts.wrong_shift),
        mistakes.rounds_to_16_bits,
        *(() if is_nan else own),
        on_tape(arithmetic.missing_step),
    ]
