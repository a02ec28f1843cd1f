"""Which aliases are fit to show, and which look alike or name a person."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

from autograder.course.gradebook import names
from autograder.course.gradebook.grades import Grade
from autograder.course.leaderboard.opt_in import LeftOut
from autograder.report.wording import BASELINES, CONTENDERS

MOST_CHARACTERS, MOST_MARKS_IN_A_ROW = 24, 3
# A shorter name or id counts only as the whole alias, since many words would hold it by chance.
LEAST_LETTERS_INSIDE = 5
# Keyboards and pasting leave these invisible marks in honest text.
STRAY = re.compile("[\u00ad\u061c\u200b\u200e\u200f\ufeff]")
# Persian, the scripts of India and emoji need the two joiners.
JOINERS = "\u200c\u200d"
# Unicode counts these as letters or symbols, and they are drawn as nothing.
BLANKS = "\u115f\u1160\u2800\u3164\uffa0"
# Greek capitals come first, because their small letters look like other Latin ones.
CAPITALS = str.maketrans("ΗΜΝΥΖ", "HMNYZ")  # noqa: RUF001
LOOK_ALIKES = str.maketrans(
    "авекмнорстухѕіјһԁԛԝӏ" "αβεικνορτυχϲ" "ıɑɡøłđ" "i10",
    "abekmhopctyxsljhdqwl" "abelkvoptuxc" "lagold" "llo",
)  # fmt: skip
EXAMPLE = "Your alias"
RESERVED = (
    *CONTENDERS.values(),
    *BASELINES.values(),
    *(title.removeprefix("the ") for title in BASELINES.values()),
    *("reference", "baseline", "staff", "course staff", "instructor", "professor", "TA"),
)


def appearance(text: str) -> str:
    """The same for two texts that a reader could take for each other."""
    letters = names.letters(unicodedata.normalize("NFKD", text).translate(CAPITALS))
    return letters.translate(LOOK_ALIKES).replace("rn", "m").replace("vv", "w")


def tidied(typed: str) -> str:
    """The alias as the page shows it. Raises LeftOut if it cannot be shown."""
    alias = " ".join(unicodedata.normalize("NFC", STRAY.sub("", typed)).split())
    if len(alias) > MOST_CHARACTERS:
        raise LeftOut(f"The alias has {len(alias)} characters, and the limit is {MOST_CHARACTERS}.")
    for letter in alias:
        if letter in BLANKS or not (letter.isprintable() or letter in JOINERS):
            raise LeftOut(f"The alias has U+{ord(letter):04X}, which cannot be shown.")
    if "M" * (MOST_MARKS_IN_A_ROW + 1) in "".join(unicodedata.category(c)[0] for c in alias):
        raise LeftOut(f"The alias has more than {MOST_MARKS_IN_A_ROW} accents on one letter.")
    if not appearance(alias):
        raise LeftOut("The alias has no letter or digit.")
    if appearance(alias) == appearance(EXAMPLE):
        raise LeftOut("The alias is still the handout's example.")
    if appearance(alias) in map(appearance, RESERVED):
        raise LeftOut(f'The alias "{alias}" could be taken for a reference or for staff.')
    return alias


class KnownPeople:
    """Everything by which the roster and the course site know the class's students."""

    def __init__(self, grades: Sequence[Grade]) -> None:
        self._whole = {appearance(text): g.student.id for g in grades for text in _identities(g)}
        self._parts = {appearance(text): g.student.id for g in grades for text in _parts(g)}

    def named_by(self, alias: str) -> str | None:
        """The id of a student whose name or id the alias is, or has inside it."""
        key = appearance(alias)
        # Two characters are a whole name in Chinese or Korean.
        pieces = (key[start:end] for start, end in itertools.combinations(range(len(key) + 1), 2))
        inside = (p for p in pieces if len(p) >= (LEAST_LETTERS_INSIDE if p.isascii() else 2))
        found = (self._whole.get(piece) for piece in [key, *inside])
        return next(filter(None, found), self._parts.get(key))


def _names(grade: Grade) -> list[str]:
    return [grade.student.name, grade.origin.name if grade.origin else ""]


def _identities(grade: Grade) -> Iterator[str]:
    student = grade.student
    ids = [student.id, student.folder, student.site_id, *student.other_ids]
    ids += [grade.stored.name if grade.stored else "", grade.origin.email if grade.origin else ""]
    yield from ids
    yield from (each.partition("@")[0] for each in ids)
    for name in _names(grade):
        yield name
        yield from names.spellings(name)
        yield from map("".join, itertools.permutations(names.words(name), 2))


def _parts(grade: Grade) -> Iterator[str]:
    """Each word of a name, and each end of a repository's name, where GitHub puts the login."""
    for name in _names(grade):
        yield from (word for word in names.words(name) if len(word) > 1)
    pieces = grade.student.folder.split("-")
    yield from ("".join(pieces[start:]) for start in range(1, len(pieces)))
