"""Fits whose parameters each touch few bins, against linear algebra in SciPy."""

import pickle
import re

import numpy as np
import pytest
from exact_fits import flops
from numpy.testing import assert_allclose
from scipy import optimize, sparse

import gna


def is_sparse(result):
    return result._minimiser.is_sparse()


def least_squares(design, data):
    """The values and their errors, for rows that are divided by their sigmas."""
    normal = (design.T @ design).toarray()
    return np.linalg.solve(normal, design.T @ data), np.sqrt(np.diag(np.linalg.inv(normal)))


def differences(size, rows, seed=0, reach=None):
    """Pairs of offsets, the matrix that subtracts them, and measurements of that."""
    rng = np.random.default_rng(seed)
    first = rng.integers(0, size, rows)
    second = (first + rng.integers(0, reach or size, rows)) % size  # Some are the same.
    every = np.arange(rows)
    design = sparse.coo_array((np.ones(rows), (every, first)), (rows, size))
    design -= sparse.coo_array((np.ones(rows), (every, second)), (rows, size))
    return first, second, design, design @ rng.normal(0, 1, size) + rng.normal(0, 0.1, rows)


def difference_of(x, first, second):
    one, other = (gna.take(x, "tube", gna.constant(k * 1.0, "row")) for k in (first, second))
    return one - other


@pytest.mark.parametrize(
    ("size", "rows", "reach"),
    [(100, 4000, None), (900, 9000, 5), (1500, 30000, None), (300, 60000, None)],
    ids=["a dense matrix", "a band", "conjugate gradients", "a full matrix"],
)
@pytest.mark.parametrize("written", ["chi2", "by hand"])
def test_offsets_from_their_differences(device, size, rows, reach, written):
    first, second, design, seen = differences(size, rows, reach=reach)
    x = gna.Parameter("x", np.zeros(size), sigma=2.0, axes="tube")
    residual = (difference_of(x, first, second) - gna.constant(seen, "row")) / 0.1
    if written == "chi2":
        statistic = gna.chi2(difference_of(x, first, second), seen, 0.01)
    else:  # No square is to be seen, so this takes the Hessian.
        statistic = (residual * (residual + 0) * 1).sum()
    statistic += gna.pulls(x)
    result = gna.fit(statistic, x)
    values, errors = least_squares(
        sparse.vstack([design / 0.1, sparse.eye_array(size) / 2]), np.r_[seen / 0.1, np.zeros(size)]
    )
    assert result.converged
    assert_allclose(result.values["x"], values, atol=1e-6)
    assert_allclose(result.errors["x"], errors, rtol=1e-7)
    if device == "cpu":  # A GPU may prefer a short axis as a matrix product.
        assert flops(statistic, [x]) < 200 * rows + 10 * size**2


def test_a_reference_that_all_rows_share():
    """Dense derivatives would take 6 GB, and so would rows that are padded to the reference's."""
    size, rows = 2000, 400_000
    first, _, _, seen = differences(size, rows)
    x = gna.Parameter("x", np.zeros(size), sigma=2.0, axes="tube")
    statistic = gna.chi2(difference_of(x, first, 0 * first), seen, 1.0) + gna.pulls(x)
    result = gna.fit(statistic, x)
    every = np.arange(rows)
    design = sparse.coo_array((np.ones(rows), (every, first)), (rows, size))
    design -= sparse.coo_array((np.ones(rows), (every, 0 * first)), (rows, size))
    values, errors = least_squares(
        sparse.vstack([design, sparse.eye_array(size) / 2]), np.r_[seen, np.zeros(size)]
    )
    assert_allclose(result.values["x"], values, atol=1e-6)
    assert_allclose(result.errors["x"], errors, rtol=1e-7)


