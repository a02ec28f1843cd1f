"""What a worker saw a call do, and the experiments that the judge can ask of it.

Evidence shapes messages and advice. It never earns a point.
"""

from typing import Annotated, Literal

from pydantic import Field

from autograder.wire.message import Line, Message

MOST_RECORDS, MOST_NAME, MOST_DIMS = 64, 60, 6

Name = Annotated[str, Field(max_length=MOST_NAME)]
Amount = Annotated[int, Field(ge=0, lt=2**63)]
Sizes = Annotated[tuple[Amount, ...], Field(max_length=MOST_DIMS)]
AccessKind = Literal["load", "store", "atomic"]
EventKind = Literal[
    "exp",
    "sum",
    "max",
    "subtract",
    "exp_overflow",
    "inf_minus_inf",
    "number_minus_inf",
    "nan",
    "divide",
    "narrow_range",
    "narrow_sum",
    "narrow_arithmetic",
    "narrow_cast",
    "wrap",
    "unordered_load",
]
Fill = Literal["0", "-inf", "nan"]


class Experiment(Message):
    """One change to how the interpreter runs a call. If the case then passes, that was the bug."""

    # Also record events and the elements that each access touches, which is slow.
    trace: bool = False
    # What the masked lanes of the loads on these lines hold.
    fills: dict[int, Fill] = {}
    # -inf minus -inf gives -inf, and not NaN.
    tame_infinities: bool = False
    # A division by the first number divides by the second in its place.
    divisor: tuple[int, int] | None = None
    # Wherever the submission names a 16-bit type, it gets fp32.
    only_fp32: bool = False
    # autotune launches nothing but the configuration that it chooses.
    no_trials: bool = False


class Access(Message):
    """A summary of one line's loads, stores or atomics on one of a kernel's arguments."""

    line: Line
    kind: AccessKind
    argument: Name
    shape: Sizes
    item_bytes: Amount
    is_input: bool
    is_returned: bool
    masks_lanes: bool
    has_other: bool
    # With a trace, a checksum of the elements touched, in order. It does not depend on the strides.
    pattern: Amount = 0


class Event(Message):
    """An arithmetic step that a diagnosis may need. A `narrow` one lost accuracy in 16 bits."""

    kind: EventKind
    line: Line
    in_loop: bool = False
    # The divisor, for `divide`.
    value: Amount = 0


class MachineCode(Message):
    spilled_bytes: Amount
    has_tensor_cores: bool
    # The share of loaded bytes that come four or fewer at a time, and the line with the most.
    narrow_share: Annotated[float, Field(ge=0, le=1)]
    narrow_line: Line | None


class Launch(Message):
    """Every launch of one kernel from one line, apart from autotune's trials."""

    kernel: Name
    line: Line
    definition: Line | None
    grid: Sizes
    is_tuned: bool
    grid_is_fixed: bool
    loaded_bytes: Amount | None = None
    # The most bytes that one tl.load brings to one program.
    largest_load: Amount | None = None
    code: MachineCode | None = None


class StrayAccess(Message):
    """The access that left its tensor."""

    argument: Name
    shape: Sizes
    # The dimension whose end it stepped over, if that is clear.
    dimension: Annotated[int, Field(ge=0, lt=MOST_DIMS)] | None


class FalseClaim(Message):
    """What a line told the compiler, with a function such as tl.multiple_of, did not hold."""

    function: Literal["multiple_of", "max_contiguous", "max_constancy", "assume"]
    line: Line
    seen: Annotated[str, Field(max_length=300)]


class Evidence(Message):
    """Each list is in the order of first occurrence."""

    accesses: Annotated[list[Access], Field(max_length=MOST_RECORDS)] = []
    events: Annotated[list[Event], Field(max_length=MOST_RECORDS)] = []
    launches: Annotated[list[Launch], Field(max_length=MOST_RECORDS)] = []
    false_claims: Annotated[list[FalseClaim], Field(max_length=MOST_RECORDS)] = []
    stray: StrayAccess | None = None
    # In a dry run, the bytes of the largest allocation that a kernel was given.
    largest_allocation: Amount = 0

    def first(self, *kinds: EventKind) -> Event | None:
        """The first event of the first of `kinds` that has one."""
        return next((e for kind in kinds for e in self.events if e.kind == kind), None)
