"""Everything that one grading will run, worked out before any of it does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from autograder import OwnCase
from autograder.errors import UsageError
from autograder.problems import all_problems, catalog
from autograder.problems.case import Case
from autograder.problems.draw import Sizes, stream_seed
from autograder.problems.own_cases import as_case
from autograder.problems.problem import Problem
from autograder.settings.config import STAFF_GROUP, Config, TimedShape
from autograder.settings.config_file import mistakes_in, suggest
from autograder.settings.problem_folders import DEFINITION, STAFF_CASES
from autograder.system.checkout import PROBLEMS


@dataclass(frozen=True)
class ProblemPlan:
    id: str
    problem: Problem
    cases: list[Case]
    timed: tuple[TimedShape, ...]
    # The same cases by id, at the interpreter's sizes and at the GPU's.
    small: dict[str, Case]
    full: dict[str, Case]

    @property
    def basic_cases(self) -> list[Case]:
        """The first group, which holds the plainest cases."""
        return [case for case in self.cases if case.group == self.cases[0].group]


def make_plan(
    config: Config, seed: int, full_sizes: bool, only: str | None, own_cases: Sequence[OwnCase]
) -> list[ProblemPlan]:
    for own in own_cases:
        if not isinstance(own, OwnCase):
            raise UsageError(f"Your cases must each be an OwnCase, not {type(own).__name__}.")
        # A problem may have been withdrawn since the student wrote a case for it.
        if own.problem not in (*config.problems, *all_problems(), *config.folders.names()):
            choices = suggest(str(own.problem), config.problems)
            raise UsageError(f"Your case {own.name!r} is for {own.problem!r}. {choices}")
    plans = []
    for name, settings in config.problems.items():
        if only not in (None, name):
            continue
        problem = catalog.known(config)[name]
        added: list[Case] = []
        for own in (own for own in own_cases if own.problem == name):
            try:
                added.append(as_case(own, len(added) + 1, problem))
            except ValueError as error:
                raise UsageError(f"Your case {own.name!r}: {error}.") from error
        plans.append(plan_problem(name, problem, seed, full_sizes, added, settings.speed.shapes))
    return plans


def plan_problem(
    name: str,
    problem: Problem,
    seed: int,
    full_sizes: bool,
    added: Sequence[Case] = (),
    timed: tuple[TimedShape, ...] = (),
) -> ProblemPlan:
    small, full = (
        _by_id([*problem.cases(Sizes(stream_seed(seed, name), is_full)), *added])
        for is_full in (False, True)
    )
    cases = list((full if full_sizes else small).values())
    return ProblemPlan(name, problem, cases, timed, small, full)


def plan_staff_cases(config: Config, name: str, seed: int, full_sizes: bool) -> ProblemPlan:
    """No other plan holds these, so nothing that looks up a case can find one."""

    def drawn(is_full: bool) -> dict[str, Case]:
        sizes = Sizes(stream_seed(seed, name, STAFF_GROUP), is_full)
        cases = enumerate(catalog.staff_cases(config, name, sizes), 1)
        return _by_id([replace(case, name=f"{number}. {case.name}") for number, case in cases])

    small, full = drawn(False), drawn(True)
    cases = list((full if full_sizes else small).values())
    return ProblemPlan(name, catalog.known(config)[name], cases, (), small, full)


def _by_id(cases: list[Case]) -> dict[str, Case]:
    """autotune tries two configurations in a case. From case to case, they alternate as chosen."""
    return {c.id: replace(c, prefers_second=number % 2 == 1) for number, c in enumerate(cases)}


def check_problems(path: Path, config: Config) -> None:
    """Raises on the mistakes in grading.yaml that show only once the problems are loaded."""
    if mistakes := list(_mismatches(config)):
        raise mistakes_in(path, mistakes)


def _mismatches(config: Config) -> Iterator[str]:
    problems = catalog.known(config)
    for name, settings in config.problems.items():
        key = f"problems.{name}"
        if name not in problems:
            choices = suggest(name, dict.fromkeys([*problems, *config.folders.names()]))
            where = f"A course's own is {PROBLEMS}/{name}/{DEFINITION}, beside this file."
            yield f"{key}: no such problem. {choices} {where}"
            continue
        definition = config.folders.find(name, DEFINITION)
        with catalog.blamed_on(definition.path if definition else Path(name)):
            groups = problems[name].groups()
        if not groups:
            yield f"{key}: has no cases."
        if STAFF_GROUP in groups:
            yield f"{key}: students would see its {STAFF_GROUP} cases. Move them to {STAFF_CASES}."
        if catalog.staff_case_count(config, name):
            groups.append(STAFF_GROUP)
        for group in settings.groups:
            if group == STAFF_GROUP and group not in groups:
                yield f"{key}.groups.{group}: the problem has no cases in {STAFF_CASES}."
            elif group not in groups:
                yield f"{key}.groups.{group}: no such group. {suggest(group, groups)}"
        for group in groups:
            if group not in settings.groups:
                yield f"{key}.groups.{group}: is missing. Give it points, or 0."
        for index, timed in enumerate(settings.speed.shapes):
            if reason := problems[name].refuse_shape(timed.shape):
                yield f"{key}.speed.shapes.{index}.shape: {reason}"
            if reason := problems[name].refuse_dtype(getattr(torch, timed.dtype)):
                yield f"{key}.speed.shapes.{index}.dtype: {reason}"
