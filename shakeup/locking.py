"""A lock between processes and threads, which the operating system releases if its holder dies."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shakeup.filesystem import FileLockedError, translate_write_errors

LOCK_FILE_NAME = ".lock"
TIMEOUT_SECONDS = 30.0
POLL_SECONDS = 0.02

if sys.platform == "win32":
    import msvcrt

    def _acquire_lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _acquire_lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Exclude other callers for `directory`, which is created if necessary. Not reentrant.

    The lock file is never deleted, because a waiting process would then lock an unlinked file.
    """
    with translate_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        lock_file = (directory / LOCK_FILE_NAME).open("ab")
    with lock_file:  # closing it releases the lock
        deadline = time.perf_counter() + TIMEOUT_SECONDS
        while not _try_lock(lock_file.fileno(), directory):
            if time.perf_counter() > deadline:
                raise FileLockedError(
                    f"Another process has locked {directory} for {TIMEOUT_SECONDS:g} seconds. "
                    "Let your other notebooks and commands finish, or stop them, and try again.",
                    directory,
                )
            time.sleep(POLL_SECONDS)
        yield


def _try_lock(descriptor: int, directory: Path) -> bool:
    with translate_write_errors(directory):
        try:
            _acquire_lock(descriptor)
        except (BlockingIOError, PermissionError):  # POSIX's and Windows's "already locked"
            return False
    return True
