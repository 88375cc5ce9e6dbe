"""KamLAND, against its paper and a separate NumPy fit of the same recipe."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gna
from gna.models import kamland
from gna.models.kamland.model import survival


@pytest.fixture
def folder(tmp_path):
    """With a flat efficiency, which cancels almost wholly, in place of the file to download."""
    (tmp_path / "kamland_2013").mkdir()
    rows = [f"{period},{energy},0.9\n" for period in (1, 2, 3) for energy in (1, 8)]
    (tmp_path / "kamland_2013/efficiency.csv").write_text(
        "".join(["period,E_MeV,efficiency\n", *rows])
    )
    return tmp_path


def test_the_fit_with_the_outside_theta13(device, neutrino_data, report, tmp_path):
    plot = tmp_path / "fit.svg"
    found = report("fit", "kamland", "--data", neutrino_data, "--device", device, "--plot", plot)
    for name, value, error in ("sin2_theta12", 0.306, 0.028), ("dm2_21", 7.529e-5, 0.176e-5):
        assert_allclose(found["values"][name], value, 0, 0.1 * error)
        assert_allclose(found["errors"][name], error, 0.02)
    assert plot.stat().st_size > 10_000


def test_the_fit_at_the_papers_theta13_finds_the_papers_result(folder):
    mixing = gna.OscillationParameters(sin2_theta13=0.010, fixed="sin2_theta13")
    model = kamland.build(folder, oscillation=mixing)
    result = model.fit()
    assert model.data.data.sum() == 2611
    assert_allclose(result.propagate(mixing.form("tan2_theta12")).value, 0.481, 0, 0.080 / 3)
    assert_allclose(result.values["dm2_21"], 7.54e-5, 0, 0.18e-5 / 5)
    assert_allclose(result.errors["dm2_21"], 0.185e-5, 0.1)


def test_the_averaged_survival_is_the_mean_over_the_fast_oscillation():
    solar = {"sin2_theta12": 0.307, "sin2_theta13": 0.022, "dm2_21": 7.5e-5}
    period = np.pi * 4.0 / (1.266933 * 180e3)
    splittings = gna.constant(2.5e-3 + period * np.arange(16) / 16, "phase")
    exact = gna.oscillation(
        4.0, 180e3, "e", "e", **solar, dm2_31=splittings, lepton_number=-1, density=2.7
    )
    assert_allclose(survival(4.0, 180e3, **solar).value, exact.data.mean(), 0, 3e-5)


def test_a_table_in_the_users_folder_replaces_the_built_in_one(folder):
    built_in = kamland.model.table("kamland_2013/spectrum.csv", None)
    own = folder / "kamland_2013/spectrum.csv"
    shutil.copy(built_in, own)
    own.write_text(own.read_text().replace(",118,", ",128,"))
    assert kamland.build(folder).data.data.sum() == 2621
    own.write_text(own.read_text().replace(",128,", ",-1,"))
    with pytest.raises(gna.DataError, match='spectrum.csv: column "observed" must not be negative'):
        kamland.build(folder)


def test_a_fixed_theta13_leaves_its_outside_value_out(neutrino_data, report):
    found = report("fit", "kamland", "--data", neutrino_data, "--fix", "sin2_theta13=0.010")
    assert_allclose(found["statistic"], 56.7, 0, 0.2)
    assert_allclose(found["values"]["sin2_theta12"], 0.463 / 1.463, 0, 0.003)
