"""Solar neutrinos, against NumPy's eigenvectors and others' tables."""

import numpy as np
import pytest
from neutrino_references import (
    POTENTIAL,
    SHELLS,
    STANDARD,
    crossings,
    data_folder,
    evolution,
    mixing,
)
from numpy.testing import assert_allclose

import gna

SOLAR = {name: STANDARD[name] for name in ("sin2_theta12", "sin2_theta13", "dm2_21", "dm2_31")}
ENERGIES = np.array([0.4, 3.0, 8.0, 15.0])
ENERGY = gna.constant(ENERGIES, "energy")


def fractions(energy, electrons, p):
    u, masses = mixing(p), np.array([0, p["dm2_21"], p["dm2_31"]])
    h = u @ np.diag(masses) @ u.conj().T + np.diag([2e6 * energy * POTENTIAL * electrons, 0, 0])
    return abs(np.linalg.eigh(h)[1][0, np.argsort(np.argsort(masses))]) ** 2


@pytest.mark.parametrize("dm2_31", [2.5e-3, -2.4e-3, 1e-4, 4e-5])
def test_by_day_each_state_keeps_its_rank(device, dm2_31):
    p = SOLAR | {"dm2_31": dm2_31}
    electrons, weights = np.array([100.0, 60.0, 5.0]), np.array([2.0, 5.0, 1.0])
    zones = (gna.constant(x, "zone") for x in (electrons, weights))
    shares = [[fractions(e, n, p) for n in electrons] for e in ENERGIES]
    expected = np.array(shares) @ abs(mixing(p)[0]) ** 2 @ weights / weights.sum()
    assert_allclose(gna.solar_survival(ENERGY, *zones, **p).data, expected, 1e-12)


def test_a_neutrino_that_hardly_mixes_jumps_over_the_resonance(device):
    p = SOLAR | {"sin2_theta12": 1e-9, "sin2_theta13": 0.0}
    assert_allclose(gna.solar_survival(ENERGY, 100.0, **p).data, 1, 1e-4)


@pytest.mark.parametrize("earth", [gna.Earth(**SHELLS), gna.Earth()], ids=["four", "PREM"])
def test_the_earth_mixes_the_mass_states_again(device, earth):
    night = gna.solar_survival(ENERGY, 90.0, **SOLAR, path=earth.path(-0.9))
    layers = crossings(-0.9, 0, earth.radii, earth.densities.data, earth.electron_fractions.data)
    electron = abs(evolution(ENERGIES, layers, STANDARD) @ mixing(STANDARD))[:, 0] ** 2
    expected = [fractions(e, 90.0, SOLAR) @ x for e, x in zip(ENERGIES, electron, strict=True)]
    assert_allclose(night.data, expected, 1e-9)


def test_the_table_for_boron_is_reproduced(device):
    table = np.loadtxt(data_folder("probabilities") / "solar_b8.csv", delimiter=",", skiprows=1)
    model = np.loadtxt(data_folder("solar_model") / "nudistr_b16_gs98.dat")
    sun = (
        gna.constant(table[:, 0], "row"),
        *(gna.constant(x, "zone") for x in (10 ** model[:, 2], model[:, 8])),
    )
    p = SOLAR | {"dm2_21": gna.constant(table[:, 5], "row")}
    earth = gna.Earth(**SHELLS)
    path = earth.path(gna.constant([-1, -0.9, -0.7, -0.4, -0.1], "zenith"))
    uniform = gna.constant([1.0], gna.Axis("cos_zenith", edges=[-1, 0]))
    assert_allclose(gna.solar_mass_fractions(*sun, **p).data, table[:, 7:10], 0, 1e-6)
    assert_allclose(gna.solar_survival(*sun, **p).data, table[:, 10], 0, 1e-6)
    assert_allclose(gna.solar_survival(*sun, **p, path=path).data, table[:, 11:16], 0, 1e-6)
    mean = gna.solar_survival(*sun, **p, exposure=uniform, earth=earth)
    assert_allclose(mean.data, table[:, 16], 0, 1e-4)


@pytest.mark.parametrize("earth", [gna.Earth(**SHELLS), gna.Earth()], ids=["four", "PREM"])
@pytest.mark.parametrize("dm2_21", [5e-5, 7.5e-5])
def test_an_exposure_gives_the_mean_of_many_paths(device, earth, dm2_21):
    p, exposure = SOLAR | {"dm2_21": dm2_21}, gna.solar_exposure(36.43)
    directions = gna.Quadrature(exposure.axis("cos_zenith"), 20, "centre")
    each = gna.solar_survival(ENERGY, 90.0, **p, path=earth.path(directions.points), energy_width=0)
    expected = (each.mean(directions.over) * exposure).sum("cos_zenith")
    mean = gna.solar_survival(ENERGY, 90.0, **p, exposure=exposure, earth=earth)
    assert_allclose(mean.data, expected.data, 0, 1e-4)


@pytest.mark.parametrize("given", ["width", "quadrature"])
def test_the_mean_at_night_is_smooth_in_the_splitting(device, given):
    """At single energies the Earth's waves make ripples, whose curvature swamps the mean's."""
    dm2_21 = gna.Parameter("dm2_21", 7.5e-5)
    grid = gna.Quadrature((5, 15), 20, "centre", over="energy")
    plain = gna.constant(grid.points.data, "energy")
    energy, width = (plain, 0.5) if given == "width" else (grid.points, None)
    p = SOLAR | {"dm2_21": dm2_21, "earth": gna.Earth(**SHELLS), "energy_width": width}
    night = gna.solar_survival(energy, 90.0, **p, exposure=gna.solar_exposure(46.5))
    rate = (night * gna.exp(-((plain - 10) ** 2) / 4)).sum()
    above, below = (gna.substitute(rate, {dm2_21: x}).value for x in (7.8e-5, 7.2e-5))
    curvature = (above + below - 2 * rate.value) / 3e-6**2
    assert gna.hessian(rate, dm2_21).data.item() == pytest.approx(curvature, rel=0.2)


def test_at_a_pole_the_sun_sinks_no_deeper_than_the_tilt_of_the_axis():
    exposure = gna.solar_exposure(-90)
    edges = np.array(exposure.axis("cos_zenith").edges)
    # The sine of the declination follows that of the longitude, which is uniform to 3%.
    below = 2 / np.pi * np.arcsin(np.clip(-edges / np.sin(np.radians(23.44)), 0, 1))
    assert_allclose(np.cumsum(exposure.data), 1 - below[1:], 0, 0.01)


def test_at_the_equator_the_mean_depth_of_the_sun_is_that_of_a_cosine():
    exposure = gna.solar_exposure(0)
    edges = np.array(exposure.axis("cos_zenith").edges)
    declination = np.arcsin(np.sin(np.radians(23.44)) * np.sin(np.linspace(0, 2 * np.pi, 999)))
    expected = -2 / np.pi * np.cos(declination).mean()
    assert exposure.data @ (edges[1:] + edges[:-1]) / 2 == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"earth": gna.Earth()}, "Give an exposure"),
        ({"path": gna.Earth().path(-1), "exposure": gna.solar_exposure(0)}, "not both"),
        ({"exposure": gna.constant([1.0], "cos_zenith")}, "needs edges"),
        ({"production": gna.constant([0.0], "zone")}, "production must be positive somewhere"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(gna.Error, match=message):
        _ = gna.solar_survival(ENERGY, 90.0, **SOLAR, **arguments).data
