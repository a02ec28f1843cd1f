"""Code written for a GPU runs unchanged. Each snippet is a self-test at import.

The same snippets run on a GPU, which shows that what they assert is what the hardware does.
"""

import textwrap

import pytest
from places import IMPORTS, ONE_CASE, failures, sample, verdicts

RAGGED = "*/ragged-width/float32"
# Each kernel reads `x` and assigns `y`, both 16 wide. Then what PyTorch makes of the same `x`.
KERNELS = {
    "bf16 arithmetic": ("b = x.to(tl.bfloat16)\ny = -(b * 3.0)", "-(x.bfloat16() * 3)"),
    "bf16 comparison": (
        "b = x.to(tl.bfloat16)\ny = tl.where(b < 0, b, 0)",
        "x.bfloat16().clamp(max=0)",
    ),
    "bf16 from integers": ("y = i.to(tl.bfloat16)", "i"),
    "bf16 and fp16": ("y = x.to(tl.bfloat16).to(tl.float16)", "x.bfloat16()"),
    "bf16 sum": ("y = i * 0 + tl.sum(i.to(tl.bfloat16))", "i * 0 + 120"),
    "bf16 constant": ("y = tl.full((16,), -1.5, tl.bfloat16)", "i * 0 - 1.5"),
    "masks joined by and": (
        "y = tl.where(i > 2 and i < 9 or i == 12, x, 0)",
        "torch.where((i > 2) & (i < 9) | (i == 12), x, 0)",
    ),
    "maths as methods": ("y = x.exp().sqrt().log()", "x / 2"),
    "builtin max": ("y = max(x, 0.25)", "x.clamp(min=0.25)"),
    "maximum ignores NaN": ("y = tl.maximum(x, float('nan'))", "x"),
    "loop variable": (
        "y = x * 0\nfor k in tl.range(0, n, 4, num_stages=2):\n  y += k.to(tl.float32)\n"
        "turn = 0\nwhile tl.condition(turn < n):\n  turn += 4\n  y += 1",
        "i * 0 + 28",
    ),
    "float and bool arguments": ("y = x * half.to(tl.float32)\nif yes:\n  y = -y", "x * -0.5"),
    "scalar comparison as a mask": (
        "y = tl.where((tl.max(x) > 0.0) & (i < 4), x, 0)",
        "torch.where(i < 4, x, 0)",
    ),
    "libdevice": (
        "y = libdevice.tanh(x) + libdevice.rsqrt(x * x + 1)",
        "x.tanh() + (x * x + 1).rsqrt()",
    ),
    "reduce with two values": (
        "a, b = tl.reduce((x, i), 0, first_max)\ny = x * 0 + a + b",
        "i * 0 + x.max() + x.argmax()",
    ),
    "numbers assigned together": (
        "a, b = 2048.0, 0\nc: tl.float32 = 2048.0\none = tl.full((16,), 1, tl.float16)\n"
        "y = (a + one) + (c + one) + b.to(tl.float32)",
        "i * 0 + 4098",
    ),
    "assert on a block": ("assert i >= 0\ny = x", "x"),
}

TEMPLATE = """
from triton.language.extra import libdevice

@triton.jit
def first_max(a, i, b, j):
    return tl.maximum(a, b), tl.where(a >= b, i, j)

@triton.jit
def kernel(x_ptr, y_ptr, n, half, yes):
    i = tl.arange(0, 16)
    x = tl.load(x_ptr + i)
{body}
    tl.store(y_ptr + i, y.to(tl.float32))

i = torch.arange(16, device="cuda")
x, y = torch.sin(i * 7.0) * 3, torch.zeros(16, device="cuda")
kernel[[1]](x, y, 16, 0.5, True, num_warps=1)
assert torch.allclose(y, ({expected}).float(), rtol=1e-5, atol=1e-6), y
"""

