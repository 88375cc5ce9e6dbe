"""The antineutrinos that the cores and their spent fuel emit. Energies are in MeV."""

import numpy as np

import gna
from gna import Output
from gna.models.dayabay import layout
from gna.models.dayabay.dataset import ISOTOPE, Curves, Dataset
from gna.models.dayabay.parameters import Parameters

# 1 GW in MeV/s, from the SI value of the elementary charge.
GIGAWATT = 1e9 / 1.602176634e-13


def emission(energy: Output, data: Dataset, p: Parameters) -> Output:
    """Antineutrinos per MeV that each reactor emitted while a detector was live in a period."""
    table = data.isotope_spectra
    spectra = gna.interpolate(energy, table.energies, table.heights, over="row", rule="exponential")
    spectra = spectra.named("reactors.isotope spectra")
    return (cores(energy, spectra, data, p) + spent_fuel(energy, spectra, data, p)).named(
        "reactors.emission"
    )


def cores(energy: Output, spectra: Output, data: Dataset, p: Parameters) -> Output:
    correction = free_shape(energy, data, p) * model_uncertainty(energy, data, p)
    correction = correction + nonequilibrium(energy, data, p)
    per_heat = gna.contract(fissions_per_heat(p), spectra, correction, over="isotope")
    return (heat(data, p) * p["power"] * per_heat).named("reactors.emission of the cores")


def heat(data: Dataset, p: Parameters) -> Output:
    """MeV released during the livetime, recovered from the published antineutrino rate."""
    per_fission = gna.contract(
        p["nominal_fractions"], p["antineutrinos_per_fission"], over="isotope"
    )
    return (data.emitted * nominal_energy_per_fission(p) / per_fission).named("reactors.heat")


def nominal_energy_per_fission(p: Parameters) -> Output:
    central = gna.constant(
        p["energy_per_fission"].central, ISOTOPE, "reactors.central energy per fission"
    )
    return gna.contract(p["nominal_fractions"], central, over="isotope")


def fissions_per_heat(p: Parameters) -> Output:
    fractions = abs(p["nominal_fractions"] * p["fractions"])
    energy = gna.contract(fractions, p["energy_per_fission"], over="isotope")
    return (fractions / energy).named("reactors.fissions per MeV")


def free_shape(energy: Output, data: Dataset, p: Parameters) -> Output:
    """A common factor left to the near detectors, so that the result needs no flux model."""
    logarithm = gna.interpolate(energy, data.knots, p["spectrum_shape"], over="knot")
    return gna.exp(logarithm).named("reactors.free shape")


def model_uncertainty(energy: Output, data: Dataset, p: Parameters) -> Output:
    table = data.spectrum_errors
    uncorrelated = 1 + p["spectrum_uncorrelated"] * table.heights.sel(kind="uncorr")
    correlated = 1 + p["spectrum_correlated"] * table.heights.sel(kind="corr")
    factor = gna.interpolate(energy, table.energies, uncorrelated * correlated, over="row")
    return factor.named("reactors.model uncertainty")


def nonequilibrium(energy: Output, data: Dataset, p: Parameters) -> Output:
    """Long-lived fission fragments, which the short irradiations behind the spectra missed."""
    correction = p["nonequilibrium"] * _within_table(energy, data.nonequilibrium)
    position = [layout.FISSILE.index(k) if k in layout.FISSILE else -1 for k in layout.ISOTOPES]
    index = gna.constant(np.array(position), ISOTOPE)
    return gna.take(correction, over="fissile", index=index).named("reactors.non-equilibrium")


def spent_fuel(energy: Output, spectra: Output, data: Dataset, p: Parameters) -> Output:
    """Stored fuel shines whether or not its core runs, as a share of the nominal emission."""
    fissions = p["nominal_power"] * GIGAWATT / nominal_energy_per_fission(p)
    nominal = fissions * gna.contract(p["nominal_fractions"], spectra, over="isotope")
    share = p["spent_fuel"] * _within_table(energy, data.spent_fuel)
    return (data.livetime * (share * nominal)).named("reactors.emission of spent fuel")


def _within_table(energy: Output, table: Curves) -> Output:
    return gna.interpolate(energy, table.energies, table.heights, over="row", outside="zero")
