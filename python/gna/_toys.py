"""Pseudo-experiments of a whole model: its data, and the centres of its pulls."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gna._assumptions import live, scatter_of, unexplained, warn_of_penalties
from gna._constraints import centre, pulled
from gna._elementary import maximum
from gna._errors import WiringError, warn
from gna._fit import Settings
from gna._knowledge import STREAMS, Knowledge
from gna._output import Operand, Output
from gna._random import ToyNumbers, gaussian_toys, poisson_toys, toy_numbers
from gna._result import FitResult
from gna._rewrites import moved, substitute
from gna._runtime import Scope, precision
from gna._sources import Parameter, constant
from gna._spelling import advice
from gna._walk import reach

if TYPE_CHECKING:
    from gna._model import Model

PerSample = Operand | Mapping[str, Operand] | None

# Added to a covariance's diagonal, relatively, since it need not have full rank.
RIDGE = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Toys:
    """Pseudo-data for a model. Made by `Model.toys` and `Model.asimov`.

    data: like the model's, with the toys' axis in front.
    statistic: the model's on these data, for each toy. It follows the model's parameters.
    centres: by name, those that stand in for the pull terms' own.
    truth: by name, the parameters' values behind the data.
    """

    model: Model
    data: Any
    statistic: Output
    centres: dict[str, Output]
    truth: dict[str, Output]

    def fit(
        self,
        *,
        start: Settings | None = None,
        fix: Settings | None = None,
        progress: Callable[[int, int, int, float], None] | None = None,
    ) -> FitResult:
        """`Model.fit` for each toy."""
        return self.model._fit(self.statistic, start, fix, progress)

    def __repr__(self) -> str:
        return f"<{self.statistic.size} toys of {self.model.name!r}>"


def asimov(model: Model) -> Toys:
    with Scope(model.statistic.node.device), precision("float64"):
        truth = {p: _held(p) for p in model.parameters.values()}
        data = {name: _held(prediction) for name, (prediction, _) in _samples(model).items()}
        return _assembled(model, data, {p: truth[p] for p in pulled(model.statistic, truth)}, truth)


def throw(
    model: Model,
    toys: ToyNumbers,
    key: dict[str, Any],
    given: Mapping[Parameter, Output],
    device: str | None,
    data: Any = None,
    nuisances: Any = "centres",
    sigma: Any = None,
    covariance: Any = None,
) -> Toys:
    """given: true values in place of the present ones. They may have the toys' axes."""
    if data is not None:
        _require_choice("data", data, ("poisson", "gaussian", "mean"))
    _require_choice("nuisances", nuisances, ("centres", "parameters", "none"))
    if data != "gaussian" and not (sigma is None and covariance is None):
        raise WiringError('A sigma or a covariance is for data="gaussian".')
    samples = _samples(model)
    key = {"toys": toy_numbers(toys)} | key
    batch = {name for x in key.values() if isinstance(x, Output) for name in x.axes}
    for output in (*(pair[0] for pair in samples.values()), *model.parameters.values()):
        if taken := batch & set(output.axes):
            raise WiringError(f'"{output.name}" has the axis "{min(taken)}", which the toys need.')
    sigmas, matrices = (_by_sample(given, samples) for given in (sigma, covariance))

    scatters = {name: scatter_of(model.statistic, *pair) for name, pair in samples.items()}
    unknown = [name for name in samples if scatters[name].unknown]
    if unknown and data in (None, "gaussian") and not (sigmas or matrices):
        guess = "have the root of their mean as their error" if data else "are Poisson counts"
        warn(
            f'The toys of "{unknown[0]}" {guess}, which the statistic may not assume. To have them'
            " follow it, give those very data to gna.chi2 or gna.poisson."
            + ' If they are counts, say data="poisson".'
            * (not data)
        )
    if nuisances != "none":
        warn_of_penalties(model)

    with Scope(device or model.statistic.node.device), precision("float64"):
        knowledge = Knowledge(model, key)
        truth = {p: given[p] if p in given else _held(p) for p in model.parameters.values()}
        # An uncertainty without a pull is in a covariance: the one given, or the statistic's.
        in_matrix = nuisances == "centres" and any(
            x.covariance is not None for x in scatters.values()
        )
        centres, drawn = {}, {}
        for p in knowledge.constrained if nuisances != "none" else []:
            if p in knowledge.pulled and nuisances == "centres":
                centres[p] = knowledge.drawn(p, truth[p], is_centre=True)
            elif not (p.fixed or (p not in knowledge.pulled and (matrices or in_matrix))):
                around = _held(centre(p)) if nuisances == "parameters" else truth[p]
                value = knowledge.drawn(p, around, is_centre=False)
                drawn[p] = _unless_fixed(model, p, value, truth[p])
        truth |= drawn
        marginal = [p for p in drawn if p not in knowledge.pulled]

        def at_truth(output: Output) -> Output:
            behind = live(output)
            used = {p: value for p, value in truth.items() if p._parameter.id in behind}
            changing = {p: used.pop(p) for p in list(used) if p in drawn or p in given}
            if not changing:
                return _held(output)
            # In two steps, so that the plan folds what is held.
            return substitute(substitute(moved(output, changing, device), used), changing)

        thrown = {}
        for k, name in enumerate(sorted(samples)):
            prediction, scatter = samples[name][0], scatters[name]
            kind = data or ("poisson" if scatter.variance is None else "gaussian")
            own: dict[str, Any] = key | {"stream": STREAMS * k, "over": prediction.axes}
            mean = centred = at_truth(prediction)
            shift: dict[str, Any] = {}
            if nuisances != "none" and not matrices:
                if scatter.simulation is not None:
                    shift["sigma"] = at_truth(scatter.simulation) ** 0.5
                elif scatter.covariance is not None:
                    rest = unexplained(model, scatter.covariance, marginal)
                    shift = {} if rest is None else {"covariance": _with_full_rank(at_truth(rest))}
            if shift:
                shift = own | shift | {"stream": STREAMS * k + 3}
                mean = gaussian_toys(mean, **shift)
                mean = maximum(mean, 0.0) if scatter.variance is None or kind == "poisson" else mean
            if kind == "poisson":
                thrown[name] = poisson_toys(mean, **own)
            elif kind == "mean":
                thrown[name] = gaussian_toys(mean, sigma=0.0, **own)
            elif matrices or sigmas:
                own |= {"sigma": sigmas.get(name), "covariance": matrices.get(name)}
                thrown[name] = gaussian_toys(mean, **own)
            else:
                variance = centred if scatter.variance is None else at_truth(scatter.variance)
                thrown[name] = gaussian_toys(mean, sigma=variance**0.5, **own)
        return _assembled(model, {name: thrown[name] for name in samples}, centres, truth, device)


