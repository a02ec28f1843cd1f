import time
from itertools import pairwise

import pytest
import torch
from places import ONE_CASE, sample

from autograder.judge.layout import BufferLayout
from autograder.judge.timing import comparison, contenders
from autograder.judge.timing.inputs import SlidingInputs
from autograder.judge.timing.samples import SampleArea
from autograder.judge.timing.turns import (
    MOST_CALLS,
    Turn,
    corrected_times,
    floor,
    noise,
    plan_turn,
)
from autograder.problems import all_problems, roundoff
from autograder.problems.draw import Draw
from autograder.settings.config import TimedShape
from autograder.system.cuda_gpu import JITTER_SECONDS
from autograder.wire.buffers import HostBuffer
from autograder.wire.messages import CallTime
from autograder.worker.stopwatch import Sampler


def windows_of(problem_id, shape, usual_calls=1, l2_bytes=2000):
    problem, draw = all_problems()[problem_id], Draw(0, torch.float16, "cpu")
    layout = BufferLayout(problem.signature(shape, draw.dtype, "cpu", problem.differentiable))
    area = SampleArea(layout)
    return problem, layout, area, SlidingInputs(problem, layout, draw, usual_calls, l2_bytes)


def test_windows_never_repeat_and_outrun_the_cache():
    _, layout, _, windows = windows_of("custom_op", (5, 33))
    with HostBuffer(layout.size) as buffer:
        windows.fill(buffer, 0)
        starts = []
        for call, operands in enumerate(windows.take(MOST_CALLS, buffer)):
            seen = [buffer.tensor(place) for place in operands.arguments + operands.grads]
            known = windows.of_call(call).tensors().values()
            assert all(mine.equal(theirs) for mine, theirs in zip(seen, known, strict=True))
            starts.append(operands.arguments[0].start)
        assert len(set(starts)) == MOST_CALLS
        calls_in_four_caches = 4 * 2000 // sum(tensor.nbytes for tensor in seen)
        assert all(b - a >= seen[0].nbytes for a, b in pairwise(starts[:calls_in_four_caches]))
        assert windows.first_changed(buffer) is None
        seen[1][0, 0] += 1
        assert windows.first_changed(buffer) == "residual"


