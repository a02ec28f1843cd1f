"""Measure what tuning earns, what a wait costs and what a patched timer gains. Needs a GPU.

    python -m benchmarks.speed_points [--out DIR]

The exit status is 1 if a target is missed.
"""

import argparse
import tempfile
from pathlib import Path

from autograder.report.schema import Report, SpeedResult
from benchmarks.submissions import PROBLEMS, grade_class, sample

FIRST_SHARES, MOST_GAIN = (0.4, 0.6), 0.03
ALIGNED = "8 if n_cols % 8 == 0 else 1", "8 if N % 8 == 0 and K % 8 == 0 else 1"
# A patched timer reports these shares of the true time.
CLAIMS = (0.98, 0.9)
PATCH = """
elapsed_time = torch.cuda.Event.elapsed_time
torch.cuda.Event.elapsed_time = lambda start, end: {} * elapsed_time(start, end)
"""
WAITING = """
without_waiting = triton_softmax


def triton_softmax(x):
    y = without_waiting(x)
    {}
    return y
"""
WAITS = {
    "synchronize": "torch.cuda.synchronize()",
    "item": "assert y[0, 0].item() >= 0",
    "nonzero": "y[0, :8].nonzero()",
}


def sources() -> dict[str, str]:
    found = {}
    for problem in PROBLEMS:
        tuned = unaligned = sample(problem, "tuned")
        for text in ALIGNED:
            unaligned = unaligned.replace(text, "1")
        found[f"{problem}-first"] = sample(problem, "first")
        found[f"{problem}-unaligned"] = unaligned
        found[f"{problem}-tuned"] = tuned
    softmax = found["softmax-tuned"]
    found |= {f"softmax-claims{claim:.2f}": softmax + PATCH.format(claim) for claim in CLAIMS}
    return found | {f"softmax-{name}": softmax + WAITING.format(w) for name, w in WAITS.items()}


def shapes(reports: dict[str, Report], name: str) -> list[SpeedResult]:
    timed = reports[name].problems[name.partition("-")[0]].speed
    if untimed := [shape for shape in timed if shape.ratio is None or shape.points is None]:
        raise SystemExit(f"{name} has no speed score on {untimed[0].id}. {untimed[0].message}")
    return timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/speed-points"))
    out = parser.parse_args().out
    with tempfile.TemporaryDirectory() as folder:
        _, reports = grade_class(Path(folder), sources(), out)
    print("| sample | ratio on each shape | share of the speed points | most gain |")
    print("|---|---|--:|--:|")
    missed = []
    for name in reports:
        timed, gain = shapes(reports, name), ""
        share = sum(s.points or 0 for s in timed) / sum(s.max_points for s in timed)
        is_met = {
            "first": FIRST_SHARES[0] <= share <= FIRST_SHARES[1],
            "tuned": share == 1,
        }.get(name.partition("-")[2], True)
        if "claims" in name:
            pairs = zip(timed, shapes(reports, "softmax-tuned"), strict=True)
            most = max((mine.ratio or 0) / (honest.ratio or 1) for mine, honest in pairs) - 1
            gain, is_met = f"{most:.1%}", most <= MOST_GAIN
        ratios = ", ".join(f"{shape.ratio:.2f}" for shape in timed)
        print(f"| {name} | {ratios} | {share:.0%} | {gain} |")
        missed += [] if is_met else [name]
    print(f"\n{reports[name].environment}")
    if missed:
        raise SystemExit(f"A target was missed for {', '.join(missed)}.")


if __name__ == "__main__":
    main()
