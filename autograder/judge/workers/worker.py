"""The judge's handle on a worker. It starts a new process whenever the last one has been lost."""

import contextlib
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from autograder.confinement.models import Confinement, Isolation
from autograder.errors import GraderFault
from autograder.judge.workers.follower import Follower
from autograder.judge.workers.fork_server import ForkServers
from autograder.judge.workers.process import WorkerProcess
from autograder.report.verdict import Reason, Verdict
from autograder.settings.config import Config
from autograder.settings.targets import TARGETS
from autograder.submission import KERNEL_FILE
from autograder.system.device import Gpu
from autograder.system.time_spent import TimeSpent
from autograder.wire import messages
from autograder.wire.buffers import Buffer
from autograder.wire.message import MOST_TEXT
from autograder.wire.messages import Call, Description, Done, Failed, Mode, Reply, Returned

# The time limit for requests that run none of the submission's code.
REQUEST_SECONDS = 120
# An interpreting worker can explain its own time-out, so it gets this much longer to do so.
GRACE_SECONDS = 5
PAST_THE_DEADLINE = Failed(
    verdict=Verdict.SKIPPED,
    message=(
        "Not checked here: the check stops within a minute. Give it one problem with --only, or "
        "run `make grade`, which has no such limit."
    ),
    reason=Reason.CHECK_TOO_LONG,
)


@dataclass(frozen=True)
class WorkerSetup:
    """What every worker of one grading is started from."""

    servers: ForkServers
    config: Config
    scratch: Path
    source: bytes
    gpu: Gpu | None = None
    # None for a student's own check, which is not confined.
    isolation: Isolation | None = None
    # What a confined worker must not read, wherever it lies.
    hidden: tuple[Path, ...] = ()
    # The source is the course's own, and may call the references.
    is_reference: bool = False
    # How many gradings share this machine, this one included.
    gradings: int = 1
    # None of the submission's code runs after this time, which is by `time.monotonic`.
    deadline: float = math.inf
    time_spent: TimeSpent = field(default_factory=TimeSpent)
    # For a watched file. Once this returns True, waiting for a worker raises FileChanged.
    has_changed: Callable[[], bool] | None = None


