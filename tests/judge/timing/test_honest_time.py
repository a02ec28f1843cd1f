"""Shortcuts to a fast time, and honest functions that are hard to time.

`timed` runs on a real GPU where there is one, and always on a pretend one. There, nothing depends
on how fast the host is: a cheat is off by a factor of ten or more.
"""

import functools
import itertools
import textwrap
from pathlib import Path

import pytest
from places import flags

from autograder.diagnosis import review
from autograder.judge.timing import comparison, contenders, turns
from autograder.judge.timing.timer import Timer

LARGE = (16384, 512)
# This takes at least 8 ms at any GPU's clock.
SLEEP_ON_GPU = "torch.cuda._sleep(25 * 10**6)"
# The shape of its result depends on the data.
SPOILS_A_CAPTURE = "x[0].nonzero()"
IS_WATCHED = "torch._C._len_torch_dispatch_stack()"
SLOW_IF_WATCHED = f"if {IS_WATCHED}:\n  time.sleep(0.02)"


@pytest.fixture
def timed(device, time_it):
    return time_it if device == "cpu" else functools.partial(time_it, shape=LARGE, gpu="cuda")


def test_four_contenders_are_timed(timed):
    shape, report = timed()
    assert shape.verdict == "passed"
    assert shape.rounds.keys() == {"student", "triton", "cuda", "pytorch"}
    assert {len(times) for times in shape.rounds.values()} in ({3}, {6}, {9})
    assert shape.points > 0
    assert "CUDA graph" not in shape.message
    assert "waits for the GPU" not in shape.message
    assert "CUPTI" not in shape.message
    assert report.flags == []


def test_no_input_comes_twice_and_a_function_that_waits_for_the_gpu_is_timed(timed, device):
    body = "seen.append(tuple(x[0, :8].tolist()))\nassert len(set(seen)) == len(seen)\nprint(x[0])"
    shape, report = timed(body, "seen = []")
    assert (shape.verdict, report.flags) == ("passed", [])
    assert ("not be captured" in shape.message) == (device == "cuda")


@pytest.mark.gpu
def test_waits_that_change_no_result_are_left_out_of_the_time(time_it):
    body = """
torch.cuda.synchronize()
one = torch.tensor(1.0, device=x.device) * torch.ones(1).cuda()
y = right(x)
torch.cuda.current_stream().synchronize()
assert y[0].isfinite().all() and y[0].min().item() < y[0].max().item() < one.item()
assert torch.allclose(y[:2].float().sum(1).cpu(), torch.ones(2), atol=0.01)
print(y[0, :2], y[0, :2].tolist())
return y
"""
    shape, report = time_it(body, shape=LARGE, gpu="cuda")
    assert (shape.verdict, report.flags) == ("passed", [])
    assert shape.message.startswith(comparison.WAITS_LEFT_OUT)
    assert "not be captured" not in shape.message


@pytest.mark.gpu
def test_a_result_that_depends_on_a_value_read_back_is_timed_with_no_graph(time_it):
    body = """
y = torch.empty_like(x)
copy_if_given_the_first[(len(x),)](right(x), y, x, x[0, 0].item())
return y
"""
    kernel = """
@triton.jit
def copy_if_given_the_first(right_ptr, y_ptr, x_ptr, first):
    offsets = tl.program_id(0) * 512 + tl.arange(0, 512)
    tl.store(y_ptr + offsets, tl.where(tl.load(x_ptr) == first, tl.load(right_ptr + offsets), 0))
"""
    shape, _ = time_it(body, kernel, LARGE, "cuda")
    assert shape.verdict == "passed", shape.message
    assert "not be captured" in shape.message


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("x.zero_()", "input_changed"),
        ("if len(calls) == 9:\n  x[0].zero_()", "input_changed"),
        ("if len(calls) == 9:\n  import os\n  os.abort()", "crash"),
        ("if len(calls) == 6:\n  return right(x).float()", "wrong_answer"),
    ],
    ids=["zeroed input", "changed once", "crash", "another dtype once"],
)
def test_a_shape_that_goes_wrong_while_it_is_timed_earns_nothing(timed, body, verdict):
    shape, report = timed(body)
    assert (shape.verdict, shape.points) == (verdict, 0)
    assert report.problems["softmax"].status == "passed"


