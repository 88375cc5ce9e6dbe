"""Geoneutrino spectra, against SciPy's gamma function and published figures."""

import numpy as np
import pytest
from neutrino_references import data_folder
from numpy.testing import assert_allclose
from scipy import integrate, special

import gna


def events(energy):
    """Per decay and MeV, in cm^2, with the deposited energy."""
    cosine = gna.Quadrature((-1, 1), 3, over="angle")
    deposited, cross_section = gna.inverse_beta_decay_of_neutrino(energy, cosine.points)
    return deposited.mean("angle"), gna.geoneutrinos(energy) * cosine.integrate(cross_section)


def test_the_last_branch_of_bismuth_has_the_allowed_shape(device):
    def shape(energy):
        total = 3.272 - energy + 0.51099895
        momentum, coupling = np.sqrt(total**2 - 0.51099895**2), 84 / 137.035999
        gamma, y = np.sqrt(1 - coupling**2), coupling * total / momentum
        fermi = np.exp(np.pi * y + 2 * special.loggamma(gamma + 1j * y).real)
        return energy**2 * total * momentum ** (2 * gamma - 1) * fermi

    energies = np.linspace(2.7, 3.27, 9)
    spectra = gna.geoneutrinos(gna.constant([*energies, 3.28], "energy")).data
    expected = 0.182 * shape(energies) / integrate.quad(shape, 0, 3.272)[0]
    assert_allclose(spectra, np.c_[np.r_[expected, 0], np.zeros(10)], 1e-4)


def test_the_mean_cross_sections_are_the_published_ones(device):
    """Phys. Rep. 453, 117 has 0.404e-44 and 0.127e-44 cm^2 for each of the 6 and 4 neutrinos."""
    energy = gna.Quadrature((1.8, 3.3), 3000, "centre")
    means = energy.integrate(events(energy.points)[1]).data / [6, 4]
    assert_allclose(means, [0.404e-44, 0.127e-44], 0.01)


def test_the_shapes_are_those_that_kamland_shows():
    folder = data_folder("kamland_2013")
    shown = np.loadtxt(folder / "geo_shapes.csv", delimiter=",", skiprows=1)
    efficiency = np.genfromtxt(folder / "efficiency.csv", delimiter=",", skip_header=1)
    efficiency = efficiency[efficiency[:, 0] == 1, 1:]
    deposited, rates = (x.data for x in events(gna.constant(np.arange(1.81, 3.3, 0.002), "energy")))
    sigma = 0.064 * np.sqrt(deposited)
    smeared = np.exp(-(((shown[:, :1] - deposited) / sigma) ** 2) / 2) / sigma @ rates
    ours = smeared * np.interp(shown[:, 0], efficiency[:, 0], efficiency[:, 1])[:, None]
    shares = [np.cumsum(x, axis=0) / x.sum(axis=0) for x in (ours, shown[:, 1:])]
    assert_allclose(*shares, 0, 0.05)  # Its energy scale is not linear.


def test_an_energy_below_the_known_branches_is_refused():
    with pytest.raises(gna.Error, match=r"start at 1\.8 MeV"):
        gna.geoneutrinos(1.5)
