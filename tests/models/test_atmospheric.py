"""The atmospheric example, with few events."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from neutrino_references import SHELLS, crossings, exact
from numpy.testing import assert_allclose

example = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "examples/atmospheric.py"))
)


def test_the_prediction_is_the_sum_of_reweighted_events(device):
    events = example.simulate(200)
    model = example.build(events)
    model.parameters["flux"].value = [0.1, -0.05, 0.02, 0.03, -0.04]
    weights = events["weight"] * np.exp(model.parameters["flux"].value @ example.levers(events))
    for k in range(200):
        layers = crossings(events["true_cos_zenith"][k], example.HEIGHT, **SHELLS)
        p = example.KNOWN | example.START | {"lepton_number": events["lepton_number"][k]}
        nine = exact(events["true_energy"][k], layers, p)
        weights[k] *= nine[events["initial"][k], events["final"][k]]
    places = [events[name] for name in ("sample", "energy", "cos_zenith")]
    edges = np.arange(3), example.SEEN.edges, example.ZENITH.edges
    assert_allclose(model.prediction.data, np.histogramdd(places, edges, weights=weights)[0], 1e-8)


def test_the_fit_finds_the_point_that_made_its_data(device):
    model = example.build(example.simulate(10_000))
    with model.parameters.temporarily(example.TRUE):
        model.data.value = model.prediction.data
    result = model.fit()
    assert result.converged
    for name in ("sin2_theta23", "dm2_31"):
        assert_allclose(result.values[name], example.TRUE[name], 1e-4)
