"""A lone fit on the CPU keeps its curvature and its factor where it can. No minimum may suffer."""

import numpy as np
import pytest
from exact_fits import assert_exact, plan_of
from numpy.testing import assert_allclose
from scipy import optimize

import gna


def faint_peaks(count, seed):
    """Their places and widths are hardly determined, so one error changes the curvature wholly."""
    random = np.random.default_rng(seed)
    x = np.linspace(0, 1, 40 * count)
    nominal = np.array(
        [np.full(count, 30.0), (np.arange(count) + 0.5) / count, np.full(count, 0.12 / count)]
    )

    def prediction(m, x, height, centre, width):
        return height * m.exp(-0.5 * ((x - centre) / width) ** 2)

    truth = nominal + random.normal(0, [[8], [0.03 / count], [0.01 / count]], nominal.shape)
    counts = random.poisson(100 + prediction(np, x[:, None], *truth).sum(1))
    free = [gna.Parameter(name, row, axes="k") for name, row in zip("hcw", nominal, strict=True)]
    mean = 100 + prediction(gna, gna.constant(x, "bin"), *free).sum("k")

    def residuals(p):
        mu = 100 + prediction(np, x[:, None], *p.reshape(3, -1)).sum(1)
        return np.sign(mu - counts) * np.sqrt(2 * abs(mu - counts + counts * np.log(counts / mu)))

    return gna.poisson(mean, counts), free, residuals


@pytest.mark.parametrize("count", [12, 20])
@pytest.mark.parametrize("seed", range(6))
def test_a_fit_of_faint_peaks_ends_in_a_minimum(count, seed):
    statistic, free, residuals = faint_peaks(count, seed)
    result = gna.fit(statistic, free)
    assert result.converged
    point = np.hstack(list(result.values.values()))
    further = optimize.least_squares(residuals, point, x_scale="jac", ftol=1e-12, max_nfev=30)
    assert result.statistic < 2 * further.cost + 2e-5


@pytest.mark.parametrize("count", [47, 48, 150])
@pytest.mark.parametrize("width", [0.6, 30])
def test_many_values_on_their_bounds_are_those_of_nnls(count, width):
    """Narrow lines make the curvature a band."""
    random = np.random.default_rng(count)
    z = (np.linspace(0, count - 1, 4 * count) - np.arange(count)[:, None]) / width
    shapes = np.exp(-0.5 * z**2) * (abs(z) < 4) * random.uniform(0, 1, z.shape)
    data = np.maximum(random.normal(size=count), 0) @ shapes + random.normal(0, 0.3, 4 * count)
    areas = gna.Parameter("areas", np.ones(count), bounds=(0, None), axes="k")
    prediction = gna.contract(areas, gna.constant(shapes, ["k", "bin"]), over="k")
    result = gna.fit(gna.chi2(prediction, data, 1.0), [areas])
    expected, norm = optimize.nnls(shapes.T, data)
    assert (expected == 0).sum() > count / 10
    assert result.statistic == pytest.approx(norm**2, abs=1e-5)
    assert_allclose(result.values["areas"], expected, atol=2e-3)


@pytest.mark.parametrize("count", [40, 70])
def test_large_residuals_in_many_values_leave_exact_errors(count, device):
    random = np.random.default_rng(count)
    design, data = random.normal(0, 0.3, (count, 3 * count)), random.normal(0, 2, 3 * count)
    p = gna.Parameter("p", np.zeros(count), sigma=0.5, axes="k")
    y = gna.sin(gna.contract(p, gna.constant(design, ["k", "bin"]), over="k"))
    assert_exact(
        gna.fit(gna.chi2(y, data, 1.0) + gna.pulls(p), [p]),
        lambda x: ((np.sin(x @ design) - data) ** 2).sum() + 4 * x @ x,
    )


