"""A fit that has converged is at a minimum: not on a saddle, a plateau or one side of a kink."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import gna

WAVE = np.sin(4 / np.linspace(1, 5, 40)) ** 2
TIME = np.linspace(0.05, 6, 60)


def deviance(mu, n):
    return 2 * (mu - n + special.xlogy(n, n / np.maximum(mu, 1e-300))).sum(-1)


def along(values, *axes):
    return gna.constant(values, list(axes) or "i")


@pytest.mark.parametrize("start", [0.5, 0.50001])
def test_toys_leave_maximal_mixing_although_a_pull_holds_them_there(device, start):
    mixing = gna.Parameter("mixing", 0.5, sigma=0.05, bounds=(0, 1))
    norm = gna.Parameter("norm", 1.0)
    mu = 1000 * norm * (1 - 0.98 * 4 * mixing * (1 - mixing) * along(WAVE))
    toys = np.random.default_rng(1).poisson(1000 * (1 - 0.98 * 0.995 * WAVE), (200, 40))
    statistic = gna.poisson(mu, along(toys, "toy", "i")) + gna.pulls(mixing)
    result = gna.fit(statistic, [mixing, norm], start={"mixing": start})

    grid = np.linspace(0.4, 0.5, 2001)
    shape = 1 - 0.98 * 4 * (grid * (1 - grid))[:, None] * WAVE
    for n, found in zip(toys, result.statistic, strict=True):
        profile = (
            deviance(shape * (n.sum() / shape.sum(1))[:, None], n) + ((grid - 0.5) / 0.05) ** 2
        )
        assert found == pytest.approx(profile.min(), abs=1e-4)
    assert result.converged.all()
    assert 0.2 < np.mean(abs(result.values["mixing"] - 0.5) > 1e-2) < 0.99


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize("sigma", [None, 0.5])
def test_a_saddle_is_left_whatever_the_number_of_parameters(device, count, sigma):
    angle = gna.Parameter("angle", 0.0, sigma=sigma)
    factors = gna.Parameter("factors", np.ones(count), sigma=0.01, axes="k")
    mu = 1000 * (1 - gna.sin(2 * angle) ** 2 * along(WAVE)) * factors.sum("k") / count
    pulled = [factors, angle] if sigma else [factors]
    result = gna.fit(gna.chi2(mu, 1000 * (1 - 0.3 * WAVE)) + gna.pulls(pulled), [angle, factors])
    best = np.arcsin(0.3**0.5) / 2
    assert result.converged and abs(result.values["angle"]) == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("sigma", [None, 3.0])
@pytest.mark.parametrize("batch", [False, True])
def test_twin_components_with_one_start_part(device, sigma, batch):
    rates = gna.Parameter("rates", [1.0, 1.0], sigma=sigma, axes="k")
    truth = 1000 * (np.exp(-0.5 * TIME) + np.exp(-3 * TIME))
    data = along([truth, truth], "toy", "i") if batch else truth
    statistic = gna.chi2(1000 * gna.exp(-rates * along(TIME)).sum("k"), data, 1.0)
    result = gna.fit(statistic + gna.pulls(rates) if sigma else statistic, [rates])
    assert np.all(result.converged)
    assert_allclose(np.sort(result.values["rates"]) - [0.5, 3], 0, atol=1e-3)


@pytest.mark.parametrize("sigma", [None, 1.0])
def test_a_product_leaves_the_origin(device, sigma):
    x, y = gna.Parameter("x", 0.0, sigma=sigma), gna.Parameter("y", 0.0, sigma=sigma)
    statistic = gna.chi2(x * y, along([4.0, -4.0], "case"), 0.01, over=())
    result = gna.fit(statistic + gna.pulls([x, y]) if sigma else statistic, [x, y])
    assert result.converged.all()
    # With pulls, x^2 = y^2 = p minimises 100 (p - 4)^2 + 2 p.
    assert_allclose(result.statistic, 7.99 if sigma else 0, atol=1e-5)


@pytest.mark.parametrize(
    ("function", "lowest"),
    [
        (lambda x, y: x**2 - y**2 + y**4, -0.25),
        (lambda x, y: x * y + x**4 + y**4, -0.125),
        (lambda x, y: x**2 + y**3 + y**4, -27 / 256),
        (lambda x, y: x**2 - y**4 + y**6, -4 / 27),
        (lambda x, y: x**2 + y**2 + gna.minimum(y, 0), -0.25),
        (lambda x, y: x**2 + y**2 + gna.minimum(-y, 0), -0.25),
        (lambda x, y: gna.cos(x) + gna.cos(y), -2),
    ],
)
def test_a_function_written_by_hand_leaves_its_stationary_point(device, function, lowest):
    x, y = gna.Parameter("x", 0.0), gna.Parameter("y", 0.0)
    result = gna.fit(function(x, y) + along([0.0, 7.0]), [x, y])
    assert result.converged.all()
    assert_allclose(result.statistic - [0, 7], lowest, atol=1e-5)


def test_woods_function_is_not_left_at_its_saddle(device):
    p = a, b, c, d = [gna.Parameter(k, x) for k, x in zip("abcd", [-3, -1, -3, -1], strict=True)]
    residuals = [10 * (b - a**2), 1 - a, 90**0.5 * (d - c**2), 1 - c]
    residuals += [10**0.5 * (b + d - 2), (b - d) / 10**0.5]
    result = gna.fit(sum(gna.chi2(r, 0.0, 1.0) for r in residuals), p)
    assert result.converged
    assert_allclose(list(result.values.values()), 1, 1e-4)


@pytest.mark.parametrize("rate", [30.0, 1e3, 1e9])
def test_a_saturated_exponential_comes_down_from_its_plateau(device, rate):
    height, k = gna.Parameter("height", 1.0), gna.Parameter("k", rate)
    t = np.arange(1.0, 9)
    mu = height * (1 - gna.exp(-k * along(t)))
    result = gna.fit(gna.chi2(mu, 200 * (1 - np.exp(-0.5 * t)), 4.0), [height, k])
    assert result.converged
    assert result.values == pytest.approx({"height": 200, "k": 0.5}, 1e-4)


@pytest.mark.parametrize("start", [-40.0, 0.0, 35.0, 40.0, 60.0, 300.0])
@pytest.mark.parametrize("free", [["place"], ["place", "height", "floor"]])
def test_a_peak_that_starts_beyond_the_data_is_found(device, start, free):
    x = np.linspace(15, 25, 40)
    p = {k: gna.Parameter(k, v) for k, v in {"place": start, "height": 50.0, "floor": 9.0}.items()}
    mu = p["height"] * gna.exp(-0.5 * (along(x) - p["place"]) ** 2) + p["floor"]
    seen = 50 * np.exp(-0.5 * (x - 21) ** 2) + 9
    result = gna.fit(gna.poisson(mu, seen), [p[name] for name in free])
    assert result.converged and result.values["place"] == pytest.approx(21, abs=1e-3)


def test_a_mixing_of_zero_does_not_hide_a_frequency_that_fits(device):
    mixing = gna.Parameter("mixing", 0.0, bounds=(0, 1))
    frequency = gna.Parameter("frequency", 0.5, bounds=(0.5, 1.5))
    mu = 100 + mixing * 30 * gna.cos(frequency * along(TIME))
    seen = 100 + 15 * np.cos(1.25 * TIME)
    result = gna.fit(gna.chi2(mu, seen, 1.0), [mixing, frequency])
    assert result.converged
    assert result.values == pytest.approx({"mixing": 0.5, "frequency": 1.25}, 1e-4)


def test_a_direction_that_the_data_leave_open_is_named_and_fails_no_toy(device):
    a, b, rate = (gna.Parameter(name, 2.0) for name in ("a", "b", "rate"))
    toys = np.random.default_rng(1).poisson(500 * np.exp(-0.7 * TIME), (50, 60))
    data = along(toys, "toy", "i")
    result = gna.fit(gna.poisson(a * b * gna.exp(-rate * along(TIME)), data), [a, b, rate])
    plain = gna.fit(gna.poisson(a * gna.exp(-rate * along(TIME)), data), [a, rate])
    assert result.converged.all()
    assert_allclose(result.statistic, plain.statistic, atol=1e-5)
    with pytest.warns(RuntimeWarning, match="No errors for a, b:"):
        assert_allclose(result.errors["rate"], plain.errors["rate"], 1e-3)
    assert np.isnan([result.errors["a"], result.errors["b"]]).all()
    assert result.undetermined == ["a", "b"]


def templates(random, count):
    nominal = np.linspace(200, 50, 12)
    up = nominal * random.normal(0, 0.06, (count, 12))
    down = -up * random.uniform(-1, 1.5, (count, 1)) + nominal * random.normal(0, 0.02, (count, 12))
    up[0], down[-1] = 0, down[-1] * (count == 1)  # one-sided
    return nominal, up, down


@pytest.mark.parametrize("count", [1, 3, 12])
def test_toys_with_piecewise_linear_systematics_end_in_minima(device, count):
    random = np.random.default_rng(count)
    nominal, up, down = templates(random, count)
    norm, alpha = gna.Parameter("norm", 1.0), gna.Parameter("a", np.zeros(count), sigma=1, axes="k")
    sides = along(up, "k", "i") * gna.maximum(alpha, 0) - along(down, "k", "i") * gna.minimum(
        alpha, 0
    )
    toys = random.poisson(nominal, (100, 12))
    statistic = gna.poisson(norm * along(nominal) + sides.sum("k"), along(toys, "toy", "i"))
    result = gna.fit(statistic + gna.pulls(alpha), [norm, alpha])
    assert result.converged.all()

    # Within each orthant the statistic is convex and smooth.
    on_kinks = 0
    for n, value, a in zip(toys[:25], result.statistic, result.values["a"], strict=False):
        at_kink = abs(a) < 1e-3
        on_kinks += at_kink.sum()
        for signs in itertools.product(
            *([-1, 1] if k else [np.sign(x)] for k, x in zip(at_kink, a, strict=True))
        ):
            design = np.vstack([nominal, np.where(np.array(signs)[:, None] > 0, up, down)])

            def cost(p, design=design, n=n):
                mu, pulls = p @ design, np.append(0, p[1:])
                return deviance(mu, n) + pulls @ pulls, design @ (2 - 2 * n / mu) + 2 * pulls

            bounds = [(0.5, 2)] + [(0, 3)] * count
            best = optimize.minimize(cost, [1, *abs(a)], jac=True, bounds=bounds, tol=1e-13)
            assert value < best.fun + 2e-5
    assert on_kinks > 0


@pytest.mark.parametrize("seed", range(5))
def test_least_absolute_deviations_match_a_linear_program(device, seed):
    random = np.random.default_rng(seed)
    design = random.normal(size=(30, 4))
    seen = design @ random.normal(size=4) + random.laplace(size=30)
    p = gna.Parameter("p", np.zeros(4), axes="k")
    result = gna.fit(abs((along(design, "i", "k") * p).sum("k") - seen).sum(), [p])
    rows = np.hstack([design, np.eye(30), -np.eye(30)])
    bounds = [(None, None)] * 4 + [(0, None)] * 60
    best = optimize.linprog([0] * 4 + [1] * 60, A_eq=rows, b_eq=seen, bounds=bounds)
    assert result.converged and result.statistic == pytest.approx(best.fun, abs=1e-5)


@pytest.mark.parametrize("statistic", [gna.poisson, gna.chi2])
def test_a_minimum_where_an_empty_bin_expects_nothing_is_found(device, statistic):
    x = np.linspace(0, 1, 6)
    toys = np.random.default_rng(1).poisson(3 * (1 - x) + 0.1, (100, 6))
    level, slope = gna.Parameter("level", 2.0), gna.Parameter("slope", 0.0)
    mu = level + slope * along(x)
    result = gna.fit(statistic(mu, along(toys, "toy", "i")), [level, slope])
    # By its two ends, the line has plain bounds.
    first, last = (gna.Parameter(name, 2.0, bounds=(0, None)) for name in ("first", "last"))
    line = first * along(1 - x) + last * along(x)
    bounded = gna.fit(statistic(line, along(toys, "toy", "i")), [first, last])
    assert result.converged.all() and bounded.on_bound["last"].sum() > 20
    assert_allclose(result.statistic, bounded.statistic, atol=1e-5)
    assert (result.values["level"] + result.values["slope"] >= 0).all()


def test_no_rejected_step_is_tried_again():
    tried = []

    def recorded(x):
        tried.append(float(x))
        return np.arctan(x)

    x = gna.Parameter("x", 30.0)
    mu = gna.call(recorded, x, derivatives=[lambda x: 1 / (1 + x**2)], elementwise=True)
    tried.clear()
    result = gna.fit(gna.chi2(mu, 0.5, variance=1e-4), [x])
    assert result.converged and result.values["x"] == pytest.approx(np.tan(0.5), 1e-5)
    assert len(set(tried)) == len(tried) and max(map(abs, tried)) < 1000


@pytest.mark.parametrize(
    ("function", "status", "cause"),
    [
        (lambda x: 2 * x, "stalled", "falls without limit"),
        (lambda x: -x * x, "stalled", "falls without limit"),
        (lambda x: x**2 + gna.where(x < 0.5, 3, 0), "stalled", "a jump"),
        (lambda x: (x + 5) ** 2 + 0 * gna.sqrt(x), "stalled", "bounds that keep them out"),
    ],
)
def test_a_failure_names_its_cause(device, function, status, cause):
    x = gna.Parameter("x", 1.0)
    result = gna.fit(function(x), [x])
    assert result.status == status and cause in result.message and cause in repr(result)
    batch = gna.fit(function(x) + along([0.0, 1.0]), [x])
    assert batch.message.startswith("2 of 2 fits") and cause in batch.message


EVENTS = np.random.default_rng(1).normal(5, 1, 500)
BINS = gna.Axis("e", edges=np.linspace(0, 10, 11))
SEEN = np.histogram(1.05 * EVENTS, BINS.edges)[0] + 1.0
STAIRCASES = {
    "histogram": lambda p: gna.poisson(
        gna.histogram({BINS: p * along(EVENTS)}, over="i") + 1, SEEN
    ),
    "by hand": lambda p: ((gna.histogram({BINS: p * along(EVENTS)}, over="i") - SEEN) ** 2).sum(),
    "cut": lambda p: gna.poisson(gna.where(along(EVENTS) > 5 * p, 1, 0).sum(), 200),
    "floor": lambda p: gna.chi2(gna.floor(10 * p), 12.0, 1.0),
}


@pytest.mark.parametrize("kind", STAIRCASES)
@pytest.mark.parametrize("pull", [gna.pulls, lambda p: 100 * (p - 1) ** 2, lambda p: 0])
def test_a_parameter_that_acts_only_in_steps_is_refused(kind, pull):
    scale = gna.Parameter("scale", 1.0, sigma=0.1 if pull is gna.pulls else None)
    statistic = STAIRCASES[kind](scale) + pull(scale)
    with pytest.raises(gna.WiringError, match='"scale" cannot be fitted.*distortion_matrix'):
        gna.fit(statistic, [scale])
    assert gna.fit(statistic, [scale], fix={"scale": 1.05}).converged


def test_steps_are_fitted_by_choices_and_do_no_harm_beside_a_slope():
    scale = gna.Parameter("scale", 1.0, choices=[0.95, 1.0, 1.05])
    assert gna.fit(STAIRCASES["histogram"](scale), [scale]).values["scale"] == 1.05
    x = gna.Parameter("x", 1.0)
    result = gna.fit(gna.chi2(x, 2.0, 1.0) + gna.where(x > 3, 1e6, 0), [x])
    assert result.converged and result.values["x"] == pytest.approx(2)


def test_a_start_with_negative_predictions_moves_to_where_none_is(device):
    x = np.linspace(0, 1, 6)
    level, slope = gna.Parameter("level", 2.0), gna.Parameter("slope", -30.0)
    statistic = gna.poisson(level + slope * along(x), 9 - 4 * x)
    assert gna.fit(statistic, [level, slope]).values == pytest.approx(
        {"level": 9, "slope": -4}, 1e-4
    )
    held = gna.fit(statistic, [level, slope], fix={"level": along([9.0, -1.0], "case")})
    assert held.status.tolist() == ["converged", "not finite"]


@pytest.mark.parametrize("statistic", [gna.poisson, gna.chi2])
def test_a_dip_that_empties_its_bins_fails_no_toy(device, statistic):
    x = np.linspace(0, 1, 20)
    height, floor = gna.Parameter("height", 1.0), gna.Parameter("floor", 0.5, bounds=(0, None))
    place = gna.Parameter("place", 0.5, bounds=(0.2, 0.8))
    mu = height * gna.exp(-0.5 * ((along(x) - place) / 0.1) ** 2) + floor
    toys = along(np.random.default_rng(0).poisson(0.4, (300, 20)), "toy", "i")
    result = gna.fit(statistic(mu, toys), [height, place, floor])
    assert result.converged.all() and (result.values["height"] < 0).any()
