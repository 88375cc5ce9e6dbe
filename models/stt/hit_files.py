"""Hits from files, checked against the geometry and grouped into events."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from gna import Table
from gna.application import BLOCK_ROWS, Block, PathLike, as_path, read_blocks
from gna.models.stt import pandaroot
from gna.models.stt.geometry import Geometry
from gna.models.stt.layouts import or_panda
from gna.models.stt.sample import Sample, joined, require_rows
from gna.models.tracking.column_names import ALIASES, RADIUS, TIME, detector_form
from gna.models.tracking.disk_sort import Columns, sorted_chunks
from gna.models.tracking.truth import Truth

_POINT = {"true_x": "x", "true_y": "y", "true_z": "z"}
_ALIASES = {
    **ALIASES,
    "tube": ("detid", "tube_id", "straw_id"),
    "radius": RADIUS,
    "time": (*TIME, "drift_time"),
    "error": ("isochrone_error", "radius_error"),
    **{name: (f"m{axis}",) for name, axis in _POINT.items()},
}
_UNITS = {"cm": ("radius", "error", *_POINT), "ns": ("time",)}
_TRUTH = ("particle", *_POINT)
_FORMS = (
    detector_form(("event", "tube", "radius"), ("error", *_TRUTH), _ALIASES, _UNITS),
    detector_form(
        ("event", "tube"), ("radius", "time", *_TRUTH), _ALIASES, _UNITS, vital=("radius",)
    ),
    detector_form(("tube", "time"), _TRUTH, _ALIASES, _UNITS, vital=("event", "radius")),
)
# In radii of a tube. Smearing takes a drift radius a little beyond the wire or the wall, but only
# another unit, or a sign for left and right, takes it this far.
_LOWEST, _HIGHEST = -0.25, 1.5


def read_hits(path: PathLike, geometry: Geometry | None = None) -> Sample:
    """All hits of a CSV, HDF5 or PandaRoot file, and its truth or None.

    The hits have the columns `tube` and `hit` (their data row), and `radius` and `error` if the
    file does, or else its `time`. Events are in the order of their numbers. A file with `time` and
    no `event` is a continuous readout, and gives an ungrouped table in the order of time.
    """
    return joined(read_chunks(path, geometry))


def read_chunks(
    path: PathLike, geometry: Geometry | None = None, *, rows: int = BLOCK_ROWS
) -> Iterator[Sample]:
    """`read_hits` in bounded memory: whole events with about `rows` hits at a time."""
    require_rows(rows)
    tubes = or_panda(geometry)
    if pandaroot.is_output(as_path(path)):
        return pandaroot.chunks(as_path(path), rows, lambda block: _checked(block, tubes))
    return _flat_chunks(path, tubes, rows)


def _flat_chunks(path: PathLike, geometry: Geometry, rows: int) -> Iterator[Sample]:
    key, blocks = _with_key(_checked(block, geometry) for block in read_blocks(path, _FORMS))
    # Only the end of a file shows that no event goes on later, so all of it is sorted first.
    for columns in sorted_chunks(blocks, key, rows):
        offsets = events = None
        if key == "event":
            numbers = columns.pop("event")
            starts = np.flatnonzero(np.diff(numbers, prepend=numbers[:1] - 1))
            offsets, events = np.append(starts, len(numbers)), numbers[starts]
        known = {_POINT.get(k, k): columns.pop(k) for k in ("particle", *_POINT) if k in columns}
        truth = Truth(Table(known, offsets, events)) if known else None
        yield Sample(Table(columns, offsets, events), truth)


def _with_key(blocks: Iterator[Columns]) -> tuple[str, Iterator[Columns]]:
    first = next(blocks)
    return "event" if "event" in first else "time", chain([first], blocks)


def _checked(block: Block, geometry: Geometry) -> Columns:
    has = block.columns
    tubes = block.whole("tube")
    span = f"whose ids run from {geometry.ids[0]} to {geometry.ids[-1]}"
    block.require("tube", geometry.positions(tubes) >= 0, f"is not in the geometry, {span}")
    columns: Columns = {"tube": tubes.astype(np.int32)}
    if "event" in has:
        columns["event"] = block.whole("event")
    if "time" in has:
        columns["time"] = block.finite("time")
    if "radius" in has:
        relative = block.finite("radius") / geometry.radius
        rule = f"does not fit a tube of radius {geometry.radius:g}; give it in cm, without a sign"
        block.require("radius", (relative >= _LOWEST) & (relative <= _HIGHEST), rule)
        columns["radius"] = has["radius"].astype(np.float32)
    if "radius" in has and "error" in has:
        relative = block.finite("error") / geometry.radius
        rule = "must be positive and in cm, from 1e-6 to 100 radii of a tube"
        block.require("error", (relative >= 1e-6) & (relative <= 100), rule)
        columns["error"] = has["error"].astype(np.float32)
    columns["hit"] = np.arange(block.first, block.first + len(block))
    if "particle" in has:
        columns["particle"] = np.maximum(block.whole("particle"), -1)
        if all(name in has for name in _POINT):
            columns |= {name: has[name].clip(-1e30, 1e30).astype(np.float32) for name in _POINT}
    return columns
