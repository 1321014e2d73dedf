import json
import shutil
import subprocess
from pathlib import Path

import pytest

from shakeup.bootstrap import environment
from shakeup.bootstrap.installer import CommandError

ROOT = Path(__file__).parents[2]


class FakeInstaller:
    """Records the calls to pip and uv. Only `python -m venv` really runs."""

    uv = "uv"

    def __init__(self, root):
        self.root = root
        self.commands = []
        self.course_installs = []
        self.package_installs = []
        self.installed_pythons = []
        self.downloadable_pythons = []
        self.errors_by_argument = {}

    def run_command(self, *command):
        self.commands.append(list(map(str, command)))
        if "venv" in command:
            subprocess.run(command, check=True)
        if command[:3] == ("uv", "python", "install"):
            if not self.downloadable_pythons:
                raise CommandError
            self.installed_pythons += self.downloadable_pythons

    def read_output(self, *command):
        return json.dumps([{"path": path} for path in self.installed_pythons])

    def install_with_uv(self, arguments):
        self._raise_if_configured(arguments[-1])
        self.package_installs.append(arguments)

    def install_with_fallback(self, steps):
        self._raise_if_configured(steps[-1][-1])
        self.course_installs.append(steps)

    def clear_cache(self):
        pass

    def list_projects(self):
        return [steps[-1][-1] for steps in self.course_installs]

    def list_packages(self):
        return [arguments[-1] for arguments in self.package_installs]

    def _raise_if_configured(self, argument):
        if argument in self.errors_by_argument:
            raise self.errors_by_argument[argument]


@pytest.fixture
def root(tmp_path):
    """A course directory with only the files that the install reads."""
    directory = tmp_path / "course"
    directory.mkdir()
    for name in ["requirements.txt", "pyproject.toml", ".python-version"]:
        shutil.copy(ROOT / name, directory)
    return directory


@pytest.fixture
def installer(root, monkeypatch):
    fake = FakeInstaller(root)

    def get_fake(root, wheel_directory):
        fake.root = root
        return fake

    monkeypatch.setattr(environment, "Installer", get_fake)
    return fake
