"""The Earth as concentric shells of uniform matter."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from gna.base.errors import WiringError
from gna.base.runtime import precision
from gna.graph.axes import Array, Axis, as_numbers
from gna.graph.output import Operand, Output, apply
from gna.graph.ranges import COSINE, FRACTION, NON_NEGATIVE, in_range
from gna.graph.sources import constant
from gna.ops.algebra import take
from gna.ops.propagation.layers import ELECTRON_FRACTION, MOST_LAYERS, Layers, Matter, along_axis

RADIUS, CORE_RADIUS = 6371e3, 3480e3
CORE_ELECTRONS, MANTLE_ELECTRONS = 0.468, 0.497

# The Preliminary Reference Earth Model: Dziewonski and Anderson, Phys. Earth Planet. Inter. 25,
# 297. Up to each radius, the density in g/cm^3 is a polynomial in r / RADIUS.
PREM = {
    1221.5e3: (13.0885, 0, -8.8381),
    3480.0e3: (12.5815, -1.2638, -3.6426, -5.5281),
    5701.0e3: (7.9565, -6.4761, 5.5283, -3.0807),
    5771.0e3: (5.3197, -1.4836),
    5971.0e3: (11.2494, -8.0298),
    6151.0e3: (7.1089, -3.8045),
    6346.6e3: (2.6910, 0.6924),
    6356.0e3: (2.9,),
    6368.0e3: (2.6,),
    6371.0e3: (1.02,),
}
THICKEST_SHELL = 200e3


class Earth:
    """Shells of uniform matter, from the centre outwards. By default they follow PREM.

    radii: the outer radius of each shell, in m. By default there are 38, none thicker than 200 km.
    densities: in g/cm^3, as numbers, parameters or an output along "shell". By default, PREM's
        mean in each shell.
    electron_fractions: likewise. By default 0.468 in the core and 0.497 outside it, or 0.5 if you
        give both radii and densities.

    >>> earth = Earth(radii=[3480e3, 6371e3], densities=[11.0, 4.5])
    >>> earth.path(-1.0, height=15e3).length.value
    12757000.0
    """

    def __init__(
        self, radii: Any = None, densities: Any = None, electron_fractions: Any = None
    ) -> None:
        self.radii = _prem_radii() if radii is None else _checked_radii(radii)
        if densities is None and self.radii[-1] > RADIUS:
            raise WiringError(f"PREM ends at a radius of {RADIUS:g} m. Give the densities too.")
        if electron_fractions is None:
            own = radii is not None and densities is not None
            in_prem = np.where(self.radii <= CORE_RADIUS, CORE_ELECTRONS, MANTLE_ELECTRONS)
            electron_fractions = ELECTRON_FRACTION if own else in_prem
        if densities is None:
            densities = _prem_densities(self.radii)
        shell = Axis("shell", len(self.radii))
        self.densities, self.electron_fractions = in_range(
            densities=(along_axis(densities, shell, "The densities"), NON_NEGATIVE),
            electron_fractions=(
                along_axis(electron_fractions, shell, "The electron fractions"),
                FRACTION,
            ),
        )

    def path(self, cos_zenith: Operand, height: Operand = 15e3) -> Layers:
        """The way to a detector on the surface from a `height` above it, in m. The air is vacuum.

        `cos_zenith` is -1 for a neutrino that comes straight up through the core.
        """
        inner = np.r_[0, self.radii[:-1]]
        shells = np.flatnonzero(self.radii > inner)[::-1]
        with precision("float64"):
            ends = (constant(np.r_[0, r[shells]], "layer", "radii") for r in (inner, self.radii))
            start = in_range(cos_zenith=(cos_zenith, COSINE), height=(height, NON_NEGATIVE))
            Matter(0.0, over="layer").require_apart(cos_zenith=start[0], height=start[1])
            lengths = apply("PathInShell", *start, *ends, float(self.radii[-1]))
            order = constant(np.r_[-1, shells], "layer", "shells")
            everywhere = constant(np.ones(len(self.radii)), "shell")

            def in_order(x: Output) -> Output:
                return take(x if "shell" in x.axes else x * everywhere, "shell", order)

            path = Layers(lengths, in_order(self.densities), in_order(self.electron_fractions))
        path._mirrored = True
        return path

    def __repr__(self) -> str:
        return f"<Earth of {len(self.radii)} shells>"


def _checked_radii(given: Any) -> Array:
    if any(isinstance(x, Output) for x in (given if isinstance(given, list | tuple) else [given])):
        raise WiringError("The radii must be plain numbers. The densities may be parameters.")
    radii = np.array(as_numbers(given, "The radii"), np.float64, ndmin=1)
    if radii.ndim > 1 or not 1 <= radii.size < MOST_LAYERS:
        raise WiringError(f"The radii must be a list of 1 to {MOST_LAYERS - 1} numbers.")
    if not (np.isfinite(radii).all() and (np.diff(radii, prepend=0) >= 0).all() and radii[-1] > 0):
        raise WiringError(f"The radii must rise from the centre outwards, but are {radii}.")
    if 6000 < radii[-1] < 7000:
        raise WiringError(f"The radii are in m, but the last is {radii[-1]:g}. Multiply by 1000.")
    return radii


def _prem_radii() -> Array:
    regions = (
        np.linspace(low, high, 1 + int(np.ceil((high - low) / THICKEST_SHELL)))[1:]
        for low, high in pairwise([0, *PREM])
    )
    return np.concatenate(list(regions))


def _prem_densities(radii: Array) -> Array:
    """Means over the volume, so that each shell has its mass."""
    x = np.r_[0, radii] / RADIUS
    enclosed = sum(
        Polynomial((0, 0, *terms)).integ()(np.clip(x, low / RADIUS, high / RADIUS))
        for (low, high), terms in zip(pairwise([0, *PREM]), PREM.values(), strict=True)
    )
    volumes = np.diff(x**3) / 3
    return np.diff(enclosed) / np.where(volumes > 0, volumes, 1)
