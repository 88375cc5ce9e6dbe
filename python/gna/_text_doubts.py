"""Tables without names that can be read in two ways, and what settles which is meant."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gna._text_blocks import TextBlock
from gna._text_cells import cells, is_value, trimmed

# Whether the caller expects so many rows and columns.
Expected = Callable[[int, int], bool]

_WITH_COMMA = r"[-+\u2212]?\d+(?:,\d+(?:[eE][-+]?\d+)?)?"
_DECIMAL_ROWS = re.compile(rf"(?: *{_WITH_COMMA}(?:, +{_WITH_COMMA})* *(?:#.*)?\n)*")
# Python prints up to 17 digits, and spreadsheets 15.
_LONG = re.compile(r"[1-9]\d{15}")


def _count(block: TextBlock) -> int:
    return sum(len(rows.lines) for rows in block.rows)


def refuse_decimal_commas(block: TextBlock, expected: Expected) -> None:
    """Rows like "0,5" are two columns only if one is not what the caller expects."""
    number, line = block.sample[0]
    width = len(re.split(r", +", line.strip()))
    if block.separators[0] != "," or width == len(block.first):
        return
    if not all(_DECIMAL_ROWS.fullmatch(rows.text) for rows in block.rows):
        return
    # Nobody writes the integer 5 as 05.
    if expected(_count(block), width) or any(re.search(r"\d,0\d", x.text) for x in block.rows):
        raise ValueError(
            f"line {number}: {line.strip()[:40]!r} is ambiguous, since its commas may be decimal"
            " ones or separate columns. Write decimal points, or a space after each separating"
            " comma; or add a header and load the columns by name"
        )


def without_numbered_header(block: TextBlock, expected: Expected) -> tuple[TextBlock, bool]:
    """Also whether its first column is an index. pandas writes 0, 1, ... above unnamed columns."""
    first, separator = trimmed(block.first), block.separators[0]
    indexed = not first[0]
    below = [cells(row, separator) for _, row in block.sample[1:]]
    if not below or first[indexed:] != [str(k) for k in range(len(first) - indexed)]:
        return block, False
    columns = [list(filter(is_value, column)) for column in zip(*below, strict=False)]
    kinds = [{cell.lstrip("-").isdigit() for cell in column} for column in columns]
    if indexed:
        is_header = all(row[0] for row in below)
    else:
        # pandas has a point in each float, and hardly separates by spaces.
        typed = separator == " " and all(kind == {True} for kind in kinds)
        count = _count(block)
        is_row, is_header = expected(count, len(first)), expected(count - 1, len(first))
        if typed or any(len(kind) > 1 for kind in kinds) or (is_row and not is_header):
            return block, False
        is_header = (is_header and not is_row) or ({False} in kinds and _no_data_begin_so(columns))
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
    if len(columns) > 2:
        return True
    try:
        steps = np.diff([0, *map(float, columns[0])])
    except ValueError:  # Decimal commas.
        return False
    every = [cell for column in columns for cell in column]
    if len(columns) == 2 and (np.any(steps < 0) or all(cell.endswith(".0") for cell in every)):
        return True
    is_grid = len(steps) > 1 and np.allclose(steps, steps[0])
    return not is_grid and any(_LONG.search(cell.replace(".", "")) for cell in every)
