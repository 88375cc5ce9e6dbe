"""Columns in host memory, with their rows grouped into events."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from itertools import starmap
from types import MappingProxyType
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gna.base.errors import WiringError
from gna.base.optional import optional_module
from gna.base.paths import PathLike
from gna.base.resources import require_room
from gna.base.spelling import ByName
from gna.base.text import TextTable
from gna.graph.axes import as_array
from gna.graph.dtypes import converted
from gna.io.table_files import stored_table, write_parts

_ROWS_SHOWN = 10
_ROWS_READ = 2**22


class _Columns(ByName[NDArray[Any]]):
    kind = "column"


class Table:
    """Columns of equal length, whose rows may be grouped into events.

    Event k has the rows from `offsets[k]` up to `offsets[k + 1]`, and the number `events[k]`.
    Arrays are not copied, unless their byte order is not the machine's.

    >>> hits = Table({"tube": [7, 8, 3]}, offsets=[0, 2, 2, 3], events=[10, 11, 14])
    >>> len(hits), hits.event(2)["tube"], hits[1:].events
    (3, array([3]), array([11, 14]))
    """

    __slots__ = ("_columns", "_events", "_offsets", "_rows")

    def __init__(
        self,
        columns: Mapping[str, ArrayLike],
        offsets: ArrayLike | None = None,
        events: ArrayLike | None = None,
    ) -> None:
        if not hasattr(columns, "items"):
            raise WiringError(f"A table takes columns by name, not a {type(columns).__name__}.")
        self._columns = _Columns({name: _column(name, values) for name, values in columns.items()})
        lengths = {name: len(values) for name, values in self._columns.items()}
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f'"{name}" has {rows}' for name, rows in lengths.items())
            raise WiringError(f"The columns of a table need equal numbers of rows, but {listed}.")
        self._rows = next(iter(lengths.values()), 0)
        self._offsets = None if offsets is None else _whole_numbers("offsets", offsets)
        self._events = None
        if events is not None:
            self._events = _whole_numbers("events", events).astype(np.int64, copy=False)
        self._check_grouping()

    def _check_grouping(self) -> None:
        offsets, events = self._offsets, self._events
        if offsets is None:
            if events is not None:
                raise WiringError("A table with event numbers needs offsets too.")
            return
        if not self._columns and len(offsets):
            self._rows = int(offsets[-1])
        if not len(offsets) or offsets[0] != 0 or offsets[-1] != self._rows:
            found = f"run from {offsets[0]} to {offsets[-1]}" if len(offsets) else "are empty"
            raise WiringError(
                f"Offsets run from 0 to the number of rows, {self._rows}, but these {found}."
            )
        if (falling := offsets[1:] < offsets[:-1]).any():
            k = int(falling.argmax())
            raise WiringError(f"Offsets never fall, but {offsets[k + 1]} follows {offsets[k]}.")
        if events is not None and len(events) != len(offsets) - 1:
            raise WiringError(
                f"The offsets mark {len(offsets) - 1} events, but {len(events)} have numbers."
            )

    @classmethod
    def _unchecked(
        cls,
        columns: Mapping[str, NDArray[Any]],
        rows: int,
        offsets: NDArray[Any] | None,
        events: NDArray[np.int64] | None,
    ) -> Table:
        table = cls.__new__(cls)
        table._columns, table._rows = _Columns(columns), rows
        table._offsets, table._events = offsets, events
        return table

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (dict(self._columns), self._offsets, self._events)

    @property
    def columns(self) -> Mapping[str, NDArray[Any]]:
        return MappingProxyType(self._columns)

    @property
    def offsets(self) -> NDArray[Any] | None:
        """One more than there are events; None if the rows are not grouped."""
        return self._offsets

    @property
    def events(self) -> NDArray[np.int64] | None:
        """The events' numbers; None if the rows are not grouped."""
        if self._events is None and self._offsets is not None:
            self._events = np.arange(len(self._offsets) - 1, dtype=np.int64)
        return self._events

    def __len__(self) -> int:
        return self._rows

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    __iter__ = None  # It could mean the rows, the events or the names.

    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice) -> Table: ...
    def __getitem__(self, key: str | slice) -> NDArray[Any] | Table:
        """A column by name, or a slice of the events. Without events, a slice is of the rows."""
        if isinstance(key, str):
            return self._columns[key]
        if not isinstance(key, slice) or key.step not in (None, 1):
            raise WiringError(
                f"A table takes a column's name or a slice without a step, not {key!r}. "
                "For one event, use .event(k)."
            )
        offsets, events = self._offsets, self._events
        start, stop, _ = key.indices(self._rows if offsets is None else len(offsets) - 1)
        first, last = start, stop = start, max(start, stop)
        if offsets is not None:
            first, last = int(offsets[start]), int(offsets[stop])
            offsets = offsets[start : stop + 1] - offsets[start]
            events = np.arange(start, stop) if events is None else events[start:stop]
        columns = {name: values[first:last] for name, values in self._columns.items()}
        return Table._unchecked(columns, last - first, offsets, events)

    def event(self, k: int) -> Table:
        """The event at position k, which need not be the one with the number k."""
        count = len(self._grouping("event")) - 1
        if not -count <= operator.index(k) < count:
            raise WiringError(f"There is no event at position {k}: the table has {count}.")
        return self[k % count : k % count + 1]

    def _grouping(self, purpose: str) -> NDArray[Any]:
        if self._offsets is None:
            raise WiringError(f"{purpose} needs a table with offsets.")
        return self._offsets

    @staticmethod
    def concatenate(tables: Iterable[Table]) -> Table:
        """One after another. Events keep their numbers."""
        parts = list(tables)
        if not parts:
            raise WiringError("concatenate needs at least one table.")
        for part in parts:
            if not isinstance(part, Table):
                raise WiringError(f"concatenate takes tables, not a {type(part).__name__}.")
            if part._kind() != parts[0]._kind():
                raise WiringError(f"Cannot join {parts[0]._summary()} and {part._summary()}.")
        columns = {name: np.concatenate([p[name] for p in parts]) for name in parts[0]._columns}
        starts = np.cumsum([0, *map(len, parts)])
        if parts[0]._offsets is None:
            return Table._unchecked(columns, int(starts[-1]), None, None)
        ends = [p._grouping("")[1:] + starts[k : k + 1] for k, p in enumerate(parts)]
        events = np.concatenate([np.asarray(p.events) for p in parts])
        return Table(columns, np.concatenate([starts[:1], *ends]), events)

    def _kind(self) -> object:
        return {name: x.shape[1:] for name, x in self._columns.items()}, self._offsets is None

    @staticmethod
    def from_pandas(frame: Any, by: str | None = "event") -> Table:
        """Rows with one value of the column `by` form an event, and keep their order within it.

        Events are sorted by number. With `by=None` the rows are not grouped.
        """
        columns = _Columns({str(name): np.asarray(frame[name]) for name in frame})
        if by is None:
            return Table(columns)
        what, numbers = f'event numbers in "{by}"', columns[by]
        del columns[by]
        if numbers.dtype.kind == "f":  # as in a frame that was made from one array
            numbers = converted(numbers, np.int64, f"The {what}")
        numbers = _whole_numbers(what, numbers)
        if (numbers[1:] < numbers[:-1]).any():
            order = np.argsort(numbers, kind="stable")
            numbers = numbers[order]
            columns = _Columns({name: values[order] for name, values in columns.items()})
        starts = np.flatnonzero(np.r_[len(numbers) > 0, numbers[1:] != numbers[:-1]])
        return Table(columns, np.r_[starts, len(numbers)], numbers[starts])

    def to_pandas(self, by: str = "event") -> Any:
        """A DataFrame with each row's event number in the column `by`. Empty events are lost."""
        pandas = optional_module("pandas", "'gna[pandas]'", "to_pandas")
        columns = self._flat_columns()
        if self._offsets is not None:
            if by in columns:
                raise WiringError(f'The table has a column "{by}". Pass another name as by=.')
            columns = {by: np.repeat(np.asarray(self.events), np.diff(self._offsets)), **columns}
        return pandas.DataFrame(columns)

    def _flat_columns(self) -> dict[str, NDArray[Any]]:
        return {
            name + "".join(f"[{k}]" for k in index): values[(slice(None), *index)]
            for name, values in self._columns.items()
            for index in np.ndindex(values.shape[1:])
        }

    @staticmethod
    def from_awkward(array: Any, events: ArrayLike | None = None) -> Table:
        """From lists of records, records of lists of equal lengths, or plain records."""
        ak = optional_module("awkward", "'gna[awkward]'", "from_awkward")
        if not ak.fields(array):
            raise WiringError("from_awkward needs records, whose fields become the columns.")
        columns: dict[str, NDArray[Any]] = {}
        counts = None
        for name in ak.fields(array):
            field, own = array[name], None
            if field.ndim > 1 and not isinstance(field.type.content, ak.types.RegularType):
                field, own = ak.flatten(field), ak.to_numpy(ak.num(field))
            if columns and not np.array_equal(np.asarray(own), np.asarray(counts)):
                raise WiringError(f'Field "{name}" has other lengths than "{next(iter(columns))}".')
            try:
                columns[name], counts = ak.to_numpy(field, allow_missing=False), own
            except ValueError:
                raise WiringError(f'Field "{name}" has missing values or ragged rows.') from None
        return Table(columns, None if counts is None else np.r_[0, np.cumsum(counts)], events)

    def to_awkward(self) -> Any:
        """A list of records for each event."""
        ak = optional_module("awkward", "'gna[awkward]'", "to_awkward")
        fields = [ak.from_numpy(x, highlevel=False) for x in self._columns.values()]
        layout = ak.contents.RecordArray(fields, list(self._columns), length=self._rows)
        if self._offsets is not None:
            offsets = ak.index.Index64(self._offsets.astype(np.int64))
            layout = ak.contents.ListOffsetArray(offsets, layout)
        return ak.Array(layout)

    def save(self, path: PathLike, key: str = "table") -> None:
        """Write a new HDF5 file, whole or not at all."""
        write_parts(path, [{key: self}])

    @staticmethod
    def load(path: PathLike, key: str | None = None) -> Table:
        """From an HDF5 file. `key` chooses among several tables."""
        with stored_table(path, key) as stored:
            # Joining the parts takes as much again.
            require_room(2 * stored.bytes, "Loading the table")
            return Table.concatenate(starmap(Table, stored.parts(_ROWS_READ)))

    def _summary(self) -> str:
        events = "" if self._offsets is None else f" in {len(self._offsets) - 1} events"
        listed = (
            f"{name}: {x.dtype}{list(x.shape[1:]) or ''}" for name, x in self._columns.items()
        )
        return f"Table of {self._rows} rows{events} ({', '.join(listed)})"

    def _preview(self) -> TextTable:
        rows = np.arange(min(self._rows, _ROWS_SHOWN))
        columns = [(name, x[rows]) for name, x in self._flat_columns().items()]
        if self._offsets is not None:
            positions = np.searchsorted(self._offsets, rows, "right") - 1
            columns.insert(0, ("event", np.asarray(self.events)[positions]))
        names = [name for name, _ in columns]
        cells = [[format(x[k], ".6g" * (x.dtype.kind == "f")) for _, x in columns] for k in rows]
        return TextTable(names, cells + [["..."] * len(names)] * (self._rows > len(rows)), names)

    def __repr__(self) -> str:
        shown = self._rows and self._columns
        return self._summary() + (f"\n{self._preview().text()}" if shown else "")


def _column(name: object, values: ArrayLike) -> NDArray[Any]:
    if not isinstance(name, str):
        raise WiringError(f"The name of a column is text, not {name!r}.")
    array = as_array(values, f'Column "{name}"', "it is ragged. Give flat columns and offsets.")
    if array.ndim == 0:
        raise WiringError(f'Column "{name}" needs a value for each row, not a single one.')
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _whole_numbers(what: str, values: ArrayLike) -> NDArray[Any]:
    array = as_array(values, f"The {what}")
    if array.ndim != 1 or (array.dtype.kind not in "iu" and array.size):
        raise WiringError(
            f"The {what} must be a list of integers, not {array.dtype} of shape {array.shape}."
        )
    return (
        array if array.dtype in (np.int32, np.int64) else converted(array, np.int64, f"The {what}")
    )
