"""Write the zip of Gradescope's autograder. Like the template, it has no solution."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from autograder.course import release
from autograder.errors import UsageError
from autograder.report import out_folder

ZIP, HERE = "autograder.zip", Path(__file__).parent
SCRIPTS = ("setup.sh", "run_autograder")


def build(folder: Path, config: Path) -> list[str]:
    """Returns what `release` warns of."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Give a folder for {ZIP}.")
    content = io.BytesIO()
    with (
        tempfile.TemporaryDirectory() as template,
        zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        released = release.release(Path(template), config)
        for name, data in _files(Path(template)):
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if name in SCRIPTS else 0o100644) << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    out_folder.save(folder / ZIP, [content.getvalue()])
    return released.warnings


def _files(template: Path) -> Iterator[tuple[str, bytes]]:
    for name in SCRIPTS:
        yield name, (HERE / "templates" / name).read_bytes()
    yield "check.py", (HERE / "check.py").read_bytes()
    yield "versions.txt", "".join(_versions()).encode()
    for file in sorted(template.rglob("*")):
        if file.is_file():
            yield f"grader/{file.relative_to(template).as_posix()}", file.read_bytes()


def _versions() -> Iterator[str]:
    """Those of this machine, so that Gradescope's check agrees with the course's."""
    for name in ("torch", "triton"):
        try:
            yield f"{name}=={metadata.version(name).partition('+')[0]}\n"
        except metadata.PackageNotFoundError:
            continue  # A Mac has neither, and the newest that the grader supports will do.
