import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from iminuit import Minuit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

import gna

X = np.linspace(0, 4, 12)
Y = 1.5 + 0.7 * X + np.random.default_rng(0).normal(0, 0.3, X.size)
DESIGN = np.stack([np.ones_like(X), X], axis=1)
BEST = np.linalg.lstsq(DESIGN, Y, rcond=None)[0]
COVARIANCE = 0.09 * np.linalg.inv(DESIGN.T @ DESIGN)
ERRORS = np.sqrt(np.diag(COVARIANCE))
NEAR = 2e-3  # in standard errors: a fit stops within 1e-6 of the minimum in chi-square


class Line:
    def __init__(self, slope=0.0, **knowledge):
        self.offset = gna.Parameter("offset", 0.0)
        self.slope = gna.Parameter("slope", slope, **knowledge)
        self.parameters = [self.offset, self.slope]
        self.data = gna.variable(Y, "x")
        self.prediction = self.offset + self.slope * gna.constant(X, "x")
        self.chi2 = gna.chi2(self.prediction, self.data, variance=0.09)

    def fit(self, **options):
        return gna.fit(self.chi2, self.parameters, **options)


class Peak:
    """Counts in a Gaussian over a flat background."""

    def __init__(self, height=80.0):
        self.start = {"height": height, "mean": 2.1, "width": 0.6, "floor": height / 4}
        self.parameters = [gna.Parameter(name, value) for name, value in self.start.items()]
        self.prediction = self.shape(gna, gna.constant(X, "x"), *self.parameters)
        self.truth = self.shape(np, X, 1.2 * height, 1.9, 0.5, height / 5)

    @staticmethod
    def shape(module, x, height, mean, width, floor):
        return height * module.exp(-(((x - mean) / width) ** 2) / 2) + floor


def flat(by_name):
    return np.stack(list(by_name.values()), axis=-1)


def assert_found(result, values, covariance):
    errors = np.sqrt(np.diag(covariance))
    assert result.converged, result.status
    assert_allclose((np.hstack(list(result.values.values())) - values) / errors, 0, 0, NEAR)
    scale = np.outer(errors, errors)
    assert_allclose(result.covariance / scale, covariance / scale, 0, 2e-3)


def test_a_line_matches_least_squares(device):
    result = Line().fit()
    assert_found(result, BEST, COVARIANCE)
    assert result.statistic == pytest.approx(((Y - DESIGN @ BEST) ** 2).sum() / 0.09, abs=1e-6)
    assert_allclose(flat(result.errors), ERRORS, 1e-10)
    assert_allclose(result.correlation, COVARIANCE / np.outer(ERRORS, ERRORS), 1e-10)
    assert (result.device, result.names, result.at_bound) == (device, ["offset", "slope"], [])
    assert "slope" in repr(result)


def test_a_fit_leaves_the_parameters_as_they_were(device):
    line = Line(slope=0.25)
    before = line.chi2.data
    assert line.fit(start={"slope": 3.0}).errors
    assert (line.offset.value, line.slope.value) == (0, 0.25)
    assert not line.chi2.node.tainted
    assert line.chi2.data == before


BY_HAND = {
    "cnp": lambda mu, n: ((n - mu) ** 2 * (1 / n + 2 / mu) / 3).sum(),
    "pearson": lambda mu, n: ((n - mu) ** 2 / mu).sum(),
    "neyman": lambda mu, n: ((n - mu) ** 2 / n).sum(),
    "poisson": lambda mu, n: 2 * (mu - n + special.xlogy(n, n / mu)).sum(),
}


def statistic_of(name, prediction, counts):
    if name == "poisson":
        return gna.poisson(prediction, counts)
    return gna.chi2(prediction, counts, name)


def minuit(function, start):
    fit = Minuit(lambda point: function(*point), list(start))
    fit.errordef, fit.tol, fit.strategy = 1, 1e-6, 2
    fit.migrad().hesse()
    assert fit.valid
    return fit


@pytest.mark.parametrize("name", BY_HAND)
def test_a_peak_matches_minuit(device, name):
    peak = Peak()
    counts = np.random.default_rng(1).poisson(peak.truth)
    result = gna.fit(statistic_of(name, peak.prediction, counts), peak.parameters)
    other = minuit(lambda *p: BY_HAND[name](peak.shape(np, X, *p), counts), peak.start.values())
    assert_found(result, np.array(other.values), np.array(other.covariance))
    assert result.statistic == pytest.approx(other.fval, abs=2e-6)


