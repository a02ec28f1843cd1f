"""A problem outside the package is timed against any mix of references and PyTorch."""

import shutil

import own_course
import pytest
from own_course import built_in

from autograder.report import scoring
from autograder.settings import config_file

SHAPES = [{"shape": [2, 300], "dtype": "float16"}]
ATTENTION = """
import torch
from autograder.problems.case import FP16, Case
from autograder.problems.simple import simple_problem

def attention(q, k, v):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)

def cases(sizes):
    yield Case("basic", "one token", FP16, (1, 2, 1, 32), PROBLEM.plain)

arguments = dict.fromkeys("qkv", "BHSD")
PROBLEM = simple_problem(attention, arguments=arguments, output="BHSD", cases=cases)
"""
# With one token, attention is a copy of v.
ONE_TOKEN = """
import torch, triton, triton.language as tl

@triton.jit
def kernel(v_ptr, o_ptr):
    tl.store(o_ptr + tl.arange(0, 64), tl.load(v_ptr + tl.arange(0, 64)) * 1)

def triton_attention(q, k, v):
    o = torch.empty_like(v)
    kernel[(1,)](v, o)
    return o
"""


def with_speed(path, **keys):
    problems = own_course.read(path)["problems"]
    problems["gated"]["speed"] |= {"shapes": SHAPES} | keys
    return config_file.load(own_course.write(path, problems=problems))


@pytest.fixture
def config(tmp_path_factory, request):
    return request.param(tmp_path_factory.mktemp("course"))


def with_every_reference(folder):
    path, problem = own_course.with_new_problem(folder), folder / "problems/gated"
    (problem / "staff/cases.py").unlink()
    (problem / "cuda.py").write_text("from .staff.reference import triton_gated as cuda_gated\n")
    return with_speed(path, baseline=["cuda", "pytorch"])


def with_a_challenge(folder):
    (staff := folder / "problems/attention/staff").mkdir(parents=True)
    (staff.parent / "__init__.py").write_text(ATTENTION)
    (staff / "reference.py").write_text(ONE_TOKEN)
    shapes = [{"shape": [1, 2, 1, 32], "dtype": "float16"}]
    speed = {"points": 0, "full_marks_at": 1, "baseline": ["triton", "pytorch"], "shapes": shapes}
    attention = {"challenge": True, "groups": {"basic": 0}, "speed": speed}
    problems = built_in("softmax") | {"attention": attention}
    return config_file.load(own_course.write(folder / "grading.yaml", problems=problems))


def timed(grade, pretend, config, name):
    source = config.folders.find(name, "staff/reference.py").path
    shapes = config.problems[name].speed.shapes
    return grade(source.read_text(), pretend, only=name, speed=shapes, cases=["*/basic/*/float16"])


@pytest.mark.slow
@pytest.mark.parametrize("config", [with_every_reference], indirect=True)
def test_the_fastest_of_the_baseline_is_scored_and_another_needs_no_regrade(grade, pretend, config):
    report = timed(grade, pretend, config, "gated")
    assert list(report.problems["gated"].speed[0].rounds) == [
        "triton",
        "cuda",
        "pytorch",
        "student",
    ]
    path = config.folders.roots[0].with_name("grading.yaml")
    for baseline in (["pytorch"], ["triton"], ["cuda", "pytorch"], ["triton", "cuda", "pytorch"]):
        [shape] = (
            scoring.rescored(report, with_speed(path, baseline=baseline)).problems["gated"].speed
        )
        assert shape.ratio == min(shape.ratios[name].median for name in baseline)
        assert shape.points == pytest.approx(20 * min(shape.ratio / 0.9, 1))


@pytest.mark.parametrize("config", [with_a_challenge], indirect=True)
def test_a_challenge_with_no_cuda_kernel_is_checked_and_timed_for_no_points(grade, pretend, config):
    report = timed(grade, pretend, config, "attention")
    problem = report.problems["attention"]
    [shape] = problem.speed
    assert (problem.status, problem.counted, report.score) == ("passed", False, 0)
    assert list(shape.rounds) == ["triton", "pytorch", "student"]
    assert shape.ratio == min(ratio.median for ratio in shape.ratios.values())


# It launches on the default stream, as most first CUDA kernels do, which a capture does not see.
REAL_CUDA = '''
import ctypes, functools, subprocess, tempfile
import torch

SOURCE = """
#include <cuda_fp16.h>
__global__ void gated(const half* x, const half* gate, half* out, int n) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) out[i] = float(x[i]) * float(gate[i]) / (1 + expf(-float(gate[i])));
}
extern "C" void launch(half* x, half* gate, half* out, int n) {
  gated<<<(n + 255) / 256, 256>>>(x, gate, out, n);
}
"""

@functools.cache
def library():
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/gated.cu", "w") as file:
            file.write(SOURCE)
        build = "nvcc -arch=native -shared -Xcompiler -fPIC gated.cu -o gated.so"
        subprocess.run(build.split(), cwd=folder, check=True)
        return ctypes.CDLL(f"{folder}/gated.so")

def cuda_gated(x, gate):
    out = torch.empty_like(x)
    library().launch(*(ctypes.c_void_p(t.data_ptr()) for t in (x, gate, out)), x.numel())
    return out
'''


def with_real_cuda(folder):
    path, problem = own_course.with_new_problem(folder), folder / "problems/gated"
    (problem / "cuda.py").write_text(REAL_CUDA)
    shapes = [{"shape": [8192, 4096], "dtype": "float16"}]
    return with_speed(path, baseline=["pytorch"], shapes=shapes)


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("config", [with_real_cuda], indirect=True)
def test_a_courses_own_cuda_kernel_is_timed_beside_a_baseline_of_pytorch(grade, config):
    [shape] = timed(grade, "cuda", config, "gated").problems["gated"].speed
    assert shape.ratio == shape.ratios["pytorch"].median
    assert shape.points == pytest.approx(20 * min(shape.ratio / 0.9, 1))
    # An empty graph would seem to take almost no time.
    assert shape.seconds["cuda"].median > shape.seconds["triton"].median / 2
