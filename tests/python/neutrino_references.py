"""Oscillation probabilities from SciPy's matrix exponential, and the folder of others' tables."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy import constants, linalg

STANDARD = {
    "sin2_theta12": 0.307,
    "sin2_theta13": 0.0222,
    "sin2_theta23": 0.45,
    "delta_cp": -1.75,
    "dm2_21": 7.5e-5,
    "dm2_31": 2.47e-3,
}
FOURTH = {
    "sin2_theta14": 0.02,
    "sin2_theta24": 0.03,
    "sin2_theta34": 0.05,
    "delta_14": 0.7,
    "delta_24": -1.1,
    "dm2_41": 0.1,
}
NSI = np.array([[0.3, 0.1j, 0.2 - 0.1j], [-0.1j, -0.02, 0.02], [0.2 + 0.1j, 0.02, 0.05]])
SHELLS = {
    "radii": [1220e3, 3480e3, 5701e3, 6371e3],
    "densities": [13.0, 11.3, 5.0, 3.3],
    "electron_fractions": [0.468, 0.468, 0.497, 0.497],
}

HBAR_C = constants.hbar * constants.c / constants.e  # eV m
POTENTIAL = np.sqrt(2) * 1.1663787e-23 * HBAR_C**3 * constants.N_A * 1e6  # eV for 1 mol/cm^3


def data_folder(name):
    default = Path(__file__).parents[3] / "shared/data/neutrino"
    folder = Path(os.environ.get("GNA_NEUTRINO_DATA", default)) / name
    if not folder.is_dir():
        pytest.skip(f"needs the neutrino data in {folder}; set GNA_NEUTRINO_DATA")
    return folder


def mixing(p):
    size = 4 if "dm2_41" in p else 3
    order = [(0, 1, None), (0, 2, "delta_cp"), (1, 2, None)]
    order += [(0, 3, "delta_14"), (1, 3, "delta_24"), (2, 3, None)] * (size == 4)
    u = np.eye(size, dtype=complex)
    for i, j, delta in order:
        sin2, turn = p.get(f"sin2_theta{i + 1}{j + 1}", 0), np.eye(size, dtype=complex)
        turn[i, i] = turn[j, j] = np.sqrt(1 - sin2)
        turn[i, j] = np.sqrt(sin2) * np.exp(-1j * p.get(delta, 0))
        turn[j, i] = -turn[i, j].conjugate()
        u = turn @ u
    return u


def evolution(energy, layers, p):
    """For an array of energies, through (length, density, electron fraction) in turn."""
    u, sign = mixing(p), p.get("lepton_number", 1)
    size = len(u)
    masses = [0, p["dm2_21"], p["dm2_31"] - 1j * p.get("decay", 0), p.get("dm2_41")][:size]
    u = u if sign > 0 else u.conj()
    vacuum = u @ np.diag(masses) @ u.conj().T / (2e6 * np.asarray(energy)[..., None, None])
    s = np.eye(size)
    for length, density, fraction in layers:
        v = np.diag([fraction, 0, 0, (1 - fraction) / 2][:size]).astype(complex)
        v[:3, :3] += fraction * p.get("nsi", 0)
        v = POTENTIAL * density * (v if sign > 0 else -v.conj())
        s = linalg.expm(-1j * (vacuum + v) * length / HBAR_C) @ s
    return s


def exact(energy, layers, p):
    """By energy, initial and final flavour."""
    return abs(evolution(energy, layers, p).swapaxes(-1, -2)) ** 2


def crossings(cosine, height, radii, densities, electron_fractions):
    """From where a straight line meets the spheres."""
    surface = radii[-1]
    nearest, start = -surface * cosine, surface + height
    passing = surface**2 * (1 - cosine**2)
    halves = [np.sqrt(r**2 - passing) for r in radii if r**2 > passing and cosine < 0]
    far = nearest + np.sqrt(start**2 - passing)
    cuts = sorted({0, far, *(max(nearest + sign * x, 0) for x in halves for sign in (1, -1))})
    layers = []
    for near, far in zip(cuts, cuts[1:], strict=False):
        shell = np.searchsorted(radii, np.sqrt(passing + ((near + far) / 2 - nearest) ** 2))
        layers.append((far - near, [*densities, 0][shell], [*electron_fractions, 0][shell]))
    return layers[::-1]


def mean_in_inverse(function, low, high, count=200):
    """Uniformly in 1/E, for a function of an array of energies."""
    x, weights = np.polynomial.legendre.leggauss(count)
    return np.tensordot(weights / 2, function(2 / ((1 + x) / low + (1 - x) / high)), 1)
