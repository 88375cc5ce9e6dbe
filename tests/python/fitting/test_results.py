"""What a fit's result says beside its values, against least squares in closed form."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import gna

X = np.linspace(0, 1, 8)
SIGMA = np.linspace(0.1, 0.3, 8)
SEEN = np.array([1.1, 1.2, 1.7, 1.6, 2.3, 2.2, 3.1, 2.8])
DESIGN = np.stack([np.ones(8), X], 1)
TOTAL = np.diag(SIGMA**2) + 0.02 * np.exp(-abs(X - X[:, None]))


def least_squares(design, covariance, seen=SEEN):
    weights = np.linalg.inv(covariance)
    errors = np.linalg.inv(design.T @ weights @ design)
    best = errors @ design.T @ weights @ seen
    return best, errors, (seen - design @ best) @ weights @ (seen - design @ best)


def line(**errors):
    a, b = gna.Parameter("a", 1.0), gna.Parameter("b", 2.0)
    mean, data = a + b * gna.constant(X, "point"), gna.variable(SEEN, "point")
    statistic = gna.chi2(mean, data, **(errors or {"sigma": SIGMA}))
    return gna.Model(mean, data, statistic, [a, b], name="line")


def curved():
    """The line, with a constrained curvature."""
    a, b, c = gna.Parameter("a", 1.0), gna.Parameter("b", 2.0), gna.Parameter("c", 0.0, sigma=0.4)
    x, data = gna.constant(X, "point"), gna.variable(SEEN, "point")
    mean = a + b * x + c * x**2
    return gna.Model(mean, data, gna.chi2(mean, data, sigma=SIGMA) + gna.pulls(c), [a, b, c])


def curved_solution(centre=0.0, seen=SEEN):
    design = np.vstack([np.c_[DESIGN, X**2], [0, 0, 1]])
    return least_squares(design, np.diag(np.r_[SIGMA, 0.4] ** 2), np.r_[seen, centre])


@pytest.mark.parametrize(
    ("errors", "matrix"),
    [({"sigma": SIGMA}, np.diag(SIGMA**2)), ({"total_covariance": TOTAL}, TOTAL)],
)
@pytest.mark.parametrize("bare", [False, True])
def test_a_line_has_the_closed_form(device, errors, matrix, bare):
    model = line(**errors)
    result = gna.fit(model.statistic, model.free) if bare else model.fit()
    best, covariance, minimum = least_squares(DESIGN, matrix)
    assert list(result.values.values()) == approx(best, abs=1e-4)
    assert_allclose(result.covariance, covariance, 1e-8)
    assert (result.ndof, result.p_value) == (6, approx(stats.chi2.sf(minimum, 6), 1e-5))
    assert list(result.statistic_by_sample.values()) == [approx(minimum)]
    assert f"6 degrees of freedom, p-value {result.p_value:.3g}" in repr(result)


@pytest.mark.parametrize(
    ("errors", "words"),
    [
        ({"sigma": -SIGMA}, "-0.1 at point 0"),
        ({"sigma": 0.0}, "finite and positive"),
        ({"sigma": 1.0, "variance": 1.0}, "not both"),
        ({"sigma": 1.0, "total_covariance": TOTAL}, "whole error"),
    ],
)
def test_errors_that_make_no_sense_are_refused(errors, words):
    with pytest.raises(gna.WiringError, match=words):
        line(**errors)


@pytest.mark.parametrize("nuisances", ["centres", "parameters", "none"])
def test_toys_scatter_by_a_total_covariance(nuisances):
    toys = line(total_covariance=TOTAL).toys(20_000, seed=1, nuisances=nuisances)
    assert_allclose(np.cov(toys.data.data.T), TOTAL, atol=4e-3)  # 4 errors of the largest entry


def test_the_degrees_of_freedom_count_constraints_and_what_is_held():
    model = curved()
    assert [model.fit(fix=fix).ndof for fix in ({}, {"a": 1.0}, {"c": 0.0})] == [6, 7, 7]
    toys = model.toys(3, seed=1).fit()
    assert toys.ndof == 6
    with pytest.raises(gna.WiringError, match="batch"):
        _ = toys.p_value


def test_a_statistic_that_is_written_by_hand_says_why_it_has_no_p_value():
    a = gna.Parameter("a", 0.0)
    result = gna.fit(gna.chi2(a, gna.constant(SEEN, "i"), 1.0, over="i") + (a - 5) ** 2, [a])
    with pytest.warns(RuntimeWarning, match="not a plain sum"):
        assert np.isnan(result.p_value)
    assert result.ndof is None


def test_a_result_keeps_to_the_data_that_were_fitted():
    model = line()
    result, bare = model.fit(), gna.fit(model.statistic, model.free)
    model.data.value = SEEN[::-1]
    minimum = least_squares(DESIGN, np.diag(SIGMA**2))[2]
    assert result.statistic_by_sample == {"line": approx(minimum)}
    assert result.p_value == approx(stats.chi2.sf(minimum, 6), 1e-5)
    assert model.data.value.tolist() == SEEN[::-1].tolist()
    assert sum(bare.statistic_by_sample.values()) == approx(minimum)


def test_the_statistic_is_split_by_sample():
    rate = gna.Parameter("rate", 1.0, sigma=1.0)

    def counting(name, seen):
        data = gna.variable(seen)
        statistic = gna.chi2(rate, data, sigma=1.0) + gna.pulls(rate)
        return gna.Model(rate, data, statistic, [rate], name=name)

    result = (counting("near", 2.0) + counting("far", 6.0)).fit()
    assert result.statistic_by_sample == approx({"near": 1, "far": 9, "constraints": 4}, abs=1e-4)
    assert result.pulls == {"rate": approx((2, 3**-0.5), abs=1e-4)}


def test_errors_propagate_to_a_band_and_to_a_ratio(device):
    model = line()
    result, (a, b) = model.fit(), model.free
    best, covariance, _ = least_squares(DESIGN, np.diag(SIGMA**2))
    band, root = result.propagate(model.prediction), result.propagate(-a / b)
    assert_allclose(band.value, DESIGN @ best, 1e-4)
    assert_allclose(band.covariance, DESIGN @ covariance @ DESIGN.T, atol=1e-10)
    assert_allclose(band.error**2, band.covariance.diagonal())
    slopes = np.array([-1 / best[1], best[0] / best[1] ** 2])
    assert root.error == approx((slopes @ covariance @ slopes) ** 0.5, 1e-4)
    assert (a.value, b.value) == (1, 2)
    assert pickle.loads(pickle.dumps(root)).error == root.error


def test_a_constrained_parameter_outside_the_fit_adds_its_error():
    model, scale = line(), gna.Parameter("scale", 2.0, sigma=0.2)
    result = model.fit()
    expected = np.hypot(2 * result.errors["b"], 0.2 * result.values["b"])
    assert result.propagate(scale * model.parameters["b"]).error == approx(expected)


@pytest.mark.parametrize("frozen_at", [1.0, 3.0])
def test_a_parameter_in_the_covariance_is_correlated_with_the_fit(device, frozen_at):
    a, b, c = gna.Parameter("a", 1.0), gna.Parameter("b", 2.0), gna.Parameter("c", 0.0, sigma=0.4)
    x, data, strength = (
        gna.constant(X, "point"),
        gna.variable(SEEN, "point"),
        gna.variable(frozen_at),
    )
    mean = a + b * x + strength * c * x**2
    (matrix := gna.covariance(mean, [c])).node.freeze()
    strength.value = 1.0
    statistic = gna.chi2(mean, data, sigma=SIGMA, covariance=matrix)
    model = gna.Model(mean, data, statistic, [a, b, c], free=[a, b])
    # The fitted line is linear in the data, and misses the true curve by (H - 1) x^2 c + H noise.
    weights = np.linalg.inv(np.diag(SIGMA**2) + 0.16 * frozen_at**2 * np.outer(X**2, X**2))
    hat = DESIGN @ np.linalg.solve(DESIGN.T @ weights @ DESIGN, DESIGN.T @ weights)
    missed = hat @ X**2 - X**2
    expected = hat @ np.diag(SIGMA**2) @ hat.T + 0.16 * np.outer(missed, missed)
    assert_allclose(model.fit().propagate(model.prediction).covariance, expected, atol=1e-10)


def test_only_what_depends_on_an_open_element_has_no_error():
    a, b, idle = (gna.Parameter(name, 1.0) for name in ("a", "b", "idle"))
    result = gna.fit(gna.chi2(a, 2.0, 1.0) + gna.chi2(b * idle, 2.0, 1.0), [a, b, idle])
    with pytest.warns(RuntimeWarning, match="No errors for b, idle"):
        errors = result.propagate(gna.stack([2 * a, b], "which")).error
    assert errors[0] == approx(2) and np.isnan(errors[1])


def test_a_prior_on_a_derived_quantity_is_fitted_counted_and_thrown(device):
    base = line()
    statistic = base.statistic + gna.prior(base.free[0] + base.free[1], 3.2, 0.1)
    model = gna.Model(base.prediction, base.data, statistic, base.free)
    design, variances = np.vstack([DESIGN, [1, 1]]), np.diag(np.r_[SIGMA, 0.1] ** 2)
    best, covariance, _ = least_squares(design, variances, np.r_[SEEN, 3.2])
    result, toys = model.fit(), model.toys(10_000, seed=1).fit()
    assert (result.values["b"], result.ndof) == (approx(best[1], abs=1e-4), 7)
    sums = toys.values["a"] + toys.values["b"]
    assert (sums.mean(), sums.std()) == approx((3, covariance.sum() ** 0.5), abs=3e-3)
    assert model.asimov().fit().statistic == approx(0, abs=1e-6)


def partly_fixed(fixed):
    c = gna.Parameter("c", [1.0, 2.0, 0.0], fixed=fixed, axes={"power": ["0", "1", "2"]})
    mean = (c * gna.constant(np.c_[DESIGN, X**2], ["point", c.axis("power")])).sum("power")
    data = gna.variable(SEEN, "point")
    return gna.Model(mean, data, gna.chi2(mean, data, sigma=SIGMA), [c])


def test_single_elements_are_fixed_and_released(device):
    model = pickle.loads(pickle.dumps(partly_fixed([False, False, True])))
    best, covariance, _ = least_squares(DESIGN, np.diag(SIGMA**2))
    for result in (model.fit(), gna.fit(model.statistic, model.free)):
        assert result.values["c"] == approx([*best, 0], abs=1e-4)
        assert result.errors["c"] == approx([*covariance.diagonal() ** 0.5, 0])
        assert result.ndof == model.degrees_of_freedom == 6
    assert not gna.scan(model, "c[1]").values["c"][:, 2].any()
    assert gna.Cost(model).names == ("c[0]", "c[1]")
    assert repr(model.parameters).count("fixed") == 1
    model.parameters["c"].fixed = False
    assert model.fit().ndof == 5


def test_a_fixed_element_is_in_no_covariance_and_no_draw():
    p = gna.Parameter("p", [1.0, 1.0], sigma=0.5, fixed=[True, False], axes="i")
    assert gna.covariance(2 * p, [p]).data.tolist() == [[0, 0], [0, 1]]
    with pytest.raises(gna.WiringError, match="before its covariance"):
        p.fixed = [False, True]
    data = gna.variable([1.0, 1.0], "i")
    model = gna.Model(p, data, gna.chi2(p, data, 1.0) + gna.pulls(p), [p])
    drawn = model.toys(2000, seed=1, nuisances="parameters").truth["p"].data
    assert drawn.std(0) == approx([0, 0.5], abs=0.03)


@pytest.mark.parametrize("flags", ["[true, false]", "{far: false, near: true}"])
def test_a_file_fixes_single_elements(tmp_path, flags):
    entry = f"{{value: 1, axes: {{site: [near, far]}}, fixed: {flags}}}"
    (tmp_path / "p.yaml").write_text(f"parameters:\n  power: {entry}\n")
    power = gna.load_parameters(tmp_path / "p.yaml")["power"]
    assert (power.fixed, power.fixed_elements.tolist()) == (False, [True, False])


@pytest.mark.parametrize("flags", ["yes", [0, 2, 0], [True, False], None])
def test_flags_that_are_none_are_refused(flags):
    with pytest.raises(gna.WiringError, match="fixed"):
        partly_fixed(flags)


def test_a_scan_holds_what_it_is_told_to():
    model = curved()
    best, covariance, _ = least_squares(DESIGN, np.diag(SIGMA**2))
    error = covariance[1, 1] ** 0.5
    (interval,) = gna.scan(model, "b", fix={"c": 0.0}).intervals()
    assert tuple(interval) == approx((best[1] - error, best[1] + error), abs=1e-3)
    found = gna.asymmetric_errors(model, "b", fix={model.parameters["c"]: 0.0})
    assert found.errors["b"] == approx((-error, error), abs=1e-3)
    assert model.fixed == {}


@pytest.fixture
def asimov():
    model = curved()
    with model.parameters.temporarily({"b": 3.0, "c": 0.5}):
        made = model.asimov()
    return pickle.loads(pickle.dumps(made))


def test_an_asimov_model_is_fitted_scanned_and_split(device, asimov):
    error = curved_solution()[1][1, 1] ** 0.5
    result = asimov.fit()
    assert result.values == approx({"a": 1, "b": 3, "c": 0.5}, abs=1e-3)
    assert (result.ndof, result.p_value, result.pulls["c"][0]) == approx((6, 1, 0), abs=1e-3)
    assert tuple(gna.scan(asimov, "b").intervals()[0]) == approx((3 - error, 3 + error), abs=1e-3)
    expected = gna.impacts(asimov.model, "b").groups["b"]["c"]
    assert gna.impacts(asimov, "b").groups["b"]["c"] == approx(expected)
    limit = gna.cls(asimov, {"b": np.linspace(3, 5, 41)}, null={"b": 3.0}, toys=0)
    assert limit.intervals()[0].upper == approx(3 + 1.96 * error, abs=2e-3)


def test_an_asimov_model_has_toys_and_asimov_data_of_its_own(asimov):
    toys = asimov.toys(50, seed=1)
    assert_allclose(toys.statistic.data, asimov.model.toys(50, seed=1).statistic.data)
    drawn = asimov.toys(4000, seed=1, nuisances="parameters").truth["c"].data
    assert drawn.mean() == approx(0.5, abs=0.02)
    assert asimov.asimov().fit().values == approx({"a": 1, "b": 2, "c": 0}, abs=1e-3)


def test_asimov_models_join_only_on_one_centre(asimov):
    with pytest.raises(gna.WiringError, match='constrain "c"'):
        asimov + asimov.model
    with asimov.parameters.temporarily({"b": 3.0, "c": 0.5}):
        joint = asimov + asimov.model.asimov()
    assert (joint.degrees_of_freedom, joint.fit().values["c"]) == (14, approx(0.5, abs=1e-3))


def test_an_asimov_model_keeps_the_shape_of_a_constraint():
    norm, data = gna.Parameter("norm", 1.0), gna.variable(5.0)
    statistic = gna.poisson(5 * norm, data) + gna.lognormal_pull(norm, 1.5)
    model = gna.Model(5 * norm, data, statistic, [norm])
    norm.value = 2.0
    asimov = model.asimov()
    assert asimov.statistic.value == approx(0)
    centres = asimov.toys(4000, seed=1).centres["norm"].data
    assert (np.log(centres).mean(), np.log(centres).std()) == approx(np.log([2, 1.5]), abs=0.02)


def test_the_ranking_moves_the_result_by_the_correlation(device):
    model = curved()
    best, covariance, _ = curved_solution()
    found = pickle.loads(pickle.dumps(gna.ranking(model, "b")))
    slope, error = covariance[1, 2] / covariance[2, 2], covariance[2, 2] ** 0.5
    assert found.pulls["c"] == approx((best[2] / 0.4, error / 0.4), abs=1e-3)
    assert found.postfit["c"] == approx((-slope * error, slope * error), abs=1e-3)
    assert found.prefit["c"] == approx((-slope * 0.4, slope * 0.4), abs=1e-3)
    with pytest.raises(gna.WiringError, match="nothing to rank"):
        gna.ranking(line(), "b")


def test_a_table_in_a_notebook_shows_text_as_text():
    a, b = gna.Parameter("<b>", 0.0, label="<script>"), gna.Parameter("b", 0.0, unit="MeV")
    page = gna.fit(gna.chi2(a, 1.0, 1.0) + gna.chi2(a + b, 3.0, 1.0), [a, b])._repr_html_()
    assert "<script>" not in page and "<b>" not in page
    assert all(text in page for text in ("&lt;script&gt;", "MeV", "± 1.41", "-0.71"))


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("model", [curved, lambda: partly_fixed([False, True, False])])
def test_a_result_loads_as_it_was_saved(model):
    model = model()
    (result := model.fit()).save("fit.json")
    content = json.loads(Path("fit.json").read_text())
    assert (content["format"], content["version"]) == ("gna fit result", 1)
    content["values"] = dict(reversed(content["values"].items()))  # as other tools may reorder it
    Path("other.json").write_text(json.dumps(content))
    for copy in (
        *map(gna.load_result, ("fit.json", "other.json")),
        pickle.loads(pickle.dumps(result)),
    ):
        assert repr(copy) == repr(result)
        assert (copy.ndof, copy.statistic_by_sample) == (result.ndof, result.statistic_by_sample)
        assert_allclose(
            copy.propagate(model.prediction).error, result.propagate(model.prediction).error
        )
        assert model.fit(start=copy.values).statistic == approx(result.statistic)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "version 2"),
        ({"format": "other"}, "it is no"),
        ({"values": {"a": "1", "b": 2}}, '"a" in "values" must be a number'),
        ({"values": {"a": None, "b": 2}}, "not finite"),
        ({"values": {"a": [1, 2], "b": 2}}, "same parameters and shapes"),
        ({"names": ["a"]}, "each element"),
        ({"covariance": [[1, 0]]}, "2 rows"),
        ({"status": 0}, '"status"'),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, words):
    line().fit().save(path := tmp_path / "fit.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(gna.DataError, match=f"fit.json: .*{words}"):
        gna.load_result(path)
