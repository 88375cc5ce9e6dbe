"""Oscillation probabilities, against the matrix exponential of the Hamiltonian."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import constants, linalg

import gna

ANGLES = {"sin2_theta12": 0.307, "sin2_theta13": 0.0218, "sin2_theta23": 0.55, "delta_cp": -2.0}
SPLITTINGS = {"dm2_21": 7.53e-5, "dm2_31": 2.5283e-3}
NOMINAL = ANGLES | SPLITTINGS
BEAM = {"energy": 2500.0, "baseline": 1300e3, **NOMINAL, "lepton_number": 1, "density": 2.85}
STERILE = {
    "sin2_theta14": 0.04,
    "sin2_theta24": 0.1,
    "sin2_theta34": 0.2,
    "delta_14": 0.7,
    "delta_24": -1.1,
    "dm2_41": 1.3,
}

HBAR_C = constants.hbar * constants.c / constants.e  # eV m
# sqrt(2) G_F n_e in eV, for 1 g/cm^3 with half an electron to a nucleon.
POTENTIAL = np.sqrt(2) * 1.1663787e-23 * HBAR_C**3 * constants.N_A * 1e6 / 2


def rotation(size, i, j, sin2, delta=0.0):
    matrix = np.eye(size, dtype=complex)
    matrix[i, i] = matrix[j, j] = np.sqrt(1 - sin2)
    matrix[i, j] = np.sqrt(sin2) * np.exp(-1j * delta)
    matrix[j, i] = -matrix[i, j].conjugate()
    return matrix


def mixing(p, size=3):
    solar = rotation(size, 0, 1, p["sin2_theta12"])
    reactor = rotation(size, 0, 2, p["sin2_theta13"], p["delta_cp"])
    return rotation(size, 1, 2, p["sin2_theta23"]) @ reactor @ solar


def exponent(p):
    """H L, in radians."""
    u = mixing(p) if p["lepton_number"] > 0 else mixing(p).conj()
    h = u @ np.diag([0, p["dm2_21"], p["dm2_31"]]) @ u.conj().T / (2e6 * p["energy"])
    h[0, 0] += p["lepton_number"] * POTENTIAL * (p["density"] or 0)
    return h * p["baseline"] / HBAR_C


def exact(p):
    """By initial and final flavour."""
    return abs(linalg.expm(-1j * exponent(p)).T) ** 2


def by_squaring(exponents):
    """The same for many points at once, for which SciPy is too slow."""
    x = -1j * exponents.astype(np.clongdouble) / 2**40
    change = x + x @ x / 2  # exp(x) - 1
    for _ in range(40):
        change = 2 * change + change @ change
    return abs(np.eye(3) + change).swapaxes(1, 2) ** 2


def exact_sterile(p):
    u = rotation(4, 0, 3, p["sin2_theta14"], p["delta_14"]) @ mixing(p, 4)
    u = rotation(4, 1, 3, p["sin2_theta24"], p["delta_24"]) @ u
    u = rotation(4, 2, 3, p["sin2_theta34"]) @ u
    u = u if p["lepton_number"] > 0 else u.conj()
    masses = np.array([0, p["dm2_21"], p["dm2_31"], p["dm2_41"]])
    phases = np.multiply.outer(p["baseline"] / (2e6 * p["energy"] * HBAR_C), masses)
    return abs(np.einsum("bi,...i,ai->...ab", u, np.exp(-1j * phases), u.conj())) ** 2


def columns(points):
    return {name: gna.constant([p[name] for p in points], "point") for name in points[0]}


def random_points(count):
    random = np.random.default_rng(5)

    def spread(low, high):
        return 10 ** random.uniform(low, high)

    points = []
    for _ in range(count):
        p = {name: random.choice([random.uniform(), spread(-8, 0)]) for name in ANGLES}
        p["delta_cp"] = random.uniform(-4, 4)
        p["dm2_21"] = spread(-9, -2) * random.choice([1, -1])
        p["dm2_31"] = spread(-5, -2) * random.choice([1, -1])
        p["energy"] = spread(0, 6)
        p["baseline"] = min(p["energy"] * spread(0, 5), 1.3e7)
        p |= {"density": random.uniform(0, 15), "lepton_number": random.choice([1, -1])}
        points.append(BEAM | p)
    return points


def resonant(dm2):
    """The density at which matter adds this to H_ee, in the beam."""
    return dm2 / (2e6 * BEAM["energy"] * POTENTIAL)


NO_MIXING = {"sin2_theta12": 0.0, "sin2_theta13": 0.0}
AWKWARD = {
    "no matter": {"density": 0.0},
    "no baseline": {"baseline": 0.0},
    "no theta13": {"sin2_theta13": 0.0},
    "no theta12": {"sin2_theta12": 0.0},
    "right angles": {"sin2_theta12": 1.0, "sin2_theta13": 1.0, "sin2_theta23": 1.0},
    "resonance": {"density": resonant(2.5283e-3 * (1 - 2 * 0.0218))},
    "crossing": NO_MIXING | {"density": resonant(2.5283e-3)},
    "near crossing": {"sin2_theta13": 1e-12, "dm2_21": 0.0, "density": resonant(2.5283e-3)},
    "1 and 2 alike": {"dm2_21": 0.0, "density": 0.0},
    "1 and 2 close": {"dm2_21": 1e-11, "density": 0.0},
    "2 and 3 alike": {"dm2_21": 2.5283e-3, "density": 0.0},
    "evenly spaced": {"dm2_21": 2.5283e-3 / 2, "density": 0.0},
    "all alike": {"dm2_21": 0.0, "dm2_31": 0.0, "density": 0.0},
    "all alike in matter": NO_MIXING | {"dm2_21": 1e-3, "dm2_31": 1e-3, "density": resonant(1e-3)},
    "matter alone": {"dm2_21": 0.0, "dm2_31": 0.0},
    "reactor": {"energy": 2.0, "baseline": 215e3, "lepton_number": -1},
}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"density": None}, [0.91328255, 0.05970864, 0.03593053, 0.00917623]),
        ({}, [0.87202718, 0.08476711, 0.05646764, 0.00731372]),
        ({"lepton_number": -1}, [0.94967389, 0.01888959, 0.03652674, 0.01064369]),
        ({"dm2_31": -2.5283e-3}, [0.95072477, 0.03510932, 0.01769809, 0.02416303]),
        (
            {"energy": 4, "baseline": 52.5e3, "lepton_number": -1, "density": None},
            [0.21416436, 0.30099532, 0.27922317, 0.63016373],
        ),
        (
            {"energy": 4, "baseline": 52.5e3, "lepton_number": -1, "density": 2.45},
            [0.21682287, 0.29862377, 0.27830551, 0.63313249],
        ),
    ],
)
def test_probabilities_match_tabulated_values(changes, expected):
    channels = [("e", "e"), ("mu", "e"), ("e", "mu"), ("mu", "mu")]
    each = [gna.oscillation(initial=a, final=b, **BEAM | changes).value for a, b in channels]
    assert_allclose(each, expected, 0, 2e-8)
    nine = gna.oscillation(**BEAM | changes)
    assert nine.axes == ("initial", "final")
    assert_allclose(nine.data[:2, :2].T.ravel(), expected, 0, 2e-8)
    assert_allclose([nine.data.sum(0), nine.data.sum(1)], 1, 0, 1e-12)


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("matter", [False, True])
def test_all_nine_are_exact_to_the_rounding_of_the_phase(device, precision, matter):
    points = random_points(1000) + [BEAM | changes for changes in AWKWARD.values()]
    given = columns(points)
    if not matter:
        del given["density"]
        points = [p | {"density": None} for p in points]
    with gna.precision(precision):
        found = gna.oscillation(**given).data
    exponents = np.array([exponent(p) for p in points])
    expected = by_squaring(exponents)
    expected[-40:] = [exact(p) for p in points[-40:]]
    phase = np.linalg.norm(exponents, 2, axis=(1, 2))
    error = abs(found - expected).max(axis=(1, 2)) / (1 + phase)
    assert error.max() < 10 * np.finfo(precision).eps


def test_a_small_probability_keeps_its_relative_accuracy():
    near = BEAM | {"baseline": 1.0}
    assert_allclose(gna.oscillation(**near).data, exact(near), 1e-8)


@pytest.mark.parametrize("matter", [False, True])
def test_flavours_may_differ_from_event_to_event(device, matter):
    points = [p | {"density": p["density"] * matter} for p in random_points(27)]
    given = columns(points) | ({} if matter else {"density": None})
    initial, final = np.arange(27) % 3, np.arange(27) // 3 % 3
    found = gna.oscillation(initial=initial, final=final, **given)
    expected = [exact(p)[a, b] for p, a, b in zip(points, initial, final, strict=True)]
    assert_allclose(found.data, expected, 0, 1e-11)


def test_a_flavour_that_is_left_out_becomes_an_axis():
    found = gna.oscillation(initial="mu", **BEAM)
    assert found.axis("final").labels == ("e", "mu", "tau")
    assert_allclose(found.data, exact(BEAM)[1])


def test_float32_energies_give_float32_without_a_scope():
    narrow = BEAM | {"energy": gna.constant(np.float32([2500]), "energy")}
    assert gna.oscillation(initial="mu", **narrow).dtype == np.float32


def test_either_large_splitting_may_be_given():
    other = BEAM | {"dm2_31": None, "dm2_32": gna.Parameter("dm2_32", 2.5283e-3 - 7.53e-5)}
    assert_allclose(gna.oscillation(**other).data, exact(BEAM))


def test_derivatives_are_exact_at_awkward_points():
    points = [BEAM | changes for changes in AWKWARD.values()]
    given = columns(points)
    steps = {"dm2_21": 1e-10, "dm2_31": 1e-10, "density": 1e-5, "delta_cp": 1e-5, "baseline": 0.1}
    shifts = {name: gna.variable(0.0) for name in steps}
    moved = given | {name: given[name] + step * shifts[name] for name, step in steps.items()}
    found = gna.jacobian(gna.oscillation(**moved), list(shifts.values())).data
    for k, (name, step) in enumerate(steps.items()):
        above, below = ([exact(p | {name: p[name] + h}) for p in points] for h in (step, -step))
        assert_allclose(found[..., k], np.subtract(above, below) / 2, 1e-6, 1e-13, err_msg=name)


@pytest.mark.parametrize("case", ["no matter", "crossing", "1 and 2 alike", "evenly spaced"])
def test_second_derivatives_are_exact_where_eigenvalues_meet(case):
    p, step, shift = BEAM | AWKWARD[case], 1e-7, gna.variable(0.0)
    moved = p | {"dm2_21": p["dm2_21"] + step * shift}
    slope = gna.jacobian(gna.oscillation(initial="mu", final="mu", **moved), shift).sum()
    values = [exact(p | {"dm2_21": p["dm2_21"] + h})[1, 1] for h in (-step, 0, step)]
    assert_allclose(gna.jacobian(slope, shift).data, np.diff(values, 2), 1e-4, 1e-14)


@pytest.mark.parametrize("density", [None, 2.85])
def test_survival_has_a_slope_at_zero_theta13(density):
    p = BEAM | {"sin2_theta13": 0.0, "density": density}
    angle = gna.variable(0.0)
    found = gna.oscillation(initial="e", final="e", **p | {"sin2_theta13": angle})
    expected = (exact(p | {"sin2_theta13": 1e-8}) - exact(p))[0, 0] / 1e-8
    assert_allclose(gna.jacobian(found, angle).data, expected, 1e-6)


def test_the_mixing_matrix_is_the_product_of_its_rotations(device):
    real, imaginary = gna.pmns(**ANGLES, alpha_21=gna.variable(0.6), alpha_31=-1.0)
    assert real.axes == imaginary.axes == ("flavour", "mass")
    expected = mixing(ANGLES) @ np.diag(np.exp([0, 0.3j, -0.5j]))
    assert_allclose(real.data + 1j * imaginary.data, expected, 0, 1e-15)


def test_components_and_weights_give_the_probability_and_an_angle_costs_no_sine(device):
    energies, angle = [900.0, 2500.0], gna.Parameter("angle", 0.55)
    signs = gna.constant([1, -1], "sign")
    components = gna.oscillation_components(gna.constant(energies, "e"), 1300e3, **SPLITTINGS)
    weights = gna.oscillation_weights(**ANGLES | {"sin2_theta23": angle}, lepton_number=signs)
    found = gna.contract(components, weights, over="component")
    assert found.axes == ("e", "sign", "initial", "final")
    for angle.value in (0.55, 0.4):
        p = BEAM | {"density": None, "sin2_theta23": angle.value}
        expected = [
            [exact(p | {"energy": e, "lepton_number": s}) for s in (1, -1)] for e in energies
        ]
        assert_allclose(found.data, expected, 0, 1e-14)
    assert (components.node.calls, weights.node.calls) == (1, 2)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sterile_neutrino_matches_the_sum_of_amplitudes(device, sign):
    p = {"energy": 2500.0, "baseline": 1300e3, **NOMINAL, **STERILE, "lepton_number": sign}
    found = gna.sterile_oscillation(**p)
    assert found.axis("final").labels == ("e", "mu", "tau", "sterile")
    assert_allclose(found.data, exact_sterile(p), 0, 1e-12)


@pytest.mark.parametrize("dm2_41", [0.0, 1e-3, 0.05, 1.3, 10.0])
def test_a_sterile_phase_is_averaged_over_the_bin(dm2_41):
    p = {"baseline": 1300e3, **NOMINAL, **STERILE, "dm2_41": dm2_41, "lepton_number": 1}
    nodes, weights = np.polynomial.legendre.leggauss(400)
    energies = 1 / np.interp(nodes, [-1, 1], [1 / 2550, 1 / 2450])
    expected = np.tensordot(weights / 2, exact_sterile(p | {"energy": energies}), 1)
    found = gna.sterile_oscillation(2500.0, **p, energy_width=100.0)
    assert_allclose(found.data, expected, 0, 1e-11)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"energy": 0.0}, "energy must be positive"),
        ({"energy": gna.constant([1.0, -1.0], "bin")}, "energy must be positive.* at bin=1"),
        ({"baseline": -1.0}, "baseline must be zero or positive"),
        ({"density": -2.0}, "density must be zero or positive"),
        ({"sin2_theta13": 8.5}, "sin2_theta13 must be from 0 to 1, but is 8.5"),
        ({"sin2_theta23": gna.Parameter("x", -0.1)}, "sin2_theta23 must be from 0 to 1"),
        ({"delta_cp": np.nan}, "delta_cp must be finite"),
        ({"lepton_number": 0}, "lepton_number must be 1 or -1"),
        ({"lepton_number": True}, "-1 for antineutrinos"),
        ({"initial": "muon"}, 'no flavour "muon"'),
        ({"final": gna.constant([0, 14], "event")}, "final flavour .* 0 to 2.* at event=1"),
        ({"dm2_32": 2.4e-3}, "one of dm2_31 and dm2_32"),
        ({"dm2_31": None}, "one of dm2_31 and dm2_32"),
        ({"delta_cp": None}, "Give sin2_theta23 and delta_cp"),
        ({"energy": gna.constant([1.0, 2.0, 3.0], "final")}, 'makes the axis "final"'),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(gna.Error, match=message):
        _ = gna.oscillation(**BEAM | changes).data


def test_a_bin_to_average_over_must_not_reach_zero():
    with pytest.raises(gna.Error, match="bin reaches zero"):
        _ = gna.sterile_oscillation(1.0, 10.0, **NOMINAL, **STERILE, energy_width=2.0).data


@pytest.mark.parametrize("wrong", [0, -1, np.nan])
def test_survival_refuses_an_impossible_energy_among_many(wrong):
    mixing = {"sin2_2theta12": 0.85, "sin2_2theta13": 0.08, "dm2_21": 7.5e-5, "dm2_32": 2.5e-3}
    with pytest.raises(
        gna.WiringError, match=f"energy must be positive and finite, but has {wrong}"
    ):
        gna.survival(gna.constant([2, wrong, 4], "energy"), 1000, **mixing)


def test_one_large_splitting_cannot_stand_in_for_the_other():
    fixed = {"sin2_2theta12": 0.85, "sin2_2theta13": 0.085, "dm2_21": 7.5e-5}
    by_31, by_32, mistaken = (
        gna.survival(4.0, 1000.0, **fixed, **large).value
        for large in ({"dm2_31": 2.575e-3}, {"dm2_32": 2.5e-3}, {"dm2_32": 2.575e-3})
    )
    assert by_31 == pytest.approx(by_32, abs=1e-14) and abs(mistaken - by_32) > 1e-3
    with pytest.raises(gna.WiringError, match='"far.dm2_31" is given as dm2_32'):
        gna.survival(4.0, 1000.0, **fixed, dm2_32=gna.Parameter("far.dm2_31", 2.575e-3))
    with pytest.raises(gna.WiringError, match='"dm2_32" is given as dm2_31'):
        gna.oscillation(**BEAM | {"dm2_31": gna.Parameter("dm2_32", 2.5e-3)})
    with pytest.raises(gna.WiringError, match="number differs, so it is not the same"):
        gna.Parameters([gna.Parameter("dm2_32", 2.5e-3)])["dm2_31"]
