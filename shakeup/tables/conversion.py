"""Converting the columns of a file or a DataFrame to numbers, dates and text, for `Schema`."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from shakeup.arrays import Array
from shakeup.tables.categories import BOOLEAN_WORDS, replace_values
from shakeup.tables.column_format import DAY_COUNT, DURATION, TIME_OF_DAY, ColumnFormat
from shakeup.tables.columns import ParsedColumn, get_kind, mask_missing_text, parse_columns
from shakeup.tables.dates import extract_zone_labels
from shakeup.tables.dtypes import is_categorical, normalize_dtype, to_pandas, to_strings
from shakeup.tables.format_evidence import DATAFRAME_NAME
from shakeup.tables.names import normalize_name
from shakeup.tables.numbers import CURRENCY, is_missing_marker
from shakeup.tables.read_table import Table
from shakeup.tables.schema_errors import AmbiguousFormatError, SchemaError
from shakeup.tables.time_zones import (
    ZonedTimes,
    convert_to_training_zone,
    describe_zone_assumption,
    infer_time_zone,
    normalize_zone_label,
    split_zone,
)

ISO_DATE = r"\d{4}-\d\d-\d\d"
DURATION_TEXT = r"-?\d+ days?\b.*|\d+:\d\d:\d\d(\.\d+)?"  # as pandas and datetime write one


@dataclass(frozen=True, eq=False)
class Source:
    """A file's cells or a DataFrame, behind one interface."""

    name: str
    frame: pd.DataFrame
    delimiter: str = ""
    is_file: bool = False

    @classmethod
    def wrap(cls, data: Any) -> Self:
        if isinstance(data, Table):
            return cls(data.name, data.cells, data.separator, is_file=True)
        return cls(DATAFRAME_NAME, to_pandas(data))

    @cached_property
    def _exact_labels(self) -> dict[str, Any]:
        return {str(label): label for label in self.frame.columns}

    @cached_property
    def _normalized_labels(self) -> dict[str, Any]:
        labels: dict[str, Any] = {}
        for text, label in self._exact_labels.items():
            key = normalize_name(text)
            labels[key] = None if key in labels else label
        return labels

    def find_label(self, *names: str) -> Any:
        """Return the label of the first of `names` that is a column, in any letter case."""
        for name in names:
            if name in self._exact_labels:
                return self._exact_labels[name]
            if name and (label := self._normalized_labels.get(normalize_name(name))) is not None:
                return label
        return None

    def get_column(self, label: Any) -> pd.Series:
        """Return a column with a normalized dtype. Strings are trimmed, and in Unicode form NFC."""
        column = self.frame[label] if self.is_file else normalize_dtype(self.frame[label])
        if column.dtype != "str":
            return column
        column = column if self.is_file else column.str.strip()
        return column if column.dropna().str.isascii().all() else column.str.normalize("NFC")

    def make_table(self, columns: Mapping[Any, pd.Series]) -> Table:
        """Return string columns as a table of cells."""
        cells = {str(name): strings.fillna("").array for name, strings in columns.items()}
        return Table(self.name, pd.DataFrame(cells, self.frame.index), self.delimiter)


@dataclass(frozen=True, eq=False)
class TypedColumn:
    """One converted column, and what the conversion found."""

    column_format: ColumnFormat
    values: pd.Series
    notes: list[str] = field(default_factory=list)
    zone_labels: pd.Series | None = None
    has_unit: bool = False
    replacements: dict[str, str] = field(default_factory=dict)
    unseen_categories: list[str] = field(default_factory=list)
    imputed_count: int = 0


def fit_columns(
    tables: Sequence[Table],
    names: Sequence[str],
    known_formats: Mapping[str, ColumnFormat],
    is_explicit: bool,
) -> dict[str, ParsedColumn]:
    """Infer each column's format from a training table and any test table, and convert both.

    `known_formats` are stored ones or, if `is_explicit`, those given with --read. Times are
    converted to the zone of the training table, which comes first.
    """
    hints = known_formats
    if not is_explicit:
        hints = {name: add_default_separator(known) for name, known in known_formats.items()}
    columns = parse_columns(tables, names, hints, is_explicit)
    for name, column in columns.items():
        if not is_explicit and name in known_formats:
            column_format = known_formats[name].fill_from(column.column_format)
            column = replace(column, column_format=column_format)
        if any((labels != "").any() for labels in column.zones):
            column = _fit_time_zone(column, tables)
        columns[name] = column
    return columns


