"""Functions given at points, integrals over bins, and rebinning."""

import numpy as np
from numpy.typing import ArrayLike

from gna._axes import Axis
from gna._errors import WiringError
from gna._output import Operand, Output, apply
from gna._sources import constant

MAX_ORDER = 200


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

    >>> knots, heights = constant([0.0, 2.0], "knot"), constant([1.0, 9.0], "knot")
    >>> interpolate(0.5, knots, heights, over="knot").data
    array(3.)
    """
    curve = [c if isinstance(c, Output) else constant(c, over) for c in (knots, heights)]
    return apply("Interpolate", x, *curve, over=over, rule=rule, outside=outside)


def spline(heights: Output, over: str, knots: ArrayLike, points: ArrayLike, to: str) -> Output:
    """Heights at `knots`, resampled at `points` on the new axis `to`.

    The spline is cubic and not-a-knot, and goes on along its end pieces.
    """
    return apply("Spline", heights, over=over, knots=knots, points=np.ravel(points), to=to)


def gauss_legendre(
    bins: Axis | tuple[float, float], order: int, axis: str = "node"
) -> tuple[Output, Output]:
    """Points and weights for integrating over each bin of an axis, or over one interval.

    >>> x, weights = gauss_legendre(Axis("x", edges=[0, 3, 6]), order=2)
    >>> (weights * x**2).sum("node").data.round(9)
    array([ 9., 63.])
    """
    edges = (bins if isinstance(bins, Axis) else Axis("interval", edges=bins)).edges
    if edges is None or (not isinstance(bins, Axis) and len(edges) != 2):
        raise WiringError(f"Integration needs an axis with edges or a pair of limits, not {bins}.")
    if order not in range(1, MAX_ORDER + 1):
        raise WiringError(f"The order must be from 1 to {MAX_ORDER}, not {order!r}.")
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[:, None] / 2
    points, weights = edges[:-1, None] + half * (1 + nodes), half * weights
    if isinstance(bins, Axis):
        return constant(points, [bins, axis]), constant(weights, [bins, axis])
    return constant(points[0], axis), constant(weights[0], axis)


def rebin(x: Output, over: str, edges: ArrayLike) -> Output:
    """Sum into wider bins, whose edges are among those of the axis. Bins outside are dropped."""
    return apply("Rebin", x, over=over, edges=edges)
