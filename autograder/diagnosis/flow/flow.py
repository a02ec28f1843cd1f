"""A taped call beside the right answer, and the data flow of one of its elements."""

import functools
from dataclasses import dataclass, field

import numpy as np

from autograder.diagnosis.flow import phrases
from autograder.diagnosis.flow.blocks import Block
from autograder.diagnosis.flow.oracle import Index, Oracle
from autograder.diagnosis.flow.replay import Replay, can_replay
from autograder.problems.inquiry import Inquiry
from autograder.wire.tape import Node, Tape

# An element that is this many times its bound from the right value is not wrong by rounding.
CLEARLY_WRONG = 8


@dataclass(frozen=True)
class Observation:
    """What was seen, where the evidence does not settle why. It is shown as a hint."""

    seen: str
    line: int | None = None


class Flow:
    def __init__(
        self,
        tape: Tape,
        recorded: np.ndarray,
        oracle: Oracle,
        inquiry: Inquiry,
        suspect: int | None = None,
    ) -> None:
        """If there is a `suspect` line, no other is searched for wrong arithmetic."""
        self.tape, self.recorded, self.oracle = tape, recorded, oracle
        self.inquiry, self.suspect = inquiry, suspect
        self.sizes = dict(zip(inquiry.dims, inquiry.case.shape, strict=True))
        self.replay = Replay(tape, recorded)
        self.can_be_followed = tape.is_whole and all(map(can_replay, tape.nodes))
        returned = {name: lanes.shape for name, lanes in tape.results.items()}
        self.right = {
            n: oracle.whole(n, s) for n, s in oracle.shapes().items() if returned.get(n) == s
        }
        self.blocks = [
            Block(n, n.access, tape.tensors[n.access.tensor]) for n in tape.nodes if n.access
        ]

    def ratios(self, name: str, values: np.ndarray) -> np.ndarray:
        """Each error as a share of its bound."""
        right, bound = self.right[name]
        ratios = np.nan_to_num(np.abs(values - right) / bound, nan=np.inf, posinf=np.inf)
        return np.where(np.isinf(bound), 0, ratios)

    @functools.cached_property
    def wrong(self) -> "Element | None":
        """The first clearly wrong element of the first wrong result. There is none if the result
        is right when it is worked out with no rounding."""
        for name in self.right:
            lanes = self.tape.results[name]
            if self.ratios(name, self.recorded[lanes]).max(initial=0) <= 1:
                continue
            ratios = self.ratios(name, self.replay.values[lanes])
            if ratios.max() > 1:
                return self.element(name, ratios >= min(CLEARLY_WRONG, ratios.max()))
        return None

    def element(self, name: str, marks: np.ndarray) -> "Element":
        """The first element of a result that has the highest mark."""
        return Element(self, name, tuple(map(int, np.unravel_index(marks.argmax(), marks.shape))))

    @property
    def shows_a_fault(self) -> bool:
        return self.wrong is not None or any(block.access.stray.any() for block in self.blocks)

    def launch_of(self, node: Node) -> int:
        return self.tape.programs[node.program or 0].launch

    def turns_of(self, block: Block) -> list[Block]:
        """Every time that its program made the same access."""
        place = block.node.site, block.node.program
        return [each for each in self.blocks if (each.node.site, each.node.program) == place]

    def size_named(self, size: float) -> str:
        """Such as "N = 781". A size that two dimensions have gets no letter."""
        letters = [letter for letter, each in self.sizes.items() if each == size]
        return f"{letters[0]} = {size:,g}" if len(letters) == 1 else f"{size:,g}"


@dataclass
class Element:
    flow: Flow
    result: str
    at: Index
    _needs: dict[str, np.ndarray] = field(default_factory=dict)

    def __str__(self) -> str:
        return phrases.element(self.result, self.at)

    @property
    def lane(self) -> int:
        return int(self.flow.tape.results[self.result][self.at])

    @functools.cached_property
    def reaching(self) -> np.ndarray:
        return self.flow.replay.reaching(self.lane)

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """The steps that it is made by, in order."""
        return [node for node in self.flow.replay.steps if self.reaching[node.lanes].any()]

    @functools.cached_property
    def influencing(self) -> np.ndarray:
        if not np.isfinite(self.flow.replay.values[self.lane]):
            return self.reaching
        return self.flow.replay.influencing(self.lane, self.nodes)

    @property
    def loads(self) -> list[Block]:
        blocks = (block for block in self.flow.blocks if block.access.kind == "load")
        return [block for block in blocks if self.reaching[block.node.lanes].any()]

    def needs(self, name: str) -> np.ndarray:
        if name not in self._needs:
            self._needs[name] = self.needs_among(
                name, np.ones(self.flow.tape.inputs[name].shape, bool)
            )
        return self._needs[name]

    def needs_among(self, name: str, among: np.ndarray) -> np.ndarray:
        return self.flow.oracle.needed(self.result, self.at, name, among)
