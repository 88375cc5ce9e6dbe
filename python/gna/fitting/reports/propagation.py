"""The error of any output, from the covariance of a fit.

With the Jacobian J of the output in the fitted elements and their covariance K, it is J K J^T.
A constrained parameter that was not fitted adds its own part, with its Jacobian A and its prior
covariance C. If it is in a `gna.covariance` of the statistic, the minimum moves with it by s (see
`sensitivity`), so that the two are correlated by s C. K has the part s C s^T already. That part is
taken out and put in anew, since a matrix that was frozen elsewhere has other slopes than A, and the
terms, which largely cancel, would then not.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.base.figures import BLUE, canvas
from gna.base.paths import PathLike
from gna.base.runtime import Scope
from gna.fitting.parameters import Parameters, parameters_behind
from gna.fitting.sensitivity import matrix_parts, moves
from gna.graph.axes import Array, Axis, plain
from gna.graph.complex_arrays import require_real
from gna.graph.output import Output
from gna.graph.rewrites import jacobian
from gna.graph.sources import Parameter, constant
from gna.graph.traversal import given_name
from gna.inspection.plot import SIZE, plot, title_of
from gna.inspection.spectrum import shade
from gna.ops.constraints import in_covariances


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """An output at a fit's result, with its errors to first order. Made by `FitResult.propagate`.

    value, error: floats, or arrays along `axes`.
    covariance: with those axes twice.
    """

    _centre: Output
    _slopes: Array
    _sources: Array  # their covariance

    @property
    def axes(self) -> tuple[str, ...]:
        return self._centre.axes

    @property
    def value(self) -> Any:
        return self._centre.value

    def _unless_open(self, known: Array, pairs: bool) -> Array:
        """NaN for what depends on an element that the fit left undetermined."""
        is_open = self._slopes[:, np.isnan(self._sources.diagonal())].any(1)
        return np.where(np.logical_or.outer(is_open, is_open) if pairs else is_open, np.nan, known)

    @property
    def error(self) -> Any:
        variance = np.sum(self._slopes @ np.nan_to_num(self._sources) * self._slopes, 1)
        errors = self._unless_open(np.sqrt(np.maximum(variance, 0)), pairs=False)
        return plain(errors.reshape(self._centre.shape))

    @property
    def covariance(self) -> Any:
        matrix = self._slopes @ np.nan_to_num(self._sources) @ self._slopes.T
        return plain(self._unless_open(matrix, pairs=True).reshape(2 * self._centre.shape))

    def plot(
        self, path: PathLike | None = None, *, x: Output | None = None, ax: Any = None, **style: Any
    ) -> Any:
        """Draw the value along its one axis, in a band of one error. See `Output.plot`."""
        if len(self.axes) != 1:
            raise WiringError(f"A band runs along one axis, but this has the axes {self.axes}.")
        axis: Axis = self._centre.axis(self.axes[0])
        with canvas(path, ax, SIZE) as sheet:
            style = {"color": BLUE} | style
            ax = plot(self._centre, x=x, ax=sheet.add(), **style)
            places = None if x is None else x.data
            shade(ax, axis, places, self.value, self.error, color=style["color"], alpha=0.25, lw=0)
        return ax

    def __repr__(self) -> str:
        if not self.axes:
            return f"{self.value:.6g} ± {self.error:.3g} {self._centre.unit}".rstrip()
        rows = [np.array2string(x, precision=6, threshold=20) for x in (self.value, self.error)]
        heading = (
            f"<Estimate of {title_of(self._centre) or 'an output'} along {', '.join(self.axes)}>"
        )
        return f"{heading}\nvalue {rows[0]}\nerror {rows[1]}"


def propagate(
    output: Output,
    values: Mapping[str, Any],
    names: list[str],
    covariance: Array,
    statistic: Output | None,
    certain: Collection[str] = (),
) -> Estimate:
    """values, names, covariance: of the fit. certain: elements whose sigma does not count."""
    require_real(output._raw, "An output with errors")
    behind = parameters_behind([output])
    loose = [p for p in behind if p.name not in values and p.sigma is not None and not p.fixed]
    if loose and statistic is None:
        raise WiringError(
            f'"{loose[0].name}" has a sigma but was not fitted, and a stored result does not say'
            " how the fit depends on it. Fix it, or propagate from a new fit."
        )
    inside = [] if statistic is None or not loose else parameters_behind([statistic])
    marginal = []
    if statistic is not None and loose and in_covariances(statistic, loose):
        marginal = in_covariances(
            statistic, [p for p in inside if p.name not in values and not p.fixed]
        )
    # One that the fit merely held is as certain here as it was there.
    loose = marginal + [p for p in loose if p not in inside]
    known = [p for p in dict.fromkeys(behind + inside * bool(marginal)) if p.name in values]
    for p in known:
        if np.shape(values[p.name]) != p.shape or not set(p.element_names) <= set(names):
            raise WiringError(f"The fit's \"{p.name}\" has other elements than the output's.")
    places = {name: k for k, name in enumerate(names)}
    rows = [places[name] for p in known for name in p.element_names]
    own = covariance[np.ix_(rows, rows)]
    point = np.concatenate([np.zeros(0), *map(np.ravel, values.values())])
    at = {p.name: point[[places[x] for x in p.element_names]].reshape(p.shape) for p in known}

    with Parameters(known).temporarily(at), Scope(output.node.device):
        centre = constant(
            output.data, [*map(output.axis, output.axes)], given_name(output._raw.node) or None
        )
        centre.label, centre.unit = output.label, output.unit
        sources = known + loose
        slopes = jacobian(output, sources).data if sources else np.zeros(0)
        prior = _prior_covariance(loose, certain)
        s = np.zeros((len(rows), len(prior)))
        if marginal and known and statistic is not None:
            finite = np.nan_to_num(own)
            s = moves(statistic, known, loose, finite)
            counted = sum(x for _, x in matrix_parts(statistic, known, finite, marginal, True))
            own = own - counted + s @ prior @ s.T
    whole = np.block([[own, s @ prior], [prior @ s.T, prior]])
    slopes = np.where(whole.diagonal() == 0, 0, slopes.reshape(output.size, len(whole)))
    return Estimate(centre, slopes, whole)


def _prior_covariance(parameters: list[Parameter], certain: Collection[str]) -> Array:
    ends = np.cumsum([0, *(p.size for p in parameters)])
    first = dict(zip(parameters, ends, strict=False))
    correlation, sigmas = np.eye(ends[-1]), np.zeros(ends[-1])
    for p, start in first.items():
        own = slice(start, start + p.size)
        counts = [name not in certain for name in p.element_names] & ~p.fixed_elements.ravel()
        sigmas[own] = np.ravel(p.sigma) * counts
        if p.correlation is not None:
            correlation[own, own] = np.kron(np.eye(p.size // p.shape[-1]), p.correlation)
        if block := p._block:
            for q, rho in zip(block.members, block.matrix[block.members.index(p)], strict=True):
                if q in first:
                    correlation[start, first[q]] = rho
    correlation *= np.outer(sigmas, sigmas)
    return correlation
