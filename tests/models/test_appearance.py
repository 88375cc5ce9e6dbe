"""The long-baseline example, with few events."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import interpolate

import gna

example = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "examples/appearance.py"))
)


@pytest.fixture(scope="module")
def events():
    return example.simulate(3000)


def test_the_prediction_is_the_sum_of_reweighted_events(device, events):
    model = example.build(events)
    dials = model.parameters["dials"].value = np.linspace(-2.5, 2.5, 50)
    nine = gna.oscillation(
        gna.constant(events["true_energy"], "event"),
        example.BASELINE,
        lepton_number=events["lepton_number"],
        density=example.DENSITY,
        **example.SOLAR | example.START,
    )
    weight = events["weight"] * nine.data[np.arange(3000), events["initial"], events["final"]]
    true_bin = np.searchsorted(example.REAL.edges, events["true_energy"]) - 1
    for x, heights in zip(dials, events["responses"], strict=True):
        spline = interpolate.CubicSpline(example.KNOTS, heights, axis=-1, bc_type="natural")
        weight *= spline(x)[events["mode"], true_bin]
    edges = np.arange(5), example.SEEN.edges
    expected, _, _ = np.histogram2d(events["sample"], events["energy"], edges, weights=weight)
    assert_allclose(model.prediction.data, expected, 1e-11)


@pytest.mark.slow
def test_the_fit_finds_the_point_that_made_its_data(device, events):
    model = example.build(events)
    true = example.TRUE | {"sin2_theta13": example.START["sin2_theta13"]}
    with model.parameters.temporarily(true):
        model.data.value = model.prediction.data
    result = model.fit()
    assert result.converged
    assert_allclose([result.values[name] for name in true], list(true.values()), 1e-3)
    assert_allclose(result.values["dials"], 0, 0, 1e-2)
