"""Loops along an axis, against closed forms, NumPy, and the same steps wired one by one."""

import pickle
from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gna
from gna import _core

STEPS = 6


def unrolled(step, initial, over, *arrays):
    state, history = initial, []
    for k in range(arrays[0].axis(over).size):
        state = step(state, *(x.sel(**{over: k}) for x in arrays))
        history.append(state)
    return state, tuple(gna.stack(part, over) for part in zip(*history, strict=True))


def drawn(*axes, seed=0):
    shape = [size for _, size in axes]
    values = np.random.default_rng(seed).uniform(0.2, 0.8, shape)
    return gna.constant(values, [name for name, _ in axes])


def elementwise(loop, a, b, drive):
    def step(state, push):
        angle, speed = state
        speed = speed + 0.3 * (push - a * gna.sin(angle) - b * speed)
        return angle + 0.3 * speed, speed

    return loop(step, (drawn(("run", 11)), a * drawn(("run", 11), seed=1)), "time", drive)[1][0]


def single_numbers(loop, a, b, drive):
    """The parts change places, and one of them is never read."""
    last, history = loop(lambda s, x: (s[1], a * s[0] * x + b, x * s[0]), (a, b, b), "time", drive)
    return history[0] * last[1] + history[2]


def complex_numbers(loop, a, b, drive):
    def step(state, x):
        u, v = state
        return u * gna.exp(1j * a * x) + b * v, v.conj() * u / (2 + 1j * x)

    z = drawn(("wave", 9)) * (1 + 0.5j)
    u, v = loop(step, (z, z * z), "time", drive)[0]
    return (u * v).real + abs(u)


def matrices(size):
    def model(loop, a, b, drive):
        weights = a * drawn(("i", size), ("i'", size)) / size

        def step(state, x):
            return (gna.tanh(gna.matvec(weights, state[0], "i") + b * x),)

        return loop(step, (drawn(("i", size), ("run", 3)),), "time", drive)[1][0]

    return model


def mean_field(loop, a, b, drive):
    def step(state, x):
        spins, field = state
        return gna.cos(spins * a + field), b * field + x * spins.sum() / 100

    return loop(step, (drawn(("site", 100)), b), "time", drive)[1][1]


def components(loop, a, b, drive):
    def step(state, x):
        first, second = state[0].sel(part=0), state[0].sel(part=1)
        return (gna.stack([first + a * second * x, second - b * first**2], "part"),)

    return loop(step, (drawn(("part", 2), ("run", 5)),), "time", drive)[1][0]


def neighbours(size):
    def model(loop, a, b, drive):
        left = gna.constant(np.arange(size) - 1.0, "cell")

        def step(state, x):
            return (a * state[0] + b * x * gna.take(state[0], "cell", left) ** 2,)

        return loop(step, (drawn(("cell", size)),), "time", drive)[0][0]

    return model


def tabulated(loop, a, b, drive):
    knots = gna.constant(np.linspace(-1, 4, 80), "knot")
    heights = gna.sin(a * knots)

    def step(state, x):
        return (b * x + gna.interpolate(state[0], knots, heights, "knot"),)

    return loop(step, (drawn(("run", 10)),), "time", drive)[1][0]


def implicit_steps(loop, a, b, drive):
    unit = gna.constant(np.eye(3), ["i", "i'"])

    def step(state, x):
        matrix = unit + a * drawn(("i", 3), ("i'", 3)) * state[0]
        return (gna.solve(matrix, state[0] + b * x, "i"),)

    return loop(step, (drawn(("i", 3)),), "time", drive)[1][0]


def nested(loop, a, b, drive):
    def outer(state, x):
        def inner(own, y):
            return (gna.sin(a * own[0]) + b * x * y,)

        return loop(inner, state, "time", drive)[0]

    return loop(outer, (drawn(("run", 4)),), "time", drive)[1][0]


def choices(loop, a, b, drive):
    def step(state, x):
        y = state[0] - a * x
        return (gna.where(y > 0, gna.sqrt(y), b * gna.maximum(y, -0.2) + 0.1),)

    return loop(step, (drawn(("run", 12)),), "time", drive)[1][0]


def force_from_a_potential(loop, a, b, drive):
    def step(state, x):
        position, speed = state
        speed = speed - 0.2 * gna.gradient(a * gna.cosh(position) * x, position).sum()
        return position + b * speed, speed

    return loop(step, (a + b, b * b), "time", drive)[1][0]


