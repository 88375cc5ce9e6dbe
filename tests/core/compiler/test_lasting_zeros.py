"""Derivatives are finite wherever the function is smooth, and never silently 0 where it is not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import gna

ENERGY = np.array([0.0, 1.0, 4.0, 9.0])
A, B = 2.0, 1.5


def const(values, axes="i"):
    return gna.constant(np.asarray(values, float), axes)


def repeated(x, factor, times):
    for _ in range(times):
        x = x * factor
    return x


def two_bins(x, weights):
    """The second is empty."""
    return gna.histogram({gna.Axis("e", edges=[3, 10, 11]): x}, weights, over="i")


def blocks(a):
    """Two equal systems that do not touch."""
    return a * const(np.eye(4), ["i", "i'"]) + const(np.eye(4)[[1, 0, 3, 2]], ["i", "i'"])


def high(formula):
    """The sum over the energies above a = 2."""
    return lambda a, b: formula(ENERGY[2:], a, b).sum()


def positive(formula):
    return lambda a, b: formula(ENERGY[1:], a, b).sum()


# Each graph, and the same sum in NumPy without the elements that stay constant.
ROOT = high(lambda x, a, b: b * np.sqrt(x - a))
CASES = {
    "root of 0": (
        lambda x, a, b: b * gna.sqrt(a * x),
        positive(lambda x, a, b: b * np.sqrt(a * x)),
    ),
    "root of a varying 0": (
        lambda x, a, b: gna.sqrt(a * (1 - gna.exp(-b * x))),
        positive(lambda x, a, b: np.sqrt(a * (1 - np.exp(-b * x)))),
    ),
    "norm of 0": (
        lambda x, a, b: gna.sqrt((a * x) ** 2 + b * b * x),
        positive(lambda x, a, b: np.sqrt((a * x) ** 2 + b * b * x)),
    ),
    "power of 0": (
        lambda x, a, b: (x / a) ** (b / 2),
        positive(lambda x, a, b: (x / a) ** (b / 2)),
    ),
    "logarithm of 0": (
        lambda x, a, b: gna.exp(-(gna.log(x / a) ** 2) / b),
        positive(lambda x, a, b: np.exp(-(np.log(x / a) ** 2) / b)),
    ),
    "pole": (
        lambda x, a, b: gna.exp(-a / (b * x)),
        positive(lambda x, a, b: np.exp(-a / (b * x))),
    ),
    "Hill curve": (
        lambda x, a, b: 1 / (1 + (a / x) ** b),
        positive(lambda x, a, b: 1 / (1 + (a / x) ** b)),
    ),
    "arc cosine of 1": (
        lambda x, a, b: gna.acos(1 - x / (9 * a * b)),
        positive(lambda x, a, b: np.arccos(1 - x / (9 * a * b))),
    ),
    "maximum": (lambda x, a, b: gna.sqrt(b * b * gna.maximum(x - a, 0)), ROOT),
    "clip": (lambda x, a, b: b * gna.clip(x - a, 0) ** 0.5, ROOT),
    "step": (lambda x, a, b: b * gna.sqrt((x > a) * (x - a)), ROOT),
    "sel": (lambda x, a, b: (b * gna.sqrt(x - a)).sel(i=slice(2, 4)), ROOT),
    "take": (lambda x, a, b: gna.take(b * gna.sqrt(x - a), "i", const([3, -1, 2], "j")), ROOT),
    "histogram": (lambda x, a, b: two_bins(x, b * gna.sqrt(x - a)), ROOT),
    "where behind a sum": (
        lambda x, a, b: gna.where(x > a, (gna.sqrt(x - a) * b * const([2, -1], "j")).sum("j"), 0),
        ROOT,
    ),
    "where behind many maps": (
        lambda x, a, b: gna.where(x > a, b * repeated(gna.sqrt(x - a), -1, 210), 0),
        ROOT,
    ),
    "missing data": (
        lambda x, a, b: (b * gna.sin(a * const([np.nan, np.inf, 4, 9]))).sel(i=[2, 3]),
        high(lambda x, a, b: b * np.sin(a * x)),
    ),
    "root of an empty bin": (
        lambda x, a, b: gna.sqrt(b * two_bins(x, gna.exp(-x / a))),
        lambda a, b: np.sqrt(b * np.exp(-ENERGY[2:] / a).sum()),
    ),
    "root of an empty row": (
        lambda x, a, b: gna.sqrt(
            b * gna.contract(const([[0, 0, 1, 1], [0] * 4], ["j", "i"]), a**x, over="i")
        ),
        lambda a, b: np.sqrt(b * (a ** ENERGY[2:]).sum()),
    ),
    "root of a running sum": (
        lambda x, a, b: gna.sqrt(b * gna.cumulative_sum(gna.sin(x / (4 * a)), "i")),
        lambda a, b: np.sqrt(b * np.cumsum(np.sin(ENERGY[1:] / (4 * a)))).sum(),
    ),
    **{
        f"root of a {form} solution": (
            lambda x, a, b, form=form: gna.sqrt(
                gna.solve(blocks(a), b * const([0, 0, 1, 1]), "i", form)
            ),
            lambda a, b: 2 * np.sqrt(b / (a + 1)),
        )
        for form in ("general", "positive")
    },
    "logistic": (
        lambda x, a, b: b / (1 + gna.exp(-400 * (x - a - 2.001))),
        lambda a, b: b + b / (1 + np.exp(-400 * (4 - a - 2.001))),
    ),
    "1 / cosh": (
        lambda x, a, b: b / gna.cosh(200 * a * (x - 4.001)),
        lambda a, b: b / np.cosh(200 * a * (4 - 4.001)),
    ),
    "double exponential": (
        lambda x, a, b: b * gna.exp(-gna.exp(100 * a * (x - 1.001))),
        lambda a, b: b + b * np.exp(-np.exp(100 * a * (1 - 1.001))),
    ),
    "tanh of an overflow": (
        lambda x, a, b: b * gna.tanh(gna.exp(100 * a * (x - 1.001))),
        lambda a, b: 2 * b + b * np.tanh(np.exp(100 * a * (1 - 1.001))),
    ),
}
MODES = [gna.jacobian, gna.gradient]


def slopes(function, a=A, b=B):
    return np.array([function(a + 1e-30j, b + 0j).imag, function(a + 0j, b + 1e-30j).imag]) * 1e30


def curvatures(function, h=1e-7):
    rows = [
        slopes(function, A + u, B + v) - slopes(function, A - u, B - v) for u, v in h * np.eye(2)
    ]
    return np.array(rows) / (2 * h)


def wired(case, dtype=np.float64):
    formula, reference = CASES[case]
    a, b = gna.Parameter("a", A), gna.Parameter("b", B)
    with gna.precision(dtype):
        return formula(gna.variable(ENERGY.astype(dtype), "i"), a, b).sum(), [a, b], reference


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("mode", MODES)
def test_a_smooth_function_has_finite_slopes(case, mode):
    total, (a, b), reference = wired(case)
    derivative = mode(total, [a, b])
    assert_allclose(derivative.data, slopes(reference), 1e-11)
    assert_allclose(gna.plan(derivative, [b])({b: 1.25}), slopes(reference, b=1.25), 1e-11)
    batch = gna.substitute(derivative, {b: const([1.25, 1.75], "p")}).transpose("p")
    assert_allclose(batch.data, [slopes(reference, b=x) for x in (1.25, 1.75)], 1e-11)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("first", MODES)
@pytest.mark.parametrize("second", MODES)
def test_a_smooth_function_has_a_finite_hessian(case, first, second):
    total, parameters, reference = wired(case)
    inner = first(total, parameters)
    rows = [second(inner.sel(parameter=k), parameters).data for k in range(2)]
    # The reference is a difference with steps of 1e-7.
    assert_allclose(rows, curvatures(reference), 1e-5, 1e-6)


@pytest.mark.parametrize("case", ["root of a varying 0", "histogram", "root of an empty row"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-5)])
def test_lasting_zeros_hold_on_each_device_and_in_each_precision(device, case, dtype, tolerance):
    total, parameters, reference = wired(case, dtype)
    for mode in MODES:
        assert_allclose(mode(total, parameters).data, slopes(reference), tolerance)


@pytest.mark.parametrize("case", CASES)
def test_a_fit_goes_through_lasting_zeros(case):
    total, (a, b), reference = wired(case)
    statistic = (total - reference(A, 1.3)) ** 2 + (b - 1.3) ** 2 + 1e4 * (a - A) ** 2
    result = gna.fit(statistic, [a, b], tolerance=1e-12)
    assert result.converged
    assert_allclose([result.values["a"], result.values["b"]], [A, 1.3], 1e-5)
    pull = slopes(reference, b=1.3)
    assert_allclose(
        np.linalg.inv(result.covariance), np.outer(pull, pull) + np.diag([1e4, 1]), 1e-3, 1e-3
    )


# The sum of f(z) over z = 400 (x - a), from far below the overflow of exp(z) to beyond it.
STEEP = {
    "logistic": (
        lambda z: 1 / (1 + gna.exp(z)),
        1000,
        lambda z: -expit(z) * expit(-z),
        lambda z: expit(z) * expit(-z) * np.tanh(z / 2),
    ),
    "its logarithm": (
        lambda z: gna.log(1 / (1 + gna.exp(z))),
        700,
        lambda z: -expit(z),
        lambda z: -expit(z) * expit(-z),
    ),
    "its other form": (
        lambda z: gna.exp(z) / (1 + gna.exp(z)),
        709,
        lambda z: expit(z) * expit(-z),
        lambda z: -expit(z) * expit(-z) * np.tanh(z / 2),
    ),
    "its root": (
        lambda z: gna.sqrt(gna.exp(-z) / (1 + gna.exp(-z))),
        1000,
        lambda z: -np.sqrt(expit(-z)) * expit(z) / 2,
        lambda z: np.sqrt(expit(-z)) * expit(z) * (expit(z) - 2 * expit(-z)) / 4,
    ),
    "softplus": (lambda z: gna.log1p(gna.exp(z)), 709, expit, lambda z: expit(z) * expit(-z)),
}


@pytest.mark.parametrize("case", STEEP)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("share", [0.3, 0.6, 1])
def test_slopes_are_right_all_the_way_to_an_overflow(case, mode, share):
    formula, reach, first, second = STEEP[case]
    z, a = np.arange(-699.3, share * reach), gna.Parameter("a", 0.0)
    slope = mode(formula(400 * (const(z / 400) - a)).sum(), a)
    assert_allclose(slope.data, -400 * first(z).sum(), 1e-11)
    curvature = gna.jacobian(slope.sum(), a)
    # Just below the overflow of exp(z), the tangent of its inverse is subnormal, with few digits.
    rounding = 1e-6 if z.max() > 680 else 1e-12
    assert_allclose(curvature.data, 400**2 * second(z).sum(), 1e-9, 400**2 * rounding)


def through_a_chain(x, links):
    """x ** links, as the end of a linear system."""
    unit, below = (const(np.eye(links + 1, k=k), ["i", "i'"]) for k in (0, -1))
    return gna.solve(unit - x * below, const(np.eye(links + 1)[0]), "i").sel(i=links)


def gaussian(x, m, s):
    return gna.exp(-0.5 * ((x - m) / s) ** 2)


# Each graph, and the same in NumPy without an exponential that could underflow.
TAILS = {
    "logarithm": (
        lambda x, a, b: gna.log(gaussian(x, a, b) / b),
        lambda x, a, b: -0.5 * ((x - a) / b) ** 2 - np.log(b),
    ),
    "mixture": (
        lambda x, a, b: gna.log(b * gaussian(x, a, B) + gaussian(x, 1.99, b)),
        lambda x, a, b: (
            (u := -0.5 * ((x - a) / B) ** 2) + np.log(b + np.exp(-0.5 * ((x - 1.99) / b) ** 2 - u))
        ),
    ),
    "power": (
        lambda x, a, b: gaussian(x, a, B) ** (b / 1000),
        lambda x, a, b: np.exp(-0.5 * ((x - a) / B) ** 2 * b / 1000),
    ),
    "root": (
        lambda x, a, b: gna.sqrt(b * gaussian(x, a, B)),
        lambda x, a, b: np.sqrt(b) * np.exp(-0.25 * ((x - a) / B) ** 2),
    ),
}


@pytest.mark.parametrize("case", TAILS)
@pytest.mark.parametrize("first", MODES)
@pytest.mark.parametrize("second", MODES)
def test_a_subnormal_tail_has_slopes_and_a_hessian(device, case, first, second):
    formula, reference = TAILS[case]
    x, both = A + B * np.array([1, 30, 38, 38.4]), [gna.Parameter("a", A), gna.Parameter("b", B)]
    inner = first(formula(const(x), *both).sum(), both)
    assert_allclose(inner.data, slopes(lambda a, b: reference(x, a, b).sum()), 1e-11)
    found = second(inner.rename({"parameter": "row"}), both).data
    # The reference is a difference with steps of 1e-7.
    assert_allclose(found, curvatures(lambda a, b: reference(x, a, b).sum()), 1e-5)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "formula",
    [
        lambda x: gna.cos(gna.sqrt(x).named("culprit")),
        lambda x: gna.sqrt(x).named("culprit") ** 2,
        lambda x: gna.cosh((x**0.5).named("culprit")),
        lambda x: (1 + (root := gna.sqrt(x).named("culprit"))) * (1 - root),
        lambda x: gna.sqrt(x * x).named("culprit"),
        lambda x: gna.sqrt((x * const([1, -1])).sum() + x * x).named("culprit"),
        lambda x: gna.exp(gna.log(x).named("culprit")),
        lambda x: 1 / (1 + (1 / x).named("culprit")),
        lambda x: gna.sqrt(through_a_chain(x, 2)).named("culprit"),
        lambda x: gna.sqrt(through_a_chain(x, 6)).named("culprit"),
        lambda x: gna.atan((1 / x).named("culprit")),
    ],
)
def test_a_zero_that_holds_at_one_point_names_the_node(formula, mode):
    x = gna.Parameter("x", 0.0)
    derivative = mode(formula(x), x)
    refusal = pytest.raises(gna.EvaluationError, match=r"no derivative at this point.*culprit")
    with refusal:
        derivative.evaluate()
    x.value = 0.5
    assert np.isfinite(derivative.data).all()
    with refusal:
        gna.plan(derivative, [x])({x: 0.0})
    with refusal:
        gna.substitute(derivative, {x: const([1, 0], "point")}).evaluate()


@pytest.mark.parametrize("mode", MODES)
def test_an_infinite_slope_stays_in_its_own_element(mode):
    x = gna.Parameter("x", [0.0, 4.0], axes="i")
    assert mode(gna.sqrt(x).sum(), x).data.tolist() == [np.inf, 0.25]


def test_a_tangent_that_underflows_is_not_taken_for_a_lasting_zero():
    a = gna.Parameter("a", 2.0)
    total = gna.log(a * const([1, 1e-315])).named("culprit").sum()
    with pytest.raises(gna.EvaluationError, match="culprit"):
        gna.jacobian(total, a).evaluate()


@pytest.mark.parametrize("mode", MODES)
def test_the_slope_of_a_nan_is_nan(mode):
    a = gna.Parameter("a", 2.0)
    assert np.isnan(mode(gna.sqrt(const([1, 4]) - a).sum(), a).data).all()


@pytest.mark.parametrize("first", MODES)
@pytest.mark.parametrize(
    ("a", "g", "expected"),
    [
        (2, 0, [[0, 0.5], [0.5, np.log(2) ** 2]]),
        (2, 1, [[0, 1 + np.log(2)], [1 + np.log(2), 2 * np.log(2) ** 2]]),
        (1, 0, [[0, 1], [1, 0]]),
        (0, 2, [[2, 0], [0, 0]]),
        (0, 3, [[0, 0], [0, 0]]),
        (0, 1, [[0, -np.inf], [-np.inf, 0]]),
    ],
)
def test_the_hessian_of_a_power_is_right_at_its_special_points(device, first, a, g, expected):
    both = [gna.Parameter("a", a), gna.Parameter("g", g)]
    inner = first(both[0] ** both[1], both).rename({"parameter": "row"})
    assert_allclose(gna.jacobian(inner, both).data, expected, 1e-14)


def test_a_constant_derivative_stays_cached():
    a = gna.Parameter("a", 2.0)
    slope = gna.jacobian(a * const([1, 2]), a)
    slope.evaluate()
    a.value = 3
    assert not slope.node.tainted


def test_a_fit_goes_on_where_an_exponential_begins_to_overflow(device):
    x = np.arange(5, 1000, 10.0)
    m, w = gna.Parameter("m", 800.0), gna.Parameter("w", 3.0, bounds=(0.05, 20))
    curve = 20 / (1 + gna.exp(-(const(x) - m) / w))
    result = gna.fit(gna.chi2(curve, const(20 * expit(x - 800.5)), variance=1e-6), [m, w])
    assert result.converged
    assert_allclose([result.values["m"], result.values["w"]], [800.5, 1], 1e-5)


def test_a_fit_goes_on_where_a_threshold_passes_a_point(device):
    a, data = gna.Parameter("a", -1.0), const(np.sqrt(np.maximum(ENERGY - 0.5, 0)))
    root = gna.sqrt(gna.maximum(const(ENERGY) - a, 0))
    result = gna.fit(gna.chi2(root, data, variance=1.0), [a], tolerance=1e-12)
    assert_allclose(result.values["a"], 0.5, 1e-4)


def test_errors_are_finite_where_only_the_hessian_meets_a_lasting_zero(device):
    a = gna.Parameter("a", 2.0)
    chi2 = gna.chi2((a * const(ENERGY)) ** 1.5, const((3 * ENERGY) ** 1.5), variance=1.0)
    assert_allclose(gna.fit(chi2, [a]).errors["a"], (6.75 * (ENERGY**3).sum()) ** -0.5, 1e-4)
