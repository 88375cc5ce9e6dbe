from dataclasses import replace

import numpy as np
import pytest
from iminuit import Minuit
from pytest import approx

import gna
from gna.models import dayabay, juno

pytestmark = pytest.mark.slow

OSCILLATION = ("sin2_2theta13", "dm2_32")


def test_migrad_and_minos_agree_with_us_on_daya_bay(nominal, headline):
    cost = gna.Cost(nominal)
    minuit = Minuit(cost, *cost.start)
    minuit.strategy, minuit.tol = 0, 0.01
    minuit.migrad().minos(*OSCILLATION)
    assert minuit.fval == approx(headline.statistic, abs=1e-3)
    ours = gna.asymmetric_errors(nominal, OSCILLATION)
    for name in OSCILLATION:
        assert minuit.values[name] == approx(ours.values[name], abs=0.01 * headline.errors[name])
        theirs = minuit.merrors[name]
        assert (theirs.lower, theirs.upper) == approx(ours.errors[name], rel=0.01)


def test_daya_bays_impacts_are_the_same_from_pulls_as_from_the_covariance():
    found, pulled = (
        gna.impacts(dayabay.build(asimov=True, pulls=groups), OSCILLATION)
        for groups in ((), ("relative", "solar"))
    )
    for name in OSCILLATION:
        assert found.groups[name] == approx(pulled.groups[name], rel=1e-3)
        assert next(iter(found.groups[name])) == "relative"
        assert 0.5 < found.statistical[name] / found.errors[name] < 1


def test_the_statistical_part_of_junos_errors_is_that_of_its_counts():
    model = juno.build()
    slopes, counts = gna.jacobian(model.prediction, model.free).data, model.prediction.data
    nuisances = [p for p in model.parameters.values() if p.sigma is not None]
    weighted = np.linalg.solve(
        gna.covariance(model.prediction, nuisances).data + np.diag(counts), slopes
    )
    estimator = np.linalg.solve(slopes.T @ weighted, weighted.T)
    found = gna.impacts(model)
    assert list(found.statistical.values()) == approx(np.sqrt(estimator**2 @ counts), rel=1e-4)


@pytest.mark.parametrize(("days", "sign", "starts"), [(2000, 1, 2), (2000, -1, 2), (500, 1, 10)])
def test_each_juno_toy_ends_in_the_lowest_of_its_minima(device, days, sign, starts):
    setup = juno.SETUPS["yellow-book-remote"]
    oscillation = {**setup.oscillation, "dm2_31": sign * 2.5e-3}
    model = juno.build(replace(setup, days=days, oscillation=oscillation))
    fits = gna.fit_toys(model, 12, seed=4)
    assert (fits.failed, len(model.starts)) == (0, starts)

    model.starts = {"dm2_31": np.outer([-1, 1], np.arange(20, 31) * 1e-4).ravel()}
    assert fits.statistic == approx(model.toys(12, seed=4).fit().statistic, abs=1e-4)


def test_juno_finds_the_ordering_of_its_data_unless_it_is_taken_as_known():
    for minima, sign in ((None, -1), ("own", 1)):
        model = juno.build("yellow-book-ideal", minima=minima)
        with model.parameters.temporarily({"dm2_31": -2.44e-3}):
            model.data.value = model.prediction.data
        assert np.sign(model.fit().values["dm2_31"]) == sign