MODELS = {
    "elementwise": elementwise,
    "single numbers": single_numbers,
    "complex": complex_numbers,
    "small matrix": matrices(2),
    "large matrix": matrices(40),
    "mean field": mean_field,
    "components": components,
    "few neighbours": neighbours(5),
    "many neighbours": neighbours(90),
    "tabulated": tabulated,
    "solve": implicit_steps,
    "nested": nested,
    "choices": choices,
}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]


def parameters():
    drive = gna.Parameter("drive", np.linspace(0.9, 0.4, STEPS), axes="time")
    return gna.Parameter("a", 0.7), gna.Parameter("b", 0.4), drive


def assert_same(actual, expected, tolerance=1e-11):
    values = expected.transpose(*actual.axes).data
    assert np.isfinite(values).all()
    assert_allclose(actual.data, values, rtol=tolerance, atol=tolerance * abs(values).max())


def test_values_follow_the_parameters(model, device):
    p = parameters()
    looped, expected = model(gna.iterate, *p), model(unrolled, *p)
    assert_same(looped, expected)
    plan = gna.plan(looped, vary=p[:2])
    planned = plan({p[0]: 0.6})
    p[0].value = 0.6
    assert_same(looped, expected)
    assert_allclose(planned, looped.data, rtol=1e-11)


def test_first_derivatives(model, device):
    p = parameters()
    looped, expected = model(gna.iterate, *p), model(unrolled, *p)
    assert_same(gna.jacobian(looped, p), gna.jacobian(expected, p))
    assert_same(gna.gradient(gna.sin(looped).sum(), p), gna.gradient(gna.sin(expected).sum(), p))


@pytest.mark.parametrize("inner", [gna.gradient, gna.jacobian])
def test_second_derivatives(model, inner, device):
    p = parameters()
    looped, expected = (gna.sin(model(loop, *p)).sum() for loop in (gna.iterate, unrolled))
    hessian = gna.jacobian(gna.gradient(expected, p), p)
    slopes = inner(looped, p)
    assert_same(gna.jacobian(slopes, p), hessian)
    reverse = gna.gradient(slopes.sel(parameter="a"), p)
    assert_allclose(reverse.data, hessian.data[0], rtol=1e-10, atol=1e-11)


def test_a_careful_plan_agrees(model, device):
    p = parameters()

    def derivatives(loop):
        found = model(loop, *p)
        slopes = gna.gradient(gna.sin(found).sum(), p)
        return [gna.jacobian(found, p).sum(found.axes), slopes, gna.jacobian(slopes, p)]

    *careful, undefined = gna.plan([*derivatives(gna.iterate), gna.log(-p[0])], vary=p)()
    assert np.isnan(undefined)  # which is what calls for the careful plan
    for found, expected in zip(careful, derivatives(unrolled), strict=True):
        assert_allclose(found, expected.data, rtol=1e-10, atol=1e-11)


def test_a_batch_matches_its_entries(model, device):
    p = a, _, _ = parameters()
    total = gna.sin(model(gna.iterate, *p)).sum()
    values = np.linspace(0.5, 0.8, 9)
    batch = {a: gna.constant(values, "trial")}
    slopes = gna.gradient(total, p)
    after = gna.substitute(slopes, batch).transpose("trial").data
    before = gna.gradient(gna.substitute(total, batch), p[1:]).data
    for k in (0, 4, 8):
        a.value = values[k]
        assert_allclose(after[k], slopes.data, rtol=1e-10, atol=1e-12)
        assert_allclose(before[k], slopes.data[1:], rtol=1e-10, atol=1e-12)


def test_float32(model, device):
    p = parameters()
    expected = model(unrolled, *p)
    with gna.precision("float32"):
        scoped = model(gna.iterate, *p)
        total = scoped.sum()
    moved = gna.substitute(model(gna.iterate, *p), precision="float32")
    for narrow in (scoped, moved):
        assert narrow.dtype == np.float32
        assert_same(narrow, expected, 1e-5)
    assert_same(gna.gradient(total, p), gna.gradient(expected.sum(), p), 1e-4)


def test_a_number_takes_the_precision_of_the_slices(device):
    last, _ = gna.iterate(lambda total, x: total + x, 0, "time", TIMES.astype("float32"))
    assert (last.dtype, last.value) == (np.float32, 6)


