"""Masks, sorts, reductions, lookups, histograms and components, against NumPy and SciPy."""

import pickle

import numpy as np
import pytest
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

import gna
from gna import _core

DTYPES = ["float32", "float64", "int32", "int64", "uint8"]
# Empty events at both ends, lengths around that of a piece, and one that many threads share.
SIZES = {"mixed": [0, 3, 0, 0, 1, 255, 256, 257, 30_000, 2, 0], "empty": [0, 0], "none": []}

every_size = pytest.mark.parametrize("sizes", SIZES)


def drawn(sizes="mixed", dtype="float64"):
    random, offsets = np.random.default_rng(0), np.cumsum([0, *SIZES[sizes]])
    x = random.uniform(0 if dtype == "uint8" else -100, 100, offsets[-1]).astype(dtype)
    columns = {"x": x, "xyz": random.normal(size=(len(x), 3)), "n": np.arange(len(x))}
    return gna.Table(columns, offsets)


def lazy(table):
    return gna.table(table, "hit", fields={"xyz": ["x", "y", "z"]})


def by_event(table, name="x"):
    return [table[name][a:b] for a, b in zip(table.offsets, table.offsets[1:], strict=False)]


def column(values, axis="row"):
    return gna.table(gna.Table({"x": values}), axis)["x"]


