"""Random programs of Python loops over single parameters, each run in gna and in NumPy.

GNA_SEEDS=FIRST:LAST tries other programs.
"""

import math
import random

import numpy as np
import pytest
from exact_fits import slopes
from numpy.testing import assert_allclose
from random_graphs import seeds

import gna

BINS, COUNT = 5, 30
OPERATIONS = [
    lambda m, a, b: a + b,
    lambda m, a, b: a - b,
    lambda m, a, b: a * b,
    lambda m, a, b: a * b,
    lambda m, a, b: a / (2 + m.sin(b)),
    lambda m, a, b: m.exp(0.3 * m.sin(a)) * b,
    lambda m, a, b: m.cos(a - b),
    lambda m, a, b: 0.1 * a**2 + b,
]


class Program:
    """`run(m, array, p)` makes the same choices whatever the library `m`."""

    def __init__(self, seed):
        self.seed = seed
        numbers = np.random.default_rng(seed)
        self.tables = numbers.uniform(0.2, 1, (COUNT, BINS))
        self.point = numbers.uniform(0.2, 1, 2 * COUNT + 2)
        self.order = numbers.permutation(len(self.point)) if seed % 2 else range(len(self.point))

    def run(self, m, array, values):
        self.m, self.dice = m, random.Random(self.seed)
        self.p = [values[k] for k in self.order]
        self.fixed = [array(row) for row in self.tables]
        parts = [self.loop(self.dice.randint(1, 2))(0) for _ in range(self.dice.randint(1, 2))]
        return sum(parts) + self.p[-1] * self.fixed[0]

    def leaf(self):
        p, fixed = self.p, self.fixed
        return self.dice.choice(
            [
                lambda k: p[k % COUNT],
                lambda k: p[k % COUNT],
                lambda k: p[COUNT + k % COUNT],
                lambda k: p[(k + 1) % COUNT],
                lambda k: p[7 * k % 11],
                lambda k: p[-2],
                lambda k: p[k % COUNT] * fixed[k % COUNT],
                lambda k: p[-1] * fixed[3],
                lambda k: p[-2] * (1 + k % 4) / 4,
                lambda k: p[k % COUNT] + fixed[k % 3],
            ]
        )

    def term(self, depth):
        if depth == 0:
            return self.leaf()
        operation, a, b = self.dice.choice(OPERATIONS), self.term(depth - 1), self.leaf()
        return lambda k: operation(self.m, a(k), b(k))

    def loop(self, levels):
        dice = self.dice
        usual = self.loop(levels - 1) if levels > 1 else self.term(dice.randint(0, 3))
        other, odd = self.term(1), dice.choice([1000, 1000, 2, 9])
        count = dice.choice([3, 6]) if levels > 1 else dice.choice([4, 9, 26, COUNT])
        ragged, way = (
            dice.random() < 0.3,
            dice.choice(["sum", "signs", "product", "quotient", "all"]),
        )

        def total(outer):
            entries = range(outer, outer + count - ragged * (outer % 3))
            terms = [(other if k % odd == 1 else usual)(k) for k in entries]
            if way == "product":
                return math.prod(1 + 0.1 * self.m.sin(x) for x in terms)
            result = 1.0
            for k, x in enumerate(terms):
                if way == "quotient":
                    factor = 1.05 + 0.1 * self.m.cos(x)
                    result = result / factor if k % 3 else result * factor
                else:
                    result = result - x if way == "signs" and k % 2 else x + result
            return result / count + (terms[0] * terms[-1] if way == "all" else 0)

        return total

    def in_numpy(self, x):
        return self.run(np, np.asarray, x)

    def in_gna(self):
        free = [gna.Parameter(f"p{k}", x) for k, x in enumerate(self.point)]
        return self.run(gna, lambda row: gna.constant(row, "bin"), free), free


@pytest.mark.parametrize("seed", seeds(25))
def test_plans_and_derivatives_have_the_values_of_the_loops(seed, device):
    program = Program(seed)
    y, free = program.in_gna()
    x = program.point + 0.05
    jacobian = slopes(program.in_numpy, x)
    plan = gna.plan([y, gna.gradient((y * y).sum(), free)], free)
    values, gradient = plan(dict(zip(free, x, strict=True)))
    assert_allclose(values, program.in_numpy(x), rtol=1e-12, atol=1e-13)
    assert_allclose(gradient, 2 * jacobian @ values, rtol=1e-10, atol=1e-12)

    k = np.flatnonzero(jacobian.any(1))[0]
    batch = plan({free[k]: gna.constant([0.3, x[k]], "try")})[0]
    moved = np.where(np.arange(len(x)) == k, x, program.point)
    assert_allclose(np.take(batch, 1, batch.shape.index(2)), program.in_numpy(moved), atol=1e-12)

    for parameter, value in zip(free, x, strict=True):
        parameter.value = value
    found = gna.jacobian(y, free)
    assert_allclose(found.transpose("parameter", "bin").data, jacobian, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("seed", seeds(12))
def test_a_fit_has_the_minimum_and_the_covariance_of_the_loops(seed, device):
    """The data are the prediction at the priors' centres, so the Hessian has only first slopes."""
    program = Program(seed)
    y, free = program.in_gna()
    truth = program.point + 0.01 * np.cos(np.arange(len(free)))
    widths = np.linspace(0.05, 0.1, len(free))
    data = program.in_numpy(truth)
    compared = (
        gna.chi2(y, data, 1e-4)
        if seed % 3
        else sum(gna.chi2(y.sel(bin=i), data[i], 1e-4) for i in range(BINS))
    )
    priors = sum(((p - x) / width) ** 2 for p, x, width in zip(free, truth, widths, strict=True))
    result = gna.fit(compared + priors, free)

    jacobian = slopes(program.in_numpy, truth)
    expected = np.linalg.inv(1e4 * jacobian @ jacobian.T + np.diag(widths**-2))
    assert result.converged
    assert_allclose(list(result.values.values()), truth, atol=1e-6)
    assert_allclose(result.covariance, expected, atol=1e-7)
