"""The solar experiments, against their papers and separate NumPy fits of the same recipes."""

import pytest
from numpy.testing import assert_allclose

import gna
from gna.models import solar

POINT = {"sin2_theta12": 0.307, "sin2_theta13": 0.0222, "dm2_21": 7.5e-5}


def fitted(folder, only, sin2_theta13=0.0218):
    mixing = gna.OscillationParameters(sin2_theta13=sin2_theta13, fixed="sin2_theta13")
    model = solar.build(folder, only=only, oscillation=mixing)
    result = model.fit()
    assert result.converged
    return result, result.statistic


def test_the_predictions_at_one_point(device, neutrino_data):
    model = solar.build(neutrino_data)
    model.parameters.assign(POINT | {"solar.b8": 5.46})
    found = {name: x.data for name, x in model.prediction.items()}
    assert_allclose(found["SNO"], [5.46, 0.3255, -0.0070, 0.0010, 0.0340, 0.0055], 0, 3e-4)
    assert_allclose(found["Borexino"], [0.5446, 0.5266, 0.5165], 0, 2e-4)
    assert_allclose(found["Ga and Cl"], [2.93, 65.2, 65.2, 65.2], 3e-3)
    model.parameters.assign({"sin2_theta12": 0, "sin2_theta13": 0, "dm2_21": 1.0})
    assert_allclose(model.prediction["Ga and Cl"].data[:2], [8.00, 126.5], 3e-3)


@pytest.mark.slow
def test_sno_alone_finds_its_published_result_for_two_flavours(neutrino_data):
    result, chi2 = fitted(neutrino_data, "sno", 0.0)
    angle = result.values["sin2_theta12"]
    assert_allclose(angle / (1 - angle), 0.427, 0, 0.03 / 5)
    assert_allclose(result.values["dm2_21"], 5.62e-5, 0, 1.5e-5 / 5)
    assert_allclose(chi2, 1.39, 0, 0.3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("only", "angle", "splitting", "chi2"),
    [
        ("super-k", (0.308, 0.032), (7.45e-5, 1.8e-5), 31.3),
        ("sno,super-k,borexino", (0.300, 0.015), (7.1e-5, 1.5e-5), 35.9),
    ],
)
def test_some_experiments_together(neutrino_data, only, angle, splitting, chi2):
    result, found = fitted(neutrino_data, only)
    for name, (value, error) in ("sin2_theta12", angle), ("dm2_21", splitting):
        assert_allclose(result.values[name], value, 0, 0.1 * error)
        assert_allclose(result.errors[name], error, 0.15)  # Theirs feel the ripples at night.
    assert_allclose(found, chi2, 0, 0.3)


def test_all_agree_with_the_published_fit(device, neutrino_data, report, tmp_path):
    plot = tmp_path / "fit.svg"
    found = report("fit", "solar", "--data", neutrino_data, "--device", device, "--plot", plot)
    for name, value in ("sin2_theta12", 0.306), ("dm2_21", 6.10e-5):
        assert abs(found["values"][name] - value) < found["errors"][name]
    assert found["degrees_of_freedom"] == 6 + 46 + 3 + 4 - 3 and plot.is_file()


@pytest.mark.slow
def test_the_error_of_the_splitting_is_the_width_of_its_profile(neutrino_data):
    """Ripples of the Earth's effect that the energies sample would make it far too small."""
    model = solar.build(neutrino_data)
    below, above = gna.asymmetric_errors(model, "dm2_21").errors["dm2_21"]
    assert_allclose(model.fit().errors["dm2_21"], (abs(below) + above) / 2, 0.1)
