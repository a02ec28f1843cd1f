"""Give the suite its judge and its cases, and stop it if the grader itself fails."""

from typing import Any

import pytest

from autograder.judge.plan import ProblemPlan
from autograder.judge.schedule import Judge


class GradingPlugin:
    def __init__(self, judge: Judge, plans: list[ProblemPlan]) -> None:
        self._judge, self._plans = judge, plans
        self.fault: BaseException | None = None

    @pytest.fixture
    def judge(self) -> Judge:
        return self._judge

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """Large cases and then timed shapes come last, since they wait for the whole GPU."""
        cases = [(plan, case) for plan in self._plans for case in plan.cases]
        steps: list[tuple[ProblemPlan, Any]] = sorted(cases, key=lambda step: step[1].large)
        steps += [(plan, timed) for plan in self._plans for timed in plan.timed]
        metafunc.parametrize(("plan", "step"), steps, ids=[f"{p.id}/{s.id}" for p, s in steps])

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """Nobody reads pytest's account of a failure, and it is slow to write."""
        vars(item)["repr_failure"] = lambda _error: ""

    def pytest_exception_interact(self, node: pytest.Item, call: pytest.CallInfo[Any]) -> None:
        """A submission's failure is a verdict, so any other exception ends the grading."""
        if call.excinfo and not call.excinfo.errisinstance(pytest.fail.Exception):
            self.fault = call.excinfo.value
            node.session.shouldfail = "the grading cannot go on"

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.fault = self.fault or excinfo.value
