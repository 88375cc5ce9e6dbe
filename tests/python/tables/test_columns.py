"""Tables as sources, and maps and casts along open axes."""

import pickle

import numpy as np
import pytest

import gna
from gna import _core


def hits(rows=5):
    radius = np.linspace(0.5, 2, rows, dtype=np.float32)
    return gna.Table({"tube": np.arange(rows, dtype=np.int32), "radius": radius}, [0, 2, 2, rows])


def test_a_table_gives_back_its_rows():
    source = gna.table(hits(), "hit")
    assert (source["tube"].axes, source["tube"].shape) == (("hit",), (5,))
    assert [x.dtype for x in (source["tube"], source["radius"])] == [np.int32, np.float32]
    assert source.data.offsets.tolist() == [0, 2, 2, 5]
    assert source.to_pandas()["event"].tolist() == [0, 0, 2, 2, 2]
    assert source.to_awkward()["tube"].tolist() == [[0, 1], [], [2, 3, 4]]


@pytest.mark.parametrize("rows", [0, 1, 1023, 1024, 40_001])
def test_a_map_follows_the_length_of_its_table(device, rows):
    source, scale = gna.table(gna.Table({"x": [1.0], "n": [1]})), gna.Parameter("scale", 3.0)
    result = gna.where(source["x"] > 0, gna.sin(source["x"]) * scale, source["n"])
    assert result.data == pytest.approx(3 * np.sin(1))
    x, n = np.linspace(-2, 2, rows), np.arange(rows)
    source.value = gna.Table({"x": x, "n": n})
    np.testing.assert_allclose(result.data, np.where(x > 0, 3 * np.sin(x), n), 1e-14)


def test_only_what_follows_a_changed_column_runs_again(device):
    source = gna.table(hits())
    area, next_tube = source["radius"] ** 2, source["tube"] + 1
    held, _ = area.data, next_tube.data
    source.value = gna.Table({**hits().columns, "radius": np.ones(5)}, hits().offsets)
    assert (area.node.tainted, next_tube.node.tainted) == (True, False)
    assert (area.data.tolist(), area.dtype, held[0]) == ([1] * 5, np.float32, 0.25)


@pytest.mark.parametrize("to", ["float32", "float64", "int32", "int64", "uint8"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "uint8"])
def test_whole_numbers_survive_every_cast(dtype, to):
    values = np.array([[0, 1], [7, 255]], dtype)
    column = gna.table(gna.Table({"x": values}))["x"]
    for x in (column, gna.constant(values, ["i", "j"], dtype=dtype)):
        assert (x.astype(to).data.tolist(), x.astype(to).data.dtype) == (values.tolist(), to)


@pytest.mark.parametrize(("value", "to"), [(0.5, "int32"), (np.nan, "int64"), (1e39, "float32")])
def test_a_cast_that_would_change_a_value_names_the_row(device, value, to):
    source = gna.table(gna.Table({"x": [1.0, 2.0, value, value]}), "hit")
    with pytest.raises(gna.RowError, match=f'row 2 of "hit".*{to}') as caught:
        _ = source["x"].astype(to).data
    assert pickle.loads(pickle.dumps(caught.value)).row == 2


def test_large_integers_stay_exact():
    assert gna.constant([2**62 + 1], "i", dtype="int64").data.tolist() == [2**62 + 1]
    assert gna.constant(7, dtype="int32").data == 7


def test_a_graph_on_a_table_pickles():
    table = gna.Table({"x": np.ones((2, 3), np.uint8)})
    source = gna.table(table, fields={"x": ["x", "y", "z"]})
    shifted = source["x"] + gna.constant(2, dtype="int32")
    source, shifted = pickle.loads(pickle.dumps((source, shifted)))
    source.value = table[:1]
    assert shifted.data.tolist() == [[3, 3, 3]]
    assert shifted.axis("field").labels == ("x", "y", "z")


def test_a_frozen_column_keeps_its_rows_and_refuses_to_be_pickled():
    source = gna.table(hits(5))
    doubled = 2 * source["tube"]
    doubled.node.freeze()
    source.value = hits(9)
    assert doubled.data.tolist() == [0, 2, 4, 6, 8]
    with pytest.raises(gna.Error, match="Thaw"):
        pickle.dumps(doubled)


def test_a_column_is_lent_by_dlpack():
    assert np.from_dlpack(gna.table(hits())["tube"]).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("columns", "offsets", "message"),
    [
        ({"tube": [2**40], "radius": [1.0]}, [0, 1], '"tube": 1099511627776 in row 0 does not fit'),
        ({"tube": [1, 1.5], "radius": [1, 1]}, [0, 2], "1.5 in row 1 does not fit int32"),
        ({"tube": [1], "radius": [1e300]}, [0, 1], "does not fit float32"),
        ({"tube": [1], "radios": [1.0]}, [0, 1], 'Did you mean "radios"'),
        ({"tube": [[1, 2]], "radius": [1.0]}, [0, 1], "rows of shape"),
        ({"tube": ["a"], "radius": [1.0]}, [0, 1], "real numbers"),
        ({"tube": [1], "radius": [1.0]}, None, "give offsets"),
    ],
)
def test_rows_that_do_not_fit_are_refused_whole(columns, offsets, message):
    source = gna.table(hits())
    with pytest.raises(gna.WiringError, match=message):
        source.value = gna.Table(columns, offsets)
    assert source["tube"].shape == source["radius"].shape == (5,)


def test_columns_of_two_tables_do_not_combine():
    with pytest.raises(gna.EvaluationError, match="columns of one table"):
        _ = (gna.table(hits(5))["radius"] + gna.table(hits(6))["radius"]).data
    with pytest.raises(gna.WiringError, match="must have the same"):
        gna.table(hits(), "a")["radius"] + gna.table(hits(), "b")["radius"]


def test_what_cannot_take_a_column_says_so():
    source, scale = gna.table(hits()), gna.Parameter("scale", 1.0)
    with pytest.raises(gna.WiringError, match="open axis"):
        gna.product(source["radius"], "row")
    with pytest.raises(gna.WiringError, match="column of a table"):
        _ = gna.jacobian(source["radius"] * scale, scale).data
    with pytest.raises(gna.WiringError, match="Add it to the table"):
        source["radius"] * np.ones(5)


@pytest.mark.skipif(not _core.can_compile_kernels(), reason="needs NVRTC")
def test_the_kernels_of_maps_and_casts_compile():
    source = gna.table(hits())
    radius = gna.where(source["radius"] > 1, gna.sin(source["radius"]) ** 2.5, gna.variable(1.0))
    casts = [gna.floor(radius).astype(to) for to in ("float32", "int32", "int64", "uint8")]
    assert _core.compile_steps([x._raw for x in (*casts, source["tube"] * 2)]) > 5


def test_an_integer_that_a_float_would_round_is_refused():
    odd, data = np.array([2**53 + 1]), gna.variable([0.0], "i")
    for make in (gna.constant, gna.variable, lambda values, _: setattr(data, "value", values)):
        with pytest.raises(gna.WiringError, match="9007199254740993 is beyond"):
            make(odd, "i")
    assert gna.constant([10**18], "i").data.tolist() == [1e18]
