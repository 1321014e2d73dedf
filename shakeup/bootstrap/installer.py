"""Running pip and uv. pip downloads uv, which is much faster but ignores pip's configuration."""

from __future__ import annotations

import ast
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from shakeup.bootstrap.console import print_status
from shakeup.bootstrap.interpreters import get_venv_python

UV_VARIABLES_BY_PIP_OPTION = {
    "index-url": ["UV_DEFAULT_INDEX"],
    "extra-index-url": ["UV_EXTRA_INDEX_URL"],
    "trusted-host": ["UV_INSECURE_HOST"],
    "proxy": ["HTTP_PROXY", "HTTPS_PROXY"],
    "cert": ["SSL_CERT_FILE"],
    "client-cert": ["SSL_CLIENT_CERT"],
}
PIP_OVERRIDES = {
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    # These two apply to the user's own Python. Every install here targets the course's directory.
    "PIP_USER": "0",
    "PIP_REQUIRE_VIRTUALENV": "0",
}
PIN_CONSTRAINTS = ["--constraint", "requirements.txt"]


class CommandError(Exception):
    """A subprocess failed. Its cause is already on standard error."""


def parse_pip_config(listing: str) -> dict[str, str]:
    """Return the options that `pip install` would use, from the output of `pip config list`."""
    config = {}
    for section in ["global", "install", ":env:"]:  # In increasing order of precedence.
        for name, value in re.findall(rf"(?m)^{section}\.([\w-]+)=(.*)$", listing):
            config[name] = ast.literal_eval(value.strip())
    return config


def translate_pip_config(config: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Return uv's environment variables and command-line options for pip's `config`.

    URLs go in variables, because they can contain a password and a command line is public.
    """
    variables = {"UV_SYSTEM_CERTS": "1", "UV_INDEX_STRATEGY": "unsafe-best-match"}  # As pip does.
    for name, value in config.items():
        for variable in UV_VARIABLES_BY_PIP_OPTION.get(name, []):
            variables[variable] = value.strip().replace("\n", " ")
    if links := config.get("find-links", "").split():
        variables["UV_FIND_LINKS"] = ",".join(links)
    no_index = config.get("no-index", "").lower() in ("1", "true", "yes", "on")
    return variables, ["--no-index"] if no_index else []


class Installer:
    """Installs into `root`/.venv, from pip's configured sources or only from `wheel_directory`."""

    def __init__(self, root: Path, wheel_directory: Path | None) -> None:
        self.root = root
        self._python = get_venv_python(root / ".venv")
        self._tool_directory = root / ".uv"
        self._environ = os.environ | PIP_OVERRIDES
        if wheel_directory:
            self._environ["PIP_NO_INDEX"] = "1"
            self._environ["PIP_FIND_LINKS"] = wheel_directory.resolve().as_uri()
        pip_command = self._ensure_pip()
        pip_config = parse_pip_config(self.read_output(*pip_command, "config", "list"))
        uv_variables, self._uv_options = translate_pip_config(pip_config)
        self._environ |= uv_variables | {"UV_CACHE_DIR": str(self._tool_directory / "cache")}
        self.uv = self._ensure_uv(pip_command)

    def run_command(self, *command: str | Path) -> None:
        """Run `command` with its output on standard error. Raises CommandError if it fails."""
        try:
            subprocess.run(command, cwd=self.root, env=self._environ, stdout=sys.stderr, check=True)
        except OSError as error:
            print_status(str(error))
            raise CommandError from error
        except subprocess.CalledProcessError as error:
            raise CommandError from error

    def read_output(self, *command: str | Path) -> str:
        """Return the standard output of `command`, or "" if it cannot start."""
        environ = self._environ | {"PYTHONIOENCODING": "utf-8"}
        try:
            result = subprocess.run(command, cwd=self.root, env=environ, capture_output=True)
        except OSError:
            return ""
        return result.stdout.decode()

    def install_with_uv(self, arguments: list[str]) -> None:
        """Run `uv pip install` with `arguments`. Raises CommandError if it fails."""
        self.run_command(
            self.uv, "pip", "install", "--python", self._python, *self._uv_options, *arguments
        )

    def install_with_fallback(self, steps: list[list[str]]) -> None:
        """Install each step's arguments with uv or, if uv fails, with pip."""
        try:
            for arguments in steps:
                self.install_with_uv(arguments)
        except CommandError:
            # pip can have a plug-in or credentials that uv lacks.
            print_status("uv failed, so pip will try. That can take minutes.")
            self.read_output(self._python, "-m", "ensurepip")
            for arguments in steps:
                self.run_command(self._python, "-m", "pip", "install", "--quiet", *arguments)

    def clear_cache(self) -> None:
        """Delete uv's downloads, which serve only to resume an interrupted install."""
        shutil.rmtree(self._tool_directory / "cache", ignore_errors=True)

    def _ensure_pip(self) -> list[str]:
        """Return a command that runs pip, from a new virtual environment if this one has none."""
        if find_spec("pip"):
            return [sys.executable, "-m", "pip"]
        self.run_command(sys.executable, "-m", "venv", self._tool_directory / "pip")
        return [str(get_venv_python(self._tool_directory / "pip")), "-m", "pip"]

    def _ensure_uv(self, pip_command: list[str]) -> str:
        """Return the path of the pinned uv, downloading it if necessary."""
        (version,) = re.findall(r"(?m)^uv==(\S+)", (self.root / "requirements.txt").read_text())
        target_directory = self._tool_directory / version
        uv = target_directory / "bin" / ("uv.exe" if sys.platform == "win32" else "uv")
        if not self.read_output(uv, "--version"):  # Missing, or built for another platform.
            print_status("Downloading uv, a package installer.")
            options = ["--quiet", "--no-deps", "--only-binary", ":all:", "--upgrade"]
            self.run_command(
                *pip_command, "install", *options, "--target", target_directory, f"uv=={version}"
            )
        return str(uv)