def test_a_pickle_keeps_the_step(model, device):
    p = parameters()
    copy, (a, _, _) = pickle.loads(pickle.dumps((model(gna.iterate, *p), p)))
    a.value = p[0].value = 0.55
    assert_same(copy, model(unrolled, *p))


@pytest.mark.skipif(not _core.can_compile_kernels(), reason="needs NVRTC")
@pytest.mark.parametrize("name", ["elementwise", "complex", "tabulated", "mean field"])
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_the_kernels_compile(name, precision):
    p = parameters()
    with gna.precision(precision):
        slopes = gna.gradient(MODELS[name](gna.iterate, *p).sum(), p)
    assert _core.compile_steps([slopes._raw]) > 2


def test_a_step_may_take_a_gradient(device):
    p = a, b, drive = parameters()
    position, speed, expected = 1.1, 0.16, []
    for x in drive.data:
        speed -= 0.2 * 0.7 * np.sinh(position) * x
        expected.append(position := position + 0.4 * speed)
    looped = force_from_a_potential(gna.iterate, *p)
    assert_allclose(looped.data, expected, rtol=1e-13)

    def written_out(state, x):
        speed = state[1] - 0.2 * a * gna.sinh(state[0]) * x
        return state[0] + b * speed, speed

    same = unrolled(written_out, (a + b, b * b), "time", drive)[1][0]
    assert_same(gna.gradient(looped.sum(), p), gna.gradient(same.sum(), p))


def test_a_geometric_series_has_its_closed_form(device):
    q, n = gna.Parameter("q", 0.9), 50
    last, history = gna.iterate(lambda total: 1 + q * total, 0, gna.Axis("term", n))
    assert_allclose(history.data, (1 - 0.9 ** np.arange(1, n + 1)) / 0.1, rtol=1e-13)
    k = np.arange(n)
    assert_allclose(gna.gradient(last, q).data, [sum(k * 0.9 ** (k - 1))], rtol=1e-13)
    second = gna.jacobian(gna.gradient(last, q), q).data
    assert_allclose(second, [[sum(k * (k - 1) * 0.9 ** (k - 2))]], rtol=1e-13)


def test_a_state_may_be_a_dict_or_a_named_tuple(device):
    days = gna.Axis("day", labels=["mon", "tue", "wed"])
    last, history = gna.iterate(
        lambda s: {"b": s["a"] + s["b"], "a": s["b"]}, {"a": 1, "b": 1}, days
    )
    assert (last["a"].value, history["b"].sel(day="wed").value) == (3, 5)
    Pair = namedtuple("Pair", "x y")
    assert gna.iterate(lambda s: (s.y, s.x), Pair(1, 2), days)[0].x.value == 2


def test_a_state_takes_the_axes_and_the_imaginary_part_that_the_step_adds(device):
    turns = gna.constant([0.1, 0.2], "rotor")
    last, history = gna.iterate(lambda z: z * gna.exp(1j * turns), 1, gna.Axis("tick", 4))
    assert history.axes == ("tick", "rotor")
    assert_allclose(last.data, np.exp([0.4j, 0.8j]))


def test_a_step_reads_an_array_along_its_own_axis_whole(device):
    x = gna.constant([1.0, 2.0, 3.0], "time")
    last, _ = gna.iterate(lambda total, entry: (total * x).sum() + entry, 0, "time", x)
    assert last.value == 6 * (6 * 1 + 2) + 3


@pytest.mark.parametrize("size", [2, 100])
def test_no_steps_leave_the_state_as_it_is(size, device):
    start = gna.Parameter("start", np.arange(size), axes="i")
    last, history = gna.iterate(lambda x: x + x.sum(), start, gna.Axis("time", 0))
    assert history.shape == history.data.shape == (0, size)
    assert_allclose(last.data, start.data)
    assert_allclose(gna.gradient(last.sum(), start).data, np.ones(size))


