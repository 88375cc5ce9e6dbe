"""The sampler against posteriors that are known in closed form."""

import json
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gna
from gna import cli
from gna.sampling.convergence import Convergence


def model_of(statistic, *parameters, **options):
    return gna.Model(statistic, gna.variable(0.0), statistic, parameters, **options)


def draw(statistic, *parameters, chains=200, draws=300, warmup=150, converges=True, **options):
    model = model_of(statistic, *parameters, **options)
    samples = gna.sample(model, seed=1, chains=chains, draws=draws, warmup=warmup)
    assert samples.converged == converges
    return samples


def assert_follows(samples, name, cdf):
    """Nine deciles, each within 4.5 of the errors that the effective size claims."""
    shares = np.arange(1, 10) / 10
    found = cdf(np.quantile(samples.draws[name], shares))
    size = min(samples.ess_bulk[name], samples.ess_tail[name])
    assert size > samples.statistic.size / 12
    assert_allclose((found - shares) / np.sqrt(shares * (1 - shares) / size), 0, atol=4.5)


def counting(seen, **options):
    rate, data = gna.Parameter("rate", 2.0, **options), gna.variable(float(seen))
    return gna.poisson(rate, data), rate


def test_a_correlated_gaussian_with_scales_from_1e_minus_5_to_1e20(device):
    scales, rho = (
        np.array([1e-5, 1.0, 1e20]),
        np.array([[1, 0.99, -0.5], [0.99, 1, -0.5], [-0.5, -0.5, 1]]),
    )
    x = gna.Parameter("x", 29 * scales, bounds=(0, 1e30), axes="i")
    white = gna.constant(np.linalg.inv(np.linalg.cholesky(rho)) / scales, ["j", "i"])
    residual = gna.contract(white, x - gna.constant(30 * scales, "i"), over="i")
    samples = draw(gna.chi2(residual, 0.0, variance=1.0, over="j"), x)
    z = samples.draws["x"].reshape(-1, 3) / scales - 30
    assert_allclose(z.mean(axis=0), 0, atol=0.02)
    assert_allclose(np.cov(z.T), rho, atol=0.03)
    assert_allclose(np.corrcoef(z.T)[0, 1], 0.99, atol=1e-3)
    assert_allclose(np.array(samples.interval("x")) / scales, [[29] * 3, [31] * 3], atol=0.03)
    assert_allclose(samples.statistic.mean(), 3, atol=0.06)
    assert samples.ess_bulk["x"].min() > 25_000 and samples.evaluations < 3 * 200 * 450
    assert samples.device == device
    assert_array_equal(x.value, 29 * scales)


@pytest.mark.slow
@pytest.mark.parametrize("seen", [0, 1, 7])
def test_a_poisson_rate_has_a_gamma_posterior(device, seen):
    samples = draw(*counting(seen, bounds=(0, None)), chains=100, draws=800)
    assert_follows(samples, "rate", stats.gamma(seen + 1).cdf)
    assert samples.draws["rate"].min() >= 0 and not samples.refused
    if not seen:
        assert_allclose(samples.interval("rate", cl=0.9, shortest=True), [0, 2.303], atol=0.07)


def test_bounds_cut_a_gaussian_and_leave_a_flat_direction_uniform():
    x, flat = gna.Parameter("x", 0.0, bounds=(-1, 0.5)), gna.Parameter("flat", 3.0, bounds=(2, 7))
    samples = draw((x - 1) ** 2, x, flat)
    assert_follows(samples, "x", stats.truncnorm(-2, -0.5, loc=1).cdf)
    assert_follows(samples, "flat", stats.uniform(2, 5).cdf)


def test_a_bounded_signal_that_is_nearly_degenerate_with_its_background():
    signal = gna.Parameter("signal", 1.0, bounds=(0, None))
    background = gna.Parameter("background", 0.0, sigma=1.0)
    samples = draw(
        (100 * (signal + background + 0.5)) ** 2 + gna.pulls(background), signal, background
    )
    width = math.hypot(1, 0.01)
    assert_follows(samples, "signal", stats.truncnorm(0.5 / width, np.inf, -0.5, width).cdf)


@pytest.mark.slow
def test_a_minimum_without_curvature_and_a_banana():
    x, y = gna.Parameter("x", 0.0), gna.Parameter("y", 0.0)
    assert_follows(draw(2 * x**4, x), "x", stats.gennorm(4).cdf)
    assert_follows(draw(x**2 + (y - 0.5 * x**2) ** 2, x, y, draws=500), "x", stats.norm.cdf)