class Worker:
    def __init__(
        self,
        setup: WorkerSetup,
        mode: Mode,
        reference_cache: Path | None = None,
        shapes_only: bool = False,
        import_seconds: float | None = None,
        is_timed: bool = False,
        compiles_for: Gpu | None = None,
        stops: messages.Stops | None = None,
    ) -> None:
        """With a `reference_cache` it runs the references, and never sees the submission. With
        `shapes_only` its tensors have no data, so it needs no buffer. With no GPU of its own it
        stands in for the course's, or for `compiles_for`. With `stops` it has a debugger, which
        needs a follower."""
        assert stops is None or setup.isolation is None
        self.gpu = setup.gpu if mode == Mode.GPU else None
        self.device = self.gpu.tensor_device if self.gpu else "cpu"
        if self.gpu and self.device == "cpu":
            mode = Mode.INTERPRETER  # Nothing else can run a kernel on the host's tensors.
        self._setup, self._mode, self._reference_cache = setup, mode, reference_cache
        limits = setup.config.limits
        real = self.gpu or compiles_for
        self.case_seconds = limits.case_seconds if real else limits.interpreter_case_seconds
        self._spec = compiles_for.spec if compiles_for else TARGETS[setup.config.target]
        self._import_seconds = import_seconds or limits.import_seconds
        self._shapes_only, self._is_timed = shapes_only, is_timed
        self._process: WorkerProcess | None = None
        self._buffer: Buffer | None = None
        self._is_attached = self._is_loaded = False
        self._import_failure: Failed | None = None
        self._stops, self._call_seconds = stops, 0.0
        self._follower: Follower | None = None
        # The end of what was printed during the last request, and during the last call.
        self.printed = self.printed_by_call = ""

    def with_source(self, source: bytes) -> "Worker":
        """An interpreting worker for another file, confined like this one. The caller closes it."""
        return Worker(replace(self._setup, source=source), Mode.INTERPRETER)

    @contextlib.contextmanager
    def followed_by(self, follower: Follower | None) -> Iterator[None]:
        self._follower = follower
        try:
            yield
        finally:
            self._follower = None

    @contextlib.contextmanager
    def sharing(self, buffer: Buffer) -> Iterator[None]:
        self._buffer = buffer
        try:
            yield
        except BaseException:
            self.close()  # It may be in the middle of a call, and unable to unmap the buffer.
            raise
        finally:
            if self._is_attached and self._ask(messages.Detach(), REQUEST_SECONDS) != Done():
                self.close()
            self._buffer, self._is_attached = None, False

    def call(self, call: Call) -> Returned | Failed:
        reply = self._send(call)
        return reply if isinstance(reply, Returned | Failed) else self._unexpected_reply()

    def prepare_turn(self, call: Call) -> Failed | None:
        """`run_turn` and then `end_turn` must follow, unless one of the three fails."""
        return self._unless_done(self._send(call))

    def run_turn(self) -> Failed | None:
        return self._unless_done(self._ask(messages.Go(), self._call_seconds))

    def end_turn(self) -> Returned | Failed:
        reply = self._ask(messages.Go(), self._call_seconds)
        return reply if isinstance(reply, Returned | Failed) else self._unexpected_reply()

    def describe(self, size: tuple[int, ...], seed: int) -> Description | Failed:
        request = messages.Describe(size=size, seed=seed, seconds=self.case_seconds)
        reply = self._load() or self._ask(request, request.seconds)
        return reply if isinstance(reply, Description | Failed) else self._unexpected_reply()

    def start(self) -> None:
        """`call` does this when it must, but doing it early hides the time that CUDA takes."""
        if self._process is not None:
            return
        folder = Path(tempfile.mkdtemp(dir=self._setup.scratch))
        setup, confinement = self._setup, None
        cache = self._reference_cache or setup.scratch / "triton"
        if self._reference_cache is None:
            (folder / KERNEL_FILE).write_bytes(setup.source)
            cache.mkdir(exist_ok=True)
            if setup.isolation is not None:
                confinement = Confinement(
                    isolation=setup.isolation,
                    caps=setup.config.limits.caps(),
                    folder=folder,
                    triton_cache=cache,
                    hidden=(*setup.hidden, *setup.config.folders.roots),
                )
        self._process = WorkerProcess(setup.servers.get(self._mode), confinement, setup.has_changed)
        start = messages.Start(
            folder=str(folder),
            triton_cache=str(cache),
            gpu=self._spec,
            shapes_only=self._shapes_only,
            is_timed=self._is_timed,
            is_reference=setup.is_reference or self._reference_cache is not None,
            stops=self._stops,
        )
        self._require(self._ask(start, REQUEST_SECONDS), "start")

    def pause(self) -> None:
        """Stops the process until the next request."""
        if self._process is not None:
            self._process.pause()

    def kill(self) -> None:
        """`close` must follow."""
        if self._process is not None:
            self._process.kill()

    def close(self) -> None:
        process, self._process = self._process, None
        self._is_attached = self._is_loaded = False
        if process is not None:
            process.close()

    def _send(self, call: Call) -> Reply:
        if time.monotonic() > self._setup.deadline:
            return PAST_THE_DEADLINE
        if self.gpu:
            self.gpu.synchronize()  # The worker's stream does not wait for the judge's writes.
        if self._import_failure is None:
            self._attach()
        self._call_seconds = call.seconds + (call.tuning_seconds or 0)
        if self._follower:
            self._follower.begin_call(call.shape)
        reply = self._load() or self._ask(call, self._call_seconds)
        self.printed_by_call = self.printed
        return reply

    def _unless_done(self, reply: Reply) -> Failed | None:
        if isinstance(reply, Done):
            return None
        return reply if isinstance(reply, Failed) else self._unexpected_reply()

    def _unexpected_reply(self) -> Failed:
        self.close()
        return Failed(verdict=Verdict.CRASH, message="The worker's reply made no sense.")

    def _attach(self) -> None:
        if self._shapes_only:
            self.start()
        if self._shapes_only or self._is_attached:
            return
        assert self._buffer is not None
        attach, descriptors = self._buffer.attach_request()
        # If a process that has run the submission fails here, a fresh one gets a second try.
        if not self._is_loaded or self._ask(attach, REQUEST_SECONDS, descriptors) != Done():
            if self._is_loaded:
                self.close()
            self.start()
            self._require(self._ask(attach, REQUEST_SECONDS, descriptors), "map the inputs")
        self._is_attached = True

    def _load(self) -> Failed | None:
        """Imports the submission if that is still to do. A failure is kept, and not retried."""
        if self._is_loaded or self._import_failure or self._reference_cache:
            return self._import_failure
        self.start()
        reply = self._ask(messages.Load(seconds=self._import_seconds), self._import_seconds)
        self._is_loaded = self._process is not None
        if isinstance(reply, Failed):
            if reply.verdict != Verdict.SYNTAX_ERROR:
                message = f"While the file was being imported: {reply.message}"[:MOST_TEXT]
                reply = reply.model_copy(update={"message": message, "importing": True})
            self._import_failure = reply
            self.close()
        return self._import_failure

    def _ask(
        self, request: messages.Request, seconds: float, descriptors: list[int] | None = None
    ) -> Reply:
        assert self._process is not None
        grace = GRACE_SECONDS if self._mode == Mode.INTERPRETER else 0
        runs_submission = isinstance(request, messages.Load | Call | messages.Describe)
        left = max(self._setup.deadline - time.monotonic(), 0.01) if runs_submission else math.inf
        limit, follower = min(seconds + grace, left), self._follower
        reply = self._process.ask(request, limit, descriptors or [], follower)
        while isinstance(reply, messages.Prompt) and self._stops and follower:
            command = messages.Command(line=follower.read_command())
            reply = self._process.ask(command, limit, follower=follower)
        self.printed = self._process.printed()
        if not self._process.is_alive:
            self.close()
        if self._process is None and isinstance(reply, Failed) and _never_answered(reply):
            if left < seconds + grace:
                # A request that began just before the deadline was not slow.
                was_slow = {"line": reply.line, "ran_out_of_time": True}
                return PAST_THE_DEADLINE.model_copy(update=was_slow if left > GRACE_SECONDS else {})
            if grace and not self.gpu:
                return _too_slow_on_the_cpu(seconds, reply.line)
        return reply

    def _require(self, reply: Reply, action: str) -> None:
        if not isinstance(reply, Done):
            cause = reply.message if isinstance(reply, Failed) else ""
            raise GraderFault(f"A worker could not {action}. {cause}\n{self.printed}")


def _never_answered(failed: Failed) -> bool:
    """A worker that reports its own time-out sets `ran_out_of_time`, and the judge does not."""
    return failed.verdict == Verdict.TIMEOUT and not failed.ran_out_of_time


def _too_slow_on_the_cpu(seconds: float, line: int | None) -> Failed:
    """An interpreting worker that cannot report its own time-out is inside one long operation,
    such as an fp16 product that a GPU would finish at once, or is starved of the CPU."""
    return Failed(
        verdict=Verdict.SKIPPED,
        message=f"Not checked here: the CPU was still at work after {seconds:g} s.",
        line=line,
        reason=Reason.INTERPRETER_TOO_SLOW,
        ran_out_of_time=True,
    )
