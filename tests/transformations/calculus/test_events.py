"""Histograms of events, and products and running sums along long axes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gna


def regular(name, bins):
    return gna.Axis(name, edges=np.linspace(0, 1, bins + 1))


@pytest.fixture(params=[1, 3])
def threads(request):
    before = gna.info()["threads"]
    gna.set_threads(request.param)
    yield
    gna.set_threads(before)


@pytest.mark.parametrize("bins", [(1,), (40,), (30, 50), (20, 30, 25)])
def test_a_histogram_is_that_of_numpy(device, threads, bins):
    random = np.random.default_rng(1)
    points, weights = random.uniform(-0.1, 1.1, (len(bins), 200_003)), random.normal(1, 1, 200_003)
    axes = [regular(f"x{k}", count) for k, count in enumerate(bins)]
    w = gna.variable(weights, "event")
    filled = gna.histogram(dict(zip(axes, points, strict=True)), w, over="event", squares=True)
    edges = [axis.edges for axis in axes]
    for lazy, planned, power in zip(filled, gna.plan(filled, w)(), (1, 2), strict=True):
        expected = np.histogramdd(points.T, edges, weights=weights**power)[0]
        assert_allclose(lazy.data, expected, 1e-11, 1e-11)
        assert_allclose(planned, expected, 1e-11, 1e-11)


def test_a_histogram_repeats_to_the_bit(device):
    random = np.random.default_rng(2)
    x, weights = random.uniform(0, 1, (2, 100_000))
    first, second = (
        gna.histogram({regular("x", 9): x}, gna.constant(weights, "e"), over="e") for _ in "12"
    )
    assert_array_equal(first.data, second.data)


def test_events_on_edges_go_up_but_for_the_last(device):
    x = [0, 1, 1, 3, -np.inf, np.inf, np.nextafter(3, 4)]
    for precision in ("float64", "float32"):
        with gna.precision(precision):
            filled = gna.histogram({gna.Axis("x", edges=[0, 1, 2, 3]): x}, over="event")
        assert_array_equal(filled.data, [1, 2, 1])


def test_float32_weights_lose_no_digits_in_a_full_bin(device):
    with gna.precision("float32"):
        weights = gna.constant(np.full(10**6, 0.1, np.float32), "event")
        filled = gna.histogram({regular("x", 1): np.zeros(10**6)}, weights, over="event")
    assert_allclose(filled.data, 1e5, 1e-6)


def test_no_events_give_an_empty_histogram(device):
    assert_array_equal(gna.histogram({regular("x", 2): []}, over="event").data, [0, 0])


def test_the_weight_of_an_event_outside_may_be_nan(device):
    scale = gna.Parameter("scale", 2.0)
    weights = scale * gna.constant([1, np.nan], "event")
    filled = gna.histogram({regular("x", 2): [0.1, 5]}, weights, over="event")
    assert_array_equal(filled.data, [2, 0])
    assert_array_equal(gna.plan(filled, scale)(), [2, 0])


def test_a_coordinate_that_is_nan_is_named(device):
    with pytest.raises(gna.EvaluationError, match='along "x" is NaN at event=1'):
        _ = gna.histogram({regular("x", 2): [0.1, np.nan]}, over="event").data


def test_events_move_between_bins_for_each_entry_of_a_batch(device):
    x = np.random.default_rng(3).uniform(0, 1, 50)
    scale, scales = gna.Parameter("scale", 1.0), np.linspace(0.5, 1.5, 20_000)
    filled = gna.histogram({regular("x", 4): scale * gna.constant(x, "event")}, over="event")
    batch = gna.substitute(filled, {scale: gna.constant(scales, "k")}).transpose("k").data
    assert_array_equal(batch[::997], [np.histogram(s * x, 4, (0, 1))[0] for s in scales[::997]])


def test_a_reweighting_fit_finds_the_slope_of_its_data(device):
    x = gna.constant(np.random.default_rng(4).uniform(0, 1, 50_000), "event")
    slope = gna.Parameter("slope", 1.7)
    prediction = gna.histogram({regular("x", 50): x}, gna.exp(-slope * x), over="event")
    statistic = gna.poisson(prediction, gna.snapshot(prediction))
    slope.value = 0.5
    assert gna.fit(statistic, slope).values["slope"] == pytest.approx(1.7, abs=1e-5)


@pytest.mark.parametrize("factors", [[2, 3, 5], [0, 3, 5], [2, 0, 0], [2, 1e-30, 5], [0, 0, 0]])
def test_a_product_has_its_derivatives_at_and_near_zeros(device, factors):
    a, b, c = factors
    x = gna.Parameter("x", factors, axes="i")
    product = gna.product(x, over="i")
    assert product.value == pytest.approx(a * b * c, rel=1e-15, abs=0)
    for slopes in (gna.gradient(product, x), gna.jacobian(product, x)):
        assert_allclose(slopes.data, [b * c, a * c, a * b], 1e-15, 1e-16)
        assert_allclose(gna.jacobian(slopes, x).data, [[0, c, b], [c, 0, a], [b, a, 0]], 0, 1e-14)


def test_the_product_of_nothing_is_one(device):
    assert gna.product(gna.constant([], "i"), over="i").value == 1


@pytest.mark.parametrize("shape", [(100_001, 1), (3, 70_000), (300, 301)])
def test_long_products_and_running_sums_are_those_of_numpy(device, threads, shape):
    values = np.random.default_rng(5).normal(1, 1e-3, shape)
    x = gna.constant(values, ["i", "j"])
    assert_allclose(gna.product(x, "i").data, values.prod(0), 1e-11)
    assert_allclose(gna.cumulative_sum(x, "i").data, values.cumsum(0), 1e-12)
    backwards = values[:, ::-1].cumsum(1)[:, ::-1]
    assert_allclose(gna.cumulative_sum(x, "j", reverse=True).data, backwards, 1e-12)


def test_threads_share_one_long_sum(threads):
    values = np.random.default_rng(6).uniform(0, 1, (3, 400_001))
    x = gna.variable(values, ["i", "j"])
    waves = gna.sin(x)
    total, rows, kept = gna.plan([waves.sum(), waves.sum("j"), waves], x)()
    assert_allclose(total, np.sin(values).sum(), 1e-12)
    assert_allclose(rows, np.sin(values).sum(1), 1e-12)
    assert_allclose(kept, np.sin(values), 1e-14)


def test_a_plan_keeps_a_quotient_on_its_edge(device):
    counts = gna.variable(49.0 * np.arange(1, 6), "event")
    filled = gna.histogram({gna.Axis("x", edges=range(7)): counts / 49}, over="event")
    floors, bins = gna.plan([gna.floor(counts / 49), filled], counts)()
    assert_array_equal(floors, [1, 2, 3, 4, 5])
    assert_array_equal(bins, [0, 1, 1, 1, 1, 1])
