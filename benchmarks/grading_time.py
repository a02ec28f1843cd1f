"""Measure what a grading costs, and where the samples land on the speed curve.

    python -m benchmarks.grading_time --device cpu|cuda [--only PATTERN ...] [--out DIR]

Each run is the real command, with a cold Triton cache, on the starter with one problem solved.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path

from autograder.report.schema import Report
from benchmarks.submissions import (
    PROBLEMS,
    ROOT,
    against,
    hand_in,
    sample,
    where_time_went,
    with_public_habits,
)

BUILD = "from reference_cuda import build, library; build.build(library.arch())"
PLAIN = "tutorial"
# These fail the largest cases, as the public kernels that they resemble do.
WITH_LIMITS = {("softmax", "one_block"), ("gemm", "many_configs")}
# The targets: for a check with no GPU, and on a GPU for a plain kernel and for any other.
CHECK_SECONDS, PLAIN_SECONDS, HEAVIEST_SECONDS = 60, 10, 40


def run(*arguments: str | Path, watch_memory: bool = False, status: int = 0) -> tuple[float, float]:
    """Seconds, and the peak gigabytes of the whole tree of processes."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log)
        while watch_memory and process.poll() is None:
            peak = max(peak, _memory(process.pid))
            time.sleep(0.05)
        if process.wait() != status:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read()}")
    return time.perf_counter() - start, peak / 1e9


def _memory(pid: int) -> int:
    """Proportional set size, so that a page shared after a fork counts once."""
    with contextlib.suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024
        files = Path(f"/proc/{pid}/task").glob("*/children")
        return own + sum(_memory(int(child)) for f in files for child in f.read_text().split())
    return 0


def on_cpu(folder: Path, chosen: list[tuple[str, str]]) -> None:
    importing = statistics.median(run("-c", "import torch, triton")[0] for _ in range(5))
    print(f"import torch, triton: {importing:.1f} s on {len(os.sched_getaffinity(0))} cores\n")
    print("| problem | sample | seconds | target | peak GB |\n|---|---|--:|---|--:|")
    for problem, name in chosen:
        source = sample(problem, name)
        check = (hand_in(folder, source) / "correctness_check.py", "--device", "cpu")
        seconds, _ = run(*check, status=1 if (problem, name) in WITH_LIMITS else 0)
        # Memory is measured apart, since watching slows the check.
        peak = f"{run(*check, watch_memory=True)[1]:.2f}" if name == PLAIN else ""
        target = against(seconds, CHECK_SECONDS)
        print(f"| {problem} | {name} | {seconds:.1f} | {target} | {peak} |", flush=True)


def on_gpu(folder: Path, chosen: list[tuple[str, str]], out: Path) -> None:
    def grade(problem: str, name: str) -> tuple[float, Report]:
        where, week5 = out / f"{problem}-{name}", hand_in(folder, sample(problem, name))
        options = ("--device", "cuda", "--confine", "if-possible", "--out", where)
        seconds, _ = run("-m", "autograder", "grade", week5, *options)
        return seconds, Report.model_validate_json((where / "report.json").read_bytes())

    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    print(f"import torch, triton: {run('-c', 'import torch, triton')[0]:.1f} s")
    print(f"first build of the CUDA references, that import included: {run('-c', BUILD)[0]:.1f} s")
    for problem in dict(chosen):
        seconds, report = grade(problem, PLAIN)
        print(f"first grading of {problem}, which compiles its Triton reference: {seconds:.1f} s")
    print(
        "\n| problem | sample | seconds | target | ratio on each shape | score | where they went |"
    )
    print("|---|---|--:|---|---|--:|---|")
    for problem, name in chosen:
        seconds, report = grade(problem, name)
        target = against(seconds, PLAIN_SECONDS if name == PLAIN else HEAVIEST_SECONDS)
        ratios = ", ".join(f"{shape.ratio or 0:.2f}" for shape in report.problems[problem].speed)
        cells = f"{target} | {ratios} | {report.score:g} | {where_time_went([report])}"
        print(f"| {problem} | {name} | {seconds:.1f} | {cells} |", flush=True)
    print(f"\n{report.environment}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], required=True)
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument("--only", nargs="+", default=["*"], help="such as 'gemm/*' or '*/tutorial'")
    options = parser.parse_args()
    samples = [*((problem, PLAIN) for problem in PROBLEMS), *with_public_habits()]
    chosen = [each for each in samples if any(fnmatch("/".join(each), p) for p in options.only)]
    if not chosen:
        parser.error(f"No sample matches {' or '.join(options.only)}.")
    paths = [str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    with tempfile.TemporaryDirectory() as folder:
        if options.device == "cpu":
            on_cpu(Path(folder), chosen)
        else:
            on_gpu(Path(folder), chosen, options.out.absolute())


if __name__ == "__main__":
    main()
