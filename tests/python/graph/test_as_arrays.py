"""Outputs under Python's operators and NumPy's functions, against NumPy on their values."""

import operator
import pickle

import numpy as np
import pytest
import xarray
from scipy import special

import gna
from gna.ops.numpy_functions import UFUNCS

ENERGY = gna.Axis("E", edges=[0, 0.1, 0.1 + 0.2, 1, 4], label="Energy", unit="MeV")
VALUES = np.array([3.0, -1.5, 0.25, 2.0])
TABLE = np.random.default_rng(0).normal(size=(3, 4))


@pytest.fixture
def x():
    return gna.variable(VALUES, ENERGY, "x", label="Events", unit="1/day")


@pytest.fixture
def table():
    return gna.variable(TABLE, ["t", ENERGY], "table")


@pytest.mark.parametrize("name", [name for name in UFUNCS if "bitwise" not in name])
def test_a_ufunc_wires_what_it_computes(device, name):
    if name == "invert":
        name = "logical_not"
    function = getattr(np, name, None) or getattr(special, name)
    points = [-2.5, -1, 0, 0.1, 0.5, 1, 3]
    if name in ("gammainc", "gammaincc", "voigt_profile"):
        points = points[3:]
    arrays = [a.ravel() for a in np.meshgrid(*[points] * function.nin)]
    wired = function(gna.variable(arrays[0], "i"), *arrays[1:])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(wired.data, function(*arrays), 5e-14)  # SciPy's own


def test_an_array_on_the_left_still_gives_an_output(x):
    np.testing.assert_array_equal((VALUES - 2 * x).data, -VALUES)
    np.testing.assert_array_equal((np.float64(1) < x).data, VALUES > 1)


def test_an_xarray_on_the_left_never_aligns_an_output_by_position(x):
    with pytest.raises(gna.WiringError):
        xarray.DataArray(VALUES, dims="other") * x


@pytest.mark.parametrize(
    "expression",
    [
        "np.sum(a)",
        "np.sum(a, axis=0)",
        "np.mean(a, 1)",
        "np.prod(a, axis=-1)",
        "np.max(a, axis=(0, 1))",
        "np.min(a, axis=0)",
        "np.any(a > 1, axis=1)",
        "np.all(a > -1, axis=0)",
        "np.var(a, axis=0)",
        "np.std(a, ddof=1)",
        "np.average(a, axis=1, weights=v**2)",
        "np.cumsum(a, axis=1)",
        "np.diff(a)",
        "np.diff(v, 2)",
        "np.where(a > 0, a, v)",
        "np.clip(a, -0.5, None)",
        "np.concatenate([v, [7.0], v])",
        "np.dot(a, v)",
        "a @ VALUES",
        "VALUES[:3] @ a",
        "v @ v",
        "np.outer(VALUES, VALUES[::-1]) @ v",
        "v @ np.outer(VALUES, VALUES[::-1])",
        "np.diag(v) @ np.diag(v) @ v",
        "np.diag(np.diag(v))",
        "np.linalg.solve(np.diag(v) + 1, VALUES)",
        "np.linalg.solve(np.diag(VALUES) + 1, v)",
        "np.transpose(a)",
        "np.interp(a, [-1, 0, 0.5], [3, 1, 2], right=9)",
        "np.interp([0.5, 7], [0, 1, 2, 3], v)",
        "np.convolve([1, 2], v)",
        "np.convolve(v, [1, 2, 3, 4, 5, 6], 'same')",
        "np.sinc(a / 50) + np.sinc(np.zeros_like(a))",
        "np.angle(v * 1j) + np.imag(v * 1j) + np.ones_like(v)",
        "(v > 0) & (v < 3) | (v == -1.5)",
        "~(v > 0) ^ (VALUES > 2)",
        "(VALUES > 1) & (v < 3)",
        "a % 0.3 + 5 % v + +v",
        "v // 0.1",
        "v[1:]",
        "v[::-2]",
        "v[-1]",
        "v[[2, 0]]",
        "v[VALUES > 1]",
        "sum(v)",
    ],
)
def test_an_expression_means_what_it_does_in_numpy(device, x, table, expression):
    wired = eval(expression, globals(), {"a": table, "v": x})
    assert isinstance(wired, gna.Output)
    expected = eval(expression, globals(), {"a": TABLE, "v": VALUES})
    np.testing.assert_allclose(wired.data, expected, 1e-13)


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("np.sort(v)", "gna.call"),
        ("np.cbrt(v)", r"\.data"),
        ("np.fft.fft(v)", "gna.fft"),
        ("np.einsum('i,i', v, v)", "gna.contract"),
        ("np.sum(v, keepdims=True)", "keepdims"),
        ("np.add.reduce(v)", "reduce"),
        ("operator.iadd(np.ones(4), v)", r"a = a \+ x"),
        ("np.stack([v, v])", "axis="),
        ("np.cumsum(a)", "axis="),
        ("a[0]", r"sel\(t=0\)"),
        ("len(a)", "one axis"),
        ("list(v.sum())", "single number"),
        ("v[v > 0]", "gna.where"),
        ("float(v)", "4 values"),
        ("v.astype('int32') & 1", "not bits"),
    ],
)
def test_what_cannot_be_wired_says_what_to_use(x, table, expression, advice):
    with pytest.raises(gna.WiringError, match=advice) as caught:
        eval(expression, {"np": np, "operator": operator, "a": table, "v": x})
    assert isinstance(caught.value, TypeError)


