"""The standard solar model B16-GS98, arXiv:1611.09867, and what survives of its neutrinos.

Energies are in MeV.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import gna
from gna import Output
from gna.application import Array, read_matrix

SOURCES = ("pp", "pep", "hep", "be7", "b8", "n13", "o15", "f17")
SOURCE = gna.Axis("source", labels=SOURCES)
UNITS = (1e10, 1e8, 1e3, 1e9, 1e6, 1e8, 1e8, 1e6)  # of the table's fluxes, per cm^2 and second
LINES = {"be7": {0.3843: 0.1044, 0.8613: 0.8956}, "pep": {1.442: 1.0}}
SPECTRA = {
    x: "8B_shape_Winter_et_al" if x == "b8" else f"{x}_shape" for x in SOURCES if x not in LINES
}
# The survival probability is smooth, so a spline through these energies gives it to 1e-4.
KNOTS = np.r_[0.1, 0.5, np.arange(1.0, 14), 14.5, 16.5, 19]
# At so many densities, equally spaced, it is computed for the zones of production between them.
DENSITIES = 24
LATITUDES = {"SNO": 46.475, "Super-K": 36.43}
DIRECTIONS = 50
# The Earth's effect is computed at this dm2_21, for so many energies in this range, and smoothed by
# a spline with so many nodes. That serves 8B for splittings above 2.5e-5 eV^2.
USUAL_SPLITTING, SCALED_RANGE, SCALED_SAMPLES, SCALED_NODES = 7.5e-5, (3, 45), 80, 14
ANGLES = {"sin2_theta12": np.linspace(0, 1, 21), "sin2_theta13": np.array([0, 0.025, 0.1])}
# Core, outer core, mantle and its upper part.
EARTH = {
    "radii": [1220e3, 3480e3, 5701e3, 6371e3],
    "densities": [13.0, 11.3, 5.0, 3.3],
    "electron_fractions": [0.468, 0.468, 0.497, 0.497],
}
# In eV^2. The other ordering would change the survival probability by under 1e-3.
DM2_31 = 2.5e-3


@dataclass(frozen=True)
class Sun:
    """flux, flux_error: by source, per cm^2 and second, and the relative error of that.
    spectra: by source, energies and the share of its neutrinos at each.
    density: of electrons in mol / cm^3, along "zone". production: along (source, zone).
    """

    flux: dict[str, float]
    flux_error: dict[str, float]
    spectra: dict[str, tuple[Array, Array]]
    density: Output
    production: Output


def read(folder: Path) -> Sun:
    fluxes, errors = _numbers(folder / "fluxes_b16.dat", 2, rows=len(SOURCES))
    _, _, log_density, _, *made = _numbers(folder / "nudistr_b16_gs98.dat", 4 + len(SOURCES))
    density = 10**log_density
    knots = np.linspace(density.min(), density.max(), DENSITIES)
    shares = np.array([np.interp(density, knots, unit) for unit in np.eye(DENSITIES)])
    spectra = {x: (np.array(list(y)), np.array(list(y.values()))) for x, y in LINES.items()}
    for source, name in SPECTRA.items():
        energy, height = _numbers(path := folder / f"{name}.csv", 2)
        if not (
            (np.diff(energy) > 0).all() and energy[-1] < 30 and height.min() >= 0 < height.max()
        ):
            raise gna.DataError(f"{path}: expected increasing energies in MeV, and a spectrum")
        spectra[source] = energy, (weight := height * np.gradient(energy)) / weight.sum()
    return Sun(
        dict(zip(SOURCES, fluxes * UNITS, strict=True)),
        dict(zip(SOURCES, errors, strict=True)),
        spectra,
        gna.constant(knots, "zone", "electron density"),
        gna.constant(made @ shares.T, [SOURCE, "zone"], "production"),
    )


def _numbers(path: Path, columns: int, rows: int | None = None) -> Array:
    """The first columns of a table without a header."""
    table = read_matrix(path)
    if table.shape[1] < columns or len(table) < 2 or len(table) != (rows or len(table)):
        raise gna.DataError(
            f"{path}: expected {rows or 'several'} rows of {columns} numbers, but found"
            f" {len(table)} of {table.shape[1]}"
        )
    return table.T[:columns]


def survival(sun: Sun, mixing: Mapping[str, Any]) -> tuple[Output, Output]:
    """At the `KNOTS`: by day for each source, and for 8B in the mean over each "site"'s nights."""
    energy = gna.constant(KNOTS, "knot", "neutrino energy")
    given = {**mixing, "dm2_31": DM2_31}
    day = gna.solar_survival(energy, sun.density, sun.production, **given)
    night = day.sel(source="b8") + regeneration(sun, energy, mixing)
    return day.named("survival by day"), night.named("survival by night")


def regeneration(sun: Sun, energy: Output, mixing: Mapping[str, Any]) -> Output:
    """What the Earth adds to the survival probability of 8B, without the ripples in energy.

    No detector resolves those. Sampled at fixed energies, they would ripple chi-square in dm2_21,
    and make its error several times too small. But the addition depends only on E / dm2_21. So it
    is tabulated at one splitting, and a smooth curve through it is read off at the scaled energy.
    """
    samples = np.log(np.geomspace(SCALED_RANGE[0], SCALED_RANGE[1], SCALED_SAMPLES))
    given: dict[str, Any] = {name: gna.constant(x, name) for name, x in ANGLES.items()}
    given |= {"dm2_21": USUAL_SPLITTING, "dm2_31": DM2_31}
    place = gna.constant(np.exp(samples), "sample"), sun.density, sun.production.sel(source="b8")
    exposures = [gna.solar_exposure(latitude, DIRECTIONS) for latitude in LATITUDES.values()]
    exposure = gna.stack(exposures, gna.Axis("site", labels=list(LATITUDES)))
    night = gna.solar_survival(*place, **given, exposure=exposure, earth=gna.Earth(**EARTH))
    per_energy = (night - gna.solar_survival(*place, **given)) / place[0]

    nodes = np.linspace(samples[0], samples[-1], SCALED_NODES)
    units = gna.constant(np.eye(nodes.size), ["node", "row"])
    basis = gna.response_spline(gna.constant(samples, "sample"), nodes, units, "row")
    smoothing = np.linalg.pinv(basis.transpose("sample", "node").data)
    heights = gna.contract(gna.constant(smoothing, ["node", "sample"]), per_energy, over="sample")
    heights = gna.constant(heights.data, [heights.axis(name) for name in heights.axes], "table")
    for name, knots in ANGLES.items():
        heights = gna.response_spline(mixing[name], knots, heights, name)
    scaled = energy * USUAL_SPLITTING / gna.maximum(mixing["dm2_21"], 1e-7)
    smooth = gna.response_spline(gna.log(scaled), nodes, heights, "node", outside="hold")
    return smooth * gna.minimum(scaled, SCALED_RANGE[1])


def at_energies(energy: Array, to: str) -> Output:
    """The weights along (knot, `to`) that take a probability from the `KNOTS` to other energies."""
    return gna.spline(energy, KNOTS, gna.constant(np.eye(KNOTS.size), ["knot", "row"]), "row", to)
