import os
import numpy as np
from gna.graph.axes import Array, Axis
from gna.graph.output import Output, apply
from gna.graph.sources import constant
from gna.histfactory.parameters import BIN, BINNED, Nuisances
from gna.ops.algebra import contract, product, take
from gna.ops.elementary import exp, log
from gna.ops.histogram import histogram
from gna.ops.selection import concatenate, stack, where

MODE = os.environ.get("HF", "")

class Yields:
    def __init__(self, workspace, nuisances) -> None:
        self._samples, self._nuisances = workspace.samples, nuisances
        sizes = [len(sample.yields) for sample in self._samples]
        self._starts = np.cumsum([0, *sizes])
        self.cell, self._sample = Axis("cell", sum(sizes)), Axis("sample", len(sizes))
        self._nominal = np.concatenate([sample.yields for sample in self._samples], dtype=float)
        self.bins = np.concatenate([x.start + np.arange(len(x.yields)) for x in self._samples])
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        seen = {}
        self.rank = np.repeat([seen.setdefault(s.channel, []).append(1) or len(seen[s.channel])-1 for s in self._samples], sizes)
        y = self.lay(self._nominal)
        if uses := self._uses("histosys"):
            y = y + self._shifts(uses)
        if uses := self._uses("normsys"):
            y = y * self._normsys(uses)
        if uses := self._uses("normfactor", "lumi", *BINNED):
            for f in self._factors(uses):
                y = y * f
        self.cells = y

    def lay(self, v, *more):
        if "b" not in MODE: return constant(v, [self.cell, *more])
        out = np.zeros((self.bins.max()+1, self.rank.max()+1, *v.shape[1:]))
        out[self.bins, self.rank] = v
        return constant(out, ["bin", "process", *more])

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
        even = apply("RoundedAbs", alpha)
        tables = np.zeros((2, self.cell.size, len(names)))
        tables[:, cells, which] = (up - down) / 2, (up + down) / 2
        return contract(self.lay(tables[0], "alpha"), alpha, over="alpha") + contract(self.lay(tables[1], "alpha"), even, over="alpha")

    def _normsys(self, uses):
        alpha, names = self._stacked(uses, "alpha")
        rows = np.array([k for k, _ in uses])
        which = np.array([names[m.name] for _, m in uses])
        table = np.array([[m.low[0], m.high[0]] for _, m in uses]).T
        table = np.maximum(table, 0.2)
        if "d" in MODE:
            axes = [self._sample, Axis("alpha", len(names))]
            dense = np.zeros((2, self._sample.size, len(names)))
            dense[:, rows, which] = table - 1
            if "B" in MODE:
                return exp(apply("VariationFactor", alpha, *(1 + self.lay(x[self.owners], "alpha") for x in dense), logarithm=True).sum("alpha"))
            rate = exp(apply("VariationFactor", alpha, *(constant(1 + x, axes) for x in dense), logarithm=True).sum("alpha"))
        else:
            axes = [Axis("entry", len(rows))]
            a = take(alpha, "alpha", constant(which, axes))
            logs = apply("VariationFactor", a, *(constant(x, axes) for x in table), logarithm=True)
            if "B" in MODE:
                return exp(histogram({Axis("bin", self.bins.max()+1): constant(self.bins[rows], axes), Axis("process", self.rank.max()+1): constant(self.rank[rows], axes)}, logs, over="entry"))
            rate = exp(histogram({self._sample: constant(rows, axes)}, logs, over="entry"))
        return take(rate, "sample", self.lay(self.owners))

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
        return [take(values, BIN, self.lay(x)) for x in layers]

    def total(self, bins):
        if "b" in MODE: return self.cells.sum("process")
        return histogram({bins: constant(self.bins, self.cell)}, self.cells, over="cell")
