"""Steps from files, or from lists of points as Geant writes them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import Table
from gna.application import BLOCK_ROWS, Block, PathLike, read_blocks, warn
from gna.models.tpc.geometry import Geometry, read_geometry
from gna.models.tpc.steps import POINTS
from gna.models.tracking.column_names import EVENT, TIME, TRACK, detector_form
from gna.models.tracking.disk_sort import Columns, sorted_chunks

_ALIASES = {
    "event": EVENT,
    "track": TRACK,
    "energy": ("e", "edep", "eloss", "energy_loss"),
    "t": TIME,
    **{f"{axis}0": (f"{axis}_start", f"start_{axis}") for axis in "xyzt"},
    **{f"{axis}1": (f"{axis}_end", f"end_{axis}") for axis in "xyzt"},
}
_ENDS = ("x0", "y0", "z0", "x1", "y1", "z1")
_FORMS = (
    detector_form(
        ("track", *_ENDS, "energy"),
        ("event", "t0", "t1"),
        _ALIASES,
        {"cm": _ENDS, "ns": ("t0", "t1"), "eV": ("energy",)},
        vital=("event",),
    ),
    detector_form(
        ("track", "x", "y", "z", "energy"),
        ("event", "t"),
        _ALIASES,
        {"cm": ("x", "y", "z"), "ns": ("t",), "GeV": ("energy",)},
        vital=("event",),
    ),
)


def read_steps(path: PathLike, geometry: Geometry | PathLike = "mpd") -> Table:
    """From CSV, HDF5 or NPZ, with the events in the order of their numbers.

    A file has the digitizer's columns and `event`; or `x`, `y`, `z`, `t`, `track`, `event` and an
    `energy` in GeV, for points that each close a step from the one before on their track. Times
    and `event` are 0 if left out. The geometry tells where the inner bore is.
    """
    return Table.concatenate(step_chunks(path, read_geometry(geometry)))


def step_chunks(path: PathLike, geometry: Geometry) -> Iterator[Table]:
    most = 0.0
    for columns in sorted_chunks(map(_checked, read_blocks(path, _FORMS)), "event", BLOCK_ROWS):
        if "x" in columns:
            columns = _joined_points(columns, geometry)
        numbers = columns.pop("event")
        most = max(most, columns["energy"].max(initial=0))
        starts = np.flatnonzero(np.diff(numbers, prepend=numbers[:1] - 1))
        yield Table(columns, np.append(starts, len(numbers)), numbers[starts])
    if 0 < most < 1:
        warn(f"{path}: no step has even 1 eV. Steps take their energy in eV, and points in GeV.")


def _checked(block: Block) -> Columns:
    has, are_points = block.columns, "x" in block.columns
    if ("t0" in has) != ("t1" in has):
        given = "t0" if "t0" in has else "t1"
        block.require(given, np.zeros(len(block), bool), "is one end's time; give t0 and t1")
    columns: Columns = {}
    for name in "xyzt" if are_points else POINTS:
        values = block.finite(name) if name in has else np.zeros(len(block))
        if name in has:
            block.require(name, abs(values) < 1e30, "is beyond the limit of 1e30")
        columns[name] = values.astype(np.float32)
    block.require("energy", block.finite("energy") >= 0, "is negative")
    unit, electronvolts = ("GeV", 1e9) if are_points else ("eV", 1.0)
    block.require("energy", has["energy"] <= 3e9 / electronvolts, f"is above 3 GeV; give {unit}")
    block.require("track", abs(block.whole("track")) < 2**31, "is beyond the limit of 2^31")
    return columns | {
        "energy": (has["energy"] * electronvolts).astype(np.float32),
        "track": has["track"].astype(np.int32),
        "event": block.whole("event") if "event" in has else np.zeros(len(block), np.int64),
    }


def _joined_points(points: Columns, geometry: Geometry) -> Columns:
    """A track's first point, and one that comes across the bore, deposit in place."""
    order = np.lexsort((points["track"], points["event"]))
    earlier, later = order[:-1], order[1:]
    same = points["track"][earlier] == points["track"][later]
    same &= points["event"][earlier] == points["event"][later]
    start = np.arange(len(order))
    start[later[same]] = earlier[same]
    xy = np.column_stack([points["x"], points["y"]]).astype(float)
    start = np.where(_crosses(xy[start], xy, geometry.regions[0].start), np.arange(len(xy)), start)
    return {
        **{f"{axis}0": points[axis][start] for axis in "xyzt"},
        **{f"{axis}1": points[axis] for axis in "xyzt"},
        **{name: points[name] for name in ("energy", "track", "event")},
    }


def _crosses(start: NDArray[Any], end: NDArray[Any], radius: float) -> NDArray[np.bool_]:
    """Whether a chord passes within the rows' inner edge, and 1 mm deeper than both its ends."""
    chord = end - start
    along = -(start * chord).sum(1) / np.maximum((chord**2).sum(1), 1e-30)
    nearest = np.hypot(*(start + along.clip(0, 1)[:, None] * chord).T)
    ends = np.minimum(np.hypot(*start.T), np.hypot(*end.T))
    return np.asarray(nearest < np.minimum(ends - 0.1, radius))
