"""Reading a versioned JSON file, with a check of each value's type."""

import json
from collections.abc import Callable
from pathlib import Path
from types import UnionType
from typing import Any

from shakeup.refusal import CorruptFileError, UnsupportedFormatError


def read_json_file[Parsed](
    path: Path, version: int, deserialize: Callable[[dict[str, Any]], Parsed], advice: str
) -> Parsed:
    """Return `deserialize` of the JSON object in `path`, whose `format` must be `version`.

    `deserialize` raises `KeyError`, `TypeError` or `ValueError` for invalid data. That becomes a
    `CorruptFileError` which names `path` and ends with `advice`.
    """
    try:
        data = json.loads(path.read_bytes())
        if (stored_version := get_field(data, "format", int)) == version:
            return deserialize(data)
    except OSError as error:
        raise CorruptFileError(f"{path} cannot be read: {error.strerror}. {advice}", path) from None
    except (KeyError, TypeError, ValueError):
        raise CorruptFileError(f"{path} is damaged. {advice}", path) from None
    raise UnsupportedFormatError(
        f"{path.name} has format {stored_version}. Upgrade Shakeup to read it.", path
    )


def get_field(data: dict[str, Any], key: str, expected_type: type | UnionType) -> Any:
    """Return `data[key]`, or raise `TypeError` if it is not of `expected_type`."""
    if not isinstance(value := data[key], expected_type):
        raise TypeError(f"{key} must be {expected_type}, got {type(value)}")
    return value


def get_list_field(data: dict[str, Any], key: str, item_type: type | UnionType) -> list[Any]:
    """Return `data[key]`, or raise `TypeError` if it is not a list of `item_type`."""
    items: list[Any] = get_field(data, key, list)
    if not all(isinstance(item, item_type) for item in items):
        raise TypeError(f"each item of {key} must be {item_type}")
    return items
