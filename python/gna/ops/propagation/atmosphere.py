"""The flux of atmospheric neutrinos, from a table."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from gna.base.errors import WiringError
from gna.base.runtime import precision
from gna.graph.axes import Array, as_numbers
from gna.graph.output import Operand, Output
from gna.graph.ranges import COSINE, POSITIVE, in_range
from gna.graph.sources import constant
from gna.ops.algebra import take
from gna.ops.calculus import interpolate
from gna.ops.elementary import exp, log
from gna.ops.propagation.layers import as_precise_as
from gna.ops.propagation.probability import FLAVOURS, channel_ports, in_order_of, require, wired

CORRECTIONS = 4  # each gains over two digits on the means of the bins
MOST_DIRECTIONS = 1000


class AtmosphericFlux:
    """Neutrinos per cm^2, second, steradian and MeV, before they oscillate. See `load_honda`.

    Between the table's energies it is a power law. In cos(zenith) its logarithm is a broken line,
    which keeps the mean of each of the table's bins.

    energies: in MeV.
    cos_zenith: the edges of the bins, from -1 to 1.
    table: by energy, bin, flavour ("e", "mu"), and neutrino or antineutrino.
    """

    def __init__(self, energies: ArrayLike, cos_zenith: ArrayLike, table: ArrayLike) -> None:
        self.energies = np.array(as_numbers(energies, "The energies"), np.float64, ndmin=1)
        self.cos_zenith = np.array(as_numbers(cos_zenith, "The edges"), np.float64, ndmin=1)
        self.table = np.array(as_numbers(table, "The table"), np.float64)
        shape = self.energies.size, self.cos_zenith.size - 1, 2, 2
        if self.table.shape != shape or not ((self.table > 0) & np.isfinite(self.table)).all():
            raise WiringError(f"The table needs positive fluxes in the shape {shape}.")
        if shape[0] < 2 or not (np.diff(self.energies, prepend=0) > 0).all():
            raise WiringError("The energies must be two or more, positive and rising.")
        rising = (np.diff(self.cos_zenith) > 0).all() and 1 <= shape[1] <= MOST_DIRECTIONS
        if not rising or list(self.cos_zenith[[0, -1]]) != [-1, 1]:
            raise WiringError(f"Up to {MOST_DIRECTIONS} bins of cos_zenith must rise from -1 to 1.")

    def __call__(
        self,
        energy: Operand,
        cos_zenith: Operand,
        initial: str | Operand | None = None,
        lepton_number: Operand = 1,
    ) -> Output:
        """initial: as in `oscillation`. Left out, it is an axis. No tau neutrinos are made."""
        (flavour, _) = map(wired, channel_ports(initial, 0.0, energy).values())
        given, cosine = in_range(energy=(energy, POSITIVE), cos_zenith=(cos_zenith, COSINE))
        sign, low, high = wired(lepton_number), self.energies[0], self.energies[-1]
        knots, heights = _broken_line(self.cos_zenith, np.log(self.table))
        with precision("float64"):
            inside = (given >= low * (1 - 1e-6)) & (given <= high * (1 + 1e-6))
            outside = f"the flux is known from {low:g} to {high:g} MeV, and the energy is not"
            given = require(given, inside, f"{outside} within that")
            cosine = require(
                cosine, abs(cosine) <= 1, "cos_zenith must be from -1 to 1, but is not"
            )
            sign = require(
                sign, abs(abs(sign) - 1) <= 0, "lepton_number must be 1 or -1, but is not"
            )
            made = take(constant([1, 1, 0], {"made": FLAVOURS}), "made", flavour)
            logarithm = interpolate(
                (log(given), cosine, 2 * flavour * made + (sign < 0)),
                (np.log(self.energies), knots, np.arange(4.0)),
                constant(heights.reshape(*heights.shape[:2], 4), _GRID),
                _GRID,
            )
            flux = as_precise_as(energy, made * exp(logarithm))
        return in_order_of(flux, given, cosine, sign, flavour)

    def __repr__(self) -> str:
        return f"<Atmospheric flux from {self.energies[0]:g} to {self.energies[-1]:g} MeV>"


_GRID = ["tabulated energy", "tabulated direction", "tabulated kind"]


def _broken_line(edges: Array, logarithms: Array) -> tuple[Array, Array]:
    """Knots at the bins' centres, and heights whose exponential has the right mean in each bin."""
    count, centres = len(edges) - 1, (edges[:-1] + edges[1:]) / 2
    if count == 1:
        return edges, np.repeat(logarithms, 2, axis=1)
    x, weights = np.polynomial.legendre.leggauss(4)
    shares, weights = np.r_[1 + x, 3 + x] / 4, np.tile(weights, 2) / 4
    points = edges[:-1, None] + np.diff(edges)[:, None] * shares
    left = np.clip(np.searchsorted(centres, points) - 1, 0, count - 2)
    along = ((points - centres[left]) / np.diff(centres)[left])[..., None]
    basis = (1 - along) * np.eye(count)[left] + along * np.eye(count)[left + 1]
    inverse = np.linalg.inv(weights @ basis)
    wanted = np.moveaxis(logarithms, 1, 0).reshape(count, -1)
    heights = inverse @ wanted
    for _ in range(CORRECTIONS):
        heights += inverse @ (wanted - np.log(weights @ np.exp(basis @ heights)))
    return centres, np.moveaxis(heights.reshape(count, -1, 2, 2), 0, 1)
