"""Whether a measured spectrum contradicts its settings, and which one.

A wrong exposure or background need not spoil the chi-square, since the solar parameters make up
for much of it. So the spectrum is fitted again with the settings free.
"""

import math
from collections.abc import Mapping
from typing import Any

import gna
from gna import Output
from gna.application import Array, chi2_tail
from gna.models.juno import backgrounds
from gna.models.juno.model import Model

# The fall in chi-square that freeing a right setting exceeds once in 10^6 times.
SIGNIFICANT = 23.9
# A spectrum with a smaller p-value is poorly described.
REJECTED = 1e-6
# A spectrum that stays poorly described is blamed on the settings only if they cause most of that.
MOST = 0.75
# A fit with the right settings takes about five evaluations.
ROUGHLY: dict[str, Any] = {"tolerance": 0.1, "max_evaluations": 30}


def contradiction(
    model: Model, pulls: Output, shapes: Mapping[str, Array]
) -> tuple[str, str] | None:
    """What the spectrum shows and the option that sets it, if there is one."""
    setup, bins = model.setup, model.data.axis("energy")
    with gna.precision("float64"):
        log_exposure = gna.Parameter("exposure", 0.0)
        excess = {name: gna.Parameter(name, 0.0) for name in shapes}
        extra = sum(rate * backgrounds.share(name, shapes, bins) for name, rate in excess.items())
        prediction = gna.exp(log_exposure) * (model.prediction + setup.days * extra)
        statistic = gna.poisson(prediction, model.data) + pulls
    photons = model.parameters["juno.resolution_photons"]
    constrained = [excess[name] for name in shapes if setup.rates[name][1] is not None]
    settings = [log_exposure, photons, *constrained]
    varied = [*model.free, *settings]
    seen, expected = model.data.data.sum(), model.prediction.data.sum()
    starts = {log_exposure: math.log(seen / expected)}

    def fit(*freed: gna.Parameter) -> gna.FitResult:
        fix = {p: p.value for p in settings if p not in freed}
        start = {p: starts.get(p, p.value) for p in freed}
        photons.fixed = False
        try:
            return gna.fit(statistic, varied, start=start, fix=fix, **ROUGHLY)
        finally:
            photons.fixed = True

    given, best = fit().statistic, fit(*settings).statistic
    if given - best < SIGNIFICANT:
        return None
    fits = {p: fit(p) for p in settings}
    culprit = min(fits, key=lambda p: fits[p].statistic)
    best = min(best, fits[culprit].statistic)
    described = chi2_tail(best, max(model.degrees_of_freedom, 1)) >= REJECTED
    if given - fits[culprit].statistic < SIGNIFICANT or not (
        described or given - best > MOST * given
    ):
        return None
    value = fits[culprit].values[culprit.name]
    if culprit is log_exposure:
        return (
            f"it has {seen:.0f} events, where {setup.days:g} days at an efficiency of"
            f" {setup.efficiency:g} give about {expected:.0f}. It looks like"
            f" {setup.days * math.exp(value):.3g} days",
            "--days and --efficiency",
        )
    if culprit is photons:
        return (
            f"it needs b = {abs(value):.2g} in the resolution, not {photons.value:g}",
            "--resolution",
        )
    rate, _ = setup.rates[culprit.name]
    needed = f'it needs about {max(rate + value, 0):.2g} events a day of "{culprit.name}"'
    return f"{needed}, not {rate:g}", f"--background {culprit.name}=RATE"
