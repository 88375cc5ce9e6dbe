"""Special functions and their slopes, against SciPy and mpmath."""

import mpmath
import numpy as np
import pytest
from scipy import special

import gna

INF, NAN = np.inf, np.nan
EDGES = [0.0, 1.0, -1.0, 2.0, -2.0, INF, -INF, NAN, 1e-300, 1e300, -1e300, 1.7e308]


def row(values):
    return gna.variable(np.asarray(values, float).ravel(), "i")


def both_signs(low, high):
    sizes = np.geomspace(low, high, 301)
    return np.concatenate([sizes, -sizes])


def slopes(function, arguments, which):
    """Those of each element in its own arguments."""
    sources = [row(x) for x in arguments]
    y = function(*sources)
    for k in which:
        y = gna.gradient(y.sum(), sources[k]).rename({"parameter": gna.Axis("i", y.size)})
    return y.data


@pytest.mark.parametrize(
    ("ours", "theirs", "points"),
    [
        (gna.asinh, np.arcsinh, both_signs(1e-20, 1e200)),
        (gna.acosh, np.arccosh, 1 + both_signs(1e-15, 1e200)),
        (gna.atanh, np.arctanh, np.append(both_signs(1e-20, 3), 1 - np.geomspace(1e-16, 1, 50))),
        (gna.erfinv, special.erfinv, np.append(both_signs(1e-20, 3), np.linspace(-1, 1, 999))),
        (gna.erfinv, special.erfinv, 1 - np.geomspace(1e-16, 1, 200)),
        (gna.sign, np.sign, both_signs(1e-300, 1e300)),
        (gna.lgamma, np.vectorize(lambda x: special.gammaln(abs(x) if np.isinf(x) else x)), [3.5]),
    ],
)
def test_values_are_right_to_rounding_over_the_whole_range(device, ours, theirs, points):
    points = np.append(points, EDGES)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(ours(row(points)).data, theirs(points), 3e-15)


def test_digamma_and_the_slopes_of_lgamma(device):
    x = np.append(np.geomspace(1e-8, 1e12, 200), np.linspace(-30.37, 5, 200))
    np.testing.assert_allclose(gna.digamma(row(x)).data, special.psi(x), 1e-13, 2e-15)
    np.testing.assert_array_equal(
        gna.digamma(row(EDGES[:8])).data[[0, 2, 5, 6, 7]], [-INF, NAN, INF, NAN, NAN]
    )
    for order in range(3):
        expected = [float(mpmath.polygamma(order, at)) for at in x[::9]]
        np.testing.assert_allclose(slopes(gna.lgamma, [x[::9]], [0] * (order + 1)), expected, 1e-12)


def test_slopes_are_right_at_zero_and_near_the_ends(device):
    x = np.array([0, 1e-9, -0.3, 0.5, 0.999999, -1 + 1e-12])
    y = special.erfinv(x)
    first = np.sqrt(np.pi) / 2 * np.exp(y**2)
    np.testing.assert_allclose(slopes(gna.erfinv, [x], [0]), first, 1e-13)
    np.testing.assert_allclose(slopes(gna.erfinv, [x], [0, 0]), 2 * y * first**2, 1e-12)
    x = np.array([0, -1e-9, 2, -1e10, 1e200])
    np.testing.assert_allclose(slopes(gna.asinh, [x], [0]), 1 / np.hypot(1, x), 1e-14)


def gamma_grid():
    a = np.geomspace(1e-9, 3e4, 28)[:, None]
    around = np.maximum(a + np.sqrt(a) * [-25, -6, -2, -0.3, 0, 0.3, 2, 6, 25], 0.1)
    fixed = np.array([1e-12, 0.01, 0.99, 1.99, 2.0, 2.6, 4, 9, 40, 300]) + 0 * a
    return [x.ravel() for x in np.broadcast_arrays(a, np.hstack([around, fixed]))]


