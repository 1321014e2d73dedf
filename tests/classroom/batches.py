"""Builders of submitted files, for the tests of `class grade` and `class marks`."""

import io
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from shakeup.classroom.gradebook.output import GradebookOptions
from shakeup.classroom.grading import grade_submissions
from shakeup.classroom.roster import read_roster
from shakeup.competition.directory import load_directory

CASES = Path(__file__).parents[1] / "cases" / "grading"
PDF = b"%PDF-1.7\n"


def to_bytes(content):
    return content.encode() if isinstance(content, str) else content


def build_zip(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def build_tar(files, compression="gz"):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(to_bytes(content))
            archive.addfile(info, io.BytesIO(to_bytes(content)))
    return stream.getvalue()


def write_tree(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(to_bytes(content))
    return directory


def read_text_table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def get_statuses(result):
    return {outcome.path: outcome.status for outcome in result.files.outcomes}


class GradedClass:
    """A competition scored by AUC, with 80 public and 120 private rows."""

    def __init__(self, directory):
        self.y_true = np.arange(200) % 2
        rows = pd.DataFrame({"id": range(200), "x": 1, "y": self.y_true})
        tables = {
            "train.csv": rows.assign(id=rows["id"] + 200),
            "test.csv": rows[["id", "x"]],
            "sample_submission.csv": rows[["id"]].assign(y=0.5),
            "solution.csv": rows[["id", "y"]].assign(Usage=["Public"] * 80 + ["Private"] * 120),
        }
        self.files = {name: table.to_csv(index=False) for name, table in tables.items()}
        rules = 'format = 1\nid = "id"\ntarget = "y"\ntask = "binary"\nmetric = "auc"\n'
        self.directory = write_tree(directory, self.files | {"competition.toml": rules})
        self.competition = load_directory(directory, 0)

    def predict(self, skill=1, seed=0):
        noise = np.random.default_rng(seed).normal(size=200)
        return 1 / (1 + np.exp(-skill * (self.y_true - 0.5) - noise))

    def to_csv(self, y_proba):
        return "id,y\n" + "".join(f"{index},{value}\n" for index, value in enumerate(y_proba))

    def build_entry(self, skill=1, seed=0):
        return self.to_csv(self.predict(skill, seed))

    def grade(self, directory, files, roster=None, max_points=None, **roster_options):
        """Grade a zip of `files`, and return the result and the sheet."""
        write_tree(directory, {"in.zip": build_zip(files), "roster.csv": roster or ""})
        result = grade_submissions(
            self.competition,
            directory / "in.zip",
            GradebookOptions(directory / "grades.csv", max_points),
            roster and read_roster(directory / "roster.csv", **roster_options),
        )
        return result, read_text_table(directory / "grades.csv")
