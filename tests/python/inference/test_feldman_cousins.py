import pickle
from dataclasses import replace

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
from scipy import stats

import gna
from gna.inference.limits.tally import binomial_bound
from gna.inference.toy_studies.throw_and_fit import ToyFitter

# Feldman and Cousins, physics/9711021, tables IV and X. They raise the 0.95 to 1.08 by hand.
SEEN = (0, 1, 2, 3, 6, 10)
POISSON = {
    0: [(0, 2.44), (0.11, 4.36), (0.53, 5.91), (1.10, 7.42), (2.21, 11.47), (5.50, 16.50)],
    3: [(0, 0.95), (0, 1.88), (0, 3.04), (0, 4.42), (0.15, 8.47), (2.63, 13.50)],
}
GAUSSIAN = {
    -2: (0, 0.40), -1: (0, 0.81), 0: (0, 1.64), 1: (0, 2.64),
    1.5: (0.22, 3.14), 2: (0.58, 3.64), 3: (1.37, 4.64),
}  # fmt: skip


def exact_poisson_p(signal, seen, background):
    n = np.arange(80)[:, None, None]
    mean, best = signal[:, None] + background, np.maximum(n, max(background, 1e-300))
    rise = deviance(np.maximum(mean, 1e-300), n) - deviance(best, n)
    return np.sum(stats.poisson.pmf(n[..., 0], mean.T) * (rise >= rise[seen] - 1e-9), 0)


def around(ends, offsets):
    return np.unique([x for end in ends for x in end + np.array(offsets) if x >= 0])


@pytest.mark.slow
@pytest.mark.parametrize("background", POISSON)
@pytest.mark.parametrize("seen", SEEN)
def test_the_poisson_table(device, background, seen):
    lower, upper = POISSON[background][SEEN.index(seen)]
    grid = around([lower, upper], [-0.3, -0.01, 0, 0.01, 0.3])
    found = gna.feldman_cousins(counting(seen, background), {"signal": grid}, toys=51200, seed=1)
    exact = np.minimum(exact_poisson_p(grid, seen, background), 1)
    error = np.sqrt(exact * (1 - exact) / np.maximum(found.toys, 1))
    assert np.all(abs(found.p - exact) <= 4 * error + 1e-9)
    assert found.failed == 0
    # The exact p-values give the table, and the toys' decisions differ only within their errors.
    assert grid[exact > 0.1][[0, -1]] == approx((lower, upper), abs=0.0101)
    assert np.all((found.accepted() == (exact > 0.1)) | (abs(exact - 0.1) < 4 * error))


@pytest.mark.slow
@pytest.mark.parametrize("seen", GAUSSIAN)
def test_the_gaussian_table(device, seen):
    grid = {"mu": around(GAUSSIAN[seen], [-0.2, -0.07, 0, 0.07, 0.2])}
    found = gna.feldman_cousins(gaussian(seen), grid, toys=102400, seed=2)
    # The toys give an end to 0.005.
    assert tuple(*found.intervals()) == approx(GAUSSIAN[seen], abs=0.01 + 0.015)


@pytest.mark.parametrize(
    ("seen", "background"),
    [
        pytest.param(n, b, marks=[] if (n, b) in ((1, 0), (0, 3)) else pytest.mark.slow)
        for b in POISSON
        for n in SEEN
    ],
)
def test_a_coarse_grid_gives_the_ends_of_the_poisson_table(device, seen, background):
    grid = {"signal": np.arange(0, 18.1, 0.5)}
    found = gna.feldman_cousins(counting(seen, background), grid, toys=200_000, seed=1)
    (interval,) = found.intervals()
    assert tuple(interval) == approx(POISSON[background][SEEN.index(seen)], abs=0.05)
    assert 0 < interval.upper_error < 0.05
    assert np.median(found.toys) < 1000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "end"), [(lambda: counting(6, 3), 8.47), (lambda: gaussian(3), 4.645)]
)
def test_an_end_scatters_within_its_error(model, end):
    model = model()
    grid = {model.free[0].name: np.arange(0, 12.1, 0.5)}
    found = [gna.feldman_cousins(model, grid, seed=seed).intervals()[-1] for seed in range(30)]
    pulls = np.array([(x.upper - end) / x.upper_error for x in found])
    assert abs(pulls.mean()) < 0.8
    assert 0.3 < pulls.std() < 1.3


