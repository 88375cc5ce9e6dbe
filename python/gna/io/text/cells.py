"""The cells of a line of text: what separates them, and which of them are numbers."""

import csv
import re
from collections.abc import Sequence

SEPARATORS = "\t;|, "
# A line's number, from 1, and its text.
Line = tuple[int, str]

QUOTED = re.compile(r'"[^"\n]*"')
# How pandas writes a missing number in a table of one column.
LONE_EMPTY_CELL = '""'
NUMBER_START = r"[-+\u2212]?\.?\d"
# Fortran leaves out the letter before an exponent of three digits, as in 0.1234-100.
BARE_EXPONENT = re.compile(r"(?<=\.\d{4})(\d*)(?=[-+][1-3]\d\d(?![\d.]))")
_NUMBER = r"[-+\u2212]?(\d+(\.\d*|,\d+)?|\.\d+)([ed][-+\u2212]?\d+)?"
_GROUPED = r"[-+\u2212]?[1-9]\d{0,2}([ ,.'\xa0]\d{3})+([.,]\d+)?"
# A spreadsheet's #REF! or #N/A is a missing number, which must not pass for a comment.
_FAILED = r"#([A-Z/0]+[!?]|N/A)"
_VALUE = re.compile(rf"{_NUMBER}|{_GROUPED}|[-+]?(nan|inf(inity)?)|n/?a|{_FAILED}", re.IGNORECASE)
_HASH = re.compile(rf"{QUOTED.pattern}|((?!{_FAILED})#)")
_COMMENT = re.compile(rf'\s*((?!{_FAILED})#|"# [^"]*"[{SEPARATORS}]*$)')
_FILLED = re.compile(rf'[^\s{SEPARATORS}"]')
_LETTER = re.compile(r"[^\W\d_]|#|^[%\u00b0]")
_MISSING = re.compile(r"none|null|nil|missing|n\.[ad]\.?|<na>|\$\\[gl](eq?|t).*", re.IGNORECASE)
_SYMBOL = (
    r"[fpnu\u00b5\u03bcmcdhkMGT]?(eV|m|s|g|Hz|V|A|W|J|T|K|N|C|F|Pa|bar|b|rad|sr|Bq|mol|Ohm|\u03a9)"
    r"|%|\u00b0[CF]?|deg[CF]?|dBm?|ppm|min|h|ADC|a\.u\.|(?i:arb\.?( units?)?|counts?|events?"
    r"|(sec|second|hour|day|year|volt|ampere|degree|meter|metre|kelvin)s?)"
)
_UNIT = re.compile(rf"\(.+\)|\[.*\]|(1 ?/ ?\(?)?({_SYMBOL})([ /*^\u00b7\u00b2\u00b3].*|-?\d)?")
# Enough of a line to tell its separator, and of its hashes to find a comment.
_SNIFFED, _HASHES = 2000, 20


def is_value(cell: str) -> bool:
    """Whether it is a number, or stands for a missing one."""
    return len(cell) < 1000 and bool(_VALUE.fullmatch(BARE_EXPONENT.sub(r"\1e", cell)))


def is_comment(line: str) -> bool:
    """Behind a tab, "#" may also begin the second cell of a row whose first is empty."""
    if not _COMMENT.match(line):
        return False
    indent, _, rest = line.partition("#")
    if "\t" not in indent or (rest[:1] == " " and all(map(is_value, rest.split()))):
        return True
    return not any(map(is_value, split(rest, "\t")[1:]))


def is_word(cell: str) -> bool:
    """Whether it is text, and no way of saying that a number is missing or only bounded."""
    return bool(_LETTER.search(cell)) and not (is_value(cell) or _MISSING.fullmatch(cell))


def are_units(row: Sequence[str]) -> bool:
    """No list has all units, so one that is known or in brackets vouches for the others.

    >>> are_units(["MeV", "events", "1"]), are_units(["E", "flux"])
    (True, False)
    """
    return any(map(_UNIT.fullmatch, row)) and not any(is_value(x) and x != "1" for x in row)


def is_rule(line: str) -> bool:
    return any(x in line for x in ("---", "===", "-:", ":-")) and not line.strip(
        "-=+:" + SEPARATORS
    )


def is_blank(line: str) -> bool:
    """The empty rows of spreadsheets and rules like "-----" are blank too."""
    return (not _FILLED.search(line) and line != LONE_EMPTY_CELL) or is_rule(line)


def split(line: str, separator: str) -> list[str]:
    """All cells, without their quotes and the spaces around them."""
    if separator == " ":
        line = " ".join(line.split())
    if '"' in line:
        found = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        found = line.split(separator)
    return [cell.strip() for cell in found]


def uncommented(line: str, separator: str, width: int = 0) -> str:
    """A "#" begins a comment if it is outside quotes, and behind a number and `width` cells."""
    if "#" in line:
        for start in [found.start() for found in _HASH.finditer(line) if found[1]][:_HASHES]:
            before = split(line[:start], separator)
            whole = len(before) >= width or (separator == " " and line[start - 1].isspace())
            if whole and any(map(is_value, before)):
                return line[:start]
    return line


def cells(line: str, separator: str, width: int = 0) -> list[str]:
    """Those of a row."""
    return split(uncommented(line, separator, width), separator)


def trimmed(row: list[str]) -> list[str]:
    """Without the empty cells with which spreadsheets pad a row."""
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


def separators(rows: Sequence[str], among: str = SEPARATORS) -> list[str]:
    """Those that leave numbers whole and apart, the likeliest first.

    >>> separators(["1,5;2,5"]), separators(["1,5 2,5"]), separators(["1, 5, 2"])
    ([';'], [' '], [','])
    """
    rows = [row[:_SNIFFED] for row in rows]

    def faults(separator: str) -> tuple[int, int]:
        table = [cells(row, separator) for row in rows]
        without_numbers = sum(not any(map(is_value, row)) for row in table)
        several = [sum(_is_several_numbers(cell, separator) for cell in row) for row in table]
        # Between semicolons or bars a cell may be a list, and between tabs in some of the rows.
        may_list = separator in ";|" or (separator == "\t" and not all(several))
        counts = {QUOTED.sub("", row).count(separator) for row in rows}
        is_even = len(counts) == 1 and counts != {0}
        return without_numbers, 0 if may_list and is_even else sum(several)

    present = [s for s in among if any(s in row.strip() for row in rows)]
    # Spaces may stand for tabs that only align, and a single column has no separator at all.
    spare = " " if "\t" in present else "\t"
    unbroken = " " * any("\xa0" in row for row in rows)
    found = {s: faults(s) for s in dict.fromkeys([*present, spare, *unbroken]) if s in among}
    return [separator for separator in found if found[separator] == min(found.values())]


def _is_several_numbers(cell: str, separator: str) -> bool:
    parts = [part for part in re.split(r"[;,|\s]", cell) if part]
    # Whoever groups thousands by spaces does not separate cells by commas.
    is_one = is_value(cell) and not (separator == "," and " " in cell)
    return bool(parts) and not is_one and all(map(is_value, parts))
