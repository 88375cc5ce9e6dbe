"""On the CPU, steps along a long axis run strip by strip."""

import numpy as np
import pytest
from exact_fits import assert_exact, plan_of
from numpy.testing import assert_allclose, assert_array_equal

import gna


def mixture(events, dtype="float64"):
    random = np.random.default_rng(events)
    shapes = random.uniform(0.1, 1, (9, events)).astype(dtype)
    weights = gna.Parameter("weights", np.full(9, 1.0), axes="k")
    density = gna.contract(gna.constant(shapes, ["k", "event"]), weights, over="k")
    return shapes, weights, density


@pytest.mark.parametrize("events", [40_960, 50_001])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-13), ("float32", 1e-5)])
def test_sums_over_strips_lose_no_term(events, dtype, tolerance):
    shapes, weights, density = mixture(2 * events if dtype == "float32" else events, dtype)
    total = gna.log(density).sum()
    plan = gna.plan([total, gna.gradient(total, [weights])], [weights])
    assert "in strips" in plan.explain()
    for x in (np.arange(1.0, 10), np.linspace(2, 1, 9)):
        value, gradient = plan({weights: x})
        assert_allclose(value, np.log(x @ shapes).sum(), rtol=tolerance)
        assert_allclose(gradient, (shapes / (x @ shapes)).sum(1), rtol=tolerance)


def test_an_array_that_later_steps_read_is_whole():
    """The mean must be known before any deviation from it."""
    shapes, weights, density = mixture(50_001)
    y = gna.sqrt(density)
    spread = gna.log(1 + (y - y.sum() / 50_001) ** 2).sum()
    plan = gna.plan(spread, [weights])
    assert "in strips" in plan.explain()
    root = np.sqrt(shapes.sum(0))
    assert_allclose(plan({}), np.log(1 + (root - root.mean()) ** 2).sum(), rtol=1e-12)


def test_a_histogram_and_a_lookup_run_in_strips():
    shapes, weights, density = mixture(50_001)
    index = np.random.default_rng(0).integers(20, size=50_001)
    factors = gna.Parameter("factors", np.linspace(1, 2, 20), axes="cell")
    where = gna.constant(index, "event")
    each = gna.sin(density * gna.take(factors, "cell", where))
    filled = gna.histogram({gna.Axis("bin", edges=np.arange(21.0)): where}, each, over="event")
    plan = gna.plan(filled, [weights, factors])
    assert "in strips" in plan.explain()
    expected = np.bincount(index, np.sin(shapes.sum(0) * factors.data[index]))
    assert_allclose(plan({}), expected, rtol=1e-11)


def test_no_bit_depends_on_the_threads(set_threads):
    results = []
    for threads in (1, 3):
        set_threads(threads)
        _, weights, density = mixture(50_001)
        results.append(gna.plan(gna.gradient(gna.log(density).sum(), [weights]), [weights])({}))
    assert_array_equal(*results)


def test_a_failed_check_in_a_late_strip_names_its_element():
    _, weights, density = mixture(50_001)
    offset = np.where(np.arange(50_001) == 49_000, -100.0, 0)
    x = density + gna.constant(offset, "event")
    plan = gna.plan(
        gna.interpolate(x, gna.constant([0, 20], "k"), [1, 2], "k", outside="error").sum(),
        [weights],
    )
    assert "in strips" in plan.explain()
    with pytest.raises(gna.Error, match="49000"):
        plan({})


def test_an_unbinned_fit_in_strips_has_exact_errors():
    shapes, weights, density = mixture(40_000)
    norms = shapes.sum(1) / 5
    statistic = 2 * (weights * gna.constant(norms, "k")).sum() - 2 * gna.log(density).sum()
    assert "in strips" in plan_of(statistic, [weights])
    assert_exact(
        gna.fit(statistic, [weights]), lambda x: 2 * x @ norms - 2 * np.log(x @ shapes).sum()
    )
