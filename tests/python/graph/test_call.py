"""Python functions as nodes."""

import gc
import math
import pickle
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

import gna

VALUES = np.array([[3.0, 1.0], [2.0, 5.0], [0.5, 4.0]])
numerical = pytest.mark.filterwarnings("ignore:.*differenced numerically")


def test_a_function_runs_only_when_it_is_read_and_stale(device):
    seen = []
    x = gna.variable(VALUES, ["i", "j"])
    result = 2 * gna.call(lambda a: seen.append(a) or np.cumsum(a, axis=0), x + 1)
    assert not seen
    for _ in range(2):
        assert_array_equal(result.data, 2 * np.cumsum(VALUES + 1, axis=0))
    x.value = -VALUES
    result.evaluate()
    assert_array_equal(seen, [VALUES + 1, 1 - VALUES])


def test_a_function_may_write_to_its_arguments_in_a_batch_too():
    def shifted(a, b):
        a += b
        return a

    x, shift = gna.variable([1.0, 2.0], "i"), gna.variable(10.0)
    result = gna.call(shifted, x, shift)
    assert_array_equal(result.data, [11, 12])
    batch = gna.substitute(result, {shift: gna.constant([1.0, 2.0], "n")})
    assert_array_equal(batch.transpose("n").data, [[2, 3], [3, 4]])
    assert_array_equal(x.data, [1, 2])


def test_the_result_may_have_other_axes():
    x = gna.constant(VALUES, ["i", gna.Axis("j", labels=["a", "b"])])
    assert gna.call(np.sum, x, axes=[]).value == VALUES.sum()
    assert gna.call(np.transpose, x, axes=["j", "i"]).sel(j="b").data.tolist() == [1, 5, 4]
    assert_array_equal(gna.call(np.ravel, x, axes=gna.Axis("i", 6)).data, VALUES.ravel())
    ends = gna.call(lambda a: [a.min(), a.max()], x, axes={"end": ["low", "high"]})
    assert ends.sel(end="high").value == 5


def test_an_elementwise_function_aligns_by_name_and_takes_a_batch_at_once(device):
    calls = []
    a, b = gna.constant(VALUES, ["i", "j"]), gna.variable(VALUES.T, ["j", "i"])
    result = gna.call(lambda x, y, z: calls.append(1) or x * y + z, a, b, 1.0, elementwise=True)
    assert_array_equal(result.data, VALUES**2 + 1)
    batch = gna.substitute(result, {b: gna.constant([0.0, 1, 2, 3], "n")}).transpose("n", "i")
    assert_array_equal(batch.data, np.arange(4)[:, None, None] * VALUES + 1)
    assert len(calls) == 2


@pytest.mark.parametrize("count", [0, 3, 700])
def test_a_batch_of_any_size_is_a_loop_on_the_calling_thread(device, count):
    threads = set()
    x = gna.variable(np.zeros(1000), "i")
    result = gna.call(lambda a: threads.add(threading.get_ident()) or np.sort(a), -x)
    values = np.random.default_rng(0).normal(size=(count, 1000))
    batch = gna.substitute((result * np.arange(1000)).sum(), {x: gna.constant(values, ["n", "i"])})
    assert_allclose(batch.data, np.sort(-values) @ np.arange(1000))
    assert threads <= {threading.get_ident()}


def test_a_function_gets_float32_in_a_float32_graph():
    x = gna.constant(np.float32([1, 2]), "i")
    result = gna.call(lambda a: np.full(2, a.itemsize), x)
    assert (result.dtype, result.data[0]) == (np.float32, 4)


def outer(a, b):
    return np.outer(np.sin(a), b**2)


def outer_by_a(a, b):
    return np.einsum("ik,j->ijk", np.diag(np.cos(a)), b**2)


def outer_by_b(a, b):
    return np.einsum("i,jk->ijk", np.sin(a), np.diag(2 * b))


def product(a, b):
    return np.sin(a) * b**2


CALLS = {
    "exact": (outer, {"axes": ["i", "j"], "derivatives": [outer_by_a, outer_by_b]}),
    "half": (outer, {"axes": ["i", "j"], "derivatives": [None, outer_by_b]}),
    "none": (outer, {"axes": ["i", "j"]}),
    "elementwise": (product, {"elementwise": True}),
    "exact elementwise": (
        product,
        {
            "elementwise": True,
            "derivatives": [lambda a, b: np.cos(a) * b**2, lambda a, b: 2 * np.sin(a) * b],
        },
    ),
}


