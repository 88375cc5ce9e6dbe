"""The fit to the first measured spectrum, arXiv:2511.14593.

The recipe is simplified from arXiv:2601.09791, and is not the collaboration's.
"""

from dataclasses import replace

import numpy as np

import gna
from gna._paths import PathLike
from gna.models.juno import parameters, tables
from gna.models.juno.model import Model
from gna.models.juno.setups import DESIGN
from gna.models.juno.spectrum import Spectrum

REFERENCE = "arXiv:2511.14593"
PUBLISHED = {"sin2_theta12": (0.3092, 0.0087), "dm2_21": (7.50e-5, 0.12e-5)}

SETUP = replace(
    DESIGN, density=2.55, efficiency=0.699, days=59.1, duty=1, resolution=(0.01, 0.033, 0)
)
UNOSCILLATED_PER_DAY = 150.9  # before the selection
SIGMAS = {"normalization": 0.024, "energy_scale": 0.005}
# Events per day and the relative uncertainty, by the column that has the shape.
BACKGROUNDS = {
    "li9he8": (4.3, 0.33),
    "geo": (1.2, 0.42),
    "world": (0.88, 0.10),
    "bipo": (0.18, 0.56),
    "other": (0.24, 1.00),
}


def build_measured(
    spectrum: PathLike,
    *,
    nonlinearity: PathLike | None = None,
    flux_ratio: PathLike | None = None,
) -> Model:
    """Wire the combined Neyman-Pearson chi-square of the measured spectrum, with pull terms.

    spectrum: a table with the columns e_low, e_high, observed, li9he8, geo, world, bipo and other.
    nonlinearity, flux_ratio: as in `build`. The first also needs the columns err_low and err_high.

    sin2_theta13 and dm2_31 start out `fixed`.
    """
    with gna.precision("float64"):
        data, shapes = tables.spectrum(spectrum, list(BACKGROUNDS))
        setup = replace(SETUP, edges=np.asarray(data.axis("energy").edges).tolist(), shape_error=0)
        rates = parameters.background_rates(BACKGROUNDS)
        background = (setup.days * gna.contract(rates, shapes, over="source")).named("background")
        p = gna.Parameters(
            parameters.oscillation(setup), parameters.experiment(setup, SIGMAS), rates
        )
        p["sin2_theta13"].fixed = p["dm2_31"].fixed = True
        curve = None
        if nonlinearity is not None:
            pull = gna.Parameter("juno.nonlinearity", 0, sigma=1, label="position in its band")
            p, curve = gna.Parameters(p, pull), tables.nonlinearity(nonlinearity)
            curve = replace(
                curve, ratio=curve.ratio + pull * tables.nonlinearity_band(nonlinearity)
            )

    daily = Spectrum(setup, p, curve, None if flux_ratio is None else tables.flux_ratio(flux_ratio))
    # The cores did not run at their nominal powers, so the total comes from the collaboration.
    days = UNOSCILLATED_PER_DAY * setup.efficiency * setup.days / daily.total.value
    signal = (days * daily.signal).named("signal")
    with gna.precision("float64"):
        prediction = (signal + background).named("prediction")
        pulls = gna.pulls([x for x in p.values() if x.sigma is not None])
        statistic = (gna.chi2(prediction, data, variance="cnp") + pulls).named("statistic")

    model = Model(prediction, data, statistic, p, name="JUNO")
    model.signal, model.background, model.setup = signal, background, setup
    model.unoscillated = (days * daily.unoscillated).named("unoscillated signal")
    model.notes = tables.missing_ratios(nonlinearity, flux_ratio)
    return model
