"""Time a turn's calls on the GPU's own clock, and sample what each of them returns."""

import ctypes
import functools
import gc
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from autograder.system.cuda_driver import driver
from autograder.wire.buffers import is_plain, sampled_positions
from autograder.wire.messages import CallTime
from autograder.worker.fake_cuda import HostEvent
from autograder.worker.launch_audit import audit
from autograder.worker.waits import waits
from autograder.worker.watch import watch

# No GPU's clock is much faster. On a slower one the head start is only longer.
CYCLES_PER_SECOND = 2.5e9
# This is the resolution of events. Without it, calls that launch nothing would take no time.
FINEST_SECONDS = 5e-7
CAPTURE_IS_ACTIVE = 1
# A graph's clock starts before the host has sent all of it, which can take a millisecond. So this
# share of a turn's calls is a small graph of its own, and the rest is sent while that runs.
OPENING_SHARE = 1 / 8
# What the function returned, and then all of its outputs and gradients.
Results = tuple[Any, list[Any]]

# These are bound before a submission is imported, so that it gains nothing by replacing the names.
_sleep, _synchronize, _take = torch.cuda._sleep, torch.cuda.synchronize, torch.take
_Event, _Graph = torch.cuda.Event, torch.cuda.CUDAGraph
_begin, _end, _replay = _Graph.capture_begin, _Graph.capture_end, _Graph.replay


class NotCapturedError(Exception):
    """The calls cannot be a graph. The attempt may have left CUDA unusable in this process."""


def hold_gpu(seconds: float) -> None:
    """Launches queue up behind this, and then run with no gaps, however slow the host is."""
    _sleep(int(seconds * CYCLES_PER_SECOND))


class Sampler:
    """Copies some elements of each result to the judge, right after the call that made it."""

    def __init__(self, samples: Sequence[torch.Tensor], results: Sequence[torch.Tensor]) -> None:
        self._samples, self._forms = samples, [(r.shape, r.dtype, r.device) for r in results]
        self._positions = [torch.zeros_like(each[0], dtype=torch.int64) for each in samples]

    def choose(self, seed: int) -> None:
        for positions, (shape, _, device) in zip(self._positions, self._forms, strict=False):
            positions.copy_(sampled_positions(seed, shape.numel(), len(positions), device.type))

    def take(self, call: int, values: Sequence[Any]) -> None:
        """A value of the wrong form leaves its row as the judge filled it, which is with NaN."""
        each_result = zip(values, self._forms, self._positions, self._samples, strict=False)
        for value, form, positions, samples in each_result:
            if is_plain(value) and (value.shape, value.dtype, value.device) == form:
                _take(torch.detach(value), positions, out=samples[call])


class DirectTurn:
    """The function's Python runs between the two events."""

    def __init__(
        self,
        calls: Sequence[Callable[[], Results]],
        sampler: Sampler,
        on_gpu: bool,
        head_start: float = 0,
    ) -> None:
        self._calls, self.sampler, self._on_gpu = calls, sampler, on_gpu
        # Another stream's work could run, untimed, during the head start.
        self._head_start = 0 if on_gpu and _other_streams() else head_start
        self._start, self._stop = self._event(), self._event()
        self._python_seconds = self._sampling_seconds = 0.0
        self.last: Results = None, []

    def run(self) -> None:
        """Returns when the whole GPU has finished."""
        synchronize = _synchronize if self._on_gpu else lambda: None
        gc.disable()
        try:
            if self._head_start and self._on_gpu:
                hold_gpu(self._head_start)
            began = time.perf_counter()
            self._start.record()
            self._make_calls(range(len(self._calls)))
            self._python_seconds = time.perf_counter() - began
            if not self._head_start:
                synchronize()
            self._stop.record()
            synchronize()
        finally:
            gc.enable()

    def time(self) -> CallTime:
        on_gpu = max(self._start.elapsed_time(self._stop) / 1000, FINEST_SECONDS)
        return CallTime(
            gpu_seconds=on_gpu / len(self._calls),
            python_seconds=self._python_seconds / len(self._calls),
            sampling_seconds=self._sampling_seconds / len(self._calls),
            hears_every_launch=audit.is_listening or not self._on_gpu,
        )

    def _event(self) -> Any:
        return _Event(enable_timing=True) if self._on_gpu else HostEvent()

    def _make_calls(self, numbers: range) -> None:
        """Whatever streams a call uses, it starts after the last one's samples are taken."""
        watch.streams.clear()
        for number in numbers:
            for stream in self._streams():
                stream.wait_stream(torch.cuda.current_stream())
            self.last = None, []  # This frees the last call's results for this one's.
            self.last = self._calls[number]()
            for stream in self._streams():
                torch.cuda.current_stream().wait_stream(stream)
            self.sampler.take(number, self.last[1])

    def _streams(self) -> list[torch.cuda.Stream]:
        return _other_streams() if self._on_gpu else []


