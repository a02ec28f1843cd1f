"""The interpreter's memory checks. Each kernel runs beside a right softmax, so that the values are
right and only an access can fail the case."""

import textwrap

import pytest
from places import ONE_CASE, failures, outcomes, sample

TEMPLATE = """
import torch
from triton.tools.tensor_descriptor import TensorDescriptor

@triton.jit
def probe(p, q, flags):
    i, me = tl.arange(0, 8), tl.program_id(0)
{body}

right = triton_softmax
def triton_softmax(x):
    p, q = torch.zeros(4, 8, device="cuda"), torch.zeros(4, 8, device="cuda")
    flags = torch.zeros(4, dtype=torch.int32, device="cuda")
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    probe[(3,)]({p}, q, flags)
    return right(x)
"""
LOCKED = "while tl.atomic_cas(flags, 0, 1) == 1:\n  pass\n"


@pytest.fixture
def probe(grade, device):
    def probe(body, p="p"):
        kernel = TEMPLATE.format(body=textwrap.indent(body, "    "), p=p)
        return grade(sample("softmax/tutorial.py") + kernel, device, only="softmax", cases=ONE_CASE)

    return probe


@pytest.mark.parametrize(
    ("body", "p", "says"),
    [
        ("tl.load(p + 13 * me + i)", "p", "(2, 0, 0) reaches p + 32, which is index [3, 8]"),
        ("tl.store(q + i - 1, 0.0)", "p", "store in program (0, 0, 0) reaches q - 1."),
        ("tl.atomic_add(flags + i, 1)", "p", "atomic in program (0, 0, 0) reaches flags + 4"),
        ("tl.atomic_cas(flags + 2 * me, 0, 1)", "p", "program (2, 0, 0) reaches flags + 4"),
        ("tl.load(tl.where(i < 4, p + i, q + 28 + i))", "p", "reaches q + 32"),
        ("tl.make_tensor_descriptor(p, [8, 8], [8, 1], [8, 8]).load([0, 0])", "p", "index [4, 0]"),
        ("p.load([0, 0])", "TensorDescriptor(p, [8, 8], [8, 1], [8, 8])", "reaches p + 32"),
    ],
)  # fmt: skip
def test_a_stray_access_fails_though_the_values_are_right(probe, body, p, says):
    (failure,) = failures(probe(body, p))
    assert (failure.verdict, failure.source) == ("out_of_bounds", body)
    assert says in failure.message


@pytest.mark.parametrize(
    ("body", "diagnosis"),
    [
        ("tl.store(p + i, me)", "overlapping_stores"),
        ("tl.store(p + i, tl.load(p + i) + 1)", "unsafe_update"),
        ("tl.atomic_add(flags, 1)\ntl.store(p + i, me)", "overlapping_stores"),
        (
            "if me == 0:\n  tl.store(p + i, 1.0)\nif me == 1:\n  tl.store(p + i, 2.0)",
            "overlapping_stores",
        ),
        ("if me == 0:\n  tl.store(p + i, 0.0)\ntl.atomic_add(p + i, 1.0)", "store_before_atomics"),
    ],
)
def test_programs_that_nothing_orders_race(probe, body, diagnosis):
    (failure,) = failures(probe(body))
    assert (failure.verdict, failure.diagnosis) == ("race", diagnosis)
    assert failure.source == body.splitlines()[-1].strip()


@pytest.mark.parametrize(
    ("body", "p"),
    [
        ("tl.store(p + i, i)", "p"),
        ("tl.store(p + me * 8 + i, 1.0)\ntl.store(p + me * 8 + i, 2.0)", "p"),
        ("tl.atomic_add(p + i, me * 1.0)", "p"),
        (LOCKED + "tl.store(p + i, tl.load(p + i) + 1)\ntl.atomic_xchg(flags, 0)", "p"),
        (LOCKED + "tl.store(p + i, me)\ntl.debug_barrier()\ntl.store(flags, 0)", "p"),
        (
            "tl.store(p + me, 1.0)\n"
            "if tl.atomic_add(flags, 1) == 2:\n  tl.store(p + i, tl.sum(tl.load(p + i)))",
            "p",
        ),
        ("tl.load(p + (i + 30) % 32)\ntl.load(p + i - 99, i > 8, 0.0)", "p"),
        ("tl.store(p + 8 + i, 1.0)", "p[0]"),
        ("tl.store(tl.where(i < 4, p + i, q + i), 1.0)", "p"),
        ("tl.load((p.to(tl.int64) + 4).to(p.dtype) + i)", "p"),
        ("tl.make_tensor_descriptor(p, [4, 8], [8, 1], [8, 8]).load([0, 0])", "p"),
    ],
    ids=[
        "the same value", "one program twice", "atomics", "a lock", "a lock freed by a store",
        "the last one out", "wrapped and masked", "a view of its own tensor", "mixed pointers",
        "through an integer", "a descriptor's edge",
    ],
)  # fmt: skip
def test_a_right_pattern_raises_no_alarm(probe, body, p):
    (case,) = outcomes(probe(body, p))
    assert (case.verdict, case.remarks) == ("passed", [])


def test_reading_what_another_program_wrote_is_a_warning(probe):
    (case,) = outcomes(probe("tl.store(p + me, 1.0)\ntl.store(q + me, tl.load(p))"))
    assert (case.verdict, [remark.id for remark in case.remarks]) == ("passed", ["unordered_load"])


def test_a_stray_load_in_a_self_test_costs_only_the_cases_that_repeat_it(grade):
    source = sample("softmax/unmasked_load.py") + "triton_softmax(torch.ones(2, 3, device='cuda'))"
    report = grade(source, only="softmax", cases=[*ONE_CASE, "*/ragged-width/float32"])
    assert [case.verdict for case in outcomes(report)] == ["passed", "out_of_bounds"]
