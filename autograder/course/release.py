"""Write the students' template, or bring one up to date."""

from dataclasses import dataclass
from pathlib import Path

from autograder.course.template import assignment, cautions, files, updating
from autograder.errors import UsageError
from autograder.system.checkout import CHECKOUT, STARTER

__all__ = ["CHECKOUT", "STARTER", "Released", "release", "update"]


@dataclass(frozen=True)
class Released:
    changes: updating.TemplateChanges
    warnings: list[str]


def release(folder: Path, config: Path) -> Released:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(
            f"{folder} is not empty. Choose a new folder, so that it has no history, or pass "
            "--update if it is a template."
        )
    return _write(folder, config, "is unfinished, and should be deleted")


def update(folder: Path, config: Path) -> Released:
    updating.require_template(folder)
    return _write(folder, config, "is only partly updated, so update it again")


def _write(folder: Path, config: Path, if_cut_short: str) -> Released:
    loaded = assignment.load(config)
    gathered = files.gather(loaded)
    warnings = [*cautions.of_assignment(loaded), *cautions.of_links(loaded, gathered)]
    try:
        return Released(updating.write(folder, gathered), warnings)
    except OSError as error:
        raise UsageError(f"{folder} {if_cut_short}: {error}.") from error
