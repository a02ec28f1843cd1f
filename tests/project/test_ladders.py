"""The check says of each rung what lesson 9 promises."""

import json

import pytest
from classroom import finish
from places import ONE_CASE, failures

from benchmarks import ladders

ADVICE = {
    "softmax-0": {"repeated_loads", "small_blocks", "narrow_loads"},
    "softmax-1": {"small_blocks", "narrow_loads"},
    "softmax-2": {"narrow_loads"},
    "softmax-3": set(),
    "gemm-0": {"repeated_loads"},
    "gemm-1": set(),
}
PAIR_OF_TILES = (128 + 256) * 128


def test_every_rung_is_a_different_kernel():
    assert len(set(map(ladders.source, ladders.RUNGS))) == len(ladders.RUNGS)


@pytest.mark.slow
@pytest.mark.parametrize("rung", ADVICE)
def test_a_rung_takes_away_its_own_advice(grade, config, rung):
    problem = rung.partition("-")[0]
    shapes = config.problems[problem].speed.shapes
    report = grade(ladders.source(rung), only=problem, cases=ONE_CASE, speed=shapes)
    remarks = (remark for shape in report.problems[problem].speed for remark in shape.remarks)
    assert ({remark.id for remark in remarks}, failures(report)) == (ADVICE[rung], [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rung", "least_pairs", "loads_tiles", "programs"),
    [
        ("gemm-2", 1, False, 512),
        ("gemm-3", 3, False, 512),
        ("gemm-4", 3, True, 512),
        ("gemm-5", 3, True, 132),
    ],
)
def test_inspect_shows_the_gemms_upper_rungs(tmp_path, rung, least_pairs, loads_tiles, programs):
    (file := tmp_path / "triton_kernel.py").write_text(ladders.source(rung))
    printed = finish("inspect", file, "--json")  # Its progress comes first.
    (kernel,) = json.loads(printed[printed.index("{") :])["problems"]["gemm"]["kernels"]
    assert least_pairs <= kernel["shared_bytes"] // PAIR_OF_TILES <= least_pairs + 1
    assert (kernel["fate"], kernel["spilled_bytes"]) == ("runs", 0)
    assert (kernel["loads_tiles"], kernel["grid"][0]) == (loads_tiles, programs)
