"""The one set of oscillation parameters, and sums of models that are built on it."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gna


def measuring(name, mixing, outside=(), **measured):
    """A model in which each form is measured directly, as (value, error)."""
    forms = {form: mixing.form(form) for form in measured}
    data = {form: gna.variable(value) for form, (value, _) in measured.items()}
    terms = [gna.chi2(forms[x], data[x], sigma=error) for x, (_, error) in measured.items()]
    used = [mixing[x] for x in (*measured, *outside)]
    statistic = sum([*terms[1:], *map(mixing.outside, outside)], terms[0])
    return gna.Model(forms, data, statistic, used, name=name)


def beam(mixing, **truth):
    energy = gna.constant(np.linspace(800, 5000, 40), "energy")
    sign = gna.constant([1, -1], "beam")
    rates = 1e5 * gna.oscillation(energy, 1300e3, "mu", **mixing, lepton_number=sign, density=2.85)
    with mixing.temporarily(truth):
        data = gna.variable(rates.data, [rates.axis(name) for name in rates.axes])
    return gna.Model(rates, data, gna.poisson(rates, data), mixing, name="beam")


def test_the_other_forms_follow_from_the_six():
    mixing = gna.OscillationParameters(sin2_theta12=0.25, dm2_21=8e-5, dm2_31=2.5e-3)
    expected = {"sin2_2theta12": 0.75, "tan2_theta12": 1 / 3, "dm2_32": 2.42e-3, "dm2_ee": 2.48e-3}
    assert_allclose([mixing.form(name).value for name in expected], list(expected.values()))
    assert type(pickle.loads(pickle.dumps(mixing))) is gna.OscillationParameters


def test_a_fit_finds_the_other_ordering_and_octant(device):
    mixing = gna.OscillationParameters(fixed=["sin2_theta12", "dm2_21"])
    truth = {"dm2_31": -2.45e-3, "sin2_theta23": 0.43, "delta_cp": -1.5}
    result = beam(mixing, **truth).fit()
    assert_allclose([result.values[name] for name in truth], list(truth.values()), 1e-4)


def test_an_option_keeps_fits_to_one_ordering_and_octant():
    fixed = ["sin2_theta12", "dm2_21"]
    mixing = gna.OscillationParameters(ordering="inverted", octant="lower", fixed=fixed)
    model = beam(mixing)
    model.data.value = beam(gna.OscillationParameters()).data.data
    result = model.fit()
    assert result.values["dm2_31"] < 0 and result.values["sin2_theta23"] <= 0.5
    assert result.statistic > 100


def test_a_sum_holds_each_parameter_once():
    a = measuring("a", gna.OscillationParameters(), sin2_theta13=(0.020, 0.001))
    b = measuring("b", gna.OscillationParameters(), sin2_theta13=(0.024, 0.001))
    result = (a + b).fit()
    assert_allclose(result.values["sin2_theta13"], 0.022, 1e-5)
    assert_allclose(result.statistic, 8)


@pytest.mark.parametrize("asimov", [False, True])
def test_an_outside_value_counts_once_and_gives_way_to_a_measurement(asimov):
    a, b = (
        measuring(name, gna.OscillationParameters(), ["sin2_theta13"], dm2_21=(7e-5, 1e-6))
        for name in "ab"
    )
    a = a.asimov() if asimov else a
    assert_allclose((a + b).fit().errors["sin2_theta13"], 0.00058, 1e-6)
    c = measuring("c", gna.OscillationParameters(), sin2_theta13=(0.03, 0.005))
    for joint in (a + b + c, c + a + b):
        result = joint.fit()
        assert_allclose(result.values["sin2_theta13"], 0.03, 1e-4)
        assert_allclose(result.errors["sin2_theta13"], 0.005, 1e-6)


def test_a_model_that_only_fixed_a_quantity_does_not_drive_out_its_outside_value():
    a = measuring("a", gna.OscillationParameters(), ["sin2_theta13"], dm2_21=(7e-5, 1e-6))
    held = gna.OscillationParameters(fixed="sin2_theta13")
    b = measuring("b", held, ["sin2_theta13"], dm2_21=(7e-5, 1e-6))
    for joint in (a + b, b + a):
        assert_allclose(joint.fit().errors["sin2_theta13"], 0.00058, 1e-6)


def test_a_sum_fits_what_either_model_fits_in_the_ordering_that_either_chose():
    held = gna.OscillationParameters(ordering="inverted", fixed="dm2_31")
    a = measuring("a", held, dm2_31=(-2.4e-3, 1e-4))
    b = measuring("b", gna.OscillationParameters(), dm2_31=(-2.6e-3, 1e-4))
    joint = a + b
    assert_allclose(joint.fit().values["dm2_31"], -2.5e-3, 1e-5)
    assert joint.parameters["dm2_31"].bounds[1] == 0 and held["dm2_31"].fixed
    normal = measuring("c", gna.OscillationParameters(ordering="normal"), dm2_31=(2e-3, 1e-4))
    with pytest.raises(gna.WiringError, match="different orderings"):
        a + normal


@pytest.mark.parametrize(
    ("own", "usual"), [("sin2_2theta13", "sin2_theta13"), ("dm2_32", "dm2_31")]
)
def test_one_quantity_under_two_names_is_refused(own, usual):
    p, seen = gna.Parameter(own, 0.08), gna.variable(0.08)
    other = gna.Model(p, seen, gna.chi2(p, seen, sigma=0.01), [p])
    with pytest.raises(gna.WiringError, match=f'"{own}".*"{usual}".*one quantity'):
        other + measuring("a", gna.OscillationParameters(), **{usual: (0.02, 0.001)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dm2_32": 2e-3}, 'give "dm2_31"'),
        ({"deltacp": 0.02}, "Did you mean"),
        ({"ordering": "NO"}, "normal"),
        ({"ordering": "inverted", "dm2_31": 2e-3}, "dm2_31"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(gna.WiringError, match=message):
        gna.OscillationParameters(**options)
