"""Why elements that a wrong one needs never got to it."""

from collections import defaultdict

import numpy as np

from autograder.diagnosis.flow import blocks, idle_lines, phrases
from autograder.diagnosis.flow.arrivals import Arrivals, first_of
from autograder.diagnosis.flow.blocks import Block
from autograder.diagnosis.flow.edges import mask_limit, odd_spacing
from autograder.diagnosis.flow.search import COMPARISONS
from autograder.problems.inquiry import Diagnosis


def masked_off(arrivals: Arrivals) -> Diagnosis | None:
    for block in (b for b in arrivals.wrong.loads if b.odd_step is None and not b.is_astray):
        off = (block.access.mask == 0) & arrivals.reaching(block) & ~block.overhanging
        if (lanes := off & block.inside & arrivals.carries_missing[block.node.operands[0]]).any():
            return too_tight(arrivals, block, lanes)
    return None


def too_tight(arrivals: Arrivals, block: Block, lanes: np.ndarray) -> Diagnosis:
    flow, line, tensor = arrivals.flow, block.node.line, block.tensor
    aimed = phrases.elements(tensor.name, blocks.marked(tensor, block.access.offsets[lanes]))
    cause = (
        f"{arrivals.wrong} needs {aimed}. {phrases.when(flow.tape, block.node)}, line {line} "
        f"points there, but its mask is off.{mask_limit(flow, block)}"
    )
    return Diagnosis("mask_too_tight", cause, line)


def repeated(arrivals: Arrivals) -> Diagnosis | None:
    """Two turns, or two programs, read the same elements where others are lacking."""
    firsts: dict[tuple[int, bytes], Block] = {}
    for block in arrivals.wrong.loads:
        lanes, node = arrivals.influential(block), block.node
        source = arrivals.source(block, lanes)
        if source is None or not arrivals.missing[source[0]].any():
            continue
        first = firsts.setdefault((node.site, block.access.offsets[lanes].tobytes()), block)
        if first is not block:
            by = "turn" if first.node.program == node.program else "program id"
            cause = (
                f"{arrivals.say_needed(source[0])} {arrivals.say_read(block, *source)} again. "
                f"How do its offsets depend on the {by}?"
            )
            cause += phrases.made_on("They come from", block.access.pointer_lines, node.line)
            return Diagnosis("repeated_read", cause, node.line)
    return None


def loaded_and_dropped(arrivals: Arrivals) -> Diagnosis | None:
    """Finds the last step that the lacking elements get to, where nothing takes them further."""
    wrong, replay, carries = arrivals.wrong, arrivals.replay, arrivals.carries_missing
    programs = {node.program for node in wrong.nodes}
    results = [lanes.ravel() for lanes in arrivals.flow.tape.results.values()]
    useful = replay.reaching(np.concatenate(results))
    mine = (n for n in replay.steps if n.program in programs and carries[n.lanes].any())
    # A comparison may decide a branch, which the tape does not show.
    mine = (node for node in mine if node.op not in COMPARISONS)
    if not (dead := [node for node in mine if not useful[node.lanes].any()]):
        return None
    starts = np.zeros_like(carries)
    starts[dead[0].lanes] = carries[dead[0].lanes]
    onward = replay.reached_from(starts)
    last = [node for node in dead if onward[node.lanes].any()][-1]
    feeding = replay.reaching(last.lanes)
    name = first_of({n: arrivals.missing[n] & feeding[own] for n, own in arrivals.inputs.items()})
    seen = arrivals.say_needed(name or "")
    if (kept := next((node for node in wrong.nodes if node.site == last.site), None)) is None:
        if any(node.op == "store" and onward[node.lanes].any() for node in dead):
            return None  # It was stored, so the fault may lie with whatever should load it.
        cause = (
            f"{seen} Line {last.line} works out a value from that, but nothing uses it. Where in "
            "the result does it belong?"
        )
        return Diagnosis("unused_value", cause, last.line)
    if kept.program == last.program:
        lost = f"line {last.line} makes of it on {phrases.turn(last)} is replaced by a later turn's"
    else:
        lost = f"one program stores on line {last.line} is replaced by another's"
    cause = f"{seen} That is loaded, but what {lost}. How should the parts be combined?"
    return Diagnosis("overwritten", cause, last.line)


def never_read(arrivals: Arrivals, name: str) -> Diagnosis | None:
    wrong, seen = arrivals.wrong, arrivals.say_needed(name)
    by_site: dict[int, list[tuple[Block, np.ndarray]]] = defaultdict(list)
    for block in wrong.loads:
        source = arrivals.source(block, arrivals.reaching(block) & block.made)
        if source and source[0] == name:
            by_site[block.node.site].append((block, source[1]))
    if not by_site:
        return _ignored(arrivals, name)
    # A pass that finds a maximum reads much, and moves the result little.
    turns = max(
        by_site.values(), key=lambda its: sum(arrivals.influential(b).sum() for b, _ in its)
    )
    block, read = turns[-1][0], np.any([read for _, read in turns], axis=0)
    if arrivals.times_loaded(block.node.site, name)[arrivals.missing[name]].all():
        return None  # They are loaded, and lost later.
    line, times = block.node.line, "once" if len(turns) == 1 else f"{len(turns):,} times"
    seen += f" Line {line} is run {times} for it, and gives it only {phrases.elements(name, read)}."
    # The spacing of a block's lanes cannot matter to an element that is made from just one.
    spacing = odd_spacing(block) if arrivals.reaching(block).sum() > 1 else ""
    question = " Do the grid, the loop's bounds and its step cover the rest?"
    origin = phrases.made_on("The offsets come from", block.access.pointer_lines, line)
    return Diagnosis("never_read", seen + (spacing or question) + origin, line)


def _ignored(arrivals: Arrivals, name: str) -> Diagnosis | None:
    seen = arrivals.say_needed(name)
    stores = [node for node in arrivals.wrong.nodes if node.op == "store"]
    if not stores:
        return None
    # Where several programs each add a part, some may rightly have nothing to do.
    programs = {node.program or 0 for node in stores if node.site == stores[-1].site}
    if skipped := idle_lines.skipped(arrivals.flow, programs, idle_lines.LOADS, seen):
        return skipped
    cause = (
        f"{seen} Nothing of {name} reaches it. Is {name} passed to the kernel, loaded, and used?"
    )
    return Diagnosis("input_ignored", cause, stores[-1].line)
