"""Nodes on single numbers keep their values apart from their arrays, which must not show."""

import numpy as np

import gna


def test_every_kind_of_reader_sees_the_latest_value():
    x = gna.Parameter("x", 1.0)
    y = 2 * x + 1
    readers = [y, y.transpose(), y * gna.constant([1.0], "i"), gna.stack([y], "k"), gna.snapshot(y)]
    readers[-1].node.unfreeze()
    plan = gna.plan(y * (z := gna.Parameter("z", 1.0)), z)
    for value in (2, 3):
        held = y.data
        x.value = value
        assert [r.data.item() for r in readers] + [plan().item()] == [2 * value + 1] * 6
        assert held == 2 * value - 1


def test_only_what_is_tainted_runs():
    x, y = gna.Parameter("x", 1.0), gna.Parameter("y", 1.0)
    left, right = x + 1, 10 / y
    total = left - right
    assert total.value == -8
    y.value = 5
    assert total.value == 0
    assert [out.node.calls for out in (left, right, total)] == [1, 2, 2]


def test_a_frozen_number_holds_while_its_readers_come_and_go():
    x = gna.Parameter("x", 1.0)
    y = x + 1
    first, second = y * x, y - x
    y.node.freeze()
    del first
    x.value = 4
    assert second.value == -2
    y.node.unfreeze()
    assert second.value == 1


def test_a_number_moves_to_the_gpu_and_back(gpu):
    x = gna.Parameter("x", 1.0)
    y = gna.exp(x)
    z = y + 1
    for value, function in enumerate(["main", "gpu", "main"]):
        y.node.switch_function(function)
        x.value = value
        np.testing.assert_allclose(z.value, np.exp(value) + 1, 1e-15)
