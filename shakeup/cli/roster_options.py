"""The options that describe a roster, for every `shakeup class` command that takes one."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from shakeup.cli.parser import add_reader_options

if TYPE_CHECKING:
    from shakeup.classroom.roster import Roster


def add_roster_options(parser: argparse.ArgumentParser) -> None:
    """Add `--roster` and the options that select its columns."""
    group = parser.add_argument_group("the roster, and its columns if they are ambiguous")
    group.add_argument("--roster", type=Path, metavar="FILE", help="the class list")
    group.add_argument("--id", metavar="COL", help="what identifies a student, or none for names")
    group.add_argument("--name", action="append", default=[], metavar="COL", help="may be repeated")
    add_reader_options(parser, "the roster")
    group.add_argument("--team", metavar="COL", help="or none, if each student works alone")


def load_roster(args: argparse.Namespace, default_team: str | None = None) -> Roster | None:
    """Read the roster, if one was given, and print how it was interpreted.

    `default_team` applies if `--team` was not given.
    """
    from shakeup.classroom.roster import NO_COLUMN, read_roster
    from shakeup.classroom.roster_table import RosterError

    team = args.team or default_team
    if not args.roster:
        if team not in (None, NO_COLUMN) or args.id or args.name or args.encoding or args.sheet:
            raise RosterError(
                "--team, --id, --name, --encoding and --sheet describe a roster. "
                "Pass --roster FILE too.",
                "--roster",
            )
        return None
    roster = read_roster(args.roster, team, args.id, args.name, args.encoding, args.sheet)
    print(roster.description)
    return roster
