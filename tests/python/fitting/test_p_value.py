"""The p-value that `gna fit` prints, and its exit status."""

import json

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from gna import cli
from gna.fitting.p_value import chi2_tail

SCRIPT = """\
import numpy as np
import gna
rng = np.random.default_rng(1)
data = gna.variable(np.array({data}, float), "bin")
rate = gna.Parameter("rate", 1.0, bounds=(1e-6, None))
mean = rate * gna.constant(np.ones(data.size), "bin")
model = gna.Model(mean, data, {statistic}, [rate])
"""


@pytest.fixture
def fit(tmp_path, capsys):
    def run(data, statistic, status=0):
        (script := tmp_path / "mine.py").write_text(SCRIPT.format(data=data, statistic=statistic))
        assert cli.main(["fit", str(script), "--json", str(tmp_path / "fit.json")]) == status
        return json.loads((tmp_path / "fit.json").read_text()) | {"text": capsys.readouterr()}

    return run


@pytest.mark.parametrize("freedom", [1, 2, 3, 64, 525, 100_001])
def test_the_tail_of_a_chi_square_is_scipys(freedom):
    for p in (1 - 1e-6, 0.5, 1e-6, 1e-100):
        assert chi2_tail(stats.chi2.isf(p, freedom), freedom) == approx(p, rel=1e-7, abs=0)


def test_a_fit_prints_its_p_value(fit):
    found = fit([1, 2, 3, 6], "gna.chi2(mean, data, variance=1.0)")
    assert found["p_value"] == approx(stats.chi2.sf(14, 3))
    assert "p-value: 0.00291" in found["text"].out


@pytest.mark.parametrize(
    ("data", "statistic"),
    [
        ([1, 2, 3, 16], "gna.chi2(mean, data, variance=1.0)"),
        ([100, 110, 200], "gna.chi2(mean, data)"),
        ([100, 110, 200], "gna.poisson(mean, data, full=True)"),
        ([0] * 20 + [30], "gna.poisson(mean, data)"),
    ],
)
def test_a_model_that_does_not_describe_its_data_fails(fit, data, statistic):
    found = fit(data, statistic, status=1)
    assert found["converged"] and found["p_value"] < 1e-6
    assert "does not describe the data" in found["text"].err


@pytest.mark.parametrize(
    "statistic",
    [
        "gna.poisson(mean, data)",
        "gna.poisson(mean, data, full=True)",
        "gna.chi2(mean, data)",
        "gna.chi2(mean, data, 'pearson')",
        "gna.chi2(mean, data, gna.maximum(data, 1))",
        "gna.barlow_beeston(mean, data, 1e-4 * mean)",
    ],
)
def test_many_bins_with_few_counts_raise_no_alarm(fit, statistic):
    # A chi-square distribution would put the deviance of these right data at 1e-13.
    assert 0.01 < fit("rng.poisson(1.3, 5000)", statistic)["p_value"] < 0.99


def test_a_low_count_that_inflates_neymans_chi_square_raises_no_alarm(fit):
    found = fit([5] + [26] * 6, "gna.chi2(mean, data, 'neyman')")
    assert stats.chi2.sf(found["statistic"], 6) < 1e-6 < found["p_value"]


def test_asimov_data_have_a_p_value_near_1(fit):
    assert fit([0.3] * 100, "gna.poisson(mean, data)")["p_value"] == approx(1)


@pytest.mark.parametrize(
    "statistic",
    [
        "gna.chi2(mean, data, variance=4.0, log_det=True)",
        "gna.chi2(mean, data, variance=4.0, over=()).sum() + 1000",
    ],
)
def test_constants_in_the_statistic_do_not_count(fit, statistic):
    assert fit([1, 2, 3, 6], statistic)["p_value"] == approx(stats.chi2.sf(14 / 4, 3))


def test_only_the_bins_that_are_compared_are_degrees_of_freedom(fit):
    found = fit([1, 2, 3, 600], "gna.chi2(mean.sel(bin=slice(3)), data.sel(bin=slice(3)), 1.0)")
    assert (found["degrees_of_freedom"], found["p_value"]) == (2, approx(np.exp(-1)))


@pytest.mark.parametrize(
    ("data", "statistic"),
    [
        ([100, 300, 900], "((mean - data) ** 2).sum()"),
        ([100, 300, 900], "gna.chi2(mean, data, variance=1.0) / 1e5"),
        ("rng.exponential(50, 200)", "2 * (data / rate + gna.log(rate)).sum()"),
        ([7], "gna.poisson(mean, data)"),
    ],
)
def test_a_statistic_of_unknown_distribution_has_no_p_value(fit, data, statistic):
    found = fit(data, statistic)
    assert found["p_value"] is None
    assert "p-value: none, as the" in found["text"].out


@pytest.mark.parametrize(
    "constraint",
    [
        "gna.lognormal_pull(rate, 2.0)",
        "gna.chi2(rate, 1.0, variance=0.25)",
        "((rate - 1) / 0.5) ** 2",
    ],
)
def test_a_constraint_is_a_degree_of_freedom(fit, constraint):
    found = fit("rng.poisson(1.0, 50)", f"gna.chi2(mean, data) + {constraint}")
    assert found["degrees_of_freedom"] == 50
    assert 0.01 < found["p_value"] < 0.99


def test_few_counts_with_a_frozen_variance_are_judged_as_counts(fit):
    # Pearson's sum is 998 for 499 degrees of freedom, but two events in one bin are not rare.
    found = fit([2] + [0] * 499, "gna.chi2(mean, data, variance=0.004)")
    assert found["statistic"] == approx(998) and found["p_value"] > 1e-3
