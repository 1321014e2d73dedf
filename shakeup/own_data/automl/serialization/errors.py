"""The errors of opening a model file."""

from pathlib import Path

from shakeup.refusal import Refusal


class ModelFileError(Refusal):
    """The model at `path` cannot be opened."""

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message)
        self.path = path


class ModelNotFoundError(ModelFileError):
    """There is no model file at `path`."""


class CorruptModelError(ModelFileError):
    """The file is truncated, damaged or not a model."""


class ModelTooLargeError(ModelFileError):
    """The file, or its decompressed content, exceeds the size limit."""


class UnsupportedModelFormatError(ModelFileError):
    """A later version of Shakeup wrote the file."""


class UnsafeModelError(ModelFileError):
    """A format 1 file names a callable that no release stored."""
