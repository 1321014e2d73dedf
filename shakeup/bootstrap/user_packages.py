"""Carrying the packages that the user installed across a rebuild of `.venv`.

They are read from the metadata on disk, because the old interpreter may be gone. The list is saved
outside `.venv` until they are reinstalled, so that it survives an interrupted rebuild.
"""

from __future__ import annotations

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from shakeup.bootstrap.console import print_status
from shakeup.bootstrap.installer import PIN_CONSTRAINTS, CommandError, Installer
from shakeup.bootstrap.interpreters import get_venv_python

PENDING_PATH = Path(".uv", "packages-to-reinstall.txt")
FAILURE_LOG_PATH = Path(".uv", "packages-not-reinstalled.txt")
# start.py installs these by name, and everything else as a dependency of shakeup.
BUILD_TOOLS = ["pip", "hatchling", "editables"]
# In an earlier release's requirements.txt, and not in the current one.
FORMER_PINS = {"overrides", "pydot", "skrub"}
EDITABLE_PREFIX = "--editable="


def list_user_requirements(root: Path) -> list[str]:
    """Return a `pip install` argument for each package that the user installed in `root`/.venv."""
    metadata_directories = {
        _normalize_name(path.name.partition("-")[0]): path
        for pattern in ["lib/python*/site-packages/*.dist-info", "Lib/site-packages/*.dist-info"]
        for path in (root / ".venv").glob(pattern)
    }
    installed = set(metadata_directories)
    pin_names = re.findall(r"(?m)^([\w.-]+)==", (root / "requirements.txt").read_text())
    pinned = installed & ({_normalize_name(name) for name in pin_names} | FORMER_PINS)
    # pip and uv write REQUESTED for a package that was named, and not for its dependencies.
    requested = {name for name in installed if (metadata_directories[name] / "REQUESTED").exists()}
    names = requested - {"shakeup", *BUILD_TOOLS}
    if len(names & pinned) > len(pinned) / 2:  # `pip install -r requirements.txt` named every pin.
        names -= pinned
    # The extras of `pip install name[extra]` are not recorded, but their packages are present.
    for name in list(names):
        names |= _read_optional_dependencies(metadata_directories[name]) & (installed - pinned)
    return [_format_requirement(name, metadata_directories[name]) for name in sorted(names)]


def read_pending_requirements(root: Path) -> list[str]:
    """Return the requirements that were saved and are not reinstalled yet."""
    path = root / PENDING_PATH
    return path.read_text("utf-8").splitlines() if path.exists() else []


def save_user_requirements(root: Path) -> None:
    """Add the user's packages to the pending list. Call this before `.venv` is cleared."""
    requirements = dict.fromkeys([*read_pending_requirements(root), *list_user_requirements(root)])
    if requirements:
        path = root / PENDING_PATH
        path.parent.mkdir(exist_ok=True)
        temporary_path = path.with_suffix(".tmp")
        temporary_path.write_text("".join(f"{line}\n" for line in requirements), "utf-8")
        temporary_path.replace(path)


def reinstall_user_packages(installer: Installer) -> None:
    """Install the pending requirements, and print a command for each one that fails."""
    root = installer.root
    requirements = read_pending_requirements(root)
    if not requirements:
        return
    print_status(f"Reinstalling the packages that you added, from the list in {PENDING_PATH}.")
    failures = [
        requirement for requirement in requirements if not _try_install(installer, requirement)
    ]
    if failures:
        commands = "".join(f"  {_format_pip_command(failure)}\n" for failure in failures)
        with (root / FAILURE_LOG_PATH).open("a", encoding="utf-8") as log:
            log.write(commands)
        print_status(
            "The course is installed, but these packages of yours could not be reinstalled. "
            f"To try again, run in {root}:\n{commands}The commands are saved in {FAILURE_LOG_PATH}."
        )
    (root / PENDING_PATH).unlink()


def _try_install(installer: Installer, requirement: str) -> bool:
    """Install the same version if it has a wheel and fits the pins, else the newest that fits."""
    unpinned = _remove_version(requirement)
    if unpinned != requirement:
        try:
            installer.install_with_uv([*PIN_CONSTRAINTS, "--only-binary", unpinned, requirement])
            return True
        except CommandError:
            print_status(f"{requirement} cannot be installed. Trying another version.")
    try:
        installer.install_with_uv([*PIN_CONSTRAINTS, unpinned])
    except CommandError:
        return False
    return True


def _remove_version(requirement: str) -> str:
    """Reduce name==version to name. A local version (2.9+cpu) stays: it names another build."""
    return re.sub(r"^([\w-]+)==[^+]+$", r"\1", requirement)


def _normalize_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _read_optional_dependencies(metadata_directory: Path) -> set[str]:
    path = metadata_directory / "METADATA"
    metadata = path.read_text("utf-8", "replace") if path.exists() else ""
    names = re.findall(r"(?m)^Requires-Dist: *([\w.-]+).*\bextra *==", metadata)
    return {_normalize_name(name) for name in names} - {"shakeup"}


def _format_requirement(name: str, metadata_directory: Path) -> str:
    """Keep the URL of a package that came from one: on an index, its name is someone else's."""
    origin_path = metadata_directory / "direct_url.json"
    if not origin_path.exists():
        return f"{name}=={metadata_directory.stem.partition('-')[2]}"
    origin = json.loads(origin_path.read_text("utf-8"))
    url = origin["url"]
    if vcs_info := origin.get("vcs_info"):
        url = f"{vcs_info['vcs']}+{url}@{vcs_info['commit_id']}"
    if subdirectory := origin.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    if origin.get("dir_info", {}).get("editable"):
        return f"{EDITABLE_PREFIX}{url}"
    return f"{name} @ {url}"


def _format_pip_command(requirement: str) -> str:
    """Return a shell command, to be run in the course's directory."""
    python = get_venv_python(Path(".venv"))
    command = [str(python), "-m", "pip", "install", *PIN_CONSTRAINTS, _remove_version(requirement)]
    return subprocess.list2cmdline(command) if sys.platform == "win32" else shlex.join(command)
