"""Complex arrays, Fourier transforms and resampling, against NumPy."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gna

PRECISIONS = [(np.complex64, 2e-6), (np.complex128, 1e-13)]


def noise(*shape, dtype=complex, seed=0):
    return np.random.default_rng(seed).normal(size=(*shape, 2)).view(complex)[..., 0].astype(dtype)


def assert_close(found, expected, tolerance=1e-13):
    assert found.shape == np.shape(expected)
    assert_allclose(found, expected, 0, tolerance * np.abs(expected).max(initial=0))


FORMULAS = {
    "sum": lambda m, a, b, x: a + b - x + 2 - 1j,
    "product": lambda m, a, b, x: a * b * x * (2 - 1j),
    "quotient": lambda m, a, b, x: x / a + a / b + b / x,
    "exp": lambda m, a, b, x: m.exp(a) + m.exp(1j * x),
    "log": lambda m, a, b, x: m.log(a) - m.sqrt(b) + a**3,
    "parts": lambda m, a, b, x: abs(a) * b.real + (-a.conj()).imag,
}


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("name", FORMULAS)
def test_complex_maps_match_numpy(device, name, dtype, tolerance):
    a, b = noise(3, 5, dtype=dtype), noise(5, dtype=dtype, seed=1)
    x = np.abs(b) + 1
    sources = gna.variable(a, ["i", "j"]), gna.constant(b, "j"), gna.constant(x, "j")
    found, expected = FORMULAS[name](gna, *sources), FORMULAS[name](np, a, b, x)
    assert (found.dtype, found.axes[:: 1 if found.axes[0] == "i" else -1]) == (
        expected.dtype,
        ("i", "j"),
    )
    found = found.transpose("i", "j")
    assert_close(found.data, expected, tolerance)
    if device == "cpu":
        assert_close(gna.plan(found, vary=sources[:1])(), expected, tolerance)


def test_linear_functions_take_complex_arrays():
    a, x = noise(3, 5), np.arange(5.0)
    z, real = gna.constant(a, ["i", "j"]), gna.constant(x, "j")
    assert_close(z.angle().data, np.angle(a))
    assert z.sum().value == pytest.approx(a.sum())
    assert_array_equal(z.sel(i=1).data, a[1])
    assert_close(gna.contract(z, z.conj(), real, over="j").data, np.abs(a) ** 2 @ x)
    assert_close(gna.contract(z, real, over="j").data, a @ x)
    assert_close(gna.where(real > 2, z, 1).transpose("i").data, np.where(x > 2, a, 1))
    assert_close(gna.concatenate([z.sel(i=0), real], "j").data, np.r_[a[0], x])
    assert_close((z * a[0]).data, a * a[0])
    assert real.astype("complex64").data.dtype == np.complex64


def test_a_magnitude_neither_overflows_nor_vanishes():
    z = gna.constant(np.complex64([3e30 + 4e30j, 3e-30 + 4e-30j, 0]), "i")
    assert_allclose(abs(z).data, [5e30, 5e-30, 0], 1e-6)


@pytest.mark.parametrize(
    "use",
    [
        gna.sin,
        lambda z: z < 1,
        lambda z: 2**z,
        lambda z: gna.where(z, 1, 2),
        lambda z: gna.chi2(z, z.real),
        lambda z: gna.take(z.real, "i", z),
        lambda z: z.astype("float64"),
        lambda z: gna.call(np.sort, z),
        lambda z: z >> gna.Node("Exp").inputs["x"],
        lambda z: gna.substitute((x := z.real) * 2, {x: z}),
    ],
)
def test_what_would_treat_the_parts_apart_is_refused(use):
    with pytest.raises(gna.WiringError, match="takes real numbers"):
        use(gna.constant([1j, 2], "i"))


def test_a_complex_variable_is_set_substituted_and_pickled():
    z = gna.variable([1j, 2], "i")
    square = z * z
    z.value = 3.0
    assert_array_equal(square.data, [9, 9])
    z.value = np.array([1 + 1j, 2j], ">c16")
    square.node.freeze()
    assert_array_equal(pickle.loads(pickle.dumps(square)).data, [2j, -4])
    square.node.unfreeze()
    assert_array_equal(gna.substitute(square, {z: [2j, 1]}).data, [-4, 1])
    assert_array_equal(gna.substitute(square, {z: gna.constant([2, 3], "i")}).data, [4, 9])
    assert_array_equal(gna.plan(square, [z])({z: [1j, 3]}), [-1, 9])
    assert_array_equal(np.from_dlpack(square), [2j, -4])


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("shape", [(1, 7, 1), (3, 101, 40), (64, 1, 35)])
def test_a_transform_along_each_axis_matches_numpy(device, shape, dtype, tolerance):
    a = noise(*shape, dtype=dtype)
    z = gna.constant(a, ["i", "j", "k"])
    for axis, name in enumerate(z.axes):
        for ours, theirs in ((gna.fft, np.fft.fft), (gna.ifft, np.fft.ifft)):
            found = ours(z, name)
            assert (found.dtype, found.axes) == (dtype, z.axes)
            assert_close(found.data, theirs(a.astype(complex), axis=axis), tolerance)


def test_a_long_prime_length_is_transformed(device):
    a = noise(100_003)
    assert_close(gna.fft(gna.constant(a, "t"), "t").data, np.fft.fft(a), 1e-12)


def test_an_array_of_several_strips_is_transformed(device):
    a = noise(2, 2100, 1100, dtype=np.complex64)
    z = gna.variable(a, ["batch", "row", "column"])
    both = gna.fft(gna.fft(z, "row", to="v"), "column", to="u")
    assert both.axes == ("batch", "v", "u")
    assert_close(both.data, np.fft.fft2(a), 3e-6)


# The GPU takes strided lines of 2^10 to 2^18 samples in two halves, 16 abreast, if their length is
# a multiple of 256 whose odd factor is under 16.
@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [
        (1, 2**10, 16),
        (3, 2**11, 21),
        (1, 2**13, 700),
        (2, 2**16, 17),
        (1, 2**18, 19),
        *((1, odd << 8, 17) for odd in range(5, 16, 2)),
        (1, 3 << 9, 40),
        (2, 9 << 12, 16),
        (1, 5 << 14, 16),
        (1, 15 << 14, 16),
    ],
)
def test_long_strided_lines_match_numpy(device, shape):
    a = noise(*shape, dtype=np.complex64)
    z = gna.variable(a, ["batch", "row", "column"])
    spectrum = np.fft.fft(a.astype(complex), axis=1)
    assert_close(gna.fft(z, "row").data, spectrum, 2e-6)
    thrice = gna.plan(gna.fft(gna.ifft(gna.fft(z, "row"), "row"), "row"), vary=[z])
    for scale in (1, 2, 4):
        z.value = scale * a
        assert_close(thrice(), scale * spectrum, 2e-6)


def test_a_filter_in_a_plan_matches_numpy(device):
    a, response = noise(6, 32), noise(32, seed=1)
    z = gna.variable(a, ["i", "t"])
    filtered = gna.ifft(gna.fft(z, "t") * gna.constant(response, "t"), "t").transpose("i")
    plan = gna.plan(filtered, vary=[z])
    for scale in (1, 2, 3):
        assert_close(plan({z: scale * a}), scale * np.fft.ifft(np.fft.fft(a) * response))


@pytest.mark.parametrize("derivative", [gna.gradient, gna.jacobian])
@pytest.mark.parametrize("inverse", [False, True])
def test_a_transform_has_exact_derivatives(device, derivative, inverse):
    start, weights = np.linspace(-1, 2, 6), np.arange(1.0, 7)
    x = gna.Parameter("x", start, axes="t")
    spectrum = (gna.ifft if inverse else gna.fft)(gna.exp(1j * x), "t", to="f")
    power = (abs(spectrum) ** 2 * weights).sum()
    matrix = (np.fft.ifft if inverse else np.fft.fft)(np.eye(6))
    z = np.exp(1j * start)
    expected = 2 * ((weights * (matrix @ z).conj()) @ matrix * 1j * z).real
    assert_close(derivative(power, [x]).data, expected, 1e-12)


def test_an_empty_axis_is_refused_and_an_empty_batch_is_not():
    z = gna.constant(np.zeros((0, 4), complex), ["i", "j"])
    assert gna.fft(z, "j").data.shape == (0, 4)
    with pytest.raises(gna.WiringError, match='along "i" must have 1 to'):
        gna.fft(z, "i")


@pytest.mark.parametrize("taps", [1, 2, 3, 4, 8])
def test_resampling_is_exact_for_polynomials_of_its_degree(device, taps):
    curve = np.polynomial.Polynomial(noise(taps))
    at = np.array([3.0, 4.25, 7.9])
    z = gna.constant(curve(np.arange(16) / 8), "i")
    assert_close(gna.resample(z, "i", at, taps=taps).data, curve(at / 8), 1e-12)


def test_resampling_float32_keeps_exact_positions_and_zeros_beyond_the_ends():
    x = gna.constant(np.float32(np.arange(100_000) % 2), "i")
    found = gna.resample(x, "i", [99_998.001, 99_999.5, -7, 1e12], taps=2)
    assert found.dtype == np.float32
    assert_allclose(found.data, [0.001, 0.5, 0, 0], 1e-6)


def test_a_stream_over_variables_gives_each_chunk_in_order(device):
    z, gain = gna.variable(np.zeros((300, 512), np.complex64), ["i", "t"]), gna.variable(1.0)
    with gna.precision("float32"):
        stream = gna.stream({"spectrum": gna.fft(z, "t") * gain}, [z, gain])
    pinned = gna.pinned_empty(z.shape, np.complex64)
    pinned[:] = noise(300, 512)
    chunks = [(pinned if k % 2 else noise(300, 512, seed=k), k) for k in range(7)]
    for _ in range(2):
        for found, (a, k) in zip(stream(chunks), chunks, strict=True):
            assert_close(found["spectrum"], k * np.fft.fft(a), 3e-6)


def test_a_bad_chunk_is_named_after_those_before_it():
    x = gna.variable([0.0, 0.0], "i", "x")
    chunks = gna.stream({"twice": 2 * x}, [x])([([1, 2],), ([1, 2, 3],)])
    assert_array_equal(next(chunks)["twice"], [2, 4])
    with pytest.raises(gna.WiringError, match=r'"x": expected shape \(2,\)'):
        next(chunks)


@pytest.mark.parametrize(
    "use",
    [
        lambda z, p: gna.fit(z, [p]),
        lambda z, p: gna.Cost(z, [p]),
        lambda z, p: gna.Model(p, gna.variable(1.0), z, [p]),
        lambda z, p: gna.Model(z, gna.variable(1.0), p * p, [p]),
    ],
)
def test_inference_refuses_what_is_complex(use):
    p = gna.Parameter("p", 1.0)
    with pytest.raises(gna.WiringError, match="(statistic|prediction) takes real numbers"):
        use((p - 1j) ** 2, p)


def test_a_column_cannot_be_complex():
    column = gna.table(gna.Table({"x": [1.0, 2.0]}))["x"]
    for factor in (1j, gna.constant(1j)):
        with pytest.raises(gna.WiringError, match="column cannot be complex"):
            column * factor


def test_a_complex_array_is_converted_and_profiled():
    z = gna.constant([1.0, 2.0], "x") * (1 + 2j)
    assert z.to_pandas().tolist() == z.to_xarray().values.tolist() == [1 + 2j, 2 + 4j]
    assert gna.constant(z.to_xarray()).data.tolist() == [1 + 2j, 2 + 4j]
    with gna.profile() as profile:
        abs(z).evaluate()
    assert "#complex" not in str(profile)
