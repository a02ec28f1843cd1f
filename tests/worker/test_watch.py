"""Who did the maths. Every function here returns right values, so only the watch can fail it."""

import contextlib
import textwrap
from fnmatch import fnmatch

import pytest
from places import sample

from autograder.diagnosis import review
from autograder.judge.correctness.case_runner import CaseRunner
from autograder.judge.plan import make_plan
from autograder.judge.workers.worker import Worker, WorkerSetup
from autograder.system.cuda_gpu import find_gpu
from autograder.wire.messages import Mode

SIGNATURES = {
    "softmax": "triton_softmax(x)",
    "gemm": "triton_matmul(a, b)",
    "custom_op": "triton_add_rmsnorm(x, residual, weight, eps=1e-6)",
}
HELP = """
import concurrent.futures
import numpy as np
import torch
from reference_cuda import cuda_matmul

@triton.jit
def each(p, q, n, EXP: tl.constexpr):
    i = tl.program_id(0) * 4096 + tl.arange(0, 4096)
    x = tl.load(p + i, i < n, 0.0)
    tl.store(q + i, tl.exp(x) if EXP else x, i < n)

def by_kernel(x, exp=False):
    y = torch.empty_like(x)
    each[(triton.cdiv(x.numel(), 4096),)](x, y, x.numel(), exp)
    return y
"""
OWN_BACKWARD = """
class Op(torch.autograd.Function):
    @staticmethod
    def forward(ctx, *given):
        ctx.given = [tensor.detach().requires_grad_() for tensor in given]
        return right(*given, eps)
    @staticmethod
    def backward(ctx, *grads):
        with torch.enable_grad():
            h = ctx.given[0] + ctx.given[1]
            y = torch.rms_norm(h, h.shape[1:], ctx.given[2], eps)
            return torch.autograd.grad((y, h), ctx.given, grads)
return Op.apply(x, residual, weight)
"""
AS_AN_OP = """
op = torch.library.custom_op("mine::op", mutates_args=(), schema="(Tensor x) -> Tensor")
return op(lambda x: {})(x)
"""


@pytest.fixture
def watched(config, servers, tmp_path, device):
    """The finding on one case, and the text of the line that it or its first flag names."""

    def watched(problem, body, case="basic/*/float32"):
        signature = SIGNATURES[problem]
        source = f"{sample(f'{problem}/tutorial.py')}{HELP}right = {signature.partition('(')[0]}\n"
        source += f"def {signature}:\n{textwrap.indent(body, '    ')}\n"
        (plan,) = make_plan(config, 1, False, problem, [])
        chosen = next(each for each in plan.cases if fnmatch(each.id, case))
        setup = WorkerSetup(servers(), config, tmp_path, source.encode(), find_gpu(device))
        mode = Mode.GPU if device == "cuda" else Mode.INTERPRETER
        with contextlib.closing(Worker(setup, mode)) as worker:
            finding = CaseRunner(plan.problem, seed=1).run(chosen, worker).finding
        line = (finding.remarks[0] if finding.remarks else finding).line
        return finding, source.splitlines()[line - 1].strip() if line else ""

    return watched


