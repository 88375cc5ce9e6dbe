"""Tables in host memory."""

import pickle

import numpy as np
import pytest

import gna


@pytest.fixture
def hits():
    columns = {"tube": [7, 8, 3], "radius": [0.1, 0.2, 0.3]}
    return gna.Table(columns, offsets=[0, 2, 2, 3], events=[10, 11, 14])


def contents(table):
    grouping = (None if x is None else x.tolist() for x in (table.offsets, table.events))
    return {name: x.tolist() for name, x in table.columns.items()}, *grouping


def test_a_slice_takes_events_and_shares_the_columns(hits):
    assert contents(hits[1:]) == ({"tube": [3], "radius": [0.3]}, [0, 0, 1], [11, 14])
    assert np.shares_memory(hits[1:]["tube"], hits["tube"])
    assert contents(hits[2:1]) == ({"tube": [], "radius": []}, [0], [])
    assert (len(hits), len(hits.event(1)), hits.event(-1).events.tolist()) == (3, 0, [14])
    assert gna.Table({"x": [1, 2]}, [0, 1, 2])[1:].events.tolist() == [1]
    assert contents(gna.Table({"x": [1, 2, 3]})[1:]) == ({"x": [2, 3]}, None, None)


def test_slices_join_and_pickle_to_the_whole(hits):
    assert contents(gna.Table.concatenate([hits[:1], hits[1:1], hits[1:]])) == contents(hits)
    assert contents(pickle.loads(pickle.dumps(hits))) == contents(hits)


def test_pandas_rows_are_grouped_stably():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"event": [9, 2, 9, 2], "x": [1, 2, 3, 4]})
    table = gna.Table.from_pandas(frame)
    assert contents(table) == ({"x": [2, 4, 1, 3]}, [0, 2, 4], [2, 9])
    assert table.to_pandas().to_dict("list") == {"event": [2, 2, 9, 9], "x": [2, 4, 1, 3]}
    assert contents(gna.Table.from_pandas(frame[:0])) == ({"x": []}, [0], [])


def test_awkward_arrays_keep_empty_events(hits):
    ak = pytest.importorskip("awkward")
    assert hits.to_awkward()["tube"].tolist() == [[7, 8], [], [3]]
    assert contents(gna.Table.from_awkward(hits.to_awkward(), hits.events)) == contents(hits)
    flat = gna.Table({"x": np.ones((2, 3))})
    assert contents(gna.Table.from_awkward(flat.to_awkward())) == contents(flat)
    with pytest.raises(gna.WiringError, match="other lengths"):
        gna.Table.from_awkward(ak.Array({"a": [[1], []], "b": [[], [1]]}))


def test_a_table_prints_its_first_rows(hits):
    assert repr(hits).splitlines()[:3] == [
        "Table of 3 rows in 3 events (tube: int64, radius: float64)",
        "event  tube  radius",
        "   10     7     0.1",
    ]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gna.Table({"a": [1], "b": [1, 2]}), '"a" has 1, "b" has 2'),
        (lambda: gna.Table({"a": [1]}, [0, 2]), "from 0 to 2"),
        (lambda: gna.Table({"a": [1]}, [0, 2, 1]), "1 follows 2"),
        (lambda: gna.Table({"a": [1]}, [0, 1.0]), "integers"),
        (lambda: gna.Table({"a": [1]}, [0, 1], [4, 5]), "2 have numbers"),
        (lambda: gna.Table({"a": [[1], []]}), "ragged"),
        (lambda: gna.Table({"tube": [1]})["tub"], 'Did you mean "tube"'),
        (lambda: gna.Table({"a": [1]}, [0, 1]).event(1), "no event at position 1"),
        (lambda: gna.Table.concatenate([gna.Table({"a": [1]}), gna.Table({})]), "Cannot join"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(gna.WiringError, match=message):
        make()
