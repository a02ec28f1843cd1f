"""Who has opted in, alone or as a group, and under which alias."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from autograder.course.gradebook.book import Gradebook, listed
from autograder.course.gradebook.grades import Grade, Label
from autograder.course.gradebook.policy import LeaderboardRules
from autograder.course.leaderboard import aliases, opt_in
from autograder.course.leaderboard.opt_in import LeftOut
from autograder.submission.files import shown

MEND = "`leaderboard.aliases` in the policy can give one."


@dataclass(frozen=True)
class Entrant:
    """A student, or a group that shares its work."""

    ids: tuple[str, ...]
    # Of a group, that of the member for whom the newest hand-in counts.
    grade: Grade
    alias: str
    is_named_by_staff: bool


@dataclass
class Omissions:
    """For staff: by each reason, whom it left out."""

    by_reason: dict[str, list[str]] = field(default_factory=dict)

    def add(self, ids: Sequence[str], reason: str, problem: str = "") -> None:
        who = " + ".join(ids) + (f" ({problem})" if problem else "")
        self.by_reason.setdefault(reason, []).append(who)

    def lines(self) -> Iterator[str]:
        for reason, left_out in self.by_reason.items():
            yield shown(f"Left out: {listed(left_out)}. {reason}")


def of_class(book: Gradebook, omissions: Omissions) -> list[Entrant]:
    people, found = aliases.KnownPeople(book.grades), []
    for ids, grade in _with_work(book):
        try:
            found.append(_entrant(ids, grade, book.policy.leaderboard, people))
        except LeftOut as reason:
            omissions.add(ids, str(reason))
    alike = defaultdict(list)
    for entrant in found:
        alike[aliases.appearance(entrant.alias)].append(entrant)
    kept = []
    for rivals in alike.values():
        owner = rivals[0] if len(rivals) == 1 else _owner(rivals)
        kept += [owner] if owner else []
        for rival in (rival for rival in rivals if rival is not owner):
            whose = f"is {' + '.join(owner.ids)}'s" if owner else "was not known to be theirs first"
            alias = (owner or rivals[0]).alias
            omissions.add(rival.ids, f'The alias looks like "{alias}", which {whose}. {MEND}')
    return kept


def _with_work(book: Gradebook) -> Iterator[tuple[tuple[str, ...], Grade]]:
    groups = defaultdict(list)
    for grade in book.grades:
        if grade.history.has_work:
            groups[frozenset([grade.student, *grade.partners])].append(grade)
    for members in groups.values():
        newest = max(members, key=lambda grade: grade.counted.number if grade.counted else 0)
        yield tuple(grade.student.id for grade in members), newest


def _entrant(
    ids: tuple[str, ...], grade: Grade, rules: LeaderboardRules, people: aliases.KnownPeople
) -> Entrant:
    if any(each in rules.hidden for each in ids):
        raise LeftOut("Hidden by `leaderboard.hidden` in the policy.")
    if not grade.is_on_roster:
        raise LeftOut("Not on the roster.")
    if grade.history.damage:
        raise LeftOut("Their stored records are damaged.")
    if Label.NOT_COLLECTED in grade.holds:
        raise LeftOut("There may be newer work, which could opt out. Fetch it, and run `batch`.")
    given = {rules.aliases[each] for each in ids if each in rules.aliases}
    typed = "" if given else opt_in.newest_alias(grade.attempts)
    if not typed and opt_in.has_withdrawn(grade.attempts):
        raise LeftOut("Opted out in a later hand-in.")
    if len(given) > 1:
        raise LeftOut("`leaderboard.aliases` gives one group different aliases.")
    if given:
        return Entrant(ids, grade, aliases.tidied(given.pop()), is_named_by_staff=True)
    if not typed:
        raise LeftOut("Did not opt in.")
    alias = aliases.tidied(typed)
    if person := people.named_by(alias):
        raise LeftOut(f'The alias "{alias}" looks like the name or id of {person}. {MEND}')
    return Entrant(ids, grade, alias, is_named_by_staff=False)


def _owner(rivals: Sequence[Entrant]) -> Entrant | None:
    """Staff decide, or else the first to use it keeps it, so that copying one removes nobody."""
    if chosen := [rival for rival in rivals if rival.is_named_by_staff]:
        return chosen[0] if len(chosen) == 1 else None
    times = []
    for attempts in (rival.grade.attempts for rival in rivals):
        if (time := opt_in.first_used(opt_in.newest_alias(attempts), attempts)) is None:
            return None
        times.append(time)
    return rivals[times.index(min(times))] if times.count(min(times)) == 1 else None
