import textwrap

import pytest
from places import ONE_CASE, sample

from autograder.settings.config import TimedShape, Timing


@pytest.fixture
def time_it(grade, pretend):
    def time_it(body="pass", before="", shape=(2, 512), gpu=pretend, **timing):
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
