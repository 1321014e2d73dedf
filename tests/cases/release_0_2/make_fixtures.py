"""Write the archives in this directory with the releases whose formats they hold.

Run it with commit 2bf0ff7 and that commit's pins, never with later code. README.md has the
commands. Archive names given as arguments restrict it to those archives.
"""

import argparse
import gzip
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import zipfile
from contextlib import ExitStack, chdir
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from unittest.mock import patch

import nbformat
import numpy as np
import pandas as pd
from nbclient import NotebookClient

import score
import utils
from shakeup import deals, session
from shakeup.classroom import store
from shakeup.classroom.contest import Contest
from shakeup.classroom.server import create_app
from shakeup.cli import main
from shakeup.competition.final.ledger import Ledger
from shakeup.course.workbook import COURSE, update_workbook
from shakeup.modelling.blending import blend
from shakeup.own_data import kept, members, planning, recipe, solving
from shakeup.own_data.learning import boosters
from shakeup.own_data.learning.model import bags_of
from shakeup.own_data.new_rows import read_new_rows
from shakeup.teaching.progress import exercises_in

OUTPUT_DIRECTORY = Path(__file__).resolve().parent
RELEASE_COMMIT, FORMAT_1_COMMIT = "2bf0ff7", "e194635"
LATER_ROW_COUNT = 24
WORDS = ["parcel", "box", "left", "door", "signed", "driver", "called", "window", "gate", "note"]
SYLLABLES = ["ka", "lo", "mi", "ren", "tu", "vas", "zo", "pel"]


def run_command(*arguments):
    assert main(list(map(str, arguments))) == 0, arguments


def write_json(path, value):
    Path(path).write_text(json.dumps(value, indent=1, allow_nan=False) + "\n", "utf-8")


def serialize_table(table):
    """Return each column as a list, with ISO 8601 dates and None for missing values."""

    def serialize_value(value):
        if pd.isna(value):
            return None
        return value.isoformat() if isinstance(value, pd.Timestamp) else value

    return {name: list(map(serialize_value, column.tolist())) for name, column in table.items()}


# Solved competition directories


def generate_table(row_count, seed):
    """Return features of every column type, and a noisy signal that depends on most of them."""
    rng = np.random.default_rng(seed)
    shop, depot = rng.integers(0, 30, row_count), rng.integers(0, 16, row_count)
    weight, distance = rng.gamma(3, 2, row_count).round(2), rng.uniform(1, 90, row_count).round(1)
    is_fragile, is_urgent = rng.random((2, row_count)) < 0.4
    region = rng.choice(["north", "south", "east", "west"], row_count)
    timestamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(row_count) * 7, "h")
    order_dates = timestamps.normalize() - pd.to_timedelta(rng.integers(1, 40, row_count), "D")
    table = pd.DataFrame(
        {
            "id": [f"P{index:04}" for index in range(row_count)],
            "weight": np.where(rng.random(row_count) < 0.05, np.nan, weight),
            "distance": distance,
            "region": region,
            "fragile": is_fragile,
            "shop": [f"shop-{index:02}" for index in shop],
            "depot": 100 + depot,
            "product": ["".join(rng.choice(SYLLABLES, 3)) for _ in range(row_count)],
            "comment": [
                " ".join([*rng.choice(WORDS, 6), "urgent!" if urgent else "routine."])
                for urgent in is_urgent
            ],
            "ordered": order_dates.strftime("%Y-%m-%d"),
            "sent": timestamps.strftime("%Y-%m-%dT%H:%M+09:00"),
        }
    )
    signal = (
        0.15 * (weight - 6)
        + 0.02 * (distance - 45)
        + 0.6 * (region == "north")
        + 0.6 * is_fragile
        + 0.9 * is_urgent
        + 0.4 * rng.normal(size=30)[shop]
        + 1.2 * (-1) ** depot  # not monotonic, so the release target-encodes this integer column
        + 0.5 * np.sin(timestamps.hour.to_numpy() / 24 * 2 * np.pi)
    )
    return table, signal - signal.mean() + rng.normal(0, 0.5, row_count)


