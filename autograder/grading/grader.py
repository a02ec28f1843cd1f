"""Set up what gradings need: the fork servers, the confinement and the device.

Some imports are inside functions. PyTorch takes seconds to load, so the fork servers are started
first, and some modules need Linux, so the system is checked first.
"""

import contextlib
import functools
import gc
import importlib.util
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from autograder import OwnCase, submission
from autograder.confinement.models import Isolation, Level
from autograder.errors import GraderFault, UsageError
from autograder.report import out_folder
from autograder.report.schema import OWN_OP, Report
from autograder.report.view_faults import contained_progress
from autograder.settings import config_file
from autograder.settings.config import Config
from autograder.settings.scope import Scope
from autograder.submission import Submission, declares_own_op
from autograder.system import cache, progress
from autograder.system.cuda_driver import start_cuda
from autograder.system.requirements import GPU_FILES, way_to_linux
from autograder.system.time_spent import TimeSpent

if TYPE_CHECKING:
    from autograder.judge.workers.fork_server import ForkServers
    from autograder.judge.workers.worker import WorkerSetup
    from autograder.system.device import Gpu

OwnCases = Callable[[], Iterable[OwnCase] | None]


class Confine(StrEnum):
    ALWAYS = "always"
    IF_POSSIBLE = "if-possible"
    NEVER = "never"


@dataclass
class Grader:
    """Grades one submission after another, and pays for its start only once."""

    config_path: Path
    config: Config
    device: str
    confine: Confine
    hidden: tuple[Path, ...] = ()
    # How many gradings share this machine, this one included.
    gradings: int = 1
    _servers: "ForkServers | None" = None
    _isolation: Isolation | None = None

    def prepare(self) -> "Gpu | None":
        """Raises if nothing could be graded. Returns the GPU that will be used, if any."""
        self._started()
        # NumPy reads this as it loads. With the cores taken by workers, its threads would make the
        # small products of a diagnosis many times slower.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # PyTorch sets this as it starts CUDA, which is too late for `start_cuda`.
        os.environ.setdefault("CUDA_MODULE_LOADING", "LAZY")
        with ThreadPoolExecutor() as meanwhile, _importing_pytorch():
            probing = None if self._isolation else meanwhile.submit(_isolation, self.confine)
            if may_have_gpu(self.device):
                meanwhile.submit(start_cuda)
            from autograder.judge.plan import check_problems
            from autograder.system import compute_mode
            from autograder.system.cuda_gpu import find_gpu

        if probing:
            self._isolation = probing.result()
        check_problems(self.config_path, self.config)
        gpu = find_gpu(self.device)
        if gpu and (objection := compute_mode.objection(gpu.compute_mode())):
            raise GraderFault(f"{objection} {compute_mode.MEND}")
        return gpu

    def grade(
        self,
        handed_in: Submission,
        scope: Scope,
        seed: int | None = None,
        own_cases: OwnCases = list,
        on_progress: progress.OnProgress = lambda *_: None,
    ) -> Report:
        with self.workers_for(handed_in, scope) as setup:
            with setup.time_spent.on("starting"):
                from autograder.grading import pipeline

            seed = new_seed() if seed is None else seed
            return pipeline.grade(handed_in, setup, seed, scope, collect(own_cases), on_progress)

    @contextlib.contextmanager
    def workers_for(self, handed_in: Submission, scope: Scope) -> Iterator["WorkerSetup"]:
        from autograder.system import scratch

        started, time_spent = time.monotonic(), TimeSpent()
        with scratch.folder() as folder:
            with time_spent.on("starting"):
                gpu = self.prepare()
                from autograder.judge.workers.worker import WorkerSetup

            setup = WorkerSetup(
                self._started(),
                self.config,
                folder,
                handed_in.source,
                gpu,
                self._isolation,
                self.hidden,
                gradings=self.gradings,
                time_spent=time_spent,
                has_changed=scope.has_changed,
            )
            if scope.most_seconds and gpu is None:
                setup = replace(setup, deadline=started + scope.most_seconds)
            try:
                yield setup
            except (GraderFault, OSError, ValueError):
                scratch.require_room(folder)  # A full disk shows in many ways, few of them clear.
                raise

    def close(self) -> None:
        if self._servers is not None:
            self._servers.close()

    def _started(self) -> "ForkServers":
        from autograder.judge.workers.fork_server import ForkServers
        from autograder.wire.messages import Mode

        if self._servers is None or self._servers.is_closed:
            cache.keep_bytecode("torch")
            self._servers = ForkServers()
            # Start the servers that will probably be needed, so that their imports overlap ours.
            for mode in Mode:
                if mode != Mode.GPU or may_have_gpu(self.device):
                    self._servers.get(mode)
        return self._servers


