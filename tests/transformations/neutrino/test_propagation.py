"""Layers, the Earth and new physics, against matrix exponentials and others' tables."""

import pickle

import numpy as np
import pytest
from neutrino_references import (
    FOURTH,
    HBAR_C,
    NSI,
    POTENTIAL,
    SHELLS,
    STANDARD,
    crossings,
    data_folder,
    exact,
    mixing,
)
from numpy.testing import assert_allclose

import gna

ENERGIES = np.array([300.0, 2500.0, 6000.0, 4e4])
COSINES = [-1.0, -0.9, -0.4, 0.0, 0.6]
LAYERS = [(300e3, 2.6, 0.5), (2000e3, 11.0, 0.46), (50e3, 0.0, 0.5), (700e3, 4.0, 0.49)]
PHYSICS = {
    "standard": {},
    "inverted antineutrinos": {"dm2_31": -2.4e-3, "lepton_number": -1},
    "nsi": {"nsi": NSI, "lepton_number": -1},
    "decay": {"decay": 1e-4, "lepton_number": -1},
    "sterile": FOURTH,
    "everything": FOURTH | {"nsi": NSI, "decay": 2e-4},
}
every_physics = pytest.mark.parametrize("physics", PHYSICS)


def probability(energy, baseline, *channel, **p):
    function = gna.sterile_oscillation if "dm2_41" in p else gna.oscillation
    return function(energy, baseline, *channel, **p)


def energies(dtype="float64"):
    return gna.constant(ENERGIES, "energy", dtype=dtype)


@every_physics
@pytest.mark.parametrize("repeats", [1, 2])
def test_a_list_of_layers_is_crossed_in_order(device, physics, repeats):
    p = STANDARD | PHYSICS[physics]
    result = probability(energies(), LAYERS * repeats, **p)
    assert result.axes == ("energy", "initial", "final")
    assert_allclose(result.data, exact(ENERGIES, LAYERS * repeats, p), 0, 1e-11)


@every_physics
def test_uniform_matter_is_one_layer(device, physics):
    p = STANDARD | PHYSICS[physics]
    result = probability(energies(), 1300e3, "mu", "e", **p, density=2.8, electron_fraction=0.48)
    assert_allclose(result.data, exact(ENERGIES, [(1300e3, 2.8, 0.48)], p)[:, 1, 0], 0, 1e-11)


@pytest.mark.parametrize("physics", ["standard", "nsi", "sterile"])
@pytest.mark.parametrize("shells", ["four", "PREM"])
def test_a_path_crosses_the_shells_of_the_earth(device, physics, shells):
    p = STANDARD | PHYSICS[physics]
    earth = gna.Earth(**SHELLS) if shells == "four" else gna.Earth()
    result = probability(energies(), earth.path(gna.constant(COSINES, "zenith"), 20e3), **p)
    assert result.axes == ("energy", "zenith", "initial", "final")
    matter = earth.radii, earth.densities.data, earth.electron_fractions.data
    expected = [exact(ENERGIES, crossings(c, 20e3, *matter), p) for c in COSINES]
    assert_allclose(result.data, np.stack(expected, axis=1), 0, 1e-10)


@pytest.mark.parametrize("earth", [gna.Earth(**SHELLS), gna.Earth()], ids=["four", "PREM"])
def test_each_event_has_its_own_direction_flavours_and_sign(device, earth):
    random, count = np.random.default_rng(1), 5000
    low_high = {"energy": (1e3, 2e4), "cosine": (-1, 1), "height": (0, 3e4)}
    own = {name: random.uniform(*ends, count) for name, ends in low_high.items()}
    own |= {name: random.integers(3, size=count) for name in ("initial", "final")}
    own["sign"] = random.choice([1, -1], count)
    x = {name: gna.constant(values, "event") for name, values in own.items()}
    path = earth.path(x["cosine"], x["height"])
    result = gna.oscillation(
        x["energy"], path, x["initial"], x["final"], **STANDARD, lepton_number=x["sign"]
    )
    matter = earth.radii, earth.densities.data, earth.electron_fractions.data
    for k in range(12):
        layers = crossings(own["cosine"][k], own["height"][k], *matter)
        nine = exact(own["energy"][k], layers, STANDARD | {"lepton_number": own["sign"][k]})
        assert result.data[k] == pytest.approx(nine[own["initial"][k], own["final"][k]], abs=1e-11)


