import pickle

import numpy as np
import pytest
from inference_models import (
    BEST,
    COVARIANCE,
    appearance,
    appearance_mean,
    counting,
    deviance,
    gaussian,
    line,
    measured,
    peak,
)
from pytest import approx
from scipy.optimize import brentq
from scipy.stats import chi2

import gna

SIGMAS = np.sqrt(np.diag(COVARIANCE))


def ends(intervals):
    return [x for interval in intervals for x in interval]


def test_a_linear_model_has_a_parabola(device):
    model = line()
    found = gna.scan(model, "b")
    offset = found.grid["b"] - BEST[1]
    assert found.delta_chi2 == approx((offset / SIGMAS[1]) ** 2, abs=1e-5)
    assert found.values["a"] == approx(
        BEST[0] + offset * COVARIANCE[0, 1] / SIGMAS[1] ** 2, abs=1e-3
    )
    assert (found.failed, set(found.status)) == (0, {"converged"})
    for k in (1, 2, 3):
        assert ends(found.intervals(sigma=k)) == approx(BEST[1] + SIGMAS[1] * np.array([-k, k]))
    assert found.intervals(cl=0.9)[0].upper == approx(BEST[1] + SIGMAS[1] * chi2.ppf(0.9, 1) ** 0.5)
    assert [p.value for p in model.free] == [0, 0, 0]


def test_contours_of_two_parameters_lie_at_the_levels_for_two(device):
    found = pickle.loads(pickle.dumps(gna.scan(line(), ["a", "b"])))
    weights = np.linalg.inv(COVARIANCE[:2, :2])
    for sigma, rise in ((1, 2.296), (2, 6.180), (3, 11.829)):
        (contour,) = found.contours(sigma=sigma)
        offset = contour - BEST[:2]
        assert contour[0] == approx(contour[-1])
        # Lines are straight within a cell, which is a quarter of an error wide.
        assert np.sum(offset @ weights * offset, 1) == approx(rise, abs=0.03)


def two_valleys(**options):
    """The valley at x = 2 is the deeper, and a fit from the start ends in the other."""
    x = gna.Parameter("x", -1.5)
    mean = gna.stack([x**2, 0.2 * x], gna.Axis("bin", 2))
    return measured(mean, [4.0, 0.4], [x], "bin", **options)


def two_valleys_ends():
    def excess(x):
        return (x**2 - 4) ** 2 + (0.2 * x - 0.4) ** 2 - 1

    return [brentq(excess, *span) for span in ((-3, -2), (-2, 0), (0, 2), (2, 3))]


def test_a_negative_rise_restarts_the_global_fit(device):
    model = two_valleys()
    assert model.fit().statistic > 0.5
    found = gna.scan(model, {"x": np.linspace(-3.005, 3.005, 602)})
    assert (found.statistic, found.best["x"]) == approx((0, 2), abs=1e-3)
    assert ends(found.intervals()) == approx(two_valleys_ends(), abs=1e-3)


def test_a_local_minimum_of_a_nuisance_leaves_no_spike(device):
    # From the best fit's phase, a fit beyond |x| = pi falls into a higher valley.
    x, phase = gna.Parameter("x", 0.0), gna.Parameter("phase", 0.0)
    mean = gna.stack([6 * gna.sin((phase - x) / 2), 0.2 * (phase - x), 0.5 * x], gna.Axis("bin", 3))
    model = measured(mean, np.zeros(3), [x, phase], "bin")
    grid = np.linspace(-9, 9, 37)
    assert model.fit(fix={"x": 6.0}).statistic > 9 + 1
    assert gna.scan(model, {"x": grid}).delta_chi2 == approx(grid**2 / 4, abs=1e-3)


