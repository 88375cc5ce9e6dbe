"""The sheets of an xlsx workbook as text tables. Formulas give the values that were saved."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gna.base.optional import optional_module
from gna.io.reading import MAX_TEXT_CHARACTERS

MAX_UNPACKED_BYTES = 2**28
# Stands for a formula that has no value yet, as in a workbook that a script wrote.
UNCOMPUTED = "#UNCOMPUTED!"


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def sheets(path: Path) -> list[tuple[str, str]]:
    """The name and the text of each. A line's number is that of its row."""
    openpyxl = optional_module("openpyxl", f"reading {path}")
    with path.open("rb") as file, warnings.catch_warnings():
        with zipfile.ZipFile(file) as packed:
            if sum(member.file_size for member in packed.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES} bytes")
        # They are about styles and extensions, which do not change a value.
        warnings.filterwarnings("ignore", module="openpyxl")
        saved, typed = (
            openpyxl.load_workbook(file, read_only=True, data_only=values, keep_links=False)
            for values in (True, False)
        )
        found, room = [], MAX_TEXT_CHARACTERS
        for sheet in typed.worksheets:
            found.append((sheet.title, text := _text(_rows(sheet, saved[sheet.title]), room)))
            room -= len(text)
    return found


def _rows(typed: Any, saved: Any) -> Iterator[list[Any]]:
    """openpyxl gives either a sheet's formulas or their values. Those are read only if needed."""
    typed.reset_dimensions()  # Some writers state too small a range.
    saved.reset_dimensions()
    computed = enumerate(saved.iter_rows())
    for number, row in enumerate(typed.iter_rows()):
        values = [cell.value for cell in row]
        if formulas := [k for k, cell in enumerate(row) if cell.data_type == "f"]:
            results = next(other for n, other in computed if n == number)
            for k in formulas:
                is_missing = results[k].value is None and results[k].data_type == "n"
                values[k] = UNCOMPUTED if is_missing else results[k].value
        yield values


def _text(rows: Iterable[list[Any]], room: int) -> str:
    lines, width = [], 0
    for row in rows:
        lines.append((line := ";".join(map(_cell, row)), len(row)))
        width, room = max(width, len(row)), room - len(line)
        if width * len(lines) > room:
            raise ValueError(f"longer than the limit of {MAX_TEXT_CHARACTERS} characters")
    return "".join(f"{line}{';' * (width - max(count, 1) + 1)}\n" for line, count in lines)


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = " ".join(str(int(value) if isinstance(value, bool) else value).split())
    return '"' + text.replace('"', '""') + '"' if re.search(r'[;"]|^#\d', text) else text
