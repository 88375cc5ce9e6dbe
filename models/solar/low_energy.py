"""Borexino's survival probabilities, and the capture rates in gallium and chlorine, all by day."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

import gna
from gna import Output
from gna.application import Array, read_table
from gna.models.solar.sample import Sample
from gna.models.solar.sun import SOURCE, SOURCES, UNITS, Sun, at_energies

LINES = ("pp", "be7", "pep")
TARGETS = {"Homestake": "Cl37", "SAGE": "Ga71", "GALLEX": "Ga71", "GNO": "Ga71"}
THRESHOLDS = {"Cl37": 0.814, "Ga71": 0.233}  # MeV
SNU = 1e-36  # captures per atom and second
CROSS_SECTION_UNIT = 1e-46  # cm^2


def borexino(path: Path, day: Output) -> Sample:
    """Its errors hold those of the fluxes. 8B is left to SNO and Super-K."""
    table = _by_label(path, "component", LINES, ("e_mev", "pee", "pee_error"))
    line = gna.Axis("line", labels=LINES)
    own = gna.constant([[float(x == y) for x in SOURCES] for y in LINES], [line, SOURCE])
    weights = gna.constant(
        at_energies(table["e_mev"], "at").transpose("at", "knot").data, [line, "knot"]
    )
    prediction = gna.contract(own * weights, day, over=["source", "knot"])
    return Sample(prediction, table["pee"], np.diag(table["pee_error"] ** 2))


def radiochemical(
    rates: Path, cross_sections: Mapping[str, Path], sun: Sun, b8: Output, day: Output
) -> Sample:
    """b8: the flux of 8B in 1e6 / cm^2 / s. The others are the solar model's, with its errors."""
    table = _by_label(rates, "experiment", list(TARGETS), ("snu", "error"))
    others = [x for x in SOURCES if x != "b8"]
    errors = [sun.flux_error[x] for x in others]
    factor = gna.Parameter(
        "solar.flux", 1.0, sigma=errors, axes={"other": others}, label="over the model's"
    )
    gallium = gna.Parameter("solar.gallium", 0.0, sigma=1.0, label="shift of the cross section")
    fluxes = gna.constant(
        [[sun.flux[y] * (x == y) for x in others] for y in SOURCES], [SOURCE, factor.axis("other")]
    )
    flux = gna.contract(fluxes, factor, over="other")
    flux += b8 * gna.constant(np.multiply(UNITS, [x == "b8" for x in SOURCES]), SOURCE)

    chlorine = read_table(cross_sections["Cl37"], ("e_mev", "sigma_1e-46cm2"))
    columns = ("E", "sigma", "sigma_minus3", "sigma_plus3")
    energy, *sigmas = (read_table(cross_sections["Ga71"], columns).non_negative(x) for x in columns)
    usual, low, high = (captures(sun, energy, x, THRESHOLDS["Ga71"]) for x in sigmas)
    by_target = {
        "Cl37": (
            captures(
                sun, chlorine.increasing("e_mev"), chlorine["sigma_1e-46cm2"], THRESHOLDS["Cl37"]
            ),
            0 * usual,
        ),
        "Ga71": (usual, (high - low) / 6),
    }
    axes: list[gna.Axis | str] = [gna.Axis("experiment", labels=list(TARGETS)), SOURCE, "knot"]
    mean, shift = (gna.constant([by_target[x][k] for x in TARGETS.values()], axes) for k in (0, 1))
    prediction = gna.contract(mean + gallium * shift, flux * day, over=["source", "knot"])
    return Sample(prediction, table["snu"], np.diag(table["error"] ** 2), (factor, gallium))


def captures(sun: Sun, knots: Array, sigma: Array, threshold: float) -> Array:
    """SNU for a unit flux of each source, as weights of its survival probability at the knots."""
    known = sigma > 0  # A power law joins the points of the table.
    rows = []
    for energy, share in (sun.spectra[source] for source in SOURCES):
        logarithm = np.interp(
            np.log(np.maximum(energy, threshold)), np.log(knots[known]), np.log(sigma[known])
        )
        weight = share * np.exp(logarithm) * (energy > threshold) * CROSS_SECTION_UNIT / SNU
        rows.append(at_energies(energy, "true").transpose("knot", "true").data @ weight)
    return np.array(rows)


def _by_label(
    path: Path, label: str, rows: list[str] | tuple[str, ...], columns: tuple[str, ...]
) -> dict[str, Array]:
    """Those rows of the columns, of which the last holds errors."""
    found = dict(zip(columns, gna.load_columns(path, columns, labels=label), strict=True))
    labels = [x.casefold() for x in found[columns[0]].axis("row").labels or ()]
    if missing := [x for x in rows if x.casefold() not in labels]:
        raise gna.DataError(f'{path}: column "{label}" lacks {", ".join(missing)}')
    table = {x: found[x].data[[labels.index(row.casefold()) for row in rows]] for x in columns}
    if not (table[columns[-1]] > 0).all():
        raise gna.DataError(f'{path}: column "{columns[-1]}" must be positive')
    return table
