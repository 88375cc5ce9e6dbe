"""Super-Kamiokande IV's recoil spectrum by day and night, Phys. Rev. D 109, 092001.

Each rate is the collaboration's without oscillation, times our ratio of oscillated to unoscillated
events. Energies are in MeV.
"""

import math
from pathlib import Path

import numpy as np

import gna
from gna import Output
from gna.application import read_table
from gna.models.solar.sample import Sample
from gna.models.solar.sun import Sun, at_energies

TIME = gna.Axis("time", labels=("day", "night"))
ELECTRON_MASS = 0.51099895
SIN2_THETA_W = 0.2312
MC_FLUX = 5.25  # of 8B behind the collaboration's rates, in 1e6 / cm^2 / s
RECOILS = np.arange(0.6, 19, 0.2)  # kinetic energies, at under a third of the resolution
_COLUMNS = ("E_lo", "E_hi", "cz_lo", "rate", "stat", "mc_b8", "mc_hep", "syst_uncorr_percent")


def sample(path: Path, sun: Sun, flux: Output, day: Output, night: Output) -> Sample:
    """flux: of 8B, in 1e6 / cm^2 / s. day, night: its survival probability, along "knot"."""
    table = read_table(path, _COLUMNS)
    rows = [np.flatnonzero((table["cz_lo"] >= 0) == at_night) for at_night in (False, True)]
    low, high = table["E_lo"][rows[0]], table["E_hi"][rows[0]]
    if not (
        low.size and np.array_equal(low, table["E_lo"][rows[1]]) and np.allclose(high[:-1], low[1:])
    ):
        raise table.error("expected bins that follow each other, each with a day and a night")
    table.require("stat", table["stat"] > 0, "be positive")
    rate, stat, b8, hep, percent = (table[x][np.array(rows)] for x in _COLUMNS[3:])
    bins = gna.Axis("energy", edges=[*low, high[-1]], label="Recoil energy", unit="MeV")

    nuisances = scale, width, norm = tuple(
        gna.Parameter(f"super_k.{name}", 1.0, sigma=sigma, label=f"factor on the {label}")
        for name, sigma, label in (
            ("energy_scale", 0.0048, "energy"),
            ("resolution", 0.03, "resolution"),
            ("normalization", 0.011, "rate"),
        )
    )
    energy, share = sun.spectra["b8"]
    true, recoil = gna.constant(energy, "true"), gna.constant(RECOILS, "recoil")
    electron, others = (gna.constant(share, "true") * scattering(true, recoil, x) for x in (1, 0))
    slope = gna.contract(electron - others, at_energies(energy, "true"), over="true")
    recoils = others.sum("true") + gna.contract(slope, gna.stack([day, night], TIME), over="knot")
    oscillated = gna.contract(response(recoil, bins, scale, width), recoils, over="recoil")
    unoscillated = gna.contract(
        response(recoil, bins, 1.0, 1.0), electron.sum("true"), over="recoil"
    )
    # hep is a small part of each bin, and takes the ratio of 8B.
    expected = gna.constant(b8, [TIME, bins]) * flux / MC_FLUX + gna.constant(hep, [TIME, bins])
    prediction = (norm * expected * oscillated / unoscillated).transpose("time", "energy")

    # Day and night share each bin's own systematic error.
    shared = np.vstack([np.diag(rate.mean(0) * each / 100) for each in percent])
    return Sample(prediction, rate, np.diag(stat.ravel() ** 2) + shared @ shared.T, nuisances)


def scattering(energy: Output, recoil: Output, is_electron: int) -> Output:
    """In proportion to d sigma / dT of a neutrino on an electron, at tree level."""
    left, right = SIN2_THETA_W + is_electron - 0.5, SIN2_THETA_W
    y = recoil / (energy := gna.maximum(energy, 1e-3))
    shape = left**2 + right**2 * (1 - y) ** 2 - left * right * ELECTRON_MASS * y / energy
    # The share of a step of the recoil that lies under the kinematic limit.
    limit, step = energy / (1 + ELECTRON_MASS / (2 * energy)), RECOILS[1] - RECOILS[0]
    return shape * gna.clip((limit - recoil) / step + 0.5, 0, 1)


def response(
    recoil: Output, bins: gna.Axis, scale: Output | float, width: Output | float
) -> Output:
    """The share of each bin of reconstructed kinetic energy."""
    total = recoil + ELECTRON_MASS
    sigma = width * (-0.0839 + 0.349 * gna.sqrt(total) + 0.0397 * total)
    edges = np.asarray(bins.edges) + ELECTRON_MASS
    low, high = (gna.constant(x, bins) / scale - total for x in (edges[:-1], edges[1:]))
    return (gna.erf(high / (math.sqrt(2) * sigma)) - gna.erf(low / (math.sqrt(2) * sigma))) / 2
