import pickle

import numpy as np
import pytest
from pytest import approx

import gna


def counting(name, rate, seen, *others, **options):
    """One measurement of `rate` with variance 1."""
    data = gna.variable(seen)
    tree = gna.Parameters(rate, *others)
    chi2 = gna.chi2(rate + 0.0, data, variance=1.0)
    if pulled := [p for p in tree.values() if p.sigma is not None]:
        chi2 = chi2 + gna.pulls(pulled)
    return gna.Model(rate, data, chi2, tree, name=name, **options)


def test_a_shared_parameter_is_fitted_once_with_one_pull(device):
    rate = gna.Parameter("rate", 1.0, sigma=1.0)
    joint = counting("a", rate, 2.0) + counting("b", rate, 6.0) + counting("a", rate, 7.0)
    result = joint.fit()
    assert result.values == approx({"rate": 4.0})
    assert result.errors["rate"] == approx(0.5)
    assert result.statistic == approx(9 + 4 + 4 + 9)
    assert list(joint.data) == list(joint.prediction) == ["a", "b", "a 2"]


def test_a_term_that_both_models_hold_counts_once():
    x = gna.Parameter("x", 0.0)
    penalty = (x - 3) ** 2
    data = [gna.variable(0.0), gna.variable(0.0)]
    a, b = (gna.Model(x, d, (x - d) ** 2 + penalty, x) for d in data)
    assert (a + b).fit().values["x"] == approx(1.0)


def test_namesakes_must_be_shared_on_purpose():
    a = counting("a", gna.Parameter("rate", 1.0, sigma=1.0), 2.0)
    b = counting("b", gna.Parameter("rate", 50.0, sigma=0.1), 6.0)
    with pytest.raises(gna.WiringError, match=r"different parameters named rate.*replace"):
        a + b
    joint = a + b.replace({"rate": a.parameters["rate"]})
    assert joint.fit().values == approx({"rate": 3.0})
    assert b.parameters["rate"].value == 50


def test_a_parameter_can_give_way_to_a_formula_of_another():
    a = counting("a", gna.Parameter("half", 0.0), 2.0)
    b = counting("b", gna.Parameter("whole", 0.0), 9.0)
    result = (a + b.replace({"whole": 2 * a.parameters["half"]})).fit()
    assert result.values == approx({"half": (2 + 2 * 9) / 5})
    assert result.errors["half"] == approx(5**-0.5)


def test_what_would_count_twice_is_refused():
    rate = gna.Parameter("rate", 1.0, sigma=1.0)
    a = counting("a", rate, 2.0)
    with pytest.raises(gna.WiringError, match="same data"):
        a + a
    with pytest.raises(gna.WiringError, match="may be in a covariance"):
        a + counting("b", rate, 2.0, free=[])
    with pytest.raises(gna.WiringError, match='Both models constrain "rate"'):
        a + gna.Model(rate, gna.variable(1.0), 2 * a.statistic, rate)


def test_a_forgotten_pull_is_noticed():
    rate, data = gna.Parameter("rate", 1.0, sigma=1.0), gna.variable(2.0)
    with pytest.raises(gna.WiringError, match="no pull term"):
        gna.Model(rate, data, (rate - data) ** 2, rate)


def test_elements_that_a_model_fixes_stay_fixed_in_a_joint_fit():
    x = gna.Parameter("x", 0.0, axes={"site": ["near", "far"]})
    data = gna.variable([1.0, 2.0], {"site": ["near", "far"]})
    a = gna.Model(x, data, gna.chi2(x, data, variance=1.0), x, fix={"x[far]": 5.0})
    joint = a + counting("b", gna.Parameter("y", 0.0), 3.0)
    np.testing.assert_allclose(joint.fit().values["x"], [1, 5], atol=1e-6)
    assert "3 bins, 2 values to fit" in repr(joint)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": [1.0]}, "data must be an output"),
        ({"free": ["rat"]}, 'Did you mean "rate"'),
        ({"free": [gna.Parameter("other", 1.0)]}, "not among the parameters"),
        ({"free": [], "fix": {"rate": 1}}, "set its value"),
    ],
)
def test_a_mistaken_model_names_the_cause(change, message):
    x = gna.Parameter("rate", 1.0)
    with pytest.raises(gna.WiringError, match=message):
        gna.Model(**{"prediction": x, "data": x, "statistic": x**2, "parameters": x} | change)


def test_a_model_pickles_with_its_labels_and_correlations():
    tree = gna.Parameters(gna.Parameter(name, 0.0, sigma=1.0, unit="m") for name in "xy")
    tree.correlate(["x", "y"], 0.5)
    data = gna.variable(2.0)
    model = gna.Model(tree["x"], data, (tree["x"] - data) ** 2 + gna.pulls(tree), tree)
    copy = pickle.loads(pickle.dumps(model))
    copy.data.value = 4.0
    assert copy.fit().values == approx({"x": 2.0, "y": 1.0})
    assert copy.parameters["y"].unit == "m"
    assert gna.covariance(sum(copy.free), copy.parameters).value == approx(3)


