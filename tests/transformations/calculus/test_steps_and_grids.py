"""Staircases, and interpolation on grids, against SciPy."""

import numpy as np
import pytest
from scipy import interpolate

import gna

KNOTS, HEIGHTS = [0.0, 1.0, 3.0, 4.0], [5.0, -1.0, 2.0, 7.0]


@pytest.mark.parametrize("rule", ["step", "previous", "next", "nearest"])
@pytest.mark.parametrize(("outside", "fill"), [("hold", (5, 7)), ("extend", (5, 7)), (9.0, 9)])
def test_steps_on_and_between_the_knots(device, rule, outside, fill):
    x = np.append(np.arange(-1, 5.1, 0.5), np.nan)
    kind = rule.replace("step", "previous")
    expected = interpolate.interp1d(KNOTS, HEIGHTS, kind, bounds_error=False, fill_value=fill)(x)
    expected[-1] = np.nan
    found = gna.interpolate(gna.variable(x, "i"), KNOTS, HEIGHTS, "knot", rule, outside)
    np.testing.assert_array_equal(found.data, expected)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize(("outside", "fill"), [("extend", None), ("zero", 0), ("hold", None)])
def test_a_grid_is_linear_along_each_axis(device, dimensions, outside, fill):
    random, over = np.random.default_rng(1), list("abc"[:dimensions])
    knots = [KNOTS, [0.0, 2.0, 4.0], [0.0, 4.0]][:dimensions]
    heights = random.normal(size=[len(own) for own in knots])
    points = np.vstack([random.uniform(-1, 5, (40, dimensions)), np.full(dimensions, 4.0)])
    at = np.clip(points, 0, 4) if outside == "hold" else points
    expected = interpolate.interpn(knots, heights, at, bounds_error=False, fill_value=fill)
    table = gna.constant(heights.T, over[::-1])
    places = [gna.variable(column, "event") for column in points.T]
    found = gna.interpolate(places, knots, table, over, outside=outside)
    np.testing.assert_allclose(found.data, expected, 1e-13, 1e-14)


def test_coordinates_may_have_the_axes_of_the_grid(device):
    a, b = gna.constant([0.5, 1.0, 0.0], "a"), gna.constant([0.25], "b")
    found = gna.interpolate((a, b), ([0, 1], [0, 1]), [[0, 4], [10, 14]], ("a", "b"))
    assert (found.axes, found.data.tolist()) == (("a", "b"), [[6], [11], [1]])


def test_bad_grids_are_refused():
    square, over = [[0, 1], [2, 3]], ("a", "b")
    with pytest.raises(gna.WiringError, match="an entry for each"):
        gna.interpolate(0.5, [0, 1], square, over)
    with pytest.raises(gna.WiringError, match="linear"):
        gna.interpolate((0, 0), square, square, over, "power")
    with pytest.raises(gna.Error, match="must increase"):
        _ = gna.interpolate((0, 0), ([0, 1], [1, 0]), square, over).data
    with pytest.raises(gna.Error, match="between the first and the last"):
        _ = gna.interpolate((0, 0), square, square, over, outside="error").data
