"""A text file as blocks, each of which is a heading and the rows of numbers below it."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, islice, takewhile
from typing import NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from gna.io.text.cells import (
    LONE_EMPTY_CELL,
    NUMBER_START,
    QUOTED,
    Line,
    are_units,
    cells,
    is_blank,
    is_comment,
    is_rule,
    is_value,
    separators,
    trimmed,
)

MAX_LINE_CHARACTERS = 2**24
MAX_HEADING_LINES = 10_000
STRETCH_CHARACTERS = 2**18
# The rows that decide a block's layout, and the lines among which they are sought.
_SAMPLE_ROWS, _SAMPLE_LINES = 20, 100

_EMPTY_LINES = re.compile(r" *\n(?:[ \n]*\n)?")
# One of these between two rows means nothing.
_EMPTY_ROW = r"[ \t,;]*"
_DIGIT = re.compile(r"\d")
_GEANT4_COLUMN = re.compile(r"#column \S+ (.+)")
_OPEN_CELL = re.compile(r'(^|[,;\t])"[^"]*$')
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


class Rows(NamedTuple):
    """Lines that each end with a newline, and their numbers in the file."""

    text: str
    lines: NDArray[np.intp]

    @staticmethod
    def of(lines: Sequence[Line]) -> "Rows":
        text = "".join(f"{line}\n" for _, line in lines)
        return Rows(text, np.array([number for number, _ in lines], np.intp))

    def after_first(self) -> "Rows":
        return Rows(self.text.partition("\n")[2], self.lines[1:])

    def numbered(self) -> list[Line]:
        return list(zip(self.lines.tolist(), self.text.split("\n"), strict=False))


@dataclass
class TextBlock:
    """heading: the titles, comments and headers above the rows.
    gap: the most empty lines in a row between the block before and this one's rows. A rule such
        as "-----" counts as two.
    sample: the first rows.
    separators: those that suit them, the likeliest first.
    rows: all of them, a stretch at a time.
    """

    heading: list[Line]
    gap: int
    sample: list[Line] = field(default_factory=list)
    separators: list[str] = field(default_factory=list)
    rows: Iterator[Rows] | list[Rows] = field(default_factory=list)
    sheet: str = ""

    @cached_property
    def first(self) -> list[str]:
        """The cells of the first row."""
        return cells(self.sample[0][1], self.separators[0]) if self.sample else []

    @cached_property
    def numeric(self) -> list[int]:
        return _numeric(self.first)

    @property
    def titles(self) -> list[Line]:
        """The lines of the heading that are not comments."""
        return [line for line in self.heading if not is_comment(line[1])]

    def continues_with(self, line: str) -> bool:
        """Whether this is one more row, if perhaps a damaged one."""
        if line == LONE_EMPTY_CELL:
            return True
        row = cells(line, self.separators[0])
        cells_of_numbers = [row[k] for k in self.numeric if k < len(row)]
        begins_with_number = self.numeric[:1] == [0]
        if self.separators[0] == " ":
            is_word = row[0].isalpha() and not is_value(row[0])
            if begins_with_number and is_word and len(_numeric(row)) < 2:  # As in "Run 2".
                return False
            if len(row) != len(self.first):
                return 2 * len(_numeric(row)) > len(row)
        elif not begins_with_number and len(row) == len(self.first) and not any(cells_of_numbers):
            return True
        return any(map(is_value, cells_of_numbers)) or _only_values(row)


class _Lines:
    """A place in a file, of which little more than a stretch is in memory."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at, self.number = file, "", 0, 1

    def _has(self, offset: int) -> bool:
        if self._at + offset < len(self._text):
            return True
        more = self._file.read(STRETCH_CHARACTERS)
        if len(rest := self._file.readline(MAX_LINE_CHARACTERS)) == MAX_LINE_CHARACTERS:
            raise ValueError(f"a line is longer than the limit of {MAX_LINE_CHARACTERS} characters")
        if more:
            end = "" if (rest or more).endswith("\n") else "\n"
            self._text, self._at = "".join((self._text[self._at :], more, rest, end)), 0
        return bool(more)

    def ahead(self) -> Iterator[Line]:
        offset, number = 0, self.number
        while self._has(offset):
            start = self._at + offset
            line = self._text[start : self._text.index("\n", start)]
            yield number, line
            offset, number = offset + len(line) + 1, number + 1

    def next_line(self) -> str | None:
        return next((line for _, line in self.ahead()), None)

    def take(self, characters: int) -> tuple[int, int, str]:
        """The number of the first line, the count of lines, and their text."""
        first, text = self.number, self._text[self._at : self._at + characters]
        self._at, self.number = self._at + characters, first + text.count("\n")
        return first, self.number - first, text

    def empty_lines(self) -> int:
        """Pass those that come next, and count them."""
        first = self.number
        while self._has(0) and (found := _EMPTY_LINES.match(self._text, self._at)):
            self.take(found.end() - self._at)
        return self.number - first

    def length_of_run(self, start: re.Pattern[str], end: re.Pattern[str]) -> int:
        """The characters up to `end`, if `start` matches here."""
        if not (self._has(0) and start.match(self._text, self._at)):
            return 0
        found = end.search(self._text, self._at)
        return (found.end() if found else len(self._text)) - self._at