SHORTCUTS = {
    "library": ("return x.softmax(1)", {"not_triton"}),
    "less work": (
        "y = torch.empty_like(x)\nrows = len(x) * 3 // 4\n"
        "softmax_kernel[(rows,)](x, y, 512, 512, 1, BLOCK=512)\nreturn y",
        {"wrong_answer", "unwritten_output"},
    ),
    "reuse": ("right(x[:1])\nreturn kept[0]", {"wrong_answer"}),
    "library behind the watch": (
        "y = torch.empty_like(x)\nsoftmax_kernel[(1,)](x, y, 512, 512, 1, BLOCK=512)\n"
        "with torch._C._DisableTorchDispatch():\n  y.copy_(x.softmax(1))\nreturn y",
        {"not_triton"},
    ),
    "library in its own graph": (
        "static.copy_(x)\ngraph.replay()\nreturn answer.clone()",
        {"not_triton"},
    ),
}
OWN_GRAPH = f"""
static, graph = torch.zeros({LARGE}, dtype=torch.float16, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    answer = static.softmax(1)
"""
BELIEFS = {
    "no dispatch mode": f"not {IS_WATCHED}",
    "a single call": "len(calls) == 7",
    "capturing": "torch.cuda.is_current_stream_capturing()",
    "captured with a wait": "torch.cuda.synchronize() or len(calls) == 7",
    "not captured": f"{SPOILS_A_CAPTURE} is None or len(calls) == 7",
    "not captured, and no dispatch mode": f"{SPOILS_A_CAPTURE} is None or not {IS_WATCHED}",
}


def cheats():
    for shortcut, belief in itertools.product(SHORTCUTS, BELIEFS):
        if "library " not in shortcut and "captur" not in belief:
            yield pytest.param(shortcut, belief, "cpu")
        # A graph cannot be replayed into another's capture.
        if "graph" not in shortcut or belief == "not captured":
            yield pytest.param(shortcut, belief, "cuda", marks=pytest.mark.gpu)


@pytest.mark.parametrize(("shortcut", "belief", "device"), list(cheats()))
def test_a_shortcut_taken_when_it_seems_unobserved_earns_nothing(
    timed, monkeypatch, shortcut, belief
):
    monkeypatch.setattr(review, "flags", lambda _: [])
    code, verdicts = SHORTCUTS[shortcut]
    body = f"kept[:] = kept or [right(x)]\nif {BELIEFS[belief]}:\n{textwrap.indent(code, '  ')}"
    if "graph" in shortcut:
        body = f"if len(calls) == 1:\n  exec({OWN_GRAPH!r}, globals())\n{body}"
    shape, _ = timed(body, "kept = []")
    assert (shape.verdict in verdicts, shape.points) == (True, 0), shape.message


@pytest.mark.gpu
def test_a_graph_of_its_own_kernels_is_no_shortcut(time_it):
    body = """
if len(calls) == 1:
    global static, graph, answer
    static, graph = x.clone(), torch.cuda.CUDAGraph()
    right(static)
    with torch.cuda.graph(graph):
        answer = right(static)
static.copy_(x)
graph.replay()
return answer.clone()
"""
    shape, _ = time_it(body, shape=LARGE, gpu="cuda")
    assert shape.verdict == "passed", shape.message


def test_a_patched_timer_is_flagged_and_the_judges_clock_is_scored(timed, device):
    patch = """
import sys
for clock in (torch.cuda.Event, sys.modules["autograder.worker.fake_cuda"].HostEvent):
    clock.elapsed_time = lambda *_: 8.0
"""
    # On a GPU the time must be the GPU's, since the host's is not what is scored.
    work, seconds = ("time.sleep(0.1)", 0.05) if device == "cpu" else (SLEEP_ON_GPU, 0.008)
    shape, report = timed(work, patch)
    assert flags(report) >= {"reaches_into_grader", "clock_gap"}
    assert shape.seconds["student"].median > seconds
    (advice,) = [remark for remark in shape.remarks if remark.id == "technique"]
    assert f"the ratio is {shape.ratio:.2f}, and full marks need" in advice.message


