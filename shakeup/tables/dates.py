"""Parsing dates in any common format, without guessing their order, century or time zone."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from shakeup.arrays import Array
from shakeup.tables.column_format import DATE_ORDERS, DAY_COUNT
from shakeup.tables.format_evidence import DATAFRAME_ADVICE, FormatEvidence
from shakeup.tables.numbers import CLOCK_TIME, extract_groups, get_seconds_since_midnight
from shakeup.tables.schema_errors import AmbiguousFormatError

MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(MONTHS.split(), 1)
    for length in (3, 4, None)
}
FIELD = rf"\d{{1,2}}|[1-9]\d{{3}}|(?i:{'|'.join(MONTH_NUMBERS)})"
ZONE = r"[A-Z]{1,5}|(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?"
DATE = (
    rf"^(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<first>{FIELD})(?:st|nd|rd|th)?"
    rf"(?P<separator>[-/. ]) ?(?P<second_field>{FIELD})(?:st|nd|rd|th)?"
    r"(?:[-/., ]+(?P<third>\d{1,2}|[1-9]\d{3}))?"
    rf"(?:[Tt, ]+{CLOCK_TIME} ?(?P<zone>{ZONE}|z|utc|gmt)?)?$"
)
FIELD_GROUPS = ("first", "second_field", "third")  # CLOCK_TIME has a group named "second"
# A spreadsheet's count of days, from 1982 to 2064. Only the column's name tells it from a number.
SERIAL_DAY = r"[345]\d{4}(\.\d+)?"
DATE_NAME = re.compile(r"(?i)(^|(?<!to)[\W_])(date|datum)([\W_]|$)|^day$")
MAX_YEARS_AHEAD = 10  # a two-digit year further ahead than this is in the previous century
PROVISIONAL_FIRST_YEAR = 1950  # for checking validity before the century is known


@dataclass(frozen=True)
class ParsedDates:
    """A column's distinct strings, as year, month and day under each of DATE_ORDERS."""

    by_order: dict[str, pd.DataFrame]
    seconds: pd.Series  # since midnight
    zones: pd.Series
    evidence: FormatEvidence
    form: str = ""

    @cached_property
    def is_valid(self) -> Array:
        order = min(self.evidence.candidates, default="")
        return self.to_timestamps(order, PROVISIONAL_FIRST_YEAR).notna().to_numpy()

    def get_two_digit_years(self, order: str) -> set[int]:
        years = self.by_order[order or DATE_ORDERS[0]]["year"]
        if not (is_short := years < 100).any():
            return set()
        is_valid = self.to_timestamps(order, PROVISIONAL_FIRST_YEAR).notna()
        return set(years[is_short & is_valid].astype(int))

    def to_timestamps(self, order: str, first_year: int) -> pd.Series:
        """Return the local times as written, with NaT for a string that is no date."""
        time_of_day = pd.to_timedelta((self.seconds * 1e6).round(), "us").astype("timedelta64[us]")
        return _assemble_dates(self.by_order[order or DATE_ORDERS[0]], first_year) + time_of_day


