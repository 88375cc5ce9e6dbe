"""Integrals over bins, from the integrand at some points in each."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gna.base.errors import WiringError
from gna.base.spelling import advice
from gna.graph.axes import Array, Axis, as_numbers, shaped
from gna.graph.output import Operand, Output, apply
from gna.graph.sources import constant
from gna.graph.traversal import reach
from gna.ops.algebra import contract

MAX_ORDER = 200
MAX_POINTS = 10**8


def _gauss(order: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (1 + nodes) / 2, weights / 2


def _trapezoid(order: int) -> tuple[Array, Array]:
    weights = np.full(order, 1 / (order - 1))
    weights[[0, -1]] /= 2
    return np.linspace(0, 1, order), weights


def _rectangles(offset: float) -> Callable[[int], tuple[Array, Array]]:
    return lambda order: ((np.arange(order) + offset) / order, np.full(order, 1 / order))


# The points and weights on [0, 1], and the least and the greatest order.
RULES = {
    "gauss": (_gauss, 1, MAX_ORDER),
    "trapezoid": (_trapezoid, 2, MAX_POINTS),
    "left": (_rectangles(0), 1, MAX_POINTS),
    "centre": (_rectangles(0.5), 1, MAX_POINTS),
    "right": (_rectangles(1), 1, MAX_POINTS),
}


class Sampling(NamedTuple):
    """What the points of a `Quadrature` stand for. Their node keeps it."""

    bins: Axis
    orders: NDArray[np.int64]
    rule: str
    weights: Output


def samplings_behind(*outputs: Output) -> dict[Output, Sampling]:
    """By their points, the quadratures that these outputs are computed from."""
    nodes = reach(x._raw.node for x in outputs).values()
    marked = (node for node in nodes if node.kind == "Constant" and node.recipe)
    return {Output(node.outputs()[0]): cast("Any", node.recipe)[1] for node in marked}


class Quadrature:
    """Points at which to compute an integrand, and its integral over each bin of an axis.

    bins: an axis with edges, or the limits of one interval.
    order: the number of points in a bin, the same for all or one for each.
    rule: "gauss" (Gauss-Legendre), "trapezoid", or rectangles that take their "left", "centre" or
        "right" point.
    over: the name of the points' axis, by default "<name of the bins> point".

    With one order, `points` and `weights` have the axis of the bins and the axis `over`, which a
    plan folds furthest. With a list, they run along `over` alone, bin after bin. For two
    dimensions, use two: `x.integrate(y.integrate(f(x.points, y.points)))`.

    >>> x = Quadrature(Axis("x", edges=[0, 3, 6]), order=[2, 5])
    >>> x.integrate(x.points**2).data.round(9)
    array([ 9., 63.])
    """

    def __init__(
        self,
        bins: Axis | tuple[float, float],
        order: ArrayLike,
        rule: str = "gauss",
        *,
        over: str | None = None,
    ) -> None:
        kept = [bins] if isinstance(bins, Axis) else []
        if isinstance(bins, tuple | list) and len(bins) == 2:
            bins = Axis(over or "interval", edges=bins)
        if not isinstance(bins, Axis) or (edges := bins.edges) is None or np.isinf(edges).any():
            raise WiringError(
                f"Integration needs a gna.Axis with finite edges, or two limits, not {bins!r}."
            )
        if rule not in RULES:
            raise WiringError(f'There is no rule "{rule}". {advice(str(rule), RULES)}')
        on_unit_interval, least, greatest = RULES[rule]
        given = as_numbers(order, what := f'The orders of axis "{bins.name}"')
        orders = shaped(given, (bins.size,), what)
        if (bad := ~((orders >= least) & (orders <= greatest) & (orders == orders.round()))).any():
            raise WiringError(
                f'The rule "{rule}" takes whole orders from {least} to {greatest}, but bin'
                f" {bad.argmax()} has {orders[bad][0]:g}."
            )
        if orders.sum() > MAX_POINTS:
            raise WiringError(f"The orders add up to {orders.sum():g}, more than {MAX_POINTS}.")
        self.bins, self._orders = bins, orders.astype(int)

        points, weights = np.empty((2, self._orders.sum()))
        starts = np.cumsum(self._orders) - self._orders
        for count in np.unique(self._orders):
            nodes, shares = on_unit_interval(int(count))
            chosen = self._orders == count
            low, high = edges[:-1, None][chosen], edges[1:, None][chosen]
            places = starts[chosen, None] + np.arange(count)
            # In this form a point on an edge is that edge exactly.
            points[places] = low * (1 - nodes) + high * nodes
            weights[places] = (high - low) * shares
        self.over = over or f"{bins.name} point"
        self._ragged = bool(kept) and given.ndim > 0
        axes: list[Axis | str] = [self.over]
        if kept and not self._ragged:
            axes.insert(0, bins)
            points, weights = (x.reshape(bins.size, int(given)) for x in (points, weights))
        self.points = constant(points, axes, f"{bins.name} points")
        self.weights = constant(weights, axes, f"{bins.name} weights")
        self._rule = rule
        self._mark_points()

    def _mark_points(self) -> None:
        sampling = Sampling(self.bins, self._orders, self._rule, self.weights)
        self.points._raw.node.describe(("quadrature", sampling))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_rule": "gauss", **state})
        self._mark_points()

    def integrate(self, integrand: Operand) -> Output:
        """The bins take the place of the points, and the other axes pass through."""
        if not self._ragged:
            return contract(integrand, self.weights, over=self.over)
        layout = {"over": self.over, "bins": self.bins, "orders": self._orders}
        return apply("Integrate", integrand, self.weights, **layout)

    def __repr__(self) -> str:
        return f"<Quadrature of {self.bins!r} with {self.points.size} points>"