def test_a_product_with_two_shared_axes_is_not_guessed(table):
    with pytest.raises(gna.WiringError, match="gna.contract"):
        table @ table


def test_numpy_takes_the_names_of_axes_too(table):
    np.testing.assert_allclose(np.sum(table, axis="t").data, TABLE.sum(0))
    assert np.stack([table, table], axis="copy").axes == ("copy", "t", "E")
    assert (np.shape(table), np.ndim(table), np.size(table)) == ((3, 4), 2, 12)


def test_the_remainder_is_exact(device):
    a, b = np.array([1, -1, 1e18, 0.3, -6]), np.array([0.1, 0.1, 7, -0.1, 3])
    np.testing.assert_array_equal((gna.variable(a, "i") % b).data, a % b)


@pytest.mark.parametrize("size", [1, 2, 8, 9, 65, 1000])
def test_extremes_and_their_slopes_for_any_length(device, size):
    values = np.random.default_rng(size).normal(size=(2, size))
    y = gna.variable(values, ["row", "t"])
    np.testing.assert_array_equal(y.max("t").data, values.max(1))
    assert y.min().value == values.min()
    np.testing.assert_array_equal(gna.gradient(y.max(), y).data, values.ravel() == values.max())
    y.value = np.where(np.arange(size) == size // 2, np.nan, values)
    assert np.isnan([y.max().value, y.min().value]).all()


def test_an_empty_output_has_no_mean_and_no_extreme(x):
    for reduce in (gna.Output.mean, gna.Output.max):
        with pytest.raises(gna.WiringError, match="empty"):
            reduce(x[:0])


def test_columns_have_means_extremes_and_conditions(device):
    counts = np.array([4, 1, 7, 2], np.int32)
    rows = gna.table(gna.Table({"n": counts}))
    n = rows["n"]
    assert (n.mean().value, n.min().value, n.max().value) == (3.5, 1, 7)
    np.testing.assert_array_equal(((n > 1) & ~(n > 4)).data, [1, 0, 0, 1])


def test_one_element_converts_to_a_number(x):
    assert (float(x[0]), int(x[1]), complex(x[0] * 1j), len(x)) == (3.0, -1, 3j, 4)
    assert f"{x.mean():.2f}" == "0.94"


def test_an_index_is_a_position_although_the_labels_are_numbers():
    y = gna.constant([5.0, 6.0, 7.0], {"run": [2, 1, 0]})
    assert (y[0].value, y["0"].value, y.sel(run=0).value) == (5, 7, 7)
    with pytest.raises(IndexError):
        y[3]


def test_a_float_selects_the_bin_that_holds_it(x):
    assert [x.sel(E=at).value for at in (0.0, 0.2, 0.3, 1.0, 4.0)] == [3, -1.5, 0.25, 2, 2]
    assert x.sel(E=slice(0.3, None)).axis("E").edges.tolist() == [0.1 + 0.2, 1, 4]
    assert x[0.1:1].data.tolist() == [-1.5, 0.25]
    for outside in (4.01, -1.0, np.nan, slice(5.0, 6.0), slice(0.0, 1.0, 2)):
        with pytest.raises(gna.WiringError, match='"E"'):
            x.sel(E=outside)


def test_printing_shows_the_values(x):
    assert repr(x) == "<Variable 'x': float64 (E: 4) = [ 3. -1.5 0.25 2. ] 1/day>"
    assert str(x) == f"Variable 'x': float64 (E: 4) in 1/day\n{VALUES}"
    assert "not wired" in str(gna.Node("Exp").outputs["result"])


def test_repr_computes_no_huge_array_and_raises_nothing(x):
    long = gna.constant(np.ones(10**4), "i")
    assert "not computed" in repr(long * long.rename({"i": "j"}))
    failing = gna.call(lambda values: 1 / 0, x)
    assert "(E: 4)" in repr(failing)
    assert "division by zero" in str(failing)


def test_an_axis_keeps_its_label_and_unit_through_the_graph(x):
    bare = gna.constant(VALUES, "E")
    for y in (
        bare * x,
        x[1:],
        gna.rebin(x, "E", [0, 1, 4]),
        gna.concatenate([x[:2], x[2:]], "E"),
        pickle.loads(pickle.dumps(x + 1)),
        gna.constant(x.to_xarray()),
        gna.plan(bare * x, vary=[x]).evaluate(),
    ):
        assert (y.axis("E").label, y.axis("E").unit) == ("Energy", "MeV")
    np.testing.assert_allclose(ENERGY.centres, [0.05, 0.2, 0.65, 2.5])
    np.testing.assert_allclose(ENERGY.widths, [0.1, 0.2, 0.7, 3])


def test_an_archive_keeps_the_label_and_unit_of_an_axis(x, tmp_path):
    x.save(tmp_path / "x.npz")
    axis = gna.load(tmp_path / "x.npz", axes="true").axis("true")
    assert (axis.label, axis.unit) == ("Energy", "MeV")


def test_selections_keep_an_outputs_label_and_unit_and_arithmetic_does_not(x):
    for y in (x[1:], x.transpose("E"), pickle.loads(pickle.dumps(x)), gna.constant(x.to_xarray())):
        assert (y.label, y.unit) == ("Events", "1/day")
    assert (x * x).unit == ""
    assert (x * x).named("square", unit="1/day²").unit == "1/day²"
    with pytest.raises(gna.WiringError, match="must be text"):
        gna.Axis("E", 3, unit=1)
