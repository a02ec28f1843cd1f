"""An operation that the student declares."""

import pytest
from classroom import failing, rows, write_rows
from places import IMPORTS, ROOT, failures, sample

from autograder.report import scoring, wording

EMBED = (ROOT / "starter/8_your_own_op/lesson.py").read_text().replace("(16, 2048), ", "")
GLU = (
    (ROOT / "samples/exercises/6_custom_op.py").read_text()
    + """
OWN_OP = dict(
    name="glu",
    triton=triton_glu,
    pytorch=lambda x, gate: x * gate.sigmoid(),
    inputs=lambda n: [torch.randn(n, dtype=torch.bfloat16, requires_grad=True) for _ in "xg"],
    check_sizes=[3001],
    bench_sizes=[4096],
)
"""
)


VIEWS = (
    GLU
    + """
import numpy
OWN_OP["inputs"] = lambda n: tuple(torch.tensor(numpy.random.randn(2, n), device="cuda").float())
"""
)
UNSEEDED = VIEWS.replace("random.randn(2, n)", "random.default_rng().random((2, n))")


@pytest.mark.parametrize("source", [EMBED, GLU, VIEWS], ids=["indices", "gradients", "views"])
def test_a_right_one_passes_and_awaits_staff(grade, device, source):
    report = grade(source, device, only="own_op")
    assert {case.verdict for case in report.problems["own_op"].cases} == {"passed"}
    assert (report.score, report.awaiting_staff_points, report.max_score) == (0, 100, 100)
    assert wording.headline(report).startswith("100 await staff")
    assert wording.summary(report, with_speed=False)[1][1] == "awaiting staff"


