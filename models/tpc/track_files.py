"""Found tracks as CSV, HDF5 or NPZ files, which appear whole or not at all."""

import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gna import Table, __version__
from gna._archives import HDF5, h5py_for
from gna._paths import PathLike, as_path, known_suffix, write_atomically
from gna._table_files import write_parts
from gna.models.stt.found import Found, event_of_rows

FORMAT, VERSION = "gna tpc tracks", 1
_LINES_AT_ONCE = 2**16

Tables = dict[str, Table]


def write_tracks(path: PathLike, found: Found, clusters: Table) -> None:
    """Write what was found in `clusters` to a .csv, .csv.gz, .h5, .hdf5 or .npz file.

    A CSV file has a row `event,track,hit` for each assigned cluster. `hit` is the clusters' column
    of that name, or else their row. The others have that table as "hits", beside "tracks" and
    "events".
    """
    write_chunks(path, [(found, clusters)])


def check_format(path: PathLike) -> str:
    if as_path(path).name.lower().endswith(".csv.gz"):
        return ".gz"
    if (suffix := known_suffix(path, (".csv", ".csv.gz", *HDF5, ".npz"), "write tracks")) in HDF5:
        h5py_for(f"writing {path}")
    return suffix


def write_chunks(path: PathLike, chunks: Iterable[tuple[Found, Table]]) -> None:
    suffix = check_format(path)
    if suffix in HDF5:
        return write_parts(path, _tables(chunks))
    with write_atomically(path) as temporary:
        (_write_npz if suffix == ".npz" else _write_csv)(temporary, _tables(chunks))


def _tables(chunks: Iterable[tuple[Found, Table]]) -> Iterator[Tables]:
    earlier = 0
    for found, clusters in chunks:
        rows = found.hit_rows(clusters)
        numbers = np.zeros(1, np.int64) if clusters.events is None else clusters.events
        hit = clusters["hit"][rows].astype(np.int64) if "hit" in clusters else earlier + rows
        yield {
            "tracks": Table(found.tracks.columns, found.tracks.offsets, numbers),
            "hits": Table({"track": found.hits["track"], "hit": hit}, found.hits.offsets, numbers),
            "events": Table({"event": numbers, **found.events.columns}),
        }
        earlier += len(clusters)


def _flat(table: Table) -> dict[str, Any]:
    events = {} if table.events is None else {"event": table.events[event_of_rows(table)]}
    return {**events, **table.columns}


def _write_npz(path: Path, chunks: Iterable[Tables]) -> None:
    parts: dict[str, list[Any]] = {}
    for tables in chunks:
        for name, table in tables.items():
            for column, values in _flat(table).items():
                parts.setdefault(f"{name}/{column}", []).append(np.array(values))
    arrays: dict[str, Any] = {key: np.concatenate(values) for key, values in parts.items()}
    with path.open("wb") as file:
        np.savez(file, format=FORMAT, version=VERSION, gna=__version__, **arrays)


def _write_csv(path: Path, chunks: Iterable[Tables]) -> None:
    with gzip.open(path, "wb", 1) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        file.write(b"event,track,hit\n")
        for tables in chunks:
            rows = np.column_stack(list(_flat(tables["hits"]).values()))
            for start in range(0, len(rows), _LINES_AT_ONCE):
                part = rows[start : start + _LINES_AT_ONCE]
                file.write(b"%d,%d,%d\n" * len(part) % tuple(part.ravel().tolist()))