def infer_columns(
    source: Source, known_formats: Mapping[Any, ColumnFormat]
) -> dict[Any, TypedColumn]:
    """Infer each column's format, and convert it. A typed column keeps its dtype's kind."""
    typed: dict[Any, TypedColumn] = {}
    unparsed = {}
    for name in source.frame.columns:
        column = source.get_column(name)
        known = known_formats.get(name, ColumnFormat())
        is_text = column.dtype == "str" and known.kind == "text"
        if is_text or (is_categorical(source.frame[name]) and not _has_date_values(column)):
            text_format = known if known.kind == "text" else ColumnFormat("text")
            typed[name] = TypedColumn(text_format, mask_missing_text(to_strings(column)))
        elif column.dtype == "str":
            unparsed[name] = column
        else:
            typed[name] = _infer_typed_column(column, known, source.name)

    parsed = fit_columns([source.make_table(unparsed)], list(map(str, unparsed)), {}, False)
    for name in unparsed:
        result = parsed[str(name)]
        values = result.values[0]
        if result.column_format.kind == "number":
            values = values.astype(float)
        typed[name] = TypedColumn(result.column_format, values, result.notes)
    return {name: typed[name] for name in source.frame.columns}


def convert_columns(
    source: Source,
    labels: Mapping[Any, Any],
    formats: Mapping[Any, ColumnFormat],
    binary_names: Collection[Any],
    zone_sources: Mapping[Any, Any],
) -> dict[Any, TypedColumn]:
    """Convert columns to their training formats. Raises SchemaError for a value that has none.

    `labels` maps each output name to its label in `source`, and `zone_sources` maps the name of
    each zone column to derive to the label of its times.
    """
    typed: dict[Any, TypedColumn] = {}
    unparsed = {}
    for name, label in labels.items():
        column, column_format = source.get_column(label).rename(name), formats[name]
        if column_format.kind == "text":
            typed[name] = TypedColumn(column_format, mask_missing_text(to_strings(column)))
        elif column.dtype == "str" or (
            column_format.form == DAY_COUNT and column.dtype.kind != "M"
        ):
            unparsed[name] = _rewrite_cells(to_strings(column), column_format, name in binary_names)
        else:
            typed[name] = _convert_typed_column(
                column, column_format, name in binary_names, source.name
            )

    table = source.make_table(unparsed)
    stored = {str(name): add_default_separator(formats[name]) for name in unparsed}
    parsed = parse_columns([table], list(stored), stored)
    for name in unparsed:
        _check_decimal_separator(table, str(name), stored[str(name)], parsed[str(name)])
        typed[name] = _check_parsed_column(table, str(name), formats[name], parsed[str(name)])

    name_by_label = {label: name for name, label in labels.items()}
    for name, label in zone_sources.items():
        times = typed.get(name_by_label.get(label))
        if times is not None and times.zone_labels is not None:
            zone_labels = times.zone_labels
        else:  # the model uses the zones but not the times
            strings = to_strings(source.get_column(label)).fillna("")
            zone_labels = extract_zone_labels(strings).map(normalize_zone_label).astype("str")
        typed[name] = TypedColumn(ColumnFormat("text"), mask_missing_text(zone_labels).rename(name))
    return typed


def add_default_separator(column_format: ColumnFormat) -> ColumnFormat:
    """Return a stored format with its implied separator: a decimal point is not stored."""
    return replace(column_format, decimal_separator=column_format.decimal_separator or ".")


