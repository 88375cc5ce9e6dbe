"""Integration, interpolation and rebinning, against closed forms, NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import gna

EDGES = np.array([0.1, 0.3, 1.0, 2.5])
BINS = gna.Axis("x", edges=EDGES)


def test_each_bin_is_exact_up_to_the_degree_of_its_own_order(device):
    x, powers = gna.Quadrature(BINS, [3, 1, 5]), np.arange(11.0)
    assert x.points.size == 9
    found = x.integrate(x.points ** gna.constant(powers, "power"))
    exact = np.diff(EDGES[:, None] ** (powers + 1) / (powers + 1), axis=0)
    assert np.array_equal(found.axis("x").edges, EDGES)
    assert np.array_equal(abs(found.data / exact - 1) < 1e-13, powers < [[6], [2], [10]])


@pytest.mark.parametrize("rule", ["trapezoid", "left", "centre", "right"])
def test_a_simple_rule_matches_its_sum(device, rule):
    def by_hand(low, high, order):
        if rule == "trapezoid":
            points = np.linspace(low, high, order)
            return integrate.trapezoid(np.exp(points), points)
        cuts = np.linspace(low, high, order + 1)
        points = {"left": cuts[:-1], "right": cuts[1:], "centre": (cuts[1:] + cuts[:-1]) / 2}[rule]
        return np.exp(points).mean() * (high - low)

    x = gna.Quadrature(BINS, [2, 300, 7], rule)
    expected = list(map(by_hand, EDGES, EDGES[1:], [2, 300, 7]))
    assert_allclose(x.integrate(gna.exp(x.points)).data, expected, 1e-13)


def test_two_quadratures_integrate_in_two_dimensions(device):
    x = gna.Quadrature(BINS, [6, 8, 12])
    y = gna.Quadrature(gna.Axis("y", edges=[0, 1, 3]), [9, 14])
    k = gna.Parameter("k", 1.0)
    bins = x.integrate(y.integrate(gna.sin(k * x.points + y.points)))
    corners = EDGES[:, None] + [0, 1, 3]
    assert bins.axes == ("x", "y")
    assert_allclose(bins.data, np.diff(np.diff(-np.sin(corners), axis=0)), 1e-11)
    slope = np.sin(corners) - EDGES[:, None] * np.cos(corners)
    assert_allclose(gna.jacobian(bins, k).data[..., 0], np.diff(np.diff(slope, axis=0)), 1e-10)


def test_a_number_integrates_to_the_widths_and_the_bins_axis_is_refused():
    for order in (2, [2, 2, 2]):
        x = gna.Quadrature(BINS, order)
        assert_allclose(x.integrate(1.0).data, np.diff(EDGES))
    with pytest.raises(gna.WiringError, match='has the axis "x" already'):
        x.integrate(x.points * gna.constant([1.0, 2, 3], BINS))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((BINS, [1, 0, 1]), "bin 1 has 0"),
        ((BINS, 2.5), "whole orders"),
        ((BINS, np.nan), "whole orders"),
        ((BINS, [1, 2]), "shape"),
        ((BINS, 1, "trapezoid"), "from 2"),
        ((BINS, 10**8, "left"), "add up"),
        ((BINS, 1, "center"), 'Did you mean "centre"'),
        ((gna.Axis("x", 3), 1), "edges"),
    ],
)
def test_a_mistaken_quadrature_names_the_cause(arguments, message):
    with pytest.raises(gna.WiringError, match=message):
        gna.Quadrature(*arguments)


KNOTS, HEIGHTS = np.array([1.0, 2, 10]), np.array([3.0, 0.5, 8])


@pytest.mark.parametrize("rule", ["linear", "logarithmic", "exponential", "power"])
@pytest.mark.parametrize("outside", ["hold", "zero", -7.0, np.nan])
def test_interpolation_is_linear_on_its_own_scales(device, rule, outside):
    x = np.array([-np.inf, -1, 0, 1, 1.5, 2, 7, 10, 11, np.inf, np.nan])
    across = np.log if rule in ("logarithmic", "power") else np.array
    up, down = (np.log, np.exp) if rule in ("exponential", "power") else (np.array, np.array)
    expected = down(np.interp(across(np.clip(x, 1, 10)), across(KNOTS), up(HEIGHTS)))
    if outside != "hold":
        expected[(x < 1) | (x > 10)] = 0 if outside == "zero" else outside
    found = gna.interpolate(gna.constant(x, "i"), KNOTS, HEIGHTS, "knot", rule, outside)
    assert_allclose(found.data, expected, 1e-14)


def test_a_power_law_extends_exactly_but_not_to_zero(device):
    x = gna.variable([0.01, 500.0], "i")
    curve = gna.interpolate(x, KNOTS, KNOTS**-2.7, "knot", "power")
    assert_allclose(curve.data, x.data**-2.7, 1e-13)
    x.value = [1.0, 0.0]
    with pytest.raises(gna.EvaluationError, match=r"positive x.*i=1"):
        curve.evaluate()


@pytest.mark.parametrize("bad", [0.999, 10.001, np.nan])
def test_a_point_outside_the_knots_can_be_an_error(device, bad):
    x = gna.variable([1.0, 10.0], "i")
    curve = gna.interpolate(x, KNOTS, HEIGHTS, "knot", outside="error")
    assert_allclose(curve.data, [3, 8])
    x.value = [2.0, bad]
    with pytest.raises(gna.EvaluationError, match=r"between the first and the last knot.*i=1"):
        curve.evaluate()


def test_several_axes_are_rebinned_one_after_the_other(device):
    values = np.random.default_rng(0).uniform(size=(6, 2, 4))
    axes = [gna.Axis("x", edges=range(7)), gna.Axis("n", 2), gna.Axis("y", edges=range(5))]
    coarse = gna.rebin(gna.rebin(gna.constant(values, axes), "x", [0, 3, 6]), "y", [0, 2, 4])
    assert coarse.axes == ("x", "n", "y")
    assert_allclose(coarse.data, values.reshape(2, 3, 2, 2, 2).sum(axis=(1, 4)))


def test_an_array_with_float32_edges_adds_to_one_with_typed_edges():
    def over(edges):
        return gna.constant([1.0, 2.0], gna.Axis("E", edges=edges))

    assert (over(np.float32([0.1, 0.2, 0.7])) + over([0.1, 0.2, 0.7])).data.tolist() == [2, 4]
    with pytest.raises(gna.WiringError, match="differ: 0.2 against 0.200001"):
        over([0.1, 0.2, 0.7]) + over([0.1, 0.200001, 0.7])
