import pickle
import re

import numpy as np
import pytest
from pytest import approx

import gna

TEXT = """
axes:
  reactor: [near, far]
parameters:
  splitting: {value: 2e-3, bounds: [0, null], unit: eV^2, label: Mass splitting}
  baseline: 010
  detector:
    a: {value: 2, sigma_percent: 10}
    b: {value: -4, sigma_relative: 0.125}
    c: {value: 1, sigma: 1, fixed: true}
  power:
    axes: [reactor]
    value: {far: 4, near: 3}
    sigma: [0.1, 0.2]
    correlation: 0.25
  prior: {axes: {ordering: [NO, IO]}, value: 0.5}
correlations:
  - {names: [detector.a, detector.b], matrix: [[1, 0.6], [0.6, 1]]}
"""
COVARIANCE = np.array([[0.2**2, 0.6 * 0.2 * 0.5], [0.6 * 0.2 * 0.5, 0.5**2]])


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (path := tmp_path / "parameters.yaml").write_text(text, encoding="utf-8")
        return gna.load_parameters(path)

    return load_text


@pytest.fixture
def tree(load):
    return load(TEXT)


def test_a_file_gives_values_uncertainties_and_the_rest(tree):
    splitting, power = tree["splitting"], tree["power"]
    assert (splitting.value, splitting.bounds, splitting.sigma) == (0.002, (0, np.inf), None)
    assert (splitting.unit, splitting.label) == ("eV^2", "Mass splitting")
    assert (tree["baseline"].value, tree["baseline"].fixed) == (10, True)
    assert {n: p.sigma for n, p in tree.group("detector").items()} == {"a": 0.2, "b": 0.5, "c": 1}
    assert (power.value.tolist(), power.sigma.tolist()) == ([3, 4], [0.1, 0.2])
    assert power.correlation.tolist() == [[1, 0.25], [0.25, 1]]
    assert tree["prior"].axis("ordering").labels == ("NO", "IO")


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ("x: {value: 1, sigam: 2}", 'Did you mean "sigma"?'),
        ("x: {valeu: 1}", 'Did you mean "value"?'),
        ("x: {Value: 1}", 'Did you mean "value"?'),
        ("x: {sigma: 1}", 'lacks the key "value"'),
        ("x: ", "must be a number, not None"),
        ("x: 1:30", "must be a number"),
        ("x: 1e999", "must be finite"),
        ("x: {value: true}", "must be a number"),
        ("x: {value: 0,5}", 'unknown key "5"'),
        ("x: {value: 1, sigma: 2%}", "use sigma_percent"),
        ("x: {value: 1, sigma: 1, sigma_percent: 2}", "keep one"),
        ("x: {value: 0, sigma_percent: 2}", "sigma must be positive"),
        ("x: {value: 2, bounds: [0, 1]}", "within [0, 1]"),
        ("x: {value: 1, fixed: no}", "true or false"),
        ("x: {value: [1, 2]}", "Give `axes`"),
        ("x: {value: [1], axes: {site: [a, b]}}", '1 entries, but "site" has 2'),
        ("x: {value: {near: 1, fra: 2}, axes: {site: [near, far]}}", 'Did you mean "far"?'),
        ("x: {value: 1, axes: [site]}", 'unknown axis "site"'),
        ("x: {value: 1, axes: {i: 100000, j: 100000}}", "limit of 1000000"),
        ("x: 1, x: 2", 'repeats the key "x"'),
        ("a: {b: 1}, a.b: 2", 'Two different parameters are named "a.b"'),
        ("x: !!python/object/apply:os.getcwd []", "bad YAML"),
        ("x: 1}\nversion: 2\naxes: {", "version 2"),
        ("mass: 1}\ncorrelations: [{names: [mas, y], matrix: 0}]\naxes: {", 'mean "mass"?'),
        (
            "x: &p {value: 1, sigma: 1}, y: *p}\n"
            "correlations: [{names: [x, y], matrix: 1.5}]\naxes: {",
            "not positive definite",
        ),
    ],
)
def test_a_bad_file_gets_its_name_and_the_cause(load, entries, cause):
    with pytest.raises(gna.DataError, match=rf"parameters\.yaml: .*{re.escape(cause)}"):
        load(f"parameters: {{{entries}}}")


