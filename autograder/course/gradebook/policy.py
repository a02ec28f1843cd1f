"""policy.yaml: deadlines, penalties and exceptions. Changing it needs no regrade."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from autograder.course.gradebook import table
from autograder.course.gradebook.clock import in_zone, parse_time, zone_names
from autograder.course.gradebook.roster import Student, StudentIndex
from autograder.errors import UsageError
from autograder.settings import config_file
from autograder.settings.config import Config, SettingsSection
from autograder.submission.files import shown

DAY = timedelta(days=1)


def _known_zone(name: str) -> str:
    zones = zone_names()
    if name.lower() not in zones:
        raise ValueError("should be a zone such as Europe/Berlin or America/New_York")
    return zones[name.lower()]


# A deadline of 23:59 lasts until the end of that minute.
Deadline = Annotated[datetime, BeforeValidator(lambda text: parse_time(text, ends_minute=True))]
SlipDays = Annotated[int, Field(ge=0, le=3650)]


class Override(SettingsSection):
    total: Annotated[float, Field(ge=0, le=100_000)] | None = None
    add: Annotated[float, Field(ge=-100_000, le=100_000)] | None = None
    reason: Annotated[str, Field(pattern=r"\S")]

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if (self.total is None) == (self.add is None):
            raise ValueError("should have either `total` or `add`")
        return self


class PolicySection(SettingsSection):
    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, settings: Any) -> Any:
        if not isinstance(settings, dict):
            raise ValueError("should have keys and values below it")
        return {key: value for key, value in settings.items() if value is not None}


class LeaderboardRules(PolicySection):
    hidden: tuple[str, ...] = ()
    aliases: dict[str, Annotated[str, Field(pattern=r"\S")]] = {}
    # By student, the number of the hand-in whose flags staff have found harmless.
    flags_cleared: dict[str, Annotated[int, Field(ge=1)]] = {}
    gpu: str | None = None

    def with_ids(self, ids: Mapping[str, str]) -> Self:
        return self.model_copy(
            update={
                "hidden": tuple(ids[text] for text in self.hidden),
                "aliases": {ids[text]: alias for text, alias in self.aliases.items()},
                "flags_cleared": {ids[text]: number for text, number in self.flags_cleared.items()},
            }
        )


class Policy(PolicySection):
    version: Literal["1"]
    time_zone: Annotated[str, AfterValidator(_known_zone)] | None = None
    deadline: Deadline | None = None
    grace_minutes: Annotated[float, Field(ge=0, le=525_600)] = 0
    late_percent_per_day: Annotated[float, Field(ge=0, le=100)] = 0
    most_late_days: Annotated[int, Field(ge=0, le=3650)] | None = None
    # Each student's free late days, and those of the students who have another number left.
    slip_days: SlipDays | None = None
    slip_days_left: dict[str, SlipDays] = {}
    groups: tuple[Annotated[tuple[str, ...], Field(min_length=1)], ...] = ()
    counts: Literal["latest", "best"] = "latest"
    missing: Literal["blank", "zero"] = "blank"
    extensions: dict[str, Deadline] = {}
    excused: tuple[str, ...] = ()
    overrides: dict[str, Override] = {}
    leaderboard: LeaderboardRules = LeaderboardRules()

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.deadline and not self.time_zone:
            raise ValueError("time_zone: is missing, and a deadline needs one")
        is_about_lateness = self.late_percent_per_day or self.most_late_days is not None
        is_about_lateness = is_about_lateness or self.has_slip_days
        if not self.deadline and (is_about_lateness or self.extensions or self.grace_minutes):
            raise ValueError("deadline: is missing, and other keys depend on it")
        return self

    @property
    def has_slip_days(self) -> bool:
        return self.slip_days is not None or bool(self.slip_days_left)

    def slip_days_of(self, student: str) -> int:
        return self.slip_days_left.get(student, self.slip_days or 0)

    def local(self, time: datetime) -> datetime:
        return in_zone(time, ZoneInfo(self.time_zone) if self.time_zone else UTC)

    def deadline_of(self, student: str) -> datetime | None:
        """The later of the two applies, since the class's deadline may move past an extension."""
        times = filter(None, [self.deadline, self.extensions.get(student)])
        return max(map(self.local, times), default=None)

    def days_late(self, student: str, time: datetime | None) -> int:
        """Days since the deadline, rounded up. It is 0 within the grace period."""
        deadline = self.deadline_of(student)
        if time is None or deadline is None:
            return 0
        late = time.astimezone(UTC) - deadline.astimezone(UTC)
        return math.ceil(late / DAY) if late > timedelta(minutes=self.grace_minutes) else 0

    def is_too_late(self, days: int) -> bool:
        return self.most_late_days is not None and days > self.most_late_days

    def penalty_percent(self, days: int) -> float:
        return min(days * self.late_percent_per_day, 100)


def announced_deadline(config: Config, path: Path = Path("grading.yaml")) -> datetime | None:
    """The deadline in grading.yaml, which is the one in the handout."""
    return _announced(config, path).deadline_of("")


def _announced(config: Config, path: Path) -> Policy:
    given = config.model_dump(include={"deadline", "time_zone"})
    return config_file.parse(Policy, path, b"version: 1", as_text=True, defaults=given)


def read(path: Path | None, students: StudentIndex, config: Config | None = None) -> Policy:
    """Ids are changed to the roster's spelling. An unknown id is an error, as it may be a typo.

    With no deadline or time zone of its own, the policy takes that of grading.yaml.
    """
    announced = _announced(config, Path("grading.yaml")) if config else Policy(version="1")
    if path is None:
        return announced
    due = announced.deadline_of("")
    given = {"time_zone": announced.time_zone, "deadline": due and due.isoformat()}
    policy = config_file.parse(Policy, path, config_file.read(path), as_text=True, defaults=given)
    mistakes, ids = [], {}
    named = {key: getattr(policy, key) for key in ("extensions", "excused", "overrides")}
    named["slip_days_left"] = policy.slip_days_left
    named["groups"] = [text for group in policy.groups for text in group]
    for key in ("hidden", "aliases", "flags_cleared"):
        named[f"leaderboard.{key}"] = getattr(policy.leaderboard, key)
    for key, texts in named.items():
        seen = set()
        for text in texts:
            if (student := students.find(text)) is None:
                mistakes.append(f"{key}.{text}: no student has that id.")
            elif student in seen:
                mistakes.append(f"{key}.{text}: {student.id} is listed twice.")
            else:
                ids[text] = student.id
                seen.add(student)
    if mistakes:
        raise config_file.mistakes_in(path, mistakes)
    return policy.model_copy(
        update={
            "extensions": {ids[text]: time for text, time in policy.extensions.items()},
            "excused": tuple(ids[text] for text in policy.excused),
            "overrides": {ids[text]: override for text, override in policy.overrides.items()},
            "slip_days_left": _slip_days_on_roster(policy, students.all)
            | {ids[text]: days for text, days in policy.slip_days_left.items()},
            "groups": tuple(tuple(ids[text] for text in group) for group in policy.groups),
            "leaderboard": policy.leaderboard.with_ids(ids),
        }
    )


def _slip_days_on_roster(policy: Policy, students: Sequence[Student]) -> dict[str, int]:
    left = {}
    for student in students if policy.has_slip_days else ():
        if student.slip_days:
            days = table.number(student.slip_days)
            if days is None or days < 0 or not days.is_integer():
                raise UsageError(
                    f"The roster gives {student.id} {shown(student.slip_days):.40} slip days. "
                    "Write a whole number, or leave it empty for the policy's."
                )
            left[student.id] = int(days)
    return left
