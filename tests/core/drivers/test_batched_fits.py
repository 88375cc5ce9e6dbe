"""Batches of fits: their own starts, many minima, and periodic, discrete and idle parameters."""

import pickle

import numpy as np
import pytest

import gna
from gna.fitting.fitter import Fitter
from gna.inference.toy_studies.throw_and_fit import ToyFitter


def phase(name="delta", value=0.0):
    return gna.Parameter(name, value, bounds=(-np.pi, np.pi), periodic=True)


def two_wells(x, tilt):
    return 5 * (x**2 - 1) ** 2 + tilt * x


def lowest_well(tilt):
    roots = np.roots([20, 0, -20, tilt]).real
    return roots[np.argmin(two_wells(roots, tilt))]


def counting(bins=6, level=30.0):
    rate = gna.Parameter("rate", 1.0, bounds=(0, None))
    scale = gna.Parameter("scale", 1.0, sigma=0.1)
    mu = rate * gna.constant(np.linspace(0, level, bins), "bin") + level * scale
    data = gna.variable(mu.data, "bin")
    return gna.Model(mu, data, gna.poisson(mu, data) + gna.pulls(scale), [rate, scale])


def test_problems_of_unequal_length_each_get_their_own_answer(device):
    # More than the slots of either device, so that slots are used again.
    targets = np.exp(np.random.default_rng(1).uniform(-8, 8, 70_000))
    x = gna.Parameter("x", 0.0)
    result = gna.fit(1e4 * (gna.exp(x) / gna.constant(targets, "case") - 1) ** 2, [x])
    assert result.converged.all() and result.axes == ("case",)
    assert result.evaluations.max() > 3 * result.evaluations.min()
    np.testing.assert_allclose(result.values["x"], np.log(targets), atol=1e-4)


def test_a_slow_problem_does_not_hold_up_the_others():
    calls = []

    def counted(x):
        calls.append(np.size(x))
        return np.exp(x)

    targets = np.ones(1024)
    targets[::64] = np.exp(-40)
    x = gna.Parameter("x", 0.0)
    mu = gna.call(counted, x, derivatives=[np.exp], elementwise=True)
    data = gna.constant(targets, "case")
    result = gna.fit(gna.chi2(mu, data, variance=data**2, over=()), [x])
    assert result.converged.all()
    assert sum(calls) < 0.2 * 1024 * result.evaluations.max()


def test_the_last_slow_problems_of_a_large_batch_reach_their_minima(device):
    targets = np.ones(5000)
    targets[[3, 4000]] = np.exp([-60, -45])
    x, data = gna.Parameter("x", 0.0), gna.constant(targets, "case")
    statistic = gna.chi2(gna.exp(x), data, variance=data**2, over=())
    result = gna.fit(statistic, [x])
    assert result.converged.all() and result.evaluations[3] > 15
    np.testing.assert_allclose(result.values["x"], np.log(targets), atol=2e-3)
    short = gna.fit(statistic, [x], max_evaluations=14)
    assert short.status[3] == "too many evaluations" and short.evaluations[3] == 14


def test_results_do_not_depend_on_the_number_of_threads():
    toys, before = counting().toys(5000, seed=1), gna.info()["threads"]
    try:
        found = [(gna.set_threads(n), toys.fit().statistic)[1] for n in (1, 3)]
    finally:
        gna.set_threads(before)
    assert np.array_equal(*found)


def test_starts_find_the_lowest_of_several_minima_in_each_problem(device):
    tilts = np.linspace(-2, 2, 40)
    x = gna.Parameter("x", 0.9)
    statistic = two_wells(x, gna.constant(tilts, "tilt"))
    assert (gna.fit(statistic, [x]).values["x"] > 0).all()
    for starts in ({"x": [-1.2, 0.5]}, [{x: -1.2}]):
        result = gna.fit(statistic, [x], starts=starts)
        np.testing.assert_allclose(result.values["x"], list(map(lowest_well, tilts)), atol=1e-3)


