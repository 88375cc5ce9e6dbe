"""The parts of a figure of a profile or a confidence region."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from gna.base.figures import (
    BLUE,
    GREEN,
    RED,
    canvas,
    legend_text,
    matplotlib,
    plain_text,
    short_label,
    with_unit,
)
from gna.base.paths import PathLike
from gna.graph.axes import Array
from gna.inference.profiles.grid import Flags, Grid, GridAxis, Interval
from gna.inference.profiles.levels import Level

COLOURS = (BLUE, RED, GREEN, "#CC79A7", "#E69F00")
_SYMBOLS = {
    r"sin2_2theta(\d\d)": r"$\\sin^2 2\\theta_{\1}$",
    r"sin2_theta(\d\d)": r"$\\sin^2\\theta_{\1}$",
    r"dm2_(\d\d)": r"$\\Delta m^2_{\1}$",
    r"delta_cp": r"$\\delta_\\mathrm{CP}$",
}


def symbol(name: str, label: str = "") -> str:
    """The usual names of oscillation parameters are typeset. Any other shows its label."""
    for pattern, typeset in _SYMBOLS.items():
        if found := re.fullmatch(pattern, name, re.ASCII):
            return found.expand(typeset)
    return plain_text(short_label(name, label))


def label(axis: GridAxis) -> str:
    return with_unit(symbol(axis.name, axis.label), axis.unit)


def level_text(at: Level) -> str:
    return at.text.replace(" sigma", r"$\,\sigma$")


def title(name: str, method: str, failed: int) -> str:
    return f"{plain_text(name)}: {method}" + f" ({failed:,} failed fits)" * bool(failed)


def along(grid: Grid) -> GridAxis:
    """The horizontal axis of curves."""
    return grid.axes[grid.axes[0].discrete and len(grid.axes) == 2]


@contextmanager
def panel(path: PathLike | None, ax: Any, grid: Grid, heading: str) -> Iterator[Any]:
    """Axes over the grid, with a legend below them. They are saved after the block."""
    with canvas(path, ax, (5.0, 4.6 if grid.continuous == 2 else 3.6)) as sheet:
        ax = sheet.add()
        ax.set_title(heading)
        yield ax
        for side, axis in zip(
            "xy", grid.axes if grid.continuous == 2 else [along(grid)], strict=False
        ):
            ax.set(**{f"{side}label": label(axis)})
            if axis.discrete:
                ax.set_xticks(axis.values)
                continue
            if axis.logarithmic:
                ax.set(**{f"{side}scale": "log"})
            else:
                _shorten_gaps(ax, side, axis.values)
                ax.ticklabel_format(axis=side, scilimits=(-2, 4), useMathText=True, useOffset=False)
            if axis.values.size > 1:
                ax.set(**{f"{side}lim": axis.values[[0, -1]]})
        if count := len(labels := ax.get_legend_handles_labels()[1]):
            columns = 3 if count > 4 else 2 if sum(map(len, labels)) > 50 else count
            if sheet.is_own:
                sheet.figure.legend(loc="outside lower center", ncols=columns, columnspacing=1.2)
            else:
                ax.legend(fontsize="small")


def _shorten_gaps(ax: Any, side: str, values: Array) -> None:
    """Break an axis whose values lie in a few groups that are far apart."""
    steps = np.diff(values)
    if steps.size < 10 or not (gaps := steps > 20 * np.median(steps)).any():
        return
    kept = steps[~gaps].sum()
    groups = [x for x in np.split(values, np.flatnonzero(gaps) + 1) if x.size > 1]
    if kept > steps.sum() / 3 or not 2 <= len(groups) <= 4:
        return
    places = np.append(0, np.cumsum(np.where(gaps, kept / 30, steps)))
    ax.set(**{f"{side}lim": values[[0, -1]]})
    maps = partial(np.interp, xp=values, fp=places), partial(np.interp, xp=places, fp=values)
    getattr(ax, f"set_{side}scale")("function", functions=maps)
    ticker, ticks = matplotlib("matplotlib.ticker"), []
    for group in groups:
        round_values = ticker.MaxNLocator(8 // len(groups)).tick_values(group[0], group[-1])
        ticks += [x for x in round_values if group[0] <= x <= group[-1]]
    getattr(ax, f"set_{side}ticks")(ticks)
    getattr(ax, f"set_{side}ticks")([], minor=True)
    span = ax.axvspan if side == "x" else ax.axhspan
    for before, after in pairwise(groups):
        span(before[-1], after[0], fc="none", ec="0.6", hatch="////", lw=0.5)


def regions(ax: Any, grid: Grid, margins: Mapping[Level, Array], prefix: str = "") -> None:
    """Nested regions, the innermost first."""
    from contourpy import contour_generator

    x, y = grid.axes
    blue = np.array(matplotlib("matplotlib.colors").to_rgb(BLUE))
    outline, patch = matplotlib("matplotlib.path").Path, matplotlib("matplotlib.patches").PathPatch
    depths = np.linspace(0.6, 0.15, len(margins)) if len(margins) > 1 else [0.3]
    for k, ((at, margin), depth) in enumerate(zip(margins.items(), depths, strict=True)):
        shade = tuple(1 - depth * (1 - blue))
        filled: Any = contour_generator(x.even, y.even, margin.T, fill_type="OuterCode")
        for xy, codes in zip(*filled.filled(-1e-300, 1e300), strict=True):
            corners = np.stack([x.from_even(xy[:, 0]), y.from_even(xy[:, 1])], -1)
            ax.add_patch(patch(outline(corners, codes), fc=shade, lw=0, zorder=0.4 - k / 100))
        lines(ax, grid, margin, color=BLUE, lw=0.8)
        ax.fill([], [], facecolor=shade, edgecolor=BLUE, lw=0.8, label=prefix + level_text(at))


def between(ax: Any, grid: Grid, inner: Array, outer: Array, colour: str) -> None:
    """Shade what the outer margin accepts and the inner one does not."""
    x, y = grid.axes
    share = np.clip(outer / np.maximum(outer - inner, 1e-12), -1, 2)
    if (share.min() < 1) and (share.max() > 0):
        ax.contourf(x.values, y.values, share.T, [0, 1], colors=[colour], alpha=0.6, zorder=0.5)


def lines(ax: Any, grid: Grid, margin: Array, **style: Any) -> None:
    for line in grid.contours(margin):
        ax.plot(*line.T, **style)


def marks(ax: Any, grid: Grid, best: Array, failed: Flags) -> None:
    x, y = grid.axes
    if all(a.values[0] <= b <= a.values[-1] for a, b in zip(grid.axes, best, strict=True)):
        ax.plot(*best, "*", color=RED, ms=7, label="Best fit", zorder=4, clip_on=False)
    if failed.any():
        rows, columns = np.nonzero(failed)
        ax.plot(x.values[rows], y.values[columns], "kx", label="Failed fits")


def curves(
    ax: Any, grid: Grid, z: Array, name: str | None = "", failed: Flags | None = None, **style: Any
) -> None:
    """One for each choice of a discrete parameter, if the grid has both kinds."""
    axis = along(grid)
    other = next((a for a in grid.axes if a is not axis), None)

    def rows(array: Any) -> Any:
        return np.moveaxis(array, grid.axes.index(axis), -1).reshape(-1, axis.values.size)

    if axis.discrete or axis.values.size == 1:
        style = style | {"marker": "_" if style.get("ls") == "--" else "o", "ls": ""}
        style["ms"] = 16 if style["marker"] == "_" else 5
    for k, row in enumerate(rows(z)):
        choice = f"{symbol(other.name)} = {other.values[k]:g}" if other else ""
        text = None if name is None else ", ".join(filter(None, (name, choice)))
        shown = text and legend_text(text)
        ax.plot(axis.values, row, color=COLOURS[k % len(COLOURS)], label=shown or None, **style)
    if failed is not None and failed.any():
        x = np.broadcast_to(axis.values, rows(z).shape)
        ax.plot(x[rows(failed)], rows(z)[rows(failed)], "kx", label="Failed fits")


def thresholds(ax: Any, heights: Mapping[Level, float], name: str | None = None) -> None:
    for k, (at, height) in enumerate(heights.items()):
        ax.axhline(height, color="0.3", lw=0.7, ls=":", label=None if k else name)
        where = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        ax.annotate(level_text(at), (1, height), (3, 0), va="center", size=8, **where)


def allowed(ax: Any, grid: Grid, regions: Sequence[Sequence[Interval]]) -> None:
    """Shade the intervals of a single continuous parameter, and mark the errors of their ends."""
    if not len(grid.axes) == grid.continuous == 1:
        return
    for intervals in regions:
        spans(ax, grid.axes[0], intervals, BLUE)
        for x in intervals:
            for end in ("lower", "upper"):
                if error := getattr(x, f"{end}_error", 0):
                    place = {"transform": ax.get_xaxis_transform(), "zorder": 4}
                    ax.errorbar(getattr(x, end), 0.04, xerr=error, fmt="k|", capsize=2, **place)
    ax.fill([], [], color=BLUE, alpha=0.15, lw=0, label="Allowed")


def smoothed(x: Array, y: Array, errors: Array, axis: GridAxis) -> tuple[Array, Array, Array]:
    """A curve through noisy points, whose x is in the `even` coordinate: its x, y and error.

    That includes any scatter beyond the points' errors, such as the steps of a count.
    """
    width = max(np.ptp(axis.even) / 20, np.diff(axis.even).max())
    at = np.linspace(x[0], x[-1], 200)
    distances = ((at[:, None] - x) / width) ** 2
    # A precise point outweighs its neighbours, but must not reach over many of them.
    weights = np.exp((distances.min(1, keepdims=True) - distances) / 2) / errors
    weights /= weights.sum(1, keepdims=True)
    mean = weights @ y
    excess = np.maximum(weights @ y**2 - mean**2 - weights @ errors**2, 0)
    return axis.from_even(at), mean, np.sqrt(weights**2 @ errors**2 + excess)


def band(ax: Any, x: Array, y: Array, error: Array, colour: str, name: str | None) -> None:
    ax.fill_between(x, y - error, y + error, color=colour, alpha=0.2, lw=0)
    ax.plot(x, y, color=colour, ls="--", lw=0.8, label=name)


def spans(ax: Any, axis: GridAxis, intervals: Sequence[Interval], colour: str) -> None:
    first, last = axis.values[[0, -1]]
    for lower, upper in intervals:
        for ends in [(lower, upper)] if lower <= upper else [(lower, last), (first, upper)]:
            ax.axvspan(*np.clip(ends, first, last), color=colour, alpha=0.15, lw=0)