def test_slow_fits_are_given_up_only_far_above_every_level(device):
    # The profile is x^2, at the end of a narrow valley that takes the longer, the higher x is.
    x, a, b = (gna.Parameter(name, 0.0) for name in "xab")
    mean = gna.stack([x, 300 * (b - a**2), a - x / 10], gna.Axis("bin", 3))
    model, grid = measured(mean, [0.0, 0.0, 0.0], [x, a, b], "bin"), np.arange(0.0, 300, 10)
    found = gna.scan(model, {"x": grid})
    assert found.delta_chi2[:4] == approx(grid[:4] ** 2, abs=1e-4)
    assert set(found.status[:4]) == {"converged"}
    assert (found.failed, found.status[-1]) == (0, "given up")
    assert (found.delta_chi2 >= grid**2 - 1e-4).all()

    limit = gna.cls(model, {"x": grid})
    assert (limit.failed, limit.cls[0]) == (0, 1)
    assert not limit.cls[4:].any()


def test_an_impossible_point_is_no_failure(device):
    found = gna.scan(counting(2), {"signal": [0, 1, 2, 8]})
    assert found.delta_chi2 == approx([np.inf, 4 * np.log(2) - 2, 0, 12 - 4 * np.log(4)], abs=1e-5)
    assert (found.failed, found.status[0]) == (0, "impossible")


def test_an_end_at_a_bound_or_at_the_grids_edge_says_so():
    (interval,) = gna.scan(gaussian(0.5), {"mu": [0, 0.5, 1]}).intervals()
    assert (*interval, interval.lower_end, interval.upper_end) == (0, 1, "bound", "open")
    errors = gna.asymmetric_errors(gaussian(0.5))
    assert errors.errors["mu"] == approx((-0.5, 1), abs=1e-3)
    assert "[0 (bound), 1.5]" in repr(errors)
    at_bound = gna.asymmetric_errors(gaussian(-1))
    assert at_bound.errors["mu"] == approx((0, 2**0.5 - 1), abs=1e-3)


def test_asymmetric_errors_of_a_count(device):
    for seen, sigma in ((1, 1), (4, 3)):
        found = gna.asymmetric_errors(counting(seen), sigma=sigma)
        expected = [
            brentq(lambda m: deviance(np.array([m]), seen) - sigma**2, *span)  # noqa: B023
            for span in ((1e-9, seen), (seen, 50))
        ]
        assert ends(found.intervals["signal"]) == approx(expected, abs=1e-3)
        assert found.failed == 0


def test_asymmetric_errors_find_the_regions_that_the_starts_lead_to(device):
    found = gna.asymmetric_errors(two_valleys(starts={"x": [-1, 1]}))
    expected = two_valleys_ends()
    assert ends(found.intervals["x"]) == approx(expected, abs=1e-3)
    assert found.errors["x"] == approx((expected[2] - 2, expected[3] - 2), abs=1e-3)


def test_a_profile_that_never_rises_has_an_open_end():
    x = gna.Parameter("x", 0.1)
    model = measured(2 * gna.tanh(x), 1.5, [x])
    (interval,) = gna.asymmetric_errors(model).intervals["x"]
    assert tuple(interval) == approx((np.arctanh(0.25), np.inf), abs=1e-3)
    assert interval.upper_end == "open"
    with pytest.raises(gna.WiringError, match='do not bound "x"'):
        gna.scan(model, "x")


@pytest.mark.parametrize("best", [3.0, -3.1, 2.65])
def test_a_periodic_interval_wraps(device, best):
    phase = gna.Parameter("phase", 0.0, bounds=(-np.pi, np.pi), periodic=True)
    mean = 2 * gna.stack([gna.cos(phase), gna.sin(phase)], gna.Axis("bin", 2))
    model = measured(mean, [2 * np.cos(best), 2 * np.sin(best)], [phase], "bin")
    half = 2 * np.arcsin(1 / 4)
    expected = (best + np.array([-half, half]) + np.pi) % (2 * np.pi) - np.pi
    errors = gna.asymmetric_errors(model)
    assert errors.errors["phase"] == approx((-half, half), abs=1e-3)
    open_ended = gna.scan(model, {"phase": np.linspace(-np.pi, np.pi, 60, endpoint=False)})
    for found in (
        gna.scan(model, "phase").intervals(),
        open_ended.intervals(),
        errors.intervals["phase"],
    ):
        assert ends(found) == approx(expected, abs=1e-3)
        assert best in found[0] and 0 not in found[0]
    assert ends(open_ended.intervals(sigma=5)) == [-np.pi, np.pi]


