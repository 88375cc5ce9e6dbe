"""Toys of Daya Bay, with the systematics fluctuating."""

import numpy as np
import pytest
from iminuit import Minuit

import gna
from gna.inference.toy_studies.throw_and_fit import ToyFitter
from gna.models import dayabay


@pytest.mark.parametrize(
    ("options", "unbiased"), [({}, 21), ({"covariance": "frozen"}, 21), ({"statistic": "cnp"}, 2)]
)
def test_ten_thousand_toys_all_converge_with_unit_pulls(gpu, options, unbiased):
    # The collaboration's statistic biases the spectrum's shape: see docs/dayabay.md.
    fits = gna.fit_toys(dayabay.build(**options), 10_000, seed=1, device="cuda")
    means, widths = (np.hstack(list(x.values())) for x in (fits.pull_mean, fits.pull_width))
    assert fits.failed == 0 and widths.size == 21
    np.testing.assert_allclose(widths[:unbiased], 1, atol=0.03)
    assert unbiased < 21 or abs(means).max() < 0.1


@pytest.mark.slow
def test_the_spectrum_of_toys_has_no_bias(nominal):
    fits = gna.fit_toys(nominal, 128, seed=1)
    assert fits.failed == 0
    assert abs(fits.pull_mean["spectrum_shape"]).max() < 0.3  # 3.4 of its errors


@pytest.mark.slow
@pytest.mark.parametrize("where", ["cpu", "cuda"])
def test_the_fits_of_toys_agree_with_migrad(request, where):
    if where == "cuda":
        request.getfixturevalue("gpu")
    model = dayabay.build()
    count = 3000 if where == "cuda" else 8
    fits = gna.fit_toys(model, count, seed=2, device=where)
    assert fits.failed == 0
    sample = range(0, count, 300 if where == "cuda" else 4)
    cost = gna.Cost(model)
    for number, counts in zip(sample, model.toys(sample, seed=2).data.data, strict=True):
        model.data.value = counts
        minuit = Minuit(cost, *cost.start)
        minuit.errors, minuit.tol = [2e-3, 5e-5, *[0.02] * 19], 0.01
        assert minuit.migrad().valid
        assert fits.statistic[number] == pytest.approx(minuit.fval, abs=1e-3)


def test_a_fit_that_is_freed_at_a_held_minimum_seeks_no_saddle():
    """The knots feel hardly any slope there, but they move with the oscillation."""
    fitter = ToyFitter(dayabay.build(statistic="cnp"), seed=1)
    fitter.throw(np.arange(16), 0, fitter.start)
    held = fitter.run(fitter.start, np.isin(fitter.names, ["sin2_2theta13", "dm2_32"]))
    anew, freed = (fitter.run(start, fitter.fixed) for start in (fitter.start, held.values))
    assert freed.statistic == pytest.approx(anew.statistic, abs=1e-6)
    assert freed.evaluations.sum() <= anew.evaluations.sum()
