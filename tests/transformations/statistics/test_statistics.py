import numpy as np
import pytest
from scipy import stats

import gna

COUNTS = np.array([0.0, 3, 10, 25])
MEANS = np.array([0.5, 4, 8, 27.5])
SYSTEMATIC = 0.01 * np.outer(MEANS, MEANS)

STATISTICS = {
    "pearson": lambda mu, n: gna.chi2(mu, n, "pearson"),
    "cnp": lambda mu, n: gna.chi2(mu, n, "cnp"),
    "poisson": gna.poisson,
    "full poisson": lambda mu, n: gna.poisson(mu, n, full=True),
}
WITH_COVARIANCE = {
    "pearson with covariance": lambda mu, n: gna.chi2(
        mu, n, "pearson", covariance=np.zeros((2, 2))
    ),
    "default with covariance": lambda mu, n: gna.chi2(mu, n, covariance=np.zeros((2, 2))),
    "cnp with covariance": lambda mu, n: gna.chi2(mu, n, "cnp", covariance=np.zeros((2, 2))),
}
ALL = STATISTICS | WITH_COVARIANCE


def bins(values):
    return gna.variable(values, "bin")


def read(statistic, prediction):
    """Its value, which a plan must give too."""
    np.testing.assert_allclose(gna.plan(statistic, vary=prediction)(), statistic.data, 1e-9, 1e-12)
    return float(statistic.data)


@pytest.mark.parametrize(
    ("name", "expected"), [("pearson", 1.477273), ("cnp", 1.979293), ("poisson", 1.971270)]
)
def test_a_statistic_has_its_value_from_hand_arithmetic(device, name, expected):
    mu = bins(MEANS)
    assert read(STATISTICS[name](mu, bins(COUNTS)), mu) == pytest.approx(expected, abs=1e-6)


def test_neyman_divides_by_the_counts(device):
    statistic = gna.chi2(bins(MEANS[1:]), COUNTS[1:], "neyman")
    assert statistic.data == pytest.approx(0.983333, abs=1e-6)


def test_neyman_names_an_empty_bin(device):
    axes = {"bin": ["low", "middle", "high"]}
    statistic = gna.chi2(gna.constant(np.ones(3), axes), gna.constant([1, 0, 2], axes), "neyman")
    with pytest.raises(gna.EvaluationError, match="middle"):
        _ = statistic.data


def test_the_full_poisson_form_is_the_likelihood(device):
    expected = -2 * stats.poisson.logpmf(COUNTS, MEANS).sum()
    assert gna.poisson(bins(MEANS), COUNTS, full=True).data == pytest.approx(expected, rel=1e-12)


def test_counts_may_be_fractional(device):
    expected = 2 * (2 - 0.5 + 0.5 * np.log(0.25))
    assert gna.poisson(bins([2.0]), [0.5]).data == pytest.approx(expected)


@pytest.mark.parametrize("name", ALL)
def test_an_empty_bin_contributes_its_prediction(device, name):
    mu, factor = bins([1.5, 0.25]), 1 if "pearson" in name else 2
    statistic = ALL[name](mu, bins([0, 0]))
    assert read(statistic, mu) == pytest.approx(factor * 1.75)
    np.testing.assert_allclose(gna.gradient(statistic, mu).data, [factor, factor])
    np.testing.assert_allclose(gna.jacobian(statistic, mu).data, [factor, factor])


@pytest.mark.parametrize("name", ALL)
def test_an_empty_bin_that_is_expected_to_be_adds_nothing(device, name):
    mu = bins([0, 0])
    statistic = ALL[name](mu, bins([0, 0]))
    assert read(statistic, mu) == 0
    assert np.isfinite(gna.gradient(statistic, mu).data).all()


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize(("mean", "count"), [(-1, 0), (-1, 3), (0, 3), (-6, 3), (-1e-300, 0)])
def test_an_impossible_bin_gives_infinity(device, name, mean, count):
    mu = bins([2, mean])
    assert read(ALL[name](mu, bins([2, count])), mu) == np.inf


