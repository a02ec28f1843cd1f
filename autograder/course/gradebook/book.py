"""A class's grades, from what `batch` stored and the files that staff keep beside it."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from autograder.course.batch.store import DamagedRecord, Store, StudentFolder
from autograder.course.gradebook import (
    attempts,
    grades,
    groups,
    marks,
    ownership,
    policy,
    roster,
    times,
)
from autograder.course.gradebook.grades import Grade, History, Label
from autograder.course.gradebook.groups import Sharing
from autograder.course.gradebook.ownership import Ownership
from autograder.course.gradebook.roster import Student, StudentIndex
from autograder.course.gradebook.sources import Concerns, Sources
from autograder.report import scoring
from autograder.settings.config import Config, RubricItem


@dataclass(frozen=True)
class Gradebook:
    folder: Path
    config: Config
    grades: list[Grade]
    concerns: Concerns
    students: StudentIndex
    policy: policy.Policy

    @property
    def max_score(self) -> float:
        return scoring.max_score(self.config)

    @functools.cached_property
    def marked_items(self) -> list[RubricItem]:
        """The rubric, and an own operation if any student has one."""
        own_op = marks.own_op_item(self.config)
        for grade in self.grades:
            if grade.has_own_op or own_op.id in (*grade.marks.points, *grade.marks.comments):
                return [*self.config.rubric, own_op]
        return list(self.config.rubric)

    def warnings(self) -> Iterator[str]:
        yield from [*self.concerns.doubts, *self.concerns.warnings]
        absent = [g.student for g in self.grades if not g.is_excused and not g.history.has_work]
        if names := [f"{s.id} ({s.name})" if s.name else s.id for s in absent]:
            yield f"On the roster, with no submission: {listed(names)}."
        for grade in self.grades:
            if loss := grade.holds.get(Label.DAMAGED) or grade.cautions.get(Label.FILE_LOST):
                yield f"{grade.student.id}: {loss}"
        for label in (
            Label.TIME_UNKNOWN,
            Label.FLAGGED,
            Label.TOO_LATE,
            Label.MARKS_UNUSED,
            Label.EXTENSION_UNUSED,
            Label.OVER_MAXIMUM,
        ):
            if ids := [grade.student.id for grade in self.grades if label in grade.cautions]:
                yield f"{label.capitalize()}: {listed(ids)}."
        yield from self._group_warnings()
        if ids := [g.student.id for g in self.grades if g.summary and g.summary.code_changed]:
            yield (
                f"Graded by different versions of the grader from this one: {listed(ids)}. "
                "Run `batch` again, on the GPU if one graded them."
            )
        yield from self.score_warnings()

    def _group_warnings(self) -> Iterator[str]:
        points = {grade.student: grade.marks.points for grade in self.grades}
        shared = [grade for grade in self.grades if grade.partners]
        if shared:
            yield f"Students who share their work with a group: {len(shared)}."
        differ = (g for g in shared if any(points[p] != g.marks.points for p in g.partners))
        if ids := [grade.student.id for grade in differ]:
            yield f"Marked differently from a partner: {listed(ids)}."

    def score_warnings(self) -> Iterator[str]:
        summaries = [grade.summary for grade in self.grades if grade.summary]
        yield from mixed_gpus(Counter(each.timed_on for each in summaries if each.timed_on))
        if count := sum(each.is_reweighted for each in summaries):
            yield f"Reports scored again, because grading.yaml now has other points: {count}."


def make_gradebook(
    folder: Path, config: Config, sources: Sources, concerns: Concerns | None = None
) -> Gradebook:
    store, concerns = Store.open(folder), concerns or Concerns()
    stored, warn = store.students(), concerns.warnings.append
    is_from_site = bool(ownership.origins_of(stored))
    enrolled = roster.read(sources.roster, not is_from_site) if sources.roster else []
    owned = ownership.find(enrolled, stored)
    students = StudentIndex(list(owned.folders), owned.holders())
    rules = policy.read(sources.policy, students, config)
    if (due := policy.announced_deadline(config)) and due != rules.deadline_of(""):
        warn(f"The policy's deadline applies, but the handout's is {due:%Y-%m-%d %H:%M %Z}.")
    entries = _times(sources, students, rules, warn)
    histories, sharing = _histories(owned, config, rules, entries)
    shared = {f.name for s in sharing.members if (f := owned.folders[s])}
    students = StudentIndex(students.all, owned.holders(), shared)
    items = [*config.rubric, marks.own_op_item(config)]
    marked = marks.read(sources.marks, items, students, warn) if sources.marks else {}
    typed = {s for s, given in entries.items() if not all(e.is_from_site for e in given)}
    if typed and not rules.deadline:
        warn(f"The policy has no deadline, so the times in {sources.times} change no grade.")
    if idle := [s.id for s in owned.folders if s.id in typed and not histories[s].has_work]:
        warn(f"{sources.times} has a time, but no hand-in is stored: {listed(idle)}.")
    strays = list(owned.folders)[len(enrolled) :] if enrolled else []
    unowned = [s for s in strays if histories[s].has_work and s.id not in rules.excused]
    has_unowned_work = _note_doubtful_owners(owned, sharing, unowned, rules, concerns)
    rows = []
    for student, history in histories.items():
        members = sharing.members.get(student, ())
        given = own = marked.get(student.id, marks.Marks())
        if members:
            given = groups.shared_marks(own, [marked[m.id] for m in members if m.id in marked])
        grade = grades.decide(student, history, given, config, rules, has_unowned_work)
        grade.stored, grade.origin = owned.folders[student], owned.origin_of(student)
        if members:
            grade.own_marks, grade.partners = own, tuple(m for m in members if m != student)
            others = " and ".join(partner.name or partner.id for partner in grade.partners)
            grade.cautions[Label.SHARED] = f"It was handed in together with {others}."
        if student in sharing.undecided and not (grade.override or grade.is_excused):
            grade.holds[Label.UNMATCHED] = "Their group handed in different work."
            grade.total = None
        rows.append(grade)
    for grade in rows[len(rows) - len(strays) :]:
        grade.is_on_roster = False
        grade.cautions[Label.NOT_ON_ROSTER] = "No student on the roster has this repository."
    return Gradebook(store.folder, config, rows, concerns, students, rules)


def _times(
    sources: Sources, students: StudentIndex, rules: policy.Policy, warn: Callable[[str], None]
) -> dict[str, list[times.TimeEntry]]:
    """A roster that is a site's export has times too."""
    entries = times.read(sources.times, students, rules, warn) if sources.times else {}
    if sources.roster and times.is_site_export(sources.roster):
        for student, given in times.read(sources.roster, students, rules, warn).items():
            entries[student] = [*entries.get(student, []), *given]
    return entries


