"""One worker of each kind that runs on the CPU. Each starts when it is first used."""

import contextlib

from autograder.errors import GraderFault
from autograder.judge.workers.worker import Worker, WorkerSetup
from autograder.wire.messages import Mode


class WorkerSet:
    def __init__(self, setup: WorkerSetup) -> None:
        limits = setup.config.limits
        # A worker that only gives a second opinion is not worth a long wait.
        brief = min(limits.import_seconds, limits.interpreter_case_seconds)
        seconds = brief if setup.gpu else limits.import_seconds
        self.interpreter = Worker(setup, Mode.INTERPRETER, import_seconds=seconds)
        self.compiler = Worker(setup, Mode.COMPILE, shapes_only=True, import_seconds=brief)
        self.sampler = Worker(setup, Mode.INTERPRETER, shapes_only=True, import_seconds=brief)
        # The compiler answers for the course's GPU. This one works for the GPU that is here.
        self.precompiler = Worker(
            setup, Mode.COMPILE, shapes_only=True, import_seconds=brief, compiles_for=setup.gpu
        )

    def close(self) -> None:
        close_all(self.precompiler, self.interpreter, self.compiler, self.sampler)


def close_all(*workers: Worker) -> None:
    for worker in workers:  # A process that has used a GPU is slow to end, so all end together.
        worker.kill()
    for worker in workers:
        with contextlib.suppress(GraderFault):  # A dead fork server has taken its workers with it.
            worker.close()
