"""Account for each kernel that reaches the driver: it is Triton's, or a watched operation's.

Any other came from a library that was called behind the watch's back.
"""

import contextlib
import re
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from autograder.wire.messages import ViolationKind
from autograder.worker import driver_launches
from autograder.worker.driver_launches import A_GRAPH

# PyTorch's kernels for copies, fills, plain arithmetic and sums. None of them is a fast way to
# solve a problem, and PyTorch might use one for its own purposes, so they are only flagged.
GENERAL_KERNEL = re.compile("^_ZN2at.*?(elementwise_kernel|reduce_kernel|CatArray|spin_kernel)")
Reporter = Callable[[ViolationKind, str], None]


class _InThisThread(threading.local):
    is_in_operation = False
    # One launch is about to be made for Triton, or for a graph that is known.
    expects_launch = False


class LaunchAudit:
    def __init__(self) -> None:
        self.is_listening = False
        self._thread = _InThisThread()
        self._report: Reporter | None = None
        self._is_watched = False
        self._of_operations: set[str] = set()
        # The submission's own graph that is being captured, if any.
        self._graph: Any = None

    def install(self) -> None:
        """This must run before the submission is imported."""
        self.is_listening = driver_launches.listen(self._hear)
        graphs: Any = torch.cuda.CUDAGraph
        begin, end = graphs.capture_begin, graphs.capture_end

        def capture_begin(graph: Any, *args: Any, **kwargs: Any) -> None:
            self._graph, graph.holds_no_library = graph, True
            begin(graph, *args, **kwargs)

        def capture_end(graph: Any) -> None:
            self._graph = None
            end(graph)

        graphs.capture_begin, graphs.capture_end = capture_begin, capture_end

    @contextlib.contextmanager
    def reporting(self, report: Reporter | None, is_watched: bool = True) -> Iterator[None]:
        """A call that is not watched may launch whatever the operations of watched calls have."""
        before = self._report, self._is_watched
        self._report, self._is_watched = report, is_watched
        try:
            yield
        finally:
            self._report, self._is_watched = before

    def operation(self, op: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        before, self._thread.is_in_operation = self._thread.is_in_operation, True
        try:
            return op(*args, **kwargs)
        finally:
            self._thread.is_in_operation = before

    def one_launch(self, launch: Callable[..., Any], *arguments: Any) -> Any:
        self._thread.expects_launch = True
        try:
            return launch(*arguments)
        finally:
            self._thread.expects_launch = False

    def replay(self, replay: Callable[[Any], None], graph: Any) -> None:
        if getattr(graph, "holds_no_library", False):
            self.one_launch(replay, graph)
        else:
            replay(graph)

    def _hear(self, kernel: str) -> None:
        thread, is_general = self._thread, GENERAL_KERNEL.search(kernel) is not None
        if thread.expects_launch and not thread.is_in_operation and not is_general:
            thread.expects_launch = False
            return
        if self._graph is not None and not is_general:
            self._graph.holds_no_library = False
        if thread.is_in_operation and kernel != A_GRAPH:
            self._of_operations.add(kernel)
        elif self._report is None or _is_printing():
            return
        elif self._is_watched:
            self._report("doubtful" if is_general else "library", _short(kernel))
        elif not is_general and kernel not in self._of_operations:
            self._report("library", _short(kernel))


audit = LaunchAudit()


def _is_printing() -> bool:
    """PyTorch switches the watch off while it formats a tensor."""
    frame: Any = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__") != "torch._tensor_str":
        frame = frame.f_back
    return frame is not None


def _short(kernel: str) -> str:
    """A C++ kernel's name is mangled, and can be thousands of characters long."""
    general = GENERAL_KERNEL.search(kernel)
    return general[1] if general else kernel[:60]