@numerical
@pytest.mark.parametrize("name", CALLS)
def test_derivatives_match_those_of_the_same_formula(device, name):
    a, b = gna.Parameter("a", [0.0, 0.4, 2], axes="i"), gna.Parameter("b", [1.5, -3], axes="j")
    function, options = CALLS[name]
    found, expected = gna.call(function, a, b, **options), gna.sin(a) * b**2
    first = 1e-12 if "exact" in name else 1e-7
    assert_allclose(*(gna.jacobian(y, [a, b]).data for y in (found, expected)), first, first)
    slopes = [gna.gradient((y * y * VALUES).sum(), [a, b]) for y in (found, expected)]
    assert_allclose(slopes[0].data, slopes[1].data, first, first)
    if name not in ("half", "none"):  # differences of differences of a whole array are rough
        assert_allclose(*(gna.jacobian(y, [a, b]).data for y in slopes), 1e-4, 1e-4)


@numerical
@pytest.mark.parametrize("elementwise", [False, True])
@pytest.mark.parametrize("x", [[1e-43, 3e-43], [1e20, 3e20]])
def test_a_numerical_derivative_holds_in_any_units(elementwise, x):
    p = gna.Parameter("p", x, axes="i")
    slopes = gna.gradient(gna.call(np.log, p, elementwise=elementwise).sum(), p)
    assert_allclose(slopes.data, 1 / np.array(x), 1e-5)


@numerical
@pytest.mark.parametrize(
    ("function", "slope", "x"),
    [(np.log, np.reciprocal, [1e-6, 1e-3, 1e3]), (np.exp, np.exp, [0, 1e-17, 1e-9, 1])],
)
@pytest.mark.parametrize("elementwise", [False, True])
@pytest.mark.filterwarnings("ignore:invalid value encountered")
def test_a_difference_suits_the_size_of_each_element(function, slope, x, elementwise):
    p = gna.Parameter("p", x, axes="i")
    slopes = gna.gradient(gna.call(function, p, elementwise=elementwise).sum(), p)
    assert_allclose(slopes.data, slope(x), 1e-5)


@numerical
@pytest.mark.parametrize("elementwise", [False, True])
@pytest.mark.parametrize("mode", [gna.gradient, gna.jacobian])
@pytest.mark.parametrize("function", [np.exp, np.expm1])
@pytest.mark.parametrize("x", [0, 1e-310, 1e-40, -1e-17, 1e-12, 1e-8, 1e-5, 1e-3, [1e-17, -3e-16]])
def test_a_number_that_is_nearly_zero_gets_a_step_that_shows(x, function, mode, elementwise):
    p = gna.Parameter("p", x, axes="i" if np.ndim(x) else ())
    slope = mode(gna.call(function, p, elementwise=elementwise).sum(), p)
    assert_allclose(slope.data, np.exp(x), 1e-8)
    if not np.ndim(x):
        assert_allclose(gna.jacobian(slope.sum(), p).data, np.exp(x), 1e-3)


@numerical
@pytest.mark.parametrize("elementwise", [False, True])
@pytest.mark.parametrize(
    ("function", "x", "slope"),
    [
        (math.log, 1e-17, 1e17),
        (lambda x: math.exp(1e44 * x), 1e-44, math.e * 1e44),
        (lambda x: 100 + math.sqrt(x), 1e-4, 50),
    ],
)
def test_a_number_that_is_truly_small_stays_in_its_domain(function, x, slope, elementwise):
    p = gna.Parameter("p", x)
    first = gna.gradient(gna.call(function, p, elementwise=elementwise), p)
    assert_allclose(first.data, slope, 1e-4)
    assert np.isfinite(gna.jacobian(first.sum(), p).data).all()


@numerical
def test_numerical_errors_hold_for_elements_of_any_size():
    truth, x = np.array([3e-6, 2e3, 0.0]), np.linspace(0, 1, 30)

    def curve(p):
        return np.tanh(1e5 * p[0] + x) + np.exp(-p[1] * x / 1e3) + np.sin(p[2] + 3 * x * x)

    p = gna.Parameter("p", truth, axes="k")
    found = gna.call(curve, p, axes=gna.Axis("x", x.size))
    chi2 = gna.chi2(found, gna.constant(curve(truth), "x"), variance=1e-4)
    slopes = np.array([curve(truth + 1e-30j * step).imag * 1e30 for step in np.eye(3)])
    errors = np.sqrt(np.diag(np.linalg.inv(slopes @ slopes.T / 1e-4)))
    assert_allclose(gna.fit(chi2, p).errors["p"], errors, 1e-3)


