"""How much of a parameter's error each group of nuisance parameters causes.

If what is known of the nuisances moves by d, the minimum moves by s d: see `sensitivity`. That is
the centre of a pull, or the value of a parameter whose uncertainty is in a covariance. A group
with the covariance C contributes s C s^T to the variance. So does a matrix that no parameter stands
for, with d a shift of the prediction.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gna.base.errors import WiringError, warn
from gna.base.figures import BLUE, canvas, plain_text
from gna.base.paths import PathLike
from gna.base.progress import Progress, progress_bar
from gna.base.spelling import ByName
from gna.base.text import TextTable
from gna.fitting.model import Model
from gna.fitting.result import ByParameter, Names
from gna.fitting.sensitivity import matrix_parts, moves
from gna.graph.axes import Array, is_several
from gna.graph.sources import Parameter
from gna.inference.profiles import map_plot
from gna.inference.profiles.asymmetric import chosen_elements
from gna.inference.profiles.profile_likelihood import ProfileLikelihood
from gna.ops.constraints import centres_in, in_covariances, pull_nodes, pulled, widths

Groups = Mapping[str, Iterable[str | Parameter]]

ROWS_SHOWN = 30
MAX_PANELS = 6


class ByGroup(ByName[float]):
    kind = "group"


class Impacts:
    """Made by `impacts`. Each dict is by the name of an element, like "power[far]".

    values, errors: at the minimum, and from the Hessian.
    groups: a dict of each group's part of the error, the largest first.
    statistical: the part that no nuisance parameter or matrix causes. All parts add in quadrature.
    converged: whether the fit did.
    """

    def __init__(self, name: str, converged: bool) -> None:
        self._name, self.converged = name, converged
        self.values: dict[str, float] = ByParameter()
        self.errors: dict[str, float] = ByParameter()
        self.groups: dict[str, dict[str, float]] = ByParameter()
        self.statistical: dict[str, float] = ByParameter()

    def _rows(self, name: str) -> list[tuple[str, float]]:
        rows = list(self.groups[name].items())
        if rest := [part for _, part in rows[ROWS_SHOWN:]]:
            rows[ROWS_SHOWN:] = [(f"{len(rest)} more", float(np.linalg.norm(rest)))]
        return [("total", self.errors[name]), ("statistical", self.statistical[name]), *rows]

    def plot(self, path: PathLike | None = None, *, ax: Any = None) -> Any:
        """Draw a panel of bars for each element."""
        if (count := len(self.errors)) > MAX_PANELS:
            raise WiringError(f"A figure shows up to {MAX_PANELS} elements, not {count}.")
        height = 1.1 + 0.2 * max(len(self._rows(name)) for name in self.errors)
        with canvas(path, ax, (0.8 + 3.4 * count, height), count) as sheet:
            sheet.title(map_plot.title(self._name, "impacts", not self.converged))
            for cell, name in zip(sheet.grid(1, count), self.errors, strict=True):
                ax = sheet.add(cell)
                labels, parts = zip(*self._rows(name), strict=True)
                colours = ["0.25", "0.65", *[BLUE] * (len(parts) - 2)]
                bars = ax.barh(range(len(parts)), np.nan_to_num(parts), color=colours)
                ax.bar_label(bars, [f"{part:.2g}" for part in parts], padding=2, size=8)
                ax.set_yticks(range(len(parts)), map(plain_text, labels))
                ax.tick_params(axis="y", which="both", length=0)
                ax.ticklabel_format(axis="x", scilimits=(-2, 4), useMathText=True)
                ax.margins(x=0.25)
                ax.set(xlabel=f"Error of {map_plot.symbol(name)}", ylim=(len(parts) - 0.4, -0.6))
        return sheet.drawn

    def __repr__(self) -> str:
        tables = []
        for name, error in self.errors.items():
            rows = [
                [group, f"{part:.3g}", f"{(part / error) ** 2:.1%}" if error > 0 else ""]
                for group, part in self._rows(name)
            ]
            header = (f"{name} = {self.values[name]:.6g}", "error", "of the variance")
            tables.append(TextTable(header, rows, header[1:]).text())
        return "\n\n".join(tables + ["The fit did not converge."] * (not self.converged))


def impacts(
    model: Model,
    names: Names = None,
    *,
    groups: Groups | None = None,
    device: str | None = None,
    progress: Progress = True,
) -> Impacts:
    """Split errors into the parts that groups of nuisance parameters cause, pulled or not.

    names, device: as for `asymmetric_errors`.
    groups: lists of parameters or their names, by group; by default the model's `groups`, if it has
        any. Each other nuisance parameter is a group, with those that it is correlated with.
        So is each matrix that no parameter stands for, under its name or as "covariance".

    >>> import gna
    >>> mass, shift = gna.Parameter("mass", 0.0), gna.Parameter("shift", 0.0, sigma=3.0)
    >>> data = gna.variable(10.0)
    >>> chi2 = gna.chi2(mass + shift, data, variance=16.0) + gna.pulls(shift)
    >>> impacts(gna.Model(mass + shift, data, chi2, [mass, shift]))
    mass = 10    error  of the variance
    total            5           100.0%
    statistical      4            64.0%
    shift            3            36.0%
    """
    with progress_bar(progress, "impacts", "fits") as show:
        likelihood = ProfileLikelihood(model, device, show)
        indices = chosen_elements(likelihood, names)
        if names is None:
            indices = [k for k in indices if k not in likelihood.fitter.choices]
        return impacts_at_minimum(likelihood, indices, groups)


def impacts_at_minimum(
    likelihood: ProfileLikelihood, indices: list[int], groups: Groups | None
) -> Impacts:
    model, names, best = likelihood.model, likelihood.fitter.names, likelihood.best.values[0]
    if discrete := [names[k] for k in indices if k in likelihood.fitter.choices]:
        raise WiringError(f'"{discrete[0]}" is discrete, so it has no error to split.')
    with_pull = set(pulled(model.statistic, model.parameters.values()))
    free = set(model.free)
    nuisances = [
        p
        for p in model.parameters.values()
        if not p.fixed and (p in with_pull if p in free else p.sigma is not None)
    ]
    grouped = _grouped(model, nuisances, groups)
    fit = model.fit(start=likelihood.by_name(best))
    places = [fit.names.index(name) for name in names]  # a fit also lists what was fixed later
    rows = fit.covariance[np.ix_([places[k] for k in indices], places)]
    if bounded := [names[k] for k in indices if names[k] in fit.at_bound]:
        warn(f"{', '.join(bounded)} ended at a bound, where errors and impacts are unreliable.")
    with model.parameters.temporarily(fit.values):
        slopes = _slopes(model, nuisances, with_pull, np.nan_to_num(rows))
        variances = {name: _variance(members, slopes) for name, members in grouped.items()}
        marginal = [p for p in nuisances if p not in free]
        # A matrix that was made by hand may stand for those that no other covariance has.
        loose = set(marginal) - set(in_covariances(model.statistic, marginal))
        counted = sum((_variance([p], slopes) for p in loose), np.zeros(len(rows)))
        others = matrix_parts(model.statistic, model.free, np.nan_to_num(rows), marginal, False)
        for name, part in ((name, matrix.diagonal()) for name, matrix in others):
            part, counted = np.maximum(part - counted, 0), np.maximum(counted - part, 0)
            variances[name] = variances.get(name, 0) + part
    result = Impacts(model.name, bool(fit.converged))
    for row, k in enumerate(indices):
        total = float(rows[row, k])
        parts = {name: float(v[row]) if total >= 0 else np.nan for name, v in variances.items()}
        if (rest := total - sum(parts.values())) < -0.01 * total:
            warn(
                f'The impacts on "{names[k]}" exceed its error. Is a parameter with a sigma neither'
                " fitted, nor in a covariance, nor fixed?"
            )
        result.values[names[k]], result.errors[names[k]] = float(best[k]), total**0.5
        ranked = sorted(parts, key=lambda name: -parts[name])
        result.groups[names[k]] = ByGroup({name: max(parts[name], 0) ** 0.5 for name in ranked})
        result.statistical[names[k]] = max(rest, 0) ** 0.5
    return result


def _grouped(
    model: Model, nuisances: list[Parameter], groups: Groups | None
) -> dict[str, list[Parameter]]:
    given: Any = getattr(model, "groups", {}) if groups is None else groups
    if not isinstance(given, Mapping):
        raise WiringError(f"`groups` must be a dict of lists of parameters, not {given!r}.")
    home: dict[Parameter, str] = {}
    for group, members in given.items():
        for member in members if is_several(members) else [members]:
            p = model.parameters[member.name if isinstance(member, Parameter) else str(member)]
            if p not in nuisances and not p.fixed:
                raise WiringError(f'"{p.name}" has no constraint, so it cannot be in a group.')
            if home.setdefault(p, str(group)) != str(group):
                raise WiringError(f'"{p.name}" is in the groups "{home[p]}" and "{group}".')
    grouped: dict[str, list[Parameter]] = {}
    for p in nuisances:
        related = [q for q in p._block.members if q in nuisances] if p._block else [p]
        if len({home.get(q) for q in related}) > 1:
            raise WiringError(f'"{p.name}" must share a group with those it is correlated with.')
        grouped.setdefault(home.get(p) or ", ".join(q.name for q in related), []).append(p)
    return grouped


def _slopes(
    model: Model, nuisances: list[Parameter], with_pull: set[Parameter], covariance: Array
) -> dict[Parameter, Array]:
    """The move of each chosen element for one sigma of each element of a nuisance parameter."""
    if not nuisances:
        return {}
    centres = centres_in(model.statistic, with_pull)
    moved = [centres.get(p, p) for p in nuisances]
    slopes = moves(model.statistic, model.free, moved, covariance)
    parts = np.split(slopes, np.cumsum([p.size for p in nuisances])[:-1], axis=1)
    return {
        p: part.reshape(-1, *p.shape) * _sigma(model, p, centres.get(p, p).data)
        for p, part in zip(nuisances, parts, strict=True)
    }


def _sigma(model: Model, p: Parameter, central: Array) -> Any:
    if p.sigma is not None:
        certain = model._certain if p in model.free else {*model._certain, *model._held_elements}
        uncertain = [name not in certain for name in p.element_names]
        return p.sigma * np.reshape(uncertain, p.shape)
    nodes = [node for node in pull_nodes(model.statistic, [p]).get(p, []) if node.kind != "Pull"]
    if not nodes:
        raise WiringError(f'"{p.name}" is constrained in a way that has no known width.')
    given = [width.data for width in widths(nodes[0])]
    if nodes[0].kind == "LogNormalPull":
        return central * np.log(given[0])
    if nodes[0].kind == "PoissonPull":
        return np.where(central > 0, p.value / np.sqrt(np.maximum(central, 1e-300) * given[0]), 0)
    return np.where(p.value < central, *given)


def _variance(members: list[Parameter], slopes: Mapping[Parameter, Array]) -> Array:
    parts = []
    for p in members:
        if block := p._block:
            own = zip(block.members, block.matrix[block.members.index(p)], strict=True)
            weighted = sum(slopes[q] * rho for q, rho in own if q in slopes)
        else:
            weighted = slopes[p] if p.correlation is None else slopes[p] @ p.correlation
        parts.append((slopes[p] * weighted).reshape(len(slopes[p]), -1).sum(1))
    total: Array = np.sum(parts, 0)
    return total
