"""Reads a format 1 pickle as data, without importing or calling anything that it names.

Each allowed global is replaced by a subclass of `Record`, which only stores its arguments. The
`to_*` functions then rebuild arrays and tables from the recorded bytes.
"""

import io
import pickle
import re
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from shakeup.arrays import Array
from shakeup.own_data.automl.serialization.errors import UnsafeModelError

# Release 0.2 accepts a range of library versions, which keep some globals in different modules.
ALLOWED_GLOBALS = {
    "builtins": "slice range bytearray",
    "collections": "OrderedDict defaultdict",
    "functools": "partial",
    "catboost.core": "CatBoost",
    "lightgbm.basic": "Booster",
    "xgboost.core": "Booster",
    "numpy": "dtype float32 ndarray",
    "numpy._core.multiarray": "_reconstruct scalar",
    "numpy._core.numeric": "_frombuffer",
    "numpy.core.multiarray": "_reconstruct scalar",
    "numpy.core.numeric": "_frombuffer",
    "pandas": "DataFrame DatetimeIndex Index RangeIndex Series StringDtype",
    "pandas._libs.arrays": "__pyx_unpickle_NDArrayBacked",
    "pandas._libs.internals": "_unpickle_block",
    "pandas._libs.tslibs.nattype": "_nat_unpickle",
    "pandas._libs.tslibs.timestamps": "_unpickle_timestamp",
    "pandas.arrays": "ArrowStringArray DatetimeArray",
    "pandas.core.indexes.base": "_new_Index",
    "pandas.core.indexes.datetimes": "_new_DatetimeIndex",
    "pandas.core.internals.managers": "BlockManager SingleBlockManager",
    "pyarrow.lib": "_restore_array chunked_array py_buffer type_for_alias",
    "sklearn.feature_extraction.text": "TfidfTransformer TfidfVectorizer",
    "shakeup.competition.competition": "Competition Rules",
    "shakeup.competition.metrics": "get_metric",
    "shakeup.own_data.intervals": "Intervals",
    "shakeup.own_data.kept": "Kept",
    "shakeup.own_data.learning.boosters": "_ask_catboost _ask_lightgbm _ask_xgboost",
    "shakeup.own_data.learning.deciding": "Decision",
    "shakeup.own_data.learning.features": "Encoder",
    "shakeup.own_data.learning.fitting": "Fit Scale _always",
    "shakeup.own_data.learning.hints": "Hints",
    "shakeup.own_data.learning.model": "Bag Inputs Model Opinions",
    "shakeup.own_data.learning.pairs": "_after _widened",
    "shakeup.own_data.learning.smooth_models": "_by_likeness _forward _sum",
    "shakeup.own_data.learning.text": "Text",
    "shakeup.own_data.learning.views": "Scaler",
    "shakeup.reading.spelling": "Spelling",
}
TIMESTAMP_UNITS = {7: "s", 8: "ms", 9: "us", 10: "ns"}  # NumPy's codes


class Record:
    """What a pickle passed to the global `name`: call arguments, and then any state."""

    name: ClassVar[str]
    args: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *args: Any) -> "Record":
        record = super().__new__(cls)
        record.args = args
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        """Discard an item of an OrderedDict or defaultdict. They hold only training logs."""


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[Record]:
        if name not in ALLOWED_GLOBALS.get(module, "").split():
            qualified_name = f"{module}.{name}"[:100]
            raise UnsafeModelError(
                f"it names {qualified_name!r}, which no Shakeup model does. Nothing in it was run"
            )
        return type(name, (Record,), {"name": name})


def load_records(content: bytes) -> Any:
    """Return the pickle's object graph, made of `Record`s and built-in containers."""
    return _InertUnpickler(io.BytesIO(content)).load()


def to_array(record: Any) -> Array:
    """Rebuild a NumPy array or scalar, a pandas datetime array, or a plain number."""
    if not isinstance(record, Record):
        return np.asarray(record, dtype=float)
    order: Literal["C", "F"]
    match record.name:
        case "scalar":
            dtype, content = record.args
            shape, order = (), "C"
        case "_frombuffer":
            content, dtype, shape, order = record.args
        case "_reconstruct":
            _, shape, dtype, is_fortran, content = record.state
            order = "F" if is_fortran else "C"
        case "__pyx_unpickle_NDArrayBacked":
            return to_array(record.state[1])
        case _:
            raise ValueError(f"expected an array, got {record.name}")
    if dtype.args[0] == "O8":
        items = [to_scalar(item) for item in content]
        return np.array(items, dtype=object).reshape(shape)
    return np.frombuffer(content, _to_dtype(dtype)).reshape(shape, order=order).copy(order="K")


def to_scalar(record: Any) -> Any:
    """Rebuild a number, text, timestamp or missing value."""
    if not isinstance(record, Record):
        return record
    if record.name == "_nat_unpickle":
        return pd.NaT
    if record.name == "_unpickle_timestamp":
        return pd.Timestamp(record.args[0], unit=TIMESTAMP_UNITS[record.args[3]])
    return to_array(record).item()


def to_index(record: Record) -> pd.Index:
    """Rebuild the values of a pandas Index or Series."""
    if record.name == "Series":
        return _to_column(record.state["_mgr"].state[1][0])
    arguments = record.args[1]
    if "data" not in arguments:
        return pd.RangeIndex(arguments["start"], arguments["stop"], arguments["step"])
    return _to_column(arguments["data"])


def to_frame(record: Record) -> pd.DataFrame:
    """Rebuild a DataFrame, with a default index."""
    blocks, (names, _) = record.state["_mgr"].args
    names = to_index(names)
    columns: dict[Any, Any] = {}
    for block in blocks:
        values, placement, _ = block.args
        is_slice = placement.name == "slice"
        block_names = names[slice(*placement.args) if is_slice else to_array(placement)]
        is_text = values.name == "ArrowStringArray"
        arrays = [_to_column(values)] if is_text else to_array(values)
        columns.update(zip(block_names, arrays, strict=True))
    return pd.DataFrame({name: columns[name] for name in names})


def _to_dtype(record: Record) -> np.dtype:
    code, byte_order = record.args[0], record.state[1]
    if code == "M8":
        code += f"[{record.state[8][1][0].decode()}]"
    if not re.fullmatch(r"[<>|]([biuf][1248]|M8\[(s|ms|us|ns)\])", byte_order + code):
        raise ValueError(f"unexpected dtype {code!r}")
    return np.dtype(byte_order + code)


def _to_column(record: Record) -> pd.Index:
    if record.name == "ArrowStringArray":
        return pd.Index(_to_strings(record.state["_pa_array"]), dtype="str")
    return pd.Index(to_array(record))


def _to_strings(record: Record) -> list[str | None]:
    """Decode an Arrow string array from its validity, offset and data buffers."""
    if record.name == "chunked_array":
        return [value for chunk in record.args[0] for value in _to_strings(chunk)]
    arrow_type, length, _, start, buffers, *_ = record.args[0]
    validity, offsets, data = (bytes(memoryview(item.args[0])) if item else b"" for item in buffers)
    offset_dtype = {"large_string": "<i8", "string": "<i4"}[arrow_type.args[0]]
    bounds = np.frombuffer(offsets, offset_dtype)[: start + length + 1]
    if (np.diff(bounds) < 0).any():  # overlapping slices could multiply the memory
        raise ValueError("string offsets are not sorted")
    return [
        data[bounds[index] : bounds[index + 1]].decode()
        if not validity or validity[index // 8] >> index % 8 & 1
        else None
        for index in range(start, start + length)
    ]
