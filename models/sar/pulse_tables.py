"""The small files that come with echoes: the antenna's track, and calibration gains."""

from pathlib import Path

import numpy as np

from gna.application import (
    Array,
    Form,
    PathLike,
    as_path,
    blaming,
    has_header,
    is_archive,
    open_archive,
    read_block,
    read_matrix,
    read_table,
    require_finite,
)
from gna.models.sar.timed_track import TimedTrack

MAX_ROWS = 2**26
_COLUMNS = ("x", "y", "z")
_TRACK = Form(_COLUMNS, ("t",), {"t": ("time", "gps_time")}, {"m": _COLUMNS, "s": ("t",)})


def read_track(path: PathLike) -> Array:
    """The antenna's positions, in metres, of shape (rows, 3).

    The file is a table with the columns x, y and z, or a bare matrix of those three. In an NPZ or
    HDF5 file with other arrays too, that table or matrix is named "track". A row is a pulse,
    unless the table also has times t, in seconds. The result then carries them as `times`.
    """
    path = as_path(path)
    with blaming(str(path)):
        track = _stored_track(path) if is_archive(path) else _written_track(path)
        times = None
        if isinstance(track, dict):
            times, track = track.get("t"), np.column_stack([track[name] for name in _COLUMNS])
        if track.shape[1] != 3 and len(track) == 3:
            track = track.T
        if track.shape[1] != 3:
            raise ValueError(
                f"it has {track.shape[1]} columns, so a header must say which are x, y and z, and "
                "which the time t"
            )
        require_finite(track)
        if times is None:
            return np.ascontiguousarray(track)
        timed = np.ascontiguousarray(track).view(TimedTrack)
        timed.times = times
        return timed


def _stored_track(path: Path) -> Array | dict[str, Array]:
    with open_archive(path) as archive:
        keys = archive.keys
        key = "track" if {"track", "track/x"} & set(keys) else None
        single = key in keys or len(archive.objects) == 1
        fields = archive.fields(archive.choose(key)) if single else ()
    if single and not fields:
        return read_matrix(path, key)
    names = fields or [name.removeprefix(f"{key}/") for name in keys]
    timed = [name for name in ("t", "time") if name in names][:1]
    columns = read_table(path, [*_COLUMNS, *timed], key).columns.values()
    return dict(zip((*_COLUMNS, "t"), columns, strict=False))


def _written_track(path: Path) -> Array | dict[str, Array]:
    # Columns under other names may be in another order, or in other units.
    if not has_header(path, _TRACK):
        return read_matrix(path)
    return read_block(path, [_TRACK], MAX_ROWS).columns


def read_gain(path: PathLike) -> Array:
    """One row or column of numbers."""
    path = as_path(path)
    with blaming(str(path)):
        if is_archive(path):
            with open_archive(path) as archive:
                values = np.array(archive.array(archive.choose(None)).values, float)
        else:
            values = read_matrix(path)
        if np.squeeze(values).ndim > 1:
            raise ValueError(f"expected one row or column of gains, found shape {values.shape}")
        require_finite(values := values.ravel())
        return values