def test_long_arrays_go_through_in_tiles(device):
    """Their history is too large to be stored for the tangent, too."""
    x, rate = np.linspace(0.1, 0.9, 30_011), gna.Parameter("rate", 2.5)
    last, _ = gna.iterate(lambda y: rate * y * (1 - y), gna.constant(x, "i"), gna.Axis("time", 40))
    slope = second = 0 * x
    for _ in range(40):
        second = 2 * (1 - 2 * x) * slope - 5 * slope**2 + 2.5 * (1 - 2 * x) * second
        x, slope = 2.5 * x * (1 - x), x * (1 - x) + 2.5 * (1 - 2 * x) * slope
    assert_allclose(last.data, x, rtol=1e-13)
    assert_allclose(gna.jacobian(last, rate).data[:, 0], slope, rtol=1e-12)
    assert_allclose(gna.gradient(last.sum(), rate).data, [slope.sum()], rtol=1e-12)
    for inner in (gna.gradient, gna.jacobian):
        found = gna.jacobian(inner(last.sum(), rate), rate)
        assert_allclose(found.data, [[second.sum()]], rtol=1e-11)


def test_a_large_batch_goes_through_in_chunks(device):
    x, rates = np.linspace(0.1, 0.9, 100), np.linspace(1, 2, 3001)
    rate = gna.Parameter("rate", 1.0)
    start = gna.constant(x, "i")
    last, _ = gna.iterate(lambda y: rate * y / (1 + y.sum()), start, gna.Axis("time", 8))
    plan = gna.plan([last.sum(), gna.gradient(last.sum(), rate)], vary=[rate])
    values, slopes = plan({rate: gna.constant(rates, "trial")})
    total, slope = x.sum(), 0
    for _ in range(8):
        total, slope = (
            rates * total / (1 + total),
            (total + rates * slope / (1 + total)) / (1 + total),
        )
    assert device == "cuda" or "chunks of" in plan.explain()
    assert_allclose(values, total, rtol=1e-13)
    assert_allclose(slopes[:, 0], slope, rtol=1e-12)


def test_any_input_may_be_substituted(device):
    start, gain, push = drawn(("i", 3)), 2 * gna.Parameter("gain", 1.0), drawn(("time", 2))
    last, _ = gna.iterate(lambda x, u: gain * x + u, start, "time", push)
    each = gna.constant([1.0, 2.0, 3.0], "i")
    other = gna.substitute(last, {start: np.ones(3), gain: each, push: [10.0, 100.0]})
    assert_allclose(other.data, [111, 124, 139])


def test_a_loop_runs_again_only_after_a_change(device):
    gain = gna.Parameter("gain", 2.0)
    last, history = gna.iterate(lambda x: gain * x, 1, gna.Axis("time", 3))
    assert (last.value, last.value, last.node.calls, history.node.calls) == (8, 8, 1, 0)
    gain.value = 3
    assert last.node.tainted
    assert (last.value, last.node.calls) == (27, 2)


def test_a_plan_does_not_grow_with_the_steps(device):
    def explained(count):
        a, b, _ = parameters()
        total = elementwise(gna.iterate, a, b, drawn(("time", count))).sum()
        return gna.plan([total, gna.gradient(total, [a, b])], vary=[a, b]).explain()

    short, long = explained(50), explained(500)
    assert len(long.splitlines()) <= len(short.splitlines()) + 2
    assert long.count("Recurrence  ") == 2


def test_a_plan_drops_what_is_not_read_and_hoists_what_needs_no_state(device):
    a, _, drive = parameters()

    def step(state, x):
        return state[0] + gna.exp(a * x), gna.sin(state[1]) + drawn(("wide", 1000))

    history = gna.iterate(step, (0, 0), "time", drive)[1]
    explained = gna.plan(history[0], vary=[a]).explain()
    (loop,) = (line for line in explained.splitlines() if "Recurrence  " in line)
    assert "wide" not in explained
    assert float(loop.split()[1]) == STEPS  # one addition in each


def test_a_fit_has_the_errors_of_the_closed_form(device):
    size, q = gna.Parameter("size", 8.0), gna.Parameter("q", 0.7)
    k = gna.constant(np.arange(1.0, 21), "time")
    data = gna.constant(10 * 0.8**k.data + np.random.default_rng(1).normal(0, 0.3, 20), "time")
    looped = gna.fit(
        gna.chi2(gna.iterate(lambda y: q * y, size, k.axis("time"))[1], data, 0.09), [size, q]
    )
    closed = gna.fit(gna.chi2(size * q**k, data, 0.09), [size, q])
    assert looped.converged
    for name in ("size", "q"):
        assert looped.values[name] == pytest.approx(closed.values[name], rel=1e-5)
        assert looped.errors[name] == pytest.approx(closed.errors[name], rel=1e-4)


