"""The default options of `python start.py test`."""

from __future__ import annotations

import argparse
from pathlib import Path

MAX_WORKERS = 4


def build_pytest_arguments(root: Path, arguments: list[str]) -> list[str]:
    """Return the default options, then `arguments`. pytest uses an option's last value.

    Tests marked `thorough` are deselected, unless `arguments` select tests themselves. Tests run in
    parallel, except for a single file, and with options that need the terminal or a fixed order.
    """
    options, unparsed = _create_parser().parse_known_args(arguments)
    paths = [(root / argument.partition("::")[0]).resolve() for argument in unparsed]
    test_paths = {path for path in paths if path.is_relative_to((root / "tests").resolve())}
    defaults = []
    if not test_paths and not options.keyword and not options.last_failed:
        defaults += ["-m", "not thorough"]
    if "no:xdist" in options.plugins:
        return [*defaults, *arguments]
    # tests/conftest.py assigns the groups and their order.
    defaults += ["--dist=loadgroup", "--no-loadscope-reorder"]
    is_single_file = len(test_paths) == 1 and all(path.is_file() for path in test_paths)
    is_serial = is_single_file or options.serial or options.capture == "no"
    if options.numprocesses is None and not is_serial:
        defaults += ["--numprocesses=auto", f"--maxprocesses={MAX_WORKERS}"]
    return [*defaults, *arguments]


def _create_parser() -> argparse.ArgumentParser:
    """Return a parser of the pytest options that affect the defaults."""
    parser = argparse.ArgumentParser("start.py test", add_help=False, allow_abbrev=False)
    parser.add_argument("-k", dest="keyword")
    parser.add_argument("-n", "--numprocesses")
    parser.add_argument("-p", dest="plugins", action="append", default=[])
    parser.add_argument("--capture")
    parser.add_argument("--lf", "--last-failed", dest="last_failed", action="store_true")
    serial_flags = ["-s", "--pdb", "--trace", "--sw", "--stepwise"]
    parser.add_argument(*serial_flags, dest="serial", action="store_true")
    # Declared so that -xvs is split into flags, and these values are not taken for test paths.
    parser.add_argument("-l", "-q", "-v", "-x", action="store_true")
    parser.add_argument("-m", "--deselect", "--ignore", "--ignore-glob")
    return parser
