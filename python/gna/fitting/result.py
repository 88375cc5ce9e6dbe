"""What a fit found."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from gna import _core
from gna.base.cached import cached_property
from gna.base.errors import Error, EvaluationError, WiringError, warn
from gna.base.paths import PathLike
from gna.base.spelling import ByName, advice
from gna.base.text import TextTable
from gna.fitting.fitter import STATUSES, Fitter, Mask
from gna.fitting.parameters import Parameters
from gna.fitting.reports import figures, files
from gna.fitting.reports.fitted_state import as_fitted
from gna.fitting.reports.propagation import Estimate, propagate
from gna.fitting.terms import by_sample
from gna.graph.axes import Array, is_several, plain
from gna.graph.output import Output
from gna.graph.sources import Parameter, as_output
from gna.ops.constraints import in_sigmas

ROWS_PRINTED = 40
# The most free elements whose correlations are printed, and shown in a notebook.
CORRELATIONS_PRINTED, CORRELATIONS_SHOWN = 6, 12
MAX_KEPT_COVARIANCE = 10**7


class ByParameter(ByName[Any]):
    kind = "fitted parameter"


class BySample(ByName[float]):
    kind = "sample"


@dataclass(frozen=True)
class PValue:
    """p: NaN if there is none. basis: what it rests on, or why there is none."""

    p: float
    degrees_of_freedom: int | None
    basis: str


class Later:
    """A p-value may need a model and another fit, so its module puts its function here."""

    p_value: Callable[[FitResult], PValue]


later = Later()

Names = str | Parameter | Iterable[str | Parameter] | None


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

    _model: Any = None  # a `Model`, if it was one that was fitted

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
        offset, numbers = 0, [] if self._batch else elements.astype(float).tolist()
        for name, shape in self._shapes.items():
            if shape or self._batch:
                own = elements[..., offset : offset + math.prod(shape)]
                named[name] = own.reshape(self._batch + shape).copy()
                offset += own.shape[-1]
            else:
                named[name] = numbers[offset]
                offset += 1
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

    def _graph(self, what: str = "these errors, which were too many") -> _core.Minimiser:
        if "_minimiser" not in vars(self):
            raise EvaluationError(
                f"This result was stored without {what}, and has no graph to compute from. Read"
                " that before pickling, or fit again."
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
        if not self._batch:
            self._summary(), self._if_known("statistic_by_sample"), self._if_known("pulls")
        graph = ("_raw", "_minimiser", "_fitter", "_model")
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

    def _require_single(self, what: str) -> None:
        if self._batch:
            raise WiringError(f"This is a batch of fits, and only a single one has {what}.")

    def _as_fitted(self) -> AbstractContextManager[None]:
        fitted = Parameters(self._fitter.elements.parameters)
        return as_fitted(self._fitter.statistic, fitted, self.values, self._raw)

    @cached_property
    def _goodness(self) -> PValue:
        self._graph("its p-value")
        return later.p_value(self)

    @property
    def ndof(self) -> int | None:
        """The degrees of freedom: the bins and the constraints, less the values that were fitted.

        None if the fit is unbinned, or of a statistic that is written by hand and has no model.
        """
        return self._goodness.degrees_of_freedom

    @property
    def p_value(self) -> float:
        """How probable a minimum as high as this one is, if the model is right.

        It is NaN, with a warning that says why, if the statistic has no known distribution.
        """
        self._require_single("a p-value")
        if math.isnan(self._goodness.p):
            warn(f"There is no p-value, as {self._goodness.basis}.")
        return self._goodness.p

    @cached_property
    def statistic_by_sample(self) -> dict[str, float]:
        """The terms that read each sample's data, and all the others as "constraints"."""
        self._require_single("its statistic by sample")
        self._graph("its statistic by sample")
        samples = None if self._model is None else self._model._data
        with self._as_fitted():
            return BySample(by_sample(self._fitter.statistic, samples))

    @cached_property
    def pulls(self) -> dict[str, tuple[float, float]]:
        """For each constrained element that was fitted: (value - central) / sigma, and its error.

        An error under 1 means that the data know more about it than its constraint does.
        """
        self._require_single("pulls")
        self._graph("its pulls")
        elements, found = self._fitter.elements, ByParameter()
        with self._as_fitted():
            scaled = in_sigmas(self._fitter.statistic, elements.parameters)
        for p, (pulls, sigmas) in scaled.items():
            places = range(elements.size)[elements.places[p]]
            for k, pull, sigma in zip(places, np.ravel(pulls), np.ravel(sigmas), strict=True):
                if not self._fixed[k]:
                    found[self.names[k]] = float(pull), float(self._sigmas[k] / sigma)
        return found

    def propagate(self, output: Output) -> Estimate:
        """The value of any output at this result, with its error and covariance to first order.

        A parameter with a sigma that is in the statistic's covariance counts too, and so does one
        that only the output has.

        >>> import gna
        >>> side = gna.Parameter("side", 1.0)
        >>> gna.fit(gna.chi2(side, 3.0, sigma=0.1), [side]).propagate(side**2)
        9 ± 0.6
        """
        if not np.all(self.converged):
            warn("The fit did not converge, so its errors are unreliable.")
        return self._propagated(as_output(output, "quantity to propagate to"), self._model)

    def _propagated(self, output: Output, model: Any) -> Estimate:
        self._require_single("errors to propagate")
        statistic = None if model is None else model.statistic
        statistic = self._fitter.statistic if "_fitter" in vars(self) else statistic
        certain = () if model is None else model._certain
        return propagate(output, self.values, self.names, self.covariance, statistic, certain)

    def plot(self, path: PathLike | None = None, **options: Any) -> Any:
        """Draw the data with this fit. The options are those of `Model.plot`."""
        self._require_single("a figure")
        if self._model is None:
            raise WiringError("This result has no model to draw. Call model.plot(result).")
        with self._as_fitted():
            return self._model.plot(path, self, **options)

    def plot_correlation(
        self, path: PathLike | None = None, names: Names = None, *, ax: Any = None
    ) -> Any:
        """Draw the correlation matrix of the free elements, or of these parameters or elements."""
        self._require_single("a figure")
        chosen = [k for k in self._chosen(names) if self._sigmas[k] != 0]
        matrix = self.correlation[np.ix_(chosen, chosen)]
        return figures.correlations(path, ax, [self.names[k] for k in chosen], matrix)

    def plot_pulls(
        self, path: PathLike | None = None, names: Names = None, *, ax: Any = None
    ) -> Any:
        """Draw the `pulls` of all constrained elements, or of these parameters or elements."""
        shown = [self.names[k] for k in self._chosen(names) if self.names[k] in self.pulls]
        return figures.pulls(path, ax, shown, np.array([self.pulls[name] for name in shown]))

    def _chosen(self, names: Names) -> list[int]:
        if names is None:
            return list(range(len(self.names)))
        owners = [name for name, shape in self._shapes.items() for _ in range(math.prod(shape))]
        several: Any = names if is_several(names) else [names]
        chosen = []
        for name in (getattr(given, "name", given) for given in several):
            own = [k for k, pair in enumerate(zip(owners, self.names, strict=True)) if name in pair]
            if not own:
                raise WiringError(f'"{name}" was not fitted. {advice(str(name), self.names)}')
            chosen += own
        return list(dict.fromkeys(chosen))

    def save(self, path: PathLike) -> None:
        """Write a JSON file, which `gna.load_result` reads."""
        self._require_single("a file; gna.fit_toys stores many")
        goodness = self._if_known("_goodness") or PValue(math.nan, None, "it was not computed")
        is_small = len(self.names) <= files.MOST_CORRELATED
        is_small &= "_minimiser" in vars(self) or "_inverse_hessian" in vars(self)
        content = {name: getattr(self, name) for name in ("values", "errors", *_PLAIN, "names")}
        content |= {
            "fixed": self._names_where(self._fixed),
            "at_bound": self.at_bound,
            "ndof": goodness.degrees_of_freedom,
            "p_value": goodness.p,
            "p_value_basis": goodness.basis,
            "statistic_by_sample": self._if_known("statistic_by_sample") or {},
            "covariance": self.covariance if is_small else None,
        }
        files.write(path, content)

    def _if_known(self, name: str) -> Any:
        """None where reading it would be an error, which is not what printing should give."""
        try:
            return getattr(self, name)
        except Error:
            return None

    def _summary(self) -> list[str]:
        minimum = f"{self.statistic:{'.2f' if 1e4 <= abs(self.statistic) < 1e12 else '.6g'}}"
        lines = [f"statistic {minimum}, {self.status} in {self.evaluations} evaluations"]
        goodness = self._if_known("_goodness")
        if goodness and not math.isnan(goodness.p):
            lines.append(
                f"{goodness.degrees_of_freedom} degrees of freedom, p-value {goodness.p:.3g}"
            )
        return lines

    def _error_text(self, k: int) -> str:
        error = "(fixed)" if self._fixed[k] else f"± {self._sigmas[k]:.3g}"
        error = "(best choice)" if self._sigmas[k] == 0 and not self._fixed[k] else error
        error = "(not determined)" if np.isnan(self._sigmas[k]) else error
        return error + " (at a bound: error unreliable)" * bool(self._on_bound[k])

    def _correlation_table(self, most: int) -> list[TextTable]:
        free = np.flatnonzero(self._sigmas > 0)
        if not 1 < free.size <= most or len(self.names) > files.MOST_CORRELATED:
            return []
        names, rounded = [self.names[k] for k in free], self.correlation[free][:, free].round(2) + 0
        rows = [
            [name, *map("{:.2f}".format, row)] for name, row in zip(names, rounded, strict=True)
        ]
        return [TextTable(["correlation", *names], rows, names)]

    def __repr__(self) -> str:
        if self._batch:
            count = f"<{np.size(self.status)} fits, of which {np.sum(self.converged)} converged>"
            return "\n".join([count] + [self.message] * bool(self.message))
        lines, width = self._summary(), max(map(len, self.names[:ROWS_PRINTED]), default=0)
        for k, name in enumerate(self.names[:ROWS_PRINTED]):
            lines.append(f"  {name:{width}} {self._point[k]:13.6g} {self._error_text(k)}")
        if len(self.names) > ROWS_PRINTED:
            lines.append(f"  and {len(self.names) - ROWS_PRINTED} more")
        lines += [table.text() for table in self._correlation_table(CORRELATIONS_PRINTED)]
        return "\n".join(lines + [self.message] * bool(self.message))

    def _repr_html_(self) -> str | None:
        if self._batch:
            return None
        heading, *facts = self._summary()
        if len(parts := self._if_known("statistic_by_sample") or {}) > 1:
            facts.append(", ".join(f"{name}: {part:.4g}" for name, part in parts.items()))
        facts += [self.message] * bool(self.message)
        fitted = self._fitter.elements.parameters if "_fitter" in vars(self) else []
        notes = {name: [p.unit, p.label] for p in fitted[:ROWS_PRINTED] for name in p.element_names}
        rows = [
            [name, f"{self._point[k]:.6g}", self._error_text(k), *notes.get(name, ["", ""])]
            for k, name in enumerate(self.names[:ROWS_PRINTED])
        ]
        if (more := len(self.names) - ROWS_PRINTED) > 0:
            rows.append([f"and {more} more", "", "", "", ""])
        tables = [
            TextTable([heading], [[fact] for fact in facts]),
            TextTable(("name", "value", "error", "unit", "label"), rows, ["value"]),
            *self._correlation_table(CORRELATIONS_SHOWN),
        ]
        return "".join(table.html() for table in tables)


