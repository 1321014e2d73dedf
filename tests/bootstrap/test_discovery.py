import sys
from pathlib import Path

import pytest

from shakeup.bootstrap import discovery, interpreters
from shakeup.bootstrap.environment import ensure_environment

VERSIONS = ["3.14", "3.13", "3.12"]


@pytest.fixture
def versions_from_names(monkeypatch):
    """An interpreter's file name is its version."""

    def query_version(python, root):
        return Path(python).name if Path(python).name in VERSIONS else None

    monkeypatch.setattr(interpreters, "query_version", query_version)


@pytest.mark.parametrize(
    ("running", "installed", "expected"),
    [
        ("3.14", ["3.14", "3.13"], Path(sys.executable).name),
        ("3.15", ["3.15", "3.12", "3.14"], "3.14"),
        ("3.12", ["3.14"], "3.14"),
        ("3.9", ["3.12", "3.13", "3.11"], "3.13"),
        ("3.13", ["3.15", "3.13", "3.12"], Path(sys.executable).name),
    ],
)
def test_best_installed_python_is_used_without_a_download(
    running, installed, expected, installer, versions_from_names, monkeypatch
):
    monkeypatch.setattr(interpreters, "RUNNING_VERSION", running)
    installer.installed_pythons = installed
    assert Path(discovery.find_python(installer, VERSIONS, allow_download=True)).name == expected
    assert installer.commands == []


def test_preferred_python_is_downloaded_or_named(installer, versions_from_names, monkeypatch):
    monkeypatch.setattr(interpreters, "RUNNING_VERSION", "3.15")
    with pytest.raises(discovery.PythonNotFoundError) as raised:
        discovery.find_python(installer, VERSIONS, allow_download=True)
    assert raised.value.version == "3.14"
    installer.downloadable_pythons = ["3.14"]
    assert Path(discovery.find_python(installer, VERSIONS, allow_download=True)).name == "3.14"
    assert installer.commands[-1][-1].startswith("cpython-3.14")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("3.13\n", ["3.13", "3.14", "3.12"]),
        ("3.12.1\r\n", ["3.12", "3.14", "3.13"]),
        ("3.15\n", VERSIONS),
        (None, VERSIONS),
    ],
)
def test_version_file_sets_the_preference(content, expected, tmp_path):
    if content is not None:
        (tmp_path / ".python-version").write_text(content)
    assert interpreters.rank_versions(tmp_path) == expected


def test_wheels_for_no_installed_python_are_refused_before_any_change(root, installer):
    with pytest.raises(discovery.MissingWheelsError):
        ensure_environment(root, set(), wheel_directory=root)
    other_version = min(set(VERSIONS) - {interpreters.RUNNING_VERSION})
    tag = f"cp{other_version.replace('.', '')}"
    (root / f"numpy-2.6.0-{tag}-{tag}-win_amd64.whl").touch()
    with pytest.raises(discovery.PythonNotFoundError) as raised:
        ensure_environment(root, set(), wheel_directory=root)
    assert raised.value.version == other_version
    assert installer.commands == []


def test_venv_python_path_depends_on_the_platform(tmp_path):
    assert interpreters.get_venv_python(tmp_path, "win32") == tmp_path / "Scripts" / "python.exe"
    assert interpreters.get_venv_python(tmp_path, "darwin") == tmp_path / "bin" / "python"


@pytest.mark.parametrize("platform", ["win32", "win-arm64"])
def test_windows_build_without_wheels_is_incompatible(platform, monkeypatch):
    monkeypatch.setattr(interpreters.sysconfig, "get_platform", lambda: platform)
    assert "x64" in interpreters.get_incompatibility()
