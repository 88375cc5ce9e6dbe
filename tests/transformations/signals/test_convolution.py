"""Convolutions, against SciPy."""

import numpy as np
import pytest
from scipy import signal

import gna

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("method", ["direct", "fft"])
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(("size", "taps", "unit"), [(9, 4, 1), (3, 8, 1), (1, 1, 1), (7, 3, 1j)])
def test_every_mode_matches_scipy(device, method, mode, size, taps, unit):
    x, kernel = RANDOM.normal(size=(size, 2)) + unit, RANDOM.normal(size=taps) + unit
    found = gna.convolve(gna.variable(x, ["t", "row"]), kernel, "t", mode=mode, method=method)
    expected = [signal.convolve(column, kernel, mode) for column in x.T]
    assert found.axes == ("t", "row")
    np.testing.assert_allclose(found.data.T, expected, 1e-12, 1e-14)


@pytest.mark.parametrize("method", ["direct", "fft"])
def test_the_kernel_has_derivatives_and_the_bins_stay(device, method):
    x = gna.constant([1.0, 2.0, 4.0], gna.Axis("E", edges=[0, 1, 2, 3]))
    kernel = gna.Parameter("kernel", [0.2, 0.5, 0.3], axes="E")
    smeared = gna.convolve(x, kernel, "E", mode="same", method=method)
    assert smeared.axis("E").edges.tolist() == [0, 1, 2, 3]
    expected = [[2, 1, 0], [4, 2, 1], [0, 4, 2]]
    np.testing.assert_allclose(gna.jacobian(smeared, kernel).data, expected, 0, 1e-14)


def test_long_arrays_need_no_table_of_all_products(device):
    x, kernel = RANDOM.normal(size=(2, 200_000)).astype(np.float32)
    found = gna.convolve(gna.constant(x, "t"), kernel, "t")
    assert found.dtype == np.float32
    np.testing.assert_allclose(found.data, signal.fftconvolve(np.float64(x), kernel), 0, 2e-3)


def test_an_unknown_mode_and_an_empty_kernel_are_refused():
    x = gna.constant([1.0], "t")
    with pytest.raises(gna.WiringError, match="same"):
        gna.convolve(x, [1.0], "t", mode="sane")
    with pytest.raises(gna.WiringError, match="needs entries"):
        gna.convolve(x, [], "t")