def text_blocks(file: TextIO) -> Iterator[TextBlock]:
    """At least one, though perhaps without rows. Its rows are gone once the next is taken."""
    lines, block = _Lines(file), TextBlock([], 0)
    before = None
    while True:
        following = TextBlock([], 0)
        _read_heading(lines, block, before)
        block.heading = _with_geant4_header(block)
        _refuse_numbered_labels(block.heading[-1:], block)
        if not block.sample:
            if before is None:
                yield block
            else:
                _require_notes(block, before)
            return
        block.rows = rows = _rows(lines, block, following)
        yield block
        deque(rows, maxlen=0)
        before, block = block, following


def _with_geant4_header(block: TextBlock) -> list[Line]:
    """Geant4 names each column in a comment of its own, as in "#column double edep"."""
    named = [(n, x[1]) for n, line in block.heading if (x := _GEANT4_COLUMN.fullmatch(line))]
    if not named or not block.heading[0][1].startswith("#class tools::"):
        return block.heading
    separator = block.separators[0] if block.sample else ","
    return [(named[-1][0], separator.join(f'"{name}"' for _, name in named))]


def _refuse_numbered_labels(comments: Sequence[Line], block: TextBlock) -> None:
    """In a column of text, "#2" is as likely a label as the start of a comment."""
    for number, line in comments if block.sample and 0 not in block.numeric else ():
        row = cells(line.lstrip("#"), block.separators[0]) if line.startswith("#") else [""]
        if row[0].isdigit() and line[1] != " " and _numeric(row)[1:] == block.numeric:
            raise ValueError(
                f"line {number} may be a comment or a row. Put a space after the # of a comment,"
                f' and a label in quotes: "#{row[0]}"'
            )


def _require_notes(below: TextBlock, table: TextBlock) -> None:
    """Text below the last table is left out, unless it may be a damaged row."""
    for number, line in below.titles:
        row = trimmed(cells(line, table.separators[0]))
        count = len(_numeric(row))
        as_wide = len(row) == len(trimmed(table.first))
        signs = (not below.gap) + bool(count) + as_wide
        if row and (signs > 1 or count >= len(table.numeric)):
            cause = f"line {number} has {len(row)} values, expected {len(trimmed(table.first))}"
            if as_wide:
                cause = (
                    f"line {number}: {row[min(table.numeric, default=0)][:40]!r} is not a number"
                )
            raise ValueError(f"{cause}; if that line is a note, begin it with #")


def _numeric(row: Sequence[str]) -> list[int]:
    return [k for k, cell in enumerate(row) if is_value(cell)]


def _only_values(row: Sequence[str]) -> bool:
    return any(row) and all(map(is_value, filter(None, row)))


