import pickle

import numpy as np
import pytest
from inference_models import counting, measured
from pytest import approx
from scipy import optimize, stats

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

    def exact(x):
        x = np.minimum(x, mu)  # q-tilde is 0 for all that is higher
        return np.exp(stats.norm.logcdf(x, mu, 1.25) - stats.norm.logcdf(x, 0, 1.25))

    assert found.cls == approx(exact(seen), rel=1e-4)
    assert found.asymptotic.all()
    assert found.significance == approx(max(seen, 0) / 1.25, abs=1e-3)
    assert found.p0 == approx(stats.norm.sf(max(seen, 0) / 1.25), rel=1e-3)
    bands = np.arange(-2, 3)
    expected = stats.norm.cdf(bands - mu[:, None] / 1.25) / stats.norm.cdf(bands)
    assert found.expected == approx(expected, rel=1e-4)
    limits = 1.25 * (bands + stats.norm.isf(0.05 * stats.norm.cdf(bands)))
    assert [x[0].upper for x in found.expected_intervals()] == approx(limits, abs=0.005)
    assert "expected limit: 2.45; 1.76 to 3.41 within 1 sigma" in repr(found)


def test_two_hypotheses_take_the_difference_of_their_minima(device):
    mu = np.array([0, 1, 3.5, 5])
    found = gna.cls(with_a_nuisance(2.5), {"mu": mu}, null={"mu": 2})
    side = np.sign(mu - 2) / 1.25
    assert found.t == approx(((2.5 - mu) ** 2 - 0.25) / 1.25**2, abs=1e-4)
    assert found.cls == approx(stats.norm.cdf(side * (2.5 - mu)) / stats.norm.cdf(side * 0.5), 1e-4)
    assert found.expected[:, 2] == approx(2 * stats.norm.sf(abs(mu - 2) / 1.25), rel=1e-4)
    assert found.significance is None


def test_the_asymptotic_form_is_that_of_pyhf(device):
    """The first example of its manual, whose two backgrounds have Poisson constraints."""
    mu = gna.Parameter("mu", 1.0, bounds=(0, 10))
    factor = gna.Parameter("factor", [1.0, 1.0], bounds=(1e-10, 10), axes="bin")
    background, errors = np.array([50.0, 52]), np.array([3, 7])
    mean = mu * gna.constant([12.0, 11], "bin") + factor * gna.constant(background, "bin")
    data = gna.variable([51.0, 48], "bin")
    statistic = gna.poisson(mean, data) + gna.poisson_pull(factor, (background / errors) ** 2)
    found = gna.cls(gna.Model(mean, data, statistic, [mu, factor]), {"mu": [1]}, toys=0)
    assert found.cls == approx([0.05251497], rel=1e-3)
    assert found.expected[0] == approx(
        [0.00260626, 0.01382005, 0.06445321, 0.23525644, 0.57303621], rel=1e-3
    )


def exact_limit(seen, background):
    def excess(signal):
        return stats.poisson.cdf(seen, signal + background) / stats.poisson.cdf(seen, background)

    return optimize.brentq(lambda signal: excess(signal) - 0.05, 0, 100)


@pytest.mark.parametrize(("seen", "background"), [(0, 0), (3, 0.1), (0, 3), (10, 3), (1, 10)])
def test_few_events_get_toys_by_default(device, seen, background, tmp_path):
    found = gna.cls(counting(seen, background), {"signal": np.linspace(0, 20, 41)})
    (interval,) = found.intervals()
    assert (found.failed, found.unfinished) == (0, 0)
    assert interval.upper == approx(exact_limit(seen, background), rel=0.05)
    counts = stats.poisson.ppf(stats.norm.cdf(np.arange(-2, 3)), max(background, 1e-9))
    limits = [x[-1].upper for x in found.expected_intervals()]
    assert limits == approx([exact_limit(n, background) for n in counts], rel=0.07)
    if seen > background > 0:
        assert found.significance == approx(
            stats.norm.isf(stats.poisson.sf(seen - 1, background)), abs=0.07
        )


