"""A statistic as a plain function of a vector, for other libraries' minimisers and samplers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gna import _core
from gna.base.cached import cached_property
from gna.base.errors import EvaluationError, WiringError
from gna.base.runtime import Scope, precision
from gna.fitting.fitter import Fitter, Mask
from gna.fitting.model import Model
from gna.fitting.parameters import as_values
from gna.fitting.terms import total
from gna.graph.axes import Array, Axis, as_numbers, plain
from gna.graph.output import Output
from gna.graph.rewrites import Plan, gradient
from gna.graph.sources import Parameter, as_output, as_parameters, constant
from gna.graph.traversal import reach


class Cost:
    """A model's statistic, or a statistic in some parameters, for iminuit, SciPy and emcee.

    It is a function of the elements that a fit would vary, given as one vector or one by one. Where
    the graph refuses a point, or outside the bounds, it is infinite.

    fix: values at which to hold parameters or elements. A discrete parameter must be held.

    names, start: of those elements.
    bounds: a pair for each, infinite for a periodic one, whose value wraps.

    >>> import gna
    >>> mean = gna.Parameter("mean", 0.0)
    >>> cost = Cost(gna.chi2(mean, 3.0, variance=1.0), [mean])
    >>> cost.names, cost([1.0]), cost.gradient([1.0]), cost.log_probability([[1.0], [2.0]])
    (('mean',), 4.0, array([-4.]), array([-2. , -0.5]))
    """

    errordef = 1.0

    def __init__(
        self,
        model: Model | Output,
        parameters: Parameter | Iterable[Parameter] | None = None,
        *,
        fix: Mapping[Any, ArrayLike] | None = None,
    ) -> None:
        if isinstance(model, Model) != (parameters is None):
            raise WiringError("A cost takes a model alone, or a statistic and its parameters.")
        if isinstance(model, Model):
            fitter = model._fitter()
        else:
            fitter = Fitter(as_output(model, "statistic"), as_parameters(parameters))
        self._statistic, self._sources = fitter.statistic, fitter.elements.parameters
        if self._statistic.axes:
            raise WiringError(f"A cost is one number, but this has axes {self._statistic.axes}.")
        self._point, fixed = fitter.start, fitter.fixed
        self._were_fixed = [p.fixed for p in self._sources]
        self._follows = fitter.fixed_for_good
        for key, value in as_values(fix or {}).items():
            place = fitter.elements.write(self._point, key, value)
            fixed[place], self._follows[place] = True, False
        _require_valid(fitter, self._point, fixed)
        self._varied = varied = np.flatnonzero(~fixed)
        self._lower, self._upper = fitter.lower[varied], fitter.upper[varied]
        self._periodic = fitter.periodic[varied]
        self.names = tuple(fitter.names[k] for k in varied)
        ends = np.where(self._periodic, [[-np.inf], [np.inf]], [self._lower, self._upper])
        self.bounds = [(low, high) for low, high in ends.T.tolist()]
        self._parameters = dict(zip(self.names, self.bounds, strict=True))  # iminuit reads this.
        self._value_plan(self._arguments(self.start))  # What is wrong at the start is an error.

    @property
    def start(self) -> Array:
        return self._point[self._varied]

    def __call__(self, *x: ArrayLike) -> float:
        return self._evaluate(x)[0]

    def gradient(self, *x: ArrayLike) -> Array:
        """Exact, and from the same evaluation as the value. NaN where that is infinite."""
        return self._evaluate(x)[1].copy()

    grad = gradient  # iminuit's name

    def log_probability(self, x: ArrayLike) -> Any:
        """-cost / 2: flat priors within the bounds. Rows of points are evaluated as one batch."""
        points = self._checked(x, rows=True)
        self._catch_up()
        inside = self._inside(points)
        # Rows outside keep their place, so that a sampler's batches share one compiled size.
        values = self._values(np.where(inside[..., None], points, self.start))
        return plain(np.where(inside & np.isfinite(values), -values / 2, -np.inf))

    def values(self, x: ArrayLike) -> dict[str, Any]:
        """A point by the parameters' names, as `parameters.temporarily` takes it."""
        arguments = self._arguments(self._wrapped(self._checked(x, rows=False)))
        return {p.name: plain(value) for p, value in arguments.items()}

    def _checked(self, x: Any, rows: bool) -> Array:
        points = as_numbers(x, "A point of a cost")
        if points.ndim not in (1, 1 + rows) or points.shape[-1] != len(self.names):
            raise WiringError(
                f"A point of this cost has {len(self.names)} values, not shape {points.shape}."
            )
        return np.array(points, np.float64)

    def _inside(self, points: Array) -> Any:
        return np.all((self._lower <= points) & (points <= self._upper) & np.isfinite(points), -1)

    def _wrapped(self, point: Array) -> Array:
        if (wraps := self._periodic & np.isfinite(point)).any():
            lower, upper = self._lower[wraps], self._upper[wraps]
            point[wraps] = np.minimum(lower + (point[wraps] - lower) % (upper - lower), upper)
        return point

    def _evaluate(self, x: tuple[Any, ...]) -> tuple[float, Array]:
        point = self._wrapped(self._checked(x[0] if len(x) == 1 and np.ndim(x[0]) else x, False))
        self._catch_up()
        if (latest := vars(self).get("_latest")) and latest[0] == point.tobytes():
            return latest[1]  # type: ignore[no-any-return]
        self._latest = None
        result = math.inf, np.full(point.size, np.nan)
        if self._inside(point):
            try:
                value, slopes = self._gradient_plan(self._arguments(point))
                if math.isfinite(value):
                    result = float(value), slopes[self._varied]
            except EvaluationError:
                pass
        self._latest = point.tobytes(), result
        return result

    def _catch_up(self) -> None:
        """With whatever was set, frozen, thawed or fixed since the last call."""
        for p, was_fixed in zip(self._sources, self._were_fixed, strict=True):
            if p.fixed != was_fixed:
                raise WiringError(
                    f'"{p.name}" was {"fixed" if p.fixed else "released"} after this cost was made,'
                    " which changes its arguments. Make a new gna.Cost."
                )
        if self._revision.current() and not self._watch.node.tainted:
            return
        del self._revision
        self._latest, _, _ = None, self._watch.data, self._revision
        present = np.concatenate([p.data.ravel() for p in self._sources])
        self._point[self._follows] = present[self._follows]

    def _values(self, points: Array) -> Array:
        try:
            return np.broadcast_to(self._value_plan(self._arguments(points)), points.shape[:-1])
        except EvaluationError:
            if points.ndim == 1:
                return np.array(np.inf)
            return np.array([self._values(point) for point in points])

    def _arguments(self, points: Array) -> dict[Any, Any]:
        whole = np.tile(self._point, (*points.shape[:-1], 1))
        whole[..., self._varied] = points
        arguments: dict[Any, Any] = {}
        offset = 0
        for p in self._sources:
            values = whole[..., offset : offset + p.size].reshape(points.shape[:-1] + p.shape)
            offset += p.size
            if points.ndim > 1:
                axes = [Axis("point of a cost", len(points)), *map(p.axis, p.axes)]
                arguments[p] = constant(values, axes)
            else:
                arguments[p] = values
        return arguments

    @cached_property
    def _value_plan(self) -> Plan:
        return Plan(self._statistic, self._sources)

    @cached_property
    def _gradient_plan(self) -> Plan:
        with Scope(self._statistic.node.device):
            return Plan([self._statistic, gradient(self._statistic, self._sources)], self._sources)

    @cached_property
    def _revision(self) -> _core.Revision:
        return _core.Revision(self._statistic._raw)

    @cached_property
    def _watch(self) -> Output:
        """Tainted when the data or anything else behind the statistic is set."""
        nodes = reach([self._statistic._raw.node]).values()
        sources = [Output(n.outputs()[0]) for n in nodes if n.kind in ("Variable", "Parameter")]
        with Scope(self._statistic.node.device), precision("float64"):
            return total([constant(0.0), *(source.sum() for source in sources)])

    def __getstate__(self) -> dict[str, Any]:
        compiled = ("_value_plan", "_gradient_plan", "_revision", "_watch", "_latest")
        return {name: value for name, value in vars(self).items() if name not in compiled}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of version 1 holds all that is fixed where it was."""
        self._were_fixed = [p.fixed for p in state["_sources"]]
        self._follows = np.zeros(state["_point"].size, bool)
        vars(self).update(state)

    def __repr__(self) -> str:
        more = f" and {len(self.names) - 6} more" if len(self.names) > 6 else ""
        return f"<Cost of {', '.join(self.names[:6])}{more}>"


def _require_valid(fitter: Fitter, point: Array, fixed: Mask) -> None:
    if fixed.all():
        raise WiringError("A cost needs a parameter that is not fixed.")
    for k, choices in fitter.choices.items():
        if not (fixed[k] and point[k] in choices):
            raise WiringError(f'"{fitter.names[k]}" is discrete: `fix` it at one of {choices}.')
    inside = fitter.periodic | ((fitter.lower <= point) & (point <= fitter.upper))
    for k in np.flatnonzero(~(inside & np.isfinite(point))).tolist():
        raise WiringError(f'"{fitter.names[k]}" cannot be {point[k]:g}, outside its bounds.')
