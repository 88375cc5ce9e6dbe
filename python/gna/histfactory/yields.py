"""The expected events of each sample in each bin: (nominal + shifts) times factors.

The interpolations are pyhf's defaults, "code4p" for a histosys and "code4" for a normsys. Between
-1 and 1, each is the polynomial of degree 6 that meets the outer pieces with two derivatives.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

import numpy as np

from gna.graph.axes import Array, Axis
from gna.graph.output import Output
from gna.graph.sources import constant
from gna.histfactory.parameters import BIN, BINNED, Nuisances
from gna.histfactory.workspace import Modifier, Workspace
from gna.ops.algebra import contract, product, take
from gna.ops.elementary import exp, log
from gna.ops.histogram import histogram
from gna.ops.selection import concatenate, stack, where

MODE = os.environ.get("HF", "")
POWERS = np.arange(1, 7)
AT_THE_ENDS = np.array(
    [
        factor * float(end) ** (POWERS - order)
        for end in (1, -1)
        for order, factor in enumerate((1, POWERS, POWERS * (POWERS - 1)))
    ]
)


class Yields:
    def __init__(self, workspace: Workspace, nuisances: Nuisances) -> None:
        self._samples, self._nuisances = workspace.samples, nuisances
        sizes = [len(sample.yields) for sample in self._samples]
        self._starts = np.cumsum([0, *sizes])
        self.cell, self._sample = Axis("cell", sum(sizes)), Axis("sample", len(sizes))
        self._nominal = np.concatenate([sample.yields for sample in self._samples], dtype=float)
        self.bins = np.concatenate([x.start + np.arange(len(x.yields)) for x in self._samples])
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        y = constant(self._nominal, self.cell, "nominal")
        if uses := self._uses("histosys"):
            y = y + self._shifts(uses)
        rate = None
        if uses := self._uses("normsys"):
            rate = self._normsys(uses)
        if rate is not None:
            y = y * take(rate, "sample", constant(self.owners, self.cell))
        if uses := self._uses("normfactor", "lumi", *BINNED):
            for f in self._factors(uses):
                y = y * f
        self.cells = y

    def _uses(self, *kinds):
        return [(k, m) for k, s in enumerate(self._samples) for m in s.modifiers if m.kind in kinds]

    def _stacked(self, uses, axis):
        names = {name: k for k, name in enumerate(sorted({m.name for _, m in uses}))}
        if "u" in MODE:
            names = {name: k for k, name in enumerate(sorted({m.name for _, m in self._uses("normsys", "histosys")}))}
            if not hasattr(self, "_a"):
                self._a = stack([self._nuisances.parameters[name] for name in names], axis)
            return self._a, names
        return stack([self._nuisances.parameters[name] for name in names], axis), names

    def _shifts(self, uses):
        alpha, names = self._stacked(uses, "alpha")
        cells = np.array([c for k, m in uses for c in range(self._starts[k], self._starts[k + 1])])
        which = np.array([names[m.name] for _, m in uses for _ in m.low])
        up = np.array([x for _, m in uses for x in m.high]) - self._nominal[cells]
        down = np.array([x for _, m in uses for x in m.low]) - self._nominal[cells]
        a2 = alpha * alpha
        even = where(a2 > 1, abs(alpha), a2 * (15 + a2 * (3 * a2 - 10)) / 8)
        if "s" in MODE:
            e = Axis("entry", cells.size)
            w = constant(which, e)
            t = take(alpha, "alpha", w) * constant((up - down) / 2, e) + take(even, "alpha", w) * constant((up + down) / 2, e)
            return histogram({self.cell: constant(cells, e)}, t, over="entry")
        tables = np.zeros((2, self.cell.size, len(names)))
        tables[:, cells, which] = (up - down) / 2, (up + down) / 2
        axes = [self.cell, "alpha"]
        return contract(constant(tables[0], axes), alpha, over="alpha") + contract(constant(tables[1], axes), even, over="alpha")

    def _normsys(self, uses):
        alpha, names = self._stacked(uses, "alpha")
        rows = np.array([k for k, _ in uses])
        which = np.array([names[m.name] for _, m in uses])
        hi, lo = np.log([[m.high[0], m.low[0]] for _, m in uses]).T
        H, L = np.exp(hi), np.exp(lo)
        coef = np.linalg.solve(AT_THE_ENDS, np.array([H - 1, H * hi, H * hi**2, L - 1, -L * lo, L * lo**2]))
        table = np.vstack([coef, hi, -lo])
        if "d" in MODE:
            axes = [self._sample, Axis("alpha", len(names))]
            dense = np.zeros((8, self._sample.size, len(names)))
            dense[:, rows, which] = table
            a, table = alpha, dense
        else:
            axes = [Axis("entry", len(rows))]
            a = take(alpha, "alpha", constant(which, axes))
        c = [constant(x, axes) for x in table]
        poly = c[5] * a
        for k in range(4, -1, -1):
            poly = (poly + c[k]) * a
        if "p" in MODE:
            return product(where(abs(a) < 1, 1 + poly, exp(a * where(a > 0, c[6], c[7]))), "alpha")
        logs = where(abs(a) < 1, log(1 + poly), a * where(a > 0, c[6], c[7]))
        if "d" in MODE:
            return exp(logs.sum("alpha"))
        return exp(histogram({self._sample: constant(rows, axes)}, logs, over="entry"))

    def _factors(self, uses):
        P = self._nuisances.parameters
        names = sorted({m.name for _, m in uses}, key=lambda n: (bool(P[n].shape), n))
        single = [P[n] for n in names if not P[n].shape]
        parts = [stack([1.0, *single], BIN), *(P[n] for n in names if P[n].shape)]
        values = concatenate(parts, BIN)
        first = dict(zip(names, np.cumsum([1] + [P[n].size for n in names]), strict=False))
        depth = np.zeros(len(self._samples), int)
        layers = []
        for k, m in uses:
            if depth[k] == len(layers):
                layers.append(np.zeros(self.cell.size))
            s = self._samples[k]
            at = first[m.name] + self._nuisances.offsets.get((m.name, s.channel), 0)
            layers[depth[k]][self._starts[k] : self._starts[k + 1]] = at + np.arange(len(s.yields)) * (m.kind in BINNED)
            depth[k] += 1
        return [take(values, BIN, constant(x, self.cell)) for x in layers]

    def total(self, bins):
        if "m" in MODE:
            return contract(constant(1.0 * (np.arange(bins.size)[:, None] == self.bins), [bins, self.cell]), self.cells, over="cell")
        return histogram({bins: constant(self.bins, self.cell)}, self.cells, over="cell")
