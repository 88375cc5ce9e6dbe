"""Minimising a statistic."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gna import _core
from gna.base.errors import WiringError
from gna.fitting.fitter import MAX_EVALUATIONS, TOLERANCE, Fitter, Mask
from gna.fitting.parameters import as_values
from gna.fitting.result import FitResult
from gna.fitting.starts import Elements, Starts, listed_starts
from gna.graph.axes import Array, Axis
from gna.graph.output import Output
from gna.graph.sources import Parameter, as_output, as_parameters
from gna.graph.traversal import producers, reach

Settings = Mapping[Any, ArrayLike | Output]

MAX_NUMBERS = 2**31


def fit(
    statistic: Output,
    parameters: Parameter | Iterable[Parameter],
    *,
    start: Settings | None = None,
    starts: Starts | None = None,
    fix: Settings | None = None,
    tolerance: float = TOLERANCE,
    max_evaluations: int = MAX_EVALUATIONS,
    checked: bool = True,
    progress: Callable[[int, int, int, float], None] | None = None,
) -> FitResult:
    """Minimise a statistic on the scale of chi-square. The parameters keep their values.

    Each entry along the statistic's axes, if it has any, is fitted as a problem of its own.

    start, fix: values by parameter, by name, or by element like "power[far]". Otherwise a fit
        starts from the parameters' values, and holds those that are `fixed`. A value may be an
        output with more axes, along which the problems then differ.
    starts: further points from which each problem is fitted, the lowest minimum counting. A list
        of dicts like `start`, or a dict of lists, which stands for all their combinations. By
        default four around the circle of the periodic parameters. Each choice is always tried.
    tolerance: on the estimated distance to the minimum, in the statistic. Where a chi-square
        falls under 1 because its variance is too large, it is relative to that.
    checked: False spares the checks that a minimum is no saddle or plateau. That is for starts
        that are known to lie on the slopes of their valleys.
    progress: called with the problems done, the problems in all, the step and its statistic.

    >>> import gna
    >>> mean = gna.Parameter("mean", 0.0)
    >>> data = gna.constant([1.0, 2.0, 3.0, 6.0], axes="sample")
    >>> result = fit(gna.chi2(mean, data, variance=1.0, over="sample"), [mean])
    >>> round(result.values["mean"], 6), round(result.errors["mean"], 6)
    (3.0, 0.5)
    """
    as_output(statistic, "statistic")
    if not isinstance(max_evaluations, Integral):
        raise WiringError(f"max_evaluations must be an integer, not {max_evaluations!r}.")
    if not (progress is None or callable(progress)):
        raise WiringError(f"progress must be a function, not {progress!r}.")
    fitter = Fitter(statistic, as_parameters(parameters), starts=listed_starts(starts))
    elements, fitter.checked = fitter.elements, bool(checked)
    settings = [(key, value, False) for key, value in as_values(start or {}).items()]
    settings += [(key, value, True) for key, value in as_values(fix or {}).items()]
    beyond = [_batch_axes(elements, key, value) for key, value, _ in settings]
    batch = _joined([[statistic.axis(name) for name in statistic.axes], *beyond])
    shape = tuple(axis.size for axis in batch)
    if math.prod(shape) * max(elements.size, 1) > MAX_NUMBERS:
        raise WiringError(f"The results of {shape} fits would be more than 2^31 numbers.")

    point, fixed = fitter.start, fitter.fixed
    if any(beyond):
        point = np.tile(point, (*shape, 1))
    for key, value, hold in settings:
        if isinstance(value, Output):
            place, whole = elements.locate(key)
            point[..., place] = spread(value, batch if any(beyond) else [], whole, key)
        else:
            place = elements.write(point, key, value)
        fixed[place] |= hold
    if not (fixed | fitter.prepared.pulled).all():
        _require_pulls(statistic, elements, fixed)
        fitter.prepared.pulled |= ~fixed
    repeats = math.prod(shape[len(statistic.axes) :])
    entries = np.repeat(np.arange(statistic.size), repeats) if batch else np.zeros(0, np.int64)
    if statistic.size and batch and not entries.size:
        raise WiringError(f"There is nothing to fit: the problems have the shape {shape}.")
    raw = fitter.minimise(
        point,
        fixed,
        entries,
        tolerance=tolerance,
        max_evaluations=max_evaluations,
        progress=progress,
    )
    return FitResult(raw, fitter, fixed, {axis.name: axis.size for axis in batch})


def _origins(node: _core.Node) -> list[_core.Node]:
    """A substitution also stems from what it has copied."""
    return producers(node) + [x.node for x in node.arguments]


def _require_pulls(statistic: Output, elements: Elements, fixed: Mask) -> None:
    """A sigma acts only through the statistic, which remembers those that were found to."""
    unseen = (p for p in elements.parameters if p not in statistic._constrained)
    asked = [p for p in unseen if p.sigma is not None and not fixed[elements.places[p]].all()]
    if not asked:
        return
    nodes = reach([statistic._raw.node], _origins).values()
    pulls = [node.ports[0] for node in nodes if node.kind == "Pull"]
    inside = set(reach(port.node for port in pulls if port))
    for node in nodes:
        if node.recipe is not None and node.recipe[0] == "covariance":
            inside |= {x.node.id for x in node.arguments[1 : node.recipe[1]]}
    statistic._constrained.update(p for p in asked if p._parameter.id in inside)
    if loose := [p.name for p in asked if p not in statistic._constrained]:
        raise WiringError(
            f'"{loose[0]}" has a sigma, but the statistic has no pull term for it. Add'
            " gna.pulls(parameters), or leave the sigma out if it is no constraint."
        )


def _batch_axes(elements: Elements, key: Parameter | str, value: ArrayLike | Output) -> list[Axis]:
    if not isinstance(value, Output):
        return []
    whole = elements.locate(key)[1]
    return [value.axis(name) for name in value.axes if whole is None or name not in whole.axes]


def _joined(lists: list[list[Axis]]) -> list[Axis]:
    found: dict[str, Axis] = {}
    for axis in (axis for axes in lists for axis in axes):
        _require_agreement(found.setdefault(axis.name, axis), axis)
    return list(found.values())


def _require_agreement(known: Axis, axis: Axis) -> None:
    if known.size != axis.size or (known.labels and axis.labels and known.labels != axis.labels):
        raise WiringError(f"A start or a fixed value has {axis!r} where the fit has {known!r}.")


def spread(value: Output, batch: list[Axis], whole: Parameter | None, key: object) -> Array:
    """The values along the batch's axes, and then along the elements."""
    own = [whole.axis(name) for name in whole.axes] if whole is not None else []
    if shared := {axis.name for axis in own} & {axis.name for axis in batch} & set(value.axes):
        raise WiringError(f'The axis "{min(shared)}" of {key!r} is also one of the problems.')
    for axis in own:
        if axis.name in value.axes:
            _require_agreement(axis, value.axis(axis.name))
    axes = batch + own
    data = value.data.transpose([value.axes.index(a.name) for a in axes if a.name in value.axes])
    data = data.reshape([a.size if a.name in value.axes else 1 for a in axes])
    shape = data.shape[: len(batch)]
    return np.broadcast_to(data, (*shape, *(a.size for a in own))).reshape(*shape, -1)
