"""Long CPU loops run as machine code that is written for them, and share their sums among threads.

The random formulas keep to small whole numbers, so every order of operations gives NumPy's bits.
GNA_SEEDS=FIRST:LAST tries other formulas.
"""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_graphs import seeds, spread

import gna

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
both_precisions = pytest.mark.parametrize("dtype", ["float64", "float32"])

OPERATIONS = {
    "add": lambda m, a, b, c: a + b,
    "subtract": lambda m, a, b, c: a - b,
    "multiply": lambda m, a, b, c: a * b,
    "negate": lambda m, a, b, c: -a,
    "abs": lambda m, a, b, c: abs(a),
    "less": lambda m, a, b, c: a < b,
    "less_equal": lambda m, a, b, c: a <= b,
    "minimum": lambda m, a, b, c: m.minimum(a, b),
    "maximum": lambda m, a, b, c: m.maximum(a, b),
    "where": lambda m, a, b, c: m.where(a, b, c),
    "floor": lambda m, a, b, c: m.floor(a),
}
ROUNDED = {
    "divide": lambda m, a, b, c: a / b,
    "sqrt": lambda m, a, b, c: m.sqrt(a),
}
WHOLE = [
    *OPERATIONS.values(),
    *[lambda m, a, b, c: a * b + c] * 4,
    lambda m, a, b, c: c - a * b,
    lambda m, a, b, c: m.where(a < b, c, a),
    lambda m, a, b, c: m.floor(m.sqrt(abs(a))) - b,
    lambda m, a, b, c: m.floor((a + 0.5) / (1 + abs(b))),
    lambda m, a, b, c: m.floor(3 * m.sin(m.minimum(abs(a), 9))) + b,  # interrupts a compiled run
]


@both_precisions
@pytest.mark.parametrize("name", [*OPERATIONS, *ROUNDED])
def test_each_operation_treats_special_values_as_numpy_does(name, dtype):
    operation = (OPERATIONS | ROUNDED)[name]
    # To overflow float32 is an error, and a plan may divide by way of a reciprocal.
    extremes = [2**-40, 2**40] if dtype == "float32" or name == "divide" else [5e-324, 1.7e308]
    special = np.array([0.0, -0.0, 1, -2.5, np.inf, -np.inf, np.nan, *extremes], dtype)
    columns = np.tile(np.array(list(itertools.product(special, repeat=3))).T, 3)
    for single in (None, 0, 1, 2):
        inputs = [
            gna.variable(np.ones((), dtype)) if k == single else gna.variable(columns[k], "i")
            for k in range(3)
        ]
        turns = [inputs[k:] + inputs[:k] for k in range(3)]
        plan = gna.plan([operation(gna, *turn) for turn in turns], inputs)
        for number in special[:1] if single is None else special:
            arrays = [number if k == single else columns[k] for k in range(3)]
            for k, got in enumerate(plan(dict(zip(inputs, arrays, strict=True)))):
                expected = np.asarray(operation(np, *arrays[k:], *arrays[:k]), dtype)
                assert_array_equal(got, expected)
                if name not in ("minimum", "maximum"):  # which of two zeros wins is not defined
                    assert_array_equal(np.signbit(got[got == 0]), np.signbit(expected[got == 0]))


