"""Fetch the hand-in files of every push to a default branch, with the server's time."""

import base64
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from autograder import out_folder
from autograder.course.intake import PUSH, PUSHES, Push
from autograder.github.api import Absent, Api
from autograder.submission.files import KERNEL_FILE, KERNEL_MIB, OTHER_FILES, is_week5

LIMITS_MIB = {KERNEL_FILE: KERNEL_MIB, **OTHER_FILES}
LINK_MODE = "120000"
# So that one repository cannot use up the class's calls: for each run, and for each push.
MOST_PUSHES, MOST_FOLDERS, MOST_FILES = 50, 3, 8


class Collector:
    def __init__(self, api: Api, out: Path) -> None:
        self._api, self._out = api, out
        self.fetched = 0

    def collect(self, repository: str, name: str) -> str | None:
        """Returns what staff should know. The oldest push comes first, so a stop leaves no gap."""
        folder, base = self._out / PUSHES / name, f"/repos/{repository}"
        try:
            branch = self._api.get(base)["default_branch"]
        except Absent:
            return "is missing, or the token cannot see it"
        activity = self._api.each(f"{base}/activity", ref=f"refs/heads/{branch}")
        # Deleting a branch leaves all zeros.
        found = (_named(each) for each in activity if each["after"].strip("0"))
        pushes = list(itertools.takewhile(lambda push: not (folder / push[0]).exists(), found))
        note = None
        if not pushes and not any(folder.glob("[!.]*")):
            try:
                commit = self._api.get(f"{base}/commits/HEAD")["sha"]
            except Absent:
                return "is empty"
            pushes = [(f"00000000T000000Z-{commit}", Push(commit=commit, pushed_at=None))]
            note = "has no record of a push, so its time is unknown"
        if len(pushes) > MOST_PUSHES:
            note = f"has {len(pushes) - MOST_PUSHES} more pushes, which the next run will fetch"
        for label, push in pushes[::-1][:MOST_PUSHES]:
            try:
                self._fetch(base, push, folder / label)
            except Absent:
                note = f"no longer has commit {push.commit}, which a force push may have dropped"
        return note

    def _fetch(self, base: str, push: Push, place: Path) -> None:
        place.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=out_folder.UNFINISHED, dir=place.parent))
        try:
            for path, entry in itertools.islice(self._files(base, push.commit), MOST_FILES):
                (draft / path).parent.mkdir(exist_ok=True)
                self._save(base, entry, draft / path)
            out_folder.write_together(draft, {PUSH: push.model_dump_json().encode()})
            draft.chmod(place.parent.stat().st_mode & 0o7777)
            draft.rename(place)
            self.fetched += 1
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _files(self, base: str, commit: str) -> Iterator[tuple[str, Any]]:
        """Only names that the grader knows are ever used as paths."""

        def entries(tree: str) -> list[Any]:
            listed = self._api.get(f"{base}/git/trees/{tree}")["tree"]
            return [each for each in listed if each["path"].isascii() and "/" not in each["path"]]

        def is_handed_in(entry: Any) -> bool:
            return bool(entry["type"] == "blob" and entry["path"].lower() in LIMITS_MIB)

        top = entries(commit)
        weeks = [each for each in top if is_week5(Path(each["path"]))]
        for week in sorted(weeks, key=lambda each: each["path"] != "week5")[:MOST_FOLDERS]:
            if week["mode"] == LINK_MODE:
                yield week["path"], week
            elif week["type"] == "tree":
                inside = filter(is_handed_in, entries(week["sha"]))
                yield from ((f"{week['path']}/{each['path']}", each) for each in inside)
        yield from ((each["path"], each) for each in top if is_handed_in(each))

    def _save(self, base: str, entry: Any, file: Path) -> None:
        """A link or an oversized file becomes one that `batch` will refuse for the same reason."""
        if entry["mode"] == LINK_MODE:
            file.symlink_to("not-followed")
        elif entry["size"] > (most := LIMITS_MIB[file.name.lower()] << 20):
            file.touch()
            os.truncate(file, most + 1)
        else:
            kept = self._out / ".blobs" / Path(entry["sha"]).name
            if not kept.exists():
                blob = self._api.get(f"{base}/git/blobs/{entry['sha']}")
                out_folder.save(kept, [base64.b64decode(blob["content"])])
            try:
                file.hardlink_to(kept)
            except OSError:
                shutil.copyfile(kept, file)


def _named(activity: Any) -> tuple[str, Push]:
    """Names sort in the order of the pushes."""
    time = datetime.fromisoformat(activity["timestamp"]).astimezone(UTC)
    label = f"{time:%Y%m%dT%H%M%SZ}-{int(activity['id']):016}"
    return label, Push(commit=activity["after"], pushed_at=time)
