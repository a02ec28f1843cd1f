"""Find the files that staff keep beside the reports, and name those that may have been meant."""

import difflib
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from autograder.submission.files import shown

TABLE = ("csv", "xlsx", "xls", "ods")
SUFFIXES = {"roster": TABLE, "policy": ("yaml", "yml"), "marks": ("csv",), "times": TABLE}
# What editors and spreadsheets leave beside a file.
LEFTOVER = re.compile(r"^[.#~]|~$|\.bak$")


@dataclass(frozen=True)
class Sources:
    roster: Path | None = None
    policy: Path | None = None
    marks: Path | None = None
    times: Path | None = None


@dataclass
class Concerns:
    """What staff should know about the class as a whole, each as a sentence."""

    warnings: list[str] = field(default_factory=list)
    # A doubt means that any total may be wrong, so it holds an upload.
    doubts: list[str] = field(default_factory=list)
    # Those of the doubts that are about a file which was not read, by its kind, such as "policy".
    unread: dict[str, list[str]] = field(default_factory=dict)


def completed(
    given: Sources, folder: Path, in_use: Collection[Path], concerns: Concerns
) -> Sources:
    """Default to the files in `folder`, so that a forgotten option drops no penalties.

    `in_use` has the command's other files, which are not taken for a misnamed source.
    """
    used = {path.resolve() for path in [*in_use, *vars(given).values()] if path}
    files = sorted(f for f in folder.glob("*") if not f.is_dir() and not LEFTOVER.search(f.name))

    def usual(kind: str) -> Path | None:
        named = sorted(
            (file for file in files if _is_named(file, kind)),
            key=lambda file: (file.name != f"{kind}.{SUFFIXES[kind][0]}", file.suffix == ".txt"),
        )
        chosen = named[0] if named else None
        for file in files:
            if file != chosen and file.resolve() not in used and _resembles(file, kind):
                instead = f"{shown(chosen.name)} was" if chosen else f"there is no {kind} file"
                note = (
                    f"{shown(file)} was not read, and {instead}. Pass the right file as --{kind}, "
                    "or move this one away."
                )
                if chosen and file not in named:
                    concerns.warnings.append(note)
                else:
                    concerns.doubts.append(note)
                    concerns.unread.setdefault(kind, []).append(note)
        return chosen

    return Sources(**{kind: path or usual(kind) for kind, path in vars(given).items()})


def _is_named(file: Path, kind: str) -> bool:
    """An editor may add .txt or repeat the suffix, and Windows hides that."""
    suffixes = "|".join(SUFFIXES[kind])
    return re.fullmatch(rf"{kind}(\.({suffixes}))+(\.txt)?", file.name.lower()) is not None


def _resembles(file: Path, kind: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", file.stem)
    return bool(difflib.get_close_matches(kind, [word.lower() for word in words], cutoff=0.8))
