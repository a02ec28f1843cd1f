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

from autograder.wire.messages import LaunchAllowance, ViolationKind
from autograder.worker import driver_launches
from autograder.worker.driver_launches import A_GRAPH
from autograder.worker.provenance import MAIN_WORK, MOVES

# PyTorch's kernels for copies, fills, plain arithmetic and sums. None of them is a fast way to
# solve a problem, and PyTorch might use one for its own purposes, so they are only flagged.
GENERAL_KERNEL = re.compile("^_ZN2at.*?(elementwise_kernel|reduce_kernel|CatArray|spin_kernel)")
NO_MATHS = MOVES | {"nonzero", "masked_select"}
Reporter = Callable[[ViolationKind, str], None]


class _InThisThread(threading.local):
    # The name of the watched operation that is running.
    operation: str | None = None
    # One launch is about to be made for Triton, or for a graph that is known.
    expects_launch = False


class LaunchAudit:
    def __init__(self) -> None:
        self.is_listening = False
        self._thread = _InThisThread()
        self._report: Reporter | None = None
        self._allowance: LaunchAllowance | None = None
        self._of_operations: set[str] = set()
        # Those of them that are no fast way to do a problem's maths.
        self._harmless: set[str] = set()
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
    def reporting(
        self, report: Reporter | None, allowance: LaunchAllowance | None = None
    ) -> Iterator[None]:
        """A call that is not watched has an allowance of what watched calls have launched."""
        before = self._report, self._allowance
        self._report, self._allowance = report, allowance
        try:
            yield
        finally:
            self._report, self._allowance = before

    def operation(self, name: str, op: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        before, self._thread.operation = self._thread.operation, name
        try:
            return op(*args, **kwargs)
        finally:
            self._thread.operation = before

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
        if thread.expects_launch and not thread.operation and not is_general:
            thread.expects_launch = False
            return
        if self._graph is not None and not is_general:
            self._graph.holds_no_library = False
        if thread.operation and kernel != A_GRAPH:
            self._of_operations.add(kernel)
            if thread.operation in NO_MATHS or (is_general and thread.operation not in MAIN_WORK):
                self._harmless.add(kernel)
        elif self._report is None or _is_printing():
            return
        elif self._allowance is None:
            self._report("doubtful" if is_general else "library", _short(kernel))
        elif not self._is_allowed(kernel, is_general):
            self._report("library", _short(kernel))

    def _is_allowed(self, kernel: str, is_general: bool) -> bool:
        if self._allowance == "harmless":
            return kernel in self._harmless
        return is_general or kernel in self._of_operations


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
