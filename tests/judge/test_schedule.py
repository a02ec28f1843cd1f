from dataclasses import replace

from autograder.judge import schedule
from autograder.judge.correctness.checker import CaseCheck, CaseChecker
from autograder.problems import all_problems
from autograder.report.verdict import Finding, Verdict


def test_basic_cases_run_first_even_if_they_are_not_adjacent(grade, monkeypatch):
    """Other cases may wait for the basic ones, so those must be queued before them."""
    softmax, checked = all_problems()["softmax"], []

    def apart(sizes):
        first, second, *others = softmax.cases(sizes)
        return iter([first, next(case for case in others if case.group == "shapes"), second])

    def check(_checker, case, _workers, _on_gpu, early):
        checked.append(case.group)
        return CaseCheck(Finding(Verdict.SKIPPED))

    monkeypatch.setitem(all_problems(), "softmax", replace(softmax, cases=apart))
    monkeypatch.setattr(schedule, "cases_at_once", lambda *_: 1)
    monkeypatch.setattr(CaseChecker, "check", check)
    cases = grade("", only="softmax", cases=["*"]).problems["softmax"].cases
    assert [case.group for case in cases] == ["basic", "shapes", "basic"]
    assert checked == ["basic", "basic", "shapes"]
