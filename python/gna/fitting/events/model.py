"""The model of an unbinned fit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gna.base.errors import WiringError
from gna.base.runtime import precision
from gna.fitting.events.sample import EVENT, Events
from gna.fitting.model import Model
from gna.fitting.parameters import parameters_behind
from gna.fitting.starts import Starts
from gna.fitting.terms import total
from gna.graph.axes import Array, Axis, as_numbers
from gna.graph.output import Operand, Output
from gna.graph.sources import as_output, constant, variable
from gna.ops.constraints import pulled
from gna.ops.correlations import pulls
from gna.ops.densities import Density, Range, limits

Component = tuple[Operand, Density | Callable[[Output], Operand]]

# A figure has about the root of the number of events as its bins, within these limits.
BINS = (10, 80)


def unbinned(
    components: Mapping[str, Component] | Component,
    events: ArrayLike | Output,
    range: Range,
    *,
    constraints: Output | Iterable[Output] = (),
    fix: Mapping[str, ArrayLike] | None = None,
    starts: Starts | None = None,
    name: str = "events",
) -> Model:
    """A `Model` with the extended likelihood of a list of events.

    components: by name, a pair of the expected number of events within the range and their shape.
        A shape is a `gna.Gaussian` or the like, or any function of x. It is normalised for you.
    range: (low, high), or an axis whose edges span it. Figures take that axis's bins and label.
    constraints: further terms of the statistic, such as a `gna.prior` or a `gna.lognormal_pull`.
        A parameter with a sigma gets its pull term without this.
    fix, starts: as for `Model`, which has all the parameters that the components use.

    >>> import gna
    >>> n, mean = gna.Parameter("n", 10.0), gna.Parameter("mean", 0.0)
    >>> fit = unbinned((n, gna.Gaussian(mean, 1.0)), [0.5, 1.0, 1.5, 3.0], (-20, 20)).fit()
    >>> [round(x, 2) for x in (fit.values["n"], fit.values["mean"], fit.errors["mean"])]
    [4.0, 1.5, 0.5]
    """
    low, high = limits(range)
    seen = _within(events, low, high)
    bins = range if isinstance(range, Axis) and range.size > 1 else _bins(range, events, seen.size)
    x = variable((low + high) / 2, name=bins.name)
    named = dict(components) if isinstance(components, Mapping) else {name: components}
    if not named:
        raise WiringError("An unbinned model needs a component.")

    parts, counts, errors = {}, [], []
    peaks: list[tuple[Output, Output]] = []
    with precision("float64"):
        for label, component in named.items():
            count, shape = _checked(str(label), component)
            normalised = shape._normalised(x, low, high)
            parts[str(label)] = (count * normalised.value).named(f"density of {label}")
            counts.append(count)
            peaks += filter(None, [shape._landmark(low, high)])
            errors += [] if normalised.error is None else [normalised.error]
        density, expected = total([*parts.values()]), (1 * total(counts)).named("expected events")
    # The graph has no use for an axis without entries, so an empty list gets an idle one.
    data = constant(seen if seen.size else [x.value], EVENT, name)
    weights = None if seen.size else constant([0.0], EVENT)
    sample = Events(bins, x, density, parts, expected, peaks, errors, data, weights, expected)
    sample = sample.seeing(data, weights)

    listed = [constraints] if isinstance(constraints, Output) else constraints
    terms = [sample.term, *(as_output(term, "constraint") for term in listed)]
    parameters = parameters_behind(terms)
    has_pull = set(pulled(total(terms), parameters))
    if loose := [
        p for p in parameters if p.sigma is not None and not p.fixed and p not in has_pull
    ]:
        terms.append(pulls(loose))
    model = Model(expected, data, total(terms), parameters, fix=fix, starts=starts, name=name)
    model._events = {name: sample}
    return model


def _within(events: ArrayLike | Output, low: float, high: float) -> Array:
    seen = as_numbers(events.data if isinstance(events, Output) else events, "The events")
    if seen.ndim != 1:
        raise WiringError(f"The events must be a flat list of numbers, not of shape {seen.shape}.")
    if (outside := ~((low <= seen) & (seen <= high))).any():
        raise WiringError(
            f"{outside.sum()} of the {seen.size} events are not within {low:g} to {high:g}, such as"
            f" {seen[outside][0]:g}. Select the others: x[(x >= {low:g}) & (x <= {high:g})]."
        )
    return seen


def _bins(given: Range, events: object, count: int) -> Axis:
    """Named like the range, or else like the events."""
    source: Any = given if isinstance(given, Axis) else events
    name = given.name if isinstance(given, Axis) else "x"
    texts = {
        key: getattr(source, key) for key in ("label", "unit") if isinstance(source, Axis | Output)
    }
    size = int(np.clip(10 * round(count**0.5 / 10), *BINS))
    return Axis(name, edges=np.linspace(*limits(given), size + 1), **texts)


def _checked(label: str, component: Any) -> tuple[Output, Density]:
    is_pair = isinstance(component, tuple | list) and len(component) == 2
    if not is_pair or isinstance(component[0], Density) or callable(component[0]):
        raise WiringError(
            f'The component "{label}" must be a pair of its number of events and its shape, like'
            f" (signal, gna.Gaussian(mass, width)), not {component!r}."
        )
    count, shape = component
    if np.shape(count.data if isinstance(count, Output) else count):
        raise WiringError(f'The number of events of "{label}" must be one number, not {count!r}.')
    count = count if isinstance(count, Output) else constant(count)
    return count, shape if isinstance(shape, Density) else Density(shape)
