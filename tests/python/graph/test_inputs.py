"""Values in every form that users have them."""

import numpy as np
import pytest

import gna

TABLE = np.arange(6.0).reshape(2, 3)
FORMS = {
    "list": TABLE.tolist(),
    "tuple": tuple(map(tuple, TABLE)),
    "integers": TABLE.astype(np.uint8),
    "half precision": TABLE.astype(np.float16),
    "long double": TABLE.astype(np.longdouble),
    "Fortran order": np.asfortranarray(TABLE),
    "big-endian": TABLE.astype(">f8"),
    "strided": np.repeat(TABLE, 2, axis=1)[:, ::2],
    "reversed": TABLE[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": np.frombuffer(b"\0" + TABLE.tobytes(), offset=1).reshape(2, 3),
    "nothing masked": np.ma.array(TABLE),
}
NOT_NUMBERS = {
    "masked": np.ma.masked_greater(TABLE, 4),
    "strings": TABLE.astype(str),
    "string": "1.5",
    "none": None,
    "holes": [[1, None, 3], [4, 5, 6]],
    "ragged": [[1, 2, 3], [4]],
    "dates": TABLE.astype(int).astype("datetime64[D]"),
}


def zeros():
    return gna.variable(np.zeros((2, 3)), ["a", "b"])


def by_setting(values):
    x = zeros()
    x.value = values
    return x.value


def by_plan(values):
    x = zeros()
    return gna.plan(x + 0, vary=x)({x: values})


def by_substitute(values):
    x = zeros()
    return gna.substitute(x + 0, {x: values}).data


every_way_in = pytest.mark.parametrize(
    "enter",
    [
        pytest.param(lambda values: gna.constant(values, ["a", "b"]).data, id="constant"),
        pytest.param(lambda values: gna.Parameter("p", values, axes=["a", "b"]).value, id="p"),
        pytest.param(lambda values: (zeros() + values).data, id="operand"),
        by_setting,
        by_plan,
        by_substitute,
    ],
)


@every_way_in
@pytest.mark.parametrize("form", FORMS)
def test_real_numbers_are_taken_in_any_layout(enter, form):
    assert enter(FORMS[form]).tolist() == TABLE.tolist()


@every_way_in
@pytest.mark.parametrize("form", NOT_NUMBERS)
def test_anything_else_is_refused(enter, form):
    with pytest.raises(gna.WiringError):
        enter(NOT_NUMBERS[form])


@every_way_in
def test_an_imaginary_part_is_kept_or_refused_and_never_dropped(enter, request):
    if request.node.callspec.id in ("constant", "operand"):
        assert enter(TABLE + 1j).tolist() == (TABLE + 1j).tolist()
    else:
        with pytest.raises(gna.WiringError, match="real numbers"):
            enter(TABLE + 1j)


def test_numpy_on_the_left_wires_a_node():
    x = gna.variable([1.0, 2.0], "i")
    assert (np.array([3.0, 4.0]) * x).data.tolist() == [3, 8]
    assert (np.float32(2) - x).data.tolist() == [1, 0]


def test_a_bare_array_that_fits_two_axes_is_refused():
    with pytest.raises(gna.WiringError, match="axes"):
        gna.variable(np.ones((2, 2)), ["a", "b"]) * np.ones(2)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gna.constant([1.0, 2.0]),
        lambda: gna.constant([1.0, 2.0], ["a", "b"]),
        lambda: gna.constant(np.ones((2, 2)), ["a", "a"]),
        lambda: gna.constant([1.0, 2.0], {"a": ["one"]}),
        lambda: gna.Axis("a", labels=["same", "same"]),
        lambda: gna.Axis("a", edges=[0, 2, 1]),
        lambda: gna.Axis("a", edges=[]),
        lambda: gna.Axis("a", 3, labels=["x"]),
        lambda: gna.Axis("a", -1),
        lambda: gna.Axis("", 1),
    ],
)
def test_axes_that_do_not_describe_the_values_are_refused(make):
    with pytest.raises(gna.WiringError, match="(?i)ax[ie]s|shape"):
        make()


@pytest.mark.parametrize(
    "knowledge",
    [
        {"sigma": 0},
        {"sigma": [1, np.nan]},
        {"sigma": [1, 1, 1]},
        {"bounds": (2, 3)},
        {"bounds": (2, 0)},
        {"bounds": (np.nan, 3)},
        {"bounds": (0, 1, 2)},
        {"correlation": np.eye(2)},
        {"sigma": 1, "correlation": np.eye(3)},
        {"sigma": 1, "correlation": [[1, 2], [2, 1]]},
        {"sigma": 1, "correlation": [[1, 0.5], [0, 1]]},
        {"sigma": 1, "correlation": [[2, 0], [0, 2]]},
    ],
)
def test_a_parameter_that_contradicts_itself_is_named(knowledge):
    with pytest.raises(gna.WiringError, match="power"):
        gna.Parameter("power", [1.0, 1.0], axes="reactor", **knowledge)


