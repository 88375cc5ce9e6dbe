"""Tables and matrices from any format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import DataError
from gna.base.paths import PathLike, as_path
from gna.graph.axes import Array
from gna.io.archives import as_column, as_labels, is_archive, is_parquet, open_archive, require_size
from gna.io.reading import blaming, require_positions
from gna.io.text.tables import Key, ragged_rows, text_columns, text_matrix, whole_blocks


@dataclass(frozen=True)
class FileColumns:
    """Columns of finite numbers, and where they came from."""

    source: str
    columns: dict[str, Array]
    first: int = 0  # The rows of the file before these.
    labels: Sequence[str] | None = None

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


def read_table(path: PathLike, columns: Sequence[str], key: Key = None) -> FileColumns:
    """The named columns of a text table or a workbook, or of the object `key` in an archive.

    A text table may be compressed. Its header is a line that has all the columns, in any letter
    case, and `key` chooses among several blocks.
    """
    (table,) = read_chunks(path, columns, key, None)
    return table


def read_chunks(
    path: PathLike, columns: Sequence[str], key: Key, rows: int | None, labels: str | None = None
) -> Iterator[FileColumns]:
    """`read_table`, so many rows at a time. The tables of archives are never in memory whole."""
    source = source_name(path, key)
    with blaming(source):
        for first, found, texts in _chunks(Path(path), columns, key, rows, labels):
            yield _finite(FileColumns(source, dict(zip(columns, found, strict=True)), first, texts))


def _finite(table: FileColumns) -> FileColumns:
    for column, values in table.columns.items():
        table.require(column, np.isfinite(values), "be finite")
    return table


def _spans(count: int, rows: int | None, width: int) -> Iterator[slice]:
    if not count:
        raise ValueError("expected a table with at least one row")
    step = min(rows or count, count)
    require_size(step * width)
    return (slice(first, min(first + step, count)) for first in range(0, count, step))


def _chunks(
    path: Path, columns: Sequence[str], key: Key, rows: int | None, labels: str | None
) -> Iterator[tuple[int, list[Array], list[str] | None]]:
    if is_archive(path):
        with open_archive(path) as archive:
            count, read = archive.table(object_key(key), [*columns, *([labels] if labels else [])])
            for span in _spans(count, rows, len(columns)):
                found = read(span)
                texts = as_labels(found.pop()) if labels else None
                yield span.start, list(map(as_column, found)), texts
    else:
        numbers, texts = text_columns(whole_blocks(path), columns, key, labels)
        for span in _spans(len(numbers), rows, len(columns)):
            yield span.start, list(numbers[span].T), texts[span] if labels else None


def read_positions(
    path: PathLike, columns: Sequence[int], key: Key, labels: int | None
) -> FileColumns:
    """Columns of a text table, Parquet or a matrix by their positions, each named like "0"."""
    with blaming(source := source_name(path, key)):
        if is_parquet(Path(path)):
            with open_archive(Path(path)) as archive:
                names = archive.fields("")
            require_positions([*columns, labels or 0], len(names))
            label = None if labels is None else names[labels]
            ((_, found, texts),) = _chunks(
                Path(path), [names[k] for k in columns], key, None, label
            )
            numbers = np.column_stack(found)
        elif is_archive(Path(path)):
            matrix = _stored_matrix(Path(path), key)
            require_positions(columns, matrix.shape[1])
            if labels is not None:
                raise ValueError("a matrix has no column of labels")
            numbers, texts = matrix[:, columns], None
        else:
            numbers, texts = text_columns(whole_blocks(Path(path)), columns, key, labels)
            next(_spans(len(numbers), None, len(columns)))
        table = FileColumns(source, {str(k): x for k, x in zip(columns, numbers.T, strict=True)})
        return replace(_finite(table), labels=texts or None)


def read_matrix(path: PathLike, key: Key = None) -> Array:
    """A finite matrix: a text file without a header, or the object `key` in an archive."""
    path = Path(path)
    with blaming(source_name(path, key)):
        stored = is_archive(path)
        matrix = _stored_matrix(path, key) if stored else text_matrix(whole_blocks(path), key)
        require_finite(matrix)
        return matrix


def read_rows(path: PathLike) -> list[tuple[int, Array]]:
    """The rows of numbers in a text file, of any lengths, each with the number of its line."""
    with blaming(str(path)):
        return ragged_rows(whole_blocks(as_path(path)))


def _stored_matrix(path: Path, key: Key) -> Array:
    with open_archive(path) as archive:
        matrix = archive.array(archive.choose(object_key(key))).values.astype(np.float64)
    if matrix.ndim != 2:
        raise ValueError(f"expected a matrix, found shape {matrix.shape}")
    return matrix


def object_key(key: Key) -> str | None:
    return None if key is None else str(key)


def require_finite(values: Array) -> None:
    """A ValueError names the first entry that is not, for `blaming` to put the file's name to."""
    if not np.isfinite(values).all():
        index = np.unravel_index(np.argmin(np.isfinite(values)), values.shape)
        place = [str(position + 1) for position in index]
        where = "row {}, column {}".format(*place) if len(place) == 2 else ", ".join(place)
        raise ValueError(f"{'' if len(place) == 2 else 'entry '}{where} is {values[index]}")


def source_name(path: PathLike, key: Key) -> str:
    as_path(path)  # It refuses what is no path.
    return str(path) if key is None else f'{path}, "{key}"'