def bins_with_their_own(bins, shapes=5, bounds=(1e-10, 10)):
    rng = np.random.default_rng(1)
    background = rng.uniform(20, 200, bins)
    templates, signal = rng.normal(0, 0.02, (shapes, bins)) * background, np.linspace(0, 9, bins)
    mu = gna.Parameter("mu", 1.0)
    alpha = gna.Parameter("alpha", np.zeros(shapes), sigma=1.0, axes="k")
    gamma = gna.Parameter("gamma", np.ones(bins), sigma=0.05, axes="bin", bounds=bounds)
    shift = gna.contract(alpha, gna.constant(templates, ["k", "bin"]), over="k")
    expected = mu * gna.constant(signal, "bin") + gamma * (gna.constant(background, "bin") + shift)
    seen = rng.poisson(expected.data * rng.normal(1, 0.05, bins))

    def by_hand(x):
        """The statistic, its gradient and its Hessian."""
        m, a, g = x[0], x[1 : shapes + 1], x[shapes + 1 :]
        level = background + a @ templates
        mean = m * signal + g * level
        slopes = np.column_stack([signal, (templates * g).T, np.diag(level)])
        weights = np.r_[0, np.ones(shapes), np.full(bins, 400)]
        pulled = np.r_[0, a, g - 1]
        hessian = slopes.T * (2 * seen / mean**2) @ slopes + 2 * np.diag(weights)
        mixed = templates * 2 * (1 - seen / mean)
        hessian[1 : shapes + 1, shapes + 1 :] += mixed
        hessian[shapes + 1 :, 1 : shapes + 1] += mixed.T
        value = 2 * (mean - seen + seen * np.log(seen / mean)).sum() + weights @ pulled**2
        return value, 2 * (1 - seen / mean) @ slopes + 2 * weights * pulled, hessian

    free = [mu, alpha, gamma]
    data = gna.variable(seen, "bin")
    statistic = gna.poisson(expected, data) + gna.pulls([alpha, gamma])
    return gna.Model(expected, data, statistic, free), by_hand


def row(by_name):
    return np.concatenate([np.ravel(x) for x in by_name.values()])


def test_a_nuisance_for_each_bin(device):
    model, by_hand = bins_with_their_own(800)
    result = model.fit()
    value, gradient, hessian = by_hand(row(result.values))
    covariance = 2 * np.linalg.inv(hessian)
    assert result.converged and is_sparse(result)
    assert result.statistic == pytest.approx(value, abs=1e-7)
    assert gradient @ covariance @ gradient / 4 < 1e-6
    assert_allclose(row(result.errors), np.sqrt(np.diag(covariance)), rtol=1e-8)
    assert_allclose(result.covariance, covariance, atol=1e-10)
    assert_allclose(row(pickle.loads(pickle.dumps(result)).errors), row(result.errors))


def test_elements_that_are_fixed_or_end_on_bounds():
    model, by_hand = bins_with_their_own(200, bounds=(0.98, 1.03))
    result = model.fit(fix={"gamma[3]": 1.01, "alpha[1]": 0.5})
    bounds = [(None, None)] * 6 + [(0.98, 1.03)] * 200
    bounds[2], bounds[9] = (0.5, 0.5), (1.01, 1.01)
    theirs = optimize.minimize(
        lambda x: by_hand(x)[:2], row(result.values), jac=True, bounds=bounds, tol=1e-15
    )
    assert result.converged and is_sparse(result) and len(result.at_bound) > 20
    assert result.statistic == pytest.approx(theirs.fun, abs=1e-6)
    assert result.errors["gamma"][3] == result.errors["alpha"][1] == 0
    inner = (row(result.on_bound) == 0) & (row(result.errors) > 0)
    hessian = by_hand(row(result.values))[2][np.ix_(inner, inner)]
    # An element that rests on its bound without pressing still counts as free.
    assert_allclose(row(result.errors)[inner], np.sqrt(2 * np.diag(np.linalg.inv(hessian))), 2e-3)


def test_toys_are_fitted_like_single_problems(device):
    model, _ = bins_with_their_own(800)
    toys = model.toys(6, seed=1, nuisances="none")
    batch, table = toys.fit(), gna.fit_toys(model, 6, seed=1, nuisances="none")
    for k in (0, 5):
        model.data.value = toys.data.data[k]
        alone = model.fit()
        assert batch.values["mu"][k] == pytest.approx(alone.values["mu"], abs=1e-3)
        assert batch.errors["mu"][k] == pytest.approx(alone.errors["mu"], rel=1e-4)
        assert table.errors["mu"][k] == pytest.approx(alone.errors["mu"], rel=0.02)


def test_ten_times_the_bins_cost_ten_times_as_much():
    small, large = (bins_with_their_own(bins)[0] for bins in (300, 3000))
    assert flops(large.statistic, large.free) < 11 * flops(small.statistic, small.free)


def steps_of(x, size):
    return x.sel(t=slice(1, size)) - x.sel(t=slice(0, size - 1))


