"""An argument parser that rejects a repeated single-valued option."""

import argparse
from typing import Any

from shakeup.refusal import Refusal


class RepeatedOptionError(Refusal):
    """An option that takes one value was given two different values."""


class StoreOnceAction(argparse.Action):
    """Store a value, where argparse's default action would overwrite an earlier one."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        first_value = vars(namespace).setdefault("_stored", {}).setdefault(self.dest, values)
        if first_value is not values and first_value != values:
            raise RepeatedOptionError(
                f'{option_string} takes one value, but was given "{first_value}" and "{values}".'
            )
        setattr(namespace, self.dest, values)


class StrictArgumentParser(argparse.ArgumentParser):
    """A parser whose default action is StoreOnceAction. Its subparsers are of this class too."""

    def __init__(self, *args: Any, **kwargs: Any):
        super().__init__(*args, **kwargs)
        self.register("action", None, StoreOnceAction)


def add_reader_options(parser: argparse.ArgumentParser, subject: str = "the table") -> None:
    """Add --encoding and --sheet. `subject` names the file in their help."""
    parser.add_argument(
        "--encoding",
        metavar="NAME",
        help=f"of {subject}, if it is not UTF-8: cp1251, shift_jis, ...",
    )
    parser.add_argument("--sheet", metavar="NAME", help=f"of {subject}, if it is a workbook")
