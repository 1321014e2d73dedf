"""The estimators give equal predictions for equal values."""

from decimal import Decimal

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import CASES
from sklearn.exceptions import DataConversionWarning

from shakeup.own_data import RecipeRegressor
from shakeup.own_data.members import FIRST_ROUND
from shakeup.refusal import Refusal
from shakeup.tables.schema import SchemaError, SchemaWarning

LINEAR = [member for member in FIRST_ROUND if member.name == "linear"]


def read_case(name):
    X = pd.read_csv(CASES / "schema" / name / "rows.csv")
    return X, X.pop("y")


def fit_regressor(X, y, **parameters):
    with joblib.parallel_config(n_jobs=1):
        return RecipeRegressor(minutes=None, members=LINEAR, **parameters).fit(X, y)


@pytest.fixture(scope="module")
def deliveries():
    X, y = read_case("decimal_objects")
    model = fit_regressor(X, y)
    return X, y, model, model.predict(X)


def test_decimal_objects_are_numbers(deliveries):
    X, y, _, y_pred = deliveries
    X = X.assign(km=X["km"].astype("str").map(Decimal))
    np.testing.assert_array_equal(fit_regressor(X, y).predict(X), y_pred)


def test_letter_case_does_not_change_predictions(deliveries):
    X, _, model, y_pred = deliveries
    np.testing.assert_array_equal(model.predict(X.assign(depot=X["depot"].str.title())), y_pred)


def test_polars_columns_are_found_by_name(deliveries):
    X, _, model, y_pred = deliveries
    np.testing.assert_array_equal(model.predict(pl.from_pandas(X.iloc[:, ::-1])), y_pred)


def test_array_columns_are_found_by_position(deliveries):
    X, _, model, y_pred = deliveries
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(model.predict(X.to_numpy()), y_pred)


@pytest.mark.parametrize("change", [{"depot": "harbour"}, {"km": np.nan}])
def test_unseen_category_or_new_missing_value_is_predicted_with_a_warning(change, deliveries):
    X, _, model, _ = deliveries
    with pytest.warns(SchemaWarning):
        assert np.isfinite(model.predict(X.assign(**change))).all()


def test_unreadable_value_raises(deliveries):
    X, _, model, _ = deliveries
    with pytest.raises(SchemaError) as raised:
        model.predict(X.assign(km="far"))
    assert (raised.value.column, raised.value.value) == ("km", "far")


def test_integer_column_names_are_matched_by_name():
    X, y = read_case("integer_column_names_reordered")
    X.columns = [0, 1, 2]
    model = fit_regressor(X, y)
    np.testing.assert_array_equal(model.predict(X[[1, 0, 2]]), model.predict(X))


def test_group_can_be_column_0():
    X, y = read_case("integer_column_names_reordered")
    X = X[["boxes", "km", "depot"]].set_axis([0, 1, 2], axis=1)
    for train, valid in fit_regressor(X, y, group=0).result_.folds:
        assert set(X[0].iloc[train]).isdisjoint(X[0].iloc[valid])


def test_booleans_with_missing_values_equal_0_and_1():
    X, y = read_case("booleans_with_missing_values")
    model = fit_regressor(X[:200], y[:200])
    later = X[200:].dropna()
    y_pred = model.predict(later.astype({"express": bool}))
    np.testing.assert_array_equal(model.predict(later.astype({"express": int})), y_pred)
    assert np.sqrt(np.mean((y_pred - y[later.index]) ** 2)) < 5


def test_one_column_target_in_another_order_raises():
    X, y = read_case("one_column_target_in_another_order")
    with pytest.raises(Refusal) as series_error:
        fit_regressor(X.sort_values("km"), y)
    with pytest.raises(Refusal) as frame_error, pytest.warns(DataConversionWarning):
        fit_regressor(X.sort_values("km"), y.to_frame())
    assert frame_error.value.args == series_error.value.args