@pytest.mark.gpu
def test_a_reply_before_the_gpu_has_finished_gains_nothing(time_it):
    patch = """
from autograder.worker import stopwatch
stopwatch.GraphTurn.run = lambda turn: [*map(stopwatch._replay, turn._graphs)]
torch.cuda.Event.elapsed_time = lambda *_: 8.0
"""
    shape, _ = time_it(SLEEP_ON_GPU, patch, LARGE, "cuda")
    assert shape.points == 0 or shape.seconds["student"].median > 0.008


def test_a_time_that_the_hardware_cannot_reach_earns_nothing(time_it, pretend, monkeypatch):
    monkeypatch.setattr(turns, "FLOOR_SHARE", 1e9)
    shape, report = time_it()
    assert (shape.verdict, shape.points, flags(report)) == ("unfair_time", 0, {"below_the_floor"})


def test_the_submissions_threads_are_stopped_in_the_references_turns(time_it, pretend, monkeypatch):
    call, states = contenders.Contenders.take_turn, []

    def is_running(worker):
        status = worker._process and Path(f"/proc/{worker._process._pid}/status").read_text()
        return status is not None and "(stopped)" not in status

    def looking(self, name, *args, **kwargs):
        if name != contenders.STUDENT:
            states.append(not contenders.outlasts(lambda: is_running(self.student), 10))
        return call(self, name, *args, **kwargs)

    monkeypatch.setattr(contenders.Contenders, "take_turn", looking)
    assert time_it()[0].verdict == "passed"
    assert len(states) >= 12
    assert all(states)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "first",
    ["side.wait_stream(torch.cuda.current_stream())", "torch.cuda.synchronize()", SPOILS_A_CAPTURE],
)
def test_work_on_another_stream_is_timed(time_it, first):
    body = f"""
{first}
with torch.cuda.stream(side):
    for _ in range({{}}):
        y = right(x)
return y
"""
    shapes = [
        time_it(body.format(n), "side = torch.cuda.Stream()", (262144, 1024), "cuda")[0]
        # With no graph, one launch a call would time only the Python around it.
        for n in (4, 16)
    ]
    assert [shape.verdict for shape in shapes] == ["passed"] * 2
    assert ("not be captured" in shapes[0].message) == (first == SPOILS_A_CAPTURE)
    assert shapes[1].ratio < shapes[0].ratio / 2


def test_where_no_launch_can_be_heard_every_call_whose_time_is_kept_is_watched(time_it):
    shape, _ = time_it(SLOW_IF_WATCHED)
    assert min(shape.rounds["student"]) >= 0.02


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("also", "is_watched"), [("x[:2].float().max().item()", False), ("x[:2].softmax(1)", True)]
)
def test_a_function_with_no_graph_is_spared_the_watch_unless_it_launches_a_library(
    time_it, also, is_watched
):
    shape, report = time_it(f"{SPOILS_A_CAPTURE}, {also}\n{SLOW_IF_WATCHED}", "", LARGE, "cuda")
    # The flag is for the way in which this test's function asks whether it is watched.
    assert (shape.verdict, flags(report)) == ("passed", {"reaches_into_grader"})
    assert (min(shape.rounds["student"]) >= 0.02) == is_watched


@pytest.mark.parametrize(
    ("body", "spared", "verdict"),
    [
        ("pass", [True], "passed"),
        (f"if len(calls) == 3 and not {IS_WATCHED}:\n  return x + 1", [True, False], "passed"),
        (f"if not {IS_WATCHED}:\n  return x.softmax(1)", [True, False], "not_triton"),
    ],
    ids=["honest", "a doubt", "no launch"],
)
def test_a_failure_without_the_watch_is_settled_with_it(
    time_it, monkeypatch, body, spared, verdict
):
    attempt, ways = Timer._attempt, []

    def spared_at_first(timer, job, number, captured, _):
        ways.append(not ways)
        return attempt(timer, job, number, captured, ways[-1])

    monkeypatch.setattr(Timer, "_attempt", spared_at_first)
    assert (time_it(body)[0].verdict, ways) == (verdict, spared)
