"""Enrolling a roster, and matching a later one to the enrolled students."""

import random
import shutil
import zipfile

import pytest
from a_class import Term, read_sheet
from conftest import CASES

from shakeup.classroom import commands
from shakeup.classroom.database import open_database
from shakeup.classroom.enrollment import UnresolvedStudentsError, enroll_students
from shakeup.classroom.matching import match_students
from shakeup.classroom.roster import Student, read_roster
from shakeup.classroom.roster_matches import InvalidMatchesFileError
from shakeup.classroom.roster_table import RosterError
from shakeup.classroom.teams import AmbiguousTeamError, Team, find_team

STUDENTS = [f"Student {number}" for number in range(1, 7)]
SOLO_TEAMS = {name: [name] for name in STUDENTS}


def read_case(name, file_name="roster.csv"):
    return (CASES / "rosters" / name / file_name).read_text("utf-8")


def parse_roster(directory, text, **options):
    (directory / "later.csv").write_text(text, "utf-8")
    return read_roster(directory / "later.csv", **options)


@pytest.fixture
def enroll(tmp_path):
    def enroll_text(text, **options):
        roster = parse_roster(tmp_path, text, **options)
        return enroll_students(open_database(tmp_path, create=True), roster)

    return enroll_text


@pytest.fixture
def term(tmp_path):
    return Term(tmp_path)


def get_members(directory):
    teams = sorted(commands.list_teams(directory).teams, key=lambda team: team.id)
    return {team.name: [member.name for member in team.members.values()] for team in teams}


def get_names(students):
    return [student.name for student in students]


def write_decisions(directory, decisions):
    path = directory / "roster_matches.csv"
    table = read_sheet(path)
    table.assign(same_as=table["student"].map(decisions)).to_csv(path, index=False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (read_case("no_header"), {"Red Team": [], "Blue Team": [], "Study Group": []}),
        (read_case("group_column"), {"A": STUDENTS[:3], "B": STUDENTS[3:]}),
        (read_case("points_row"), SOLO_TEAMS),
        (read_case("another_language"), SOLO_TEAMS),
        ("Etunimi;Sukunimi;Posti\nStudent;1;s@x.example", {"Student": ["Student"]}),
        ("Class list\n\nName;Email\nA;a@x.example", {"A": ["A"]}),
        (
            "A,a@x.example,Student\nB,b@x.example,Student",
            {"A Student": ["A Student"], "B Student": ["B Student"]},
        ),
        ("student,Team\nA,red\nB,blue\nC,Red", {"red": ["A", "C"], "blue": ["B"]}),
        ("Team\nred\nblue\nRed", {"red": [], "blue": []}),
        ("name,id\nA,17\nA,23", {"A": ["A"], "A (23)": ["A"]}),
        ("name\nA B\nB A", {"A B": ["A B"], "B A": ["B A"]}),
        ("A B,a@x.example,Red\nC D,c@x.example,Red", {"A B": ["A B"], "C D": ["C D"]}),
        (
            "Team,Member 1,Email 1,Member 2,Email 2\nred,A,a@x.example,B,b@x.example\nblue,C,,,",
            {"red": ["A", "B"], "blue": ["C"]},
        ),
        ('name,Groups\nA,"L, x"\nB,"L, x"\nC,"L, y"', {"L, x": ["A", "B"], "L, y": ["C"]}),
    ],
)
def test_enrollment_is_idempotent(text, expected, enroll, tmp_path):
    assert enroll(text).new_teams == list(expected)
    result = enroll(text)
    assert (result.new_teams, result.absent, result.tokens_path) == ([], [], None)
    assert get_members(tmp_path) == expected


def test_corrected_name_keeps_its_token(term, enroll):
    term.open(read_case("exported_again")).send(0)
    result = enroll(read_case("exported_again", "later.csv"))
    assert list(result.renamed_teams.values()) == ["Student One"]
    assert result.new_teams == ["Student 7"]
    assert term.issued["send_to"].tolist() == [f"s{index}@school.example" for index in range(1, 8)]
    assert len(term.state(0)["you"]["entries"]) == 1


def test_id_survives_a_spreadsheet_and_another_export(enroll, tmp_path):
    enroll("name,ID\nA,0017\nB,0023")
    enroll("email,Name,id\nb@x.example,Bee,23\na@x.example,A,17")
    enroll("name,Email address\nAy,A@x.example\nBee,b@x.example")
    assert list(get_members(tmp_path)) == ["Ay", "Bee"]


