"""Matching a roster's rows to the students who are already enrolled. Nothing is written here.

A row matches by an id or address, or by an equal normalized name where no id contradicts it, and
only if the match is one to one. A row that might be an enrolled student for any other reason is
unresolved until the teacher decides.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from shakeup.classroom.names import find_similar_names, normalize_person_name
from shakeup.classroom.roster import (
    NO_COLUMN,
    Roster,
    Student,
    build_id_key,
    get_id_type,
    normalize_id,
)
from shakeup.classroom.teams import Team, is_student_reference
from shakeup.tables.names import normalize_name

NEW_STUDENT = "new"  # the override for a row that is none of the enrolled students

type KeyFunction = Callable[[Student], Iterable[Hashable]]


@dataclass(frozen=True)
class Enrollee:
    """A member of a team or, if `member_id` is None, a team that is known only by its name."""

    team: Team
    member_id: int | None = None

    @cached_property
    def student(self) -> Student:
        """The stored row. For a team, it has only the team's name."""
        if self.member_id is None:
            return Student(self.team.name, "", [], {})
        return self.team.members[self.member_id]


@dataclass(frozen=True)
class UnresolvedRow:
    """A row that might be one of `candidates`, which are only suggestions."""

    student: Student
    candidates: list[Enrollee]
    reason: str


@dataclass(frozen=True)
class RosterMatch:
    """The result of `match_students`.

    Attributes
    ----------
    enrollees
        One for each of `roster.students`, or None if that row is new or unresolved.
    absent
        Those whom no row matches.
    """

    enrollees: list[Enrollee | None]
    unresolved: list[UnresolvedRow]
    absent: list[Enrollee]


def match_students(
    roster: Roster, teams: Sequence[Team], overrides: Mapping[str, str] | None = None
) -> RosterMatch:
    """Find each row of `roster` among the members of `teams`.

    Parameters
    ----------
    roster
        A later roster.
    teams
        All of the class's teams.
    overrides
        The teacher's decisions about rows that match nobody. A key is a row's `Student.label`. A
        value is an enrolled student's name, label or id, a team's name or pseudonym, or "new".
    """
    matcher = _Matcher(roster, teams)
    if roster.teams_only:
        matcher.match_unique(lambda student: [normalize_name(student.name)])
    else:
        matcher.match_unique(lambda student: [student.row_text])
        matcher.match_ids()
        matcher.match_names()
        matcher.match_version_1_teams()
    matcher.apply_overrides(overrides or {})
    return RosterMatch(
        enrollees=[matcher.matches.get(index) for index in range(len(roster.students))],
        unresolved=matcher.list_unresolved_rows(),
        absent=matcher.list_unmatched_enrollees(),
    )