@pytest.mark.parametrize("elementwise", [False, True])
def test_a_missing_derivative_warns_and_toys_are_still_fitted(device, elementwise):
    rate = gna.Parameter("rate", 1.0)
    mu = 100 * gna.call(np.exp, rate * gna.constant([0.0, -1, -2], "bin"), elementwise=elementwise)
    data = gna.constant(100 * np.exp(np.outer([0.5, 1.5], [0, -1, -2])), ["toy", "bin"])
    with pytest.warns(RuntimeWarning, match="exp.*differenced numerically"):
        result = gna.fit(gna.poisson(mu, data), rate)
    assert result.values["rate"] == approx([0.5, 1.5], abs=1e-4)


def test_an_exception_names_the_node_and_leaves_the_graph_usable():
    def inverse(x):
        return 1 / float(x)

    x = gna.variable(0.0)
    result = gna.call(inverse, x)
    with pytest.raises(gna.EvaluationError, match=r"inverse.*ZeroDivisionError"):
        result.evaluate()
    x.value = 4.0
    assert result.value == 0.25


@numerical
def test_an_interrupt_in_a_function_stops_a_fit():
    def impatient(x):
        raise KeyboardInterrupt

    p = gna.Parameter("p", 1.0)
    with pytest.raises(KeyboardInterrupt):
        gna.fit(gna.call(impatient, p, derivatives=[impatient]), p)


@pytest.mark.parametrize("elementwise", [False, True])
@pytest.mark.parametrize(
    "returned", [None, "text", VALUES.T, [1.0, 2.0], 1j * VALUES, VALUES[:1], 1.0]
)
def test_a_wrong_result_is_an_error(returned, elementwise):
    result = gna.call(lambda x: returned, gna.constant(VALUES, ["i", "j"]), elementwise=elementwise)
    with pytest.raises(gna.EvaluationError, match=r"real numbers|must give \(3, 2\)"):
        result.evaluate()


def test_an_elementwise_derivative_may_be_a_number():
    x = gna.Parameter("x", [1.0, 2.0], axes="i")
    doubled = gna.call(lambda a: 2 * a, x, elementwise=True, derivatives=[lambda a: 2])
    assert_array_equal(gna.gradient(doubled.sum(), x).data, [2, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axes": "k"}, 'axis "k"'),
        ({"axes": ["i", "i"]}, '"i"'),
        ({"axes": "i", "elementwise": True}, "leave `axes` out"),
        ({"derivatives": np.cos}, "list a derivative"),
        ({"derivatives": [1.0]}, "function or None"),
    ],
)
def test_a_mistaken_call_names_the_cause(options, message):
    with pytest.raises(gna.WiringError, match=message):
        gna.call(np.sin, gna.constant([1.0], "i"), **options)


def test_a_function_may_use_gna_itself():
    def squared(values):
        return (gna.constant(values, "k") ** 2).data

    assert_array_equal(gna.call(squared, gna.constant([1.0, 3.0], "i") + 1).data, [4, 16])


def test_threads_may_read_at_once():
    found = {}

    def work(k):
        x = gna.variable(0.0)
        y = gna.call(np.negative, x)
        for step in range(200):
            x.value = k + step
            found[k] = y.value

    threads = [threading.Thread(target=work, args=[k], daemon=True) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(20)
    assert found == {k: -k - 199 for k in range(4)}


def test_a_node_lets_go_of_its_function():
    def identity(x):
        return x

    alive = weakref.ref(identity)
    gna.call(identity, 1.0).evaluate()
    del identity
    gc.collect()
    assert alive() is None


def test_a_call_pickles_with_its_derivatives():
    a, b = gna.Parameter("a", [0.4, 2], axes="i"), gna.Parameter("b", [1.5, -3], axes="j")
    slopes = gna.jacobian(gna.call(outer, a, b, **CALLS["exact"][1]), [a, b])
    assert_array_equal(pickle.loads(pickle.dumps(slopes)).data, slopes.data)
