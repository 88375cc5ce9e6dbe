"""Random toys. Their seeds are fixed, so a test of a distribution always ends the same way."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats

import gna

MEANS = np.array([[0.0, 0.3, 9.9], [10, 47.5, 1e6]])


def philox(counter, key):
    """Philox4x32-10 on Python's integers."""
    (a, b, c, d), (low, high) = counter, key
    for _ in range(10):
        (h0, l0), (h1, l1) = divmod(0xD2511F53 * a, 2**32), divmod(0xCD9E8D57 * c, 2**32)
        a, b, c, d = h1 ^ b ^ low, l1, h0 ^ d ^ high, l0
        low, high = (low + 0x9E3779B9) % 2**32, (high + 0xBB67AE85) % 2**32
    return a, b, c, d


def uniforms(element, toy, point, word, seed):
    a, b, c, d = philox((element, toy, point, word), (seed % 2**32, seed >> 32))
    return (((a << 32 | b) >> 12) + 0.5) / 2**52, (((c << 32 | d) >> 12) + 0.5) / 2**52


def test_draws_are_the_documented_function_of_their_key(device):
    digits_of_pi = (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344), (0xA4093822, 0x299F31D0)
    assert philox(*digits_of_pi) == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)
    toy, key = 2**32 - 1, {"seed": 2**53 - 3, "point": 2**31 + 5, "stream": 2**23 - 1}
    mean = gna.constant(np.full((2, 20), 4.5), ["a", "b"])

    def expected(poisson):
        word = key["stream"] << 9 | poisson << 8
        return np.transpose([uniforms(k, toy, key["point"], word, key["seed"]) for k in range(40)])

    u, v = expected(poisson=False)
    normal = gna.gaussian_toys(mean, [toy], sigma=2.0, **key).data.ravel()
    assert_allclose(normal, 4.5 + 2 * np.sqrt(-2 * np.log(u)) * np.cos(2 * np.pi * v), 0, 1e-13)
    counts = gna.poisson_toys(mean, [toy], **key).data.ravel()
    assert_array_equal(counts, stats.poisson.ppf(expected(poisson=True)[0], 4.5))


def test_counts_follow_the_poisson_distribution_for_any_mean(device):
    means = [1e-3, 0.7, 9.999, 10, 14.3, 150.5, 3e4, 1e9, 1e15, 1e24]
    counts = gna.poisson_toys(gna.constant(means, "bin"), 200_000, seed=1).data
    assert_array_equal(counts, np.floor(counts))
    for mean, drawn in zip(means, counts.T, strict=True):
        exact = stats.poisson(mean) if mean < 1e10 else stats.norm(mean, mean**0.5)
        cuts = np.unique(np.floor(exact.ppf(stats.norm.cdf(np.linspace(-3.5, 3.5, 40)))))
        seen = np.bincount(np.searchsorted(cuts, drawn), minlength=cuts.size + 1)
        shares = np.diff([0, *exact.cdf(cuts), 1])
        assert stats.chisquare(seen, shares * drawn.size).pvalue > 1e-3, mean


def test_the_extreme_means_give_themselves(device):
    counts = gna.poisson_toys(gna.constant([0, 5e-324, 1.7e308], "bin"), 100, seed=1)
    assert_array_equal(counts.data, np.broadcast_to([0, 0, 1.7e308], (100, 3)))


def test_no_part_of_the_key_leaves_draws_correlated(device):
    mean = gna.constant([30.0, 30.0], "bin")
    keys = [{"seed": 1}, {"seed": 2}, {"seed": 1, "point": 1}, {"seed": 1, "stream": 1}]
    columns = [gna.poisson_toys(mean, 20_000, **key).data for key in keys]
    columns.append(gna.poisson_toys(mean, range(1, 20_001), seed=1).data)
    columns.append(gna.gaussian_toys(mean, 20_000, sigma=1, seed=1).data)
    assert_allclose(np.corrcoef(np.hstack(columns).T), np.eye(12), 0, 4 / 20_000**0.5)


def test_a_toy_is_the_same_however_it_is_asked_for(device):
    mean = gna.variable(MEANS, ["a", "b"])
    with gna.cpu:
        expected = gna.poisson_toys(mean, 5000, seed=7, point=2).data
    assert expected.shape == (5000, 2, 3)
    for toys in (range(5000), range(1), range(4990, 5000), [4242, 3, 3], []):
        assert_array_equal(gna.poisson_toys(mean, toys, seed=7, point=2).data, expected[toys])
    flipped = gna.poisson_toys(mean.transpose("b"), 9, seed=7, point=2, over=["a", "b"])
    assert_array_equal(flipped.data, expected[:9].swapaxes(1, 2))
    points = gna.poisson_toys(mean, 9, seed=7, point=gna.constant([0, 1, 2], "point"))
    assert_array_equal(points.sel(point=2).data, expected[:9])
    with gna.precision("float32"):
        narrow = gna.poisson_toys(mean, 9, seed=7, point=2)
    assert_array_equal(pickle.loads(pickle.dumps(narrow)).data, expected[:9])


