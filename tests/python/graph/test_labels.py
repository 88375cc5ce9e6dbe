"""Values that bring labels are assigned by them or refused, and outputs compare elementwise."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gna

SITES = {"site": ["near", "far"]}
REVERSED = {
    "output": lambda: gna.constant([20.0, 10.0], {"site": ["far", "near"]}),
    "series": lambda: pd.Series({"far": 20.0, "near": 10.0}),
    "xarray": lambda: xr.DataArray([20.0, 10.0], {"site": ["far", "near"]}),
}


def parameter(**options):
    return gna.Parameter("p", [1.0, 1.0], axes=SITES, **options)


def after(action):
    p = parameter(sigma=1.0)
    action(p)
    return p


def fit(**options):
    p = parameter()
    return gna.fit(gna.cos(2 * np.pi * p).sum() * -1, [p], **options).values["p"]


def width(x):
    p = parameter()
    pull = gna.asymmetric_pull(p, below=1, above=x)
    return [gna.substitute(pull, {p: 1 + step}).value ** -0.5 for step in np.eye(2)]


def fit_from(x):
    p = parameter()
    return gna.fit(gna.minimum(((p - [10, 20]) ** 2).sum(), 1), [p], starts=[{"p": x}]).values["p"]


USES = {
    "value": lambda x: after(lambda p: setattr(p, "value", x)).value,
    "central": lambda x: after(lambda p: setattr(p, "central", x)).central,
    "assign": lambda x: after(lambda p: gna.Parameters([p]).assign({"p": x})).value,
    "sigma": lambda x: parameter(sigma=x).sigma,
    "bounds": lambda x: parameter(bounds=(0, x)).bounds[1],
    "start": lambda x: fit(start={"p": x}),
    "starts": fit_from,
    "fix": lambda x: fit(fix={"p": x}),
    "operand": lambda x: (gna.constant([0.0, 0.0], SITES) + x).data,
    "constant": lambda x: gna.constant(x, SITES).data,
    "substitute": lambda x: (
        gna.substitute((p := parameter()) + gna.constant([0, 0], SITES), {p: x}).data
    ),
    "plan": lambda x: gna.plan((p := parameter()) + gna.constant([0, 0], SITES), [p])({p: x}),
    "width": width,
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("kind", REVERSED)
def test_labels_in_another_order_are_followed_or_refused(kind, use):
    try:
        found = USES[use](REVERSED[kind]())
    except gna.WiringError as error:
        assert kind != "series" and use not in ("value", "central", "assign", "sigma", "bounds")
        assert "site" in str(error) or "own axes" in str(error)
    else:
        np.testing.assert_allclose(found, [10, 20], atol=1e-3)


@pytest.mark.parametrize(
    "given",
    [
        pd.Series({"near": 1.0, "middle": 2.0}),
        pd.Series([1.0, 2.0], [5, 7]),
        pd.Series([1.0, 2.0], ["near", "near"]),
        xr.DataArray([1.0, 2.0], {"site": ["near", "middle"]}),
        gna.constant([1.0, 2.0], {"hall": ["near", "far"]}),
    ],
)
def test_other_labels_are_refused_and_change_nothing(given):
    p = parameter()
    with pytest.raises(gna.WiringError, match="site"):
        p.value = given
    assert p.value.tolist() == [1, 1]


def test_values_without_labels_go_by_position():
    p = parameter()
    p.value = pd.Series([3.0, 4.0])
    assert p.value.tolist() == [3, 4]


def test_tables_are_assigned_whichever_way_they_lie():
    x = gna.variable(np.zeros((2, 2)), [SITES, {"run": ["a", "b"]}])
    table = pd.DataFrame([[4, 2], [3, 1]], ["b", "a"], ["far", "near"])
    for given in (table, table.T, table.stack(), table.T.stack().iloc[[2, 0, 3, 1]]):
        x.value = 0
        x.value = given
        assert x.value.tolist() == [[1, 2], [3, 4]]
    x.value = pd.Series({"far": 2, "near": 1})
    assert x.value.tolist() == [[1, 1], [2, 2]]


def test_bins_are_matched_by_their_edges_or_centres():
    x = gna.variable([0.0, 0.0], gna.Axis("e", edges=[0, 1, 3]))
    for index in (pd.IntervalIndex.from_tuples([(1, 3), (0, 1)]), [2.0, 0.5]):
        x.value = pd.Series([20.0, 10.0], index)
        assert x.value.tolist() == [10, 20]
    for index in (pd.IntervalIndex.from_breaks([0, 2, 3]), [1.5, 2.5]):
        with pytest.raises(gna.WiringError, match='other entries along "e"'):
            x.value = pd.Series([1.0, 2.0], index)


def test_a_series_keeps_its_labels_in_a_constant():
    assert gna.constant(REVERSED["series"](), "site").sel(site="near").value == 10


def test_labelled_matrices_follow_their_labels():
    matrix = pd.DataFrame([[4.0, 0], [0, 1]], ["far", "near"], ["far", "near"])
    assert gna.chi2(parameter(), [3, 1], 0.0, covariance=matrix).value == pytest.approx(4)
    names = ["a", "b", "c"]
    correlations = pd.DataFrame([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]], names[::-1], names[::-1])
    p = gna.Parameters(gna.Parameter(name, 0.0, sigma=1.0) for name in names)
    p.correlate(names, correlations)
    p["a"].value = 1.0
    assert gna.pulls(p).value == pytest.approx(1)


def test_equality_is_elementwise(device):
    x = gna.constant([0, 1, np.nan], "i")
    assert (x == 1).data.tolist() == (1 == x).data.tolist() == [0, 1, 0]  # noqa: SIM300
    assert (x != 1).data.tolist() == [1, 0, 1]
    assert (np.array([0, 0, 0]) == x).data.tolist() == [1, 0, 0]
    assert (x == gna.constant([1, 0], "j")).data.tolist() == [[0, 1], [1, 0], [0, 0]]
    assert gna.where(x != x, 5, 2).data.tolist() == [2, 2, 5]
    assert (gna.constant([1j, 1], "i") == 1).data.tolist() == [0, 1]
    assert pickle.loads(pickle.dumps(x == x)).data.tolist() == [1, 1, 0]


def test_the_truth_of_an_equality_of_outputs_is_identity():
    a, b = parameter(), gna.Parameter("b", np.ones(3), axes="site")
    assert a == a and a != b and a in [b, a] and b not in [a, "b", None]
    assert {a: 1, b: 2}[b] == 2
    assert (a + 1).node.outputs["result"] != a + 1


@pytest.mark.parametrize("make", [lambda x: x, lambda x: x == 1, lambda x: x < x, lambda x: x + 1])
def test_any_other_output_has_no_truth(make):
    with pytest.raises(gna.WiringError, match="neither true nor false"):
        bool(make(gna.Parameter("x", 1.0)))
