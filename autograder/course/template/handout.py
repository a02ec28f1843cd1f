"""The parts of the handout that follow from the settings and the problems, by region."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from autograder.course.template.assignment import AssignedProblem, Assignment
from autograder.report import markdown, scoring
from autograder.report.wording import BASELINES
from autograder.settings.config import STAFF_GROUP, Config

NUMBERS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905


def texts(assignment: Assignment) -> dict[str, str]:
    config, problems = assignment.config, assignment.problems
    reading = dict.fromkeys(item for each in problems for item in each.contract.reading)
    return {
        "deadline": _deadline(assignment),
        "task": task(config) + _own_op(config),
        "choice": task(config),
        "contract": _contract(problems),
        "points": "\n\n".join(filter(None, _points(config, problems))),
        "reading": "\n".join(_wrapped(f"- {item}", indent="  ") for item in reading),
    }


def task(config: Config) -> str:
    """Such as "`gemm`, and one of `softmax` or `custom_op`"."""
    must, electives = _ids(config.named), _ids(config.electives)
    if config.choices == len(electives):
        return _listed(must + electives, "and")
    choice = (
        f"{_number(config.choices)} of {_listed(electives, 'or' if config.choices == 1 else 'and')}"
    )
    return ", and ".join(filter(None, [_listed(must, "and"), choice if config.choices else ""]))


def _own_op(config: Config) -> str:
    if not config.own_op_points:
        return ""
    replaced = _listed(_ids(config.electives), "or") if config.named else "a problem"
    link = "[an operation of your own](../starter/8_your_own_op/README.md)"
    return f".\n   In place of {replaced} you may bring {link}, which staff mark"


def _deadline(assignment: Assignment) -> str:
    if (time := assignment.deadline) is None:
        return ""
    return f"**Due on {time:%A} {time.day} {time:%B %Y at %H:%M} ({time.tzinfo}).**"


def _contract(problems: Sequence[AssignedProblem]) -> str:
    """A contract's first paragraph goes in the table, and any others go below it."""
    rows, more = [], []
    for each in problems:
        first, *rest = re.split(r"\n[ \t]*\n", each.meaning, maxsplit=1)
        if first.startswith("#") and rest:  # The table's first column does a heading's job.
            first, *rest = re.split(r"\n[ \t]*\n", rest[0].strip(), maxsplit=1)
        rows.append([f"`{each.id}`", f"`{each.outline.signature}`", first])
        more += [f"**More on `{each.id}`.**\n\n{text.strip()}" for text in rest]
    return "\n\n".join([_table(["problem", "function", "meaning"], rows), *more])


def _points(config: Config, problems: Sequence[AssignedProblem]) -> Iterator[str]:
    yield _wrapped(" ".join(_what_counts(config)))
    correctness = _worth(problems, [sum(each.settings.groups.values()) for each in problems])
    yield _wrapped(
        f"**Correctness{correctness}.** A group's points are shared equally among its cases."
    )
    rows = []
    for group in dict.fromkeys(group for each in problems for group in each.settings.groups):
        points = [each.settings.groups.get(group) for each in problems]
        cells = ["" if each is None else f"{each:g}" for each in points]
        rows.append([f"`{group}`", _what_it_tests(group, problems), *cells])
    headings = ["group", "what it tests", *(each.id for each in problems)]
    yield _table(headings, rows, right=range(2, len(headings)))
    if timed := [each for each in problems if each.settings.speed.shapes]:
        yield from _speed(config, timed)
    if config.rubric:
        total = sum(item.points for item in config.rubric)
        yield f"**`assignment.pdf`, {total:g} points**, marked by staff."
        rows = [[f"`{i.id}`", f"{i.points:g}", markdown.text(i.title)] for i in config.rubric]
        yield _table(["item", "points", "full marks for"], rows, right=[1])


def _what_counts(config: Config) -> Iterator[str]:
    required, most = config.required_problems, scoring.max_score(config)
    if required > 1:
        yield f"**{_number(required).capitalize()} problems are required:** {task(config)}."
        yield "Your score for kernels is their mean, and one that is missing counts as 0."
        if config.choices and len(config.electives) > config.choices:
            yield "If you do more of those that you choose among, the best count."
    elif config.named or len(config.electives) == 1:
        yield f"**One problem is required:** {task(config)}."
    else:
        yield "Your best problem counts. A second one, finished or not, costs nothing."
    if config.electives and not config.choices:
        yield f"You may practise on {_listed(_ids(config.electives), 'and')}, for no points."
    yield f"The whole assignment is out of {most:g}."
    for name in config.challenges:
        bonus = config.problems[name].max_score
        reward = f"a bonus of up to {bonus:g} points" if bonus else "no points"
        yield f"`{name}` is a challenge for {reward}. It cannot take the place of another problem."


