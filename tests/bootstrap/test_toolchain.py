"""The files that name a Python version or a pin agree with each other."""

import json
import re
import tomllib
from pathlib import Path

from shakeup.bootstrap.interpreters import SUPPORTED_VERSIONS
from shakeup.bootstrap.launcher import EXTRAS_BY_COMMAND

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PINNED_VERSION = (ROOT / ".python-version").read_text().strip()
NEXT_VERSION = f"3.{int(PINNED_VERSION.split('.')[1]) + 1}"


def test_supported_versions_match_the_version_file_and_requires_python():
    assert SUPPORTED_VERSIONS[-1] == PINNED_VERSION
    assert PROJECT["requires-python"] == f">={SUPPORTED_VERSIONS[0]},<{NEXT_VERSION}"


def test_devcontainer_image_has_the_pinned_version():
    config = json.loads((ROOT / ".devcontainer/devcontainer.json").read_text())
    assert config["image"].endswith(f":{PINNED_VERSION}")


def test_workflows_name_only_the_versions_besides_the_pinned_one():
    workflows = "".join(path.read_text() for path in ROOT.glob(".github/workflows/*.yml"))
    expected = {"3.9", *SUPPORTED_VERSIONS[:-1], NEXT_VERSION}
    assert set(re.findall(r'"(3\.\d+)"', workflows)) == expected


def test_test_command_installs_every_extra():
    assert EXTRAS_BY_COMMAND["test"] == set(PROJECT["optional-dependencies"])


def test_every_requirement_is_pinned():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    assert [line for line in lines if "==" not in line.split(";")[0] and line[0] != "#"] == []
