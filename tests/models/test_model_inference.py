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


@pytest.mark.filterwarnings("ignore:no table")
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
