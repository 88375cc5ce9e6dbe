"""Pseudo-experiments of a whole model: its data, auxiliary measurements and pulls' centres."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gna.base.errors import WiringError, warn
from gna.base.runtime import Scope, precision
from gna.base.spelling import advice
from gna.fitting.assumptions import Scatter, scatter_of, spread_from_curvature, unexplained
from gna.fitting.auxiliary import (
    Measurement,
    penalties,
    refuse_penalty,
    require_no_penalty,
    with_measurements,
)
from gna.fitting.definition import Definition
from gna.fitting.fit import Settings
from gna.fitting.priors import STREAMS, Priors
from gna.fitting.result import FitResult
from gna.graph.output import Operand, Output
from gna.graph.rewrites import gradient, moved, substitute
from gna.graph.sources import Parameter, constant
from gna.graph.traversal import reach
from gna.ops.constraints import centre, pulled
from gna.ops.data_terms import live
from gna.ops.elementary import maximum
from gna.ops.random import ToyNumbers, gaussian_toys, poisson_toys, toy_numbers
from gna.ops.rounding import with_full_rank

PerSample = Operand | Mapping[str, Operand] | None


@dataclass(frozen=True, eq=False, repr=False)
class Toys:
    """Pseudo-data for a model. Made by `Model.toys` and `Model.asimov`.

    data: like the model's, with the toys' axis in front.
    statistic: the model's on these data, for each toy. It follows the model's parameters.
    centres: by name, those that stand in for the pull terms' own.
    truth: by name, the parameters' values behind the data.
    """

    model: Definition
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


def asimov(model: Definition, nuisances: str = "centres") -> Toys:
    _require_choice("nuisances", nuisances, ("centres", "none"))
    samples, moves = _samples(model), nuisances != "none"
    statistic, auxiliary = with_measurements(model) if moves else (model.statistic, [])
    with Scope(model.statistic.node.device), precision("float64"):
        # Penalties that are at their minimum need no moving.
        for term, parameters in penalties(model) if moves else []:
            if np.any(gradient(term, parameters).data):
                raise refuse_penalty(parameters)
        truth = {p: _held(p) for p in model.parameters.values()}
        data = {name: _held(prediction) for name, (prediction, _) in samples.items()}
        centres = {p: truth[p] for p in pulled(model.statistic, truth) if moves}
        measured = {x.data: _held(x.prediction) for x in auxiliary}
        return _assembled(model, statistic, data, measured, centres, truth)


def throw(
    model: Definition,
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
    spreads: dict[str, Mapping[str, Operand]] = {}
    for name, pair in samples.items():
        options = (("sigma", sigmas), ("covariance", matrices))
        spreads[name] = {option: each[name] for option, each in options if each}
        if scatters[name].unknown and data in (None, "gaussian") and not spreads[name]:
            spreads[name] = spread_from_curvature(model.statistic, *pair)
            if spreads[name]:
                warn(
                    f'The statistic does not assume that the data of "{name}" are Poisson counts,'
                    " with the root of their mean as their error. Toys are Gaussian, with the"
                    " errors that its curvature has at the present values. If those depend on the"
                    " parameters, give those very data and their variance to gna.chi2."
                )
    statistic = model.statistic
    auxiliary: list[Measurement] = []
    if nuisances != "none":
        require_no_penalty(model)
        statistic, auxiliary = with_measurements(model)

    with Scope(device or model.statistic.node.device), precision("float64"):
        priors = Priors(model, key)
        truth = {p: given[p] if p in given else _held(p) for p in model.parameters.values()}
        # An uncertainty without a pull is in a covariance: the one given, or the statistic's.
        in_matrix = nuisances == "centres" and any(
            x.covariance is not None for x in scatters.values()
        )
        centres, drawn = {}, {}
        for p in priors.constrained if nuisances != "none" else []:
            if p in priors.pulled and nuisances == "centres":
                centres[p] = priors.drawn(p, truth[p], is_centre=True)
            elif not (p.fixed or (p not in priors.pulled and (matrices or in_matrix))):
                around = _held(centre(p)) if nuisances == "parameters" else truth[p]
                value = priors.drawn(p, around, is_centre=False)
                drawn[p] = _unless_fixed(model, p, value, truth[p])
        truth |= drawn
        marginal = [p for p in drawn if p not in priors.pulled]

        def at_truth(output: Output) -> Output:
            behind = live(output)
            used = {p: value for p, value in truth.items() if p._parameter.id in behind}
            changing = {p: used.pop(p) for p in list(used) if p in drawn or p in given}
            if not changing:
                return _held(output)
            # In two steps, so that the plan folds what is held.
            return substitute(substitute(moved(output, changing, device), used), changing)

        def sample(
            number: int, prediction: Output, scatter: Scatter, kind: str | None, **spread: Any
        ) -> Output:
            """spread: the sigma or the covariance of Gaussian data, if not the scatter's."""
            kind = kind or ("poisson" if scatter.variance is None and not spread else "gaussian")
            own: dict[str, Any] = key | {"stream": STREAMS * number, "over": prediction.axes}
            mean = centred = at_truth(prediction)
            shift: dict[str, Any] = {}
            if nuisances != "none" and "covariance" not in spread:
                if scatter.simulation is not None:
                    shift["sigma"] = at_truth(scatter.simulation) ** 0.5
                elif scatter.covariance is not None:
                    rest = unexplained(model, scatter.covariance, marginal)
                    if rest is not None:
                        shift["covariance"] = with_full_rank(at_truth(rest), rest)
            if shift:
                shift = own | shift | {"stream": STREAMS * number + 3}
                mean = gaussian_toys(mean, **shift)
                mean = maximum(mean, 0.0) if scatter.variance is None or kind == "poisson" else mean
            if kind == "poisson":
                return poisson_toys(mean, **own)
            if kind == "mean":
                return gaussian_toys(mean, sigma=0.0, **own)
            if spread:
                return gaussian_toys(mean, **own, **spread)
            variance = centred if scatter.variance is None else at_truth(scatter.variance)
            return gaussian_toys(mean, sigma=variance**0.5, **own)

        numbers = {name: k for k, name in enumerate(sorted(samples))}
        thrown = {
            name: sample(numbers[name], prediction, scatters[name], data, **spreads[name])
            for name, (prediction, _) in samples.items()
        }
        measured = {
            x.data: sample(k, x.prediction, x.scatter, None)
            for k, x in enumerate(auxiliary, len(samples))
        }
        return _assembled(model, statistic, thrown, measured, centres, truth, device)


def _unless_fixed(model: Definition, p: Parameter, drawn: Output, value: Output) -> Output:
    names = p.element_names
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


def _samples(model: Definition) -> dict[str, tuple[Output, Output]]:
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
    model: Definition,
    statistic: Output,
    data: dict[str, Output],
    auxiliary: dict[Output, Output],
    centres: dict[Parameter, Output],
    truth: dict[Parameter, Output],
    device: str | None = None,
) -> Toys:
    several = isinstance(model.data, Mapping)
    replacements = auxiliary | {centre(p): value for p, value in centres.items()}
    for name, thrown in data.items():
        seen = model._data[name]
        first = [axis for axis in thrown.axes if axis not in seen.axes]
        data[name] = replacements[seen] = thrown.transpose(*first, *seen.axes)
    return Toys(
        model,
        data if several else data[model.name],
        substitute(moved(statistic, [*model.free, *replacements], device), replacements),
        {p.name: value for p, value in centres.items()},
        {p.name: value for p, value in truth.items()},
    )
