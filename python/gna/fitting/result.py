"""What a fit found."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gna import _core
from gna.base.cached import cached_property
from gna.base.errors import EvaluationError, warn
from gna.base.spelling import ByName
from gna.fitting.fitter import STATUSES, Fitter, Mask
from gna.graph.axes import Array

ROWS_PRINTED = 40
MAX_KEPT_COVARIANCE = 10**7


class ByParameter(ByName[Any]):
    kind = "fitted parameter"


class FitResult:
    """For a batch of problems, each entry below has its axes too, in front of its own.

    axes: the names of the batch's.
    values, errors: by parameter name.
    statistic: its value at the result.
    converged, status: whether the minimum was reached, and in words how the search ended.
    on_bound: by parameter name, whether it is free and ended on a bound.
    distance: the estimated distance to the minimum, in the statistic.
    evaluations: of the statistic with its derivatives, from all starts.
    message: why fits have failed, and what helps. Empty if all have converged.
    device: "cpu" or "cuda".

    It pickles without the graph, and so computes its errors first.
    """

    def __init__(
        self, raw: _core.FitResult, fitter: Fitter, fixed: Mask, batch: dict[str, int]
    ) -> None:
        self._raw, self._minimiser, self._fitter = raw, fitter.minimiser, fitter
        self.axes, self._batch = tuple(batch), tuple(batch.values())
        self._shapes = fitter.elements.shapes
        self._fixed = fixed
        self._point = raw.values.reshape(*self._batch, fixed.size)
        self.values = self._by_name(self._point)
        self.statistic = self._by_problem(raw.statistic)
        self.converged = self._by_problem(raw.status == 0)
        self.status = self._by_problem(STATUSES[raw.status])
        self.distance = self._by_problem(raw.distance)
        self.evaluations = self._by_problem(raw.evaluations)
        self.message = raw.message
        self.device = raw.device
        self._warned = False

    def _by_problem(self, values: np.ndarray[Any, Any]) -> Any:
        return values.reshape(self._batch) if self._batch else values.item()

    def _by_name(self, elements: np.ndarray[Any, Any]) -> dict[str, Any]:
        if not self._batch and not any(self._shapes.values()):
            return ByParameter(zip(self._shapes, elements.astype(float).tolist(), strict=True))
        named: dict[str, Any] = ByParameter()
        offset = 0
        for name, shape in self._shapes.items():
            size = math.prod(shape)
            if shape or self._batch:
                own = elements[..., offset : offset + size]
                named[name] = own.reshape(self._batch + shape).copy()
            else:
                named[name] = float(elements[offset])
            offset += size
        return named

    @cached_property
    def names(self) -> list[str]:
        """Of all the elements, like "power[far]": the rows of `covariance` and `correlation`."""
        return self._fitter.names

    @cached_property
    def _on_bound(self) -> Mask:
        return self._fitter.at_bound(self._point, self._fixed)

    @cached_property
    def on_bound(self) -> dict[str, Any]:
        return self._by_name(self._on_bound)

    @cached_property
    def at_bound(self) -> list[str]:
        """The free elements that ended on a bound, in any problem. Their errors are unreliable."""
        return self._names_where(self._on_bound)

    @cached_property
    def undetermined(self) -> list[str]:
        """The elements that the data leave open, in any problem. Their errors are NaN."""
        return self._names_where(np.isnan(self._sigmas))

    def _names_where(self, marks: np.ndarray[Any, Any]) -> list[str]:
        anywhere = np.atleast_1d(marks.any(axis=tuple(range(len(self._batch)))))
        return [self.names[k] for k in np.flatnonzero(anywhere)]

    @cached_property
    def covariance(self) -> Array:
        """From the exact Hessian, computed when first asked for, with the data that were fitted.

        It is 0 for fixed and discrete elements, and NaN, with a warning, for those that are not
        determined. An element that presses on its bound is held there for the others.
        """
        self._warn_of_unknown(np.diagonal(self._inverse_hessian, axis1=-2, axis2=-1))
        return self._inverse_hessian

    def _warn_of_unknown(self, errors: Array) -> None:
        if not self._warned and (unknown := self._names_where(np.isnan(errors))):
            self._warned = True
            more = f" and {len(unknown) - 10} more" if len(unknown) > 10 else ""
            warn(
                f"No errors for {', '.join(unknown[:10])}{more}: the statistic does not rise in"
                " every direction that they span. Fix one of them or constrain it."
            )

    def _graph(self) -> _core.Minimiser:
        if "_minimiser" not in vars(self):
            raise EvaluationError(
                "These errors were too many to compute for pickling. Read them before pickling."
            )
        return self._minimiser

    @property
    def _is_small(self) -> bool:
        return self._point.size * self._fixed.size <= MAX_KEPT_COVARIANCE

    @cached_property
    def _inverse_hessian(self) -> Array:
        n = self._fixed.size
        return self._graph().covariance(self._raw).reshape(*self._batch, n, n)

    def __getstate__(self) -> dict[str, Any]:
        _ = self.names, self._on_bound
        if self._is_small:
            _ = self._inverse_hessian
        graph = ("_raw", "_minimiser", "_fitter")
        return {name: value for name, value in vars(self).items() if name not in graph}

    @cached_property
    def _sigmas(self) -> Array:
        known = "_inverse_hessian" in vars(self)
        if known or ((self._is_small or not self._batch) and not self._graph().is_sparse()):
            return np.sqrt(np.diagonal(self.covariance, axis1=-2, axis2=-1))
        sigmas = self._graph().errors(self._raw).reshape(self._point.shape)
        self._warn_of_unknown(sigmas)
        return sigmas

    @cached_property
    def errors(self) -> dict[str, Any]:
        return self._by_name(self._sigmas)

    @cached_property
    def correlation(self) -> Array:
        sigmas = np.where(self._sigmas == 0, 1.0, self._sigmas)
        return self.covariance / sigmas[..., None] / sigmas[..., None, :]

    def __repr__(self) -> str:
        if self._batch:
            count = f"<{np.size(self.status)} fits, of which {np.sum(self.converged)} converged>"
            return "\n".join([count] + [self.message] * bool(self.message))
        lines = [f"statistic {self.statistic:.6g}, {self.status} in {self.evaluations} evaluations"]
        width = max(map(len, self.names[:ROWS_PRINTED]), default=0)
        for k, name in enumerate(self.names[:ROWS_PRINTED]):
            error = "(fixed)" if self._fixed[k] else f"± {self._sigmas[k]:.3g}"
            error = "(best choice)" if self._sigmas[k] == 0 and not self._fixed[k] else error
            error = "(not determined)" if np.isnan(self._sigmas[k]) else error
            note = " (at a bound: error unreliable)" if name in self.at_bound else ""
            lines.append(f"  {name:{width}} {self._point[k]:13.6g} {error}{note}")
        if len(self.names) > ROWS_PRINTED:
            lines.append(f"  and {len(self.names) - ROWS_PRINTED} more")
        return "\n".join(lines + [self.message] * bool(self.message))