_PLAIN = ("statistic", "status", "message", "distance", "evaluations", "device")


def load_result(path: PathLike) -> FitResult:
    """What `FitResult.save` wrote. `parameters.assign` and a fit's `start` take its `values`."""
    content, result = files.read(path), object.__new__(FitResult)
    names = content["names"]
    vars(result).update(
        {name: content[name] for name in _PLAIN},
        axes=(),
        names=names,
        converged=content["status"] == STATUSES[0],
        values=ByParameter({name: plain(x) for name, x in content["values"].items()}),
        statistic_by_sample=BySample(
            {k: float(x) for k, x in content["statistic_by_sample"].items()}
        ),
        _batch=(),
        _shapes={name: x.shape for name, x in content["values"].items()},
        _fixed=np.isin(names, content["fixed"]),
        _on_bound=np.isin(names, content["at_bound"]),
        _goodness=PValue(content["p_value"], content["ndof"], content["p_value_basis"]),
        _warned=False,
    )
    for name, key in (("_point", "values"), ("_sigmas", "errors")):
        vars(result)[name] = np.concatenate([np.zeros(0), *map(np.ravel, content[key].values())])
    if content["covariance"] is not None:
        vars(result)["_inverse_hessian"] = content["covariance"].reshape(len(names), len(names))
    return result