HOST = {
    "devices": """
device = triton.runtime.driver.active.get_active_torch_device()
for x in [torch.ones(2).cuda(), torch.ones(2).to("cuda:0"), torch.rand(2, device=device)]:
    assert x.is_cuda and not x.is_cpu
    assert x.device == device == x.new_zeros(1, device=x.device).device
assert torch.cuda.is_available() and torch.cuda.get_device_capability() >= (7, 5)
assert triton.runtime.driver.active.get_current_target().backend == "cuda"
assert torch.randn(2, generator=torch.Generator(device="cuda"), device="cuda").is_cuda
""",
    "a default device": """
with torch.device("cuda"):
    assert torch.empty(2).is_cuda
with torch.device("meta"):
    assert torch.empty(2).is_meta
""",
    "what generated code asks for": """
from torch._C import _cuda_getCurrentRawStream
from torch.utils._triton import has_triton
backend = triton.backends.backends["nvidia"].driver
assert has_triton() and backend.is_active() and isinstance(triton.runtime.driver.active, backend)
with torch.cuda._DeviceGuard(0):
    made = torch._C._dynamo.guards._empty_strided_cuda((2, 3), (1, 2), torch.float16)
assert made.is_cuda and made.stride() == (1, 2) and _cuda_getCurrentRawStream(0) == 0
assert torch.ones(2, pin_memory=True).to(0).is_cuda and not torch.cuda.is_current_stream_capturing()
""",
    "its own TRITON_INTERPRET": """
import os
os.environ["TRITON_INTERPRET"] = "0" if os.environ["TRITON_INTERPRET"] == "1" else "1"
@triton.jit
def total(ptr, n):
    for i in range(n):
        tl.store(ptr, tl.sum(tl.arange(0, 4)) + i)
x = torch.zeros(1, device="cuda")
with torch.cuda.nvtx.range(torch.version.cuda.split(".")[0]):
    total[(1,)](x, 3)
assert x.item() == 8
""",
    "a benchmark": """
x = torch.ones(8, device="cuda")
start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
start.record(); x + x; end.record(); torch.cuda.synchronize()
assert start.elapsed_time(end) >= 0 and triton.testing.do_bench(lambda: x + x, 1, 1) > 0
""",
    "bf16 atomics": """
@triton.jit
def add(ptr):
    tl.atomic_add(ptr + tl.arange(0, 8) % 2, tl.full((8,), 1.5, tl.bfloat16))
total = torch.zeros(2, dtype=torch.bfloat16, device="cuda")
add[(3,)](total)
assert total.tolist() == [18, 18]
""",
    "arguments with types, and in a tuple": """
@triton.jit
def offsets(ptr, stride: tl.int64, plain, scales):
    row = tl.program_id(0) + 65536
    tl.store(ptr, row * stride)
    tl.store(ptr + 1, row * plain)
    tl.store(ptr + 2, scales[0].to(tl.int64))
found = torch.zeros(3, dtype=torch.int64, device="cuda")
offsets[(1,)](found, 32768, 32768, (2.5, 3))
assert found.tolist() == [2**31, -(2**31), 2]
""",
    "a kernel made by a function": """
def make(scale):
    @triton.jit
    def scaled(value):
        return value * scale
    @triton.jit
    def fill(ptr, START: tl.constexpr):
        tl.store(ptr, scaled(START.value))
    return fill
x = torch.zeros(2, device="cuda")
make(tl.constexpr(2))[(1,)](x, 3)
make(tl.constexpr(5))[(1,)](x[1:], 3)
assert x.tolist() == [6, 15]
""",
    "a launcher of its own": """
@triton.heuristics({"WIDTH": lambda args: 2})
@triton.jit
def fill(ptr, value, WIDTH: tl.constexpr):
    tl.store(ptr + tl.arange(0, WIDTH), value)
inner = fill
while not isinstance(inner, triton.JITFunction):
    inner = inner.fn
assert [each.is_constexpr for each in inner.params] == [False, False, True]
x = torch.zeros(2, device="cuda")
compiled = fill[(1,)](x, 1.0)
compiled[(1, 1, 1)](x, 7.0, 2, stream=torch.cuda.current_stream().cuda_stream)
assert x.tolist() == [7, 7]
""",
    "a guard's device": """
assert torch.cuda.device_of(torch.zeros(2, device="cuda")).idx == 0
""",
    "split-K on Hopper": """
@triton.jit
def add_product(ptr):
    tl.extra.cuda.gdc_wait()
    ones = tl.full((16, 16), 1.0, tl.float32)
    tile = tl.make_tensor_descriptor(ptr, [2, 4], [4, 1], [16, 16])
    tile.atomic_add([0, 0], tl.dot(ones, ones, input_precision="bf16x3"))
if torch.cuda.get_device_capability() >= (9, 0):
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    total = torch.zeros(3, 4, device="cuda")
    add_product[(3,)](total)
    assert total.sum(1).tolist() == [192, 192, 0]
""",
    "triton_op": """
@triton.jit
def fill(ptr):
    tl.store(ptr, 7.0)
@torch.library.triton_op("mine::seven", mutates_args=())
def seven(x: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    torch.library.wrap_triton(fill)[(1,)](out)
    return out
assert seven(torch.ones(1, device="cuda")).item() == 7
""",
    "a pointer in a tensor": """
@triton.jit
def through(table):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 7.0)
target = torch.zeros(1, device="cuda")
through[(1,)](torch.tensor([target.data_ptr()], device="cuda"))
assert target.item() == 7
""",
}
SNIPPETS = HOST | {
    name: TEMPLATE.format(body=textwrap.indent(body, "    "), expected=expected)
    for name, (body, expected) in KERNELS.items()
}


