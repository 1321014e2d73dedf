"""Matching of text cells to known ids and labels."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc

from shakeup.tables.names import normalize_name

NUMBER_PATTERN = re.compile(r"[-+]?\d+([.,]\d*)?(e[-+]?\d{1,2})?")
BOOLEAN_DIGITS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def match_values(cells: pd.Series, known_values: Sequence[Any] | pd.Series) -> NDArray[np.intp]:
    """Return the index of each of `cells` in `known_values`, or -1.

    An exact match takes precedence. Otherwise 7, 007 and 7.0 are equal, as are Late and late, or
    True and 1, provided that only one known value matches.
    """
    if isinstance(known_values, pd.Series) and known_values.dtype == "str":
        known_texts = pa.array(known_values.array, pa.large_string())
    else:
        known_texts = pa.array(list(map(str, known_values)), pa.large_string())
    texts = pa.array(cells.array, pa.large_string())
    if type(texts) is type(known_texts) and texts.equals(known_texts):
        return np.arange(len(known_texts))
    indices = np.array(pc.index_in(texts, known_texts).fill_null(-1), dtype=np.intp)
    if (is_unmatched := indices < 0).any():
        keys = _compute_keys(pd.Series(known_texts, dtype="str"))
        index_by_key = pd.Series(range(len(keys)), index=keys)[~keys.duplicated(keep=False).values]
        unmatched_keys = _compute_keys(cells[is_unmatched])
        indices[is_unmatched] = index_by_key.reindex(unmatched_keys).fillna(-1).astype(int)
    return indices


def normalize_number(text: str) -> str:
    """Apply `normalize_name`, and write a number without an exponent or padding zeros."""
    text = normalize_name(text)
    if not NUMBER_PATTERN.fullmatch(text):
        return text
    digits = f"{Decimal(text.replace(',', '.')):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _compute_keys(texts: pd.Series) -> pd.Series:
    if texts.str.fullmatch(r"[0-9]+").all():  # the usual case, vectorized
        return texts.str.lstrip("0").replace("", "0")
    keys = {text: normalize_number(text) for text in texts.unique()}
    return texts.map({text: BOOLEAN_DIGITS.get(key, key) for text, key in keys.items()})
