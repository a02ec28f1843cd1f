import pytest
from classroom import Classroom
from fake_batch import FakeBatch

from autograder.course.batch import local
from autograder.submission import pdf


@pytest.fixture
def batch(tmp_path, monkeypatch):
    batch = FakeBatch(tmp_path / "class", tmp_path / "class/reports")
    monkeypatch.setattr(local, "GradingProcess", lambda _: batch)
    for name in "ab":
        batch.put(f"{name}/week5/triton_kernel.py", name.encode())
    return batch


@pytest.fixture
def staff(batch, monkeypatch):
    """The gradebook of `batch`. A PDF is taken on trust, since opening one starts a process."""
    monkeypatch.setattr(pdf, "describe", lambda content: "readable" if content else "missing")
    return Classroom(batch.out)
