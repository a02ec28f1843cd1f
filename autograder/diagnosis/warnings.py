"""Warnings about code that passes here, but only by luck."""

from collections.abc import Callable, Iterable, Iterator

from autograder.report.verdict import Remark
from autograder.wire.evidence import Evidence, Experiment


def loads_without_other(evidence: Evidence) -> frozenset[int]:
    """The lines whose loads mask some lanes, and give them no value."""
    return frozenset(a.line for a in evidence.accesses if a.masks_lanes and not a.has_other)


def relies_on_zeros(
    lines: frozenset[int], passes: Callable[[Experiment], bool]
) -> Iterator[Remark]:
    """Lanes whose values are never used need no `other`, so only the others are remarked on."""

    def with_nan(chosen: Iterable[int]) -> bool:
        return passes(Experiment(fills=dict.fromkeys(chosen, "nan")))

    message = (
        "The result is right only if this load's masked lanes hold zero. They do on NVIDIA GPUs, "
        "but Triton does not promise it. Say so with `other=`. If the load is through a block "
        'pointer, use `padding_option="zero"`.'
    )
    if not with_nan(lines):
        for line in sorted(lines):
            if len(lines) == 1 or not with_nan([line]):
                yield Remark("warning", "relies_on_zeros", message, line)


def unordered_loads(evidence: Evidence) -> Iterator[Remark]:
    message = (
        "This reads what another program of the same launch wrote. Here programs take turns, but "
        "on a GPU it may not have been written yet. Only a new launch or atomics order them."
    )
    if event := evidence.first("unordered_load"):
        yield Remark("warning", "unordered_load", message, event.line)


def false_claims(evidence: Evidence) -> Iterator[Remark]:
    for claim in evidence.false_claims:
        message = (
            f"This tl.{claim.function} is false. {claim.seen} The interpreter ignores it, but the "
            "compiler believes it, so on a GPU the result may be wrong. Claim only what holds for "
            "every input."
        )
        yield Remark("warning", "false_claim", message, claim.line)
