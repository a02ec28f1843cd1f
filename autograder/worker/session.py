"""A worker's main loop, which answers the judge's requests until the judge hangs up."""

import contextlib
import faulthandler
import gc
import os
import signal
import socket
import sys
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from types import FrameType

import torch

from autograder.submission import KERNEL_FILE
from autograder.wire import buffers, channel, messages
from autograder.wire.messages import Call, Describe, Done, Failed, Load, Mode, Reply, Returned
from autograder.worker import (
    calling,
    debugger,
    failures,
    fake_cuda,
    gpu_tools,
    loading,
    no_references,
    own_op,
)
from autograder.worker.launch_audit import audit
from autograder.worker.preparation import stand_in_for_gpu
from autograder.worker.recorder import recorder
from autograder.worker.stopwatch import NotCapturedError
from autograder.worker.triton_private import launches
from autograder.worker.triton_private.sampling import sampling
from autograder.worker.triton_private.steps import TooManySteps, step_counter
from autograder.worker.waits import waits
from autograder.worker.watch import watch

SMALL_BYTES = 1 << 20


class Session:
    def __init__(self, mode: Mode, judge: socket.socket) -> None:
        self._mode, self._judge = mode, judge
        self._caller: calling.Caller | None = None
        self._spoilt: NotCapturedError | None = None
        self._shapes_only = False
        self._limit = 0.0
        self._debugger: debugger.Debugger | None = None

    def serve(self) -> None:
        # A crash prints the line it happened on, and so does the judge's signal after a hang.
        faulthandler.enable(all_threads=True)
        faulthandler.register(signal.SIGUSR1, all_threads=True)
        signal.signal(signal.SIGALRM, self._give_up)
        while True:
            data, descriptors = channel.receive(self._judge)
            if not data:
                return
            match messages.REQUEST.validate_json(data):
                case messages.Start() as start:
                    self._start(start)
                    self._reply(Done())
                case messages.Attach() as attach:
                    self._attach(buffers.attach_to(attach, descriptors))
                    self._reply(Done())
                case messages.Detach():
                    self._detach()
                    self._reply(Done())
                case Load() | Call() | Describe() as request:
                    reply = self._run(request)
                    if self._should_free_memory(request, reply):
                        gc.collect()
                        torch.cuda.empty_cache()
                    self._reply(reply)

    def _should_free_memory(self, request: Load | Call | Describe, reply: Reply) -> bool:
        """The judge may need it. It is kept between timed rounds, for speed, and after a small call
        of an own operation's PyTorch version, of which a diagnosis makes hundreds."""
        if not isinstance(reply, Returned) or not isinstance(request, Call):
            return isinstance(reply, messages.Description)
        is_oracle = self._mode != Mode.GPU and request.target.function.startswith("pytorch")
        is_small = sum(place.size for place in request.results) < SMALL_BYTES
        return not (reply.per_call or (is_oracle and is_small))

    def _start(self, start: messages.Start) -> None:
        os.chdir(start.folder)
        os.environ["TRITON_CACHE_DIR"] = start.triton_cache
        recorder.file = Path(start.folder) / KERNEL_FILE
        sys.argv = [str(recorder.file)]
        if start.stops is None:
            debugger.ignore_breakpoints()
        else:
            self._debugger = debugger.Debugger(start.stops, self._read_command)
        if self._mode == Mode.GPU:
            if not start.is_timed:
                os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"
            torch.cuda.synchronize()
        else:
            stand_in_for_gpu(start.gpu, start.shapes_only)
        if start.shapes_only:
            self._shapes_only = sampling.is_on = True
            self._attach(buffers.MetaBuffer())
        if not start.is_reference:
            no_references.install()
            fake_cuda.skip_torch_compile()
            if not start.shapes_only:
                watch.install()
        # The references get this too, so that their launches take as long by the judge's clock.
        if start.is_timed and self._mode == Mode.GPU:
            audit.install()
            if not start.is_reference:
                waits.install()

    def _attach(self, buffer: buffers.Buffer) -> None:
        self._caller = calling.Caller(buffer, self._mode == Mode.GPU, self._await_go)

    def _detach(self) -> None:
        if self._caller is not None:
            self._caller.buffer.close()
            self._caller = None
        torch.cuda.empty_cache()

    def _run(self, request: Load | Call | Describe) -> Reply:
        launches.state.shapes_only_launches = 0
        launches.state.precompiles = isinstance(request, Call) and request.precompiles
        gpu_tools.wanted.clear()
        recorder.is_importing = isinstance(request, Load)
        if isinstance(request, Call):
            recorder.begin(request.experiment, request.reads_code)
        reply = self._attempt(request)
        evidence = recorder.finish()
        has_evidence = isinstance(reply, Returned | Failed)
        return reply.model_copy(update={"evidence": evidence}) if has_evidence else reply

    def _attempt(self, request: Load | Call | Describe) -> Reply:
        on_gpu = self._mode == Mode.GPU
        try:
            with self._supervised(request):
                if isinstance(request, Call):
                    assert self._caller is not None
                    with step_counter.limited_to(request.most_steps):
                        return self._caller.run(request)
                if isinstance(request, Load):
                    loading.load(recorder.file, self._shapes_only)
                reply = own_op.describe(request) if isinstance(request, Describe) else Done()
                if on_gpu:
                    torch.cuda.synchronize()
                return reply
        except TooManySteps as stopped:
            return failures.too_many_steps(stopped.estimate)
        except NotCapturedError as error:
            self._spoilt = error  # Freeing a capture that has not ended is not known to be safe.
            return failures.not_captured(error)
        except BaseException as error:  # sys.exit() is the submission's failure too.
            return failures.describe(error, recorder.file, self._mode, isinstance(request, Load))

    def _await_go(self) -> None:
        self._reply(Done())
        messages.Go.model_validate_json(channel.receive(self._judge)[0])

    def _read_command(self) -> str | None:
        self._reply(messages.Prompt())
        return messages.Command.model_validate_json(channel.receive(self._judge)[0]).line

    def _supervised(self, request: Load | Call | Describe) -> AbstractContextManager[None]:
        """Under the debugger the judge keeps the time, and leaves out what a prompt takes."""
        if self._debugger is None:
            return self._time_limit(request.seconds)
        return self._debugger.following(is_call=isinstance(request, Call))

    @contextlib.contextmanager
    def _time_limit(self, seconds: float) -> Iterator[None]:
        """In the interpreter, only the worker can tell a hang from a case that is merely slow."""
        if self._mode == Mode.INTERPRETER:
            self._limit = seconds
            signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _give_up(self, _signal: int, frame: FrameType | None) -> None:
        frames = traceback.extract_stack(frame)
        if recorder.is_importing:  # The line to report is then the top-level statement.
            frames.reverse()
        self._reply(failures.out_of_time(self._limit, frames, recorder.file))
        os._exit(1)

    def _reply(self, reply: Reply) -> None:
        channel.send(self._judge, reply.model_dump_json())
