"""Outputs from files."""

from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.base.paths import PathLike
from gna.graph.axes import AxesLike, Axis, as_names, is_several, listed_axes, resolve_axes
from gna.graph.edges import joined_edges, same_edges
from gna.graph.output import Output
from gna.graph.sources import constant
from gna.io.archives import Stored, is_archive, open_archive
from gna.io.files import (
    FileColumns,
    object_key,
    read_chunks,
    read_positions,
    read_table,
    require_finite,
    source_name,
)
from gna.io.layouts import is_saved_text, read_saved_text, restore
from gna.io.reading import blaming, read_text
from gna.io.text.tables import Key, text_matrix, whole_blocks
from gna.io.workbooks import is_workbook


def load(
    path: PathLike, key: Key = None, *, axes: AxesLike = None, variance: bool = False
) -> Output:
    """A constant from an array: one that gna saved, a ROOT histogram, or bare numbers.

    key: the object in an NPZ, HDF5 or ROOT file that has several. In text or a workbook, a block
        of rows: its number from 0, some text above it, its sheet's name, or "*" to join all.
    axes: as for `constant`. Bare numbers need them; where the file has axes, they rename those.
    variance: take a ROOT histogram's sums of squared weights in place of its contents.

    A label that several bins of a ROOT histogram have gets the bin's number: "barrel (bin 4)".
    Edges that were rounded to float32 still match those that you type.

    >>> _ = open("response.csv", "w").write("0.9,0.2\\n0.1,0.8\\n")
    >>> load("response.csv", axes=["seen", "true"]).sel(true=0).data
    array([0.9, 0.1])
    """
    with blaming(source_name(path, key)):
        stored, name = _read(Path(path), key, axes)
        values = stored.variances if variance else stored.values
        if values is None:
            raise ValueError("it has no variances; only histograms that ROOT filled do")
        if stored.axes is not None:
            return constant(values, _renamed(stored.axes, axes), name)
        count = len(listed_axes(axes))
        if count < values.ndim and np.squeeze(values).ndim <= count:
            values = values.reshape([-1] * count) if count < 2 else np.squeeze(values)
        if count != values.ndim:
            raise ValueError(
                f"it holds numbers of shape {values.shape}, so `axes` must name {values.ndim} axes"
            )
        resolved = resolve_axes(axes, values.shape, "axes")
        _require_shape(values.shape, resolved)
        return constant(values, resolved, name)


def _read(path: Path, key: Key, axes: AxesLike) -> tuple[Stored, str]:
    if is_archive(path):
        with open_archive(path) as archive:
            name = archive.choose(object_key(key))
            stored, description = archive.array(name), archive.description(name)
        if description is None:
            require_finite(stored.values)
            return stored, name
        values, axes, name = restore(stored.values, description)
        return Stored(values, axes), name
    text = "" if is_workbook(path) else read_text(path, newline="")
    if is_saved_text(text):
        if key is not None:
            raise ValueError(f'it holds one array, so it has no object "{key}"')
        values, axes, name = read_saved_text(text)
        return Stored(values, axes), name
    require_finite(values := text_matrix(whole_blocks(path, text), key, partial(_suit, axes)))
    return Stored(values), path.stem


def _suit(axes: AxesLike, rows: int, columns: int) -> bool:
    """Whether they are those of such a table. A single column has one axis."""
    sizes = [axis.size if isinstance(axis, Axis) else None for axis in listed_axes(axes)]
    if len(sizes) == 2:
        return sizes[0] in (None, rows) and sizes[1] in (columns, None if columns > 1 else 1)
    return min(rows, columns) == 1 and sizes in ([None], [rows * columns])


def _require_shape(shape: tuple[int, ...], axes: Sequence[Axis]) -> None:
    if shape != (expected := tuple(axis.size for axis in axes)):
        raise ValueError(f"it holds numbers of shape {shape}, but the axes have {expected}")


