"""Averaged probabilities, against sums over many points."""

import pickle
import re

import numpy as np
import pytest
from neutrino_references import (
    FOURTH,
    HBAR_C,
    NSI,
    SHELLS,
    STANDARD,
    crossings,
    exact,
    mean_in_inverse,
    mixing,
)
from numpy.testing import assert_allclose

import gna

EARTH = gna.Earth(**SHELLS)
CORE = crossings(-0.9, 15e3, **SHELLS)
REACTOR = {"sin2_2theta12": 4 * 0.307 * 0.693, "sin2_2theta13": 4 * 0.0222 * 0.9778}
SPLITTINGS = {name: STANDARD[name] for name in ("dm2_21", "dm2_31")}

# The energy, its width, the baseline, other arguments, and the error that is allowed.
CASES = {
    "vacuum": (4.0, 0.3, 180e3, {}, 1e-11),
    "sterile in vacuum": (2000.0, 300.0, 735e3, FOURTH, 1e-11),
    "reactor in rock": (4.0, 0.04, 180e3, {"density": 2.7, "lepton_number": -1}, 2e-5),
    "reactor in a wide bin": (4.0, 0.5, 180e3, {"density": 2.7}, 2e-5),
    "beam": (800.0, 400.0, 1300e3, {"density": 2.8}, 1e-7),
    "nsi": (800.0, 400.0, 1300e3, {"density": 2.8, "nsi": NSI}, 1e-7),
    "decay": (800.0, 400.0, 1300e3, {"decay": 1e-4}, 1e-7),
    "sterile in matter": (2000.0, 300.0, 735e3, FOURTH | {"density": 2.8}, 1e-7),
    "earth": (500.0, 200.0, EARTH.path(-0.9), {}, 1e-7),
}


def probability(energy, baseline, *channel, **p):
    function = gna.sterile_oscillation if "dm2_41" in p else gna.oscillation
    return function(energy, baseline, *channel, **STANDARD | p)


def reference(baseline, p):
    layers = CORE if isinstance(baseline, gna.Layers) else [(baseline, p.get("density", 0), 0.5)]
    return lambda energies: exact(energies, layers, STANDARD | p)


@pytest.mark.parametrize("case", CASES)
def test_a_width_in_energy_gives_the_mean_over_it(device, case):
    energy, width, baseline, p, error = CASES[case]
    expected = mean_in_inverse(reference(baseline, p), energy - width / 2, energy + width / 2)
    result = probability(energy, baseline, **p, energy_width=width)
    assert result.axes == ("initial", "final")
    assert_allclose(result.data, expected, 0, error)


@pytest.mark.parametrize("case", ["vacuum", "earth"])
def test_a_width_in_l_over_e_gives_the_mean_over_it(device, case):
    energy, _, baseline, p, error = CASES[case]
    length = sum(layer[0] for layer in CORE) if case == "earth" else baseline
    expected = mean_in_inverse(reference(baseline, p), energy / 1.1, energy / 0.9)
    result = probability(energy, baseline, "mu", "e", l_over_e_width=0.2 * length / energy)
    assert result.value == pytest.approx(expected[1, 0], abs=error)


def test_survival_and_components_take_a_width(device):
    fourth = {"sin2_theta14": 0.1, "dm2_41": 0.01}
    nine, sixteen = (mean_in_inverse(reference(9e3, p), 3.5, 4.5) for p in ({}, fourth))
    common = SPLITTINGS | {"energy_width": 1.0}
    assert gna.survival(4, 9e3, **REACTOR, **common).value == pytest.approx(nine[0, 0])
    sterile = gna.survival(4, 9e3, **REACTOR, **common, sin2_2theta14=0.36, dm2_41=0.01)
    assert sterile.value == pytest.approx(sixteen[0, 0])
    weights = gna.oscillation_weights(**{k: v for k, v in STANDARD.items() if k not in common})
    components = gna.oscillation_components(4, 9e3, **common)
    assert_allclose(gna.contract(weights, components, over="component").data, nine, 1e-10)


