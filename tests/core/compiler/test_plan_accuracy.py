"""A plan is as accurate as the formula as written. GNA_SEEDS=FIRST:LAST tries other graphs."""

import re

import numpy as np
import pytest
from awkward_graphs import AwkwardGraph
from numpy.testing import assert_allclose, assert_array_equal
from random_graphs import seeds

import gna

UNIX = 1.7e9
RANDOM = np.random.default_rng(1)
TIMES, WEIGHTS = UNIX + RANDOM.normal(0, 1e-3, 20_000), RANDOM.random(20_000)


def readings(output, vary):
    """By a plan, by a substitution, and as the first of a batch."""
    yield gna.plan(output, vary)()
    copies = {x: gna.constant(x.data, x.axes, dtype=x.dtype) for x in vary}
    yield gna.substitute(output, copies).transpose(*output.axes).data
    x = vary[0]
    both = gna.constant(np.stack([x.data] * 2), ("point", *x.axes), dtype=x.dtype)
    batch = gna.plan(output, vary)({x: both})
    yield batch[0] if batch.ndim > len(output.axes) else batch


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs extended precision")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("device", "seed"),
    [("cpu", seed) for seed in seeds(100)] + [("cuda", seed) for seed in seeds(3)],
    indirect=["device"],
)
def test_a_random_graph_keeps_the_rounding_of_its_formula(device, seed, dtype):
    graph = AwkwardGraph(seed, dtype, steps=5 + seed % 14)
    for term in graph.terms:
        graph.check(term, term.output.data)
    for term in graph.terms[-4:]:
        vary = [x for x in graph.variables if graph.random.random() < 0.6] or graph.variables
        for got in readings(term.output, vary):
            graph.check(term, got)


# Each gives the sum of w (t - t0), without rounding before the difference is taken.
MOMENTS = {
    "difference": lambda t, t0, w: (w * (t - t0)).sum(),
    "sum": lambda t, t0, w: (w * (t + (0 - t0))).sum(),
    "negated": lambda t, t0, w: -(w * (-t + t0)).sum(),
    "other units": lambda t, t0, w: (w * (t - 4 * (t0 / 4))).sum(),
    "two offsets": lambda t, t0, w: (w * (t - ((t0 - 1000) + 1000))).sum(),
    "computed offset": lambda t, t0, w: (w * (t - abs(t0) ** 1.0)).sum(),
    "computed times": lambda t, t0, w: (w * (t * 2 / 2 - gna.sqrt(t0 * t0))).sum(),
    "drifting clock": lambda t, t0, w: (w * (t * (t0 > 0) - t0)).sum(),
    "contraction": lambda t, t0, w: gna.contract(w, t - t0, over="i"),
    "histogram": lambda t, t0, w: gna.histogram(
        {gna.Axis("bin", edges=[0, 1]): w}, w * (t - t0), over="i"
    ).sum(),
}


@pytest.mark.parametrize("moment", MOMENTS.values(), ids=MOMENTS)
def test_an_offset_cancels_before_a_sum_wherever_the_plan_was_made(device, moment):
    t0 = gna.Parameter("t0", 1.0)
    plan = gna.plan(moment(gna.constant(TIMES, "i"), t0, gna.constant(WEIGHTS, "i")), [t0])
    assert_allclose(plan({t0: UNIX}), WEIGHTS @ (TIMES - UNIX), 1e-11)


@pytest.mark.parametrize("terms", [1, 30])
def test_a_small_term_is_added_after_the_difference(device, terms):
    t0, delay = gna.Parameter("t0", -UNIX), gna.constant(np.full(4, 5e-8), "i")
    total = gna.constant(np.full(4, UNIX), "i") + t0
    for _ in range(terms):
        total = delay + total
    for got in readings(total, [t0]):
        assert_allclose(got, terms * 5e-8, 1e-14)


