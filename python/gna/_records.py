"""Long tables whose columns may be optional or have several names, a block of rows at a time."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from gna._archives import as_column, is_archive, open_archive
from gna._axes import Array
from gna._errors import DataError, warn
from gna._paths import PathLike, as_path
from gna._reading import blaming, open_text
from gna._table_files import stored_table
from gna._text_tables import Body, Header, find_header

ROWS = 2**18
# The header must be within the first stretch, and no line may be longer than one.
_CHARACTERS = 2**21
_HEADER_LINES = 1000


@dataclass(frozen=True)
class Form:
    """What a kind of table holds. Names match in any letter case.

    aliases: the other names of a column, in lower case.
    units: those that may follow a name, as in "radius (cm)" or "time_ns".
    """

    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    units: Sequence[str] = ("cm", "ns")

    def rename(self, name: str) -> str:
        bare = re.sub(rf"[ _/]*[ _/(\[]({'|'.join(self.units)})[)\]]?$", "", name.casefold())
        bare = re.sub(r"[ -]+", "_", bare)
        return next((own for own, others in self.aliases.items() if bare in others), bare)

    def present(self, names: Sequence[str], source: str) -> list[str]:
        """The columns to read, among these renamed ones."""
        unused = [name for name in names if name not in (*self.required, *self.optional)]
        for column in self.optional:
            alike = [name for name in unused if re.match(rf"{column}_*[(\[]?[mu]m", name)]
            alike += difflib.get_close_matches(column, unused, cutoff=0.8)
            if column not in names and alike:
                advice = f'if it is "{column}", call it so (the units are {", ".join(self.units)})'
                warn(f'{source}: the column "{alike[0]}" is ignored; {advice}')
        return [*self.required, *(column for column in self.optional if column in names)]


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
            with open_text(path) as file:
                yield from _text_blocks(file, str(path), forms)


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


def _text_blocks(file: TextIO, source: str, forms: Sequence[Form]) -> Iterator[Block]:
    text = _stretch(file)
    form, header = _form_of("\n".join(text.split("\n", _HEADER_LINES)[:_HEADER_LINES]), forms)
    columns = form.present(header.names, source)
    body, first = Body(header, columns), 0
    text = "".join(text.split("\n", header.line)[header.line :])
    while True:
        lines, rows = body.parse(text)
        yield Block(source, dict(zip(columns, rows.T, strict=True)), first, lines)
        first += len(rows)
        if not (text := _stretch(file)):
            return


def _stretch(file: TextIO) -> str:
    text, rest = file.read(_CHARACTERS), file.readline(_CHARACTERS)
    if len(rest) == _CHARACTERS:
        raise ValueError(f"a line is longer than the limit of {_CHARACTERS} characters")
    return text + rest


def _form_of(top: str, forms: Sequence[Form]) -> tuple[Form, Header]:
    causes = []
    for form in forms:
        try:
            return form, find_header(top, form.required, form.rename)
        except ValueError as error:
            causes.append(str(error))
    others = "".join(f"\nIt may have {', '.join(form.required)} instead." for form in forms[1:])
    raise ValueError(causes[0].rstrip(".") + "." + others)


def _archive_blocks(path: Path, forms: Sequence[Form]) -> Iterator[Block]:
    with open_archive(path) as archive:
        tables = archive.tables()
        # What `Table.save` writes has its events' numbers beside the group of columns.
        grouped: dict[str | None, str | None]
        grouped = {f"{key}/columns": key for key in tables if "offsets" in tables[key]}
        tables = {key: names + ["event"] * (key in grouped) for key, names in tables.items()}
        form, key, stored = _table_of(tables, forms)
        header = Header(0, "", [form.rename(name) for name in stored])
        columns = form.present(header.names, str(path))
        names = [stored[k] for k in header.positions(columns)]
        if key in grouped:
            yield from _saved_blocks(path, grouped[key], dict(zip(columns, names, strict=True)))
            return
        count, read = archive.table(key, names)
        for first in range(0, max(count, 1), ROWS):
            values = read(slice(first, min(first + ROWS, count)))
            yield Block(str(path), dict(zip(columns, values, strict=True)), first)


def _saved_blocks(path: Path, key: str | None, names: Mapping[str, str]) -> Iterator[Block]:
    with stored_table(path, key) as stored:
        first = 0
        for part in stored.parts(ROWS):
            events = np.repeat(np.asarray(part.events), np.diff(np.asarray(part.offsets)))
            has = {**part.columns, "event": events}
            yield Block(str(path), {k: as_column(has[name]) for k, name in names.items()}, first)
            first += len(part)


def _table_of(
    tables: Mapping[str | None, list[str]], forms: Sequence[Form]
) -> tuple[Form, str | None, list[str]]:
    for form in forms:
        keys = [k for k in tables if set(form.required) <= set(map(form.rename, tables[k]))]
        if len(keys) > 1:
            raise ValueError(f'both "{keys[0] or "/"}" and "{keys[1]}" have the columns; keep one')
        if keys:
            return form, keys[0], tables[keys[0]]
    wanted = " or ".join(", ".join(form.required) for form in forms)
    found = "; ".join(f"{key or '/'}: {', '.join(names)}" for key, names in tables.items())
    raise ValueError(f"no table with the columns {wanted}. It has {found or 'nothing'}")
