"""Means of a probability over a width, over a wave packet, or over the cells of a quadrature.

In vacuum the mean has a closed form. So it has in uniform matter, for pieces of the width over
which the mixing hardly changes. Any other mean is a Gauss-Legendre sum with enough points for the
fastest wave, and a check in the graph refuses parameters for which they no longer are.
"""

from __future__ import annotations

import math
from contextlib import nullcontext

import numpy as np

from gna.base.errors import WiringError
from gna.graph.axes import Array
from gna.graph.output import Operand, Output
from gna.graph.ranges import NON_NEGATIVE, POSITIVE, in_range
from gna.graph.sources import constant
from gna.ops.algebra import contract, in_precision_of
from gna.ops.propagation.cells import subdivided, subdivided_in_parts, unresolved_cells
from gna.ops.propagation.probability import Probability, largest, require, wired
from gna.ops.propagation.turns import MOST_POINTS, REFUSED, Turn, gauss_limit, nodes

# Over one piece of a closed form. The mean then errs by a fifth of this at most.
MOST_MIXING_CHANGE = 1e-4
CHEAP_PIECES = 8
# A sum over a wave packet covers so many standard deviations each way, and takes so many points
# for the Gaussian itself.
PACKET_REACH, PACKET_POINTS, WIDEST_PACKET = 5.0, 24, 0.15


def averaged(
    probability: Probability,
    energy: Operand,
    energy_width: Operand | None = None,
    l_over_e_width: Operand | None = None,
    decoherence: Operand | None = None,
) -> Output:
    if energy_width is not None and l_over_e_width is not None:
        raise WiringError("Give one of energy_width and l_over_e_width.")
    width = l_over_e_width if energy_width is None else energy_width
    mean = _Mean(probability, None if _is_zero(decoherence) else decoherence)
    probability.join(energy)
    with in_precision_of(energy) if isinstance(energy, Output) else nullcontext():
        if _is_zero(width):
            return mean.at(energy)
        return _over_widths(mean, probability, energy, energy_width, l_over_e_width)


def _over_widths(
    mean: _Mean,
    probability: Probability,
    energy: Operand,
    energy_width: Operand | None,
    l_over_e_width: Operand | None,
) -> Output:
    cells = unresolved_cells(probability, energy, of_energy=energy_width is l_over_e_width is None)
    if energy_width is not None:
        result = mean.over(*_energy_band(energy, energy_width))
    elif l_over_e_width is not None:
        result = mean.over(*_length_band(energy, probability.matter.length, l_over_e_width))
    elif closed := next((x for x in cells if x.suits_closed_form), None):
        result = mean.over(*closed.take_as_band())
    else:
        pending = [x for x in cells if x.pending]
        in_parts = subdivided_in_parts(mean.at, wired(energy), pending) if pending else None
        result = mean.at(energy) if in_parts is None else in_parts
    result = subdivided(result, [x for x in cells if x.pending])
    for each in cells:
        result = each.guarded(result)
    return result


def _is_zero(x: Operand | None) -> bool:
    return isinstance(x, int | float) and x == 0


def _energy_band(energy: Operand, width: Operand) -> tuple[Output, Output]:
    """The energy at the middle in 1/E, and the range of 1/E over that middle."""
    energy, width = in_range(energy=(energy, POSITIVE), energy_width=(width, NON_NEGATIVE))
    width = require(width, width >= 0, "energy_width must be zero or positive, but is not")
    reaches_zero = "energy_width is so large that the bin reaches zero"
    energy = require(energy, energy > 0, "the energy must be positive, but is not")
    spread = require(width / energy, width < 2 * energy, reaches_zero)
    return energy - spread * width / 4, spread


def _length_band(energy: Operand, length: Operand, width: Operand) -> tuple[Output, Output]:
    energy, length, width = in_range(
        energy=(energy, POSITIVE),
        baseline=(length, NON_NEGATIVE),
        l_over_e_width=(width, NON_NEGATIVE),
    )
    width = require(width, width >= 0, "l_over_e_width must be zero or positive, but is not")
    spread = width * energy / (length + 1e-30)
    return energy, require(spread, spread < 2, "l_over_e_width is so large that L/E reaches zero")


