"""The C++ tutorials, built outside the checkout as a user builds them."""

import doctest
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import optimize, special

import gna

ROOT = Path(__file__).parents[3]
MANUAL = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
slow = pytest.mark.slow


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built(example, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    if not (cmake := shutil.which("cmake", path=path)):
        pytest.skip("needs CMake")
    shutil.copytree(ROOT / "examples" / example, folder, dirs_exist_ok=True)
    run(cmake, "-S", folder, "-B", folder / "build", f"-Dgna_DIR={gna.cmake_dir()}")
    run(cmake, "--build", folder / "build")
    return folder / "build"


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    library = built("plugin", tmp_path_factory.mktemp("plugin")) / "libscintillator.so"
    assert gna.load_plugin(library) == ["Birks", "MovingAverage"]
    return library


LOSS = np.random.default_rng(0).uniform(1, 100, (40, 3))


def smoothed_light(kb):
    light = gna.wire("Birks", gna.constant(LOSS, ["step", "track"]), kb)
    return gna.wire("MovingAverage", light, over="step", reach=2)


def expected(kb, order=0):
    """The derivative of some order with respect to kb."""
    light = special.factorial(order) * (-1) ** order * (LOSS / (1 + kb * LOSS)) ** (order + 1)
    return np.apply_along_axis(np.convolve, 0, light, np.full(5, 0.2), "same")


def test_the_manual_quotes_the_examples():
    quoted = [*ROOT.glob("examples/p*/*.*"), *ROOT.glob("transformations/tables/components.*")]
    sources = "".join(path.read_text() for path in quoted)
    for block in re.findall(r"```(?:cpp|cmake)\n(.*?)```", MANUAL, re.DOTALL):
        assert block in sources


@slow
def test_the_manual_prints_what_it_shows(plugin):
    session = plugin.parents[1] / "session.txt"
    session.write_text("".join(re.findall(r"```pycon\n(.*?)```", MANUAL, re.DOTALL)))
    assert len(doctest.DocTestParser().get_examples(session.read_text())) > 5
    run(sys.executable, "-m", "doctest", session, cwd=session.parent)


@slow
@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-13), ("float32", 1e-6)])
def test_a_plugin_runs_on_each_device_in_each_precision(plugin, device, precision, tolerance):
    with gna.precision(precision):
        light = smoothed_light(0.01)
    assert (light.node.device, light.dtype) == (device, precision)
    assert_allclose(light.data, expected(0.01), tolerance)


@slow
def test_a_plugin_takes_batches_plans_and_derivatives(plugin, device):
    kb, trials = gna.Parameter("kb", 0.01), np.linspace(0, 0.1, 50)
    light = smoothed_light(kb)
    batch = gna.substitute(light, {kb: gna.constant(trials, "trial")}).transpose("trial")
    assert_allclose(batch.data, [expected(trial) for trial in trials], 1e-13)
    assert_allclose(gna.plan(light, kb)({kb: 0.5}), expected(0.5), 1e-13)
    assert_allclose(gna.jacobian(light, kb).data[..., 0], expected(0.01, 1), 1e-13)
    slope = gna.gradient((light * LOSS).sum(), kb)
    assert_allclose(slope.data, (expected(0.01, 1) * LOSS).sum(), 1e-13)
    assert_allclose(gna.jacobian(slope, kb).data, (expected(0.01, 2) * LOSS).sum(), 1e-13)
    assert gna.fit(gna.chi2(light, expected(0.02)), kb).values["kb"] == approx(0.02, abs=1e-6)


@slow
def test_a_function_is_switched_by_name(plugin, device):
    light = smoothed_light(0.01)
    for calls, name in enumerate(["running", "main", "gpu"][: 2 + (device == "cuda")], 1):
        light.node.switch_function(name)
        assert_allclose(light.data, expected(0.01), 1e-13)
        assert (light.node.function, light.node.calls) == (name, calls)
    with pytest.raises(gna.WiringError, match="main, gpu, running"):
        light.node.switch_function("walking")


@slow
def test_a_plugin_takes_complex_arrays_only_if_it_has_a_rule(plugin):
    z = gna.constant([3j, 3, 6 + 6j], "i")
    assert_allclose(gna.wire("MovingAverage", z, over="i", reach=1).data, [1 + 1j, 3 + 3j, 3 + 2j])
    with pytest.raises(gna.WiringError, match="Birks takes real numbers"):
        gna.wire("Birks", z, 0.01)


@slow
def test_a_plugins_own_checks_reach_the_user(plugin):
    x = gna.constant([1.0], "i")
    with pytest.raises(gna.WiringError, match="whole number"):
        gna.wire("MovingAverage", x, over="i", reach=-1)
    with pytest.raises(gna.WiringError, match='"j"'):
        gna.wire("MovingAverage", x, over="j", reach=1)


@slow
def test_another_process_unpickles_once_it_has_loaded_the_plugin(plugin, tmp_path):
    light = smoothed_light(0.01)
    light.node.switch_function("running")
    (tmp_path / "light").write_bytes(pickle.dumps(light))
    script = f"""
import gna, pathlib, pickle
stored = pathlib.Path("light").read_bytes()
try:
    pickle.loads(stored)
except gna.WiringError as error:
    print('"Birks"' in str(error) and "load_plugin" in str(error))
gna.load_plugin({str(plugin)!r})
light = pickle.loads(stored)
print(light.node.function, light.data.sum())
"""
    refused, function, total = run(sys.executable, "-c", script, cwd=tmp_path).split()
    assert (refused, function, float(total)) == ("True", "running", approx(expected(0.01).sum()))


@slow
def test_loading_again_is_harmless_but_a_copy_is_refused(plugin, tmp_path):
    assert gna.load_plugin(plugin) == ["Birks", "MovingAverage"]
    copy = shutil.copy(plugin, tmp_path)
    for _ in range(2):
        with pytest.raises(gna.Error, match="Birks, MovingAverage, which exist already"):
            gna.load_plugin(copy)


@slow
def test_a_plugin_for_another_release_is_refused(plugin, tmp_path):
    release = b"release_" + gna.__version__.replace(".", "_").encode()
    assert release in plugin.read_bytes()
    (tmp_path / "old.so").write_bytes(plugin.read_bytes().replace(release, release[:-1] + b"x"))
    with pytest.raises(gna.Error, match="Build it again"):
        gna.load_plugin(tmp_path / "old.so")


def test_what_is_no_plugin_is_refused(tmp_path):
    (tmp_path / "text.so").write_text("no library")
    for path in (tmp_path / "missing.so", tmp_path / "text.so", tmp_path, gna._core.__file__):
        with pytest.raises(gna.Error, match=Path(path).name):
            gna.load_plugin(path)


@slow
def test_the_program_fits_like_scipy(tmp_path):
    printed = run(built("program", tmp_path) / "decay")
    lifetime, error, statistic = map(float, re.findall(r"\d+\.\d+", printed))
    time, n = np.arange(6) + 0.5, np.array([812, 530, 329, 215, 151, 97])

    def profile(tau):
        def total(x):
            mu = x[0] * np.exp(-time / tau) + x[1]
            return 2 * special.kl_div(n, mu).sum() + ((x[1] - 20) / 5) ** 2

        return optimize.minimize(total, [1000, 20], method="Nelder-Mead").fun

    assert profile(lifetime) == approx(statistic, abs=1e-3)
    below, above = (profile(lifetime + step) - statistic for step in (-error / 2, error / 2))
    assert (below, above) == approx((0.25, 0.25), abs=0.01)  # nearly a parabola
