"""A teacher's files hold no formulas, and survive a full disk."""

import pandas as pd
import pytest

from shakeup.classroom.database import StorageError, open_database
from shakeup.cli import main


def test_original_ids_are_not_formulas(tmp_path):
    ids = [f"{'=+-@'[index % 4]}SUM(A{index})" for index in range(120)]
    table_path, output_directory = tmp_path / "table.csv", tmp_path / "class"
    pd.DataFrame({"id": ids, "x": [0, 1, 2] * 40, "y": [0, 1] * 60}).to_csv(table_path, index=False)
    options = ["--target=y", "--id=id", "--seed=1", f"--out={output_directory}"]
    assert main(["class", "new", str(table_path), *options]) == 0
    written_ids = pd.read_csv(output_directory / "original_ids.csv")["original"]
    assert sorted(written_ids) == sorted(f"'{original}" for original in ids)


def test_full_database_is_a_clear_error(tmp_path):
    store = open_database(tmp_path, create=True)
    with pytest.raises(StorageError), store.transaction(write=True) as db:
        db.execute("PRAGMA max_page_count = 1")
        db.execute("UPDATE settings SET deadline = zeroblob(100000)")
    with store.transaction() as db:
        assert db.execute("SELECT deadline FROM settings").fetchone()[0] is None
