"""Making file operations fail, one at a time, as on a full disk or at Ctrl-C."""

import errno
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from shakeup.filesystem import FileWriteError

FAULTS = ["full disk", "interrupt before rename", "interrupt after rename"]


def take_snapshot(directory):
    """Return the content of every file below `directory`, except the empty lock files."""
    paths = [path for path in directory.rglob("*") if path.is_file() and path.name != ".lock"]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


@contextmanager
def inject_fault(fault, call_index):
    """Make the write or rename with that index fail."""
    method_name = "write_bytes" if fault == "full disk" else "replace"
    original_method, call_counter = getattr(Path, method_name), count()

    def call_or_fail(path, argument):
        if next(call_counter) != call_index:
            return original_method(path, argument)
        if fault == "full disk":
            original_method(path, argument[: len(argument) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        if fault == "interrupt after rename":
            original_method(path, argument)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, method_name, call_or_fail)
        yield


def assert_all_or_nothing(operation, directory, fault):
    """Fail each file operation in turn, and assert that `directory` changes only on success."""
    expected_error = FileWriteError if fault == "full disk" else KeyboardInterrupt
    expected = take_snapshot(directory)
    for call_index in count():
        try:
            with inject_fault(fault, call_index):
                result = operation()
        except expected_error:
            assert take_snapshot(directory) == expected, call_index
        else:
            assert call_index > 0 and take_snapshot(directory) != expected
            return result