@pytest.mark.parametrize("log_det", [False, True])
def test_a_covariance_that_follows_the_parameters_matches_minuit(device, log_det):
    peak = Peak()
    counts = np.random.default_rng(1).poisson(peak.truth)
    systematic = 9 * np.exp(-np.abs(X - X[:, None]))

    def by_hand(*point):
        mu = peak.shape(np, X, *point)
        matrix = np.diag(3 / (1 / counts + 2 / mu)) + systematic
        distance = (counts - mu) @ np.linalg.solve(matrix, counts - mu)
        return distance + log_det * np.linalg.slogdet(matrix)[1]

    statistic = gna.chi2(peak.prediction, counts, "cnp", covariance=systematic, log_det=log_det)
    other = minuit(by_hand, peak.start.values())
    assert_found(gna.fit(statistic, peak.parameters), other.values, np.array(other.covariance))


@pytest.mark.parametrize("start", [-1.0, 0.0, 0.5])
def test_a_minimum_beyond_a_bound_ends_on_it(device, start):
    result = Line(slope=start, bounds=(-1, 0.5)).fit()
    assert (result.converged, result.values["slope"], result.at_bound) == (True, 0.5, ["slope"])
    assert result.values["offset"] == pytest.approx((Y - 0.5 * X).mean(), abs=NEAR * ERRORS[0])


@pytest.mark.parametrize("start", [0.0, 5.0])
def test_a_fit_leaves_the_bound_that_it_starts_on(device, start):
    assert_found(Line(slope=start, bounds=(0, 5)).fit(), BEST, COVARIANCE)


@pytest.mark.parametrize("seed", range(20))
def test_many_bounds_match_bounded_least_squares(seed):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(20, 8)) + seed * random.normal(size=(20, 1))
    data = matrix @ random.normal(size=8)
    x = gna.Parameter("x", np.zeros(8), bounds=(0, 1), axes="k")
    prediction = gna.contract(gna.constant(matrix, ["bin", "k"]), x, over="k")
    result = gna.fit(gna.chi2(prediction, data, variance=1.0), x)
    other = optimize.lsq_linear(matrix, data, (0, 1), method="bvls", tol=1e-14)
    assert result.converged
    assert result.statistic == pytest.approx(2 * other.cost, abs=1e-5)


@pytest.mark.parametrize("how", ["declared", "by name", "by parameter", "by bounds"])
def test_a_fixed_parameter_stays_and_has_no_error(device, how):
    line = Line(0.6, fixed=how == "declared", bounds=(0.6, 0.6) if how == "by bounds" else None)
    result = line.fit(fix={"by name": {"slope": 0.6}, "by parameter": {line.slope: 0.6}}.get(how))
    assert (result.values["slope"], result.errors["slope"]) == (0.6, 0)
    assert result.values["offset"] == pytest.approx((Y - 0.6 * X).mean(), abs=NEAR * ERRORS[0])
    assert result.errors["offset"] == pytest.approx(0.3 / np.sqrt(X.size))


def test_a_fit_with_nothing_free_gives_the_statistic():
    line = Line()
    for result in (line.fit(fix={"offset": 0, "slope": 0}), gna.fit(line.chi2, [])):
        assert result.converged
        assert result.statistic == pytest.approx((Y**2).sum() / 0.09)
        assert not result.covariance.any()


def test_a_repeated_fit_follows_everything_that_changed(device):
    line = Line()
    gna.fit(line.chi2, line.offset)
    line.slope.value, line.data.value = 0.5, 2 * Y
    result = gna.fit(line.chi2, line.offset)
    assert result.values["offset"] == pytest.approx((2 * Y - 0.5 * X).mean(), abs=1e-3)


def test_correlated_pulls_give_the_gaussian_posterior(device):
    correlation, sigma = np.array([[1, -0.7], [-0.7, 1]]), np.array([0.2, 0.05])
    p = gna.Parameter("p", [1.0, 1.0], sigma=sigma, correlation=correlation, axes="k")
    prediction = gna.contract(gna.constant(DESIGN, ["x", "k"]), p, over="k")
    statistic = gna.chi2(prediction, Y, 0.09) + gna.pulls(p)
    prior, own = np.linalg.inv(correlation * np.outer(sigma, sigma)), np.linalg.inv(COVARIANCE)
    posterior = np.linalg.inv(prior + own)
    assert_found(gna.fit(statistic, p), posterior @ (prior.sum(1) + own @ BEST), posterior)
    result = gna.fit(statistic, p, fix={"p[1]": 0.9})
    assert result.values["p"][1] == 0.9
    assert_allclose(result.errors["p"], [(prior + own)[0, 0] ** -0.5, 0])