def test_starts_leave_what_is_fixed_and_are_not_repeated_for_it(device):
    x, y = gna.Parameter("x", 0.9), gna.Parameter("y", 0.0)
    statistic = two_wells(x, 1.0) + (y - x) ** 2
    plain = gna.fit(statistic, [x, y], fix={"x": 0.5})
    result = gna.fit(statistic, [x, y], fix={"x": 0.5}, starts={"x": [-1, 1]})
    assert result.values == pytest.approx({"x": 0.5, "y": 0.5})
    assert result.evaluations == plain.evaluations


def test_a_start_that_is_not_finite_loses_to_one_that_is(device):
    x = gna.Parameter("x", -1.0)
    result = gna.fit(10 * gna.log(x) ** 2, [x], starts={"x": [2.0]})
    assert result.converged and result.values["x"] == pytest.approx(1, abs=1e-3)


def test_fixed_values_along_an_axis_make_a_profile(device):
    x, y = gna.Parameter("x", 0.0), gna.Parameter("y", 0.0, axes={"side": ["l", "r"]})
    shift = gna.constant([0.0, 10.0], "case")
    statistic = x**2 + ((y - x - shift) ** 2 + y**2).sum("side")
    grid = np.array([-1.0, 0.0, 2.0])
    result = gna.fit(statistic, [x, y], fix={x: gna.constant(grid, "point")})
    total = np.add.outer([0, 10], grid)
    assert result.axes == ("case", "point")
    np.testing.assert_allclose(result.statistic, grid**2 + total**2, atol=1e-6)
    np.testing.assert_allclose(result.values["y"][..., 1], total / 2, atol=1e-6)
    np.testing.assert_allclose(result.errors["y"], np.sqrt(0.5))
    assert (result.errors["x"] == 0).all()


def test_a_periodic_parameter_passes_its_bounds(device):
    true = np.linspace(-3.14, 3.14, 41)
    delta = phase(value=3.0)
    statistic = 50 * (1 - gna.cos(delta - gna.constant(true, "case")))
    for starts in (None, []):
        result = gna.fit(statistic, [delta], starts=starts)
        assert result.converged.all() and result.at_bound == []
        np.testing.assert_allclose(result.values["delta"], true, atol=1e-3)


def test_a_periodic_parameter_is_sought_around_the_whole_circle(device):
    delta = phase(value=0.0)
    statistic = 10 * gna.sin(delta) ** 2 + gna.cos(delta)
    assert gna.fit(statistic, [delta]).statistic == pytest.approx(-1)
    assert gna.fit(statistic, [delta], starts=[]).statistic == pytest.approx(1)


def test_a_periodic_value_wraps_when_set():
    delta = phase()
    delta.value = 1.5 * np.pi
    assert delta.value == pytest.approx(-np.pi / 2)


def test_each_choice_is_tried(device):
    sign = gna.Parameter("sign", 1, choices=[-1, 1])
    size = gna.Parameter("size", 1.0, bounds=(0, None))
    index = gna.Parameter("index", 0, choices=range(3))
    offset = gna.take(gna.constant([5.0, 0.0, 1.0], "option"), "option", index)
    statistic = (sign * size - gna.constant([-2.0, 3.0], "case")) ** 2 + offset
    result = gna.fit(statistic, [sign, size, index])
    assert result.values["sign"].tolist() == [-1, 1] and result.values["index"].tolist() == [1, 1]
    np.testing.assert_allclose(result.values["size"], [2, 3])
    np.testing.assert_allclose(result.errors["size"], 1)
    held = gna.fit(statistic, [sign, size, index], fix={"sign": 1})
    np.testing.assert_allclose(held.statistic, [4, 0], atol=1e-9)
    assert held.on_bound["size"].tolist() == [True, False]