@pytest.mark.parametrize(
    ("first", "later", "label", "suggestion"),
    [
        ("name\nStudent Ome", "name\nStudent One", "Student One", "Student Ome"),
        ("team\nStudent Ome", "team\nStudent One", "Student One", "Student Ome"),
        ("name\n=One Ome", "name\n=One One", "=One One", "=One Ome"),
        ("name,team\nPupil 1,x", "name,team\nPupil 7,x", "Pupil 7", "Pupil 1"),
        ("name,email,team\nA,a@x,t", "name,email,team\nA,b@x,t", "A (b@x)", "A (a@x)"),
        ("id,name\n1,A", "id,name\n1,Z", "Z (1)", "A (1)"),
        ("name,id,email\nA,17,a@x", "name,id,email\nZ,17,z@x", "Z (z@x)", "A (a@x)"),
        ("name,email\nA,a7@x", "name,login\nZ,a7", "Z (a7)", "A (a7@x)"),
    ],
)
@pytest.mark.parametrize("is_same", [True, False])
def test_possible_match_waits_for_the_teacher(
    first, later, label, suggestion, is_same, enroll, tmp_path
):
    enroll(first)
    before = get_members(tmp_path)
    with pytest.raises(UnresolvedStudentsError) as caught:
        enroll(later)
    (row,) = caught.value.rows
    assert (row.student.label, row.candidates[0].student.label) == (label, suggestion)
    assert get_members(tmp_path) == before

    (listed,) = read_sheet(tmp_path / "roster_matches.csv").itertuples()
    write_decisions(tmp_path, {listed.student: listed.suggestion if is_same else "new"})
    for _ in range(2):
        result = enroll(later)
        assert [student.label for student in result.absent] == ([] if is_same else [suggestion])
        assert not (is_same and result.new_teams)


def test_matches_file_keeps_decisions_and_rejects_invalid_ones(enroll, tmp_path):
    path, later = tmp_path / "roster_matches.csv", "name,email\nA,a2@x\nB,b2@x\nC,c@x"
    enroll("name,email\nA,a@x\nB,b@x\nC,c@x")
    path.write_text("Student;Same_As;my note\nA (a2@x);a@x;asked\n")
    for decision in [None, "nobody", "c@x"]:
        with pytest.raises(UnresolvedStudentsError) as caught:
            enroll(later)
        assert [row.student.name for row in caught.value.rows] == ["B"]
        write_decisions(tmp_path, {"A (a2@x)": "a@x", "B (b2@x)": decision})
    assert read_sheet(path)["my note"].tolist() == ["asked", ""]
    with pytest.raises(UnresolvedStudentsError):
        enroll(later)
    path.write_text("student,same_as\nA (a2@x),a@x\nA (a2@x),new\n")
    with pytest.raises(InvalidMatchesFileError):
        enroll(later)


def test_swapped_ids_are_unresolved_but_row_numbers_are_not_ids(enroll):
    enroll("id,name\n1,A\n2,B")
    result = enroll("id,name\n1,B\n2,A")
    assert not result.renamed_teams and not result.new_teams
    enroll("id,name\n17,A\n23,B", id="none")
    with pytest.raises(UnresolvedStudentsError) as caught:
        enroll("id,name\n17,B\n23,A")
    assert len(caught.value.rows) == 2
    assert not enroll("id,name\n17,B\n23,A", id="name").new_teams


def test_id_none_matches_changed_addresses_by_name(enroll, tmp_path):
    roster = "first name,last name,email\nA,One,a@x.example\nA,Two,b@x.example\nB,Two,c@x.example"
    later = roster.replace("a@", "new@").replace("B,Two", "Quite,Another")
    enroll(roster)
    assert enroll(later.replace("Quite,Another", "B,Two"), id="none").new_teams == []
    assert enroll(later).renamed_teams == {"B Two": "Quite Another"}


def test_placeholder_is_not_an_id(enroll):
    enroll("name,id\nFirst,17\nSecond,n/a")
    assert enroll("name,id\nFirst,17\nOther,n/a").new_teams == ["Other"]


def test_row_never_matches_another_student(tmp_path):
    """Rosters with shared names, in any order, with dropped rows and changed cells."""
    rng = random.Random(0)
    for _ in range(25):
        names = [rng.choice(["A B", "B A", "A Bb", "C D", "E F", "G H"]) for _ in range(8)]
        teams = [
            Team(index, f"t{index}", f"p{index}", False, 0, {index: student})
            for index, name in enumerate(names[:6])
            for student in [Student(name, "", [f"email:s{index}@x"], {"name": name})]
        ]
        indices = rng.sample(range(8), 6)
        addresses = [f"{rng.choice('sssn')}{index}@x" for index in indices]
        rows = [f"{names[i]},{address}" for i, address in zip(indices, addresses, strict=True)]
        match = match_students(parse_roster(tmp_path, "\n".join(["name,email", *rows])), teams)
        unresolved = {row.student.address for row in match.unresolved}
        for index, address, enrollee in zip(indices, addresses, match.enrollees, strict=True):
            if enrollee:
                assert enrollee.member_id == index
            elif index < 6:
                assert address in unresolved


def test_only_teams_without_entries_are_regrouped(term, enroll):
    roster = read_case("group_column")
    term.open(roster).send(0)
    moved = roster.replace("1@school.example,A", "1@school.example,B")
    moved = moved.replace("4@school.example,B", "4@school.example,C")
    result = enroll(moved + "Student 7,s7@school.example,A\n")
    assert get_names(result.not_moved) == ["Student 1"]
    assert [(student.name, team) for student, team in result.joined] == [("Student 7", "A")]
    expected = {"A": [*STUDENTS[:3], "Student 7"], "B": STUDENTS[4:], "C": ["Student 4"]}
    assert get_members(term.folder) == expected
    assert enroll(roster, team="none").deleted_teams == ["B"]
    assert list(get_members(term.folder)) == ["A", "C", "Student 5", "Student 6"]


