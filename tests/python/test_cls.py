import pickle

import numpy as np
import pytest
from inference_models import counting, measured
from pytest import approx
from scipy import stats

import gna


@pytest.mark.slow
@pytest.mark.parametrize(("seen", "limit"), [(0, 2.996), (3, 5.395), (6, 8.904)])
def test_the_limits_of_a_count_over_a_background_of_three(device, seen, limit):
    signal = np.array([0, 1, limit - 0.4, limit + 0.4])
    found = gna.cls(counting(seen, 3), {"signal": signal}, toys=100_000, seed=1, risk=1e-9)
    exact = stats.poisson.cdf(seen, 3 + signal) / stats.poisson.cdf(seen, 3)
    assert np.all(abs(found.cls - exact) <= 3.5 * found.cls_error + 1e-12)
    assert (found.failed, found.toys[0] < 100_000) == (0, True)
    ((lower, upper),) = found.intervals()
    error = np.max(found.cls_error[2:] / found.cls[2:]) * 0.8 / np.log(exact[2] / exact[3])
    assert error < 0.08
    assert (lower, upper) == approx((0, limit), abs=0.01 + 3 * error)


@pytest.mark.parametrize("toys", [None, 2000])
@pytest.mark.parametrize("seen", [20, 28, 35])
def test_a_tiny_signal_is_not_excluded(device, toys, seen):
    found = gna.cls(counting(seen, 28), {"signal": [0, 0.005]}, toys=toys)
    assert found.cls == approx(1, abs=0.02)


def with_a_nuisance(seen):
    """mu is measured with the error 1.25, and only the pull tells the two apart."""
    mu, shift = gna.Parameter("mu", 1.0, bounds=(0, None)), gna.Parameter("shift", 0.0, sigma=0.75)
    return measured(mu + shift, float(seen), [mu, shift])


@pytest.mark.parametrize("seen", [-60, -2, 0.5, 3])
def test_the_gaussian_approximation_is_exact_for_a_linear_model(device, seen):
    mu = np.linspace(0, 8, 33)
    found = gna.cls(with_a_nuisance(seen), {"mu": mu})
    exact = np.exp(stats.norm.logcdf(seen, mu, 1.25) - stats.norm.logcdf(seen, 0, 1.25))
    assert found.cls == approx(exact, rel=1e-4)
    assert found.asymptotic.all()


def test_toys_agree_with_it_and_are_kept_in_a_file(tmp_path):
    model, grid = with_a_nuisance(0.5), {"mu": [1, 2, 3, 4]}
    found = gna.cls(model, grid, toys=4000, out=tmp_path / "run.h5")
    assert np.all(abs(found.cls - gna.cls(model, grid).cls) < 3.5 * found.cls_error)
    stored = pickle.loads(pickle.dumps(gna.load_run(tmp_path / "run.h5")))
    assert np.array_equal(stored.cls, found.cls)
    stored.plot(tmp_path / "cls.png")


def test_a_parameter_that_the_null_hypothesis_does_not_have(device, tmp_path):
    size, width = (
        gna.Parameter("size", 0.5, bounds=(0, 9)),
        gna.Parameter("width", 1.0, bounds=(0.1, 9)),
    )
    x = np.linspace(0, 3, 6)
    model = measured(size * gna.exp(-gna.constant(x, "x") / width), np.zeros(6), [size, width], "x")
    widths = np.geomspace(0.2, 8, 12)
    found = gna.cls(model, {"size": np.linspace(0, 3, 31), "width": widths})
    (line,) = found.contours()
    significance = line[:, 0] * np.linalg.norm(np.exp(-x / line[:, 1:]), axis=1)
    assert significance == approx(1.96, abs=0.01)
    assert found.failed == 0
    found.plot(tmp_path / "cls.png")


def test_a_point_that_the_null_hypothesis_can_imitate(device):
    # The data fix the sum at 5. A larger share leaves the rest at its bound, and fits worse.
    share, rest = (gna.Parameter(name, 1.0, bounds=(0, None)) for name in ("share", "rest"))
    mean = gna.stack([share + rest, 0.01 * share], gna.Axis("bin", 2))
    model, grid = measured(mean, [5.0, 0.0], [share, rest], "bin"), {"share": [5.5, 6, 9, 20]}
    found, thrown = gna.cls(model, grid), gna.cls(model, grid, toys=2000)
    assert found.accepted().tolist() == thrown.accepted().tolist() == [True, True, False, False]
    assert (found.cls >= thrown.cls - 3 * thrown.cls_error).all()


def test_data_that_no_toy_reaches_exclude_nothing_and_say_so():
    found = gna.cls(counting(2, 28), {"signal": [1, 30]}, toys=200)
    assert found.cls.tolist() == [1, 1]
    assert "no toy of the null" in repr(found)


def test_mistakes_are_named():
    for message, model, options in (
        ("cannot be -1", counting(1, 3), {"null": {"signal": -1}}),
        ("Did you mean", counting(1, 3), {"null": {"signl": 0}}),
        ("throws none", counting(1, 3), {"out": "run.h5"}),
        ("number of toys", counting(1, 3), {"toys": 0}),
        ("impossible under the null", counting(1), {}),
    ):
        with pytest.raises(gna.Error, match=message):
            gna.cls(model, {"signal": [1, 2]}, **options)