@pytest.mark.parametrize("name", STATISTICS)
def test_a_nan_prediction_gives_nan(device, name):
    assert np.isnan(ALL[name](bins([2, np.nan]), bins([2, 0])).data)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_bad_counts_are_named_and_can_be_mended(device, name, bad):
    mu, observed = bins([1, 2]), gna.variable([1, bad], "bin", name="observed")
    statistic = ALL[name](mu, observed)
    plan = gna.plan(statistic, vary=observed)
    for evaluate in (lambda: statistic.data, plan):
        with pytest.raises(gna.EvaluationError, match="observed.*bin=1"):
            evaluate()
    observed.value = [1, 2]
    assert np.isfinite(statistic.data)
    assert plan() == pytest.approx(statistic.data, abs=1e-12)


@pytest.mark.parametrize("name", STATISTICS)
def test_no_bins_give_zero(device, name):
    assert STATISTICS[name](bins([]), bins([])).data == 0


def test_a_covariance_gives_the_values_from_hand_arithmetic(device):
    mu = bins(MEANS)
    plain, full = (
        read(gna.chi2(mu, COUNTS, "pearson", covariance=SYSTEMATIC, log_det=log_det), mu)
        for log_det in (False, True)
    )
    assert plain == pytest.approx(1.448701, abs=1e-6)
    assert full - plain == pytest.approx(6.423247, abs=1e-6)


def cnp_variance(mu, n):
    return np.where(n == 0, mu / 2, 3 * n * mu / (mu + 2 * n))


@pytest.mark.parametrize("size", [1, 5, 70, 300])
@pytest.mark.parametrize("log_det", [False, True])
def test_a_covariance_that_follows_the_prediction_matches_numpy(device, size, log_det):
    random = np.random.default_rng(size)
    shape = random.uniform(0.5, 30, size)
    n = random.poisson(shape).astype(float)
    factor = random.normal(size=(size, 4))
    scale = gna.Parameter("scale", 1.0)
    statistic = gna.chi2(
        scale * bins(shape), n, "cnp", covariance=factor @ factor.T, log_det=log_det
    )

    def by_hand(scale):
        matrix, r = np.diag(cnp_variance(scale * shape, n)) + factor @ factor.T, n - scale * shape
        return r @ np.linalg.solve(matrix, r) + log_det * np.linalg.slogdet(matrix)[1]

    plan = gna.plan(statistic, vary=scale)
    for value in (1.0, 1.1, 0.01, 300.0):
        assert plan({scale: value}) == pytest.approx(by_hand(value), rel=1e-9)
    scale.value = 1.2
    slope = (by_hand(1.2 + 1e-5) - by_hand(1.2 - 1e-5)) / 2e-5
    assert statistic.data == pytest.approx(by_hand(1.2), rel=1e-11)
    assert gna.gradient(statistic, scale).data[0] == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize("log_det", [False, True])
def test_a_covariance_that_depends_on_a_parameter_is_differentiated(log_det):
    size = gna.Parameter("size", 1.5)
    matrix = size**2 * gna.constant(SYSTEMATIC, ["bin", "bin'"])
    statistic = gna.chi2(size * bins(MEANS), COUNTS, "pearson", covariance=matrix, log_det=log_det)

    def by_hand(x):
        total, r = np.diag(x * MEANS) + x**2 * SYSTEMATIC, COUNTS - x * MEANS
        return r @ np.linalg.solve(total, r) + log_det * np.log(np.linalg.det(total))

    def slope(x):
        return by_hand(x + 1e-30j).imag * 1e30

    gradient = gna.gradient(statistic, size)
    assert gradient.data[0] == pytest.approx(slope(1.5), rel=1e-9)
    curvature = (slope(1.5 + 1e-5) - slope(1.5 - 1e-5)) / 2e-5
    assert gna.jacobian(gradient, size).data[0, 0] == pytest.approx(curvature, rel=1e-6)


