"""What all readers share. The message of every failure starts with the file's name."""

import bz2
import gzip
import lzma
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, cast

from gna.base.errors import DataError, Error, OutOfMemoryError, WiringError
from gna.base.spelling import advice

MAX_TEXT_CHARACTERS = 64 * 2**20


@contextmanager
def blaming(source: str) -> Iterator[None]:
    """Whatever goes wrong within the block becomes a `DataError` that starts with `source`."""
    # On damaged bytes, zlib, h5py and uproot raise exceptions of nearly every class.
    try:
        yield
    except WiringError as error:
        raise DataError(f"{source}: {error}") from error
    except MemoryError as error:
        raise OutOfMemoryError(f"{source}: out of memory. {error}".strip()) from error
    except Error:
        raise
    except FileNotFoundError as error:
        raise DataError(f"{source}: no such file") from error
    except (IsADirectoryError, PermissionError) as error:
        raise DataError(f"{source}: {str(error.strerror).lower()}") from error
    except UnicodeDecodeError as error:
        remedy = "save it as UTF-8, or as .xlsx, .parquet, .npy, .npz, .h5 or .root"
        raise DataError(f"{source}: not UTF-8 text; {remedy}") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        if type(error) is not ValueError:
            cause = f"damaged or unreadable ({cause})"
        raise DataError(f"{source}: {cause}") from error


def require_names(kind: str, wanted: Iterable[str], present: Sequence[str]) -> None:
    for name in wanted:
        if name not in present:
            raise ValueError(f'no {kind} "{name}". {advice(str(name), present)}')


def require_positions(wanted: Iterable[int], width: int) -> None:
    for column in wanted:
        if not 0 <= column < width:
            raise ValueError(f"it has the columns 0 to {width - 1}, but not {column}")


def open_text(path: Path, newline: str | None = None) -> TextIO:
    openers = {".bz2": bz2.open, ".gz": gzip.open, ".xz": lzma.open}
    opener: Any = openers.get(path.suffix.lower(), open)
    return cast(TextIO, opener(path, "rt", encoding="utf-8-sig", newline=newline))


def read_text(path: Path, newline: str | None = None) -> str:
    """A UTF-8 file, which may be compressed. Call it within `blaming`."""
    with open_text(path, newline) as file:
        text = file.read(MAX_TEXT_CHARACTERS + 1)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"longer than the limit of {MAX_TEXT_CHARACTERS} characters")
    return text