@pytest.mark.parametrize("kappa", [0.5, 8])
def test_a_phase_follows_von_mises_across_the_end_of_its_period(device, kappa):
    phase = gna.Parameter("phase", 3.0, bounds=(0, 2 * math.pi), periodic=True)
    samples = draw(-2 * kappa * gna.cos(phase - 0.1), phase)
    exact = stats.vonmises(kappa, loc=0.1)
    assert_follows(samples, "phase", lambda x: exact.cdf(x) - exact.cdf(0))
    assert samples.draws["phase"].min() >= 0 and samples.draws["phase"].max() < 2 * math.pi
    assert_allclose(samples.mean["phase"], 0.1, atol=0.06)
    assert_allclose(
        samples.std["phase"], math.sqrt(exact.expect(lambda x: (x - 0.1) ** 2)), rtol=0.02
    )
    ends = np.array(exact.interval(0.8)) % (2 * math.pi)
    for shortest in (False, True):
        assert_allclose(samples.interval("phase", cl=0.8, shortest=shortest), ends, atol=0.15)


def test_two_choices_mix_although_their_optima_are_far_apart(device):
    sign, x = gna.Parameter("sign", 1, choices=[-1, 1]), gna.Parameter("x", 45.0)
    width = 2 + sign
    samples = draw(((x - 50 * sign) / width) ** 2 + 0.5 * sign, sign, x)
    upper = 3 * math.exp(-0.25) / (3 * math.exp(-0.25) + math.exp(0.25))
    assert_allclose(samples.probabilities["sign"][1], upper, atol=0.012)
    assert_follows(
        samples,
        "x",
        lambda v: upper * stats.norm.cdf(v, 50, 3) + (1 - upper) * stats.norm.cdf(v, -50),
    )
    assert "P(sign = 1) = 0.6" in repr(samples)


def test_the_starts_let_chains_jump_between_minima():
    x = gna.Parameter("x", 20.0, bounds=(-30.5, None))
    mixture = 0.2 * gna.exp(-((x - 20) ** 2) / 2) + 0.8 * gna.exp(-2 * (x + 30) ** 2)
    samples = draw(-2 * gna.log(mixture), x, starts={"x": [-29, 19, 21]})
    left = 0.8 * 0.5 * stats.norm.sf(-1)
    assert_allclose((samples.draws["x"] < 0).mean(), left / (left + 0.2), atol=0.012)


def test_a_model_of_many_choices_alone():
    count = gna.Parameter("count", 3, choices=np.arange(200))
    samples = draw(((count - 100) / 30) ** 2, count, draws=600)
    weights = np.exp(-(((np.arange(200) - 100) / 30) ** 2) / 2)
    found = list(samples.probabilities["count"].values())
    assert_allclose(np.cumsum(found), weights.cumsum() / weights.sum(), atol=0.015)


def test_fixed_elements_stay_and_pulls_are_priors(device):
    power = gna.Parameter("power", 1.0, sigma=0.1, axes={"reactor": ["a", "b", "c"]})
    offset = gna.Parameter("offset", 0.0)
    statistic = ((power.sum() + offset - 4.5) / 0.1) ** 2 + gna.pulls(power)
    samples = draw(statistic, power, offset, fix={"power[b]": 1.2, "offset": 1.0})
    assert_allclose(samples.mean["power"], [1.1, 1.2, 1.1], atol=0.002)
    assert_allclose(
        samples.std["power"], [0.1 * (2 / 3) ** 0.5, 0, 0.1 * (2 / 3) ** 0.5], rtol=0.02
    )
    assert (samples.draws["power"][..., 1] == 1.2).all() and (samples.draws["offset"] == 1).all()
    assert samples.interval("power[b]") == (1.2, 1.2) and offset.value == 0


def test_a_point_that_is_not_finite_rejects_its_own_chain_only(device):
    samples = draw(*counting(0), draws=1200)
    assert_follows(samples, "rate", stats.expon.cdf)
    assert samples.refused > 0 and samples.divergences == 0


def test_a_point_that_the_graph_refuses_rejects_its_own_chain_only(device):
    share = gna.Parameter("share", 0.3)
    mixing = {"sin2_theta12": 0.3, "dm2_21": 7e-5, "dm2_31": 2.5e-3}
    checked = gna.oscillation(4.0, 500.0, "e", "e", sin2_theta13=share, **mixing)
    samples = draw(((share - 0.3) / 0.2) ** 2 + 1e-9 * checked, share, chains=24, draws=600)
    assert_follows(samples, "share", stats.truncnorm(-1.5, 3.5, 0.3, 0.2).cdf)
    assert samples.refused > 100


