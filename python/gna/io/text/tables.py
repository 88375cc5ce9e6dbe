"""Text tables and workbooks, however a person or a program saved them.

A file is cut into blocks (`blocks`), a block's header fixes its layout (`headers`), and
NumPy parses its rows (`numbers`). This chooses the block and the columns.
"""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from gna.base.spelling import advice
from gna.graph.axes import Array
from gna.io.reading import open_text, read_text, require_positions
from gna.io.text.ambiguities import Expected, refuse_decimal_commas, without_numbered_header
from gna.io.text.blocks import Rows, TextBlock, text_blocks
from gna.io.text.cells import NUMBER_START, cells, is_value, trimmed
from gna.io.text.headers import (
    Header,
    Match,
    is_index,
    layout_of,
    matches,
    own_names,
    readings,
    units_in,
)
from gna.io.text.numbers import Layout, Parser, to_numbers
from gna.io.workbooks import is_workbook, sheets

MAX_BLOCKS = 10_000
ALL_BLOCKS = "*"
# A block's position from 0, or some text of its heading, or a sheet's name.
Key = str | int | None

# First the one within a name, as in HEPData's "PT [GEV] LOW".
_UNITS = re.compile(r"\s+(\[[^][]*\]|\([^()]*\))"), re.compile(r"\s*[(\[].*|\s+/.*")
# Fortran's fixed widths leave no room before a minus.
_RUN_TOGETHER = re.compile(r"\.\d+([EeDd][-+]\d+)?-\d*\.\d")
_BLOCKS_LISTED, _TITLES_CHECKED = 4, 20


def streamed_blocks(path: Path) -> Iterator[TextBlock]:
    """Those of a text file, which is never in memory whole, or of a workbook's sheets."""
    if is_workbook(path):
        for name, text in sheets(path):
            for block in text_blocks(io.StringIO(text)):
                block.sheet = name
                yield block
    else:
        with open_text(path) as file:
            yield from text_blocks(file)


def whole_blocks(path: Path, text: str | None = None) -> list[TextBlock]:
    """All at once. `text` is that of the file, if it has been read already."""
    if is_workbook(path):
        found = streamed_blocks(path)
    else:
        found = text_blocks(io.StringIO(read_text(path) if text is None else text, newline=None))
    blocks = [replace(block, rows=list(block.rows)) for block in islice(found, MAX_BLOCKS + 1)]
    if len(blocks) > MAX_BLOCKS:
        raise ValueError(f"it has more blocks of rows than the limit of {MAX_BLOCKS}")
    return [block for block in blocks if block.sample] or blocks[:1]


def _positions(names: Sequence[str], column: str) -> list[int]:
    """Where the name stands, in any letter case; or else where it stands with a unit."""
    folded = column.casefold()
    for spelled in (names, *([unit.sub("", name) for name in names] for unit in _UNITS)):
        if found := [k for k, name in enumerate(spelled) if name.casefold() == folded]:
            break
    return found


def _position(match: Match, column: str | int) -> int:
    layout = match.layout
    if isinstance(column, int):
        require_positions([column], layout.width - match.skipped)
        return column + match.skipped
    if len(found := _positions(layout.names, column)) > 1:
        remedy = f"load the columns by position, here {found[0]} or {found[1]}"
        raise ValueError(f'the header has the column "{column}" twice; {remedy}')
    return found[0]


def missing_header(
    blocks: Sequence[TextBlock], columns: Sequence[str], has: Callable[[Sequence[str], str], object]
) -> str:
    """Why no line is the header. `has` tells whether some names include a column."""
    lines = [line for block in blocks[:50] for _, line in block.heading[-50:] + block.sample[:1]]
    start = f"no header line with the columns {', '.join(columns)}"
    if not lines:
        return f"{start}; it is empty"
    candidates = (names for line in lines for _, names in readings(line[:10_000]))
    names = max(candidates, key=lambda names: sum(bool(has(names, column)) for column in columns))
    if not any(has(names, column) for column in columns):
        names = own_names(blocks[0])
    missing = next((column for column in columns if not has(names, column)), None)
    if names and missing:
        return f'{start}; "{missing}" is missing. {advice(missing, filter(None, names))}'
    return f"{start}; it starts with {lines[0].strip()[:60]!r}"


def _title(block: TextBlock) -> list[str]:
    lines = [block.sheet, *(line.lstrip("#: ") for _, line in block.heading)]
    return [" ".join(line.split()).strip(";") for line in lines if line]