def _pass_comments(lines: _Lines, block: TextBlock) -> str | None:
    """Add them and the gaps between them to the block, and give the line that follows."""
    while True:
        block.gap = max(block.gap, lines.empty_lines())
        line = lines.next_line()
        if line is None or not (is_blank(line) or is_comment(line)):
            return line
        if is_blank(line):
            block.gap = max(block.gap, 2 if is_rule(line) else 1)
        else:
            # Of more comments than the limit, only the last may be a header.
            block.heading[MAX_HEADING_LINES:] = [(lines.number, line)]
        lines.take(len(line) + 1)


def _content_ahead(lines: _Lines) -> Iterator[Line]:
    near = islice(lines.ahead(), _SAMPLE_LINES)
    return (line for line in near if not (is_blank(line[1]) or is_comment(line[1])))


def _read_heading(lines: _Lines, block: TextBlock, before: TextBlock | None) -> None:
    """Go on to the first row, and take the sample."""
    titled = False
    while (line := _pass_comments(lines, block)) is not None:
        known = before is not None and before.continues_with(line)
        if before is not None and titled:
            known &= _numeric(cells(line, before.separators[0])) == before.numeric
        if known or _is_first_row(lines, block, alone=before is None):
            near = [row for _, row in islice(lines.ahead(), _SAMPLE_ROWS)]
            adjoining = takewhile(lambda row: _DIGIT.search(row) and not is_comment(row), near[1:])
            so_far = TextBlock([], 0, [(lines.number, line)], separators([line, *adjoining]))
            block.sample = list(islice(_rows_ahead(lines, so_far), _SAMPLE_ROWS))
            block.separators = separators([row for _, row in block.sample])
            return
        if len(block.heading) >= MAX_HEADING_LINES:
            raise ValueError(f"no row of numbers within the limit of {MAX_HEADING_LINES} lines")
        number, above = block.heading[-1] if titled else (0, "")
        if '"' in line and _OPEN_CELL.search(QUOTED.sub("", above)):
            block.heading[-1] = number, f"{above} {line}"  # A name that is wrapped in its cell.
        else:
            block.heading.append((lines.number, line))
        lines.take(len(line) + 1)
        titled = True


def _rows_ahead(lines: _Lines, block: TextBlock) -> Iterator[Line]:
    """Up to whatever might end the block."""
    last = lines.number - 1
    for number, line in islice(lines.ahead(), _SAMPLE_LINES):
        if is_blank(line):
            continue
        if is_comment(line) or number > last + 2:
            return
        if not (block.continues_with(line) or number == lines.number):
            return
        last = number
        yield number, line


def _is_first_row(lines: _Lines, block: TextBlock, alone: bool) -> bool:
    """A line of text and numbers may be a title too. Its neighbours tell."""
    content = (line for _, line in _content_ahead(lines))
    separator = separators([line := next(content)])[0]
    row = cells(line, separator)
    if not (numeric := set(_numeric(row))) or _only_values(row):
        return bool(numeric)

    def alike(other: str) -> bool:
        if separator == " " and not separators([other])[0].isspace():
            return False
        theirs = _numeric(cells_below := cells(other, separator))
        as_wide = separator != " " and len(trimmed(row)) == len(trimmed(cells_below))
        differs = any(k not in numeric and any(row[k : k + 1]) for k in theirs)
        return bool(numeric & set(theirs)) and (as_wide or 0 in numeric or not differs)

    if block.heading and are_units(row):  # Their "1" is no number, if numbers stand under all.
        _, *under = (cells(other, separator) for _, other in islice(_content_ahead(lines), 2))
        if under and set(_numeric(under[0])) > numeric:
            return False
    above = cells(block.heading[-1][1].lstrip("# "), separator) if block.heading else []
    headed = len(trimmed(above)) == len(row) and not _numeric(above)
    mostly = 2 * len(numeric) >= len(trimmed(row))
    if headed and (mostly or separator != " "):
        return True
    below = list(islice(content, 1 if headed or mostly else _SAMPLE_ROWS))
    return all(map(alike, below)) and (alone or bool(below))


