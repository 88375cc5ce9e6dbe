"""Toys scatter as the statistic assumes, so that fits of a line have its least-squares errors."""

import warnings

import numpy as np
import pytest
from inference_models import X, Y
from pytest import approx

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


def test_what_toys_cannot_follow_is_warned_of():
    a, b, mean, data = line()
    by_hand = gna.Model(mean, data, ((mean - data) ** 2).sum(), [a, b])
    with pytest.warns(RuntimeWarning, match="are Poisson counts"):
        by_hand.toys(2, seed=1)
    with pytest.warns(RuntimeWarning, match="root of their mean"):
        by_hand.toys(2, seed=1, data="gaussian")
    penalized = gna.Model(mean, data, gna.poisson(mean, data) + (b - 1) ** 2, [a, b])
    with pytest.warns(RuntimeWarning, match='term in "b" that is the same in every toy'):
        penalized.toys(2, seed=1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        by_hand.toys(2, seed=1, data="gaussian", sigma=1.0)
        penalized.toys(2, seed=1, nuisances="none")
