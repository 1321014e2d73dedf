"""Outputs change together or not at all, and a user's file is never overwritten."""

import errno
from pathlib import Path

import pandas as pd
import pytest
from fault_injection import FAULTS, assert_all_or_nothing, inject_fault, take_snapshot

from shakeup import filesystem, locking
from shakeup.cli import main
from shakeup.filesystem import FileLockedError, FileWriteError, write_files, write_outputs
from shakeup.teaching.reference import save_settings
from shakeup.workspace import find_workspace


@pytest.fixture
def locked_paths(monkeypatch):
    """A path in this set cannot be renamed or replaced, as on Windows while it is open."""
    paths, original_replace = set(), Path.replace

    def replace(source, destination):
        if paths & {source, destination}:
            raise PermissionError
        return original_replace(source, destination)

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(filesystem, "RETRY_DELAYS", [0])
    return paths


@pytest.mark.parametrize("fault", FAULTS)
def test_outputs_change_together(fault, tmp_path):
    model, previous, table = (tmp_path / name for name in ["m.bin", "m.previous.bin", "s.csv"])
    for content in [b"first", b"second"]:
        write_outputs({model: content, table: content}, {model: previous})
    table.write_bytes(b"edited")
    files = dict.fromkeys([model, table, tmp_path / "new" / "report.html"], b"third")
    result = assert_all_or_nothing(lambda: write_outputs(files, {model: previous}), tmp_path, fault)
    assert result.previous_paths == {model: previous, table: tmp_path / "s.kept-1.csv"}
    assert {name: data for name, data in take_snapshot(tmp_path).items() if "_by_" not in name} == {
        "m.bin": b"third",
        "m.previous.bin": b"second",
        "s.csv": b"third",
        "s.kept-1.csv": b"edited",
        "new/report.html": b"third",
    }


def test_user_file_at_previous_path_is_kept(tmp_path):
    model, previous = tmp_path / "m.bin", tmp_path / "old.bin"
    write_outputs({model: b"first"})
    previous.write_bytes(b"user")
    write_outputs({model: b"second"}, {model: previous})
    assert previous.read_bytes() == b"first"
    assert (tmp_path / "old.kept-1.bin").read_bytes() == b"user"


def test_locked_output_gets_new_name(tmp_path, locked_paths):
    path = tmp_path / "s.csv"
    write_outputs({path: b"old"})
    locked_paths.add(path)
    assert write_outputs({path: b"new"}).paths == {path: tmp_path / "s.new-1.csv"}
    assert (path.read_bytes(), (tmp_path / "s.new-1.csv").read_bytes()) == (b"old", b"new")


def test_locked_file_rolls_back_the_others(tmp_path, locked_paths):
    paths = [tmp_path / "a", tmp_path / "b"]
    write_files(dict.fromkeys(paths, b"old"))
    locked_paths.add(paths[1])
    with pytest.raises(FileLockedError) as caught:
        write_files(dict.fromkeys(paths, b"new"))
    assert caught.value.path == paths[1]
    assert take_snapshot(tmp_path) == {"a": b"old", "b": b"old"}


def test_corrupt_manifest_loses_no_output(tmp_path):
    path = tmp_path / "s.csv"
    write_outputs({path: b"old"})
    (tmp_path / filesystem.MANIFEST_NAME).write_bytes(b"\xff\xfe\x00garbage")
    assert write_outputs({path: b"new"}).previous_paths[path].read_bytes() == b"old"
    assert not filesystem.is_user_file(path)


def test_writability_check_leaves_nothing_behind(tmp_path):
    directory = tmp_path / "a" / "b"
    filesystem.require_writable_directory(directory)
    with inject_fault("full disk", 0), pytest.raises(FileWriteError) as caught:
        filesystem.require_writable_directory(directory)
    assert caught.value.path == directory and not directory.parent.exists()


@pytest.mark.parametrize("command", [["new"], ["class", "new"]])
def test_read_only_directory_fails_before_reading_the_table(command, tmp_path, monkeypatch, capsys):
    def raise_read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "mkdir", raise_read_only)
    output_directory = str(tmp_path / "out")
    assert main([*command, "absent.csv", "--target", "y", "--out", output_directory]) == 2
    assert output_directory in capsys.readouterr().err


@pytest.mark.parametrize("command", [["new"], ["class", "new", "--seed", "1"]])
def test_full_disk_leaves_no_partial_directory(command, tmp_path, capsys):
    table_path, output_directory = tmp_path / "table.csv", tmp_path / "out"
    pd.DataFrame({"x": [0, 1, 2] * 40, "y": [0, 1] * 60}).to_csv(table_path, index=False)
    with inject_fault("full disk", 4):
        exit_code = main([*command, str(table_path), "--target=y", f"--out={output_directory}"])
    assert exit_code == 2 and not output_directory.exists()
    assert str(output_directory) in capsys.readouterr().err


@pytest.mark.parametrize("fault", FAULTS)
def test_unreadable_settings_are_moved_only_with_a_successful_save(fault, workspace):
    save_settings({"forest": {"max_depth": 2}})
    (path,) = workspace.rglob("05_settings*")
    path.write_text("{")
    assert_all_or_nothing(lambda: save_settings({"forest": {"max_depth": 3}}), workspace, fault)


def test_lock_times_out_and_is_released(tmp_path, monkeypatch):
    monkeypatch.setattr(locking, "TIMEOUT_SECONDS", 0)
    for _ in range(2):
        with locking.lock_directory(tmp_path), pytest.raises(FileLockedError):
            locking.lock_directory(tmp_path).__enter__()


def test_workspace_precedence(workspace, tmp_path, monkeypatch):
    (tmp_path / "submissions").mkdir()
    monkeypatch.chdir(workspace)
    assert find_workspace(tmp_path / "default") == workspace
    monkeypatch.delenv("SHAKEUP_HOME")
    assert find_workspace(tmp_path / "default") == tmp_path / "default"
    assert find_workspace() == tmp_path