def _histories(
    owned: Ownership,
    config: Config,
    rules: policy.Policy,
    entries: dict[str, list[times.TimeEntry]],
) -> tuple[dict[Student, History], Sharing]:
    """Each member of a group has the group's hand-ins, under their own deadline and slip days."""
    histories = {
        student: _history(student, stored, config, rules, entries.get(student.id, []))
        for student, stored in owned.folders.items()
        if student not in owned.joined
    }
    histories = {student: histories.get(student, History()) for student in owned.folders}
    by_id, sharing = {student.id: student for student in owned.folders}, Sharing()
    for group in owned.groups([[by_id[each] for each in ids] for ids in rules.groups]):
        sharing.add(group, owned.folders, histories)
    for student, members in sharing.members.items():
        stored = sharing.borrowed.get(student, owned.folders[student])
        # One time is enough for the hand-in, whichever member it was given for.
        alike = [m for m in members if sharing.borrowed.get(m, owned.folders[m]) == stored]
        given = next((entries[m.id] for m in [student, *alike] if m.id in entries), [])
        if student in sharing.borrowed or (given and student.id not in entries):
            histories[student] = _history(student, stored, config, rules, given)
    for student, history in histories.items():
        listing = next((e for e in entries.get(student.id, []) if e.is_from_site), None)
        if listing and not history.has_work:
            cause = f"{listing.row.path} lists a hand-in that is not stored. Download them again"
            histories[student] = replace(history, fetch_error=cause)
    return histories, sharing


def _history(
    student: Student,
    stored: StudentFolder | None,
    config: Config,
    rules: policy.Policy,
    entries: list[times.TimeEntry],
) -> History:
    if stored is None:
        return History()
    try:
        found = attempts.of_student(student.id, stored, config, rules, entries)
        return History(found, stored.state().fetch_error)
    except DamagedRecord as error:
        return History(damage=str(error))


def _note_doubtful_owners(
    owned: Ownership,
    sharing: Sharing,
    unowned: Sequence[Student],
    rules: policy.Policy,
    concerns: Concerns,
) -> bool:
    """Returns whether a student who seems to have handed in nothing may own a stored hand-in."""
    if unowned:
        titles = [owned.title_of(student) for student in unowned]
        concerns.doubts.append(
            f"Submissions with no student on the roster: {listed(titles)}. Put each folder's "
            "name under its student's `repository`, or under `excused` in the policy if it is "
            "nobody's."
        )
    settled = {each for group in rules.groups for each in group}
    lone = [s for s in owned.under_other_names() if not s.group and s.id not in settled]
    lone = [student for student in lone if student not in sharing.members]
    notes = {
        "Canvas has these under another name, which may be a group's. Give the roster a `group` "
        "column, or list each one's group under `groups` in the policy": [
            owned.title_of(student) for student in lone
        ],
        "Matched to the roster by name alone": [student.id for student in owned.by_name],
        "These groups' members handed in different work, and each has their own grade": [
            " + ".join(student.id for student in group) for group in sharing.divided
        ],
        f"These have over {ownership.MOST_IN_A_GROUP} members, and share no work": owned.sections(),
    }
    concerns.warnings += (f"{note}: {listed(found)}." for note, found in notes.items() if found)
    return bool(unowned or lone)


def mixed_gpus(counts: Counter[str]) -> Iterator[str]:
    if len(counts) > 1:
        models = ", ".join(f"{count} on {model}" for model, count in counts.most_common())
        yield f"The class was timed on different GPUs, so speeds may not compare: {models}."


def listed(names: Sequence[str], most: int = 400) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
