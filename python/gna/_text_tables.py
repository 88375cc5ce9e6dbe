"""Numbers from text tables, however a person or a spreadsheet saved them."""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice

import numpy as np
from numpy.typing import NDArray

from gna._axes import Array
from gna._spelling import advice

SEPARATORS = "\t;,| "
# A spreadsheet's #REF! or #N/A is a missing number, which must not pass for a comment.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")
_VALUE = re.compile(r"[-+\u2212.\d#]|(nan|inf|n/?a)$", re.IGNORECASE)
# A comma that cannot be one between thousands.
_DECIMAL_COMMA = re.compile(r"(?<!\d)0,\d|\d{4},\d|\d,(\d{1,2}|\d{4,})(?!\d)")

Rename = Callable[[str], str]


def _lines(text: str, first: int = 1) -> list[tuple[int, str]]:
    """Numbered lines from `first` on, without comments and the empty rows of spreadsheets."""
    lines = (_COMMENT.sub("", line) for line in text.split("\n")[first - 1 :])
    return [(n, line) for n, line in enumerate(lines, first) if line.strip(SEPARATORS + '"\xa0')]


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _as_written(name: str) -> str:
    return name


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: list[str]  # in lower case
    last_repeats: bool = False  # It is named like "(id)+", and a row's first value counts.

    def positions(self, columns: Sequence[str]) -> list[int]:
        if repeated := [column for column in columns if self.names.count(column.casefold()) > 1]:
            raise ValueError(f'the header has the column "{repeated[0]}" twice')
        return [self.names.index(column.casefold()) for column in columns]


def _header(number: int, line: str, columns: Sequence[str], rename: Rename) -> Header | None:
    """If this line has all the columns."""
    line = _COMMENT.sub("", line.casefold().lstrip("# "))
    for separator in SEPARATORS:
        names = [rename(cell) for cell in _cells(line, separator)]
        if all(column.casefold() in names for column in columns):
            return Header(number, separator, names, line.rstrip().endswith(")+"))
    return None


def find_header(text: str, columns: Sequence[str], rename: Rename = _as_written) -> Header:
    """`rename` turns other names of a column, in lower case, into the one in `columns`."""
    # A title may name the columns too, so the header is the last such line above the data. It is
    # a comment in what numpy.savetxt writes.
    found, plain = None, False
    for number, line in enumerate(text.split("\n"), start=1):
        comment = not _lines(line)
        if (header := _header(number, line, columns, rename)) and not (comment and plain):
            found, plain = header, not comment
        elif found and not comment:
            break
    if not found:
        cause = _why_no_header(text, columns, rename)
        raise ValueError(f"no header line with the columns {', '.join(columns)}; {cause}")
    return found


def text_columns(text: str, columns: Sequence[str]) -> Array:
    header = find_header(text, columns)
    lines = _lines(text, header.line + 1)
    return _numbers(lines, header.separator, len(header.names), header.positions(columns))


def _why_no_header(text: str, columns: Sequence[str], rename: Rename) -> str:
    if not text.strip():
        return "it is empty"
    top = islice(filter(str.strip, text[:100_000].split("\n")), 50)
    wanted = {column.casefold() for column in columns}
    names = max(
        (_cells(line.lstrip("# "), separator) for line in top for separator in SEPARATORS),
        key=lambda cells: len(wanted & {rename(cell.casefold()) for cell in cells}),
        default=[],
    )
    present = {rename(name.casefold()) for name in names}
    if wanted & present:
        missing = next(column for column in columns if column.casefold() not in present)
        return f'"{missing}" is missing. {advice(missing, filter(None, names))}'
    return f"it starts with {text.strip()[:60]!r}"


