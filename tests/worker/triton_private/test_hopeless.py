"""A timed shape's tuning leaves out the configurations that could only spill."""

import pytest
from places import IMPORTS, ONE_CASE, failures, sample

from autograder.settings.config import TimedShape, Timing

WIDE = (TimedShape(shape=(64, 16384), dtype="float16"),)


def tuned_over(*warps):
    return f"""{IMPORTS}{sample("softmax/tutorial.py")}
@triton.autotune([triton.Config({{}}, num_warps=warps) for warps in {warps}], key=[])
@triton.jit
def copy(x_ptr, y_ptr):
    at = tl.program_id(0) * 16384 + tl.arange(0, 16384)
    tl.store(y_ptr + at, tl.load(x_ptr + at).to(tl.float32) * 2 * 0.5)

right = triton_softmax
def triton_softmax(x):
    if x.shape != (64, 16384):
        return right(x)
    y = torch.empty_like(x)
    copy[(64,)](x, y)
    return right(y)
"""


def compiled_warps(folder):
    found = (ptx.read_text() for ptx in folder.glob("triton/*/copy.ptx"))
    return sorted(int(text.partition(".reqntid ")[2].split()[0]) // 32 for text in found)


def test_they_are_not_compiled(grade, pretend, tmp_path, monkeypatch):
    monkeypatch.setattr("autograder.judge.gpu_schedule.GpuSchedule.time", lambda *_: None)
    monkeypatch.setattr("autograder.judge.schedule.Judge._preview", lambda *_: None)
    pretend.runs_machine_code = True
    grade(tuned_over(1, 8, 16), pretend, only="softmax", cases=ONE_CASE, speed=WIDE)
    assert compiled_warps(tmp_path) == [8, 16]


@pytest.mark.gpu
@pytest.mark.parametrize(("warps", "compiled"), [((1, 8, 16), [8, 16]), ((1, 1), [1])])
def test_the_gpu_leaves_them_out_unless_there_is_no_other(grade, tmp_path, warps, compiled):
    quick = {"timing": Timing(rounds=3, most_noise=1)}
    source = tuned_over(*warps)
    report = grade(source, "cuda", only="softmax", cases=ONE_CASE, speed=WIDE, settings=quick)
    assert not failures(report)
    assert report.problems["softmax"].speed[0].ratio
    assert compiled_warps(tmp_path) == compiled