def listed(found: Sequence[Match]) -> str:
    """Each block with its place, and a line of its heading that tells it from the others."""
    titles = [_title(match.block) for match in found[:_BLOCKS_LISTED]]
    shared = set.intersection(*map(set, titles)) if len(titles) > 1 else set()
    entries = []
    for match, title in zip(found, titles, strict=False):
        own = [line for line in title if line not in shared] or title
        block = match.block
        place = f"sheet {block.sheet!r}, " if block.sheet else ""
        place += f"line {(block.sample or block.heading)[0][0]}"
        entries.append(f"{match.position} ({place}{f': {own[-1][:40]!r}' if own else ''})")
    return ", ".join(entries) + (", ..." if len(found) > len(entries) else "")


def _folded(title: str) -> str:
    """Honda writes "cosZ = 0.90", but "cosZ =-0.90"."""
    return re.sub(r" ?= ?", "=", " ".join(title.casefold().split()))


def _chosen(found: list[Match], key: Key) -> list[Match]:
    chosen = found
    if isinstance(key, str) and key != ALL_BLOCKS:
        text = _folded(key)
        word = re.compile(rf"(?<!\w){re.escape(text)}(?!\w|\.\d)")
        # From the closest fit to the loosest.
        for fits in (text.__eq__, word.match, word.search):
            chosen = [m for m in found if any(fits(_folded(line)) for line in _title(m.block))]
            if chosen:
                break
    elif key not in (None, ALL_BLOCKS):
        chosen = [match for match in found if match.position == key]
    if not chosen:
        raise ValueError(f"no block {key!r} has these columns. Choose from {listed(found)}")
    if len(chosen) > 1 and key != ALL_BLOCKS:
        doubts = [x.block.heading[-1][0] for x in chosen if x.inherited and own_names(x.block)]
        doubt = f", and line {doubts[0]} may be a title or another table's header" if doubts else ""
        raise ValueError(
            f"it has {len(chosen)} blocks of rows{doubt}. Keep one, or give as `key` its number,"
            f' some text above it, or "{ALL_BLOCKS}" to join all: {listed(chosen)}'
        )
    return chosen


def _by_name(blocks: Sequence[TextBlock], columns: Sequence[str], key: Key) -> list[Match]:
    found = list(matches(blocks, lambda names: all(_positions(names, c) for c in columns)))
    if not found:
        raise ValueError(missing_header(blocks, columns, _positions))
    # A block's description may mention the columns of another.
    first = found[0]
    if first.header.layout is None and own_names(first.block):
        found = [match for match in found if match.header != first.header] or found
    return _chosen(found, key)


def _by_position(
    blocks: Sequence[TextBlock], key: Key, padded: bool, expected: Expected
) -> list[Match]:
    """padded: empty cells at the end of the first row are not columns."""
    if not blocks or not blocks[0].sample:
        for number, line in blocks[0].titles[-1:] if blocks else ():
            raise ValueError(f"it has no row of numbers; line {number} is {line[:60]!r}")
        raise ValueError("it is empty")
    found = [Match(k, block, Header((0, ""), None)) for k, block in enumerate(blocks)]
    chosen = []
    for match in _chosen(found, key):
        block, names = match.block, own_names(match.block)
        indexed = False
        if not names:
            block, indexed = without_numbered_header(block, expected)
        if block is match.block and len(names) != len(block.first):
            refuse_decimal_commas(block, expected)
        width = len(trimmed(block.first) if padded else block.first)
        names = names if block.titles and len(names) >= width else []
        layout = layout_of(block.sample, block.separators[0], len(names) or width, names)
        # A matrix may stand anywhere on its sheet, and Markdown begins each row with a bar.
        has_margin = layout.separator == "|" or (padded and block.sheet)
        skipped = indexed + (_margin(block) if has_margin else 0)
        chosen.append(Match(match.position, block, Header((0, ""), layout), skipped=skipped))
    return chosen


def _margin(block: TextBlock) -> int:
    """How many of the first columns are empty in all rows."""
    lines = (line for rows in block.rows for _, line in rows.numbered())
    return min(len(line) - len(line.lstrip(block.separators[0])) for line in lines)


def _is_titled(match: Match, key: Key) -> bool:
    """Whether the key shows the line above the rows to be a title."""
    above = _folded("".join(_title(match.block)[-1:]))
    return isinstance(key, str) and key != ALL_BLOCKS and _folded(key) in above


