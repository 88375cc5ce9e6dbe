"""Graphs with a node for each reactor and detector, and formulas of many nodes."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gna

ENERGY = np.linspace(2, 8, 50)


def by_hand(amplitude, powers):
    baselines = 1 + 0.01 * np.arange(len(powers))[:, None]
    return np.asarray(powers) @ (1 - amplitude * np.sin(3 * baselines / ENERGY) ** 2)


def siblings(count):
    energy, amplitude = gna.constant(ENERGY, "energy"), gna.Parameter("amplitude", 0.1)
    splitting = gna.Parameter("splitting", 3.0)
    powers = [gna.Parameter(f"power{k}", 1 + k / count, sigma=0.01) for k in range(count)]
    terms = (
        power * (1 - amplitude * gna.sin(splitting * (1 + 0.01 * k) / energy) ** 2)
        for k, power in enumerate(powers)
    )
    return sum(terms), [amplitude, splitting], powers


@pytest.mark.parametrize("count", [6, 33, 300])
def test_a_plan_of_siblings_gives_their_sum_call_after_call(device, count):
    total, shared, powers = siblings(count)
    plan = gna.plan(total, [*shared, *powers])
    values = [p.value for p in powers]
    for amplitude in (0.2, 0.3, 0.4):
        values[-1] = powers[-1].value = 2 * amplitude
        assert_allclose(plan({shared[0]: amplitude}), by_hand(amplitude, values), 1e-13)


def test_like_siblings_take_a_few_launches_however_many_they_are(gpu):
    with gna.cuda:
        total, shared, _ = siblings(500)
    plan = gna.plan(total, shared)
    plan()
    assert int(re.findall(r"(\d+) (?:steps on|in all)", plan.explain())[-1]) <= 10


def test_a_fit_of_siblings_finds_the_truth(device):
    total, shared, powers = siblings(40)
    data = by_hand(0.25, [p.value for p in powers])
    statistic = gna.chi2(total, data, variance=1e-4) + gna.pulls(powers)
    result = gna.fit(statistic, [*shared, *powers])
    assert result.converged
    assert result.values["amplitude"] == pytest.approx(0.25, abs=1e-5)


def test_a_long_formula_is_one_step(device):
    x = gna.variable(np.linspace(0.1, 1, 70_000), "i")
    a, b, expected = x, gna.sin(x), (x.data, np.sin(x.data))
    for k in range(1, 140):
        a, b = 0.5 * a * b + 0.1 / k, a - 0.3 * b
        expected = 0.5 * expected[0] * expected[1] + 0.1 / k, expected[0] - 0.3 * expected[1]
    plan = gna.plan([a, b], x)
    assert_allclose(plan(), expected, 1e-11)
    assert "\n1 steps" in plan.explain()


def test_results_written_in_place_outlast_the_next_call(device):
    x = gna.variable(np.ones(70_000), "i")
    doubled = 2 * x
    plan = gna.plan([doubled, doubled, x], x)
    first, second = plan.evaluate(), plan({x: 3})
    assert [output.data[-1] for output in first] == [2, 2, 1]
    assert [array[-1] for array in second] == [6, 6, 3]
