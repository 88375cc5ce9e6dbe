"""The NaN of a branch that is not chosen stays out of derivatives, however they are nested."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gna

CHOICES = {
    "where": lambda x, root, other: gna.where(x > 0, root, other),
    "switch": lambda x, root, other: gna.switch(x > 0, [other, root]),
}


@pytest.mark.parametrize("choose", CHOICES.values(), ids=CHOICES)
@pytest.mark.parametrize("first", [gna.jacobian, gna.gradient])
@pytest.mark.parametrize("second", [gna.jacobian, gna.gradient])
def test_a_mixed_derivative_ignores_the_branch_not_chosen(choose, first, second):
    x, a, b = gna.constant([-1.0, 0.0, 9.0], "i"), gna.Parameter("a", 4.0), gna.Parameter("b", 5.0)
    total = choose(x, gna.sqrt(a * x) * b, b * b).sum()  # 3 b sqrt(a) + 2 b^2
    in_b = first(total, b).sum()
    assert_allclose(second(in_b, [a, b]).data, [0.75, 4], 1e-15)


def test_a_slope_follows_a_fixed_branch_that_is_frozen_later():
    x, a = gna.variable([-1.0, 4.0], "i"), gna.Parameter("a", 1.0)
    root = gna.sqrt(x)
    slope = gna.jacobian(gna.where(x > 0, a * root, 0), a)
    root.node.freeze()
    x.value = [-1, 9]
    assert np.ravel(slope.data).tolist() == [0, 2]


def test_a_tiny_number_that_guards_a_root_is_added_last_in_a_plan(device):
    a = gna.Parameter("a", 1.0)
    assert gna.plan(gna.sqrt((1 - a) + 1e-30), [a])() == pytest.approx(1e-15, abs=0, rel=1e-9)