@pytest.mark.parametrize(
    "name",
    ["earth", *(f"{a}_{b}" for a in ("sterile", "nsi", "decay") for b in ("uniform", "earth"))],
)
def test_the_reference_tables_are_reproduced(device, name):
    table = np.genfromtxt(data_folder("probabilities") / f"{name}.csv", delimiter=",", names=True)
    x = {column: gna.constant(table[column], "row") for column in table.dtype.names}
    names = {"delta": "delta_cp", "delta14": "delta_14", "delta24": "delta_24", "alpha3": "decay"}
    known = {*STANDARD, *FOURTH, "decay", "lepton_number", "density", "electron_fraction"}
    p = {names.get(key, key): x[key] for key in x if names.get(key, key) in known}
    if "nsi" in name:
        emu, etau, mutau = (
            x[f"abs_eps_{k}"] * gna.exp(1j * x[f"phi_{k}"]) for k in ("emu", "etau", "mutau")
        )
        p["nsi"] = [
            [x["eps_ee"], emu, etau],
            [emu.conj(), x["eps_mumu"], mutau],
            [etau.conj(), mutau.conj(), x["eps_tautau"]],
        ]
    baseline = (
        gna.Earth(**SHELLS).path(x["cos_zenith"]) if "earth" in name else 1e3 * x["baseline_km"]
    )
    result = probability(1e3 * x["energy_gev"], baseline, **p).data
    expected = np.stack([table[key] for key in x if key.startswith("p_")], axis=1)
    assert_allclose(result.reshape(expected.shape), expected, 0, 1e-6)


def test_prem_has_the_mass_and_moment_of_inertia_of_the_earth():
    earth = gna.Earth()
    radii, density = np.r_[0, earth.radii], 1e3 * earth.densities.data
    mass = 4 * np.pi / 3 * np.diff(radii**3) @ density
    inertia = 8 * np.pi / 15 * np.diff(radii**5) @ density
    assert mass == pytest.approx(5.973e24, rel=2e-4)
    assert inertia / (mass * radii[-1] ** 2) == pytest.approx(0.3308, abs=2e-4)


def test_prem_follows_its_published_table():
    table = np.loadtxt(data_folder("earth_and_flux") / "PREM_1s.csv", delimiter=",")[::-1]
    earth = gna.Earth()
    middles = (np.r_[0, earth.radii[:-1]] + earth.radii) / 2e3
    assert_allclose(earth.densities.data, np.interp(middles, table[:, 0], table[:, 2]), 1e-3)


@pytest.mark.parametrize(
    ("physics", "repeats"), [("standard", 1), ("standard", 2), ("nsi", 1), ("everything", 1)]
)
@pytest.mark.parametrize("splittings", [{}, {"dm2_21": 0.0}], ids=["apart", "degenerate"])
def test_derivatives_are_those_of_the_exponential(device, physics, repeats, splittings):
    p = STANDARD | PHYSICS[physics] | splittings
    steps = {"sin2_theta13": 1e-6, "delta_cp": 1e-5, "dm2_21": 1e-9, "density": 1e-5}
    start = p | {"density": 11.0}

    def layers(density):
        return [LAYERS[0], (2000e3, density, 0.46), *LAYERS[2:]] * repeats

    def difference(name):
        moved = (start | {name: start[name] + sign * steps[name]} for sign in (1, -1))
        above, below = (exact(ENERGIES, layers(x["density"]), x)[:, 1, 0] for x in moved)
        return (above - below) / 2

    varied = {name: gna.Parameter(name, start[name]) for name in steps}
    own = {name: varied.get(name, value) for name, value in p.items()}
    result = probability(energies(), layers(varied["density"]), "mu", "e", **own)
    expected = np.stack([difference(name) for name in steps], axis=1)
    scales = np.array([*steps.values()])
    assert_allclose(gna.jacobian(result, [*varied.values()]).data * scales, expected, 1e-5, 1e-13)
    slopes = gna.gradient(result.sum(), [*varied.values()]).data
    assert_allclose(slopes * scales, expected.sum(axis=0), 1e-5, 1e-13)


def test_a_fit_finds_the_density_of_the_core(device):
    core = gna.Parameter("core", 10.0)
    dm2_31 = gna.Parameter("dm2_31", 2.45e-3)
    earth = gna.Earth(SHELLS["radii"], [13.0, core, 5.0, 3.3], SHELLS["electron_fractions"])
    path = earth.path(gna.constant(np.linspace(-1, -0.7, 10), "zenith"))
    energy = gna.constant(np.linspace(3e3, 9e3, 20), "energy")
    rate = gna.oscillation(energy, path, "mu", "e", **STANDARD | {"dm2_31": dm2_31})
    seen = gna.snapshot(gna.substitute(rate, {core: 11.3, dm2_31: 2.47e-3}))
    result = gna.fit(gna.chi2(rate, seen, 1e-4), [core, dm2_31])
    assert result.values["core"] == pytest.approx(11.3, abs=1e-3)


@pytest.mark.parametrize("physics", ["standard", "sterile"])
@pytest.mark.parametrize("earth", [gna.Earth(**SHELLS), gna.Earth()], ids=["four", "PREM"])
def test_float32_energies_give_a_float32_result(device, physics, earth):
    p = STANDARD | PHYSICS[physics] | ({"dm2_41": 0.005} if physics == "sterile" else {})
    path = earth.path(gna.constant(COSINES, "zenith", dtype="float32"))
    narrow, wide = (probability(energies(x), path, "mu", "mu", **p) for x in ("float32", "float64"))
    assert narrow.dtype == np.float32
    assert_allclose(narrow.data, wide.data, 0, 2e-4)  # Phases reach 500 radians.


