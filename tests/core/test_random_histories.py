"""Nodes are made, set, frozen, copied, read and dropped in a random order, beside a plain model.

GNA_SEEDS=FIRST:LAST tries other histories.
"""

import pickle
from dataclasses import dataclass, field

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_graphs import seeds

import gna

# Each with the number of axes that it needs: none, (i) or (row, i).
STEPS = [
    (0, lambda x, y: x + y, np.add),
    (0, lambda x, y: x - y, np.subtract),
    (0, lambda x, y: gna.sin(x * y), lambda a, b: np.sin(a * b)),
    (0, lambda x, y: 0.5 * x, lambda a, b: 0.5 * a),
    (0, lambda x, y: 1 - x, lambda a, b: 1 - a),
    (0, lambda x, y: gna.cos(x), lambda a, b: np.cos(a)),
    (0, lambda x, y: gna.minimum(x, y), np.minimum),
    (0, lambda x, y: x.transpose(), lambda a, b: a),
    (0, lambda x, y: gna.substitute(x + y, {}), np.add),
    (0, lambda x, y: gna.stack([x, y], "k").sel(k=0), lambda a, b: a + 0 * b),
    (1, lambda x, y: x.sum() / 6, lambda a, b: a.sum() / 6),
    (1, lambda x, y: x.sel(i=1), lambda a, b: a[..., 1] if a.ndim == 1 else a[:, 1:2]),
    (1, lambda x, y: x.sel(i=slice(None)), lambda a, b: a),
    (2, lambda x, y: x.sel(row=1), lambda a, b: a[1]),
    (2, lambda x, y: x.sel(row=slice(1, 2)).sel(row=0), lambda a, b: a[1]),
    (2, lambda x, y: x.transpose("i"), lambda a, b: a),
]


@dataclass(eq=False)
class Model:
    """What a node should hold. It outlives the node."""

    fixed: np.ndarray | None = None  # of a source, or of a frozen node
    compute: object = None
    operands: tuple = ()

    def value(self, known=None):
        known = {} if known is None else known
        if self not in known:
            if self.fixed is None:
                known[self] = np.asarray(self.compute(*(x.value(known) for x in self.operands)))
            else:
                known[self] = self.fixed
        return known[self]


def aligned(array, axes):
    array = array.T if axes == ("i", "row") else array
    return array[:, None] if axes == ("row",) else array


@dataclass
class History:
    random: np.random.Generator
    sources: list = field(default_factory=list)
    nodes: list = field(default_factory=list)
    plans: list = field(default_factory=list)
    held: list = field(default_factory=list)

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def any(self):
        return self.pick(self.pick([self.nodes[-2:], self.nodes, self.sources]) or self.sources)

    def source(self, axes):
        values = self.random.uniform(-1, 1, (2, 3)[2 - len(axes) :])
        self.sources.append((gna.variable(values, axes), Model(values)))

    def make(self):
        (x, first), (y, second) = self.any(), self.any()
        needed, wire, compute = self.pick(STEPS)
        if {"i", "row"} >= set(x.axes) >= set(("i", "row")[:needed]):
            self.nodes.append((wire(x, y), Model(None, compute, (first, second))))

    def set(self):
        output, model = self.pick(self.sources)
        output.value = model.fixed = self.random.uniform(-1, 1, output.shape)

    def read(self):
        output, model = self.any()
        array = output.data
        assert_allclose(aligned(array, output.axes), model.value(), atol=1e-12)
        if self.random.random() < 0.3:
            self.held.append((array, array.copy()))

    def release(self):
        if self.held:
            assert_array_equal(*self.held.pop(self.random.integers(len(self.held))))

    def drop(self):
        if (kept := self.pick([self.nodes, self.plans])) and len(kept) > 2:
            del kept[self.random.integers(len(kept))]

    def freeze(self):
        output, model = self.any()
        if model.compute:
            model.fixed = model.value()
            output.node.freeze()

    def thaw(self):
        for output, model in self.nodes:
            if model.fixed is not None and self.random.random() < 0.5:
                model.fixed = None
                output.node.unfreeze()

    def snapshot(self):
        output, model = self.any()
        self.nodes.append((gna.snapshot(output), Model(model.value(), lambda a: a, (model,))))

    def profile(self):
        with gna.profile():
            self.read()

    def plan(self):
        (output, model), (source, origin) = self.any(), self.pick(self.sources)
        self.plans.append((gna.plan(output, source), output.axes, model, source, origin))

    def call(self):
        if self.plans:
            plan, axes, model, source, origin = self.pick(self.plans)
            values = self.random.uniform(-1, 1, source.shape)
            got = aligned(plan({source: values}), axes)
            assert_allclose(got, model.value({origin: values}), atol=1e-12)

    def copy(self):
        """Goes on with a pickled copy of everything."""
        both = self.sources + self.nodes
        copies = pickle.loads(pickle.dumps([output for output, _ in both]))
        both = [(copy, model) for copy, (_, model) in zip(copies, both, strict=True)]
        self.sources, self.nodes = both[: len(self.sources)], both[len(self.sources) :]
        self.plans.clear()


@pytest.mark.parametrize("seed", seeds(20))
def test_every_read_gives_what_the_model_holds(seed):
    history = History(np.random.default_rng(seed))
    for axes in [(), (), ("i",), ("row", "i")][: history.pick([2, 4])]:
        history.source(axes)
    weights = {"make": 20, "set": 12, "read": 25, "release": 5, "drop": 8, "freeze": 6, "thaw": 5}
    weights |= {"snapshot": 1, "profile": 3, "plan": 2, "call": 6, "copy": 1}
    moves = [name for name, weight in weights.items() for _ in range(weight)]
    for _ in range(400):
        getattr(history, history.pick(moves))()
    while history.held:
        history.release()
