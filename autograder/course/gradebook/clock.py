"""Read dates, times and time zones as staff type them. What has two meanings is refused."""

import functools
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

ZONE = re.compile(r"(?:Z|UTC|GMT)|(?:UTC|GMT)? *([-+])(\d\d?)(?::?(\d\d))?", re.I | re.ASCII)
TIME = re.compile(
    r"(?:(?P<y>\d{4})[-/](?P<m>\d\d?)[-/](?P<d>\d\d?)|(?P<D>\d\d?)\.(?P<M>\d\d?)\.(?P<Y>\d{4}))"
    r"(?:T|,? +)(?P<h>\d\d?):(?P<min>\d\d)(?::(?P<s>\d\d)(?:\.\d+)?)? *(?P<half>[AP]M)? *"
    r"(?P<zone>Z|UTC|[-+]\d\d(?::?\d\d)?)?",
    re.IGNORECASE | re.ASCII,
)
MOST_OFFSET_HOURS = 14
MONTHS = "january february march april may june july august september october november december"
# As Moodle writes a date in English: "Monday, 21 December 2026" or "Monday, December 21, 2026".
DATE_IN_WORDS = re.compile(
    r"(?:[a-z]+,? )?(?:(?P<d>\d\d?) (?P<m>[a-z]{3,})|(?P<M>[a-z]{3,}) (?P<D>\d\d?)),? (?P<y>\d{4})",
    re.IGNORECASE | re.ASCII,
)


def parse_time(text: Any, ends_minute: bool = False) -> datetime:
    """A date such as 2/5/2027 is refused, since it means different days in different countries."""
    found = TIME.fullmatch(_in_digits(" ".join(str(text).split())))
    if not found or not 2000 <= int(found["y"] or found["Y"]) < 3000:
        raise ValueError("should be a date and time such as 2027-02-05 23:59")
    year, month, day = found.group("y", "m", "d") if found["y"] else found.group("Y", "M", "D")
    hour = _hour_of_day(int(found["h"]), (found["half"] or "").upper())
    second = int(found["s"] or (59 if ends_minute else 0))
    zone = parse_zone(found["zone"]) if found["zone"] else None
    return datetime(int(year), int(month), int(day), hour, int(found["min"]), second, tzinfo=zone)


def parse_zone(text: str) -> tzinfo:
    """An abbreviation is refused: CST is three zones, and people write EST in summer too."""
    if found := ZONE.fullmatch(text):
        sign, hours, minutes = found[1], int(found[2] or 0), int(found[3] or 0)
        if hours > MOST_OFFSET_HOURS or minutes > 59:
            raise ValueError("has an offset that no time zone has")
        offset = timedelta(hours=hours, minutes=minutes)
        return timezone(-offset if sign == "-" else offset) if offset else UTC
    if "/" not in text or text.lower() not in zone_names():
        raise ValueError("should be UTC, an offset such as +01:00, or a zone such as Europe/Berlin")
    return ZoneInfo(zone_names()[text.lower()])


def in_zone(time: datetime, zone: tzinfo) -> datetime:
    """A time with no zone is taken to be in this one. One that the clocks repeat or skip has two
    readings, and the later is taken, so that a deadline never comes early."""
    readings = [time] if time.tzinfo else [time.replace(tzinfo=zone, fold=fold) for fold in (0, 1)]
    return max(reading.astimezone(UTC) for reading in readings).astimezone(zone)


@functools.cache
def zone_names() -> dict[str, str]:
    """Each zone's name, by its spelling in lower case."""
    return {name.lower(): name for name in available_timezones()}


def _in_digits(text: str) -> str:
    if found := DATE_IN_WORDS.match(text):
        word, day = (found["m"] or found["M"]).lower(), found["d"] or found["D"]
        for number, month in enumerate(MONTHS.split(), 1):
            if month.startswith(word):
                return f"{found['y']}-{number}-{day}{text[found.end() :]}"
    return text


def _hour_of_day(hour: int, half: str) -> int:
    """23:59 PM says the same thing twice, but 23:59 AM contradicts itself."""
    if not half:
        return hour
    if hour not in (range(13) if half == "AM" else range(1, 24)):
        raise ValueError(f"has the hour {hour}, which cannot be {half}")
    return hour % 12 + (12 if half == "PM" else 0)