def test_many_events_need_no_toys_and_none_can_be_asked_for():
    grid = {"signal": np.linspace(0, 100, 51)}
    found = gna.cls(counting(1000, 1000), grid)
    assert found.asymptotic.all()
    assert found.intervals()[0].upper == approx(exact_limit(1000, 1000), rel=0.01)
    assert gna.cls(counting(0, 3), grid, toys=0).asymptotic.all()


def test_few_events_under_the_signal_count_however_many_lie_beside_it():
    signal, data = gna.Parameter("signal", 1.0, bounds=(0, None)), gna.variable([0.0, 1e4], "bin")
    mean = signal * gna.constant([1, 0], "bin") + gna.constant([0.5, 1e4], "bin")
    model = gna.Model(mean, data, gna.poisson(mean, data), [signal])
    assert gna.cls(model, {"signal": range(7)}).intervals()[0].upper == approx(2.996, rel=0.03)


def test_a_signal_that_may_be_negative_has_the_same_limit():
    signal, data = gna.Parameter("signal", 1.0), gna.variable(1.0)
    model = gna.Model(signal + 3, data, gna.poisson(signal + 3, data), [signal])
    found = gna.cls(model, {"signal": [0, 3, 4]}, toys=20_000, risk=0)
    same = gna.cls(counting(1, 3), {"signal": [0, 3, 4]}, toys=20_000, risk=0)
    assert (found.failed, found.t, found.cls) == (0, approx(same.t, abs=1e-5), approx(same.cls))


def test_toys_agree_with_it_and_are_kept_in_a_file(tmp_path):
    model, grid = with_a_nuisance(0.5), {"mu": [1, 2, 3, 4]}
    found = gna.cls(model, grid, toys=4000, out=tmp_path / "run.h5")
    assert np.all(abs(found.cls - gna.cls(model, grid).cls) < 3.5 * found.cls_error)
    stored = pickle.loads(pickle.dumps(gna.load_run(tmp_path / "run.h5")))
    assert np.array_equal(stored.cls, found.cls)
    assert np.array_equal(stored.expected, found.expected)
    assert stored.significance == found.significance == approx(0.4, abs=0.1)
    stored.plot(tmp_path / "cls.svg")
    assert "Expected" in (tmp_path / "cls.svg").read_text()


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
    found, thrown = gna.cls(model, grid, toys=0), gna.cls(model, grid, toys=2000)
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
        ("throws none", counting(1, 3), {"out": "run.h5", "toys": 0}),
        ("number of toys", counting(1, 3), {"toys": -1}),
        ("impossible under the null", counting(1), {}),
    ):
        with pytest.raises(gna.Error, match=message):
            gna.cls(model, {"signal": [1, 2]}, **options)


@pytest.mark.slow
def test_a_map_with_few_events_has_toys_along_its_expected_contours_too():
    a, b = (gna.Parameter(name, 1.0, bounds=(0, None)) for name in "ab")
    data = gna.variable(2.0)
    model = gna.Model(a + b + 3, data, gna.poisson(a + b + 3, data), [a, b])
    grid = {"a": np.linspace(0, 12, 13), "b": [0.5, 1, 1.5]}
    found = gna.cls(model, grid, null={"a": 0, "b": 0})
    contours = [found.contours(), *found.expected_contours()]
    for lines, seen in zip(contours, (2, 0, 1, 3, 5, 7), strict=True):
        assert np.concatenate(lines).sum(1) == approx(exact_limit(seen, 3), rel=0.06)


def test_an_automatic_range_holds_the_expected_limits_after_a_deficit():
    signal, seen = gna.Parameter("signal", 1.0, bounds=(0, None)), gna.variable(-3.0)
    model = gna.Model(signal, seen, gna.chi2(signal, seen, sigma=1.0), [signal])
    limits = [x[0].upper for x in gna.cls(model, "signal", toys=0).expected_intervals()]
    bands = np.arange(-2, 3)
    assert limits == approx(stats.norm.isf(0.05 * stats.norm.cdf(bands)) + bands, abs=0.01)
