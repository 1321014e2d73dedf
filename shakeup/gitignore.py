"""The `.gitignore` that keeps a competition directory's private data out of git."""

import codecs
from contextlib import suppress
from pathlib import Path

from shakeup.filesystem import write_atomically

FILE_NAME = ".gitignore"
HEADER = b"# Added by Shakeup: tables, models, reports and class records are private."
# Patterns, not names, so that they also match name.kept-1.csv, tokens-2.csv and any --out file.
PATTERNS = b"""
*.[cC][sS][vV]
*.tsv
*.xlsx
*.parquet
*.html
*.shakeup
*.sqlite
*.sqlite-*
/student.zip
/INSTRUCTOR.md
/notes.txt
/summary*.json
/submissions/
.shakeup_cache/
.written_by_shakeup
.*.tmp
"""
CONTENT = HEADER + PATTERNS


def update_gitignore(directory: Path) -> None:
    """Add `CONTENT`, once, to the `.gitignore` of the competition directory around `directory`.

    A user's own lines stay, and come last, where git gives them precedence. A write error is not
    raised: no output can be written to such a directory either, and reading it must still work.
    """
    with suppress(OSError):
        ancestors = [directory.resolve(), *directory.resolve().parents]
        root = next((path for path in ancestors if (path / "competition.toml").is_file()), None)
        if root is None:
            return
        path = root / FILE_NAME
        existing = path.read_bytes().removeprefix(codecs.BOM_UTF8) if path.exists() else b""
        if HEADER not in existing:
            write_atomically(path, CONTENT + (b"\n" + existing if existing else b""))
