"""Give the suite its judge and its cases, and stop it if the grader itself fails."""

from collections.abc import Generator
from typing import Any

import pytest

from autograder.errors import FileChanged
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

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """After a save, the student must not wait while pytest formats a traceback."""
        try:
            yield
        except FileChanged as change:
            self.fault = change
            item.session.shouldfail = "the file changed"

    def pytest_exception_interact(self, node: pytest.Item, call: pytest.CallInfo[Any]) -> None:
        """A submission's failure is a verdict, so any other exception is the grader's own."""
        if call.excinfo and not call.excinfo.errisinstance(pytest.fail.Exception):
            self.fault = call.excinfo.value
            node.session.shouldstop = "the grader failed"

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.fault = self.fault or excinfo.value
