"""Reading a roster, and normalizing names."""

import pytest

from shakeup.classroom.names import find_similar_names, normalize_person_name
from shakeup.classroom.roster import read_roster
from shakeup.classroom.roster_table import RosterError


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "roster.csv").write_text(text, "utf-8")
        return read_roster(tmp_path / "roster.csv", **options)

    return read_text


@pytest.mark.parametrize("name", ["Première, Élève", "eleve_premiere", " ÉLÈVE  Premie\u0300re"])
def test_name_ignores_case_accents_punctuation_and_order(name):
    assert normalize_person_name(name) == normalize_person_name("Élève Première")


def test_similar_names_are_suggested_but_not_equal():
    assert normalize_person_name("Student Ome") != normalize_person_name("Student One")
    candidates = ["One, Student", "Other", "Student Middle Ome"]
    assert set(find_similar_names("Student Ome", candidates)) == set(candidates) - {"Other"}


@pytest.mark.parametrize(
    ("text", "option", "options"),
    [
        ("Etunimi,Sukunimi\nA,B\nC,D", "--name", {"name": ["Etunimi"]}),
        ("name,Group\nA,ML\nB,ML", "--team", {"team": "none"}),
        ("name,Group,Project group\nA,1,x\nB,2,x", "--team", {"team": "Project group"}),
        ("name,email\nA,x@x.example\nB,X@x.example", "--id", {"id": "name"}),
        ('name,Groups\nA,"Lab 1, x"\nB,"Lab 1, x, y"', "--team", {"team": "none"}),
    ],
)
def test_ambiguous_roster_names_the_option_that_resolves_it(text, option, options, read):
    with pytest.raises(RosterError) as caught:
        read(text)
    assert caught.value.option == option and option in str(caught.value)
    assert len(read(text, **options).students) == 2


@pytest.mark.parametrize(
    ("text", "skipped_rows"),
    [
        ("name,id\nSum,17\nTotal,", [3]),
        ("name,id\nA,17\nTotal: 1,", [3]),
        ("name,id\nA,17\n-,-", [3]),
        ('Student,ID,Seat\nPoints Possible,,\n"B, A",17,\n"Student, Test",9,', [2, 4]),
    ],
)
def test_metadata_rows_are_skipped_and_reported(text, skipped_rows, read):
    roster = read(text)
    assert len(roster.students) == 1 and roster.skipped_rows == skipped_rows


def test_roster_records_how_it_was_read(read):
    roster = read("Vorname;Nachname;E-Mail-Adresse;Gruppe\nA;B;A@x.example;1\nC;D;c@x.example;2")
    assert roster.name_columns == ["Vorname", "Nachname"]
    assert (roster.id_columns, roster.team_column) == (["E-Mail-Adresse"], "Gruppe")
    assert roster.students[0].label == "A B (a@x.example)"
    assert "E-Mail-Adresse" in roster.description
    roster = read("Red Team\nBlue Team")
    assert roster.teams_only and not roster.has_header
