"""Where batch axes go, and that they may be dropped and renamed on the way."""

import numpy as np
import pytest

import gna


def test_a_plan_puts_batch_axes_first_in_the_order_of_vary(device):
    x, y = gna.Parameter("x", 1.0), gna.Parameter("y", 1.0)
    plan = gna.plan(gna.constant([1.0, 2.0], "bin") * y + x, vary=[x, y])
    result = plan({y: gna.constant([1, 2, 3], "b"), x: gna.constant([0, 10, 20, 30], "a")})
    expected = np.arange(4)[:, None, None] * 10 + np.outer([1, 2, 3], [1, 2])
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("variance", ["cnp", "neyman"])
def test_a_batch_of_covariance_fits_matches_a_loop(device, variance):
    rng = np.random.default_rng(3)
    scale = gna.Parameter("scale", 1.0)
    exposure = gna.constant([1.0, 2.0, 3.0], "toy")
    shape = gna.constant(np.linspace(100, 200, 6), "bin")
    counts = rng.poisson(np.outer(exposure.data, shape.data))
    matrix = gna.constant(30 + 10 * np.eye(6), ["bin", "bin'"])

    def fitted(prediction, data):
        statistic = gna.chi2(prediction, data, variance, covariance=matrix, over="bin")
        return gna.fit(statistic, scale).values["scale"]

    prediction = (scale * shape * exposure).transpose("toy", "bin")
    batch = fitted(prediction, gna.constant(counts, ["toy", "bin"]))
    loop = [fitted(scale * shape * (k + 1), counts[k]) for k in range(3)]
    np.testing.assert_allclose(batch, loop, atol=1e-6)


def test_a_fixed_total_is_not_cut_into_chunks(device):
    count = 2_000_000
    weights, x = gna.constant(np.ones(count), "event"), gna.variable(np.ones(count), "event")
    shares = gna.cumulative_sum(gna.stack([x * weights, x], "k"), "k") / weights.sum()
    plan = gna.plan(shares, x)
    np.testing.assert_allclose(plan()[:, -1], [1 / count, 2 / count], 1e-15)
    assert device == "cuda" or "chunks" in plan.explain()


def test_a_plan_takes_values_for_a_result_whose_axes_were_swapped(device):
    swapped = gna.constant(np.zeros((2, 2)), ("a", "b")).rename({"a": "b", "b": "a"})
    plan = gna.plan(swapped + 1, swapped)
    assert plan({swapped: [[1, 2], [3, 4]]}).tolist() == [[2, 3], [4, 5]]


def test_a_plan_reads_a_fixed_batch_from_its_cache():
    scale, slope = gna.Parameter("scale", 2.0), gna.Parameter("slope", 1.0)
    slopes = gna.constant([1.0, 2.0], "toy")
    batch = gna.substitute(gna.exp(slope * gna.constant([0.0, 1.0], "i")).sum(), {slope: slopes})
    np.testing.assert_allclose(gna.plan(scale * batch, scale)(), 2 + 2 * np.exp([1, 2]))
    assert batch.node.calls == 1
