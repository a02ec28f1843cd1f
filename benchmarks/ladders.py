"""Measure each rung of lesson 9's ladders. Needs a GPU.

python -m benchmarks.ladders [--only PROBLEM] [--out DIR]
"""

import argparse
import tempfile
from pathlib import Path

import yaml

from benchmarks.submissions import ROOT, grade_class, sample

ONE_STAGE = "num_stages=stages", "num_stages=1"
UNGROUPED = "GROUP = tl.constexpr(8)", "GROUP = tl.constexpr(1)"
UNALIGNED = "8 if n_cols % 8 == 0 else 1", "1"
ONE_ROW = "max(2048 // block, 1)", "1"
A_PROGRAM_A_TILE = "min(tiles, sms)", "tiles"
# In the first, the tiles that run together are close in any order. The second shows grouping.
GEMM_SHAPES = ([4096, 4096, 4096], [4096, 32768, 4096])
# Each rung is a sample, less the ideas of the rungs above it.
RUNGS: dict[str, tuple[str, list[tuple[str, str]]]] = {
    "softmax-0": ("first", []),
    "softmax-1": ("tuned", [ONE_ROW, UNALIGNED]),
    "softmax-2": ("tuned", [UNALIGNED]),
    "softmax-3": ("tuned", []),
    "gemm-0": ("first", []),
    "gemm-1": ("tuned", [UNGROUPED, ONE_STAGE]),
    "gemm-2": ("tuned", [ONE_STAGE]),
    "gemm-3-ungrouped": ("tuned", [UNGROUPED]),
    "gemm-3": ("tuned", []),
    "gemm-4": ("top_rung", [A_PROGRAM_A_TILE]),
    "gemm-5": ("top_rung", []),
}


def source(rung: str) -> str:
    name, edits = RUNGS[rung]
    text = sample(rung.partition("-")[0], name)
    for idea, without in edits:
        if text.count(idea) != 1:
            raise SystemExit(f"{rung} needs `{idea}` exactly once in its sample.")
        text = text.replace(idea, without)
    return text


def write_settings(file: Path) -> Path:
    settings = yaml.safe_load((ROOT / "grading.yaml").read_text())
    shapes = [{"shape": shape, "dtype": "float16"} for shape in GEMM_SHAPES]
    settings["problems"]["gemm"]["speed"]["shapes"] = shapes
    file.write_text(yaml.safe_dump(settings, sort_keys=False))
    return file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/ladders"))
    parser.add_argument("--only", choices=["softmax", "gemm"], default="")
    options = parser.parse_args()
    sources = {rung: source(rung) for rung in RUNGS if rung.startswith(options.only)}
    with tempfile.TemporaryDirectory() as folder:
        settings = write_settings(Path(folder, "grading.yaml"))
        _, reports = grade_class(Path(folder, "class"), sources, options.out, settings=settings)
    print("| rung | ratio on each shape |\n|---|---|")
    for rung, report in reports.items():
        timed = report.problems[rung.partition("-")[0]].speed
        ratios = (shape.verdict if shape.ratio is None else f"{shape.ratio:.2f}" for shape in timed)
        print(f"| {rung} | {', '.join(ratios)} |")
    print(f"\n{report.environment}")


if __name__ == "__main__":
    main()
