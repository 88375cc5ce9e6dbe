"""Tables in HDF5 files, written and read a part at a time. docs/formats.md has the format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import WiringError
from gna.base.paths import PathLike, as_path, known_suffix
from gna.base.versions import stamp, stamped_kind
from gna.io.archives import HDF5
from gna.io.hdf5_reading import h5py_for, local, members
from gna.io.hdf5_writing import write_hdf5
from gna.io.reading import blaming, require_names

FORMAT = "gna tables"
STORED_CHUNK_BYTES = 2**18
EVENTS_AT_ONCE = 2**18


class Part(NamedTuple):
    """Rows of a stored table, as the arguments of a `Table`."""

    columns: dict[str, NDArray[Any]]
    offsets: NDArray[Any] | None = None
    events: NDArray[Any] | None = None


# By name, a `Table` or an array.
Parts = Iterable[Mapping[str, Any]]


def write_parts(path: PathLike, parts: Parts) -> None:
    """Each name's tables or arrays, end to end. The file appears when all are written."""
    known_suffix(path, HDF5, "save tables")
    datasets: dict[str, Any] = {}

    def add(file: Any, part: Mapping[str, Any]) -> None:
        if not part:  # The first, so that a file without tables is stamped too.
            file.attrs.update(stamp(FORMAT))
        for name, values in part.items():
            _add(file, datasets, _checked_name(name), values)

    write_hdf5(path, chain([{}], parts), add, sync=True, track_order=True, rdcc_nbytes=0)


def _checked_name(name: str) -> str:
    if not isinstance(name, str) or name in ("", ".") or "/" in name or "\0" in name:
        raise WiringError(f'{name!r} cannot be a name in a file: it must be text without a "/".')
    return name


def _add(file: Any, datasets: dict[str, Any], name: str, part: Any) -> None:
    def append(key: str, values: NDArray[Any]) -> None:
        if key not in datasets:
            datasets[key] = _growing(file, key, values)
        dataset = datasets[key]
        dataset.resize(len(dataset) + len(values), axis=0)
        if values.size:
            dataset[-len(values) :] = values

    if not hasattr(part, "columns"):
        return append(name, part)
    if name not in file:
        file.create_group(f"{name}/columns", track_order=True)
    if part.offsets is not None:
        if f"{name}/offsets" not in datasets:
            append(f"{name}/offsets", np.zeros(1, np.int64))
        append(
            f"{name}/offsets", part.offsets[1:].astype(np.int64) + datasets[f"{name}/offsets"][-1]
        )
        append(f"{name}/events", np.asarray(part.events))
    for column, values in part.columns.items():
        append(f"{name}/columns/{_checked_name(column)}", values)


def _growing(file: Any, key: str, like: NDArray[Any]) -> Any:
    if like.dtype.kind not in "biuf" or 0 in like.shape[1:]:
        raise WiringError(f'Cannot save "{key}": its rows must hold real numbers.')
    row = like.shape[1:]
    rows = STORED_CHUNK_BYTES // (like.itemsize * int(np.prod(row)))
    chunks = (max(min(rows, max(len(like), 512)), 1), *row)
    return file.create_dataset(key, (0, *row), like.dtype, maxshape=(None, *row), chunks=chunks)