class GraphTurn(DirectTurn):
    """The calls are captured when this is made. None of their Python runs while they are timed."""

    def __init__(
        self, calls: Sequence[Callable[[], Results]], sampler: Sampler, pool: Any, is_trusted: bool
    ) -> None:
        super().__init__(calls, sampler, on_gpu=True)
        numbers, opening = range(len(calls)), int(OPENING_SHARE * len(calls))
        try:
            self._graphs = [
                self._capture(self._capture_calls, part, pool)
                for part in (numbers[:opening], numbers[opening:])
                if part
            ]
        except Exception as error:
            raise NotCapturedError(str(error).partition("\n")[0]) from error
        if is_trusted:
            self._sampling_seconds = self._time_sampling_alone(pool)

    def run(self) -> None:
        for graph in self._graphs:
            _replay(graph)
        _synchronize()

    def order_streams(self) -> None:
        current, others = torch.cuda.current_stream(), [*self._streams(), _capturing_stream()]
        for stream in others:
            current.wait_stream(stream)
        for stream in others:
            stream.wait_stream(current)

    def take_in(self, stream: torch.cuda.Stream) -> None:
        if not _is_capturing(stream):
            stream.wait_stream(_capturing_stream())
        watch.streams.add(stream.cuda_stream)

    def _capture_calls(self, numbers: range) -> None:
        with waits.answering(self):
            self._make_calls(numbers)

    def _event(self) -> Any:
        return _Event(enable_timing=True, external=True)  # Such an event is a node of the graph.

    def _streams(self) -> list[torch.cuda.Stream]:
        streams = _other_streams()
        if not all(map(_is_capturing, streams)):
            raise NotCapturedError("It uses a stream that does not wait for the caller's.")
        return streams

    def _capture(
        self, work: Callable[[range], None], numbers: range, pool: Any
    ) -> torch.cuda.CUDAGraph:
        graph, stream = _Graph(), _capturing_stream()
        _synchronize()
        with torch.cuda.stream(stream):
            _begin(graph, pool)
            if numbers.start == 0:
                self._start.record()
            work(numbers)
            if numbers.stop == len(self._calls):
                self._stop.record()
            _end(graph)
        # Otherwise the first replay would begin by sending the graph to the GPU.
        handles = map(ctypes.c_void_p, (graph.raw_cuda_graph_exec(), stream.cuda_stream))
        driver().cuGraphUpload(*handles)
        _synchronize()
        return graph

    def _time_sampling_alone(self, pool: Any) -> float:
        def sample(numbers: range) -> None:
            for number in numbers:
                self.sampler.take(number, self.last[1])

        self.sampler.choose(0)
        graph = self._capture(sample, range(len(self._calls)), pool)
        for _ in range(2):
            _replay(graph)
        _synchronize()
        return self._start.elapsed_time(self._stop) / 1000


def _is_capturing(stream: torch.cuda.Stream) -> bool:
    status = ctypes.c_int()
    driver().cuStreamIsCapturing(ctypes.c_void_p(stream.cuda_stream), ctypes.byref(status))
    return status.value == CAPTURE_IS_ACTIVE


@functools.cache
def _capturing_stream() -> torch.cuda.Stream:
    """A pool's memory is reused only by the stream that first had it."""
    return torch.cuda.Stream()


def _other_streams() -> list[torch.cuda.Stream]:
    """Those that watched calls have used, apart from the current one."""
    handles = watch.streams - {torch.cuda.current_stream().cuda_stream}
    return [torch.cuda.ExternalStream(h) if h else torch.cuda.default_stream() for h in handles]
