"""Differential equations and roots, against closed forms and SciPy."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special

import gna

UNEVEN = np.array([0.0, 0.3, 0.4, 1.1, 2.0])


def hessian(output, parameters):
    return gna.jacobian(gna.gradient(output, parameters), parameters).data


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("midpoint", 2), ("rk4", 4)])
def test_each_method_has_its_order(method, order, device):
    def error(substeps):
        times = gna.constant(UNEVEN, "time")
        y = gna.solve_ode(lambda t, y: y * gna.cos(t), 1, times, substeps=substeps, method=method)
        return abs(y.data - np.exp(np.sin(UNEVEN))).max()

    assert np.log2(error(32) / error(64)) == pytest.approx(order, abs=0.1)


def test_one_step_is_the_taylor_polynomial(device):
    y = gna.solve_ode(lambda t, y: y, 1, gna.constant([0.0, 1.0], "time"))
    assert_allclose(y.data, [1, 1 + 1 + 1 / 2 + 1 / 6 + 1 / 24], rtol=1e-15)


def test_an_epidemic_matches_scipy(device):
    def slope(t, y):
        caught, cured = 1.5 * y["healthy"] * y["ill"], 0.4 * y["ill"]
        return {"healthy": -caught, "ill": caught - cured}

    days = np.linspace(1, 20, 20)
    start = {"healthy": 0.99, "ill": 0.01}
    found = gna.solve_ode(slope, start, gna.constant(days, "day"), start=0, substeps=50)
    expected = integrate.solve_ivp(
        lambda t, y: [*slope(t, dict(zip(start, y, strict=True))).values()],
        (0, 20),
        [*start.values()],
        t_eval=days,
        rtol=1e-12,
        atol=1e-14,
    )
    assert_allclose([x.data for x in found.values()], expected.y, rtol=1e-7)


def test_a_complex_wave_turns(device):
    energy = gna.constant([1.0, 2.5], "level")
    wave = gna.solve_ode(
        lambda t, y: -1j * energy * y, 1, gna.constant(UNEVEN, "time"), substeps=200
    )
    assert_allclose(wave.data, np.exp(-1j * np.outer(UNEVEN, [1, 2.5])), atol=1e-9)


@pytest.mark.parametrize("substeps", [1, 40])
def test_derivatives_reach_the_rate_the_start_and_the_times(substeps, device):
    p = size, rate, end = [gna.Parameter(*x) for x in (("size", 2), ("rate", 0.7), ("end", 1.5))]
    times = end * gna.constant(np.linspace(0, 1, 400 // substeps + 1), "time")
    found = gna.solve_ode(lambda t, y: -rate * y, size, times, substeps=substeps)
    exact = size * gna.exp(-rate * times)
    assert_allclose(gna.jacobian(found, p).data, gna.jacobian(exact, p).data, atol=1e-10)
    assert_allclose(hessian(found.sum(), p), hessian(exact.sum(), p), atol=1e-8)


def test_a_fit_of_an_oscillator_has_the_errors_of_the_closed_form(device):
    size, omega = gna.Parameter("size", 1.1), gna.Parameter("omega", 1.9)
    t = gna.constant(np.linspace(0, 3, 30), "time")
    data = gna.constant(np.cos(2 * t.data) + np.random.default_rng(2).normal(0, 0.1, 30), "time")
    x, _ = gna.solve_ode(lambda t, y: (y[1], -(omega**2) * y[0]), (size, 0), t, substeps=10)
    x, size, omega = pickle.loads(pickle.dumps((x, size, omega)))
    found, exact = (
        gna.fit(gna.chi2(y, data, 0.01), [size, omega]) for y in (x, size * gna.cos(omega * t))
    )
    for name in ("size", "omega"):
        assert found.values[name] == pytest.approx(exact.values[name], rel=1e-5)
        assert found.errors[name] == pytest.approx(exact.errors[name], rel=1e-4)


def test_each_run_may_have_its_own_times(device):
    times = gna.constant([[0, 1, 2], [2, 1.5, 0]], ["run", "time"])
    y = gna.solve_ode(lambda t, y: 2 * t, 0, times, over="time")
    assert_allclose(y.transpose("run").data, [[0, 1, 4], [0, -1.75, -4]], atol=1e-14)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "rk5"}, "no method 'rk5'"),
        ({"substeps": 0}, "substeps must be from 1"),
        ({"over": "day"}, 'no axis "day"'),
        ({"times": [0, 1]}, "times must be an output"),
        ({"times": gna.constant(np.ones((2, 2)), ["a", "b"])}, "Name the one to follow"),
        ({"slope": lambda t, y: (y, y)}, "slope returns must be a single output"),
    ],
)
def test_a_bad_equation_is_explained(options, message):
    good = {"slope": lambda t, y: y, "initial": 1, "times": gna.constant(UNEVEN, "time")}
    with pytest.raises(gna.WiringError, match=message):
        gna.solve_ode(**good | options)


STARTS = [{"guess": 1.0}, {"bracket": (0, 7)}, {"bracket": (7, 0)}]


@pytest.mark.parametrize("start", STARTS)
def test_keplers_equation_matches_scipy(start, device):
    means = np.linspace(0, 6, 41)
    mean, e = gna.constant(means, "orbit"), gna.Parameter("e", 0.3)
    anomaly = gna.find_root(lambda x: x - e * gna.sin(x) - mean, **start)
    for e.value in (0.3, 0.95):
        expected = [
            optimize.brentq(lambda x, m=m: x - e.value * np.sin(x) - m, -1, 7, xtol=1e-16)
            for m in means
        ]
        assert_allclose(anomaly.data, expected, rtol=1e-14, atol=1e-15)


@pytest.mark.parametrize("start", STARTS)
def test_a_root_has_the_derivatives_of_the_closed_form(start, device):
    p = a, b = gna.Parameter("a", [2.0, 5.0], axes="i"), gna.Parameter("b", 3.0)
    root, exact = gna.find_root(lambda x: b * x**3 - a, **start), (a / b) ** (1 / 3)
    assert_allclose(gna.jacobian(root, p).data, gna.jacobian(exact, p).data, rtol=1e-13)
    assert_allclose(hessian(root.sum(), p), hessian(exact.sum(), p), rtol=1e-12)
    third = [gna.jacobian(gna.jacobian(gna.jacobian(x, b), b), b).data for x in (root, exact)]
    assert_allclose(*third, rtol=1e-12)


@pytest.mark.parametrize("start", STARTS)
def test_a_root_serves_batches_pickles_and_float32(start, device):
    z = gna.Parameter("z", 1.0)
    root = gna.find_root(lambda w: w * gna.exp(w) - z, **start)
    root, z = pickle.loads(pickle.dumps((root, z)))
    values = np.geomspace(0.01, 100, 20)
    batch = gna.substitute([root, gna.gradient(root, z)], {z: gna.constant(values, "trial")})
    w = special.lambertw(values).real
    assert_allclose(batch[0].data, w, rtol=1e-14)
    assert_allclose(batch[1].sel(parameter="z").data, w / (values * (1 + w)), rtol=1e-13)
    with gna.precision("float32"):
        narrow = gna.find_root(lambda w: w * gna.exp(w) - z, **start)
    assert narrow.dtype == np.float32
    for x in (narrow, gna.substitute(root, precision="float32")):
        assert x.value == pytest.approx(special.lambertw(1).real, rel=1e-6)


def test_a_root_of_a_sum(device):
    levels, count = np.linspace(0, 5, 200), gna.Parameter("count", 60.0)
    energy = gna.constant(levels, "level")
    mu = gna.find_root(lambda mu: (1 / (1 + gna.exp(energy - mu))).sum() - count, bracket=(-9, 9))
    filled = 1 / (1 + np.exp(levels - mu.value))
    assert filled.sum() == pytest.approx(60, rel=1e-14)
    assert_allclose(gna.gradient(mu, count).data, [1 / (filled * (1 - filled)).sum()], rtol=1e-13)


@pytest.mark.parametrize(
    ("function", "start", "root"),
    [
        (gna.atan, {"guess": 5.0}, 0),  # plain Newton runs away
        (lambda x: gna.log(x) - 1, {"guess": 100.0}, np.e),  # and here leaves the domain
        (lambda x: gna.tanh(x) + 0.5, {"guess": 2.5}, np.arctanh(-0.5)),  # or lands on a plateau
        (lambda x: gna.erf(x) + 0.5, {"guess": 1.5}, special.erfinv(-0.5)),
        (lambda x: gna.log(x) + 30, {"bracket": (0, 1)}, np.exp(-30)),
        (lambda x: gna.sqrt(x) - 1, {"bracket": (0, 1e6)}, 1),
        (lambda x: x * (x - 5), {"bracket": (0, 3)}, 0),
        (lambda x: gna.exp(x) - 1, {"bracket": (-1, 2)}, 0),
        (lambda x: gna.tanh(1e4 * (x - 0.3)), {"bracket": (-50, 80)}, 0.3),
        (lambda x: (x - 1) ** 3, {"bracket": (0, 3)}, 1),
        (lambda x: 1e-200 * (x - 2), {"bracket": (0, 3)}, 2),
    ],
)
def test_awkward_roots_are_found(function, start, root, device):
    found = gna.find_root(function, **start).value
    assert found == pytest.approx(root, rel=1e-14, abs=0 if root else 1e-15)


def test_a_tolerance_ends_the_search_for_a_multiple_root_at_zero(device):
    assert abs(gna.find_root(lambda x: x**3, bracket=(-1, 2), tolerance=1e-9).value) < 4e-9


@pytest.mark.parametrize(
    ("function", "start"),
    [
        (lambda x: x**2 + 1, {"guess": 2.0}),
        (lambda x: x**2 - 1, {"guess": 0.0}),
        (lambda x: gna.exp(-x), {"guess": 0.0}),
        (lambda x: gna.exp(-(x**2)), {"guess": 1.0, "iterations": 2000}),
        (lambda x: gna.sin(x) + 2, {"guess": np.pi / 2}),
        (gna.log, {"guess": -1.0}),
        (gna.tan, {"bracket": (1, 2)}),
        (lambda x: 1 / (x - 0.3), {"bracket": (0, 1)}),
        (lambda x: x + gna.where(x > 0.3, 1, -1), {"bracket": (0, 1)}),
        (lambda x: x * gna.sqrt(x**2 - 1), {"bracket": (-2, 3)}),
        (lambda x: gna.exp(x) - 2, {"bracket": (0, 100), "iterations": 3}),
    ],
)
def test_what_is_no_root_is_an_error(function, start, device):
    with pytest.raises(gna.EvaluationError, match="no root was found"):
        _ = gna.find_root(function, **start).data


@pytest.mark.parametrize(
    ("start", "message"), [({"guess": 1.0}, "no root"), ({"bracket": (0, 9)}, "change its sign")]
)
def test_a_failure_names_its_element(start, message, device):
    area = gna.Parameter("area", [4.0, -1.0], axes={"field": ["north", "south"]})
    side = gna.find_root(lambda x: x**2 - area, **start).named("side")
    for read in (lambda: side.data, gna.plan(gna.jacobian(side, area), vary=[area])):
        with pytest.raises(gna.EvaluationError, match=f"side.*{message}.* at field=south"):
            read()


@pytest.mark.parametrize("start", STARTS)
def test_a_fit_steps_back_from_where_no_root_is(start, device):
    area = gna.Parameter("area", 30.0)
    data = gna.constant([0.9, 1.1], "reading")
    result = gna.fit(
        gna.chi2(gna.find_root(lambda x: x**2 - area, **start) + 0 * data, data, 0.02), area
    )
    assert result.values["area"] == pytest.approx(1, abs=1e-3)
    assert result.errors["area"] == pytest.approx(0.2, rel=1e-2)


def test_a_system_has_its_closed_form(device):
    p = total, product = gna.Parameter("total", 5.0), gna.Parameter("product", [4.0, 6.0], axes="i")

    def equations(v):
        x, y = v.sel(unknown=0), v.sel(unknown=1)
        return gna.stack([x + y - total, x * y - product], "unknown")

    root = gna.find_root(equations, gna.constant([0.0, 9.0], "unknown"), over="unknown")
    assert_allclose(root.data, [[1, 2], [4, 3]], rtol=1e-14)
    found, exact = root.sel(unknown=0), (total - gna.sqrt(total**2 - 4 * product)) / 2
    assert_allclose(gna.jacobian(found, p).data, gna.jacobian(exact, p).data, atol=1e-13)
    assert_allclose(hessian(found.sum(), p), hessian(exact.sum(), p), atol=1e-12)


def test_shooting_finds_an_eigenvalue(device):
    length = gna.Parameter("length", 2.0)

    def far_end(k):
        ends = length * gna.constant([0.0, 1.0], "x")
        y, _ = gna.solve_ode(lambda x, y: (y[1], -(k**2) * y[0]), (0, 1), ends, substeps=500)
        return y.sel(x=1)

    k = gna.find_root(far_end, bracket=(1, 2))
    assert k.value == pytest.approx(np.pi / 2, rel=1e-9)
    assert_allclose(gna.gradient(k, length).data, [-np.pi / 4], rtol=1e-9)


def test_a_step_may_find_a_root(device):
    rate = gna.Parameter("rate", 0.5)

    def implicit_euler(y):
        return gna.find_root(lambda new: new - y + rate * new, y)

    last, _ = gna.iterate(implicit_euler, 1, gna.Axis("time", 4))
    assert last.value == pytest.approx(1.5**-4, rel=1e-14)
    assert_allclose(hessian(last, rate), [[20 * 1.5**-6]], rtol=1e-13)


PAIR = gna.constant([1.0, 2.0], "i")


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (gna.sin, {}, "a guess or a bracket"),
        (gna.sin, {"guess": 1, "bracket": (0, 1)}, "not both"),
        (gna.sin, {"bracket": (0, 1, 2)}, "pair"),
        (gna.sin, {"guess": 1, "tolerance": -1}, "tolerance"),
        (lambda x: x - x.sum() ** 2, {"guess": PAIR}, 'mixes the entries of axis "i"'),
        (lambda x: x.sum(), {"guess": PAIR, "over": "i"}, "an equation for each entry"),
        (gna.sin, {"bracket": (0, PAIR), "over": "i"}, "needs a guess"),
        (lambda x: x - 1j, {"guess": 1}, "must be real"),
        (gna.floor, {"guess": 1}, "no slope"),
        (lambda x: (x, x), {"guess": 1}, "single output"),
    ],
)
def test_a_bad_search_is_explained(function, options, message):
    with pytest.raises(gna.WiringError, match=message):
        gna.find_root(function, **options)