def softmax_with(kernel_body, grid="(1,)"):
    return f"""{IMPORTS}
@triton.jit
def kernel(ptr):
{textwrap.indent(kernel_body, "    ")}

def triton_softmax(x):
    kernel[{grid}](torch.zeros(1, dtype=torch.int32, device="cuda"))
"""


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_runs_to_its_end(grade, device, name):
    report = grade(
        IMPORTS + SNIPPETS[name] + "raise EOFError('the end')",
        device,
        only="softmax",
        cases=ONE_CASE,
    )
    assert report.problems["softmax"].cases[0].message.endswith("EOFError: the end")


@pytest.mark.parametrize(
    ("source", "says"),
    [
        (softmax_with("tl.store(ptr, tl.extra.libdevice.popc(tl.load(ptr)))"), "it compiles"),
        (IMPORTS + "def triton_softmax(x):\n  torch.cuda.CUDAGraph().capture_begin()", "real GPU"),
        (IMPORTS + "torch.cuda.get_device_properties(0).uuid", "no `uuid`"),
    ],
    ids=["libdevice", "CUDA graph", "device property"],
)
def test_what_the_interpreter_cannot_run_is_not_checked(grade, source, says):
    report = grade(source, only="softmax")
    assert report.problems["softmax"].status == "unchecked"
    assert says in report.problems["softmax"].cases[0].message
    assert (report.score, report.unmeasured_points) == (0, 70)


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("while tl.atomic_add(ptr, 0) == 0:\n  pass", "waits for another"),
        ("pass", "still at work"),
    ],
)
def test_a_self_test_that_is_slow_only_here_is_not_checked(grade, body, says):
    source = softmax_with(body, grid="(3000, 60000)") + "triton_softmax(None)"
    problem = grade(source, only="softmax", cases=ONE_CASE, import_seconds=2).problems["softmax"]
    assert problem.status == "unchecked"
    assert says in problem.cases[0].message
    assert "__main__" in problem.cases[0].hint


@pytest.mark.parametrize(
    "mistake", ["tl.store(ptr, missing)", "tl.store(ptr, tl.arange(0, 4)[0])", "tl.nothing(ptr)"]
)
def test_what_the_compiler_refuses_too_is_the_students_mistake(grade, device, mistake):
    report = grade(softmax_with(f"unused = 1\n{mistake}"), device, only="softmax", cases=ONE_CASE)
    assert (failures(report)[0].verdict, failures(report)[0].source) == ("compile_error", mistake)


def test_a_misspelt_launch_option_fails(grade, device):
    source = sample("softmax/textbook.py").replace("num_warps=", "num_warp=")
    (failure,) = failures(grade(source, device, only="softmax", cases=ONE_CASE))
    assert "`num_warp`. Did you mean `num_warps`?" in failure.message


def test_the_compiler_is_asked_about_a_file_with_lazy_annotations(grade):
    source = sample("softmax/arange_of_width.py").replace("softmax(x):", "softmax(x: Unknown):")
    source = source.replace("import torch", "from __future__ import annotations\nimport torch")
    (failure,) = failures(grade(source, only="softmax", cases=[*ONE_CASE, RAGGED]))
    assert failure.verdict == "compile_error"


def test_a_file_saved_on_windows_grades_the_same(grade):
    clean = sample("softmax/arange_of_width.py")
    saved = clean.replace("    ", "\t").replace("\n", "\r\n").encode("utf-8-sig")
    cases = [*ONE_CASE, RAGGED]
    reports = [grade(source, only="softmax", cases=cases) for source in (clean, saved)]
    assert verdicts(reports[0]) == verdicts(reports[1])
    assert failures(reports[0])[0].line == failures(reports[1])[0].line == 10
