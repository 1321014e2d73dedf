"""Errors for values that do not fit a column's type or format."""

from collections.abc import Hashable

from shakeup.refusal import Refusal


class SchemaError(Refusal):
    """A column is absent, or holds a value that cannot be read as the column's type.

    Attributes
    ----------
    column : hashable or None
        The column's name.
    row : hashable or None
        The row's number in a file, or its index label in a DataFrame.
    value : object or None
        The value that was rejected.
    """

    def __init__(
        self, message: str, column: Hashable = None, row: Hashable = None, value: object = None
    ):
        super().__init__(message)
        self.column = column
        self.row = row
        self.value = value


class AmbiguousFormatError(SchemaError):
    """A value has more than one reading, and nothing in the input selects one."""


class SchemaWarning(UserWarning):
    """Rows were predicted, but differ from the training rows: an unseen category, for example."""
