"""A list of events with the density that predicts them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gna.base.errors import EvaluationError
from gna.base.runtime import Scope, precision
from gna.graph.axes import Array, Axis
from gna.graph.output import Output
from gna.graph.rewrites import substitute
from gna.graph.sources import Parameter, constant
from gna.ops.data_terms import live
from gna.ops.elementary import log, maximum
from gna.ops.selection import where

EVENT = "event"
# Asimov data are the points of Gauss rules of this order, in so many cells around each peak.
ORDER, CELLS_OF_A_PEAK = 4, 32
# Their even cells are as narrow as the narrowest peak, which a scan may move anywhere.
EVEN_CELLS = (16, 2048)
# Points with under this share of the events are left out, since a density may underflow there.
NEGLIGIBLE = 1e-16
# A sum over points that misses the expected events by this share has not resolved the density.
UNRESOLVED = 1e-3

# Values of parameters, with a row for each case in front. The others keep their present values.
Rows = Mapping[Parameter, Array]


@dataclass(frozen=True, eq=False)
class Events:
    """bins: over the range, for figures.

    x: one number that stands for an event.
    density, parts: the events per unit of x, in all and by component. expected: its integral.
    peaks: pairs of a place where the density changes fast, and the distance over which it does.
    errors: of the normalisations that are numerical.
    data, weights: the events. Only Asimov data, and the filler of an empty list, have weights.
    term: -2 ln L of them.
    """

    bins: Axis
    x: Output
    density: Output
    parts: dict[str, Output]
    expected: Output
    peaks: list[tuple[Output, Output]]
    errors: list[Output]
    data: Output
    weights: Output | None
    term: Output

    @property
    def edges(self) -> Array:
        return np.asarray(self.bins.edges)

    def likelihood(self, data: Output, weights: Output | None) -> Output:
        """2 (expected - sum of ln density). An event of the weight 0 does not count."""
        with Scope(self.density.node.device), precision("float64"):
            heights = maximum(substitute(self.density, {self.x: data}), 0.0)
            each = log(heights if weights is None else where(weights > 0, heights, 1.0))
            return 2 * (self.expected - (each if weights is None else weights * each).sum(EVENT))

    def seeing(self, data: Output, weights: Output | None) -> Events:
        return replace(self, data=data, weights=weights, term=self.likelihood(data, weights))

    def rewired(self, change: Callable[[Output], Output]) -> Events:
        changed = replace(
            self,
            density=change(self.density),
            parts={name: change(part) for name, part in self.parts.items()},
            expected=change(self.expected),
            peaks=[(change(place), change(width)) for place, width in self.peaks],
            errors=[change(error) for error in self.errors],
        )
        return changed.seeing(self.data, self.weights)

    def read(self, output: Output, rows: Rows, points: Array | None = None) -> Array:
        """A row for each case, along which x takes that row of the points.

        It is computed on the CPU, so that every device gets the same toys.
        """
        case, behind = Axis("case", _count(rows)), live(output)
        used: dict[Output, Output] = {
            p: constant(values, [case, *map(p.axis, p.axes)])
            for p, values in rows.items()
            if p._parameter.id in behind
        }
        axes = [case]
        if points is not None:
            axes.append(Axis("point of x", points.shape[-1]))
            used[self.x] = constant(points, axes)
        with Scope("cpu"), precision("float64"):
            found = substitute(output, used, device="cpu") + constant(0.0, axes)
            return found.transpose(*(axis.name for axis in axes)).data

    def cells(self, rows: Rows, around_a_peak: int, even: int | None = None) -> Array:
        """Edges for each case, which resolve the density and include those of the bins."""
        low, high = self.edges[[0, -1]]
        peaks = [[self.read(x, rows)[:, None] for x in pair] for pair in self.peaks]
        if not all(np.isfinite(pair).all() for pair in peaks):
            raise EvaluationError("A shape has a width that is not positive at these values.")
        if even is None:
            narrowest = min((width.min() for _, width in peaks), default=np.inf)
            even = int(np.clip((high - low) / narrowest, *EVEN_CELLS))
            even = max(even, EVEN_CELLS[1] // 8 * bool(self.errors))
        shared = np.union1d(np.linspace(low, high, even + 1), self.edges)
        edges = [np.tile(shared, (_count(rows), 1))]
        steps = np.linspace(0, 1, around_a_peak + 1)[1:-1]
        for place, width in peaks:
            first, last = (np.arcsinh((end - place) / width) for end in (low, high))
            edges.append(place + width * np.sinh(first + (last - first) * steps))
        return np.sort(np.clip(np.hstack(edges), low, high))

    def heights(self, rows: Rows, points: Array, widths: Array) -> Array:
        """The density at the points of a rule that has these weights, if it can give events."""
        heights, expected = self.read(self.density, rows, points), self.read(self.expected, rows)
        if not (valid := heights >= -1e-12 * abs(heights).max(1, keepdims=True)).all():
            place = np.broadcast_to(points, heights.shape)[~valid][0]
            raise EvaluationError(
                f"The density of the events is {heights[~valid][0]:.3g} at {place:g}, so there are"
                " no pseudo-data at these values. Give the yields and coefficients bounds."
            )
        if np.any(abs((heights * widths).sum(1) - expected) > UNRESOLVED * expected):
            raise EvaluationError(
                "The density is too narrow for pseudo-data at these values. Say where its peak is,"
                " with gna.Density(function, peak=, width=)."
            )
        return np.maximum(heights, 0)

    def rule(self, rows: Rows) -> tuple[Array, Array]:
        """Points and weights that integrate over the range, in a row for each case."""
        edges = self.cells(rows, CELLS_OF_A_PEAK)
        nodes, weights = np.polynomial.legendre.leggauss(ORDER)
        widths = np.diff(edges)[..., None]
        points = edges[:, :-1, None] + widths * (1 + nodes) / 2
        return points.reshape(len(edges), -1), (widths * weights / 2).reshape(len(edges), -1)

    def asimov(self, rows: Rows, batch: Sequence[Axis] = ()) -> Events:
        """With weighted points for data, each of which stands for the events around it."""
        points, widths = self.rule(rows)
        weights = widths * self.heights(rows, points, widths)
        weights[weights < NEGLIGIBLE * weights.sum(1, keepdims=True)] = 0
        axes = [*batch, Axis(EVENT, points.shape[-1])]
        shape = [axis.size for axis in axes]
        return self.seeing(*(constant(x.reshape(shape), axes) for x in (points, weights)))

    def binned(self, output: Output) -> Output:
        """The integral of a density over each bin, by a rule for the present values."""
        (points,), (widths,) = self.rule({})
        inside = np.searchsorted(self.edges, points, "right").clip(1, self.bins.size) - 1
        matrix = widths * (inside == np.arange(self.bins.size)[:, None])
        with Scope(output.node.device), precision("float64"):
            heights = substitute(output, {self.x: constant(points, "point of x")})
            return (constant(matrix, [self.bins, heights.axis("point of x")]) * heights).sum(
                "point of x"
            )


def _count(rows: Rows) -> int:
    return max(map(len, rows.values()), default=1)
