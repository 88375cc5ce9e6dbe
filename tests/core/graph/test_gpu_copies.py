"""What moves between the host and the GPU, and how much GPU memory is taken."""

from contextlib import contextmanager

import numpy as np
import pytest

import gna

pytestmark = pytest.mark.usefixtures("gpu")
VALUES = np.linspace(0, 1, 1000)


@contextmanager
def copies(up, down):
    before = gna.transfers()
    yield
    after = gna.transfers()
    assert (after.to_device - before.to_device, after.to_host - before.to_host) == (up, down)


def test_a_chain_uploads_once_and_downloads_once_and_a_second_read_copies_nothing():
    with copies(0, 0), gna.cuda:
        x = gna.variable(VALUES, "i")
        result = gna.exp(2 * gna.sin(x) + 1)
    for values in (VALUES, -VALUES):
        x.value = values
        with copies(1, 1):
            np.testing.assert_allclose(result.data, np.exp(2 * np.sin(values) + 1))
        with copies(0, 0):
            x.value = values
            assert result.data.shape == x.data.shape


def test_a_mixed_chain_copies_only_at_its_boundaries():
    result, expected = gna.variable(VALUES, "i"), VALUES
    for scope in (gna.cpu, gna.cuda, gna.cuda, gna.cpu, gna.cpu, gna.cuda, gna.cuda, gna.cpu):
        with scope:
            result, expected = gna.sin(result), np.sin(expected)
    with copies(2, 2):
        np.testing.assert_allclose(result.data, expected)


def test_looking_at_a_gpu_result_causes_no_upload():
    with gna.cuda:
        middle = gna.sin(gna.variable(VALUES, "i"))
        last = gna.exp(middle)
    with copies(1, 1):
        np.testing.assert_allclose(middle.data, np.sin(VALUES))
    with copies(0, 1):
        np.testing.assert_allclose(last.data, np.exp(np.sin(VALUES)))


def test_only_the_source_that_changed_is_uploaded_again():
    x, y = gna.variable(VALUES, "i"), gna.variable(VALUES, "i")
    with gna.cuda:
        total = x + y
    with copies(2, 1):
        np.testing.assert_allclose(total.data, 2 * VALUES)
    x.value = 0
    with copies(1, 1):
        np.testing.assert_allclose(total.data, VALUES)


def test_a_repeated_plan_moves_its_argument_and_its_result():
    x = gna.Parameter("x", 1.0)
    with gna.cuda:
        plan = gna.plan(gna.sin(x * gna.constant(VALUES, "i")), vary=x)
    plan({x: 2.0})
    with copies(1, 1):
        np.testing.assert_allclose(plan({x: 3.0}), np.sin(3 * VALUES))


@pytest.fixture
def growth():
    rate = gna.Parameter("rate", 1.0)
    with gna.cuda:
        chi2 = gna.chi2(100 * gna.exp(rate * gna.constant(VALUES, "i")), 100 * np.exp(2 * VALUES))
    return chi2, rate


def test_a_lone_fit_moves_only_its_points_and_their_derivatives(growth):
    chi2, rate = growth
    gna.fit(chi2, rate)
    before = gna.transfers()
    result = gna.fit(chi2, rate, start={rate: 1.5})
    after = gna.transfers()
    assert (result.device, result.values["rate"]) == ("cuda", pytest.approx(2, abs=1e-4))
    assert after.bytes_to_device - before.bytes_to_device < 500
    assert after.bytes_to_host - before.bytes_to_host < 500


def test_a_repeated_batch_of_fits_makes_one_upload_and_one_download(growth):
    chi2, rate = growth
    starts = {rate: gna.constant(np.linspace(1.4, 1.6, 8), "start")}
    gna.fit(chi2, rate, start=starts)
    with copies(1, 1):
        result = gna.fit(chi2, rate, start=starts)
    np.testing.assert_allclose(result.values["rate"], 2, atol=1e-4)


def test_substitute_moves_a_graph_to_the_gpu_and_leaves_the_original():
    original = gna.sin(gna.variable(VALUES, "i"))
    moved = gna.substitute(original, device="cuda")
    assert (original.node.device, moved.node.device) == ("cpu", "cuda")
    np.testing.assert_allclose(moved.data, original.data)


def test_a_read_beyond_the_cap_is_refused_and_works_once_that_is_lifted():
    row, column = gna.variable(np.ones(4000), "row"), gna.variable(np.ones(4000), "column")
    with gna.cuda:
        large, small = (row + column).named("large"), row.sum()
    gna.release_gpu_memory()
    gna.limit_gpu_memory(gna.gpu_memory().used + (32 << 20))
    try:
        with pytest.raises(gna.OutOfMemoryError, match='"large".*row: 4000, column: 4000'):
            _ = large.data
        assert small.data == 4000
    finally:
        gna.limit_gpu_memory(None)
    assert (large.data == 2).all()


def test_the_memory_of_a_graph_returns_to_the_pool_and_can_be_released():
    with gna.cuda:
        result = gna.sin(gna.variable(np.zeros(1 << 20), "i"))
    assert not result.data.any()
    held = gna.gpu_memory().used
    del result
    assert gna.gpu_memory().used <= held - (16 << 20)
    gna.release_gpu_memory()
    assert gna.gpu_memory().cached == 0


def test_a_batch_runs_in_chunks_that_fit_under_the_cap():
    x, points = gna.variable(1.0), np.linspace(0, 1, 100_003)
    with gna.cuda:
        waves = gna.normalize(gna.exp(x * gna.constant(VALUES, "i")), "i")
        scan = gna.substitute(gna.sin(waves).sum(), {x: gna.constant(points, "point")})
    gna.release_gpu_memory()
    gna.limit_gpu_memory(gna.gpu_memory().used + (64 << 20))
    try:
        got = scan.data
    finally:
        gna.limit_gpu_memory(None)
    expected = np.exp(points[::-997, None] * VALUES)
    expected = np.sin(expected / expected.sum(1, keepdims=True)).sum(1)
    np.testing.assert_allclose(got[::-997], expected, 1e-13)
