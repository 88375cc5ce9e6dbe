"""The fit to a measured spectrum. The recipe is simplified, and is not the collaboration's."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

import gna
from gna.application import PathLike, advice
from gna.models.juno import backgrounds, parameters, tables
from gna.models.juno.consistency import contradiction
from gna.models.juno.model import Model
from gna.models.juno.releases import DAYA_BAY, INVERTED, OWN_MINIMA, RELEASES, default_release
from gna.models.juno.setups import changed, require_valid
from gna.models.juno.spectrum import Spectrum
from gna.models.neutrinos.data import table

SIGMAS = {"normalization": 0.024, "energy_scale": 0.005}


def build_measured(
    spectrum: PathLike | None = None,
    *,
    data: PathLike | None = None,
    release: str | None = None,
    days: float | None = None,
    efficiency: float | None = None,
    resolution: tuple[float, float, float] | None = None,
    background: Mapping[str, float | tuple[float, float | None]] | None = None,
    nonlinearity: PathLike | None = None,
    flux_ratio: PathLike | None = None,
    alone: bool = False,
    oscillation: gna.OscillationParameters | None = None,
) -> Model:
    """Wire the combined Neyman-Pearson chi-square of the measured spectrum, with pull terms.

    spectrum: a table with the columns e_low, e_high, observed, li9he8, geo, world, bipo and other.
        One that contradicts the settings is refused. By default that of 207 days.
    data: a folder whose "juno_207d" takes the place of the built-in tables.
    release: "59d" or "207d". It gives all the settings that are left out. By default it is the
        one with these `days`, or else the first.
    days, efficiency, resolution: as in `Setup`.
    background: by source, the events per day; or those and their relative uncertainty, which is
        None for a free rate.
    nonlinearity, flux_ratio: as in `build`. The first also needs the columns err_low and err_high.
    alone: for 207 days, leave out Daya Bay's constraint on dm2_31.
    oscillation: the parameters to build on.

    For 59 days, sin2_theta13 and dm2_31 start out `fixed`. For 207, they have Daya Bay's results as
    their outside values.
    """
    release = release or default_release(days, spectrum)
    if release not in RELEASES:
        raise gna.Error(f'unknown release "{release}". {advice(str(release), RELEASES)}')
    taken = RELEASES[release]
    own = {option: table(name, data) for option, name in taken.tables.items()}
    spectrum = own.get("spectrum") if spectrum is None else spectrum
    flux_ratio = own.get("flux_ratio") if flux_ratio is None else flux_ratio
    if spectrum is None:
        raise gna.Error(f"the spectrum of the release {release} is not built in; give --spectrum")
    if alone and not taken.fits_splitting:
        raise gna.Error(f"--alone is for the release 207d, since {release} does not fit dm2_31")
    setup = changed(taken.setup, days, efficiency, resolution, background)
    require_valid(setup, taken.setup.rates)
    with gna.precision("float64"):
        counts, shapes = tables.spectrum(spectrum, list(setup.rates))
        bins = counts.axis("energy")
        setup = replace(setup, edges=np.asarray(bins.edges).tolist())
        rates = parameters.background_rates(setup.rates)
        others = (setup.days * backgrounds.per_day(rates, shapes, bins)).named("background")
        pull = gna.Parameter("juno.nonlinearity", 0, sigma=1, label="position in its band")
        mixing = parameters.oscillation(setup, oscillation)
        shared = [mixing[name] for name in parameters.OSCILLATION]
        p = gna.Parameters(shared, parameters.experiment(setup, SIGMAS), rates, pull)
        if not (taken.fits_splitting or oscillation):
            p["sin2_theta13"].fixed = p["dm2_31"].fixed = True
        source = taken.nonlinearity if nonlinearity is None else nonlinearity
        curve = tables.nonlinearity(source)
        curve = replace(curve, ratio=curve.ratio + pull * tables.nonlinearity_band(source))

    daily = Spectrum(setup, p, curve, tables.flux_ratio(flux_ratio), taken.graded)
    exposure = setup.days
    if taken.unoscillated_per_day is not None:
        # The cores did not run at their nominal powers, so the total comes from the collaboration.
        exposure *= taken.unoscillated_per_day * setup.efficiency / daily.total.value
    signal = (exposure * daily.signal).named("signal")
    with gna.precision("float64"):
        prediction = (signal + others).named("prediction")
        pulls = gna.pulls([x for x in p.values() if x.sigma is not None])
        if taken.fits_splitting or oscillation:
            forms = ["sin2_2theta13"] if alone else list(DAYA_BAY)
            pulls = sum((mixing.outside(form, *DAYA_BAY[form]) for form in forms), pulls)
        statistic = (gna.chi2(prediction, counts, variance="cnp") + pulls).named("statistic")

    model = Model(prediction, counts, statistic, p, name="JUNO")
    model.signal, model.background, model.setup = signal, others, setup
    model.unoscillated = (exposure * daily.unoscillated).named("unoscillated signal")
    model.notes = taken.notes
    if taken.fits_splitting and not p["dm2_31"].fixed:
        low, high = p["dm2_31"].bounds
        minima = [taken.published["dm2_31"][0], INVERTED[0], *OWN_MINIMA * alone]
        model.starts = [{"dm2_31": x} for x in minima if low < x < high]
    is_published = counts.data.sum() == taken.candidates and taken.setup == replace(
        setup, edges=taken.setup.edges
    )
    found = None if is_published else contradiction(model, pulls, shapes)
    cause, cure = (found[0], f"Give its own {found[1]}") if found else ("", "")
    for name, each in RELEASES.items():
        if each.candidates == counts.data.sum() and (differs := each.difference(setup)):
            cause = cause or differs
            cure = f"It has the events of {each.reference}, so give just --release {name}"
    if cause:
        raise gna.DataError(
            f"{spectrum}: the spectrum contradicts the settings: {cause}. {cure} (in Python, as"
            " arguments of build_measured)."
        )
    return model
