"""Submissions for the benchmarks to grade, made from the samples."""

import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from autograder.course.batch.store import Store
from autograder.report.schema import Report

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "samples"
PROBLEMS = ("softmax", "gemm", "custom_op")
# Samples with the habits of public kernels. Each one's docstring says which.
HABITS = {
    "softmax": ("one_block", "blocks_of_128", "constexpr_sizes", "tuned_warps", "occupancy"),
    "gemm": (
        "tiles_of_16",
        "constexpr_sizes",
        "pruned_configs",
        "host_descriptors",
        "many_configs",
    ),
    "custom_op": ("partial_sums", "locked_sums", "constexpr_sizes", "tuned_warps"),
}
TWICE = """

class Twice:
    def __init__(self, kernel):
        self.kernel = kernel

    def __getitem__(self, grid):
        def launch(*arguments, **options):
            self.kernel[grid](*arguments, **options)
            self.kernel[grid](*arguments, **options)

        return launch


"""


def sample(problem: str, name: str) -> str:
    return (SAMPLES / problem / f"{name}.py").read_text()


def with_public_habits() -> list[tuple[str, str]]:
    """Each such sample's problem and name."""
    return [(problem, name) for problem, names in HABITS.items() for name in names]


def where_time_went(reports: Collection[Report]) -> str:
    """The mean seconds of each activity, the longest first."""
    totals = Counter[str]()
    for report in reports:
        totals.update(report.time_spent)
    del totals["total"]
    return ", ".join(f"{name} {total / len(reports):.1f}" for name, total in totals.most_common())


def against(seconds: float, target: float) -> str:
    return f"{target:g} s, {'met' if seconds <= target else 'MISSED'}"


def twice_as_slow(problem: str) -> str:
    """The tutorial sample launching every kernel twice, which is midway up the speed curve."""
    source = sample(problem, "tutorial")
    kernels = re.findall(r"^@triton\.jit\ndef (\w+)", source, re.MULTILINE)
    return source + TWICE + "".join(f"{name} = Twice({name})\n" for name in kernels)


def hand_in(folder: Path, source: str) -> Path:
    """The starter, with `source` added."""
    week5 = shutil.copytree(SAMPLES / "starter", folder / "week5", dirs_exist_ok=True)
    with (week5 / "triton_kernel.py").open("a") as file:
        file.write(source)
    return week5


def grade_class(
    folder: Path,
    sources: Mapping[str, str],
    out: Path,
    device: str = "cuda",
    settings: Path = ROOT / "grading.yaml",
) -> tuple[float, dict[str, Report]]:
    """The seconds that `autograder batch` takes, and each student's report."""
    for name, source in sources.items():
        hand_in(folder / name, source)
    command: list[str | Path] = [sys.executable, "-m", "autograder", "batch", folder, "--regrade"]
    command += ["--out", out.absolute(), "--device", device, "--confine", "if-possible"]
    command += ["--config", settings]
    started = time.perf_counter()
    subprocess.run(command, cwd=ROOT, check=True)
    seconds, store = time.perf_counter() - started, Store.open(out)
    return seconds, {name: next(store.student(name).gradings())[1] for name in sources}