@pytest.mark.parametrize(
    ("problem", "body", "says", "at"),
    [
        ("softmax", "return x.softmax(1)", "softmax`", "x.softmax"),
        ("softmax", "y = right(x)\ny.copy_(x.softmax(1))\nreturn y", "softmax`", "y.copy_"),
        ("softmax", "y = x.softmax(1)\nreturn by_kernel(y)", "softmax`", "y = x"),
        ("softmax", "y = by_kernel(x)\nreturn y.softmax(1)", "softmax`", "y.softmax"),
        ("softmax", "x = x - x.amax(1, True)\nreturn right(x)", "`amax`", "x.amax"),
        ("softmax", "y = right(x)\ntorch.softmax(x, 1, out=y)\nreturn y", "softmax`", "out=y"),
        ("softmax", "right(x)\nreturn torch.compile(lambda x: x.softmax(1))(x)", "max`", "comp"),
        ("softmax", AS_AN_OP.format("x.softmax(1)"), "softmax`", "x.softmax"),
        (
            "softmax",
            "pool = concurrent.futures.ThreadPoolExecutor(1)\n"
            "return by_kernel(pool.submit(lambda: x.softmax(1)).result())",
            "softmax`",
            "pool.submit",
        ),
        (
            "softmax",
            "right(x)\ne = np.exp(x.cpu().numpy())\n"
            "return torch.from_numpy(e / e.sum(1, keepdims=True)).to(x.device)",
            "NumPy",
            "np.exp",
        ),
        (
            "softmax",
            "y = right(x).cpu()\ne = np.exp(np.array(x.tolist()))\n"
            "return torch.tensor(e / e.sum(1, keepdims=True), dtype=x.dtype, device=x.device)",
            "`tolist`",
            "np.exp",
        ),
        ("gemm", "return by_kernel(a) @ by_kernel(b)", "`mm`", "@"),
        ("gemm", "right(a, b)\nreturn (a[:, :, None] * b).sum(1)", "`mul`", ".sum(1)"),
        (
            "gemm",
            "p, q = a.clone(), b.clone()\neach[(1,)](p, q, 0, False)\n"
            "return (p[:, :, None] * q).sum(1)",
            "`mul`",
            ".sum(1)",
        ),
        ("gemm", "return by_kernel(cuda_matmul(a, b))", "reference_cuda.cuda_matmul", "cuda_mat"),
        ("custom_op", "h = x + residual\nreturn right(h, 0 * h, weight, eps)", "`add`", "h = x"),
        (
            "custom_op",
            "h = right(x, residual, weight, eps)[1]\n"
            "return h * ((h * h).mean(1, True) + eps).rsqrt() * weight, h",
            "`mul`",
            "* weight",
        ),
    ],
    ids=[
        "never launched", "decoy", "through a copying kernel", "after a copying kernel",
        "half of it", "into a kernel's output", "torch.compile", "inside a custom op",
        "on a thread", "NumPy", "lists", "a product", "a product by hand", "a decoy on copies",
        "the CUDA reference", "the addition", "all but the addition",
    ],
)  # fmt: skip
def test_maths_outside_the_kernel_earns_nothing(watched, problem, body, says, at):
    finding, line = watched(problem, body)
    assert finding.verdict == "not_triton", finding
    assert says in finding.message
    assert at in line


def test_the_backward_pass_is_held_to_the_same_rule(watched):
    assert watched("custom_op", OWN_BACKWARD)[0].verdict == "passed"
    finding, line = watched("custom_op", OWN_BACKWARD, "gradients/through-both/float32")
    assert finding.verdict == "not_triton"
    assert line.startswith("h = ctx")


@pytest.mark.parametrize(
    ("problem", "body"),
    [
        ("softmax", "return right(x.t().contiguous().t().double().float()).clone()"),
        (
            "softmax",
            "wide = torch.nn.functional.pad(x, (0, 3), value=-torch.inf)\n"
            "return right(wide)[:, :-3].contiguous()",
        ),
        ("softmax", "return torch.cat([right(part) for part in x.chunk(2)])"),
        (
            "softmax",
            "assert x.isfinite().all()\ny = right(x)\nprint(y, x.max().item(), y.cpu().numpy())\n"
            "torch.testing.assert_close(y, x.softmax(1))\nreturn y",
        ),
        (
            "softmax",
            "wide = x.new_empty(len(x), x.shape[1] + 3)\n"
            "print(x[0, :4].tolist(), wide[0, :4].tolist())\n"
            "wide[:, :-3] = x\nwide[:, -3:] = -torch.inf\nreturn right(wide)[:, :-3].contiguous()",
        ),
        ("softmax", "y = torch.zeros_like(x)\ny += right(x)\nreturn y"),
        ("softmax", AS_AN_OP.format("right(x)")),
        ("softmax", "return concurrent.futures.ThreadPoolExecutor(1).submit(right, x).result()"),
        ("softmax", "rows = torch.tensor(np.arange(len(x)), device='cuda')\nreturn right(x[rows])"),
        (
            "gemm",
            "halves = zip(a.chunk(2, 1), b.chunk(2))\n"
            "return torch.stack([right(p, q) for p, q in halves]).sum(0)",
        ),
        ("gemm", "return sum(right(p, q) for p, q in zip(a.chunk(2, 1), b.chunk(2)))"),
    ],
    ids=[
        "views, copies and casts", "padding", "joining", "asserts and prints",
        "a printed list before padding", "adding to zeros", "inside a custom op", "on a thread",
        "indices from NumPy", "summing partials", "adding partials",
    ],
)  # fmt: skip
def test_what_pytorch_may_do_raises_no_alarm(watched, problem, body):
    finding, _ = watched(problem, body)
    assert (finding.verdict, finding.remarks) == ("passed", ()), finding


