"""How a saved array keeps its axes: as JSON beside it in an archive, and as columns in text."""

import csv
import io
import json
import re
from collections.abc import Sequence
from itertools import dropwhile, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.base.versions import VERSION, require_version
from gna.graph.axes import Axis
from gna.graph.edges import joined_edges
from gna.io.text.cells import SEPARATORS, separators
from gna.io.text.numbers import to_numbers

Whole = tuple[NDArray[Any], list[Axis], str]

_MARK = re.compile(r'^[ "]*# gna array, version (\d+), (float32|float64)\b[^\r\n]*', re.I | re.M)
_ROLE = re.compile(r"(.*)_(label|low|high|index)", re.I | re.S)
_NUMBER = re.compile(r" *[-+\u2212]?([\d.,]+(e[-+]?\d+)?|nan|inf) *", re.I)
# A spreadsheet takes a cell for a formula if it starts with one of the first four.
_NEEDS_QUOTE = re.compile(r"[-+=@'#\s]|$|.*\s$", re.S)


def describe(values: NDArray[Any], axes: Sequence[Axis], name: str) -> str:
    def entry(axis: Axis) -> dict[str, Any]:
        edges = None if axis.edges is None else axis.edges.tolist()
        own = {"name": axis.name, "size": axis.size, "labels": axis.labels, "edges": edges}
        return own | ({"label": axis.label, "unit": axis.unit} if axis.label or axis.unit else {})

    facts = {"name": name, "dtype": values.dtype.name, "axes": [entry(axis) for axis in axes]}
    return json.dumps({"version": VERSION, **facts})


def restore(values: NDArray[Any], description: str) -> Whole:
    facts = json.loads(description)
    require_version(facts["version"])
    axes = [Axis(**entry) for entry in facts["axes"]]
    shape = tuple(axis.size for axis in axes)
    if 0 in shape:
        values = np.zeros(shape)
    if values.shape not in (shape, (np.prod(shape),)):
        raise ValueError(f"it was saved with the shape {shape}, but now has {values.shape}")
    dtype = np.float32 if facts["dtype"] == "float32" else np.float64
    return values.reshape(shape).astype(dtype, copy=False), axes, str(facts["name"])


def _quoted(text: str) -> str:
    return "'" + text if _NEEDS_QUOTE.match(text) else text


def _unquoted(cell: str) -> str:
    return cell[1:] if cell.startswith("'") else cell.strip()


def _columns(axis: Axis) -> dict[str, Sequence[Any]]:
    columns: dict[str, Sequence[Any]] = {}
    if axis.labels is not None:
        plain = not _ROLE.fullmatch(axis.name) and not any(map(_NUMBER.fullmatch, axis.labels))
        name = axis.name if plain else f"{axis.name}_label"
        columns[name] = [_quoted(label) for label in axis.labels]
    if axis.edges is not None:
        edges = axis.edges.tolist()
        columns |= {f"{axis.name}_low": edges[:-1], f"{axis.name}_high": edges[1:]}
    return columns or {f"{axis.name}_index": range(axis.size)}


def write_text(file: Any, whole: Whole, separator: str) -> None:
    """A row for each value, so that any number of axes fit and other programs can read it."""
    values, axes, name = whole
    columns = [_columns(axis) for axis in axes]
    file.write(f"# gna array, version {VERSION}, {values.dtype.name}\r\n")
    writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_quoted, [*(title for own in columns for title in own), name]))
    places = product(*(zip(*own.values(), strict=True) for own in columns))
    for place, value in zip(places, values.flat, strict=True):
        writer.writerow([*(cell for cells in place for cell in cells), float(value)])


def is_saved_text(text: str) -> bool:
    return bool(_MARK.search(text, 0, 10_000))


