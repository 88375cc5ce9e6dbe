"""The nominal point against a separate implementation in JAX.

That one matches the 546 bins of the collaboration's own model to 4e-15.
"""

import numpy as np
import pytest
from dayabay_data_official import get_path_data
from pytest import approx

import gna
from gna.models import dayabay

TOTALS = {
    "AD11": (794335, 835864.435),
    "AD12": (1442475, 1519195.366),
    "AD21": (1328301, 1397615.180),
    "AD22": (1216593, 1283817.029),
    "AD31": (194949, 205554.731),
    "AD32": (195369, 205848.681),
    "AD33": (193334, 203860.213),
    "AD34": (180762, 189740.475),
}
# Parameters, and the square root of the trace of their covariance.
GROUPS = {
    "solar": (2, 12.352),
    "resolution": (3, 1642.300),
    "nonlinearity": (4, 3325.271),
    "vessel": (8, 554.624),
    "relative": (16, 1411.179),
    "energy_per_fission": (4, 369.686),
    "power": (6, 1080.918),
    "spent_fuel": (6, 247.259),
    "nonequilibrium": (18, 570.708),
    "fractions": (24, 1384.913),
    "backgrounds": (61, 532.332),
    "spectrum_correlated": (1, 8116.616),
    "spectrum_uncorrelated": (904, 4161.494),
}


def test_bins_run_over_detector_then_period_then_energy(nominal):
    assert nominal.prediction.axes == nominal.data.axes == ("pair", "energy")
    assert nominal.prediction.shape == (21, 26)
    labels = list(nominal.prediction.axis("pair").labels)
    assert labels[:5] == ["AD11.6AD", "AD11.8AD", "AD12.6AD", "AD12.8AD", "AD12.7AD"]
    assert not {"AD22.6AD", "AD34.6AD"} & set(labels)


def test_observed_and_predicted_events(device):
    model = dayabay.build()
    detectors = np.array([label[:4] for label in model.prediction.axis("pair").labels])
    for detector, (observed, predicted) in TOTALS.items():
        assert model.data.data[detectors == detector].sum() == observed
        assert model.prediction.data[detectors == detector].sum() == approx(predicted, abs=1e-3)
    bins = model.prediction.sel(pair="AD31.8AD").data[[0, 5, 25]]
    assert bins == approx([4335.585104, 7046.272833, 696.350173], abs=1e-6)
    assert model.background.data.sum() == approx(81273.348, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statistic", "expected"),
    [("pearson", 25146.402), ("neyman", 27498.459), ("cnp", 25930.421), ("poisson", 25879.065)],
)
def test_statistics_with_statistical_errors_alone(statistic, expected, device):
    # At the nominal point every pull is zero.
    model = dayabay.build(statistic=statistic, pulls="all")
    assert float(model.statistic.data) == approx(expected, abs=1e-3)


def test_headline_statistic_at_the_nominal_point():
    assert float(dayabay.build(statistic="cnp").statistic.data) == approx(704.781, abs=1e-3)


def test_groups_hold_all_constrained_parameters(nominal):
    sizes = {name: sum(p.size for p in group) for name, group in nominal.groups.items()}
    assert sizes == {name: size for name, (size, _) in GROUPS.items()}
    assert sum(p.size for p in nominal.parameters.values() if p.sigma is not None) == 1057
    free = {p.name: p.size for p in nominal.free}
    assert free == {"sin2_2theta13": 1, "dm2_32": 1, "spectrum_shape": 19}


@pytest.mark.parametrize("group", GROUPS)
def test_covariance_of_each_group(nominal, group):
    matrix = gna.covariance(nominal.prediction, nominal.groups[group]).data.reshape(546, 546)
    assert np.sqrt(matrix.trace()) == approx(GROUPS[group][1], abs=1e-3)


@pytest.mark.parametrize("kind", ["hdf5", "root", "tsv"])
@pytest.mark.slow
def test_formats_agree(nominal, kind):
    if kind == "root":
        pytest.importorskip("uproot")
    model = dayabay.build(get_path_data(kind))
    assert np.array_equal(model.data.data, nominal.data.data)
    np.testing.assert_allclose(model.prediction.data, nominal.prediction.data, rtol=1e-12)
    np.testing.assert_allclose(model.covariance.data, nominal.covariance.data, rtol=1e-7, atol=1e-5)


def test_without_mixing_the_signal_is_the_unoscillated_one():
    model = dayabay.build(fix={"sin2_2theta13": 0, "sin2_2theta12": 0})
    np.testing.assert_allclose(model.signal.data, model.unoscillated.data, rtol=1e-12)


def test_mean_neutrino_energy_is_the_prompt_energy_plus_the_threshold(nominal):
    edges = np.asarray(nominal.prediction.axis("energy").edges)
    centres = ((edges[1:] + edges[:-1]) / 2)[2:-1]
    # 0.78 MeV, to within the non-linearity and the energy lost in the vessel.
    assert nominal.neutrino_energy.data[0, 2:-1] == approx(centres + 0.78, rel=0.08)


@pytest.mark.slow
def test_orderings_share_their_nominal_spectrum(nominal):
    inverted = dayabay.build(ordering="inverted")
    assert inverted.parameters["dm2_32"].value < 0
    np.testing.assert_allclose(inverted.prediction.data, nominal.prediction.data, rtol=2e-5)


def test_covariance_belongs_to_the_nominal_point_whenever_it_is_first_used(nominal):
    model = dayabay.build()
    model.parameters["sin2_2theta13"].value = 0.2
    np.testing.assert_allclose(model.covariance.data, nominal.covariance.data, rtol=1e-9, atol=1e-6)
    assert model.parameters["sin2_2theta13"].value == 0.2


@pytest.mark.slow
def test_a_fixed_element_takes_its_value_and_leaves_the_covariance(nominal):
    others = [group for group in GROUPS if group != "power"]
    model = dayabay.build(pulls=others, fix={"power[R2]": 1.01})
    assert model.parameters["power"].value.tolist() == [1, 1.01, 1, 1, 1, 1]

    # The prediction is linear in the power, so one step of 1 sigma gives an exact column.
    stepped, columns = dayabay.build(), []
    for reactor in (0, 2, 3, 4, 5):
        stepped.parameters["power"].value = 1 + 0.005 * np.eye(6)[reactor]
        columns.append((stepped.prediction.data - nominal.prediction.data).ravel())
    expected = np.transpose(columns) @ columns
    np.testing.assert_allclose(model.covariance.data.reshape(546, 546), expected, atol=1e-6)


def test_a_group_that_is_wholly_fixed_leaves_no_covariance():
    others = [group for group in GROUPS if group != "power"]
    assert dayabay.build(pulls=others, fix={"power": 1.0}).covariance is None