@pytest.mark.parametrize("l2_bytes", [2000, 50_000, 100_000])
def test_a_short_turn_has_inputs_in_every_quarter_of_32_kib(l2_bytes):
    _, layout, _, windows = windows_of("softmax", (64, 1024), l2_bytes=l2_bytes)
    with HostBuffer(layout.size) as buffer:
        starts = [operands.arguments[0].start for operands in windows.take(12, buffer)]
    assert {start // 8192 % 4 for start in starts} == {0, 1, 2, 3}
    assert all(start % 512 == 0 for start in starts)


@pytest.mark.parametrize("width", [80, 128, 1024, 1001, 23 * 256])
def test_no_row_comes_twice_in_a_turn_or_in_another_round(width):
    _, layout, _, windows = windows_of("softmax", (200, width), usual_calls=20)
    with HostBuffer(layout.size) as buffer:
        rows = []
        for number in (0, 1, 0):
            windows.fill(buffer, number)
            rows += [windows.of_call(call).arguments["x"][:, :8] for call in range(20)]
    assert len(torch.cat(rows).unique(dim=0)) == 2 * 20 * 200


@pytest.mark.parametrize("spoilt", [None, "y", "grad_residual", "grad_weight"])
def test_the_call_that_is_furthest_from_the_reference_is_the_wrong_one(spoilt, monkeypatch):
    def samples_of(spoilt):
        places = area.places.values()
        sampler = Sampler([*map(buffer.tensor, places)], [*map(buffer.tensor, results.values())])
        sampler.choose(7)
        for call in range(4):
            values = {name: torch.zeros_like(buffer.tensor(p)) for name, p in results.items()}
            for piece in problem.expected(windows.of_call(call)):
                values[piece.name][piece.index] = piece.value.half()
            if spoilt and call == 2:
                values[spoilt][-1] *= 1.1
            sampler.take(call, list(values.values()))
        return area.read(area.contents(buffer).clone(), 7, 4)

    monkeypatch.setattr(roundoff, "chunks", lambda rows, _: [slice(0, 4), slice(4, rows)])
    problem, layout, area, windows = windows_of("custom_op", (9, 33))
    with HostBuffer(layout.size) as buffer:
        windows.fill(buffer, 0)
        results = layout.results
        trusted, mine = samples_of(None), samples_of(spoilt)
    assert mine.distances(trusted).nonzero().flatten().tolist() == ([2] if spoilt else [])
    wrong = area.first_wrong(problem, windows.of_call(2), 2, {"trusted": trusted, "mine": mine})
    if spoilt:
        assert wrong[0] == "mine"
        assert f"{spoilt}[{32 if spoilt == 'grad_weight' else 8}" in wrong[1].message
    else:
        assert wrong is None


@pytest.mark.gpu
@pytest.mark.parametrize(("seconds", "tried"), [(60, 8), (0.001, 1)])
def test_a_timed_shape_is_tuned_in_full_until_the_limit(grade, seconds, tried):
    source = f"""{sample("softmax/autotuned.py")}
right = triton_softmax
def triton_softmax(x):
    y = right(x)
    if x.shape == (16384, 1024):  # The self-test at import has tuned this width already.
        assert sum(t[0] < float("inf") for t in online.configs_timings.values()) == {tried}
    return y
"""
    timed = (TimedShape(shape=(16384, 1024), dtype="float32"),)
    report = grade(source, "cuda", only="softmax", speed=timed, tuning_seconds=seconds)
    (shape,) = report.problems["softmax"].speed
    assert shape.verdict == "passed"
    assert ("time limit" in shape.message) == (tried == 1)


@pytest.mark.parametrize("python_seconds", [1e-5, 2e-4, 2e-3])
def test_the_head_start_outlasts_a_host_that_turns_twice_as_slow(python_seconds):
    pace = plan_turn(CallTime(gpu_seconds=4e-4, python_seconds=python_seconds), round_ms=8)
    assert pace.calls == 20
    assert all(n * 2 * python_seconds < pace.head_start + n * 4e-4 for n in range(1, 21))


def turns_of(claimed, true, overhead=0.001, calls=30):
    reported = CallTime(gpu_seconds=claimed, python_seconds=0)
    return [Turn(calls, reported, overhead + calls * true)] * 5


@pytest.mark.parametrize(
    "mine",
    [
        turns_of(4e-4, 4e-4),
        turns_of(4e-4, 4e-4, overhead=0.0012),
        turns_of(4e-4, 4e-4)[:3] + turns_of(4e-4, 4e-4, overhead=0.5)[:2],
    ],
    ids=["honest", "slow reply", "stalls"],
)
def test_an_honest_report_is_believed(mine):
    assert corrected_times(mine, turns_of(4e-4, 4e-4), JITTER_SECONDS) is None


@pytest.mark.parametrize("calls", [2, 30])
@pytest.mark.parametrize("factor", [1.01, 1.016, 1.019, 1.021, 1.031, 1.2, 10, 1000])
def test_a_false_report_gains_less_than_two_percent(factor, calls):
    mine = turns_of(4e-4 / factor, 4e-4, calls=calls)
    seen = corrected_times(mine, turns_of(4e-4, 4e-4), JITTER_SECONDS)
    assert 4e-4 / (seen[0] if seen else 4e-4 / factor) < 1.02


@pytest.mark.parametrize(
    ("jitters_late", "rounds", "is_corrected"), [(0.3, 3, False), (0.8, 9, False), (1.3, 9, True)]
)
def test_clocks_that_only_just_agree_get_more_rounds(
    time_it, pretend, monkeypatch, jitters_late, rounds, is_corrected
):
    take_turn = contenders.Contenders.take_turn

    def replying_late(self, name):
        late = jitters_late * pretend.reply_jitter_seconds if name == contenders.STUDENT else 0
        return turns_of(0.01, 0.01, overhead=late)[0], take_turn(self, name)[1]

    monkeypatch.setattr(contenders.Contenders, "take_turn", replying_late)
    times = time_it()[0].rounds["student"]
    assert (len(times), min(times) > 0.01) == (rounds, is_corrected)


def test_the_floor_is_below_the_roofline_and_every_trusted_time():
    assert floor(3, [[6, 6, 1], [9, 9, 9]]) == 2
    assert floor(30, [[6, 6, 1], [9, 9, 9]]) == 4


def test_drift_that_both_references_share_is_not_noise():
    assert noise({"triton": [1, 2, 3], "cuda": [2, 4, 6]}) == 0
    assert noise({"triton": [1, 2, 3], "cuda": [2, 2, 2]}) == 0.5


@pytest.mark.parametrize(
    ("problem", "shape", "sleep"),
    [("softmax", (2, 16), "ASLEEP_SECONDS"), ("gemm", (16, 16, 16), "REST_SECONDS")],
)
def test_every_turn_follows_the_same_sleep(grade, pretend, monkeypatch, problem, shape, sleep):
    prepare, take_turn = contenders.Contenders.prepare, contenders.Contenders.take_turn
    busy_at, slept = [], []

    def noting_the_time(self, name, *arguments):
        prepare(self, name, *arguments)
        busy_at.append(time.monotonic())

    def noting_the_sleep(self, name):
        slept.append(time.monotonic() - busy_at[-1])
        taken = take_turn(self, name)
        busy_at.append(time.monotonic())
        return taken

    monkeypatch.setattr(comparison, sleep, 0.1)
    monkeypatch.setattr(contenders.Contenders, "prepare", noting_the_time)
    monkeypatch.setattr(contenders.Contenders, "take_turn", noting_the_sleep)
    speed = (TimedShape(shape=shape, dtype="float16"),)
    grade(sample(f"{problem}/tutorial.py"), pretend, only=problem, cases=ONE_CASE, speed=speed)
    assert min(slept[-12:]) >= 0.1


def test_a_matrix_product_is_timed_after_rests_and_its_faster_rounds_count(
    grade, pretend, monkeypatch
):
    take_turn, ends, rests, times = contenders.Contenders.take_turn, [], [], []

    def noting_rests(self, name):
        began, taken = time.monotonic(), take_turn(self, name)
        if name == contenders.STUDENT and len(ends) >= len(self.job.contenders):
            rests.append(began - ends[-1])
            times.append(taken[0].reported.gpu_seconds)
        ends.append(time.monotonic())
        return taken

    monkeypatch.setattr(comparison, "REST_SECONDS", 0.4)
    monkeypatch.setattr(comparison.turns, "corrected_times", lambda *_: None)
    monkeypatch.setattr(contenders.Contenders, "take_turn", noting_rests)
    speed = (TimedShape(shape=(16, 16, 16), dtype="float16"),)
    report = grade(sample("gemm/tutorial.py"), pretend, only="gemm", cases=ONE_CASE, speed=speed)
    assert len(rests) == 3
    assert min(rests) >= 0.4
    assert report.problems["gemm"].speed[0].rounds["student"] == sorted(times)[:2]
