"""Status messages. They go to standard error, since standard output belongs to the command."""

import sys


def print_status(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
