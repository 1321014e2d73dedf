"""Conversion of a Parquet file to a grid."""

import io

import pandas as pd
import pyarrow as pa

from shakeup.tables.grid import Grid, check_dimensions, convert_to_arrow, format_floats
from shakeup.tables.read_errors import TableReadError

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def read_parquet(file_name: str, content: bytes, max_cells: int) -> Grid:
    """Return the file's columns as text, with their names in the first row."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        check_dimensions(file_name, file.metadata.num_rows, file.metadata.num_columns, max_cells)
        table = file.read()
        simplified = [_simplify_type(column) for column in table.columns]
        table = pa.table(simplified, table.column_names, metadata=table.schema.metadata)
        frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    except (pa.ArrowException, OSError) as error:
        raise TableReadError(
            f"{file_name} is not a readable Parquet file: {error}", file_name
        ) from None
    if index_names := [name for name in frame.index.names if name and name not in frame]:
        frame = frame.reset_index(index_names)
    columns = []
    for name, values in frame.items():
        is_number = pd.api.types.is_numeric_dtype(values)
        cells = format_floats(values) if is_number else values.astype("str")
        columns.append(convert_to_arrow(pd.concat([pd.Series([str(name)], dtype="str"), cells])))
    return Grid(columns)


def _simplify_type(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert the types that pandas cannot format as text. A duration becomes seconds."""
    data_type = column.type
    if pa.types.is_dictionary(data_type):
        return _simplify_type(column.cast(data_type.value_type))
    if pa.types.is_string_view(data_type):
        return column.cast(pa.large_string())
    if pa.types.is_duration(data_type):
        ticks = column.cast(pa.int64()).to_numpy()
        seconds = ticks / TICKS_PER_SECOND[data_type.unit]
        return pa.chunked_array([pa.array(seconds, from_pandas=True)])
    if getattr(data_type, "extension_name", "").startswith("pandas."):  # periods and intervals
        return pa.chunked_array([convert_to_arrow(column.to_pandas().astype("str"))])
    is_binary = "binary" in str(data_type)
    if is_binary or pa.types.is_nested(data_type) or isinstance(data_type, pa.BaseExtensionType):
        return pa.chunked_array([list(map(_format_object, column.to_pylist()))], pa.large_string())
    return column


def _format_object(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)
