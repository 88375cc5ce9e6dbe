import pickle

import numpy as np
import pytest
from iminuit import Minuit
from inference_models import BEST, COVARIANCE, DESIGN, Y, appearance, line, peak
from pytest import approx
from scipy.optimize import minimize

import gna


def by_hand(x):
    residual = Y - DESIGN @ x
    slopes = -2 * DESIGN.T @ residual + [0, 0, 8 * x[2]]
    return residual @ residual + 4 * x[2] ** 2, slopes


def test_value_and_gradient_are_exact_and_leave_the_parameters_alone(device):
    model = line()
    cost, x = gna.Cost(model), np.array([0.5, -1, 2])
    assert cost.names == ("a", "b", "bend")
    assert cost(x) == cost(*x) == approx(by_hand(x)[0], rel=1e-13)
    assert cost.gradient(x) == approx(by_hand(x)[1], rel=1e-13)
    assert [p.value for p in model.free] == [0, 0, 0]


def test_one_evaluation_serves_both_until_the_data_change():
    calls = []

    def square(x):
        calls.append(1)
        return x**2

    a, data = gna.Parameter("a", 1.0), gna.variable(3.0)
    cost = gna.Cost(gna.call(square, a - data, elementwise=True, derivatives=[lambda x: 2 * x]), a)
    assert cost([5.0]) == 4
    calls.clear()
    assert (cost.gradient([5.0]), calls) == ([4], [])
    data.value = 4.0
    assert (cost.gradient([5.0]), cost([5.0])) == ([2], 1)


def test_migrad_and_minos_agree_with_our_fit_and_errors(device):
    model = peak()
    cost, ours = gna.Cost(model), model.fit()
    minuit = Minuit(cost, *cost.start)
    minuit.tol = 1e-4
    minuit.migrad().minos()
    assert minuit.parameters == cost.names
    assert (minuit.limits["signal"], minuit.ngrad > 0) == ((0, np.inf), True)
    assert minuit.fval == approx(ours.statistic, abs=1e-5)
    best = np.array(minuit.values)
    hessian = [(cost.gradient(best + d) - cost.gradient(best - d)) / 2e-5 for d in 1e-5 * np.eye(3)]
    assert ours.errors["background"] == approx(np.sqrt(2 * np.linalg.inv(hessian)[1, 1]), rel=1e-3)
    errors = gna.asymmetric_errors(model, cost.names).errors
    for name in cost.names:
        assert minuit.values[name] == approx(ours.values[name], abs=2e-3 * ours.errors[name])
        assert (minuit.merrors[name].lower, minuit.merrors[name].upper) == approx(
            errors[name], 2e-3
        )
    assert errors["signal"][1] > -1.1 * errors["signal"][0], "a parabola would test less"


def test_scipy_takes_it():
    cost = gna.Cost(line())
    found = minimize(cost, cost.start, jac=cost.gradient, bounds=cost.bounds, tol=1e-12)
    assert found.x == approx(BEST, abs=1e-6)


def test_emcee_samples_it_with_all_walkers_as_a_batch(device):
    emcee = pytest.importorskip("emcee")
    cost = gna.Cost(line())
    sampler = emcee.EnsembleSampler(100, 3, cost.log_probability, vectorize=True)
    sampler.random_state = np.random.RandomState(1).get_state()
    sampler.run_mcmc(np.random.default_rng(1).multivariate_normal(BEST, COVARIANCE / 9, 100), 500)
    chain, sigmas = sampler.get_chain(discard=100, flat=True), np.sqrt(np.diag(COVARIANCE))
    # 40,000 draws with a correlation time of 35 give the mean to 0.03 sigma.
    assert (chain.mean(0) - BEST) / sigmas == approx(0, abs=0.12)
    assert chain.std(0) == approx(sigmas, rel=0.08)


def test_a_refused_point_is_infinite_and_spoils_no_other(device):
    mean, variance = gna.Parameter("mean", 0.0, bounds=(-5, 5)), gna.Parameter("variance", 1.0)
    cost = gna.Cost(gna.chi2(mean, 2.0, variance=variance), [mean, variance])
    points = [[0, 1], [0, -1], [6, 1], [np.nan, 1], [1, 2]]
    assert [cost(x) for x in points] == [4, np.inf, np.inf, np.inf, 0.5]
    assert cost.log_probability(points).tolist() == [-2, -np.inf, -np.inf, -np.inf, -0.25]
    assert cost.log_probability(points[1]) == -np.inf
    assert np.isnan(cost.gradient(points[1])).all()


def test_held_elements_are_left_out_and_it_pickles():
    x = gna.Parameter("x", 0.0, axes={"site": ["near", "mid", "far"]})
    cost = gna.Cost(gna.chi2(x, [1.0, 2, 3], variance=1.0), x, fix={"x[mid]": 5})
    assert (cost.names, cost([1, 1])) == (("x[near]", "x[far]"), 13)
    copy = pickle.loads(pickle.dumps(cost))
    assert copy.gradient([2, 1]).tolist() == [2, -4]
    assert copy.values([7, 8])["x"].tolist() == [7, 5, 8]
    assert copy.log_probability([[1, 3], [2, 3]]).tolist() == [-4.5, -5]


def test_a_periodic_value_wraps_and_a_discrete_one_must_be_held():
    model = appearance()
    with pytest.raises(gna.WiringError, match="discrete"):
        gna.Cost(model)
    cost = gna.Cost(model, fix={"ordering": -1})
    assert cost.bounds == [(-np.inf, np.inf)]
    assert cost([1 + 2 * np.pi]) == approx(cost([1.0]))
    assert cost.log_probability([1 + 2 * np.pi]) == -np.inf


def test_mistakes_are_named():
    model = peak()
    for message, call in {
        "3 values": lambda: gna.Cost(model)([1.0]),
        "its parameters": lambda: gna.Cost(model.statistic),
        "one number": lambda: gna.Cost(model.prediction, model.free),
        "bounds": lambda: gna.Cost(model, fix={"signal": -1}),
        "Did you mean": lambda: gna.Cost(model, fix={"signl": 1}),
    }.items():
        with pytest.raises(gna.WiringError, match=message):
            call()


def test_a_cost_follows_a_thawed_node_and_a_fixed_value():
    a, c = gna.Parameter("a", 1.0), gna.Parameter("c", 1.0, fixed=True)
    twice = 2 * c
    statistic = gna.chi2(a * twice, 0.0, 1.0)
    twice.evaluate()
    twice.node.freeze()
    c.value = 2.0
    cost = gna.Cost(statistic, [a, c])
    assert cost([1.0]) == 4
    twice.node.unfreeze()
    assert cost([1.0]) == 16
    c.value = 3.0
    assert cost.log_probability([1.0]) == -18 and cost([1.0]) == 36
    c.fixed = False
    with pytest.raises(gna.WiringError, match='"c" was released'):
        cost([1.0])