@pytest.mark.filterwarnings("ignore:The chains have not converged")
def test_the_seed_decides_the_draws_and_the_threads_do_not():
    model = model_of(*counting(3, bounds=(0, None)))
    first = gna.sample(model, seed=5, draws=20, warmup=20).draws["rate"]
    threads = gna.info()["threads"]
    gna.set_threads(threads + 1)
    try:
        assert_array_equal(gna.sample(model, seed=5, draws=20, warmup=20).draws["rate"], first)
    finally:
        gna.set_threads(threads)
    assert (gna.sample(model, seed=6, draws=20, warmup=20).draws["rate"] != first).all()


def test_an_improper_posterior_is_refused_or_flagged_by_name():
    a, b = gna.Parameter("a", 1.0), gna.Parameter("b", 1.0, bounds=(0, None))
    with pytest.raises(gna.Error, match='improper in "b"'):
        draw(a**2, a, b)
    with pytest.raises(gna.Error, match='improper in "a"'):
        draw(-3 * gna.exp(-(a**2)), a)
    with pytest.warns(RuntimeWarning, match="may be improper in a, b"):
        draw((a + b) ** 2, a, b, chains=16, draws=60, warmup=60, converges=False)


def test_a_funnel_is_reported_as_divergent():
    scale, x = gna.Parameter("scale", 0.0), gna.Parameter("x", 0.1)
    with pytest.warns(RuntimeWarning, match=r"\d+ of 3200 trajectories diverged"):
        samples = draw(
            (scale / 3) ** 2 + x**2 * gna.exp(-2 * scale),
            scale,
            x,
            chains=32,
            draws=100,
            warmup=0,
            converges=False,
        )
    assert samples.divergences and "NOT CONVERGED" in repr(samples)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chains": 0}, "number of chains must be from 1"),
        ({"draws": 3}, "number of draws must be from 8"),
        ({"warmup": 1.5}, "warm-up must be a whole number"),
        ({"seed": -1}, "seed must be from 0"),
        ({"chains": 10**5, "draws": 10**5}, "10,000,000 at most"),
        ({"device": "tpu"}, "tpu"),
        ({"progress": "yes"}, "progress must be"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(gna.Error, match=message):
        gna.sample(model_of(*counting(3)), **{"seed": 1} | options)


def test_what_cannot_be_sampled_is_refused():
    statistic, rate = counting(3)
    many = gna.Parameter("many", np.zeros(100), axes="i")
    for model, message in (
        (statistic, "Expected a gna.Model"),
        (model_of(statistic, rate, fix={"rate": 1}), "but there are 0"),
        (model_of(statistic * gna.constant([1, 2], "toy"), rate), "must be one number"),
        (model_of(gna.log(-rate), rate), "not finite"),
    ):
        with pytest.raises(gna.Error, match=message):
            gna.sample(model, seed=1)
    with pytest.raises(gna.Error, match="would take 8.08 GB"):
        gna.sample(model_of((many**2).sum(), many), seed=1, chains=1000, draws=10_000)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("chains", "draws", "memory"), [(4, 501, 0.9), (64, 40, 0.0), (2, 300, -0.5)]
)
def test_the_diagnostics_are_those_of_arviz(chains, draws, memory):
    arviz = pytest.importorskip("arviz")
    x = np.random.default_rng(3).standard_t(3, (chains, draws))
    for k in range(1, draws):
        x[:, k] += memory * x[:, k - 1]
    shifted = x + np.arange(chains)[:, None]
    for values in (x, shifted, x * (1 + np.arange(chains)[:, None]), np.round(x)):
        tails = arviz.ess(values, method="tail", prob=(0.05, 0.95))
        expected = arviz.rhat(values), arviz.ess(values, method="bulk"), tails
        assert_allclose(Convergence(chains, draws)(values), expected, rtol=1e-9)


@pytest.fixture(scope="module")
def mixed():
    odd = gna.Parameter("θ $\\frac$", 1.0, unit="$")
    chain = gna.Parameter("chain", 0.0, axes={"draw": ["near", "far"]})
    sign = gna.Parameter("sign", 1, choices=[-1, 1])
    return draw((odd - sign) ** 2 + (chain**2).sum(), odd, chain, sign, chains=16, draws=400)


