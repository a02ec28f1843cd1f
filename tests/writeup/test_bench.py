"""`autograder bench`, and the sweep that it reads."""

import re
import shutil
import zipfile
from dataclasses import replace

import pytest
from classroom import FULL, command, failing, finish
from places import ONE_CASE, ROOT, SAMPLES, sample

from autograder.errors import UsageError
from autograder.judge.timing import comparison, contenders
from autograder.problems import all_problems
from autograder.writeup import lines, own_cuda
from benchmarks.submissions import hand_in

OWN = sample("cuda/kernel_optimized.cu")
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


@pytest.fixture
def week5(tmp_path):
    return hand_in(tmp_path, sample("gemm/tutorial.py"))


def bench_from(week5, report):
    (file := week5.parent / "report.json").write_text(report.model_dump_json())
    return command("bench", week5, "--from", file)


def test_a_pushs_report_gives_the_table_and_both_plots(week5):
    result = bench_from(week5, FULL)
    out, point = week5.parent / "results/bench", FULL.problems["gemm"].sweep[-1]
    table = (out / "bench.md").read_text()
    mine, cuda = (point.seconds[name].median for name in ("student", "cuda"))
    assert f"| 4096 × 4096 × 4096 | Triton | {mine * 1e6:.1f} |" in table
    assert (
        f"| {2 * 4096**3 / cuda / 1e12:.1f} | {1 / point.ratios['cuda'].median:.2f}× slower |"
        in table
    )
    for words in (FULL.environment.device, FULL.environment.triton, "kernel is the course's"):
        assert words in table
        assert words in result.output
    assert {file.name for file in out.glob("*.png")} == {"gemm-size.png", "gemm-roofline.png"}
    assert "tensor cores" not in table


def test_a_zipped_report_with_no_sweep_from_a_t4_says_all_three(week5):
    gemm = FULL.problems["gemm"].model_copy(update={"sweep": []})
    t4 = FULL.environment.model_copy(update={"architecture": "sm_75"})
    report = FULL.model_copy(update={"problems": {"gemm": gemm}, "environment": t4})
    with zipfile.ZipFile(week5.parent / "report.zip", "w") as archive:
        archive.writestr("report.json", report.model_dump_json())
    (week5 / "triton_kernel.py").write_text(sample("gemm/textbook.py"))
    output = command("bench", week5, "--from", week5.parent / "report.zip").output
    for words in ("without tensor cores", "has no sweep", "has changed since"):
        assert words in output


def test_a_wrong_kernel_gets_no_table_and_a_nearly_right_one_a_caveat(week5):
    result = bench_from(week5, failing("shapes", message="c is off."))
    assert result.exit_code == 1
    assert "gemm is wrong, so it was not timed. shapes/" in result.output
    assert not (week5.parent / "results").exists()
    assert "but fails cases in: strides." in bench_from(week5, failing("strides")).output


