import numpy as np
import pytest
from inference_models import gaussian
from pytest import approx

import gna

SHAPES = np.random.default_rng(1).normal(size=(12, 7))
PRIOR = np.diag([0.3, 0.3, 0.3, 0.5, 0.2]) ** 2
PRIOR[0, 1] = PRIOR[1, 0] = 0.6 * 0.3 * 0.3
PRIOR[3, 4] = PRIOR[4, 3] = -0.5 * 0.5 * 0.2


def linear(marginal):
    """Two free numbers, a correlated array, and two numbers that are correlated."""
    correlation = PRIOR[:3, :3] / 0.09
    p = gna.Parameters(
        [gna.Parameter("a", 1.0), gna.Parameter("b", 1.0)],
        gna.Parameter("scale", np.zeros(3), sigma=0.3, correlation=correlation, axes="k"),
        [gna.Parameter("u", 0.0, sigma=0.5), gna.Parameter("v", 0.0, sigma=0.2)],
    )
    p.correlate(["u", "v"], -0.5)
    columns = zip("abuv", SHAPES.T[[0, 1, 5, 6]], strict=True)
    mean = sum(p[name] * gna.constant(column, "bin") for name, column in columns)
    mean = mean + (p["scale"] * gna.constant(SHAPES[:, 2:5], ["bin", "k"])).sum("k")
    data = gna.variable(np.arange(12.0) / 4, "bin")
    covariance = gna.covariance(mean, [p[name] for name in marginal]) if marginal else None
    if marginal:
        covariance.node.freeze()
    statistic = gna.chi2(mean, data, variance=1.0, covariance=covariance)
    if pulled := [p[name] for name in ("scale", "u", "v") if name not in marginal]:
        statistic = statistic + gna.pulls(pulled)
    return gna.Model(mean, data, statistic, p, free=[name for name in p if name not in marginal])


@pytest.mark.parametrize("marginal", [(), ("scale",), ("scale", "u", "v")])
def test_impacts_are_those_of_least_squares_with_pulls_or_a_covariance(device, marginal):
    free, shifts = SHAPES[:, :2], SHAPES[:, 2:]
    inverse = np.linalg.inv(np.eye(12) + shifts @ PRIOR @ shifts.T)
    covariance = np.linalg.inv(free.T @ inverse @ free)
    estimator = covariance @ free.T @ inverse
    model = linear(marginal)
    found = gna.impacts(model)
    for k, name in enumerate("ab"):
        s = estimator[k] @ shifts
        variances = {"scale": s[:3] @ PRIOR[:3, :3] @ s[:3], "u, v": s[3:] @ PRIOR[3:, 3:] @ s[3:]}
        assert found.groups[name] == approx({g: v**0.5 for g, v in variances.items()})
        assert found.statistical[name] == approx(np.linalg.norm(estimator[k]))
        assert found.errors[name] == approx(covariance[k, k] ** 0.5)
    joined = gna.impacts(model, "b", groups={"all": ["scale", "u", "v"]})
    assert joined.groups["b"] == approx({"all": sum(variances.values()) ** 0.5})
    assert model.parameters["a"].value == 1


def test_a_lognormal_constraint_has_its_width():
    rate, factor = gna.Parameter("rate", 90.0), gna.Parameter("factor", 1.0)
    data = gna.variable(100.0)
    statistic = gna.poisson(rate * factor, data) + gna.lognormal_pull(factor, 1.2)
    found = gna.impacts(gna.Model(rate * factor, data, statistic, [rate, factor]))
    assert found.groups["rate"] == approx({"factor": 100 * np.log(1.2)}, rel=1e-3)
    assert found.statistical["rate"] == approx(10, rel=1e-3)


@pytest.mark.parametrize("variance", [None, "cnp", 100.0])
def test_a_matrix_is_a_group_under_its_name(device, variance):
    norm, data = gna.Parameter("norm", 1.0), gna.variable(np.full(4, 100.0), "bin")
    mean, axes = norm * gna.constant(data.data, "bin"), ["bin", "bin'"]
    matrix = gna.constant(np.full((4, 4), 9.0), axes, "flux") + gna.constant(64 * np.eye(4), axes)
    statistic = gna.chi2(mean, data, variance, covariance=matrix)
    found = gna.impacts(gna.Model(mean, data, statistic, [norm]))
    assert found.groups["norm"] == approx({"flux": 0.03, "covariance": 0.04}, rel=1e-4)
    assert found.statistical["norm"] == approx(0.05, rel=1e-4)


def test_a_matrix_is_not_counted_again_beside_its_parameter():
    norm, flux = gna.Parameter("norm", 1.0), gna.Parameter("flux", 1.0, sigma=0.03)
    data = gna.variable(np.full(4, 100.0), "bin")
    mean = norm * flux * gna.constant(data.data, "bin")
    for own in (gna.covariance(mean, flux), gna.constant(np.full((4, 4), 9.0), ["bin", "bin'"])):
        statistic = gna.chi2(mean, data, 100.0, covariance=own + 16)
        found = gna.impacts(gna.Model(mean, data, statistic, [norm, flux], free=[norm]))
        assert found.groups["norm"] == approx({"flux": 0.03, "covariance": 0.04}, rel=1e-4)


def test_a_finite_simulation_and_a_poisson_constraint_have_their_parts():
    rate, factor = gna.Parameter("rate", 90.0), gna.Parameter("factor", 1.0)
    data = gna.variable(100.0)
    statistic = gna.barlow_beeston(rate * factor, data, 49.0) + gna.poisson_pull(factor, 25)
    found = gna.impacts(gna.Model(rate * factor, data, statistic, [rate, factor]))
    assert found.groups["rate"] == approx({"factor": 20, "finite simulation": 7}, rel=1e-3)
    assert found.statistical["rate"] == approx(10, rel=1e-3)


def test_without_nuisances_all_is_statistical():
    found = gna.impacts(gaussian(3))
    assert (found.groups["mu"], found.statistical["mu"]) == ({}, approx(1))


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"g": ["u"]}, "share a group"),
        ({"g": ["a"]}, "no constraint"),
        ({"g": ["scale"], "h": ["scale"]}, "in the groups"),
        ({"g": ["scael"]}, "Did you mean"),
        (["scale"], "dict"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(gna.WiringError, match=message):
        gna.impacts(linear(()), groups=groups)
