"""Measure how long `autograder batch` takes on a class of mixed samples.

    python -m benchmarks.batch_time [--device cuda|cpu] [--out DIR]

The time is the whole command's, with the references already built.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.submissions import SAMPLES, grade_class

# A third are right in full, a third are right on plain input, and a third are wrong or broken.
CLASS = """
    softmax/tutorial gemm/tutorial custom_op/tutorial softmax/persistent softmax/split_rows
    gemm/autotuned gemm/descriptors
    softmax/textbook gemm/textbook custom_op/textbook softmax/no_other softmax/no_max_subtraction
    gemm/no_mask_on_k custom_op/mean_over_block
    softmax/capped_block softmax/arange_not_constexpr softmax/in_place gemm/dot_too_small
    gemm/split_k_without_atomics custom_op/forward_only broken/raises_at_import
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda")
    parser.add_argument("--out", type=Path, default=Path("results/batch"))
    options = parser.parse_args()
    sources = {n.replace("/", "-"): (SAMPLES / f"{n}.py").read_text() for n in CLASS.split()}
    with tempfile.TemporaryDirectory() as folder:
        seconds, reports = grade_class(Path(folder), sources, options.out, options.device)
    timed = sum(report.timed_on is not None for report in reports.values())
    print(
        f"{len(reports)} submissions, of which {timed} were timed, in {seconds:.0f} s: "
        f"{seconds / len(reports):.1f} s each.\n{next(iter(reports.values())).environment}"
    )


if __name__ == "__main__":
    main()
