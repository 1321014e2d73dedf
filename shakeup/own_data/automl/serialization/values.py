"""Format 2's encoding of column values: numbers, text or datetimes."""

from collections.abc import Mapping
from typing import Any

import pandas as pd


def serialize_values(values: pd.Index | pd.Series) -> dict[str, Any]:
    """Return the values as JSON types, with null for a missing value."""
    index = pd.Index(values)
    if isinstance(index, pd.DatetimeIndex):
        index = index.as_unit("us")
    value_type = {"M": "datetime", "f": "number", "i": "number", "u": "number"}.get(
        index.dtype.kind, "text"
    )
    convert: Any = {"datetime": pd.Timestamp.isoformat, "number": float, "text": str}[value_type]
    items = [None if pd.isna(value) else convert(value) for value in index.tolist()]
    return {"type": value_type, "values": items}


def deserialize_values(document: dict[str, Any]) -> pd.Index:
    dtype = {"datetime": "datetime64[us]", "number": float, "text": "str"}[document["type"]]
    return pd.Index(document["values"], dtype=dtype)


def serialize_columns(columns: Mapping[str, pd.Index | pd.Series]) -> list[dict[str, Any]]:
    return [{"column": name, **serialize_values(values)} for name, values in columns.items()]


def deserialize_columns(documents: list[dict[str, Any]]) -> dict[str, pd.Index]:
    return {document["column"]: deserialize_values(document) for document in documents}
