"""The numbers in rows of text whose layout is known. NumPy parses them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gna.base.integers import EXACT_UP_TO, require_exact_integer
from gna.graph.axes import Array
from gna.io.text.blocks import Rows
from gna.io.text.cells import BARE_EXPONENT, QUOTED, Line, cells, is_word, trimmed, uncommented
from gna.io.workbooks import UNCOMPUTED

_FORTRAN_EXPONENT = re.compile(r"[dD](?<=[\d.][dD])(?=[-+]?\d)")
_FLOAT = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.I | re.ASCII)
# Where commas are decimal, a point must make its cell unreadable: it may group thousands.
_DECIMAL_COMMAS = str.maketrans(",.", ".?")
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
# NumPy is slow to make records of more fields than this.
_FIELDS = 100
_IN_NUMBERS = b'0123456789+-.eE\t\n ,;|"'
# A row may be a title if it begins with a word, or has words for one in so many of its numbers.
# Titles have spaces, but seldom the other separators.
_TITLE_SHARE, _DELIMITED_TITLE_SHARE = 3, 2
_PROPOSAL = "write decimal points and no thousands separators"


@dataclass(frozen=True)
class Layout:
    """width: the cells in a row.
    names: those of the columns, if they have any.
    needed: the cells that even a short row must have. Beyond them lie notes, or nothing.
    last_repeats: the last column is named like "(id)+", and a row's first value counts.
    numeric: the columns that have numbers in most of the first rows.
    units: those of the columns, if the header has a row of them.
    """

    separator: str
    width: int
    names: Sequence[str] = field(default_factory=list)
    needed: int = 0
    last_repeats: bool = False
    numeric: Sequence[int] = ()
    units: Sequence[str] = ()

    def column(self, position: int) -> str:
        if self.names and self.names[position]:
            return f'the column "{self.names[position]}"'
        return f"column {position} (counted from 0)" if self.width > 1 else "a cell"


class Parser:
    """Reads some of the columns, a stretch of rows at a time.

    curves: rows may lack two or more cells at their end, where a curve beside these has ended.
    """

    def __init__(self, layout: Layout, picked: Sequence[int], curves: bool = False) -> None:
        self._layout, self._picked, self._curves = layout, list(picked), curves
        # The first stretch that shows its decimal mark decides for those after it.
        self._mark: str | None = None
        self._shortened: tuple[int, int] | None = None

    def numbers(self, rows: Rows) -> Array:
        if not len(rows.lines):
            return np.empty((0, len(self._picked)))
        separator, width, picked = self._layout.separator, self._layout.width, self._picked
        text = rows.text
        if "#" in text:
            text = "\n".join(uncommented(line, separator, width) for line in text.split("\n"))
        self._mark = self._mark or _decimal_mark(text, separator)
        if (even := self._even(text)) is None:
            table = (self.cells(line) for line in rows.numbered())
            even = "".join("\t".join(row).replace('"', "'") + "\n" for row in table)
            separator, width, picked = "\t", len(picked), list(range(len(picked)))
        try:
            try:
                values = _parsed(plain := self._plain(even), separator, width, picked)
            except ValueError:  # Looking for these in every stretch would take as long as parsing.
                values = _parsed(BARE_EXPONENT.sub(r"\1e", plain), separator, width, picked)
            if len(values) != len(rows.lines):
                raise ValueError("a quote is not closed")
        except ValueError as error:
            for line in rows.numbered():
                self._require_numbers(line)
            raise ValueError(f"lines {rows.lines[0]} to {rows.lines[-1]}: {error}") from None
        self._require_exact(rows, values)
        self._refuse_titles(rows)
        return values

    def cells(self, line: Line) -> list[str]:
        """The picked ones, of a row that has the right length."""
        layout = self._layout
        if line[1].count('"') % 2 and re.search(rf'(^|[{layout.separator}]) *"[^"]*$', line[1]):
            raise ValueError(f"line {line[0]}: a quote is not closed; keep each row on one line")
        row = cells(line[1], layout.separator, layout.width)
        if len(row) != layout.width or self._shortened:
            self._require_length(line[0], row)
            row += [""] * (layout.width - len(row))
        return [row[k] for k in self._picked]

    def _require_length(self, number: int, row: list[str]) -> None:
        layout, count = self._layout, len(row)
        if count >= layout.width:
            count = max(len(trimmed(row)), layout.width)
        if self._shortened and count > self._shortened[1]:
            number, count = self._shortened
        elif count >= layout.width:
            if count == layout.width or layout.last_repeats:
                return
        elif layout.separator != " " and count > max(self._picked):
            if count >= layout.needed:
                return
            if self._curves and count <= layout.needed - 2:
                self._shortened = number, count
                return
        cause = f"line {number} has {count} values, expected {layout.width}"
        if layout.separator == " " and count < layout.width:
            cause += "; spaces do not show which are missing, so separate them with commas"
        raise ValueError(cause)

    def _even(self, text: str) -> str | None:
        """The text without its padding, if NumPy will split each line into the right cells."""
        separator, width = self._layout.separator, self._layout.width
        if separator == " ":  # NumPy counts the cells itself.
            if '"' in text:  # It would find one more in spaces behind a quote.
                text = "\n".join(map(str.rstrip, text.split("\n")))
            return None if self._layout.last_repeats else text
        if self._shortened or (separator == "," == self._mark) or ('"' in text and ' "' in text):
            return None
        first = text[: text.index("\n")]
        if (extra := QUOTED.sub("", first).count(separator) + 1 - width) > 0:
            text = text.replace(separator * extra + "\n", "\n")
        others = bytes(set(range(256)) - set(f'{separator}\n"'.encode()))
        frame = text.encode().translate(None, others).decode()
        if not _repeats(frame):  # Perhaps only some rows have quotes.
            frame = QUOTED.sub("", frame)
        has_width = QUOTED.sub("", frame.partition("\n")[0]) == separator * (width - 1)
        return text if has_width and _repeats(frame) else None

    def _plain(self, text: str) -> str:
        """With numbers as NumPy reads them."""
        text = text.replace("\u2212", "-")
        if "D" in text or "d" in text:
            text = _FORTRAN_EXPONENT.sub("e", text)
        return text.translate(_DECIMAL_COMMAS) if self._mark == "," else text

    def _require_numbers(self, line: Line) -> None:
        for position, cell in zip(self._picked, self.cells(line), strict=True):
            if not cell:
                raise ValueError(f"line {line[0]} has no value in {self._layout.column(position)}")
            if cell == UNCOMPUTED:
                raise ValueError(
                    f"line {line[0]}: the formula in {self._layout.column(position)} was saved"
                    " without its value. Open the workbook in a spreadsheet program, and save it"
                )
            if not _FLOAT.fullmatch(BARE_EXPONENT.sub(r"\1e", self._plain(cell))):
                has_marks = "," in cell or (self._mark == "," and "." in cell)
                in_doubt = has_marks and re.fullmatch(r"[-+\u2212\d.,eE]+", cell)
                cause = f"is ambiguous; {_PROPOSAL}" if in_doubt else "is not a number"
                raise ValueError(f"line {line[0]}: {cell[:40]!r} {cause}")

    def _refuse_titles(self, rows: Rows) -> None:
        """One like "10 GeV" passes for a row if only the column with its number is read."""
        layout, separator = self._layout, self._layout.separator
        unread = set(layout.numeric) - set(self._picked)
        if not (unread and rows.text.encode().translate(None, _IN_NUMBERS)):
            return
        gap, ends = (
            (r"[ \t]+", r"\s") if separator == " " else (f"[{separator}]", rf"\n{separator}")
        )
        # Whatever this does not take for a row is looked at more closely.
        is_spaced = separator == " "
        number = rf"{' *' * (not is_spaced)}(?:nan|[-+.\deE{',' * (separator != ',')}]+)"
        other = rf'(?:{QUOTED.pattern}|[^"{ends}]{"+" if is_spaced else "*"})'
        row = gap.join(number if k in unread else other for k in range(max(unread) + 1))
        indent = r"[ \t]*" * is_spaced
        share = _TITLE_SHARE if separator.isspace() else _DELIMITED_TITLE_SHARE
        text, place, at = "\n" + rows.text, 0, 0
        for found in re.finditer(rf"\n(?!{indent}{row}[{ends}])([^\n]+)", text):
            place, at = place + text.count("\n", at, found.start()), found.start()
            own = cells(found[1], separator, layout.width) + [""] * layout.width
            lacking = [k for k in layout.numeric if not own[k] or is_word(own[k])]
            begins_with_word = 0 in lacking and own[0]
            if begins_with_word or share * len(lacking) >= len(layout.numeric):
                for k in (k for k in lacking if own[k]):
                    raise ValueError(
                        f"line {rows.lines[place]} may be a title or a row: it has {own[k][:40]!r}"
                        f" in {layout.column(k)}, where other rows have numbers. Begin a title"
                        " with #, and write a missing number as nan"
                    )

    def _require_exact(self, rows: Rows, values: Array) -> None:
        large = abs(values) >= EXACT_UP_TO
        if large.any() and re.search(r"(?<![.\d])\d{16,}(?![.\deE])", rows.text):
            lines = rows.numbered()
            for row in np.flatnonzero(large.any(1)):
                for cell in self.cells(lines[row]):
                    if re.fullmatch(r"[-+]?\d{16,300}", cell):
                        require_exact_integer(int(cell), f"line {lines[row][0]}: ")


def _repeats(text: str) -> bool:
    """Whether all its lines are the same."""
    line = text[: text.index("\n") + 1]
    return text == line * (len(text) // len(line))


def _decimal_mark(text: str, separator: str) -> str | None:
    """What the cells show it to be. "1,022" and "1.022" do not: they could be thousands."""
    if "," not in text or (separator == "," and '"' not in text):
        return None
    edge = r"\s" if separator == " " else rf"\n{separator}"

    def shows(mark: str) -> bool:
        number = rf"[-+\u2212]?(?![1-9]\d{{0,2}}[{mark}]\d{{3}}(?![\deEdD]))\d*[{mark}]\d+"
        number += r"(?:[eEdD][-+\u2212]?\d+)?"
        bare = "" if mark == separator else f"|{number}"
        cell = rf'[{edge}]{"" if separator == " " else " *"}(?:"{number}"{bare}) *[{edge}]'
        return mark in text and bool(re.search(cell, "\n" + text))

    return next((mark for mark in ".," if shows(mark)), None)


def _integer_columns(text: str, separator: str, width: int) -> set[int]:
    """Those that hold nothing but a few digits. They parse much faster."""
    if not any(map(str.isdigit, text[: text.index("\n")].split(separator))):
        return set()
    # Spaces that align, or stand beside tabs, do not count cells.
    is_aligned = separator == " " and any(gap in text for gap in ("  ", "\n ", "\t"))
    if is_aligned or b"0" * 16 in (shape := text.encode().translate(_AS_ZEROS)):
        return set()
    rest = np.frombuffer(shape.translate(None, b"0"), np.uint8)
    ends = np.flatnonzero((rest == ord(separator)) | (rest == ord("\n")))
    if len(ends) != width * text.count("\n"):  # A separator within quotes, or a damaged row.
        return set()
    is_bare = np.diff(ends, prepend=-1).reshape(-1, width) == 1
    return {k for k in range(width) if is_bare[:, k].all()}


def _parsed(text: str, separator: str, width: int, picked: list[int]) -> Array:
    lines, delimiter = text.split("\n"), None if separator == " " else separator
    if not text.strip("\n"):
        raise ValueError("the cells are empty")
    whole = _integer_columns(text, separator, width)
    if len(chosen := set(picked)) == width and (not whole or width > _FIELDS):
        table = np.loadtxt(lines, float, None, delimiter, quotechar='"', ndmin=2)
        if table.shape[1] != width:
            raise ValueError(f"expected {width} values")
        return table[:, picked]
    # With a field for each column, NumPy refuses a row of another length.
    kinds = {k: int if k in whole else float for k in chosen}
    fields = [(str(k), kinds.get(k, "U1")) for k in range(width)]
    records = np.loadtxt(lines, fields, None, delimiter, quotechar='"', ndmin=1)
    return np.stack([records[str(k)] for k in picked], dtype=float).T


def to_numbers(rows: Sequence[tuple[int, Sequence[str]]]) -> Array:
    """The cells of numbered rows, end to end."""
    lines = [(n, '"' + cell.replace('"', "'") + '"') for n, row in rows for cell in row]
    flat = [(number, " ".join(cell.split())) for number, cell in lines]
    return Parser(Layout("\t", 1), [0]).numbers(Rows.of(flat))[:, 0]
