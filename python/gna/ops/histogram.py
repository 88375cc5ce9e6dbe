"""Filling histograms from events."""

from collections.abc import Iterable, Mapping
from typing import Literal, overload

from gna.base.errors import WiringError
from gna.graph.axes import Axis, as_names
from gna.graph.output import Operand, Output, apply_all
from gna.graph.sources import along

Coordinates = Mapping[Axis, Operand]


@overload
def histogram(
    coordinates: Coordinates,
    weights: Operand = 1.0,
    *,
    over: str | Iterable[str],
    squares: Literal[False] = False,
) -> Output: ...
@overload
def histogram(
    coordinates: Coordinates,
    weights: Operand = 1.0,
    *,
    over: str | Iterable[str],
    squares: Literal[True],
) -> tuple[Output, Output]: ...
def histogram(
    coordinates: Coordinates,
    weights: Operand = 1.0,
    *,
    over: str | Iterable[str],
    squares: bool = False,
) -> Output | tuple[Output, Output]:
    """The sum of the weights in each bin, and with `squares` also that of their squares.

    coordinates: for each of up to 8 axes, where the events lie along it. A bin holds its lower
        edge, and the last its upper one too; events outside are left out. Along an axis without
        edges, give the position of an entry, or -1 for none.
    over: the axis of the events, which may be the open axis of a table.

    Derivatives flow through the weights alone: in a coordinate, a histogram is a staircase.

    >>> import gna
    >>> energy = gna.constant([0.5, 1.5, 1.7, 9.0], "event")
    >>> histogram({Axis("e", edges=[0, 1, 2]): energy}, [1, 2, 3, 4], over="event").data
    array([1., 5.])
    """
    if not isinstance(coordinates, Mapping) or not all(isinstance(a, Axis) for a in coordinates):
        raise WiringError("The coordinates must map each gna.Axis to the events' places along it.")
    events = as_names(over)
    places = [along(c, events, weights, *coordinates.values()) for c in coordinates.values()]
    bins = {f"bins{k}": axis for k, axis in enumerate(coordinates)}
    if (column := next((place for place in places if place._is_open), None)) is not None:
        if events != [column.axes[0]]:
            raise WiringError(f'Columns are filled along their rows: give over="{column.axes[0]}".')
        total, variance = apply_all("HistogramRows", *places, weights, **bins)
    else:
        total, variance = apply_all("Histogram", *places, weights, over=events, **bins)
    return (total, variance) if squares else total
