"""A batch whose grading processes are stand-ins. test_class.py has the real gradings."""

import json
from dataclasses import dataclass, field

from classroom import FULL
from places import ROOT

from autograder.course.batch import local, run
from autograder.course.batch.grading_process import BatchSettings, Capacity
from autograder.course.batch.store import Store
from autograder.grading import fingerprint


@dataclass
class FakeBatch:
    """Runs a batch, and stands in for its grading processes.

    `answer` makes a report from a kernel's source and the number of gradings that run at once.
    """

    folder: object
    out: object
    settings: bytes = (ROOT / "grading.yaml").read_bytes()
    on_gpu: bool = True
    answer: object = lambda *_: FULL
    graded: list = field(default_factory=list)
    requests: list = field(default_factory=list)

    def put(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)

    def push(self, student, time, source):
        self.put(f".pushes/{student}/{time}/week5/triton_kernel.py", source)
        record = {"version": 1, "commit": "c" * 40, "pushed_at": f"2027-02-05T{time}:00:00Z"}
        self.put(f".pushes/{student}/{time}/push.json", json.dumps(record).encode())

    def run(self, only=(), regrade=False, jobs=1, sweeps=False):
        self.graded, self.requests = [], []
        self.batch_settings = BatchSettings(ROOT, self.settings, "auto", "never", (), sweeps)
        runner, quiet = local.LocalRunner(self.batch_settings, jobs), lambda *_: None
        self.summary = run.run(
            self.folder,
            self.out,
            self.batch_settings,
            runner,
            only=only,
            regrade=regrade,
            on_progress=quiet,
        )
        return self.graded

    def hand_ins(self, name):
        return list(Store.open(self.out).student(name).hand_ins().values())

    def reports(self, name):
        """Oldest first."""
        return [report for _, report in Store.open(self.out).student(name).gradings()][::-1]

    def capacity(self):
        return Capacity(self.on_gpu, 1)

    def grade(self, files, gradings, seed, times):
        report, config = self.answer(files.source, gradings), self.batch_settings.config
        self.graded.append(files.source)
        self.requests.append((seed, times))
        measuring = config.measuring_hash()
        changes = {
            "submission": report.submission.model_copy(update={"files": files.hashes}),
            "settings": report.settings.model_copy(update={"measuring": measuring}),
            "environment": report.environment.model_copy(update={"gpu": self.on_gpu}),
            "grader_hash": fingerprint.grader_hash(),
            "fingerprint": fingerprint.fingerprint(config),
            "seed": seed,
            "swept": self.batch_settings.sweeps,
        }
        return report.model_copy(update=changes)

    def close(self):
        pass


def outcome(room, student="a"):
    row = room.grades()[student]
    return row["total"], row["status"]
