"""Separating the name of a person from the rest of a file or directory name."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import takewhile

from shakeup.course.workbook import find_lessons

MAX_NAME_LENGTH = 255
LESSON_STEMS = {number: path.stem for number, path in find_lessons().items()}
EXTENSIONS_PATTERN = re.compile(
    r"(?i)(\.(csv|tsv|txt|xlsx?|ods|numbers|parquet|ipynb|json|py|md|pdf|html?|docx?|odt|png|jpe?g"
    r"|zip|tar|t?gz|bz2|xz|rar|7z))+$"
)
LESSON_PATTERN = "|".join(stem.replace("_", "[ _-]") for stem in LESSON_STEMS.values())
# A closed list of phrases that describe the work, and never its author.
GENERIC_PATTERN = (
    rf"{LESSON_PATTERN}|copy of|copy\d*|v\d+|final|draft|sub|predictions?|preds|entry|report"
    r"|solutions?|answers|work|workbook|shakeup"
    r"|(submissions?|assignment|homework|hw|ps|pset|lab|exercises?|lesson|week|notebooks?|nb)"
    r"([ _-]?\d{1,2})?"
)


def strip_extensions(component: str) -> str:
    """Remove known extensions, as in `a.tar.gz`. An address keeps its domain."""
    return EXTENSIONS_PATTERN.sub("", component[:MAX_NAME_LENGTH])


def list_name_variants(component: str, lesson_number: str = "") -> list[str]:
    """Return `component` with ever more generic phrases removed from its ends, longest first.

    Parameters
    ----------
    component
        A file or directory name, such as `final_Student 1 (2).csv`.
    lesson_number
        The lesson that the file holds. It is generic too, unless `component` has a lesson's title.

    Returns
    -------
    list of str
        The first has only its extensions removed. The last is empty if every phrase is generic.
    """
    stem = strip_extensions(component)
    leading, trailing = _compile_patterns("" if re.search(LESSON_PATTERN, stem) else lesson_number)
    variants = [stem]
    for variant in variants:  # grows until nothing more can be removed
        for pattern in (leading, trailing):
            if (shorter := pattern.sub("", variant, count=1)) not in variants:
                variants.append(shorter)
    return sorted(variants, key=len, reverse=True)


def extract_name(component: str, lesson_number: str = "") -> str:
    """Return what is left of `component` without its extensions and generic phrases."""
    return list_name_variants(component, lesson_number)[-1].strip(" _-")


def find_common_prefix(paths: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Return the leading components that all `paths` share."""
    levels = takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))
    return tuple(level[0] for level in levels)


@cache
def _compile_patterns(lesson_number: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    phrase = "|".join(filter(None, [GENERIC_PATTERN, lesson_number]))
    return (
        re.compile(rf"(?i)^({phrase})([ _-]+|$)"),
        re.compile(rf"(?i)((^|[ _-]+)({phrase})| ?\(\d+\))$"),
    )
