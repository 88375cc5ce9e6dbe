"""Memory goes to and from other libraries without a copy."""

import gc
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gna

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
VALUES = np.arange(12.0).reshape(4, 3)


class CuPy:
    def __init__(self):
        self.module = pytest.importorskip("cupy")
        self.upload, self.take = self.module.asarray, self.module.from_dlpack
        self.download, self.address = self.module.asnumpy, lambda x: x.data.ptr


class Jax:
    def __init__(self):
        jax = pytest.importorskip("jax")
        jax.config.update("jax_enable_x64", True)
        self.upload, self.take = jax.numpy.asarray, jax.numpy.from_dlpack
        self.download, self.address = np.asarray, lambda x: x.unsafe_buffer_pointer()


class Torch:
    def __init__(self):
        torch = pytest.importorskip("torch")
        self.upload, self.take = lambda x: torch.tensor(x, device="cuda"), torch.from_dlpack
        self.download, self.address = lambda x: x.cpu().numpy(), lambda x: x.data_ptr()


def test_numpy_takes_host_memory_which_then_never_changes():
    x = gna.variable(VALUES, ["i", "j"])
    taken = np.from_dlpack(x)
    assert np.shares_memory(taken, x.data)
    x.value = 0
    assert_array_equal(taken, VALUES)


def test_a_copy_is_made_on_request():
    x = gna.constant(VALUES, ["i", "j"])
    assert not np.shares_memory(np.from_dlpack(x, copy=True), x.data)


@pytest.mark.parametrize("library", [CuPy, Jax, Torch])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gpu_memory_goes_in_and_out_without_a_copy(gpu, library, dtype):
    other = library()
    theirs = other.upload(VALUES.astype(dtype))
    before = gna.transfers()
    x = gna.variable(theirs, ["i", "j"])
    with gna.cuda:
        y = 2 * x
    assert other.address(other.take(x)) == other.address(theirs)
    taken = other.take(y)
    x.value = theirs + 1
    del theirs
    gc.collect()
    assert_array_equal(other.download(other.take(y)), 2 * VALUES + 2)
    assert_array_equal(other.download(taken), 2 * VALUES)
    assert gna.transfers() == before


def test_borrowed_memory_is_never_written_to(gpu):
    cupy = CuPy()
    theirs = cupy.upload(VALUES)
    x = gna.variable(theirs.T, ["j", "i"])
    with gna.cuda:
        y = x + 0.5
    assert_array_equal(y.data, VALUES.T + 0.5)
    x.value = 0
    assert_array_equal(y.data, np.full((3, 4), 0.5))
    assert_array_equal(cupy.download(theirs), VALUES)
    x.value = theirs.T.copy().astype(np.float32)
    assert_array_equal(y.data, VALUES.T + 0.5)


def test_an_array_with_gaps_or_of_integers_is_refused(gpu):
    theirs = CuPy().upload(VALUES)
    with pytest.raises(gna.WiringError, match="gaps"):
        gna.constant(theirs[:, 0], "i")
    with pytest.raises(gna.WiringError, match="float32 or float64"):
        gna.constant(theirs.astype(int), ["i", "j"])


def test_lent_memory_comes_back(gpu):
    cupy = CuPy()
    gc.collect()
    gna.release_gpu_memory()
    used = gna.gpu_memory().used
    with gna.cuda:
        taken = cupy.take(2 * gna.constant(np.ones(10**6), "i"))
    assert gna.gpu_memory().used >= used + 8 * 10**6
    del taken
    gna.release_gpu_memory()
    assert gna.gpu_memory().used == used
