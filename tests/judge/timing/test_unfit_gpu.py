"""A GPU that is busy, hot, full or noisy, and whose doing that is."""

import contextlib
import itertools
import subprocess
import sys
import time

import pytest
from places import flags

from autograder.errors import GraderFault
from autograder.judge.timing import comparison, contenders, turns
from autograder.judge.timing.timer import Timer
from autograder.settings.targets import TARGETS
from autograder.system.cuda_gpu import CudaGpu


@pytest.fixture
def student(monkeypatch):
    """Says whether the submission has been imported in a timing worker that is still there."""
    start, timers = Timer.__init__, []
    monkeypatch.setattr(Timer, "__init__", lambda *a: (timers.append(a[0]), start(*a))[1])
    return lambda: timers[-1].student._is_loaded


@pytest.fixture
def keep_servers(servers, monkeypatch):
    """A grader fault closes the shared fork servers, and new ones would import PyTorch again."""
    monkeypatch.setattr(servers(), "close", lambda: None)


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
    shape, report = time_it(before=patch, shape=(16384, 512), gpu="cuda")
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
