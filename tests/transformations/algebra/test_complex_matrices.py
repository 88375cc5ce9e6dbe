"""Products and solutions with complex matrices, diagonals and Hessians."""

import numpy as np
import pytest

import gna

SQUARE = ["i", "i'"]
A, B = np.random.default_rng(0).normal(size=(2, 4, 4, 2)) @ [1, 1j]


@pytest.mark.parametrize("left", [A, A.real])
@pytest.mark.parametrize("right", [B, B.real])
def test_products_match_numpy(device, left, right):
    a, b, v = gna.variable(left, SQUARE), gna.variable(right, SQUARE), gna.variable(right[0], "i")
    np.testing.assert_allclose(gna.matmul(a, b, "i").data, left @ right)
    np.testing.assert_allclose((a @ v).data, left @ right[0])
    np.testing.assert_allclose(gna.contract(v, v, v, over="i").value, np.sum(right[0] ** 3))


@pytest.mark.parametrize("right", [B, B[0], B[0].real])
@pytest.mark.parametrize(
    ("form", "matrix", "meant"),
    [
        ("general", A, A),
        ("general", A.real, A.real),
        ("general", 1j * A.real, 1j * A.real),
        ("lower", A, np.tril(A)),
        ("upper", A, np.triu(A)),
        ("positive", A @ A.conj().T, A @ A.conj().T),
    ],
)
def test_solutions_match_numpy(device, form, matrix, meant, right):
    x = gna.solve(gna.variable(matrix, SQUARE), right, "i", form)
    assert x.axes == tuple(SQUARE[: right.ndim])
    np.testing.assert_allclose(x.data, np.linalg.solve(meant, right), 1e-11)


def test_a_complex_solution_has_its_derivative(device):
    t = gna.Parameter("t", 0.0)
    x = gna.solve(gna.constant(A, SQUARE) + t * gna.constant(B, SQUARE), B[0], "i")
    expected = -np.linalg.solve(A, B @ np.linalg.solve(A, B[0]))
    np.testing.assert_allclose(gna.jacobian(x.imag, t).data[:, 0], expected.imag)


def test_a_singular_complex_matrix_is_an_error(device):
    with pytest.raises(gna.EvaluationError, match="singular"):
        _ = gna.solve(gna.constant([[1, 1j], [1j, -1]], SQUARE), [1, 0], "i").data


def test_a_diagonal_passes_other_axes_and_ignores_what_is_beside_it(device):
    matrices = gna.diag(gna.constant([[1, np.inf], [3, 4]], ["toy", "i"]), "i")
    assert matrices.axes == ("toy", "i", "i'")
    assert matrices.data.tolist() == [[[1, 0], [0, np.inf]], [[3, 0], [0, 4]]]
    assert gna.diag(gna.constant([[1, np.nan], [2, 3]], SQUARE)).data.tolist() == [1, 3]
    np.testing.assert_array_equal(gna.diag(gna.constant(A, SQUARE)).data, A.diagonal())
    with pytest.raises(gna.WiringError, match="over"):
        gna.diag(gna.constant(A, ["i", "j"]))


def test_float32_stays_float32(device):
    a = gna.constant(A.astype(np.complex64), SQUARE)
    assert {x.dtype.name for x in (a @ a, gna.solve(a, B[0], "i"), gna.diag(gna.diag(a)))} == {
        "complex64"
    }


def test_the_hessian_of_a_quadratic_form_is_its_matrix(device):
    x = gna.Parameter("x", [1.0, 2.0, 3.0, 4.0], axes="i")
    found = gna.hessian(x @ gna.constant(A.real, SQUARE) @ x, x)
    assert found.axes == ("parameter", "parameter'")
    np.testing.assert_allclose(found.data, A.real + A.real.T)
