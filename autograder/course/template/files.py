"""Every file of the students' copy. Only what is listed goes in, so no solution slips through."""

import json
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from autograder.course.template import contents, faults, handout, regions, starter
from autograder.course.template.assignment import AssignedProblem, Assignment, read_text
from autograder.course.template.outline import can_load_problems
from autograder.errors import UsageError
from autograder.report import markdown
from autograder.settings.config import Config
from autograder.settings.problem_folders import (
    CONTRACT,
    IN_THE_PACKAGE,
    STAFF_COUNT,
    STUB,
    StaffCount,
)
from autograder.system.checkout import CHECKOUT, IN_A_WHEEL, PACKAGE, PROBLEMS, STAFF, STARTER

HANDOUT = "week5/README.md"
# A course that has no checkout keeps its own wording of the handout beside its grading.yaml.
OWN_HANDOUT = "handout.md"
# Code, such as `kernel[grid](...)`, can look like a link. It matches too, and has no `path`.
LINK_OR_CODE = re.compile(
    r"(?<!\w)!?\[(?P<text>[^]]*)\]\((?!\w+:|#)(?P<path>[^)#]+)[^)]*\)|(?P<ticks>`+).+?(?P=ticks)",
    re.DOTALL,
)
Files = dict[str, bytes]


def gather(assignment: Assignment) -> Files:
    if not STARTER.is_dir():
        raise UsageError(
            "`release` needs the staff's repository, or the package that was installed from it. "
            "This is a students' copy."
        )
    files = dict(_matching(CHECKOUT, contents.COPIED)) | dict(_grader(assignment.config))
    for name, content in files.items():
        if name.endswith("/exercise.py") and b"TODO" not in content:
            raise UsageError(f"{name} has been solved. Restore it with git, and release again.")
    for each in assignment.problems:
        files |= _problem(assignment.config, each)
    files |= {name: text.encode() for name, text in written(assignment).items()}
    for each in assignment.problems if can_load_problems() else ():
        faults.check_example(assignment.config, each)
    files["grading.yaml"] = _settings(assignment.config)
    files["pyproject.toml"] = _project(files["pyproject.toml"].decode()).encode()
    container = ".devcontainer/devcontainer.json"
    if container in files:
        title = f'"name": {json.dumps(assignment.config.title)}'.encode()
        files[container] = re.sub(rb'"name": ".*"', lambda _: title, files[container], count=1)
    pages = [name for name in files if name.endswith(".md") and not name.startswith(PACKAGE.name)]
    return files | {name: _standing_alone(name, files, assignment.config) for name in pages}


def written(assignment: Assignment) -> dict[str, str]:
    """The files that follow the settings. Their regions are still marked."""
    texts = handout.texts(assignment)

    def page(source: Path) -> str:
        heading = f"# {markdown.text(assignment.config.title)}"
        titled = re.sub(r"\A\s*# .*", lambda _: heading, read_text(source))
        return regions.filled(titled, texts, str(source))

    check, notebook = STARTER / "correctness_check.py", CHECKOUT / "week5/colab.ipynb"
    return {
        "README.md": page(STARTER / "template-README.md"),
        HANDOUT: page(handout_source(assignment)),
        "week5/analysis.md": page(STARTER / "analysis.md"),
        "week5/triton_kernel.py": starter.kernel_file(assignment),
        "week5/correctness_check.py": starter.check_file(read_text(check), assignment),
        "week5/colab.ipynb": starter.notebook(read_text(notebook), assignment),
    }


def handout_source(assignment: Assignment) -> Path:
    own = assignment.path.with_name(OWN_HANDOUT)
    return own if own.is_file() else CHECKOUT / HANDOUT


def public_files(config: Config, problem: str) -> dict[str, Path]:
    files = config.folders.files(problem).items()
    return {name: file for name, file in files if not name.lower().startswith(f"{STAFF}/")}


def _matching(root: Path, patterns: str) -> Iterator[tuple[str, bytes]]:
    for pattern in patterns.split():
        for file in filter(Path.is_file, sorted(root.glob(pattern))):
            yield file.relative_to(root).as_posix(), file.read_bytes()


def _grader(config: Config) -> Iterator[tuple[str, bytes]]:
    """A problem that is switched off keeps only its cases, which another may import."""
    for name, content in _matching(PACKAGE.parent, contents.FROM_PACKAGES):
        match name.split("/"):
            case [PACKAGE.name, folder, *_] if folder == IN_A_WHEEL:
                continue
            case [PACKAGE.name, folder, problem, part, *_] if folder == PROBLEMS:
                if problem in config.problems or part.lower() in (STAFF, STUB):
                    continue
        yield name, content


def _problem(config: Config, each: AssignedProblem) -> Files:
    """It goes inside the students' package, which is what their workflow hands to its jobs."""
    if (IN_THE_PACKAGE / f"{each.id}.py").exists() and each.id in config.folders.names():
        raise UsageError(f"The grader has a module named {each.id}. Give the problem another id.")
    files = {}
    for name, file in public_files(config, each.id).items():
        if name == CONTRACT:  # The handout has it, and its links start from there.
            continue
        files[name] = file.read_bytes()
        if name != STUB:
            faults.check_public_file(file, files[name])
    if count := each.outline.staff_cases:
        files[STAFF_COUNT] = StaffCount(count=count).model_dump_json().encode()
    return {f"{PACKAGE.name}/{PROBLEMS}/{each.id}/{name}": data for name, data in files.items()}


def _settings(config: Config) -> bytes:
    """The staff's comments are left out, since they may tell of staff-only cases."""
    settings = config.model_dump(mode="json", exclude_unset=True)
    text = yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, allow_unicode=True)
    return f"# How this assignment is graded. Staff grade with their own copy.\n{text}".encode()


def _project(text: str) -> str:
    """Without the staff's packages and their tools' settings."""
    text = re.sub(r"(?ms)^(?:#[^\n]*\n)*\[+tool\.mypy.*?(?:\n\n|\Z)", "", text)
    text = re.sub(r"(?m)^(hooks\.custom|markers) = .*\n", "", text)
    text = text.replace(', "reference_triton"', "").replace(', "tests/support"', "")
    return text.replace('testpaths = ["tests"]', 'testpaths = ["week5"]').rstrip() + "\n"


def dead_links(text: str, files: Files) -> list[str]:
    """Those of a text that goes in the handout."""
    links = LINK_OR_CODE.finditer(text)
    return [link["path"] for link in links if _is_dead(link, HANDOUT, files)]


def _is_dead(link: re.Match[str], page: str, files: Files) -> bool:
    if link["path"] is None:
        return False
    target = posixpath.normpath(posixpath.join(posixpath.dirname(page), link["path"]))
    return target not in files and not any(other.startswith(f"{target}/") for other in files)


def _standing_alone(name: str, files: Files, config: Config) -> bytes:
    """A page loses what is not for its students, and a link to what they lack becomes text."""

    def kept(link: re.Match[str]) -> str:
        return link["text"] if _is_dead(link, name, files) else link[0]

    page = regions.for_students(files[name].decode(), config.problems)
    return LINK_OR_CODE.sub(kept, page).encode()
