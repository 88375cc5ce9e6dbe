"""The forms that a fit prefers give the numbers of the graph as it was wired."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gna


def binned_spline(shift):
    points = np.linspace(0, 10, 100 * 12).reshape(100, 12)
    heights = gna.Parameter("heights", np.ones(11), axes="knot")
    x = gna.constant(points, ["bin", "node"]) + shift
    line = gna.interpolate(x, gna.constant(np.arange(11.0), "knot"), heights, over="knot")
    return points, heights, line.sum("node")


def test_a_fit_of_knots_follows_points_that_leave_their_windows(device):
    shift = gna.Parameter("shift", 0.0, fixed=True)
    points, heights, prediction = binned_spline(shift)
    data = np.random.default_rng(1).normal(12, 1, 100)
    statistic = gna.chi2(prediction, data, variance=1.0)
    for shift.value in (0.0, 0.43, 0.0):
        segment = np.clip((points + shift.value).astype(int), 0, 9)[..., None]
        share, knots = (points + shift.value)[..., None] - segment, np.arange(11)
        design = ((knots == segment) * (1 - share) + (knots == segment + 1) * share).sum(1)
        expected = np.linalg.lstsq(design, data, rcond=None)[0]
        assert_allclose(gna.fit(statistic, [heights]).values["heights"], expected, rtol=1e-8)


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
