"""On a GPU, many toys from one start share the model's part of their first evaluation."""

import numpy as np
import pytest
from pytest import approx

import gna
from gna.inference.toy_studies.throw_and_fit import ToyFitter

TOYS = 30_000


def waves(variance, starts):
    points = gna.Quadrature(gna.Axis("bin", edges=np.linspace(1, 6, 21)), 24, over="node")
    depth, pace = gna.Parameter("depth", 0.5), gna.Parameter("pace", 2.0)
    shape = 4000 * (1 - depth * gna.sin(pace * points.points) ** 2)
    mean = gna.contract(shape, points.weights, over="node")
    seen = gna.variable(np.round(mean.data), mean.axis("bin"))
    return gna.Model(mean, seen, gna.chi2(mean, seen, variance), [depth, pace], starts=starts)


def fits_and_calls(fitter, campaign, start):
    fitter.campaign = campaign
    with gna.profile() as profile:
        fits = fitter.run(start, fitter.fixed, errors=True)
    return fits, sum(cost.calls for cost in profile.nodes.values())


@pytest.mark.parametrize("starts", [None, [{"pace": 2.0}, {"pace": 2.1}]])
@pytest.mark.parametrize("variance", [900.0, "cnp"])
def test_they_take_the_same_steps_as_without(gpu, variance, starts):
    fitter = ToyFitter(waves(variance, starts), seed=3, device="cuda")
    fitter.throw(np.arange(TOYS), 0, fitter.start)
    fitter.run(fitter.start, fitter.fixed)
    apart, calls_apart = fits_and_calls(fitter, 0, fitter.start)
    shared, calls_shared = fits_and_calls(fitter, 10**12, fitter.start)
    assert calls_shared != calls_apart
    assert shared.converged.all()
    assert np.mean(shared.evaluations == apart.evaluations) > 0.999
    assert shared.statistic == approx(apart.statistic, abs=1e-6)
    assert np.abs((shared.values - apart.values) / apart.errors).max() < 2e-3
    assert shared.errors == approx(apart.errors, rel=1e-4)


def test_toys_with_starts_of_their_own_are_fitted_from_those(gpu):
    fitter = ToyFitter(waves(900.0, None), seed=3, device="cuda")
    fitter.throw(np.arange(TOYS), 0, fitter.start)
    best = fitter.run(fitter.start, fitter.fixed)
    apart, calls_apart = fits_and_calls(fitter, 0, best.values)
    asked, calls_asked = fits_and_calls(fitter, 10**12, best.values)
    assert calls_asked == calls_apart
    assert (asked.values == apart.values).all()
