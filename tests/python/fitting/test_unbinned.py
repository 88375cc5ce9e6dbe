"""Unbinned models, against SciPy's distributions, iminuit's fits and counting experiments."""

import pickle

import numpy as np
import pytest
from iminuit import Minuit
from iminuit.cost import ExtendedUnbinnedNLL
from numpy.polynomial import Chebyshev
from numpy.testing import assert_allclose
from pytest import approx
from scipy import integrate, optimize, special, stats

import gna

RANGE = (1.0, 5.0)
SHAPES = {
    "gaussian": (gna.Gaussian, (2.0, 0.7), lambda x, m, s: stats.norm.pdf(x, m, s)),
    "far tail": (gna.Gaussian, (-9.0, 1.0), lambda x, m, s: np.exp(50 - ((x - m) / s) ** 2 / 2)),
    "falling": (gna.Exponential, (0.8,), lambda x, k: np.exp(-k * x)),
    "rising": (gna.Exponential, (-3.0,), lambda x, k: np.exp(-k * x)),
    "flat": (gna.Exponential, (0.0,), lambda x, k: np.exp(-k * x)),
    "crystal ball": (
        gna.CrystalBall,
        (3.0, 0.3, 1.2, 3.0),
        lambda x, m, s, a, n: stats.crystalball.pdf(x, a, n, m, s),
    ),
    "high tail": (
        gna.CrystalBall,
        (3.0, 0.3, -0.8, 2.0),
        lambda x, m, s, a, n: stats.crystalball.pdf(-x, -a, n, -m, s),
    ),
    "tail alone, n = 1": (
        gna.CrystalBall,
        (6.0, 0.3, 1.0, 1.0),
        lambda x, m, s, a, n: (n / a - a - (x - m) / s) ** -n,
    ),
    "voigt": (gna.Voigt, (3.0, 0.2, 0.1), lambda x, m, s, g: special.voigt_profile(x - m, s, g)),
    "narrow voigt": (
        gna.Voigt,
        (3.0, 1e-3, 4e-4),
        lambda x, m, s, g: special.voigt_profile(x - m, s, g),
    ),
    "polynomial": (
        lambda *c: gna.Polynomial(c),
        (-0.3, 0.1),
        lambda x, a, b: 1 + a * x + b * x * x,
    ),
    "chebyshev": (
        lambda *c: gna.Chebyshev(c),
        (-0.3, 0.2, 0.1),
        lambda x, *c: Chebyshev([1, *c], RANGE)(x),
    ),
    "own": (
        lambda k: gna.Density(lambda x: 1.5 + gna.sin(k * x)),
        (9.0,),
        lambda x, k: 1.5 + np.sin(k * x),
    ),
}


def area(function, values, upper=RANGE[1]):
    near = [x for x in 3 + np.array([-0.05, -3e-3, 0, 3e-3, 0.05]) if x < upper] or None
    return integrate.quad(
        function, 1, upper, tuple(values), epsabs=0, epsrel=1e-12, points=near, limit=500
    )[0]


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_and_its_slopes_are_normalised_over_the_range(device, name):
    shape, values, function = SHAPES[name]
    parameters = [gna.Parameter(f"p{k}", value) for k, value in enumerate(values)]
    x = np.array([1.0, 1.3, 2.2, 2.999, 3.2, 5.0])
    density = shape(*parameters).pdf(x, RANGE)

    def expected(values):
        return function(x, *values) / area(function, values)

    assert_allclose(density.data, expected(values), 1e-8)
    step = 1e-7 if "narrow" in name else 1e-5
    slopes = [
        expected(values + move) - expected(values - move) for move in step * np.eye(len(values))
    ]
    slopes = np.transpose(slopes) / (2 * step)
    assert_allclose(gna.jacobian(density, parameters).data, slopes, 1e-5, 1e-6 * abs(slopes).max())
    assert shape(*values).pdf([0.9, 5.1], RANGE).data.tolist() == [0, 0]


@pytest.mark.parametrize("name", SHAPES)
def test_toys_follow_a_shape(name):
    shape, values, function = SHAPES[name]
    model = gna.unbinned((gna.Parameter("n", 2000.0), shape(*values)), [], RANGE)
    events = model.toys(50, seed=1).data.data
    events = np.sort(events[~np.isnan(events)])
    places = np.arange(1, 20) * events.size // 20
    shares = [area(function, values, x) / area(function, values) for x in events[places]]
    assert abs(places / events.size - shares).max() < 1.95 / events.size**0.5  # Kolmogorov's 0.1%


def peak(signal=60, background=400, **options):
    random = np.random.default_rng(1)
    events = np.r_[random.normal(3, 0.1, signal), stats.truncexpon(2, 1, 2).rvs(background, random)]
    s, b = gna.Parameter("s", 50.0, **options), gna.Parameter("b", 400.0, bounds=(0, None))
    mean, sigma = gna.Parameter("mean", 3.0), gna.Parameter("sigma", 0.1)
    falling = gna.Exponential(gna.Parameter("rate", 0.5))
    components = {"signal": (s, gna.Gaussian(mean, sigma)), "background": (b, falling)}
    return gna.unbinned(components, events, RANGE)