@pytest.mark.parametrize(
    ("source", "verdict", "says"),
    [
        (
            EMBED.replace("scale * row", "scale * row * 1.01"),
            "wrong_answer",
            "of output1 are wrong",
        ),
        (EMBED.replace("cols, mask=cols < width)", "cols)"), "out_of_bounds", "table_ptr"),
        (EMBED.replace("triton.cdiv(width, 2048)", "1"), "unwritten_output", "torch.empty"),
        (EMBED.replace("BLOCK=2048", "BLOCK=2048, num_warps=3"), "launch_error", "num_warps"),
        (EMBED.replace("    return out", "    return out.float()"), "wrong_dtype", "float32"),
        (EMBED + "OWN_OP['triton'] = OWN_OP['pytorch']", "not_triton", "No Triton kernel"),
        (GLU.replace(" * (1 - s)", ""), "wrong_answer", "of grad_input2"),
        (EMBED.replace('"inputs"', '"input"'), "runtime_error", "OWN_OP['inputs']: Field required"),
        (VIEWS.replace("x * tl.sigmoid(gate)", "x * gate"), "wrong_answer", "of output1"),
        (UNSEEDED, "runtime_error", "other values for the same seed"),
        (IMPORTS + "OWN_OP = 3", "runtime_error", "OWN_OP: Input should be a valid dictionary"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_wrong_one_is_told_why(grade, device, source, verdict, says):
    first, *_ = failures(grade(source, device, only="own_op"))
    assert (first.verdict, says in first.message) == (verdict, True), first.message


MAP = (
    IMPORTS
    + """
@triton.jit
def twice_kernel(x_ptr, y_ptr, n):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(y_ptr + i, 2 * tl.load(x_ptr + i, i < n, 0), i < n)

def twice(x, y=None):
    y = torch.empty_like(x) if y is None else y
    twice_kernel[(triton.cdiv(x.numel(), 256),)](x, y, x.numel())
    return y

def randn(*size, **options):
    return torch.randn(size, device="cuda", **options)

OWN_OP = dict(name="twice", triton=twice, pytorch=lambda x: 2 * x, inputs=randn, check_sizes=[300])
"""
)
# Each is what changes in MAP's declaration.
UNUSUAL = {
    "in place": "triton=lambda x: twice(x, x), pytorch=lambda x: x.mul_(2)",
    "PyTorch helps": "triton=lambda x: twice(x.softmax(0)), pytorch=lambda x: 2 * x.softmax(0)",
    "sizes of any length": "check_sizes=[7, (3, 5), (2, 3, 4)]",
    "integers": "inputs=lambda n: torch.randint(2**60, (n,))",
    "not finite": "inputs=lambda n: torch.tensor([float('nan'), 1e999, 6e4] * n).half()",
    "other arguments": """inputs=lambda n: ((1, n), randn(n), None, [randn(n)], torch.half),
        triton=lambda shape, x, _, more, dtype: twice(x + more[0]).view(shape).to(dtype),
        pytorch=lambda shape, x, _, more, dtype: (2 * (x + more[0])).view(shape).to(dtype)""",
    "other results": """inputs=lambda n: (randn(n), randn(), randn(0)),
        triton=lambda x, s, e: [(y := twice(x))[y > 0], y > s, y.max(), e, torch.complex(x, y),
                                y.to(torch.float8_e4m3fn)],
        pytorch=lambda x, s, e: (2 * x[x > 0], 2 * x > s, 2 * x.max(), e, x * (1 + 2j),
                                 (2 * x).to(torch.float8_e4m3fn))""",
    "inputs that share memory": """inputs=lambda n: ((x := randn(2, n)), x[1]),
        triton=lambda x, last: (twice(x[0], last), x.clone())[1],
        pytorch=lambda x, last: (x[1].copy_(2 * x[0]), x.clone())[1]""",
    "a tensor in a container": """inputs=lambda n: (randn(n), {"y": randn(n)}),
        triton=lambda x, state: twice(x, state["y"]), pytorch=lambda x, _: 2 * x""",
    "one gradient of two": """inputs=lambda n: (randn(n), randn(1).expand(n).requires_grad_()),
        triton=lambda x, w: (twice(x) * w, x.argmax()),
        pytorch=lambda x, w: (2 * x * w, x.argmax())""",
}


@pytest.mark.parametrize("change", UNUSUAL)
def test_it_need_not_look_like_a_course_problem(grade, device, change):
    report = grade(f"{MAP}OWN_OP.update({UNUSUAL[change]})", device, only="own_op")
    assert {(c.verdict, c.message) for c in report.problems["own_op"].cases} == {("passed", "")}
    assert report.flags == []


@pytest.mark.parametrize(
    ("source", "diagnosis", "says"),
    [
        (EMBED.replace("cols, mask=cols < width)", "cols)"), "missing_mask", "width = "),
        (EMBED.replace("triton.cdiv(width, 2048)", "1"), "never_written", "2048:4099]"),
        (MAP + "OWN_OP['inputs'] = lambda n: randn(2 * n)[::2]", "assumes_contiguous", "input1"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_wrong_one_gets_a_diagnosis(grade, device, source, diagnosis, says):
    source = source.replace("(37, 781)", "(4, 2048), (37, 781)", 1)
    found = failures(grade(source, device, only="own_op"))
    assert says in next(failure.hint for failure in found if failure.diagnosis == diagnosis)


@pytest.mark.parametrize(
    ("change", "verdicts"),
    [
        ("check_sizes=[3, 4], inputs=lambda n: randn(n // (n - 3))", ["runtime_error", "passed"]),
        ("pytorch=lambda x: __import__('os').abort()", ["crash"]),
        ("pytorch=lambda x: x[:1].expand(2**39)", ["skipped"]),
    ],
    ids=["its inputs raise", "its PyTorch version crashes", "its result is too large"],
)
def test_a_fault_in_its_declaration_costs_no_other_case(grade, change, verdicts):
    source = f"{sample('softmax/tutorial.py')}{MAP}OWN_OP.update({change})"
    report = grade(source, cases=["softmax/basic/*/float32"])
    assert [case.verdict for case in report.problems["own_op"].cases] == verdicts
    assert report.problems["softmax"].status == "passed"


def test_random_numbers_in_its_pytorch_version_do_not_widen_the_bound(grade):
    source = f"{MAP}OWN_OP['pytorch'] = lambda x: 2 * x * (torch.rand(x.shape) > 0.5)"
    assert [f.verdict for f in failures(grade(source, only="own_op"))] == ["wrong_answer"]


def test_what_its_inputs_change_in_a_process_does_not_reach_a_course_problem(grade):
    source = f"""{sample("softmax/tutorial.py")}{MAP}
right, is_spoilt = triton_softmax, []
triton_softmax = lambda x: None if is_spoilt else right(x)
OWN_OP.update(inputs=lambda n: is_spoilt.append(n) or randn(n), check_sizes=[3, 4, 5])
"""
    report = grade(source, cases=["softmax/basic/*"])
    assert {name: p.status for name, p in report.problems.items() if p.cases} == {
        "softmax": "passed",
        "own_op": "passed",
    }


MANY = """inputs=lambda n: [randn(1, 1, 1, n) for _ in range(20)],
    triton=lambda x, *_: twice(x), pytorch=lambda x, *_: 2 * x"""


@pytest.mark.parametrize("change", [UNUSUAL["in place"], MANY], ids=["in place", "many tensors"])
def test_an_unusual_one_is_timed_too(grade, device, pretend, change):
    source = f"{MAP}OWN_OP.update({change}, bench_sizes=[256])"
    report = grade(source, pretend if device == "cpu" else device, only="own_op", sweeps=True)
    (point,) = report.problems["own_op"].sweep
    assert (point.verdict, point.message, len(point.rounds)) == ("passed", "", 2)


def test_it_is_timed_beside_its_pytorch_version(grade, device, pretend):
    gpu = pretend if device == "cpu" else device
    (point,) = grade(GLU, gpu, only="own_op", sweeps=True).problems["own_op"].sweep
    assert {name: len(times) for name, times in point.rounds.items()} == {
        "student": 5,
        "pytorch": 5,
    }
    assert (point.dtype, point.bytes, point.points) == ("bfloat16", 6 * 2 * 4096, None)


def test_staff_mark_it_in_place_of_a_problem(grade, room, config):
    own = grade(GLU, only="own_op").problems["own_op"]
    weaker = failing("basic")  # 58 points.
    both = weaker.model_copy(update={"problems": weaker.problems | {"own_op": own}})
    assert scoring.rescored(both, config).awaiting_staff_points == 30 + 12
    forbidden = config.model_copy(update={"allows_own_op": False})
    assert scoring.rescored(both, forbidden).awaiting_staff_points == 30
    room.hand_in("alone", weaker.model_copy(update={"problems": {"own_op": own}}))
    room.hand_in("both", both)
    room.hand_in("neither", weaker)
    room.mark()
    marks = rows(room.folder / "marks.csv")
    for mark, totals in [
        ("", ["30", "88", "88"]),
        (40, ["70", "88", "88"]),
        (65, ["95", "95", "88"]),
    ]:
        for name, row in marks.items():
            row |= {title: 10 for title in row if "(0 to 10)" in title}
            row["own_op mark (0 to 70)"] = "" if name == "neither" else mark
        write_rows(room.folder / "marks.csv", marks)
        grades = room.grades()
        assert [row["total"] for row in grades.values()] == totals
        assert ["unmarked" in row["status"] for row in grades.values()] == [not mark] * 2 + [False]