@pytest.mark.parametrize("suffix", [".npz", ".h5", ".csv"])
def test_saved_draws_come_back_with_their_names(mixed, tmp_path, suffix):
    mixed.save(path := tmp_path / f"draws{suffix}")
    loaded = gna.load(path) if suffix == ".csv" else gna.load(path, "draws")
    assert loaded.axes == ("chain", "draw", "parameter")
    assert_array_equal(loaded.sel(parameter="chain[far]").data, mixed.draws["chain"][..., 1])
    assert_array_equal(loaded.sel(parameter="sign").data, mixed.draws["sign"])


@pytest.mark.filterwarnings("ignore")
def test_arviz_takes_the_draws(mixed):
    arviz = pytest.importorskip("arviz")
    data = mixed.to_arviz()
    assert_array_equal(data.posterior["chain_"].sel(draw_="far"), mixed.draws["chain"][..., 1])
    assert_array_equal(data.sample_stats["lp"], -mixed.statistic / 2)
    assert_allclose(arviz.rhat(data)["chain_"], mixed.r_hat["chain"])


@pytest.mark.filterwarnings("ignore")
def test_arviz_takes_names_with_a_slash():
    pytest.importorskip("arviz")
    ratio, other = gna.Parameter("S/B", 0.0, axes={"L/E": ["a", "b"]}), gna.Parameter("S_B", 0.0)
    found = draw((ratio**2).sum() + other**2, ratio, other, chains=16, draws=400)
    posterior = found.to_arviz().posterior
    assert_array_equal(posterior["S_B_"].sel(L_E="b"), found.draws["S/B"][..., 1])
    assert_array_equal(posterior["S_B"], found.draws["S_B"])


def test_a_result_pickles_and_plots_any_text(mixed, tmp_path):
    copy = pickle.loads(pickle.dumps(mixed))
    assert repr(copy) == repr(mixed)
    copy.plot(path := tmp_path / "corner.svg", ["θ $\\frac$", "sign"])
    assert "68.3% credible" in path.read_text()
    with pytest.raises(gna.Error, match='Did you mean "sign"'):
        copy.interval("sing")
    with pytest.raises(gna.Error, match="between 0 and 1"):
        copy.interval("sign", cl=90)


SCRIPT = """
import gna
rate, seen = gna.Parameter("rate", 2.0, bounds=(0, None)), gna.variable(8.0)
model = gna.Model(rate, seen, gna.poisson(rate, seen), [rate])
"""


def test_the_command_reports_writes_and_fails_if_unconverged(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "counting.py").write_text(SCRIPT)
    command = ["sample", "counting.py", "--seed", "2", "--json", "out.json"]
    assert cli.main([*command, "--out", "draws.npz", "--plot", "rate.png"]) == 0
    content = json.loads((tmp_path / "out.json").read_text())
    assert_allclose([content["mean"]["rate"], content["std"]["rate"]], [9, 3], atol=0.15)
    assert_allclose(gna.load("draws.npz", "draws").data.mean(), content["mean"]["rate"])
    assert (tmp_path / "rate.png").stat().st_size > 5000
    assert cli.main([*command, "--chains", "2", "--draws", "10"]) == 1
    assert "have not converged" in capsys.readouterr().err
    for wrong in (["--out", "draws.txt"], ["--plot", "a.png", "--show", "rat"], ["--draws", "0"]):
        assert cli.main([*command, *wrong]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 3, 4])
def test_no_chain_sticks_where_the_density_falls_to_zero(seed):
    samples = gna.sample(model_of(*counting(1, bounds=(0, None))), seed=seed)
    assert samples.converged and samples.evaluations < 10 * samples.statistic.size


def test_a_region_without_a_gradient_is_sampled_too():
    # Both factors vanish for x < 0, so the chain rule has no answer there. The density is flat.
    x, seen = gna.Parameter("x", 0.5, bounds=(-1, 1)), gna.variable(0.0)
    statistic = gna.sqrt(abs(x) + x) ** 4 / 4
    with pytest.raises(gna.EvaluationError, match="no derivative"):
        gna.gradient(gna.substitute(statistic, {x: x - 1}), x).evaluate()
    posterior = gna.sample(gna.Model(x, seen, statistic + (x - 0.5) ** 2, [x]), seed=1)
    grid = np.linspace(-1, 1, 20_001)
    density = np.exp(-(np.maximum(grid, 0) ** 2 + (grid - 0.5) ** 2) / 2)
    expected = density[grid < 0].sum() / density.sum()
    assert (posterior.draws["x"] < 0).mean() == pytest.approx(expected, abs=0.03)
