"""The checks that `doctor --staff` adds: whole gradings of each problem's worked samples."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import yaml

from autograder.doctor import problem_checks, report_checks
from autograder.doctor.machine import ExaminedMachine
from autograder.doctor.result import Result, broken, limited, skipped
from autograder.doctor.trials import NEEDS_PACKAGES
from autograder.settings.config import Config
from autograder.settings.problem_folders import REFERENCE_FILES
from autograder.system.checkout import CHECKOUT, PROBLEMS

SAMPLES = CHECKOUT / "samples"
TUNED, UNTUNED = "tuned", "untuned"
# A problem's sample of each kind is the first of these files that it has.
FILES = {TUNED: ("tuned.py", "tutorial.py"), UNTUNED: ("first.py", "textbook.py")}
# The first grading builds the CUDA references, and any grading may wait for the GPU.
GRADING_SECONDS = 1800
NEEDS_GRADING = skipped("Not rehearsed: no sample could be graded.")
NO_REFERENCE = limited(
    "Nothing shows that it can be solved.", f"Add {REFERENCE_FILES['triton']} to its folder."
)


def checks(config: Config) -> dict[str, Callable[[ExaminedMachine], Result]]:
    """The order matters: the last three read the reports that the others make."""
    found: dict[str, Callable[[ExaminedMachine], Result]] = {"totals": problem_checks.totals}
    for problem in config.problems:
        if reference := config.folders.find(problem, REFERENCE_FILES["triton"]):
            found[f"reference {problem}"] = partial(_grade_sample, problem, TUNED, reference.path)
        elif any(SAMPLES.glob(f"*/{FILES[TUNED][0]}")) and not (SAMPLES / problem).is_dir():
            found[f"reference {problem}"] = lambda _: NO_REFERENCE
        else:
            for kind, names in FILES.items():
                paths = [SAMPLES / problem / name for name in names]
                path = next(filter(Path.is_file, paths), paths[0])
                found[f"{kind} {problem}"] = partial(_grade_sample, problem, kind, path)
        found[f"zeros {problem}"] = partial(problem_checks.zeros, problem)
        found[f"stub {problem}"] = partial(problem_checks.stub, problem)
    return {**found, "isolation": _isolation, "what fits": _fit, "timing noise": _noise}


def _grade_sample(problem: str, sample: str, path: Path, machine: ExaminedMachine) -> Result:
    if machine.torch.failure or machine.triton.failure:
        return NEEDS_PACKAGES
    if not path.is_file():
        fix = "Run `python -m autograder doctor --staff` in the staff's repository."
        return broken(f"Not rehearsed: there is no {path}.", fix)
    settings, config = machine.config.model_dump(mode="json"), machine.scratch / "rehearsal.yaml"
    for root in machine.config.folders.roots[:1]:  # A course's problems lie beside its settings.
        if not (link := config.with_name(PROBLEMS)).exists():
            link.symlink_to(root)
    settings["timing"]["most_noise"] = 1  # Past the course's limit there would be no report.
    config.write_text(yaml.safe_dump(settings, sort_keys=False))
    options = ["--only", problem, "--confine", "if-possible", "--reveal-staff-cases"]
    graded = machine.grade(path, config, options, GRADING_SECONDS)
    if isinstance(graded, str):
        fix = (
            f"To see all of the message: autograder grade {path} --only {problem}\n"
            "If that works only with `--confine never`, see docs/security.md."
        )
        return broken(f"There was no grade: {graded}", fix)
    machine.reports[problem, sample] = graded
    if sample == TUNED:
        return report_checks.tuned(graded, problem)
    return report_checks.untuned(graded, problem, machine.reports.get((problem, TUNED)))


def _isolation(machine: ExaminedMachine) -> Result:
    reports = list(machine.reports.values())
    return report_checks.isolation(reports[0]) if reports else NEEDS_GRADING


def _fit(machine: ExaminedMachine) -> Result:
    reports = [report for (_, sample), report in machine.reports.items() if sample == TUNED]
    return report_checks.fit(reports) if reports else NEEDS_GRADING


def _noise(machine: ExaminedMachine) -> Result:
    reports, most_noise = list(machine.reports.values()), machine.config.timing.most_noise
    return report_checks.noise(reports, most_noise) if reports else NEEDS_GRADING
