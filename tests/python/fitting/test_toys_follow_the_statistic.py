"""Toys scatter as the statistic assumes, so that fits of a line have its least-squares errors."""

import numpy as np
import pytest
from inference_models import X, Y
from pytest import approx
from scipy import stats

import gna

DESIGN = np.stack([np.ones(8), X], 1)
TOYS = 10_000
NEAR = 4 / np.sqrt(2 * TOYS)


def line(axis="x", scale=1.0):
    a, b = gna.Parameter("a", 2 * scale), gna.Parameter("b", scale)
    return a, b, a + b * gna.constant(X, axis), gna.variable(Y, axis)


def assert_scatter(model, covariance, **options):
    fits = gna.fit_toys(model, TOYS, seed=1, **options)
    errors = np.sqrt(np.diag(np.linalg.inv(DESIGN.T @ np.linalg.solve(covariance, DESIGN))))
    assert fits.failed == 0
    assert [fits.std["a"], fits.std["b"]] == approx(errors, rel=NEAR)
    assert [fits.pull_width["a"], fits.pull_width["b"]] == approx([1, 1], rel=NEAR)
    return fits


def test_errors_that_are_relative_to_the_data(device):
    a, b, mean, data = line()
    model = gna.Model(mean, data, gna.chi2(mean, data, variance=(0.01 * data) ** 2), [a, b])
    assert_scatter(model, np.diag((0.01 * (2 + X)) ** 2))


@pytest.mark.parametrize(
    "variance", [lambda n: n * 1, lambda n: gna.maximum(n, 1.0), lambda n: n + 1]
)
def test_a_variance_of_counts_from_the_data_gives_counts(variance):
    a, b, mean, data = line(scale=0.5)
    data.value = np.arange(1.0, 9)
    toys = gna.Model(mean, data, gna.chi2(mean, data, variance(data)), [a, b]).toys(5, seed=1)
    assert np.all(toys.data.data % 1 == 0)


def test_drawing_the_parameters_keeps_the_rest_of_a_covariance(device):
    a, b, mean, data = line()
    bend = gna.Parameter("bend", 0.0, sigma=0.5)
    mean = mean + bend * gna.constant(X**2, "x")
    statistic = gna.chi2(mean, data, variance=0.1, covariance=gna.covariance(mean, [bend]) + 0.7)
    model = gna.Model(mean, data, statistic, [a, b, bend], free=[a, b])
    whole = 0.1 * np.eye(8) + 0.25 * np.outer(X**2, X**2) + 0.7
    assert_scatter(model, whole, nuisances="parameters")


def test_drawn_parameters_are_conditional_on_a_fixed_element(device):
    a, b, mean, data = line()
    pair = gna.Parameter(
        "pair", 0.0, axes=gna.Axis("k", 2), sigma=0.5, correlation=[[1, 0.8], [0.8, 1]]
    )
    mean = mean + pair.sum() * gna.constant(X**2, "x")
    statistic = gna.chi2(mean, data, variance=1.0) + gna.pulls(pair)
    model = gna.Model(mean, data, statistic, [a, b, pair], fix={"pair[0]": 1.0})
    whole = np.eye(8) + 0.09 * np.outer(X**2, X**2)
    fits = assert_scatter(model, whole, nuisances="parameters")
    assert fits.truth["pair"].mean(0) == approx([1, 0.8], abs=0.015)


def test_a_finite_simulation_scatters_too(device):
    a, b, mean, data = line(scale=1e4)
    model = gna.Model(mean, data, gna.barlow_beeston(mean, data, 3e4), [a, b])
    assert_scatter(model, np.diag(1e4 * (2 + X) + 3e4))


def test_a_model_may_have_an_axis_named_toy(device):
    a, b, mean, data = line("toy")
    assert_scatter(gna.Model(mean, data, gna.chi2(mean, data, variance=1.0), [a, b]), np.eye(8))


@pytest.mark.parametrize("data", [None, "gaussian"])
@pytest.mark.parametrize("shared", [0, 0.7])
def test_a_statistic_by_hand_gives_the_errors_of_its_curvature(data, shared):
    a, b, mean, seen = line()
    whole = 0.1 * np.eye(8) + shared
    weights, r = gna.constant(np.linalg.inv(whole), ["x", "x'"]), mean - seen
    model = gna.Model(mean, seen, (r * gna.matvec(weights, r, "x")).sum(), [a, b])
    with pytest.warns(RuntimeWarning, match="curvature"):
        assert_scatter(model, whole, data=data)


def test_a_likelihood_by_hand_gives_counts():
    a, b, mean, seen = line()
    model = gna.Model(mean, seen, 2 * mean.sum() - 2 * (seen * gna.log(mean)).sum(), [a, b])
    plain = gna.Model(mean, seen, gna.poisson(mean, seen), [a, b])
    assert np.array_equal(model.toys(5, seed=1).data.data, plain.toys(5, seed=1).data.data)


