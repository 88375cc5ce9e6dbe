"""A geometry from a table of tubes, and perhaps one of neighbours."""

import numpy as np
from numpy.typing import NDArray

from gna import DataError, WiringError
from gna.application import Block, PathLike, blaming, read_block, read_rows
from gna.models.stt.geometry import MAX_TUBES, Geometry, Numbers
from gna.models.stt.layouts import panda
from gna.models.stt.neighbours import PITCH_OVER_RADIUS, pitch
from gna.models.tracking.column_names import detector_form

_DIRECTION = ("direction_x", "direction_y", "direction_z")
_TUBES = detector_form(
    required=("id", "x", "y", "z", "layer"),
    optional=(*_DIRECTION, "half_length", "length", "sector", "radius", "dead", "angle", "skewed"),
    aliases={
        "id": ("tube", "tube_id"),
        "layer": ("layer_id",),
        "sector": ("sector_id",),
        "length": ("tube_length",),
        "radius": ("inner_radius",),
        **{name: (f"wire_{name}", f"d{name[-1]}") for name in _DIRECTION},
    },
    units={"cm": ("x", "y", "z", "half_length", "length", "radius"), "deg": ("angle",)},
)


def read_geometry(
    tubes: PathLike | None = None,
    neighbours: PathLike | None = None,
    *,
    radius: float | None = None,
) -> Geometry:
    """From a table with `id`, `x`, `y`, `z`, `layer` and `half_length`, and optional columns.

    tubes: None for PANDA's generated ones.
    neighbours: on each line an id and those of its neighbours. By default they are computed.
    radius: of a tube, in cm. By default the column `radius`, or else the pitch / 2.02.
    """
    if tubes is None:
        if radius is not None:
            raise WiringError("A radius is for a table of tubes; PANDA's have 0.5 cm.")
        geometry = panda()
    else:
        table = read_block(tubes, [_TUBES], MAX_TUBES)
        with blaming(table.source):
            geometry = _geometry(table, radius, links=None if neighbours is None else [])
    if neighbours is None:
        return geometry
    wires = geometry.ids, geometry.centre, geometry.direction, geometry.half_length
    return Geometry(
        *wires,
        geometry.layer,
        geometry.sector,
        radius=geometry.radius,
        dead=geometry.dead,
        links=_links(neighbours, geometry),
    )


def _geometry(table: Block, radius: float | None, links: list[int] | None) -> Geometry:
    has = table.columns
    centre = np.column_stack([table.finite(axis) for axis in "xyz"])
    layer = table.whole("layer")
    sector = table.whole("sector") if "sector" in has else np.zeros_like(layer)
    if "half_length" not in has and "length" not in has:
        raise ValueError('it needs a column "half_length" or "length"')
    if "dead" in has:
        table.require("dead", np.isin(has["dead"], (0, 1)), "must be 0 or 1")
    return Geometry(
        table.whole("id"),
        centre,
        _directions(table, centre, layer, sector),
        table.finite("half_length") if "half_length" in has else table.finite("length") / 2,
        layer,
        sector,
        radius=_radius(table, pitch(centre, layer)) if radius is None else radius,
        dead=has.get("dead", False),
        links=links,
    )


def _radius(table: Block, spacing: float) -> float:
    if "radius" not in table.columns:
        if not spacing:
            raise ValueError('its layers show no pitch, so it needs a column "radius"')
        return float(f"{spacing / PITCH_OVER_RADIUS:.2g}")
    radii = table.finite("radius")
    table.require("radius", np.isclose(radii, radii[0], rtol=1e-3), "differs from the first tube's")
    if 0 < spacing < 1.9 * radii[0]:
        raise ValueError(f"tubes of radius {radii[0]:g} would overlap at a pitch of {spacing:.3g}")
    return float(radii[0])


def _directions(
    table: Block, centre: Numbers, layer: NDArray[np.int64], sector: NDArray[np.int64]
) -> Numbers:
    has = table.columns
    if any(name in has for name in _DIRECTION):
        if missing := [name for name in _DIRECTION if name not in has]:
            raise ValueError(f'the column "{missing[0]}" is missing')
        return np.column_stack([table.finite(name) for name in _DIRECTION])
    remedy = f"give the columns {', '.join(_DIRECTION)}"
    angle = np.radians(table.finite("angle")) if "angle" in has else np.zeros(len(table))
    if "skewed" in has:
        table.require("skewed", (has["skewed"] == 0) | (angle != 0), f"has no angle; {remedy}")
    directions = np.tile([0.0, 0.0, 1.0], (len(table), 1))
    # A skewed wire leans within the plane of its layer and sector. With a positive angle it goes
    # clockwise as z grows, as in PandaRoot.
    for side in np.unique(np.column_stack([layer, sector])[angle != 0], axis=0):
        rows = np.flatnonzero((layer == side[0]) & (sector == side[1]))
        middle = centre[rows, :2].mean(0)
        _, spread, axes = np.linalg.svd(centre[rows, :2] - middle, full_matrices=False)
        if len(rows) < 3 or spread[1] > 1e-3 * spread[0]:
            where = f"layer {side[0]} of sector {side[1]}"
            raise ValueError(f"{where} is not flat, so an angle gives no direction; {remedy}")
        anticlockwise = axes[0] * np.sign(middle[0] * axes[0, 1] - middle[1] * axes[0, 0])
        directions[rows, :2] = -np.sin(angle[rows, None]) * anticlockwise
        directions[rows, 2] = np.cos(angle[rows])
    return directions


def _rows_of_ids(path: PathLike, geometry: Geometry) -> list[Numbers]:
    rows = read_rows(path)
    for line, ids in rows:
        if len(unknown := ids[geometry.positions(ids) < 0]):
            raise DataError(f"{path}: line {line}: tube {unknown[0]:.15g} is not in the geometry")
    return [ids for _, ids in rows]


def _links(path: PathLike, geometry: Geometry) -> Numbers:
    rows = _rows_of_ids(path, geometry)
    if not any(len(ids) > 1 for ids in rows):
        raise DataError(f"{path}: expected lines with a tube's id and those of its neighbours")
    own = np.repeat([ids[0] for ids in rows], [len(ids) - 1 for ids in rows])
    return np.column_stack([own, np.concatenate([ids[1:] for ids in rows])])
