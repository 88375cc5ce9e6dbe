"""What the points of a `Quadrature` cannot resolve of an oscillation.

Each point stands for a cell as wide as its weight, and the cells tile the bins. Where the points
are too few for the fastest wave, a probability is its mean over the cell. That is decided when it
is wired. A check in the graph refuses parameters for which the other points become too few.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from gna.base.errors import EvaluationError, WiringError
from gna.graph.axes import Array, Axis
from gna.graph.output import Operand, Output
from gna.graph.rewrites import substitute
from gna.graph.sources import constant
from gna.ops.algebra import contract
from gna.ops.elementary import maximum
from gna.ops.propagation.layers import as_precise_as
from gna.ops.propagation.probability import Probability, require, wired
from gna.ops.propagation.turns import HEADROOM, REFUSED, Turn, gauss_limit, nodes
from gna.ops.quadrature import Sampling, samplings_behind
from gna.ops.selection import concatenate, where

# A bin of few points is averaged as a whole, where its rule errs by the first share of a wave's
# amplitude. One that is not averaged is refused at the second.
FEW_POINTS = 16
AVERAGED_ERROR, REFUSED_ERROR = 1e-3, 3e-2

# In a bin of many points, the averaging sets in cell by cell between the first two turns, which
# lie around Nyquist's pi. A cell that is not wholly averaged is refused at the third.
ONSET, WHOLE, REFUSED_TURN = 2.5, 3.5, 4.7

# From so many probabilities on, the energies are split into parts, each with its own kernel.
WORTH_PARTS, MOST_PARTS = 1e6, 16


def unresolved_cells(probability: Probability, energy: Operand, of_energy: bool) -> list[Cells]:
    """Of the quadratures behind the baseline, and with `of_energy` of those behind the energy."""
    of_lengths, of_energies = (
        samplings_behind(x) if isinstance(x, Output) else {}
        for x in (probability.matter.lengths, energy if of_energy else None)
    )
    found = []
    for points, sampling in (of_energies | of_lengths).items():
        # The argument of a loop's step has no values, and a wrong value is reported when read.
        with suppress(EvaluationError):
            found.append(Cells(probability, wired(energy), points, sampling, points in of_lengths))
    return sorted(found, key=lambda cells: -cells.fastest)


def subdivided(result: Output, cells: list[Cells]) -> Output:
    for each in cells:
        count = each.count({})
        result = each.subdivided(result, count)
        each.allow(gauss_limit(count, REFUSED))
    return result


def subdivided_in_parts(
    at: Callable[[Output], Output], energy: Output, cells: list[Cells]
) -> Output | None:
    """The same, where high energies take fewer points than low ones. None, if that does not pay."""
    whole = at(energy)
    if not energy.axes or whole.size * math.prod(x.count({}) for x in cells) < WORTH_PARTS:
        return None
    axis = energy.axis(energy.axes[0])
    needs = np.array([each.needs(axis) for each in cells])
    octaves = np.ceil(np.log2(np.maximum(needs.max(axis=0), math.pi)))
    cuts = [0, *(1 + np.flatnonzero(np.diff(octaves))), axis.size]
    if not 1 < len(cuts) - 1 <= MOST_PARTS:
        return None
    parts, limits = [], np.empty(needs.shape)
    for span in itertools.starmap(slice, itertools.pairwise(cuts)):
        try:
            part = at(energy.sel(**{axis.name: span}))
        except WiringError:  # Another input has that axis too.
            return None
        for each, limit in zip(cells, limits, strict=True):
            count = each.count({axis.name: span})
            part, limit[span] = each.subdivided(part, count), gauss_limit(count, REFUSED)
        parts.append(part)
    for each, limit in zip(cells, limits, strict=True):
        each.allow(constant(limit, axis))
    return concatenate(parts, axis.name)


class Cells:
    def __init__(
        self,
        probability: Probability,
        energy: Output,
        points: Output,
        sampling: Sampling,
        moves_baseline: bool,
    ) -> None:
        self._energy, self._points, self._sampling = energy, points, sampling
        self._axes = [points.axis(name) for name in points.axes]
        edges = np.asarray(sampling.bins.edges)
        widths = sampling.weights.data.ravel()
        cuts = np.clip(edges[0] + np.r_[0, np.cumsum(widths)], edges[0], edges[-1])
        self._ends = self._on_points(cuts[:-1]), self._on_points(cuts[1:])

        # A cell may reach down to an energy of 0, where the phase has no limit.
        self._energies = [maximum(self._moved(energy, end), energy / 4) for end in self._ends]
        phases = [probability.phases(at_end) for at_end in self._energies]
        reaches = [[phase.reach for phase in each] for each in phases]
        if moves_baseline:
            reaches = [
                substitute(x, {points: end}) for x, end in zip(reaches, self._ends, strict=True)
            ]
        self._turn = Turn(phases[0], reaches)

        turns = self._turn.at_wiring() + 0 * points
        others = [turns.axis(name) for name in turns.axes if name not in points.axes]
        values = turns.transpose(*points.axes).data.reshape(widths.size, -1)
        shares, allowed = _shares_and_limits(np.nan_to_num(values), widths, sampling)
        shape, axes = [*points.shape, *(x.size for x in others)], [*self._axes, *others]
        self._shares = constant(shares.reshape(shape), axes, "averaged share of a cell")
        self._allowed = constant(allowed.reshape(shape), axes, "turn that a cell resolves")
        self.fastest = float(values[shares > 0].max(initial=0))
        self.pending = bool(shares.any())
        self.suits_closed_form = self.pending and probability.has_closed_form and not moves_baseline

    def _on_points(self, values: Array) -> Output:
        return constant(values.reshape(self._points.shape), self._axes)

    def _moved(self, x: Output, points: Output) -> Output:
        return points if x._key == self._points._key else substitute(x, {self._points: points})

    def allow(self, turn: Operand) -> None:
        """The cells have been averaged, in a way that bears such a turn."""
        self._allowed = where(self._shares >= 1, turn, self._allowed)
        self.pending = False

    def take_as_band(self) -> tuple[Output, Output]:
        """The energy at each cell's middle in 1/E, and its range of 1/E over that."""
        self.allow(math.inf)
        energy, shares = self._energy, as_precise_as(self._energy, self._shares)
        first, second = (1 / energy + shares * (1 / end - 1 / energy) for end in self._energies)
        return 2 / (first + second), 2 * abs(first - second) / (first + second)

    def needs(self, axis: Axis) -> Array:
        """The largest turn of a cell that is still to be averaged, for each entry of an axis."""
        turns = self._turn.at_wiring() * (self._shares > 0) + constant(np.zeros(axis.size), axis)
        rows = turns.transpose(axis.name).data.reshape(axis.size, -1)
        return np.asarray(rows.max(axis=1, initial=0))

    def count(self, part: dict[str, slice]) -> int:
        """Of the further points that the cells take, in a part of the result."""
        name, order = self._sampling.bins.name, self._sampling.orders.max()
        advice = f'The Quadrature over "{name}" has too few, {order}, to resolve the oscillation.'
        return self._turn.within(part).points(1, f"{advice} Give it more.")

    def subdivided(self, result: Output, count: int) -> Output:
        """The mean over so many further points in each cell."""
        name = self._sampling.bins.name
        places, weights = (constant(x, f"point in a cell of {name}") for x in nodes(count))
        low, high = self._ends
        others = [axis for axis in self._shares.axes if axis not in self._points.axes]
        shares = self._shares.max(others) if others else self._shares
        points = self._points + shares * (low + (high - low) * (places + 0.5) - self._points)
        finer = substitute(result, {self._points: points})
        return contract(finer, as_precise_as(finer, weights), over=places.axes)

    def guarded(self, result: Output) -> Output:
        """An error names the element at which a check fails, and so one is named for each count."""
        order = int(self._sampling.orders.max())
        counts = np.unique(np.ceil(order * 2 ** (np.arange(1, 41) / 4)))
        labels = [*(f"{count:.0f}" for count in counts), f"over {counts[-1]:.0f}"]
        ratios = np.r_[order, counts, np.inf] / order
        least, most = (constant(x, {"points": labels}) for x in (ratios[:-1], ratios[1:]))
        excess = self._turn.over(as_precise_as(self._energy, self._allowed)).astype("float64")
        complaint = (
            f'the Quadrature over "{self._sampling.bins.name}" no longer resolves the oscillation'
            f" with {order} points in a bin. Give the probability an energy_width, or the"
            " Quadrature more points. It is resolved"
        )
        return require(result, (excess <= least) | (excess > most), complaint)


