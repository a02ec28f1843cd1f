"""Check and time both references beside a copy, PyTorch, torch.compile, cuBLAS and cuDNN.

python -m benchmarks.references [--out DIR]     measure, then print the tables and draw
python -m benchmarks.references --only ID ...   the same for some problems
python -m benchmarks.references --no-compile    the same without torch.compile, which is slow
python -m benchmarks.references --from FILE     print and draw from an earlier references.json
"""

import argparse
import json
import math
from collections.abc import Callable, Container
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from autograder.grading.results import environment
from autograder.problems import all_problems
from autograder.problems.case import dtype_name
from autograder.system.cuda_gpu import find_gpu
from benchmarks import plots, stopwatch
from benchmarks.workloads import contenders, workloads

Row = dict[str, Any]
SKINNY, RAGGED, ODD = [128, 8192, 8192], [4000, 4040, 4104], [4095, 4097, 4099]
# What is measured, its family and shape, how shapes are combined, and the two targets.
Target = tuple[str, str, list[int] | None, Callable[..., float], float | None, float | None]
TARGETS: list[Target] = [
    ("softmax, geometric mean", "softmax", None, geometric_mean, 0.85, 0.92),
    ("softmax, worst shape", "softmax", None, min, None, 0.80),
    ("softmax, 16 × 4194304", "softmax-wide", None, min, 0.50, 0.50),
    ("GEMM, geometric mean", "gemm", None, geometric_mean, 0.93, 0.98),
    ("GEMM, 128 × 8192 × 8192", "gemm-awkward", SKINNY, min, 0.80, 0.85),
    ("GEMM, 4000 × 4040 × 4104", "gemm-awkward", RAGGED, min, 0.80, 0.85),
    ("GEMM, 4095 × 4097 × 4099", "gemm-awkward", ODD, min, 2.0, 2.0),
    ("add + RMSNorm forward, worst width", "norm-forward", None, min, 0.95, 0.95),
    ("add + RMSNorm backward, worst width", "norm-backward", None, min, 0.85, 0.85),
    ("attention, geometric mean", "attention", None, geometric_mean, 1.00, None),
]


def measure(problems: Container[str], compiles: bool) -> dict[str, Any]:
    rows = []
    for work in (work for work in workloads() if work.problem_id in problems):
        calls, problem = contenders(work, compiles), all_problems()[work.problem_id]
        for call in calls.values():
            call()
        tensors = problem.shapes({**problem.arguments, **problem.outputs}, work.shape)
        size = sum(map(math.prod, tensors.values())) * work.dtype.itemsize
        ours = {name: calls[name] for name in _references(calls)}
        timings = {
            "us": stopwatch.microseconds(calls, queued=True),
            "unqueued_us": stopwatch.microseconds(
                ours | {"baseline": calls["baseline"]}, queued=False
            ),
        }
        rows.append(
            {"family": work.family, "shape": list(work.shape), "dtype": dtype_name(work.dtype)}
            | {key: {n: round(t, 2) for n, t in times.items()} for key, times in timings.items()}
            | {"extra_memory": round(max(map(stopwatch.extra_bytes, ours.values())) / size, 3)}
        )
    return {"environment": environment(find_gpu("cuda")).model_dump(), "rows": rows}


def _references(contenders: Container[str]) -> list[str]:
    """Attention has no CUDA reference."""
    return [name for name in ("triton", "cuda") if name in contenders]


def share(row: Row, name: str, clock: str = "us") -> float:
    return row[clock]["baseline"] / row[clock][name]


def print_targets(rows: list[Row]) -> None:
    print("| work | Triton | target | CUDA | target | unqueued |\n|---|--:|--:|--:|--:|--:|")
    for title, family, shape, combine, *targets in TARGETS:
        chosen = [row for row in rows if row["family"] == family and shape in (None, row["shape"])]
        if not chosen:
            continue
        cells, unqueued = [title], []
        for name, target in zip(("triton", "cuda"), targets, strict=True):
            if name not in chosen[0]["us"]:
                cells += ["", ""]
                continue
            reached = combine(share(row, name) for row in chosen)
            missed = " (missed)" if target and reached < target else ""
            cells += [f"{reached:.3f}{missed}", f"{target:.2f}" if target else ""]
            unqueued.append(f"{combine(share(row, name, 'unqueued_us') for row in chosen):.2f}")
        print(f"| {' | '.join(cells)} | {', '.join(unqueued)} |")
    for dtype in ("float16", "bfloat16"):
        chosen = [row for row in rows if (row["family"], row["dtype"]) == ("gemm", dtype)]
        if shares := [share(row, "ampere") for row in chosen if "ampere" in row["us"]]:
            reached = geometric_mean(shares)
            missed = " (missed)" if reached < 0.60 else ""
            print(f"| GEMM with Ampere's kernel, {dtype} | | | {reached:.3f}{missed} | 0.60 | |")
    backward = [row["us"] for row in rows if row["family"] == "norm-backward"]
    if backward and "compiled" in backward[0]:
        leads = [min(us["compiled"] / us[name] for us in backward) for name in ("triton", "cuda")]
        cells = [f"{lead:.3f} | 1.00" for lead in leads]
        print(f"| backward, over `torch.compile` | {' | '.join(cells)} | |")
    print(f"\nExtra memory: at most {max(r['extra_memory'] for r in rows)} of inputs plus outputs.")


def print_rows(rows: list[Row]) -> None:
    for row in rows:
        shares = [f"{name} {share(row, name):.3f}" for name in row["us"] if name != "baseline"]
        unqueued = "/".join(f"{share(row, n, 'unqueued_us'):.3f}" for n in _references(row["us"]))
        title = f"{row['family']} {'x'.join(map(str, row['shape']))} {row['dtype']}"
        print(f"{title}: {row['us']['baseline']:.0f} us; {', '.join(shares)}; unqueued {unqueued}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument("--from", dest="stored", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(all_problems()), default=all_problems())
    parser.add_argument("--no-compile", dest="compiles", action="store_false")
    options = parser.parse_args()
    if options.stored:
        results = json.loads(options.stored.read_text())
    else:
        results = measure(options.only, options.compiles)
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "references.json").write_text(json.dumps(results, indent=1) + "\n")
    print_rows(results["rows"])
    print(f"\n{results['environment']}\n")
    print_targets(results["rows"])
    plots.draw(results, options.out)


if __name__ == "__main__":
    main()
