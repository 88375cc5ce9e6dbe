"""Found tracks as CSV, HDF5 or NPZ files, which appear whole or not at all."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from gna import Table
from gna.application import HDF5_SUFFIXES, PathLike, write_tables
from gna.models.tracking.flat_files import Columns, flat, output_suffix, write_csv, write_npz
from gna.models.tracking.found import Found

Chunks = Iterable[tuple[Found, Table]]
Tables = dict[str, Table]


def write_tracks(path: PathLike, found: Found, hits: Table) -> None:
    """Write what was found in `hits`, or clusters, to a .csv, .csv.gz, .h5, .hdf5 or .npz file.

    A CSV file has a row `event,track,hit` for each assigned hit, and `tube` for straws. `hit` is
    the 0-based data row of the file that the hits were read from, or else their row in the table.
    The others have that as the table "hits", beside "tracks" and "events".
    """
    write_chunks(path, [(found, hits)], ["tube"] if "tube" in hits else [])


def check_format(path: PathLike) -> str:
    return output_suffix(path, "tracks")


def write_chunks(path: PathLike, chunks: Chunks, copied: list[str]) -> None:
    """copied: the whole-number columns of the hits that are written too."""
    tables = _tables(chunks, copied)
    if (suffix := check_format(path)) in HDF5_SUFFIXES:
        write_tables(path, tables)
    elif suffix == ".npz":
        write_npz(path, "gna tracks", map(_arrays, tables))
    else:
        write_csv(path, ("event", "track", "hit", *copied), (flat(x["hits"]) for x in tables))


def _tables(chunks: Chunks, copied: list[str]) -> Iterator[Tables]:
    """Events without numbers, as in a continuous readout, are numbered as they come."""
    earlier_events = earlier_hits = 0
    for found, hits in chunks:
        rows, count = found.hit_rows(hits), len(found.events)
        numbers = earlier_events + np.arange(count) if hits.events is None else hits.events
        assigned: dict[str, ArrayLike] = {
            "track": found.hits["track"].astype(np.int32),
            "hit": hits["hit"][rows].astype(np.int64) if "hit" in hits else earlier_hits + rows,
            **{name: hits[name][rows].astype(np.int32) for name in copied},
        }
        yield {
            "tracks": Table(found.tracks.columns, found.tracks.offsets, numbers),
            "hits": Table(assigned, found.hits.offsets, numbers),
            "events": Table({"event": numbers, **found.events.columns}),
        }
        earlier_events, earlier_hits = earlier_events + count, earlier_hits + len(hits)


def _arrays(tables: Tables) -> Columns:
    return {f"{name}/{k}": x for name, table in tables.items() for k, x in flat(table).items()}