def test_with_no_gpu_it_points_to_the_push(week5, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    results = week5.parent / "results/bench"
    assert bench_from(week5, FULL).exit_code == 0
    timed = (results / "bench.md").read_text()
    result = command("bench", week5, "--only", "gemm")
    assert (result.exit_code, (results / "bench.md").read_text()) == (0, timed)
    assert "bench --from report.json" in result.stderr
    assert "the runtimes, the speed-up and the plots are missing" in result.stderr
    count = lines.of_triton(sample("gemm/tutorial.py").encode(), "triton_matmul")
    for view in (result.stdout, (results / "compiled.md").read_text()):
        assert re.search(rf"their wrapper[ |]+{count}\b", view)
        assert re.search(r"16[ |]+wgmma[ |]+runs it", view)
    laptop = FULL.model_copy(
        update={"environment": FULL.environment.model_copy(update={"gpu": False})}
    )
    assert "has no times" in bench_from(week5, laptop).stderr


@pytest.mark.parametrize(("name", "count"), [("tutorial", 2), ("in_place", 0)])
def test_a_sweep_times_a_right_kernel_for_no_points(grade, monkeypatch, pretend, name, count):
    small = replace(all_problems()["softmax"], sweep=((2, 64), (2, 256)))
    monkeypatch.setitem(all_problems(), "softmax", small)
    report = grade(
        SAMPLES / f"softmax/{name}.py", pretend, only="softmax", cases=ONE_CASE, sweeps=True
    )
    swept = [
        (set(p.seconds), p.points, p.peak_bytes_per_second)
        for p in report.problems["softmax"].sweep
    ]
    assert swept == [({"student", "cuda", "pytorch"}, None, 1e12)] * count


def test_a_fault_in_the_sweep_costs_only_its_own_times(grade, monkeypatch, pretend):
    def crowded(*_):
        raise contenders.ReferenceOutOfMemory("The cuda reference ran out of GPU memory.")

    monkeypatch.setattr(comparison.TimedComparison, "run", crowded)
    small = replace(all_problems()["softmax"], sweep=((2, 64),))
    monkeypatch.setitem(all_problems(), "softmax", small)
    file = SAMPLES / "softmax/tutorial.py"
    softmax = grade(file, pretend, only="softmax", cases=ONE_CASE, sweeps=True).problems["softmax"]
    (point,) = softmax.sweep
    assert (softmax.status, point.verdict) == ("passed", "skipped")
    assert "out of GPU memory" in point.message


def test_lines_are_counted_for_one_problem_without_its_comments():
    source = b'''import triton
BLOCK = 4
UNUSED = 5
@triton.jit
def kernel(x):
    """Not code.

    Nor this."""
    # Nor this.
    return x + BLOCK
@op(
  "a::b")
def forward(x): return kernel(x)
def backward(g): return g
forward.register_autograd(backward)
def triton_a(x): return forward(x)
def triton_b(x): return UNUSED
if __name__ == "__main__": triton_a(1)
'''
    assert [lines.of_triton(source, f"triton_{name}") for name in "abc"] == [10, 2, None]
    assert lines.of_cuda('// a\nint x; /* b\n c */\n\nputs("// d");\n') == 2
    portable, hopper = (lines.of_course_cuda("gemm", name) for name in ("sm_75", "sm_90"))
    assert (
        lines.of_cuda((ROOT / "reference_cuda/portable/gemm_wmma.cu").read_text())
        < portable
        < hopper
    )


def build(tmp_path, text):
    (file := tmp_path / own_cuda.FILE).write_bytes(text.encode("utf-8-sig"))
    return own_cuda.build(file, own_cuda.launchers(file, {"softmax": (2, 2)}), "sm_75", tmp_path)


@needs_nvcc
@pytest.mark.slow
def test_the_template_builds(tmp_path):
    template = (ROOT / own_cuda.TEMPLATE).read_text().replace("\n", "\r\n")
    assert build(tmp_path, template).dtypes == {"softmax": "float32"}


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("launch_", "start_", "defines no launcher"),
        ("int M, int N", "int M", "should take 2 pointers of one type, and then 2 sizes"),
        ("const float* x, float* y, int M", "const T* x, T* y, int M", "should be to float"),
        ("<cuda_fp16.h>", "<torch/extension.h>", "includes PyTorch's headers"),
        pytest.param(
            "sum += expf", "sum += exf", r'cu\(25\): error: identifier "exf"', marks=needs_nvcc
        ),
        pytest.param(
            'extern "C" ', "", 'put `extern "C"` before', marks=[needs_nvcc, pytest.mark.slow]
        ),
    ],
)
def test_a_mistake_in_the_students_cuda_is_named(tmp_path, old, new, says):
    with pytest.raises(UsageError, match=says):
        build(tmp_path, OWN.replace(old, new))


@pytest.mark.gpu
@needs_nvcc
@pytest.mark.parametrize(
    ("kernel", "cuda", "says", "rows"),
    [
        ("samples/softmax/tutorial.py", OWN, "is your own", 5),
        ("samples/softmax/tutorial.py", OWN.replace(" / sum", ""), "Your CUDA kernel failed", 0),
        ("starter/8_your_own_op/lesson.py", OWN, "is your own", 4),
    ],
    ids=["softmax", "a wrong softmax", "an own operation"],
)
def test_a_students_own_cuda_is_checked_and_timed(tmp_path, kernel, cuda, says, rows):
    shutil.copy(ROOT / kernel, tmp_path / "triton_kernel.py")
    (tmp_path / own_cuda.FILE).write_text(cuda)
    assert says in finish("bench", tmp_path)
    assert (tmp_path / "results/bench/bench.md").read_text().count("| your CUDA |") == rows
