"""Parsing numbers as people write them: 1,234.5, 1.234,5, (12), 7 kg or 7:05 PM."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from shakeup.arrays import Array
from shakeup.tables.column_format import TIME_OF_DAY
from shakeup.tables.format_evidence import FormatEvidence

MISSING_MARKER = (
    r"(?i)|[-–—.?]+|n/?a|n\.a\.|nan|nat|null|none|missing|<na>|[-+]?inf(inity)?|#[\w/]+[!?]?"
    r"|(0000-00-00|0001-01-01)([T ][0:.]+Z?)?"  # how databases write a missing date
)
PLAIN_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
CURRENCY = r"[A-Z]{0,2}[$€£¥₹]"
FORMATTED_NUMBER = (
    rf"^(?P<sign>[-+(]?)(?P<prefix>{CURRENCY})? ?"
    r"(?P<digits>[-+(]?[0-9.,][0-9.,'’ ]*?(?:[eE][-+]?[0-9]+)?)"
    r"(?P<end>[-)]?) *(?P<suffix>[%$€£¥₹]|[A-Za-zµμ°][A-Za-z°/]{0,5}[23]?\.?)?(?P<close>\)?)$"
)
# For each decimal separator, the characters that may separate thousands.
THOUSANDS_SEPARATORS = {".": "[, '’]", ",": "[. '’]"}
AMBIGUOUS_POINT = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
CLOCK_TIME = (
    r"(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?P<meridiem>(?i:[ap])\.?(?i:m)\.?)?"
)


@dataclass(frozen=True)
class ParsedNumbers:
    """A column's distinct strings, parsed with each decimal separator. NaN marks a failure."""

    by_separator: dict[str, Array]
    evidence: FormatEvidence
    units: pd.Series | None = None  # each string's unit, if any string has one
    form: str = ""

    @property
    def is_valid(self) -> Array:
        return ~np.isnan(self.by_separator[self.evidence.conclusion or "."])


def is_missing_marker(cells: pd.Series) -> pd.Series:
    """Return which cells are empty, or a standard way to write a missing number or date."""
    return cells.str.fullmatch(MISSING_MARKER)


def match_regex(strings: pa.Array, pattern: str) -> Array:
    """Return which strings contain a match of `pattern`."""
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)


def extract_groups(strings: pd.Series, pattern: str) -> pd.DataFrame:
    """Return each string's named groups, with "" for no match. Much faster than .str.extract."""
    matches = pc.extract_regex(pa.array(strings, pa.large_string()), pattern)
    groups = {
        group.name: pc.struct_field(matches, group.name).fill_null("").to_pandas()
        for group in matches.type
    }
    return pd.DataFrame(groups, dtype="str").set_axis(strings.index)


def parse_plain_numbers(strings: pa.Array, delimiter: str) -> ParsedNumbers | None:
    """The fast path, for numbers as a program writes them. Returns None for any other column."""
    try:
        values = _to_floats(pc.if_else(pc.equal(strings, ""), None, strings))
    except pa.ArrowInvalid:
        return None
    with_point = strings.filter(pc.match_substring(strings, "."))
    samples = (with_point[:50], with_point)  # the first is usually enough to rule it out
    if len(with_point) and all(match_regex(sample, AMBIGUOUS_POINT).all() for sample in samples):
        return None
    # A number stored in a workbook, which has no delimiter, is no evidence about its text cells.
    candidates = frozenset(".") if len(with_point) and delimiter else frozenset()
    return ParsedNumbers({".": values}, FormatEvidence(candidates))


def parse_formatted_numbers(cells: pd.Series, delimiter: str) -> ParsedNumbers:
    """Parse numbers with thousands separators, units or accounting signs, or times of day."""
    strings = cells.where(~is_missing_marker(cells), "")
    if not strings.str.isascii().all():
        strings = strings.mask(strings.str.contains("[0-9][²³¹⁰-⁹]"), "power")  # not 102 for 10²
        strings = strings.str.normalize("NFKC").str.replace("[−–]", "-", regex=True)
    if (hours := _parse_times_of_day(strings)) is not None:
        return ParsedNumbers({".": hours}, FormatEvidence(), form=TIME_OF_DAY)
    groups = extract_groups(strings, FORMATTED_NUMBER)
    digits = (groups["sign"] + groups["digits"] + groups["end"] + groups["close"]).str.strip()
    digits = digits.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    if not strings.str.endswith("+").any():  # beside 2+, the grade 2- is no negative number
        digits = digits.str.replace(r"^(.+)-$", r"-\1", regex=True)
    by_separator = {
        separator: _parse_digits(digits, separator) for separator in THOUSANDS_SEPARATORS
    }
    units = (groups["prefix"] + " " + groups["suffix"]).str.strip()
    evidence = _get_separator_evidence(digits, by_separator, delimiter)
    if groups["prefix"].isin(["$", "£"]).any():  # locales with these prefixes use a decimal point
        evidence = replace(evidence, default=".")
    return ParsedNumbers(by_separator, evidence, units if (units != "").any() else None)


