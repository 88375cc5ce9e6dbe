"""Resolution, non-linearity, tabulated responses and response splines."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import interpolate, stats

import gna

EDGES = np.array([0.5, 1.0, 1.5, 2.5, 3.0, 4.0])
BINS = gna.Axis("e", edges=EDGES)
KNOTS = [-3.0, -1.0, 0.0, 0.5, 2.0]
WEIGHTS = np.random.default_rng(0).uniform(0.5, 1.5, (7, 4, 5))


def test_both_tails_of_the_resolution_keep_their_relative_accuracy(device):
    edges = 5 + 0.1 * np.arange(13)
    expected = -np.diff(stats.norm(5, 0.1).sf(edges))
    for bins, shares in ((edges, expected), (10 - edges[::-1], expected[::-1])):
        found = gna.resolution_matrix(0, 0, 0.1, gna.Axis("e", edges=bins), energy=5.0)
        assert_allclose(found.data, shares, 1e-11)


def smeared_evenly(terms, edges, true_edges):
    """Each true bin as 20,000 points."""
    (a, b, c), columns = terms, []
    for low, high in pairwise(true_edges):
        x = low + (high - low) * (np.arange(20_000) + 0.5) / 20_000
        below = stats.norm(x, np.sqrt((a * x) ** 2 + b**2 * x + c**2)).cdf(edges[:, None])
        columns.append(np.diff(below.mean(axis=1)))
    return np.transpose(columns)


@pytest.mark.parametrize(
    ("terms", "tolerance"),
    # Where sigma varies, it is taken as constant over each 2% of the energy.
    [((0, 0, 0.05), 1e-8), ((0.1, 0.2, 0.3), 1e-4), ((0, 0.03, 0), 2e-4), ((0.01, 0, 0), 2e-4)],
)
@pytest.mark.parametrize("true_edges", [None, [0, 1, 2, 2.2, 5], [2.49, 2.4901, 2.6]])
def test_a_true_bin_is_smeared_over_its_width(device, terms, tolerance, true_edges):
    true = true_edges and gna.Axis("true", edges=true_edges)
    found = gna.resolution_matrix(*terms, BINS, energy=true)
    assert found.axes == ("e", "true" if true else "e'")
    assert_allclose(found.data, smeared_evenly(terms, EDGES, true_edges or EDGES), 0, tolerance)
    assert found.data.min() >= 0


def test_narrow_true_bins_keep_their_digits_in_float32(device):
    edges = np.linspace(3, 3.01, 11)
    with gna.precision("float32"):
        found = gna.resolution_matrix(0, 0, 0.5, gna.Axis("e", edges=edges))
    assert found.dtype == np.float32
    assert_allclose(found.data, smeared_evenly((0, 0, 0.5), edges, edges), 1e-6)


def test_a_constant_width_smears_a_quantity_of_either_sign():
    found = gna.resolution_matrix(0, 0, 2, gna.Axis("x", edges=[-3, 1]), energy=-1.0)
    assert_allclose(found.data, [0.6826894921370859])


def test_without_a_width_an_energy_on_an_edge_is_shared():
    found = gna.resolution_matrix(0, 0, 0, BINS, energy=1.5)
    assert_array_equal(found.data, [0, 0.5, 0.5, 0, 0])


def test_the_ratio_is_held_beyond_its_knots(device):
    found = gna.nonlinearity(gna.constant([0.5, 2, 10], "x"), [1, 3], [0.8, 1.0], over="k")
    assert_allclose(found.data, [0.4, 1.8, 10])


def test_a_non_linear_spectrum_matches_one_filled_from_events(device):
    knots, ratio = [0.0, 1.5, 4.0], [0.7, 1.1, 1.1]
    matrix = gna.nonlinearity_matrix(knots, ratio, "k", BINS)
    moved = EDGES * np.interp(EDGES, knots, ratio)
    for k in range(BINS.size):
        events = np.linspace(moved[k], moved[k + 1], 100_000)
        assert_allclose(matrix.data[:, k], np.histogram(events, EDGES)[0] / events.size, 0, 2e-5)


def test_a_tabulated_response_may_have_several_axes(device):
    table = np.random.default_rng(1).uniform(0, 9, (2, 3, 4))
    table[..., 1] = 0
    matrix, spectrum = gna.constant(table, ["x", "y", "t"]), gna.constant([1, 2, 3, 4], "t")
    axes = {"true": "t", "reconstructed": ["x", "y"]}
    assert_allclose(gna.tabulated_response(matrix, spectrum, **axes).data, table @ spectrum.data)
    normalised = gna.tabulated_response(matrix, spectrum, **axes, normalize=True)
    assert_allclose(normalised.data.sum(), 1 + 3 + 4)


@pytest.mark.parametrize("outside", ["extend", "hold"])
def test_a_response_spline_is_the_natural_one(device, outside):
    x = np.array([-5.0, -3.0, -1.7, 0.0, 1.9, 2.0, 3.5])
    weights = gna.constant(WEIGHTS, ["dial", "event", "knot"])
    found = gna.response_spline(gna.constant(x, "dial"), KNOTS, weights, "knot", outside)
    for k, inside in enumerate(x.clip(KNOTS[0], KNOTS[-1])):
        spline = interpolate.CubicSpline(KNOTS, WEIGHTS[k], axis=1, bc_type="natural")
        slope = spline(inside, 1) * (outside == "extend")
        assert_allclose(found.data[k], spline(inside) + slope * (x[k] - inside), 0, 1e-13)


def test_two_knots_give_a_line():
    found = gna.response_spline(3.0, [0, 1], gna.constant([1.0, 1.5], "knot"), "knot")
    assert_allclose(found.data, 2.5)


SQUARE = gna.constant([[1.0, -1.0], [0.0, 1.0]], ["r", "t"])
PAIR = gna.constant([1.0, 2.0], "t")


@pytest.mark.parametrize(
    ("wire", "message"),
    [
        (lambda: gna.resolution_matrix(0, 0.1, 0, BINS, energy=BINS), "Rename one of the two"),
        (lambda: gna.resolution_matrix(0, 0.1, 0, BINS, energy=-1.0), "variance is not positive"),
        (lambda: gna.resolution_matrix(0, 0, 1, BINS, energy=gna.Axis("t", 3)), "no bin edges"),
        (lambda: gna.resolution_matrix(0, 0.1, 1, BINS, energy=-1.0), "energy is negative"),
        (lambda: gna.nonlinearity(PAIR - 2, [1, 2], [1, 1], "k"), "energy must be zero or.* t=0"),
        (lambda: gna.distortion_matrix(-PAIR, PAIR, "t", BINS), "source must increase"),
        (lambda: gna.nonlinearity(1.0, [1, 2], [1, 0], "k"), "ratio must be positive.* at k=1"),
        (lambda: gna.nonlinearity(1.0, [2, 1], [1, 1], "k"), "knots must increase"),
        (lambda: gna.nonlinearity_matrix([1, 2], [1, 0.1], "k", BINS), "must rise"),
        (lambda: gna.tabulated_response(SQUARE, PAIR, true="t", reconstructed="r"), "r=0, t=1"),
        (lambda: gna.tabulated_response(SQUARE, PAIR, true="r", reconstructed="t"), '"r"'),
        (lambda: gna.response_spline(0.0, [0, 1, 2], PAIR, "t"), "3 knots, but .* 2 weights"),
        (lambda: gna.response_spline(0.0, [1, 1], PAIR, "t"), "knots must be finite and increase"),
        (lambda: gna.response_spline(np.nan, [0, 1], PAIR, "t"), "x must be finite"),
    ],
)
def test_bad_input_is_named(wire, message):
    with pytest.raises(gna.Error, match=message):
        _ = wire().data
