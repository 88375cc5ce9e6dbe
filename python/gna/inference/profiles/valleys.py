"""Profiles of a model that `follows_valleys`: each valley is followed, and none is searched for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gna.graph.axes import Array
from gna.inference.profiles.grid import Flags, Integers
from gna.inference.profiles.minima import Minima

# Along a line of points, every so many is an anchor, which is fitted in all valleys.
STRIDE = 6
# Between two anchors, a valley is left out if it lies so far above the lowest at both.
MARGIN = 2.0


@dataclass(frozen=True)
class Valleys:
    """labels: the start that leads into each, with 0 for what it leaves open.
    floors: their minima.
    periods: of the elements, infinite for most.
    fit: takes rows of starts, and of the elements to hold.
    """

    labels: Array
    floors: Array
    periods: Array
    fit: Callable[[Array, Flags], Minima]

    def lowest(self, points: Array, held: Flags, fixed: Flags) -> Minima:
        """For each point, the best fit in which its held elements keep their values."""
        between = _between_anchors(points, held & ~fixed)
        held = held | fixed
        anchors = [k for k in range(len(points)) if k not in between]
        tasks = [(k, x) for k in anchors for x in self._starts(points[k], held[k])]
        owners, fits = self._run(tasks, held)
        found = fits[np.zeros(len(points), np.int64)]
        found[anchors] = fits[np.unique(owners, return_index=True)[1]]
        found.improve(owners, fits)

        tasks = []
        for k, (a, b, share) in between.items():
            first, second = fits[owners == a], fits[owners == b]
            rises = first.statistic - found.statistic[a], second.statistic - found.statistic[b]
            way = second.values - first.values
            way[abs(way) > self.periods / 2] = 0  # The short way leads across the bounds.
            starts = np.where(held[k], points[k], first.values + share * way)
            tasks += [(k, x) for x in starts[~(np.minimum(*rises) > MARGIN)]]
        if tasks:
            owners, fits = self._run(tasks, held)
            rows, first_fits = np.unique(owners, return_index=True)
            found[rows] = fits[first_fits]
            found.improve(owners, fits)
        return found

    def _starts(self, point: Array, held: Flags) -> Array:
        """Valleys that differ only in what is held are one, and the nearest stands for them."""
        order = np.argsort(abs(self.floors - point)[:, held].sum(1), kind="stable")
        different = np.unique(self.labels[order][:, ~held], return_index=True, axis=0)[1]
        return np.where(held, point, self.floors[order[different]])

    def _run(self, tasks: list[tuple[int, Array]], held: Flags) -> tuple[Integers, Minima]:
        """The point of each task, and its fit. Equal tasks are fitted once."""
        owners = np.array([k for k, _ in tasks])
        rows = np.hstack([[start for _, start in tasks], held[owners]])
        different, sources = np.unique(rows, return_inverse=True, axis=0)
        starts, masks = np.hsplit(different, 2)
        return owners, self.fit(starts, masks > 0)[sources.ravel()]


def _between_anchors(points: Array, held: Flags) -> dict[int, tuple[int, int, float]]:
    """By point, its two anchors and how far it lies from the first to the second.

    A line has the points that differ only in the last of the elements that they hold.
    """
    lines: dict[tuple[bytes, bytes], list[tuple[float, int]]] = {}
    for k, (point, mask) in enumerate(zip(points, held, strict=True)):
        if (values := point[mask]).size:
            lines.setdefault((mask.tobytes(), values[:-1].tobytes()), []).append((values[-1], k))
    found: dict[int, tuple[int, int, float]] = {}
    for line in (sorted(x) for x in lines.values() if len(x) > 2 * STRIDE):
        for low, high in pairwise([*range(0, len(line) - 1, STRIDE), len(line) - 1]):
            (left, a), (right, b) = line[low], line[high]
            found |= {k: (a, b, (x - left) / (right - left or 1)) for x, k in line[low + 1 : high]}
    return found