def _refuse_damaged_first_row(match: Match, picked: Sequence[int]) -> None:
    """It would pass for a title."""
    block = match.block
    for number, line in block.titles[-_TITLES_CHECKED:]:
        if number > block.heading[0][0] and units_in(line, match.layout):
            continue
        padded = cells(line, match.layout.separator)
        row = trimmed(padded)
        numeric = {k for k, cell in enumerate(row) if is_value(cell)}
        adjoins = number + 1 == block.sample[0][0] or match.layout.separator != " "
        has_picked = len(padded) == len(block.first) and numeric >= set(picked) and adjoins
        nearly = all(re.match(NUMBER_START, cell) for cell in row) or 2 * len(numeric) >= len(row)
        fills_row = len(row) == len(trimmed(block.first)) or _RUN_TOGETHER.search(line)
        is_last = (number, line) == block.titles[-1] and fills_row
        if has_picked or (nearly and is_last) or (adjoins and _is_mostly_numbers(line, block)):
            for cell in (cell for cell in row if not is_value(cell)):
                remedy = "if that line is a title, begin it with #"
                raise ValueError(f"line {number}: {cell[:40]!r} is not a number; {remedy}")


def _up_to_end(rows: list[Rows], layout: Layout, picked: Sequence[int]) -> list[Rows]:
    """Without the last rows, if only longer curves beside these columns have values in them."""

    def is_empty(line: str) -> bool:
        row = cells(line, layout.separator, layout.width)
        return len(row) > 1 and not any(row[k] for k in picked if k < len(row))

    while rows and layout.separator != " ":
        text, end, count = rows[-1].text, len(rows[-1].text), len(rows[-1].lines)
        while count and is_empty(text[(start := text.rfind("\n", 0, end - 1) + 1) : end - 1]):
            end, count = start, count - 1
        if count:
            return [*rows[:-1], Rows(text[:end], rows[-1].lines[:count])]
        rows = rows[:-1]
    return rows


def text_columns(
    blocks: Sequence[TextBlock],
    columns: Sequence[str] | Sequence[int],
    key: Key = None,
    labels: str | int | None = None,
) -> tuple[Array, list[str]]:
    """The rows of the columns with these names or positions, and the text in that of `labels`."""
    names = [column for column in (*columns, labels) if isinstance(column, str)]
    parts, texts = [np.empty((0, len(columns)))], []
    last = max((column for column in (*columns, labels) if isinstance(column, int)), default=0)
    if names:
        found = _by_name(blocks, names, key)
    else:
        found = _by_position(blocks, key, False, lambda _, width: width > last)
    for match in found:
        layout = match.layout
        picked = [_position(match, column) for column in columns]
        if labels is not None:  # They may be numbers and words alike.
            layout = replace(layout, numeric=sorted({*layout.numeric} - {_position(match, labels)}))
        if (not names or match.inherited) and not _is_titled(match, key):
            _refuse_damaged_first_row(match, picked)
        rows, parser = _up_to_end(list(match.rows()), layout, picked), Parser(layout, picked, True)
        parts += map(parser.numbers, rows)
        if labels is not None:
            parser = Parser(layout, [_position(match, labels)], True)
            texts += [parser.cells(line)[0] for part in rows for line in part.numbered()]
    return np.concatenate(parts), texts


def _is_wide(_: int, width: int) -> bool:
    return width > 1


def text_matrix(
    blocks: Sequence[TextBlock], key: Key = None, expected: Expected = _is_wide
) -> Array:
    parts: list[Array] = []
    for match in _by_position(blocks, key, True, expected):
        layout, sample = match.layout, match.block.sample
        labelled = bool(layout.names) and not layout.names[match.skipped]
        if labelled and not is_index(sample, layout.separator):
            raise ValueError(
                "its first column has no heading, and so labels the rows. Save the matrix without"
                " it; in pandas, with index=False"
            )
        picked = range(labelled + match.skipped, layout.width)
        if not _is_titled(match, key):
            _refuse_damaged_first_row(match, picked)
        parts += map(Parser(layout, picked).numbers, match.rows())
    if len({part.shape[1] for part in parts}) > 1:
        raise ValueError("its blocks differ in their number of columns, and cannot be joined")
    return np.concatenate(parts)


def _is_mostly_numbers(line: str, block: TextBlock) -> bool:
    row = trimmed(cells(line, block.separators[0]))
    return 2 * sum(map(is_value, row)) > len(row)


def ragged_rows(blocks: Sequence[TextBlock]) -> list[tuple[int, Array]]:
    """Rows of any length with their line numbers, without the titles above them."""
    rows = []
    for k, block in enumerate(block for block in blocks if block.sample):
        # Above the first rows, a line that is mostly numbers is a damaged row, and no title.
        lines = [line for line in block.titles if k or _is_mostly_numbers(line[1], block)]
        lines += [line for part in block.rows for line in part.numbered()]
        rows += [(number, trimmed(cells(line, block.separators[0]))) for number, line in lines]
    parts = np.split(to_numbers(rows), np.cumsum([len(row) for _, row in rows], dtype=int))
    return [(number, part) for (number, _), part in zip(rows, parts, strict=False)]
