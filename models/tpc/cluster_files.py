"""Clusters from files, in sector coordinates or as global points."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gna import DataError, Table, WiringError
from gna.application import BLOCK_ROWS, Block, PathLike, as_path, read_blocks, require_number, warn
from gna.models.tpc import particle_files
from gna.models.tpc.geometry import Geometry, read_geometry
from gna.models.tracking.column_names import ALIASES, detector_form
from gna.models.tracking.disk_sort import Columns, sorted_chunks
from gna.models.tracking.truth import Truth

UNITS = {"cm": 1.0, "mm": 0.1}
_ALIASES = {
    **ALIASES,
    "sector": ("sector_id",),
    "row": ("pad_row",),
    "error_y": ("sigma_y",),
    "error_z": ("sigma_z",),
}
_OPTIONAL = ("event", "error_y", "error_z", "particle")
# How far outside its chamber a distortion may put a cluster, in cm.
_MARGIN = 10.0


class Sample(NamedTuple):
    """The `clusters`, their `truth` or None, and the `geometry` with the rows that they show."""

    clusters: Table
    truth: Truth | None
    geometry: Geometry


def read_clusters(
    path: PathLike,
    geometry: Geometry | PathLike = "mpd",
    *,
    unit: str = "cm",
    truth: PathLike | None = None,
) -> Sample:
    """From CSV, HDF5 or NPZ with sector, row, y, z, or with global x, y, z.

    The clusters' column `hit` is the file's data row. Events are in the order of their numbers.

    truth: a table with particle, pt, and optionally event and primary. Beside a file named
        *space_points* it is by default the one named *mc_track_params*.

    Where a point lists several particles, the first counts. If 100 global points or more agree on
    a shift of under half a row, the geometry that is returned has its rows there.
    """
    parts = list(read_chunks(path, geometry, unit=unit, truth=truth))
    clusters = Table.concatenate(part.clusters for part in parts)
    truths = [part.truth for part in parts if part.truth]
    return Sample(clusters, Truth.concatenate(truths) if truths else None, parts[0].geometry)


def read_chunks(
    path: PathLike,
    geometry: Geometry | PathLike = "mpd",
    *,
    unit: str = "cm",
    truth: PathLike | None = None,
    rows: int = BLOCK_ROWS,
) -> Iterator[Sample]:
    """`read_clusters` in bounded memory: whole events with about `rows` clusters at a time."""
    require_number("rows", rows, 1, 2**53, whole=True)
    geometry = read_geometry(geometry)
    if unit not in UNITS:
        raise WiringError(f'The unit must be "cm" or "mm", not {unit!r}.')
    required = (("sector", "row", "y", "z"), ("x", "y", "z"))
    units = {unit: ("x", "y", "z", "error_y", "error_z")}
    forms = [
        detector_form(names, _OPTIONAL, _ALIASES, units, vital=("event",)) for names in required
    ]
    blocks = read_blocks(path, forms)
    first = next(blocks)
    if "x" in first.columns:
        geometry = _aligned(geometry, _global_points(first, geometry, unit)[1])
    if truth is not None and "particle" not in first.columns:
        raise DataError(f'{path}: no column "particle" links its clusters to those of {truth}')
    listed = particle_files.read_particles(truth or particle_files.beside(as_path(path)))
    checked = (_checked(block, geometry, unit) for block in chain([first], blocks))
    for columns in sorted_chunks(checked, "event", rows):
        numbers, particle = columns.pop("event"), columns.pop("particle", None)
        starts = np.flatnonzero(np.diff(numbers, prepend=numbers[:1] - 1))
        clusters = Table(columns, np.append(starts, len(numbers)), numbers[starts])
        known = (
            None
            if particle is None
            else particle_files.truth_of(numbers, particle, clusters, listed)
        )
        yield Sample(clusters, known, geometry)


def _global_points(block: Block, geometry: Geometry, unit: str) -> tuple[Any, Any, Any]:
    x, y, z = (block.finite(axis).clip(-1e30, 1e30) * UNITS[unit] for axis in "xyz")
    return geometry.to_local(x, y, z)


def _nearest_row(geometry: Geometry, x: NDArray[Any]) -> NDArray[np.intp]:
    centres = geometry.row_centres
    return np.searchsorted((centres[1:] + centres[:-1]) / 2, x)


def _aligned(geometry: Geometry, x: NDArray[Any]) -> Geometry:
    """Versions of a chamber differ in where the first row starts, and points on rows show it."""
    if len(x) < 100:
        return geometry
    low, middle, high = np.percentile(
        x - geometry.row_centres[_nearest_row(geometry, x)], [25, 50, 75]
    )
    shift, height = round(float(middle), 1), geometry.row_heights.min()
    if not 0 < abs(shift) < height / 2 or high - low > height / 5:
        return geometry
    regions = tuple(replace(region, start=region.start + shift) for region in geometry.regions)
    return replace(geometry, regions=regions)


def _checked(block: Block, geometry: Geometry, unit: str) -> Columns:
    has, scale = block.columns, UNITS[unit]
    z = block.finite("z").clip(-1e30, 1e30) * scale
    fits = abs(z) <= geometry.drift_length + _MARGIN
    if "x" in has:
        sector, x, y = _global_points(block, geometry, unit)
        row = _nearest_row(geometry, x)
        fits &= abs(x - geometry.row_centres[row]) <= geometry.row_heights[row]
        y = y * geometry.row_centres[row] / np.where(fits, x, 1)
    else:
        sector, row = block.whole("sector"), block.whole("row")
        for name, values, count in (
            ("sector", sector, 2 * geometry.sectors),
            ("row", row, geometry.rows),
        ):
            rule = f"is not in the geometry, which has 0 to {count - 1}"
            block.require(name, (values >= 0) & (values < count), rule)
        y = block.finite("y") * scale
        fits &= abs(y) <= geometry.row_centres[row] * np.tan(np.pi / geometry.sectors) + _MARGIN
    _report_strays(block, fits, geometry, unit)
    columns: Columns = {"sector": sector.astype(np.int32), "row": row.astype(np.int32)}
    columns |= {"y": np.where(fits, y, 0).astype(np.float32), "z": z.astype(np.float32)}
    if ("error_y" in has) != ("error_z" in has):
        raise DataError(f"{block.source}: give both error_y and error_z, or neither")
    for name in ("error_y", "error_z") * ("error_y" in has):
        error = block.finite(name) * scale
        block.require(name, (error >= 1e-4) & (error <= 100), "must be from 0.0001 to 100 cm")
        columns[name] = error.astype(np.float32)
    columns["hit"] = np.arange(block.first, block.first + len(block))
    columns["event"] = block.whole("event") if "event" in has else np.zeros(len(block), np.int64)
    if "particle" in has:
        columns["particle"] = block.whole("particle")
    return {name: values[fits] for name, values in columns.items()}


def _report_strays(block: Block, fits: NDArray[np.bool_], geometry: Geometry, unit: str) -> None:
    if not (strays := int((~fits).sum())):
        return
    first = int(np.argmin(fits))
    point = ", ".join(
        f"{axis} = {block.columns[axis][first]:g}" for axis in "xyz" if axis in block.columns
    )
    rows = f"{geometry.regions[0].start:g} to {geometry.regions[-1].end:g} cm from the axis"
    message = (
        f"{block.source}: {strays} of {len(block)} points fit no row of the geometry ({rows}, "
        f"|z| up to {geometry.drift_length:g} cm), such as data row {block.first + first} with "
        f"{point} {unit}"
    )
    if strays > 0.1 * len(block):
        other = "mm" if unit == "cm" else "cm"
        raise DataError(f"{message}. Is the unit wrong (try --unit {other}), or the geometry?")
    warn(f"{message}. They are left out")
