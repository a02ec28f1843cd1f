"""One worker process: ask it something, and survive whatever it does instead of answering."""

import contextlib
import os
import re
import select
import signal
import time
from collections.abc import Callable, Sequence

from pydantic import ValidationError

from autograder.confinement.cap_monitor import CapMonitor
from autograder.confinement.models import Confinement
from autograder.errors import FileChanged, GraderFault
from autograder.judge.workers.follower import DUMP, Follower, LineRelay
from autograder.judge.workers.fork_server import ForkServer
from autograder.report.verdict import Reason, Verdict
from autograder.submission import KERNEL_FILE
from autograder.wire import channel
from autograder.wire.message import MOST_TEXT
from autograder.wire.messages import REPLY, Call, Describe, Done, Failed, Go, Load, Reply, Request

# This is how faulthandler names a frame, innermost first.
FRAME = re.compile(rf'File "[^"]*/{re.escape(KERNEL_FILE)}", line ([1-9]\d{{0,8}}) in')
KEPT_BYTES = 1 << 16
CONFINE_SECONDS = 60
# How often a wait looks whether a watched file has changed.
LOOK_SECONDS = 0.02


class WorkerProcess:
    def __init__(
        self,
        server: ForkServer,
        confinement: Confinement | None = None,
        has_changed: Callable[[], bool] | None = None,
    ) -> None:
        """Raises GraderFault if the worker cannot be confined as asked."""
        self._server, self._has_changed = server, has_changed
        self._relay: LineRelay | None = None
        self._monitor: CapMonitor | None = None
        self._printed, self._printed_bytes = b"", 0
        self._is_importing = self._is_paused = False
        self._channel, theirs = channel.pair()
        self._output, their_output = os.pipe()
        os.set_blocking(self._output, False)
        try:
            self._pid = server.fork(theirs.fileno(), their_output, confinement)
        finally:
            theirs.close()
            os.close(their_output)
        self.is_alive = True
        if confinement is not None:
            self._await_confinement(confinement)

    def ask(
        self,
        request: Request,
        seconds: float,
        descriptors: Sequence[int] = (),
        follower: Follower | None = None,
    ) -> Reply:
        self._relay = relay = LineRelay(follower) if follower else None
        try:
            return self._ask(request, seconds, descriptors)
        finally:
            self._relay = None
            if relay:
                relay.flush()

    def _ask(self, request: Request, seconds: float, descriptors: Sequence[int]) -> Reply:
        self._printed, self._printed_bytes = b"", 0
        self._is_importing = isinstance(request, Load)
        if self._is_paused:
            self._signal(signal.SIGCONT)
            self._is_paused = False
        if self._monitor is None:
            return self._exchange(request, seconds, descriptors)
        self._monitor.has_run_submission |= self._is_importing
        reply = self._exchange(request, seconds, descriptors)
        # The judge's clock is running in the middle of a turn, so the check waits for its end.
        is_last = isinstance(request, Load) or not isinstance(reply, Done)
        if self.is_alive and is_last and isinstance(request, Load | Call | Describe | Go):
            self._monitor.check()  # Otherwise the next request could be blamed for this one.
        if self._monitor.exceeded is None:
            return reply
        self.close()
        return Failed(verdict=Verdict.CRASH, message=self._monitor.exceeded, must_restart=True)

    def pause(self) -> None:
        """Stops its threads and its children too, until it is next asked something."""
        self._signal(signal.SIGSTOP)
        self._is_paused = True

    def kill(self) -> None:
        if self.is_alive:  # Once it is closed, its number may be another process's.
            self._signal(signal.SIGKILL)

    def printed(self) -> str:
        """The end of what the last request printed."""
        return DUMP.split(self._printed.decode(errors="replace"))[0][-MOST_TEXT:].strip()

    def close(self) -> int:
        if not self.is_alive:
            return 0
        self.is_alive = False
        if self._monitor is not None:
            self._monitor.stop()
        try:
            return self._server.end(self._pid)
        except GraderFault:
            self._signal(signal.SIGKILL)  # The server has died, and left this undone.
            raise
        finally:
            self._drain()
            self._channel.close()
            os.close(self._output)
            if self._monitor is not None:
                self._monitor.clean_up()

    def _await_confinement(self, confinement: Confinement) -> None:
        """The worker has read no request yet, so this first message is the grader's own."""
        if not (self._wait(CONFINE_SECONDS) and self._channel.recv(channel.MOST_BYTES)):
            self.close()
            level = confinement.isolation.level
            raise GraderFault(f"A worker could not be confined at '{level}'.\n{self.printed()}")
        self._monitor = CapMonitor(self._pid, confinement)

    def _exchange(self, request: Request, seconds: float, descriptors: Sequence[int]) -> Reply:
        self._channel.settimeout(seconds)  # Sending blocks if the worker has stopped reading.
        try:
            channel.send(self._channel, request.model_dump_json(), descriptors)
            if not self._wait(seconds):
                return self._timed_out(seconds)
            data = self._channel.recv(channel.MOST_BYTES)
        except TimeoutError:
            return self._timed_out(seconds)
        except ConnectionError:
            data = b""
        if not data:
            return self._crashed()
        try:
            reply = REPLY.validate_json(data)
        except ValidationError:
            reply = None
        if reply is None or (isinstance(reply, Failed) and reply.verdict == Verdict.PASSED):
            self.close()
            return Failed(verdict=Verdict.CRASH, message="The worker's reply made no sense.")
        if isinstance(reply, Failed) and reply.must_restart:
            self.close()
        return reply

    def _wait(self, seconds: float) -> bool:
        """Keeps the worker's output flowing until a reply is ready."""
        deadline = time.monotonic() + seconds
        poll = select.poll()
        poll.register(self._channel, select.POLLIN)
        poll.register(self._output, select.POLLIN)
        while (left := deadline - time.monotonic()) > 0:
            if self._has_changed and self._has_changed():
                raise FileChanged
            ready = dict(poll.poll(1000 * (min(left, LOOK_SECONDS) if self._has_changed else left)))
            if self._output in ready and not self._drain():
                poll.unregister(self._output)
            if self._channel.fileno() in ready:
                return True
        return False

    def _drain(self) -> bool:
        """False once the pipe has closed."""
        try:
            data = os.read(self._output, KEPT_BYTES)
        except BlockingIOError:
            return True
        self._printed = (self._printed + data)[-KEPT_BYTES:]
        self._printed_bytes += len(data)
        if self._relay is not None:
            self._relay.feed(data)
        if self._monitor is not None and self.is_alive:
            self._monitor.check_output(self._printed_bytes)
        return bool(data)

    def _signal(self, number: int) -> None:
        """Signals the group, because in namespaces the worker is a child of the forked process."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._pid, number)

    def _timed_out(self, seconds: float) -> Failed:
        self._signal(signal.SIGUSR1)
        self._wait(0.3)
        self.close()
        message = f"Still running after {seconds:g} s."
        return Failed(verdict=Verdict.TIMEOUT, message=message, line=self._dumped_line())

    def _crashed(self) -> Failed:
        status, reason = self.close(), None
        if status >= 0:
            message = f"The process exited with status {status} before it had answered (os._exit?)."
        elif status == -signal.SIGKILL:
            message = "The process was killed, which usually means that it ran out of memory."
            reason = Reason.OUT_OF_MEMORY
        else:
            message = f"The process crashed: {signal.strsignal(-status)}."
        line = self._dumped_line()
        return Failed(verdict=Verdict.CRASH, message=message, line=line, reason=reason)

    def _dumped_line(self) -> int | None:
        """The innermost line, or during the import the top-level statement."""
        lines = FRAME.findall(self._printed.decode(errors="replace"))
        return int(lines[-1 if self._is_importing else 0]) if lines else None