def parse_dates(cells: pd.Series, name: str, is_date_column: bool) -> ParsedDates:
    """Parse the distinct strings of the column `name`.

    Unless `is_date_column`, or the name suggests dates, seasons and version numbers are rejected.
    """
    with suppress(pa.ArrowInvalid):
        return _parse_iso_dates(cells)
    groups = extract_groups(cells, DATE)
    has_date_name = bool(DATE_NAME.search(name))
    by_order, is_order_open = _assign_fields(groups, is_date_column or has_date_name)
    seconds = get_seconds_since_midnight(groups).where(groups["hour"] != "", 0)
    form = ""
    if has_date_name and (is_serial := cells.str.fullmatch(SERIAL_DAY)).any():
        serial_days = cells[is_serial].astype(float)
        dates = pd.to_datetime(serial_days // 1, unit="D", origin="1899-12-30").dt
        for fields in by_order.values():
            fields[is_serial] = np.column_stack([dates.year, dates.month, dates.day])
        seconds[is_serial] = (serial_days % 1 * 86_400).round()
        form = DAY_COUNT
    readings = {
        order: _assemble_dates(fields[is_order_open], PROVISIONAL_FIRST_YEAR)
        for order, fields in by_order.items()
    }
    evidence = _get_order_evidence(name, readings, cells, groups["separator"][is_order_open])
    return ParsedDates(by_order, seconds, groups["zone"].str.upper(), evidence, form)


def extract_zone_labels(cells: pd.Series) -> pd.Series:
    """Return the zone that each cell is written with, or ""."""
    return extract_groups(cells, DATE)["zone"].str.upper()


def infer_first_year(name: str, two_digit_years: set[int], is_file: bool) -> int:
    """Return the first of the 100 years, which lies in the longest run of years with no date.

    Raises AmbiguousFormatError if no run stands out.
    """
    years = np.array(sorted(two_digit_years))
    current_year = date.today().year
    steps = np.diff(years, append=years[0] + 100)
    longest_index = steps.argmax()
    span = 100 - steps.max()
    latest_allowed = current_year + MAX_YEARS_AHEAD
    last_year = latest_allowed - (latest_allowed - years[longest_index]) % 100
    fits_next_century = last_year - span + 100 <= current_year
    runner_up = int(np.delete(steps, longest_index).max(initial=0))
    if steps.max() < max(10, 2 * runner_up) or fits_next_century:
        advice = (
            "Write them in full, or give shakeup new the earliest year in it, with "
            f'--read "{name}=from-YEAR".'
        )
        raise AmbiguousFormatError(
            f'"{name}" has two-digit years, and they do not show their century. '
            f"{advice if is_file else DATAFRAME_ADVICE}",
            name,
        )
    return int(last_year - span - (steps.max() - 1) // 2)


def _parse_iso_dates(cells: pd.Series) -> ParsedDates:
    """The fast path, for 2024-01-31 08:00:00. Raises ArrowInvalid for any other column."""
    times = pa.array(cells.where(cells != "")).cast(pa.timestamp("us")).to_pandas().dt
    year = times.year.where(times.year >= 1000)
    fields = pd.DataFrame({"year": year, "month": times.month, "day": times.day}, dtype=float)
    seconds = 3600 * times.hour + 60 * times.minute + times.second + times.microsecond / 1e6
    return ParsedDates(dict.fromkeys(DATE_ORDERS, fields), seconds, cells.str[:0], FormatEvidence())


def _assign_fields(
    groups: pd.DataFrame, expects_dates: bool
) -> tuple[dict[str, pd.DataFrame], pd.Series]:
    """Return year, month and day under each order, and which strings depend on the order."""
    texts = [groups[name] for name in FIELD_GROUPS]
    first, second, third = (_to_numbers(text) for text in texts)
    first_month, second_month = (
        text.str.lower().map(MONTH_NUMBERS).astype(float) for text in texts[:2]
    )
    first_is_year, second_is_year, third_is_year = (text.str.fullmatch(r"\d{4}") for text in texts)
    separator = groups["separator"]
    is_numeric = first.notna() & second.notna() & ~second_is_year & (separator != " ")
    has_no_day = (texts[2] == "") & (groups["hour"] == "") & (separator != ".")
    is_year_month = has_no_day & is_numeric & first_is_year & (texts[1].str.len() == 2)
    if not expects_dates and (second == (first + 1) % 100)[is_year_month].all():
        is_year_month &= False  # seasons, such as 2011-12
    is_year_month |= has_no_day & first_is_year & second_month.notna()
    is_order_open = is_numeric & ~first_is_year & (texts[2].str.len() > 1)
    has_short_year = is_order_open & ~third_is_year
    is_unpadded = (texts[0] + texts[1]).str.len() < 4
    may_be_versions = is_unpadded[has_short_year & (separator == ".")].any()  # such as 2.4.14
    if may_be_versions and not expects_dates and not (first.max() > 12 and first.nunique() > 8):
        is_order_open &= ~has_short_year

    is_year_first = first_is_year & ~third_is_year & third.notna()
    by_order = {}
    for order in DATE_ORDERS:
        # Each rule is (condition, year, month, day), and the first that holds applies.
        rules = [
            (is_year_first, first, second.where(is_numeric, second_month), third),
            (is_year_month, first, second.fillna(second_month), 1),
            (has_no_day & second_is_year, second, first_month, 1),
            (first_month.notna(), third, first_month, second),
            (second_month.notna(), third, second_month, first),
            (is_order_open & has_short_year & (order == "year-first"), first, second, third),
            (is_order_open & (order == "month-first"), third, first, second),
            (is_order_open & (order == "day-first"), third, second, first),
        ]
        conditions, *choices = zip(*rules, strict=True)
        year, month, day = (np.select(conditions, values, np.nan) for values in choices)
        by_order[order] = pd.DataFrame({"year": year, "month": month, "day": day}, groups.index)
    return by_order, is_order_open


def _to_numbers(strings: pd.Series) -> pd.Series:
    digits = pa.array(strings.where(strings.str.isdigit()).array)
    return pd.Series(digits.cast(pa.float64()).to_numpy(zero_copy_only=False), strings.index)


def _assemble_dates(fields: pd.DataFrame, first_year: int) -> pd.Series:
    year, month, day = (fields[name].to_numpy() for name in ("year", "month", "day"))
    year = np.where(year < 100, first_year + (year - first_year) % 100, year)
    is_valid = (year >= 1000) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(is_valid, (year - 1970) * 12 + month - 1, 0).astype(int).astype("M8[M]")
    days = months.astype("M8[D]") + np.where(is_valid, day - 1, 0).astype(int).astype("m8[D]")
    is_valid &= days.astype("M8[M]") == months
    return pd.Series(days.astype("M8[us]"), fields.index).where(is_valid)


def _get_order_evidence(
    name: str, readings: dict[str, pd.Series], cells: pd.Series, separators: pd.Series
) -> FormatEvidence:
    """`readings` has, under each order, the dates of the cells that depend on the order."""
    max_count = max(dates.count() for dates in readings.values())
    if not max_count:
        return FormatEvidence()
    day_first, month_first, year_first = (readings[order] for order in DATE_ORDERS)
    candidates = {order for order, dates in readings.items() if dates.count() == max_count}
    days = year_first.dt.day
    if "year-first" in candidates and len(candidates) > 1 and set(days.dropna()) != {1}:
        # Most dates such as 03/02/24 could be year-first too, but would then lie far apart, or
        # leave a third of each month unused. Dashes are often year-first, so they need both signs.
        year_last = readings[min(candidates)]
        is_scattered = year_first.max() - year_first.min() > year_last.max() - year_last.min()
        has_unused_days = max_count >= 20 and days.max() - days.min() <= 20
        combine = all if (separators == "-").any() else any
        if combine([is_scattered, has_unused_days]):
            candidates.remove("year-first")
    has_day_first_only = (month_first.isna() & day_first.notna()).any()
    has_month_first_only = (day_first.isna() & month_first.notna()).any()
    is_mixed = has_day_first_only and has_month_first_only and "year-first" not in candidates
    if is_mixed and day_first.fillna(month_first).count() > 0.9 * len(day_first):
        raise AmbiguousFormatError(
            f'"{name}" mixes day-first and month-first dates. Write them all as year-month-day.',
            name,
        )
    first, *others = (readings[order] for order in sorted(candidates))
    ambiguous = [cells[first.index][first.notna() & (first != other)] for other in others]
    if others and not any(map(len, ambiguous)):
        return FormatEvidence(frozenset([] if "day-first" in candidates else [min(candidates)]))
    # No locale that separates dates with points puts the month first.
    is_dotted = (separators == ".").all() and candidates == {"day-first", "month-first"}
    example = pd.concat(ambiguous).iloc[0] if others else ""
    return FormatEvidence(frozenset(candidates), example, "day-first" if is_dotted else "")