def test_periods_and_choices_survive_pickles_and_files(tmp_path):
    path = tmp_path / "p.yaml"
    path.write_text(
        "parameters:\n  delta: {value: 0, bounds: [-180, 180], periodic: true}\n"
        "  sign: {value: 1, choices: [-1, 1]}\n"
    )
    loaded = pickle.loads(pickle.dumps(gna.load_parameters(path)))
    assert loaded["delta"].periodic and loaded["sign"].choices == (-1, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"periodic": True}, "bounds that span one period"),
        ({"periodic": True, "bounds": (0, 1), "sigma": 0.1}, "takes no sigma"),
        ({"periodic": "yes"}, "True or False"),
        ({"choices": [1, 2]}, "cannot be 0: its choices are 1, 2"),
        ({"choices": []}, "list of 1 to"),
        ({"choices": [0, 0]}, "repeats"),
        ({"choices": [0, np.nan]}, "finite"),
        ({"choices": [0, 1], "axes": gna.Axis("i", 2)}, "single number"),
    ],
)
def test_unfit_parameters_are_refused(options, message):
    with pytest.raises(gna.WiringError, match=message):
        gna.Parameter("p", 0.0, **options)


@pytest.mark.parametrize(
    ("starts", "message"),
    [
        ({"x": 1.0}, "must be a list"),
        ({"x": []}, "empty"),
        ({"z": [1.0]}, "not among the parameters"),
        ([{"x": 7.0}], r"within \[0, 2\]"),
        ([{"x": np.nan}], "not finite"),
        ([1.0], "dict"),
        ({"x": np.zeros(1000), "y": np.zeros(1000)}, "at most 100000 starts"),
    ],
)
def test_unfit_starts_are_refused(starts, message):
    x, y = gna.Parameter("x", 1.0, bounds=(0, 2)), gna.Parameter("y", 1.0)
    with pytest.raises(gna.WiringError, match=message):
        gna.fit(x**2 + y**2, [x, y], starts=starts)


def test_a_parameter_without_meaning_does_not_fail_the_fit(device):
    mixing = gna.Parameter("mixing", 0.0, bounds=(0, 1))
    splitting = gna.Parameter("splitting", 3.0, bounds=(0.5, 20))
    time = np.linspace(0.1, 2, 20)
    mu = 1000 * (1 - mixing * gna.sin(splitting * gna.constant(time, "bin")) ** 2)
    data = gna.variable(mu.data, "bin")
    starts = {"mixing": [0.02], "splitting": np.arange(0.75, 20, 0.5)}
    model = gna.Model(mu, data, gna.poisson(mu, data), [mixing, splitting], starts=starts)
    toys = model.toys(300, seed=1)
    result = toys.fit()
    assert result.converged.all() and result.on_bound["mixing"].any()

    # A fine raster, with the mixing from least squares.
    n, wave = toys.data.data, np.sin(np.linspace(0.5, 20, 2000)[:, None] * time) ** 2
    best = np.clip((1 - n / 1000) @ wave.T / (wave**2).sum(1), 0, 1)
    m = 1000 * (1 - best[..., None] * wave)
    raster = 2 * (m - n[:, None] + n[:, None] * np.log(n[:, None] / m)).sum(2).min(1)
    # A dip that is narrower than the spacing of the starts is shallow too.
    assert np.mean(result.statistic < raster + 1e-4) > 0.99
    assert np.all(result.statistic < raster + 0.15)


def peak(statistic, events):
    x = gna.constant(np.linspace(0.05, 4.95, 50), "bin")
    signal = gna.Parameter("signal", events / 2, bounds=(0, None))
    flat = gna.Parameter("flat", events / 2, bounds=(0, None))
    place = gna.Parameter("place", 2.5, bounds=(0, 5))
    width = gna.Parameter("width", 0.3, bounds=(0.05, 2))
    mu = signal * 0.04 / width * gna.exp(-0.5 * ((x - place) / width) ** 2) + flat / 50
    data = gna.variable(mu.data, "bin")
    return gna.Model(mu, data, statistic(mu, data), [signal, flat, place, width])


@pytest.mark.parametrize("statistic", [gna.poisson, gna.chi2])
@pytest.mark.parametrize("events", [0.5, 3, 10])
def test_toys_with_hardly_any_events_all_converge(device, statistic, events):
    assert peak(statistic, events).toys(1000, seed=2).fit().converged.all()


