"""Loads that point at the wrong place."""

import numpy as np

from autograder.diagnosis.flow import blocks, phrases
from autograder.diagnosis.flow.arrivals import Arrivals, first_of
from autograder.diagnosis.flow.blocks import Block
from autograder.diagnosis.flow.edges import hangs_over, odd_spacing
from autograder.diagnosis.flow.lacking import too_tight
from autograder.diagnosis.flow.replay import REDUCTIONS
from autograder.problems.inquiry import Diagnosis
from autograder.wire.tape import Node


def carried_over(arrivals: Arrivals) -> Diagnosis | None:
    """A program makes several results in turn, and one starts from what the last one left."""
    wrong, flow, replay = arrivals.wrong, arrivals.flow, arrivals.replay
    stores = [b for b in flow.blocks if b.access.kind != "load" and arrivals.reaching(b).any()]
    # An element that both results use can lose its influence, if its two partners cancel.
    if first_of(arrivals.cut_off) or not stores or not (name := first_of(arrivals.extra)):
        return None
    earlier = [b.node for b in flow.turns_of(stores[-1]) if b.node.first < stores[-1].node.first]
    if not earlier:
        return None
    is_spoilt, border = wrong.influencing & arrivals.carries_extra, earlier[-1].first
    spoilt = [b.node for b in wrong.loads if replay.of(b.node, is_spoilt).any()]
    again = {b.node.site for b in wrong.loads if b.node.first > border}
    if not all(node.first < border and node.site in again for node in spoilt):
        return None
    for node in (node for node in wrong.nodes if node.first > border and node.op != "load"):
        if any((is_spoilt[lanes] & (lanes < border)).any() for lanes in node.operands):
            cause = (
                f"{wrong} gets all that it needs, and also "
                f"{phrases.elements(name, arrivals.extra[name])}. That was loaded for an earlier "
                f"store on line {earlier[-1].line}, and line {node.line} goes on from the value "
                "that it left. What must start afresh for each result?"
            )
            return Diagnosis("carried_over", cause, node.line)
    return None


def other_elements(arrivals: Arrivals) -> Diagnosis | None:
    """Elements that the wrong one does not depend on have moved it."""
    spoilt = []
    for block in arrivals.wrong.loads:
        lanes = arrivals.influential(block) & arrivals.replay.of(block.node, arrivals.carries_extra)
        if lanes.any():
            spoilt.append((block, lanes))
    for block, lanes in spoilt:
        if not arrivals.source(block, lanes) and (found := _wrong_partial(arrivals, block, lanes)):
            return found
    if not spoilt or (source := arrivals.source(*spoilt[0])) is None:
        return None
    (block, lanes), name = spoilt[0], source[0]
    follows_strides = block.odd_step is None
    later = [each for each in spoilt if not arrivals.source(*each)]
    is_tiled = follows_strides and (arrivals.times_loaded(block.node.site, name) == 1).all()
    if later and is_tiled:
        return _handed_on_wrongly(arrivals, name, *later[-1])
    if follows_strides and block.overhanging[lanes].all() and not arrivals.missing[name].any():
        return hangs_over(arrivals.flow, block)
    read = arrivals.source(block, arrivals.influential(block)) or source
    seen = f"{arrivals.say_needed(name)} {arrivals.say_read(block, *read)} for it."
    if not follows_strides or (mixed := _mixed_up(arrivals, block, name)) is None:
        if is_tiled and not arrivals.missing[name].any():
            return None  # The load is right, and a later step mixes its lanes.
        return Diagnosis("wrong_elements", seen + _why_there(arrivals, block), block.node.line)
    if mixed.op in REDUCTIONS:
        step, question = "reduction", "Which axis should it run along?"
    else:
        step, question = "step", "Along which axis is each of its operands broadcast?"
    seen += f" It read the right ones too, but the {step} on line {mixed.line} takes these."
    return Diagnosis("wrong_axis", f"{seen} {question}", mixed.line)


def _wrong_partial(arrivals: Arrivals, block: Block, lanes: np.ndarray) -> Diagnosis | None:
    """A load of what an earlier store left is at fault if that store also left the right data."""
    if block.odd_step is None and block.overhanging[lanes].all():
        return hangs_over(arrivals.flow, block)
    wrong, replay, tensor = arrivals.wrong, arrivals.replay, block.tensor
    site = replay.node_of(int(block.node.operands[0][lanes][0])).site
    is_right = arrivals.carries_needed & ~arrivals.carries_extra & ~wrong.reaching
    there = np.zeros(tensor.shape, bool)
    for store in (each for each in arrivals.flow.blocks if each.node.site == site):
        fits = store.made & replay.of(store.node, is_right)
        there |= blocks.marked(tensor, store.places[fits] - tensor.offset)
    read = blocks.marked(tensor, block.access.offsets[arrivals.influential(block)])
    if not there.any() or not read.any():
        return None
    cause = (
        f"What {wrong} needs was stored in {phrases.elements(tensor.name, there)}. "
        f"{arrivals.say_read(block, tensor.name, read)} for it."
    )
    return Diagnosis("wrong_elements", cause + _why_there(arrivals, block), block.node.line)