def test_a_hamiltonian_of_ones_own_takes_a_width(device):
    def two(energy, density, electron_fraction):
        return [[0, 1e-9 / energy], [1e-9 / energy, 0]]

    expected = mean_in_inverse(lambda e: np.sin(1e-9 / e * 1e5 / HBAR_C) ** 2, 9, 11)
    result = gna.propagate(two, 10.0, 1e5, "e", "mu", energy_width=2.0)
    assert result.value == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("sigma", [0.0, 3e-17, 0.02, 0.3])
def test_a_wave_packet_follows_the_published_formula(device, sigma):
    """Daya Bay, Eur. Phys. J. C 77, 606, in its own symbols."""
    momentum, baseline, u = 4e6, 9e3 / HBAR_C, mixing(STANDARD)
    masses, expected = [0, *SPLITTINGS.values()], 0
    for k, j in np.ndindex(3, 3):
        term = u[0, k] * u[1, k].conj() * u[1, j] * u[0, j].conj()
        if k != j:
            oscillation = 4 * np.pi * momentum / (masses[k] - masses[j])
            term *= np.exp(-2j * np.pi * baseline / oscillation)
        if k != j and sigma:
            coherence = oscillation / (np.pi * np.sqrt(2) * sigma)
            d = baseline / (coherence / (2 * np.sqrt(2) * sigma))
            separation = (baseline / coherence) ** 2 / (1 + d**2)
            localisation = (np.sqrt(2) * np.pi / (2 * sigma * momentum) / oscillation) ** 2
            shift = np.arctan(d) / 2 - d * separation
            term *= np.exp(-separation - localisation - 1j * shift) / (1 + d**2) ** 0.25
        expected += term
    result = probability(4.0, 9e3, "mu", "e", decoherence=sigma)
    assert result.value == pytest.approx(expected.real, abs=1e-12)


@pytest.mark.parametrize(
    ("case", "error"), [("reactor in rock", 2e-4), ("beam", 1e-5), ("earth", 1e-5)]
)
def test_a_wave_packet_in_matter_is_a_gaussian_of_energies(device, case, error):
    energy, _, baseline, p, _ = CASES[case]
    x = np.linspace(-6, 6, 301)
    weights = np.exp(-(x**2) / 2)
    expected = np.tensordot(weights, reference(baseline, p)(energy * (1 + 0.02 * x)), 1)
    result = probability(energy, baseline, **p, decoherence=0.02)
    assert_allclose(result.data, expected / weights.sum(), 0, error)


def test_an_average_in_matter_refuses_what_has_outrun_its_points(device):
    dm2_31 = gna.Parameter("dm2_31", 2.5e-3)
    result = probability(500.0, EARTH.path(-0.9), "mu", "mu", dm2_31=dm2_31, energy_width=200.0)
    assert 0 < gna.substitute(result, {dm2_31: -3.5e-3}).value < 1
    dm2_31.value = 2e-2
    with pytest.raises(gna.EvaluationError, match="too fast for the points"):
        _ = result.value


def bin_means(bins, function, count=400):
    x, weights = np.polynomial.legendre.leggauss(count)
    edges = np.array(bins.edges)[:, None]
    return function(edges[:-1] + np.diff(edges, axis=0) * (1 + x) / 2) @ weights / 2


@pytest.mark.parametrize("matter", [{}, {"density": 2.7}], ids=["vacuum", "matter"])
@pytest.mark.parametrize(("order", "rule"), [(1, "centre"), (3, "gauss"), (4, "trapezoid")])
def test_what_a_quadrature_cannot_resolve_is_averaged(device, matter, order, rule):
    bins = gna.Axis("energy", edges=np.linspace(2, 8, 31))
    quadrature = gna.Quadrature(bins, order, rule)
    result = probability(quadrature.points, 180e3, "e", "e", **matter)
    expected = bin_means(
        bins, lambda x: probability(gna.constant(x, ["a", "b"]), 180e3, "e", "e", **matter).data
    )
    # Within a cell of width w the mean is uniform in 1/E, which moves it by w^2 / 6E. The slow wave
    # has a slope of up to 3.6 / MeV at 2 MeV. Sampling would err by 0.04.
    error = 0.3 * quadrature.weights.data.max() ** 2
    assert_allclose(quadrature.integrate(result).data / 0.2, expected, 0, error)


