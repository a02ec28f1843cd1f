"""Lanes that leave their tensor, or their row."""

import numpy as np

from autograder.diagnosis.flow import blocks, phrases
from autograder.diagnosis.flow.blocks import Block
from autograder.diagnosis.flow.flow import Flow
from autograder.problems.inquiry import Diagnosis


def hangs_over(flow: Flow, block: Block) -> Diagnosis:
    kept, line, tensor = block.access.mask != 0, block.node.line, block.tensor
    d, along = next((d, a) for d, a in block.indices.items() if (a[kept] >= tensor.shape[d]).any())
    last, edge = int(along[kept].max()), flow.size_named(tensor.shape[d])
    cause = f"{phrases.when(flow.tape, block.node)}, line {line}'s block hangs over the end of "
    cause += f"{tensor.name}, whose dimension {d} has size {edge}"
    see = phrases.made_on("See", [*block.access.pointer_lines, *block.access.mask_lines], line)
    if (first := int(along.min())) % (np.ptp(along) + 1):
        # The mask may be right, and the block out of place.
        cause += (
            f". The block begins at index {first:,}, and its lanes are on up to {last:,}. Where "
            "should it begin, and which lanes should its mask stop?"
        )
        return Diagnosis("stray_block", cause + see, line)
    if len(block.steps) == 1 and d < len(tensor.shape) - 1:
        cause += (
            f". Its lanes are {tensor.strides[d]:,} apart. Are they meant to run along that "
            "dimension, and if so, what stops them at its end?"
        )
        return Diagnosis("stray_block", cause + see, line)
    if last == along.max():
        cause += ", and no mask stops the lanes that do. Which of its offsets can run past that?"
    else:
        stop = flow.size_named(last + 1)
        cause += f". Its mask stops only at {stop}. What is the last index that exists?"
    cause += phrases.made_on("The mask comes from", block.access.mask_lines, line)
    return Diagnosis("missing_mask", cause, line)


def reversed_mask(flow: Flow) -> Diagnosis | None:
    for block in flow.blocks:
        is_on, line = block.access.mask != 0, block.node.line
        if is_on.any() and np.array_equal(is_on, block.overhanging) and not is_on.all():
            cause = (
                f"{phrases.when(flow.tape, block.node)}, line {line}'s mask is on for the lanes "
                f"past the end of {block.tensor.name}, and off for all the others. Does a mask say "
                "which lanes to skip, or which to keep?"
            )
            cause += phrases.made_on("It comes from", block.access.mask_lines, line)
            return Diagnosis("reversed_mask", cause, line)
    return None


def odd_spacing(block: Block) -> str:
    """A sentence that begins with a space, or nothing if the lanes follow the tensor's strides."""
    if (step := block.odd_step) is None:
        return ""
    name, strides = block.tensor.name, block.tensor.strides
    both = " along two axes" if list(block.steps.values()).count(step) > 1 else ""
    return (
        f" Neighbouring lanes are {step:,} apart{both}, and {name} has strides {strides}. "
        "Which stride goes with which index?"
    )


def mask_limit(flow: Flow, block: Block) -> str:
    """What to ask of a mask that is off where it should be on. It begins with a space."""
    alike, seen = [each for each in flow.blocks if each.node.site == block.node.site], ""
    for d, along in block.indices.items():
        kept = (each.indices[d][each.made].max(initial=-1) for each in alike if d in each.indices)
        size, reach = block.tensor.shape[d], int(max(kept)) + 1
        if 0 < reach < min(size, along.max() + 1):
            stop, end = flow.size_named(reach), flow.size_named(size)
            seen = f" It stops at {stop} in a dimension that runs to {end}."
            break
    origin = phrases.made_on("The mask comes from", block.access.mask_lines, block.node.line)
    return f"{seen} Which index should each part of the mask compare, and with which size?{origin}"


def leaves_its_tensor(flow: Flow) -> Diagnosis | None:
    """For a stray access that no comparison of elements has explained."""
    strays = [block for block in flow.blocks if block.access.stray.any()]
    if not strays:
        return None
    block = strays[0]
    line, name, is_stray = block.node.line, block.tensor.name, block.access.stray != 0
    if block.odd_step is None and block.overhanging[is_stray].all():
        return hangs_over(flow, block)
    offset = int(block.access.offsets[is_stray][0])
    cause = f"{phrases.when(flow.tape, block.node)}, line {line} points at "
    cause += f"{phrases.address(name, offset)}, outside the tensor."
    if spacing := odd_spacing(block):
        cause += spacing
    elif (
        flow.right.keys() == flow.oracle.shapes().keys()
        and not flow.wrong
        and not np.any(block.made)
        and _reaches_all(flow, block)
    ):
        cause += (
            " The result is right without that block. Is it from a program or a turn too many, "
            "with no mask to stop it?"
        )
    else:
        cause += " Where should this block begin, and which lanes should its mask stop?"
    cause += phrases.made_on("The offsets come from", block.access.pointer_lines, line)
    return Diagnosis("stray_block", cause, line)


def _reaches_all(flow: Flow, block: Block) -> bool:
    """Whether the line's other blocks cover the whole tensor between them."""
    alike = (b for b in flow.blocks if (b.node.site, b.tensor) == (block.node.site, block.tensor))
    offsets = np.concatenate([each.access.offsets[each.made] for each in alike])
    return bool(blocks.marked(block.tensor, offsets).all())