def minuit(model):
    def density(x, s, b, mean, sigma, rate):
        gauss = stats.truncnorm.pdf(x, (1 - mean) / sigma, (5 - mean) / sigma, mean, sigma)
        return s + b, s * gauss + b * stats.truncexpon.pdf(x, 4 * rate, 1, 1 / rate)

    fit = Minuit(ExtendedUnbinnedNLL(model.data.data, density), 50, 400, 3, 0.1, 0.5)
    fit.tol, fit.strategy = 1e-4, 2
    return fit.migrad().hesse()


def test_a_peak_is_fitted_and_scanned_as_by_iminuit(device):
    model = pickle.loads(pickle.dumps(peak()))
    result, theirs = model.fit(), minuit(model)
    assert result.converged and result.statistic == approx(theirs.fval, abs=1e-5)
    for name in theirs.parameters:
        assert result.values[name] == approx(theirs.values[name], abs=2e-3 * theirs.errors[name])
        assert result.errors[name] == approx(theirs.errors[name], 2e-3)
    errors, best = theirs.minos("s").merrors["s"], theirs.values["s"]
    ends = best + errors.lower, best + errors.upper
    assert tuple(gna.scan(model, "s").intervals()[0]) == approx(ends, abs=0.02)
    assert (result.ndof, result.statistic_by_sample) == (None, {"events": approx(theirs.fval)})
    with pytest.warns(RuntimeWarning, match="unbinned"):
        assert np.isnan(result.p_value)


def test_a_toy_is_the_same_alone_and_fits_like_its_own_events(device):
    model = peak()
    many, one = model.toys(20, seed=3), model.toys([7], seed=3)
    events = many.data.data[7]
    events = events[~np.isnan(events)]
    assert one.data.data[0, : events.size].tolist() == events.tolist()
    p = model.parameters
    signal, background = gna.Gaussian(p["mean"], p["sigma"]), gna.Exponential(p["rate"])
    alone = gna.unbinned({"s": (p["s"], signal), "b": (p["b"], background)}, events, RANGE).fit()
    assert many.fit().statistic[7] == approx(alone.statistic, abs=1e-5)
    assert gna.fit_toys(model, 20, seed=3).statistic[7] == approx(alone.statistic, abs=1e-5)


def test_toys_scatter_as_the_errors_say(device, tmp_path):
    n, mean = gna.Parameter("n", 100.0), gna.Parameter("mean", 3.0, sigma=0.01)
    model = gna.unbinned((n, gna.Gaussian(mean, 0.1)), [3.0], RANGE)
    for nuisances in ("centres", "parameters"):
        fits = gna.fit_toys(
            model, 2000, seed=1, nuisances=nuisances, out=tmp_path / f"{nuisances}.h5"
        )
        assert (fits.failed, fits.mean["n"], fits.std["n"]) == approx((0, 100, 10), abs=0.7)
        assert fits.pull_width["mean"] == approx(1, abs=0.05)
        assert fits.std["mean"] == approx(0.01 / 2**0.5, 0.05)


def test_asimov_data_give_the_truth_and_its_information(device):
    n, mean, sigma = (gna.Parameter(k, x) for k, x in (("n", 50.0), ("m", 3.0), ("s", 1e-3)))
    asimov = gna.unbinned((n, gna.Gaussian(mean, sigma)), [], RANGE).asimov()
    result = asimov.fit(start={"n": 40.0, "m": 3.001})
    errors = np.array([50**0.5, 1e-3 / 50**0.5, 1e-3 / 10])
    assert list(result.errors.values()) == approx(errors, 1e-3)
    assert (list(result.values.values()) - np.array([50, 3, 1e-3])) / errors == approx(0, abs=2e-3)


def counting(count, background):
    """With one shape for both, only the number of events tells them apart."""
    s, flat = gna.Parameter("s", 1.0, bounds=(0, None)), gna.Polynomial()
    return gna.unbinned({"s": (s, flat), "b": (background, flat)}, np.full(count, 2.0), RANGE)


@pytest.mark.parametrize("count", [0, 3])
def test_the_limit_on_few_events_is_that_of_counting(device, count):
    found = gna.cls(counting(count, 3.0), {"s": np.arange(0, 9.0)}, toys=10_000, seed=1)
    exact = optimize.brentq(
        lambda s: stats.poisson.cdf(count, s + 3) / stats.poisson.cdf(count, 3) - 0.05, 0, 20
    )
    # 500 toys of the null hypothesis are empty, and 25 of the limit's: 20% in CLs, 0.2 in s.
    assert found.intervals()[0].upper == approx(exact, abs=0.4)


