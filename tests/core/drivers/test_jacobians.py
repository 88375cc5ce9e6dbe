"""A fit takes its Jacobian in the cheaper direction, and reads a response once for it."""

import re

import numpy as np
import pytest
from exact_fits import assert_exact, flops, plan_of
from numpy.testing import assert_allclose

import gna


def fit_of(prediction, start, axis, sigma):
    """prediction(m, parameters) is written for gna and for NumPy."""
    free = [gna.Parameter(f"p{k}", x, sigma=0.1 * x) for k, x in enumerate(start)]
    truth = prediction(np, start * 1.002)
    data = truth + np.random.default_rng(0).normal(0, sigma, truth.shape)

    def function(p):
        pulls = (p - start) / (0.1 * start)
        return (((prediction(np, p) - data) / sigma) ** 2).sum() + (pulls**2).sum()

    statistic = gna.chi2(prediction(gna, free), gna.constant(data, axis), sigma**2)
    return statistic + gna.pulls(free), free, function


def along(m, values, axis):
    return gna.constant(values, axis) if m is gna else values


def coating(layers):
    """By complex matrices in gna. In NumPy their parts are real, and take complex steps."""

    def prediction(m, thicknesses):
        k = along(m, np.linspace(1, 2, 64), "k")
        i, square = (1j, 1) if m is gna else (1, -1)
        e, h = 1 + 0 * k, i * k
        for layer, thickness in enumerate(thicknesses):
            index = (2.3, 1.46)[layer % 2]
            cos, sin = m.cos(k * index * thickness), m.sin(k * index * thickness)
            e, h = e * cos + square * h * (i * (sin / index)), e * (i * (sin * index)) + h * cos
        return e.real if m is gna else e

    return fit_of(prediction, np.linspace(0.6, 1.4, layers), "k", 0.01)


@pytest.mark.parametrize("layers", [3, 7, 20])
def test_a_product_of_complex_matrices_has_exact_errors(layers, device):
    statistic, free, function = coating(layers)
    assert_exact(gna.fit(statistic, free), function)


def test_twice_the_layers_cost_about_twice_as_much():
    few, many = (coating(layers)[:2] for layers in (10, 20))
    assert "Chain" in plan_of(*many)
    assert flops(*many) < 2.6 * flops(*few)


def evolved_and_smeared(bins):
    energies, times = np.linspace(1, 2, 100), np.linspace(0, 1, 50)
    response = np.exp(-((np.linspace(1, 2, bins)[:, None] - energies) ** 2) / 0.01)

    def prediction(m, p):
        e = along(m, energies, "e")

        def step(x, t):
            return x + 0.02 * (p[0] * m.sin(x * e) + p[1] * t - p[2] * x + p[3] * m.cos(p[4] * e))

        if m is gna:
            last, _ = gna.iterate(step, e, "t", gna.constant(times, "t"))
            return (gna.constant(response, ["bin", "e"]) * last).sum("e")
        x = e
        for t in times:
            x = step(x, t)
        return response @ x

    return fit_of(prediction, np.array([0.5, 0.2, 0.3, 0.4, 5.0]), "bin", 0.1)


def test_a_recurrence_before_a_response_is_not_repeated_for_each_bin(device):
    statistic, free, function = evolved_and_smeared(80)
    assert flops(statistic, free) < 2 * flops(*evolved_and_smeared(2)[:2])
    assert_exact(gna.fit(statistic, free), function)


def decay_chain(species):
    times = np.linspace(0, 4, 21)

    def prediction(m, rates):
        def slope(t, amounts):
            flows = [0, *(rate * x * (1 + x) for rate, x in zip(rates, amounts, strict=True))]
            return tuple(flows[k] - flows[k + 1] for k in range(species))

        state = (1.0,) * species
        if m is gna:
            return gna.solve_ode(slope, state, along(m, times, "t"), substeps=2, method="euler")[-1]
        history = [state[-1]]
        for _ in times[1:]:
            for _ in range(2):
                state = state + 0.1 * np.array(slope(0, state))
            history.append(state[-1])
        return np.array(history)

    return fit_of(prediction, np.linspace(0.3, 0.9, species), "t", 0.01)


