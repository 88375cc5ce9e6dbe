"""Figures of a fit's parameters: their correlations, and the pulls of the constrained ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.base.figures import canvas, plain_text
from gna.base.paths import PathLike
from gna.graph.axes import Array

# The most elements whose names, and whose coefficients, can be read.
NAMED, NUMBERED = 80, 14
MOST_PULLS = 200
_LONGEST_NAME = 36


def correlations(path: PathLike | None, ax: Any, names: Sequence[str], matrix: Array) -> Any:
    if not (count := len(names)):
        raise WiringError("No element was free, so there are no correlations to draw.")
    side = float(np.clip(0.42 * count, 1.8, 6.5 if count <= 40 else 10))
    margin = 0.5 + _room_for(names) * (count <= NAMED)
    with canvas(path, ax, (side + margin + 0.9, side + 0.75 * margin)) as sheet:
        ax = sheet.add()
        image = ax.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
        sheet.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label="Correlation")
        if count <= NAMED:
            size = 9 if count <= 30 else 7
            slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
            ax.set_xticks(range(count), _shortened(names), size=size, **slanted)
            ax.set_yticks(range(count), _shortened(names), size=size)
            ax.tick_params(which="both", length=0)
        else:
            ax.set(xlabel="Fitted element", ylabel="Fitted element")
        for (row, column), rho in np.ndenumerate(matrix) if count <= NUMBERED else ():
            text = "?" if np.isnan(rho) else f"{round(rho, 2) + 0:.2f}".replace("-", "−")
            colour = "w" if abs(rho) > 0.6 else "k"
            ax.text(column, row, text, ha="center", va="center", size=8, color=colour)
    return ax


def pulls(path: PathLike | None, ax: Any, names: Sequence[str], values: Array) -> Any:
    """values: a row for each, with the pull and its error."""
    if not 0 < len(names) <= MOST_PULLS:
        raise WiringError(
            f"A figure shows the pulls of 1 to {MOST_PULLS} constrained elements, but there are"
            f" {len(names)}." + " Choose some by name." * bool(names)
        )
    with canvas(path, ax, size_for(names)) as sheet:
        draw_pulls(ax := sheet.add(), names, values)
        for reach, colour in ((2, "#F5DE5B"), (1, "#5FBF6A")):
            ax.axvspan(-reach, reach, color=colour, alpha=0.55, lw=0, zorder=0)
    return ax


def size_for(names: Sequence[str]) -> tuple[float, float]:
    """Of a figure with a row for each, in inches."""
    return 3.8 + _room_for(names), 1.0 + 0.22 * max(len(names), 3)


def draw_pulls(ax: Any, names: Sequence[str], values: Array) -> Any:
    centre, error = values.T
    points = ax.errorbar(centre, range(len(names)), xerr=error, fmt="ko", ms=3.5, label="Pull")
    ax.axvline(0, color="0.3", lw=0.6, ls=":")
    ax.set_yticks(range(len(names)), _shortened(names), size=9)
    ax.tick_params(axis="y", which="both", length=0)
    reach = max(2.4, 1.1 * np.max(abs(centre) + np.nan_to_num(error)))
    ax.set(xlim=(-reach, reach), ylim=(len(names) - 0.4, -0.6))
    ax.set_xlabel(r"Pull, $(\hat\theta - \theta_0)\,/\,\Delta\theta$")
    return points


def _shortened(names: Sequence[str]) -> list[str]:
    half = _LONGEST_NAME // 2
    return [
        plain_text(x if len(x) <= _LONGEST_NAME else f"{x[:half]}…{x[1 - half :]}") for x in names
    ]


def _room_for(names: Sequence[str]) -> float:
    return 0.065 * min(max(map(len, names)), _LONGEST_NAME)
