"""Say where the elements that reached a wrong element part from those that it needs."""

from autograder.diagnosis.flow import arithmetic, lacking, misread, phrases
from autograder.diagnosis.flow.arrivals import Arrivals, first_of
from autograder.diagnosis.flow.flow import Flow, Observation
from autograder.problems.inquiry import Diagnosis


def _arrivals(flow: Flow) -> Arrivals | None:
    if (wrong := flow.wrong) is None or not flow.can_be_followed:
        return None
    # The oracle shows nothing of what a saturated element is made from.
    return Arrivals(wrong) if any(wrong.needs(name).any() for name in flow.tape.inputs) else None


def wasted_reads(flow: Flow) -> Diagnosis | None:
    """A load has the lanes for what is lacking, and masks them or spends them on a repeat."""
    if (arrivals := _arrivals(flow)) is None or first_of(arrivals.extra):
        return None
    return lacking.masked_off(arrivals) or lacking.repeated(arrivals)


def wrong_reads(flow: Flow) -> Diagnosis | None:
    if (arrivals := _arrivals(flow)) is None:
        return None
    if carried := misread.carried_over(arrivals):
        return carried
    name = first_of(arrivals.missing)
    if first_of(arrivals.extra):
        found = misread.other_elements(arrivals)
        # If nothing is lacking, the loads may be right, and a step may mix their lanes.
        is_doubtful = name is None and not (found and found.id == "missing_mask")
        return (is_doubtful and arithmetic.missing_step(flow)) or found
    if name is None:
        return misread.in_place_of_own(arrivals)
    if dropped := lacking.loaded_and_dropped(arrivals):
        # The line that should have used a value says more than the line that made it.
        return (dropped.id == "unused_value" and arithmetic.missing_step(flow)) or dropped
    return (
        misread.in_place_of_own(arrivals)
        or misread.outside_the_tensor(arrivals, name)
        or lacking.never_read(arrivals, name)
    )


def stray_reads(flow: Flow) -> Diagnosis | None:
    """A line that leaves its tensor is surely wrong, so no other is blamed in its place."""
    found = wasted_reads(flow) or wrong_reads(flow)
    lines = {block.node.line for block in flow.blocks if block.access.stray.any()}
    return found if found and found.line in lines else None


def lacking_elements(flow: Flow) -> str:
    """A sentence on what the wrong element needs and does not get, if there is any such thing."""
    arrivals = _arrivals(flow)
    name = first_of(arrivals.missing) if arrivals else None
    return f"{arrivals.say_needed(name)} That never reaches it." if arrivals and name else ""


def what_arrived(flow: Flow) -> Observation | None:
    """For a failure with no known cause, how its data flow compares with the oracle's."""
    if (arrivals := _arrivals(flow)) is None:
        return None
    wrong = arrivals.wrong
    if not (lines := [node.line for node in wrong.nodes if node.line]):
        return None
    if name := first_of(arrivals.missing):
        seen = f"{arrivals.say_needed(name)} It does not change when that does."
    elif name := first_of(arrivals.extra):
        seen = (
            f"{wrong} changes with {phrases.elements(name, arrivals.extra[name])}, and should not."
        )
    else:
        return Observation(
            f"{wrong} is made from just the input elements that it needs, so look at how they are "
            f"combined, on {phrases.lines(lines)}."
        )
    return Observation(f"{seen} It is made on {phrases.lines(lines)}.")
