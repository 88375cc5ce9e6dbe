"""Tables within a graph: outputs that share an open axis."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gna import _core
from gna._axes import Axis
from gna._dtypes import as_dtype, converted
from gna._errors import EvaluationError, WiringError
from gna._output import Output
from gna._sources import as_output
from gna._spelling import ByName, advice
from gna._table import Table


class _Columns(ByName[Output]):
    kind = "column"


class LazyTable:
    """Outputs on one open axis, whose rows may be grouped into events by an output of offsets.

    >>> import gna
    >>> hits = gna.table(gna.Table({"radius": [1.0, 2.0, 3.0]}, offsets=[0, 2, 3]))
    >>> LazyTable({"area": hits["radius"] ** 2}, hits.offsets).data.event(0)["area"]
    array([1., 4.])
    """

    def __init__(self, columns: Mapping[str, Output], offsets: Output | None = None) -> None:
        if not hasattr(columns, "items") or not columns:
            raise WiringError("A lazy table takes at least one output, in a mapping by name.")
        for name, column in columns.items():
            if not isinstance(name, str):
                raise WiringError(f"The name of a column is text, not {name!r}.")
            if not as_output(column, f'column "{name}"')._is_open:
                raise WiringError(f'Column "{name}" needs an open axis, but is {column!r}.')
        if len(axes := {column.axes[0] for column in columns.values()}) > 1:
            raise WiringError(f"The columns of a table share one axis, but have {sorted(axes)}.")
        if offsets is not None:
            flat = as_output(offsets, "offsets")._is_open and len(offsets.axes) == 1
            if not flat or offsets.dtype != np.int32:
                raise WiringError(f"Offsets are int32 along one open axis, not {offsets!r}.")
        self._columns, self._offsets = _Columns(columns), offsets

    @property
    def columns(self) -> Mapping[str, Output]:
        return MappingProxyType(self._columns)

    @property
    def offsets(self) -> Output | None:
        """int32, one more than there are events; None if the rows are not grouped."""
        return self._offsets

    @property
    def axis(self) -> str:
        """The name of the axis along the rows."""
        return next(iter(self._columns.values())).axes[0]

    def __getitem__(self, name: str) -> Output:
        return self._columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    __iter__ = None

    @property
    def data(self) -> Table:
        """The values. The arrays are read-only and never change."""
        return self._filled([output.data for output in self._outputs()])

    @property
    def value(self) -> Table:
        """Like `data`. It can be set for a table from `gna.table`."""
        return self.data

    @value.setter
    def value(self, rows: Table) -> None:
        arrays = self._arrays_of(rows)
        for source, values in zip(self._sources(), arrays, strict=True):
            _core.set_rows(source, values)

    def to_pandas(self, by: str = "event") -> Any:
        return self.data.to_pandas(by)

    def to_awkward(self) -> Any:
        return self.data.to_awkward()

    def _outputs(self) -> list[Output]:
        return [*self._columns.values(), *([] if self._offsets is None else [self._offsets])]

    def _sources(self) -> list[_core.Source]:
        for output in self._outputs():
            if output._raw.node.kind != "Column":
                raise WiringError(f'"{output.name}" is computed. Only gna.table takes rows.')
        return [cast("_core.Source", output._raw.node) for output in self._outputs()]

    def _arrays_of(self, rows: Table, first: int = 0) -> list[NDArray[Any]]:
        """What `_outputs` would hold. `first` is the number that messages give the first row."""
        if not isinstance(rows, Table):
            raise WiringError(f"Expected a gna.Table, but got a {type(rows).__name__}.")
        arrays = []
        for name, column in self._columns.items():
            if name not in rows:
                raise WiringError(f'The table has no column "{name}". {advice(name, rows.columns)}')
            values, row = rows[name], tuple(axis.size for axis in column._raw.axes[1:])
            if values.shape[1:] != row:
                raise WiringError(
                    f'Column "{name}" needs rows of shape {row}, but has {values.shape[1:]}.'
                )
            arrays.append(converted(values, column.dtype, f'Column "{name}"', first))
        if self._offsets is not None:
            if rows.offsets is None:
                raise WiringError("The graph takes rows grouped into events: give offsets.")
            arrays.append(converted(rows.offsets, np.int32, "The offsets"))
        return arrays

    def _filled(self, arrays: list[NDArray[Any]]) -> Table:
        """From the values of `_outputs`."""
        columns = dict(zip(self._columns, arrays, strict=False))
        try:
            return Table(columns, None if self._offsets is None else arrays[-1])
        except WiringError as error:
            raise EvaluationError(f"These outputs are not one table. {error}") from None

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}: {column.dtype}" for name, column in self._columns.items())
        grouped = "" if self._offsets is None else " in events"
        return f"<LazyTable along {self.axis!r}{grouped} ({listed})>"


def table(
    rows: Table,
    axis: str = "row",
    *,
    dtypes: Mapping[str, DTypeLike] | None = None,
    fields: Mapping[str, Iterable[str]] | None = None,
) -> LazyTable:
    """A source of rows, copied. Its `value` can be set to any table with these columns.

    axis: the name of the open axis along the rows.
    dtypes: for the columns that are to have another than they come with.
    fields: for columns with several numbers in a row, their labels along the axis "field".

    >>> import gna
    >>> hits = table(gna.Table({"radius": [1.0, 2.0]}), "hit")
    >>> doubled = 2 * hits["radius"]
    >>> hits.value = gna.Table({"radius": [3.0, 4.0, 5.0]})
    >>> doubled.data
    array([ 6.,  8., 10.])
    """
    if not isinstance(rows, Table):
        raise WiringError(f"gna.table takes a gna.Table, not a {type(rows).__name__}.")
    dtypes, fields = dtypes or {}, fields or {}
    for name in (*dtypes, *fields):
        rows[name]
    opened = _core.Axis.opened(Axis(axis, 0).name)
    columns = {}
    for name, values in rows.columns.items():
        row = [Axis("field" + "'" * k, size) for k, size in enumerate(values.shape[1:])]
        if name in fields:
            row = [Axis("field", labels=fields[name])]
        dtype = as_dtype(dtypes.get(name, values.dtype), f'Column "{name}"')
        columns[name] = _column(dtype, [opened, *(axis._raw for axis in row)], name)
    offsets = None
    if rows.offsets is not None:
        offsets = _column(_core.DType.int32, [_core.Axis.opened("event_edge")], "offsets")
    source = LazyTable(columns, offsets)
    source.value = rows
    return source


def _column(dtype: _core.DType, axes: list[_core.Axis], name: str) -> Output:
    return Output(_core.column(dtype, axes, name).outputs()[0])
