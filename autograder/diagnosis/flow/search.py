"""Try changes to a tape's arithmetic, to find those with which a wrong result comes out right.

Each is tried on the steps that make one wrong element, and if that comes right, on all of them.
"""

import bisect
import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from autograder.diagnosis.flow.flow import Element
from autograder.diagnosis.flow.peaks import Peaks
from autograder.diagnosis.flow.replay import Change, Operands
from autograder.wire.tape import Node

Step = Callable[[Node, Operands], np.ndarray]
# The work that one search may take, in lanes. It is counted so that every machine finds the same.
MOST_WORK = 400_000_000
# With no rounding, the right arithmetic uses far less than its bound. A near miss does not count.
RIGHT = 0.25
MOST_FITTING_STEPS = 24
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")


@dataclass(frozen=True)
class Mend:
    id: str
    # What is wrong, and a question.
    words: str
    step: Step
    # It stands for leaving out a whole turn, of which another result may need the rest.
    may_spoil_others: bool = False


Mends = Callable[["Search", Node], Iterator[Mend]]


class Search:
    def __init__(self, wrong: Element) -> None:
        self.wrong, self.flow, self.replay = wrong, wrong.flow, wrong.flow.replay
        self._target = self.flow.right[wrong.result][0][wrong.at]
        self._slack = RIGHT * self.flow.right[wrong.result][1][wrong.at]
        self._sites: dict[int, set[int]] = defaultdict(set)
        for node in self.replay.steps:
            self._sites[node.origin].add(node.site)
        self._firsts = {node.site: node for node in reversed(self.replay.steps)}
        self._suspects = [
            n for n in self._lines() if n.line and self.flow.suspect in (None, n.line)
        ]
        self.is_fixed = self.replay.is_fixed
        self._runs: dict[int | None, dict[int, list[Node]]] = defaultdict(lambda: defaultdict(list))
        for node in self.replay.steps:
            self._runs[node.program][node.site].append(node)
        self._right_already = self._right_in(self.replay.values)
        self._most_work = self.replay.work + MOST_WORK

    def _lines(self) -> Iterator[Node]:
        """One node for each place that could change. Of two changes with one effect, the later is
        nearer to what is seen, so it is first. A change to one call of a helper is its caller's."""
        origins = {node.origin: node for node in self.wrong.nodes}
        yield from sorted(origins.values(), key=lambda node: (node.op == "store", -node.first))
        for node in reversed({node.site: node for node in self.wrong.nodes}.values()):
            if len(self._sites[node.origin]) > 1:
                yield node.model_copy(update={"line": node.caller, "origin": 0})

    def _changed(self, node: Node) -> frozenset[int]:
        return frozenset(self._sites[node.origin] if node.origin else [node.site])

    def mends(self, kind: Mends) -> list[tuple[Node, Mend]]:
        """For each site that has one, its first change of this kind that makes the result right.
        Those that leave another result wrong are dropped, unless all do."""
        found = [(node, *mend) for node in self._suspects if (mend := self._mending(kind, node))]
        most = max((len(right) for _, _, right in found), default=0)
        return [(node, candidate) for node, candidate, right in found if len(right) == most]

    def _mending(self, kind: Mends, node: Node) -> tuple[Mend, list[str]] | None:
        """Also gives the results that are then right. A change that spoils one is no mend."""
        for candidate in kind(self, node):
            if self.replay.work > self._most_work:
                break
            if abs(self._miss(node, candidate.step)) <= self._slack:
                change = Change(self._changed(node), candidate.step)
                if not self._peaks.are_one_with(change):
                    continue
                right = self.right_with(change)
                kept = [] if candidate.may_spoil_others else self._right_already
                if {self.wrong.result, *kept} <= set(right):
                    return candidate, right
        return None

    def is_shift(self, node: Node) -> bool:
        """A change that freezes a row's maximum can hide a mistake, as a fixed shift cancels."""
        return node.op in ("max", "maximum") and node.site in self._subtracted

    @functools.cached_property
    def _subtracted(self) -> set[int]:
        """The sites whose values go into a subtraction, or into a running maximum."""
        users = (node for node in self.wrong.nodes if node.op in ("subtract", "maximum"))
        return {self.replay.node_of(int(each.flat[0])).site for n in users for each in n.operands}

    @functools.cached_property
    def _peaks(self) -> Peaks:
        return Peaks(self.wrong)

    def right_with(self, change: Change) -> list[str]:
        """The results that are wholly right once the change is made."""
        try:
            values = self.replay.changed(change, self.replay.steps, ...)
        except ValueError:  # The shapes do not fit in another program.
            return []
        return self._right_in(values)

    def _right_in(self, values: np.ndarray) -> list[str]:
        results = self.flow.tape.results
        ratios = {name: self.flow.ratios(name, values[results[name]]) for name in self.flow.right}
        return [name for name, each in ratios.items() if each.max(initial=0) <= RIGHT]

    def _miss(self, node: Node, step: Step) -> float:
        try:
            value = self.replay.changed(
                Change(self._changed(node), step), self.wrong.nodes, self.wrong.lane
            )
        except ValueError:  # The shapes do not fit.
            return math.inf
        return float(value - self._target)

    def fit(self, node: Node, step: Callable[[float], Step], start: float) -> float | None:
        """The number with which the wrong element comes out right, by the secant method."""
        if self.replay.work > self._most_work:
            return None
        x, before = start, start * 0.875 or 0.125
        miss, missed = self._miss(node, step(x)), self._miss(node, step(before))
        for _ in range(MOST_FITTING_STEPS):
            if abs(miss) <= self._slack * 1e-4:
                return x
            if not math.isfinite(missed) or miss == missed:
                break
            if math.isfinite(miss):
                x, before, missed = x - miss * (x - before) / (miss - missed), x, miss
            else:
                x = (x + before) / 2
            miss = self._miss(node, step(x))
        return None

    def constant(self, node: Node, number: int) -> float | None:
        """An operand's value on the first turn, if it is one number that depends on no input."""
        firsts = (self._firsts[site].operands[number].ravel() for site in self._changed(node))
        lanes = np.concatenate(list(firsts))
        values = np.unique(self.replay.values[lanes])
        return float(values[0]) if self.is_fixed[lanes].all() and len(values) == 1 else None

    def others(self, node: Node) -> Iterator[Callable[[Node], np.ndarray | None]]:
        """The values that the program has at hand by then, and those of the turn before."""
        for site, runs in reversed(self._runs[node.program].items()):
            if runs[0].first < node.first and runs[0].op not in ("store", *COMPARISONS):
                for back in (1, 2)[: len(runs)]:
                    yield functools.partial(self._value, site, back)

    def _value(self, site: int, back: int, node: Node) -> np.ndarray | None:
        runs = self._runs[node.program].get(site, [])
        index = bisect.bisect_left(runs, node.first, key=lambda run: run.first) - back
        if index < 0:
            return None
        value = self.replay.of(runs[index])
        is_column = value.ndim == 1 and len(node.shape) == 2 and len(value) == node.shape[0]
        return value[:, None] if is_column and len(value) != node.shape[1] else value