def check_percent_scale(numbers: pd.Series, source_name: str) -> None:
    """Raise AmbiguousFormatError if percentages with no % sign could all be fractions."""
    if 0 < numbers.abs().max() <= 1:
        position = int(numbers.abs().argmax())
        raise AmbiguousFormatError(
            f'{source_name}: "{numbers.name}" was in % in training. If 0.45 means 45%, write it '
            "as 45%.",
            numbers.name,
            numbers.index[position],
            numbers.iloc[position],
        )


def _fit_time_zone(column: ParsedColumn, tables: Sequence[Table]) -> ParsedColumn:
    sources = list(zip(column.values, column.zones, strict=True))
    column_format = infer_time_zone(column.column_format, sources)
    converted = [
        _convert_times(zoned_times, column_format, table.name)
        for zoned_times, table in zip(sources, tables, strict=True)
    ]
    return ParsedColumn(
        column_format,
        values=[typed.values for typed in converted],
        notes=[*column.notes, *(note for typed in converted for note in typed.notes)],
        zones=[typed.zone_labels for typed in converted if typed.zone_labels is not None],
    )


def _has_date_values(column: pd.Series) -> bool:
    if column.dtype != "str":
        return column.dtype.kind == "M"
    return bool(column.count() and column.dropna().str.match(ISO_DATE).all())


def _infer_typed_column(column: pd.Series, known: ColumnFormat, source_name: str) -> TypedColumn:
    kind = "number" if column.dtype.kind == "m" else get_kind(column)
    column_format = known if known.kind == kind else ColumnFormat(kind)
    if column.dtype.kind == "m":
        column_format = ColumnFormat(kind, form=DURATION)
    elif kind == "date" and column.dt.tz is not None:
        column_format = infer_time_zone(ColumnFormat(kind), [split_zone(column)])
        if zone_name := getattr(column.dt.tz, "key", None):
            column_format = replace(column_format, time_zone=zone_name, zone_labels=())
    return replace(_convert_typed_column(column, column_format, True, source_name), notes=[])


def _convert_typed_column(
    column: pd.Series, column_format: ColumnFormat, is_binary: bool, source_name: str
) -> TypedColumn:
    """Convert a column whose dtype is not str."""
    dtype_kind = column.dtype.kind
    if column_format.kind == "date":
        if dtype_kind != "M":
            _reject_values(column, column.notna().to_numpy(), column_format, source_name)
            column = pd.Series(pd.NaT, column.index, "datetime64[us]", column.name)
        return _convert_times(split_zone(column.dt.as_unit("us")), column_format, source_name)
    if dtype_kind == "M" or (dtype_kind == "b" and not is_binary):
        _reject_values(column, column.notna().to_numpy(), column_format, source_name)
        column = pd.Series(np.nan, column.index, name=column.name)
    notes = []
    if dtype_kind == "m":
        if column_format.unit:
            _reject_values(column, column.notna().to_numpy(), column_format, source_name)
        column = column.dt.total_seconds() / (3600 if column_format.form == TIME_OF_DAY else 1)
        if not column_format.form:
            notes.append(f'{source_name}: "{column.name}" holds durations, read as seconds.')
    numbers = column.to_numpy(dtype=float, na_value=np.nan)
    values = pd.Series(np.where(np.isfinite(numbers), numbers, np.nan), column.index)
    return TypedColumn(column_format, values.rename(column.name), notes)


def _convert_times(
    zoned_times: ZonedTimes, column_format: ColumnFormat, source_name: str
) -> TypedColumn:
    times, labels = convert_to_training_zone(zoned_times, column_format, source_name)
    assumption = describe_zone_assumption(zoned_times[1][times.notna().to_numpy()], column_format)
    notes = [f'{source_name}: "{times.name}" {assumption}.'] if assumption else []
    return TypedColumn(column_format, times, notes, labels)


