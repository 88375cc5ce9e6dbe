"""Fits whose parameters, statistics or condition numbers are far from 1."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import gna

FORMS = {
    "chi2": lambda mu, y: gna.chi2(mu, y, 1.0),
    "squares": lambda mu, y: ((mu - y) ** 2).sum("i"),
    "products": lambda mu, y: ((mu - y) * (y - mu) * -1).sum("i"),
}


def exactly(design, y):
    """The least-squares solution, its chi-square and its covariance, in rational numbers."""
    rational = np.vectorize(Fraction, otypes=[object])
    design, y, n = rational(design), rational(y), design.shape[1]
    rows = np.hstack([design.T @ design, rational(np.eye(n))])
    for k in range(n):
        rows[k] /= rows[k, k]
        for other in set(range(n)) - {k}:
            rows[other] -= rows[other, k] * rows[k]
    best = rows[:, n:] @ (design.T @ y)
    return best.astype(float), float(((design @ best - y) ** 2).sum()), rows[:, n:].astype(float)


def polynomial(t, degree, seed=1, **knowledge):
    u = (t - t.mean()) / t.std()
    y = 100 + np.polyval(np.ones(degree + 1), u) + np.random.default_rng(seed).normal(size=t.size)
    c = [gna.Parameter(f"c{k}", 0.0, **knowledge) for k in range(degree + 1)]
    design = t[:, None] ** np.arange(degree + 1)
    return c, sum(p * gna.constant(x, "i") for p, x in zip(c, design.T, strict=True)), design, y


YEARS, UNIX = np.linspace(2000, 2025, 40), 1.7e9 + np.linspace(0, 1, 40)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("bounds", [None, (-1e30, 1e30)])
@pytest.mark.parametrize(
    ("t", "degree"),
    [
        (YEARS, 2),
        (YEARS, 3),
        (YEARS, 4),
        (UNIX, 1),
        (1.7e9 + (UNIX - 1.7e9) / 50, 1),
        (1.7e9 + 1e5 * YEARS, 2),
    ],
)
def test_an_ill_conditioned_polynomial_is_solved_with_its_errors(device, form, bounds, t, degree):
    c, mu, design, y = polynomial(t, degree, bounds=bounds)
    result = gna.fit(FORMS[form](mu, y), c)
    best, least, covariance = exactly(design, y)
    errors = np.sqrt(np.diag(covariance))
    assert result.converged and result.statistic == pytest.approx(least, abs=1e-3)
    assert_allclose((list(result.values.values()) - best) / errors, 0, atol=0.01)
    assert_allclose((result.covariance - covariance) / np.outer(errors, errors), 0, atol=1e-3)


def test_ill_conditioned_toys_are_solved_with_their_errors(device):
    c, mu, design, y = polynomial(YEARS, 3)
    data = gna.variable(y, "i")
    model = gna.Model(mu, data, gna.chi2(mu, data, 1.0), c)
    best, _, covariance = exactly(design, y)
    with model.parameters.temporarily({p.name: x for p, x in zip(c, best, strict=True)}):
        toys = model.toys(100, seed=1)
        summary = gna.fit_toys(model, 400, seed=1, progress=False)
    result = toys.fit()
    assert result.converged.all()
    assert result.statistic[7] == pytest.approx(exactly(design, toys.data.data[7])[1], abs=1e-5)
    assert_allclose(result.errors["c3"], covariance[3, 3] ** 0.5, 1e-5)
    assert summary.pull_width["c3"] == pytest.approx(1, abs=0.12)


def test_an_ill_conditioned_fit_stops_at_a_bound_and_holds_it_for_the_errors(device):
    c, mu, design, y = polynomial(YEARS, 3)
    limit = exactly(design, y)[0][3] / 2
    c[3] = gna.Parameter("c3", 0.0, bounds=(-1, limit))
    mu = sum(p * gna.constant(x, "i") for p, x in zip(c, design.T, strict=True))
    result = gna.fit(gna.chi2(mu, y, 1.0), c)
    _, least, covariance = exactly(design[:, :3], y - limit * design[:, 3])
    assert (result.converged, result.at_bound) == (True, ["c3"])
    assert result.statistic == pytest.approx(least, abs=1e-4)
    assert_allclose(list(result.errors.values())[:3], np.sqrt(np.diag(covariance)), 1e-4)


def test_a_time_of_arrival_in_unix_time_is_found(device):
    t0, height = gna.Parameter("t0", 1.7e9 + 0.4), gna.Parameter("height", 80.0)
    mu = height * gna.exp(-0.5 * ((gna.constant(UNIX, "i") - t0) / 0.1) ** 2)
    seen = 100 * np.exp(-0.5 * ((UNIX - (1.7e9 + 0.5)) / 0.1) ** 2) + np.sin(np.arange(40))
    result = gna.fit(gna.chi2(mu, seen, 1.0), [t0, height])
    curve = lambda t, t0, a: a * np.exp(-0.5 * ((t - t0) / 0.1) ** 2)  # noqa: E731
    best = optimize.curve_fit(curve, UNIX - 1.7e9, seen, [0.5, 100])[0]
    assert result.converged and result.values["t0"] - 1.7e9 == pytest.approx(best[0], abs=1e-6)


@pytest.mark.parametrize("size", [1e-40, 1e-12, 1e-4, 1e12, 1e30])
@pytest.mark.parametrize("weighted", [True, False])
def test_a_power_law_of_any_size_is_fitted_from_an_amplitude_of_one(device, size, weighted):
    energy = np.geomspace(0.3, 30, 12)
    flux = 3 * energy**-2.3 * (1 + 0.05 * np.random.default_rng(2).normal(size=12))
    sigma = 0.05 * flux if weighted else None
    best = optimize.curve_fit(lambda e, a, g: a * e**-g, energy, flux, [3, 2], sigma, xtol=1e-14)[0]
    amplitude, index = gna.Parameter("amplitude", 1.0), gna.Parameter("index", 2.0)
    mu = amplitude * gna.constant(energy, "i") ** -index
    variance = (size * sigma) ** 2 if weighted else 1.0
    result = gna.fit(gna.chi2(mu, size * flux, variance), [amplitude, index])
    assert result.converged
    assert_allclose([result.values["amplitude"] / size, result.values["index"]], best, 1e-4)


@pytest.mark.parametrize(
    "function", [lambda x: x**4, lambda x: 1 - gna.cos(x), lambda x: (gna.exp(x) - 1) ** 2]
)
def test_a_minimum_of_zero_at_zero_is_reached(device, function):
    x = gna.Parameter("x", 0.7)
    result = gna.fit(function(x), [x])
    assert result.converged and abs(result.values["x"]) < 1e-5 and result.evaluations < 200


@pytest.mark.parametrize("start", [0.7, -2.1, 10.0])
def test_a_kink_of_zero_at_zero_is_reached(device, start):
    # Rounding decides how soon a step lands on the kink, so the evaluations differ between builds.
    x = gna.Parameter("x", start)
    result = gna.fit(abs(x), [x])
    assert result.converged and abs(result.values["x"]) < 1e-12


def test_errors_hold_a_neighbour_that_presses_on_its_bound(device):
    x = np.linspace(0, 1, 20)
    signal, floor = gna.Parameter("signal", 1.0, bounds=(0, None)), gna.Parameter("floor", 100.0)
    mu, data = signal * gna.constant(np.exp(-0.3 * x), "i") + floor, gna.variable(100 + 20 * x, "i")
    model = gna.Model(mu, data, gna.poisson(mu, data), [signal, floor])
    result = model.fit()
    assert result.at_bound == ["signal"]
    assert result.errors["floor"] == pytest.approx(np.sqrt(110 / 20), 1e-4)
    rough = model._fitter().run([1.0, 100.0], [False, False], errors=True).errors[0]
    assert_allclose(rough, list(result.errors.values()), 0.02)


@pytest.mark.parametrize("statistic", [gna.poisson, gna.chi2])
def test_counts_far_under_one_are_fitted(device, statistic):
    t = np.linspace(0, 3, 40)
    height, rate = gna.Parameter("height", 80.0), gna.Parameter("rate", 1.0)
    mu = 1e-9 * height * gna.exp(-rate * gna.constant(t, "i"))
    result = gna.fit(statistic(mu, 1e-7 * np.exp(-1.3 * t)), [height, rate])
    assert result.converged and result.values == pytest.approx({"height": 100, "rate": 1.3})