def get_seconds_since_midnight(groups: pd.DataFrame) -> pd.Series:
    """Convert the groups of CLOCK_TIME. The result is NaN for no time, or one such as 13:00 AM."""

    def parse_group(name: str) -> pd.Series:
        strings = groups[name].str.replace(",", ".").where(groups[name] != "")
        return pd.Series(_to_floats(pa.array(strings.array)))

    hour = parse_group("hour")
    meridiem = groups["meridiem"].str[:1].str.lower().to_numpy()
    hour = hour.where(meridiem == "", hour.where(hour <= 12) % 12 + 12 * (meridiem == "p"))
    seconds = 3600 * hour + 60 * parse_group("minute") + parse_group("second").fillna(0)
    return seconds.set_axis(groups.index)


def _get_separator_evidence(
    digits: pd.Series, by_separator: dict[str, Array], delimiter: str
) -> FormatEvidence:
    point_count = np.count_nonzero(~np.isnan(by_separator["."]))
    comma_count = np.count_nonzero(~np.isnan(by_separator[","]))
    if point_count != comma_count:
        return FormatEvidence(frozenset("." if point_count > comma_count else ","))
    ambiguous = digits[np.nan_to_num(by_separator["."]) != np.nan_to_num(by_separator[","])]
    if ambiguous.empty:
        return FormatEvidence()
    example = ambiguous.iloc[0]
    # Spreadsheets delimit with commas where the point is decimal, and with semicolons elsewhere.
    default = ""
    if delimiter in (",", ""):
        default = "."
    elif delimiter == ";" and "," in example:
        default = ","
    # A program that writes the integer 950 does not write a fraction as 1.200.
    has_integers = digits.str.fullmatch(r"-?[1-9]\d*").any()
    if has_integers and ambiguous.str.contains(rf"[{default or '.'}]\d\d0$").any():
        default = ""
    return FormatEvidence(frozenset(".,"), example, default)


def _parse_digits(strings: pd.Series, decimal_separator: str) -> Array:
    thousands = THOUSANDS_SEPARATORS[decimal_separator]
    western = rf"[1-9][0-9]{{0,2}}({thousands}[0-9]{{3}})+"
    indian = rf"[1-9][0-9]?({thousands}[0-9]{{2}})+,[0-9]{{3}}"  # 12,34,567
    fraction = rf"([{decimal_separator}][0-9]*)?([eE][-+]?[0-9]+)?"
    is_valid = strings.str.fullmatch(rf"[-+]?({western}|{indian}|[0-9]*){fraction}")
    plain = strings.str.replace(thousands, "", regex=True).str.replace(decimal_separator, ".")
    plain = plain.str.removeprefix("+")
    return _to_floats(pa.array(plain.where(is_valid & plain.str.fullmatch(PLAIN_NUMBER)).array))


def _to_floats(strings: Any) -> Array:
    numbers = strings.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _parse_times_of_day(strings: pd.Series) -> Array | None:
    """Return hours since midnight, or None if the column does not hold times of day."""
    if strings.str.contains(":").sum() <= (strings != "").sum() / 2:
        return None
    groups = extract_groups(strings, f"^{CLOCK_TIME}$")
    # Beside 1:02:03, the cell 14:10 may be minutes and seconds.
    without_meridiem = groups[(groups["hour"] != "") & (groups["meridiem"] == "")]
    exceeds_day = strings.str.fullmatch(r"\d+:\d\d(:\d\d)?") & (groups["hour"] == "")
    if (without_meridiem["second"] == "").nunique() > 1 or exceeds_day.sum() > 1:
        return None
    return get_seconds_since_midnight(groups).to_numpy() / 3600
