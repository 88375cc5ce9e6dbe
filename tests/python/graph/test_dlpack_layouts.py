"""Lending an output's memory on the host."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gna


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 5), (5, 1, 2)])
def test_numpy_gets_the_memory_itself_in_the_order_of_the_axes(dtype, shape):
    values = np.arange(np.prod(shape), dtype=dtype).reshape(shape)
    y = gna.constant(values, list("abc"[: len(shape)])) * 2
    lent = np.from_dlpack(y)
    assert lent.dtype == dtype
    assert_array_equal(lent, 2 * values)
    assert np.shares_memory(lent, y.data) or not values.size
    assert not lent.flags.writeable


def test_what_was_lent_outlives_new_values_and_the_graph():
    x = gna.variable([1.0, 2.0, 3.0], "i")
    y = x * 2
    lent = [np.from_dlpack(output) for output in (x, y, y.sel(i=slice(1, 3)))]
    x.value = 0.0
    y.evaluate()
    del x, y
    gc.collect()
    assert [array.tolist() for array in lent] == [[1, 2, 3], [2, 4, 6], [4, 6]]


def test_a_copy_is_the_borrowers_own_and_other_devices_are_refused():
    x = gna.constant([1.0, 2.0], "i")
    assert not np.shares_memory(np.from_dlpack(x, copy=True), x.data)
    x.__dlpack__()  # a capsule that nobody takes frees itself
    with pytest.raises(BufferError, match="device"):
        x.__dlpack__(dl_device=(4, 0))