def test_a_discrete_parameter_is_profiled_or_scanned(device):
    model, delta = appearance(), np.linspace(-np.pi, np.pi, 2001)
    seen = model.data.data
    exact = np.array([deviance(appearance_mean(delta[:, None], o), seen) for o in (-1, 1)])
    exact -= exact.min()
    both = gna.scan(model, {"ordering": None, "delta_cp": delta[::50]})
    assert both.delta_chi2 == approx(exact[:, ::50], abs=1e-4)
    assert both.intervals()[-1] == [] and -np.pi / 2 in both.intervals()[1][0]
    assert gna.scan(model, {"delta_cp": delta[::50]}).delta_chi2 == approx(
        exact.min(0)[::50], abs=1e-4
    )
    assert 4 < exact[0].min() < 9
    for sigma, allowed in ((2, [1, 1]), (3, [-1, -1, 1, 1])):
        assert ends(gna.asymmetric_errors(model, sigma=sigma).intervals["ordering"]) == allowed


def test_figures_keep_names_as_text(tmp_path):
    x, y = gna.Parameter("$x^$", 1.0, unit="$\\oops$"), gna.Parameter("_y", 1.0, sigma=1.0)
    model = measured(x + y, 1.0, [x, y], name="$a_$")
    grids = {x: np.geomspace(0.1, 10, 9), y: None}
    results = [gna.scan(model, x), gna.scan(model, grids), gna.asymmetric_errors(model)]
    for result in (*results, gna.impacts(model)):
        result.plot(tmp_path / "figure.svg")
        assert "$a_$" in (tmp_path / "figure.svg").read_text()
        assert "$x^$" in repr(pickle.loads(pickle.dumps(result)))


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ("signl", 'Did you mean "signal"'),
        ({}, "one parameter or two"),
        (["signal", "signal"], "two different"),
        ({"signal": [-1, 1]}, "within its bounds"),
        ({"signal": [2, 1]}, "increase"),
        ({"signal": []}, "finite values"),
        ({"signal": [1, np.nan]}, "finite values"),
        ({"signal": [1], "background": [1, 2]}, "two values"),
        ({"signal": range(2000), "background": range(2000)}, "up to 1,000,000 points"),
    ],
)
def test_a_bad_grid_is_refused(grid, message):
    with pytest.raises(gna.WiringError, match=message):
        gna.scan(peak(), grid)


def test_a_bad_level_or_question_is_refused():
    found = gna.scan(gaussian(1), "mu")
    for options in ({"cl": 90}, {"sigma": 0}, {"cl": 0.9, "sigma": 1}, {"cl": np.nan}):
        with pytest.raises(gna.WiringError, match=r"level|sigma"):
            found.intervals(**options)
    with pytest.raises(gna.WiringError, match="has intervals"):
        found.contours()


def test_a_model_on_the_cpu_is_fitted_on_the_device_asked_for(device):
    with gna.cpu:
        model = line()
        error = COVARIANCE[0, 0] ** 0.5
        (interval,) = gna.scan(model, "a", device=device).intervals()
        assert tuple(interval) == approx((BEST[0] - error, BEST[0] + error), abs=1e-3)
        errors = gna.asymmetric_errors(model, "a", device=device).errors
        assert errors["a"] == approx((-error, error), abs=1e-3)
        assert gna.impacts(model, "a", device=device).errors["a"] == approx(error)


def test_an_automatic_grid_resolves_valleys_that_lie_far_apart(tmp_path):
    x = gna.Parameter("x", 2.0)
    model = measured(1000 * x**2, 4000.0, [x], starts={"x": [-1]})
    found = gna.scan(model, "x")
    found.plot(tmp_path / "broken.svg")
    assert "<pattern" in (tmp_path / "broken.svg").read_text()  # the hatching of the break
    ends = [end for interval in found.intervals() for end in interval]
    assert ends == approx(np.sqrt([4.001, 3.999, 3.999, 4.001]) * [-1, -1, 1, 1], abs=1e-6)