def _worth(problems: Sequence[AssignedProblem], points: Sequence[float]) -> str:
    """Such as ", 50 points". Each problem is named unless all agree, but for a challenge that has
    no points at all."""
    pairs = list(zip(problems, points, strict=True))
    pairs = [(p, n) for p, n in pairs if p.settings.max_score or not p.settings.challenge] or pairs
    if len({n for _, n in pairs}) == 1:
        return f", {pairs[0][1]:g} points"
    each = (f"{n:g} for `{problem.id}`" for problem, n in pairs)
    return f", in points: {_listed(list(each), 'and')}"


def _what_it_tests(group: str, problems: Sequence[AssignedProblem]) -> str:
    having = [each for each in problems if group in each.settings.groups]
    if group == STAFF_GROUP:
        counts = ", ".join(f"{each.outline.staff_cases} for {each.id}" for each in having)
        return f"cases that only the graded run has ({counts}); you are told how many pass"
    owners: dict[str, list[str]] = {}
    for each in having:
        names = each.outline.cases.get(group, [])
        words = each.contract.groups.get(group) or markdown.text(", ".join(dict.fromkeys(names)))
        owners.setdefault(words, []).append(each.id)
    if len(owners) == 1:
        return next(iter(owners))
    return "<br>".join(f"{', '.join(ids)}: {words}" for words, ids in owners.items())


def _speed(config: Config, timed: Sequence[AssignedProblem]) -> Iterator[str]:
    yield _wrapped(
        f"**Speed{_worth(timed, [each.settings.speed.points for each in timed])}**, shared equally "
        "among a problem's shapes. Your ratio on a shape is the baseline's time over yours. You "
        "earn all of the shape's points at the ratio below, and in proportion under it. A wrong "
        "result earns nothing for its shape. Only the GPU's time counts, unless your function "
        "needs a value back from the GPU to get its result."
    )
    rows = []
    for each in timed:
        speed, note = each.settings.speed, each.contract.timed
        shapes = ", ".join(f"{' × '.join(map(str, s.shape))} {s.dtype}" for s in speed.shapes)
        names = [BASELINES[key] for key in dict.fromkeys(speed.baseline)]
        fastest = {1: "", 2: "the faster of "}.get(len(names), "the fastest of ")
        bars = [
            f"{_ratio(r)} on {markdown.text(gpu)}" for gpu, r in speed.full_marks_by_gpu.items()
        ]
        bar = "; ".join([_ratio(speed.full_marks_at), *bars]) if speed.points else "no points"
        label = f"`{each.id}` ({note})" if note else f"`{each.id}`"
        rows.append([label, shapes, fastest + _listed(names, "and"), bar])
    yield _table(["problem", "timed shapes", "baseline", "full marks at"], rows, right=[3])
    yield _wrapped(
        "Everything that your function runs on the GPU is timed, copies and casts too. The "
        "starter's block sizes are safe, not fast: tune them. In a correctness case `autotune` "
        "tries only two of your configurations, so every one of them has to be right. On a timed "
        f"shape it tries them all, for up to {config.limits.tuning_seconds:g} seconds."
    )


def _ratio(ratio: float) -> str:
    return f"{ratio:.2f}" if round(ratio, 2) == ratio else f"{ratio:g}"


def _table(headings: list[str], rows: list[list[str]], right: Iterable[int] = ()) -> str:
    def line(cells: list[str]) -> str:
        plain = (re.sub(r"(?<!\\)\|", r"\\|", " ".join(cell.split())) for cell in cells)
        return f"| {' | '.join(plain)} |"

    rule = "|".join("--:" if column in right else "---" for column in range(len(headings)))
    return "\n".join([line(headings), f"|{rule}|", *map(line, rows)])


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _ids(names: list[str]) -> list[str]:
    return [f"`{name}`" for name in names]


def _listed(words: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _number(count: int) -> str:
    return NUMBERS[count] if count < len(NUMBERS) else str(count)
