"""Physics functions refuse a value outside their range, however and whenever it arrives."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gna

MIXING = {"sin2_2theta12": 0.85, "sin2_2theta13": 0.085, "dm2_21": 7.5e-5, "dm2_32": 2.5e-3}
STERILE = {"sin2_2theta14": 0.1, "dm2_41": 0.01}
BINS = gna.Axis("seen", edges=[1, 2, 5])

# A function of one argument, a valid value, one that is not, and the complaint.
CASES = {
    "survival": (lambda x: gna.survival(x, 1e3, **MIXING), 2, 0, "energy must be positive"),
    "sterile": (lambda x: gna.survival(x, 1e3, **MIXING, **STERILE), 2, -1, "energy must be"),
    "baseline": (lambda x: gna.survival(4, x, **MIXING), 2, -1, "baseline must be zero or"),
    "amplitude": (
        lambda x: gna.survival(4, 1e3, **MIXING | {"sin2_2theta13": x}),
        0.1,
        -0.1,
        "sin2_2theta13 must be from 0 to 1",
    ),
    "deposit": (lambda x: gna.inverse_beta_decay(x, 0.5)[2], 4, 70, "from 0 to 60 MeV"),
    "neutrino": (lambda x: gna.inverse_beta_decay_of_neutrino(x, 0)[1], 4, -4, "from 0 to 60 MeV"),
    "cosine": (lambda x: gna.inverse_beta_decay(4, x)[2], 0.5, 1.5, "cosine must be from -1 to 1"),
    "lifetime": (
        lambda x: gna.inverse_beta_decay(4, 0, neutron_lifetime=x)[2],
        880,
        -880,
        "neutron_lifetime must be positive",
    ),
    "spectra": (gna.huber_mueller, 4, -1, "energy must be zero or"),
    "resolution": (lambda x: gna.resolution_matrix(0, 0.1, 1, BINS, energy=x), 2, -1, "negative"),
    "nonlinearity": (lambda x: gna.nonlinearity(x, [1, 2], [1, 1], "k"), 2, -1, "energy must be"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_later_value_is_checked_however_it_is_read(device, case):
    function, good, bad, complaint = CASES[case]
    x = gna.variable([good, good], "i")
    result, computed = function(x), function(x * 1.0)
    expected, plan = result.data, gna.plan(result, [x])

    def set_and_read(output):
        x.value = [good, bad]
        return output.data

    for read in (
        lambda: plan({x: [good, bad]}),
        lambda: gna.substitute(result, {x: [good, bad]}).data,
        lambda: set_and_read(result),
        lambda: set_and_read(computed),
    ):
        with pytest.raises(gna.EvaluationError, match=f"{complaint}.* at i=1"):
            read()
    x.value = [good, good]
    assert_allclose(result.data, expected, 0)


READERS = {
    "map": lambda energy: gna.survival(energy, 1e3, **MIXING),
    "sum": lambda energy: gna.survival(energy * 2, 1e3, **MIXING).sum(),
    "larger loop": lambda energy: gna.survival(energy, gna.constant([1e3, 2e3], "j"), **MIXING),
}


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
@pytest.mark.parametrize("size", [70_000, 1_100_000])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-13), (np.float32, 1e-5)])
def test_a_large_argument_is_refused_and_then_mended(device, reader, size, dtype, tolerance):
    good = np.linspace(1, 9, size, dtype=dtype)
    energy = gna.variable(good, "i")
    with gna.precision(dtype):
        result = reader(energy)
    expected, plan = result.data, gna.plan(result, [energy])
    for value in (-1, np.nan, np.inf):
        bad = good.copy()
        bad[60_001] = value
        with pytest.raises(gna.EvaluationError, match=r"energy must be positive.* at i=60001"):
            plan({energy: bad})
        assert_allclose(plan({energy: good}), expected, tolerance)
    energy.value = bad
    with pytest.raises(gna.EvaluationError, match=r"energy must be positive.* at i=60001"):
        result.evaluate()
    energy.value = good
    assert_allclose(result.data, expected, 0)


def test_a_check_adds_no_step_and_no_traffic_to_a_plan(device):
    energy = gna.variable(np.linspace(1, 9, 125_000), "i")
    mixing = {name: gna.Parameter(name, value) for name, value in MIXING.items()}
    plan = gna.plan(gna.survival(energy, 1e3, **mixing), [energy, *mixing.values()])
    # One step on the parameters, and one that reads the energies and writes the result.
    assert re.search(r"\n2 steps .* 2(\.00)? MB moved", plan.explain())


def test_a_fixed_argument_costs_a_plan_nothing_and_is_checked_when_it_changes():
    energy, splitting = gna.variable([2.0, 4.0], "i"), gna.Parameter("splitting", 2.5e-3)
    plan = gna.plan(gna.survival(energy, 1e3, **MIXING | {"dm2_32": splitting}), [splitting])
    assert "Require" not in plan.explain()
    energy.value = [2, -4]
    with pytest.raises(gna.EvaluationError, match="energy must be positive"):
        plan()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_a_column_is_checked_row_by_row(device, dtype):
    def probabilities(energies):
        column = gna.table(gna.Table({"energy": np.array(energies, dtype)}))["energy"]
        return gna.survival(column * 1, 1e3, **MIXING).data

    fixed = gna.survival(gna.constant([2.0, 4.0], "i"), 1e3, **MIXING)
    assert_allclose(probabilities([2, 4]), fixed.data, 1e-6)
    with pytest.raises(gna.EvaluationError, match="energy must be positive"):
        probabilities([2, -4])


@pytest.mark.parametrize("decay", [gna.inverse_beta_decay, gna.inverse_beta_decay_of_neutrino])
def test_the_cross_section_is_never_negative_within_its_range(decay):
    energy = gna.constant(np.linspace(0, 60, 6001), "energy")
    assert decay(energy, gna.constant(np.linspace(-1, 1, 21), "cosine"))[-1].data.min() == 0