def test_a_point_is_not_impossible_just_because_its_start_is(device):
    signal, background = gna.Parameter("signal", 1.0), gna.Parameter("background", 3.0)
    mean, seen = signal * gna.constant([1, 0], "run") + background, np.array([1.0, 2])
    data = gna.variable(seen, "run")
    model = gna.Model(mean, data, gna.poisson(mean, data), [signal, background])

    def profile(s):
        b = (3 - 2 * s + np.sqrt((3 - 2 * s) ** 2 + 16 * s)) / 4
        return deviance(np.array([s + b, b]), seen)

    grid = [-30.0, -10, -3, 0]
    assert gna.scan(model, {"signal": grid}).delta_chi2 == approx([*map(profile, grid)], abs=1e-4)
    (found,) = gna.asymmetric_errors(model, "signal", sigma=3).intervals["signal"]
    assert found.lower == approx(brentq(lambda s: profile(s) - 9, -30, -1), abs=1e-3)


def test_starts_that_coincide_are_fitted_once():
    model = line()
    alone = model.fit(fix={"a": 1.0}).evaluations
    model.starts = [{"a": 5.0}, {"a": 6.0, "b": 0.0}]
    assert model.fit(fix={"a": 1.0}).evaluations == alone
    assert model.fit().evaluations > alone


def test_a_huge_range_is_refused_before_it_is_listed():
    with pytest.raises(gna.Error, match="up to 1,000,000 points"):
        gna.scan(gaussian(5), {"mu": range(10**12)})


def test_an_interval_is_measured_from_a_minimum_where_no_counts_are_expected():
    s, b = gna.Parameter("s", 1.0), gna.Parameter("b", 5.0, bounds=(0, None))
    expected = s * gna.constant([1.0, 0], "bin") + b * gna.constant([1.0, 5], "bin")
    data = gna.variable([0.0, 0], "bin")
    model = gna.Model(expected, data, gna.poisson(expected, data), [s, b])
    found = gna.asymmetric_errors(model, ["s"], sigma=2, progress=False)
    # The profile is 2 s above 0, and -10 s below.
    assert tuple(found.intervals["s"][0]) == pytest.approx((-0.4, 2), abs=1e-3)
    assert found.failed == 0


@pytest.mark.parametrize("edge", [0.5, -0.5])
def test_no_interval_is_measured_from_a_failed_fit(edge):
    # y follows -x, until the root ends that.
    x, y, data = gna.Parameter("x", 0.0), gna.Parameter("y", 1.0), gna.variable(0.0)
    statistic = gna.chi2(x, data, 1.0) + (y + x) ** 2 / 10 + 0 * gna.sqrt(y - edge)
    model = gna.Model(x, data, statistic, [x, y])
    with pytest.raises(gna.EvaluationError, match='no interval for "x".*failed.*not finite'):
        gna.asymmetric_errors(model, ["x"], progress=False)
    scan = gna.scan(model, {"x": np.linspace(-2, 2, 21)}, progress=False)
    with pytest.raises(gna.EvaluationError, match="no region.*failed"):
        scan.intervals()
    assert scan.failed and "none:" in repr(scan)


def test_a_grid_that_steps_over_the_best_fit_gives_the_right_interval_or_none():
    x, y = gna.Parameter("x", 0.0), gna.Parameter("y", 0.0)
    mu, data = gna.stack([x, y], "i"), gna.variable([0.45, 0.45], "i")
    model = gna.Model(mu, data, gna.chi2(mu, data, 0.01), [x, y])
    (found,) = gna.scan(model, {"x": [-1, 0, 1, 2]}, progress=False).intervals()
    assert tuple(found) == pytest.approx((0.35, 0.55))
    plane = gna.scan(model, {"x": [-1, 0, 1], "y": [-1, 0, 1]}, progress=False)
    with pytest.raises(gna.EvaluationError, match="make the grid finer"):
        plane.contours()