class _Matcher:
    """The state of `match_students`. Rows are identified by their index in the roster."""

    def __init__(self, roster: Roster, teams: Sequence[Team]):
        self.roster = roster
        self.team_names = {normalize_name(team.name) for team in teams}
        self.matches: dict[int, Enrollee] = {}
        self.conflicts: dict[int, UnresolvedRow] = {}
        self.confirmed_new: set[int] = set()
        if roster.teams_only:
            self.enrollees = [Enrollee(team) for team in teams]
            return
        self.enrollees = [Enrollee(team, member) for team in teams for member in team.members]
        # Rows join a team that the roster names, so it is not itself one of the students.
        listed_teams = {normalize_name(student.team) for student in roster.students}
        self.enrollees += [
            Enrollee(team)
            for team in teams
            if not team.members and normalize_name(team.name) not in listed_teams
        ]

    def list_unmatched_enrollees(self) -> list[Enrollee]:
        matched = set(self.matches.values())
        return [enrollee for enrollee in self.enrollees if enrollee not in matched]

    def list_undecided_rows(self) -> list[tuple[int, Student]]:
        decided = {*self.matches, *self.conflicts, *self.confirmed_new}
        return [row for row in enumerate(self.roster.students) if row[0] not in decided]

    def get_row_keys(self, student: Student) -> set[str]:
        """Return the ids of a row that can be trusted to stay with a student."""
        column = self.roster.id_option
        if column == NO_COLUMN or self.roster.ids_are_row_numbers:
            return set()
        if column:
            return {build_id_key(column, student.cells[column])}.intersection(student.keys)
        return set(student.keys)

    def get_stored_keys(self, student: Student) -> set[str]:
        """Include the column of --id, which may not have been an id when the row was stored."""
        column = self.roster.id_option
        if column and student.cells.get(column):
            return {*student.keys, build_id_key(column, student.cells[column])}
        return set(student.keys)

    def has_different_id(self, student: Student, enrollee: Enrollee) -> bool:
        """Return whether both have ids of some type, and share none of that type."""
        row_keys = self.get_row_keys(student)
        stored_keys = self.get_stored_keys(enrollee.student)
        common_types = set(map(get_id_type, row_keys)) & set(map(get_id_type, stored_keys))
        return bool(common_types - set(map(get_id_type, row_keys & stored_keys)))

    def match_unique(
        self,
        get_keys: KeyFunction,
        get_stored_keys: KeyFunction | None = None,
        accept: Callable[[Student, Enrollee], bool] = lambda student, enrollee: True,
    ) -> None:
        """Match a row and an enrollee who share a key with each other and with nobody else."""
        by_key = _build_index(self.list_unmatched_enrollees(), get_stored_keys or get_keys)
        candidates = {
            index: {
                enrollee
                for key in get_keys(student)
                for enrollee in by_key[key]
                if accept(student, enrollee)
            }
            for index, student in self.list_undecided_rows()
        }
        row_counts = Counter(enrollee for found in candidates.values() for enrollee in found)
        for index, found in candidates.items():
            if [row_counts[enrollee] for enrollee in found] == [1]:
                self.matches[index] = found.pop()

    def match_ids(self) -> None:
        """Match by id. A row whose id and other cells indicate different students is a conflict."""
        by_key = _build_index(self.enrollees, self.get_stored_keys)
        self.match_unique(
            self.get_row_keys,
            self.get_stored_keys,
            lambda student, enrollee: _get_name_key(student) == _get_name_key(enrollee.student),
        )
        # The remaining rows have a changed name, so nothing else may contradict their id.
        by_name = _build_index(
            self.list_unmatched_enrollees(), lambda student: [_get_name_key(student)]
        )
        holders = {
            index: list(
                dict.fromkeys(other for key in self.get_row_keys(student) for other in by_key[key])
            )
            for index, student in self.list_undecided_rows()
        }
        self.match_unique(
            self.get_row_keys,
            self.get_stored_keys,
            lambda student, enrollee: (
                not self.has_different_id(student, enrollee)
                and all(by_key[key] in ([], [enrollee]) for key in self.get_row_keys(student))
                and not by_name[_get_name_key(student)]
            ),
        )
        for index, student in self.list_undecided_rows():
            if holders[index]:
                self.conflicts[index] = UnresolvedRow(
                    student,
                    list(dict.fromkeys([*by_name[_get_name_key(student)], *holders[index]])),
                    "its ids and its name do not all belong to one student",
                )

    def match_names(self) -> None:
        def accept(student: Student, enrollee: Enrollee) -> bool:
            return not self.has_different_id(student, enrollee)

        if not self.roster.ids_are_row_numbers:
            # An equal id under another column name distinguishes students who share a name.
            self.match_unique(
                lambda student: [(_get_name_key(student), value) for value in student.ids],
                accept=accept,
            )
        self.match_unique(lambda student: [_get_name_key(student)], accept=accept)

    def match_version_1_teams(self) -> None:
        """Schema version 1 stored no members, and named a team by its whole row."""

        def get_stored_keys(student: Student) -> list[str]:
            if student.cells:
                return []
            return [normalize_name(student.name), *map(normalize_id, student.name.split())]

        def accept(student: Student, enrollee: Enrollee) -> bool:
            # A number may be another cell, such as a year, so it needs the name beside it.
            stored_words = _get_name_key(enrollee.student).split()
            has_name = set(_get_name_key(student).split()).issubset(stored_words)
            return has_name or student.address in get_stored_keys(enrollee.student)

        self.match_unique(lambda student: [normalize_name(student.row_text)], get_stored_keys)
        self.match_unique(
            lambda student: student.ids if self.get_row_keys(student) else [],
            get_stored_keys,
            accept,
        )

    def apply_overrides(self, overrides: Mapping[str, str]) -> None:
        decisions = {normalize_name(label): value for label, value in overrides.items()}
        for index, student in enumerate(self.roster.students):
            decision = decisions.get(normalize_name(student.label))
            if index in self.matches or not decision:
                continue
            self.conflicts.pop(index, None)
            if normalize_name(decision) == NEW_STUDENT:
                self.confirmed_new.add(index)
                continue
            found = [
                enrollee
                for enrollee in self.enrollees
                if is_student_reference(decision, enrollee.student)
                or enrollee.team.has_name(decision)
            ]
            if len(found) != 1:
                reason = f'"{decision}" identifies {len(found)} enrolled students, instead of one'
            elif found[0] in self.matches.values() and not self.is_shared_team(student, found[0]):
                reason = f'"{decision}" is already matched to another row'
            else:
                self.matches[index] = found[0]
                continue
            self.conflicts[index] = UnresolvedRow(student, found, reason)

    def is_shared_team(self, student: Student, enrollee: Enrollee) -> bool:
        """Return whether several rows may match `enrollee`, as the members of one team."""
        return enrollee.member_id is None and bool(student.team) and not self.roster.teams_only

    def list_unresolved_rows(self) -> list[UnresolvedRow]:
        unmatched = self.list_unmatched_enrollees()
        unresolved = dict(self.conflicts)
        for index, student in self.list_undecided_rows():
            if row := self.suggest_candidates(student, unmatched):
                unresolved[index] = row
        return [unresolved[index] for index in sorted(unresolved)]

    def suggest_candidates(
        self, student: Student, enrollees: list[Enrollee]
    ) -> UnresolvedRow | None:
        logins = set() if self.roster.id_option == NO_COLUMN else _get_logins(student)
        comparable = [other for other in enrollees if not self.has_different_id(student, other)]
        same_name = [
            other for other in enrollees if _get_name_key(other.student) == _get_name_key(student)
        ]
        same_login = [other for other in comparable if logins & _get_logins(other.student)]
        if same_name:
            same_name.sort(key=lambda enrollee: enrollee not in same_login)
            return UnresolvedRow(student, same_name, "the name is the same, but no id confirms it")
        if same_login:
            return UnresolvedRow(student, same_login, "an id is similar, but the name differs")

        similar = _find_similar(student.name, comparable)
        if normalize_name(student.team) not in self.team_names:
            memberless = [enrollee for enrollee in enrollees if enrollee.member_id is None]
            similar += _find_similar(student.team, memberless)
            similar += _find_similar(student.row_text, memberless)
        if similar:
            return UnresolvedRow(student, list(dict.fromkeys(similar)), "the name is similar")
        return None


def _get_name_key(student: Student) -> str:
    return normalize_person_name(student.name)


def _get_logins(student: Student) -> set[str]:
    """Return the ids, and the local part of each address."""
    return {value.partition("@")[0] for value in student.ids}


def _find_similar(name: str, enrollees: list[Enrollee]) -> list[Enrollee]:
    by_name = _build_index(enrollees, lambda student: [student.name])
    return [enrollee for match in find_similar_names(name, by_name) for enrollee in by_name[match]]


def _build_index[Key: Hashable](
    enrollees: Iterable[Enrollee], get_keys: Callable[[Student], Iterable[Key]]
) -> defaultdict[Key, list[Enrollee]]:
    index: defaultdict[Key, list[Enrollee]] = defaultdict(list)
    for enrollee in enrollees:
        for key in set(get_keys(enrollee.student)):
            index[key].append(enrollee)
    return index
