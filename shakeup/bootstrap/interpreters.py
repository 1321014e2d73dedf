"""The supported Python interpreters. As a script, prints the running one's version if supported."""

from __future__ import annotations

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

# The range of requires-python. `shakeup doctor` needs it in a wheel, which has no .python-version.
SUPPORTED_VERSIONS = ["3.12", "3.13", "3.14"]
RUNNING_VERSION = f"{sys.version_info[0]}.{sys.version_info[1]}"


def get_incompatibility() -> str | None:
    """Return why the libraries have no wheels for the running interpreter, or None if they do."""
    if RUNNING_VERSION not in SUPPORTED_VERSIONS:
        return f"this is Python {RUNNING_VERSION}"
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "this is not the standard build of CPython"
    if sysconfig.get_platform() in ("win32", "win-arm64"):
        return "on Windows, only the x64 build of Python is supported"
    return None


def rank_versions(root: Path) -> list[str]:
    """Return the supported versions: that of `root`/.python-version first, then newest first."""
    version_file = root / ".python-version"
    # A file manager hides the file, so a copy of the course can lack it.
    content = version_file.read_text("utf-8") if version_file.exists() else ""
    preferred_versions = re.findall(r"\b3\.\d+", content)[:1]
    newest_first = SUPPORTED_VERSIONS[::-1]
    return sorted(newest_first, key=lambda version: version not in preferred_versions)


def query_version(python: str | Path, root: Path) -> str | None:
    """Return the version of `python`, such as "3.13". None if it is unsupported or cannot start.

    It runs in `root`, because a pyenv shim selects its interpreter by the working directory.
    """
    try:
        result = subprocess.run([str(python), "-I", __file__], cwd=root, capture_output=True)
    except OSError:
        return None
    version = result.stdout.decode().strip()
    return version if result.returncode == 0 and version else None


def get_venv_python(venv_directory: Path, platform: str = sys.platform) -> Path:
    """Return the path of a virtual environment's interpreter."""
    return venv_directory / ("Scripts/python.exe" if platform == "win32" else "bin/python")


if __name__ == "__main__" and get_incompatibility() is None:
    print(RUNNING_VERSION)
