"""Transformations against NumPy, SciPy and closed forms, with their awkward cases."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import constants, interpolate, stats

import gna

SPECIAL = np.array([0.0, -0.0, 1, -1, 2.5, -2.5, 1e-310, 710, -746, 1e308, np.inf, -np.inf, np.nan])


def along(values, axes="i"):
    return gna.variable(values, axes)


@pytest.mark.parametrize("name", ["sin", "cos", "exp", "log", "sqrt"])
def test_a_function_treats_special_values_like_numpy(device, name):
    with np.errstate(all="ignore"):
        assert_allclose(getattr(gna, name)(along(SPECIAL)).data, getattr(np, name)(SPECIAL), 1e-15)


@pytest.mark.parametrize("name", ["sin", "cos"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("largest", [1e-20, 1, 10, 1e3, 1e5, 1e7, 1e10, 1e16, 1e37])
def test_sines_are_accurate_for_arguments_of_any_size(device, name, dtype, largest):
    x = (largest * np.random.default_rng(0).uniform(-1, 1, 3001)).astype(dtype)
    expected = getattr(np, name)(x.astype(float))
    assert_allclose(getattr(gna, name)(along(x)).data, expected, 4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_sines_are_accurate_near_their_zeros(device, name):
    x = np.pi / 2 * np.concatenate([np.arange(-1500, 1500), 7 ** np.arange(4, 12)])
    assert_allclose(getattr(gna, name)(along(x)).data, getattr(np, name)(x), 1e-12, 1e-25)


@pytest.mark.parametrize("odd", [1e300, np.inf, np.nan])
def test_an_odd_argument_does_not_disturb_its_neighbours(device, odd):
    x = np.linspace(-50, 50, 3001)
    x[[0, 777, 3000]] = odd
    source = along(x)
    with np.errstate(invalid="ignore"):
        assert_allclose(gna.sin(source).data, np.sin(x), 1e-15)
        square = gna.plan([gna.sin(source) ** 2, gna.cos(source)], vary=source)()
        assert_allclose(square, [np.sin(x) ** 2, np.cos(x)], 1e-14, 1e-15)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 4, -1, -2, 0.5, 1.5])
def test_a_fixed_power_matches_numpy(device, exponent):
    x = np.array([0.0, 0.3, 1, 7, -2, np.inf, np.nan])
    with np.errstate(all="ignore"):
        assert_allclose((along(x) ** exponent).data, x**exponent, 1e-14)


def test_powers_have_derivatives_at_zero_and_for_negative_bases():
    x, exponent = along([0.0, -2.0]), gna.variable(2.0)
    for power, slopes in ((2, [0, -4]), (3, [0, 12]), (1, [1, 1]), (0, [0, 0])):
        exponent.value = power
        assert_array_equal(gna.gradient((x**power).sum(), x).data, slopes)
        assert_array_equal(gna.gradient((x**exponent).sum(), x).data, slopes)
    exponent.value = 2
    assert gna.gradient((along([0.0, 1.0]) ** exponent).sum(), exponent).data == 0


def test_a_plan_keeps_the_digits_of_a_small_difference(device):
    x, offset = gna.variable(1e8), gna.constant(1e8 + np.array([0.25, 0.5, 1.0]), "i")
    weights = along([0.1, 0.2, 0.3])
    plan = gna.plan(((x - offset) * (x - offset) * weights).sum(), vary=x)
    assert plan() == pytest.approx(0.1 / 16 + 0.2 / 4 + 0.3, rel=1e-9)


def test_a_long_float32_sum_keeps_its_digits(device):
    x = along(np.full(5_000_000, 0.1, np.float32))
    assert x.sum().data == pytest.approx(500_000, rel=1e-5)


@pytest.mark.parametrize("order", ["bij,bjk", "jib,kbj", "ibj,jkb"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_batch_of_matrix_products_matches_einsum(device, order, dtype):
    sizes, random = {"b": 3, "i": 65, "j": 130, "k": 47}, np.random.default_rng(0)
    names = order.split(",")
    arrays = [random.random([sizes[name] for name in axes]).astype(dtype) for axes in names]
    product = gna.contract(*map(along, arrays, map(list, names)), over="j")
    expected = np.einsum(f"{order}->{''.join(product.axes)}", *arrays, dtype=float)
    assert_allclose(product.data, expected, 50 * np.finfo(dtype).eps)


def test_normalizing_leaves_an_empty_column_at_zero(device):
    x = along([[1.0, 0.0], [3.0, 0.0]], ["i", "j"])
    result = gna.normalize(x, "i")
    assert_array_equal(result.data, [[0.25, 0], [0.75, 0]])
    assert np.isfinite(gna.jacobian(result, x).data).all()


def test_renormalizing_scales_only_off_the_diagonal(device):
    matrix = along([[2.0, 1, 0], [1, 4, 0], [2, 1, 0]], ["i", "i'"])
    expected = [[0.25, 0.25, 0], [0.25, 0.5, 0], [0.5, 0.25, 0]]
    assert_allclose(gna.renormalize_diagonal(matrix, 2.0, over="i").data, expected)


def test_entries_are_selected_by_label_or_position(device):
    x = gna.constant([[1, 2, 3], [4, 5, 6]], [{"site": ["near", "far"]}, "day"])
    assert x.sel(site="far", day=-1).data == 6
    chosen = x.sel(site=["far", "near"], day=[2, 0])
    assert chosen.axis("site").labels == ("far", "near")
    assert chosen.transpose("site").data.tolist() == [[6, 4], [3, 1]]
    assert x.sel(day=[]).size == 0


def test_selecting_a_list_keeps_the_order_of_the_axes():
    x = gna.constant(np.ones((2, 3, 4)), ["a", "b", "c"])
    assert x.sel(a=[0, 1]).axes == x.sel(b=[0, 1]).axes == x.axes


def test_a_nan_that_is_not_selected_does_not_spread(device):
    x = along([np.nan, 2.0, np.inf])
    total = (gna.take(x, "i", along([1, -1, 1], "k")) * along([1, 2, 3], "k")).sum()
    assert total.data == gna.plan(total, vary=x)() == 8
    assert_array_equal(gna.gradient(total, x).data, [0, 4, 0])


def test_a_plan_leaves_out_a_nan_that_is_not_selected(device):
    x = along([np.nan, 1.0, 2.0])
    assert gna.plan((x * gna.variable(2.0)).sel(i=1), vary=x)() == 2


@pytest.mark.parametrize("index", [3, -2, 0.5, np.nan, 1e18])
def test_a_bad_index_is_an_error(device, index):
    positions = along([0, index], "k")
    taken = gna.take(along([1.0, 2.0, 3.0]), "i", positions)
    for evaluate in (lambda: taken.data, gna.plan(taken, vary=positions)):
        with pytest.raises(gna.EvaluationError, match="k=1"):
            evaluate()


KNOTS, HEIGHTS = np.array([1.0, 2, 4, 7]), np.array([3.0, 1, 5, 2])
POINTS = np.array([-1.0, 1, 1.5, 2, 3.999, 4, 7, 7.001, 9])


@pytest.mark.parametrize("outside", ["extend", "hold", "zero"])
@pytest.mark.parametrize("rule", ["linear", "exponential"])
def test_interpolation_matches_scipy_on_between_and_beyond_the_knots(device, rule, outside):
    forth, back = (np.log, np.exp) if rule == "exponential" else (np.array, np.array)
    line = interpolate.make_interp_spline(KNOTS, forth(HEIGHTS), k=1)
    expected = back(line(POINTS if outside == "extend" else POINTS.clip(1, 7)))
    if outside == "zero":
        expected[(POINTS < 1) | (POINTS > 7)] = 0
    result = gna.interpolate(along(POINTS), KNOTS, HEIGHTS, "knot", rule, outside)
    assert_allclose(result.data, expected, 1e-13, 1e-14)


@pytest.mark.parametrize(("outside", "ends"), [("hold", [3, 2]), ("zero", [0, 0])])
def test_interpolation_at_infinity_and_nan(device, outside, ends):
    x = along([-np.inf, np.inf, np.nan])
    result = gna.interpolate(x, KNOTS, HEIGHTS, "knot", outside=outside)
    assert_array_equal(result.data, [*ends, np.nan])


def test_interpolation_may_give_values_on_an_axis_named_like_that_of_its_knots():
    result = gna.interpolate(along([1.5, 3.0], "knot"), KNOTS, HEIGHTS, "knot")
    assert_allclose(result.data, [2, 3])


@pytest.mark.parametrize("knots", [[1, 2, 2, 3], [4, 3, 2, 1], [1, np.nan, 3, 4]])
def test_knots_must_increase(device, knots):
    with pytest.raises(gna.Error, match="increase"):
        _ = gna.interpolate(along(POINTS), knots, HEIGHTS, "knot").data


@pytest.mark.parametrize("knots", [[], [1.0]])
def test_interpolation_needs_two_knots(knots):
    with pytest.raises(gna.WiringError, match="Interpolate"):
        gna.interpolate(1.0, knots, knots, "knot")


def test_exponential_interpolation_needs_positive_heights(device):
    with pytest.raises(gna.EvaluationError, match="positive"):
        _ = gna.interpolate(along(POINTS), KNOTS, [1, 0, 1, 1], "knot", "exponential").data


@pytest.mark.parametrize("count", [4, 5, 60])
def test_a_spline_matches_scipy(device, count):
    random = np.random.default_rng(count)
    knots, heights = np.cumsum(random.uniform(0.1, 1, count)), random.normal(size=count)
    points = np.concatenate([knots, np.linspace(-0.5, knots[-1] + 0.5, 50)])
    result = gna.spline(points, knots, heights, "knot", to="x")
    assert_allclose(result.data, interpolate.CubicSpline(knots, heights)(points), 1e-10, 1e-11)


@pytest.mark.parametrize("order", [1, 2, 5])
def test_gauss_legendre_is_exact_for_polynomials(order):
    edges = np.array([0, 0.5, 2, 3])
    x = gna.Quadrature(gna.Axis("x", edges=edges), order)
    integrals = x.integrate(x.points ** (2 * order - 1))
    assert_allclose(integrals.data, np.diff(edges ** (2 * order)) / (2 * order), 1e-13)


def test_rebinning_conserves_events_and_drops_those_outside(device):
    x = gna.constant([1, 2, 3, 4], gna.Axis("e", edges=np.arange(5) * 0.1))
    assert gna.rebin(x, "e", [0, 0.2, 0.4]).data.tolist() == [3, 7]
    inner = gna.rebin(x, "e", [0.1, 0.3])
    assert inner.data.tolist() == [5]
    assert_allclose(inner.axis("e").edges, [0.1, 0.3])


def test_rebinning_keeps_the_order_of_the_axes():
    x = gna.constant(np.ones((2, 4, 3)), ["a", gna.Axis("e", edges=range(5)), "c"])
    assert gna.rebin(x, "e", [0, 2, 4]).axes == x.axes


@pytest.mark.parametrize("edges", [[0, 1.5], [0, 5], [2, 1], [1, 1], [0, np.nan]])
def test_new_edges_must_be_among_the_old_and_increase(edges):
    with pytest.raises(gna.WiringError, match="edge"):
        gna.rebin(gna.constant([1, 2, 3], gna.Axis("e", edges=range(4))), "e", edges)


EDGES = np.array([0.5, 1, 1.2, 2, 3, 3.1, 5])
BINS = gna.Axis("e", edges=EDGES)


def test_resolution_is_a_gaussian_around_each_energy(device):
    centres = (EDGES[1:] + EDGES[:-1]) / 2
    gaussian = stats.norm(centres, centres * np.sqrt(0.01 + 0.04 / centres + 0.09 / centres**2))
    energy = gna.constant(centres, BINS.primed)
    integrated = gna.resolution_matrix(0.1, 0.2, 0.3, BINS, energy=energy)
    assert integrated.axes == ("e", "e'")
    assert_allclose(integrated.data, np.diff(gaussian.cdf(EDGES[:, None]), axis=0), 0, 1e-14)
    sampled = gaussian.pdf(centres[:, None]) * np.diff(EDGES)[:, None]
    result = gna.resolution_matrix(0.1, 0.2, 0.3, BINS, "sampled")
    assert_allclose(result.data, np.where(sampled < 1e-10, 0, sampled), 1e-12)


def test_a_perfect_resolution_moves_nothing(device):
    assert_array_equal(gna.resolution_matrix(0.0, 0.0, 0.0, BINS).data, np.eye(6))


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 0.2), (1.3, -0.4), (0.5, 0)])
def test_a_distortion_shares_bins_by_their_overlap(device, scale, shift):
    source = np.array([0.0, 2.2, 6.0])
    matrix = gna.distortion_matrix(along(source), along(scale * source + shift), "i", BINS)
    moved = scale * EDGES + shift
    overlap = np.minimum(EDGES[1:, None], moved[1:]) - np.maximum(EDGES[:-1, None], moved[:-1])
    assert matrix.axes == ("e", "e'")
    assert_allclose(matrix.data, overlap.clip(0) / np.diff(moved), 0, 1e-13)


def test_an_undistorted_spectrum_has_a_slope_between_the_one_sided_ones():
    scale, source = gna.variable(1.0), along([0.0, 8.0])
    matrix = gna.distortion_matrix(source, scale * source, "i", BINS)
    spectrum = gna.matvec(matrix, gna.constant([1, 4, 2, 8, 3, 5], BINS), over="e")
    slope = gna.jacobian(spectrum, scale).data[1:-1, 0]
    # Events that cross an edge come from the bin below or the bin above it.
    density = np.array([1, 4, 2, 8, 3, 5]) / np.diff(EDGES)
    low, high = (EDGES[1:-1] * f(density[1:], density[:-1]) for f in (np.minimum, np.maximum))
    assert (slope >= low[:-1] - high[1:] - 1e-9).all()
    assert (slope <= high[:-1] - low[1:] + 1e-9).all()


@pytest.mark.parametrize("dm2_32", [2.45e-3, -2.55e-3])
def test_survival_is_the_square_of_the_amplitude(device, dm2_32):
    energy, baseline = np.linspace(1.8, 10, 40), np.array([0, 500, 1600, 53_000])
    theta12, theta13, dm2_21 = 0.59, 0.15, 7.5e-5
    shares = [np.cos(theta12) * np.cos(theta13), np.sin(theta12) * np.cos(theta13), np.sin(theta13)]
    hbar_c = constants.hbar * constants.c / constants.e  # eV m
    phase = (
        baseline[:, None, None] / (2e6 * energy[:, None] * hbar_c) * [0, dm2_21, dm2_21 + dm2_32]
    )
    result = gna.survival(
        along(energy, "e"),
        along(baseline, "l"),
        sin2_2theta12=np.sin(2 * theta12) ** 2,
        sin2_2theta13=np.sin(2 * theta13) ** 2,
        dm2_21=dm2_21,
        dm2_32=dm2_32,
    )
    assert_allclose(result.transpose("l").data, abs(np.exp(1j * phase) @ np.square(shares)) ** 2)


ELECTRON, PROTON, NEUTRON = 0.51099895, 938.272088, 939.565421


def inverse_beta_decay(energy, cosine):
    masses = {"electron_mass": ELECTRON, "proton_mass": PROTON, "neutron_mass": NEUTRON}
    couplings = {"phase_space": 1.71465, "f": 1.0, "g": 1.2701, "f2": 3.706}
    return gna.inverse_beta_decay(energy, cosine, neutron_lifetime=879.4, **masses, **couplings)


def test_inverse_beta_decay_conserves_four_momentum(device):
    deposited, cosine = np.array([1.1, 3, 9])[:, None], np.array([-1, 0.3, 1])
    energy = along(deposited[:, 0], "e")
    neutrino, jacobian, _ = inverse_beta_decay(energy, along(cosine, "c"))
    e, positron = neutrino.data, deposited - ELECTRON
    p = np.sqrt(positron**2 - ELECTRON**2)
    recoil = np.sqrt((e + PROTON - positron) ** 2 - (e**2 + p**2 - 2 * e * p * cosine))
    assert_allclose(recoil, NEUTRON, 1e-12)
    assert_allclose(jacobian.data, gna.jacobian(neutrino, energy).data.sum(-1), 1e-11)


def test_the_cross_section_is_near_that_of_strumia_and_vissani(device):
    """Phys. Lett. B 564, 42, equation 25, which is good to a few per mille."""
    cosine = gna.Quadrature((-1, 1), 5)
    neutrino, _, cross_section = inverse_beta_decay(along([2.0, 4.0, 7.0], "e"), cosine.points)
    e = cosine.integrate(neutrino).data / 2
    positron = e - (NEUTRON - PROTON)
    power = -0.07056 + 0.02018 * np.log(e) - 0.001953 * np.log(e) ** 3
    expected = 1e-43 * positron * np.sqrt(positron**2 - ELECTRON**2) * e**power
    assert_allclose(cosine.integrate(cross_section).data, expected, 0.015)


def test_below_threshold_the_cross_section_and_its_slope_are_zero(device):
    energy = along([0.0, ELECTRON, 0.9], "e")
    *_, cross_section = inverse_beta_decay(energy, 0.5)
    assert not cross_section.data.any()
    assert not gna.gradient(cross_section.sum(), energy).data.any()
