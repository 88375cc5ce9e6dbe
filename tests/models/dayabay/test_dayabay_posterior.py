import numpy as np
import pytest

import gna
from gna.models import dayabay

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The chains have not converged")]


def test_the_posterior_is_as_wide_as_the_errors_of_the_fit(device):
    # The CPU has time for 500 draws, whose mean and width are good to about 5% of the error.
    chains, tolerance = {"cpu": (16, 0.18), "cuda": (1024, 0.06)}[device]
    model = dayabay.build(statistic="cnp")
    headline = model.fit()
    samples = gna.sample(model, seed=1, chains=chains, draws=32, warmup=10)
    for name in ("sin2_2theta13", "dm2_32", "spectrum_shape"):
        np.testing.assert_allclose(samples.std[name], headline.errors[name], rtol=tolerance)
    for name in ("sin2_2theta13", "dm2_32"):
        assert abs(samples.mean[name] - headline.values[name]) < tolerance * headline.errors[name]
    assert samples.acceptance > 0.7 and not samples.divergences