def test_a_covariance_may_span_two_axes(device):
    random = np.random.default_rng(0)
    mu, n, factor = (
        random.uniform(5, 9, (2, 3)),
        random.uniform(5, 9, (2, 3)),
        random.random((6, 6)),
    )
    systematic = (factor @ factor.T).reshape(2, 3, 2, 3)
    shuffled = gna.constant(systematic.transpose(3, 0, 1, 2), ["e'", "d", "e", "d'"])
    data = gna.constant(n.T, ["e", "d"])
    statistic = gna.chi2(gna.constant(mu, ["d", "e"]), data, "neyman", covariance=shuffled)
    r = (n - mu).ravel()
    expected = r @ np.linalg.solve(np.diag(n.ravel()) + factor @ factor.T, r)
    assert statistic.data == pytest.approx(expected, rel=1e-11)


def test_the_log_determinant_without_a_matrix_is_that_of_the_diagonal(device):
    statistic = gna.chi2(bins(MEANS), COUNTS, "pearson", log_det=True)
    assert statistic.data == pytest.approx(1.477273 + np.log(MEANS).sum(), abs=1e-6)


@pytest.mark.parametrize("data", [[2.0, 3.0], [2.0, 2.0], [1.0, 1.0]])
def test_a_covariance_that_is_not_positive_definite_is_an_error(device, data):
    mu, matrix = bins([1.0, 1.0]), gna.variable([[1, 5], [5, 1]], ["bin", "bin'"])
    statistic = gna.chi2(mu, data, "pearson", covariance=matrix).named("misfit")
    plan = gna.plan(statistic, vary=mu)
    with pytest.raises(gna.EvaluationError, match="misfit.*positive definite"):
        _ = statistic.data
    with pytest.raises(gna.EvaluationError, match="positive definite"):
        plan()
    matrix.value = np.eye(2)
    assert statistic.data == pytest.approx(((np.array(data) - 1) ** 2).sum() / 2)
    assert plan() == pytest.approx(statistic.data)


def test_a_plan_notices_when_a_covariance_stops_being_positive_definite(device):
    mu = bins([9.0, 9.0])
    plan = gna.plan(gna.chi2(mu, [2, 2], "pearson", covariance=[[1, 5], [5, 1]]), vary=mu)
    assert plan() == pytest.approx(2 * 49 / 15)
    with pytest.raises(gna.EvaluationError, match="positive definite"):
        plan({mu: [1.0, 1.0]})


def test_a_covariance_that_is_not_symmetric_is_an_error(device):
    statistic = gna.chi2(bins([1.0, 1.0]), [2, 2], covariance=[[1, 0.5], [0, 1]])
    with pytest.raises(gna.EvaluationError, match="symmetric"):
        _ = statistic.data


def test_a_statistic_sums_the_shared_axes_and_passes_the_others(device):
    toys = gna.constant([COUNTS, MEANS], ["toy", "bin"])
    statistic = gna.chi2(bins(MEANS), toys, "pearson")
    assert statistic.axes == ("toy",)
    np.testing.assert_allclose(statistic.data, [1.477273, 0], atol=1e-6)
    assert gna.chi2(bins(MEANS), toys, "pearson", over=["toy", "bin"]).axes == ()


def test_axes_that_substitute_adds_to_both_sides_are_not_summed(device):
    mu, n = bins(MEANS), bins(COUNTS)
    both = {mu: [MEANS, MEANS], n: [COUNTS, MEANS]}
    both = {old: gna.constant(values, ["toy", "bin"]) for old, values in both.items()}
    scan = gna.substitute(gna.chi2(mu, n, "pearson"), both)
    np.testing.assert_allclose(scan.data, [1.477273, 0], atol=1e-6)


def test_statistics_stay_float64(device):
    with gna.precision("float32"):
        outputs = [statistic(1 * bins([1, 2]), bins([1, 2])) for statistic in ALL.values()]
        outputs.append(gna.pulls(gna.Parameter("x", 1.0, sigma=1.0)))
    assert {output.dtype.name for output in outputs} == {"float64"}


CORRELATION = np.array([[1, 0.6, -0.2], [0.6, 1, 0.1], [-0.2, 0.1, 1]])
SIGMA = np.array([0.1, 0.2, 0.05])
PRIOR = CORRELATION * np.outer(SIGMA, SIGMA)


def test_pulls_add_up_and_follow_their_centres(device):
    a, b = gna.Parameter("a", 1.0, sigma=0.5), gna.Parameter("b", [0, 0], sigma=[1, 2], axes="i")
    pulls = gna.pulls([a, b])
    assert pulls.data == 0
    a.value, b.value = 2.0, [3, 4]
    assert pulls.data == pytest.approx(4 + 9 + 4)
    a.central = 2.0
    assert pulls.data == pytest.approx(9 + 4)


