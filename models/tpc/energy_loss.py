"""The mean energy loss of simulated pions."""

import numpy as np
from numpy.typing import NDArray

from gna.models.tpc.geometry import Geometry
from gna.models.tpc.pions import MASS
from gna.models.tracking.helices import BENDING

Numbers = NDArray[np.float64]

# The range in g/cm² against the momentum, by Bethe's formula with Z/A = 0.5 and I = 80 eV.
_MOMENTA = MASS * np.geomspace(0.05, 1e11, 8000)
_BETA2 = _MOMENTA**2 / (_MOMENTA**2 + MASS**2)
_POWER = 0.5 * 0.307075e-3 * (np.log(2 * 0.511e6 / 80 * (_MOMENTA / MASS) ** 2) / _BETA2 - 1)
_RANGES = np.append(
    0, np.cumsum(np.diff(np.hypot(_MOMENTA, MASS)) * 2 / (_POWER[1:] + _POWER[:-1]))
)


def pt_behind(pt: Numbers, tan_lambda: Numbers, layer: Numbers) -> Numbers:
    """`layer` is in g/cm², along the transverse part of the path. A pion that stops gets NaN."""
    secant = np.hypot(1, tan_lambda)
    left = np.interp(pt * secant, _MOMENTA, _RANGES) - layer * secant
    return np.asarray(np.interp(left, _RANGES, _MOMENTA, left=np.nan) / secant)


def wall_along(geometry: Geometry, field: float, pt: Numbers) -> Numbers:
    """The g/cm² of the inner wall along a circle from the origin."""
    sine = BENDING * field / pt * geometry.regions[0].start / 2
    return np.asarray(geometry.wall / np.sqrt(1 - np.minimum(sine**2, 0.96)))
