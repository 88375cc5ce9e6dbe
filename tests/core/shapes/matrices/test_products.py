"""The products that the CPU does not leave to Eigen. Whole numbers give NumPy's bits."""

import numpy as np
import pytest
from exact_fits import plan_of
from numpy.testing import assert_allclose, assert_array_equal

import gna


@pytest.mark.parametrize("thin", [8, 9, 13, 21, 24])
@pytest.mark.parametrize(
    ("rows", "terms"), [(24, 25), (35, 300), (300, 35), (601, 17), (1203, 600)]
)
def test_a_thin_product_is_right_in_every_layout(thin, rows, terms, set_threads):
    """The longer axis of an array is the inner one."""
    random = np.random.default_rng(thin)
    a, b = (random.integers(-9, 10, shape) * 1.0 for shape in ((rows, terms), (terms, thin)))
    for threads in (1, 3):
        set_threads(threads)
        left, right = gna.constant(a, ["row", "term"]), gna.constant(b, ["term", "thin"])
        for pair in ((left, right), (right, left)):
            assert_array_equal(
                gna.contract(*pair, over="term").transpose("row", "thin").data, a @ b
            )


def test_a_nan_in_a_thin_product_stays_in_its_row():
    a = np.ones((50, 20))
    a[47, 3] = np.nan
    left, right = gna.constant(a, ["row", "term"]), gna.constant(np.ones((20, 9)), ["term", "thin"])
    assert_array_equal(gna.contract(left, right, over="term").data, a @ np.ones((20, 9)))


@pytest.mark.parametrize(("lines", "bins"), [(13, 130), (50, 333), (101, 700)])
@pytest.mark.parametrize("width", [0.3, 100])
def test_a_symmetric_product_gives_the_curvature(lines, bins, width):
    """Narrow lines make a band, whose tails are subnormal. One step must solve a linear problem."""
    random = np.random.default_rng(lines)
    z = (np.linspace(0, lines - 1, bins) - np.arange(lines)[:, None]) / width
    shapes = np.exp(-0.5 * z**2) * random.uniform(0.5, 1, z.shape)
    data, variance = random.normal(size=bins), random.uniform(1, 2, bins)
    areas = gna.Parameter("areas", np.zeros(lines), axes="line")
    prediction = gna.contract(areas, gna.constant(shapes, ["line", "bin"]), over="line")
    statistic = gna.chi2(prediction, data, gna.constant(variance, "bin"))
    counts = gna.poisson(1e4 + prediction, 1e4 + data)
    assert "Gram" in plan_of(counts, [areas])
    for compared, weights in ((statistic, 1 / variance), (counts, np.full(bins, 1e-4))):
        result = gna.fit(compared, [areas])
        covariance = np.linalg.inv(shapes * weights @ shapes.T)
        pulls = (result.values["areas"] - covariance @ shapes @ (weights * data)) / result.errors[
            "areas"
        ]
        assert_allclose(pulls, 0, atol=1e-3)
        assert result.evaluations <= 4


@pytest.mark.parametrize(("rows", "columns"), [(8, 8), (9, 14), (47, 11), (48, 48)])
@pytest.mark.parametrize("terms", [128, 515, 1031])
def test_a_few_long_sums_are_right(rows, columns, terms):
    random = np.random.default_rng(terms)
    a, b = (random.integers(-9, 10, (n, terms)) * 1.0 for n in (rows, columns))
    left, right = gna.constant(a, ["row", "term"]), gna.constant(b, ["column", "term"])
    assert_array_equal(gna.contract(left, right, over="term").data, a @ b.T)