def test_a_smooth_curve_of_a_hundred_thousand_values(device):
    size, weight = 100_000, 30.0
    seen = np.sin(np.arange(size) / 50) + np.random.default_rng(2).normal(0, 1, size)
    x = gna.Parameter("x", np.zeros(size), axes="t")
    result = gna.fit(gna.chi2(x, seen, 1.0) + weight * (steps_of(x, size) ** 2).sum(), x)
    step = sparse.eye_array(size - 1, size, k=1) - sparse.eye_array(size - 1, size)
    normal = (sparse.eye_array(size) + weight * step.T @ step).tocsc()
    assert result.converged
    assert_allclose(result.values["x"], sparse.linalg.spsolve(normal, seen), atol=1e-8)
    # Far from the ends, the inverse of that Toeplitz matrix has the diagonal 1 / sqrt(1 + 4 w).
    assert_allclose(result.errors["x"][500:-500] ** 2, (1 + 4 * weight) ** -0.5, rtol=1e-9)
    assert "and 99960 more" in repr(result)
    with pytest.raises(gna.EvaluationError, match="Read its errors"):
        _ = result.covariance


def test_a_chain_of_curved_valleys():
    """The extended Rosenbrock function, whose minimum is 0 where all are 1."""
    x = gna.Parameter("x", np.tile([-1.2, 1.0], 500), axes="t")
    odd, even = x.sel(t=slice(0, None, 2)), x.sel(t=slice(1, None, 2))
    result = gna.fit((100 * (even - odd**2) ** 2).sum() + ((1 - odd) ** 2).sum(), x)
    assert result.converged and is_sparse(result)
    assert_allclose(result.values["x"], 1, atol=1e-4)


def test_large_residuals_get_their_correction():
    """Each (x + 1)^2 + (0.9 x^2 + x - 1)^2 is least at 0, where Gauss-Newton gains 10% a step."""
    x = gna.Parameter("x", np.full(400, 1.0), axes="t")
    result = gna.fit(((x + 1) ** 2).sum() + ((0.9 * x**2 + x - 1) ** 2).sum(), x)
    assert result.converged and is_sparse(result) and result.evaluations < 40
    assert_allclose(result.values["x"], 0, atol=2e-3)


def test_a_start_on_a_saddle_is_left():
    x = gna.Parameter("x", np.zeros(300), axes="t")
    wanted = np.where(np.arange(300) == 7, 4.0, -1.0)
    result = gna.fit(gna.chi2(x**2, wanted, 1.0) + 0.01 * (x**2).sum(), x)
    assert result.converged and is_sparse(result)
    assert abs(result.values["x"][7]) == pytest.approx(np.sqrt(4 - 0.005), abs=1e-3)


@pytest.mark.parametrize("size", [200, 12000])
def test_a_common_shift_leaves_the_offsets_undetermined_but_not_the_rest(size):
    first, second, design, seen = differences(size, 8 * size, reach=40)
    x, y = gna.Parameter("x", np.zeros(size), axes="tube"), gna.Parameter("y", 0.0)
    result = gna.fit(
        gna.chi2(difference_of(x, first, second), seen, 0.01) + (y - 1) ** 2 / 4, [x, y]
    )
    fitted = sparse.linalg.lsqr(design, seen, atol=1e-13, btol=1e-13)[0]
    assert result.converged
    assert_allclose(design @ result.values["x"], design @ fitted, atol=1e-5)
    with pytest.warns(RuntimeWarning, match="No errors for x"):
        assert np.isnan(result.errors["x"]).all()
    assert result.errors["y"] == pytest.approx(2)


def test_an_index_that_is_set_anew_is_followed():
    x = gna.Parameter("x", np.zeros(200), sigma=1.0, axes="tube")
    index, seen = gna.variable(np.arange(200.0), "row"), np.arange(200.0)
    statistic = gna.chi2(gna.take(x, "tube", index), seen, 1.0) + gna.pulls(x)
    assert_allclose(gna.fit(statistic, x).values["x"], seen / 2, atol=1e-6)
    index.value = seen[::-1]
    assert_allclose(gna.fit(statistic, x).values["x"], seen[::-1] / 2, atol=1e-6)


def test_a_covariance_couples_all_bins():
    size = 150
    matrix = np.eye(size) + 0.5 * np.exp(-abs(np.subtract.outer(*2 * [np.arange(size)])) / 5)
    x = gna.Parameter("x", np.zeros(size), axes="i")
    covariance = gna.constant(matrix - np.eye(size), ["i", "i'"])
    result = gna.fit(gna.chi2(x, np.ones(size), 1.0, covariance=covariance), x)
    assert_allclose(result.covariance, matrix, atol=1e-9)


