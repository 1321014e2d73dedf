"""The container of format 2: a ZIP archive of JSON documents, NumPy arrays and booster files."""

import io
import json
import zipfile
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from shakeup.arrays import Array
from shakeup.own_data.automl.serialization.errors import ModelTooLargeError

MIB = 2**20
MAX_BYTES = 4_096 * MIB  # of the file, and of its decompressed content
# Real models compress about 3 to 1. Small content is exempt, as it cannot exhaust the memory.
MAX_COMPRESSION_RATIO = 100
RATIO_EXEMPT_BYTES = 64 * MIB
TIMESTAMP = (1980, 1, 1, 0, 0, 0)  # fixed, so that equal models give equal files


def get_size_limit(file_size: int) -> int:
    """Return the largest decompressed size that is accepted for a file of `file_size` bytes."""
    return min(MAX_BYTES, max(RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * file_size))


def require_size_within(size: int, limit: int) -> None:
    if size > limit:
        raise ModelTooLargeError(f"its content exceeds the limit of {limit // MIB:,} MiB")


class ArchiveWriter:
    """Collects the entries of one archive. Equal arrays and boosters are stored once."""

    def __init__(self) -> None:
        self._entries: dict[str, bytes] = {}
        self._names_by_content: dict[bytes, str] = {}

    def add_json(self, name: str, document: Any) -> None:
        self._entries[name] = json.dumps(document, allow_nan=False).encode()

    def add_array(self, array: Any) -> str:
        """Store `array` in NumPy's .npy format, and return the entry's name."""
        buffer = io.BytesIO()
        np.save(buffer, np.asarray(array), allow_pickle=False)
        return self.add_bytes("arrays", ".npy", buffer.getvalue())

    def add_bytes(self, directory: str, suffix: str, content: bytes) -> str:
        """Store `content`, and return the entry's name."""
        name = f"{directory}/{len(self._names_by_content)}{suffix}"
        name = self._names_by_content.setdefault(content, name)
        self._entries[name] = content
        return name

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in self._entries.items():
                entry = zipfile.ZipInfo(name, TIMESTAMP)
                entry.external_attr = 0o644 << 16
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=1)
        return buffer.getvalue()


class ArchiveReader:
    """Reads entries by name. `zipfile` verifies each entry's checksum and declared size."""

    def __init__(self, content: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        self._decoded: dict[Hashable, Any] = {}
        size = sum(entry.file_size for entry in self._archive.infolist())
        require_size_within(size, get_size_limit(len(content)))

    def read_json(self, name: str) -> Any:
        return json.loads(self._read_bytes(name))

    def read_array(self, name: str) -> Array:
        return self.read_entry(
            name, lambda content: np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
        )

    def read_entry[T](self, name: str, decode: Callable[[bytes], T]) -> T:
        """Return `decode(content)`, which is computed once for each `name`."""
        if name not in self._decoded:
            self._decoded[name] = decode(self._read_bytes(name))
        return self._decoded[name]

    def _read_bytes(self, name: str) -> bytes:
        entry = self._archive.getinfo(name)
        # Only these two methods decompress in bounded steps.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} has compression method {entry.compress_type}")
        with self._archive.open(entry) as file:
            return file.read(entry.file_size + 1)
