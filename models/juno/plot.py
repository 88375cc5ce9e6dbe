"""The figures of a forecast and of a fit. Matplotlib is imported only when one is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import gna
from gna._files import PathLike, write_atomically
from gna._optional import optional_module
from gna.models.juno.forecast import Sensitivity
from gna.models.juno.model import Model

FORMATS = (".pdf", ".png", ".svg", ".eps", ".jpg")
HIGHEST_SHOWN = 9.4  # MeV; the signal has ended by then

# From Okabe and Ito's palette, which readers with colour blindness can tell apart.
_BLUE, _RED = "#0072B2", "#D55E00"
_STYLE = {
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "legend.frameon": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "lines.linewidth": 1.0,
    "lines.markersize": 2.8,
    "pdf.fonttype": 42,
}


def check_format(path: str) -> str:
    if Path(path).suffix.lower() not in FORMATS:
        raise gna.Error(f"cannot draw {path}: the name must end in one of {', '.join(FORMATS)}")
    _matplotlib("matplotlib")
    return path


def orderings(model: Model, found: Sensitivity, title: str, path: PathLike) -> None:
    """The true spectrum, the closest one of the inverted ordering, and their difference."""
    true = model.prediction.data
    with model.parameters.temporarily(found.other_ordering):
        other = model.prediction.data
    with _panels(model, title, path) as (top, bottom, edges):
        unit = 1e3 * np.diff(edges)
        top.stairs(true / unit, edges, color=_BLUE, label="Normal ordering")
        best = rf"Inverted ordering, best fit: $\Delta\chi^2$ = {found.ordering_delta_chi2:.2f}"
        top.stairs(other / unit, edges, color=_RED, label=best)
        if (background := model.background.data).any():
            top.stairs(background / unit, edges, color="0.8", fill=True, label="Background")
        top.set(ylabel=r"$10^3$ events / MeV", ylim=(0, 1.3 * (true / unit).max()))
        top.legend(loc="upper right")
        bottom.axhline(0, color=_BLUE)
        bottom.stairs((other - true) / unit, edges, color=_RED, baseline=None)
        bottom.set(ylabel="Inverted $-$ normal\n" + r"[$10^3$ events / MeV]")


def fit(model: Model, result: gna.FitResult, path: PathLike) -> None:
    """The data with the best fit, and both as a share of the signal without oscillations."""
    with model.parameters.temporarily(result.values):
        best, background = model.prediction.data, model.background.data
        unoscillated = model.unoscillated.data
    data, error = model.data.data, np.sqrt(model.data.data)
    title = f"JUNO, {model.setup.days} days{'' if result.converged else ': NOT CONVERGED'}"
    with _panels(model, title, path) as (top, bottom, edges):
        centres, unit = (edges[1:] + edges[:-1]) / 2, 10 * np.diff(edges)
        top.errorbar(centres, data / unit, error / unit, fmt="ko", label="Data", zorder=3)
        top.stairs(best / unit, edges, color=_RED, label="Best fit")
        expected = (unoscillated + background) / unit
        top.stairs(expected, edges, color=_BLUE, ls="--", label="No oscillation")
        top.stairs(background / unit, edges, color="0.8", fill=True, label="Background", zorder=0)
        top.set(ylabel="Events / 0.1 MeV", ylim=(0, None))
        top.legend()
        # Under a few expected events, the ratio says nothing.
        signal = np.where(unoscillated > 5, unoscillated, np.nan)
        bottom.errorbar(centres, (data - background) / signal, error / signal, fmt="ko")
        bottom.stairs((best - background) / signal, edges, color=_RED, baseline=None)
        bottom.set(ylabel="Survival", ylim=(0, 1.1))


@contextmanager
def _panels(model: Model, title: str, path: PathLike) -> Iterator[tuple[Any, Any, Any]]:
    """Two panels over the reconstructed energy, and its edges. They are saved after the block."""
    edges = np.asarray(model.setup.edges)
    with _matplotlib("matplotlib").rc_context(_STYLE):
        figure = _matplotlib("matplotlib.figure").Figure(figsize=(7.2, 5.2), layout="constrained")
        top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=(2.4, 1))
        yield top, bottom, edges
        top.set_title("\n".join([title, "; ".join(model.notes)]).strip())
        bottom.set(
            xlabel="Reconstructed energy [MeV]", xlim=(edges[0], min(edges[-1], HIGHEST_SHOWN))
        )
        with write_atomically(path) as temporary:
            figure.savefig(temporary, dpi=200)


def _matplotlib(module: str) -> Any:
    return optional_module(module, "matplotlib", "drawing a figure")