class Body:
    """The rows below a header, a stretch of whole lines at a time."""

    def __init__(self, header: Header, columns: Sequence[str]) -> None:
        self._header, self._picked = header, header.positions(columns)
        self._next_line = header.line + 1
        self._decimal_commas = False

    def parse(self, text: str) -> tuple[NDArray[np.intp], Array]:
        """The number of each row's line, and the rows."""
        first, lines = self._next_line, text.removesuffix("\n").split("\n")
        self._next_line += len(lines)
        if self._header.separator != "," and not self._decimal_commas and "," in text:
            # The first stretch that shows what its commas mean decides for those after it.
            self._decimal_commas = "." not in text and bool(_DECIMAL_COMMA.search(text))
        if (rows := self._regular(lines)) is not None:
            return np.arange(first, first + len(rows)), rows
        kept = [(first + n - 1, line) for n, line in _lines(text)]
        if (rows := self._regular([line for _, line in kept])) is None:
            separator, width = self._header.separator, len(self._header.names)
            self._require_cells(kept)
            if self._header.last_repeats:
                kept = [(n, separator.join(_cells(line, separator)[:width])) for n, line in kept]
            rows = _numbers(kept, separator, width, self._picked)
        return np.array([n for n, _ in kept], np.intp), rows

    def _require_cells(self, lines: list[tuple[int, str]]) -> None:
        for number, line in lines:
            cells = _cells(line, self._header.separator)
            if empty := [k for k in self._picked if not any(cells[k : k + 1])]:
                name = self._header.names[empty[0]]
                raise ValueError(f'line {number} has no value in the column "{name}"')

    def _regular(self, lines: list[str]) -> Array | None:
        """NumPy's parser is twenty times faster, where every line has all its values."""
        separator, width = self._header.separator, len(self._header.names)
        if not lines or not lines[0].strip():
            return None
        if self._decimal_commas:
            if any("." in line for line in lines):
                return None
            lines = [line.replace(",", ".") for line in lines]
        # Empty cells at the end of all rows are a spreadsheet's padding.
        if padding := lines[0][len(lines[0].rstrip(separator)) :]:
            lines = [line.removesuffix(padding) for line in lines]
        # With a field for each column, it refuses a row of another length.
        fields = [(str(k), float if k in self._picked else "U1") for k in range(width)]
        delimiter = None if separator == " " else separator
        try:
            rows = np.loadtxt(lines, fields, None, delimiter, quotechar='"', ndmin=1)
        except ValueError:
            return None
        # A comment may begin in a column that is not read.
        others = (rows[str(k)] for k in range(width) if k not in self._picked)
        if len(rows) != len(lines) or any((cells == "#").any() for cells in others):
            return None
        return np.stack([rows[str(k)] for k in self._picked]).T


def ragged_rows(text: str) -> list[tuple[int, Array]]:
    """Rows of any length with their line numbers, without the titles above them."""
    lines = _lines(text)
    separator = next((s for s in SEPARATORS if any(s in x.strip() for _, x in lines[-50:])), " ")
    rows = [(number, _cells(line, separator)) for number, line in lines]
    data = dropwhile(lambda row: _is_title(row[1]), rows)
    return [(number, to_numbers([(number, cells)])[0]) for number, cells in data]


def _is_title(cells: Sequence[str]) -> bool:
    return 2 * sum(bool(_VALUE.match(cell)) for cell in cells) < len(cells)


def text_matrix(text: str) -> Array:
    lines = _lines(text)
    if not lines:
        raise ValueError("it is empty")
    separator = next((s for s in SEPARATORS if s in lines[-1][1].strip()), " ")

    titles: list[str] = []
    while len(lines) > 1 and _is_title(_cells(lines[0][1], separator)):
        titles = _cells(lines.pop(0)[1], separator)
    number, first = lines[0]
    width = len(cells := _cells(first, separator))
    # Empty cells at the end of all rows are a spreadsheet's padding, unless they have a heading.
    if separator != " " and width < len(titles) == first.count(separator) + 1:
        raise ValueError(f'line {number} has no value in the column "{titles[width]}"')
    if _is_numbered_header(cells, [_cells(line, separator) for _, line in lines[1:2]]):
        raise ValueError(
            f"line {number} numbers the columns. Save the matrix without a header and row labels;"
            " in pandas, with header=False, index=False"
        )
    return _numbers(lines, separator, width, range(width))


def _is_numbered_header(cells: list[str], below: list[list[str]]) -> bool:
    """Whether this is the 0, 1, 2, ... that pandas writes above a matrix of floats."""
    labelled = cells[:1] == [""]
    counts = cells[labelled:] == [str(k) for k in range(len(cells) - labelled)]
    floats = all("." in cell or "e" in cell for row in below for cell in row)
    return counts and (labelled or (len(cells) > 2 and bool(below) and floats))


def _numbers(
    lines: list[tuple[int, str]], separator: str, width: int, picked: Sequence[int]
) -> Array:
    rows = []
    for number, line in lines:
        cells = _cells(line, separator)
        if not max(picked) < len(cells) <= width:
            raise ValueError(f"line {number} has {len(cells)} values, expected {width}")
        rows.append((number, [cells[index] for index in picked]))
    return to_numbers(rows).reshape(len(rows), len(picked))


def to_numbers(numbered: Sequence[tuple[int, Sequence[str]]]) -> Array:
    """Rows of cells, each with its line number."""
    rows = [row for _, row in numbered]
    # "1,022" alone could be a thousand; a "0,7" or "1,55" in the same table settles it.
    with_commas = [cell for row in rows for cell in row if "," in cell]
    decimal = any(not re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", c) for c in with_commas)
    decimal = decimal and not any("." in cell for row in rows for cell in row)

    def number_in(cell: str, line: int) -> float:
        try:
            return float((cell.replace(",", ".") if decimal else cell).replace("\u2212", "-"))
        except ValueError:
            cause = "is not a number"
            if "," in cell:
                cause = "is ambiguous; write decimal points and no thousands separators"
            raise ValueError(f"line {line}: {cell[:40]!r} {cause}") from None

    return np.array([[number_in(cell, line) for cell in row] for line, row in numbered], float)