@pytest.mark.parametrize("as_statistic", [True, False])
@pytest.mark.parametrize("start", [0.0, 1.0])
def test_parameters_of_very_different_sizes_are_fitted_together(as_statistic, start):
    small, large = gna.Parameter("small", start * 1e-5), gna.Parameter("large", start * 1e20)
    prediction = small * 1e5 + large * gna.constant(X * 1e-20, "x")
    chi2 = gna.chi2(prediction, Y, 0.09) if as_statistic else ((prediction - Y) ** 2).sum() / 0.09
    units = np.array([1e-5, 1e20])
    assert_found(gna.fit(chi2, [small, large]), BEST * units, COVARIANCE * np.outer(units, units))


@pytest.mark.parametrize("start", [(-1.2, 1.0), (0.0, 0.0), (3.0, -4.0), (1.0, 1.0)])
def test_any_scalar_can_be_minimised(device, start):
    x, y = gna.Parameter("x", start[0]), gna.Parameter("y", start[1])
    result = gna.fit((1 - x) ** 2 + 100 * (y - x**2) ** 2, [x, y], tolerance=1e-12)
    assert_found(result, [1, 1], 2 * np.linalg.inv([[802, -400], [-400, 200]]))


def test_a_fit_does_not_call_a_maximum_or_a_slope_without_end_a_minimum():
    x = gna.Parameter("x", 0.1)
    assert gna.fit(gna.cos(x), x).statistic == pytest.approx(-1, abs=1e-5)
    assert not gna.fit(-x * x, x).converged
    assert not gna.fit(2 * x, x).converged


@pytest.mark.parametrize("sigma", [1.0, 0.05, 1e-4])
def test_a_penalty_of_ones_own_can_be_added(device, sigma):
    line = Line()
    result = gna.fit(line.chi2 + ((line.slope - 1) / gna.variable(sigma)) ** 2, line.parameters)
    own, penalty = np.linalg.inv(COVARIANCE), np.diag([0, sigma**-2])
    covariance = np.linalg.inv(own + penalty)
    assert_found(result, covariance @ (own @ BEST + penalty.sum(1)), covariance)


def test_a_parameter_may_appear_only_in_a_penalty():
    line, extra = Line(), gna.Parameter("extra", 5.0)
    result = gna.fit(line.chi2 + (extra - line.slope) ** 2, [*line.parameters, extra])
    assert result.converged
    assert_allclose(flat(result.values), [*BEST, BEST[1]], 0, NEAR)


@pytest.mark.parametrize(
    ("combine", "factor"),
    [
        (lambda s: s + s, 2),
        (lambda s: 3 * s + s / 2 + 7, 3.5),
        (lambda s: 2 * s - s, 1),
        (lambda s: -(s * -0.5), 0.5),
        (lambda s: (s * gna.constant([1.0, 3.0], "period")).sum("period"), 4),
        (lambda s: s * gna.variable(4.0), 4),
    ],
)
def test_scaled_sums_of_statistics_scale_the_errors(combine, factor):
    line = Line()
    result = gna.fit(combine(line.chi2), line.parameters)
    assert_found(result, BEST, COVARIANCE / factor)
    assert result.evaluations < 10


def test_a_function_of_a_statistic_has_the_same_minimum():
    line = Line()
    result = gna.fit(12 * gna.log(line.chi2), line.parameters)
    assert_found(result, BEST, COVARIANCE * line.fit().statistic / 12)