def _renamed(own: list[Axis], axes: AxesLike) -> list[Axis]:
    """The file's axes under the user's names. What both say about an axis must agree."""
    if axes is None:
        return own
    shape = tuple(axis.size for axis in own)
    given = resolve_axes(axes, shape, "axes")
    _require_shape(shape, given)
    names = [axis.name for axis in own]
    renamed = []
    for old, new in zip(own, given, strict=True):
        if new.name != old.name and new.name in names and names != list("xyz"[: len(names)]):
            raise ValueError(f"its axes are {', '.join(names)}; load them so, then transpose")
        if old.labels and new.labels and old.labels != new.labels:
            raise ValueError(f'its labels differ from those of the axis "{new.name}"')
        if not (old.edges is None or new.edges is None or same_edges(new.edges, old.edges)):
            raise ValueError(f'its bin edges differ from those of the axis "{new.name}"')
        bare = new.labels is None and new.edges is None
        kept = Axis(new.name, old.size, labels=old.labels, edges=old.edges) if bare else new
        renamed.append(kept._captioned_like(new)._captioned_like(old))
    return renamed


def load_columns(
    path: PathLike,
    columns: Sequence[str] | Sequence[int],
    key: Key = None,
    *,
    axis: str = "row",
    labels: str | int | None = None,
) -> list[Output]:
    """Columns of a table, a tree, a TGraph or a TH1 ("x", "y"), as constants along one axis.

    columns: their names; or their positions from 0, in text or a matrix.
    key: as for `load`.
    labels: a column of text, given as `columns` are, which labels the axis.

    >>> _ = open("flux.csv", "w").write("E,flux\\n2,1.3\\n4,0.3\\n")
    >>> knots, heights = load_columns("flux.csv", ["E", "flux"], axis="knot")
    >>> heights.data
    array([1.3, 0.3])
    """
    listed: list[Any] = list(columns) if is_several(columns) else [columns]
    by_position = bool(listed) and all(
        isinstance(k, Integral) and not isinstance(k, bool) for k in listed
    )
    if labels is not None and not isinstance(labels, int if by_position else str):
        raise WiringError("Give `columns` and `labels` both by name, or both by position.")
    if by_position and not isinstance(labels, str):
        table = read_positions(path, [int(k) for k in listed], key, labels)
        return _constants(table, list(map(str, listed)), axis, "column ")
    names = _names(listed)
    (table,) = read_chunks(path, names, key, None, None if labels is None else str(labels))
    return _constants(table, names, axis)


def _names(columns: Sequence[str]) -> list[str]:
    if not (names := list(as_names(columns))) or not all(names):
        raise WiringError(f"Expected the names of one or more columns, but got {columns!r}.")
    return names


def _constants(table: FileColumns, names: Sequence[str], axis: str, stem: str = "") -> list[Output]:
    with blaming(table.source):
        along = axis if table.labels is None else Axis(axis, labels=table.labels)
    return [constant(table[name], along, stem + name) for name in names]


def load_chunks(
    path: PathLike,
    columns: Sequence[str],
    key: Key = None,
    *,
    axis: str = "row",
    rows: int = 1_000_000,
) -> Iterator[list[Output]]:
    """`load_columns`, so many rows at a time, for an archive's table too long for memory."""
    if not isinstance(rows, Integral) or rows < 1:
        raise WiringError(
            f"A chunk needs a whole number of rows, and at least one row, not {rows}."
        )
    names = _names(columns)
    return (_constants(table, names, axis) for table in read_chunks(path, names, key, rows))


def load_histogram(
    path: PathLike,
    columns: Sequence[str],
    key: Key = None,
    *,
    axis: str = "bin",
    label: str = "",
    unit: str = "",
) -> Output:
    """A constant on a binned axis, from a table's columns (lower edge, upper edge, contents).

    label, unit: those of the axis, for plots.

    >>> _ = open("seen.csv", "w").write("from,to,events\\n1,2,30\\n2,4,50\\n")
    >>> load_histogram("seen.csv", ["from", "to", "events"], axis="energy").axis("energy").edges
    array([1., 2., 4.])
    """
    if len(names := as_names(columns)) != 3:
        raise WiringError(
            f"Expected three columns (lower edge, upper edge, contents): {names}."
            " For a ROOT histogram, use gna.load."
        )
    table = read_table(path, names, key)
    with blaming(table.source):
        edges = joined_edges(table.increasing(names[0]), table[names[1]])
        return constant(table[names[2]], Axis(axis, edges=edges, label=label, unit=unit), names[2])
