"""Tables and matrices from any format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gna._archives import is_archive, open_archive, require_size
from gna._axes import Array
from gna._errors import DataError
from gna._paths import PathLike, as_path
from gna._reading import blaming, read_text
from gna._text_tables import text_columns, text_matrix


@dataclass(frozen=True)
class Table:
    """Columns of finite numbers, and where they came from."""

    source: str
    columns: dict[str, Array]
    first: int = 0  # The rows of the file before these.

    def __getitem__(self, column: str) -> Array:
        return self.columns[column]

    def error(self, cause: str) -> DataError:
        return DataError(f"{self.source}: {cause}")

    def require(self, column: str, valid: NDArray[np.bool_], rule: str) -> None:
        """Name the first row that is not `valid`; `rule` completes "must ..."."""
        if not valid.all():
            row = int(np.argmin(valid))
            found = f"data row {self.first + row + 1} has {self[column][row]:g}"
            raise self.error(f'column "{column}" must {rule}, but {found}')

    def increasing(self, column: str) -> Array:
        self.require(column, np.diff(self[column], prepend=-np.inf) > 0, "increase")
        return self[column]

    def non_negative(self, column: str) -> Array:
        self.require(column, self[column] >= 0, "not be negative")
        return self[column]


def read_table(path: PathLike, columns: Sequence[str], key: str | None = None) -> Table:
    """The named columns of a text table, or of the object `key` in an npz, HDF5 or ROOT file.

    A text table may be compressed. Its header is a line that has all the
    columns, in any letter case, and shows which separator is in use. A ROOT histogram has no
    column names: it gives (left edge, height) or (left edge, right edge, height).
    """
    (table,) = read_chunks(path, columns, key, None)
    return table


def read_chunks(
    path: PathLike, columns: Sequence[str], key: str | None, rows: int | None
) -> Iterator[Table]:
    """`read_table`, so many rows at a time. Trees and HDF5 tables are never in memory whole."""
    source = source_name(path, key)
    with blaming(source):
        for first, found in _chunks(Path(path), columns, key, rows):
            table = Table(source, dict(zip(columns, found, strict=True)), first)
            for column in columns:
                table.require(column, np.isfinite(table[column]), "be finite")
            yield table


def _chunks(
    path: Path, columns: Sequence[str], key: str | None, rows: int | None
) -> Iterator[tuple[int, list[Array]]]:
    def spans(count: int) -> Iterator[slice]:
        if not count:
            raise ValueError("expected a table with at least one row")
        step = min(rows or count, count)
        require_size(step * len(columns))
        return (slice(first, min(first + step, count)) for first in range(0, count, step))

    if is_archive(path):
        with open_archive(path) as archive:
            count, read = archive.table(key, columns)
            yield from ((span.start, read(span)) for span in spans(count))
    else:
        numbers = text_columns(read_text(path), columns)
        yield from ((span.start, list(numbers[span].T)) for span in spans(len(numbers)))


def read_matrix(path: PathLike, key: str | None = None) -> Array:
    """A finite matrix: a text file without a header, or the object `key` in an archive."""
    path = Path(path)
    with blaming(source_name(path, key)):
        if is_archive(path):
            with open_archive(path) as archive:
                matrix = archive.array(archive.choose(key)).values.astype(np.float64)
        else:
            matrix = text_matrix(read_text(path))
        if matrix.ndim != 2:
            raise ValueError(f"expected a matrix, found shape {matrix.shape}")
        require_finite(matrix)
        return matrix


def require_finite(values: Array) -> None:
    if not np.isfinite(values).all():
        index = np.unravel_index(np.argmin(np.isfinite(values)), values.shape)
        place = [str(position + 1) for position in index]
        where = "row {}, column {}".format(*place) if len(place) == 2 else ", ".join(place)
        raise ValueError(f"{'' if len(place) == 2 else 'entry '}{where} is {values[index]}")


def source_name(path: PathLike, key: str | None) -> str:
    return f'{path}, "{key}"' if is_archive(as_path(path)) and key is not None else str(path)
