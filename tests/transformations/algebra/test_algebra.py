"""Elementary functions, sums and matrices, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, special

import gna

SQUARE = ["i", "i'"]
FUNCTIONS = {
    name: getattr(np, name)
    for name in ["tan", "sinh", "cosh", "tanh", "log10", "log1p", "expm1", "floor"]
}
FUNCTIONS |= {"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan}
FUNCTIONS |= {"erf": special.erf, "erfc": special.erfc}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_accurate_for_small_large_and_special_values(device, name):
    sizes = np.array([0, 1e-300, 1e-9, 0.3, 1, np.pi / 2, 2.5, 20, 700, 1e300, np.inf, np.nan])
    x = np.concatenate([sizes, -sizes])
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](x)
    assert_allclose(getattr(gna, name)(gna.constant(x, "i")).data, expected, 1e-13)


@pytest.mark.parametrize("size", [2**20, 2**20 + 300])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 3e-7), ("float64", 1e-15)])
def test_a_long_array_of_sines_may_hold_any_angles(device, dtype, tolerance, size):
    x = np.random.default_rng(0).uniform(-100, 100, size).astype(dtype)
    x[[0, 777, 70_001, 500_000, -2, -1]] = [1e7, -3e30, np.inf, np.nan, 6001, 1e9]
    source = gna.variable(x, "i")
    with np.errstate(invalid="ignore"):
        expected = np.sin(x.astype(float)), np.cos(x.astype(float))
    assert_allclose(gna.sin(source).data, expected[0], 0, tolerance)
    both = gna.plan([gna.sin(source), gna.cos(source)], source)()
    assert_allclose(both, expected, 0, tolerance)


@pytest.mark.parametrize(
    ("name", "reference"), [("atan2", np.arctan2), ("minimum", np.minimum), ("maximum", np.maximum)]
)
def test_a_function_of_two_arguments_matches_numpy(device, name, reference):
    x = np.array([-np.inf, -2, 0, 0.5, np.inf, np.nan])
    found = getattr(gna, name)(gna.constant(x, "i"), gna.constant(x, "j"))
    assert_allclose(found.data, reference(x[:, None], x), 1e-15)


def test_a_power_of_ten_has_a_whole_logarithm_and_a_slope(device):
    x = gna.variable([float(f"1e{k}") for k in range(-50, 50)], "i")
    for found in (gna.log10(x).data, gna.plan(gna.log10(x), x)()):
        assert_array_equal(found, range(-50, 50))
    assert_allclose(gna.gradient(gna.log10(x).sum(), x).data, 1 / (x.data * np.log(10)))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_self_power_is_one_at_zero_and_has_a_slope_in_its_scale(device, sign):
    u, scale = np.array([0, 1e-200, 0.25, 1, 7]), gna.Parameter("scale", 2.0)
    power = gna.self_power(gna.constant(2 * u, "i"), scale, inverse=sign < 0)
    assert_allclose(power.data, u ** (sign * u), 1e-14)
    slope = -sign * u ** (sign * u) * (special.xlogy(u, u) + u) / 2
    assert_allclose(gna.jacobian(power, scale).data[:, 0], slope, 1e-13)


def test_a_self_power_refuses_a_negative_base(device):
    with pytest.raises(gna.EvaluationError, match=r"zero or more.*i=1"):
        gna.self_power(gna.constant([1.0, -1.0], "i")).evaluate()


@pytest.mark.parametrize("count", [1, 8, 9, 30])
def test_a_weighted_sum_takes_any_number_of_terms(device, count):
    values = np.random.default_rng(0).normal(size=(count, 4))
    weights = [gna.Parameter(f"w{k}", k) if k % 2 else float(k) for k in range(count)]
    total = gna.weighted_sum(weights, [gna.constant(row, "i") for row in values])
    assert_allclose(total.data, np.arange(count) @ values, 1e-13)


def test_a_weighted_sum_needs_a_weight_for_each_output():
    with pytest.raises(gna.WiringError, match="2 weights for 1 outputs"):
        gna.weighted_sum([1, 2], [gna.constant(1.0)])
    with pytest.raises(gna.WiringError, match="terms must be"):
        gna.weighted_sum([], [])


def test_normalizing_over_all_or_a_range(device):
    x = gna.constant([[1.0, 2, 6, 1], [np.nan, 1, 3, 6]], ["row", "i"])
    assert_allclose(gna.normalize(x, "i", within=(1, 3)).data, x.data / [[8], [4]])
    assert_allclose(gna.normalize(gna.constant([[1.0, 2], [3, 4]], SQUARE)).data.sum(), 1)


@pytest.mark.parametrize("within", [(2, 2), (-1, 2), (0, 4), (0.5, 2), (1,), 2])
def test_a_range_must_lie_on_its_axis(within):
    with pytest.raises(gna.WiringError, match=r"range|start"):
        gna.normalize(gna.constant([1.0, 2, 3], "i"), within=within)


@pytest.mark.parametrize("scaled", ["rest", "diagonals"])
@pytest.mark.parametrize("diagonals", [1, 2, 9])
def test_renormalizing_scales_a_band_or_the_rest(device, diagonals, scaled):
    matrix = np.random.default_rng(0).uniform(size=(5, 5))
    band = np.triu(np.tril(matrix, diagonals - 1), 1 - diagonals)
    expected = matrix + 2 * (band if scaled == "diagonals" else matrix - band)
    found = gna.renormalize_diagonal(
        gna.constant(matrix, SQUARE), 3.0, "i", diagonals=diagonals, scaled=scaled
    )
    assert_allclose(found.data, expected / expected.sum(axis=0))


def test_a_product_of_square_matrices_matches_numpy(device):
    a, b = np.random.default_rng(0).normal(size=(2, 3, 9, 9))
    product = gna.matmul(gna.constant(a, ["n", *SQUARE]), gna.constant(b[0], SQUARE), "i")
    assert_allclose(product.data, a @ b[0], 0, 1e-13)


def matrices(form, shape):
    """Well conditioned ones, and the same with what must not be read."""
    n = shape[-1]
    a = np.random.default_rng(n).normal(size=(*shape, n)) / n**0.5
    if form == "positive":
        return (a @ a.swapaxes(-1, -2) + np.eye(n),) * 2
    if form == "general":
        return ((a + 3 * np.eye(n))[..., ::-1, :],) * 2
    keep = np.tril if form == "lower" else np.triu
    a = keep(a + 3 * np.eye(n))
    return a, np.where(keep(np.ones((n, n))), a, np.nan)


FORMS = ["general", "positive", "lower", "upper"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n", [1, 6, 150])
def test_solving_batches_of_systems_matches_numpy(device, form, n):
    a, given = matrices(form, (2, n))
    b = np.random.default_rng(1).normal(size=(n, 3))
    x = gna.solve(gna.constant(given, ["n", *SQUARE]), gna.constant(b, ["i", "j"]), "i", form)
    assert_allclose(x.transpose("n", "i", "j").data, np.linalg.solve(a, b[None]), 0, 1e-12)


@pytest.mark.parametrize("form", FORMS)
def test_an_inverse_and_its_derivatives_match_the_closed_form(device, form):
    (a, step), t = matrices(form, (2, 4))[0], gna.Parameter("t", 0.0)
    matrix = gna.constant(a, SQUARE) + t * gna.constant(step, SQUARE)
    inverse, expected = gna.solve(matrix, np.eye(4), "i", form), np.linalg.inv(a)
    assert_allclose(inverse.data, expected, 0, 1e-13)
    slope = -expected @ step @ expected
    assert_allclose(gna.jacobian(inverse, t).data[..., 0], slope, 0, 1e-13)
    weights = np.arange(16.0).reshape(4, 4)
    gradient = gna.gradient((inverse * weights).sum(), t)
    assert_allclose(gradient.data, (weights * slope).sum())
    curvature = (weights * (-2 * expected @ step @ slope)).sum()
    assert_allclose(gna.gradient(gradient.sum(), t).data, curvature)


@pytest.mark.parametrize("form", FORMS)
def test_a_matrix_may_span_two_axes(device, form):
    a, b = matrices(form, (6,))[0], np.arange(6.0)
    matrix = gna.constant(a.reshape(2, 3, 2, 3), ["d", "e", "d'", "e'"])
    x = gna.solve(matrix, b.reshape(2, 3), ["d", "e"], form)
    assert_allclose(x.data.ravel(), np.linalg.solve(a, b))


def test_the_units_of_a_row_do_not_make_a_matrix_singular(device):
    a = np.array([[1e-40, 2e-40], [3e30, 1e30]])
    assert_allclose(gna.solve(gna.constant(a, SQUARE), a @ [1.0, 2.0], "i").data, [1, 2])


@pytest.mark.parametrize(
    ("form", "matrix", "message"),
    [
        ("general", np.arange(1.0, 10).reshape(3, 3) / 7, "singular at i=2"),
        ("general", np.zeros((3, 3)), "singular at i=0"),
        ("general", np.diag([1, np.nan, 1]), "finite.*i=1"),
        ("lower", np.diag([1.0, 0, 1]), "singular at i=1"),
        ("positive", np.diag([1.0, 1, -1]), "not positive definite at i=2"),
        ("positive", np.tri(3), "symmetric"),
    ],
)
def test_a_matrix_that_cannot_be_solved_for_is_named_and_can_be_mended(
    device, form, matrix, message
):
    a = gna.variable(matrix, SQUARE)
    x = gna.solve(a, [1.0, 2, 3], "i", form)
    for read in (x.evaluate, gna.plan(x, a)):
        with pytest.raises(gna.EvaluationError, match=message):
            read()
    a.value = np.eye(3)
    assert_allclose(x.data, [1, 2, 3])


@pytest.mark.parametrize("form", FORMS)
def test_a_matrix_must_be_square_and_may_be_empty(form):
    with pytest.raises(gna.WiringError, match='axis "i"'):
        gna.solve(gna.constant(np.ones((2, 3)), SQUARE), [1.0, 2.0], "i", form)
    assert gna.solve(gna.constant(np.ones((0, 0)), SQUARE), [], "i", form).data.size == 0


@pytest.mark.parametrize("n", [1, 5, 100])
def test_a_cholesky_factor_and_its_derivatives_reproduce_the_matrix(device, n):
    (a, step), t = matrices("positive", (2, n))[0], gna.Parameter("t", 0.0)
    factor = gna.cholesky(gna.constant(a, SQUARE) + t * gna.constant(step, SQUARE), "i")
    lower = factor.data
    assert_allclose(lower, linalg.cholesky(a, lower=True), 0, 1e-13)
    slope = gna.jacobian(factor, t).data[..., 0]
    assert_array_equal(np.triu(slope, 1), 0)
    assert_allclose(slope @ lower.T + lower @ slope.T, step, 0, 1e-12)
    weights = np.random.default_rng(0).uniform(size=(n, n))
    assert_allclose(gna.gradient((factor * weights).sum(), t).data, (weights * slope).sum())


def test_cholesky_names_where_a_matrix_is_not_positive_definite(device):
    axis = gna.Axis("i", labels=["near", "far"])
    matrix = gna.constant([np.eye(2), [[1, 2], [2, 1]]], [gna.Axis("n", 2), axis, axis.primed])
    with pytest.raises(gna.EvaluationError, match="not positive definite at n=1, i=far"):
        gna.cholesky(matrix, "i").evaluate()


@pytest.mark.parametrize(("count", "n", "columns"), [(70_000, 3, 1), (40, 30, 30), (20, 300, 2)])
def test_many_positive_systems_are_solved_in_each_call_of_a_plan(device, count, n, columns):
    rng = np.random.default_rng(3)
    half, known = rng.uniform(-1, 1, (count, n, n)) / n, rng.normal(size=(count, n, columns))
    a = half + half.transpose(0, 2, 1) + 3 * np.eye(n)
    b = np.einsum("nik,nkj->nij", a, known)
    matrix = gna.variable(a, ["n", *SQUARE])
    x = gna.solve(matrix, gna.constant(b, ["n", "i", "j"]), "i", "positive")
    plan = gna.plan(x.transpose("n", "i", "j"), [matrix])
    for scale in (1, 2, 3):
        assert_allclose(plan({matrix: scale * a}), known / scale, 0, 1e-12)
    a[17, 2, 2] = -1
    with pytest.raises(gna.EvaluationError, match="not positive definite at n=17, i=2"):
        gna.solve(gna.constant(a, ["n", *SQUARE]), np.ones(n), "i", "positive").evaluate()


def test_linear_algebra_gives_float32_for_float32():
    matrix = gna.constant(np.float32([[4, 2], [2, 10]]), SQUARE)
    assert gna.cholesky(matrix, "i").dtype == gna.solve(matrix, [1, 2], "i").dtype == np.float32