def test_a_flat_background_is_still_folded_through_a_response():
    level, spectrum = gna.Parameter("level", 2.0), gna.constant(WEIGHTS, "i")
    plan = gna.plan((spectrum * (spectrum + level)).sum(), [level])
    assert_allclose(plan(), WEIGHTS @ (WEIGHTS + 2), 1e-13)
    assert float(re.search(r"(\S+) flops,", plan.explain())[1]) < 10


def test_the_gradient_of_a_line_in_unix_time_keeps_its_digits(device):
    a, b, t0 = gna.Parameter("a", 1.0), gna.Parameter("b", 300.0), gna.Parameter("t0", UNIX)
    dt = TIMES - UNIX
    data = 1 + 300 * dt + 1e-6 * WEIGHTS
    line = a + b * (gna.constant(TIMES, "i") - t0)
    chi2 = gna.chi2(line, gna.constant(data, "i"), variance=1.0)
    value, gradient = gna.plan([chi2, gna.gradient(chi2, [a, b, t0])], [a, b, t0])()
    r = np.longdouble(1) + 300 * np.longdouble(dt) - data
    assert_allclose(value, float(r @ r), 1e-10)
    assert_allclose(gradient, np.array([2 * r.sum(), 2 * r @ dt, -600 * r.sum()], float), 1e-8)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "formula",
    [
        lambda m, x, k: x / k >= 1,
        lambda m, x, k: x / k - 1 >= 0,
        lambda m, x, k: m.floor((x - k) * 0.1),
        lambda m, x, k: m.floor(x * 0.1 * k / k * 10),
        lambda m, x, k: m.sqrt(abs(x / k - 1)),
        lambda m, x, k: m.sqrt(abs(k * 0.1 - x * 0.1)),
        lambda m, x, k: m.where(x * 0.1 * 3 < k * 0.1 * 3, x, k),
    ],
)
def test_a_threshold_sees_the_bits_that_were_written(device, formula, dtype):
    values = np.arange(3000, dtype=dtype)
    x, k = gna.variable(values, "i"), gna.variable(dtype(49))
    for vary in ([k], [x], [x, k]):
        for got in readings(formula(gna, x, k), vary):
            assert_array_equal(got, formula(np, values, dtype(49)))


@pytest.mark.parametrize("size", [10, 70_000])
@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize(("dtype", "large"), [(np.float64, 1e200), (np.float32, 1e25)])
@pytest.mark.parametrize("varied", ["a", "b", "ac", "abc"])
@pytest.mark.parametrize("formula", [lambda a, b, c: (a * b) * c, lambda a, b, c: (a / c) / b])
def test_a_product_stays_in_range(formula, varied, dtype, large, summed, size):
    for small in (1 / large, large):
        values = {
            "a": np.full(size, small),
            "b": np.full(size, 1 / small),
            "c": np.full(size, small),
        }
        x = {name: gna.variable(array.astype(dtype), "i") for name, array in values.items()}
        y = formula(**x).sum() / size if summed else formula(**x)
        assert_allclose(gna.plan(y, [x[name] for name in varied])(), small, 1e-4)


def test_a_sum_of_products_stays_in_range_for_later_values(device):
    a, b, c = (gna.variable(np.ones(10), "i") for _ in range(3))
    plan = gna.plan([(a * (b * c)).sum(), ((a * c) * b).sum()], [a, b, c])
    values = {a: np.full(10, 1e-200), b: np.full(10, 1e-200), c: np.full(10, 1e200)}
    assert_allclose(plan(values), [1e-199, 1e-199], 1e-14)


@pytest.mark.parametrize(("dtype", "large"), [(np.float64, 1e200), (np.float32, 1e25)])
@pytest.mark.parametrize("small", ["ab", "ac", "bc"])
@pytest.mark.parametrize("varied", ["a", "b", "c", "ab", "bc", "abc"])
@pytest.mark.parametrize("summed", [False, True])
def test_a_regrouped_product_stays_in_range_for_later_values(summed, varied, small, dtype, large):
    axes = {"a": "i", "b": "j", "c": "i"}
    x = {name: gna.variable(np.ones(40, dtype), axis) for name, axis in axes.items()}
    (big,) = set("abc") - set(small)
    y = x[small[0]] * x[big] * x[small[1]]
    plan = gna.plan(y.sum() / 1600 if summed else y, [x[name] for name in varied])
    assert_allclose(plan(), 1, 1e-6)
    later = {name: np.full(40, 1 / large if name in small else large, dtype) for name in x}
    for name in set(x) - set(varied):
        x[name].value = later[name]
    assert_allclose(plan({x[name]: later[name] for name in varied}), 1 / large, 1e-5)


