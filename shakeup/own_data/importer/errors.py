"""Errors in the input of `shakeup new` and `shakeup class new`."""

from shakeup.refusal import Refusal


class InvalidOptionError(Refusal):
    """An option is malformed, or conflicts with another option."""


class InvalidTargetError(Refusal):
    """No model can be trained and scored on the target in `column`."""

    def __init__(self, message: str, column: str | None = None):
        super().__init__(message)
        self.column = column


class AmbiguousPositiveClassError(Refusal):
    """The result depends on the positive class, and the labels do not determine it."""


class SampleSubmissionError(Refusal):
    """The sample submission does not match the test file, the classes or the metric."""
