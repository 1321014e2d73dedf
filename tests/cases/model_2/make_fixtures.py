"""Write format 2 models that use every kind of predictor, and their predictions. See README.md."""

import json
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd

from shakeup.modelling.blending import blend
from shakeup.own_data import RecipeClassifier, RecipeRegressor, members, planning, recipe
from shakeup.own_data.automl import boosters

DIRECTORY = Path(__file__).parent
SETTINGS = {
    "lightgbm": {},
    "xgboost": {},
    "catboost": {"depth": 3},
    "linear, words": {},
    "network": {"layers": (4,)},
    "kernel": {"landmarks": 5},
    "lightgbm, after a line": {},
    "lightgbm, sloped leaves": {},
    "lightgbm, pairs": {},
}


def make_table(row_count, seed):
    rng = np.random.default_rng(seed)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 20, row_count), "D")
    words = rng.choice(["late", "early", "box", "door", "gate", "wet"], (row_count, 6))
    shops = rng.integers(0, 15, row_count)
    X = pd.DataFrame(
        {
            "km": rng.uniform(1, 9, row_count).round(2),
            "kg": np.where(
                rng.random(row_count) < 0.1, np.nan, rng.normal(size=row_count).round(2)
            ),
            "shop": [f"shop {index}" for index in shops],
            "day": days.strftime("%Y-%m-%d"),
            "comment": [" ".join(row) for row in words],
        }
    )
    return X, X["km"] + shops % 3 + (words == "late").sum(axis=1) + rng.normal(size=row_count)


def main():
    X, y = make_table(150, seed=0)
    make_table(20, seed=1)[0].to_csv(DIRECTORY / "rows.csv", index=False, lineterminator="\n")
    rows = pd.read_csv(DIRECTORY / "rows.csv")
    selected = [
        replace(member, settings=member.settings | SETTINGS[member.name])
        for member in [*members.FIRST_ROUND, *members.SECOND_ROUND]
        if member.name in SETTINGS
    ]
    with (
        joblib.parallel_config(n_jobs=1),
        patch.object(boosters, "MAX_ITERATIONS", 8),
        patch.object(planning, "STACKERS", members.STACKERS[:1]),
        patch.object(recipe, "FEWEST_TO_STACK", 0),
        patch.object(recipe, "usual_folds", lambda row_count: 2),
        patch.object(recipe, "blend", lambda results, weights: blend(results)),  # equal weights
    ):
        regressor = RecipeRegressor(None, members=selected).fit(X, y)
        labels = pd.qcut(y, 3, labels=["low", "middle", "high"])
        classifier = RecipeClassifier(None, "balanced_accuracy", members=selected).fit(X, labels)
    regressor.save_model(DIRECTORY / "regression.shakeup")
    classifier.save_model(DIRECTORY / "multiclass.shakeup")
    expected = {
        "regression": {
            "predict": regressor.predict(rows).tolist(),
            "predict_interval": regressor.predict_interval(rows).tolist(),
        },
        "multiclass": {
            "predict": classifier.predict(rows).tolist(),
            "predict_proba": classifier.predict_proba(rows).tolist(),
        },
    }
    (DIRECTORY / "expected.json").write_text(json.dumps(expected) + "\n")
    (DIRECTORY / ".written_by_shakeup").unlink()


if __name__ == "__main__":
    main()