def write_inputs(table, target, **csv_options):
    """Write the last rows to later.csv, with unseen and missing values, and the rest to raw.csv."""
    table[:-LATER_ROW_COUNT].to_csv("raw.csv", index=False, **csv_options)
    later = table[-LATER_ROW_COUNT:].reset_index(drop=True).astype(object)
    later[["id", target]].to_csv("later_true.csv", index=False)
    later = later.drop(columns=target)
    unseen = {"region": "offshore", "shop": "shop-99", "depot": 999, "product": "qqxyw"}
    for name, value in (unseen | {"comment": "wholly unfamiliar vocabulary"}).items():
        if name in later:
            later.loc[:1, name] = value
    for row_index, name in enumerate(later.columns.drop("id"), start=2):
        later.loc[row_index, name] = None
    later.to_csv("later.csv", index=False, **csv_options)


def shrink_member(member):
    sizes = {}
    if "layers" in member.settings:
        sizes["layers"] = (6, 4)[: len(member.settings["layers"])]
    if "reach" in member.settings:
        sizes["landmarks"] = 20
    if "depth" in member.settings:
        sizes["depth"] = 3
    return replace(member, settings=member.settings | sizes)


def solve_with_members(member_names=None):
    """Run `solve` so that every named member (default: all) and stacker gets a nonzero weight."""
    selected = [
        shrink_member(member)
        for member in [*members.FIRST_ROUND, *members.SECOND_ROUND]
        if member_names is None or member.name in member_names
    ]

    def blend_all(results, weights):
        shares = np.arange(len(results)) + 3.0  # unequal, so that a permutation changes the result
        return blend(results, weights=dict(zip(results, shares / shares.sum(), strict=True)))

    overrides = [
        (solving, "FIRST_ROUND", selected),
        (solving, "SECOND_ROUND", []),
        (planning, "STACKERS", list(map(shrink_member, members.STACKERS))),
        (planning, "FRUITLESS_VARIANTS", 0),
        (recipe, "blend", blend_all),
        (recipe, "usual_folds", lambda row_count: 3),
        (recipe, "FEWEST_TO_STACK", 20),
        (boosters, "MOST_ROUNDS", 10),
    ]
    with ExitStack() as stack:
        for override in overrides:
            stack.enter_context(patch.object(*override))
        run_command("solve", "competition", "--minutes", 30)


def list_pickle_globals(model_path):
    names = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    payload = gzip.decompress(model_path.read_bytes().partition(b"\n")[2])
    RecordingUnpickler(io.BytesIO(payload)).load()
    return sorted(names)


def write_expected_results():
    """Store what the release reads, scores and predicts for the solved directory."""
    directory = Path("competition")
    competition, saved_model = session.load(directory), kept.load(directory)
    variants = {"predictions": [], "predictions_reasons": ["--reasons"]}
    if competition.rules.task == "regression":
        variants["predictions_interval"] = ["--interval", 0.9]
    for name, options in variants.items():
        run_command("predict", directory, "later.csv", "--out", f"{name}.csv", *options)
    _, features, _ = read_new_rows(Path("later.csv"), saved_model)
    has_solution = competition.solution is not None
    expected = {
        "rules": asdict(competition.rules),
        "classes": competition.classes,
        "spellings": {name: asdict(value) for name, value in competition.spellings.items()},
        "train": serialize_table(competition.train),
        "test": serialize_table(competition.test),
        "solution": serialize_table(competition.solution) if has_solution else None,
        "scores": score.score(directory / "submission.csv", True) if has_solution else None,
        "later_features": serialize_table(features),
        "later_model_output": saved_model.model(features).values.tolist(),
        "member_count": len({id(bag.fits) for bag in bags_of(saved_model.model)}),
        "pickle_globals": list_pickle_globals(directory / kept.FILE),
    }
    write_json("expected.json", expected)