def test_renamed_group_and_roster_without_groups_keep_tokens(enroll, tmp_path):
    enroll(read_case("group_column"))
    assert enroll(read_case("group_column").replace(",A", ",Alpha")).renamed_teams == {"A": "Alpha"}
    assert not enroll(read_case("points_row")).new_teams
    assert get_members(tmp_path) == {"Alpha": STUDENTS[:3], "B": STUDENTS[3:]}


@pytest.mark.parametrize("placeholder", ["", "-", "TBD", "No group"])
def test_student_without_a_team_among_teams_needs_the_option(placeholder, enroll):
    roster = f"name,team\nA,red\nB,{placeholder}"
    with pytest.raises(RosterError):
        enroll(roster)
    assert enroll(roster, team="team").new_teams == ["red", "B"]


def test_class_of_release_0_2_matches_its_roster(tmp_path, enroll):
    with zipfile.ZipFile(CASES / "release_0_2/class.zip") as archive:
        (tmp_path / "class.sqlite").write_bytes(archive.read("class/class.sqlite"))
        roster = archive.read("roster.csv").decode()
    before = get_members(tmp_path)
    result = enroll(roster)
    assert (result.new_teams, result.absent, result.renamed_teams) == ([], [], {})
    assert get_members(tmp_path) == before


def test_class_of_release_0_1_matches_by_row_or_address(tmp_path, enroll):
    shutil.copy(CASES / "class_1/class.sqlite", tmp_path)
    roster = (CASES / "class_1/roster.csv").read_text().replace("Student 2,", "Student Two,")
    for _ in range(2):
        result = enroll(roster)
        assert (result.new_teams, result.absent, result.team_count) == ([], [], 6)
    assert get_members(tmp_path)["Student 2 s2@school.example A"] == ["Student Two"]
    result = enroll(roster, team="Group")
    assert get_names(result.not_moved) == ["Student 1", "Student Two", "Student 4"]


def test_export_has_a_row_per_student_with_roster_columns_first(term):
    term.open(read_case("group_column")).send(1, 20, 30)
    grades = term.export()
    assert list(grades)[:5] == ["name", "email", "Group", "shakeup_name", "pseudonym"]
    assert grades["name"].tolist() == STUDENTS[3:] + STUDENTS[:3]
    assert grades["private"].tolist() == ["0.9"] * 3 + [""] * 3
    assert set(grades["refused"][3:]) == {"No submission."}
    grades = term.export("--roster", CASES / "rosters/points_row/roster.csv")
    assert list(grades)[:5] == ["Student", "ID", "SIS Login ID", "Section", "name"]
    assert grades["ID"][grades["private"] != ""].tolist() == ["4103", "4104", "4105"]


def test_export_grades_namesakes_only_once_they_are_decided(term):
    term.open("name,email\nA B,one@x.example\nA B,two@x.example").send(1)
    path = term.folder / "other.csv"
    path.write_text('Student,SIS Login ID\n"B, A",two\n"B, A",one\nC,three')
    grades = term.export("--roster", path)
    assert grades["SIS Login ID"][grades["private"] != ""].tolist() == [""]
    write_decisions(term.folder, {"B, A (two)": "two@x.example", "B, A (one)": "one@x.example"})
    grades = term.export("--roster", path)
    assert grades["SIS Login ID"][grades["private"] != ""].tolist() == ["two"]
    page = (term.folder / "grades.html").read_text("utf-8")
    assert "one@x.example" in page and "two@x.example" in page


def test_namesakes_are_distinguished_for_the_teacher_only(term, capsys):
    term.open("name,email\nA,one@x.example\nA,two@x.example\nB,b@x.example").send(1)
    teams = commands.list_teams(term.folder).teams
    with pytest.raises(AmbiguousTeamError) as caught:
        find_team(teams, "A")
    assert len(caught.value.teams) == 2
    for reference in ["two@x.example", "A (two@x.example)", term.issued["pseudonym"][1]]:
        assert find_team(teams, reference).entry_count == 1
    assert find_team(teams, "A (one@x.example)").entry_count == 0
    capsys.readouterr()
    assert term.command("teams") == 0
    output = capsys.readouterr().out
    assert "one@x.example" in output and "two@x.example" in output and "b@x" not in output
    assert "@" not in term.call("GET", "/api/board", 0).text


def test_member_identifies_a_team_but_cannot_remove_it(enroll, tmp_path):
    enroll('name,id,team\n"Première, Élève",0017,red\nB,0023,red')
    for reference in ["eleve premiere", "0017"]:
        assert commands.list_entries(tmp_path, reference).team.name == "red"
    with pytest.raises(commands.PartialTeamError):
        commands.set_removed(tmp_path, "B", None, removed=True)
    commands.rename_team(tmp_path, "B", "blue")
    assert get_members(tmp_path) == {"blue": ["Première, Élève", "B"]}