PICKED = np.random.default_rng(5).integers(0, 60, 900)
WAYS = {
    "a sum over a short axis": (lambda x: (x**2).sum("b"), lambda x: (x**2).sum(1)),
    "a sum over a long axis": (lambda x: gna.sin(x).sum("a"), lambda x: np.sin(x).sum(0)),
    "a normalisation": (lambda x: x / x.sum("b"), lambda x: x / x.sum(1, keepdims=True)),
    "all normalised": (lambda x: 500 * x / x.sum(), lambda x: 500 * x / x.sum()),
    "a running sum": (lambda x: gna.cumulative_sum(x, "b"), lambda x: x.cumsum(1)),
    "a product of columns": (lambda x: x.sel(b=0) * x.sel(b=2), lambda x: x[:, 0] * x[:, 2]),
    "a choice": (lambda x: gna.where(x > 9, 0, gna.log(x)), np.log),
    "end to end": (
        lambda x: gna.concatenate([x**2, x.sel(a=slice(3, 9)), x], "a"),
        lambda x: np.r_[x**2, x[3:9], x],
    ),
    "an outer product": (
        lambda x: x * x.rename({"b": "c"}),
        lambda x: x[:, :, None] * x[:, None, :],
    ),
    "a gather of a function": (
        lambda x: gna.take(gna.exp(x), "a", gna.constant(PICKED * 1.0, "a")) ** 2 / 9,
        lambda x: np.exp(x)[PICKED] ** 2 / 9,
    ),
    "a gather of a slice": (
        lambda x: gna.take(x.sel(a=slice(0, 50)), "a", gna.constant(PICKED % 50.0, "a")) ** 2,
        lambda x: x[PICKED % 50] ** 2,
    ),
    "a tail": (lambda x: gna.log(gna.exp(x) + 1), lambda x: np.log(np.exp(x) + 1)),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("loss", ["squares", "robust"])
def test_errors_follow_the_hessian_through(way, loss):
    wired, plain = WAYS[way]
    rng = np.random.default_rng(3)
    start = rng.uniform(1, 2, (60, 3))
    seen = plain(start) + rng.normal(0, 0.05, plain(start).shape)
    x = gna.Parameter("x", start, sigma=0.3, axes=["a", "b"])
    mean = wired(x)
    mean = mean.transpose(*sorted(mean.axes))
    z = (mean - gna.constant(seen, mean.axes)) / 0.1
    statistic = (z**2 if loss == "squares" else 2 * gna.sqrt(1 + z**2)).sum() + gna.pulls(x)
    result = gna.fit(statistic, x)

    def by_hand(point):
        z = (plain(point.reshape(60, 3)) - seen) / 0.1
        pulls = ((point - start.ravel()) ** 2).sum() / 0.09
        return (z**2 if loss == "squares" else 2 * np.sqrt(1 + z**2)).sum() + pulls

    best, covariance = result.values["x"].ravel(), result.covariance
    assert result.converged
    assert_allclose(result.errors["x"].ravel() ** 2, np.diag(covariance), rtol=1e-8)
    # Along C u, a chi-square rises by u C u, and to both sides alike.
    for u in rng.normal(0, 1, (4, 180)):
        u *= 1e-3 / np.sqrt(u @ covariance @ u)
        up, down = (by_hand(best + side * covariance @ u) - by_hand(best) for side in (1, -1))
        assert (up + down) / 2 == pytest.approx(1e-6, rel=1e-4)
        assert abs(up - down) < 5e-6


def test_too_many_elements_that_are_all_coupled_are_refused():
    x = gna.Parameter("x", np.ones(20_000), axes="t")
    with pytest.raises(gna.WiringError, match=re.escape("at most 10000 parameter elements")):
        gna.fit(gna.chi2(gna.cumulative_sum(x, "t"), np.ones(20_000), 1.0), x)


def test_a_plan_counts_a_long_index_without_its_matrix():
    """Each x enters 1 + (how often it is picked) times. That matrix would take 320 GB."""
    size = 200_000
    picked = np.random.default_rng(4).integers(0, size, size)
    x = gna.Parameter("x", np.zeros(size), axes="tube")
    total = gna.take(x + 1, "tube", gna.constant(picked * 1.0, "row")).sum() + x.sum()
    assert gna.plan(total, vary=x)({x: np.ones(size)}) == 3 * size
    assert_allclose(gna.gradient(total, x).data, 1 + np.bincount(picked, minlength=size))
