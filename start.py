"""Set up the course and open it. Needs only Python.

python start.py [--seed N] [run | test | site | dask ... | score ... | shakeup ...]
"""

import sys

# This file uses only syntax that Python 2.7 parses, so that every Python reaches this check.
if sys.version_info < (3, 9):  # noqa: UP036
    sys.stderr.write(
        "start.py needs Python 3.9 or later, and this is " + sys.version.split()[0] + ".\n"
        "Try python3 start.py, or install Python from https://www.python.org/downloads/\n"
    )
    sys.exit(2)

if __name__ == "__main__":
    from shakeup.bootstrap.launcher import main

    sys.exit(main(sys.argv[1:]))
