import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

from shakeup.own_data.errors import RowAlignmentError, hard_groups, worst_rows
from utils import cv_score


def test_duplicate_index_gives_the_result_of_a_unique_one():
    table = pd.DataFrame({"x": np.arange(40.0), "y": np.arange(40.0)})
    table.loc[[5, 27], "y"] += [50, 30]
    duplicated = table.set_axis([*range(20)] * 2)
    expected, result = (
        cv_score(LinearRegression(), rows[["x"]], rows["y"], False, metric="rmse", cv=KFold(2))
        for rows in (table, duplicated)
    )
    pd.testing.assert_frame_equal(hard_groups(result), hard_groups(expected))
    rows = worst_rows(result, duplicated, 2)
    assert rows["x"].tolist() == [5, 27] and rows.index.tolist() == [5, 7]
    assert rows.to_numpy().tolist() == worst_rows(expected, table[::-1], 2).to_numpy().tolist()
    with pytest.raises(RowAlignmentError):
        worst_rows(result, duplicated[::-1])