def test_ends_are_refined_around_a_period_and_for_each_choice(device, tmp_path):
    x = gna.Parameter("x", 3.0, bounds=(-np.pi, np.pi), periodic=True)
    sign = gna.Parameter("sign", 1, choices=[-1, 1])
    mean = gna.stack([5 * gna.cos(x), 5 * gna.sin(x), 9 * sign], gna.Axis("bin", 3))
    model = measured(mean, [5 * np.cos(3), 5 * np.sin(3), 9], [x, sign], "bin")
    grid = {"x": np.linspace(-np.pi, np.pi, 16, endpoint=False), "sign": [-1, 1]}
    found = gna.feldman_cousins(model, grid, toys=4000)
    (interval,), none = found.intervals()[1], found.intervals()[-1]
    half = 2 * np.arcsin(1.645 / 10)
    assert (*interval, none) == (
        approx(3 - half, abs=0.02),
        approx(3 + half - 2 * np.pi, abs=0.02),
        [],
    )
    found.plot(tmp_path / "ends.svg")
    assert "Critical value" in (tmp_path / "ends.svg").read_text()


def test_separate_valleys_stay_separate():
    x = gna.Parameter("x", 1.0)
    model = measured(x**2, 2.0, [x], starts={"x": [-1, 1]})
    left, right = gna.feldman_cousins(model, {"x": np.linspace(-3, 3, 13)}, toys=8000).intervals()
    assert (-left.upper, -left.lower) == approx(tuple(right), abs=0.07)


def test_merged_shards_are_refined_by_running_again(tmp_path):
    def run(**options):
        return gna.feldman_cousins(counting(2, 1), {"signal": range(8)}, toys=1000, **options)

    files = [tmp_path / f"{i}.h5" for i in range(2)]
    for i, file in enumerate(files):
        run(shard=(i, 2), out=file)
    merged, (whole,) = gna.merge(files, out=tmp_path / "all.h5"), run().intervals()
    assert "not refined" in repr(merged)
    assert merged.intervals()[0].upper_error > whole.upper_error
    assert run(out=tmp_path / "all.h5").intervals() == [whole]
    assert gna.load_run(tmp_path / "all.h5").intervals() == [whole]


def test_the_gaussian_critical_values(device):
    options = {"toys": 100_000, "risk": 0}
    found = gna.feldman_cousins(gaussian(1), {"mu": [0, 0.5, 1, 2]}, **options)
    # The toys give a quantile to 0.015.
    assert found.critical() == approx([1.642, 1.898, 2.463, 2.706], abs=0.05)
    assert found.toys.tolist() == [100_000] * 4
    assert found.fits == approx(800_000, abs=100)
    assert found.p_error == approx(np.sqrt(found.p * (1 - found.p) / 100_000))


def test_the_interval_covers_at_and_near_a_bound(device):
    mu = np.array([0, 0.3, 1.5])
    found = gna.feldman_cousins(gaussian(1), {"mu": mu}, toys=20000, risk=0)
    x = mu + np.random.default_rng(1).normal(size=(20000, 3))
    covered = (x - mu) ** 2 - np.minimum(x, 0) ** 2 <= found.critical()
    assert covered.mean(0) == approx(0.9, abs=0.009)  # three errors of both samples together
    assert np.mean((x - mu) ** 2 - np.minimum(x, 0) ** 2 <= 2.706, 0)[0] > 0.94


@pytest.mark.slow
def test_the_interval_covers_at_maximal_cp_violation(device):
    truths = [-np.pi / 2, np.pi / 2]
    grid = {"delta_cp": truths, "ordering": [-1, 1]}
    found = gna.feldman_cousins(appearance(), grid, toys=5000, risk=0, seed=3)
    assert found.failed == 0
    delta = np.linspace(-np.pi, np.pi, 241)[:, None]
    means = np.concatenate([appearance_mean(delta, ordering) for ordering in (-1, 1)])
    random = np.random.default_rng(2)
    for (i, j), critical in np.ndenumerate(found.critical()):
        true = appearance_mean(truths[i], grid["ordering"][j])
        n = random.poisson(true, (5000, 4))
        rise = 2 * (true.sum() - n @ np.log(true) - (means.sum(1) - n @ np.log(means).T).min(1))
        assert np.mean(rise <= critical) == approx(0.9, abs=0.018)  # three errors


