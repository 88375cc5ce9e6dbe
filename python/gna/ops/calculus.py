"""Functions given at points, and rebinning."""

from numpy.typing import ArrayLike

from gna.graph.axes import as_numbers
from gna.graph.output import Operand, Output, apply
from gna.graph.sources import along


def interpolate(
    x: Operand,
    knots: Operand,
    heights: Operand,
    over: str,
    rule: str = "linear",
    outside: str | float = "extend",
) -> Output:
    """The curve through (knots, heights), which run along the axis `over`, at x.

    rule: each segment is a straight line, "linear" in (x, y), "logarithmic" in (ln x, y),
        "exponential" in (x, ln y), or "power" in (ln x, ln y).
    outside: beyond the knots, "extend" the end segments, "hold" the end heights, give "zero" or a
        number, or raise an "error".

    >>> interpolate(0.5, [0.0, 2.0], [1.0, 9.0], over="knot").data
    array(3.)
    """
    curve = along(knots, over, x, heights), along(heights, over, x, knots)
    return apply("Interpolate", x, *curve, over=over, rule=rule, outside=outside)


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
