"""Outputs as matplotlib figures."""

from itertools import product
from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.base.figures import canvas, legend_text, plain_text, with_unit
from gna.base.paths import PathLike
from gna.graph.axes import Array, Axis
from gna.graph.labels import values_for
from gna.graph.output import Operand, Output
from gna.graph.services import services
from gna.graph.traversal import given_name

SIZE = (5.6, 4.0)  # inches
MAX_CURVES = 24
MAX_TICKS = 40
_DASHES = ("-", "--", ":")


def plot(
    output: Output,
    path: PathLike | None = None,
    *,
    x: Output | None = None,
    errors: Operand | None = None,
    ax: Any = None,
    **style: Any,
) -> Any:
    """Draw on `ax` or a new figure, save it if there is a path, and return matplotlib's Axes.

    Bins are steps, labelled axes go into a legend, and two other axes make a map.

    x: the positions along one axis, against which the others are drawn as curves.
    errors: draw points with these error bars.
    style: passed to matplotlib.
    """
    shown, others = _roles(output, x)
    order = [output.axes.index(axis.name) for axis in (*others, *shown)]
    values = output.data.transpose(order)
    bars = None if errors is None else _error_bars(errors, output).transpose(order)
    if len(shown) == 2 and bars is not None:
        raise WiringError("A map has no error bars. Choose a row of it with .sel().")

    with canvas(path, ax, SIZE) as sheet:
        ax = sheet.add()
        if len(shown) == 2:
            _map(ax, values, shown, title_of(output), style)
        else:
            _curves(ax, values, bars, shown[0], x, others, style)
            ax.set_ylabel(ax.get_ylabel() or title_of(output))
    return ax


def title_of(x: Output | Axis) -> str:
    """Its label or else its name, with its unit."""
    name = x.name if isinstance(x, Axis) else given_name(x._raw.node)
    return with_unit(plain_text(x.label or name), x.unit)


def _roles(output: Output, x: Output | None) -> tuple[list[Axis], list[Axis]]:
    """The axes that the picture spans, and those that its legend lists."""
    axes = [output.axis(name) for name in output.axes]
    if not axes or not output.size:
        raise WiringError(f"{output!r} has nothing to plot along an axis.")
    if x is not None:
        fits = isinstance(x, Output) and len(x.axes) == 1 and x.axes[0] in output.axes
        if not fits or x.size != output.axis(x.axes[0]).size:
            raise WiringError(f"x must be an output along one of the axes of {output!r}.")
        shown = [axis for axis in axes if axis.name in x.axes]
    else:
        shown = [axis for axis in axes if axis.labels is None or axis.edges is not None]
    others = [axis for axis in axes if axis not in shown]
    if len(shown) == 1 and np.prod([axis.size for axis in others]) <= MAX_CURVES:
        return shown, others
    if len(axes) <= 2 and x is None:
        return axes, []
    raise WiringError(
        f"{output!r} is more than a map or {MAX_CURVES} curves can show."
        " Take an axis away with .sel() or .sum()."
    )


def _error_bars(errors: Operand, output: Output) -> Array:
    if isinstance(errors, Output):
        if errors.axes and set(errors.axes) != set(output.axes):
            raise WiringError(f"The errors must have the axes {output.axes}, not {errors.axes}.")
        errors = errors.data.transpose([errors.axes.index(a) for a in output.axes if errors.axes])
    bars = values_for(output, errors, "The errors")
    if (bars < 0).any():
        raise WiringError("The errors must not be negative.")
    return bars


def edges_of(axis: Axis) -> Array:
    return np.linspace(-0.5, axis.size - 0.5, axis.size + 1) if axis.edges is None else axis.edges


def centres_of(axis: Axis) -> Array:
    edges = edges_of(axis)
    return (edges[:-1] + edges[1:]) / 2


def mark(ruler: Any, axis: Axis) -> None:
    ruler.set_label_text(title_of(axis))
    if axis.labels is not None:
        step = -(-axis.size // MAX_TICKS)
        labels = [plain_text(label) for label in axis.labels[::step]]
        crowded = ruler.axis_name == "x" and sum(len(label) + 2 for label in labels) > 60
        ruler.set_ticks(centres_of(axis)[::step], labels, rotation=90 * crowded)
    elif axis.edges is None:
        ruler.get_major_locator().set_params(integer=True)


def _map(ax: Any, values: Array, axes: list[Axis], title: str, style: dict[str, Any]) -> None:
    rows, columns = axes
    mesh = ax.pcolormesh(edges_of(columns), edges_of(rows), values, **{"rasterized": True, **style})
    mark(ax.xaxis, columns)
    mark(ax.yaxis, rows)
    ax.figure.colorbar(mesh, ax=ax, label=title)


def _curves(
    ax: Any,
    values: Array,
    bars: Array | None,
    axis: Axis,
    x: Output | None,
    others: list[Axis],
    style: dict[str, Any],
) -> None:
    points = centres_of(axis) if x is None else x.data
    for k, index in enumerate(product(*(range(other.size) for other in others))):
        words = [a.labels[i] if a.labels else str(i) for a, i in zip(others, index, strict=True)]
        words = [str(style[key]) for key in style if key == "label"] + [
            plain_text(word) for word in words
        ]
        own = {**style, "label": legend_text(", ".join(words))}
        if k >= 10 and "ls" not in own:  # The colours repeat from here on.
            own.setdefault("linestyle", _DASHES[k // 10])
        if bars is not None:
            ax.errorbar(points, values[index], bars[index], **{"fmt": ".", **own})
        elif x is None and axis.edges is not None:
            ax.stairs(values[index], axis.edges, **{"baseline": None, **own})
        else:
            ax.plot(points, values[index], "o" if x is None and axis.labels else "", **own)
    if x is not None:
        ax.set_xlabel(title_of(x) or title_of(axis))
    elif ax.get_xscale() == "linear":
        mark(ax.xaxis, axis)
    else:
        ax.set_xlabel(title_of(axis))
    if others or "label" in style:
        title = plain_text(", ".join(other.name for other in others))
        many = values.size > 12 * axis.size
        ax.legend(title=title or None, **({"ncols": 2, "fontsize": "small"} if many else {}))


services.plot = plot