def create_competition(target, *options):
    options = ["--target", target, "--id", "id", "--seed", 1, *options]
    run_command("new", "raw.csv", "--out", "competition", *options)


def make_binary_groups():
    table, signal = generate_table(424, seed=1)
    table["customer"] = [f"C{index % 90:02}" for index in range(len(table))]
    table["sent"] = table["sent"].where(table.index % 3 > 0, table["sent"].str[:-6] + "-05:00")
    table["outcome"] = np.where(signal > 0.6, "fraud", "not fraud")
    write_inputs(table, "outcome")
    create_competition("outcome", "--metric", "f1", "--group", "customer")
    solve_with_members()
    write_expected_results()


def make_multiclass_host():
    table, signal = generate_table(384, seed=2)
    table = table.drop(columns=["product", "sent"])
    table["weight"] = table["weight"].map("{:.2f} kg".format, "ignore").str.replace(".", ",")
    table["ordered"] = pd.to_datetime(table["ordered"]).dt.strftime("%d.%m.%y")
    table["pickup"] = [f"{1 + index % 11}:{index % 60:02} PM" for index in range(len(table))]
    table["internal"] = np.arange(len(table)) % 7
    table["Status"] = np.array(["C", "CL", "D"])[np.digitize(signal, [-0.8, 0.8])]
    csv_options = {"sep": ";", "decimal": ","}
    test = table[:60].drop(columns=["Status", "depot"])
    test.to_csv("raw_test.csv", index=False, **csv_options)
    sample = test[["id"]].assign(Status_D=0.3, Status_C=0.4, Status_CL=0.3)
    sample.to_csv("raw_sample.csv", index=False)
    write_inputs(table[60:], "Status", **csv_options)
    host_files = ["--test", "raw_test.csv", "--sample", "raw_sample.csv"]
    create_competition("Status", "--metric", "log_loss", "--drop", "internal", *host_files)
    solve_with_members()
    write_expected_results()


def make_regression_time():
    table, signal = generate_table(424, seed=3)
    write_inputs(table.assign(cost=(20 * np.exp(signal / 2)).round(2)), "cost")
    create_competition("cost", "--metric", "rmse", "--time", "sent")
    solve_with_members()
    write_expected_results()


def make_regression_log():
    table, signal = generate_table(264, seed=4)
    table = table.drop(columns=["product", "comment"])
    write_inputs(table.assign(cost=(20 * np.exp(signal / 2)).round(2)), "cost")
    create_competition("cost", "--metric", "rmsle", "--keep", "distance")
    solve_with_members(["lightgbm", "linear", "lightgbm, after a line"])
    write_expected_results()


