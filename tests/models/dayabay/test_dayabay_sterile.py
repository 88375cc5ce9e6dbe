import json
import re

import numpy as np
import pytest
from pytest import approx

import gna
from gna import cli
from gna.models import dayabay
from gna.models.dayabay import fourth, interactions

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sterile():
    return dayabay.build(sterile=True, covariance="frozen")


def lost(model, amplitude, splitting):
    nominal = model.prediction.data
    with model.parameters.temporarily({"sin2_2theta14": amplitude, "dm2_41": splitting}):
        return nominal - model.prediction.data


def test_without_mixing_it_is_the_model_of_three_neutrinos(sterile, nominal):
    np.testing.assert_allclose(sterile.prediction.data, nominal.prediction.data, rtol=1e-13)
    assert not lost(sterile, 0.0, 0.2).any()


def test_the_quadrature_resolves_the_largest_splitting(sterile, monkeypatch):
    monkeypatch.setattr(interactions, "ENERGY_ORDER", 12)
    monkeypatch.setattr(interactions, "ANGLE_ORDER", 9)
    finer, largest = dayabay.build(sterile=True), sterile.parameters["dm2_41"].bounds[1]
    error = lost(sterile, 0.1, largest) - lost(finer, 0.1, largest)
    assert (error**2 / sterile.prediction.data).sum() < 0.01


def test_the_starts_find_a_signal_among_many_minima(device):
    model = dayabay.build(sterile=True, covariance="frozen")
    model.data.value = model.prediction.data - lost(model, 0.02, 0.133)
    alone = gna.fit(model.statistic, model.free)
    result = model.fit()
    assert alone.statistic > 5 and result.statistic < 1e-5 and result.converged
    assert result.values["sin2_2theta14"] == approx(0.02, rel=1e-3)
    assert result.values["dm2_41"] == approx(0.133, rel=1e-4)


def test_the_command_finds_the_lowest_minimum_of_a_raster(tmp_path, capsys):
    assert cli.main(["fit", "dayabay", "--sterile", "--json", str(tmp_path / "fit.json")]) == 0
    content = json.loads((tmp_path / "fit.json").read_text())
    assert "dm2_41 [eV^2]" in capsys.readouterr().out
    assert content["degrees_of_freedom"] == 523
    model = dayabay.build(sterile=True)
    raster = np.r_[np.geomspace(1e-4, 0.02, 15), np.linspace(0.025, 0.3, 56)]
    fits = gna.fit(model.statistic, model.free, fix={"dm2_41": gna.constant(raster, "raster")})
    assert 0 <= fits.statistic.min() - content["statistic"] < 0.3


def test_a_scan_to_maximal_mixing_has_no_failed_fit(sterile, device):
    grid = {"sin2_2theta14": [0.001, 0.3, 0.6, 1], "dm2_41": [0.0017, 0.0031, 0.0097]}
    found = gna.scan(sterile, grid, device=device)
    assert found.failed == 0
    assert (found.delta_chi2[0] < 4).all()
    assert (found.delta_chi2[-1] > 1000).all()


def test_a_fit_keeps_the_factors_of_the_rate_apart(sterile):
    # Multiplied out over detectors, reactors, periods and the quadrature, it alone takes 4 MB.
    plan = sterile._fitter().minimiser.explain(len(sterile.starts))
    assert float(re.search(r"([\d.]+) MB of buffers", plan)[1]) < 4


def test_the_grid_of_the_map_lies_within_the_bounds(sterile):
    for name, values in fourth.grid().items():
        lower, upper = sterile.parameters[name].bounds
        assert lower <= values.min() and values.max() <= upper


def test_a_splitting_beyond_the_range_is_refused():
    with pytest.raises(gna.Error, match="must be from 0.0001 to 0.3"):
        dayabay.build(sterile=True, fix={"dm2_41": 1.0})
