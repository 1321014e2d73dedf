import hashlib
import os
import shutil
import venv

import pytest

from shakeup.bootstrap import interpreters
from shakeup.bootstrap.environment import InstallationError, ensure_environment, query_venv_version
from shakeup.bootstrap.installer import CommandError
from shakeup.bootstrap.stamp import Stamp, compute_stamp, read_stamp


def test_install_runs_once_for_each_set_of_pins_and_again_after_a_failure(root, installer):
    installer.errors_by_argument["."] = CommandError
    with pytest.raises(InstallationError):
        ensure_environment(root, set())
    installer.errors_by_argument.clear()
    ensure_environment(root, set())
    ensure_environment(root, set())
    assert installer.list_projects() == ["."]
    (root / "requirements.txt").write_text("pandas==3")
    ensure_environment(root, set())
    assert installer.list_projects() == [".", "."]


def test_extra_is_installed_at_first_use_and_then_kept(root, installer):
    for extras in [set(), {"site"}, {"site"}, set(), {"dask"}]:
        ensure_environment(root, extras)
    (root / "requirements.txt").write_text("pandas==3")
    ensure_environment(root, set())
    assert installer.list_projects() == [".", ".[site]", ".[dask,site]", ".[dask,site]"]


def test_moved_course_is_relinked_without_dependencies(root, installer, tmp_path):
    ensure_environment(root, {"site"})
    ensure_environment(shutil.copytree(root, tmp_path / "moved", symlinks=True), set())
    assert [step[0] for step in installer.course_installs[1]] == ["--no-deps"]


def test_venv_is_rebuilt_only_when_its_python_is_gone(root, installer):
    ensure_environment(root, set())
    marker_file = root / ".venv" / "marker"
    marker_file.touch()
    ensure_environment(root, {"site"})
    assert marker_file.exists()
    interpreters.get_venv_python(root / ".venv").unlink()
    ensure_environment(root, set())
    assert not marker_file.exists()
    assert query_venv_version(root) == interpreters.RUNNING_VERSION
    assert installer.list_projects() == [".", ".[site]", ".[site]"]


def test_venv_of_a_supported_version_is_kept_when_another_is_preferred(root, installer):
    venv.create(root / ".venv", symlinks=os.name != "nt")
    other_version = min(set(interpreters.SUPPORTED_VERSIONS) - {interpreters.RUNNING_VERSION})
    (root / ".python-version").write_text(other_version)
    ensure_environment(root, set())
    assert installer.list_projects() == ["."]
    assert not any("venv" in command for command in installer.commands)


def test_venv_whose_interpreter_changed_version_is_unusable(root):
    venv.create(root / ".venv", symlinks=os.name != "nt")
    config_path = root / ".venv" / "pyvenv.cfg"
    config = config_path.read_text("utf-8")
    old_config = config.replace(f"version = {interpreters.RUNNING_VERSION}", "version = 3.11")
    config_path.write_text(old_config, "utf-8")
    assert query_venv_version(root) is None


def test_venv_whose_interpreter_fails_at_startup_is_unusable(root):
    venv.create(root / ".venv", symlinks=os.name != "nt")
    assert query_venv_version(root) == interpreters.RUNNING_VERSION
    (next(root.rglob("site-packages")) / "broken.pth").write_text("import os; os._exit(1)")
    assert query_venv_version(root) is None


def test_released_stamps_are_read(root):
    pins = (root / "requirements.txt").read_bytes() + (root / "pyproject.toml").read_bytes()
    pins_hash = hashlib.sha256(pins).hexdigest()
    root_hash = hashlib.sha256(os.fsencode(root)).hexdigest()
    path = root / ".venv" / "shakeup-installed"
    path.parent.mkdir()
    path.write_text(f"{pins_hash} {root_hash} dask site")
    assert read_stamp(root) == compute_stamp(root, frozenset({"dask", "site"}))
    path.write_text(pins_hash)  # Release 0.1.0 stored a single hash.
    assert read_stamp(root) == Stamp()
