"""Numbers from text tables, however a person or a spreadsheet saved them."""

import csv
import re
from collections.abc import Sequence
from itertools import islice

import numpy as np

from gna._axes import Array
from gna._spelling import advice

SEPARATORS = "\t;,| "
# A spreadsheet's #REF! or #N/A is a missing number, which must not pass for a comment.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")
_VALUE = re.compile(r"[-+\u2212.\d#]|(nan|inf|n/?a)$", re.IGNORECASE)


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


def _header(line: str, columns: Sequence[str]) -> tuple[str, list[str]] | None:
    """The separator and the names, in lower case, if this line has all the columns."""
    line = _COMMENT.sub("", line.casefold().lstrip("# "))
    for separator in SEPARATORS:
        names = _cells(line, separator)
        if all(column.casefold() in names for column in columns):
            return separator, names
    return None


def text_columns(text: str, columns: Sequence[str]) -> Array:
    # A title may name the columns too, so the header is the last such line above the data. It is
    # a comment in what numpy.savetxt writes.
    found, plain = None, False
    for number, line in enumerate(text.split("\n"), start=1):
        comment = not _lines(line)
        if (header := _header(line, columns)) and not (comment and plain):
            found, plain = (number, *header), not comment
        elif found and not comment:
            break
    if not found:
        cause = _why_no_header(text, columns)
        raise ValueError(f"no header line with the columns {', '.join(columns)}; {cause}")
    number, separator, names = found
    if repeated := [column for column in columns if names.count(column.casefold()) > 1]:
        raise ValueError(f'the header has the column "{repeated[0]}" twice')
    picked = [names.index(column.casefold()) for column in columns]
    return _numbers(_lines(text, number + 1), separator, len(names), picked)


def _why_no_header(text: str, columns: Sequence[str]) -> str:
    if not text.strip():
        return "it is empty"
    top = islice(filter(str.strip, text[:100_000].split("\n")), 50)
    wanted = {column.casefold() for column in columns}
    names = max(
        (_cells(line.lstrip("# "), separator) for line in top for separator in SEPARATORS),
        key=lambda cells: len(wanted & {cell.casefold() for cell in cells}),
        default=[],
    )
    present = {name.casefold() for name in names}
    if wanted & present:
        missing = next(column for column in columns if column.casefold() not in present)
        return f'"{missing}" is missing. {advice(missing, filter(None, names))}'
    return f"it starts with {text.strip()[:60]!r}"


def text_matrix(text: str) -> Array:
    lines = _lines(text)
    if not lines:
        raise ValueError("it is empty")
    separator = next((s for s in SEPARATORS if s in lines[-1][1].strip()), " ")

    def is_title(line: str) -> bool:
        cells = _cells(line, separator)
        return 2 * sum(bool(_VALUE.match(cell)) for cell in cells) < len(cells)

    titles: list[str] = []
    while len(lines) > 1 and is_title(lines[0][1]):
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
