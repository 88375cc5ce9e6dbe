"""The expected events of each sample in each bin: the nominal ones plus shifts, times factors.

One sample in one bin is a cell, and all cells lie along one axis.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from gna.graph.axes import Axis
from gna.graph.output import Output, apply
from gna.graph.sources import constant
from gna.histfactory.parameters import BIN, BINNED, WorkspaceParameters
from gna.histfactory.workspace import Modifier, Workspace
from gna.ops.algebra import contract, take
from gna.ops.elementary import exp
from gna.ops.histogram import histogram
from gna.ops.selection import concatenate, stack

# Between variations within this factor of 1, a normsys stays positive, and so has a logarithm.
MILD = 3.0
# A table of the shifts of each cell by each histosys is a list if less than this share is filled.
SPARSE = 0.2

Uses = list[tuple[int, Modifier]]  # each with the position of its sample


class Yields:
    def __init__(self, workspace: Workspace, parameters: WorkspaceParameters) -> None:
        self._samples, self._parameters = workspace.samples, parameters
        self._sizes = [len(sample.yields) for sample in self._samples]
        self._starts = np.cumsum([0, *self._sizes]).tolist()
        self._cell = Axis("cell", self._starts[-1])
        self._nominal = np.array([x for sample in self._samples for x in sample.yields], float)
        cells = constant(self._nominal, self._cell, "nominal yields")
        if uses := self._uses("histosys"):
            cells = cells + self._shifts(uses).named("histosys")
        mild: Uses = []
        strong: Uses = []
        for use in self._uses("normsys"):
            ends = use[1].low + use[1].high
            (mild if min(ends) >= 1 / MILD and max(ends) <= MILD else strong).append(use)
        if mild:
            cells = cells * self._rates(mild).named("normsys")
        for factor in self._factors(self._uses("normfactor", "lumi", *BINNED), strong):
            cells = cells * factor
        self._cells = cells.named("yields")

    def total(self, bins: Axis) -> Output:
        return histogram({bins: self._bins()}, self._cells, over=self._cell.name)

    def by_sample(self, bins: Axis) -> Output:
        """Along one more axis, on which the samples of one name in all channels are one entry."""
        names = _numbered(sample.name for sample in self._samples)
        places = {
            Axis("sample", labels=names): self._repeated([names[x.name] for x in self._samples]),
            bins: self._bins(),
        }
        return histogram(places, self._cells, over=self._cell.name)

    def _bins(self) -> Output:
        places = [x.start + k for x in self._samples for k in range(len(x.yields))]
        return constant(places, self._cell)

    def _repeated(self, by_sample: Iterable[int]) -> Output:
        return constant(np.repeat(list(by_sample), self._sizes), self._cell)

    def _uses(self, *kinds: str) -> Uses:
        every = enumerate(self._samples)
        return [(k, x) for k, sample in every for x in sample.modifiers if x.kind in kinds]

    def _alphas(self, uses: Uses) -> tuple[Output, list[int]]:
        """Their parameters along "alpha", and the position of each use's among those."""
        names = _numbered(sorted({modifier.name for _, modifier in uses}))
        alphas = stack([self._parameters.named[name] for name in names], "alpha")
        return alphas, [names[modifier.name] for _, modifier in uses]

    def _shifts(self, uses: Uses) -> Output:
        alphas, columns = self._alphas(uses)
        rows = [cell for k, _ in uses for cell in range(self._starts[k], self._starts[k + 1])]
        up = np.array([x for _, modifier in uses for x in modifier.high]) - self._nominal[rows]
        down = np.array([x for _, modifier in uses for x in modifier.low]) - self._nominal[rows]
        columns = np.repeat(columns, [self._sizes[k] for k, _ in uses]).tolist()
        halves, shapes = ((up - down) / 2, (up + down) / 2), (alphas, apply("RoundedAbs", alphas))
        if len(rows) < SPARSE * self._cell.size * alphas.size:
            index = constant(np.array(columns, float), "shift")
            odd, even = (
                constant(x, "shift") * take(y, "alpha", index)
                for x, y in zip(halves, shapes, strict=True)
            )
            cells = constant(np.array(rows, float), "shift")
            return histogram({self._cell: cells}, odd + even, over="shift")
        tables = np.zeros((2, self._cell.size, alphas.size))
        tables[:, rows, columns] = halves
        odd, even = (
            contract(constant(table, [self._cell, "alpha"]), shape, over="alpha")
            for table, shape in zip(tables, shapes, strict=True)
        )
        return odd + even

    def _normsys(self, uses: Uses, axis: str, logarithm: bool) -> Output:
        alphas, places = self._alphas(uses)
        low, high = np.transpose([modifier.low + modifier.high for _, modifier in uses])
        own = take(alphas, "alpha", constant(np.array(places, float), axis))
        return apply("VariationFactor", own, low, high, logarithm=logarithm)

    def _rates(self, uses: Uses) -> Output:
        """A sum of logarithms takes any number of factors for each sample."""
        samples = Axis("sample", len(self._samples))
        owners = constant(np.array([k for k, _ in uses], float), "use")
        sums = histogram({samples: owners}, self._normsys(uses, "use", True), over="use")
        return take(exp(sums), samples.name, self._repeated(range(samples.size)))

    def _factors(self, uses: Uses, strong: Uses) -> Iterator[Output]:
        """Each cell's first factor, then its second, and so on, with 1 where it has no more."""
        if not (uses or strong):
            return
        used = {modifier.name for _, modifier in uses}
        factors = [p for name, p in self._parameters.named.items() if name in used]
        factors.sort(key=lambda p: p.shape)
        # Joined by shape, like parameters become one array in a plan.
        parts = [constant([1.0], BIN)]
        for shape, alike in groupby(factors, lambda p: p.shape):
            parts.append((concatenate if shape else stack)(alike, BIN))
        ends = np.cumsum([1, *(p.size for p in factors)]).tolist()
        first = {p.name: place for p, place in zip(factors, ends, strict=False)}
        places: list[list[tuple[int, bool]]] = [[] for _ in self._samples]
        for k, (kind, name, *_) in uses:
            offset = self._parameters.offsets.get((name, self._samples[k].channel), 0)
            places[k].append((first[name] + offset, kind in BINNED))
        if strong:
            parts.append(self._normsys(strong, BIN, False))
            for place, (k, _) in enumerate(strong, start=ends[-1]):
                places[k].append((place, False))
        values = concatenate(parts, BIN).named("factors")
        for depth in range(max(map(len, places))):
            index = np.zeros(self._cell.size)
            for start, size, own in zip(self._starts, self._sizes, places, strict=False):
                for place, is_binned in own[depth : depth + 1]:
                    index[start : start + size] = place + np.arange(size) if is_binned else place
            yield take(values, BIN, constant(index, self._cell))


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: k for k, name in enumerate(dict.fromkeys(names))}