@every_size
def test_a_mask_keeps_rows_in_their_events(device, sizes):
    given = drawn(sizes)
    hits, mask = lazy(given), given["x"] > 20
    kept = hits.where(hits["x"] > 20).data
    for name in given.columns:
        np.testing.assert_array_equal(kept[name], given[name][mask], strict=True)
    assert np.diff(kept.offsets).tolist() == [(x > 20).sum() for x in by_event(given)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_column_is_a_mask_without_events_too(device, dtype):
    rows = gna.table(gna.Table({"x": np.array([0, 2, 0, 1], dtype)}))
    kept = rows.where("x", axis="nonzero")
    assert (kept.axis, kept.offsets, kept["x"].data.tolist()) == ("nonzero", None, [2, 1])


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_sorting_is_stable_within_each_event(device, dtype, descending):
    given = drawn(dtype=dtype)
    event = np.repeat(np.arange(len(given.offsets) - 1), np.diff(given.offsets))
    order = np.lexsort((given["x"].astype(float) * (-1 if descending else 1), event))
    found = lazy(given).sort("x", descending=descending).data
    assert found["n"].tolist() == order.tolist()
    assert found.offsets.tolist() == given.offsets.tolist()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nan_sorts_last_and_both_zeros_are_equal(device, dtype):
    x = np.array([np.nan, 0.0, np.inf, -0.0, -np.nan, -np.inf, 0.0], dtype)
    rows = gna.table(gna.Table({"x": x, "n": np.arange(7)}))
    assert rows.sort("x")["n"].data.tolist() == [5, 1, 3, 6, 2, 0, 4]
    assert rows.sort("x", descending=True)["n"].data.tolist() == [2, 1, 3, 6, 5, 0, 4]


@every_size
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_reductions_of_each_event(device, sizes, dtype):
    given = drawn(sizes, dtype)
    hits, wide = lazy(given), np.dtype(dtype[:-2] + "64")
    parts = [x.astype(wide) for x in by_event(given)]
    low, high = (-np.inf, np.inf) if wide.kind == "f" else (-(2**63), 2**63 - 1)
    assert (hits.sum("x").axes, hits.sum("x").dtype) == (("event",), wide)
    np.testing.assert_allclose(hits.sum("x").data, [x.sum() for x in parts], 1e-12)
    assert hits.min("x").data.tolist() == [x.min(initial=high) for x in parts]
    assert hits.max("x").data.tolist() == [x.max(initial=low) for x in parts]
    assert hits.counts.data.tolist() == SIZES[sizes]
    running = np.concatenate([[], *(np.cumsum(x) for x in parts)])
    np.testing.assert_allclose(hits.cumulative_sum("x").data, running, 0, 1e-9)


@every_size
def test_sums_over_a_whole_column_and_its_fields(device, sizes):
    given = drawn(sizes)
    hits, values = lazy(given), given["xyz"]
    xyz = hits["xyz"]
    np.testing.assert_allclose(xyz.sum("hit").data, values.sum(0), 1e-11)
    np.testing.assert_allclose(xyz.sum("field").data, values.sum(1), 0, 1e-14)
    np.testing.assert_allclose(xyz.sum().data, values.sum(), 1e-11)
    np.testing.assert_allclose(gna.cumulative_sum(xyz, "hit").data, values.cumsum(0), 0, 1e-10)
    each = np.reshape([x.sum(0) for x in by_event(given, "xyz")], (-1, 3))
    np.testing.assert_allclose(hits.sum(xyz).data, each, 1e-11)
    np.testing.assert_array_equal(xyz.sel(field="y").data, values[:, 1])


def test_a_field_is_picked_from_rows_of_matrices(device):
    values = np.arange(24, dtype=np.int32).reshape(4, 2, 3)
    np.testing.assert_array_equal(column(values).sel(field=1).data, values[:, 1])
    np.testing.assert_array_equal(column(values).sel(**{"field'": -1}).data, values[:, :, 2])


def test_nan_reaches_the_extremes_of_its_event_alone(device):
    rows = gna.table(gna.Table({"x": [1, np.nan, 2, np.nan, 3, 4]}, [0, 3, 5, 6]))
    for extreme in (rows.min, rows.max):
        np.testing.assert_array_equal(extreme("x").data, [np.nan, np.nan, 4])


@every_size
def test_a_value_of_each_event_is_spread_over_its_rows(device, sizes):
    hits = lazy(drawn(sizes))
    counts = np.array(SIZES[sizes], int)
    assert hits.spread(hits.counts).data.tolist() == np.repeat(counts, counts).tolist()
    assert hits.positions.data.tolist() == list(range(counts.sum()))


def test_a_column_looks_up_rows_of_an_array_or_of_another_column(device):
    places = np.arange(8.0).reshape(2, 4)
    index = column([3, -1, 0])
    found = gna.take(gna.constant(places, ["xy", "tube"]), "tube", index)
    assert (found.axes, found.data.tolist()) == (("row", "xy"), [[3, 7], [0, 0], [0, 4]])
    assert gna.take(column([5, 6, 7, 8], "other"), "other", index).data.tolist() == [8, 0, 5]


@every_size
@pytest.mark.parametrize("weighted", [False, True])
def test_a_histogram_of_columns_matches_numpy(device, sizes, weighted):
    given = drawn(sizes, "int32")
    hits, edges = lazy(given), [[-50, -10, 0, 30, 70], np.linspace(-1, 1, 8)]
    places = {
        gna.Axis("x", edges=edges[0]): hits["x"],
        gna.Axis("y", edges=edges[1]): hits["xyz"].sel(field="y"),
    }
    weights = given["xyz"][:, 0] if weighted else np.full(len(given), 0.5)
    chosen = hits["xyz"].sel(field="x") if weighted else 0.5
    for power, found in enumerate(gna.histogram(places, chosen, over="hit", squares=True), 1):
        expected = np.histogram2d(given["x"], given["xyz"][:, 1], edges, weights=weights**power)[0]
        np.testing.assert_allclose(found.data, expected, 1e-12, 1e-12)


def test_a_histogram_of_rows_can_be_fitted():
    counts = gna.histogram(
        {gna.Axis("side", labels=["left", "right"]): column([0, 1, 1, -1, 1])}, over="row"
    )
    rate = gna.Parameter("rate", 1.0, bounds=(0.1, None))
    result = gna.fit(gna.poisson(rate * gna.constant([1.0, 1.0], "side"), counts), [rate])
    assert counts.data.tolist() == [1, 3]
    assert result.values["rate"] == pytest.approx(2, abs=1e-2)


@pytest.mark.parametrize(("vertices", "edges"), [(5, 0), (50, 40), (40_000, 30_000)])
def test_components_match_scipy(device, vertices, edges):
    first, second = np.random.default_rng(1).integers(0, vertices, (2, edges))
    rows = gna.table(gna.Table({"x": np.zeros(vertices)}), "vertex")
    links = gna.table(gna.Table({"a": first, "b": second}), "link")
    labels = connected_components(coo_matrix((np.ones(edges), (first, second)), (vertices,) * 2))[1]
    lowest = np.unique(labels, return_index=True)[1]
    assert rows.components(links["a"], links["b"]).data.tolist() == lowest[labels].tolist()


def everything(hits):
    kept = hits.where(hits["x"]).sort("x")
    axis = gna.Axis("x", edges=[-50, 0, 50])
    return [
        *(kept["x"], kept.cumulative_sum("x"), kept.spread(kept.sum("x")), hits.counts),
        *(hits["xyz"].sel(field="y"), hits.components(hits["n"], hits.positions)),
        gna.histogram({axis: hits["x"]}, hits["x"], over="hit"),
    ]


def test_the_gpu_gives_the_same_bits(gpu):
    hits = lazy(drawn())
    with gna.cuda:
        on_gpu = everything(hits)
    for found, expected in zip(on_gpu, everything(hits), strict=True):
        np.testing.assert_array_equal(found.data, expected.data, strict=True)


def test_the_steps_pickle():
    outputs = everything(lazy(drawn()))
    for found, expected in zip(pickle.loads(pickle.dumps(outputs)), outputs, strict=True):
        np.testing.assert_array_equal(found.data, expected.data, strict=True)


@pytest.mark.skipif(not _core.can_compile_kernels(), reason="needs NVRTC")
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_kernels_compile(dtype):
    assert _core.compile_steps([x._raw for x in everything(lazy(drawn("none", dtype)))]) > 20


def grouped(offsets):
    return gna.LazyTable({"x": column([1.0, 2.0])}, column(np.array(offsets, np.int32), "edge"))


@pytest.mark.parametrize(
    ("wire", "message"),
    [
        (lambda: grouped([0, 2]).where(column([1, np.nan]))["x"], "row 1 .*mask is NaN"),
        (lambda: grouped([0, 2]).where(column([1]))["x"], "columns of one table"),
        (lambda: grouped([0, 2]).sort(column([1]))["x"], "columns of one table"),
        (lambda: grouped([0, 3]).sum("x"), "number of rows, 2, but do not at entry 1"),
        (lambda: grouped([0, 9, 2]).sort("x")["x"], "entry 2"),
        (lambda: grouped([1, 2]).counts, "entry 0"),
        (lambda: grouped([]).where("x")["x"], "offsets must rise"),
        (lambda: grouped([0, 2]).spread(column([1, 2], "event")), "values for 2 events"),
        (lambda: grouped([0, 2]).components(column([0, 1]), column([1, 2])), "row 1.*1 and 2"),
        (lambda: gna.take(column([1.0], "a"), "a", column([0, -2])), "row 1.*position is -2"),
        (lambda: column([2**62, 2**62, 5]).sum(), "row 1.*overflows"),
        (
            lambda: gna.histogram({gna.Axis("e", edges=[0, 1]): column([0, np.nan])}, over="row"),
            "row 1.*NaN",
        ),
        (lambda: gna.histogram({gna.Axis("e", 2): column([0, 2])}, over="row"), "row 1.*whole"),
    ],
)
def test_bad_rows_are_an_error(device, wire, message):
    with pytest.raises(gna.EvaluationError, match=message):
        _ = wire().data


@pytest.mark.parametrize(
    ("wire", "message"),
    [
        (lambda hits: hits.where("xyz"), "one number in each row"),
        (lambda hits: hits.sort("z"), 'no column "z"'),
        (lambda hits: hits.sum(column([1.0])), 'along "hit"'),
        (lambda hits: hits.where(np.ones(3)), "must be an output"),
        (lambda hits: gna.LazyTable(hits.columns).sum("x"), "needs a table with offsets"),
        (lambda hits: hits.assign(y=hits.counts), "share one axis"),
        (lambda hits: hits["x"].sel(hit=0), "gna.take"),
        (lambda hits: hits["xyz"].sel(field=["x"]), "one entry"),
        (lambda hits: hits["xyz"].transpose("field"), "open axis first|transposed"),
        (lambda hits: hits["x"].sum("energy"), 'no axis "energy"'),
        (lambda hits: gna.cumulative_sum(hits["x"], "hit", reverse=True), "forwards"),
        (lambda hits: gna.histogram({gna.Axis("e", 2): hits["x"]}, over="event"), "over="),
    ],
)
def test_a_mistake_in_wiring_is_named(wire, message):
    with pytest.raises(gna.WiringError, match=message):
        wire(lazy(drawn("empty")))
