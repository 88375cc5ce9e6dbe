"""Counts with a systematic covariance, and matrices as they are published."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import optimize
from scipy.special import xlogy

import gna

SQUARE = ["bin", "bin'"]


def deviance(mean, seen):
    return 2 * np.sum(mean - seen + xlogy(seen, seen / mean))


def profiled_by_scipy(mean, seen, factor):
    """Over the nuisances z of the shift `factor @ z`, with no mean under 0."""

    def cost(z):
        return deviance(np.maximum(mean + factor @ z, 1e-300), seen) + z @ z

    positive = optimize.LinearConstraint(factor, 1e-12 - mean, np.inf)
    start = np.zeros(factor.shape[1])
    return optimize.minimize(cost, start, method="SLSQP", constraints=positive, tol=1e-13).fun


def spectrum(size, scale):
    x = np.linspace(-1, 1, size)
    return x, scale * np.exp(-x)


@pytest.mark.parametrize(("size", "events"), [(12, 0.7), (30, 50), (300, 1e5)])
def test_the_default_is_the_poisson_likelihood_with_its_nuisances_profiled(device, size, events):
    x, shape = spectrum(size, events)
    factor = 0.1 * shape[:, None] * np.stack([x**0, x, x**2], 1)
    seen = np.random.default_rng(size).poisson(shape * (1.1 + 0.05 * x)).astype(float)
    scale = gna.Parameter("scale", 1.0)
    statistic = gna.chi2(scale * gna.constant(shape, "bin"), seen, covariance=factor @ factor.T)
    nuisances = gna.Parameter("z", np.zeros(3), sigma=1.0, axes="k")
    shift = gna.contract(gna.constant(factor, ["bin", "k"]), nuisances, over="k")
    pulled = gna.poisson(scale * gna.constant(shape, "bin") + shift, seen) + gna.pulls(nuisances)

    plan = gna.plan(statistic, vary=scale)
    for value in (1.0, 0.6, 2.0):
        scale.value = value
        expected = gna.fit(pulled, nuisances, tolerance=1e-10).statistic
        assert [statistic.value, plan()] == approx([expected] * 2, rel=1e-8)
        if events < 100:
            assert expected == approx(profiled_by_scipy(value * shape, seen, factor), rel=1e-6)
    folded, whole = gna.fit(statistic, scale), gna.fit(pulled, [scale, nuisances])
    assert folded.values["scale"] == approx(whole.values["scale"], abs=5e-4)
    assert folded.errors["scale"] == approx(whole.errors["scale"], rel=1e-3)


def test_a_shift_does_not_take_empty_bins_under_zero(device):
    mean, factor = np.array([1.0, 2, 3, 4]), np.array([[2.0], [1], [1], [1]])
    seen = np.array([0.0, 0, 1, 0])
    statistic = gna.chi2(gna.constant(mean, "bin"), seen, covariance=factor @ factor.T)
    # The first bin stops it at half a sigma. Its spring gives way by about 1e-5.
    assert statistic.value == approx(
        deviance(np.array([1e-99, 1.5, 2.5, 3.5]), seen) + 0.25, abs=1e-3
    )


@pytest.mark.parametrize("events", [1e2, 1e4, 1e6])
def test_a_bin_of_many_events_is_emptied_at_the_price_of_its_nuisance(device, events):
    # Two sigma of the first mode empty the first bin, and the others then match their counts.
    mean = events * np.linspace(1, 2, 12)
    modes = np.column_stack([np.r_[0.5, np.full(11, 0.1)], np.r_[0, np.linspace(-0.3, 0.3, 11)]])
    factor = modes * mean[:, None]
    seen = np.r_[0, (mean - 2 * factor[:, 0])[1:]]
    statistic = gna.chi2(gna.constant(mean, "bin"), seen, covariance=factor @ factor.T)
    assert statistic.value == approx(4, abs=1e-3)


@pytest.mark.parametrize(("events", "size", "count"), [(30, 0.2, 10), (300, 0.15, 10), (5, 0.5, 5)])
def test_large_systematics_that_empty_bins_leave_the_statistic_finite(device, events, size, count):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 30)
    mean = events * np.exp(1 - 2 * x)
    modes = size * np.cos(np.pi * np.outer(np.arange(count), x)) * mean
    seen = rng.poisson(np.maximum(mean + rng.normal(size=(100, count)) @ modes, 0)).astype(float)
    data = gna.constant(seen, ["toy", "bin"])
    values = gna.chi2(gna.constant(mean, "bin"), data, covariance=modes.T @ modes).data
    assert np.all((values >= 0) & (values <= [deviance(mean, row) for row in seen]))


def test_a_systematic_explains_counts_where_none_are_predicted(device):
    statistic = gna.chi2(gna.constant([0.0, 0], "bin"), [3, 3], covariance=np.ones((2, 2)))
    # 4 (x - 3 ln x) + x^2 is least where x^2 + 2 x = 6.
    x = 7**0.5 - 1
    assert statistic.value == approx(deviance(np.full(2, x), np.full(2, 3)) + x**2)


def test_huge_counts_keep_their_errors(device):
    model = loose_model(40, 1e10, "norm and shapes", False)
    model.parameters.assign({"norm": 1, "slope": 0})
    fits, error = gna.fit_toys(model, 300, seed=1), model.fit().errors["norm"]
    assert (fits.failed, error) == (0, approx(0.04, rel=1e-3))


def test_a_variance_that_is_not_shared_joins_the_counts(device):
    mean, seen, own = np.array([1.0, 20, 3]), np.array([0.0, 31, 5]), np.array([2.0, 30, 0.5])
    statistic = gna.chi2(gna.constant(mean, "bin"), seen, covariance=np.diag(own))
    # The hundredth of it that is profiled changes the third order only.
    assert statistic.value == approx(deviance(mean + own, seen + own), rel=1e-3)


@pytest.mark.parametrize("size", [6, 300])
def test_a_batch_is_its_entries_one_by_one(device, size):
    x, shape = spectrum(size, 5)
    matrix = 0.04 * np.exp(-abs(x[:, None] - x)) * np.outer(shape, shape)
    toys = np.random.default_rng(1).poisson(shape, (40, size)).astype(float)
    mean, data = gna.variable(shape, "bin"), gna.variable(shape, "bin")
    statistic = gna.chi2(mean, data, covariance=matrix)
    batch = gna.substitute(statistic, {data: gna.constant(toys, ["toy", "bin"])}).data
    for k in (0, 17, 39):
        data.value = toys[k]
        assert batch[k] == approx(statistic.value, rel=1e-9)


KINDS = {
    "norm": lambda x: np.ones((x.size, x.size)),
    "norm and shapes": lambda x: 1 + np.outer(x, x) + np.outer(x * x, x * x),
    "bin by bin": lambda x: np.eye(x.size),
    "norm and bin by bin": lambda x: 1 + np.eye(x.size),
}


def loose_model(size, events, kind, follows):
    x, shape = spectrum(size, events)
    norm, slope = gna.Parameter("norm", 3.0), gna.Parameter("slope", 0.4)
    mean = norm * gna.constant(shape, "bin") * gna.exp(slope * gna.constant(x, "bin"))
    scale = mean if follows else gna.constant(shape, "bin")
    matrix = gna.constant(0.04**2 * KINDS[kind](x), SQUARE) * scale * scale.rename({"bin": "bin'"})
    data = gna.variable(shape, "bin")
    return gna.Model(mean, data, gna.chi2(mean, data, covariance=matrix), [norm, slope])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("size", "events", "follows"),
    [
        pytest.param(200, 2, False, marks=pytest.mark.slow),
        (100, 400, False),
        pytest.param(30, 400, True, marks=pytest.mark.slow),
    ],
)
def test_the_default_has_no_bias(device, kind, size, events, follows):
    model = loose_model(size, events, kind, follows)
    assert model.fit().values == approx({"norm": 1, "slope": 0}, abs=1e-4)
    model.parameters.assign({"norm": 1, "slope": 0})
    fits = gna.fit_toys(model, 4000, seed=2)
    assert fits.failed == 0
    assert list(fits.pull_mean.values()) == approx([0, 0], abs=0.1)
    assert list(fits.pull_width.values()) == approx([1, 1], abs=0.05)


@pytest.mark.parametrize("follows", [False, True])
def test_the_default_has_exact_derivatives(device, follows):
    model = loose_model(8, 3, "norm and bin by bin", follows)
    model.data.value = [9, 3, 6, 0, 4, 1, 0, 2]
    slopes = gna.gradient(model.statistic, model.free)
    found = np.column_stack([slopes.data, gna.jacobian(slopes, model.free).data])
    for row, p in zip(found, model.free, strict=True):
        ends = []
        for step in (1e-5, -1e-5):
            with model.parameters.temporarily({p.name: p.value + step}):
                ends.append(np.append(model.statistic.value, slopes.data))
        assert row == approx((ends[0] - ends[1]) / 2e-5, rel=1e-5)


def with_nuisances(events=1e4, background=0.0, count=20, **options):
    """Factors on the signal: 5% on its norm, and 3% on each of `count` cosines."""
    x = (np.arange(40) + 0.5) / 40
    norm, slope = gna.Parameter("norm", 1.0), gna.Parameter("slope", 0.0)
    z = gna.Parameter("z", np.zeros(count + 1), sigma=1.0, axes="k")
    modes = np.cos(np.pi * np.outer(x, np.arange(count + 1))) * np.r_[0.05, [0.03] * count]
    factor = 1 + gna.contract(gna.constant(modes, ["bin", "k"]), z, over="k")
    shape = gna.exp((slope - 1) * gna.constant(x - 0.5, "bin"))
    mean = events * (norm * shape * factor + background)
    data, matrix = gna.variable(mean.data, "bin"), gna.covariance(mean, z)
    statistic = gna.chi2(mean, data, covariance=matrix, **options)
    return gna.Model(mean, data, statistic, [norm, slope, z], free=[norm, slope]), matrix


@pytest.mark.parametrize("events", [1e4, 1e7])
@pytest.mark.slow
def test_a_covariance_of_factors_follows_without_bias(events):
    model, _ = with_nuisances(events)
    found = model.fit(start={"norm": 3, "slope": 0.4}).values
    assert found == approx({"norm": 1, "slope": 0}, abs=1e-4)
    fits = gna.fit_toys(model, 2000, seed=2)
    assert fits.failed == 0
    assert list(fits.pull_mean.values()) == approx([0, 0], abs=0.1)
    assert fits.pull_width["norm"] == approx(1, abs=0.05)
    assert fits.statistic.mean() == approx(40 - 2, abs=0.7)


@pytest.mark.parametrize("size", [1, 3])
def test_a_fractional_norm_keeps_its_gaussian_constraint(device, size):
    norm, shape, seen = gna.Parameter("norm", 1.0), np.full(size, 300.0), np.full(size, 150.0)
    mean = norm * gna.constant(shape, "bin")
    statistic = gna.chi2(mean, seen, covariance=0.04 * mean * mean.rename({"bin": "bin'"}))
    held = gna.chi2(mean, seen, covariance=0.04 * np.outer(shape, shape))
    # Scaled to the data, the matrix would give four times as much.
    assert statistic.value == approx(held.value, rel=0.01)


FITS = {
    "fit": lambda model: gna.fit(model.statistic, model.free),
    "from afar": lambda model: model.fit(start={"norm": 0.01}),
    "toys": lambda model: model.toys(5, seed=1).fit(),
    "fit_toys": lambda model: gna.fit_toys(model, 5, seed=1),
    "scan": lambda model: gna.scan(model, {"norm": [0.9, 1.1]}),
    "pickled": lambda model: pickle.loads(pickle.dumps(model)).fit(),
    "starts": lambda model: model.fit(start={"norm": gna.constant([0.9, 1.1], "start")}),
    "substituted": lambda model: gna.fit(
        gna.substitute(model.statistic, {model.free[1]: gna.constant([0, 1e-3], "point")}),
        model.free[0],
    ),
}


@pytest.mark.parametrize("fit", FITS)
def test_a_fit_that_would_be_biased_is_refused(fit):
    model, _ = with_nuisances(background=2.0)
    for _ in range(2):
        with pytest.raises(gna.WiringError, match=r'"norm" about .* too high.*freeze.*"profiled"'):
            FITS[fit](model)


def test_the_refusal_gives_the_bias_that_toys_have():
    with pytest.raises(gna.WiringError) as refusal:
        with_nuisances(background=2.0)[0].fit()
    said = float(str(refusal.value).split("about ")[1].split()[0])
    fits = gna.fit_toys(with_nuisances(background=2.0, variance="profiled")[0], 2000, seed=2)
    assert said == approx((fits.mean["norm"] - 1) / fits.std["norm"], abs=0.1)


def test_a_small_bias_and_the_remedies_are_fitted():
    assert with_nuisances(background=2.0, count=1)[0].fit().converged
    assert with_nuisances(background=2.0, log_det=True)[0].fit().converged
    model, matrix = with_nuisances(background=2.0)
    matrix.node.freeze()
    assert model.fit().converged
    matrix.node.unfreeze()
    with pytest.raises(gna.WiringError, match="too high"):
        model.fit()


@pytest.mark.parametrize("pickled", [False, True])
@pytest.mark.parametrize("written", [False, True])
def test_a_matrix_can_be_frozen_and_unfrozen_after_it_is_wired(device, written, pickled):
    model, matrix = with_nuisances(count=4)
    mean, statistic, norm = model.prediction, model.statistic, model.free[0]
    if written:
        fractions = gna.constant(matrix.data / np.outer(mean.data, mean.data), SQUARE)
        matrix = fractions * mean * mean.rename({"bin": "bin'"})
        statistic = gna.chi2(mean, model.data, covariance=matrix)
    model.data.value = np.random.default_rng(1).poisson(mean.data * np.linspace(1.1, 1.3, 40))
    held = gna.chi2(mean, model.data, covariance=matrix.data)
    following, plan = gna.fit(statistic, norm).statistic, gna.plan(statistic, vary=norm)
    assert following != approx(gna.fit(held, norm).statistic, rel=0.01)

    matrix.node.freeze()
    if pickled:
        statistic, held, matrix, norm = pickle.loads(pickle.dumps((statistic, held, matrix, norm)))
        plan = gna.plan(statistic, vary=norm)
    norm.value = 1.4
    assert [statistic.value, plan()] == approx([held.value] * 2, rel=1e-8)
    assert gna.fit(statistic, norm).statistic == approx(gna.fit(held, norm).statistic, abs=1e-5)
    matrix.node.unfreeze()
    assert gna.fit(statistic, norm).statistic == approx(following, abs=1e-5)


def test_a_copy_at_other_values_is_the_statistic_there_whatever_is_frozen_later():
    model, matrix = with_nuisances(count=4)
    model.data.value = model.data.data * np.linspace(1.1, 1.3, 40)
    norm, points = model.free[0], gna.variable([1.0, 1.0], "point")
    copy = gna.substitute(model.statistic, {norm: points})
    norm.value = 1.4
    expected = model.statistic.value
    matrix.node.freeze()
    points.value = [1.0, 1.4]
    assert copy.data[1] == approx(expected, rel=1e-9)


def test_a_freeze_that_would_miss_the_mended_copy_is_refused():
    x, shape = spectrum(12, 300)
    mean = gna.Parameter("norm", 1.0) * gna.constant(shape, "bin")
    fractions = gna.constant(printed(0.05**2 * (1 + np.outer(x, x)), "%.4g"), SQUARE)
    matrix = fractions * mean * mean.rename({"bin": "bin'"})
    statistic = gna.chi2(mean, shape, covariance=matrix)
    with pytest.raises(gna.WiringError, match="snapshot"):
        matrix.node.freeze()
    held = gna.chi2(mean, shape, covariance=gna.snapshot(matrix))
    assert [statistic.value, held.value] == approx([0, 0], abs=1e-9)


def test_with_the_log_determinant_the_default_is_the_gaussian_likelihood():
    mean, matrix = gna.constant([4.0, 9], "bin"), np.ones((2, 2))
    total, r = np.diag([4, 9]) + matrix, np.array([2, -3])
    expected = r @ np.linalg.solve(total, r) + np.log(np.linalg.det(total))
    assert gna.chi2(mean, [6, 6], covariance=matrix, log_det=True).value == approx(expected)
    with pytest.raises(gna.WiringError, match="log_det"):
        gna.chi2(mean, [6, 6], "profiled", covariance=matrix, log_det=True)


def test_the_default_refuses_a_matrix_that_is_no_covariance(device):
    with pytest.raises(gna.EvaluationError, match="positive definite"):
        gna.chi2(gna.constant([9.0, 9], "bin"), [2, 2], covariance=[[1, 5], [5, 1]]).evaluate()


def printed(values, form):
    return np.vectorize(lambda x: float(form % x))(values)


PUBLISHED = {
    "four digits": lambda matrix: printed(matrix, "%.4g"),
    "fixed decimals": lambda matrix: (
        printed(matrix / matrix.max(), "%.5f") * 10 ** np.round(np.log10(matrix.max()))
    ),
    "rescaled": lambda matrix: printed(matrix / 1.234567, "%.4g") * 1.234567,
    "float32": lambda matrix: matrix.astype(np.float32).astype(float),
}


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("events", [100, 1e7])
@pytest.mark.parametrize("form", PUBLISHED)
def test_a_rounded_matrix_of_low_rank_is_fitted_and_thrown(device, form, events, given):
    x, shape = spectrum(25, events)
    exact = 0.05**2 * (1 + np.outer(x, x)) * np.outer(shape, shape)
    matrix = PUBLISHED[form](exact)
    exact *= matrix.max() / exact.max()
    assert np.linalg.eigvalsh(matrix)[0] < 0
    norm, data = gna.Parameter("norm", 1.0), gna.variable(shape, "bin")
    mean = norm * gna.constant(shape, "bin")
    statistic = gna.chi2(mean, data, shape if given else None, covariance=matrix)
    model = gna.Model(mean, data, statistic, [norm])
    fits = gna.fit_toys(model, 2000, seed=1)
    assert fits.failed == 0
    assert fits.statistic.mean() == approx(24, abs=0.7)
    if events < 1e3:  # beyond that, the rounding itself measures the norm
        error = (shape @ np.linalg.solve(np.diag(shape) + exact, shape)) ** -0.5
        assert fits.std["norm"] == approx(error, rel=0.06)
    thrown = gna.gaussian_toys(gna.constant(shape, "bin"), 4000, covariance=matrix, seed=1)
    assert thrown.data.var(0) == approx(exact.diagonal(), rel=0.1)


@pytest.mark.parametrize("source", [gna.constant, gna.variable])
def test_a_rounded_matrix_may_follow_the_prediction(device, source):
    x, shape = spectrum(12, 300)
    norm, data = gna.Parameter("norm", 1.0), gna.variable(shape, "bin")
    mean = norm * gna.constant(shape, "bin")
    fractions = source(printed(0.05**2 * (1 + np.outer(x, x)), "%.4g"), SQUARE)
    matrix = fractions * mean * mean.rename({"bin": "bin'"})
    fits = gna.fit_toys(
        gna.Model(mean, data, gna.chi2(mean, data, covariance=matrix), [norm]), 500, seed=1
    )
    assert (fits.failed, fits.pull_width["norm"]) == (0, approx(1, abs=0.1))


@pytest.mark.parametrize(
    ("source", "form"),
    [(gna.variable, "%r"), (gna.constant, "%r"), (gna.constant, "%.4g"), (gna.constant, "%.8f")],
)
def test_a_singular_total_is_always_refused(device, source, form):
    random = np.random.default_rng(0)
    for size in (3, 5, 20) * 8:
        p = random.dirichlet(np.full(size, 5.0))
        p[-1] *= random.choice([1, 1e-7] if form == "%r" else [1])
        p /= p.sum()
        matrix = (np.diag(p) - np.outer(p, p)) / 1000
        matrix = matrix if form == "%r" else printed(matrix, form)
        mean = gna.variable(p, "bin")
        statistic = gna.chi2(mean, p + 0.01, 0.0, covariance=source(matrix, SQUARE))
        for evaluate in (statistic.evaluate, lambda x=statistic, v=mean: gna.plan(x, vary=v)()):
            with pytest.raises(gna.EvaluationError, match="positive definite"):
                evaluate()


@pytest.mark.parametrize("ridge", [1e-3, 1e-6, 1e-9])
def test_a_total_that_is_only_ill_conditioned_is_not(device, ridge):
    mean = gna.constant(np.zeros(4), "bin")
    statistic = gna.chi2(mean, [1, -1, 0, 0], 0.0, covariance=1 + ridge * np.eye(4))
    assert statistic.value == approx(2 / ridge, rel=1e-5)


@pytest.mark.parametrize("statistic", [gna.chi2, gna.barlow_beeston])
def test_a_matrix_is_not_a_batch_of_variances(statistic):
    with pytest.raises(gna.WiringError, match="covariance="):
        statistic(gna.constant([1.0, 2], "bin"), [1, 2], gna.constant(np.eye(2) + 1, SQUARE))
