"""A small class for the tests of `shakeup class`."""

from functools import cache, cached_property

import numpy as np
import pandas as pd

from shakeup.classroom.database import open_database
from shakeup.classroom.live_competition import LiveCompetition
from shakeup.classroom.server import create_app
from shakeup.cli import main
from shakeup.competition.directory import load_directory


def run_class_command(*arguments):
    return main(["class", *map(str, arguments)])


def write_test_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def read_sheet(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@cache
def generate_competition(metric, seed):
    """Return the solution table and the directory's files by name. Callers must not mutate them."""
    rows = pd.DataFrame({"id": range(600), "x": 1})
    rows["y"] = np.random.default_rng(seed).integers(0, 2, 600)
    usage = ["Public"] * 200 + ["Private"] * 300
    solution = rows[100:][["id", "y"]].assign(Usage=usage).reset_index(drop=True)
    task = "regression" if metric == "rmse" else "binary"
    rules = f'format = 1\nid = "id"\ntarget = "y"\ntask = "{task}"\nmetric = "{metric}"\n'
    tables = {"train": rows[:100], "test": rows[100:][["id", "x"]], "solution": solution}
    files = {f"{name}.csv": table.to_csv(index=False) for name, table in tables.items()}
    return solution, files | {"competition.toml": rules}


class SampleClass:
    """A competition with 200 public and 300 private rows, whose target `y` is 0 or 1."""

    def __init__(self, directory, metric="accuracy", seed=0):
        self.directory = directory
        self.solution, files = generate_competition(metric, seed)
        write_test_files(directory, files)

    def run_command(self, name, *arguments):
        return run_class_command(name, self.directory, *arguments)

    def enroll(self, roster, *options):
        write_test_files(self.directory, {"roster.csv": roster})
        return self.run_command("teams", "--roster", self.directory / "roster.csv", *options)

    @property
    def issued_tokens(self):
        files = sorted(self.directory.glob("tokens*.csv"), key=lambda path: (len(path.name), path))
        return pd.concat(map(read_sheet, files), ignore_index=True)

    @cached_property
    def competition(self):
        return load_directory(self.directory, 0)

    def open(self, roster=None):
        assert roster is None or self.enroll(roster) == 0
        self.live = LiveCompetition(self.competition, open_database(self.directory))
        self.app, self.tokens = create_app(self.live), list(self.issued_tokens["token"])
        return self

    def format_submission(self, predictions):
        rows = zip(self.solution["id"].tolist(), np.asarray(predictions).tolist(), strict=True)
        return "id,y\n" + "".join(f"{row_id},{value}\n" for row_id, value in rows)

    def create_labels(self, public_wrong=0, private_wrong=0):
        """The answers, with that many errors in the public and private rows."""
        is_wrong = np.r_[np.arange(200) < public_wrong, np.arange(300) < private_wrong]
        return self.format_submission(self.solution["y"].to_numpy() ^ is_wrong)

    def create_probabilities(self, skill, seed=0):
        noise = np.random.default_rng(seed).normal(size=len(self.solution))
        return 1 / (1 + np.exp(-skill * (self.solution["y"] - 0.5) - noise))

    def send_request(self, method, path, team=None, headers=(), **options):
        token = {} if team is None else {"Authorization": f"Bearer {self.tokens[team]}"}
        client = self.app.test_client()
        return client.open(path, method=method, headers=token | dict(headers), **options)

    def submit_labels(self, team, *error_counts):
        return self.send_request(
            "POST", "/api/entries", team, data=self.create_labels(*error_counts)
        )

    def get_state(self, team=None):
        return self.send_request("GET", "/api/board", team).json

    def get_picks(self, team):
        return [
            entry["number"] for entry in self.get_state(team)["you"]["entries"] if entry["picked"]
        ]

    def get_order(self):
        """The leaderboard, as indices into the list of tokens."""
        pseudonyms = list(self.issued_tokens["pseudonym"])
        return [pseudonyms.index(row["team"]) for row in self.get_state()["teams"]]

    def export_grades(self, *options):
        assert self.run_command("export", "--out", self.directory / "grades.csv", *options) == 0
        return read_sheet(self.directory / "grades.csv")
