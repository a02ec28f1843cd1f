"""What an instructor should know of their settings before students see them."""

from collections.abc import Iterator

from autograder.course.template import files, regions
from autograder.course.template.assignment import Assignment, read_text
from autograder.course.template.outline import can_load_problems
from autograder.report.scoring import uneven_totals
from autograder.settings.config_file import suggest
from autograder.settings.problem_folders import (
    CONTRACT,
    DEFINITION,
    IN_THE_PACKAGE,
    REFERENCE_FILES,
    STUB,
)
from autograder.system.checkout import PACKAGE, STAFF

USUAL_FILES = {DEFINITION, CONTRACT, STUB, REFERENCE_FILES["cuda"]}


def of_assignment(assignment: Assignment) -> Iterator[str]:
    config = assignment.config
    if not can_load_problems():
        yield "There is no PyTorch here, so the groups and shapes were not held to the problems."
    yield from filter(None, [uneven_totals(config)])
    if config.electives and not config.choices:
        yield (
            f"These can earn nothing, since the problems that are required by name are all that "
            f"count: {', '.join(config.electives)}. Mark them as challenges, or leave them out."
        )
    for each in assignment.problems:
        public, speed = files.public_files(config, each.id), each.settings.speed
        if absent := [name for name in (CONTRACT, STUB) if name not in public]:
            yield f"{each.id} has no {' and no '.join(absent)}, so students get a bare version."
        for group in sorted(each.contract.groups.keys() - each.settings.groups.keys()):
            choices = suggest(group, each.settings.groups)
            yield f"{each.id}'s {CONTRACT} describes a group named {group}. {choices}"
        own = {name for name, file in public.items() if not file.is_relative_to(IN_THE_PACKAGE)}
        if others := sorted(own - USUAL_FILES):
            yield f"Students get {each.id}'s {', '.join(others)}. Only {STAFF}/ is kept from them."
        for language, name in REFERENCE_FILES.items():
            in_package = PACKAGE.parent / f"reference_{language}/{each.id}.py"
            is_there = config.folders.find(each.id, name) or in_package.exists()
            if speed.shapes and language in speed.baseline and not is_there:
                yield (
                    f"{each.id}'s speed cannot be scored, since its baseline needs a {language} "
                    f"reference. Add {name} to its folder, or change its speed.baseline."
                )
    source = files.handout_source(assignment)
    page = read_text(source)
    if not config.rubric and "assignment.pdf" in regions.REGION.sub("", page):
        yield f"There is no rubric, so assignment.pdf earns nothing. {source} still asks for it."
    needed = {"task", "contract", "points", *(["deadline"] if assignment.deadline else [])}
    if missing := sorted(needed - regions.names(page)):
        yield f"{source} may contradict the settings. It lacks the regions {', '.join(missing)}."


def of_links(assignment: Assignment, gathered: files.Files) -> Iterator[str]:
    for each in assignment.problems:
        text = "\n\n".join([each.meaning, *each.contract.reading])
        if dead := files.dead_links(text, gathered):
            yield (
                f"{each.id}'s {CONTRACT} links to {', '.join(dead)}, which students do not have, "
                "so that is now plain text. A link starts from week5/."
            )
