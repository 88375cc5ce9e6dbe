"""Tables without names that can be read in two ways, and what settles which is meant."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gna.io.text.blocks import TextBlock
from gna.io.text.cells import cells, is_value, trimmed

# Whether the caller expects so many rows and columns.
Expected = Callable[[int, int], bool]

_GROUPED = r"[1-9]\d{0,2}(?:(?:\.\d{3})+,\d+|(?:,\d{3})+\.\d+)"
_WITH_COMMA = rf"[-+\u2212]?(?:{_GROUPED}|\d+(?:,\d+(?:[eE][-+]?\d+)?)?)"
_DECIMAL_ROWS = re.compile(rf"(?: *{_WITH_COMMA}(?:, +{_WITH_COMMA})* *(?:#.*)?\n)*")
# Python prints as many of 17 digits as a number needs, and spreadsheets 15.
_LONG = re.compile(r"[1-9]\d{15}")
_PLAIN = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")


def _count(block: TextBlock) -> int:
    return sum(len(rows.lines) for rows in block.rows)


def refuse_decimal_commas(block: TextBlock, expected: Expected) -> None:
    """Rows like "0,5" or "1.000,5" are two columns only if one is not what the caller expects."""
    number, line = block.sample[0]
    width = len(re.split(r", +", line.strip()))
    if block.separators[0] != "," or width == len(block.first):
        return
    if not all(_DECIMAL_ROWS.fullmatch(rows.text) for rows in block.rows):
        return
    # Nobody writes the integer 5 as 05.
    is_padded = any(re.search(r"(?<![.\d])\d+,0\d", rows.text) for rows in block.rows)
    if is_padded or expected(_count(block), width):
        raise ValueError(
            f"line {number}: {line.strip()[:40]!r} is ambiguous, since its commas may be decimal"
            " ones, group thousands or separate columns. Write plain numbers with decimal points,"
            " or a space after each separating comma; or add a header and load the columns by name"
        )


def without_numbered_header(block: TextBlock, expected: Expected) -> tuple[TextBlock, bool]:
    """Also whether its first column is an index. pandas writes 0, 1, ... above unnamed columns."""
    first, separator = trimmed(block.first), block.separators[0]
    indexed = not first[0]
    below = [cells(row, separator) for _, row in block.sample[1:]]
    if not below or first[indexed:] != [str(k) for k in range(len(first) - indexed)]:
        return block, False
    columns = [list(filter(is_value, column)) for column in zip(*below, strict=False)]
    del columns[len(first) :]
    kinds = [{cell.lstrip("-").isdigit() for cell in column} for column in columns]
    if indexed:
        is_header = all(row[0] for row in below)
    else:
        count = _count(block)
        is_row, is_header = expected(count, len(first)), expected(count - 1, len(first))
        if is_row == is_header:
            # In text, pandas has a point in each float. It hardly separates by spaces.
            is_mixed = not block.sheet and any(len(kind) > 1 for kind in kinds)
            has_floats = any(False in kind for kind in kinds)
            is_row = is_mixed or (separator == " " and not (has_floats and len(first) > 2))
            is_header = has_floats and separator != " " and _no_data_begin_so(columns)
        if is_row:
            return block, False
    if not is_header:
        raise ValueError(
            f"line {block.sample[0][0]} perhaps numbers the columns, as pandas does. If so, save"
            ' with header=False, or load the columns "0", "1", ... by name. If it is data, write'
            " its 0 as 0.0"
        )
    head, *rest = block.rows
    rows = [head.after_first(), *rest]
    return replace(block, sample=block.sample[1:], rows=[x for x in rows if x.text]), indexed


def _no_data_begin_so(columns: list[list[str]]) -> bool:
    """A list of floats may well begin with 0, and a curve with the point 0, 1."""
    every = [cell for column in columns for cell in column]
    long = [
        cell for cell in every if _LONG.search(cell.replace(".", "")) and _PLAIN.fullmatch(cell)
    ]
    is_long = bool(long) and all(cell == repr(float(cell)) for cell in long)
    pointed = [cell.endswith(".0") for cell in every]
    if len(columns) > 2:
        return len(columns) > 3 or is_long or any(pointed)
    steps = np.diff([0, *(float(cell) for cell in columns[0] if _PLAIN.fullmatch(cell))])
    return (is_long and bool(np.any(steps < 0))) or (len(columns) == 2 and all(pointed))
