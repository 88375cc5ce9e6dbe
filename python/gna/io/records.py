"""Long tables whose columns may be optional or have several names, a block of rows at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import DataError
from gna.base.paths import PathLike, as_path
from gna.graph.axes import Array
from gna.io.archives import as_column, is_archive, open_archive
from gna.io.column_names import Column, Form
from gna.io.reading import blaming
from gna.io.table_files import stored_table
from gna.io.text.blocks import Rows, TextBlock
from gna.io.text.headers import Match, matches
from gna.io.text.numbers import Parser
from gna.io.text.tables import listed, missing_header, streamed_blocks

ROWS = 2**18
# Text is parsed in stretches that fit the cache, and so many of them make a block.
_STRETCHES = 8
# To say why none of them has the columns.
_BLOCKS_KEPT = 10


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a file, from the data row `first` on."""

    source: str
    columns: dict[str, Array]
    first: int = 0
    lines: NDArray[np.intp] | None = None

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def require(self, column: str, valid: NDArray[np.bool_], rule: str) -> None:
        """Name the first row that is not `valid`; `rule` follows the value."""
        if not valid.all():
            row = int(np.argmin(valid))
            place = f"data row {self.first + row} (counted from 0)"
            if self.lines is not None:
                place = f"line {self.lines[row]}, {place}"
            raise DataError(
                f"{self.source}: {place}: {column} {self.columns[column][row]:.15g} {rule}"
            )

    def finite(self, column: str) -> Array:
        self.require(column, np.isfinite(self.columns[column]), "is not finite")
        return self.columns[column]

    def whole(self, column: str) -> NDArray[np.int64]:
        values = self.columns[column]
        self.require(column, values == np.floor(values), "is not a whole number")
        self.require(column, abs(values) < 2**53, "is beyond the limit of 2^53")
        return values.astype(np.int64)


def read_blocks(path: PathLike, forms: Sequence[Form]) -> Iterator[Block]:
    """At least one block, in the first of the forms that the file has."""
    path = as_path(path)
    with blaming(str(path)):
        if is_archive(path):
            yield from _archive_blocks(path, forms)
        else:
            yield from blocks_of_text(streamed_blocks(path), str(path), forms)


def read_block(path: PathLike, forms: Sequence[Form], limit: int) -> Block:
    """The whole of a table that has from one to `limit` rows."""
    blocks = []
    for block in read_blocks(path, forms):
        if block.first + len(block) > limit:
            raise DataError(f"{path}: more rows than the limit of {limit}")
        blocks.append(block)
    if not any(map(len, blocks)):
        raise DataError(f"{path}: expected a table with at least one row")
    columns = {name: np.concatenate([b.columns[name] for b in blocks]) for name in block.columns}
    lines = [b.lines for b in blocks if b.lines is not None]
    return Block(str(path), columns, 0, np.concatenate(lines) if lines else None)


def _converted(columns: Mapping[str, Column], values: Iterable[Array]) -> dict[str, Array]:
    """In our units."""
    with np.errstate(over="ignore"):
        return {name: columns[name].converted(x) for name, x in zip(columns, values, strict=True)}


def blocks_of_text(
    text: Iterable[TextBlock], source: str, forms: Sequence[Form]
) -> Iterator[Block]:
    """The rows of the one table in a text that has one of the forms."""
    seen: list[TextBlock] = []

    def noted() -> Iterator[TextBlock]:
        for block in text:
            seen[_BLOCKS_KEPT:] = [block]
            yield block

    found = matches(noted(), lambda names: any(form.fits(names) for form in forms))
    if (match := next(found, None)) is None:
        least = [f for f in forms if not any(set(g.required) < set(f.required) for g in forms)]
        cause = missing_header(seen, least[0].required, least[0].headings).rstrip(".")
        others = (f"\nIt may have {', '.join(form.required)} instead." for form in least[1:])
        raise ValueError(f"{cause}.{''.join(others)}")
    form = next(form for form in forms if form.fits(match.layout.names))
    columns = form.columns(match.layout.names, source, match.layout.units)
    parser, first = Parser(match.layout, [column.position for column in columns.values()]), 0
    # Empty lines or comments between rows might be all that parts their events.
    parted = "event" in form.optional and "event" not in columns
    stretches = _all_rows(match, found, parted)
    while parts := [(rows.lines, parser.numbers(rows)) for rows in islice(stretches, _STRETCHES)]:
        lines, numbers = zip(*parts, strict=True)
        values = np.concatenate([part.T for part in numbers], axis=1)
        yield Block(source, _converted(columns, values), first, np.concatenate(lines))
        first += values.shape[1]


def _all_rows(match: Match, later: Iterable[Match], parted: bool) -> Iterator[Rows]:
    """At least one stretch."""
    filled = (rows for rows in match.rows() if len(rows.lines))
    yield next(filled, Rows.of([]))
    yield from filled
    for other in later:
        if not other.inherited or parted:
            remedy = "Keep one, or make them one table"
            remedy += ' with a column "event"' if parted else ""
            raise ValueError(f"it has several blocks of rows: {listed([match, other])}. {remedy}")
        if other.block.titles:  # The parser names what is wrong with them.
            yield Rows.of(other.block.titles)
        yield from other.rows()


def _archive_blocks(path: Path, forms: Sequence[Form]) -> Iterator[Block]:
    with open_archive(path) as archive:
        tables = archive.tables()
        # What `Table.save` writes has its events' numbers beside the group of columns.
        grouped: dict[str | None, str | None]
        grouped = {f"{key}/columns": key for key in tables if "offsets" in tables[key]}
        tables = {key: names + ["event"] * (key in grouped) for key, names in tables.items()}
        form, key, stored = _table_of(tables, forms)
        columns = form.columns(stored, str(path))
        names = [stored[column.position] for column in columns.values()]
        if key in grouped:
            yield from _saved_blocks(path, grouped[key], columns, names)
            return
        count, read = archive.table(key, names)
        for first in range(0, max(count, 1), ROWS):
            values = read(slice(first, min(first + ROWS, count)))
            yield Block(str(path), _converted(columns, map(as_column, values)), first)


def _saved_blocks(
    path: Path, key: str | None, columns: Mapping[str, Column], names: Sequence[str]
) -> Iterator[Block]:
    with stored_table(path, key) as stored:
        first = 0
        for part in stored.parts(ROWS):
            events = np.repeat(np.asarray(part.events), np.diff(np.asarray(part.offsets)))
            has = {**part.columns, "event": events}
            yield Block(str(path), _converted(columns, (as_column(has[x]) for x in names)), first)
            first += len(events)


def _table_of(
    tables: Mapping[str | None, list[str]], forms: Sequence[Form]
) -> tuple[Form, str | None, list[str]]:
    for form in forms:
        keys = [k for k in tables if form.fits(tables[k])]
        if len(keys) > 1:
            raise ValueError(f'both "{keys[0] or "/"}" and "{keys[1]}" have the columns; keep one')
        if keys:
            return form, keys[0], tables[keys[0]]
    wanted = " or ".join(", ".join(form.required) for form in forms)
    found = "; ".join(f"{key or '/'}: {', '.join(names)}" for key, names in tables.items())
    raise ValueError(f"no table with the columns {wanted}. It has {found or 'nothing'}")
