"""Minimising a statistic."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gna import _core
from gna._axes import shaped
from gna._errors import WiringError
from gna._output import Output
from gna._parameters import as_values
from gna._result import FitResult
from gna._sources import Parameter, as_output, as_parameters
from gna._spelling import advice

MINIMISERS_KEPT = 4


def fit(
    statistic: Output,
    parameters: Parameter | Iterable[Parameter],
    *,
    start: Mapping[Any, ArrayLike] | None = None,
    fix: Mapping[Any, ArrayLike] | None = None,
    tolerance: float = 1e-6,
    max_evaluations: int = 1000,
    progress: Callable[[int, int, int, float], None] | None = None,
) -> FitResult:
    """Minimise a statistic on the scale of chi-square. The parameters keep their values.

    Each entry along the statistic's axes, if it has any, is fitted as a problem of its own.

    start, fix: values by parameter, by name, or by element like "power[far]". Otherwise a fit
        starts from the parameters' values, and holds those that are `fixed`.
    tolerance: on the estimated distance to the minimum, in the statistic.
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
    listed = as_parameters(parameters)
    for name, count in Counter(p.name for p in listed).items():
        if count > 1:
            raise WiringError(f'The name "{name}" stands for {count} of the parameters to fit.')
    point = np.concatenate([np.zeros(0), *(p.data.ravel() for p in listed)])
    fixed = np.zeros(point.size, bool)
    for settings, hold in ((start, False), (fix, True)):
        for key, value in as_values(settings or {}).items():
            elements, shape = _locate(key, listed)
            point[elements] = shaped(value, shape, f"The value for {key!r}").ravel()
            fixed[elements] |= hold

    minimiser = _minimiser(statistic, listed)
    raw = minimiser.minimise(point.tolist(), fixed.tolist(), tolerance, max_evaluations, progress)
    return FitResult(raw, minimiser, listed, statistic.shape)


def _minimiser(statistic: Output, parameters: list[Parameter]) -> _core.Minimiser:
    """The statistic keeps those of its latest fits, with their compiled plans."""
    key = tuple(parameters)
    known = statistic._minimisers
    minimiser = known.pop(key, None)
    known[key] = minimiser = minimiser or _core.Minimiser(
        statistic._raw, [p._parameter for p in parameters]
    )
    for old in list(known)[:-MINIMISERS_KEPT]:
        known.pop(old, None)
    return minimiser


def _locate(key: Parameter | str, parameters: list[Parameter]) -> tuple[slice, tuple[int, ...]]:
    """Where a parameter or an element lies among all the elements, and its shape."""
    offset = 0
    for parameter in parameters:
        if key in (parameter, parameter.name):
            return slice(offset, offset + parameter.size), parameter.shape
        offset += parameter.size
    names = [name for p in parameters for name in p._parameter.element_names()]
    if isinstance(key, str) and key in names:
        return slice(names.index(key), names.index(key) + 1), ()
    name = key.name if isinstance(key, Output) else str(key)
    hint = advice(name, [*(p.name for p in parameters), *names])
    raise WiringError(f'"{name}" is not among the parameters to fit. {hint}')