@pytest.mark.parametrize("value", [-0.1, np.nan, np.inf])
def test_a_parameter_refuses_a_value_out_of_bounds_and_keeps_its_own(value):
    x = gna.Parameter("share", 0.5, bounds=(0, None))
    with pytest.raises(gna.WiringError, match="share"):
        x.value = value
    with pytest.raises(gna.WiringError, match="share"):
        gna.fit(x * x, x, start={x: value})
    assert x.value == 0.5


@pytest.mark.parametrize("make", [lambda: gna.constant(1.0), lambda: gna.variable(1.0) + 1])
def test_assigning_to_what_cannot_be_set_is_not_silently_ignored(make):
    with pytest.raises((AttributeError, gna.WiringError)):
        make().value = 2.0


BINS = gna.Axis("energy", edges=[1, 2, 4])
MIXING = {"sin2_2theta12": 0.85, "sin2_2theta13": 0.085, "dm2_21": 7.5e-5, "dm2_32": 2.5e-3}
MISTAKES = {
    "name of a file, but got Output": lambda x, p: gna.save(x, "x.csv"),
    "name of a file, but got Parameter": lambda x, p: x.plot(p),
    "name of a file, but got NoneType": lambda x, p: gna.load(None),
    "must be an output of a graph, not list": lambda x, p: gna.normalize([1.0, 2.0]),
    "Name its axes": lambda x, p: gna.solve(np.eye(2), [1, 2], "i"),
    "list of outputs": lambda x, p: gna.concatenate(x, "energy"),
    "Give its .name": lambda x, p: gna.contract(x, over=BINS),
    "Give its .data": lambda x, p: gna.Axis("e", edges=x),
    "Use edges=": lambda x, p: gna.Axis("e", np.arange(3.0)),
    "must be a list, not 2": lambda x, p: gna.constant([1, 2], {"a": 2}),
    "must be a pair": lambda x, p: gna.Parameter("a", 1.0, bounds=3),
    "True or False": lambda x, p: gna.Parameter("a", 1.0, fixed="no"),
    "dict of values": lambda x, p: gna.fit(x.sum(), p, fix=["norm"]),
    "must be an integer": lambda x, p: gna.fit(x.sum(), p, max_evaluations=1e3),
    'Did you mean "norm"': lambda x, p: gna.fit(gna.chi2(x, [3, 4]), p).values["nrom"],
    "energy must be positive": lambda x, p: gna.survival(0, 1600, **MIXING),
    "sin2_2theta13 must be from 0 to 1, but is 2": lambda x, p: gna.survival(
        x, 1600, **MIXING | {"sin2_2theta13": p}
    ),
    "cosine must be from -1 to 1": lambda x, p: gna.inverse_beta_decay(x, 30),
    "energy must be zero or": lambda x, p: gna.inverse_beta_decay_of_neutrino(np.nan, 0),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistaken_argument_is_named(cause):
    norm = gna.Parameter("norm", 2.0)
    with pytest.raises(gna.Error, match=cause):
        MISTAKES[cause](norm * gna.constant([1.0, 2.0], BINS), norm)


def test_a_loaded_column_serves_as_edges():
    assert gna.Axis("e", edges=gna.constant([1, 2, 4], "row")).edges.tolist() == [1, 2, 4]


def test_bare_coordinates_and_knots_take_the_precision_of_the_outputs_beside_them():
    x = gna.constant(np.float32([1.5, 3]), "event")
    assert gna.histogram({BINS: [3.0, 1.0]}, x, over="event").data.tolist() == [3, 1.5]
    assert gna.interpolate(x, [1, 3], [0, 8], "knot").data.tolist() == [2, 8]


@pytest.mark.parametrize("statistic", [gna.chi2, gna.poisson])
def test_swapping_the_prediction_and_the_data_gets_a_warning(statistic):
    data = gna.constant([1.0, 2.0], BINS)
    with pytest.warns(RuntimeWarning, match="goes first"):
        statistic(data, gna.Parameter("norm", 2.0) * data)


def test_a_pandas_column_serves_on_either_side():
    column, x = pytest.importorskip("pandas").Series([1, 2], [7, 3]), gna.constant([3.0, 5.0], "x")
    assert (column - x).data.tolist() == [-2, -3] and (x - column).data.tolist() == [2, 3]
