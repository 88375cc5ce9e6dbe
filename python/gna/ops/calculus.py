"""Functions given at points, and rebinning."""

from collections.abc import Sequence
from typing import Any, cast

from numpy.typing import ArrayLike

from gna.base.errors import WiringError
from gna.graph.axes import as_names, as_numbers
from gna.graph.output import Operand, Output, apply, operands
from gna.graph.sources import along


def interpolate(
    x: Operand | Sequence[Operand],
    knots: Operand | Sequence[Operand],
    heights: Operand,
    over: str | Sequence[str],
    rule: str = "linear",
    outside: str | float = "extend",
) -> Output:
    """The curve through (knots, heights), which run along the axis `over`, at x.

    rule: each segment is a straight line, "linear" in (x, y), "logarithmic" in (ln x, y),
        "exponential" in (x, ln y), or "power" in (ln x, ln y). Or the curve is a staircase, with
        the height of the "previous", the "next" or the "nearest" knot. "step" is "previous".
    outside: beyond the knots, "extend" the end segments, "hold" the end heights, give "zero" or a
        number, or raise an "error".

    >>> interpolate(0.5, [0.0, 2.0], [1.0, 9.0], over="knot").data
    array(3.)

    For heights on a grid, `over` lists up to 6 axes, and x and the knots have an entry for each.
    The rule is then linear along each axis.

    >>> interpolate((0.5, 1.0), ([0, 1], [0, 4]), [[0, 4], [10, 14]], over=("mass", "angle")).data
    array(6.)
    """
    if not isinstance(over, str):
        return _on_grid(x, knots, heights, as_names(over), rule, outside)
    curve = along(knots, over, x, heights), along(heights, over, x, knots)
    return apply("Interpolate", cast(Operand, x), *curve, over=over, rule=rule, outside=outside)


def _on_grid(
    x: Any, knots: Any, heights: Operand, over: list[str], rule: str, outside: str | float
) -> Output:
    if rule != "linear":
        raise WiringError(f'On a grid the rule is "linear", and not {rule!r}.')
    if not all(isinstance(given, list | tuple) and len(given) == len(over) for given in (x, knots)):
        raise WiringError(
            f"On a grid, x and the knots are tuples with an entry for each of {over}."
        )
    inputs = []
    for place, own, name in zip(map(Output, operands(*x)), knots, over, strict=True):
        inputs += [place, along(own, name, *x, heights)]
    return apply("InterpolateGrid", *inputs, along(heights, over, *x), over=over, outside=outside)


def spline(points: ArrayLike, knots: ArrayLike, heights: Operand, over: str, to: str) -> Output:
    """The heights at fixed knots along `over`, resampled at fixed points on the new axis `to`.

    The spline is cubic and not-a-knot, and goes on along its end pieces.
    """
    at = as_numbers(points, "The points").ravel()
    return apply("Spline", along(heights, over), over=over, knots=knots, points=at, to=to)


def response_spline(
    x: Operand, knots: ArrayLike, weights: Operand, over: str, outside: str = "extend"
) -> Output:
    """The weight of each bin or event when a parameter is x, from its weights at some knots.

    The spline is cubic and natural: it has two continuous derivatives, and the second is 0 at the
    outer knots. The knots run along the axis `over` of the weights. For many parameters, give x
    and the weights an axis in common, and take the `product` over it.

    outside: "extend" along the tangent, which keeps it smooth, or "hold" the outer weights.

    >>> import gna
    >>> weights = gna.constant([[0.8, 1.0, 1.4], [1.0, 1.0, 1.0]], ["event", "knot"])
    >>> response_spline(0.5, [-1, 0, 1], weights, over="knot").data.round(12)
    array([1.18125, 1.     ])
    """
    at = as_numbers(knots, "The knots").ravel()
    return apply("ResponseSpline", x, along(weights, over, x), over=over, knots=at, outside=outside)


def rebin(x: Output, over: str, edges: ArrayLike) -> Output:
    """Sum into wider bins, whose edges are among those of the axis. Bins outside are dropped."""
    return apply("Rebin", x, over=over, edges=edges)
