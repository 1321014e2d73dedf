"""The class database and the token files, under damage, a full disk and interruption."""

import errno
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from a_class import Term, read_sheet

from shakeup.classroom import commands, tokens
from shakeup.classroom.database import CorruptDatabaseError, StorageError, open_database
from shakeup.classroom.teams import load_teams
from shakeup.filesystem import FileWriteError


@pytest.fixture
def term(tmp_path):
    return Term(tmp_path).open("name\nA\nB")


def execute_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


def overwrite_last_page(path):
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)


DAMAGES = {
    "empty": lambda path: path.write_bytes(b""),
    "text": lambda path: path.write_bytes(b"not a database" * 100),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:10_000]),
    "page": overwrite_last_page,
    "foreign": lambda path: execute_sql(path, "PRAGMA user_version = 0"),
    "table": lambda path: execute_sql(path, "DROP TABLE files"),
}


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_database_is_refused_and_unchanged(damage, term):
    DAMAGES[damage](term.folder / "class.sqlite")
    before = read_files(term.folder)
    with pytest.raises(CorruptDatabaseError):
        open_database(term.folder, create=True)
    assert read_files(term.folder) == before


def test_every_command_refuses_an_empty_database_and_keeps_its_log(term, capsys):
    (term.folder / "class.sqlite").write_bytes(b"")
    (term.folder / "class.sqlite-wal").write_bytes(b"recent entries")
    before = read_files(term.folder)
    roster = ["--roster", term.folder / "roster.csv"]
    for command in [
        *(["serve", *roster], ["teams", *roster], ["teams"], ["rules"], ["reveal", "--yes"]),
        *(["entries", "A"], ["token", "A"], ["rename", "A", "C"], ["remove", "A"], ["export"]),
    ]:
        assert term.command(*command) == 2
        assert "backup" in capsys.readouterr().err
    assert read_files(term.folder) == before
    (term.folder / "class.sqlite").unlink()
    with pytest.raises(CorruptDatabaseError):
        open_database(term.folder, create=True)


def test_invalid_student_row_is_damage(term):
    execute_sql(term.folder / "class.sqlite", "UPDATE people SET person = '{'")
    with pytest.raises(CorruptDatabaseError):
        commands.list_teams(term.folder)


def test_damaged_upload_is_not_scored(term):
    term.send(0)
    content = term.labels(0, 100).encode().hex()
    execute_sql(term.folder / "class.sqlite", f"UPDATE files SET content = x'{content}'")
    (row,) = commands.reveal_ranks(term.folder, confirm=lambda warning: None)
    assert row.private is None


@pytest.mark.parametrize("damage", ["empty", "text"])
def test_running_server_hides_its_paths_when_the_database_is_damaged(damage, term):
    DAMAGES[damage](term.folder / "class.sqlite")
    response = term.send(0)
    assert response.status_code == 503 and "sqlite" not in response.text


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_database_and_tokens_are_private(term):
    for name in ["class.sqlite", "tokens.csv"]:
        assert (term.folder / name).stat().st_mode & 0o777 == 0o600


def raise_disk_full(*arguments):
    raise OSError(errno.ENOSPC, "No space left on device")


def assert_tokens_unchanged(term):
    assert [path.name for path in term.folder.iterdir() if "tokens" in path.name] == ["tokens.csv"]
    assert all(term.state(team)["you"] for team in range(2))


def test_tokens_are_discarded_if_the_database_is_full(term):
    with pytest.raises(StorageError), tokens.token_transaction(term.live.database) as connection:
        tokens.issue_tokens(connection, term.folder, load_teams(connection))
        connection.execute("PRAGMA max_page_count = 1")
        connection.execute("UPDATE settings SET deadline = zeroblob(100000)")
    assert_tokens_unchanged(term)


def test_tokens_are_not_stored_if_their_file_cannot_be_written(term, monkeypatch):
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(FileWriteError):
        commands.replace_token(term.folder, "A")
    assert_tokens_unchanged(term)


def test_next_command_deletes_tokens_of_a_process_killed_before_its_commit(term):
    with pytest.raises(SystemExit), term.live.database.transaction(write=True) as connection:
        tokens.issue_tokens(connection, term.folder, load_teams(connection))
        sys.exit()
    assert commands.list_teams(term.folder).recovered_token_paths == []
    assert_tokens_unchanged(term)


def test_next_command_publishes_stored_tokens_after_a_failed_rename(term, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(FileWriteError):
        patch.setattr(Path, "rename", raise_disk_full)
        commands.replace_token(term.folder, "A")
    (path,) = commands.list_teams(term.folder).recovered_token_paths
    assert term.live.get_state(read_sheet(path)["token"][0])["you"]
