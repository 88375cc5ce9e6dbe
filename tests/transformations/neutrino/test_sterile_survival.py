import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import constants

import gna

ENERGY, BASELINE = np.linspace(1.8, 10, 40), np.array([0, 360, 1600, 53_000])
ANGLES = {"12": 0.59, "13": 0.15, "14": 0.3}
AMPLITUDES = {f"sin2_2theta{k}": np.sin(2 * angle) ** 2 for k, angle in ANGLES.items()}


def survival(**values):
    energy, baseline = gna.constant(ENERGY, "e"), gna.constant(BASELINE, "l")
    return gna.survival(energy, baseline, **{"dm2_21": 7.5e-5, **AMPLITUDES, **values})


def by_diagonalising(dm2_32, dm2_41):
    """With the angles that electron neutrinos do not see set to anything."""
    mixing = np.eye(4)
    for pair, angle in {"34": 0.2, "24": 0.4, "14": 0.3, "23": 0.8, "13": 0.15, "12": 0.59}.items():
        rotation, plane = np.eye(4), [int(k) - 1 for k in pair]
        rotation[np.ix_(plane, plane)] = [
            [np.cos(angle), np.sin(angle)],
            [-np.sin(angle), np.cos(angle)],
        ]
        mixing = mixing @ rotation
    masses, states = np.linalg.eigh(mixing * [0, 7.5e-5, 7.5e-5 + dm2_32, dm2_41] @ mixing.T)
    hbar_c = constants.hbar * constants.c / constants.e  # eV m
    phases = (BASELINE / (2e6 * ENERGY[:, None] * hbar_c))[..., None] * masses
    return abs(np.exp(1j * phases) @ states[0] ** 2) ** 2


@pytest.mark.parametrize("dm2_32", [2.45e-3, -2.55e-3])
@pytest.mark.parametrize("dm2_41", [1e-4, 2.5e-3, 0.3, -0.02])
def test_it_is_the_evolution_under_the_hamiltonian(device, dm2_32, dm2_41):
    expected = by_diagonalising(dm2_32, dm2_41)
    assert_allclose(survival(dm2_32=dm2_32, dm2_41=dm2_41).data, expected, atol=1e-10)
    general = gna.sterile_oscillation(
        gna.constant(ENERGY, "e"),
        gna.constant(BASELINE, "l"),
        "e",
        "e",
        **{f"sin2_theta{k}": np.sin(angle) ** 2 for k, angle in ANGLES.items()},
        dm2_21=7.5e-5,
        dm2_32=dm2_32,
        dm2_41=dm2_41,
    )
    assert_allclose(general.data, expected, atol=1e-10)


@pytest.mark.parametrize("dm2_32", [2.45e-3, -2.55e-3])
def test_the_formula_that_fits_use_is_the_same(device, dm2_32):
    truth = {"dm2_32": dm2_32, "dm2_41": 4e-3} | {k: AMPLITUDES[k] for k in list(AMPLITUDES)[1:]}
    free = {name: gna.Parameter(name, 1.002 * value) for name, value in truth.items()}
    data = gna.constant(by_diagonalising(dm2_32, 4e-3), ["e", "l"])
    result = gna.fit(gna.chi2(survival(**free), data, variance=1e-10), free)
    assert result.statistic < 1e-6
    assert_allclose([result.values[name] for name in truth], list(truth.values()), rtol=1e-6)


def test_a_sterile_neutrino_needs_both_of_its_parameters():
    with pytest.raises(gna.Error, match="both sin2_2theta14 and dm2_41"):
        survival(dm2_32=2.5e-3)


def test_a_fit_can_end_at_maximal_mixing_and_can_leave_it(device):
    amplitude = gna.Parameter("sin2_2theta14", 1.0, bounds=(0, 1))
    prediction = survival(dm2_32=2.5e-3, dm2_41=4e-3, sin2_2theta14=amplitude)
    for truth in (1.0, 0.98):
        data = gna.constant(
            survival(dm2_32=2.5e-3, dm2_41=4e-3, sin2_2theta14=truth).data, ["e", "l"]
        )
        result = gna.fit(gna.chi2(prediction, data, variance=1e-4), [amplitude])
        assert result.converged
        assert_allclose(result.values["sin2_2theta14"], truth, atol=1e-5)
