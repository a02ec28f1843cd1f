import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "samples"
IMPORTS = "import torch\nimport triton\nimport triton.language as tl\n"

ONE_CASE = ["*/basic/*/float32", "attention/basic/*/float16"]
ONE_OF_EACH_KIND = [
    *ONE_CASE,
    "*/ragged*/float16",
    "*/single-element/*",
    "*/runs-of-inf/bfloat16",
    "*/wide-rows/bfloat16",
    "*/deep-k/bfloat16",
    "*/through-both/bfloat16",
    "*/repeat/*",
    "*/sliced/*",
]


def sample(name):
    return (SAMPLES / name).read_text()


def filled_in(*kernels):
    """The starter, with these kernels taken from the tutorial samples and nothing else changed."""

    def functions(source):
        return {n.name: n for n in ast.parse(source).body if isinstance(n, ast.FunctionDef)}

    source = starter = sample("starter/triton_kernel.py")
    for problem in ("softmax", "gemm", "custom_op"):
        solution = sample(f"{problem}/tutorial.py")
        for name in functions(solution).keys() & kernels:
            todo = ast.get_source_segment(starter, functions(starter)[name])
            source = source.replace(
                todo, ast.get_source_segment(solution, functions(solution)[name])
            )
    return source


def verdicts(report):
    return {
        f"{name}/{case.id}": case.verdict
        for name, problem in report.problems.items()
        for case in problem.cases
    }


def outcomes(report):
    return [o for problem in report.problems.values() for o in problem.outcomes]


def failures(report):
    return [outcome for outcome in outcomes(report) if outcome.verdict.is_failure]


def flags(report):
    return {flag.id for flag in report.flags}