def make_constant_fold(common_value, rare_values, *options):
    """Only one group has `rare_values`, so one fold's training rows have a constant target."""
    table = generate_table(144, seed=5)[0][["id", "weight", "distance", "region"]]
    table["customer"] = [f"C{index % 8}" for index in range(len(table))]
    table["outcome"] = [
        rare_values[index // 8 % len(rare_values)] if index % 8 == 0 else common_value
        for index in range(len(table))
    ]
    write_inputs(table, "outcome")
    test = table[:12].drop(columns="outcome").assign(id=range(12), customer="C9")
    test.to_csv("raw_test.csv", index=False)
    create_competition("outcome", "--group", "customer", "--test", "raw_test.csv", *options)
    solve_with_members(["lightgbm"])
    write_expected_results()


def make_binary_default():
    table, signal = generate_table(184, seed=6)
    table = table[["id", "weight", "distance", "region", "fragile", "depot"]]
    write_inputs(table.assign(late=(signal > 0).astype(int)), "late")
    create_competition("late", "--metric", "auc")
    run_command("solve", "competition", "--minutes", 0.2)
    write_expected_results()


# Competition directory format 1


def make_format_1_zoned():
    rng = np.random.default_rng(7)
    timestamps = pd.date_range("2024-03-01", periods=600, freq="5h", tz="+09:00")
    temperature = rng.normal(15, 5, len(timestamps)).round(1)
    daily_cycle = 60 * np.sin(timestamps.hour.to_numpy() / 24 * 2 * np.pi)
    table = pd.DataFrame(
        {
            "id": range(len(timestamps)),
            "measured": [timestamp.isoformat() for timestamp in timestamps],
            "temperature": temperature,
            "demand": (200 + daily_cycle + temperature + rng.normal(0, 3, 600)).round(2),
        }
    )
    table[:500].to_csv("raw.csv", index=False)
    table[500:].drop(columns="demand").to_csv("later.csv", index=False)
    table[500:][["id", "demand"]].to_csv("later_true.csv", index=False)
    with tempfile.TemporaryDirectory() as checkout:
        subprocess.run(["git", "clone", "-q", COURSE, checkout], check=True)
        subprocess.run(["git", "-C", checkout, "checkout", "-q", FORMAT_1_COMMIT], check=True)
        command = [sys.executable, "-m", "shakeup", "new", "raw.csv", "--target", "demand"]
        for name, options in {"random_split": [], "time_split": ["--time", "measured"]}.items():
            subprocess.run(
                [*command, "--id", "id", "--seed", "1", "--out", name, *options],
                env=os.environ | {"PYTHONPATH": checkout},
                check=True,
            )


# Class database 2


def make_class():
    directory = Path("class")
    run_command("class", "new", "--out", directory, "--rows", 1000, "--seed", 4)
    team_names = ["Red", "Red", "Grün", "Grün", "Blue", "Gold", "Grey"]
    roster = pd.DataFrame({"name": [f"Student {number}" for number in range(1, 8)]})
    roster["email"] = [f"s{number}@school.example" for number in range(1, 8)]
    roster.assign(team=team_names).to_csv("roster.csv", index=False)
    start = datetime(2027, 1, 4, 9, tzinfo=UTC)

    def run_class_command(action, *arguments):
        run_command("class", action, directory, *arguments)

    def read_tokens(name):
        return pd.read_csv(directory / name).set_index("name")["token"].to_dict()

    def send_request(method, path, team, headers=None, **options):
        headers = {"Authorization": f"Bearer {tokens[team]}", **(headers or {})}
        response = client.open(path, method=method, headers=headers, **options)
        assert response.status_code in (200, 201), response.text
        return response.json

    def get_states():
        return {team: send_request("GET", "/api/board", team) for team in tokens}

    with patch.object(store, "now", return_value=start) as clock:
        run_class_command("teams", "--roster", "roster.csv", "--team", "team")
        run_class_command("rules", "--deadline", "2027-01-08T17:00+09:00", "--daily-limit", 3)
        tokens = read_tokens("tokens.csv")
        revoked_token = tokens["Blue"]
        run_class_command("token", "Blue")
        tokens |= read_tokens("tokens-2.csv")
        competition = session.load(directory)
        client = create_app(Contest(competition, store.open_store(directory))).test_client()
        rng, solution = np.random.default_rng(8), competition.solution
        Path("uploads").mkdir()
        for index, team in enumerate(["Red", "Grün", "Red", "Gold", "Blue", "Grün", "Red", "Blue"]):
            clock.return_value = start + timedelta(hours=5 * index)
            logits = rng.uniform(0.5, 2) * solution["late"] + rng.normal(size=len(solution))
            upload = Path("uploads", f"entry_{index + 1}.csv")
            probabilities = (1 / (1 + np.exp(-logits))).round(4)
            solution[["id"]].assign(late=probabilities).to_csv(upload, index=False)
            send_request("POST", f"/api/entries?file={upload.name}", team, data=upload.read_bytes())
        for team, number in [("Red", 1), ("Red", 3), ("Grün", 2), ("Grün", 1)]:
            send_request("PUT", f"/api/picks/{number}", team, {"Idempotency-Key": f"key-{number}"})
        send_request("DELETE", "/api/picks/1", "Grün")
        run_class_command("remove", "Blue", "--entry", 1)
        run_class_command("remove", "Gold")
        expected = {"now": store.now().isoformat(), "tokens": tokens, "open": get_states()}
        run_class_command("export", "--out", "grades_open.csv")
        shutil.copy(directory / store.FILE, "open.sqlite")
        run_class_command("reveal", "--yes")
        run_class_command("export", "--out", "grades_revealed.csv")
        expected |= {"revealed": get_states(), "revoked_token": revoked_token}
    (directory / store.FILE).replace("revealed.sqlite")
    Path("open.sqlite").replace(directory / store.FILE)
    write_json("expected.json", expected)


# A learner's workspace

EDITED_CELLS = {
    "01": {
        "exercise-01-1": "def accuracy(truth, guesses):\n    return (truth == guesses).mean()\n\n\n"
        'exercise("01.1").check(accuracy)',
        "exercise-01-2": "def high_share(table, column):\n"
        '    return table.groupby(column)["price_tier"].mean()\n\n\n'
        'exercise("01.2").check(high_share)',
        "318b216e": "train = load_train()\ntrain.shape  # edited",
        "challenge": 'X["lot_size"].median()  # challenge attempt',
    },
    "02": {
        "exercise-02-1": "def majority_guess(y_train, X_new):\n"
        "    return [y_train.mode()[0]] * len(X_new)\n\n\n"
        'exercise("02.1").check(majority_guess)',
        "exercise-02-3": "def recalls(confusion):\n"
        "    return confusion.diagonal() / confusion.sum(axis=0)\n\n\n"
        'exercise("02.3").check(recalls)',
    },
    "05": {
        "exercise-05-1": "def best_setting(settings, training, validation):\n"
        "    return settings[validation.mean(axis=1).argmax()]\n\n\n"
        'exercise("05.1").check(best_setting)',
        "88ef90b9": "grids = {\n"
        '    "logistic": {"logisticregression__C": [0.03, 0.3, 3]},\n'
        '    "forest": {"min_samples_leaf": [5], "n_estimators": [20]},\n'
        '    "lightgbm": {"num_leaves": [2, 4], "n_estimators": [30]},\n'
        '    "xgboost": {"max_depth": [2], "n_estimators": [30]},\n'
        '    "catboost": {"depth": [2], "iterations": [30]},\n'
        "}",
    },
}
SAVE_SETTINGS_CELL_ID = "906775e2"


def make_workbook():
    workspace, expected = Path.cwd(), {"notebooks": {}}
    update_workbook(COURSE / "notebooks", workspace / "workbook", workspace)
    for path in sorted(Path("workbook").glob("*.ipynb")):
        if (edits := EDITED_CELLS.get(path.name[:2])) is None:
            path.unlink()
            continue
        notebook = nbformat.read(path, as_version=4)
        for cell in notebook.cells:
            cell.source = edits.get(cell.id, cell.source)
        added_cells = [
            nbformat.v4.new_markdown_cell(f"My note on lesson {path.name[:2]}: café, 東京."),
            nbformat.v4.new_code_cell("len(X), len(X_test)  # added"),
        ]
        cell_ids = [cell.id for cell in notebook.cells]
        index = cell_ids.index(f"exercise-{path.name[:2]}-1") + 1
        notebook.cells[index:index] = added_cells
        client = NotebookClient(notebook, timeout=900, record_timing=False)
        with client.setup_kernel(cwd="workbook"):
            for index, cell in enumerate(notebook.cells):
                client.execute_cell(cell, index)
                if cell.id == SAVE_SETTINGS_CELL_ID:  # the rest of lesson 05 stays unexecuted
                    break
        nbformat.write(notebook, path)
        answers = exercises_in(path.read_bytes())
        expected["notebooks"][path.name] = {
            "answers": {number: asdict(answer) for number, answer in answers.items()},
            "edited_cells": edits,
            "added_cells": [cell.source for cell in added_cells],
        }
    submissions = sorted(Path("submissions").glob("*.csv"))
    with session.playing(session.State(workspace=workspace, seed=7)):
        _, _, _, test = utils.make_xy()
        utils.save_submission(test, np.ones(len(test), dtype=int), "other_seed", 0.25, "seed 7")
    deals.switch(workspace, deals.DEFAULT_SEED)
    submissions.append(Path("submissions/other_deals/7/other_seed.csv"))
    expected["scores"] = {path.as_posix(): score.score(path, True) for path in submissions}
    expected["leaderboard"] = serialize_table(score.leaderboard(True).reset_index())
    write_json("expected.json", expected)


def make_final():
    """Attempt 1 is closed by `debrief`, and attempt 2 is open."""
    expected = {}
    for attempt, entry_count in [(1, 3), (2, 1)]:
        final = utils.use_competition("final", attempt)
        _, _, X_test, test = utils.make_xy()
        paths = []
        for index, name in enumerate(list(X_test.select_dtypes("number"))[:entry_count]):
            probabilities = X_test[name].rank(pct=True).fillna(0.5).round(3)
            cv, note = (0.6 + index / 100, f"rank of {name}") if index != 1 else (None, None)
            paths.append(utils.save_submission(test, probabilities, name, cv, note))
            score.score(paths[-1])
        entry_store = Ledger(Path.cwd(), final)
        entries, is_closed = entry_store.entries(), attempt == 1
        if is_closed:
            score.debrief([entries[0].name, entries[2].name], ["drift"], (0.5, 0.65), attempt=1)
        expected[attempt] = {
            "hand_in": asdict(entry_store.hand_in()) if is_closed else None,
            "entries": [
                {field: getattr(entry, field) for field in ["name", "number", "cv", "note"]}
                | {
                    "submission": path.relative_to(Path.cwd()).as_posix(),
                    "scores": score.score(path, is_closed),
                }
                for entry, path in zip(entries, paths, strict=True)
            ],
        }
    write_json("expected.json", {"attempts": expected})


BUILDERS = {
    "binary_groups": make_binary_groups,
    "binary_default": make_binary_default,
    "multiclass_host": make_multiclass_host,
    "multiclass_constant_fold": partial(
        make_constant_fold, 2, [1, 3], "--task", "multiclass", "--metric", "qwk"
    ),
    "regression_time": make_regression_time,
    "regression_log": make_regression_log,
    "regression_constant_fold": partial(
        make_constant_fold, -1.5, [-4.25, 2.5, 7.75], "--task", "regression", "--metric", "mae"
    ),
    "format_1_zoned": make_format_1_zoned,
    "class": make_class,
    "workbook": make_workbook,
    "final": make_final,
}


def build_archive(name):
    with tempfile.TemporaryDirectory() as temporary_directory, chdir(temporary_directory):
        workspace = Path.cwd()
        with (
            patch.dict(os.environ, SHAKEUP_HOME=str(workspace)),
            patch.object(session, "_notebook", session.State()),
        ):
            BUILDERS[name]()
        shutil.rmtree(".shakeup_cache", ignore_errors=True)
        with zipfile.ZipFile(
            OUTPUT_DIRECTORY / f"{name}.zip", "w", zipfile.ZIP_DEFLATED
        ) as archive:
            for path in sorted(filter(Path.is_file, Path().rglob("*"))):
                archive.write(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="ARCHIVE", default=list(BUILDERS))
    names = parser.parse_args().names
    commit = subprocess.check_output(["git", "-C", COURSE, "rev-parse", "HEAD"], text=True)
    if not commit.startswith(RELEASE_COMMIT):
        parser.error(f"shakeup was imported from commit {commit[:7]}; expected {RELEASE_COMMIT}.")
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # worker processes would not see the patched constants
    for name in names:
        build_archive(name)