@pytest.mark.parametrize("axis", ["time", "run"])
def test_a_fit_of_many_parameters_matches_the_steps_one_by_one(axis, device):
    """Along time its Jacobian comes from one sweep back, and along the runs it is sparse."""
    gain = gna.Parameter("gain", np.ones(STEPS if axis == "time" else 150), sigma=0.1, axes=axis)
    pushes, data = drawn(("time", STEPS), ("run", 150)), drawn(("run", 150), seed=3)

    def fitted(loop):
        last, _ = loop(lambda s, u: (gna.sin(s[0] + u),), (data,), "time", gain * pushes)
        return gna.fit(gna.chi2(last[0], 0.8 + 0.2 * data, 0.01) + gna.pulls(gain), gain)

    found, expected = fitted(gna.iterate), fitted(unrolled)
    assert (found.converged, found.evaluations) == (True, expected.evaluations)
    assert_allclose(found.values["gain"], expected.values["gain"], rtol=1e-8)
    assert_allclose(found.errors["gain"], expected.errors["gain"], rtol=1e-8)


def test_a_fit_steps_back_from_a_check_that_fails_within_a_step(device):
    shift = gna.Parameter("shift", 2.5)
    knots = gna.constant([-0.1, 4.0], "knot")

    def step(x):
        return gna.interpolate(x, knots, knots, "knot", outside="error")

    last, _ = gna.iterate(step, shift, gna.Axis("time", 2))
    result = gna.fit(gna.chi2(gna.atan(last), 0.0, 1e-2), shift)
    assert result.converged
    assert result.values["shift"] == pytest.approx(0, abs=1e-3)


def test_a_batch_of_fits(model, device):
    a, b, drive = parameters()
    prediction = model(gna.iterate, a, b, drive)
    truths = np.array([0.66, 0.7, 0.74])
    data = gna.substitute(prediction, {a: gna.constant(truths, "toy")})
    data = gna.constant(data.data, data.axes)
    result = gna.fit(gna.chi2(prediction, data, 1e-4, over=prediction.axes), [a, b])
    assert_allclose(result.values["a"], truths, atol=1e-4)
    assert_allclose(result.values["b"], 0.4, atol=1e-4)


def test_a_state_at_rest_has_a_derivative_despite_its_root(device):
    pull, drag = gna.Parameter("pull", 9.8), gna.Parameter("drag", 0.1)

    def step(state, dt):
        (v,) = state
        return (v + dt * (pull * gna.constant([0.0, 1.0], "ball") - drag * gna.sqrt(v)),)

    dt = gna.constant(np.full(5, 0.1), "time")
    last = gna.iterate(step, (0,), "time", dt)[0][0]
    expected = gna.jacobian(unrolled(step, (0 * dt.sum(),), "time", dt)[0][0], [pull, drag])
    assert_same(gna.jacobian(last, [pull, drag]), expected)
    assert_allclose(gna.gradient(last.sum(), [pull, drag]).data, expected.data.sum(0))


def test_a_derivative_that_does_not_exist_is_an_error(device):
    x = gna.Parameter("x", 0.0)
    last, _ = gna.iterate(lambda y: gna.cos(gna.sqrt(y)), x, gna.Axis("time", 2))
    for mode in (gna.jacobian, gna.gradient):
        with pytest.raises(gna.EvaluationError, match="no derivative"):
            _ = mode(last, x).data


def test_a_comparison_sees_each_product_rounded(device):
    tenth = gna.constant(np.full(64, 0.1), "i")
    last, _ = gna.iterate(
        lambda s: (tenth * s[1] - 1, s[1], s[2] + (s[0] == 0)), (1, 10, 0), gna.Axis("time", 200)
    )
    assert_allclose(last[2].data, 199)


def test_a_failed_check_names_its_step():
    table = gna.constant([1.0, 2.0, 5.0], "entry")
    last, _ = gna.iterate(lambda k: gna.take(table, "entry", k), 0, gna.Axis("time", 5))
    with pytest.raises(gna.EvaluationError, match=r"in step 3: .*whole number"):
        _ = last.data


def test_a_step_may_call_python(device):
    rate = gna.Parameter("rate", 0.5)

    def step(x):
        return rate * gna.call(np.exp, x, elementwise=True, derivatives=[np.exp])

    last, _ = gna.iterate(step, 0, gna.Axis("time", 2))
    assert last.value == pytest.approx(0.5 * np.exp(0.5))
    assert_allclose(gna.gradient(last, rate).data, [1.5 * np.exp(0.5)])


