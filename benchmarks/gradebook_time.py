"""Measure how the gradebook and the class page grow with the class.

    python -m benchmarks.gradebook_time

Each time is the real command's, as the best of three. The exit status is 1 if ten times the reports
take more than about ten times as long.
"""

import tempfile
from pathlib import Path

from autograder.report.schema import Report
from benchmarks import classes
from benchmarks.grading_time import run

SIZES, MOST_GROWTH = (300, 3000), 11


def main() -> None:
    report = Report.model_validate_json(classes.EXAMPLE.read_bytes())
    growths = []
    with tempfile.TemporaryDirectory() as name:
        for size in SIZES:
            classes.generate(Path(name, str(size)), size, [report])
        print("| format | reports | seconds | peak GB | file MB |\n|---|--:|--:|--:|--:|")
        for kind in ("csv", "html"):
            times, out = [], Path(name, f"out.{kind}")
            for size in SIZES:
                command = ("-m", "autograder", "gradebook", f"{name}/{size}", "--format", kind)
                times.append(min(run(*command, "--out", out)[0] for _ in range(3)))
                _, peak = run(*command, "--out", out, watch_memory=True)
                megabytes = out.stat().st_size / 1e6
                print(f"| {kind} | {size} | {times[-1]:.1f} | {peak:.2f} | {megabytes:.1f} |")
            growths.append(times[1] / times[0])
    print(
        f"\nTen times the reports took {' and '.join(f'{g:.1f}' for g in growths)} times as long."
    )
    raise SystemExit(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    main()