def test_the_far_tail_of_a_peak_does_not_pin_the_background_to_zero(device):
    model = peak(gna.poisson, 10)
    counts = np.zeros(50)
    counts[[24, 25, 33]] = 4, 4, 1
    model.data.value = counts
    result = model.fit(start={"flat": 0.0}, fix={"place": 2.5, "width": 0.2})
    shapes = np.array([0.2 * np.exp(-0.5 * np.linspace(-12.25, 12.25, 50) ** 2), np.full(50, 0.02)])
    rates = np.ones(2)
    for _ in range(200):  # expectation-maximisation
        rates *= shapes @ (counts / (rates @ shapes)) / shapes.sum(1)
    assert result.converged and result.values["flat"] == pytest.approx(rates[1], abs=2e-3)


@pytest.mark.parametrize("start", [0.0, np.pi / 4, 0.7])
def test_a_mixing_angle_is_fitted_from_and_to_where_its_slope_vanishes(device, start):
    angle = gna.Parameter("angle", start, bounds=(0, np.pi / 2))
    seen = np.linspace(-3, 13, 300)
    prediction = 10 * gna.sin(2 * angle) ** 2
    result = gna.fit(
        gna.chi2(prediction, gna.constant(seen, "toy"), variance=1.0, over=()), [angle]
    )
    assert result.converged.all()
    np.testing.assert_allclose(result.statistic, (seen - seen.clip(0, 10)) ** 2, atol=1e-5)


def test_a_rate_without_events_ends_on_its_bound(device):
    rate = gna.Parameter("rate", 1.0, bounds=(0, None))
    assert gna.fit(gna.poisson(rate, 0.0), [rate]).at_bound == ["rate"]


def test_gauss_newton_errors_are_those_of_least_squares(device):
    design = np.random.default_rng(3).normal(size=(12, 5))
    design[:, 4] = 0
    p = gna.Parameter("p", 0.0, axes=gna.Axis("k", 5))
    mu = gna.contract(gna.constant(design, ["bin", "k"]), p, over="k")
    fitter = Fitter(gna.chi2(mu, np.ones(12), variance=4.0), [p])
    fixed = np.array([[0, 0, 0, 0, 0], [0, 1, 0, 0, 1]], bool)
    errors = fitter.run(fitter.start, fixed, errors=True).errors
    for row, free in zip(errors, ([0, 1, 2, 3], [0, 2, 3]), strict=True):
        expected = 2 * np.sqrt(np.diag(np.linalg.inv(design[:, free].T @ design[:, free])))
        np.testing.assert_allclose(row[free], expected)
    assert np.isnan(errors[0, 4]) and errors[1, 1] == errors[1, 4] == 0


def test_any_toy_of_a_throw_can_be_made_again_alone(device):
    model = counting()
    fitter = ToyFitter(model, seed=5)
    truth = np.array([[1.0, 1.0], [0.5, 1.1], [2.0, 0.9]])
    fitter.throw([7, 7, 123456], [0, 4, 4], truth)
    fits = fitter.run(truth, fitter.fixed)
    assert np.array_equal(fitter.truth, truth)
    for k, (toy, point) in enumerate([(7, 0), (7, 4), (123456, 4)]):
        with model.parameters.temporarily({"rate": truth[k, 0], "scale": truth[k, 1]}):
            alone = model.toys([toy], seed=5, point=point).fit()
        assert fits.statistic[k] == pytest.approx(alone.statistic[0], abs=1e-6)


@pytest.mark.slow
def test_toys_too_many_to_hold_are_made_as_they_are_fitted(device):
    mean = gna.Parameter("mean", 3.0)
    truth = gna.constant(np.full(4096, 3.0), "bin")
    count = 8200  # 269 MB
    toys = gna.poisson_toys(truth, count, seed=1)
    result = gna.fit(gna.chi2(mean + 0 * truth, toys, variance=3.0, over="bin"), [mean])
    assert toys.node.tainted
    some = [0, 4095, 4096, count - 1]
    expected = gna.poisson_toys(truth, some, seed=1).data.mean(1)
    np.testing.assert_allclose(result.values["mean"][some], expected, rtol=1e-9)
