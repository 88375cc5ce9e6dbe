"""Toys of unbinned samples: a Poisson number of events, each drawn from the density.

Toys differ in length, so all get the room of the longest, and fill it with events of the weight 0.
An event depends only on the toy's key and on its own position in the list.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gna.base.resources import require_room
from gna.base.runtime import Scope, precision
from gna.fitting.definition import Definition
from gna.fitting.events.sample import EVENT, Events, Rows
from gna.fitting.fit import spread
from gna.fitting.priors import STREAMS, uniform
from gna.fitting.terms import total
from gna.graph.axes import Array, Axis
from gna.graph.output import Output
from gna.graph.rewrites import moved
from gna.graph.sources import Parameter, Variable, constant, variable
from gna.ops.data_terms import live
from gna.ops.random import poisson_toys

# Between these points the density is taken as straight, which widens a peak by under 1e-4.
EVEN_CELLS, CELLS_OF_A_PEAK = 4096, 2048
CASES_AT_ONCE = 32
# The room for events grows by this factor, so that few sizes are compiled.
GROWTH = 1.2
SIZES_KEPT = 4
# An event's numbers in memory while it is drawn.
COPIES = 10

Lists = dict[str, tuple[Variable, Variable]]


class EventToys:
    """key: `toys`, `seed` and `point`. truth: the values behind the toys. Both are read anew for
    each throw. first: the number of the first sample's random streams."""

    def __init__(
        self,
        model: Definition,
        key: Mapping[str, Any],
        truth: Mapping[Parameter, Output],
        first: int,
        device: str | None,
    ) -> None:
        self._model, self._truth, self._first, self._device = model, truth, first, device
        self._key = {k: x if isinstance(x, Output) else constant(x) for k, x in key.items()}
        self._axes = [*{a: x.axis(a) for x in self._key.values() for a in x.axes}.values()]
        self._shape = tuple(axis.size for axis in self._axes)
        self._wired: dict[tuple[int, ...], tuple[Output, Lists]] = {}
        self._lists: Lists = {}

    def added_to(self, rest: Output, count: int | None = None) -> Output:
        """Throw, and give the whole statistic. count: leave all later toys without events."""
        samples = dict(sorted(self._model._events.items()))
        if not samples:
            return rest
        drawn = [self._draw(x, k, count) for k, x in enumerate(samples.values(), self._first)]
        room = tuple(_room(x.shape[1]) for x in drawn)
        found = self._wired.pop(room, None) or self._wire(rest, samples, room)
        self._wired = dict([*self._wired.items(), (room, found)][-SIZES_KEPT:])
        statistic, self._lists = found
        for (name, sample), events, size in zip(samples.items(), drawn, room, strict=True):
            padded = np.full((math.prod(self._shape), size), np.nan)
            padded[: len(events), : events.shape[1]] = events
            padded = padded.reshape(*self._shape, size)
            places, weights = self._lists[name]
            places.value = np.where(np.isnan(padded), sample.edges.mean(), padded)
            weights.value = ~np.isnan(padded)
        return statistic

    @property
    def data(self) -> dict[str, Output]:
        """Of the last throw, with NaN after the last event of each toy."""
        return {
            name: constant(np.where(weights.data > 0, x.data, np.nan), [*map(x.axis, x.axes)])
            for name, (x, weights) in self._lists.items()
        }

    def _wire(
        self, rest: Output, samples: Mapping[str, Events], room: tuple[int, ...]
    ) -> tuple[Output, Lists]:
        lists, terms = {}, [rest]
        for (name, sample), size in zip(samples.items(), room, strict=True):
            axes = [*self._axes, Axis(EVENT, size)]
            lists[name] = pair = variable(0.0, axes, f"toys of {name}"), variable(0.0, axes)
            terms.append(moved(sample.likelihood(*pair), [*self._model.free, *pair], self._device))
        with Scope(self._device or self._model.statistic.node.device):
            return total(terms).transpose(*(axis.name for axis in self._axes)), lists

    def _flat(self, x: Output, whole: Parameter | None, count: int | None) -> Array:
        values = spread(x, self._axes, whole, x.name)
        size = values.shape[-1]
        return np.broadcast_to(values, (*self._shape, size)).reshape(-1, size)[:count]

    def _draw(self, sample: Events, number: int, count: int | None) -> Array:
        """A row for each toy, which ends in NaN if it is not the longest."""
        behind = live(sample.density)
        truth = {
            p: self._flat(x, p, count) for p, x in self._truth.items() if p._raw.node.id in behind
        }
        keys = {name: self._flat(x, None, count)[:, 0] for name, x in self._key.items()}
        if not (toys := len(keys["toys"])):
            return np.zeros((0, 0))
        alike = np.hstack([np.zeros((toys, 1)), *truth.values()])
        _, firsts, case = np.unique(alike, axis=0, return_index=True, return_inverse=True)
        case = case.ravel()

        def cases(which: Any) -> Rows:
            return {p: x[firsts[which]].reshape(-1, *p.shape) for p, x in truth.items()}

        with Scope("cpu"), precision("float64"):
            key: dict[str, Any] = {name: constant(x, "drawn toy") for name, x in keys.items()}
            means = np.maximum(sample.read(sample.expected, cases(slice(None))), 0)[case]
            counts = poisson_toys(constant(means, "drawn toy"), stream=STREAMS * number, **key).data
            longest = max(int(counts.max()), 1)
            require_room(8 * COPIES * math.prod(self._shape) * longest, "Throwing these events")
            shares = uniform([Axis(EVENT, longest)], STREAMS * number + 3, key).data

        events = np.full(shares.shape, np.nan)
        members = np.split(np.argsort(case, kind="stable"), np.cumsum(np.bincount(case))[:-1])
        for start in range(0, len(firsts), CASES_AT_ONCE):
            rows = cases(which := slice(start, start + CASES_AT_ONCE))
            edges = sample.cells(rows, CELLS_OF_A_PEAK, EVEN_CELLS)
            halves = np.pad(np.diff(edges), ((0, 0), (1, 1))) / 2
            heights = sample.heights(rows, edges, halves[:, 1:] + halves[:, :-1])
            for own, x, y in zip(members[which], edges, heights, strict=True):
                toy, place = np.nonzero(np.arange(longest) < counts[own, None])
                events[own[toy], place] = _quantiles(x, y, shares[own[toy], place])
        return events


def _room(events: int) -> int:
    return math.ceil(8 * GROWTH ** math.ceil(math.log(max(events, 8) / 8, GROWTH) + 1e-9))


def _quantiles(x: Array, y: Array, shares: Array) -> Array:
    """Of the density that runs straight from each point (x, y) to the next."""
    widths = np.diff(x)
    below = np.append(0, np.cumsum(widths * (y[:-1] + y[1:]) / 2))
    wanted = np.maximum(shares * below[-1], np.finfo(float).tiny)
    k = np.minimum(np.searchsorted(below, wanted), len(widths)) - 1
    # The area from the cell's edge is y t + slope t^2 / 2. This root holds for no slope too.
    area, left = wanted - below[k], y[k]
    root = np.sqrt(np.maximum(left**2 + 2 * (y[k + 1] - left) * area / widths[k], 0))
    found: Array = x[k] + np.minimum(2 * area / (left + root), widths[k])
    return found