def _shares_and_limits(turns: Array, widths: Array, sampling: Sampling) -> tuple[Array, Array]:
    """The share of each cell that is averaged, and the turn that it bears if it is not."""
    orders = sampling.orders
    starts = np.cumsum(orders) - orders

    def limits(error: float) -> Array:
        """Of each cell's turn, where the rule errs so much over the bin."""
        by_order = {n: _bin_limit(sampling.rule, int(n), error) for n in np.unique(orders)}
        per_width = [by_order[n] for n in orders] / np.diff(np.asarray(sampling.bins.edges))
        return np.asarray(np.repeat(per_width, orders) * widths)[:, None]

    allowed = limits(REFUSED_ERROR)
    too_fast = turns > np.minimum(limits(AVERAGED_ERROR), allowed / HEADROOM)
    whole_bins = np.repeat(np.maximum.reduceat(too_fast, starts), orders, axis=0)
    onset = np.clip((turns - ONSET) / (WHOLE - ONSET), 0, 1)
    few = np.repeat(orders <= FEW_POINTS, orders)[:, None]
    shares = np.where(few, whole_bins, onset**2 * (3 - 2 * onset))
    return shares, np.broadcast_to(np.where(few, allowed, REFUSED_TURN), turns.shape)


def _bin_limit(rule: str, order: int, error: float) -> float:
    """Evenly spaced points err by turn^2 / 24 if they are few, and else by turn / 12 order^2."""
    if rule == "gauss":
        return gauss_limit(order, error)
    return order * min(math.pi, max(math.sqrt(24 * error), 12 * order * error))
