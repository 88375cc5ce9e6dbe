"""The backgrounds: their events, and for a forecast our approximations of their shapes."""

from collections.abc import Mapping
from functools import reduce
from operator import add

import numpy as np

import gna
from gna import Output
from gna.application import Array


def shapes(unoscillated: Output) -> dict[str, Array]:
    """By source, numbers in proportion to its events in each bin."""
    bins = unoscillated.axis("energy")
    edges = np.asarray(bins.edges)

    def gaussian(mean: float, width: float) -> Array:
        return gna.resolution_matrix(0, 0, width, bins, energy=mean).data

    def falling(length: float) -> Array:
        return np.asarray(np.diff(-np.exp(-edges / length)))

    return {
        "geo": 0.6 * gaussian(1.2, 0.13) + 0.4 * gaussian(1.95, 0.3),
        "world": unoscillated.data,
        "accidentals": falling(0.5),
        "li9he8": gaussian(5.2, 2.5),
        "atmospheric": np.diff(edges),
        "fast_neutrons": np.diff(edges),
        "alpha_neutron": falling(1.5),
    }


def per_day(rates: list[gna.Parameter], shapes: Mapping[str, Array], bins: gna.Axis) -> Output:
    """The events in each bin, for the rates of `parameters.background_rates`."""

    def events(rate: gna.Parameter) -> Output:
        if not rate.axes:
            return rate * share(rate.name.removeprefix("juno."), shapes, bins)
        sources = rate.axis("source")
        table = gna.constant(
            [shapes[name] for name in sources.labels or ()], [sources, bins], "shapes"
        )
        return gna.contract(rate, gna.normalize(table, "energy"), over="source")

    return reduce(add, map(events, rates)) if rates else gna.constant(0.0, bins)


def share(source: str, shapes: Mapping[str, Array], bins: gna.Axis) -> Output:
    return gna.normalize(gna.constant(shapes[source], bins, f"shape of {source}"), "energy")
