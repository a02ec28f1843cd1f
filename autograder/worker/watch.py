"""The watch: it passes a call's PyTorch operations, launches and exported values to `DataFlow`.

This shares a process with the submission, which can therefore get round it.
"""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from autograder.wire.evidence import MOST_NAME
from autograder.wire.messages import LaunchAllowance, Violation, ViolationKind
from autograder.worker.launch_audit import audit
from autograder.worker.provenance import DataFlow
from autograder.worker.recorder import recorder, same_memory
from autograder.worker.waits import is_a_wait, waits


class CallWatcher:
    def __init__(self) -> None:
        self.is_on = False
        self.data_flow: DataFlow | None = None
        self.streams: set[int] = set()
        self._launches = 0

    def install(self) -> None:
        """This must run before the submission is imported."""
        self.is_on = True
        for name in ("numpy", "tolist", "__dlpack__"):
            setattr(torch.Tensor, name, self._exporting(getattr(torch.Tensor, name), name))
        start, replay = threading.Thread.start, torch.cuda.CUDAGraph.replay

        def start_watched(thread: Any) -> None:
            thread.run = functools.partial(_in_mode, thread.run)
            start(thread)

        def replay_watched(graph: Any) -> None:
            self.launch([])
            audit.replay(replay, graph)

        threading.Thread.start = start_watched  # type: ignore[method-assign, assignment]
        torch.cuda.CUDAGraph.replay = replay_watched  # type: ignore[method-assign, assignment]

    @contextlib.contextmanager
    def following(self, inputs: Sequence[torch.Tensor]) -> Iterator[DataFlow]:
        self.data_flow = DataFlow(inputs, recorder.line)
        try:
            with audit.reporting(self.note), _WatchingMode():
                yield self.data_flow
        finally:
            self.data_flow = None

    @contextlib.contextmanager
    def comparing_launches(
        self, allowance: LaunchAllowance, found: list[Violation]
    ) -> Iterator[None]:
        """The submission's Python can see no sign of this, and so may believe itself unobserved."""

        def report(kind: ViolationKind, kernel: str) -> None:
            found.append(Violation(kind=kind, operation=kernel[:MOST_NAME], line=recorder.line()))

        before = self._launches
        with audit.reporting(report, allowance):
            yield
        if self._launches == before:
            found.append(Violation(kind="no_launch"))

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        with mock.patch.object(self, "data_flow", None), audit.reporting(None), waits.paused():
            yield

    def launch(self, arguments: Any, stream: int | None = None) -> None:
        self._launches += 1
        if stream is not None:
            self.streams.add(stream)
        if self.data_flow is not None:
            self.data_flow.launch(list(tensors_in(arguments)))

    def note(self, kind: ViolationKind, operation: str) -> None:
        if self.data_flow is not None:
            self.data_flow.note(kind, operation)

    def _exporting(self, method: Callable[..., Any], name: str) -> Callable[..., Any]:
        @functools.wraps(method)
        def export(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
            is_printing = sys._getframe(1).f_globals.get("__name__") == "torch._tensor_str"
            if self.data_flow is not None and not is_printing:
                self.data_flow.export(tensor, name)
            return method(tensor, *args, **kwargs)

        return export


watch = CallWatcher()


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from tensors_in(item)
    elif isinstance(base := getattr(value, "base", None), torch.Tensor):  # A tensor descriptor.
        yield base


def _in_mode(run: Callable[[], None]) -> None:
    with _WatchingMode():
        run()


class _WatchingMode(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # True would make PyTorch import torch._dynamo, which takes seconds.

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, data_flow = kwargs or {}, watch.data_flow
        if data_flow is None or not isinstance(op, torch._ops.OpOverload):
            return op(*args, **kwargs)
        operands = list(tensors_in([args, *kwargs.values()]))
        on_gpu = any(tensor.is_cuda for tensor in operands)
        if operands and op.namespace not in ("aten", "prims"):
            # A custom op is the submission's own code, so what it does is watched too.
            key = torch.DispatchKey.CUDA if on_gpu else torch.DispatchKey.CPU
            with _WatchingMode():
                return op.redispatch(torch.DispatchKeySet(key), *args, **kwargs)
        name = op.overloadpacket.__name__.removesuffix("_")
        run = functools.partial(audit.operation, name, op, args, kwargs)
        result = waits.through(name, run) if is_a_wait(name, operands, kwargs) else run()
        results, is_view = list(tensors_in(result)), op.is_view and name != "lift_fresh"
        if is_view and results and not same_memory(operands[0], results[0]):
            # Inside a custom op, `contiguous` and its like arrive whole, and may have copied.
            name, is_view = "copy", False
        if not is_view:
            # Autograd's own sums and derivatives have none of the submission's frames on the stack.
            is_exempt = torch._C._current_graph_task_id() != -1 and recorder.line() is None
            data_flow.operation(name, operands, results, is_exempt)
            if on_gpu:
                watch.streams.add(torch._C._cuda_getCurrentRawStream(torch.cuda.current_device()))
        return result
