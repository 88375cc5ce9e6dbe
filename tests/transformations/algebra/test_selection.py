"""Choosing, joining, slicing and holding."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gna

ROWS = gna.Axis("row", labels=["a", "b", "c"])
BINS = gna.Axis("bin", edges=[0, 1, 2, 4, 8, 16])
TABLE = np.arange(15.0).reshape(3, 5)


def test_comparisons_give_ones_and_zeros(device):
    x = gna.constant([1.0, 2.0, 3.0], "i")
    found = [c.data.tolist() for c in (x < 2, x <= 2, x > 2, x >= 2, np.float64(2) < x)]
    assert found == [[1, 0, 0], [1, 1, 0], [0, 0, 1], [0, 1, 1], [0, 0, 1]]


def test_a_comparison_is_refused_as_a_python_condition():
    with pytest.raises(gna.WiringError, match="gna.where"):
        max(gna.Parameter("x", 1.0), 2.0)


@pytest.mark.parametrize("first", [gna.gradient, gna.jacobian])
def test_a_branch_that_is_not_chosen_spoils_no_derivative(device, first):
    x = gna.Parameter("x", [-1.0, 0.0, 4.0], axes="i")
    total = gna.where(x > 0, x * gna.log(x) + gna.sqrt(x), x**2).sum()
    slopes = first(total, x)
    assert_allclose(total.data, 1 + 4 * np.log(4) + 2)
    assert_allclose(slopes.data, [-2, 0, np.log(4) + 1 + 1 / 4])
    assert_allclose(gna.jacobian(slopes, x).data, np.diag([2, 2, 1 / 4 - 1 / 32]))


def test_a_branch_can_itself_be_the_variable_of_a_derivative():
    x = gna.Parameter("x", [1.0, 2.0], axes="i")
    branch = x**2
    total = gna.where(x > 1.5, 3 * branch, 0).sum()
    assert_array_equal(gna.gradient(total, branch).data, [0, 3])


def test_clipping_has_no_slope_beyond_its_limits(device):
    x = gna.Parameter("x", [0.0, 2.25, 9.0], axes="i")
    clipped = gna.clip(gna.sqrt(x), 1, 2)
    assert_array_equal(clipped.data, [1, 1.5, 2])
    assert_allclose(gna.gradient(clipped.sum(), x).data, [0, 1 / 3, 0])
    assert_array_equal(gna.clip(x, high=3).data, [0, 2.25, 3])


def test_a_switch_follows_its_choice(device):
    choice, x = gna.variable(0.0), gna.Parameter("x", -2.0)
    chosen = gna.switch(choice, [3 * x, gna.sqrt(x), 7])
    assert (chosen.value, gna.gradient(chosen, x).data[0]) == (-6, 3)
    choice.value = 2
    assert chosen.value == 7
    choice.value = 3
    with pytest.raises(gna.EvaluationError, match="whole number from 0 to 2"):
        _ = chosen.data


def test_a_snapshot_keeps_its_values_until_it_is_taken_anew(device):
    x = gna.Parameter("x", 1.0)
    live = x * gna.constant([1.0, 2.0], "i")
    held = gna.snapshot(live)
    x.value = 5
    assert_array_equal((live - held).data, [4, 8])
    assert_array_equal(gna.jacobian(held, x).data, [[0], [0]])
    held.node.unfreeze()
    held.node.freeze()
    x.value = 7
    assert_array_equal(held.data, [5, 10])


@pytest.mark.parametrize("rows", ["b", -1, slice(1, None), ["c", "a"], slice(None, None, -2), []])
@pytest.mark.parametrize("bins", [3, slice(1, 4), slice(None), slice(0, 5, 2)])
def test_a_selection_is_that_of_numpy(device, rows, bins):
    index = {"b": 1}.get(rows, rows) if isinstance(rows, str) else rows
    index = ["abc".index(r) for r in rows] if isinstance(rows, list) else index
    x = gna.variable(TABLE, [ROWS, BINS])
    chosen = (2 * x).sel(row=rows, bin=bins)
    assert_array_equal(chosen.data, 2 * TABLE[index][..., bins])
    assert_array_equal(gna.plan(chosen, x)({x: -TABLE}), -2 * TABLE[index][..., bins])


def test_a_slice_keeps_its_edges_and_labels():
    part = gna.constant(TABLE, [ROWS, BINS]).sel(row=slice(1, 3), bin=slice(2, 4))
    assert part.axis("row").labels == ("b", "c")
    assert_array_equal(part.axis("bin").edges, [2, 4, 8])


def test_views_share_memory_with_their_source_and_follow_it():
    x = gna.variable(TABLE, [ROWS, BINS])
    row = x.sel(row="b")
    views = [row, row.sel(bin=slice(1, 3)), x.transpose("bin"), x.rename({"row": "r"})]
    before = row.data
    x.value = -TABLE
    assert all(np.shares_memory(view.data, x.data) for view in views)
    assert_array_equal(before, TABLE[1])
    assert_array_equal(row.data, -TABLE[1])


def test_a_frozen_slice_outlasts_its_source(device):
    x = gna.variable(TABLE, [ROWS, BINS])
    doubled = 2 * x
    row = doubled.sel(row="c")
    row.node.freeze()
    x.value = 0
    assert not doubled.data.any()
    assert_array_equal(row.data, 2 * TABLE[2])


def test_a_slice_on_the_gpu_is_not_copied(gpu):
    with gna.cuda:
        doubled = 2 * gna.constant(TABLE, [ROWS, BINS])
        total = doubled.sel(row="c").sum()
    doubled.evaluate()
    before = gna.transfers()
    total.evaluate()
    assert gna.transfers() == before
    assert total.value == 2 * TABLE[2].sum()


def test_concatenating_slices_gives_the_whole_back(device):
    x = gna.constant(TABLE, [ROWS, BINS])
    whole = gna.concatenate([x.sel(bin=slice(0, 2)), x.sel(bin=slice(2, 5))], over="bin")
    assert whole.axes == x.axes
    assert_array_equal(whole.data, TABLE)
    assert_array_equal(whole.axis("bin").edges, BINS.edges)
    swapped = gna.concatenate([x.sel(row=["c"]), x.sel(row=["a", "b"])], over="row")
    assert swapped.axis("row").labels == ("c", "a", "b")
    assert_array_equal(swapped.data, TABLE[[2, 0, 1]])


def test_bins_that_do_not_meet_lose_their_edges():
    x = gna.constant(TABLE[0], BINS)
    assert gna.concatenate([x, x], over="bin").axis("bin").edges is None


def test_many_outputs_stack(device):
    x = gna.Parameter("x", 2.0)
    shape = gna.constant(TABLE[0], BINS)
    stacked = gna.stack([shape * x**2 + k for k in range(700)], "k")
    assert_array_equal(stacked.data, 4 * TABLE[0] + np.arange(700)[:, None])
    assert_allclose(gna.gradient(stacked.sum(), x).data, [700 * 4 * TABLE[0].sum()])


@pytest.mark.parametrize(
    ("wire", "message"),
    [
        (lambda x: gna.stack([], "k"), "from 1 to"),
        (lambda x: gna.stack([x, x], "row"), '"row" already'),
        (lambda x: gna.stack([x], gna.Axis("k", 2)), "2 entries, for 1"),
        (lambda x: gna.stack({"c": 1, "b": 2, "a": 3}, ROWS), "not the labels"),
        (lambda x: gna.concatenate([x, x.sum("bin")], over="bin"), "bin"),
        (lambda x: x.sel(bin=slice("a", 4.0)), "takes positions"),
    ],
)
def test_what_cannot_be_joined_or_sliced_is_refused(wire, message):
    with pytest.raises(gna.WiringError, match=message):
        wire(gna.constant(TABLE, [ROWS, BINS]))