def test_correlated_numbers_have_the_pull_of_their_covariance(tree, device):
    pull = gna.pulls(tree)
    tree.assign({"detector.a": 2.3, "detector.b": -4.4, "detector.c": 7})
    shift = np.array([0.3, -0.4])
    assert pull.value == approx(shift @ np.linalg.solve(COVARIANCE, shift))
    tree["detector.a"].central, tree["detector.b"].central = 2.3, -4.4
    assert pull.value == approx(0)


def test_a_fit_to_the_pulls_alone_returns_their_correlation(tree):
    result = gna.fit(gna.pulls(tree.group("detector")), tree.group("detector"))
    np.testing.assert_allclose(result.covariance[:2, :2], COVARIANCE)


def test_the_covariance_of_correlated_numbers_follows_their_values(tree, device):
    a, b = tree["detector.a"], tree["detector.b"]
    matrix = gna.covariance(a**2 + b * gna.constant([1.0, 3.0], "bin"), tree)
    a.value = 5
    slopes = np.array([[10, 1], [10, 3]])
    np.testing.assert_allclose(matrix.data, slopes @ COVARIANCE @ slopes.T)


def test_a_correlation_is_never_dropped_silently(tree):
    with pytest.raises(gna.WiringError, match=r'correlated with "detector\.b"'):
        gna.pulls(tree["detector.a"])
    early = gna.Parameters(gna.Parameter(name, 0.0, sigma=1.0) for name in "xy")
    gna.pulls(early)
    with pytest.raises(gna.WiringError, match="before"):
        early.correlate(["x", "y"], 0.5)


def test_a_joint_model_counts_a_correlated_pull_once(tree):
    group, data = tree.group("detector"), [gna.variable(0.0), gna.variable(0.0)]
    first, second = (gna.Model(d, d, d + gna.pulls(group), group) for d in data)
    assert (first + second).fit().errors["detector.a"] == approx(0.2)


def test_temporary_values_are_undone_even_after_an_error(tree):
    with pytest.raises(ZeroDivisionError), tree.temporarily({"power[far]": 9, "power": 1}):
        assert tree["power"].value.tolist() == [1, 9]
        tree["splitting"].value = 1
        raise ZeroDivisionError
    assert (tree["power"].value.tolist(), tree["splitting"].value) == ([3, 4], 0.002)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("splitting", -1, "within"),
        ("splitting", np.nan, "finite"),
        ("spliting", 1, 'Did you mean "splitting"'),
        ("power[fra]", 1, 'Did you mean "far"'),
        ("detector", 1, "is a group"),
    ],
)
def test_a_refused_assignment_changes_nothing(tree, name, value, message):
    with pytest.raises(gna.WiringError, match=message):
        tree.assign({"baseline": 0, name: value})
    assert tree["baseline"].value == 10
    assert tree.get("absent") is None


def test_the_tree_prints_and_exports_a_row_for_each_element(tree):
    assert re.search(r"power\[far\] +4 +0.2 +correlated", str(tree))
    pytest.importorskip("pandas")
    frame = tree.to_pandas()
    assert (len(frame), frame.sigma["power[far]"], frame.state["baseline"]) == (9, 0.2, "fixed")


def test_labels_stay_text_in_html_and_latex():
    tree = gna.Parameters(gna.Parameter("a_b", 1.0, label=r"<b>\input{x} 5% & $"))
    assert "&lt;b&gt;" in tree._repr_html_()
    escaped = r"\textless{}b\textgreater{}\textbackslash{}input\{x\} 5\% \& \$"
    assert rf"a\_b & 1 & free & {escaped} \\" in tree.to_latex()


def test_a_result_pickles_with_the_errors_of_its_data():
    x, data = gna.Parameter("x", 1.0), gna.variable(16.0)
    result = gna.fit(gna.chi2(x, data, "neyman"), x)
    data.value = 100
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.values["x"], copy.errors["x"]) == approx((16, 4))
    assert "± 4" in repr(copy)