class _Mean:
    def __init__(self, probability: Probability, decoherence: Operand | None) -> None:
        self._probability = probability
        self._packet = None
        if decoherence is not None:
            (self._packet,) = in_range(decoherence=(decoherence, NON_NEGATIVE))

    def at(self, energy: Operand, **spread: Output) -> Output:
        probability, sigma = self._probability, self._packet
        if sigma is None:
            return probability.at(energy, **spread)
        if probability.has_closed_form:
            change = probability.mixing_change()
            # A packet is symmetric, and the slope of the mixing counts only where the waves fade.
            if not change or change * largest(sigma) * largest(energy) <= 10 * MOST_MIXING_CHANGE:
                return probability.at(energy, **spread, decoherence=sigma)
        return self._over_packet(in_range(energy=(energy, POSITIVE))[0], sigma, spread)

    def over(self, energy: Output, spread: Output) -> Output:
        """Uniformly in 1/E, over (1 +- spread / 2) / energy."""
        probability, pieces = self._probability, math.inf
        if probability.has_closed_form:
            change = probability.mixing_change()
            change = change * largest(spread * energy) if change else 0.0
            if self._packet is not None:  # Its damping changes too, but smoothly.
                change += largest(spread) / 100
            pieces = math.ceil(change / MOST_MIXING_CHANGE)
        if pieces <= 1:
            return self.at(energy, spread=spread)
        turn = self._turn(energy / (1 - spread / 2), energy / (1 + spread / 2))
        if pieces <= CHEAP_PIECES or pieces <= min(largest(turn.at_wiring()) / 2, MOST_POINTS):
            count = int(pieces)
            places = _along((np.arange(count) + 0.5) / count - 0.5, "piece of the width", energy)
            factor = 1 + spread * places
            return self.at(energy / factor, spread=spread / (count * factor)).mean(places.axes)
        count = turn.points(1, "Take a smaller width.")
        places, weights = (_along(x, "point of the width", energy) for x in nodes(count))
        result = contract(self.at(energy / (1 + spread * places)), weights, over=places.axes)
        return _guarded(result, turn, gauss_limit(count, REFUSED))

    def _over_packet(self, energy: Output, sigma: Output, spread: dict[str, Output]) -> Output:
        within = (sigma >= 0) & (sigma <= WIDEST_PACKET)
        sigma = require(sigma, within, f"in matter, decoherence must be from 0 to {WIDEST_PACKET}")
        turn = self._turn(energy * (1 - PACKET_REACH * sigma), energy * (1 + PACKET_REACH * sigma))
        stretch = 1 + PACKET_REACH * largest(sigma)
        count = turn.points(stretch, "Take a smaller decoherence.")
        x, shares = nodes(count + (PACKET_POINTS if count <= 40 else 64 + -count % 64))
        x *= 2 * PACKET_REACH
        shares *= np.exp(-(x**2) / 2)
        places, weights = (
            _along(y, "point of the packet", energy) for y in (x, shares / shares.sum())
        )
        values = self._probability.at(energy * (1 + sigma * places), **spread)
        allowed = gauss_limit(len(x) - PACKET_POINTS // 2, REFUSED) / stretch
        return _guarded(contract(values, weights, over=places.axes), turn, allowed)

    def _turn(self, *energies: Output) -> Turn:
        ends = [self._probability.phases(energy) for energy in energies]
        return Turn(ends[0], [[phase.reach for phase in end] for end in ends])


def _along(values: Array, axis: str, like: Output) -> Output:
    return constant(values, axis, dtype=like.dtype)


def _guarded(result: Output, turn: Turn, allowed: float) -> Output:
    complaint = (
        "the oscillation has become too fast for the points of this average in matter. They are"
        " counted when it is wired: wire it at the largest splitting, width and baseline"
    )
    return require(result, turn.over(allowed) <= 1, complaint)