def test_a_hamiltonian_of_ones_own_goes_through_the_earth(device):
    u = mixing(STANDARD)
    masses = u @ np.diag([0, STANDARD["dm2_21"], STANDARD["dm2_31"]]) @ u.conj().T
    vacuum = gna.constant(masses, ["flavour", "flavour'"])
    electron = gna.constant(np.diag([1.0, 0, 0]), ["flavour", "flavour'"])

    def standard(energy, density, electron_fraction):
        return vacuum / (2e6 * energy) + POTENTIAL * density * electron_fraction * electron

    result = gna.propagate(standard, energies(), gna.Earth(**SHELLS).path(-0.95))
    assert result.axes == ("energy", "initial", "final")
    assert result.axis("final").labels == ("e", "mu", "tau")
    layers = crossings(-0.95, 15e3, **SHELLS)
    assert_allclose(result.data, exact(ENERGIES, layers, STANDARD), 0, 1e-10)


def test_a_hamiltonian_may_be_rows_that_hold_parameters(device):
    coupling = gna.Parameter("coupling", 2e-13)
    result = gna.propagate([[0, 1j * coupling], [-1j * coupling, 0]], 1.0, 1e6, "e", "mu")
    phase = 2e-13 * 1e6 / HBAR_C
    assert result.value == pytest.approx(np.sin(phase) ** 2, abs=1e-12)
    assert gna.gradient(result, coupling).data == pytest.approx(np.sin(2 * phase) * phase / 2e-13)


def test_a_decaying_state_fades_in_vacuum(device):
    unmixed = STANDARD | dict.fromkeys(("sin2_theta13", "sin2_theta23"), 0.0)
    left = gna.oscillation(1000.0, 800e3, "tau", "tau", **unmixed, decay=1e-4).value
    assert left == pytest.approx(np.exp(-1e-4 * 800e3 / (1e9 * HBAR_C)), rel=1e-12)


def test_an_earth_and_what_is_wired_from_it_can_be_pickled():
    earth = gna.Earth(**SHELLS)
    result = gna.oscillation(energies(), earth.path(-0.9), **STANDARD, nsi=NSI)
    again, path, copy = pickle.loads(pickle.dumps((earth, earth.path(-0.9), result)))
    assert_allclose(copy.data, result.data, 0, 0)
    for each in (path, again.path(-0.9)):
        assert_allclose(gna.oscillation(energies(), each, **STANDARD, nsi=NSI).data, result.data)


def through(baseline, **more):
    return gna.oscillation(1e3, baseline, **STANDARD, **more)


@pytest.mark.parametrize(
    ("wire", "message"),
    [
        (lambda: gna.Earth([1220, 6371], [13, 4]), "radii are in m"),
        (lambda: gna.Earth([6371e3, 1220e3], [4, 13]), "rise from the centre"),
        (lambda: gna.Earth([gna.Parameter("r", 6e6)], [4]), "plain numbers"),
        (lambda: gna.Earth([7e6]), "Give the densities"),
        (lambda: gna.Earth([1e6, 6e6], [13, 4, 3]), "must be 2, one for each shell, but are 3"),
        (lambda: gna.Earth([1e6, 6e6], [13, -4]), "densities must be zero or positive"),
        (lambda: gna.Earth().path(1.2), "cos_zenith must be from -1 to 1"),
        (lambda: gna.Earth().path(0.2, height=-1), "height must be zero or positive"),
        (lambda: through(gna.Earth()), r"earth.path\(cos_zenith\)"),
        (lambda: through(LAYERS, density=3), "bring their own density"),
        (lambda: through([(1e3, 2.0), (1e3,)]), "layer 1 is"),
        (lambda: through([(-1e3, 2.0)]), "lengths must be zero or positive"),
        (lambda: through(1e6, nsi=NSI), "act in matter"),
        (lambda: through(1e6, density=3, nsi=np.triu(NSI)), "must be Hermitian"),
        (lambda: through(1e6, density=3, nsi=np.eye(2)), "3 x 3"),
        (lambda: through(1e6, density=3, nsi=0.1), "square matrix"),
        (lambda: through(1e6, decay=-1e-4), "decay must be zero or positive"),
        (lambda: gna.propagate([[0, 1], [1, 0]], 1.0, 1e6).data, "check the units"),
        (lambda: gna.propagate([[0, np.nan], [0, 0]], 1.0, 1e6).data, "must be finite"),
        (lambda: gna.propagate([[0, 1], [1]], 1.0, 1e6), "square matrix"),
    ],
)
def test_a_wrong_argument_is_named(wire, message):
    with pytest.raises(gna.Error, match=message):
        wire()