def read_saved_text(text: str) -> Whole:
    mark = _MARK.search(text)
    assert mark
    require_version(int(mark[1]))
    header, rows = _split(text[mark.end() :], text.count("\n", 0, mark.end()))
    # Wherever they were moved, the values are the only numbers whose title names no role.
    bare = [k for k, title in enumerate(header) if not _ROLE.fullmatch(title)]
    if len(moved := [k for k in bare if _NUMBER.fullmatch(rows[0][1][k])]) == 1:
        for cells in (header, *(cells for _, cells in rows)):
            cells.append(cells.pop(moved[0]))
    roles: dict[str, dict[str, int]] = {}
    for k, title in enumerate(header[:-1]):
        name, role = found.groups() if (found := _ROLE.fullmatch(title)) else (title, "label")
        if roles.setdefault(name, {}).setdefault(role.lower(), k) != k:
            raise ValueError(f'the header has the column "{title}" twice')
    numeric = [k for own in roles.values() for role, k in own.items() if role != "label"]
    numeric.append(len(header) - 1)
    table = to_numbers([(line, [cells[k] for k in numeric]) for line, cells in rows])
    table = table.reshape(len(rows), len(numeric))
    columns: dict[int, Any] = dict(zip(numeric, table.T, strict=True))
    for k in set(range(len(header))) - set(numeric):
        columns[k] = [_unquoted(cells[k]) for _, cells in rows]

    found_axes = [_axis(n, {r: columns[k] for r, k in own.items()}) for n, own in roles.items()]
    axes, places = [axis for axis, _ in found_axes], [place for _, place in found_axes]
    shape = tuple(axis.size for axis in axes)
    if not len(rows) == np.prod(shape, dtype=float) == max(len(set(zip(*places, strict=True))), 1):
        sizes = ", ".join(f"{axis.name}: {axis.size}" for axis in axes)
        raise ValueError(
            f"expected a row for each entry of the axes ({sizes}), each once, but"
            f" found {len(rows)} rows"
        )
    values = np.empty(shape, mark[2].lower())
    values[tuple(places)] = table[:, -1] if axes else table[0, -1]
    return values, axes, header[-1]


def _split(text: str, lines_before: int) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header and the numbered rows."""
    last = re.split("[\r\n]+", text.rstrip(SEPARATORS + "\r\n")[-10_000:])[1:][-2:]
    # A line may begin within a label that has a line break.
    last = [line.partition('"')[2] if line.count('"') % 2 else line for line in last]
    separator = separators(last, among=SEPARATORS.strip(" "))[0]
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    found: list[tuple[int, list[str]]] = []
    for cells in reader:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells and not (cells[0].startswith("#") and not found):
            found.append((lines_before + reader.line_num, cells))
    width = max((len(cells) for _, cells in found), default=0)
    found = list(dropwhile(lambda title: len(title[1]) == 1 < width, found))
    if len(found) < 2:
        raise ValueError("expected a header and at least one row")
    header = [_unquoted(cell) for cell in found[0][1]]
    for line, cells in found[1:]:
        if len(cells) != len(header):
            raise ValueError(f"line {line} has {len(cells)} values, expected {len(header)}")
    return header, found[1:]


def _axis(name: str, columns: dict[str, Any]) -> tuple[Axis, list[int]]:
    """An axis, and each row's position along it. The rows may have been sorted anew."""
    if ("low" in columns) != ("high" in columns):
        raise ValueError(f'expected both of the columns "{name}_low" and "{name}_high"')
    roles = [role for role in ("low", "high", "index", "label") if role in columns]
    keys = list(zip(*(columns[role] for role in roles), strict=True))
    distinct = list(dict.fromkeys(keys)) if roles == ["label"] else sorted(set(keys))
    own: dict[str, Any] = dict(zip(roles, zip(*distinct, strict=True), strict=True))
    if "index" in own and own["index"] != tuple(range(len(distinct))):
        raise ValueError(f'the column "{name}_index" must count from 0 without gaps')
    edges = joined_edges(np.array(own["low"]), np.array(own["high"])) if "low" in own else None
    positions = {key: k for k, key in enumerate(distinct)}
    axis = Axis(name, len(distinct), labels=own.get("label"), edges=edges)
    return axis, [positions[key] for key in keys]
