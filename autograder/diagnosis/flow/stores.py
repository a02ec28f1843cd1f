"""Elements that no program wrote, or that two did."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from autograder.diagnosis.flow import blocks, idle_lines, phrases
from autograder.diagnosis.flow.blocks import Block
from autograder.diagnosis.flow.edges import hangs_over, mask_limit, odd_spacing
from autograder.diagnosis.flow.flow import Flow
from autograder.problems.inquiry import Diagnosis
from autograder.report.verdict import Verdict
from autograder.wire.tape import Tensor


@dataclass(frozen=True)
class Hole:
    """Elements of one storage that are used, though nothing was stored in them."""

    tensor: Tensor
    offsets: np.ndarray
    stores: list[Block]

    def __str__(self) -> str:
        return phrases.elements(self.tensor.name, blocks.marked(self.tensor, self.offsets))


def find_hole(flow: Flow) -> Hole | None:
    """One that some wrong element comes from."""
    if (wrong := flow.wrong) is None:
        return None
    lanes = flow.tape.results[wrong.result]
    is_wrong = flow.ratios(wrong.result, flow.replay.values[lanes]) > 1
    reaching = flow.replay.reaching(lanes[is_wrong])
    for node in flow.tape.nodes:
        if node.op not in ("unwritten", "memory") or not reaching[node.lanes].any():
            continue
        on_it = [block for block in flow.blocks if block.tensor.storage == node.first]
        stores = [block for block in on_it if block.access.kind != "load"]
        used = reaching[node.lanes].copy()
        loads = (block for block in on_it if block.access.kind == "load")
        reader = next((b for b in loads if used[b.places[b.made]].any()), None)
        earlier = [block for block in stores if reader and block.node.first < reader.node.first]
        launch = flow.launch_of(reader.node) if reader else 0
        earlier = [block for block in earlier if flow.launch_of(block.node) < launch] or earlier
        # A kernel that updates in place does not make up for a store that should have come first.
        stores = earlier if earlier and node.op == "unwritten" else stores
        for block in stores:
            used[block.places[block.made]] = False
        # Zeros that atomics add to, or that pad a copy, are meant to be used.
        if not used.any() or (node.op == "memory" and not stores):
            continue
        for tensor in dict.fromkeys(block.tensor for block in [*stores, *on_it]):
            offsets = np.flatnonzero(used) - tensor.offset
            if blocks.marked(tensor, offsets).any():
                return Hole(
                    tensor, offsets, [b for b in stores if b.tensor.offset == tensor.offset]
                )
    return None


def _clashes(flow: Flow, stores: list[Block]) -> Iterator[tuple[Block, Block, np.ndarray]]:
    """An earlier store, a later one from the same line, and its lanes that meet the earlier."""
    writers: dict[tuple[int, int, int], np.ndarray] = {}
    for number, block in enumerate(stores):
        if block.access.kind != "store" or block.node.program is None:
            continue
        launch, storage = flow.launch_of(block.node), block.tensor.storage
        size = math.prod(flow.replay.node_of(storage).shape)
        last = writers.setdefault((launch, block.node.site, storage), np.full(size, -1))
        earlier = np.where(block.made, last[np.where(block.made, block.places, 0)], -1)
        if (earlier >= 0).any():
            yield stores[earlier.max()], block, earlier == earlier.max()
        last[block.places[block.made]] = number


def _who(flow: Flow, first: Block, second: Block) -> str:
    one, other = (flow.tape.programs[block.node.program or 0] for block in (first, second))
    if one == other:
        return f"Turns {first.node.turn} and {second.node.turn} of the loop"
    return f"Programs {phrases.program_id(one)} and {phrases.program_id(other)}"


def written_twice(flow: Flow) -> Diagnosis | None:
    """A second store is a fault only if it leaves a hole, or races."""
    hole, finding = find_hole(flow), flow.inquiry.finding
    racing = [
        b for b in flow.blocks if (Verdict.RACE, b.node.line) == (finding.verdict, finding.line)
    ]
    for first, second, lanes in _clashes(flow, hole.stores if hole else racing):
        tensor, line = second.tensor, second.node.line
        spills = (b for b in (first, second) if (b.made & b.overhanging).any())
        if not hole and (spill := next(spills, None)):
            return hangs_over(flow, spill)
        both = phrases.elements(tensor.name, blocks.marked(tensor, second.access.offsets[lanes]))
        seen = f"{_who(flow, first, second)} both store to {both} on line {line}"
        seen += f", and nothing stores to {hole}." if hole else "."
        by = "turn" if first.node.program == second.node.program else "program's id"
        question = f" Each element needs one owner. How do the offsets depend on the {by}?"
        origin = phrases.made_on("They come from", second.access.pointer_lines, line)
        return Diagnosis(
            "overlapping_stores", seen + (odd_spacing(second) or question) + origin, line
        )
    return None


def lines_race(flow: Flow) -> Diagnosis | None:
    """Stores on two lines, made by two programs of one launch, meet."""
    stores = [block for block in flow.blocks if block.access.kind == "store"]
    writers: dict[tuple[int, int], np.ndarray] = {}
    for number, block in enumerate(stores):
        storage, line = block.tensor.storage, block.node.line
        size = math.prod(flow.replay.node_of(storage).shape)
        last = writers.setdefault((flow.launch_of(block.node), storage), np.full(size, -1))
        places = block.places[block.made]
        for met in np.unique(last[places]) if line == flow.inquiry.finding.line else ():
            other = stores[met]
            if met >= 0 and other.node.program != block.node.program and other.node.line != line:
                both = blocks.marked(
                    block.tensor, places[last[places] == met] - block.tensor.offset
                )
                cause = (
                    f"{_who(flow, other, block)} both store to "
                    f"{phrases.elements(block.tensor.name, both)}, on lines {other.node.line} and "
                    f"{line}. Each element needs one owner. Which tensor, and which part of it, is "
                    "each line meant to fill?"
                )
                return Diagnosis("overlapping_stores", cause, line)
        last[places] = number
    return None


def spills_over(flow: Flow) -> Diagnosis | None:
    """Lanes past the end of a row have replaced what was stored at the start of the next."""
    if (wrong := flow.wrong) is None:
        return None
    clashing = {block.node.site for _, block, _ in _clashes(flow, flow.blocks)}
    for block in (block for block in flow.blocks if block.node.site in clashing):
        spilt = block.made & block.overhanging & flow.replay.of(block.node, wrong.reaching)
        if block.odd_step is None and spilt.any():
            return hangs_over(flow, block)
    return None


def masked_off(flow: Flow) -> Diagnosis | None:
    if (hole := find_hole(flow)) is None:
        return None
    for block in hole.stores:
        off = (block.access.mask == 0) & ~block.overhanging
        lanes = off & np.isin(block.access.offsets, hole.offsets)
        if lanes.any() and block.odd_step is None and not block.is_astray:
            line, tensor = block.node.line, block.tensor
            aimed = phrases.elements(
                tensor.name, blocks.marked(tensor, block.access.offsets[lanes])
            )
            cause = (
                f"{phrases.when(flow.tape, block.node)}, line {line} points at {aimed}, but its "
                f"mask is off there, and nothing else stores there.{mask_limit(flow, block)}"
            )
            return Diagnosis("mask_too_tight", cause, line)
    return None


def not_updated(flow: Flow) -> Diagnosis | None:
    """A later launch rewrites the result, and the elements that it misses are wrong."""
    if (wrong := flow.wrong) is None:
        return None
    stores = [block for block in flow.blocks if block.access.kind != "load"]
    own = next((b for b in stores if b.node is flow.replay.node_of(wrong.lane)), None)
    last = [block for block in stores if own and block.tensor.storage == own.tensor.storage][-1:]
    if own is None or flow.launch_of(last[0].node) == flow.launch_of(own.node):
        return None
    line, program = last[0].node.line, flow.tape.programs[last[0].node.program or 0]
    loads = (
        b
        for b in flow.blocks
        if b.access.kind == "load" and flow.launch_of(b.node) == program.launch
    )
    if all(block.tensor.storage != own.tensor.storage for block in loads):
        return None  # The launches may share the result out between them.
    cause = (
        f"{wrong} keeps what line {own.node.line} stored. Line {program.launch_line} launches a "
        f"kernel that updates other elements, but its store on line {line} never reaches this one. "
        "Do its grid, offsets and mask cover each element?"
    )
    cause += phrases.made_on("The offsets come from", last[0].access.pointer_lines, line)
    return Diagnosis("never_written", cause, line)


def never_written(flow: Flow) -> Diagnosis | None:
    if (hole := find_hole(flow)) is None:
        return None
    if not hole.stores:
        return _nothing_stores(flow, hole)
    last, tensor = hole.stores[-1], hole.tensor
    line, program = last.node.line, flow.tape.programs[last.node.program or 0]
    alike = [block for block in hole.stores if block.tensor == tensor]
    written = blocks.marked(tensor, np.concatenate([b.access.offsets[b.made] for b in alike]))
    reach = phrases.elements(tensor.name, written) if written.any() else f"none of {tensor.name}"
    count = math.prod(program.grid)
    cause = (
        f"Nothing stores to {hole}. Line {program.launch_line} launches {count:,} "
        f"program{'s' if count != 1 else ''}, and the store on line {line} reaches {reach}"
    )
    if stray := next((block for block in alike if block.access.stray.any()), None):
        offset = int(stray.access.offsets[stray.access.stray != 0][0])
        cause += f", and also {phrases.address(tensor.name, offset)}, outside it"
    question = " Do the grid, the loop and the offsets cover each element between them?"
    cause += f".{odd_spacing(last) or question}"
    cause += phrases.made_on("The offsets come from", last.access.pointer_lines, line)
    return Diagnosis("never_written", cause, line)


def _nothing_stores(flow: Flow, hole: Hole) -> Diagnosis:
    load = next(block for block in flow.blocks if block.tensor == hole.tensor)
    cause = (
        f"Line {load.node.line} reads {hole}, which still holds what torch.empty left there: no "
        "kernel has stored to it. What was meant to fill it?"
    )
    return Diagnosis("never_written", cause, load.node.line)


def never_touched(flow: Flow) -> Diagnosis | None:
    wrong, programs = flow.wrong, flow.tape.programs
    if wrong is None or wrong.nodes or not flow.can_be_followed:
        return None
    if not programs:
        cause = "No kernel is launched, so nothing fills the tensor that is returned."
        return None if flow.inquiry.evidence.launches else Diagnosis("never_written", cause, None)
    storage = flow.replay.node_of(wrong.lane).first
    if any(block.tensor.storage == storage for block in flow.blocks):
        return None
    seen = f"Nothing stores to {wrong}, nor to the rest of the tensor that is returned."
    for launch in sorted({program.launch for program in programs}, reverse=True):
        its_own = {number for number, each in enumerate(programs) if each.launch == launch}
        if skipped := idle_lines.skipped(flow, its_own, idle_lines.STORES, seen):
            return skipped
    cause = f"{seen} Is it passed to the kernel, and is it the one that the kernel stores to?"
    lines = {program.launch_line for program in programs}
    return Diagnosis("never_written", cause, lines.pop() if len(lines) == 1 else None)


def starts_unwritten(flow: Flow) -> Diagnosis | None:
    """Memory from torch.empty is added to, or read before the store that fills it."""
    if (wrong := flow.wrong) is None:
        return None
    is_unwritten = np.zeros_like(wrong.reaching)
    for node in (node for node in flow.tape.nodes if node.op == "unwritten"):
        is_unwritten[node.lanes] = wrong.reaching[node.lanes]
    for node in wrong.nodes:
        if any(is_unwritten[lanes].any() for lanes in node.operands):
            verb = "adds to" if node.op == "add" else "reads"
            cause = (
                f"{wrong} comes from memory that line {node.line} {verb} while it still holds what "
                "torch.empty left there. What should it hold to begin with?"
            )
            return Diagnosis("starts_unwritten", cause, node.line)
    return None
