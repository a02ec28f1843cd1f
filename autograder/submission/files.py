"""The files that are taken from a submission, and the one way in which they are read."""

import os
import re
import stat
from pathlib import Path

from autograder.errors import UsageError

KERNEL_FILE, KERNEL_MIB = "triton_kernel.py", 1
PDF_FILE = "assignment.pdf"
# Hashed into the report, and never run. Each has its size limit in MiB.
OTHER_FILES = {"correctness_check.py": 1, PDF_FILE: 50}
KINDS = {
    stat.S_IFLNK: "a symbolic link, which the grader does not follow",
    stat.S_IFDIR: "a folder, not a file",
    stat.S_IFIFO: "a named pipe, not a file",
    stat.S_IFSOCK: "a socket, not a file",
}


def is_week5(path: Path) -> bool:
    return re.fullmatch(r"week[ _-]?0?5", path.name, re.IGNORECASE) is not None


def named(folder: Path, name: str) -> list[Path]:
    """What `folder` holds under `name` in any letter case, with the exact spelling first."""
    found = [path for path in folder.iterdir() if path.name.lower() == name]
    return sorted(found, key=lambda path: (path.name != name, path.name))


def take(path: Path, most_mib: int, *, follow_link: bool = False) -> bytes:
    # Look first, since opening a device can have effects. The flags hold if it changes meanwhile.
    _require_file(path, path.stat(follow_symlinks=follow_link))
    flags = os.O_RDONLY | os.O_NONBLOCK | (0 if follow_link else os.O_NOFOLLOW)
    with os.fdopen(os.open(path, flags), "rb") as file:
        _require_file(path, os.fstat(file.fileno()))
        content = file.read((most_mib << 20) + 1)
    if len(content) > most_mib << 20:
        raise UsageError(f"{shown(path)} is larger than the limit of {most_mib} MiB.")
    return content


def shown(path: Path | str) -> str:
    """A name may hold escape sequences, or bytes that are not UTF-8."""
    return "".join(letter if letter.isprintable() else "?" for letter in str(path))


def _require_file(path: Path, status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        kind = KINDS.get(stat.S_IFMT(status.st_mode), "a device, not a file")
        raise UsageError(f"{shown(path)} is {kind}. Put the file itself there.")