def test_small_corrections_leave_a_plan_fast():
    pulls = [gna.Parameter(f"pull{k}", 0.0) for k in range(6)]
    with gna.precision(np.float32):
        y = gna.constant(np.float32(WEIGHTS), "i")
        for pull in pulls:
            y = y * (1 + pull)
        plan = gna.plan(y.sum(), pulls)
    plan()
    with gna.profile() as profile:
        found = plan(dict.fromkeys(pulls, 1e-17))
    assert_allclose(found, WEIGHTS.sum(), 1e-6)
    assert 0 < profile.total.bytes < len(WEIGHTS)


def test_a_nan_that_is_not_selected_flips_no_comparison(device):
    a = gna.Parameter("a", 2.0)
    logarithm = gna.log(a * gna.constant([-1.0, 1.0, 2.0], "i"))
    bins = gna.Axis("bin", edges=[1, 2, 3])
    binned = gna.histogram({bins: gna.constant([0.0, 1.0, 2.0], "i")}, logarithm, over="i")
    weights = gna.constant(np.ones((2, 3)), ["bin", "j"])
    contracted = gna.contract(binned, weights, a, over=["bin", "j"])
    for selected in (logarithm.sel(i=[2, 1]), binned, binned.sum(), contracted):
        assert (gna.plan(selected > 0, [a])() == 1).all()
        assert (gna.plan(gna.where(selected * 0, 1, 2), [a])() == 2).all()
    # Nor does a check refuse it.
    counts = gna.histogram({gna.Axis("sum", edges=[0, 5, 20]): contracted}, 1, over=[])
    assert gna.plan(counts, [a])().tolist() == [0, 1]


@pytest.mark.parametrize(("dtype", "far"), [(np.float64, 400), (np.float32, 60)])
def test_exponentials_that_cancel_stay_in_their_order(device, dtype, far):
    v = gna.variable(np.zeros(10, dtype), "i")
    y = gna.exp(-v) * gna.exp(v * gna.constant(np.ones(50, dtype), "j")) * gna.exp(-v * 1.01)
    found = gna.plan(y.sum(), [v])({v: np.full(10, far, dtype)})
    assert_allclose(found, 500 * np.exp(-1.01 * far), 1e-4)


def test_the_shares_of_a_subnormal_sum_are_finite(device):
    m = gna.Parameter("m", 0.0)
    g = gna.exp(-0.5 * (gna.constant([38.0, 38.1], "i") - m) ** 2)
    mean = (g / g.sum() * gna.constant([0.0, 1.0], "i")).sum()
    assert_allclose(gna.plan(mean, [m])(), 1 / (1 + np.exp(3.805)), 1e-6)


def test_a_check_on_a_prediction_does_not_keep_a_fit_from_folding_its_response():
    response = gna.constant(RANDOM.uniform(size=(400, 400)), ["fine", "true"])
    x, slope = gna.constant(np.linspace(0, 1, 400), "true"), gna.Parameter("slope", 0.5)
    fine = gna.contract(response, gna.sin(1 + slope * x), over="true")
    mean = gna.take(fine, over="fine", index=gna.constant([3, 200, 399], "bin"))
    data = gna.constant(mean.data, "bin")
    statistic = gna.chi2(mean, data, variance=data, covariance=np.ones((3, 3)))
    model = gna.Model(mean, data, statistic, [slope])
    slope.value = 0.4
    model.fit()
    with gna.profile() as profile:
        fit = model.fit()
    assert_allclose(fit.values["slope"], 0.5, 1e-3)
    assert 0 < profile.total.bytes < fit.evaluations * 400 * 400