@contextlib.contextmanager
def _importing_pytorch() -> Iterator[None]:
    """Its objects are never garbage, and each search through them takes a third of a second."""
    is_first = "torch" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if is_first:
            gc.freeze()
        gc.enable()


def new_seed() -> int:
    return secrets.randbelow(10**9)


def may_have_gpu(device: str) -> bool:
    return device != "cpu" and any(Path(file).exists() for file in GPU_FILES)


def require_software() -> None:
    if way := way_to_linux():
        raise GraderFault(way)
    for package in ("torch", "triton"):
        if importlib.util.find_spec(package) is None:
            raise GraderFault(f"This Python has no {package}. `make setup` installs it in .venv.")


def grade_once(
    path: Path | Submission,
    scope: Scope,
    confine: Confine,
    config_path: Path | None = None,
    device: str = "auto",
    seed: int | None = None,
    *,
    config: Config | None = None,
    out: Path | None = None,
    hidden: Iterable[Path] = (),
    own_cases: OwnCases = list,
) -> Report:
    grader, handed_in = make_grader(
        path, scope, confine, config_path, device, config=config, out=out, hidden=hidden
    )
    with contextlib.closing(grader):
        return grade_with_progress(grader, handed_in, scope, seed, own_cases)


def make_grader(
    path: Path | Submission,
    scope: Scope,
    confine: Confine,
    config_path: Path | None = None,
    device: str = "auto",
    *,
    config: Config | None = None,
    out: Path | None = None,
    hidden: Iterable[Path] = (),
) -> tuple[Grader, Submission]:
    """Validates the arguments and reads the submission, before PyTorch is loaded."""
    if way := way_to_linux():
        raise GraderFault(way)
    config_path = config_path or config_file.default_path()
    config = config or config_file.load(config_path)
    handed_in = submission.read(path) if isinstance(path, Path) else path
    check_only(scope.only, config, handed_in)
    require_software()
    if out:
        out_folder.prepare(out)
        hidden = [*hidden, out]
    return Grader(config_path, config, device, confine, (handed_in.path.parent, *hidden)), handed_in


def grade_with_progress(
    grader: Grader, handed_in: Submission, scope: Scope, seed: int | None, own_cases: OwnCases
) -> Report:
    as_line = functools.partial(_stage, has_gpu=may_have_gpu(grader.device))
    with progress.shown(as_line, with_time_left=False) as on_progress:
        return grader.grade(handed_in, scope, seed, own_cases, contained_progress(on_progress))


def check_only(only: str | None, config: Config, handed_in: Submission) -> None:
    if only not in (None, OWN_OP, *config.problems):
        choices = config_file.suggest(str(only), config.problems)
        raise UsageError(f"--only {only}: no such problem. {choices}")
    if only == OWN_OP and not declares_own_op(handed_in.source):
        raise UsageError(f"--only {OWN_OP}: {handed_in.path} declares no OWN_OP.")


def _isolation(confine: Confine) -> Isolation | None:
    from autograder.confinement.probe import probe

    if confine == Confine.NEVER:
        return None
    isolation = probe()
    if isolation.level == Level.NONE and confine == Confine.ALWAYS:
        raise GraderFault(
            f"This machine cannot confine a submission. {isolation.reason}\n"
            "If the code is your own, or you accept the risk, pass `--confine if-possible`. "
            "docs/security.md has the details."
        )
    return isolation


def collect(own_cases: OwnCases) -> list[OwnCase]:
    try:
        return list(own_cases() or [])
    except Exception as error:
        raise UsageError(f"Making your own cases raised {type(error).__name__}: {error}") from error


def _stage(step: str, done: int, total: int, has_gpu: bool) -> str:
    """A step is announced before it is known whether it will run, so the line does not name it.

    A sweep is the exception, since it is announced only for a kernel that is right.
    """
    if step.endswith("/speed/sweep"):
        return f"{step.partition('/')[0]}: timing more sizes ..." if has_gpu else ""
    percent = 10 * (10 * done // total)
    return f"{percent}% done ..." if percent else "Grading ..."
