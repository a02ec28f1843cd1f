"""The input elements that reached a wrong element, beside those that it needs."""

import functools

import numpy as np

from autograder.diagnosis.flow import phrases
from autograder.diagnosis.flow.blocks import Block
from autograder.diagnosis.flow.flow import Element

# For each input, some of its elements.
Marks = dict[str, np.ndarray]


class Arrivals:
    def __init__(self, wrong: Element) -> None:
        self.wrong, self.flow, self.replay = wrong, wrong.flow, wrong.flow.replay
        self.inputs = inputs = wrong.flow.tape.inputs
        got = {name: wrong.influencing[lanes] for name, lanes in inputs.items()}
        self.extra = {name: got[name] & ~wrong.needs(name) for name in inputs}
        lacking = {name: wrong.needs_among(name, wrong.needs(name) & ~got[name]) for name in inputs}
        # An element loses its influence when its partner in a product fails to arrive.
        self.cut_off = {name: lacking[name] & ~wrong.reaching[inputs[name]] for name in inputs}
        self.missing = self.cut_off if first_of(self.cut_off) else lacking

    @functools.cached_property
    def carries_extra(self) -> np.ndarray:
        return self._carrying(self.extra)

    @functools.cached_property
    def carries_missing(self) -> np.ndarray:
        return self._carrying(self.missing)

    @functools.cached_property
    def carries_needed(self) -> np.ndarray:
        return self._carrying({name: self.wrong.needs(name) for name in self.inputs})

    def _carrying(self, marks: Marks) -> np.ndarray:
        """For each lane of the tape, whether one of these elements has a path to it."""
        starts = np.zeros(len(self.replay.values), bool)
        for name, lanes in self.inputs.items():
            starts[lanes[marks[name]]] = True
        return self.replay.reached_from(starts)

    def source(self, block: Block, lanes: np.ndarray) -> tuple[str, np.ndarray] | None:
        """The input and its elements that these lanes point at, directly or in a copy."""
        held = block.node.operands[0][lanes & block.inside]
        marks = {name: np.isin(own, held) for name, own in self.inputs.items()}
        return (name, marks[name]) if (name := first_of(marks)) else None

    def times_loaded(self, site: int, name: str) -> np.ndarray:
        """How often all programs between them load each element of an input at this site."""
        alike = (block for block in self.flow.blocks if block.node.site == site)
        held = np.concatenate([block.node.operands[0][block.made] for block in alike])
        return np.bincount(held, minlength=len(self.replay.values))[self.inputs[name]]

    def reaching(self, block: Block) -> np.ndarray:
        return self.replay.of(block.node, self.wrong.reaching)

    def influential(self, block: Block) -> np.ndarray:
        return self.replay.of(block.node, self.wrong.influencing) & block.made

    def say_needed(self, name: str) -> str:
        """What is lacking of this input, or else all that is needed of it."""
        marked = self.missing[name] if self.missing[name].any() else self.wrong.needs(name)
        needed = phrases.elements(name, marked) if marked.any() else f"nothing of {name}"
        return f"{self.wrong} needs {needed}."

    def say_read(self, block: Block, name: str, marked: np.ndarray) -> str:
        when = phrases.when(self.flow.tape, block.node)
        return f"{when}, line {block.node.line} read {phrases.elements(name, marked)}"


def first_of(marks: Marks) -> str | None:
    return next((name for name, marked in marks.items() if marked.any()), None)