@pytest.mark.parametrize("start", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_few_counts_give_the_poisson_estimate(device, start, bounds):
    rate, counts = gna.Parameter("rate", start, bounds=bounds), [0, 1, 0, 0, 2, 0, 0, 0]
    result = gna.fit(gna.poisson(rate * gna.constant(np.ones(8), "bin"), counts), rate)
    assert_found(result, [3 / 8], np.array([[3 / 64]]))


@pytest.mark.parametrize("name", ["poisson", "cnp", "pearson"])
@pytest.mark.parametrize("background", [0.0, 3.0])
def test_no_counts_send_a_signal_to_its_bound(name, background):
    signal = gna.Parameter("signal", 2.0, bounds=(0, None))
    prediction = signal + gna.constant([background], "bin")
    result = gna.fit(statistic_of(name, prediction, [0]), signal)
    assert result.converged
    assert result.values["signal"] == pytest.approx(0, abs=1e-6)


def test_degenerate_parameters_converge_and_warn_that_they_have_no_errors(device):
    line, twin, unused = Line(), gna.Parameter("twin", 0.0), gna.Parameter("unused", 4.0)
    result = gna.fit(gna.chi2(line.prediction + twin, Y, 0.09), [*line.parameters, twin, unused])
    assert result.converged
    assert result.values["unused"] == 4
    assert result.values["offset"] + result.values["twin"] == pytest.approx(BEST[0], abs=1e-3)
    with pytest.warns(RuntimeWarning, match="offset, twin, unused"):
        errors = flat(result.errors)
    assert_allclose(errors, [np.nan, ERRORS[1], np.nan, np.nan], 1e-6)


def test_a_fit_that_runs_out_of_evaluations_says_so(device):
    peak = Peak()
    statistic = gna.chi2(peak.prediction, peak.truth)
    result = gna.fit(statistic, peak.parameters, max_evaluations=2)
    assert (result.converged, result.status) == (False, "too many evaluations")
    assert result.statistic <= statistic.data * (1 + 1e-12)


def test_a_float32_fit_lands_near_the_float64_one(device):
    peak = Peak(height=1e4)
    statistic = gna.chi2(peak.prediction, np.random.default_rng(0).poisson(peak.truth))
    wide = gna.fit(statistic, peak.parameters)
    narrow = gna.fit(gna.substitute(statistic, precision="float32"), peak.parameters)
    assert narrow.converged
    assert_allclose((flat(narrow.values) - flat(wide.values)) / flat(wide.errors), 0, 0, 0.05)


@pytest.mark.parametrize(("shape", "threads"), [((1,), 1), ((5,), 1), ((131,), 3), ((7, 19), 3)])
def test_a_batch_of_fits_matches_a_loop(device, shape, threads, set_threads):
    set_threads(threads)
    peak = Peak()
    toys = np.random.default_rng(2).poisson(peak.truth, (*shape, X.size))
    data = gna.variable(peak.truth, "x")
    statistic = gna.chi2(peak.prediction, data)
    axes = ["toy", "trial"][: len(shape)]
    batch = gna.fit(
        gna.substitute(statistic, {data: gna.constant(toys, [*axes, "x"])}), peak.parameters
    )
    assert batch.converged.shape == shape
    assert batch.converged.all()
    for index in np.ndindex(shape):
        data.value = toys[index]
        single = gna.fit(statistic, peak.parameters)
        assert_found(single, flat(batch.values)[index], batch.covariance[index])
        assert batch.statistic[index] == pytest.approx(single.statistic, abs=2e-6)


def test_a_profile_of_toys_has_an_axis_for_each(device):
    line = Line()
    slopes, toys = np.linspace(0, 1, 70), np.stack([Y, 2 * Y, -Y], axis=1)
    batches = {
        line.slope: gna.constant(slopes, "point"),
        line.data: gna.constant(toys, ["x", "toy"]),
    }
    scan = gna.substitute(line.chi2, batches)
    result = gna.fit(scan, line.offset)
    expected = toys.mean(0) - slopes[:, None] * X.mean()
    assert_allclose(
        result.values["offset"], expected if scan.axes[0] == "point" else expected.T, 0, 1e-3
    )
    assert_allclose(result.errors["offset"], 0.3 / np.sqrt(X.size))


def test_an_empty_batch_gives_empty_results(device):
    line = Line()
    statistic = gna.substitute(
        line.chi2, {line.data: gna.constant(np.zeros((0, 12)), ["toy", "x"])}
    )
    result = gna.fit(statistic, line.parameters)
    assert result.values["slope"].shape == result.errors["slope"].shape == (0,)


def test_one_bad_problem_does_not_spoil_its_batch(device):
    line = Line()
    toys = gna.constant([Y, Y * np.nan, Y], ["toy", "x"])
    result = gna.fit(gna.substitute(line.chi2, {line.data: toys}), line.parameters)
    assert result.status.tolist() == ["converged", "not finite", "converged"]
    assert_allclose(result.values["slope"][::2], BEST[1], 0, 1e-3)


def test_axes_of_a_statistic_that_its_parameters_span_must_be_summed():
    x = gna.Parameter("x", [1.0, 2.0], axes="i")
    with pytest.raises(gna.WiringError, match="Sum over"):
        gna.fit(x * x, x)


def test_errors_belong_to_the_data_that_were_fitted(device):
    rate, counts = gna.Parameter("rate", 1.0), gna.variable([100.0], "bin")
    exposure = gna.Parameter("exposure", [1.0], axes="bin")
    statistic = gna.poisson(rate * exposure, counts)
    first = gna.fit(statistic, rate)
    counts.value, exposure.value = [400.0], [4.0]
    second = gna.fit(statistic, rate)
    assert [first.errors["rate"], second.errors["rate"]] == pytest.approx([10, 5], rel=1e-3)
    assert (counts.value, exposure.value) == (400, 4)
    assert gna.fit(statistic, rate).errors == second.errors


def test_a_nan_is_traced_to_the_node_that_made_it(device):
    x = gna.Parameter("x", 1.0)
    root = gna.sqrt(x - gna.constant([0.0, 2.0], {"site": ["near", "far"]})).named("root")
    statistic = gna.chi2(gna.exp(root).named("later") + 1, [3, 3])
    with pytest.raises(gna.EvaluationError, match='NaN first appears in node "root".*far'):
        gna.fit(statistic, x)
    assert x.value == 1
    assert gna.fit(statistic, x, start={x: 3.0}).converged


def test_a_nan_on_the_way_is_stepped_back_from(device):
    x = gna.Parameter("x", 100.0)
    result = gna.fit(gna.chi2(gna.log(x), 0.0, variance=0.01), x)
    assert_found(result, [1], np.array([[0.01]]))


def test_a_fit_that_a_nan_stops_names_the_node():
    x = gna.Parameter("x", 1.0)
    result = gna.fit(gna.chi2(x + 0 * gna.sqrt(x).named("root"), -5.0, variance=1.0), x)
    assert not result.converged
    assert '"root"' in result.message


def test_bad_counts_stop_a_fit_with_their_cause(device):
    rate, counts = gna.Parameter("rate", 1.0), gna.variable([-1.0], "bin", name="seen")
    statistic = gna.poisson(rate * gna.constant([1.0], "bin"), counts)
    with pytest.raises(gna.EvaluationError, match="seen.*negative"):
        gna.fit(statistic, rate)
    counts.value = [4.0]
    assert gna.fit(statistic, rate).values["rate"] == pytest.approx(4, abs=0.01)


def test_an_error_in_the_progress_function_ends_the_fit_and_no_more(device):
    peak = Peak()
    statistic = gna.chi2(peak.prediction, peak.truth)
    with pytest.raises(ZeroDivisionError):
        gna.fit(statistic, peak.parameters, progress=lambda *_: 1 / 0)
    assert gna.fit(statistic, peak.parameters).converged


LONG_FIT = """
import numpy as np
import gna

gna.set_threads({threads})
x = gna.Parameter("x", 1.0)
times = gna.constant(np.linspace(0, 1, 100_000), "i")
phases = gna.constant(np.linspace(0, 1, 1_000_000), "toy")
statistic = gna.chi2(gna.sin(x * times + phases), 0.5, variance=1.0, over="i")
try:
    print("fitting", flush=True)
    gna.fit(statistic, x)
except KeyboardInterrupt:
    print("stopped", (x + 1).data)
"""


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_fit(threads):
    command = [sys.executable, "-c", LONG_FIT.format(threads=threads)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "fitting\n"
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(0.5)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "stopped 2.0\n"
        finally:
            child.kill()


def test_python_threads_fit_and_read_side_by_side(device):
    shared = Line()
    expected = flat(shared.fit().values)

    def work(scale):
        with getattr(gna, device):
            own = Line()
        own.data.value = scale * Y
        for _ in range(10):
            assert_allclose(flat(own.fit(progress=lambda *_: None).values), scale * BEST, 0, 1e-3)
            assert_array_equal(flat(shared.fit().values), expected)
            assert own.chi2.data == pytest.approx(((scale * Y) ** 2).sum() / 0.09)
        return scale

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, range(1, 7))) == [1, 2, 3, 4, 5, 6]


def test_the_error_of_a_value_on_its_bound_is_marked(device):
    x = gna.Parameter("x", 0.5, bounds=(0, 1))
    result = gna.fit(gna.chi2(x, 1.2, variance=0.01), [x])
    assert (result.values["x"], result.at_bound) == (1, ["x"])
    assert "at a bound: error unreliable" in str(result)


def test_a_second_fit_starts_from_a_saved_result(device):
    saved = pickle.loads(pickle.dumps(first := Line().fit()))
    second = Line().fit(start=saved.values)
    assert_found(second, BEST, COVARIANCE)
    assert second.evaluations < first.evaluations


def test_a_sigma_without_its_pull_is_refused():
    line = Line(sigma=0.1)
    with pytest.raises(gna.WiringError, match='"slope" has a sigma.*gna.pulls'):
        line.fit()
    assert line.fit(fix={"slope": 0.7}).converged
    pulled = gna.substitute(line.chi2 + gna.pulls(line.slope), {line.data: 2 * Y})
    precision = np.linalg.inv(COVARIANCE) + np.diag([0, 100])
    errors = gna.fit(pulled, line.parameters).errors
    assert_allclose(flat(errors), np.sqrt(np.diag(np.linalg.inv(precision))))
