"""What runs, and when."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pytest

import gna

# Name, operands, the wiring and the NumPy mirror. Each is one node, or one composite.
STEPS = [
    ("sin", 1, gna.sin, np.sin),
    ("add", 2, lambda a, b: a + b, np.add),
    ("multiply", 2, lambda a, b: a * b, np.multiply),
    ("sum", 1, lambda a: a.sum(), np.sum),
    ("view", 1, lambda a: a.transpose(*a.axes), np.array),
    ("cast", 1, lambda a: a.astype("float64"), np.array),
]


@dataclass(eq=False)
class Cell:
    """What a node should hold, and how often it may have run."""

    output: gna.Output
    operands: tuple = ()
    compute: object = None
    value: object = None
    stale: bool = False
    frozen: bool = False
    calls: int = 0


class Model:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.sources = [Cell(gna.variable(np.ones(3), "i"), value=np.ones(3)) for _ in range(4)]
        self.counts = Cell(gna.variable(np.ones(3), "i"), value=np.ones(3))
        self.nodes = []
        for _ in range(14):
            _, count, wire, compute = self.pick(STEPS)
            operands = [self.pick(self.sources + self.nodes) for _ in range(count)]
            if self.random.random() < 0.15:
                wire, compute, operands = self.statistic, self.pearson, [operands[0], self.counts]
            output = wire(*(operand.output for operand in operands))
            self.nodes.append(Cell(output, tuple(operands), compute, stale=True))
        self.plans = {}

    @staticmethod
    def statistic(prediction, counts):
        return gna.chi2(1 + gna.sin(prediction) ** 2, counts, "pearson", over="i")

    @staticmethod
    def pearson(prediction, counts):
        if (counts < 0).any():
            raise gna.EvaluationError
        mean = 1 + np.sin(prediction) ** 2
        return ((counts - mean) ** 2 / mean).sum()

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def taint_below(self, changed):
        reached = {changed}
        for cell in self.nodes:
            if reached.intersection(cell.operands):
                cell.stale = True
                if not cell.frozen:
                    reached.add(cell)

    def fresh(self, cell):
        if cell.frozen or not cell.compute:
            return cell.value
        return cell.compute(*map(self.fresh, cell.operands))

    def needed(self, cell):
        """The nodes that reading this one may run."""
        if cell.frozen or not cell.stale:
            return set()
        return {cell}.union(*map(self.needed, cell.operands))

    def evaluate(self, cell, action):
        """Reads or freezes, and tells whether that worked."""
        needed = self.needed(cell)
        try:
            expected = self.fresh(cell)
        except gna.EvaluationError:
            with pytest.raises(gna.EvaluationError, match="not negative"):
                action()
            assert cell.output.node.tainted
            self.accept_some_of(needed)
            return False
        action()
        for other in needed:
            other.calls, other.stale = other.calls + 1, False
        np.testing.assert_allclose(cell.output.data, expected, 1e-9, 1e-9)
        cell.value = expected
        return True

    def accept_some_of(self, needed):
        for other in needed:
            if not other.output.node.tainted:
                other.calls, other.stale = other.calls + 1, False

    def read(self):
        cell = self.pick(self.nodes)
        self.evaluate(cell, lambda: cell.output.data)

    def read_through_a_plan(self):
        cell = self.pick(self.nodes)
        needed = self.needed(cell)
        with suppress(gna.EvaluationError):
            expected = self.fresh(cell)
            if cell not in self.plans:
                self.plans[cell] = gna.plan(cell.output, vary=self.pick(self.sources).output)
            try:
                got = self.plans[cell]()
            except gna.EvaluationError as error:
                pytest.fail(str(error))
            np.testing.assert_allclose(got, expected, 1e-9, 1e-9)
        self.accept_some_of(needed)

    def set(self):
        cell = self.pick([*self.sources, self.counts])
        cell.output.value = cell.value = self.random.uniform(-0.2, 1, 3)
        self.taint_below(cell)

    def set_the_same(self):
        cell = self.pick([*self.sources, self.counts])
        cell.output.value = cell.value.copy()

    def freeze(self):
        cell = self.pick(self.nodes)
        cell.frozen = self.evaluate(cell, cell.output.node.freeze)

    def unfreeze(self):
        cell = self.pick([cell for cell in self.nodes if cell.frozen] or self.nodes)
        cell.output.node.unfreeze()
        cell.frozen = False
        if cell.stale:
            self.taint_below(cell)

    def switch(self):
        cell = self.pick(self.nodes)
        cell.output.node.switch_function("main" if cell.output.node.device == "cuda" else "gpu")
        cell.stale = True
        if not cell.frozen:
            self.taint_below(cell)

    def check(self):
        for cell in self.nodes:
            assert cell.output.node.calls == cell.calls
            assert cell.output.node.tainted == (cell.stale and not cell.frozen)


@pytest.mark.parametrize("seed", range(30))
def test_any_sequence_gives_fresh_values_and_runs_no_node_without_need(device, seed):
    model = Model(seed)
    actions = [model.read] * 4 + [model.set] * 2 + [model.set_the_same]
    actions += [model.freeze, model.unfreeze]
    actions += [model.switch] * 2 if device == "cuda" else []
    actions += [model.read_through_a_plan] if device == "cpu" or seed < 2 else []
    for _ in range(150):
        model.pick(actions)()
        model.check()


def test_wiring_computes_nothing(device):
    result = gna.exp(gna.variable([1.0, 2.0], "i"))
    assert (result.node.tainted, result.node.calls) == (True, 0)


def test_a_shared_ancestor_runs_once(device):
    shared = gna.exp(gna.variable([0.0, 0.0], "i"))
    assert ((shared + 1) * (shared + 2)).data.tolist() == [6, 6]
    assert shared.node.calls == 1


def test_setting_nan_again_does_not_taint():
    x = gna.variable(np.nan)
    result = gna.exp(x)
    assert np.isnan(result.data)
    x.value = np.nan
    assert not result.node.tainted


def test_a_frozen_node_is_a_constant_to_rewrites(device):
    x = gna.Parameter("x", 3.0)
    square = x * x
    result = square * x
    square.node.freeze()
    x.value = 2.0
    assert gna.jacobian(result, x).data.tolist() == [9]
    assert gna.gradient(result, x).data.tolist() == [9]
    assert gna.substitute(result, {x: 5.0}).data == 45
    assert gna.plan(result, vary=x)({x: 5.0}) == 45


def test_a_plan_follows_freezing_and_thawing(device):
    x = gna.Parameter("x", 3.0)
    square = x * x
    plan = gna.plan(square * x, vary=x)
    assert plan({x: 2.0}) == 8
    square.node.freeze()
    assert plan({x: 2.0}) == 18
    square.node.unfreeze()
    assert plan({x: 2.0}) == 8


def test_a_frozen_derivative_keeps_its_values(device):
    x = gna.Parameter("x", 3.0)
    slope = gna.jacobian(x * x, x)
    slope.node.freeze()
    x.value = 4.0
    assert slope.data.tolist() == [6]
    assert gna.plan(slope * x, vary=x)({x: 2.0}).tolist() == [12]
    slope.node.unfreeze()
    assert slope.data.tolist() == [8]


def test_substitute_shares_what_lies_upstream(device):
    x, y = gna.variable(1.0), gna.variable(0.0)
    shared = gna.exp(y)
    result = shared * x
    assert result.data == 1
    assert gna.substitute(result, {x: gna.constant([2.0, 3.0], "point")}).data.tolist() == [2, 3]
    assert (shared.node.calls, result.node.calls) == (1, 1)


@pytest.mark.parametrize(
    "wire",
    [
        lambda x: x,
        lambda x: x * 1,
        lambda x: x.rename({"i": "j"}),
        lambda x: gna.substitute(x * gna.sin(x), {gna.variable(0.0): 1.0}),
        lambda x: gna.jacobian(x * x, x),
    ],
    ids=["source", "product", "view", "unaffected", "derivative"],
)
def test_an_array_given_out_is_read_only_and_never_changes(device, wire):
    x = gna.variable([1.0, 2.0], "i")
    output = wire(x)
    held = output.data
    before = held.copy()
    with pytest.raises(ValueError, match="read-only"):
        held[0] = 5
    with pytest.raises(ValueError, match="WRITEABLE"):
        held.setflags(write=True)
    for value in (3.0, 4.0):
        x.value = value
        assert not np.array_equal(output.data, before)
    del x, output
    np.testing.assert_array_equal(held, before)


def test_the_results_of_a_plan_never_change(device):
    x = gna.variable([1.0, 2.0], "i")
    plan = gna.plan(x * x, vary=x)
    results = [plan({x: value}) for value in (1.0, 2.0, 3.0)]
    assert [result.tolist() for result in results] == [[1, 1], [4, 4], [9, 9]]
    assert not results[0].flags.writeable


def test_a_source_copies_the_array_that_it_is_given():
    values = np.ones(3)
    fixed, settable = gna.constant(values, "i"), gna.variable(np.zeros(3), "i")
    settable.value = values
    values[:] = 7
    assert (fixed + settable).data.tolist() == [2, 2, 2]
