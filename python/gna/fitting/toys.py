"""Pseudo-experiments of a whole model: its data, auxiliary measurements and pulls' centres."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gna.base.errors import WiringError, warn
from gna.base.runtime import Scope, precision
from gna.base.spelling import advice
from gna.fitting.assumptions import scatter_of, spread_from_curvature, unexplained
from gna.fitting.auxiliary import (
    Measurement,
    require_no_penalty,
    with_measurements,
)
from gna.fitting.definition import Definition
from gna.fitting.events.toys import EventToys
from gna.fitting.fit import Settings
from gna.fitting.priors import STREAMS, Priors
from gna.fitting.result import FitResult
from gna.graph.output import Operand, Output
from gna.graph.rewrites import moved, substitute
from gna.graph.sources import Parameter, constant
from gna.graph.traversal import reach
from gna.ops.constraints import centre
from gna.ops.data_terms import Scatter, live
from gna.ops.elementary import maximum
from gna.ops.random import ToyNumbers, check_key, gaussian_toys, poisson_toys, toy_numbers
from gna.ops.rounding import with_full_rank

PerSample = Operand | Mapping[str, Operand] | None


@dataclass(frozen=True, eq=False, repr=False)
class Toys:
    """Pseudo-data for a model. Made by `Model.toys`.

    data: like the model's, with the toys' axis in front. Unbinned toys differ in length, so
        each is filled up with NaN.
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


def throw(
    model: Definition,
    toys: ToyNumbers,
    key: dict[str, Any],
    device: str | None = None,
    **options: Any,
) -> Toys:
    binned, events = wire(model, toys, key, {}, device, **options)
    statistic = events.added_to(binned.statistic)
    data = binned.data | events.data
    data = (
        {x: data[x] for x in model._data} if isinstance(model.data, Mapping) else data[model.name]
    )
    return replace(binned, data=data, statistic=statistic)


def wire(
    model: Definition,
    toys: ToyNumbers,
    key: dict[str, Any],
    given: Mapping[Parameter, Output],
    device: str | None,
    data: Any = None,
    nuisances: Any = "centres",
    sigma: Any = None,
    covariance: Any = None,
) -> tuple[Toys, EventToys]:
    """The toys of all that is binned, with their data by sample, and what throws the rest.

    given: true values in place of the present ones. They may have the toys' axes.
    """
    if data is not None:
        require_choice("data", data, ("poisson", "gaussian", "mean"))
    require_choice("nuisances", nuisances, ("centres", "parameters", "none"))
    if data != "gaussian" and not (sigma is None and covariance is None):
        raise WiringError('A sigma or a covariance is for data="gaussian".')
    samples = samples_of(model)
    if model._events and (data == "mean" or (data == "gaussian" and not samples)):
        raise WiringError(f'Unbinned toys are lists of events, so they cannot be data="{data}".')
    key = {"toys": toy_numbers(toys)} | key
    check_key(key["point"], key["seed"])
    batch = {name for x in key.values() if isinstance(x, Output) for name in x.axes}
    events = [sample.data for sample in model._events.values()]
    for output in (*(pair[0] for pair in samples.values()), *events, *model.parameters.values()):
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
    statistic = model._binned_statistic
    auxiliary: list[Measurement] = []
    if nuisances != "none":
        require_no_penalty(model)
        statistic, auxiliary = with_measurements(model, statistic)

    with Scope(device or model.statistic.node.device), precision("float64"):
        priors = Priors(model, key)
        truth = {p: given[p] if p in given else held(p) for p in model.parameters.values()}
        # An uncertainty without a pull is in a covariance: the one given, or the statistic's.
        in_matrix = nuisances == "centres" and any(
            x.covariance is not None for x in scatters.values()
        )
        centres, drawn = {}, {}
        for p in priors.constrained if nuisances != "none" else []:
            if p in priors.pulled and nuisances == "centres":
                centres[p] = priors.drawn(p, truth[p], is_centre=True)
            elif not (p.fixed or (p not in priors.pulled and (matrices or in_matrix))):
                around = (
                    held(priors.centres.get(p, centre(p)))
                    if nuisances == "parameters"
                    else truth[p]
                )
                value = priors.drawn(p, around, is_centre=False)
                drawn[p] = _unless_fixed(model, p, value, truth[p])
        truth |= drawn
        marginal = [p for p in drawn if p not in priors.pulled]

        def at_truth(output: Output) -> Output:
            behind = live(output)
            used = {p: value for p, value in truth.items() if p._parameter.id in behind}
            changing = {p: used.pop(p) for p in list(used) if p in drawn or p in given}
            if not changing:
                return held(output)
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
            # A total covariance is the scatter of the data themselves, and no nuisance.
            is_total = scatter.is_total and kind == "gaussian" and not spread
            if (nuisances != "none" or is_total) and "covariance" not in spread:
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
        replaced = measured | {priors.centres[p]: value for p, value in centres.items()}
        for name, (_, seen) in samples.items():
            first = [axis for axis in thrown[name].axes if axis not in seen.axes]
            thrown[name] = replaced[seen] = thrown[name].transpose(*first, *seen.axes)
        statistic = substitute(moved(statistic, [*model.free, *replaced], device), replaced)
    by_name = [{p.name: value for p, value in each.items()} for each in (centres, truth)]
    lists = EventToys(model, key, truth, len(samples) + len(auxiliary), device)
    return Toys(model, thrown, statistic, *by_name), lists


def _unless_fixed(model: Definition, p: Parameter, drawn: Output, value: Output) -> Output:
    names = p.element_names
    certain = {*model._held_elements, *model._certain}
    if not any(stays := [name in certain for name in names]):
        return drawn
    mask = constant(np.reshape(stays, p.shape), [p.axis(name) for name in p.axes])
    return drawn * (1 - mask) + value * mask


def held(output: Output) -> Output:
    """Its present values, which a fit does not move."""
    return constant(output.data.astype(np.float64), [output.axis(name) for name in output.axes])


def require_choice(name: str, given: str, known: tuple[str, ...]) -> None:
    if not isinstance(given, str) or given not in known:
        raise WiringError(f"`{name}` cannot be {given!r}. {advice(str(given), known)}")


def samples_of(model: Definition) -> dict[str, tuple[Output, Output]]:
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
    return {name: held(x) if isinstance(x, Output) else x for name, x in named.items()}