def test_toys_are_thrown_at_the_profiled_nuisances_and_can_be_regenerated(device):
    model, grid = peak(), {"signal": [4.0, 20.0]}
    found = gna.feldman_cousins(model, grid, toys=300, risk=0, seed=5)
    profiled = {name: values[1] for name, values in gna.scan(model, grid).values.items()}
    assert profiled == approx(model.fit(fix={"signal": 20.0}).values, rel=1e-3)
    with model.parameters.temporarily(profiled):
        toys = model.toys(300, seed=5, point=1)
    rise = toys.fit(fix={"signal": 20.0}).statistic - toys.fit().statistic
    assert found.p[1] == np.mean(rise >= found.delta_chi2[1]) > 0
    assert found.critical()[1] == approx(np.sort(rise)[-31], abs=1e-4)


def test_toys_without_events(device):
    found = gna.feldman_cousins(counting(0), {"signal": [0, 1e-3, 4]}, toys=1000)
    assert (found.failed, found.p[0], found.accepted().tolist()) == (0, 1, [True, True, False])


def test_toys_go_near_the_contour_and_stop_where_it_is_settled(device, tmp_path):
    sigmas = np.sqrt(np.diag(COVARIANCE))
    grid = {n: BEST[k] + sigmas[k] * np.linspace(-4, 4, 25) for k, n in enumerate("ab")}
    found = gna.feldman_cousins(line(), grid, toys=1600)
    assert found.asymptotic[0].all() and found.asymptotic[12, 12]
    assert found.toys.sum() < 0.15 * 1600 * 25**2
    assert np.all(found.toys[abs(found.delta_chi2 - 4.605) < 0.1] == 1600)
    clear = found.settled | found.asymptotic
    assert np.array_equal(found.accepted()[clear], found.delta_chi2[clear] < 4.605)
    offset = np.concatenate(found.contours()) - BEST[:2]
    rise = np.sum(offset @ np.linalg.inv(COVARIANCE[:2, :2]) * offset, 1)
    assert rise.mean() == approx(4.605, abs=0.1)
    pickle.loads(pickle.dumps(found)).plot(tmp_path / "map.svg")
    assert "Wilks" in (tmp_path / "map.svg").read_text()
    with pytest.raises(gna.WiringError, match="spent on 90% CL"):
        found.contours(cl=0.99)


def test_the_mask_grows_to_a_contour_far_from_that_of_wilks():
    x, y = gna.Parameter("x", 1.0), gna.Parameter("y", 1.0)
    model = measured(gna.stack([x, y], gna.Axis("bin", 2)) + 900, [900.0, 900.0], [x, y], "bin")
    # Counts of 900 scatter by 30, and this statistic takes that for 10.
    model = gna.Model(model.prediction, model.data, model.statistic / 100, [x, y])
    grid = dict.fromkeys("xy", np.linspace(-100, 100, 25))
    found = gna.feldman_cousins(model, grid, toys=400, data="poisson")
    radii = np.hypot(*np.concatenate(found.contours()).T)
    assert radii == approx(30 * 4.605**0.5, rel=0.12)
    assert found.asymptotic.any() and not found.unfinished


def test_the_bound_that_stops_toys_keeps_its_promise():
    hits, toys = np.array([0.0, 3, 50, 100]), np.full(4, 100.0)
    low, high = (binomial_bound(hits, toys, np.log(1e3), side) for side in (-1, 1))
    assert (low[0], high[-1]) == (0, 1)
    tails = [*stats.binom.cdf(hits, 100, high)[:-1], *stats.binom.sf(hits - 1, 100, low)[1:]]
    assert min(tails) > 1e-5 and max(tails) <= 1.000001e-3


def test_failed_toys_are_counted_and_bound_the_p_value(monkeypatch):
    sound = gna.feldman_cousins(counting(3, 3), {"signal": [6.0]}, toys=100)
    run = ToyFitter.run

    def every_fifth_stalls(self, start, fixed, entries=None, **options):
        fits = run(self, start, fixed, entries, **options)
        toys = np.arange(100) if entries is None else entries
        return replace(fits, status=np.where(toys % 5, fits.status, 2))

    monkeypatch.setattr(ToyFitter, "run", every_fifth_stalls)
    found = gna.feldman_cousins(counting(3, 3), {"signal": [6.0]}, toys=100)
    low, high = found.p_bounds
    assert found.failed == 20 and "20 failed" in repr(found)
    assert low <= sound.p <= high == approx(low + 0.2)
    assert found.accepted() and not sound.accepted()


