"""Measure how often a one-edit mistake is told its line and a cause that fits.

    python -m benchmarks.diagnoses [--kinds tuned|later] [--count N] [--seed N] [--verbose]

Each mutant is checked in the interpreter on one case of each kind. One that passes them all, or
that raises, is put aside, and another is drawn. Nothing is compiled.
"""

import argparse
import itertools
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import torch

from autograder.diagnosis.investigation import EXPLAINABLE
from autograder.judge.correctness.case_runner import CaseRunner
from autograder.judge.correctness.checker import CaseCheck
from autograder.judge.correctness.explainer import Explainer
from autograder.judge.correctness.shrinking import interpret
from autograder.judge.plan import make_plan
from autograder.judge.workers.fork_server import ForkServers
from autograder.judge.workers.worker import Worker, WorkerSetup
from autograder.report.verdict import Finding, Verdict
from autograder.settings import config_file
from autograder.settings.config import Limits
from autograder.wire.messages import Mode
from benchmarks import later_mutants, mutants, tuned_mutants
from benchmarks.mutant_labels import Labels
from benchmarks.mutants import Mutant
from benchmarks.submissions import ROOT

STYLES = {
    "softmax": (
        "tutorial",
        "three_passes",
        "split_rows",
        "autotuned",
        "blocks_of_128",
        "persistent",
    ),
    "gemm": ("tutorial", "split_k", "descriptors", "autotuned", "tiles_of_16", "constexpr_sizes"),
    "custom_op": ("tutorial", "autotuned", "partial_sums", "tuned_warps"),
}
CASES = (
    *("basic/*/float32", "shapes/ragged*/float32", "shapes/many-tiles/*", "wide/past-*"),
    *("values/very-negative/float32", "values/another-eps/*", "gradients/through-both/float32"),
    *("strides/transposed/*", "strides/sliced/float32"),
)
WRONG = EXPLAINABLE - {Verdict.RUNTIME_ERROR}


def findings(servers: ForkServers, problem: str, source: str, seed: int) -> dict[str, Finding]:
    """The failures by case, plainest first. There are none if the mutant does not run."""
    config = config_file.load(config_file.default_path())
    config = config.model_copy(update={"limits": Limits(interpreter_case_seconds=10)})
    (plan,) = make_plan(config, seed, False, problem, [])
    plan = replace(plan, cases=[c for c in plan.cases if any(fnmatch(c.id, p) for p in CASES)])
    runner, checks = CaseRunner(plan.problem, seed), {}
    with tempfile.TemporaryDirectory() as scratch:
        worker = Worker(
            WorkerSetup(servers, config, Path(scratch), source.encode()), Mode.INTERPRETER
        )
        try:
            for case in plan.cases:
                small, trial = interpret(runner, case, worker)
                if not trial.passed and trial.finding.verdict not in WRONG:
                    return {}
                checks[case] = CaseCheck(interpreted=trial, small=small)
            explainer = Explainer(plan, runner, source.encode())
            failed = (case for case in checks if checks[case].finding.verdict.is_failure)
            return {case.id: explainer.explain(case, checks, worker) for case in failed}
        finally:
            worker.close()


def drawn(kinds: list[mutants.Kind], seed: int) -> Iterator[tuple[str, str, Mutant]]:
    """The styles take turns, and within a style the kinds do."""
    chance, queues = random.Random(seed), []
    for problem, style in ((p, s) for p, styles in STYLES.items() for s in styles):
        name = f"{problem}/{style}.py"
        source = (ROOT / "samples" / name).read_text()
        by_kind = [
            list(mutants.mutants(source, [kind])) for kind in chance.sample(kinds, len(kinds))
        ]
        shuffled = [chance.sample(each, len(each)) for each in by_kind]
        mixed = filter(None, itertools.chain(*itertools.zip_longest(*shuffled)))
        queues.append([(name, source, mutant) for mutant in mixed])
    return filter(None, itertools.chain(*itertools.zip_longest(*queues)))


def mark(labels: Labels, found: list[Finding]) -> str:
    """The first diagnosis is the one that a student reads first. Any false one counts."""
    told = [finding for finding in found if finding.diagnosis]
    if not all(labels.fits(finding.diagnosis or "") for finding in told):
        return "false cause"
    if not told:
        return "no cause"
    if told[0].line in labels.edited:
        return "edited line"
    return "first spoilt line" if told[0].line in labels.lines else "other line"


def show(found: dict[str, Finding]) -> None:
    firsts: dict[object, str] = {}
    for case, finding in found.items():
        firsts.setdefault((finding.diagnosis, finding.line, finding.lost_remarks), case)
    for case, finding in ((case, found[case]) for case in firsts.values()):
        said = finding.hint if finding.diagnosis else finding.verdict
        print(
            f"  {case} {finding.diagnosis}:{finding.line}", said, *finding.lost_remarks, flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", choices=["tuned", "later"], default="later")
    parser.add_argument("--count", type=int, default=200, help="How many failing mutants to mark.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="Print every mutant's diagnoses.")
    options = parser.parse_args()
    torch.set_num_threads(1)
    kinds = tuned_mutants.KINDS if options.kinds == "tuned" else later_mutants.KINDS
    servers, marks, tried = ForkServers(), Counter[str](), 0
    try:
        for name, source, mutant in drawn(kinds, options.seed):
            tried, began = tried + 1, time.perf_counter()
            found = findings(servers, name.partition("/")[0], mutant.source, options.seed)
            if not found:
                continue
            marks[given := mark(Labels(source, mutant), list(found.values()))] += 1
            if options.verbose:
                seconds = time.perf_counter() - began
                edit = f"{name}:{mutant.line} {mutant.before} -> {mutant.after}"
                print(f"\n[{given}] {edit} ({seconds:.1f} s)")
                show(found)
            if marks.total() == options.count:
                break
    finally:
        servers.close()
    print(f"\n{marks.total()} of {tried} mutants ran and gave a wrong result.")
    for given, count in marks.most_common():
        print(f"{count:4} {count / marks.total():6.1%}  {given}")


if __name__ == "__main__":
    main()
