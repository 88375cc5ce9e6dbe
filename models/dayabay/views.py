"""A fit as the numbers that its figure shows: spectra by site, survival and contours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

import gna
from gna.application import Array
from gna.models.dayabay import fourth
from gna.models.dayabay.layout import SITE_OF
from gna.models.dayabay.model import Model

OSCILLATION = ("sin2_2theta13", "dm2_32")
# Above this many fitted values, a grid of fits would take minutes.
LARGEST_PROFILE = 50
# The 3 sigma contour of two parameters reaches 3.44 errors from the minimum.
_REACH = 4.2
_PROFILE_POINTS, _DRAWN_POINTS = 9, 161


@dataclass(frozen=True)
class Spectra:
    """Events in each energy bin, summed over some sites."""

    data: Array
    best: Array
    unoscillated: Array
    background: Array
    neutrino_energy: Array

    def survival(self, counts: Array) -> Array:
        return (counts - self.background) / (self.unoscillated - self.background)


@dataclass(frozen=True)
class Surface:
    """The rise of chi2, with axes (sin2_2theta13, dm2_32)."""

    amplitudes: Array
    splittings: Array
    rise: Array
    method: str


class BestFit:
    """The model at the minimum."""

    def __init__(self, model: Model, result: gna.FitResult) -> None:
        self.values: dict[str, Any] = {name: p.value for name, p in model.parameters.items()}
        self.values |= {p.name: result.values[p.name] for p in model.free}
        with model.parameters.temporarily(self.values):
            signal, unoscillated = model.signal.data, model.unoscillated.data
            self._background, self._energy = model.background.data, model.neutrino_energy.data
        self._data = model.data.data
        self._best = signal + self._background
        self._best = self._best + _systematic_shift(model, self._best)
        self._unoscillated = unoscillated * (self._best - self._background) / signal
        pairs = model.prediction.axis("pair").labels or ()
        self._sites = [SITE_OF[pair.partition(".")[0]] for pair in pairs]
        self.edges = np.asarray(model.prediction.axis("energy").edges)

    def spectra(self, sites: Sequence[str]) -> Spectra | None:
        rows = np.isin(self._sites, sites)
        if not rows.any():
            return None
        signal, background = self._unoscillated[rows], self._background[rows].sum(axis=0)
        return Spectra(
            data=self._data[rows].sum(axis=0),
            best=self._best[rows].sum(axis=0),
            unoscillated=signal.sum(axis=0) + background,
            background=background,
            neutrino_energy=(self._energy[rows] * signal).sum(axis=0) / signal.sum(axis=0),
        )

    def survival(self, length_over_energy: Array) -> Array:
        """At L/E in m/MeV."""
        names = ("sin2_2theta12", "sin2_2theta13", "dm2_21", "dm2_32", *fourth.BOUNDS)
        lengths = gna.constant(length_over_energy.ravel(), "sample")
        probability = gna.survival(
            1.0,
            lengths,
            **{name: float(self.values[name]) for name in names if name in self.values},
        )
        return np.asarray(probability.data, np.float64).reshape(length_over_energy.shape)

    def effective_baseline(self, spectra: Spectra) -> float:
        """The one distance, in m, that best imitates a site's six reactors."""
        baselines = self.values["baseline"]
        trials = np.linspace(baselines.min(), baselines.max(), 800)
        single = self.survival(trials[:, None] / spectra.neutrino_energy)
        misfit = (single - spectra.survival(spectra.best)) ** 2 @ spectra.best
        return float(trials[misfit.argmin()])


def _systematic_shift(model: Model, prediction: Array) -> Array:
    """The move that the groups in the covariance V would make if they were fitted.

    For a residual r and a statistical variance D it is V (V + D)^-1 r. Without it the curve would
    miss the points by amounts that the statistic allows and the error bars do not show.
    """
    if model.covariance is None:
        return np.zeros_like(prediction)
    systematic = model.covariance.transpose("pair", "energy", "pair'", "energy'").data
    systematic = systematic.reshape(prediction.size, prediction.size)
    residual = (model.data.data - prediction).ravel()
    shift: Array = systematic @ np.linalg.solve(systematic + np.diag(prediction.ravel()), residual)
    return shift.reshape(prediction.shape)


def surface(model: Model, result: gna.FitResult) -> Surface | None:
    """None unless the fit determined both oscillation parameters."""
    fitted = [parameter.name for parameter in model.free]
    if not all(name in fitted and 0 < result.errors[name] < np.inf for name in OSCILLATION):
        return None
    best = np.array([result.values[name] for name in OSCILLATION])
    errors = np.array([result.errors[name] for name in OSCILLATION])
    lower, upper = np.transpose([model.parameters[name].bounds for name in OSCILLATION])
    low, high = np.maximum(best - _REACH * errors, lower), np.minimum(best + _REACH * errors, upper)

    def at(unit: Array) -> Array:
        points: Array = (low + (high - low) * (unit[:, None] + 1) / 2).T
        return points

    drawn = np.linspace(-1, 1, _DRAWN_POINTS)
    amplitudes, splittings = at(drawn)
    # With a sterile neutrino the profile leaps between minima, which no polynomial follows.
    if model.starts or sum(p.size for p in model.free) - len(model.fixed) > LARGEST_PROFILE:
        first, second = (list(result.names).index(name) for name in OSCILLATION)
        rho = result.correlation[first, second]
        x, y = (amplitudes[:, None] - best[0]) / errors[0], (splittings - best[1]) / errors[1]
        rise = (x**2 - 2 * rho * x * y + y**2) / (1 - rho**2)
        return Surface(amplitudes, splittings, rise, "Hessian ellipses")

    # The profile is smooth, so a polynomial through Chebyshev points needs few fits.
    nodes = chebyshev.chebpts1(_PROFILE_POINTS)
    profile = gna.scan(model, dict(zip(OSCILLATION, at(nodes), strict=True)))
    resample = chebyshev.chebval(
        drawn, chebyshev.chebfit(nodes, np.eye(len(nodes)), len(nodes) - 1)
    )
    failed = profile.failed
    method = f"Profile ({failed} fits did not converge)" if failed else "Profile"
    return Surface(amplitudes, splittings, resample.T @ profile.delta_chi2 @ resample, method)
