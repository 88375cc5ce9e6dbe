"""Found tracks as CSV or HDF5 files, which appear whole or not at all."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from gna import Table
from gna._archives import HDF5
from gna._flat_files import flat, output_suffix, write_csv
from gna._paths import PathLike
from gna._table_files import write_parts
from gna.models.stt.found import Found


def write_tracks(path: PathLike, found: Found, hits: Table) -> None:
    """Write what was found in `hits` to a .csv, .csv.gz, .h5 or .hdf5 file.

    A CSV file has a row `event,track,hit,tube` for each assigned hit. `hit` is the 0-based data row
    of the file that the hits were read from, or else their row in the table. An HDF5 file has that
    as the table "hits", beside "tracks" and "events", for `gna.Table.load`.
    """
    write_chunks(path, [(found, hits)])


def check_format(path: PathLike) -> str:
    return output_suffix(path, "tracks", npz=False)


def write_chunks(path: PathLike, chunks: Iterable[tuple[Found, Table]]) -> None:
    if check_format(path) in HDF5:
        write_parts(path, _tables(chunks))
    else:
        names = ("event", "track", "hit", "tube")
        write_csv(path, names, (flat(tables["hits"]) for tables in _tables(chunks)))


def _tables(chunks: Iterable[tuple[Found, Table]]) -> Iterator[dict[str, Table]]:
    """The events of a continuous readout are numbered as they come."""
    earlier = 0
    for found, hits in chunks:
        rows, count = found.hit_rows(hits), len(found.events)
        numbers = earlier + np.arange(count) if hits.events is None else hits.events
        assigned: dict[str, ArrayLike] = {
            "track": found.hits["track"].astype(np.int32),
            "hit": hits["row"][rows].astype(np.int64) if "row" in hits else rows,
            "tube": hits["tube"][rows].astype(np.int32),
        }
        yield {
            "tracks": Table(found.tracks.columns, found.tracks.offsets, numbers),
            "hits": Table(assigned, found.hits.offsets, numbers),
            "events": Table({"event": numbers, **found.events.columns}),
        }
        earlier += count
