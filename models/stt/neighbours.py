"""Which tubes touch, from the distances of their wires."""

from collections.abc import Iterator
from itertools import product
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

# PANDA's tubes have a radius of 0.5 cm and a pitch of 1.01 cm.
PITCH_OVER_RADIUS = 2.02
# The largest distance of two neighbours' wires, in pitches. On PANDA's tubes these give every pair
# that PandaRoot lists, and 1% more. The gap outside its skewed layers is the widest.
_AXIAL, _SKEWED, _OUT_OF_SKEWED = 1.2 / 1.01, 1.3 / 1.01, 1.5 / 1.01
_TUBES_AT_ONCE = 4096

Indices = NDArray[np.intp]
Numbers = NDArray[np.float64]
Integers = NDArray[np.int32]


class Tubes(Protocol):
    """What is read of a `Geometry`."""

    @property
    def centre(self) -> Numbers: ...
    @property
    def direction(self) -> Numbers: ...
    @property
    def half_length(self) -> Numbers: ...
    @property
    def layer(self) -> Integers: ...
    @property
    def skewed(self) -> NDArray[np.bool_]: ...
    @property
    def radius(self) -> float: ...


def pitch(centre: Numbers, layer: NDArray[np.generic]) -> float:
    """The usual distance from a wire to the next of its layer; 0 if no layer has two."""
    order = np.lexsort((np.arctan2(centre[:, 1], centre[:, 0]), layer))
    steps = np.hypot(*np.diff(centre[order, :2], axis=0).T)[layer[order][1:] == layer[order][:-1]]
    return float(np.median(steps)) if len(steps) else 0.0


def links_between(tubes: Tubes) -> Integers:
    """Pairs of positions, in the same or adjacent layers, whose wires come close."""
    unit = max(pitch(tubes.centre, tubes.layer), PITCH_OVER_RADIUS * tubes.radius)
    sweep = tubes.half_length * np.hypot(tubes.direction[:, 0], tubes.direction[:, 1])
    x, y = tubes.centre[:, :2].T.copy()
    found = [np.empty((0, 2), np.intp)]
    for a, b in _nearby(tubes, 2 * sweep.max() + _OUT_OF_SKEWED * unit):
        reach = sweep[a] + sweep[b] + _OUT_OF_SKEWED * unit
        near = (x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2 <= reach**2
        a, b = a[near], b[near]
        limit = np.where(tubes.skewed[a] | tubes.skewed[b], _SKEWED, _AXIAL)
        outwards = tubes.skewed[a] & ~tubes.skewed[b] & (tubes.layer[a] < tubes.layer[b])
        touch = _distance(tubes, a, b) <= np.where(outwards, _OUT_OF_SKEWED, limit) * unit
        found.append(np.column_stack([a[touch], b[touch]]))
    return np.concatenate(found).astype(np.int32)


def _nearby(tubes: Tubes, reach: float) -> Iterator[tuple[Indices, Indices]]:
    """Pairs from adjacent squares of a grid, each once, with the inner tube first."""
    # With at most 2^20 squares a side and as many layers, a key has 63 bits.
    side = max(reach, float(np.ptp(tubes.centre[:, :2])) / 2**20)
    square = ((tubes.centre[:, :2] - tubes.centre[:, :2].min(0)) // side).astype(np.int64) + 1
    key = (tubes.layer.astype(np.int64) << 42) + (square[:, 0] << 21) + square[:, 1]
    order = np.argsort(key)
    key = key[order]
    for start in range(0, len(key), _TUBES_AT_ONCE):
        own = np.arange(start, min(start + _TUBES_AT_ONCE, len(key)))
        for layer, column in product((0, 1), (-1, 0, 1)):
            middle = key[own] + (layer << 42) + column * 2**21
            first = np.maximum(np.searchsorted(key, middle - 1), own + 1)
            count = np.maximum(np.searchsorted(key, middle + 2) - first, 0)
            other = np.arange(count.sum()) + np.repeat(first - (np.cumsum(count) - count), count)
            yield order[np.repeat(own, count)], order[other]


def _distance(tubes: Tubes, a: Indices, b: Indices) -> Numbers:
    """The shortest distance of two segments, centre + l direction with |l| <= half length."""
    u, v, gap = tubes.direction[a], tubes.direction[b], tubes.centre[a] - tubes.centre[b]
    uv, ug, vg = (np.einsum("ij,ij->i", p, q) for p, q in ((u, v), (u, gap), (v, gap)))
    on_a, on_b = tubes.half_length[a], tubes.half_length[b]
    # The square is convex: from the lines' nearest point, one clamped step along each is exact.
    s = np.clip((uv * vg - ug) / np.maximum(1 - uv**2, 1e-12), -on_a, on_a)
    t = np.clip(vg + s * uv, -on_b, on_b)
    s = np.clip(t * uv - ug, -on_a, on_a)
    distance: Numbers = np.linalg.norm(gap + s[:, None] * u - t[:, None] * v, axis=1)
    return distance


def symmetric(pairs: Integers, count: int) -> tuple[Integers, Integers]:
    """The offsets and the ascending neighbours of each position, with every link both ways."""
    a, b = pairs[pairs[:, 0] != pairs[:, 1]].astype(np.int64).T
    keys = np.sort(np.concatenate([a * count + b, b * count + a]))
    own, other = np.divmod(keys[np.diff(keys, prepend=-1) > 0], count)
    return np.searchsorted(own, np.arange(count + 1)).astype(np.int32), other.astype(np.int32)


def halves(sector: Integers, pairs: Integers) -> Integers:
    """For each tube, the number of its connected set of sectors."""
    names, rank = np.unique(sector, return_inverse=True)
    a, b = rank[pairs[rank[pairs[:, 0]] != rank[pairs[:, 1]]]].T
    label = np.arange(len(names))
    while (label[a] != label[b]).any():
        np.minimum.at(label, a, label[b])
        np.minimum.at(label, b, label[a])
        label = label[label]
    return np.unique(label, return_inverse=True)[1][rank].astype(np.int32)