def test_what_a_quadrature_resolves_is_left_as_it_is(device):
    quadrature = gna.Quadrature(gna.Axis("energy", edges=np.linspace(2, 8, 31)), 4)
    baselines = gna.constant([1.5e3, 180e3], "core")
    same = gna.constant(quadrature.points.data, quadrature.points.axes)
    result, sampled = (probability(x, baselines, "e", "e") for x in (quadrature.points, same))
    assert_allclose(result.sel(core=0).data, sampled.sel(core=0).data, 1e-13)
    assert abs(result.data - sampled.data).max() > 0.01
    asked = probability(quadrature.points, baselines, "e", "e", energy_width=0)
    assert_allclose(asked.data, sampled.data, 0, 0)


def test_a_fast_wave_gives_no_false_knowledge_of_its_splitting(device):
    def error(order):
        quadrature = gna.Quadrature(gna.Axis("prompt", edges=np.linspace(1, 7, 16)), order)
        dm2_31 = gna.Parameter("dm2_31", 2.5e-3)
        survival = gna.survival(
            quadrature.points + 0.8, 400e3, **REACTOR, dm2_21=7.5e-5, dm2_31=dm2_31
        )
        return np.linalg.norm(gna.jacobian(quadrature.integrate(survival), dm2_31).data) ** -1

    assert error(3) == pytest.approx(error(200), rel=0.15)


def test_directions_that_a_quadrature_cannot_resolve_are_averaged(device):
    bins = gna.Axis("zenith", edges=np.linspace(-0.8, -0.1, 8))
    quadrature = gna.Quadrature(bins, 2)
    result = probability(400.0, EARTH.path(quadrature.points), "mu", "mu")
    expected = bin_means(
        bins, lambda x: probability(400.0, EARTH.path(gna.constant(x, ["a", "b"])), "mu", "mu").data
    )
    assert_allclose(quadrature.integrate(result).data / 0.1, expected, 0, 1e-3)


def sterile_fit(order, start, **bounds):
    quadrature = gna.Quadrature(gna.Axis("energy", edges=np.linspace(2, 8, 31)), order)
    dm2_41 = gna.Parameter("dm2_41", start, **bounds)
    survival = gna.survival(
        quadrature.points, 500.0, **REACTOR, **SPLITTINGS, sin2_2theta14=0.1, dm2_41=dm2_41
    )
    return quadrature.integrate(survival), dm2_41


def test_a_splitting_that_outruns_a_quadrature_is_refused_with_the_points_that_it_needs(device):
    spectrum, dm2_41 = sterile_fit(3, 0.01)
    dm2_41.value = 0.3
    statistic = gna.chi2(spectrum, np.full(30, 0.19), 1e-4)
    for read in (lambda: spectrum.data, lambda: gna.fit(statistic, [dm2_41])):
        with pytest.raises(gna.Error, match=r'"energy" no longer resolves.* points=\d+') as caught:
            read()
    enough, dm2_41 = sterile_fit(int(re.findall(r"points=(\d+)", str(caught.value))[0]), 0.01)
    dm2_41.value = 0.3
    assert_allclose(enough.data, sterile_fit(200, 0.3)[0].data, 1e-3)


def test_the_bounds_of_a_sterile_splitting_decide_what_is_averaged(device):
    spectrum, dm2_41 = sterile_fit(3, 0.01, bounds=(0, 1))
    dm2_41.value = 1
    assert_allclose(spectrum.data, sterile_fit(200, 1.0)[0].data, 1e-3)