def test_a_drawing_shows_one_node():
    a, b, drive = parameters()
    source = elementwise(gna.iterate, a, b, drive).draw().dot
    assert source.count("Iterate") == 1
    assert "Sin" not in source


def test_a_profile_counts_a_loop_as_one_node():
    listed = str(gna.profile(mean_field(gna.iterate, *parameters())))
    assert "Iterate" in listed
    assert "Cos" not in listed


def test_a_stream_runs_a_loop_on_its_workers(device):
    record = gna.variable(np.zeros(100), "i")
    last, _ = gna.iterate(lambda x: x + x.sum(), record, gna.Axis("time", 2))
    stream = gna.stream({"last": last}, [record], lanes=2)
    found = [chunk["last"][0] for chunk in stream((np.full(100, x),) for x in (1.0, 2.0, 3.0))]
    assert found == [101**2, 2 * 101**2, 3 * 101**2]


def test_a_sampler_goes_through_a_loop(device):
    start = gna.Parameter("start", 1.0)
    last, _ = gna.iterate(lambda x: 2 * x, start, gna.Axis("time", 3))
    seen = gna.variable(8.0)
    samples = gna.sample(gna.Model(last, seen, gna.chi2(last, seen, 1), [start]), draws=400, seed=1)
    assert samples.mean["start"] == pytest.approx(1, abs=0.02)
    assert samples.std["start"] == pytest.approx(1 / 8, rel=0.1)


X = gna.constant([1.0, 2.0], "i")
TIMES = gna.constant([1.0, 2.0, 3.0], "time")
TIME = TIMES.axis("time")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((lambda x: x.rename({"i": "j"}), X, TIME), r"gets \"state\" with the axes \(i: 2\), but"),
        ((lambda x: gna.concatenate([x, x], "i"), X, TIME), 'changes "state": axis "i" has 2'),
        ((lambda s: s[0], (X, X), TIME), "must be a tuple of 2, .* but is a single output"),
        ((lambda s: (s, s), X, TIME), "must be a single output, .* but is a tuple of 2"),
        ((lambda s: {"b": X}, {"a": X}, TIME), r"keys \['a'\], .* keys \['b'\]"),
        ((lambda s: None, X, TIME), "must be an output or a number"),
        ((lambda s: s, (), TIME), "one or more"),
        ((lambda s: s, (X, (X, X)), TIME), "flat tuple"),
        ((lambda x: x + TIMES, X, TIME), 'axis of the steps, "time". To read one entry'),
        ((lambda x: x, X, "time"), "Give a gna.Axis"),
        ((lambda x, t: x, X, "time", X), 'has no axis "time"'),
        ((lambda x, t: x, X, gna.Axis("time", 4), TIMES), 'axis "time" has 4 entries'),
        ((lambda x, t: x, X, "time", [1, 2]), "must be an output"),
        ((lambda x: x.astype("float32"), X, TIME), "returns it in float32"),
        ((X, X, TIME), "must be a function"),
    ],
)
def test_bad_use_is_explained(arguments, message):
    with pytest.raises(gna.WiringError, match=message):
        gna.iterate(*arguments)


def test_the_state_has_no_values_within_the_step():
    with pytest.raises(gna.EvaluationError, match=r'"state".*has no values'):
        gna.iterate(lambda x: x + x.data.sum(), X, TIME)


def test_a_batch_axis_is_not_taken_for_one_within_the_step():
    a = gna.Parameter("a", 1.0)
    last, _ = gna.iterate(lambda x: gna.stack([x, a * x], "k").sum("k"), 1, TIME)
    with pytest.raises(gna.WiringError, match='gained the axis "k"'):
        gna.substitute(last, {a: gna.constant([1.0, 2.0], "k")})


def test_a_large_matrix_in_a_step_is_not_written_out_for_a_gpu():
    """As one kernel it would take most of a minute to compile."""
    if not _core.can_compile_kernels():
        pytest.skip("needs NVRTC")
    a, b, drive = parameters()
    weights = a * drawn(("i", 40), ("i'", 40)) / 40

    def kernels(runs):
        def step(state, x):
            return gna.tanh(gna.matvec(weights, state, "i") + b * x)

        last, _ = gna.iterate(step, drawn(("i", 40), ("run", runs)), "time", drive)
        return _core.compile_steps([last._raw])

    assert kernels(256) > 1
