"""Tables within a graph: outputs that share an open axis."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gna import _core
from gna.base.cached import cached_property
from gna.base.errors import EvaluationError, WiringError
from gna.base.spelling import ByName, advice
from gna.graph.axes import Axis
from gna.graph.dtypes import as_dtype, converted
from gna.graph.open_axes import as_positions
from gna.graph.output import Output, apply, apply_all
from gna.graph.sources import as_output
from gna.tables.table import Table

# The axes of what has an entry for each event, and of offsets, which have one more.
EVENT, EVENT_EDGE = "event", "event_edge"


class _Columns(ByName[Output]):
    kind = "column"


class LazyTable:
    """Outputs on one open axis, whose rows may be grouped into events by an output of offsets.

    indices: for columns that hold positions along an open axis, the name of that axis. A stream
        counts them from the start of its whole input, as int64. Negative ones stay as they are.

    >>> import gna
    >>> hits = gna.table(gna.Table({"radius": [1.0, 2.0, 3.0]}, offsets=[0, 2, 3]))
    >>> LazyTable({"area": hits["radius"] ** 2}, hits.offsets).data.event(0)["area"]
    array([1., 4.])
    """

    def __init__(
        self,
        columns: Mapping[str, Output],
        offsets: Output | None = None,
        *,
        indices: Mapping[str, str] | None = None,
    ) -> None:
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
        self._indices = dict(indices or {})
        for name, axis in self._indices.items():
            if self._columns[name].dtype.kind != "i" or not isinstance(axis, str):
                raise WiringError(
                    f'`indices` maps integer columns to names of axes, not "{name}" to {axis!r}.'
                )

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
        return self._any.axes[0]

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

    def assign(self, **columns: Output) -> LazyTable:
        """With more columns, or others in place of some."""
        indices = {name: axis for name, axis in self._indices.items() if name not in columns}
        return LazyTable(self._columns | columns, self._offsets, indices=indices)

    def where(self, mask: str | Output, axis: str | None = None) -> LazyTable:
        """The rows where the mask is not 0, along a new axis. Every event stays.

        >>> import gna
        >>> hits = gna.table(gna.Table({"x": [3, 1, 2]}, offsets=[0, 2, 3]))
        >>> hits.where(hits["x"] > 2).to_awkward()["x"].tolist()
        [[3], []]
        """
        positions, *offsets = self._step("KeepRows", mask, self._any, to=self._new(axis, "kept"))
        return self._at(positions, *offsets)

    def sort(
        self, key: str | Output, *, descending: bool = False, axis: str | None = None
    ) -> LazyTable:
        """Each event's rows by the key, along a new axis. Ties keep their order; NaN comes last."""
        options = {"to": self._new(axis, "sorted"), "descending": bool(descending)}
        return self._at(self._step("SortRows", key, self._any, **options)[0], self._offsets)

    def sum(self, x: str | Output) -> Output:
        """For each event, in float64 or int64."""
        return self._reduced(x, "sum")

    def min(self, x: str | Output) -> Output:
        """For each event. An empty one gives infinity, or the largest int64."""
        return self._reduced(x, "min")

    def max(self, x: str | Output) -> Output:
        """For each event. An empty one gives minus infinity, or the smallest int64."""
        return self._reduced(x, "max")

    def cumulative_sum(self, x: str | Output) -> Output:
        """Up to and with each row, from the start of its event."""
        return self._step("ScanRows", x)[0]

    @property
    def counts(self) -> Output:
        """The number of rows in each event."""
        return apply("CountRows", self._any, self._grouping("counts"))

    @property
    def positions(self) -> Output:
        """0, 1, 2, ... along the rows, through all events."""
        return apply("NumberRows", self._any)

    def spread(self, x: Output) -> Output:
        """A value for each event, repeated in each of its rows."""
        values = as_output(x, "values to spread")
        return apply("SpreadRows", values, self._any, self._grouping("spread"))

    def components(self, first: Output, second: Output) -> Output:
        """For each row, the position of the first that links connect it to.

        Link k joins the rows at the positions `first[k]` and `second[k]`.
        """
        ends = (as_positions(end, "ends of the links") for end in (first, second))
        return apply("Components", self._any, *ends)

    @property
    def _any(self) -> Output:
        """A column for its length."""
        return next(iter(self._columns.values()))

    def _new(self, axis: str | None, prefix: str) -> str:
        return f"{prefix}_{self.axis}" if axis is None else Axis(axis, 0).name

    def _grouping(self, purpose: str) -> Output:
        if self._offsets is None:
            raise WiringError(f"`{purpose}` is for each event, and needs a table with offsets.")
        return self._offsets

    def _step(self, kind: str, x: str | Output, *more: Output, **options: Any) -> list[Output]:
        column = self._columns[x] if isinstance(x, str) else as_output(x, "column")
        if column.axes[:1] != (self.axis,):
            raise WiringError(f'Expected a column along "{self.axis}", but got {column!r}.')
        offsets = [] if self._offsets is None else [self._offsets]
        return apply_all(kind, column, *more, *offsets, grouped=bool(offsets), **options)

    def _reduced(self, x: str | Output, by: str) -> Output:
        self._grouping(by)
        return self._step("ReduceRows", x, by=by)[0]

    def _at(self, positions: Output, offsets: Output | None = None) -> LazyTable:
        columns = {name: apply("TakeRows", x, positions) for name, x in self._columns.items()}
        return LazyTable(columns, offsets, indices=self._indices)

    def _outputs(self) -> list[Output]:
        return [*self._columns.values(), *([] if self._offsets is None else [self._offsets])]

    def _sources(self) -> list[_core.Source]:
        for output in self._outputs():
            if output._raw.node.kind != "Column":
                raise WiringError(f'"{output.name}" is computed. Only gna.table takes rows.')
        return [cast("_core.Source", output._raw.node) for output in self._outputs()]

    @cached_property
    def _forms(self) -> list[tuple[str, np.dtype[Any], tuple[int, ...]]]:
        """Each column's name, dtype and shape of a row."""
        return [
            (name, x.dtype, tuple(axis.size for axis in x._raw.axes[1:]))
            for name, x in self._columns.items()
        ]

    def _arrays_of(self, rows: Table, first: int = 0) -> list[NDArray[Any]]:
        """What `_outputs` would hold. `first` is the number that messages give the first row."""
        if not isinstance(rows, Table):
            raise WiringError(f"Expected a gna.Table, but got a {type(rows).__name__}.")
        arrays = []
        for name, dtype, row in self._forms:
            if name not in rows:
                raise WiringError(f'The table has no column "{name}". {advice(name, rows.columns)}')
            values = rows[name]
            if values.shape[1:] != row:
                raise WiringError(
                    f'Column "{name}" needs rows of shape {row}, but has {values.shape[1:]}.'
                )
            arrays.append(converted(values, dtype, f'Column "{name}"', first))
        if self._offsets is not None:
            if rows.offsets is None:
                raise WiringError("The graph takes rows grouped into events: give offsets.")
            if len(rows) >= 2**31:
                raise WiringError(f"{len(rows)} rows are too many at once. Stream them, in chunks.")
            arrays.append(converted(rows.offsets.astype(np.int32, copy=False), np.int32, "Offsets"))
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
        offsets = _column(_core.DType.int32, [_core.Axis.opened(EVENT_EDGE)], "offsets")
    source = LazyTable(columns, offsets)
    source.value = rows
    return source


def _column(dtype: _core.DType, axes: list[_core.Axis], name: str) -> Output:
    return Output(_core.column(dtype, axes, name).outputs()[0])
