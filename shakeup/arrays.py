"""The one type that every layer shares."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
