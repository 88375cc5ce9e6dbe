"""Another experiment's table of chi-square as a term."""

import pytest
from numpy.testing import assert_allclose

import gna


def models():
    """A measurement of 1 +- 1, and the same with a table that says 3 +- 1."""
    mass, seen = gna.Parameter("mass", 2.0), gna.variable(1.0)
    own = gna.Model(mass, seen, gna.chi2(mass, seen, sigma=1.0), [mass], name="own")
    table = gna.Model({}, {}, gna.tabulated_term((mass - 3) ** 2 + 0 * mass, "Theirs"), [mass])
    return own, table


def test_a_fit_takes_the_table():
    own, table = models()
    result = (own + table).fit()
    assert_allclose([result.values["mass"], result.errors["mass"]], [2, 0.5**0.5], 1e-6)
    assert_allclose(result.statistic_by_sample["Theirs"], 1, 1e-6)


@pytest.mark.parametrize(
    "study",
    [
        lambda model: model.toys(5, seed=1).fit().values["mass"],
        lambda model: model.asimov().fit().errors["mass"],
        lambda model: gna.fit_toys(model, 20, seed=1).values["mass"],
        lambda model: gna.goodness_of_fit(model, 20, seed=1).statistic,
        lambda model: gna.feldman_cousins(model, {"mass": [-2, 1, 4]}, toys=50).delta_chi2,
    ],
)
def test_pseudo_data_leave_the_table_out_and_say_so(study):
    own, table = models()
    joint = (own + table).replace({"mass": gna.Parameter("mass", 2.0)})
    with pytest.warns(RuntimeWarning, match="Theirs is left out"):
        found = study(joint)
    assert_allclose(found, study(own), 0, 1e-6)


def test_a_table_alone_has_no_toys_and_does_not_count_twice():
    own, table = models()
    with pytest.raises(gna.WiringError, match="Theirs is only a table"):
        table.toys(5, seed=1)
    again = gna.Model({}, {}, gna.tabulated_term(own.prediction**2, "Theirs"), own.parameters)
    with pytest.raises(gna.WiringError, match="would count twice"):
        table + again