def _handed_on_wrongly(arrivals: Arrivals, name: str, block: Block, lanes: np.ndarray) -> Diagnosis:
    """The first kernel loads each element once, so a later one has taken the wrong part."""
    tensor, wrong = block.tensor, arrivals.wrong
    read = blocks.marked(tensor, block.access.offsets[lanes])
    cause = (
        f"{arrivals.say_needed(name)} {arrivals.say_read(block, tensor.name, read)} for it, which "
        f"comes from {phrases.elements(name, arrivals.extra[name])}. Do this load and the stores "
        f"of {tensor.name} and {wrong.result} agree on where each part lies?"
    )
    stores = [node.line or 0 for node in wrong.nodes if node.op == "store"]
    cause += phrases.made_on("See", [*block.access.pointer_lines, *stores], block.node.line)
    return Diagnosis("wrong_elements", cause, block.node.line)


def _mixed_up(arrivals: Arrivals, block: Block, name: str) -> Node | None:
    """The step that takes the wrong lanes of a load which also held all the right ones."""
    wrong, replay = arrivals.wrong, arrivals.replay
    held = np.concatenate([b.node.operands[0][b.made] for b in arrivals.flow.turns_of(block)])
    needed = arrivals.inputs[name][wrong.needs(name)]
    if len(block.steps) < 2 or not needed.size or not np.isin(needed, held).all():
        return None
    is_spoilt = wrong.influencing & arrivals.carries_extra
    for node in (node for node in wrong.nodes if node.first > block.node.first):
        here = replay.of(node, is_spoilt)
        if here.any() and node.op == "dot":
            return None
        if (here & replay.of(node, arrivals.carries_needed)).any():
            return node
    return None


def in_place_of_own(arrivals: Arrivals) -> Diagnosis | None:
    """A load whose block is laid over the result's, lane for lane, but at other indices."""
    wrong, flow = arrivals.wrong, arrivals.flow
    right, bound = flow.right[wrong.result]
    for block in reversed(wrong.loads):
        lanes, tensor = arrivals.reaching(block), block.tensor
        if lanes.sum() != 1 or lanes.size == 1 or tensor.shape != right.shape:
            continue
        if not (lanes & block.made).any():
            return _reads_nothing(arrivals, block, lanes)
        read = blocks.marked(tensor, block.access.offsets[lanes])
        is_theirs = np.abs(arrivals.replay.values[wrong.lane] - right[read]) <= bound[read]
        if is_theirs.any() and not read[wrong.at]:
            cause = (
                f"{wrong} holds the value that belongs in {phrases.elements(wrong.result, read)}. "
                f"{arrivals.say_read(block, tensor.name, read)} for it."
            )
            return Diagnosis("wrong_elements", cause + _why_there(arrivals, block), block.node.line)
    return None


def _reads_nothing(arrivals: Arrivals, block: Block, lane: np.ndarray) -> Diagnosis:
    if (lane & block.inside & ~block.overhanging).any() and block.made.any():
        return too_tight(arrivals, block, lane)
    line, access = block.node.line, block.access
    state = "is outside the tensor" if access.mask[lane].any() else "is masked off"
    cause = (
        f"{arrivals.wrong} is made from one lane of line {line}, which {state} and holds no "
        f"element. {phrases.when(arrivals.flow.tape, block.node)}, that block begins at "
        f"{phrases.address(block.tensor.name, block.start)}. Where should it begin, and which "
        "lanes should be on?"
    )
    cause += phrases.made_on("See", [*access.pointer_lines, *access.mask_lines], line)
    return Diagnosis("reads_nothing", cause, line)


def outside_the_tensor(arrivals: Arrivals, name: str) -> Diagnosis | None:
    """Stray lanes stand where the lacking elements should."""
    for block in arrivals.wrong.loads:
        lanes = arrivals.reaching(block) & (block.access.stray != 0) & ~block.overhanging
        if lanes.any():
            line, offset = block.node.line, int(block.access.offsets[lanes][0])
            cause = (
                f"{arrivals.say_needed(name)} {phrases.when(arrivals.flow.tape, block.node)}, line "
                f"{line} points at {phrases.address(block.tensor.name, offset)} for it, outside "
                "the tensor."
            )
            return Diagnosis("stray_block", cause + _why_there(arrivals, block), line)
    return None


def _why_there(arrivals: Arrivals, block: Block) -> str:
    """Sentences that begin with a space."""
    line, lines, tensor = block.node.line, set(block.access.pointer_lines), block.tensor
    before = [b for b in arrivals.flow.turns_of(block) if b.node.turn < block.node.turn]
    # Only a turn that went into the same element shows that the block began in the right place.
    if before := [b for b in before if arrivals.reaching(b).any()]:
        question = (
            f" Since the turn before, the pointers have moved by {block.start - before[-1].start:,}"
            f", and {tensor.name} has strides {tensor.strides}. How far should one turn take them?"
        )
        moving = lines - set(before[0].access.pointer_lines)
        return question + phrases.made_on("See", moving or lines, line)
    question = " Where should this block begin, and how far apart are its lanes?"
    return (odd_spacing(block) or question) + phrases.made_on("The offsets come from", lines, line)