def test_chunks_and_threads_change_no_toy():
    mean = gna.constant(np.linspace(0, 40, 300), "bin")
    numbers = gna.variable(np.arange(6000.0), "toy")
    total = gna.poisson_toys(mean, numbers, seed=3).sum("bin")
    plan, threads = gna.plan(total, numbers), gna.info()["threads"]
    try:
        gna.set_threads(1)
        expected = total.data
        gna.set_threads(3)
        assert_array_equal(plan(), expected)
    finally:
        gna.set_threads(threads)
    assert "chunks" in plan.explain()


def test_correlated_toys_are_the_cholesky_factor_times_independent_ones(device):
    a = np.random.default_rng(0).normal(size=(6, 6))
    matrix, mean = a @ a.T, gna.constant(MEANS, ["a", "b"])
    z = gna.gaussian_toys(0 * mean, 20_000, sigma=1, seed=5).data.reshape(-1, 6)
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-3
    toys = gna.gaussian_toys(mean, 20_000, covariance=matrix.reshape(2, 3, 2, 3), seed=5)
    assert_allclose((toys.data - MEANS).reshape(-1, 6), z @ np.linalg.cholesky(matrix).T, 0, 1e-9)


@pytest.mark.parametrize("bad", [-1e-9, np.nan, np.inf])
def test_a_bad_mean_or_sigma_is_named(device, bad):
    x = gna.variable([1.0, bad], {"bin": ["low", "high"]})
    for toys in (
        gna.poisson_toys(x, 3, seed=1),
        gna.gaussian_toys(gna.constant([0.0, 0.0], "bin"), 3, sigma=x, seed=1),
    ):
        for read in (toys.evaluate, gna.plan(toys, x)):
            with pytest.raises(gna.EvaluationError, match=r"finite and not negative.*bin=high"):
                read()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": -1}, "seed must be"),
        ({"seed": 2**53}, "seed must be"),
        ({"seed": None}, "seed must be"),
        ({"point": 0.5}, "point must be"),
        ({"stream": -1}, "stream must be"),
        ({"toys": -1}, "number of toys"),
        ({"toys": 1e3}, "a count, a range"),
        ({"toys": [2**32]}, "toy's number must be"),
        ({"sigma": None}, "either a sigma or a covariance"),
        ({"sigma": None, "covariance": [[1, 2], [2, 1]]}, "not positive definite at bin=1"),
    ],
)
def test_a_mistaken_call_names_the_cause(change, message):
    mean = gna.constant([1.0, 2.0], "bin")
    with pytest.raises(gna.Error, match=message):
        gna.gaussian_toys(mean, **{"toys": 3, "seed": 1, "sigma": 1.0} | change).evaluate()


SIGNAL, BACKGROUND = np.array([100.0, 400, 900, 200]), np.array([800.0, 600, 500, 400])
COUNT = 4000


def experiment(covariance=False, name="model", rate=None):
    """A signal over a background that two correlated numbers and a correlated vector change."""
    rate = gna.Parameter("rate", 1.0) if rate is None else rate
    tree = gna.Parameters(
        gna.Parameter(f"{name}.norm", 1.0, sigma=0.05),
        gna.Parameter(f"{name}.leak", 0.0, sigma=0.04),
        gna.Parameter(
            f"{name}.shape", [0.0] * 4, sigma=20, correlation=0.5 + np.eye(4) / 2, axes="bin"
        ),
    )
    norm, leak, shape = tree.values()
    tree.correlate([norm.name, leak.name], -0.6)
    mu = (
        (rate + leak) * gna.constant(SIGNAL, "bin") + norm * gna.constant(BACKGROUND, "bin") + shape
    )
    data = gna.variable(np.ones(4), "bin")
    if covariance:
        statistic = gna.chi2(mu, data, mu.data, covariance=gna.covariance(mu, tree))
        return gna.Model(mu, data, statistic, gna.Parameters(rate, tree), free=[rate], name=name)
    statistic = gna.poisson(mu, data) + gna.pulls(tree)
    return gna.Model(mu, data, statistic, gna.Parameters(rate, tree), name=name)