def measuring(p, seen, constraint):
    data = gna.variable(seen)
    return gna.Model(p, data, sum([gna.chi2(p, data, variance=1.0), constraint]), p)


@pytest.mark.parametrize(
    "constrain",
    [
        lambda p, width: gna.lognormal_pull(p, width),
        lambda p, width: gna.asymmetric_pull(p, below=1, above=width),
    ],
)
def test_a_constraint_of_any_shape_counts_once_if_both_agree_on_it(constrain):
    p = gna.Parameter("p", 1.0)
    a, b, other = (measuring(p, 3.0, constrain(p, width)) for width in (2, 2, 3))
    p.value = 2.0
    assert (a + b).statistic.value == approx(2 + constrain(p, 2).value)
    with pytest.raises(gna.WiringError, match='Both models constrain "p"'):
        a + other


def test_constraints_written_by_hand_are_not_added_silently():
    p = gna.Parameter("p", 1.0)
    a = measuring(p, 3.0, (p - 1) ** 2)
    nested = measuring(p, 3.0, gna.wire("Pull", p, 1.0, 1.0))
    for b in (
        measuring(p, 3.0, (p - 1) ** 2),
        measuring(p, 3.0, gna.lognormal_pull(p, 2)),
        gna.Model(p, nested.data, 2 * nested.statistic, p),
    ):
        with pytest.raises(gna.WiringError, match='Both models constrain "p"'):
            a + b


def test_one_statistic_cannot_hold_a_constraint_twice():
    p = gna.Parameter("p", 1.0, sigma=1.0)
    a, b = (measuring(p, 3.0, gna.pulls(p)) for _ in range(2))
    for twice in (a.statistic + b.statistic, a.statistic + a.statistic):
        with pytest.raises(gna.WiringError, match='constrains "p" twice'):
            gna.Model(p, a.data, twice, p)
    mu, data = p * gna.constant([1.0, 2.0], "bin"), gna.variable([1.0, 2.0], "bin")
    both = gna.chi2(mu, data, covariance=gna.covariance(mu, p)) + gna.pulls(p)
    with pytest.raises(gna.WiringError, match="in a covariance too"):
        gna.Model(mu, data, both, p)


def test_fixed_takes_effect_after_the_model_is_built():
    a, b = gna.Parameter("a", 1.0), gna.Parameter("b", 2.0, fixed=True)
    mean, data = a + b * gna.constant([-1.0, 1], "x"), gna.variable([1.0, 9], "x")
    model = gna.Model(mean, data, gna.chi2(mean, data, 2.0), [a, b], starts={"a": [0, 9]})
    assert model.fit().values == pytest.approx({"a": 5})
    a.fixed, b.fixed = True, False
    for same in (model, pickle.loads(pickle.dumps(model))):
        assert [p.name for p in same.free] == ["b"]
        assert same.fit().values == pytest.approx({"a": 1, "b": 4})
    assert tuple(*gna.scan(model, "b").intervals(sigma=1)) == pytest.approx((3, 5), abs=1e-3)
    assert gna.fit_toys(model, 2000, seed=1).std == pytest.approx({"b": 1}, abs=0.06)
    assert gna.impacts(model).errors == pytest.approx({"b": 1})


def test_a_change_of_fixed_that_the_statistic_cannot_follow_is_refused():
    rate, flux = gna.Parameter("rate", 1.0), gna.Parameter("flux", 1.0, sigma=0.1)
    mass = gna.Parameter("mass", 1.0, sigma=0.1, fixed=True)
    mean, data = rate * flux * mass * gna.constant([5.0, 9], "x"), gna.variable([6.0, 8], "x")
    statistic = gna.chi2(mean, data, 1.0, covariance=gna.covariance(mean, flux))
    model = gna.Model(mean, data, statistic, [rate, flux, mass], free=[rate])
    for p, message in ((flux, "went into a covariance"), (mass, "no pull term")):
        p.fixed = not p.fixed
        with pytest.raises(gna.WiringError, match=message):
            model.fit()
        p.fixed = not p.fixed


def test_a_penalty_inside_a_term_does_not_count_twice_in_a_joint_model():
    rate = gna.Parameter("rate", 1.0)

    def model(name):
        data = gna.variable(3.0)
        statistic = 0.5 * (gna.chi2(rate, data, 1.0) + (rate - 1) ** 2)
        return gna.Model(rate + 0, data, statistic, [rate], name=name)

    with pytest.raises(gna.WiringError, match='Both models constrain "rate"'):
        model("near") + model("far")
