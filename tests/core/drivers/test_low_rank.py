"""Fits of many constrained parameters to few bins: a diagonal curvature, but for a low rank."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.optimize import minimize

import gna

BINS, SHIFTS = 7, 90

pytestmark = pytest.mark.usefixtures("device")


def is_low_rank(result):
    return "#row of J" in result._minimiser.explain(1)


def linear(sigma=1.0, **options):
    """With two parameters that have no constraint. J and the prior's curvature come too."""
    rng = np.random.default_rng(1)
    slopes, lines = rng.normal(size=(BINS, SHIFTS)), rng.normal(size=(BINS, 2))
    shift = gna.Parameter("shift", np.zeros(SHIFTS), sigma=sigma, axes="source", **options)
    line = gna.Parameter("line", [0.0, 0.0], axes="term")
    mean = (gna.constant(slopes, ["bin", "source"]) * shift).sum("source")
    mean = mean + (gna.constant(lines, ["bin", "term"]) * line).sum("term")
    data = gna.variable(30 * rng.normal(size=BINS), "bin")
    model = gna.Model(mean, data, gna.chi2(mean, data, 0.25) + gna.pulls(shift), [shift, line])
    return model, np.hstack([slopes, lines]), np.append(np.ones(SHIFTS) / sigma**2, [0, 0])


def flat(named):
    return np.concatenate([np.ravel(x) for x in named.values()])


@pytest.mark.parametrize("sigma", [1.0, np.geomspace(1e-4, 1e3, SHIFTS)], ids=["alike", "graded"])
def test_a_linear_model_has_the_closed_form(sigma):
    model, slopes, prior = linear(sigma)
    covariance = np.linalg.inv(4 * slopes.T @ slopes + np.diag(prior))
    errors = np.sqrt(covariance.diagonal())
    result = model.fit()
    assert result.converged and is_low_rank(result)
    best = covariance @ (4 * slopes.T @ model.data.data)
    assert_allclose((flat(result.values) - best) / errors, 0, atol=1e-6)
    toys = gna.fit_toys(model, 40, seed=1, progress=False)
    assert_allclose(flat({name: x[17] for name, x in toys.errors.items()}), errors, rtol=1e-5)


def test_held_elements_and_bounds_are_respected():
    model, slopes, prior = linear(bounds=(-0.4, 0.5))
    data, bounds = model.data.data, [(-0.4, 0.5)] * SHIFTS + [(None, None), (1.0, 1.0)]
    bounds[3] = (0.1, 0.1)

    def cost(x):
        residuals = slopes @ x - data
        return 4 * residuals @ residuals + x @ (prior * x), 8 * residuals @ slopes + 2 * prior * x

    options = {"ftol": 1e-15, "gtol": 1e-9, "maxiter": 10**5, "maxfun": 10**5}
    expected = minimize(cost, np.zeros(SHIFTS + 2), jac=True, bounds=bounds, options=options)
    result = model.fit(fix={"shift[3]": 0.1, "line[1]": 1.0})
    assert result.converged and len(result.at_bound) > 10
    assert result.statistic == approx(expected.fun, abs=1e-5)


def test_a_term_that_is_subtracted_has_a_negative_weight():
    model, slopes, prior = linear()
    shift, data = model.parameters["shift"], model.data.data
    slopes, prior = slopes[:, :SHIFTS], prior[:SHIFTS]
    reward = gna.chi2(shift.sum(), 1.0, 1.0)
    result = gna.fit(model.statistic - 0.002 * reward, [shift])
    curvature = 4 * slopes.T @ slopes + np.diag(prior) - 0.002
    assert is_low_rank(result)
    best = np.linalg.solve(curvature, 4 * slopes.T @ data - 0.002)
    assert_allclose(result.values["shift"], best, atol=1e-6)


def through_cells(rng, theta):
    """Cells of several bins share some factors, and some cells fall outside all bins."""
    bins = gna.Axis("bin", BINS)
    index = gna.constant(rng.integers(-1, SHIFTS, (40, 3)).astype(float), ["cell", "factor"])
    cells = gna.product(1 + 0.1 * gna.tanh(gna.take(theta, "source", index)), "factor")
    places = gna.constant(np.arange(40.0) % (BINS + 1) - 1, "cell")
    return gna.histogram({bins: places}, 20 * cells, over="cell")


def through_own_elements(rng, theta):
    places = gna.constant(rng.integers(0, BINS, SHIFTS).astype(float), "source")
    return gna.histogram({gna.Axis("bin", BINS): places}, 9 * gna.exp(theta / 4), over="source")


def through_slices(rng, theta):
    first, rest = theta[:BINS].rename({"source": "bin"}), theta[BINS:]
    weights = gna.constant(rng.uniform(0, 0.02, (BINS, SHIFTS - BINS)), ["bin", "source"])
    level = 100 * gna.exp(0.05 * first + (weights * rest).sum("source")) * (1 + 0.01 * theta[0])
    return gna.concatenate([level[:2], gna.cumulative_sum(level, "bin")[2:]], "bin")


def through_a_matrix(rng, theta):
    shifts = gna.constant(rng.uniform(0, 0.02, (BINS, 2, SHIFTS)), ["bin", "side", "source"])
    return (50 * gna.exp((shifts * gna.sin(theta)).sum("source"))).sum("side")


