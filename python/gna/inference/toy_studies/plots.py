"""Figures of toy fits, drawn from their summaries."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.base.figures import BLUE, RED, canvas, plain_text
from gna.base.paths import PathLike
from gna.base.text import printable
from gna.graph.axes import Array
from gna.inference.profiles.map_plot import symbol
from gna.inference.toy_studies.summary import Histograms

_NAMED = 30
_HISTOGRAMS = 2
_LONGEST_NAME = 28
_WIDEST = 5
_FILL = {"fill": True, "color": BLUE, "alpha": 0.45, "linewidth": 0}


@dataclass(frozen=True)
class Pulls:
    """Of the elements that have any. `counts` are those of `Histograms`."""

    names: list[str]
    mean: Array
    width: Array
    edges: Array
    counts: NDArray[np.int64]


def toy_fits(
    path: PathLike | None,
    ax: Any,
    title: str,
    pulls: Pulls,
    statistic: Histograms | None,
    freedom: int,
) -> Any:
    drawn = min(len(pulls.names), _HISTOGRAMS)
    overview = len(pulls.names) > drawn
    size = max(3.4, 2.5 * (drawn + 1)), 2.6 + 3 * overview
    with canvas(path, ax, size, drawn + 1 + overview) as sheet:
        sheet.title(plain_text(title))
        grid = sheet.grid(1 + overview, drawn + 1)
        for k in range(drawn):
            _pull(sheet.add(grid[0, k]), pulls, k)
        _statistic(sheet.add(grid[0, drawn]), statistic, freedom)
        if overview:
            _overview(sheet.add(grid[1, :]), pulls)
        np.ravel(sheet.drawn)[0].set_ylabel("Toys per bin")
    return sheet.drawn


def goodness(
    path: PathLike | None,
    ax: Any,
    title: str,
    statistic: Histograms | None,
    freedom: int,
    observed: tuple[float, str],
) -> Any:
    with canvas(path, ax, (4.2, 3.2)) as sheet:
        panel = sheet.add()
        panel.set_title(printable(title), parse_math=False)
        panel.axvline(observed[0], color=RED, label=f"Data: {observed[1]}")
        _statistic(panel, statistic, freedom)
        panel.set_ylabel("Toys per bin")
    return panel


def _short(name: str) -> str:
    name = printable(name)
    return symbol(name if len(name) <= _LONGEST_NAME else f"{name[:13]}…{name[-14:]}")


def _histogram(panel: Any, edges: Array, counts: NDArray[np.int64], label: str) -> float:
    """Gives the area that all the toys would cover."""
    outside = counts[0] + counts[-1]
    panel.stairs(counts[1:-1], edges, label=label + f"\n{outside} outside" * bool(outside), **_FILL)
    return float(counts.sum() * (edges[1] - edges[0]))


def _finish(panel: Any) -> None:
    panel.set_ylim(0, 1.45 * panel.get_ylim()[1])
    panel.legend(loc="upper right", handlelength=1.2, fontsize=8, frameon=True, edgecolor="none")


def _pull(panel: Any, pulls: Pulls, k: int) -> None:
    label = f"Mean ${pulls.mean[k]:+.3f}$, width ${pulls.width[k]:.3f}$"
    area = _histogram(panel, pulls.edges, pulls.counts[k], label)
    x = np.linspace(pulls.edges[0], pulls.edges[-1], 200)
    panel.plot(x, area * np.exp(-x * x / 2) / math.sqrt(2 * math.pi), "k", label="Unit Gaussian")
    panel.set_xlim(x[0], x[-1])
    panel.set_xlabel(f"Pull of {_short(pulls.names[k])}")
    _finish(panel)


def _statistic(panel: Any, statistic: Histograms | None, freedom: int) -> None:
    panel.set_xlabel(r"$\chi^2$ at the minimum")
    if statistic is None:
        panel.text(0.5, 0.5, "No fit converged", ha="center", transform=panel.transAxes)
        return
    edges = statistic.edges
    area = _histogram(panel, edges, statistic.counts[0], "Toys")
    x = np.linspace((edges[0] + edges[1]) / 2, edges[-1], 200)
    if freedom > 0 and (x := x[x > 0]).size:
        half = freedom / 2
        density = np.exp((half - 1) * np.log(x / 2) - x / 2 - math.lgamma(half)) / 2
        panel.plot(x, area * density, "k", label=rf"$\chi^2$ with {freedom} d.o.f.")
    _finish(panel)


def _overview(panel: Any, pulls: Pulls) -> None:
    places = np.arange(len(pulls.names))
    panel.axhspan(-1, 1, color="0.9", linewidth=0)
    panel.axhline(0, color="0.5", linewidth=0.5)
    panel.errorbar(places, pulls.mean, pulls.width, fmt="o", color=BLUE)
    if (beyond := np.flatnonzero(abs(pulls.mean) + pulls.width > _WIDEST)).size:
        panel.set_ylim(-_WIDEST, _WIDEST)
    for k in beyond if len(places) <= _NAMED else ():
        text = f"${pulls.mean[k]:.3g} \\pm {pulls.width[k]:.3g}$"
        panel.text(k, 0.95 * _WIDEST, text, rotation=90, ha="right", va="top", fontsize=8)
    panel.set_ylabel("Pull: mean and width")
    if len(places) <= _NAMED:
        names = [_short(name) for name in pulls.names]
        style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor", "fontsize": 8}
        panel.set_xticks(places, names, **style)
        panel.tick_params(axis="x", which="minor", bottom=False, top=False)
    else:
        panel.set_xlabel("Fitted value, in the order of the model")
