"""Shortcuts to a fast time, and a GPU that is not fit to time on.

`timed` runs on a real GPU where there is one, and always on a pretend one. There, nothing depends
on how fast the host is: a cheat is off by a factor of ten or more.
"""

import contextlib
import functools
import itertools
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
from places import ONE_CASE, sample

from autograder.diagnosis import review
from autograder.errors import GraderFault
from autograder.judge.timing import comparison, contenders, turns
from autograder.judge.timing.timer import Timer
from autograder.settings.config import TimedShape, Timing
from autograder.settings.targets import TARGETS
from autograder.system.cuda_gpu import CudaGpu

SMALL, LARGE = (2, 512), (16384, 512)
# This takes at least 8 ms at any GPU's clock.
SLEEP_ON_GPU = "torch.cuda._sleep(25 * 10**6)"
# The shape of its result depends on the data.
SPOILS_A_CAPTURE = "x[0].nonzero()"


@pytest.fixture
def student(monkeypatch):
    """Says whether the submission has been imported in a timing worker that is still there."""
    start, timers = Timer.__init__, []
    monkeypatch.setattr(Timer, "__init__", lambda *a: (timers.append(a[0]), start(*a))[1])
    return lambda: timers[-1].student._is_loaded


@pytest.fixture
def time_it(grade, pretend):
    def time_it(body="pass", before="", shape=SMALL, gpu=pretend, **timing):
        """`body` runs first in every call on the timed shape."""
        source = f"""{sample("softmax/tutorial.py")}
import threading, time, torch
right, calls = triton_softmax, []
{before}
def triton_softmax(x):
    if x.shape == {shape} and not x.is_meta:
        calls.append(x.data_ptr())
{textwrap.indent(body, " " * 8)}
    return right(x)
"""
        report = grade(
            source,
            gpu,
            only="softmax",
            cases=ONE_CASE,
            speed=(TimedShape(shape=shape, dtype="float16"),),
            settings={"timing": Timing(**{"rounds": 3, "most_noise": 1} | timing)},
        )
        return report.problems["softmax"].speed[0], report

    return time_it


@pytest.fixture
def timed(device, time_it):
    return time_it if device == "cpu" else functools.partial(time_it, shape=LARGE, gpu="cuda")


@pytest.fixture
def keep_servers(servers, monkeypatch):
    """A grader fault closes the shared fork servers, and new ones would import PyTorch again."""
    monkeypatch.setattr(servers(), "close", lambda: None)


def flags(report):
    return {flag.id for flag in report.flags}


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
    "no dispatch mode": "torch._C._len_torch_dispatch_stack() == 0",
    "a single call": "len(calls) == 7",
    "capturing": "torch.cuda.is_current_stream_capturing()",
    "captured with a wait": "torch.cuda.synchronize() or len(calls) == 7",
    "not captured": f"{SPOILS_A_CAPTURE} is None or len(calls) == 7",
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
stopwatch.GraphTurn.run = lambda turn: stopwatch._replay(turn._graph)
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
        for n in (1, 4)
    ]
    assert [shape.verdict for shape in shapes] == ["passed"] * 2
    assert ("not be captured" in shapes[0].message) == (first == SPOILS_A_CAPTURE)
    assert shapes[1].ratio < shapes[0].ratio / 2


def test_work_left_on_the_gpu_is_the_submissions_failure(time_it, pretend, student, monkeypatch):
    monkeypatch.setattr(contenders, "LINGER_SECONDS", (0, 0))
    pretend.busy = (student() for _ in itertools.count())
    shape, report = time_it()
    assert (shape.verdict, shape.points, flags(report)) == ("unfair_time", 0, {"left_running"})


@pytest.mark.gpu
def test_a_kernel_launched_after_the_clock_has_stopped_is_noticed(time_it, monkeypatch):
    monkeypatch.setattr(contenders, "LINGER_SECONDS", (0.3, 0.3))
    patch = """
from autograder.wire import channel
send = channel.send
def send_and_linger(judge, text):
    if "gpu_seconds" in text:
        torch.cuda._sleep(10**10)
    send(judge, text)
channel.send = send_and_linger
"""
    shape, report = time_it(before=patch, shape=LARGE, gpu="cuda")
    assert (shape.verdict, shape.points) == ("unfair_time", 0)
    assert "left_running" in flags(report)