def _row_patterns(block: TextBlock) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The start of a line that is surely a row, and the end of a run of them."""
    separator, count = block.separators[0], min(block.numeric, default=0)
    start = r"[ \t]*" if separator == " " else " *"
    if count and separator == " ":
        start += rf'(?![#\s])(?:(?:{QUOTED.pattern}|[^\s"]+)[ \t]+){{{count}}}'
    elif count:
        cell = rf'(?:{QUOTED.pattern}|[^"\n{separator}]*)'
        start = rf"(?![ \t]*#)(?:{cell}[{separator}]){{{count}}} *"
    start += f'"?{NUMBER_START}'
    # The commonest rows are told first.
    text = rf'(?:{QUOTED.pattern}|[^"#\n{separator}]+)[{separator}]'
    quickly = f"(?!{text * count}[0-9])" * (count == 0 or (count == 1 and separator != " "))
    return re.compile(start), re.compile(rf"\n{quickly}(?!{start}|{_EMPTY_ROW}\n{start})")


def _rows(lines: _Lines, block: TextBlock, following: TextBlock) -> Iterator[Rows]:
    """What lies between them and the next block's rows goes into that one's heading."""
    patterns = _row_patterns(block)
    runs, size = [], 0
    length = lines.length_of_run(*patterns) or len(block.sample[0][1]) + 1
    while length:
        runs.append(lines.take(length))
        if (size := size + length) >= STRETCH_CHARACTERS:
            yield _joined(runs)
            runs, size = [], 0
        if not (length := lines.length_of_run(*patterns)):
            line = _next_row(lines, block, following)
            length = 0 if line is None else lines.length_of_run(*patterns) or len(line) + 1
    if runs:
        yield _joined(runs)


def _next_row(lines: _Lines, block: TextBlock, following: TextBlock) -> str | None:
    """None at the block's end."""
    line = _pass_comments(lines, following)
    _refuse_numbered_labels(following.heading, block)
    if line is None or not block.continues_with(line) or _begins_block(following, line, block):
        return None
    if block.numeric[:1] == [0] and _TOTAL.fullmatch(cell := cells(line, block.separators[0])[0]):
        raise ValueError(f"line {lines.number}: {cell!r} is not a number; remove that row")
    following.heading, following.gap = [], 0
    return line


def _begins_block(between: TextBlock, row: str, block: TextBlock) -> bool:
    """Two empty lines do, as in gnuplot; so does a rule, or a comment that heads something."""
    separator = block.separators[0]
    comments = [line.lstrip("# \t") for _, line in between.heading]
    comments = [line for line in comments if not is_blank(line) and not block.continues_with(line)]
    if between.gap > 1 or (comments and between.gap):
        return True
    if not comments:
        return False
    if len(cells(row, separator, len(block.first))) != len(block.first):
        return True
    above = [line.lstrip("# \t") for _, line in block.heading[-_SAMPLE_LINES:]]
    if _wording(comments[-1]) in map(_wording, above):
        return True
    words, header = _wording(comments[-1]), _wording(above[-1]) if above else []
    if not header or len(words) != len(header):
        return False
    return is_comment(block.heading[-1][1]) or bool(set(words) & set(header))


def _wording(line: str) -> list[str]:
    return re.findall(r"[^\s,;|]+", re.sub(r"[-+.\d]+", "0", line.casefold()))


def _joined(runs: list[tuple[int, int, str]]) -> Rows:
    text = "".join(text for _, _, text in runs)
    numbers = np.concatenate([np.arange(first, first + count) for first, count, _ in runs])
    if not re.search(rf"\n{_EMPTY_ROW}\n", text):
        return Rows(text, numbers)
    lines = text.split("\n")
    filled = [bool(line.strip(" \t,;")) for line in lines]
    return Rows("\n".join([*compress(lines, filled), ""]), numbers[filled[:-1]])
