import contextlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from places import ONE_OF_EACH_KIND, ROOT, failures

from autograder.judge.correctness.case_runner import CaseRunner
from autograder.judge.correctness.dry_run import dry_run
from autograder.judge.plan import make_plan
from autograder.judge.workers.worker import Worker, WorkerSetup
from autograder.wire.messages import Mode
from reference_cuda import build, cuda_matmul

CUDA = """
import contextlib
import os
os.environ["REFERENCE_CUDA_ARCH"] = "{arch}"
from reference_cuda import cuda_add_rmsnorm as triton_add_rmsnorm
from reference_cuda import cuda_matmul as triton_matmul
from reference_cuda import cuda_softmax as triton_softmax
"""


def assert_all_pass(report):
    assert not failures(report)
    cases = [case for problem in report.problems.values() for case in problem.cases]
    assert {case.verdict for case in cases if case.group != "large"} == {"passed"}
    assert max(case.error_ratio or 0 for case in cases) < 0.6


@pytest.mark.parametrize(
    ("device", "cases"),
    [
        ("cpu", ONE_OF_EACH_KIND),
        pytest.param("cpu", None, marks=pytest.mark.slow),
        pytest.param("cuda", None, marks=pytest.mark.gpu),
    ],
)
def test_the_triton_references_pass_their_cases(grade, device, cases):
    assert_all_pass(grade("from reference_triton import *", device, cases=cases, is_reference=True))


@pytest.mark.slow
def test_the_attention_reference_for_older_gpus_passes_its_cases(grade):
    source, settings = "from reference_triton import *", {"target": "sm_80"}
    assert_all_pass(grade(source, only="attention", settings=settings, is_reference=True))


@pytest.mark.gpu
@pytest.mark.parametrize("arch", ["", "80", "75"], ids=["native", "ampere", "portable"])
def test_the_cuda_references_pass_every_case(grade, arch):
    if arch == "80" and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this GPU is older than Ampere")
    assert_all_pass(grade(CUDA.format(arch=arch), "cuda", is_reference=True, case_seconds=300))


@pytest.mark.gpu
def test_the_cuda_gemm_can_be_a_threads_first_use_of_the_gpu():
    ones = torch.ones(256, 256, dtype=torch.float16, device="cuda")
    with ThreadPoolExecutor(1) as pool:
        product = pool.submit(cuda_matmul, ones, ones).result()
    assert (product == 256).all()


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sm_75", "sm_80", "sm_89", "sm_120"])
def test_the_triton_references_compile_for_other_gpus(target, config, servers, tmp_path):
    config = config.model_copy(update={"target": target})
    setup = WorkerSetup(
        servers(), config, tmp_path, b"from reference_triton import *", is_reference=True
    )
    with contextlib.closing(Worker(setup, Mode.COMPILE, shapes_only=True)) as worker:
        for plan in make_plan(config, 1, False, None, []):
            runner = CaseRunner(plan.problem, seed=1)
            for case in (case for case in plan.cases if case.group in ("basic", "wide")):
                compiled = dry_run(runner, plan.full[case.id], case, worker, reads_code=True)
                assert compiled.evidence is not None, (case.id, compiled.failure, worker.printed)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(
    "arch", [90, *(pytest.param(n, marks=pytest.mark.slow) for n in (75, 80, 89, 120))]
)
def test_the_cuda_sources_compile(arch, tmp_path):
    if f"sm_{arch}" not in subprocess.check_output(["nvcc", "--list-gpu-code"], text=True):
        pytest.skip("this nvcc is too old")

    def compile_one(source):
        flags = ["-std=c++17", "-Werror=all-warnings", *build.nvcc_flags(arch)]
        command = ["nvcc", *flags, "-c", source, "-o", tmp_path / f"{source.stem}.o"]
        return subprocess.run(command, capture_output=True, text=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(compile_one, build.sources(arch)))
    assert [result.stderr for result in results if result.returncode] == []
    assert len(results) == len(list(tmp_path.glob("*.o"))) > 0


@pytest.mark.gpu
@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_the_cuda_references_are_clean_under_the_sanitizer(tool):
    # PyTorch's own kernels are left out, and each tensor gets an allocation of its own.
    command = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1"]
    command += [
        "--kernel-name-exclude=kns=at6native",
        sys.executable,
        "tests/references/every_cuda_kernel.py",
    ]
    paths = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1", "PYTHONPATH": paths}
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[:3000] + result.stderr[-1000:]
    assert "launched every kernel" in result.stdout
