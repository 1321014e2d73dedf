"""`shakeup class export`: the live competition's gradebook, under real names."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from shakeup.classroom.gradebook.competition_grades import (
    NO_SUBMISSION,
    CompetitionGradesResult,
    Grade,
    write_competition_grades,
)
from shakeup.classroom.gradebook.output import GradebookOptions, open_output
from shakeup.classroom.live_competition import LiveCompetition
from shakeup.classroom.matching import RosterMatch, UnresolvedRow, match_students
from shakeup.classroom.ranking import ScoredSubmission, rank_submissions
from shakeup.classroom.roster import Roster, Student, find_shared_names
from shakeup.classroom.roster_matches import read_overrides, record_unresolved_rows
from shakeup.classroom.teams import Team, build_display_names, deserialize_student, load_teams
from shakeup.tables.names import normalize_name

NOT_ENROLLED = "Not found in the class."
UNRESOLVED = "Might be an enrolled student. Decide that in roster_matches.csv."


@dataclass(frozen=True)
class ExportResult:
    """What `export_grades` wrote.

    Attributes
    ----------
    unmatched_teams
        Teams that have entries, and no student on the roster.
    unenrolled_students
        Students on the roster who are not in the class.
    unresolved_rows
        Those of them who might be enrolled. They are listed in the file `matches_path`.
    is_open
        Whether the competition still takes entries, so that the grades can change.
    """

    grades: CompetitionGradesResult
    unmatched_teams: list[str]
    unenrolled_students: list[str]
    unresolved_rows: list[UnresolvedRow]
    matches_path: Path | None
    is_open: bool


def export_grades(
    live: LiveCompetition, options: GradebookOptions, roster: Roster | None = None
) -> ExportResult:
    """Write the gradebook of a live competition, without changing the class.

    Parameters
    ----------
    live
        The live competition.
    options
        Where to write, and the maximum points.
    roster
        Gives the sheet's rows and first columns, in place of the enrolled students. Every team is
        still ranked, so a student's points do not depend on who else the roster lists.
    """
    competition = live.competition
    output = open_output(options, competition)
    with live.database.transaction() as connection:
        teams = load_teams(connection)
        results = live.compute_results(connection)
        newest_row = connection.execute(
            "SELECT person FROM people ORDER BY revision DESC"
        ).fetchone()

    students: dict[Team | None, list[Student]]
    roster_columns = []
    unresolved_rows = []
    directory = live.database.path.parent
    if roster:
        match = match_students(roster, teams, read_overrides(directory))
        students = _group_students_by_team(roster, teams, match)
        unresolved_rows = match.unresolved
    else:
        students = {team: list(team.members.values()) for team in teams}
        roster_columns = list(deserialize_student(newest_row[0]).cells) if newest_row else []
    titles = build_display_names(teams)
    grades = {
        team.id: Grade(
            titles[team],
            students[team],
            {"name": team.name, "pseudonym": team.pseudonym, "refused": _explain_no_score(team)},
        )
        for team in teams
        if students[team] or team.entry_count or not (roster or team.removed)
    }

    scored = []
    for result in results:
        if isinstance(result.final, ScoredSubmission):
            # The public score is the team's best, which may be that of another entry.
            scored.append((result, replace(result.final, public=result.public)))
        else:
            grades[result.team_id].cells["refused"] = " ".join(str(result.final).split())
    standings = rank_submissions(
        [submission for _, submission in scored],
        competition.metric,
        public_ranks=[result.public_rank for result, _ in scored],
        private_ranks=range(1, len(scored) + 1),
    )
    for (result, _), standing in zip(scored, standings, strict=True):
        grades[result.team_id].standing = standing
        grades[result.team_id].cells["refused"] = None

    shared_names = find_shared_names(roster.students if roster else [])
    unresolved_labels = {row.student.label for row in unresolved_rows}
    unenrolled = [
        Grade(
            student.get_display_name(shared_names),
            [student],
            {"refused": UNRESOLVED if student.label in unresolved_labels else NOT_ENROLLED},
        )
        for student in students.get(None, [])
    ]
    written = write_competition_grades(
        output,
        competition,
        [*grades.values(), *unenrolled],
        submission_digests=[
            f"team {result.team_id} {submission.public} {submission.fingerprint.digest}"
            for result, submission in scored
        ],
        roster_columns=roster_columns,
    )
    return ExportResult(
        written,
        unmatched_teams=[grade.title for grade in grades.values() if roster and not grade.students],
        unenrolled_students=[grade.title for grade in unenrolled],
        unresolved_rows=unresolved_rows,
        matches_path=record_unresolved_rows(directory, unresolved_rows)
        if unresolved_rows
        else None,
        is_open=live.get_state()["stage"] == "open",
    )


def _group_students_by_team(
    roster: Roster, teams: list[Team], match: RosterMatch
) -> dict[Team | None, list[Student]]:
    """The key None holds the students who are in no team."""
    teams_by_name = {normalize_name(team.name): team for team in teams}
    students: dict[Team | None, list[Student]] = defaultdict(list)
    unresolved_labels = {row.student.label for row in match.unresolved}
    for student, enrollee in zip(roster.students, match.enrollees, strict=True):
        if enrollee:
            students[enrollee.team].append(student)
        elif student.label in unresolved_labels:
            students[None].append(student)
        else:
            students[teams_by_name.get(normalize_name(student.team))].append(student)
    return students


def _explain_no_score(team: Team) -> str:
    if team.removed:
        return "The team was removed."
    return "Its entries were removed." if team.entry_count else NO_SUBMISSION
