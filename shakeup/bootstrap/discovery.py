"""Selecting the base interpreter of `.venv`: the running one, an installed one or a download."""

from __future__ import annotations

import json
import re
import sys
from contextlib import suppress
from pathlib import Path

from shakeup.bootstrap import interpreters
from shakeup.bootstrap.console import print_status
from shakeup.bootstrap.installer import CommandError, Installer
from shakeup.refusal import Refusal

DOWNLOAD_URL = "https://www.python.org/downloads/"


class PythonNotFoundError(Refusal):
    """No usable interpreter is installed, and none could be downloaded."""

    def __init__(self, version: str) -> None:
        build = " (x64)" if sys.platform == "win32" else ""
        super().__init__(
            f"Install Python {version}{build} from {DOWNLOAD_URL}, then run this again."
        )
        self.version = version


class MissingWheelsError(Refusal):
    """The directory of --wheels has no wheels for a supported Python."""

    def __init__(self, wheel_directory: Path) -> None:
        super().__init__(
            f"--wheels {wheel_directory} does not contain the course's wheels for Python "
            f"{interpreters.SUPPORTED_VERSIONS[0]} or later. See docs/teaching.md."
        )
        self.wheel_directory = wheel_directory


def list_usable_versions(root: Path, wheel_directory: Path | None) -> list[str]:
    """Return the Python versions that the course can be installed on, most preferred first."""
    versions = interpreters.rank_versions(root)
    if wheel_directory is None:
        return versions
    file_names = " ".join(path.name for path in wheel_directory.glob("numpy-*.whl"))
    wheel_versions = {f"3.{minor}" for minor in re.findall(r"-cp3(\d+)-", file_names)}
    if wheel_versions.isdisjoint(versions):
        raise MissingWheelsError(wheel_directory)
    return [version for version in versions if version in wheel_versions]


def find_python(installer: Installer, versions: list[str], *, allow_download: bool) -> str:
    """Return an interpreter of the first of `versions` that is installed.

    If none is, download `versions[0]`. Raises PythonNotFoundError if that is not possible.
    """
    python = _find_installed_python(installer, versions)
    if python is None and allow_download:
        _download_python(installer, versions[0])
        python = _find_installed_python(installer, versions)
    if python is None:
        raise PythonNotFoundError(versions[0])
    if python != sys.executable:
        print_status(f"Using {python}. Your default Python is unchanged.")
    return python


def _find_installed_python(installer: Installer, versions: list[str]) -> str | None:
    paths_by_version = {}
    if interpreters.get_incompatibility() is None:
        paths_by_version[interpreters.RUNNING_VERSION] = sys.executable
    for path in _list_installed_pythons(installer):
        if versions[0] in paths_by_version:
            break
        if version := interpreters.query_version(path, installer.root):
            paths_by_version.setdefault(version, path)
    return next((paths_by_version[v] for v in versions if v in paths_by_version), None)


def _list_installed_pythons(installer: Installer) -> list[str]:
    options = ["--only-installed", "--output-format", "json"]
    listing = installer.read_output(installer.uv, "python", "list", *options)
    # uv prints a path below its working directory as a relative one.
    return [str(installer.root / entry["path"]) for entry in json.loads(listing or "[]")]


def _download_python(installer: Installer, version: str) -> None:
    print_status(f"No supported Python is installed, so uv will download Python {version}.")
    platform_suffix = "-windows-x86_64-none" if sys.platform == "win32" else ""
    request = f"cpython-{version}{platform_suffix}"
    with suppress(CommandError):  # The caller reports which version to install by hand.
        installer.run_command(
            installer.uv, "python", "install", "--no-bin", "--no-registry", request
        )
