"""A model's statistic and its gradient at many points at once."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import EvaluationError, WiringError
from gna.base.runtime import Scope, precision
from gna.fitting.fitter import Fitter
from gna.graph.axes import Array, Axis
from gna.graph.output import Output
from gna.graph.rewrites import Plan, gradient, substitute
from gna.graph.sources import Parameter, Variable, constant, variable
from gna.ops.algebra import take

_POINT, _ELEMENT = "point of a chain", "element of a chain"
_PARTS = 8
# A plan turns careful, and far slower, once its input outgrows the size that it was folded for. So
# the points get a last column that nothing reads, with so many times their largest value.
_HEADROOM = 16

Integers = NDArray[np.intp]


class Posterior:
    """A point is a row of the elements that vary: the `size` continuous ones, then the discrete.

    columns: their places among the fitter's elements.
    """

    def __init__(self, fitter: Fitter, rows: int) -> None:
        if fitter.statistic.axes:
            raise WiringError(
                f"A statistic to sample must be one number, but has axes {fitter.statistic.axes}."
            )
        self.fitter, self.rows = fitter, rows
        free = np.flatnonzero(~fitter.fixed).tolist()
        discrete = [k for k in free if k in fitter.choices]
        continuous = np.array([k for k in free if k not in fitter.choices], np.int64)
        self.columns = np.array([*continuous, *discrete], np.int64)
        self.size = continuous.size
        self.names = [fitter.names[k] for k in self.columns]
        self.choices = [np.sort(fitter.choices[k]) for k in discrete]
        self.lower, self.upper = fitter.lower[continuous], fitter.upper[continuous]
        self.periodic = fitter.periodic[continuous]
        self.circles = np.flatnonzero(self.periodic)
        self.periods = (self.upper - self.lower)[self.circles]
        self.evaluations, self.device = 0, fitter.statistic.node.device
        self._largest = _HEADROOM * np.max(abs(fitter.start[self.columns]), initial=1.0)
        self._plans: dict[int, tuple[Plan, Variable, Integers]] = {}

    def wrap(self, points: Array) -> Array:
        """Periodic elements into their bounds, in place."""
        if self.circles.size:
            lower = self.lower[self.circles]
            beyond = (points[:, self.circles] - lower) % self.periods
            inside = np.minimum(lower + beyond, np.nextafter(self.upper[self.circles], -np.inf))
            points[:, self.circles] = inside
        return points

    def shortest(self, differences: Array) -> Array:
        """Differences of periodic elements the short way round, in place."""
        if self.circles.size:
            turns = np.round(differences[..., self.circles] / self.periods)
            differences[..., self.circles] -= turns * self.periods
        return differences

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The statistic and its gradient. Where the graph refuses a point they are NaN."""
        self.evaluations += len(points)
        return self._in_batches(points, self.rows)

    def _in_batches(self, points: Array, rows: int) -> tuple[Array, Array]:
        if len(points) <= rows:
            return self._batch(points, rows)
        parts = [self._batch(points[k : k + rows], rows) for k in range(0, len(points), rows)]
        return np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts])

    def _batch(self, points: Array, rows: int) -> tuple[Array, Array]:
        if rows not in self._plans:
            self._plans[rows] = self._compile(rows)
            self.device = self._plans[rows][0].device
        plan, source, kept = self._plans[rows]
        count = len(points)
        padded = points if count == rows else points[np.arange(rows) % count]
        try:
            values, slopes = plan({source: self._with_headroom(padded)})
        except EvaluationError:
            # One refused point fails its whole batch, so look for it in smaller ones.
            if count == 1:
                return np.full(1, np.nan), np.full((1, self.size), np.nan)
            return self._in_batches(points, -(-rows // _PARTS))
        return values[:count].copy(), slopes[:count].take(kept, axis=1)

    def _with_headroom(self, points: Array) -> Array:
        return np.column_stack([points, np.full(len(points), self._largest)])

    def _compile(self, rows: int) -> tuple[Plan, Variable, Integers]:
        fitter, statistic = self.fitter, self.fitter.statistic
        start, places = fitter.start, np.full(fitter.elements.size, -1)
        places[self.columns] = np.arange(self.columns.size)
        batch = Axis(_POINT, rows)
        with Scope(statistic.node.device), precision("float64"):
            first = self._with_headroom(np.tile(start[self.columns], (rows, 1)))
            source = variable(first, [batch, Axis(_ELEMENT, first.shape[1])], "chains")
            replaced: dict[Parameter, Output] = {}
            sloped, order = [], list[bool]()
            for p, place in fitter.elements.places.items():
                axes, own = [p.axis(name) for name in p.axes], places[place]
                held = constant(np.where(own < 0, start[place], 0).reshape(p.shape), axes)
                if (own < 0).all():
                    replaced[p] = held
                    continue
                moving = take(source, _ELEMENT, constant(own.reshape(p.shape), axes))
                replaced[p] = moving + held if (own < 0).any() else moving
                if not p.choices:
                    sloped.append(p)
                    order.extend(own >= 0)
            slopes = gradient(statistic, sloped) if sloped else constant([0.0], "parameter")
            # What does not depend on the point still needs a row for each.
            zero = constant(np.zeros(rows), batch)
            # A plan of the gradient itself would refuse a point that has none. This gives NaN.
            outputs = [zero + x for x in substitute([statistic, slopes], replaced)]
            return Plan(outputs, source), source, np.flatnonzero(order)
