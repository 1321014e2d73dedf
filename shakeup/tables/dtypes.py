"""Reducing any DataFrame's dtypes to numbers, booleans, datetimes, durations and strings."""

from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shakeup.tables.schema_errors import SchemaError


def to_pandas(data: Any) -> pd.DataFrame:
    """Return a pandas DataFrame for one of pandas, polars or pyarrow, with the same types."""
    if not isinstance(data, pd.DataFrame):
        if not hasattr(data, "__arrow_c_stream__") or not hasattr(data, "columns"):
            raise SchemaError(f"Expected a DataFrame, got {type(data).__name__}.")
        table = pa.table(data)
        columns = [_convert_arrow(column) for column in table.columns]
        data = pd.DataFrame(dict(enumerate(columns))).set_axis(table.column_names, axis=1)
    names = data.columns.map(str)
    if not names.is_unique:
        name = names[names.duplicated()][0]
        raise SchemaError(f'The DataFrame has two columns called "{name}".', name)
    return data


def is_categorical(column: pd.Series) -> bool:
    """Return whether the dtype declares the column to be categorical."""
    if isinstance(column.dtype, pd.ArrowDtype):
        return bool(pa.types.is_dictionary(column.dtype.pyarrow_dtype))
    return isinstance(column.dtype, pd.CategoricalDtype)


def normalize_dtype(column: pd.Series) -> pd.Series:
    """Return the same values with a numeric, boolean, datetime, timedelta or str dtype."""
    if isinstance(column.dtype, pd.ArrowDtype):
        column = _convert_arrow(pa.array(column.array)).set_axis(column.index).rename(column.name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype("str" if column.dtype.categories.dtype == "str" else object)
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("str")
    if column.dtype.kind in "biufmM":
        return column

    column = column.astype(object)
    column = column.where(column.notna(), None)
    match pd.api.types.infer_dtype(column):
        case "string" | "empty":
            return column.astype("str")
        case "boolean":
            return column.astype("boolean")
        case "integer" if column.dropna().abs().max() < 2**63:
            return column.astype("Int64")
        case "floating" | "mixed-integer-float" | "decimal":
            return column.astype(float)
        case "timedelta" | "timedelta64":
            return pd.to_timedelta(column)
    inferred = column.infer_objects()
    if inferred.dtype.kind == "M":
        return inferred
    return column.map(_format_value, na_action="ignore").astype("str")


def to_strings(column: pd.Series) -> pd.Series:
    """Write a normalized column as strings. Both 7 and 7.0 become "7"."""
    if column.dtype == "str":
        return column
    codes, values = pd.factorize(column)
    strings = pd.array([*map(_format_value, values.array), None], "str")  # missing has code -1
    return pd.Series(strings[codes], column.index, name=column.name)


def _format_value(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating | Decimal) and float(value).is_integer():
        return str(int(value))
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def _convert_arrow(array: pa.Array | pa.ChunkedArray) -> pd.Series:
    if pa.types.is_dictionary(array.type):
        return pd.Series(array.to_pylist(), dtype=object).astype("category")
    if pa.types.is_string_view(array.type):
        array = array.cast(pa.large_string())
    if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
        return pd.Series(array.to_pylist(), dtype=object)
    return array.to_pandas(date_as_object=False, integer_object_nulls=True)
