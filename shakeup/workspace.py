"""Locating the workspace: the directory that holds `submissions/` and the cache."""

import os
from pathlib import Path


def find_workspace(default: Path | None = None) -> Path:
    """Return the workspace as an absolute path.

    It is `$SHAKEUP_HOME`, else `default`, else the nearest directory at or above the working
    directory that contains `submissions/`, else the working directory.
    """
    if configured := os.environ.get("SHAKEUP_HOME") or default:
        return Path(configured).expanduser().resolve()
    working_directory = Path.cwd().resolve()
    candidates = [working_directory, *working_directory.parents]
    return next((path for path in candidates if (path / "submissions").is_dir()), working_directory)


def get_archive_directory(workspace: Path, seed: int) -> Path:
    """Return the directory that holds `seed`'s submissions while another seed is current."""
    return workspace / "submissions" / "other_deals" / str(seed)
