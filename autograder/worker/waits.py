"""Let a function that waits for the GPU be captured, though nothing runs during a capture.

Each wait gets the answer that it had in the function's first call on the shape. That may be stale,
so if the captured calls then go wrong, the judge times the function again with no graph.
"""

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol
from unittest import mock

import torch
import torch._tensor_str

from autograder.worker.recorder import recorder

# Copying more than this to or from the host is real work, which must be timed.
MOST_ELEMENTS = 4096
GIVE_A_NUMBER = frozenset({"_local_scalar_dense", "equal", "allclose", "is_nonzero"})


class Capture(Protocol):
    def order_streams(self) -> None:
        """What is launched from now on runs after all that has been launched, on any stream."""

    def take_in(self, stream: torch.cuda.Stream) -> None:
        """What is launched on this stream becomes a part of the graph."""


class Waits:
    def __init__(self) -> None:
        self._is_installed = self._is_remembering = False
        self._capture: Capture | None = None
        # By the name of the wait and the submission's line.
        self._answers: dict[tuple[str, int | None], deque[Any]] = {}

    @property
    def were_seen(self) -> bool:
        return bool(self._answers)

    def install(self) -> None:
        """This must run before the submission is imported."""
        self._is_installed = True
        for owner, name in [
            (torch.cuda, "synchronize"),
            (torch.accelerator, "synchronize"),
            (torch.cuda.Stream, "synchronize"),
            (torch.cuda.Event, "synchronize"),
            (torch._tensor_str, "_str"),
        ]:
            setattr(owner, name, self._waiting(getattr(owner, name), name))
        # PyTorch hides this function's copy to the GPU from the watch.
        torch.tensor = self._waiting(torch.tensor, "tensor", only_with="device")
        set_stream = torch.cuda.set_stream

        def set_captured_stream(stream: torch.cuda.Stream) -> None:
            if self._capture is not None and stream is not None:
                self._capture.take_in(stream)
            set_stream(stream)

        torch.cuda.set_stream = set_captured_stream

    @contextlib.contextmanager
    def remembering(self) -> Iterator[None]:
        self._answers.clear()
        with mock.patch.object(self, "_is_remembering", self._is_installed):
            yield

    def paused(self) -> contextlib.AbstractContextManager[Any]:
        return mock.patch.object(self, "_is_remembering", False)

    def answering(self, capture: Capture) -> contextlib.AbstractContextManager[Any]:
        return mock.patch.object(self, "_capture", capture)

    def through(self, name: str, wait: Callable[[], Any]) -> Any:
        """A wait with no answer is made for real, which spoils a capture."""
        key = name, recorder.line()
        if self._capture is not None and (answers := self._answers.get(key)):
            self._capture.order_streams()
            answers.rotate(-1)
            return _copy(answers[-1])
        answer = wait()
        is_large = isinstance(answer, torch.Tensor) and answer.numel() > MOST_ELEMENTS
        if self._is_remembering and not is_large:
            self._answers.setdefault(key, deque()).append(_copy(answer))
        return answer

    def _waiting(self, function: Any, name: str, only_with: str | None = None) -> Any:
        @functools.wraps(function)
        def wait(*args: Any, **kwargs: Any) -> Any:
            if only_with and kwargs.get(only_with) is None:
                return function(*args, **kwargs)
            return self.through(name, lambda: function(*args, **kwargs))

        return wait


waits = Waits()


def is_a_wait(name: str, operands: Sequence[torch.Tensor], kwargs: dict[str, Any]) -> bool:
    """Whether this PyTorch operation carries values between the host and the GPU."""
    if name == "_to_copy" and (device := kwargs.get("device")):
        return device.type != operands[0].device.type
    return name in GIVE_A_NUMBER and operands[0].is_cuda


def _copy(answer: Any) -> Any:
    return answer.clone() if isinstance(answer, torch.Tensor) else answer
