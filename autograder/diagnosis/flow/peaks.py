"""The largest of the exponentials that a loop with a running maximum adds up. It should be 1.

What is subtracted before `exp` cancels, so almost any value gives the right result if the rescale
uses it too. A mistake in the rescale can therefore be hidden by spoiling the maximum to match, and
only the peak tells such a change from a mend.
"""

from collections import defaultdict

import numpy as np

from autograder.diagnosis.flow.flow import Element
from autograder.diagnosis.flow.replay import Change
from autograder.wire.tape import Node

# This allows for a constant that was fitted.
NEAR = 0.02


class Peaks:
    def __init__(self, wrong: Element) -> None:
        self._wrong, replay = wrong, wrong.flow.replay
        turns: dict[int, list[Node]] = defaultdict(list)
        last_rescale, is_of_maxima = 0, replay.is_fixed.copy()
        for node in wrong.nodes:
            has_entries = not all(is_of_maxima[lanes].all() for lanes in node.operands)
            if node.op in ("exp", "exp2"):
                if has_entries:
                    turns[node.site].append(node)
                else:
                    last_rescale = node.first
            elif node.op in ("max", "maximum") or not has_entries:
                is_of_maxima[node.lanes] = True
        # A later pass may subtract more than the maximum, such as the logarithm of the sum.
        self._lanes = {
            nodes[0].line: np.concatenate(
                [node.first + np.flatnonzero(replay.of(node, wrong.reaching)) for node in nodes]
            )
            for nodes in turns.values()
            if nodes[0].first < last_rescale
        }

    def by_line(self) -> dict[int | None, float]:
        values = self._wrong.flow.replay.values
        return {line: float(values[lanes].max()) for line, lanes in self._lanes.items()}

    def are_one_with(self, change: Change) -> bool:
        replay, nodes = self._wrong.flow.replay, self._wrong.nodes
        peaks = (replay.changed(change, nodes, lanes).max() for lanes in self._lanes.values())
        return all(abs(peak - 1) < NEAR for peak in peaks)
