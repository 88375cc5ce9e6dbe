"""The figure of a fit."""

from typing import Any

import numpy as np

import gna
from gna.application import BLUE, GREEN, RED, Array, PathLike, Spectrum, paper_figure
from gna.models.dayabay import published, views
from gna.models.dayabay.layout import SITES
from gna.models.dayabay.model import Model

# The rise of chi2 that holds 68.27, 95.45 and 99.73% for two parameters.
LEVELS = (2.296, 6.180, 11.829)

_SHADES = ("#5FA8D3", "#A3CCE6", "#DAEAF5")


def save(model: Model, result: gna.FitResult, path: PathLike, *, data_label: str = "Data") -> None:
    """Draw the near and far spectra, the survival probability and the contours."""
    best = views.BestFit(model, result)
    surface = views.surface(model, result)
    with paper_figure(path, (7.2, 6.4)) as figure:
        top, bottom = figure.subfigures(2, 1, height_ratios=(1.15, 1))
        near, far = top.subplots(2, 2, sharex="col", height_ratios=(3, 1.15)).T
        for panels, sites, title in (
            (near, SITES[:2], "(a) Near sites, EH1 and EH2"),
            (far, SITES[2:], "(b) Far site, EH3"),
        ):
            panels[0].set_title(title)
            if spectra := best.spectra(sites):
                _spectra(panels[0], panels[1], best.edges, spectra, data_label)
        left, right = bottom.subplots(1, 2)
        _survival(left, best)
        _contours(right, surface, best, model.ordering)
        if not result.converged:
            figure.suptitle("The fit did not converge", color=RED)


def _spectra(axes: Any, ratio: Any, edges: Array, spectra: views.Spectra, label: str) -> None:
    shown = Spectrum(
        gna.Axis("energy", edges=edges, label="Prompt energy", unit="MeV"),
        spectra.best,
        spectra.data,
        np.sqrt(spectra.data),
        components={"Background × 10": 10 * spectra.background},
        others={"No oscillation": spectra.unoscillated},
        data_label=label,
    )
    shown.draw(axes, per=1e-3)
    axes.set(xlabel="", ylabel=r"$10^3$ events / MeV")
    shown.draw_ratio(ratio, over=spectra.unoscillated - spectra.background, less=spectra.background)
    ratio.set(ylabel="Survival")


def _survival(axes: Any, best: views.BestFit) -> None:
    reach = 0.0
    for site, colour, marker in zip(SITES, (BLUE, GREEN, "k"), "^so", strict=True):
        if spectra := best.spectra([site]):
            x = best.effective_baseline(spectra) / spectra.neutrino_energy
            error = np.sqrt(spectra.data) / (spectra.unoscillated - spectra.background)
            y = spectra.survival(spectra.data)
            axes.errorbar(x, y, error, fmt=marker, color=colour, elinewidth=0.6, label=site)
            reach = max(reach, 1.1 * x.max())
    line = np.linspace(0, reach, 400)
    axes.plot(line, best.survival(line), color=RED, label="Best fit", zorder=1)
    axes.legend(loc="upper right", ncols=2, columnspacing=1)
    axes.set(
        title="(c) Survival probability",
        xlabel=r"$L_\mathrm{eff}\,/\,\langle E_\nu\rangle$ [m/MeV]",
        ylabel=r"$P(\bar\nu_e\to\bar\nu_e)$",
        xlim=(0, reach),
    )


def _contours(axes: Any, surface: views.Surface | None, best: views.BestFit, ordering: str) -> None:
    if surface:
        grid = surface.amplitudes, 1e3 * surface.splittings, surface.rise.T
        axes.contourf(*grid, levels=(-np.inf, *LEVELS), colors=_SHADES)
        axes.contour(*grid, levels=LEVELS, colors=BLUE, linewidths=0.6)
        for sigmas, shade in enumerate(_SHADES, start=1):
            axes.fill([], [], facecolor=shade, edgecolor=BLUE, lw=0.6, label=rf"${sigmas}\sigma$")
        span = grid[1][-1] - grid[1][0]
        axes.set_ylim(grid[1][0], grid[1][-1] + 0.18 * span)  # Room for the legend.
    amplitude, splitting = (best.values[name] for name in views.OSCILLATION)
    axes.plot(amplitude, 1e3 * splitting, "*", color=RED, ms=7, label="Best fit", zorder=4)
    (x, dx), (y, dy) = (published.RESULTS[ordering][name] for name in views.OSCILLATION)
    axes.errorbar(x, 1e3 * y, 1e3 * dy, dx, fmt="ko", elinewidth=0.7, label="Published")
    handles, labels = axes.get_legend_handles_labels()
    order = [0, 3, 1, 4, 2] if surface else [0, 1]  # Legends fill by column.
    axes.legend(
        [handles[i] for i in order],
        [labels[i] for i in order],
        loc="upper center",
        ncols=3,
        columnspacing=1,
        handlelength=1.4,
    )
    method = surface.method if surface else "No contours: a parameter is not fitted"
    axes.set(
        title=f"(d) {method}, {ordering} ordering" if surface else f"(d) {method}",
        xlabel=r"$\sin^2 2\theta_{13}$",
        ylabel=r"$\Delta m^2_{32}$ [$10^{-3}$ eV$^2$]",
    )