class RandomFormula:
    """Pairs of an output and its array, which is spread along (row, i)."""

    def __init__(self, random, dtype, rows, length):
        self.random, self.dtype, self.sizes = random, dtype, {"row": rows, "i": length}
        choices = [("i",), ("i",), (), ("row",), ("row", "i")]
        count = self.pick([1, 3, 8, 25])
        self.terms = [self.source(self.pick(choices) if k else ("i",)) for k in range(count)]
        self.variables = [output for output, _ in self.terms]

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def source(self, axes):
        values = self.random.integers(-5, 6, [self.sizes[name] for name in axes]).astype(float)
        return gna.variable(values.astype(self.dtype), axes), spread(values, axes, ("row", "i"))

    def grow(self, steps, reach):
        for _ in range(steps):
            operation = self.pick(WHOLE)
            chosen = [self.pick(self.terms[-reach:]) for _ in range(3)]
            output = operation(gna, *(output for output, _ in chosen))
            array = operation(np, *(array for _, array in chosen)).astype(float)
            if np.abs(array).max() > 12:
                output, array = output - 8 * gna.floor(output / 8), array % 8
            if array.min() == array.max():
                other, values = self.pick(self.terms[: len(self.variables)])
                output, array = output + other, array + values
            self.terms.append((output, array))

    def result(self, output, array):
        """The term as it is, or in one of the ways of summing it."""
        way = self.pick(["plain", "plain", "i", "row", "all", "weighted", "histogram"])
        if way == "weighted":
            weight, values = self.source(("row", "i"))
            output, array, way = output * weight, array * values, self.pick(["i", "row"])
        if way == "histogram" and output.axes == ("i",):
            count = self.pick([1, 7, 300])
            bins = self.random.integers(0, count, self.sizes["i"])
            filled = gna.histogram(
                {gna.Axis("bin", count): bins.astype(self.dtype)}, output, over="i"
            )
            return filled, np.bincount(bins, array[0], count)
        over = [name for name in output.axes if way in (name, "all")]
        output = output.sum(*over) if over else output
        gone = tuple(k for k, name in enumerate(self.sizes) if name not in output.axes)
        return output, spread(
            array.sum(gone), [n for n in self.sizes if n in output.axes], output.axes
        )

    def check(self, count):
        chosen = [self.terms[-1], *(self.pick(self.terms) for _ in range(count - 1))]
        results = [self.result(*term) for term in chosen]
        plan = gna.plan([output for output, _ in results], self.variables)
        for _ in range(2):
            for got, (_, expected) in zip(plan(), results, strict=True):
                assert_array_equal(got, expected)


@both_precisions
@pytest.mark.parametrize("seed", seeds(25))
def test_a_random_formula_matches_numpy(seed, dtype):
    random = np.random.default_rng(seed)
    length = int(random.choice([8, 16, 256, 512, 1024, 2048]) + random.integers(-3, 10))
    formula = RandomFormula(random, dtype, int(random.choice([1, 2, 3, 8, 9])), length)
    formula.grow(formula.pick([5, 20, 60, 200]), reach=formula.pick([3, 10, 60]))
    formula.check(formula.pick([1, 3, 20]))


@pytest.mark.parametrize("seed", seeds(2))
def test_a_formula_of_thousands_of_steps_matches_numpy(seed):
    formula = RandomFormula(np.random.default_rng(seed), ["float64", "float32"][seed % 2], 1, 45)
    formula.grow(1200, reach=formula.pick([8, 40]))
    formula.check(3)


@pytest.mark.parametrize("seed", seeds(12))
def test_threads_that_share_a_sum_lose_no_term(seed, set_threads):
    random = np.random.default_rng(seed)
    set_threads(int(random.choice([2, 3, 5])))
    rows, length = [(1, 100_003), (2, 60_001), (3, 30_011), (7, 9001), (257, 300)][seed % 5]
    formula = RandomFormula(random, ["float64", "float32"][seed % 2], rows, length)
    formula.grow(formula.pick([3, 10, 30]), reach=5)
    formula.check(formula.pick([1, 3, 6]))


@pytest.mark.parametrize("rows", [2, 7, 8, 19])
@pytest.mark.parametrize("columns", [3, 255, 1030])
def test_rows_that_one_pass_takes_together_lose_no_term(rows, columns):
    random = np.random.default_rng(rows)
    a, x, y = (random.integers(-4, 5, n) * 1.0 for n in ((rows, columns), rows, columns))
    inputs = [gna.variable(a, ["row", "i"]), gna.variable(x, "row"), gna.variable(y, "i")]
    terms = abs(inputs[0] - inputs[1]) * inputs[2]
    found = gna.plan([terms.sum("row"), terms.sum("i"), terms.sum()], inputs)({})
    expected = abs(a - x[:, None]) * y
    for own, axis in zip(found, (0, 1, None), strict=True):
        assert_array_equal(own, expected.sum(axis))
