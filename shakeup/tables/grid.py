"""What all file formats share: a grid of text cells, header detection and size limits."""

import zipfile
from collections.abc import Sequence, Set
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from shakeup.tables.names import normalize_name
from shakeup.tables.read_errors import SizeLimitError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 500_000_000
HEADER_SEARCH_ROWS = 60  # the rows that are searched for the separator and the header
ZIP_SIGNATURE, PARQUET_SIGNATURE = b"PK\x03\x04", b"PAR1"
WORKBOOK_SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Grid:
    """A file's cells as text, including the header and any rows above it."""

    columns: list[pa.Array]
    separator: str = ""  # empty for a workbook or a Parquet file
    blank_lines: Sequence[int] = ()  # indices of rows that have no cells, not even empty ones
    assumed_encoding: str | None = None  # set unless it is UTF-8 or has a byte-order mark
    notes: tuple[str, ...] = ()


def find_header_index(rows: Sequence[Sequence[str]], expected_names: Set[str]) -> int:
    """Return the first row with the most `expected_names`, else the first as full as the data."""
    match_counts = [count_matches(row, expected_names) for row in rows]
    filled_counts = [len(row) - row.count("") for row in rows]
    median_count = sorted(filled_counts)[len(rows) // 2]
    min_count = max(min(2, median_count), median_count - 1)  # a saved pandas index has no name
    return max(
        range(len(rows)), key=lambda index: (match_counts[index], filled_counts[index] >= min_count)
    )


def count_matches(row: Sequence[str], expected_names: Set[str]) -> int:
    """Count the normalized `expected_names` that are in `row`."""
    return len(expected_names & set(map(normalize_name, set(row))))


def format_floats(numbers: pd.Series) -> pd.Series:
    """Convert to text in which the point cannot be a thousands separator: 1.2340 for 1.234."""
    return numbers.astype("str").str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", r"\g<1>0", regex=True)


def combine_chunks(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return `column` as one contiguous array."""
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def convert_to_arrow(cells: pd.Series) -> pa.Array:
    """Convert text `cells` to a column of a grid, in which a missing value is empty."""
    return combine_chunks(pa.array(cells.fillna(""), pa.large_string()))


def check_file_size(file_name: str, byte_count: int) -> None:
    """Raise SizeLimitError if `byte_count` exceeds MAX_BYTES."""
    if byte_count > MAX_BYTES:
        raise SizeLimitError(
            f"{file_name} is over the limit of {MAX_BYTES / 1e9:.0f} GB.", file_name
        )


def check_dimensions(file_name: str, row_count: int, column_count: int, max_cells: int) -> None:
    """Raise SizeLimitError if there are too many rows, columns or cells."""
    for count, limit, unit in [
        (row_count - HEADER_SEARCH_ROWS, MAX_ROWS, "rows"),
        (column_count, MAX_COLUMNS, "columns"),
        (row_count * column_count, max_cells, "cells"),
    ]:
        if count > limit:
            raise SizeLimitError(
                f"{file_name} is over the limit of {limit:,} {unit}. Use a part of it.", file_name
            )


def check_uncompressed_size(file_name: str, archive: zipfile.ZipFile, max_bytes: int) -> None:
    """Raise SizeLimitError if the members of `archive` total more than `max_bytes`."""
    if sum(member.file_size for member in archive.infolist()) > max_bytes:
        raise SizeLimitError(
            f"{file_name} unpacks to more than the limit of {max_bytes / 1e6:,.0f} MB.", file_name
        )