def test_toys_look_in_every_valley_that_the_data_have():
    def model(**options):
        x = gna.Parameter("x", -1.5)
        mean = gna.stack([x**2, 0.2 * x], gna.Axis("bin", 2)) + 9
        return measured(mean, [13, 9.4], [x], "bin", **options)

    grid, options = {"x": [-2, 0, 2]}, {"toys": 1000, "risk": 0}
    with pytest.warns(RuntimeWarning, match="starts"):
        found = gna.feldman_cousins(model(), grid, **options)
    told = gna.feldman_cousins(model(starts={"x": [-2, 2]}), grid, **options)
    assert found.critical() == approx(told.critical(), abs=1e-3)


def test_a_valley_that_the_grid_steps_over_is_found():
    with pytest.warns(RuntimeWarning, match="between the grid's points"):
        found = gna.feldman_cousins(gaussian(27), {"mu": [0, 20, 40]}, toys=8000)
    assert tuple(*found.intervals()) == approx((27 - 1.645, 27 + 1.645), abs=0.1)


def test_shards_and_a_resumed_file_give_the_numbers_of_one_run(tmp_path):
    model, grid = line(), {"a": np.linspace(-1, 4, 9), "b": np.linspace(-1, 3.5, 9)}
    mask = np.arange(81).reshape(9, 9) // 9 == 4

    def run(**options):
        return gna.feldman_cousins(model, grid, **{"toys": 400, "mask": mask} | options)

    whole, files = run(), [tmp_path / f"{i}.h5" for i in range(2)]
    for i, file in enumerate(files):
        assert "UNFINISHED" in repr(run(shard=(i, 2), out=file))
    merged = gna.merge(files, out=tmp_path / "all.h5")
    assert merged.unfinished and np.array_equal(merged.toys, whole.toys * mask)
    for found in (run(out=tmp_path / "all.h5"), gna.load_run(tmp_path / "all.h5")):
        assert not found.unfinished
        assert np.array_equal(found.p, whole.p) and np.array_equal(found.toys, whole.toys)
        assert found.critical() == approx(whole.critical(), abs=1e-9)
    with pytest.raises(gna.DataError, match="levels"):
        run(out=tmp_path / "all.h5", cl=0.95)


@pytest.mark.slow
def test_workers_give_the_numbers_of_one_process():
    Client = pytest.importorskip("distributed").Client

    model, grid = peak(), {"signal": [4.0, 6.0, 24.0]}
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as c:
        region = gna.feldman_cousins(model, grid, toys=400, client=c, device="cpu")
        limit = gna.cls(model, grid, toys=400, client=c, device="cpu")
    assert np.array_equal(region.p, gna.feldman_cousins(model, grid, toys=400).p)
    assert np.array_equal(limit.cls, gna.cls(model, grid, toys=400).cls)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"toys": 0}, "number of toys"),
        ({"toys": 100, "sigma": 3}, "370 toys"),
        ({"risk": 2}, "risk"),
        ({"mask": [1, 0, 1]}, "shape"),
        ({"mask": False}, "empty"),
        ({"data": "poison"}, "poisson"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(gna.WiringError, match=message):
        gna.feldman_cousins(counting(1), {"signal": [1, 2]}, **options)


def test_toys_leave_the_ends_of_a_mixing_angle(device):
    """The slope vanishes at both, where the amplitude is a Gaussian's mean at its bound."""
    angle = gna.Parameter("angle", 0.3, bounds=(0, np.pi / 2))
    model = measured(10 * gna.sin(2 * angle) ** 2, 4.0, [angle])
    grid = {"angle": [0, 0.4, np.pi / 4, 1.2]}
    region = gna.feldman_cousins(model, grid, toys=5000, risk=0)
    assert region.failed == 0
    assert region.critical() == approx([1.642, 2.706, 1.642, 2.706], abs=0.25)
