"""What a loop in Python has wired gets a small plan, and behaves as it was written."""

import math
import re

import numpy as np
import pytest
from exact_fits import assert_exact, plan_of
from numpy.testing import assert_allclose

import gna


def steps(table):
    return int(re.search(r"(\d+) steps on", table)[1])


def singles(values, **options):
    return [gna.Parameter(f"p{k}", x, **options) for k, x in enumerate(values)]


def counting(bins):
    """A bin after a bin, each with a nuisance and a statistic of its own."""
    strength, shifts = gna.Parameter("strength", 1.0), singles(np.zeros(bins), sigma=1.0)
    signal = np.linspace(1, 9, bins)
    counts = np.random.default_rng(0).poisson(50 + signal)
    terms = zip(signal, shifts, counts, strict=True)
    statistic = sum(gna.poisson(strength * s + 50 * (1 + 0.1 * x), n) for s, x, n in terms)

    def function(p):
        mean = p[0] * signal + 50 * (1 + 0.1 * p[1:])
        return 2 * (mean - counts + counts * np.log(counts / mean)).sum() + (p[1:] ** 2).sum()

    return statistic + gna.pulls(shifts), [strength, *shifts], function


def test_a_statistic_for_each_bin_has_exact_errors(device):
    statistic, free, function = counting(40)
    assert_exact(gna.fit(statistic, free), function)


def test_ten_times_the_terms_take_no_more_steps():
    few, many = counting(150), counting(1500)
    assert steps(plan_of(*many[:2])) <= steps(plan_of(*few[:2])) < 40
    for statistic, free, _ in (few, many):
        assert steps(gna.plan(gna.gradient(statistic, free), free).explain()) < 25


def test_terms_that_are_sums_themselves_are_all_alike():
    a, b = singles(np.ones(10)), [gna.Parameter(f"b{k}", 1.0) for k in range(10)]
    waves = [gna.constant(row, "i") for row in np.random.default_rng(1).normal(size=(10, 7))]
    y = 1
    for p, q, wave in zip(a, b, waves, strict=True):
        y = y + (gna.sin(p * wave) - gna.cos(q * wave))
    assert set(re.findall(r"#like\d+: (\d+)", plan_of((y * y).sum(), a + b))) == {"10"}


def test_fixed_values_and_bounds_belong_to_their_own_parameters(device):
    """The terms read the parameters in another order than the fit."""
    free = singles(np.zeros(30))
    free[4] = gna.Parameter("bounded", 0.0, bounds=(-1, 2.5))
    statistic = sum(gna.exp(free[k] - k) - free[k] for k in reversed(range(30)))
    result = gna.fit(statistic, free, fix={"p7": 1.0})
    expected = np.arange(30.0)
    expected[[4, 7]] = 2.5, 1
    assert_allclose(list(result.values.values()), expected, atol=2e-3)
    with pytest.raises(gna.Error, match="bounded"):
        gna.plan(statistic, free)({free[4]: 3.0})


def test_a_plan_follows_the_parameters_that_it_does_not_vary(device):
    free, fixed = singles(np.ones(30)), [gna.Parameter(f"c{k}", k) for k in range(30)]
    plan = gna.plan(sum(p * c for p, c in zip(free, fixed, strict=True)), free)
    assert plan({}) == 435
    fixed[2].value, free[5].value = 12, 3
    assert plan({free[1]: 2.0}) == 435 + 10 + 10 + 1


def test_a_failed_check_names_the_node_that_the_user_wired(device):
    free = singles(np.full(30, 5.0))
    table = {
        "knots": gna.constant([0, 20], "k"),
        "heights": gna.constant([1, 2], "k"),
        "over": "k",
        "outside": "error",
    }
    total = sum(gna.interpolate(2 * p, **table).named(f"curve {p.name}") for p in free)
    plan = gna.plan(total, free)
    assert steps(plan.explain()) < 30
    with pytest.raises(gna.Error, match="curve p17"):
        plan({free[17]: -1.0})


def test_a_product_keeps_the_range_that_its_order_gave_it(device):
    """The even factors alone would overflow."""
    free = singles([1e50, 1e-50] * 30)
    product = math.prod(gna.sqrt(p) * 1.0 if k % 2 else p**0.5 * 2 / 2 for k, p in enumerate(free))
    assert gna.plan(product, free)({}) == pytest.approx(1)


@pytest.mark.parametrize("zeros", [[4], [4, 9]])
def test_a_product_has_its_slopes_at_zeros(zeros, device):
    factors = np.linspace(1, 2, 30)
    factors[zeros] = 0
    free = singles(factors)
    found = gna.gradient(math.prod(2 * p for p in free), free).data
    rounding = 1e-16 * 2.0**30 * np.delete(factors, zeros).prod()
    expected = [2.0**30 * np.delete(factors, k).prod() for k in range(30)]
    assert_allclose(found, expected, atol=rounding)


def test_a_sum_that_is_compared_keeps_its_order(device):
    free = singles(np.full(30, 0.05))
    total, expected = 0, 0
    for p in free:
        total, expected = total + 2 * p, expected + 2 * 0.05
    assert gna.plan(total == expected, free)({}) == 1


def test_interfering_waves_have_exact_errors(device):
    x = np.linspace(0.5, 2, 60)
    masses = np.linspace(0.7, 1.8, 6)
    waves = [0.3 / (m * m - x - 0.2j * m) for m in masses]
    truth = np.random.default_rng(2).normal(size=12)

    def intensity(p):
        real = 1 + sum(p[2 * k] * w.real - p[2 * k + 1] * w.imag for k, w in enumerate(waves))
        imaginary = sum(p[2 * k] * w.imag + p[2 * k + 1] * w.real for k, w in enumerate(waves))
        return real**2 + imaginary**2

    free, data = singles(truth, sigma=0.1), intensity(truth) + 0.05 * np.cos(40 * x)
    amplitude = 1 + sum(
        (free[2 * k] + 1j * free[2 * k + 1]) * gna.constant(w, "x") for k, w in enumerate(waves)
    )
    statistic = gna.chi2(amplitude.real**2 + amplitude.imag**2, data, 0.01) + gna.pulls(free)
    assert_exact(
        gna.fit(statistic, free),
        lambda p: 100 * (((intensity(p) - data) ** 2).sum() + ((p - truth) ** 2).sum()),
    )
