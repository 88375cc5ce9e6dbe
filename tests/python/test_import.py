"""`import gna` is light, and gets on with the other libraries that use a GPU."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

import gna

OURS = """
import gna
with gna.cuda if {on_gpu} else gna.cpu:
    x = gna.constant(np.arange(64.0).reshape(8, 8), ["i", "j"])
    product = gna.contract(x, x.rename({{"i": "k"}}), over="j")
    spectrum = gna.fft(x, over="j")
assert product.node.device == ("cuda" if {on_gpu} else "cpu")
assert np.allclose(product.data, x.data @ x.data.T)
assert np.allclose(spectrum.data, np.fft.fft(x.data))
"""
THEIRS = {
    "jax": "import jax.numpy as xp\nones = xp.ones((8, 8))",
    "cupy": "import cupy as xp\nones = xp.ones((8, 8))",
    "torch": "import torch as xp\n"
    "ones = xp.ones((8, 8), device='cuda' if xp.cuda.is_available() else 'cpu')",
}
THEIR_WORK = """
assert float((ones @ ones).sum()) == 512
assert float(abs(xp.fft.fft(ones)).sum()) == 64
"""


def run(script):
    environment = {**os.environ, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_loads_no_cuda_library_and_no_package_but_numpy():
    script = """
import sys, numpy
before = set(sys.modules)
import gna
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
print(open("/proc/self/maps").read())
"""
    packages, _, mapped = run(script).partition("\n")
    assert set(packages.split()) <= {"gna", "numpy"}
    assert "libgna" in mapped
    # A context needs the driver.
    for library in ("libcuda.", "libcudart", "libnvrtc", "libcublas", "libcufft", "/dev/nvidia"):
        assert library not in mapped


@pytest.mark.parametrize("first", ["gna", "the other"])
@pytest.mark.parametrize("library", list(THEIRS))
def test_it_works_before_and_after_another_gpu_library(library, first):
    on_gpu = gna.info()["cuda_usable"]
    if not importlib.util.find_spec(library):
        pytest.skip(f"needs {library}")
    if library == "cupy" and not on_gpu:
        pytest.skip("CuPy needs a GPU")
    parts = [OURS.format(on_gpu=on_gpu), THEIRS[library] + THEIR_WORK]
    run("import numpy as np\n" + "\n".join(2 * (parts if first == "gna" else parts[::-1])))


@pytest.mark.parametrize("theirs", ["none", "their own"])
def test_the_callers_cuda_context_stays_current(gpu, theirs):
    script = f"""
import ctypes, gc, numpy as np
driver, wanted, found = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
assert driver.cuInit(0) == 0
if {theirs != "none"}:
    assert driver.cuCtxCreate_v2(ctypes.byref(wanted), 0, 0) == 0
def check():
    assert driver.cuCtxGetCurrent(ctypes.byref(found)) == 0 and found.value == wanted.value
{OURS.format(on_gpu=True)}
check()
from gna.models import tpc
with gna.cuda:
    assert len(tpc.Tracker()(tpc.simulate_clusters(2, particles=5)[0]).tracks)
    check()
    p = gna.Parameter("p", 1.0)
    assert abs(gna.fit(((p * x - 2 * x) ** 2).sum(), [p]).values["p"] - 2) < 1e-3
check()
del x, product, spectrum, p
gc.collect()
gna.release_gpu_memory()
check()
"""
    run(script)


def test_it_compiles_with_an_nvrtc_that_another_package_loaded():
    """Such as that of NVIDIA's wheel, whose builtins have its own minor version."""
    wheels = [
        path for folder in sys.path for path in Path(folder).glob("nvidia/*/lib/libnvrtc.so.*")
    ]
    if not (wheels and gna.info()["cuda_build"]):
        pytest.skip("needs the wheel nvidia-cuda-nvrtc")
    run(f"""
import ctypes, gna
ctypes.CDLL("{wheels[0]}")
column = gna.table(gna.Table({{"x": [1.0]}}))["x"]
assert gna._core.compile_steps([(2 * column)._raw], 90)
""")