def _with_full_rank(matrix: Output) -> Output:
    rows = [matrix.axis(name) for name in matrix.axes if f"{name}'" in matrix.axes]
    shape = [row.size for row in rows]
    unit = constant(np.eye(math.prod(shape)).reshape(shape * 2), rows + [x.primed for x in rows])
    return matrix + unit * (RIDGE * matrix + 1e-200)


def _unless_fixed(model: Model, p: Parameter, drawn: Output, value: Output) -> Output:
    names = p._parameter.element_names()
    held = [name in model.fixed or name in model._certain for name in names]
    if not any(held):
        return drawn
    mask = constant(np.reshape(held, p.shape), [p.axis(name) for name in p.axes])
    return drawn * (1 - mask) + value * mask


def _held(output: Output) -> Output:
    """Its present values, which a fit does not move."""
    return constant(output.data.astype(np.float64), [output.axis(name) for name in output.axes])


def _require_choice(name: str, given: str, known: tuple[str, ...]) -> None:
    if not isinstance(given, str) or given not in known:
        raise WiringError(f"`{name}` cannot be {given!r}. {advice(str(given), known)}")


def _samples(model: Model) -> dict[str, tuple[Output, Output]]:
    """The prediction and the data of each, if toys can take the place of those data."""
    samples = model._paired()
    read = live(model.statistic)
    for name, (prediction, seen) in samples.items():
        if set(seen.axes) != set(prediction.axes):
            raise WiringError(
                f'The data of "{name}" have the axes {seen.axes}, but its prediction'
                f" {prediction.axes}."
            )
        if seen._raw.node.id not in read or seen._raw.node.id in reach([prediction._raw.node]):
            raise WiringError(
                f'Toys cannot stand in for the data of "{name}": the statistic must read that very'
                " output, and the prediction must not."
            )
    return samples


def _by_sample(given: PerSample, samples: Mapping[str, Any]) -> dict[str, Operand]:
    if given is None:
        return {}
    named = dict(given) if isinstance(given, Mapping) else {next(iter(samples)): given}
    if named.keys() != samples.keys():
        raise WiringError(f"Give a dict with an entry for each sample: {', '.join(samples)}.")
    # One that followed the parameters would move the toys while they are fitted.
    return {name: _held(x) if isinstance(x, Output) else x for name, x in named.items()}


def _assembled(
    model: Model,
    data: dict[str, Output],
    centres: dict[Parameter, Output],
    truth: dict[Parameter, Output],
    device: str | None = None,
) -> Toys:
    several = isinstance(model.data, Mapping)
    replacements = {centre(p): value for p, value in centres.items()}
    for name, thrown in data.items():
        seen = model._data[name]
        first = [axis for axis in thrown.axes if axis not in seen.axes]
        data[name] = replacements[seen] = thrown.transpose(*first, *seen.axes)
    return Toys(
        model,
        data if several else data[model.name],
        substitute(moved(model.statistic, [*model.free, *replacements], device), replacements),
        {p.name: value for p, value in centres.items()},
        {p.name: value for p, value in truth.items()},
    )
