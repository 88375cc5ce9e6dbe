"""What gna raises, and how it warns."""

import sys
import warnings
from pathlib import Path
from types import FrameType


class Error(Exception):
    """Base of all of gna's errors. The graph stays usable after any of them."""


class WiringError(Error, ValueError):
    """The graph cannot be built as asked: axes, precisions, inputs or values do not fit."""


class UnknownName(WiringError, KeyError):
    __str__ = Exception.__str__  # A KeyError would show the message in quotes.


class NoEntry(WiringError, IndexError):
    """A position beyond the end of an axis."""


class Unsupported(WiringError, TypeError):
    """Python or NumPy asks of an output what it cannot do."""


class EvaluationError(Error, RuntimeError):
    """A node could not compute its outputs."""


class RowError(EvaluationError):
    """One row of a table is at fault: `row`, counted from 0 along `axis`, for the `cause`.

    where: the node or the file that found it, or empty.
    """

    def __init__(self, axis: str, row: int, cause: str, where: str = "") -> None:
        super().__init__(axis, row, cause, where)
        self.axis, self.row, self.cause, self.where = axis, row, cause, where

    def __str__(self) -> str:
        place = f"{self.where}, row" if self.where else "Row"
        return f'{place} {self.row} of "{self.axis}": {self.cause}'


class OutOfMemoryError(Error, MemoryError):
    """A read needs more memory than the host or the GPU has."""


class DeviceError(Error, RuntimeError):
    """The GPU is missing or has failed."""


class DataError(Error):
    """A file is missing or damaged."""


def warn(message: str) -> None:
    """Warn at the line of the user's code that led here."""
    from gna._core import logs_warnings

    if not logs_warnings():
        return
    package = str(Path(__file__).parents[1])
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, RuntimeWarning, stacklevel=level)
