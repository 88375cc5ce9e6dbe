"""The global fit. Daya Bay and JUNO need no files, so the tests of those two run anywhere."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gna
from gna import cli
from gna.models import dayabay, global_fit, juno

pytestmark = pytest.mark.slow

# NuFIT 6.0 for the normal ordering, with its errors.
NUFIT = {
    "sin2_theta12": (0.3075, 0.012),
    "sin2_theta13": (0.02194, 0.00058),
    "sin2_theta23": (0.561, 0.014),
    "dm2_21": (7.493e-5, 0.19e-5),
    "dm2_31": (2.534e-3, 0.024e-3),
}


@pytest.fixture(scope="module")
def reactors():
    model = global_fit.build(only="juno, DayaBay")
    return model, model.fit()


def test_all_experiments_agree_with_another_global_fit(device, neutrino_data, report):
    found = report("fit", "global", "--data", neutrino_data, "--device", device)
    for name, (value, error) in NUFIT.items():
        assert abs(found["values"][name] - value) < 1.2 * np.hypot(error, found["errors"][name])
    parts = found["statistic_by_experiment"]
    assert list(parts) == ["dayabay", "juno", "kamland", "solar", "minos", "orca"]
    assert_allclose(sum(parts.values()), found["statistic"])
    assert found["ordering"] == "normal" and found["ordering_delta_chi2"] > 0
    assert found["other_ordering"]["dm2_31"] < 0 and found["p_value"] > 0.05


def test_no_constraint_stands_in_for_an_experiment_that_takes_part(reactors, headline):
    model, result = reactors
    # With JUNO's constraint from Daya Bay in as well, the error would be smaller by a root of 2.
    slope = 4 * (1 - 2 * result.values["sin2_theta13"])
    assert_allclose(slope * result.errors["sin2_theta13"], headline.errors["sin2_2theta13"], 0.03)
    alone = juno.build_measured().fit()
    assert_allclose(result.errors["dm2_21"], alone.errors["dm2_21"], 0.005)
    assert list(model.statistic_by_experiment(result)) == ["dayabay", "juno"]
    assert result.ndof == headline.ndof + alone.ndof


def test_a_plain_sum_of_the_two_models_is_the_same_fit(reactors):
    _, expected = reactors
    result = (dayabay.build() + juno.build_measured()).fit()
    assert not {"sin2_2theta13", "dm2_32"} & set(result.values)
    assert_allclose(result.statistic, expected.statistic, 0, 1e-4)


def test_the_other_ordering_is_the_fit_that_keeps_to_it(reactors, report, tmp_path):
    model, result = reactors
    other = global_fit.fit_ordering(model, "inverted", result)
    found = report("fit", "global", "--only", "dayabay,juno", "--ordering", "inverted")
    assert_allclose(found["statistic"], other.statistic, 0, 1e-4)
    assert_allclose(found["values"]["dm2_31"], -2.482e-3, 0, 0.026e-3 / 2)


def test_the_figure_has_the_contours_of_each_experiment(report, tmp_path):
    report("fit", "global", "--only", "juno", "--plot", tmp_path / "fit.svg")
    assert "JUNO" in (tmp_path / "fit.svg").read_text()


def test_toys_of_the_orderings_scatter_as_for_a_weak_gaussian_test(device):
    """Their difference has the means +-T and the width 2 sqrt(T), for the T of Asimov data."""
    model = global_fit.build(only="juno")
    test = global_fit.ordering_test(model, 120, seed=1, device=device)
    with model.parameters.temporarily(global_fit.fit_ordering(model, "normal").values):
        expected = global_fit.fit_ordering(model.asimov(), "inverted").statistic
    error = 2 * np.sqrt(expected / 60)
    assert_allclose([x.mean() for x in test.toys.values()], [expected, -expected], 0, 3 * error)
    assert_allclose([x.std() for x in test.toys.values()], 2 * np.sqrt(expected), 0.3)
    assert test.failed == 0 and 0 < test.p_value("inverted")[0] < 0.5


def test_toys_leave_out_orcas_table_and_say_so(neutrino_data, capsys):
    words = ["toys", "global", "--data", str(neutrino_data), "--only", "minos,orca", "--count", "2"]
    assert cli.main([*words, "--device", "cpu"]) == 0
    assert "ORCA is left out" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("only", "message"), [("daya-bay", 'mean "dayabay"'), (",", "at least one")]
)
def test_an_unknown_experiment_is_named(only, message):
    with pytest.raises(gna.Error, match=message):
        global_fit.build(only=only)
