"""Run the suite, and read the outcomes back from pytest's JSON."""

import contextlib
import io
import json
import os
from pathlib import Path
from typing import Any
from unittest import mock

import pytest
from pydantic import TypeAdapter

from autograder.errors import GraderFault
from autograder.grading.suite.plugin import GradingPlugin
from autograder.judge.plan import ProblemPlan
from autograder.judge.schedule import Judge
from autograder.judge.timing.timer import Measurement
from autograder.report.verdict import Verdict

SUITE = Path(__file__).with_name("test_submission.py")
# By problem, then by the id of a case or timed shape. A case has no rounds.
Outcomes = dict[str, dict[str, Measurement]]
_MEASUREMENT = TypeAdapter(Measurement)


def run_suite(judge: Judge, plans: list[ProblemPlan], scratch: Path) -> Outcomes:
    plugin, json_file = GradingPlugin(judge, plans), scratch / "pytest.json"
    # These flags keep any conftest, settings or plugin near a submission from affecting its grade.
    arguments = [
        str(SUITE),
        *("-c", os.devnull, "--rootdir", str(SUITE.parent), "--noconftest"),
        *("-p", "pytest_jsonreport.plugin", "-p", "no:cacheprovider", "-p", "no:faulthandler"),
        *("-p", "no:logging"),  # It would visit each of PyTorch's loggers six times for each test.
        *("--tb=no", "--capture=no", "--assert=plain", "--import-mode=importlib"),
        *("--json-report", f"--json-report-file={json_file}"),
        *("--json-report-omit", "collectors", "log", "traceback", "streams", "keywords"),
    ]
    quiet = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}
    # pytest sets variables, and setenv can crash a judge's thread that is in getenv, as PyTorch is
    # at each thread's first operation. So pytest gets a copy.
    variables = mock.patch.object(os, "environ", os.environ | quiet)
    with variables, contextlib.redirect_stdout(io.StringIO()) as log:
        status = pytest.main(arguments, plugins=[plugin])
    if plugin.fault is not None:
        raise plugin.fault
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) or not json_file.exists():
        raise GraderFault(f"pytest stopped with status {int(status)}.\n{log.getvalue()[-2000:]}")
    return read_outcomes(json.loads(json_file.read_text()), plans)


def read_outcomes(pytest_report: dict[str, Any], plans: list[ProblemPlan]) -> Outcomes:
    """pytest-json-report silently drops what it cannot write, so every outcome is checked for."""
    tests = {test["nodeid"].partition("[")[2][:-1]: test for test in pytest_report["tests"]}
    outcomes: Outcomes = {}
    for plan in plans:
        outcomes[plan.id] = {}
        for step_id in [*(case.id for case in plan.cases), *(timed.id for timed in plan.timed)]:
            test = tests.get(f"{plan.id}/{step_id}", {})
            if "finding" not in test.get("metadata", {}):
                raise GraderFault(f"pytest's report has no outcome for {plan.id}/{step_id}.")
            outcome = outcomes[plan.id][step_id] = _MEASUREMENT.validate_python(test["metadata"])
            if (outcome.finding.verdict == Verdict.PASSED) != (test["outcome"] == "passed"):
                raise GraderFault(f"pytest and the judge disagree about {plan.id}/{step_id}.")
    return outcomes
