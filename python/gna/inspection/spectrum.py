"""Data beside a prediction: the panel of a spectrum, and the ratio or the pulls under it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import numpy as np

from gna.base.figures import BLUE, GREEN, RED, legend_text, plain_text, unit_text
from gna.graph.axes import Array, Axis
from gna.inspection.plot import centres_of, edges_of, mark

_FILLS = ("0.82", "#A3CCE6", "#99D8C7", "#D9B9E3", "#F4EE9B", "#5FA8D3", "#C9B38F", "0.6")
_BAND = {"color": RED, "alpha": 0.25, "lw": 0, "zorder": 1.5}
_POINTS = {"fmt": "ko", "elinewidth": 0.8, "zorder": 3}


@dataclass(frozen=True)
class Spectrum:
    """Numbers along one axis, as the contents of its bins. Labels are plain text.

    errors: of the data. band: the error of the prediction.
    components: parts of the prediction, which are filled and stacked with the first one lowest.
    others: further predictions, which are dashed.
    x: where the entries lie, for an axis without edges.
    smooth: the predictions per unit of the axis, at an `x` of their own. They replace the steps.
    """

    axis: Axis
    prediction: Array
    data: Array | None = None
    errors: Array | None = None
    band: Array | None = None
    components: Mapping[str, Array] = field(default_factory=dict)
    others: Mapping[str, Array] = field(default_factory=dict)
    label: str = "Best fit"
    data_label: str = "Data"
    x: Array | None = None
    smooth: Spectrum | None = None

    def draw(self, ax: Any, *, per: float | None = None, log: bool = False) -> None:
        """per: show the contents for this width of the axis, in place of each bin's own."""
        widths = np.diff(edges_of(self.axis))
        scale = 1.0 if per is None else per / widths
        handles = self._points(ax, self.data, scale, label=_text(self.data_label))
        if self.smooth is not None and (per is not None or _are_equal(widths)):
            handles += self.smooth._predictions(ax, widths[0] if per is None else per)
        else:
            handles += self._predictions(ax, scale)
        self._frame(ax)
        shown = np.hstack([x * scale for x in (self.prediction, self.data) if x is not None])
        if log:
            ax.set_yscale("log")
            if (positive := shown[shown > 0]).size:
                top = positive.max()
                ax.set_ylim(max(positive.min() / 3, 1e-9 * top), 3 * top)
        elif (self.axis.edges is not None or self.components) and shown.min() >= 0:
            # The legend takes an upper corner, so a spectrum that is high in both gets more room.
            heights, third = self.prediction * scale, math.ceil(self.axis.size / 3)
            corner = min(heights[:third].max(), heights[-third:].max())
            ax.set_ylim(0, max(1.05 * ax.get_ylim()[1], (1.2 + 0.13 * len(handles[:7])) * corner))
        ax.legend(handles=handles, ncols=1 + len(handles) // 8)

    def _predictions(self, ax: Any, scale: Array | float) -> list[Any]:
        handles = [self._line(ax, self.prediction * scale, color=RED, label=_text(self.label))]
        if self.band is not None:
            centre, error = self.prediction * scale, self.band * scale
            handles += [
                shade(ax, self.axis, self.x, centre, error, label=r"$\pm 1\,\sigma$", **_BAND)
            ]
        for (name, values), colour in zip(self.others.items(), cycle((BLUE, GREEN, "0.4"))):
            handles += [self._line(ax, values * scale, color=colour, ls="--", label=_text(name))]
        below, fills = np.zeros(self.axis.size), []
        for (name, values), colour in zip(self.components.items(), cycle(_FILLS)):
            style = {"color": colour, "lw": 0, "zorder": 0, "label": _text(name)}
            fills += [_between(ax, self.axis, self.x, below, below + values * scale, **style)]
            below = below + values * scale
        return handles + fills[::-1]

    def draw_ratio(self, ax: Any, *, over: Array | None = None, less: Array | float = 0.0) -> None:
        """(y - less) / over for the data and each prediction. By default it is over the first.

        Bins are left out where `over` is not positive.
        """
        whole = self.prediction - less if over is None else over
        scale = 1 / np.where(whole > 0, whole, np.nan)
        self._points(ax, None if self.data is None else self.data - less, scale)
        ratio = (self.prediction - less) * scale
        self._line(ax, ratio, color=RED)
        if self.band is not None:
            shade(ax, self.axis, self.x, ratio, self.band * scale, **_BAND)
        for values, colour in zip(self.others.values(), cycle((BLUE, GREEN, "0.4"))):
            self._line(ax, (values - less) * scale, color=colour, ls="--")
        self._frame(ax)

    def draw_residuals(self, ax: Any) -> None:
        """The data less the prediction."""
        self._points(ax, None if self.data is None else self.data - self.prediction, 1.0)
        ax.axhline(0, color=RED)
        if self.band is not None:
            shade(ax, self.axis, self.x, 0 * self.band, self.band, **_BAND)
        self._frame(ax)

    def draw_pulls(self, ax: Any, pulls: Array) -> None:
        """pulls: each bin's deviation, in its standard deviations."""
        for reach, grey in ((2, "0.94"), (1, "0.86")):
            ax.axhspan(-reach, reach, color=grey, lw=0, zorder=0)
        ax.axhline(0, color=RED)
        top = 1.15 * np.max(abs(pulls), where=np.isfinite(pulls), initial=2.6)
        ax.plot(self._places, np.clip(pulls, -top, top), "ko", zorder=3)
        ax.set_ylim(-top, top)
        self._frame(ax)

    def per_width(self) -> tuple[float, str]:
        """A `per` for `draw`, and the words for it. Bins of one width keep their contents."""
        widths, unit = np.diff(edges_of(self.axis)), unit_text(self.axis.unit)
        if _are_equal(widths) and widths[0] != 1:
            return widths[0], f"{widths[0]:.3g} {unit}".rstrip()
        return 1.0, unit or f"unit of {plain_text(self.axis.label or self.axis.name)}"

    @property
    def _places(self) -> Array:
        return centres_of(self.axis) if self.x is None else self.x

    def _points(
        self, ax: Any, values: Array | None, scale: Array | float, **style: Any
    ) -> list[Any]:
        if values is None:
            return []
        bars = None if self.errors is None else self.errors * scale
        return [ax.errorbar(self._places, values * scale, bars, **_POINTS, **style)]

    def _line(self, ax: Any, values: Array, **style: Any) -> Any:
        if _has_steps(self.axis, self.x):
            return ax.stairs(values, edges_of(self.axis), baseline=None, lw=1.1, **style)
        order = np.argsort(self._places, kind="stable")
        return ax.plot(self._places[order], values[order], **style)[0]

    def _frame(self, ax: Any) -> None:
        if self.x is None:
            mark(ax.xaxis, self.axis)
            ax.set_xlim(edges_of(self.axis)[[0, -1]])


def shade(ax: Any, axis: Axis, x: Array | None, centre: Array, error: Array, **style: Any) -> Any:
    """A band of one error around the values along an axis, or at the positions x."""
    return _between(ax, axis, x, centre - error, centre + error, **style)


def _between(ax: Any, axis: Axis, x: Array | None, low: Array, high: Array, **style: Any) -> Any:
    if _has_steps(axis, x):
        sides = np.repeat(edges_of(axis), 2)[1:-1]
        return ax.fill_between(sides, np.repeat(low, 2), np.repeat(high, 2), **style)
    places = centres_of(axis) if x is None else x
    order = np.argsort(places, kind="stable")
    return ax.fill_between(places[order], low[order], high[order], **style)


def _are_equal(widths: Array) -> bool:
    return np.allclose(widths, widths[0], 1e-6, 0)


def _has_steps(axis: Axis, x: Array | None) -> bool:
    return x is None and (axis.edges is not None or axis.labels is not None or axis.size == 1)


def _text(label: str) -> str:
    return legend_text(plain_text(label))