def through(name, operation):
    """An operation on twice as many cells as there are bins, which are then added in pairs."""

    def wire(rng, theta):
        weights = gna.constant(rng.normal(0, 0.02, (2 * BINS, SHIFTS)), ["t", "source"])
        level = gna.constant(rng.uniform(1, 2, 2 * BINS), "t")
        cells = operation(level + (weights * theta).sum("source"))
        pairs = gna.constant(np.arange(2.0 * BINS) // 2, "t")
        return 30 * gna.histogram({gna.Axis("bin", BINS): pairs}, cells, over="t")

    return pytest.param(wire, id=name)


KNOTS = gna.constant(np.linspace(0, 3, 2 * BINS), "t")
OPERATIONS = {
    "normalize": lambda x: 20 * gna.normalize(x, "t"),
    "reversed": lambda x: x[::-1] * x,
    "repeated": lambda x: x[[0, 0, 0, *range(3, 2 * BINS)]] + x[5],
    "where": lambda x: gna.where(KNOTS > 1, gna.sqrt(x), x**2),
    "max": lambda x: x + x.max(),
    "convolve": lambda x: gna.convolve(x, [0.2, 0.5, 0.3], "t", mode="same"),
    "fft": lambda x: abs(gna.fft(x + 1j * x**2, "t")) / 5 + x,
    "complex": lambda x: (gna.exp(1j * x) * x).real + 3,
    "interpolate at": lambda x: gna.interpolate(x, [-9, 9], [-5.0, 9.0], "knot"),
    "interpolate heights": lambda x: gna.interpolate(
        0.9 * KNOTS, KNOTS.rename({"t": "k"}), x.rename({"t": "k"}), "k"
    ),
    "solve": lambda x: gna.solve(gna.diag(x) + 0.1, 3 * x**2, "t"),
    "outer": lambda x: (x * x.rename({"t": "u"}) * KNOTS.rename({"t": "u"})).mean("u"),
    "stack": lambda x: gna.stack([x, x**2, x[3]], "power").transpose("t").sum("power") / 3,
    "root": lambda x: gna.find_root(lambda y: y**3 + y - 4 * x, 0 * KNOTS + 1),
    "iterate": lambda x: gna.iterate(lambda y, u: y / 2 + u, 1.0, "t", x)[1],
    "call": lambda x: gna.call(np.sqrt, x, elementwise=True, derivatives=[lambda y: 0.5 / y**0.5]),
    "differenced": lambda x: gna.call(np.cumsum, x) / 5,
}
WIRINGS = [through_cells, through_own_elements, through_slices, through_a_matrix]


@pytest.mark.filterwarnings("ignore:.*numerical")
@pytest.mark.parametrize("wire", WIRINGS + [through(*x) for x in OPERATIONS.items()])
def test_the_jacobian_of_one_sweep_back_is_that_of_differences(wire):
    rng = np.random.default_rng(2)
    theta = gna.Parameter("theta", np.zeros(SHIFTS), sigma=1.0, axes="source")
    mean = wire(rng, theta)
    data = gna.variable(mean.data, "bin")
    model = gna.Model(mean, data, gna.chi2(mean, data, 4.0) + gna.pulls(theta), [theta])
    toys = gna.fit_toys(model, 20, seed=1, nuisances="none", progress=False)
    assert is_low_rank(model.fit()) and toys.failed == 0

    def at(x):
        theta.value = x
        return mean.data

    seen, best = model.toys([5], seed=1, nuisances="none").data.data[0], toys.values["theta"][5]
    slopes = np.transpose([at(best + h) - at(best - h) for h in 1e-5 * np.eye(SHIFTS)]) / 2e-5
    assert_allclose((at(best) - seen) @ slopes / 4 + best, 0, atol=1e-3)
    covariance = np.linalg.inv(slopes.T @ slopes / 4 + np.eye(SHIFTS))
    assert_allclose(toys.errors["theta"][5], np.sqrt(covariance.diagonal()), rtol=1e-3)


def test_single_parameters_in_any_order_give_the_same_fit():
    rng = np.random.default_rng(3)
    slopes, data = rng.normal(size=(SHIFTS, BINS)), 10 * rng.normal(size=BINS)
    shifts = [gna.Parameter(f"s{k}", 0.0, sigma=1.0) for k in range(SHIFTS)]
    mean = sum(p * gna.constant(row, "bin") for p, row in zip(shifts, slopes, strict=True))
    statistic = gna.chi2(mean, data, 1.0) + gna.pulls(shifts)
    result = gna.fit(statistic, [shifts[k] for k in rng.permutation(SHIFTS)])
    best = np.linalg.solve(slopes @ slopes.T + np.eye(SHIFTS), slopes @ data)
    assert is_low_rank(result) and result.evaluations < 8
    assert_allclose([result.values[p.name] for p in shifts], best, atol=1e-7)


def test_a_saddle_that_a_pull_holds_is_left():
    theta = gna.Parameter("theta", np.zeros(SHIFTS), sigma=1.0, axes="source")
    result = gna.fit(gna.chi2((theta**2).sum(), 9.0, 1.0) + gna.pulls(theta), [theta])
    assert result.converged and result.statistic == approx(8.75, abs=1e-5)


def test_a_batch_of_different_predictions_is_fitted_as_each_by_itself():
    theta = gna.Parameter("theta", np.zeros(SHIFTS), sigma=1.0, axes="source")
    shape, scale = through_cells(np.random.default_rng(4), theta), gna.variable(1.0)
    statistic = gna.poisson(scale * shape, 1.2 * shape.data) + gna.pulls(theta)
    scales = [0.8, 1.0, 1.5]
    batch = gna.fit(gna.substitute(statistic, {scale: gna.constant(scales, "run")}), [theta])
    assert is_low_rank(batch)
    for k, scale.value in enumerate(scales):
        assert batch.statistic[k] == approx(gna.fit(statistic, [theta]).statistic, abs=1e-5)
