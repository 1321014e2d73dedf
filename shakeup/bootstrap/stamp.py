"""The stamp file, which records what `.venv` was installed for."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

STAMP_PATH = Path(".venv", "shakeup-installed")
NO_HASH = "none"


@dataclass(frozen=True)
class Stamp:
    """Stored as words: the hash of the pins, that of the course's path, then each extra."""

    pins_hash: str = NO_HASH
    root_hash: str = NO_HASH
    extras: frozenset[str] = frozenset()


def compute_stamp(root: Path, extras: frozenset[str]) -> Stamp:
    """Return the stamp of a complete install of `root` with `extras`."""
    pins = (root / "requirements.txt").read_bytes() + (root / "pyproject.toml").read_bytes()
    return Stamp(
        pins_hash=hashlib.sha256(pins).hexdigest(),
        root_hash=hashlib.sha256(os.fsencode(root)).hexdigest(),
        extras=extras,
    )


def read_stamp(root: Path) -> Stamp:
    """Return the stored stamp. One that is missing or has too few words matches no install."""
    path = root / STAMP_PATH
    words = path.read_text().split() if path.exists() else []
    if len(words) < 2:
        return Stamp()
    return Stamp(pins_hash=words[0], root_hash=words[1], extras=frozenset(words[2:]))


def write_stamp(root: Path, stamp: Stamp) -> None:
    (root / STAMP_PATH).write_text(
        " ".join([stamp.pins_hash, stamp.root_hash, *sorted(stamp.extras)])
    )
