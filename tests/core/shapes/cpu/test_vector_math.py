"""The CPU's own exponential and logarithm, against the C library's in extended precision."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gna

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.parametrize("dtype", [np.float64, np.float32]),
]


def last_places(name, x):
    found = getattr(gna, name)(gna.variable(x, "i")).data
    exact = getattr(np, name)(x.astype(np.longdouble))
    assert found.dtype == x.dtype
    return np.max(abs(found - exact) / np.spacing(abs(exact).astype(x.dtype)))


def test_exp_is_right_to_two_last_places_down_to_subnormal_results(dtype):
    limits, random = np.finfo(dtype), np.random.default_rng(0)
    wide = random.uniform(np.log(limits.smallest_subnormal), 0.9999 * np.log(limits.max), 50_000)
    near = random.normal(size=50_000) * 10 ** random.uniform(-12, 0, 50_000)
    assert last_places("exp", np.append(wide, near).astype(dtype)) < 2


@pytest.mark.parametrize("subnormal", [False, True])
def test_log_is_right_to_two_last_places(dtype, subnormal):
    limits, random = np.finfo(dtype), np.random.default_rng(1)
    least = limits.smallest_subnormal if subnormal else limits.tiny
    wide = np.exp(random.uniform(np.log(least) + 1, np.log(limits.max) - 1, 50_000))
    near = 1 + random.normal(size=50_000) * 10 ** random.uniform(-7, -1, 50_000)
    assert last_places("log", np.append(wide, near).astype(dtype)) < 2


@pytest.mark.parametrize(
    ("name", "special"),
    [
        ("exp", [0, -0.0, np.inf, -np.inf, np.nan, 1e4, -1e4, 1e30, -1e30, 710, -746]),
        ("log", [1, 0, -0.0, -1, np.inf, -np.inf, np.nan, -1e-40]),
    ],
)
def test_special_values_are_numpys_in_every_lane(dtype, name, special):
    x = np.resize(np.array(special + [1 if name == "log" else 0] * 2, dtype)[::-1], 301)
    assert_array_equal(getattr(gna, name)(gna.variable(x, "i")).data, getattr(np, name)(x))