def test_correlated_pulls_use_the_inverse_covariance_along_the_last_axis(device):
    x = gna.Parameter("x", np.ones((2, 3)), sigma=SIGMA, correlation=CORRELATION, axes=["j", "i"])
    shift = np.array([[0.1, -0.3, 0.02], [0, 0.2, 0.1]])
    x.value = 1 + shift
    assert gna.pulls(x).data == pytest.approx(np.trace(shift @ np.linalg.solve(PRIOR, shift.T)))


def test_a_pull_needs_a_constrained_parameter_and_takes_it_once():
    with pytest.raises(gna.WiringError, match="loose"):
        gna.pulls(gna.Parameter("loose", 1.0))
    twice = gna.Parameter("twice", 1.0, sigma=1.0)
    with pytest.raises(gna.WiringError, match="twice"):
        gna.pulls([twice, twice])


@pytest.fixture
def linear(device):
    slopes = np.random.default_rng(0).normal(0, 20, (4, 3))
    eta = gna.Parameter("eta", np.zeros(3), sigma=SIGMA, correlation=CORRELATION, axes="k")
    norm = gna.Parameter("norm", 1.0)
    mu = norm * bins(MEANS) + gna.contract(gna.constant(slopes, ["bin", "k"]), eta, over="k")
    return slopes, eta, norm, mu


def test_the_covariance_from_jacobians_is_j_c_jt(linear):
    slopes, eta, _, mu = linear
    matrix = gna.covariance(mu, eta)
    assert matrix.axes == ("bin", "bin'")
    np.testing.assert_allclose(matrix.data, slopes @ PRIOR @ slopes.T, 1e-11)


def test_the_covariance_from_jacobians_equals_profiling_pulls(linear):
    _, eta, norm, mu = linear
    profiled = gna.fit(gna.chi2(mu, COUNTS, MEANS) + gna.pulls(eta), [norm, eta])
    folded = gna.fit(gna.chi2(mu, COUNTS, MEANS, covariance=gna.covariance(mu, eta)), norm)
    assert folded.statistic == pytest.approx(profiled.statistic, abs=2e-6)
    assert folded.values["norm"] == pytest.approx(profiled.values["norm"], abs=1e-3)
    assert folded.errors["norm"] == pytest.approx(profiled.errors["norm"], rel=1e-8)


def test_the_covariance_from_jacobians_follows_until_it_is_frozen(device):
    efficiency, norm = gna.Parameter("efficiency", 1.0, sigma=0.1), gna.Parameter("norm", 1.0)
    matrix = gna.covariance(norm * efficiency * bins(MEANS), efficiency)
    norm.value = 2.0
    np.testing.assert_allclose(matrix.data, 4 * SYSTEMATIC)
    matrix.node.freeze()
    norm.value = 3.0
    np.testing.assert_allclose(matrix.data, 4 * SYSTEMATIC)


def test_the_log_determinant_moves_an_asimov_fit_off_the_true_point(device):
    rate = gna.Parameter("rate", 3.0)
    # (n - mu)^2 / mu + ln mu is least where mu^2 + mu = n^2.
    for log_det, expected in ((False, 4), (True, (65**0.5 - 1) / 2)):
        statistic = gna.chi2(rate, 4.0, "pearson", log_det=log_det)
        assert gna.fit(statistic, rate, tolerance=1e-12).values["rate"] == pytest.approx(expected)


def test_a_held_covariance_is_factorised_once():
    norm = gna.Parameter("norm", 1.0)
    prediction = norm * gna.constant(np.ones(200), "bin")
    chi2 = gna.chi2(prediction, np.zeros(200), 1.0, covariance=np.eye(200))
    chi2.evaluate()
    with gna.profile() as profile:
        norm.value = 2.0
        assert chi2.value == pytest.approx(200 * 4 / 2)
    # A solve reads the factor once. A factorisation would read the matrix and write it, too.
    assert profile.total.bytes < 2.5 * 8 * 200**2
