"""What a student reads."""

import io
import math

import pytest
from markdown_it import MarkdownIt
from places import ONE_CASE, failures, sample
from rich.console import Console

from autograder.diagnosis import advice
from autograder.judge.correctness.checker import combine
from autograder.problems import all_problems
from autograder.report import markdown, terminal
from autograder.report.verdict import Finding, Verdict
from autograder.settings.targets import TARGETS
from autograder.wire.evidence import Evidence, Launch


def shown(report):
    console = Console(file=io.StringIO(), width=400)
    terminal.show(report, console)
    return console.file.getvalue()


def test_failures_with_one_cause_are_one_message_on_the_smallest_input(grade):
    cases = [*ONE_CASE, "*/shapes/*/float32", "*/one-past-*"]
    text = shown(grade(sample("softmax/no_other.py"), only="softmax", cases=cases))
    assert text.count("Likely cause") == 1
    assert "softmax  narrow rows" in text
    assert (
        "2 more cases like it: ragged width, one past a power of two. These groups pass: basic."
        in text
    )


def test_both_views_map_where_a_result_is_wrong(grade):
    report = grade(sample("gemm/grid_rounds_down.py"), only="gemm", cases=["*/ragged/float32"])
    (failure,) = failures(report)
    width = failure.shape[1]
    assert failure.error_map == ["." * 32 + "?" * (width - 32)] * 5 + ["?" * width]
    for view in (shown(report), markdown.render(report)):
        assert all(row in view for row in [*failure.error_map, ". right   ? unwritten"])


def test_a_mistake_is_shown_on_its_plainest_case_though_another_is_smaller(grade):
    source = sample("gemm/tutorial.py").replace("BLOCK_K * stride_bk", "BLOCK_K * stride_bn")
    report = grade(source, only="gemm", cases=[*ONE_CASE, "*/repeat/*"])
    basic, repeat = failures(report)
    assert math.prod(repeat.shape) < math.prod(basic.shape)
    assert f"gemm  {basic.name}" in shown(report)
    assert "1 more case like it: second call." in shown(report)


def test_a_nan_is_traced_to_the_line_that_made_it(grade):
    source = sample("softmax/tutorial.py").replace("e / tl.sum(e)", "tl.sqrt(-e)")
    (failure,) = failures(grade(source, only="softmax", cases=ONE_CASE))
    assert (failure.diagnosis, "tl.sqrt(-e)" in failure.source) == (None, True)
    assert "`sqrt` on line 16 is given -" in failure.hint


@pytest.mark.parametrize(
    ("source", "diagnosis", "line"),
    [
        ("%%writefile triton_kernel.py\nimport torch", "notebook_export", 1),
        ("x = 1\nget_ipython().system('pip install triton')", "notebook_export", 2),
        ("from google.colab import drive", "notebook_export", 1),
        ('{"cells": [], "nbformat": 4, "metadata": null}', "notebook_export", None),
        ("import torch".encode("utf-16"), "wrong_encoding", None),
        ("x = 'café'".encode("cp1252"), "wrong_encoding", 1),
        ("if True:\n\tx = 1\n        y = 2", "mixed_indentation", 3),
        ("import my_helpers", "unavailable_import", 1),
        ("def triton_softmax(x):\n  return torch.empty_like(x)", "missing_import", 2),
    ],
)
def test_a_mistake_in_the_file_is_named_with_its_fix(grade, source, diagnosis, line):
    (failure,) = failures(grade(source, only="softmax", cases=ONE_CASE))
    assert (failure.diagnosis, failure.line) == (diagnosis, line)


def test_a_students_text_stays_text_in_markdown(grade):
    text = "<img src=x> [a](b) **c** `d` | @staff\n# e\n```\n<b>f</b> ~~g~~ &amp;"
    source = f"def triton_softmax(x):\n  print({text!r})\n  raise ValueError({text!r})  # ``` <i>"
    page = MarkdownIt("js-default", {"html": True}).render(
        markdown.render(grade(source, only="softmax", cases=ONE_CASE))
    )
    assert page.count("<h1>") == 1
    assert not [tag for tag in ("<img", "<a ", "<strong", "<b>", "<i>", "<s>") if tag in page]
    assert "&lt;img src=x&gt; [a](b) **c** `d` | @staff # e" in page


@pytest.mark.parametrize("on_gpu", [Verdict.PASSED, Verdict.WRONG_ANSWER])
@pytest.mark.parametrize("interpreted", Verdict)
def test_only_a_memory_error_in_the_interpreter_overrules_the_gpu(on_gpu, interpreted):
    verdict = combine(Finding(on_gpu), Finding(interpreted, diagnosis="any")).verdict
    assert verdict == (interpreted if interpreted in ("out_of_bounds", "race") else on_gpu)


def test_loads_that_two_kernels_repeat_are_not_blamed_on_one():
    def advice_for(*loaded):
        common = {"line": 1, "definition": 1, "grid": (4096, 1, 1), "is_tuned": False}
        launches = [
            Launch(kernel=f"pass_{n}", loaded_bytes=size << 20, grid_is_fixed=True, **common)
            for n, size in enumerate(loaded)
        ]
        softmax, runs = all_problems()["softmax"], [Evidence(launches=launches)]
        (remark,) = advice.from_counts(softmax, (1024, 1024), 4, runs, TARGETS["sm_90"])
        return remark.message

    assert advice_for(8, 0).startswith("pass_0 loads 2.0 times the bytes")
    assert advice_for(4, 4).startswith("pass_0 and the call's other kernels load 2.0 times")