def test_a_fitted_variance_converges_like_a_fitted_mean(device):
    x = np.linspace(0, 1, 400)
    data = np.random.default_rng(0).normal(2, np.exp(1 - 2 * x))
    free = level, first, slope = [gna.Parameter(name, 0.1) for name in ("level", "first", "slope")]
    along = gna.constant(x, "i")
    statistic = gna.chi2(level + 0 * along, data, gna.exp(first + slope * along), log_det=True)
    result = gna.fit(statistic, free)
    assert_exact(
        result, lambda p: ((data - p[0]) ** 2 * np.exp(-p[1] - p[2] * x) + p[1] + p[2] * x).sum()
    )
    assert result.evaluations < 25


def test_a_gaussian_process_has_exact_errors(device):
    random = np.random.default_rng(1)
    t = np.sort(random.uniform(0, 10, 40))
    lag = (t[:, None] - t) ** 2
    data = random.multivariate_normal(np.ones(40), np.exp(-0.5 * lag) + 0.01 * np.eye(40))
    free = level, size, rate = [gna.Parameter(name, 0.3) for name in ("level", "size", "rate")]
    kernel = gna.exp(size - gna.exp(rate) * gna.constant(lag, ["t", "t'"]))
    mean = level * gna.constant(np.ones(40), "t")

    def function(p):
        matrix = np.exp(p[1] - np.exp(p[2]) * lag) + 0.01 * np.eye(40)
        determinant = np.linalg.det(10 * matrix)
        return (
            (data - p[0]) @ np.linalg.solve(matrix, data - p[0])
            + np.log(determinant)
            - 40 * np.log(10)
        )

    assert_exact(
        gna.fit(gna.chi2(mean, data, 0.01, covariance=kernel, log_det=True), free), function
    )


def test_data_that_are_fitted_too_have_exact_errors(device):
    x = np.linspace(1, 2, 30)
    seen = 3 * x + np.random.default_rng(2).normal(0, 0.1, 30)
    free = slope, gain = gna.Parameter("slope", 2.0), gna.Parameter("gain", 1.0, sigma=0.05)
    compared = gna.chi2(slope * gna.constant(x, "i"), gain * gna.constant(seen, "i"), 0.01)
    assert_exact(
        gna.fit(compared + gna.pulls(gain), free),
        lambda p: 100 * ((p[0] * x - p[1] * seen) ** 2).sum() + 400 * (p[1] - 1) ** 2,
    )


@pytest.mark.parametrize("hidden", [0, 0.5])
def test_values_without_a_slope_are_checked_beside_a_kink(hidden, device):
    """`a` ends on its kink. `b` starts on one, behind which the statistic may fall."""
    free = a, b, rest = [
        gna.Parameter("a", 1.0),
        gna.Parameter("b", 0.0),
        gna.Parameter("rest", np.zeros(5), axes="k"),
    ]
    statistic = 3 * abs(a) + (a - 1) ** 2 + b**2 - hidden * abs(b) + (rest**2).sum() + 5
    result = gna.fit(statistic, free)
    assert result.statistic == pytest.approx(6 - hidden**2 / 4, abs=1e-5)


def test_the_jacobian_along_a_fine_table_stays_a_band():
    """Each bin's points reach eight of 200 knots, and a response then mixes the bins."""
    random = np.random.default_rng(3)
    points = np.linspace(0, 192, 100)[:, None] + np.linspace(0, 6, 15)
    response, flux = random.uniform(size=(20, 100)), random.uniform(size=points.shape)
    heights = gna.Parameter("heights", np.ones(200), sigma=0.1, axes="knot")
    curve = gna.interpolate(
        gna.constant(points, ["bin", "point"]), np.arange(200.0), heights, over="knot"
    )
    inside = gna.exp(curve) * gna.constant(flux, ["bin", "point"])
    seen = gna.contract(inside, gna.constant(response, ["seen", "bin"]), over=["bin", "point"])
    statistic = gna.poisson(seen, random.poisson(seen.data)) + gna.pulls(heights)
    sizes = [
        float(row.split()[2])
        for row in plan_of(statistic, [heights]).splitlines()
        if row[:4].strip().isdigit() and "steps" not in row
    ]
    assert max(sizes) < 8 * points.size * 200 / 2