@mpmath.workdps(40)
def test_both_incomplete_gamma_functions_keep_their_digits_in_the_tails(device):
    a, x = gamma_grid()
    lower = [
        float(mpmath.gammainc(s, 0, t, regularized=True)) if t < s + 50 else None
        for s, t in zip(a, x, strict=True)
    ]
    lower = np.where([p is None for p in lower], special.gammainc(a, x), lower).astype(float)
    # An exponent of some hundreds has an absolute error of 1e-13.
    np.testing.assert_allclose(gna.gammainc(row(a), row(x)).data, lower, 2e-12, 1e-300)
    upper = [
        float(mpmath.gammainc(s, t, regularized=True)) if s < 3e3 else special.gammaincc(s, t)
        for s, t in zip(a, x, strict=True)
    ]
    np.testing.assert_allclose(gna.gammaincc(row(a), row(x)).data, upper, 2e-12, 1e-300)


@pytest.mark.parametrize("name", ["gammainc", "gammaincc"])
def test_the_incomplete_gamma_function_at_its_limits(device, name):
    a, x = np.meshgrid(*[[0, 1e-300, 0.5, 3, 1e10, 1e300, INF, -1, NAN]] * 2)
    found = getattr(gna, name)(row(a), row(x)).data
    np.testing.assert_allclose(found, getattr(special, name)(a, x).ravel(), 1e-10, 1e-305)


@mpmath.workdps(40)
@pytest.mark.parametrize("orders", [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2)])
def test_slopes_of_the_incomplete_gamma_function(device, orders):
    a, x = (
        [0.003, 0.5, 1.0, 3.0, 3.0, 12.0, 400.0, 2.5],
        [0.7, 2.0, 1.0, 3.0, 30.0, 4.0, 410.0, 1e-3],
    )

    def upper(s, t):
        return mpmath.gammainc(s, t, regularized=True)

    expected = [float(mpmath.diff(upper, at, orders)) for at in zip(a, x, strict=True)]
    found = slopes(gna.gammaincc, [a, x], [0] * orders[0] + [1] * orders[1])
    np.testing.assert_allclose(found, expected, 1e-9)


@mpmath.workdps(40)
@pytest.mark.parametrize("a", [9e7, 1e8, 1e14])
def test_the_incomplete_gamma_function_of_a_huge_shape(device, a):
    def density(z):
        t = a + mpmath.sqrt(a) * z
        return mpmath.exp((a - 0.5) * mpmath.log(t) - t - mpmath.loggamma(a)) * mpmath.sqrt(a / t)

    x = a + np.sqrt(a) * np.array([-3, 0, 1, 6])
    ends = [[(mpmath.mpf(t) - a) / mpmath.sqrt(a), 7, 10, 20] for t in x]
    expected = [float(mpmath.quad(density, each)) for each in ends]
    np.testing.assert_allclose(gna.gammaincc(a, row(x)).data, expected, 5e-11)


def test_the_incomplete_gamma_function_has_its_slope_at_zero(device):
    np.testing.assert_allclose(slopes(gna.gammainc, [[1, 2.5], [0, 0]], [1]), [1, 0], 1e-14)
    np.testing.assert_array_equal(slopes(gna.gammainc, [[1, 2.5], [0, 0]], [0]), [0, 0])


def test_the_voigt_profile_from_its_peak_to_its_far_tails(device):
    widths = [0, 1e-14, 1e-6, 0.01, 0.3, 1, 4, 8.8, 8.9, 50, 1e5]
    places = np.concatenate([np.linspace(-12, 12, 241), [30, 39.5, 1e3, 1e9, INF, NAN]])
    x, sigma, gamma = np.meshgrid(places, [0, 1e-3, 1.0], widths)
    expected = special.voigt_profile(x, sigma, gamma).ravel()
    expected[np.isnan(x).ravel()] = NAN
    found = gna.voigt_profile(row(x), row(sigma), row(gamma)).data
    np.testing.assert_allclose(found, expected, 5e-13, 1e-305)
    assert np.isnan(gna.voigt_profile(0.0, row([-1, 1]), row([1, -1])).data).all()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_voigt_profile_takes_any_unit(device, unit):
    found = gna.voigt_profile(row([2 * unit]), row([unit]), row([unit / 2])).data
    np.testing.assert_allclose(found * unit, special.voigt_profile(2, 1, 0.5), 1e-14)


