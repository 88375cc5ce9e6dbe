"""Reactor spectra and inverse beta decay, against tabulated values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gna


def total_cross_section(energy):
    cosine = gna.Quadrature((-1, 1), 3, over="angle")
    return cosine.integrate(gna.inverse_beta_decay_of_neutrino(energy, cosine.points)[1])


def test_the_cross_section_matches_tabulated_values(device):
    found = total_cross_section(gna.constant([3, 4, 6, 8], "energy"))
    assert_allclose(1e43 * found.data, [2.6238, 6.7422, 20.319, 40.725], 2e-4)


def test_the_yields_of_the_isotopes_match_tabulated_values(device):
    energy = gna.Quadrature((1.81, 10), 100)
    yields = energy.integrate(gna.huber_mueller(energy.points) * total_cross_section(energy.points))
    assert yields.axis("isotope").labels == ("U235", "U238", "Pu239", "Pu241")
    assert_allclose(1e43 * yields.data, [6.639, 10.096, 4.345, 6.005], 2e-4)


def test_the_two_forms_of_inverse_beta_decay_are_each_others_inverse():
    energy, cosine = gna.constant([2.0, 4.0, 8.0], "e"), gna.constant([-1.0, 0.2, 1.0], "c")
    deposited, _ = gna.inverse_beta_decay_of_neutrino(energy, cosine)
    back, _, _ = gna.inverse_beta_decay(deposited, cosine)
    # One is exact and the other of first order, so they differ by (2 E / M)^2.
    assert_allclose((back / energy).data, 1, 3e-4)


def test_below_the_threshold_nothing_happens():
    energy = gna.constant([0.0, 1.0, 1.8], "e")
    deposited, cross_section = gna.inverse_beta_decay_of_neutrino(energy, 0.5)
    assert_array_equal(cross_section.data, 0)
    assert_allclose(deposited.data, 2 * 0.51099895)


def test_a_core_emits_its_fissions_times_their_mean_spectrum(device):
    spectra = gna.constant([2.0, 4.0], {"isotope": ["Pu239", "U235"]})
    power = gna.constant([1.0, 2.9], "core")
    flux = gna.reactor_flux(spectra, power=power, fractions={"U235": 0.75, "Pu239": 0.25})
    fissions = 1e9 * power.data / 1.602176634e-13 / (0.75 * 202.36 + 0.25 * 211.12)
    assert_allclose(flux.data, 3.5 * fissions)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fractions": {"U253": 1.0}}, 'no isotope "U253"'),
        ({"fractions": {}}, "mean energy per fission must be positive"),
        ({"fractions": {"U235": 1.1, "U238": -0.1}}, "fission fraction .* at isotope=U238"),
        ({"power": -1.0}, "power must be zero or positive"),
        ({"energy_per_fission": {"U235": 200.0}}, "for every entry"),
    ],
)
def test_a_bad_core_is_named(changes, message):
    core = {"power": 1.0, "fractions": {"U235": 1.0}} | changes
    with pytest.raises(gna.Error, match=message):
        _ = gna.reactor_flux(gna.huber_mueller(np.float64(4)), **core).data