@pytest.mark.parametrize(
    ("covariance", "nuisances"), [(False, "centres"), (False, "parameters"), (True, "centres")]
)
def test_fitted_toys_scatter_by_the_asimov_error_and_follow_chi_square(
    device, covariance, nuisances
):
    model = experiment(covariance)
    error = model.asimov().fit().errors["rate"]
    result = model.toys(COUNT, seed=1, nuisances=nuisances).fit()
    assert result.converged.all()
    assert stats.kstest(result.values["rate"], stats.norm(1, error).cdf).pvalue > 1e-3
    assert stats.kstest(result.statistic, "chi2", (3,)).pvalue > 1e-3


def test_a_toy_that_is_regenerated_and_fitted_by_hand_agrees_with_its_batch(device):
    model = experiment() + experiment(name="other", rate=gna.Parameter("other.rate", 2.0))
    batch = model.toys(50, seed=4, point=9).fit()
    one = model.toys([37], seed=4, point=9)
    assert not np.array_equal(one.centres["model.norm"].data, one.centres["other.norm"].data)
    for name, data in one.data.items():
        model.data[name].value = data.data[0]
    for name, centre in one.centres.items():
        model.parameters[name].central = centre.data[0]
    assert model.fit().statistic == approx(batch.statistic[37], abs=1e-5)


@pytest.mark.parametrize("nuisances", ["centres", "parameters"])
def test_toys_stay_where_they_were_thrown(nuisances):
    model = experiment()
    with model.parameters.temporarily({"rate": 3.0, "model.norm": 1.2}):
        toys = model.toys(COUNT, seed=1, nuisances=nuisances, data="mean")
        asimov = model.asimov()
    norm = 1.2 if nuisances == "centres" else 1.0
    assert toys.data.data.mean(axis=0) == approx(3 * SIGNAL + norm * BACKGROUND, rel=3e-3)
    result = asimov.fit()
    assert result.statistic == approx(0, abs=1e-6)
    assert (result.values["rate"], result.values["model.norm"]) == approx((3, 1.2), rel=1e-4)


def test_drawn_parameters_have_their_correlations_and_fixed_ones_stay():
    model = experiment()
    model.fixed = {"model.shape[3]": 0.0}
    truth = model.toys(COUNT, seed=2, nuisances="parameters").truth
    assert_array_equal(truth["model.shape"].data[:, 3], 0)
    columns = [truth["model.norm"].data / 0.05, truth["model.leak"].data / 0.04]
    # Knowing an element that shares 0.5 with each takes 0.5^2 from their covariances.
    expected = np.block(
        [[1.6 * np.eye(2) - 0.6, np.zeros((2, 3))], [np.zeros((3, 2)), 0.25 + np.eye(3) / 2]]
    )
    found = np.cov([*columns, *truth["model.shape"].data.T[:3] / 20])
    assert_allclose(found, expected, 0, 4 * (2 / COUNT) ** 0.5)


def test_a_given_covariance_takes_the_place_of_the_parameters_in_it(device):
    model = experiment(covariance=True)
    nuisances = [p for p in model.parameters.values() if p.sigma is not None]
    whole = gna.covariance(model.prediction, nuisances) + np.diag(model.prediction.data)
    result = model.toys(COUNT, seed=1, data="gaussian", covariance=whole).fit()
    assert stats.kstest(result.statistic, "chi2", (3,)).pvalue > 1e-3


@pytest.mark.parametrize("nuisances", ["centres", "parameters"])
def test_constraints_of_other_shapes_are_drawn_from_their_own_densities(device, nuisances):
    a, b, data = gna.Parameter("a", 2.0), gna.Parameter("b", 50.0), gna.variable(1.0)
    pulls = gna.lognormal_pull(a, 1.5) + gna.asymmetric_pull(b, below=1, above=3)
    toys = gna.Model(a + b, data, gna.poisson(a + b, data) + pulls, [a, b]).toys(
        COUNT, seed=1, nuisances=nuisances
    )
    drawn = toys.centres if nuisances == "centres" else toys.truth
    assert stats.kstest(drawn["a"].data, "lognorm", (np.log(1.5), 0, 2)).pvalue > 1e-3

    def split_normal(x):
        return np.where(x < 0, stats.norm.cdf(x) / 2, 1 - 1.5 * stats.norm.sf(x / 3))

    distance = (drawn["b"].data - 50) * (-1 if nuisances == "centres" else 1)
    assert stats.kstest(distance, split_normal).pvalue > 1e-3


def test_a_model_that_toys_cannot_serve_says_why():
    model = experiment()
    with pytest.raises(gna.WiringError, match='Did you mean "centres"'):
        model.toys(3, seed=1, nuisances="centers")
    with pytest.raises(gna.WiringError, match='for data="gaussian"'):
        model.toys(3, seed=1, sigma=1.0)
    for data, message in ((model.data + 0, "must read that very"), (model.data.sum(), "axes")):
        with pytest.raises(gna.WiringError, match=message):
            gna.Model(model.prediction, data, model.statistic, model.parameters).toys(3, seed=1)