def test_few_events_get_toys_and_many_do_not():
    assert gna.cls(counting(2, 2.0), {"s": [0, 4, 8]}).toys.any()
    assert not gna.cls(counting(400, 400.0), {"s": [0, 30, 60]}).toys.any()


def test_feldman_and_cousins_table_is_reproduced(device):
    found = gna.feldman_cousins(counting(6, 3.0), {"s": [0, 0.6, 4, 8, 9.1]}, toys=4000, seed=1)
    assert found.accepted().tolist() == [False, True, True, True, False]  # table IV: 0.15 to 8.47


def test_the_asymptotic_limit_is_that_of_fine_bins(device):
    s, b, rate = gna.Parameter("s", 5.0), gna.Parameter("b", 400.0), gna.Parameter("rate", 0.5)
    events = peak(signal=0).data.data
    shapes = gna.Gaussian(3.0, 0.1), gna.Exponential(rate)
    model = gna.unbinned({"s": (s, shapes[0]), "b": (b, shapes[1])}, events, RANGE)
    axis = gna.Axis("x", edges=np.linspace(*RANGE, 8001))
    x = gna.constant(axis.centres, axis)
    mean = s * gna.constant(stats.norm.pdf(axis.centres, 3, 0.1) / 2000, axis)
    mean = mean + b * gna.normalize(gna.exp(-rate * x))
    data = gna.variable(np.histogram(events, axis.edges)[0], axis)
    binned = gna.Model(mean, data, gna.poisson(mean, data), [s, b, rate])
    ours, fine = (gna.cls(each, {"s": np.arange(0, 40, 4)}, toys=0) for each in (model, binned))
    assert_allclose(ours.cls, fine.cls, atol=1e-3)
    assert_allclose(ours.expected, fine.expected, atol=1e-4)


def test_it_joins_a_binned_model_and_takes_its_parameters(device):
    own, rate = gna.Parameter("own", 10.0), gna.Parameter("rate", 20.0)
    events = gna.unbinned((own, gna.Polynomial()), np.full(30, 2.0), RANGE)
    data = gna.variable(50.0)
    control = gna.Model(3 * rate, data, gna.poisson(3 * rate, data), [rate], name="control")
    joint = control + events.replace({"own": rate})
    result = joint.fit()
    assert (result.values["rate"], result.errors["rate"]) == approx((20, 80**0.5 / 4), 1e-3)
    assert list(result.statistic_by_sample) == ["control", "events"]
    toys = joint.toys(4000, seed=1)
    counts = np.isfinite(toys.data["events"].data).sum(1)
    assert_allclose(toys.fit().values["rate"], (counts + toys.data["control"].data) / 4, 1e-3)
    assert abs(np.corrcoef(counts, toys.data["control"].data)[0, 1]) < 0.05
    assert joint.asimov().fit().errors["rate"] == approx(80**0.5 / 4, 1e-3)


def test_a_density_that_its_integral_cannot_resolve_is_refused():
    width, n = gna.Parameter("width", 0.5, bounds=(1e-5, 1)), gna.Parameter("n", 100.0)

    def lorentzian(x):
        return 1 / (1 + ((x - 3.01) / width) ** 2)

    events = 3.01 + 2e-3 * np.tan(np.linspace(-1.5, 1.5, 100))
    with pytest.raises(gna.WiringError, match="too narrow .* at the best fit.*peak="):
        gna.unbinned((n, lorentzian), events, RANGE).fit()
    result = gna.unbinned((n, gna.Density(lorentzian, peak=3.01, width=width)), events, RANGE).fit()
    assert result.values["width"] == approx(stats.cauchy.fit(events, floc=3.01)[1], 0.01)


N = gna.Parameter("n", 5.0)
MISTAKES = {
    "2 of the 3 events are not within": lambda: gna.unbinned(
        (N, gna.Polynomial()), [2, 7, np.nan], RANGE
    ),
    "two finite numbers": lambda: gna.unbinned((N, gna.Polynomial()), [2], (0, np.inf)),
    "must be a pair": lambda: gna.unbinned(gna.Gaussian(2, 1), [2], RANGE),
    "a function of x": lambda: gna.unbinned((N, 3.0), [2], RANGE),
    "flat list": lambda: gna.unbinned((N, gna.Polynomial()), [[2]], RANGE),
    "sigma of a shape must be positive": lambda: gna.Gaussian(0, -1),
    "must be one number": lambda: gna.Gaussian([0, 1], 1),
    "integral of the Gaussian": lambda: gna.unbinned((N, gna.Gaussian(90, 1)), [2], RANGE),
    "no pseudo-data": lambda: gna.unbinned((N, gna.Chebyshev([2])), [4], RANGE).toys(1, seed=1),
    "lists of events": lambda: counting(1, 1.0).toys(1, seed=1, data="gaussian"),
    "says nothing about the goodness": lambda: gna.goodness_of_fit(counting(1, 1.0), 10, seed=1),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_named(words):
    with pytest.raises(gna.Error, match=words):
        MISTAKES[words]()
