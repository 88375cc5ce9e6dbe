"""How well a set-up measures the oscillation parameters, and tells the orderings apart."""

from dataclasses import dataclass

import numpy as np

import gna
from gna.models.juno.model import Model
from gna.models.juno.parameters import OSCILLATION

THETA13_SIGMA = 0.0007  # of sin^2, as other reactors measure it

# The chi-square of the other ordering has many minima in dm2_31, about 2.4e-4 eV^2 apart.
SCAN = np.arange(-30, 31) * 1e-5
MINIMA_TRIED = 2


@dataclass(frozen=True)
class Sensitivity:
    """signal_per_day: at full power.
    precision: the relative errors of the four oscillation parameters, all free, by name.
    ordering_delta_chi2: the lowest chi-square of the other ordering, with a pull on sin2_theta13.
    other_ordering: the oscillation parameters at that minimum.
    converged: whether all the fits did.
    """

    signal_per_day: float
    precision: dict[str, float]
    ordering_delta_chi2: float
    other_ordering: dict[str, float]
    converged: bool


def sensitivity(model: Model) -> Sensitivity:
    """Fit the Asimov data of a model from `build` in the true ordering and in the other one."""
    p = model.parameters
    if model.free != [p[name] for name in OSCILLATION] or not model.statistic.value < 1e-3:
        raise gna.Error(
            "a sensitivity needs a model from juno.build, at the true point of its data."
            " For another point, build it from a set-up with that oscillation."
        )
    true = gna.fit(model.statistic, model.free, fix=model.fixed)
    with gna.precision("float64"):
        pull = gna.chi2(p["sin2_theta13"], p["sin2_theta13"].value, variance=THETA13_SIGMA**2)
        statistic = model.statistic + pull

    points = SCAN - p["dm2_31"].value
    scan = gna.substitute(model.statistic, {p["dm2_31"]: gna.constant(points, "point")}).data
    padded = np.pad(scan, 1, constant_values=np.inf)
    minima = np.flatnonzero((scan <= padded[:-2]) & (scan <= padded[2:]))
    starts = points[minima[np.argsort(scan[minima])][:MINIMA_TRIED]]
    fits = [gna.fit(statistic, model.free, start={"dm2_31": start}) for start in starts]
    other = min(fits, key=lambda fit: fit.statistic)
    return Sensitivity(
        signal_per_day=float(model.signal.data.sum()) / (model.setup.days * model.setup.duty),
        precision={name: true.errors[name] / abs(true.values[name]) for name in OSCILLATION},
        ordering_delta_chi2=other.statistic,
        other_ordering=other.values,
        converged=true.converged and other.converged,
    )
