"""Holding a fit to the same formula in NumPy."""

import numpy as np
import pytest

import gna
from gna.fitting.fitter import Fitter


def plan_of(statistic, free):
    return gna._core.Minimiser(statistic._raw, [p._parameter for p in free]).explain()


def flops(statistic, parameters):
    return Fitter(statistic, parameters).minimiser.flops()


def slopes(function, x):
    """By complex steps, which are right to rounding."""
    return np.array([function(x + 1e-30j * e).imag / 1e-30 for e in np.eye(len(x))])


def hessian(function, x):
    """The gradient, and its central differences."""
    sizes = 1e-6 * np.maximum(np.abs(x), 0.01)
    rows = [
        (slopes(function, x + h * e) - slopes(function, x - h * e)) / (2 * h)
        for h, e in zip(sizes, np.eye(len(x)), strict=True)
    ]
    return slopes(function, x), np.array(rows)


def assert_exact(result, function):
    """At a minimum of the same formula in NumPy, with its covariance."""
    x = np.hstack(list(result.values.values()))
    gradient, matrix = hessian(function, x)
    assert result.statistic == pytest.approx(function(x).real, abs=1e-6)
    assert gradient @ np.linalg.solve(matrix, gradient) < 1e-5
    expected = 2 * np.linalg.inv(matrix)
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    np.testing.assert_allclose(result.covariance / scale, expected / scale, atol=1e-5)
