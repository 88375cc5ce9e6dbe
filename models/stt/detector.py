"""A geometry as the constants and settings of the finder's stages."""

from itertools import combinations

import numpy as np

import gna
from gna.models.stt.geometry import Geometry, Integers
from gna.models.stt.spacing import Spacing

_UNKNOWN, _DEAD = -1, -2
WORD = 32


def constants(geometry: Geometry, spacing: Spacing) -> dict[str, gna.Output]:
    """By the names of the ports that take them."""
    ids = geometry.ids
    positions = np.full(ids[-1] - ids[0] + 1, _UNKNOWN)
    positions[ids - ids[0]] = np.where(geometry.dead, _DEAD, np.arange(len(ids)))
    along = geometry.direction[:, 2:]
    slopes, reach = geometry.direction[:, :2] / along, geometry.half_length[:, None] * along
    offsets, masks = _masks(geometry)
    wire = {"field": ["x", "y", "z", "slope_x", "slope_y", "reach"]}
    arrays = {
        "ids": (ids, "tube", "int32"),
        "layers": (spacing.rank, "tube", "int32"),
        "positions": (positions, "id", "int32"),
        "wires": (np.hstack([geometry.centre, slopes, reach]), ["tube", wire], "float32"),
        "neighbour_offsets": (offsets, "tube_edge", "int32"),
        "neighbours": (masks, ["neighbour", {"field": ["word", "mask"]}], "int32"),
    }
    return {
        name: gna.constant(values, axes, name, dtype=dtype)  # type: ignore[arg-type]
        for name, (values, axes, dtype) in arrays.items()
    }


def scales(geometry: Geometry, spacing: Spacing) -> dict[str, float]:
    sweep = (geometry.half_length * np.hypot(*geometry.direction[:, :2].T)).max()
    gap = _gap(geometry, spacing)
    return {"radius": geometry.radius, "gap": gap, "sweep": max(float(sweep), 1e-3)}


def _gap(geometry: Geometry, spacing: Spacing) -> float:
    """How far a track may go without an axial hit: between two layers at 45°, and a bit."""
    widest = spacing.steps.max(initial=0)
    return float(max(1.5 * widest + 4 * geometry.radius, 16 * geometry.radius))


def extent(geometry: Geometry) -> dict[str, float]:
    """How far from the beam axis the first axial layer reaches, and all tubes."""
    distance = np.hypot(*geometry.centre[:, :2].T)
    first = geometry.layer[~geometry.skewed].min(initial=geometry.layer.max())
    inner = distance[geometry.layer == first].max()
    return {"inner": float(inner), "outer": float(distance.max() + geometry.radius)}


def capacity(geometry: Geometry) -> int:
    """The most axial hits of a piece. A longer track is found in pieces, and its event flagged."""
    return max(64, 4 * (int(geometry.layer.max()) + 1))


def _masks(geometry: Geometry) -> tuple[Integers, Integers]:
    """Each tube's neighbours as rows of a word of the bitmap and a mask, and one spare row."""
    tubes = len(geometry)
    first = np.repeat(np.arange(tubes), np.diff(geometry.neighbour_offsets))
    pairs = np.vstack([np.column_stack([first, geometry.neighbours]), _bridges(geometry)])
    keys, row = np.unique(pairs[:, 0] * tubes + pairs[:, 1] // WORD, return_inverse=True)
    masks = np.zeros(len(keys) + 1, np.uint32)
    np.bitwise_or.at(masks, row, (1 << pairs[:, 1] % WORD).astype(np.uint32))
    offsets = np.searchsorted(keys // tubes, np.arange(tubes + 1)).astype(np.int32)
    words = np.append(keys % tubes, 0).astype(np.int32)
    return offsets, np.column_stack([words, masks.view(np.int32)])


def _bridges(geometry: Geometry) -> np.ndarray[tuple[int, ...], np.dtype[np.int64]]:
    """Pairs on opposite sides of a dead tube, which no live one joins. They count as neighbours."""

    def live_around(tube: int) -> list[int]:
        near = geometry.neighbours[slice(*geometry.neighbour_offsets[tube : tube + 2])]
        return list(map(int, near[~geometry.dead[near]]))

    pairs = []
    for dead in np.flatnonzero(geometry.dead):
        around = {tube: {tube, *live_around(tube)} for tube in live_around(int(dead))}
        for a, b in combinations(around, 2):
            if around[a].isdisjoint(around[b]):
                pairs += [(a, b), (b, a)]
    return np.array(pairs, np.int64).reshape(-1, 2)