def _rewrite_cells(cells: pd.Series, column_format: ColumnFormat, is_binary: bool) -> pd.Series:
    """Rewrite what only this column accepts: its placeholders, booleans and durations."""
    if not (column_format.placeholders or is_binary or column_format.form == DURATION):
        return cells
    by_key = dict.fromkeys(map(normalize_name, column_format.placeholders), "")
    if is_binary:
        by_key = BOOLEAN_WORDS | by_key
    strings = cells.dropna().drop_duplicates()
    replacements = {
        text: by_key[key] for text in strings.tolist() if (key := normalize_name(text)) in by_key
    }
    if column_format.form == DURATION:
        texts = strings[strings.str.fullmatch(DURATION_TEXT)]
        seconds = pd.to_timedelta(texts, errors="coerce").dt.total_seconds()
        pairs = zip(texts, seconds, strict=True)
        replacements |= {text: f"{value:.6f}" for text, value in pairs if not np.isnan(value)}
    return replace_values(cells, replacements)


def _check_parsed_column(
    table: Table, name: str, stored: ColumnFormat, parsed: ParsedColumn
) -> TypedColumn:
    """Check parsed cells against the training format, and note what is written differently."""
    cells, found = table.cells[name], parsed.column_format
    subject = f'{table.name}: "{name}"'
    if found.placeholders:
        _reject_values(cells, cells.isin(found.placeholders).to_numpy(), stored, table.name)
    if stored.kind == "date":
        typed = _convert_times((parsed.values[0], parsed.zones[0]), stored, table.name)
        if stored.date_order and found.date_order not in ("", stored.date_order):
            typed.notes.append(
                f"{subject} was {stored.date_order} in training, but these dates are "
                f"{found.date_order}."
            )
        return typed

    values = parsed.values[0].astype(float)
    if found.form == TIME_OF_DAY != stored.form:
        _reject_values(cells, ~is_missing_marker(cells).to_numpy(), stored, table.name)
    if found.unit and not stored.unit and not re.fullmatch(CURRENCY, found.unit):
        position = int(cells.str.contains(found.unit, regex=False).argmax())
        raise SchemaError(
            f"{subject} is in {found.unit}, and had no unit in training. Write plain numbers, on "
            "the training data's scale.",
            name,
            cells.index[position],
            cells.iloc[position],
        )
    has_unit = bool(stored.unit and cells.str.contains(stored.unit, regex=False).any())
    notes = []
    if stored.unit and not has_unit and values.count():
        notes.append(
            f"{subject} has no unit here, and was taken to be in {stored.unit}, as in training."
        )
    return TypedColumn(stored, values, notes, has_unit=has_unit)


def _check_decimal_separator(
    table: Table, name: str, stored: ColumnFormat, parsed: ParsedColumn
) -> None:
    """A file with another delimiter may also have another decimal separator than the stored one."""
    unconventional = {",": ",", ";": "."}.get(table.separator)
    if stored.kind != "number" or stored.decimal_separator != unconventional:
        return
    differs = np.zeros(len(table.cells), dtype=bool)
    with suppress(SchemaError):
        alone = parse_columns([table], [name], {name: ColumnFormat("number")})[name]
        differs = ((alone.values[0] - parsed.values[0]).abs() > 0).to_numpy()
    if differs.any():
        value = table.cells[name].iloc[differs.argmax()]
        raise AmbiguousFormatError(
            f'{table.name}: in "{name}", the separator in "{value}" may mark decimals or '
            "thousands. Save the file as the training file was saved.",
            name,
            table.cells.index[differs.argmax()],
            value,
        )


def _reject_values(
    column: pd.Series, is_invalid: Array, column_format: ColumnFormat, source_name: str
) -> None:
    """Raise SchemaError for the first invalid value, if there is one."""
    if not is_invalid.any():
        return
    position = int(is_invalid.argmax())
    row, value = column.index[position], column.iloc[position]
    expected = f"{column_format.kind}s"
    if str(column_format):
        expected += f" ({column_format})"
    others = f" ({is_invalid.sum():,} rows are invalid)" if is_invalid.sum() > 1 else ""
    raise SchemaError(
        f'{source_name}: "{column.name}" held {expected} in training, but row {row} holds '
        f'"{str(value)[:80]}"{others}. Correct the value, or leave it empty if it is missing.',
        column.name,
        row,
        value,
    )
