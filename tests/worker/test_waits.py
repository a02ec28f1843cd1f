"""What a wait is answered with during a capture. A real capture is in test_honest_time.py."""

from unittest import mock

import pytest
import torch

from autograder.worker import waits as module
from autograder.worker.waits import MOST_ELEMENTS, Waits, is_a_wait


@pytest.fixture
def waits():
    waits = Waits()
    waits._is_installed = True
    return waits


def remember(waits, *answers):
    with waits.remembering():
        for answer in answers:
            waits.through("item", lambda answer=answer: answer)


def test_every_captured_call_gets_the_first_calls_answers_in_order(waits):
    remember(waits, 1.0, 2.0)
    with waits.answering(capture := mock.Mock()):
        answers = [waits.through("item", pytest.fail) for _ in range(4)]
    assert (answers, capture.order_streams.call_count) == ([1.0, 2.0, 1.0, 2.0], 4)
    assert waits.through("item", lambda: 3.0) == 3.0


def test_a_wait_on_another_line_is_made_for_real(waits, monkeypatch):
    remember(waits, 1.0)
    monkeypatch.setattr(module.recorder, "line", lambda: 12)
    with waits.answering(mock.Mock()):
        assert waits.through("item", lambda: 3.0) == 3.0


def test_writing_to_an_answer_does_not_change_the_next(waits):
    remember(waits, first := torch.zeros(2))
    first += 1
    with waits.answering(mock.Mock()):
        waits.through("item", pytest.fail).add_(1)
        assert waits.through("item", pytest.fail).tolist() == [0, 0]


def test_a_large_copy_and_the_tuners_own_waits_are_not_remembered(waits):
    remember(waits, torch.zeros(MOST_ELEMENTS))
    assert waits.were_seen
    remember(waits, torch.zeros(MOST_ELEMENTS + 1))
    assert not waits.were_seen
    with waits.remembering(), waits.paused():
        waits.through("synchronize", lambda: None)
    assert not waits.were_seen


def test_only_a_copy_that_changes_device_is_a_wait():
    x = [torch.zeros(1)]
    assert is_a_wait("_to_copy", x, {"device": torch.device("cuda")})
    assert not is_a_wait("_to_copy", x, {"device": torch.device("cpu"), "dtype": torch.float16})
    assert not is_a_wait("_local_scalar_dense", x, {})
