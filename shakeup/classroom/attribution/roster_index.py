"""Exact matching of names, ids and platform senders to a roster."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shakeup.classroom.attribution.path_names import list_name_variants, strip_extensions
from shakeup.classroom.attribution.platforms import Sender
from shakeup.classroom.names import (
    compact_text,
    find_similar_names,
    normalize_person_name,
    split_words,
    strip_accents,
)
from shakeup.classroom.roster import Roster, Student, normalize_id
from shakeup.tables.names import normalize_name

type Owner = int | str  # a student's index in the roster, or a team's name

PLATFORM_ID_COLUMNS = {"Moodle": ("identifier",), "Canvas": ("id", "canvasuserid")}
MIN_DISTINCTIVE_ID_LENGTH = 5  # a shorter id could be a version, a week or a year
MOODLE_REMOVED_CHARACTERS = re.compile(r"""[&<>"`|':\\/]""")


@dataclass(frozen=True)
class Match:
    """The owners of a file or, if it has none, the `reason` and who the `candidates` are."""

    owners: frozenset[Owner] = frozenset()
    candidates: frozenset[Owner] = frozenset()
    reason: str = ""


class RosterIndex:
    """Lookup tables from each exact spelling of a student or team to its `Owner`."""

    def __init__(self, roster: Roster):
        self.roster = roster
        self.team_members: dict[str, list[int]] = defaultdict(list)
        self._owners: dict[tuple[str, str], set[Owner]] = defaultdict(set)  # by key type and key
        for index, student in enumerate(roster.students):
            if student.team:
                self.team_members[student.team].append(index)
                self._add_team(student.team, student.team)
            elif roster.teams_only:
                self._add_team(student.name, index)
            if not roster.teams_only:
                self._add_student(student, index)

    def get_members(self, owner: Owner) -> list[int]:
        """Return the roster indices of a team's members, or of one student."""
        return self.team_members[owner] if isinstance(owner, str) else [owner]

    def get_team(self, owner: Owner) -> str:
        """Return the name of the owner's team, which is empty for a student who has none."""
        return owner if isinstance(owner, str) else self.roster.students[owner].team

    def get_label(self, owner: Owner) -> str:
        """Return text that `find_owners` resolves to `owner`."""
        return owner if isinstance(owner, str) else self.roster.students[owner].label

    def find_owners(self, text: str) -> set[Owner]:
        """Return everybody whose label, id, address, name or team name is `text`."""
        return self._get("label", normalize_name(text)) or (
            self._find_by_id(text) | self._find_by_name(text)
        )

    def suggest_owners(self, texts: Iterable[str]) -> list[Owner]:
        """Return the owners whose name, or address without its domain, resembles one of `texts`."""
        owners_by_name: dict[str, list[Owner]] = defaultdict(list)
        for index, student in enumerate(self.roster.students):
            owners_by_name[student.name].append(student.team if self._is_team(student) else index)
            if student.address:
                owners_by_name[student.address.partition("@")[0]].append(index)
        for team in self.team_members:
            owners_by_name[team].append(team)
        names = (name for text in texts for name in find_similar_names(text, owners_by_name))
        return list(dict.fromkeys(owner for name in names for owner in owners_by_name[name]))

    def match_path(self, parts: Sequence[str], top_depth: int, lesson_number: str = "") -> Match:
        """Match a path that no platform named.

        Parameters
        ----------
        parts
            The path's components. All that identify somebody must agree.
        top_depth
            The index of the last component that may be a short id.
        lesson_number
            The lesson that the file holds, if it is a notebook.
        """
        owner_sets: list[set[Owner]] = []
        for depth, component in enumerate(parts):
            is_top = depth <= top_depth and not owner_sets
            owner_sets += self._match_component(component, is_top, lesson_number)
        if not owner_sets:
            return Match(reason="Its path has no name, id, address or team from the roster.")
        named = set().union(*owner_sets)
        # An owner is consistent with a set that holds it, or that holds the student's team.
        consistent = {
            owner
            for owner in named
            if all(owners & {owner, self.get_team(owner)} for owners in owner_sets)
        }
        return self._require_one(consistent or named)

    def is_known_sender(self, sender: Sender) -> bool:
        """Return whether the roster has the sender's name, or its id in the platform's column."""
        return bool(self._find_by_sender_name(sender) or self._get(sender.platform, sender.id))

    def is_id_confirmed(self, sender: Sender) -> bool:
        """Return whether the sender's name and id are those of one student."""
        return bool(self._find_by_sender_name(sender) & self._get(sender.platform, sender.id))

    def match_sender(self, sender: Sender, has_valid_ids: bool) -> Match:
        """Match a platform's sender. An id never decides alone, since it may be a group's.

        `has_valid_ids` says that the roster's id column is known to be this download's.
        """
        by_name = self._find_by_sender_name(sender)
        by_id = self._get(sender.platform, sender.id)
        teams: set[Owner] = {owner for owner in by_name if isinstance(owner, str)}
        if by_name & by_id:
            return self._require_one(by_name & by_id)
        if sender.platform == "Moodle":
            # With anonymous marking the file name is the worksheet's "Participant 12".
            if anonymous := self._get("Moodle label", compact_text(sender.label)):
                return self._require_one(anonymous)
            if teams or self.roster.teams_only:
                by_id = set()  # the number is the group's
        elif confirmed_teams := teams & set(map(self.get_team, by_id)):
            return self._require_one(confirmed_teams)

        if not by_name:
            return Match(candidates=frozenset(by_id), reason=self._explain_name(sender, by_id))
        if by_id or (has_valid_ids and not teams) or sender.has_namesake:
            reason = f'"{sender.name}" is on the roster, but not with the id {sender.id}.'
            return Match(candidates=frozenset(by_name | by_id), reason=reason)
        return self._require_one(by_name)

    def _explain_name(self, sender: Sender, by_id: set[Owner]) -> str:
        reason = f'{sender.platform} names "{sender.name}", which is not on the roster.'
        if not by_id:
            return reason
        kind = "one member's id" if sender.platform == "Canvas" else "the group's id"
        reason += f" It may be a group's file, which has the group's name and {kind}."
        if not self.team_members:
            reason += " No group column of the roster is in use: give one with --team COL."
        return reason

    def _require_one(self, owners: set[Owner]) -> Match:
        # A team of one, named after its member, is that member.
        students = [[owner] for owner in owners if isinstance(owner, int)]
        owners = {
            owner
            for owner in owners
            if isinstance(owner, int) or self.team_members[owner] not in students
        }
        if len(owners) == 1:
            return Match(owners=frozenset(owners))
        return Match(candidates=frozenset(owners), reason="It fits several students or teams.")

    def _match_component(self, component: str, is_top: bool, lesson: str) -> list[set[Owner]]:
        """Match the whole name, or else each field between underscores or spaced hyphens."""
        stem = strip_extensions(component)
        # A column that counts the roster's rows identifies no file, unless --id selects it.
        allows_short_id = is_top and (self.roster.id_option or not self.roster.ids_are_row_numbers)
        for variant in list_name_variants(component, lesson):
            owners = self._find_by_name(variant)
            if len(variant) >= MIN_DISTINCTIVE_ID_LENGTH or (allows_short_id and variant == stem):
                owners = owners | self._find_by_id(variant)
            if owners:
                return [owners]
        owner_sets = []
        for field in re.split("_| - ", stem):
            # A single word, such as a surname, does not show where a name begins and ends.
            owners = self._find_by_name(field) if len(split_words(field)) > 1 else set()
            if len(field) >= MIN_DISTINCTIVE_ID_LENGTH and re.search(r"[\d@]", field):
                owners = owners | self._find_by_id(field)
            if owners:
                owner_sets.append(owners)
        return owner_sets

    def _find_by_id(self, text: str) -> set[Owner]:
        return self._get("id", normalize_id(text))

    def _find_by_name(self, text: str) -> set[Owner]:
        teams = self._get("team", normalize_name(text)) or self._get(
            "team words", _join_words(text)
        )
        return teams | self._find_students(text)

    def _find_students(self, text: str) -> set[Owner]:
        """Accents distinguish two students only if `text` has some, as they are often dropped."""
        has_accents = strip_accents(text) != text
        return (
            self._get("accented name", " ".join(sorted(split_words(text))) if has_accents else "")
            or self._get("name", normalize_person_name(text))
            or self._get("joined name", _join_words(" ".join(split_words(text))))
        )

    def _find_by_sender_name(self, sender: Sender) -> set[Owner]:
        if sender.platform == "Canvas":
            name = compact_text(sender.name)
            # Older versions of Canvas drop non-ASCII letters, so the id must confirm that spelling.
            by_ascii_name = self._get("ASCII name", name) & self._get("Canvas", sender.id)
            return self._get("compact name", name) | by_ascii_name
        teams = self._get("Moodle team", normalize_name(sender.name))
        return teams | self._find_students(sender.name) or self._get(
            "team and name", compact_text(sender.name)
        )

    def _add_student(self, student: Student, index: int) -> None:
        words = split_words(student.name)
        self._add("accented name", " ".join(sorted(words)), index)
        self._add("name", normalize_person_name(student.name), index)
        for shift in range(len(words)):  # "First Last" and "Last First"
            name = " ".join(words[shift:] + words[:shift])
            self._add("joined name", _join_words(name), index)
            self._add("compact name", compact_text(name), index)
            self._add("ASCII name", compact_text(name.encode("ascii", "ignore").decode()), index)
        if student.team:  # Moodle before 4.1 gives each member a copy, as "Group-Full Name"
            self._add("team and name", compact_text(f"{student.team} {student.name}"), index)
        if student.keys:
            self._add("label", normalize_name(student.label), index)
        for value in student.ids:
            self._add("id", value, index)
        for column, cell in student.cells.items():
            for platform, columns in PLATFORM_ID_COLUMNS.items():
                if compact_text(column) in columns:
                    number = re.search(r"\d+$", normalize_id(cell))
                    self._add(platform, number[0] if number else "", index)
                    self._add(f"{platform} label", compact_text(cell), index)

    def _add_team(self, name: str, owner: Owner) -> None:
        self._add("team", normalize_name(name), owner)
        self._add("team words", _join_words(name), owner)
        self._add("compact name", compact_text(name), owner)
        # Moodle escapes a group's name as HTML, and then removes characters: "&" becomes "amp;".
        for variant in (name, html.escape(name, quote=False)):
            cleaned = MOODLE_REMOVED_CHARACTERS.sub("", variant).replace("_", " ")
            self._add("Moodle team", normalize_name(cleaned), owner)

    def _add(self, key_type: str, key: str, owner: Owner) -> None:
        if key:
            self._owners[key_type, key].add(owner)

    def _get(self, key_type: str, key: str) -> set[Owner]:
        return self._owners.get((key_type, key), set())

    def _is_team(self, student: Student) -> bool:
        return self.roster.teams_only and bool(student.team)


def _join_words(name: str) -> str:
    """Remove case, accents and word separators, except between digits: 'team 1 2' is not 12."""
    text = re.sub(r"(?<=\d)[ _-]+(?=\d)", "/", strip_accents(normalize_name(name)))
    return re.sub("[ _-]", "", text)
