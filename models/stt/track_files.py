"""Found tracks as CSV or HDF5 files, which appear whole or not at all."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import gna
from gna import Table
from gna._archives import HDF5, h5py_for
from gna._disk_sort import Columns
from gna._paths import PathLike, as_path, known_suffix, write_atomically
from gna.models.stt.found import Found, event_of_rows, offsets

FORMAT, VERSION = "gna straw tracks", 1
_LINES_AT_ONCE = 2**16

Tables = dict[str, Columns]


def write_tracks(path: PathLike, found: Found, hits: Table) -> None:
    """Write what was found in `hits` to a .csv, .csv.gz, .h5 or .hdf5 file.

    A CSV file has a row `event,track,hit,tube` for each assigned hit. `hit` is the 0-based data row
    of the file that the hits were read from, or else their row in the table. An HDF5 file has these
    columns in the group "hits", beside the groups "tracks" and "events".
    """
    with track_writer(path) as write:
        write(found, hits)


def check_format(path: PathLike) -> str:
    if as_path(path).name.lower().endswith(".csv.gz"):
        return ".gz"
    if (suffix := known_suffix(path, (".csv", ".csv.gz", *HDF5), "write tracks")) in HDF5:
        h5py_for(f"writing {path}")
    return suffix


@contextmanager
def track_writer(path: PathLike) -> Iterator[Callable[[Found, Table], None]]:
    """A function that takes one chunk after another."""
    opened = _hdf5 if check_format(path) in HDF5 else _csv
    with write_atomically(path) as temporary, opened(temporary) as append:
        events = 0

        def write(found: Found, hits: Table) -> None:
            nonlocal events
            append(_tables(found, hits, events))
            events += len(found.events)

        yield write


def _tables(found: Found, hits: Table, earlier: int) -> Tables:
    """The events of a continuous readout are numbered as they come."""
    rows = found.hit_rows(hits)
    found.track_rows()
    numbers = earlier + np.arange(len(found.events)) if hits.events is None else hits.events
    owner = event_of_rows(found.tracks)
    track = np.arange(len(owner)) - offsets(found.tracks)[owner]
    return {
        "hits": {
            "event": numbers[event_of_rows(found.hits)],
            "track": found.hits["track"].astype(np.int32),
            "hit": hits["row"][rows].astype(np.int64) if "row" in hits else rows,
            "tube": hits["tube"][rows].astype(np.int32),
        },
        "tracks": {
            "event": numbers[owner],
            "track": track.astype(np.int32),
            **found.tracks.columns,
        },
        "events": {"event": numbers, **found.events.columns},
    }


@contextmanager
def _csv(path: Path) -> Iterator[Callable[[Tables], None]]:
    with gzip.open(path, "wb", 1) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        file.write(b"event,track,hit,tube\n")

        def append(tables: Tables) -> None:
            rows = np.column_stack(list(tables["hits"].values()))
            # One format for many lines is five times faster than numpy.savetxt.
            for start in range(0, len(rows), _LINES_AT_ONCE):
                part = rows[start : start + _LINES_AT_ONCE]
                file.write(b"%d,%d,%d,%d\n" * len(part) % tuple(part.ravel().tolist()))

        yield append


@contextmanager
def _hdf5(path: Path) -> Iterator[Callable[[Tables], None]]:
    # Through a Python file, a full disk is an OSError like any other.
    with path.open("w+b") as raw, h5py_for("writing HDF5").File(raw, "w") as file:
        file.attrs.update(format=FORMAT, version=VERSION, gna=gna.__version__)

        def append(tables: Tables) -> None:
            for group, columns in tables.items():
                for name, values in columns.items():
                    _extend(file, f"{group}/{name}", values)

        yield append


def _extend(file: Any, key: str, values: Any) -> None:
    if key not in file:
        file.create_dataset(key, (0,), values.dtype, maxshape=(None,), chunks=(2**12,))
    dataset = file[key]
    dataset.resize((len(dataset) + len(values),))
    dataset[len(dataset) - len(values) :] = values
