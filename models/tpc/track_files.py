"""Found tracks as CSV, HDF5 or NPZ files, which appear whole or not at all."""

from collections.abc import Iterable, Iterator

import numpy as np

from gna import Table
from gna._archives import HDF5
from gna._flat_files import Columns, flat, output_suffix, write_csv, write_npz
from gna._paths import PathLike
from gna._table_files import write_parts
from gna.models.stt.found import Found

FORMAT, VERSION = "gna tpc tracks", 1

Tables = dict[str, Table]


def write_tracks(path: PathLike, found: Found, clusters: Table) -> None:
    """Write what was found in `clusters` to a .csv, .csv.gz, .h5, .hdf5 or .npz file.

    A CSV file has a row `event,track,hit` for each assigned cluster. `hit` is the clusters' column
    of that name, or else their row. The others have that table as "hits", beside "tracks" and
    "events".
    """
    write_chunks(path, [(found, clusters)])


def check_format(path: PathLike) -> str:
    return output_suffix(path, "tracks")


def write_chunks(path: PathLike, chunks: Iterable[tuple[Found, Table]]) -> None:
    if (suffix := check_format(path)) in HDF5:
        write_parts(path, _tables(chunks))
    elif suffix == ".npz":
        write_npz(path, FORMAT, VERSION, map(_arrays, _tables(chunks)))
    else:
        write_csv(path, ("event", "track", "hit"), (flat(x["hits"]) for x in _tables(chunks)))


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


def _arrays(tables: Tables) -> Columns:
    return {f"{name}/{k}": x for name, table in tables.items() for k, x in flat(table).items()}
