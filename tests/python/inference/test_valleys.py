"""Profiles that follow a model's valleys."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gna


def two_valleys():
    """y^2 is measured, and so is x + y / 4: the lower valley changes along x."""
    x, y, z = gna.Parameter("x", 0.1), gna.Parameter("y", 1.0), gna.Parameter("z", 0.0)
    prediction = gna.stack([10 * y**2, 4 * x + y, x, 3 * (z - x * y)], "bin")
    data = gna.variable([10.0, 0.3, 0, 0], "bin")
    statistic = gna.chi2(prediction, data, sigma=1.0)
    return gna.Model(prediction, data, statistic, [x, y, z], starts={"y": [1.0, -1.0]})


@pytest.mark.parametrize(
    "grid",
    [
        {"x": np.linspace(-1.5, 1.5, 61)},
        {"y": np.linspace(-1.3, 1.3, 40)},
        {"z": np.linspace(-1, 1, 5), "x": np.linspace(-1, 1, 21)},
        "x",
    ],
)
def test_following_the_valleys_gives_the_profile_of_a_search_at_each_point(grid):
    model = two_valleys()
    searched = gna.scan(model, grid)
    model.follows_valleys = True
    followed = gna.scan(model, grid)
    assert followed.failed == 0
    assert_allclose(followed.delta_chi2, searched.delta_chi2, 0, 1e-3)


def test_a_fit_without_checks_stays_on_a_saddle():
    model = two_valleys()
    saddle = gna.chi2(10 * model.parameters["y"] ** 2, 10.0, sigma=1.0)
    fits = [
        gna.fit(saddle, model.parameters["y"], start={"y": 0.0}, checked=x) for x in (True, False)
    ]
    assert_allclose([x.statistic for x in fits], [0, 100], 0, 1e-5)