@mpmath.workdps(40)
@pytest.mark.parametrize("which", [[0], [1], [2], [0, 0], [1, 1], [1, 2], [2, 2]])
def test_slopes_of_the_voigt_profile(device, which):
    points = [
        (0.0, 1, 1),
        (0.7, 1.1, 0.0),
        (-3, 0.5, 0.2),
        (25, 1, 1e-3),
        (1, 0.05, 2),
        (2, 1, 8.8),
    ]

    def voigt(x, sigma, gamma):
        z = (x + 1j * gamma) / (sigma * mpmath.sqrt(2))
        return (mpmath.exp(-z * z) * mpmath.erfc(-1j * z)).real / (
            sigma * mpmath.sqrt(2 * mpmath.pi)
        )

    expected = [float(mpmath.diff(voigt, at, [which.count(k) for k in range(3)])) for at in points]
    np.testing.assert_allclose(
        slopes(gna.voigt_profile, np.transpose(points), which), expected, 1e-10, 1e-15
    )


@pytest.mark.parametrize("planned", [False, True])
def test_logsumexp_neither_overflows_nor_underflows(device, planned):
    values = np.array(
        [[1e3, 999, -5], [-1e3, -1001, -INF], [-INF] * 3, [INF, 0, 1], [NAN, 1, 2], [1e18, 0, 1e18]]
    )
    shift = gna.Parameter("shift", 0.0)
    y = gna.logsumexp(gna.constant(values, ["i", "j"]) + shift, "j")
    found = gna.plan(y, vary=[shift])() if planned else y.data
    np.testing.assert_allclose(found, special.logsumexp(values, 1), 1e-15)


def test_the_slopes_of_logsumexp_are_the_softmax(device):
    x = row([800.0, 801.0, 801.0, -INF])
    np.testing.assert_allclose(gna.gradient(gna.logsumexp(x), x).data, special.softmax(x.data))


@pytest.mark.parametrize("basis", ["power", "chebyshev", "legendre", "hermite", "laguerre"])
def test_polynomials_are_those_of_numpy(device, basis):
    kind = getattr(np.polynomial, "Polynomial" if basis == "power" else basis.capitalize())
    x, factors = np.linspace(1, 6, 11), [0.5, -1, 2, 0.25, 3, -0.7]
    expected = kind(factors, domain=(2, 5))(x)
    for given in (factors, gna.Parameter("c", factors, axes="k")):
        np.testing.assert_allclose(
            gna.polynomial(row(x), given, basis, domain=(2, 5)).data, expected, 1e-12
        )
    each = gna.polynomial_basis(row(x), 3, basis)
    assert each.axes == ("i", "degree")
    np.testing.assert_allclose(each.data[:, 3], kind.basis(3)(x), 1e-13, 1e-14)


def test_bernstein_polynomials_are_binomial_probabilities(device):
    x, k = np.linspace(0, 1, 7)[:, None], np.arange(6)
    expected = special.comb(5, k) * x**k * (1 - x) ** (5 - k)
    found = gna.polynomial_basis(row(10 * x), 5, "bernstein", domain=(0, 10))
    np.testing.assert_allclose(found.data, expected, 1e-13)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"degree": -1}, "degree"),
        ({"basis": "chebychev"}, "chebyshev"),
        ({"domain": (1, 1)}, "domain"),
    ],
)
def test_a_bad_basis_is_refused(arguments, message):
    with pytest.raises(gna.WiringError, match=message):
        gna.polynomial_basis(0.5, **{"degree": 2} | arguments)
