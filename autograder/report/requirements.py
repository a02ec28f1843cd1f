"""Say how many of the required problems are done, since one that passes can look like the end."""

from autograder.report import standing
from autograder.report.schema import OWN_OP, Report, Role, Status


def done(report: Report) -> int:
    """A problem is done when it has no failure, even if some of its points await a GPU."""
    no_points = own if (own := report.staff_marked) and not own.max_score else None
    passing = [p for p in report.problems.values() if standing.passes(p) and p is not no_points]
    named = [p for p in report.problems.values() if p.role == Role.REQUIRED]
    electives = sum(problem.role == Role.ELECTIVE for problem in passing)
    return sum(map(standing.passes, named)) + min(electives, report.required_problems - len(named))


def progress(report: Report) -> str:
    """It is empty where any one problem will do, since the table of problems says as much."""
    named = {n: p for n, p in report.problems.items() if p.role == Role.REQUIRED}
    required, count = report.required_problems, done(report)
    attempted = (p for p in report.problems.values() if p.status != Status.NOT_ATTEMPTED)
    has_challenge = any(problem.role == Role.CHALLENGE for problem in attempted)
    if not report.max_score or (required == 1 and not named and not has_challenge):
        return ""
    if report.only:
        return (
            f"{required} problems are required, and only {report.only} was run."
            if required > 1
            else ""
        )
    sentences = [
        f"{count} of {required} required {'problem' if required == 1 else 'problems'} done."
    ]
    if count < required:
        left = [name for name, problem in named.items() if not standing.passes(problem)]
        electives = (n for n, p in report.problems.items() if p.role == Role.ELECTIVE)
        others = [n for n in electives if n != OWN_OP and not standing.passes(report.problems[n])]
        if choices := required - count - len(left):
            left += others if len(others) == choices else [f"{choices} of your choice"]
        sentences.append(f"Still to do: {', '.join(left)}.")
        if required > 1:
            sentences.append(f"The score is the mean of {required}, and a missing one counts as 0.")
    return " ".join(sentences)