class StoredTable:
    """A table in an open file."""

    def __init__(self, file: Any, key: str | None, wanted: Iterable[str] | None) -> None:
        wanted = None if wanted is None else list(wanted)
        ours = stamped_kind(file.attrs) == FORMAT
        if key is None and ours:
            tables = [name for name, entry in members(file) if hasattr(entry, "keys")]
            if len(tables) != 1:
                raise ValueError(f"it has the tables {tables}. Choose one with key=")
            key = tables[0]
        if (entry := local(file, key or "/")) is None:
            require_names("table", [str(key)], list(file))
        found = _datasets(
            entry, None if wanted is None else (*wanted, "offsets", "events", "event")
        )
        self._offsets, self._events = found.pop("offsets", None), None
        if self._offsets is not None:
            self._events = found.pop("events", None)
        self._numbers = None if self._offsets is not None else found.pop("event", None)
        if ours and hasattr(entry, "keys"):
            found = _datasets(local(entry, "columns"), wanted)
        names = list(found if wanted is None else wanted)
        require_names("column", names, list(found))
        self._columns = {name: found[name] for name in names}
        lengths = {name: len(x) for name, x in self._columns.items()}
        lengths |= {} if self._numbers is None else {"event": len(self._numbers)}
        if len(set(lengths.values())) != 1:
            raise ValueError(f"a table needs columns of one length, but it has {lengths or 'none'}")
        self.rows = next(iter(lengths.values()))

    @property
    def bytes(self) -> int:
        return self.rows * sum(x[:1].nbytes for x in self._columns.values())

    def parts(self, rows: int) -> Iterator[Part]:
        """At least one. Each has whole events, and no more rows than that unless one event has."""
        if self._offsets is not None:
            return self._by_offsets(self._offsets, rows)
        if self._numbers is not None:
            return self._by_numbers(self._numbers, rows)
        starts = range(0, max(self.rows, 1), rows)
        return (Part(self._read(start, start + rows)) for start in starts)

    def _read(self, start: int, stop: int) -> dict[str, NDArray[Any]]:
        return {name: dataset[start:stop] for name, dataset in self._columns.items()}

    def _by_offsets(self, stored: Any, rows: int) -> Iterator[Part]:
        count = len(stored) - 1
        if count < 0 or stored[0] != 0 or stored[count] != self.rows:
            raise ValueError(f"its offsets must run from 0 to the number of rows, {self.rows}")
        if self._events is not None and len(self._events) != count:
            raise ValueError(f"it has {count} events, but {len(self._events)} event numbers")
        for first in range(0, max(count, 1), EVENTS_AT_ONCE):
            offsets = stored[first : first + EVENTS_AT_ONCE + 1]
            if offsets.ndim != 1 or offsets.dtype.kind not in "iu":
                raise ValueError("its offsets must be a list of integers")
            offsets = offsets.astype(np.int64)
            if (wrong := (offsets[1:] < offsets[:-1]) | (offsets[1:] > self.rows)).any():
                raise ValueError(f"its offsets are out of order at {first + wrong.argmax() + 1}")
            for a, b in event_cuts(offsets, rows):
                span = slice(first + a, first + b)
                events = np.r_[span] if self._events is None else self._events[span]
                yield Part(
                    self._read(offsets[a], offsets[b]), offsets[a : b + 1] - offsets[a], events
                )

    def _by_numbers(self, stored: Any, rows: int) -> Iterator[Part]:
        start, reach = 0, rows
        while True:
            numbers = stored[start : start + reach + 1]
            if numbers.ndim != 1:
                raise ValueError('its column "event" must have one number in each row')
            if (falling := numbers[1:] < numbers[:-1]).any():
                row = start + falling.argmax() + 1
                raise ValueError(f"its event numbers fall at row {row}. Sort the rows by event")
            offsets = np.flatnonzero(np.r_[len(numbers) > 0, numbers[1:] != numbers[:-1]])
            if len(numbers) <= reach:
                offsets = np.r_[offsets, len(numbers)]
            elif len(offsets) == 1:
                reach *= 2
                continue
            offsets = offsets[: next(event_cuts(offsets, rows))[1] + 1]
            stop = start + int(offsets[-1])
            yield Part(self._read(start, stop), offsets, numbers[offsets[:-1]])
            start, reach = stop, rows
            if start == self.rows:
                return


def _datasets(entry: Any, needed: Iterable[str] | None) -> dict[str, Any]:
    """The arrays of a group, or the fields of an array of records.

    needed: those that are refused, and not left out, if they are in other files; by default all.
    """
    if not hasattr(entry, "keys"):
        return {name: entry.fields(name) for name in entry.dtype.names or ()}
    for name in entry if needed is None else needed:
        local(entry, name)
    return {name: x for name, x in members(entry) if getattr(x, "shape", None)}


@contextmanager
def stored_table(
    path: PathLike, key: str | None, columns: Iterable[str] | None = None
) -> Iterator[StoredTable]:
    """Whatever goes wrong within the block is a DataError that names the file."""
    h5py = h5py_for("reading tables")
    with blaming(str(path)):
        if (name := as_path(path)).is_file() and name.suffix not in HDF5 and not h5py.is_hdf5(name):
            raise ValueError("it is no HDF5 file. Read other tables with gna.load_columns")
        with h5py.File(name, "r") as file:
            yield StoredTable(file, key, columns)


def event_cuts(offsets: NDArray[Any], rows: int) -> Iterator[tuple[int, int]]:
    """At least one range of events: each of at most `rows` rows and events, or a single event."""
    start, count = 0, len(offsets) - 1
    while True:
        # In the offsets' own type, or they would all be converted for each search.
        end = offsets.dtype.type(min(int(offsets[start]) + rows, int(offsets[-1])))
        fitting = int(offsets[start : start + rows + 1].searchsorted(end, "right")) - 1
        stop = min(start + max(fitting, 1), count)
        yield start, stop
        if (start := stop) == count:
            return