@pytest.mark.gpu
def test_another_process_on_the_gpu_is_noticed():
    spin = "import torch; torch.cuda._sleep(10**11); print(flush=True); torch.cuda.synchronize()"
    with contextlib.ExitStack() as stack:
        stack.callback((gpu := CudaGpu()).lock.release)
        gpu.lock.own()
        assert not contenders.outlasts(gpu.is_busy, 30)
        with subprocess.Popen([sys.executable, "-c", spin], stdout=subprocess.PIPE) as other:
            other.stdout.readline()
            seen = [gpu.is_busy() for _ in range(20)]
            other.kill()
        assert all(seen)


def test_a_gpu_that_is_busy_for_a_while_is_waited_for(time_it, pretend, monkeypatch):
    monkeypatch.setattr(contenders, "LINGER_SECONDS", (0, 0))
    pretend.busy = iter([True, True, False, False, False, True, True, True])
    shape, report = time_it()
    assert (shape.verdict, report.flags, list(pretend.busy)) == ("passed", [], [])


def test_a_throttled_gpu_is_given_time_to_cool(time_it, pretend):
    answers = pretend.throttled = iter([True, True, False, "unasked"])
    assert (time_it()[0].verdict, list(answers)) == ("passed", ["unasked"])


@pytest.mark.usefixtures("keep_servers")
def test_a_reference_with_no_memory_is_the_submissions_failure_only_if_it_held_that(
    time_it, pretend, student, monkeypatch
):
    warm_up, freed = comparison.TimedComparison._warm_up, 1 << 29

    def crowded(self, name):
        warm_up(self, contenders.STUDENT)
        raise contenders.ReferenceOutOfMemory(f"The {name} reference ran out of GPU memory.")

    monkeypatch.setattr(comparison.TimedComparison, "_warm_up", crowded)
    with pytest.raises(GraderFault, match="out of GPU memory"):
        time_it()
    pretend.free_bytes -= freed
    pretend.release_memory = lambda: pretend.free_bytes + (0 if student() else freed)
    shape, _ = time_it()
    assert (shape.verdict, shape.points) == ("unfair_time", 0)


def test_a_neighbour_that_comes_in_bursts_is_not_the_submissions_doing(time_it, pretend):
    pretend.busy = (time.monotonic() % 0.6 < 0.4 for _ in itertools.count())
    shape, report = time_it()
    assert (shape.verdict, report.flags) == ("passed", [])


def test_every_call_whose_time_is_kept_is_watched(time_it):
    body = "if torch._C._len_torch_dispatch_stack():\n  time.sleep(0.02)"
    shape, _ = time_it(body)
    assert min(shape.rounds["student"]) >= 0.02


@pytest.mark.usefixtures("keep_servers")
def test_a_gpu_that_stays_busy_gives_no_grade(time_it, pretend):
    pretend.busy = itertools.repeat(True)
    with pytest.raises(GraderFault, match="Another process is using the GPU"):
        time_it(patience_seconds=0.1)


def test_on_a_gpu_that_earns_no_points_a_busy_one_only_skips_the_shape(time_it, pretend):
    pretend.busy, pretend.spec = itertools.repeat(True), TARGETS["sm_80"]
    shape, report = time_it()
    assert (shape.verdict, shape.points, report.provisional) == ("skipped", None, True)


@pytest.mark.usefixtures("keep_servers")
def test_a_noisy_shape_is_timed_again_and_lasting_noise_gives_no_grade(
    time_it, pretend, monkeypatch
):
    noises = iter([0.5, 0.01])
    monkeypatch.setattr(turns, "noise", lambda _: next(noises, 0.5))
    assert time_it(most_noise=0.1)[0].verdict == "passed"
    with pytest.raises(GraderFault, match=r"vary by 50.0% .* timing.most_noise allows 10.0%"):
        time_it(most_noise=0.1, patience_seconds=0.001)
