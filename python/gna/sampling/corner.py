"""The corner plot of a posterior."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gna.base import figures
from gna.base.errors import WiringError
from gna.base.figures import BLUE, RED
from gna.base.paths import PathLike
from gna.base.text import printable
from gna.graph.axes import Array
from gna.sampling.marginals import Marginal

SHOWN, MOST = 6, 10
SHARES = (math.erf(math.sqrt(2)), math.erf(math.sqrt(0.5)))
_SHADES = ("#C5DFF0", "#5FA8D3")
_MOST_BINS = 64
_CHOICES_LABELLED = 8


@dataclass(frozen=True)
class _Side:
    """An element along one side of the panels, in a power of ten that keeps the ticks short."""

    marginal: Marginal
    values: Array
    edges: Array
    power: int = 0

    @classmethod
    def of(cls, m: Marginal) -> _Side:
        if m.choices:
            places = np.searchsorted(np.sort(m.choices), m.draws.ravel())
            return cls(m, places.astype(float), np.arange(-0.5, len(m.choices), dtype=float))
        values = m.unrolled().ravel()
        low, high = np.quantile(values, [0.001, 0.999])
        margin = 0.06 * (high - low) or 1e-6 * abs(low) or 1.0
        low, high = low - margin, high + margin
        if not m.periodic:
            low, high = max(low, m.lower), min(high, m.upper)
        elif high - low > 0.9 * (m.upper - m.lower):
            values, low, high = m.draws.ravel(), m.lower, m.upper
        power = math.floor(math.log10(max(abs(low), abs(high))))
        power = 0 if -2 <= power <= 3 else power
        bins = int(np.clip(1.6 * values.size ** (1 / 3), 12, _MOST_BINS))
        return cls(m, values / 10.0**power, np.linspace(low, high, bins + 1) / 10.0**power, power)

    def label(self, axis: Any) -> None:
        m = self.marginal
        name = figures.plain_text(figures.short_label(m.name[:40], m.label))
        unit = figures.unit_text(m.unit[:40])
        unit = " ".join(filter(None, [f"$10^{{{self.power}}}$" * bool(self.power), unit]))
        axis.set_label_text(name + f" [{unit}]" * bool(unit), fontsize=9)

    def ticks(self, axis: Any) -> None:
        ticker = figures.matplotlib("matplotlib.ticker")
        if not (choices := sorted(self.marginal.choices or ())):
            axis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=2))
            axis.set_major_formatter(ticker.ScalarFormatter(useOffset=False))
            return
        places = range(0, len(choices), math.ceil(len(choices) / _CHOICES_LABELLED))
        axis.set_ticks(places, [f"{choices[k]:g}".replace("-", "−") for k in places])
        axis.set_minor_locator(ticker.NullLocator())


def corner(
    path: PathLike | None, ax: Any, marginals: list[Marginal], title: str, converged: bool
) -> Any:
    if not 0 < (n := len(marginals)) <= MOST:
        raise WiringError(f"A corner plot shows 1 to {MOST} values that were sampled, not {n}.")
    sides = [_Side.of(m) for m in marginals]
    size = max(3.6, 0.9 + 1.45 * n, 4.6 * (n > 1))
    with figures.canvas(path, ax, (size, size if n > 1 else 3.0), n * (n + 1) // 2) as sheet:
        if sheet.is_own:
            sheet.figure.get_layout_engine().set(w_pad=0.02, h_pad=0.02, wspace=0, hspace=0)
        grid = sheet.grid(n, n)
        for row, y in enumerate(sides):
            for column, x in enumerate(sides[: row + 1]):
                panel = sheet.add(grid[row, column])
                if row == column:
                    _single(panel, x)
                else:
                    _pair(panel, x, y)
                    y.ticks(panel.yaxis)
                    panel.set_ylim(y.edges[0], y.edges[-1])
                x.ticks(panel.xaxis)
                panel.set_xlim(x.edges[0], x.edges[-1])
                panel.tick_params(labelsize=8, labelbottom=row == n - 1, labelleft=not column)
                if row == n - 1:
                    x.label(panel.xaxis)
                if row and not column:
                    y.label(panel.yaxis)
        patch = figures.matplotlib("matplotlib.patches").Patch
        handles = [
            patch(facecolor=shade, edgecolor=BLUE, lw=0.6, label=f"{100 * share:.1f}% credible")
            for share, shade in zip(SHARES[::-1], _SHADES[::-1], strict=True)
        ]
        # In the empty corner, whose panel would be n - 1 to the right of the first.
        place = {"loc": "center", "bbox_to_anchor": (n - 0.5, 0.5)} if n > 1 else {}
        legend = np.ravel(sheet.drawn)[0].legend(handles=handles, **place)
        legend.set_title(printable(title)[:40])
        legend.get_title().set_parse_math(False)
        legend.set_in_layout(False)
        sheet.figure.align_labels(np.ravel(sheet.drawn))
        if not converged:
            sheet.title("The chains have not converged", color=RED)
    return sheet.drawn


def _levels(density: Array, outside: float) -> list[float]:
    """Above which each share of all draws lies."""
    falling = np.sort(density, axis=None)[::-1]
    held = falling.cumsum() / falling.sum() * (1 - outside)
    return [falling[np.searchsorted(held[:-1], share)] for share in SHARES]


def _single(panel: Any, x: _Side) -> None:
    counts = np.histogram(x.values, x.edges)[0]
    if x.marginal.choices:
        panel.bar(x.edges[:-1] + 0.5, counts / x.values.size, 0.7, color=_SHADES[1], edgecolor=BLUE)
        panel.set_ylim(0, 1.15 * counts.max() / x.values.size)
    else:
        smooth = _smoother(x, 0.8) @ counts
        for level, shade in zip(
            _levels(smooth, 1 - counts.sum() / x.values.size), _SHADES, strict=True
        ):
            panel.stairs(counts * (smooth >= level), x.edges, fill=True, color=shade, lw=0)
        panel.stairs(counts, x.edges, color=BLUE)
        panel.set_ylim(0, 1.15 * counts.max())
    panel.set_yticks([])
    panel.minorticks_on()
    panel.tick_params(axis="y", which="both", left=False, right=False)


def _smoother(side: _Side, bins: float) -> Array:
    """A Gaussian kernel as a matrix. It loses nothing at the ends, where a bound may be."""
    places = np.arange(side.edges.size - 1)
    if side.marginal.choices:
        return np.eye(places.size)
    kernel = np.exp(-np.square((places - places[:, None]) / bins) / 2)
    return np.asarray(kernel / kernel.sum(axis=1, keepdims=True))


def _pair(panel: Any, x: _Side, y: _Side) -> None:
    counts = np.histogram2d(x.values, y.values, (x.edges, y.edges))[0]
    # Less smoothing for many draws, and for a narrow ellipse, which it would widen.
    with np.errstate(all="ignore"):
        narrowness = np.sqrt(1 - np.nan_to_num(np.corrcoef(x.values, y.values)[0, 1]) ** 2)
    bins = max(x.edges.size / 8 * x.values.size ** (-1 / 6) * narrowness, 0.3)
    density = _smoother(x, bins) @ counts @ _smoother(y, bins).T
    wide, tight = _levels(density, 1 - counts.sum() / x.values.size)
    if x.marginal.choices or y.marginal.choices or not 0 < wide < tight:
        colours = figures.matplotlib("matplotlib.colors").ListedColormap(["white", *_SHADES])
        shade = ((density >= wide) * 1 + (density >= tight)) * (density > 0)
        panel.pcolormesh(x.edges, y.edges, shade.T, cmap=colours, vmin=0, vmax=2)
        return
    centres = [np.r_[e[0], (e[1:] + e[:-1]) / 2, e[-1]] for e in (x.edges, y.edges)]
    heights = np.pad(density, 1, mode="edge").T
    panel.contourf(*centres, heights, levels=[wide, tight, np.inf], colors=_SHADES)
    panel.contour(*centres, heights, levels=[wide, tight], colors=BLUE, linewidths=0.6)