@pytest.mark.parametrize(
    "penalized",
    [
        lambda fit, a, b: fit + (b - 2) ** 2,
        lambda fit, a, b: 0.5 * (fit + (b - 2) ** 2),
        lambda fit, a, b: fit - 2 * gna.log(a * b),
        lambda fit, a, b: fit + gna.poisson(a * 3, b),
        lambda fit, a, b: gna.substitute(fit + (b - 2) ** 2, {b: b + 0}),
    ],
)
def test_a_penalty_is_refused_unless_only_the_data_are_thrown(penalized):
    a, b, mean, data = line()
    model = gna.Model(mean, data, penalized(gna.poisson(mean, data), a, b), [a, b])
    for throw in (
        lambda: model.toys(2, seed=1),
        lambda: gna.fit_toys(model, 2, seed=1, nuisances="parameters"),
        lambda: gna.cls(model, {"b": [1, 2]}, toys=0),
        model.asimov,
    ):
        with pytest.raises(gna.WiringError, match='penalty on "[ab]"'):
            throw()
    assert model.toys(2, seed=1, nuisances="none").data.shape == (2, 8)
    assert model.asimov(nuisances="none").data.data == approx(2 + X)


def test_a_penalty_that_needs_no_moving_is_let_be():
    a, b, mean, data = line()
    statistic = gna.poisson(mean, data) + (b - 1) ** 2
    assert gna.Model(mean, data, statistic, [a, b]).asimov().statistic.value == approx(0)
    assert gna.Model(mean, data, statistic, [a, b], fix={"b": 2}).toys(2, seed=1).data.size == 16


def on_and_off(constraint):
    """A signal of 50 over a background of 400 b, where b is known to 10%."""
    signal, b = gna.Parameter("signal", 50.0), gna.Parameter("b", 1.0, bounds=(0, None))
    mean, data = signal + 400 * b, gna.variable(450.0)
    return gna.Model(mean, data, gna.poisson(mean, data) + constraint(b), [signal, b])


CONSTRAINTS = {
    "poisson pull": lambda b: gna.poisson_pull(b, 100),
    "count": lambda b: gna.poisson(100 * b, gna.variable(100.0)),
    "count that is its own scale": lambda b: gna.poisson((n := gna.constant(100.0)) * b, n),
    "counts in bins": lambda b: gna.chi2(b * gna.constant([60.0, 40], "k"), [60, 40], "profiled"),
    "gaussian": lambda b: gna.chi2(b, 1.0, 0.01),
    "gaussian, swapped": lambda b: gna.chi2(gna.constant(1.0), b, 0.01),
    "repeated": lambda b: gna.chi2(b, gna.constant([1.0] * 4, "run"), 0.04, over="run"),
    "summed later": lambda b: gna.chi2(b * gna.constant([1.0] * 4, "k"), 1.0, 0.04).sum(),
    "in a copy": lambda b: gna.substitute(
        gna.chi2(x := gna.Parameter("x", 0.0), 1.0, 0.01), {x: b}
    ),
}


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_toys_and_asimov_data_move_every_constraint(device, name):
    model = on_and_off(CONSTRAINTS[name])
    fits = gna.fit_toys(model, TOYS, seed=1)
    assert fits.failed == 0
    assert fits.std["signal"] == approx((450 + 40**2) ** 0.5, rel=NEAR)
    assert gna.fit_toys(model, TOYS, seed=1, nuisances="none").std["signal"] == approx(
        450**0.5, rel=NEAR
    )
    with model.parameters.temporarily({"b": 1.3}):
        asimov = model.asimov()
    assert asimov.fit().values == approx({"signal": 50, "b": 1.3}, rel=1e-3)


def test_a_poisson_constraint_is_a_count(device):
    x = gna.Parameter("x", [1.0, 0.5], axes="k")
    pull, events, data = gna.poisson_pull(x, [4, 3]), np.array([4, 3]), gna.variable([1.0, 1], "k")
    model = gna.Model(x, data, gna.chi2(x, data, 1.0) + pull, [x])
    counts = model.toys(TOYS, seed=1).centres["x"].data * events
    assert counts == approx(np.round(counts))
    assert [*counts.mean(0), *counts.var(0)] == approx([4, 1.5] * 2, rel=0.06)
    drawn = model.toys(TOYS, seed=1, nuisances="parameters").truth["x"].data * events
    for column, seen in zip(drawn.T, (4, 1.5), strict=True):
        assert stats.kstest(column, stats.gamma(seen + 1).cdf).pvalue > 0.001
    x.value = [2, 1]
    assert pull.value == approx(2 * (4 + 1.5) * (1 - np.log(2)))
