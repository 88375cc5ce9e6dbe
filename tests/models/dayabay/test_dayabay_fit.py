"""Fits against a separate implementation in JAX, whose errors are from the Gauss-Newton matrix."""

import numpy as np
import pytest
from pytest import approx

import gna
from gna.models import dayabay

HEADLINE = {"sin2_2theta13": (0.085468, 0.00215), "dm2_32": (2.47217e-3, 0.0554e-3)}
FROZEN = {"sin2_2theta13": (0.085340, 0.00233), "dm2_32": (2.47121e-3, 0.0592e-3)}
INVERTED = {"sin2_2theta13": (0.085468, 0.00215), "dm2_32": (-2.57656e-3, 0.0554e-3)}


def distance(result, expected):
    """The larger of the two oscillation parameters' offsets, in errors."""
    return max(
        abs(result.values[name] - value) / error for name, (value, error) in expected.items()
    )


def summary(result):
    return {name: (result.values[name], result.errors[name]) for name in HEADLINE}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "statistic", "expected"),
    [
        ({"statistic": "cnp", "covariance": "follows"}, 555.994, HEADLINE),
        ({"statistic": "cnp", "ordering": "inverted"}, 555.994, INVERTED),
        ({"covariance": "frozen"}, 551.104, FROZEN),
    ],
    ids=["headline", "inverted", "frozen"],
)
def test_fit_finds_the_reference_minimum(options, statistic, expected, device):
    result = dayabay.build(**options).fit()
    assert result.converged
    assert result.device == device
    assert result.statistic == approx(statistic, abs=1e-3)
    # Stopping within 1e-6 of the minimum of chi2 leaves 0.001 sigma.
    assert distance(result, expected) < 0.002
    for name, (_, error) in expected.items():
        assert result.errors[name] == approx(error, rel=0.025)


def test_the_default_fit_has_the_published_errors(headline):
    published = {"sin2_2theta13": (0.0851, 0.0024), "dm2_32": (2.466e-3, 0.060e-3)}
    assert distance(headline, published) < 0.15
    for name, (_, error) in published.items():
        assert headline.errors[name] == approx(error, rel=0.07)


def test_the_collaborations_statistic_agrees_with_its_model():
    headline = dayabay.build(statistic="cnp").fit()
    # Its fit with MIGRAD. It reads the backgrounds' uncertainties as relative ones.
    theirs = {"sin2_2theta13": (0.085437, 0.00216), "dm2_32": (2.47264e-3, 0.0559e-3)}
    assert distance(headline, theirs) < 0.02
    assert headline.statistic == approx(555.054, abs=1)


def test_float32_lands_on_the_same_minimum(headline, device):
    with gna.precision("float32"):
        result = dayabay.build().fit()
    assert result.converged
    assert distance(result, summary(headline)) < 0.05


def test_gpu_agrees_with_cpu(headline, gpu):
    with gna.cuda:
        result = dayabay.build().fit()
    assert (result.device, headline.device) == ("cuda", "cpu")
    assert distance(result, summary(headline)) < 0.01


@pytest.mark.slow
def test_asimov_fit_returns_to_the_nominal_point():
    result = dayabay.build(asimov=True).fit(start={"sin2_2theta13": 0.07, "dm2_32": 2.3e-3})
    assert result.statistic == approx(0, abs=1e-5)
    truth = {"sin2_2theta13": (0.0856, 0.0023), "dm2_32": (2.453e-3, 0.06e-3)}
    assert distance(result, truth) < 0.002


@pytest.mark.slow
def test_a_linear_group_gives_the_same_minimum_as_pulls_or_in_the_covariance():
    # True when the statistical variance is constant, as Neyman's is.
    marginal = dayabay.build(statistic="neyman").fit()
    pulled = dayabay.build(statistic="neyman", pulls=["backgrounds"]).fit()
    assert pulled.statistic == approx(marginal.statistic, abs=1e-4)
    assert distance(pulled, summary(marginal)) < 0.003


@pytest.mark.slow
def test_fixing_a_parameter_one_error_away_costs_one_unit_of_chi2(headline):
    value = headline.values["sin2_2theta13"] + headline.errors["sin2_2theta13"]
    result = dayabay.build(fix={"sin2_2theta13": value}).fit()
    assert result.values["sin2_2theta13"] == value
    assert result.statistic - headline.statistic == approx(1, abs=0.02)


def test_toys_do_not_draw_a_fixed_element_of_the_covariance():
    toys = dayabay.build(fix={"power[R2]": 2.0}).toys(2, seed=1, nuisances="parameters")
    power = toys.truth["power"].data
    assert power[:, 1].tolist() == [2, 2] and power[0, 0] != power[1, 0]


def test_fixed_elements_stay_where_they_are_put():
    fix = {"spectrum_shape[3]": 0.01, "fractions[R2,Pu239]": 1.02}
    result = dayabay.build(pulls=["fractions"], fix=fix).fit()
    assert result.values["spectrum_shape"][3] == 0.01
    assert result.values["fractions"][1, 2] == 1.02
    assert result.errors["fractions"][1, 2] == 0


@pytest.mark.slow
def test_fit_of_every_parameter_ends_where_scipy_cannot_improve_it():
    from scipy.linalg import solve_triangular
    from scipy.optimize import minimize

    model = dayabay.build(statistic="cnp", pulls="all")
    free, result = model.free, model.fit()
    assert sum(p.size for p in free) == 1078
    assert result.converged
    assert result.statistic < 579.8
    assert distance(result, HEADLINE) < 0.3

    # Whitening with the approximate curvature makes L-BFGS a strong opponent in 1078 dimensions.
    slopes = gna.jacobian(model.prediction, free).data.reshape(546, 1078)
    priors = [np.zeros(p.size) if p.sigma is None else np.ravel(p.sigma) ** -2.0 for p in free]
    curvature = (slopes.T / model.data.data.ravel()) @ slopes + np.diag(np.concatenate(priors))
    steps = solve_triangular(np.linalg.cholesky(curvature), np.eye(1078), lower=True).T

    best = np.concatenate([np.ravel(result.values[p.name]) for p in free])
    statistic = gna.plan(model.statistic, vary=free)
    gradient = gna.plan(gna.gradient(model.statistic, free), vary=free)

    def objective(whitened):
        parts = np.split(best + steps @ whitened, np.cumsum([p.size for p in free])[:-1])
        point = {p: part.reshape(p.shape) for p, part in zip(free, parts, strict=True)}
        return float(statistic(point)), gradient(point) @ steps

    assert objective(np.zeros(1078))[0] == approx(result.statistic, abs=1e-6)
    options = {"maxfun": 300, "ftol": 1e-12}
    rival = minimize(objective, np.zeros(1078), jac=True, method="L-BFGS-B", options=options)
    assert result.statistic - rival.fun < 0.01


@pytest.mark.slow
def test_poisson_fit_agrees_with_the_headline_one():
    result = dayabay.build(statistic="poisson").fit()
    assert result.converged
    assert distance(result, HEADLINE) < 0.3
