"""Many single numbers share their forward sweeps, which must not show in the results."""

import numpy as np
import pytest

import gna

BINS = 90


@pytest.fixture
def linear():
    """A linear model with an array among 70 numbers, and its design matrix in their order."""
    rng = np.random.default_rng(5)
    design = rng.normal(size=(BINS, 73))
    sigmas = rng.uniform(0.5, 2, 73)
    numbers = [gna.Parameter(f"p{k}", 0.0, sigma=sigmas[k]) for k in range(3, 73)]
    array = gna.Parameter("array", np.zeros(3), sigma=sigmas[:3], axes="i")
    prediction = (gna.constant(design[:, :3], ["bin", "i"]) * array).sum("i")
    for k, number in enumerate(numbers, 3):
        prediction = prediction + number * gna.constant(design[:, k], "bin")
    order = [3, 4, 0, 1, 2, *range(5, 73)]
    return prediction, [*numbers[:2], array, *numbers[2:]], design[:, order], sigmas[order]


def test_the_jacobian_and_covariance_keep_their_columns(linear):
    prediction, parameters, design, sigmas = linear
    np.testing.assert_allclose(gna.jacobian(prediction, parameters).data, design, atol=1e-13)
    parameters[10].fixed = True
    scaled = np.delete(design * sigmas, 12, axis=1)
    covariance = gna.covariance(prediction, parameters).data
    np.testing.assert_allclose(covariance, scaled @ scaled.T, atol=1e-11)


def test_a_fit_matches_the_normal_equations(linear):
    prediction, parameters, design, sigmas = linear
    data = np.random.default_rng(6).normal(size=BINS)
    result = gna.fit(gna.chi2(prediction, data, 1.0) + gna.pulls(parameters), parameters)
    expected = np.linalg.inv(design.T @ design + np.diag(sigmas**-2))
    values = np.hstack(list(result.values.values()))
    np.testing.assert_allclose(values, expected @ design.T @ data, atol=1e-9)
    np.testing.assert_allclose(result.covariance, expected, atol=1e-10)
