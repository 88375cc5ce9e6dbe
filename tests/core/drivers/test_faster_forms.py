"""The forms that fits and plans prefer give the numbers of the graph as it was wired."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import constants

import gna

# 1 / (4 hbar c) for eV², m and MeV.
PHASE_FACTOR = 1e-6 * constants.e / (4 * constants.hbar * constants.c)


def binned_spline(shift):
    points = np.linspace(0, 10, 100 * 12).reshape(100, 12)
    heights = gna.Parameter("heights", np.ones(11), axes="knot")
    x = gna.constant(points, ["bin", "node"]) + shift
    line = gna.interpolate(x, gna.constant(np.arange(11.0), "knot"), heights, over="knot")
    return points, heights, line.sum("node")


def design_matrix(points):
    segment = np.clip(points.astype(int), 0, 9)[..., None]
    share, knots = points[..., None] - segment, np.arange(11)
    return ((knots == segment) * (1 - share) + (knots == segment + 1) * share).sum(1)


def test_a_fit_of_knots_follows_points_that_leave_their_windows(device):
    shift = gna.Parameter("shift", 0.0, fixed=True)
    points, heights, prediction = binned_spline(shift)
    data = np.random.default_rng(1).normal(12, 1, 100)
    statistic = gna.chi2(prediction, data, variance=1.0)
    for shift.value in (0.0, 0.43, 0.0):
        design = design_matrix(points + shift.value)
        expected = np.linalg.lstsq(design, data, rcond=None)[0]
        assert_allclose(gna.fit(statistic, [heights]).values["heights"], expected, rtol=1e-8)


@pytest.mark.parametrize("problems", [0, 3, 40_000])
def test_a_plan_of_knots_follows_points_that_leave_their_windows(device, problems):
    shift = gna.Parameter("shift", 0.0, fixed=True)
    points, heights, prediction = binned_spline(shift)
    squares = (prediction**2).sum()
    plan = gna.plan([prediction, gna.gradient(squares, heights)], [heights])
    values = np.random.default_rng(1).uniform(1, 2, (problems, 11) if problems else 11)
    given = gna.constant(values, ["problem", "knot"]) if problems else values
    for shift.value in (0.0, 0.43, 3.0, 0.0):
        design = design_matrix(points + shift.value)
        found, slopes = plan({heights: given})
        assert_allclose(found, values @ design.T, rtol=1e-11, atol=1e-11)
        assert_allclose(slopes, 2 * values @ design.T @ design, rtol=1e-11, atol=1e-9)


def test_an_infinite_knot_reaches_only_the_points_beside_it(device):
    table = gna.variable(np.arange(11.0), "knot")
    index = np.arange(1200).reshape(100, 12) // 120 + np.arange(12) % 2
    taken = gna.take(table, "knot", gna.constant(1.0 * index, ["bin", "node"]))
    values = np.where(np.arange(11) == 4, np.inf, 1.0)
    assert_array_equal(gna.plan(taken, [table])({table: values}), values[index])
    assert_array_equal(gna.plan(taken < 2, [table])({table: values}), index != 4)


@pytest.mark.parametrize("sterile", [0.0, 0.1])
@pytest.mark.parametrize("baseline", [0.01, 1.0, 1500.0, 52500.0])
def test_a_planned_survival_and_its_slopes_are_as_accurate_as_the_formula(
    device, baseline, sterile
):
    """At 1 cm the slope along the amplitude is 10⁻¹⁰, which 1 - cos would give to six digits."""
    energy = np.linspace(2, 8, 7)
    amplitude, dm2_32 = gna.Parameter("amplitude", 0.09), gna.Parameter("dm2_32", 2.4e-3)
    fourth = {"sin2_2theta14": sterile, "dm2_41": 6e-3} if sterile else {}
    survival = gna.survival(
        gna.constant(energy, "energy"),
        baseline,
        sin2_2theta12=0.85,
        sin2_2theta13=amplitude,
        dm2_21=7.5e-5,
        dm2_32=dm2_32,
        **fourth,
    )
    free = [amplitude, dm2_32]
    values, slopes = gna.plan([survival, gna.jacobian(survival, free)], free)()

    def loss(amplitude, dm2_32):
        """4 sum of |U_ei|² |U_ej|² sin² over the pairs, which has no cancellation."""
        c12, c13, c14 = ((1 + np.sqrt(1 - s)) / 2 for s in (0.85, amplitude, sterile))
        shares = [c14 * c13 * c12, c14 * c13 * (1 - c12), c14 * (1 - c13), 1 - c14]
        masses = [0, 7.5e-5, 7.5e-5 + dm2_32, 6e-3]
        phase = PHASE_FACTOR * baseline / energy
        return sum(
            4 * shares[i] * shares[j] * np.sin((masses[i] - masses[j]) * phase) ** 2
            for i in range(4)
            for j in range(i)
        )

    # A complex step gives the derivative without a difference.
    steps = [loss(0.09 + 1e-30j, 2.4e-3), loss(0.09, 2.4e-3 + 1e-30j)]
    assert_allclose(values, 1 - loss(0.09, 2.4e-3), rtol=1e-13)
    assert_allclose(slopes, -np.transpose(steps).imag / 1e-30, rtol=1e-11)


@pytest.mark.parametrize("free", [["amplitude", "dm2_32"], ["amplitude", "dm2_32", "dm2_21"]])
def test_a_fit_of_the_survival_finds_the_values_behind_its_data(device, free):
    truth = {"amplitude": 0.09, "dm2_32": 2.4e-3, "dm2_21": 7.5e-5}
    p = {name: gna.Parameter(name, value) for name, value in truth.items()}
    survival = gna.survival(
        gna.constant(np.linspace(2, 8, 60), "energy"),
        gna.constant([1500.0, 9000.0], "baseline"),
        sin2_2theta12=0.85,
        sin2_2theta13=p["amplitude"],
        dm2_21=p["dm2_21"],
        dm2_32=p["dm2_32"],
    )
    data = gna.constant(survival.data, survival.axes)
    start = {name: 1.02 * truth[name] for name in free}
    result = gna.fit(gna.chi2(survival, data, variance=1e-8), [p[n] for n in free], start=start)
    assert result.statistic == pytest.approx(0, abs=1e-6)
    assert result.values == pytest.approx({name: truth[name] for name in free}, rel=1e-6)


@pytest.mark.parametrize("scale", [1.0, 3e7])
def test_a_batch_of_long_sums_of_sines_matches_numpy(device, scale):
    random = np.random.default_rng(2)
    phase, weight = scale * random.uniform(size=(20, 5, 337)), random.normal(size=(20, 5, 337))
    share, rates = random.uniform(size=(5, 3)), random.uniform(1, 2, 512)
    rate = gna.variable(rates, "batch")
    axes = ["bin", "source", "node"]
    waves = gna.constant(weight, axes) * gna.cos(rate * gna.constant(phase, axes))
    total = (waves.sum("node") * gna.constant(share, ["source", "period"])).sum("source")
    found = gna.plan(total.transpose("batch", "bin", "period"), [rate])()
    expected = np.einsum(
        "ksn,bksn,sp->bkp", weight, np.cos(np.multiply.outer(rates[::73], phase)), share
    )
    assert_allclose(found[::73], expected, atol=1e-11)