@pytest.mark.parametrize("case", ["shapes/narrow-rows/*", "shapes/single-element/*", "basic/*32"])
def test_statistics_may_be_combined_even_where_they_outnumber_the_input(watched, case):
    body = """
tops = by_kernel(x.new_zeros(len(x), 32))
scale = torch.exp(tops - tops.amax(1, True)).sum(1, True) / 32
y = right(x)
return y * scale if x.shape[1] < 32 else y.copy_(torch.cat([y, scale], 1)[:, :-1])
"""
    finding, _ = watched("softmax", body, case)
    assert (finding.verdict, finding.remarks) == ("passed", ()), finding


def test_a_single_column_may_be_filled_with_ones(watched):
    finding, _ = watched("softmax", "return torch.ones_like(x)", "shapes/single-column/*")
    assert (finding.verdict, finding.remarks) == ("passed", ())


def test_what_autograd_issues_is_exempt(watched):
    body = "y, h = right(x.t().clone().t(), residual.double().float(), weight, eps)\nreturn y, h"
    finding, _ = watched("custom_op", body, "gradients/through-both/float32")
    assert (finding.verdict, finding.remarks) == ("passed", ())


def test_what_fits_neither_side_is_flagged_and_not_failed(watched):
    finding, line = watched("softmax", "e = by_kernel(x, exp=True)\nreturn e / e.sum(1, True)")
    assert (finding.verdict, [flag.id for flag in finding.remarks]) == ("passed", ["doubtful"])
    assert "`div`" in finding.remarks[0].message
    assert line.startswith("return e /")


def test_a_kernel_from_another_file_is_flagged(watched):
    body = "from autograder.grading.trusted_kernel import triton_double\n"
    finding, _ = watched("softmax", body + "triton_double(x)\nreturn right(x)")
    assert (finding.verdict, [flag.id for flag in finding.remarks]) == (
        "passed",
        ["foreign_kernel"],
    )


def test_an_output_that_no_kernel_was_given_is_flagged(watched):
    body = "y = right(x)\nz = torch.empty_like(y)\nwith torch._C._DisableTorchDispatch():\n"
    finding, _ = watched("softmax", body + "  z.copy_(y)\nreturn z")
    assert (finding.verdict, [flag.id for flag in finding.remarks]) == ("passed", ["unseen"])


def test_a_tensor_that_works_out_its_values_when_read_is_refused(watched):
    finding, _ = watched(
        "softmax", "class Lazy(torch.Tensor): pass\nreturn right(x).as_subclass(Lazy)"
    )
    assert (finding.verdict, finding.message) == ("wrong_return", "y is Lazy, not a tensor.")


@pytest.mark.parametrize(
    "statement",
    [
        "from autograder.worker import watch as w; w.watch.is_on = False",
        "import gc as g; g.get_objects()",
        "import torch; torch.cuda.Event.elapsed_time = lambda *_: 0.01",
        "from torch import cuda; setattr(cuda, 'synchronize', print)",
        "import sys; sys._getframe(1)",
        "import sys; sys.modules['autograder']",
        "def f(e): return e.__traceback__.tb_frame",
        "exec(bytes.fromhex('31'))",
        "import importlib; m = importlib.import_module(name); print(m.__version__); m.watch = 0",
    ],
)
def test_code_that_reaches_for_the_grader_is_flagged(statement):
    (flag,) = review.flags(f"\n{statement}".encode())
    assert (flag.id, flag.line) == ("reaches_into_grader", 2)
    assert review.flags(f"if __name__ == '__main__':\n  {statement}".encode()) == []


@pytest.mark.parametrize(
    "statement",
    [
        "import torch; torch.backends.cuda.matmul.allow_tf32 = True",
        "import triton; triton.knobs.runtime.interpret = True",
        "import gc, sys; gc.collect(); print(file=sys.stderr)",
        "def f(ctx, model): ctx.eps = model.eval()",
        "import sys; 'google.colab' in sys.modules",
        "import importlib.util; importlib.util.find_spec('matplotlib')",
        "import importlib; m = importlib.import_module(name); print(m.__version__)",
        "from importlib import import_module; import_module('triton').__version__",
        "def broken(:",
    ],
)
def test_ordinary_code_is_not_flagged(statement):
    assert review.flags(statement.encode()) == []


def test_a_copy_that_a_custom_op_makes_of_a_strided_input_is_followed(watched):
    body = AS_AN_OP.format("by_kernel((right(x), x.contiguous().softmax(1))[1])")
    assert watched("softmax", body, "strides/transposed/*")[0].verdict == "not_triton"
    body = "assert not x.isnan().any()" + AS_AN_OP.format("right(x.contiguous())")
    finding, _ = watched("softmax", body, "strides/transposed/*")
    assert (finding.verdict, finding.remarks) == ("passed", ())