def test_a_quadrature_is_known_after_a_pickle():
    quadrature = gna.Quadrature((2, 8), 30)
    copy = pickle.loads(pickle.dumps(quadrature))
    results = [probability(x.points, 180e3, "e", "e") for x in (quadrature, copy)]
    assert_allclose(results[1].data, results[0].data, 0, 0)
    assert_allclose(pickle.loads(pickle.dumps(results[0])).data, results[0].data, 0, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"energy_width": 1.0, "l_over_e_width": 1.0}, "Give one of"),
        ({"energy_width": -1.0}, "energy_width must be zero or positive"),
        ({"energy_width": 9.0}, "reaches zero"),
        ({"l_over_e_width": 1e6}, "reaches zero"),
        ({"decoherence": -0.1}, "decoherence must be zero or positive"),
        ({"decoherence": 0.2, "decay": 1e-5}, "from 0 to 0.15"),
        (FOURTH | {"density": 3.0, "energy_width": 4.0}, r"needs \d+ points"),
    ],
)
def test_a_wrong_width_is_named(arguments, message):
    with pytest.raises(gna.Error, match=message):
        _ = probability(4.0, 180e3, **arguments).data


def test_plain_arrays_take_the_axis_of_a_quadrature():
    points = gna.Quadrature((2, 8), 20).points
    result = probability(points, [1e5] * 20, "e", "e", density=np.full(20, 2.7))
    assert_allclose(result.data, probability(points, 1e5, "e", "e", density=2.7).data, 1e-12)


@pytest.mark.parametrize("width", [{"energy_width": 50.0}, {"decoherence": 0.01}])
def test_an_average_has_the_precision_of_the_energy(device, width):
    narrow, wide = (
        probability(gna.constant([2e3, 5e3], "energy", dtype=dtype), EARTH.path(-0.5), **width)
        for dtype in ("float32", "float64")
    )
    assert narrow.dtype == np.float32
    assert_allclose(narrow.data, wide.data, 0, 1e-4)


def test_an_average_over_no_energies_is_empty():
    energy = gna.constant(np.zeros(0), "energy")
    assert probability(energy, EARTH.path(-1.0), "mu", "e", energy_width=1.0).data.shape == (0,)


@pytest.mark.parametrize("physics", [{}, {"decay": 1e-5}, FOURTH])
def test_an_input_along_the_layers_is_refused(physics):
    path = EARTH.path(-1.0)
    with pytest.raises(gna.WiringError, match='energy has the axis "layer"'):
        probability(gna.constant([1e3] * 5, "layer"), path, **physics)
    with pytest.raises(gna.WiringError, match="energy needs a named axis"):
        probability(np.full(5, 1e3), path, **physics)
    with pytest.raises(gna.WiringError, match='cos_zenith has the axis "layer"'):
        EARTH.path(gna.constant([-1.0] * 5, "layer"))


def test_a_grid_over_decades_of_energy_is_averaged_in_parts(device):
    energy = gna.Quadrature(gna.Axis("energy", edges=np.geomspace(300, 3e4, 21)), 4)
    zenith = gna.Quadrature(gna.Axis("zenith", edges=np.linspace(-1, 1, 21)), 4)
    dm2_31 = gna.Parameter("dm2_31", STANDARD["dm2_31"])

    def binned(x, y, **options):
        given = STANDARD | options | {"dm2_31": dm2_31}
        grid = gna.oscillation(x.points, EARTH.path(y.points), "mu", **given)
        return y.integrate(x.integrate(grid)) / (x.integrate(1.0) * y.integrate(1.0))

    result = binned(energy, zenith)
    fine = binned(gna.Quadrature(energy.bins, 40), gna.Quadrature(zenith.bins, 60), energy_width=0)
    assert result.axes == fine.axes
    assert_allclose(result.axis("energy").edges, energy.bins.edges, 0, 0)
    assert_allclose(result.data, fine.data, 0, 2e-3)
    dm2_31.value *= 10
    with pytest.raises(gna.Error, match="no longer resolves"):
        _ = result.data
