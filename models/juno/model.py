"""A planned experiment: its Asimov data, and their chi-square with a frozen covariance."""

from dataclasses import replace

import numpy as np

import gna
from gna import Output
from gna.application import Array, PathLike, advice
from gna.models.juno import backgrounds, corrections, parameters, tables
from gna.models.juno.setups import DESIGN_RATES, SETUPS, Setup, require_valid
from gna.models.juno.spectrum import Spectrum

NORMALIZATIONS = {"normalization": 0.02, "efficiency_factor": 0.01}
# The energy scale stands in for the collaboration's uncertainty of the non-linearity.
DETAILS = {
    "power": 0.008,
    "density": 0.15,
    "resolution_constant": 0.0001,
    "resolution_photons": 0.0002,
    "resolution_noise": 0.0004,
    "energy_scale": 0.001,
}
# Where chi-square has its minima in dm2_31, from the lowest one of an ordering, in eV^2. The
# baseline and the spectrum's peak set them.
MINIMA = {"own": (), "orderings": (0,), "all": (0, -2.4e-4, 2.4e-4, -6e-4, 6e-4)}
# The side minima lie about 0.7 of the contrast above the lowest, so beyond this few toys end there.
CLEAR = 50


class Model(gna.Model):
    """JUNO as a graph. Spectra are events in bins of reconstructed energy, along "energy"."""

    prediction: Output
    signal: Output
    background: Output
    unoscillated: Output  # The signal if every antineutrino survived.
    data: Output  # A variable: set its value to fit other counts.
    setup: Setup
    notes: tuple[str, ...]  # What a reader of the result should know about the inputs.


def build(
    setup: str | Setup = "design",
    *,
    nonlinearity: PathLike | None = None,
    flux_ratio: PathLike | None = None,
    systematics: bool = True,
    minima: str | None = None,
    oscillation: gna.OscillationParameters | None = None,
) -> Model:
    """Wire a forecast on the present device and precision. Its data are the true prediction.

    setup: a `Setup`, or the name of one in `SETUPS`.
    nonlinearity: a table of visible over deposited energy, with the columns e_dep and ratio.
    flux_ratio: a table of the measured over the computed flux, with the columns e_nu and ratio.
    systematics: without them, the nuisances are fixed and the variance is only statistical.
    minima: where in dm2_31 every fit looks for the lowest: in the valley of its "own" start, in
        that of the truth in both "orderings", or in "all" five of each. By default the second if
        the fast oscillation is seen at about 7 sigma or more, and otherwise all.
    oscillation: the parameters to build on, whose values are then the true ones.

    Without a table, a `detailed` set-up takes the published ratio, and any other takes 1.

    >>> build("yellow-book").prediction.shape
    (200,)
    """
    if isinstance(setup, str):
        if setup not in SETUPS:
            raise gna.Error(f'unknown set-up "{setup}". {advice(setup, SETUPS)}')
        setup = SETUPS[setup]
    require_valid(setup, DESIGN_RATES)
    if minima not in (None, *MINIMA):
        raise gna.Error(f'`minima` cannot be "{minima}". {advice(str(minima), MINIMA)}')
    rates = parameters.background_rates(setup.rates) if setup.detailed else []
    if loose := [rate.name for rate in rates if rate.sigma is None and not rate.fixed]:
        raise gna.Error(f'a forecast does not fit "{loose[0]}", so give that rate an uncertainty')
    sigmas = NORMALIZATIONS | (DETAILS if setup.detailed else {})
    mixing = parameters.oscillation(setup, oscillation)
    free = [mixing[name] for name in parameters.OSCILLATION]
    setup = replace(setup, oscillation={x.name: x.value for x in free}) if oscillation else setup
    bins = gna.Axis("energy", edges=setup.edges)
    shape = [parameters.shape(bins)] if np.any(setup.shape_error) else []
    p = gna.Parameters(free, parameters.experiment(setup, sigmas), rates, shape)
    nuisances = [x for x in p.values() if x.sigma is not None]
    for x in nuisances:
        x.fixed = not systematics

    curve = corrections.NONLINEARITY_59D if nonlinearity is None else nonlinearity
    daily = Spectrum(
        setup,
        p,
        tables.nonlinearity(curve) if setup.detailed or nonlinearity is not None else None,
        tables.flux_ratio(flux_ratio) if setup.detailed or flux_ratio is not None else None,
    )
    signal = (setup.days * setup.duty * daily.signal).named("signal")
    with gna.precision("float64"):
        background = gna.constant(0.0, bins)
        if rates:
            shapes = backgrounds.shapes(daily.unoscillated)
            background = setup.days * backgrounds.per_day(rates, shapes, bins)
        seen = signal * (1 + gna.constant(setup.shape_error, bins) * shape[0]) if shape else signal
        prediction = (seen + background.named("background")).named("prediction")

        with p.temporarily({} if minima else {"sin2_theta13": 0}):
            smooth = prediction.data.copy()
        data = gna.variable(prediction.data, bins, "data")
        systematic = None
        if systematics:
            systematic = gna.covariance(prediction, nuisances)
            systematic.named("systematic covariance").node.freeze()
        held = gna.constant(prediction.data, bins, "variance")
        statistic = gna.chi2(prediction, data, variance=held, covariance=systematic)

    model = Model(
        prediction,
        data,
        statistic.named("statistic"),
        p,
        free=[x for x in free if not x.fixed],
        name="JUNO",
    )
    minima = minima or ("orderings" if _contrast(data.data, smooth) > CLEAR else "all")
    model.starts = _starts(setup, MINIMA[minima], mixing["dm2_31"])
    model.signal, model.background, model.setup = signal, background, setup
    model.unoscillated = (setup.days * setup.duty * daily.unoscillated).named("unoscillated signal")
    model.notes = ()
    return model


def _contrast(spectrum: Array, smooth: Array) -> float:
    """Roughly the chi-square by which the fast oscillation stands out."""
    scaled = smooth * spectrum.sum() / smooth.sum()
    return float(np.sum((spectrum - scaled) ** 2 / spectrum))


def _starts(
    setup: Setup, offsets: tuple[float, ...], splitting: gna.Parameter
) -> list[dict[str, float]]:
    true = setup.oscillation["dm2_31"]
    # The other ordering has nearly the same |dm2_ee|, and its phase is shifted by the solar term.
    other = 0.35 * setup.oscillation["dm2_21"] - true
    low, high = splitting.bounds
    centres = [x for x in (true, other) if low <= x <= high and not splitting.fixed]
    return [{"dm2_31": centre + offset} for offset in offsets for centre in centres]
