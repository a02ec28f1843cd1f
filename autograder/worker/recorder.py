"""Collect the evidence of the request that is running."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FrameType
from typing import Any

import torch

from autograder.wire import evidence
from autograder.wire.evidence import MOST_RECORDS, EventKind, Evidence, Experiment, StrayAccess

Fields = dict[str, Any]


class EvidenceRecorder:
    def __init__(self) -> None:
        self.file = Path()
        self.is_importing = False
        self.begin(Experiment(), reads_code=False)

    def begin(self, experiment: Experiment, reads_code: bool) -> None:
        self.experiment, self.reads_code = experiment, reads_code
        self.inputs: list[torch.Tensor] = []
        self.returned: list[Any] = []
        self.stray: StrayAccess | None = None
        self.largest_allocation = 0
        self.false_claims: dict[int, Fields] = {}
        self._accesses: dict[tuple[Any, ...], tuple[Fields, torch.Tensor]] = {}
        self._events: dict[tuple[Any, ...], Fields] = {}
        self._launches: dict[tuple[str, int], Fields] = {}
        self._in_this_program: set[tuple[Any, ...]] = set()

    def begin_program(self) -> None:
        self._in_this_program.clear()

    def line(self) -> int | None:
        """The innermost line of the submission that is running."""
        name = str(self.file)
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame.f_code.co_filename != name:
            frame = frame.f_back
        return frame.f_lineno if frame else None

    def access(self, key: tuple[Any, ...], tensor: torch.Tensor, new: Callable[[], Fields]) -> Any:
        if key not in self._accesses:
            self._accesses[key] = new(), tensor
        return self._accesses[key][0]

    def event(self, kind: EventKind, value: int = 0) -> None:
        frame_line = self.line()
        if frame_line is None:
            return
        key = (kind, frame_line, value)
        fields = self._events.setdefault(key, {"kind": kind, "line": frame_line, "value": value})
        if key in self._in_this_program:
            fields["in_loop"] = True
        self._in_this_program.add(key)

    def saw(self, kind: EventKind) -> bool:
        return any(key[0] == kind for key in self._in_this_program)

    def launch(self, **fields: Any) -> Fields:
        """The first launch's fields stand for later ones from the same line."""
        if (line := self.line()) is None:
            return fields
        return self._launches.setdefault((fields["kernel"], line), fields | {"line": line})

    def finish(self) -> Evidence:
        """Releases the call's tensors. Evidence that does not fit its limits is dropped."""
        accesses = [
            fields
            | {
                "is_input": _among(tensor, self.inputs),
                "is_returned": _among(tensor, self.returned),
            }
            for fields, tensor in self._accesses.values()
        ]
        collected = Evidence(
            accesses=_valid(evidence.Access, accesses),
            events=_valid(evidence.Event, self._events.values()),
            launches=_valid(evidence.Launch, self._launches.values()),
            false_claims=_valid(evidence.FalseClaim, self.false_claims.values()),
            stray=self.stray,
            largest_allocation=self.largest_allocation,
        )
        self.begin(Experiment(), reads_code=False)
        return collected


def same_memory(a: torch.Tensor, b: Any) -> bool:
    is_dense = isinstance(b, torch.Tensor) and a.layout == b.layout == torch.strided
    return is_dense and a.untyped_storage() is b.untyped_storage()


def _among(tensor: torch.Tensor, others: list[Any]) -> bool:
    return any(same_memory(tensor, other) for other in others)


def _valid(model: Any, records: Iterable[Fields]) -> list[Any]:
    kept = []
    for fields in records:
        try:
            kept.append(model(**fields))
        except ValueError:
            continue
    return kept[:MOST_RECORDS]


recorder = EvidenceRecorder()
