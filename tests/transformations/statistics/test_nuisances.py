"""A finite simulation's uncertainty, and constraints that are not Gaussian."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special

import gna


def profiled(mu, n, v):
    def term(m):
        return 2 * (m - n + special.xlogy(n, n) - special.xlogy(n, m)) + (m - mu) ** 2 / v

    def slope(m):
        return 1 - n / m + (m - mu) / v

    return term(
        0.0 if slope(1e-100) > 0 else optimize.brentq(slope, 1e-100, mu + n + 1, xtol=1e-15)
    )


def per_bin(mu, n, v):
    return gna.barlow_beeston(*(gna.constant(x, "bin") for x in (mu, n, v)), over=[])


def test_barlow_beeston_is_the_minimum_over_each_bins_factor(device):
    grid = np.meshgrid([0.01, 2, 300], [0, 0.5, 3, 280], [1e-4, 2, 50, 1e6])
    mu, n, v = (x.ravel() for x in grid)
    np.testing.assert_allclose(per_bin(mu, n, v).data, list(map(profiled, mu, n, v)), 1e-9, 1e-11)


@pytest.mark.parametrize("variance", [0, 1e-300, 1e-14])
def test_barlow_beeston_without_a_variance_is_poisson(device, variance):
    mu, n = gna.variable([0.5, 4, 8, 27.5], "bin"), [0, 3, 10, 25]
    statistic, plain = gna.barlow_beeston(mu, n, variance), gna.poisson(mu, n)
    assert statistic.value == approx(plain.value, rel=1e-12)
    assert gna.gradient(statistic, mu).data == approx(gna.gradient(plain, mu).data, rel=1e-12)


def test_barlow_beeston_in_bins_that_the_simulation_left_empty(device):
    assert per_bin([0, 0, -1], [0, 2, 0], [0, 0, 1]).data.tolist() == [0, np.inf, np.inf]
    with pytest.raises(gna.EvaluationError, match=r"variance must be.*bin=1"):
        per_bin([1, 1], [1, 1], [1, -1]).evaluate()


def test_a_reweighted_simulation_is_fitted_with_its_own_uncertainty(device):
    x = np.random.default_rng(0).uniform(0, 3, 40)
    edges, seen = [0, 1, 2, 3, 4], np.array([30, 9, 0, 0])
    norm, slope = gna.Parameter("norm", 2.0), gna.Parameter("slope", 1.0)
    events = gna.constant(x, "event")
    mu, v = gna.histogram(
        {gna.Axis("x", edges=edges): events},
        norm * gna.exp(-slope * events),
        over="event",
        squares=True,
    )
    result = gna.fit(gna.barlow_beeston(mu, seen, v), [norm, slope])

    def by_hand(point):
        w = point[0] * np.exp(-point[1] * x)
        sums = [np.histogram(x, edges, weights=w**k)[0][:3] for k in (1, 2)]
        return sum(map(profiled, sums[0], seen, sums[1]))

    expected = optimize.minimize(by_hand, [4, 1.5], method="Nelder-Mead")
    assert result.converged
    assert result.statistic == approx(expected.fun, abs=1e-5)


def test_a_log_normal_pull_counts_factors_and_follows_its_centre(device):
    p = gna.Parameter("p", [2.0, 2.0], axes="i")
    pull = gna.lognormal_pull(p, [2, 1.1])
    p.value = [0.25, 2.2]
    assert pull.value == approx(9 + 1)
    p.central = [0.5, 2.2]
    assert pull.value == approx(1)
    p.value = [0.0, 1.0]
    assert pull.value == np.inf
    result = gna.fit(pull, p, start={p: 30.0})
    assert result.values["p"] == approx([0.5, 2.2], rel=2e-3)
    assert result.errors["p"] == approx(result.values["p"] * np.log([2, 1.1]), rel=2e-3)


@pytest.mark.parametrize(("seen", "sigma"), [(-4.0, 0.5), (6.0, 2.0)])
def test_an_asymmetric_pull_has_the_sigma_of_its_side(device, seen, sigma):
    p = gna.Parameter("p", 1.0)
    statistic = gna.chi2(p, seen, 1.0) + gna.asymmetric_pull(p, below=0.5, above=2)
    result = gna.fit(statistic, p, max_evaluations=4)
    assert result.statistic == approx(25 / (1 + sigma**2))
    assert result.errors["p"] == approx((1 + sigma**-2) ** -0.5)
    assert result.converged


@pytest.mark.parametrize(
    ("wire", "message"),
    [
        (lambda: gna.lognormal_pull(gna.Parameter("p", 1.0), 0.1), "greater than 1"),
        (lambda: gna.lognormal_pull(gna.Parameter("p", 0.0), 1.1), "positive centre"),
        (lambda: gna.lognormal_pull(gna.Parameter("p", 1.0, sigma=1), 1.1), "has a sigma"),
        (lambda: gna.lognormal_pull(gna.variable(1.0), 1.1), "Expected a gna.Parameter"),
        (lambda: gna.asymmetric_pull(gna.Parameter("p", 1), below=-1, above=1), "`below`"),
    ],
)
def test_a_mistaken_constraint_names_the_cause(wire, message):
    with pytest.raises(gna.WiringError, match=message):
        wire()