def test_the_single_parameters_of_an_equation_share_one_sweep(device):
    statistic, free, function = decay_chain(8)
    assert_exact(gna.fit(statistic, free), function)
    few = plan_of(*decay_chain(2)[:2])
    assert plan_of(statistic, free).count(" Recurrence ") <= max(few.count(" Recurrence "), 3)


def test_a_function_of_a_sum_of_lines_has_exact_errors(device):
    x, centres = np.linspace(0, 1, 400), np.linspace(0.1, 0.9, 12)
    lines = 1 / (1 + 900 * (x[:, None] - centres) ** 2)

    def transmission(m, depth):
        return m.exp(-depth * m.sqrt(1 + depth) / (2 + m.sin(depth * depth)))

    strengths = gna.Parameter("strength", np.full(12, 0.3), axes="k")
    data = transmission(np, lines @ strengths.data) + np.random.default_rng(0).normal(0, 1e-3, 400)
    prediction = transmission(gna, (gna.constant(lines, ["x", "k"]) * strengths).sum("k"))
    result = gna.fit(gna.chi2(prediction, gna.constant(data, "x"), 1e-6), strengths)
    assert_exact(result, lambda p: ((transmission(np, lines @ p) - data) ** 2).sum() / 1e-6)


ENERGIES = np.linspace(1, 8, 300)
RESPONSE = np.exp(-((ENERGIES[:, None] - 1.01 * ENERGIES) ** 2) / 0.02) / 10


def test_a_response_is_read_once_for_the_prediction_and_its_slopes(device):
    def prediction(m, p):
        e = along(m, ENERGIES, "e")
        spectrum = m.exp(-p[0] * e) * (2 + m.sin(p[1] / e)) ** p[2]
        if m is np:
            return RESPONSE @ spectrum
        return (gna.constant(RESPONSE, ["bin", "e"]) * spectrum).sum("e")

    statistic, free, function = fit_of(prediction, np.array([0.3, 9.0, 1.2]), "bin", 0.01)
    assert_exact(gna.fit(statistic, free), function)
    if device == "cpu":
        moved = re.findall(r"^ *\d+ +\S+ +(\S+) ", plan_of(statistic, free), re.MULTILINE)
        assert sum(map(float, moved[:-1])) < 1.5 * RESPONSE.nbytes


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("vectors", [2, 3, 11])
def test_products_with_one_matrix_may_read_each_other(vectors, precision):
    with gna.precision(precision):
        scale, matrix = gna.Parameter("scale", 1.0), gna.constant(RESPONSE, ["bin", "e"])

        def smeared(x):
            return (matrix * gna.sin(x)).sum("e").rename({"bin": "e"})

        energies = gna.constant(ENERGIES, "e")
        once = [smeared(scale * energies + k) for k in range(vectors)]
        plan = gna.plan(once + [smeared(x * once[0]) for x in once], scale)
    first = [RESPONSE @ np.sin(0.7 * ENERGIES + k) for k in range(vectors)]
    expected = first + [RESPONSE @ np.sin(x * first[0]) for x in first]
    rounding = 100 * np.finfo(precision).eps
    assert_allclose(plan({scale: 0.7}), expected, rtol=0, atol=rounding)
    assert ("#vector" in plan.explain()) == (vectors > 2)


def test_a_stack_of_matrices_is_read_once_for_several_vectors():
    matrices, points = (np.random.default_rng(0).random(x) for x in ((20, 60, 70), (20, 70)))
    with gna.cpu:
        scale, stacked = gna.Parameter("scale", 1.0), gna.constant(matrices, ["term", "bin", "e"])
        waves = (gna.sin(scale * gna.constant(points, ["term", "e"]) + k) for k in range(3))
        plan = gna.plan([gna.contract(stacked, wave, over="e") for wave in waves], scale)
    expected = [np.einsum("tbe,te->tb", matrices, np.sin(0.7 * points + k)) for k in range(3)]
    assert_allclose(plan({scale: 0.7}), expected, rtol=1e-13)
    assert "#vector" in plan.explain()
