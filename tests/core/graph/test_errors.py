"""Mistakes are named, and the graph survives them."""

import numpy as np
import pytest

import gna


def ones(axes, name, dtype=float):
    return gna.constant(np.ones(axes.size, dtype), axes, name)


def assert_names(error, *words):
    assert [word for word in words if word not in str(error.value)] == [], error.value


def test_a_cycle_is_refused_and_the_nodes_can_still_be_wired():
    first, second = gna.Node("Exp", "first"), gna.Node("Exp", "second")
    first.outputs["result"] >> second.inputs["x"]
    with pytest.raises(gna.WiringError, match="cycle") as error:
        second.outputs["result"] >> first.inputs["x"]
    assert_names(error, "first", "second")
    with pytest.raises(gna.WiringError, match="cycle"):
        first.outputs["result"] >> first.inputs["x"]
    0.0 >> first.inputs["x"]
    assert second.outputs["result"].data == pytest.approx(np.e)


@pytest.mark.parametrize(
    "use",
    [
        lambda output, x: output.data,
        lambda output, x: output.axes,
        lambda output, x: output + 1,
        lambda output, x: output.node.freeze(),
        lambda output, x: gna.plan(output, vary=x),
        lambda output, x: gna.substitute(output, {x: 2.0}).data,
        lambda output, x: gna.substitute(x + 1, {x: output}),
        lambda output, x: gna.jacobian(output, x),
        lambda output, x: gna.gradient(output, x),
        lambda output, x: gna.fit(output, x),
    ],
)
def test_an_unbound_input_is_named(use):
    x, half = gna.Parameter("x", 1.0), gna.Node("Add", "half")
    x >> half.inputs["a"]
    with pytest.raises(gna.WiringError, match='"half", input "b": not bound'):
        use(half.outputs["result"], x)


def test_a_wired_input_cannot_be_bound_again():
    node = gna.Node("Exp", "done")
    0.0 >> node.inputs["x"]
    with pytest.raises(gna.WiringError, match="done.*already bound"):
        1.0 >> node.inputs["x"]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (gna.Axis("e", 2), gna.Axis("e", 3)),
        (gna.Axis("e", 1), gna.Axis("e", 3)),
        (gna.Axis("e", labels=["a", "b"]), gna.Axis("e", labels=["b", "a"])),
        (gna.Axis("e", edges=[0, 1, 2]), gna.Axis("e", edges=[0, 1.001, 2])),
    ],
    ids=["sizes", "size one", "labels", "edges"],
)
@pytest.mark.parametrize(
    "combine", [lambda a, b: a + b, gna.chi2, lambda a, b: gna.contract(a, b, over="e")]
)
def test_axes_that_disagree_name_both_operands(left, right, combine):
    with pytest.raises(gna.WiringError) as error:
        combine(ones(left, "predicted"), ones(right, "measured"))
    assert_names(error, "predicted", "measured", '"e"')


def test_a_failed_binding_can_be_mended():
    node = gna.Node("Add", "total")
    ones(gna.Axis("e", 2), "a") >> node.inputs["a"]
    with pytest.raises(gna.WiringError, match="total"):
        ones(gna.Axis("e", 3), "b") >> node.inputs["b"]
    ones(gna.Axis("e", 2), "b") >> node.inputs["b"]
    assert node.outputs["result"].data.tolist() == [2, 2]


def test_mixed_precisions_name_both_operands():
    axis = gna.Axis("e", 2)
    narrow, wide = ones(axis, "narrow", np.float32), ones(axis, "wide")
    with pytest.raises(gna.WiringError) as error:
        narrow + wide
    assert_names(error, "narrow", "wide", "float32", "float64")
    assert (2 * narrow).dtype == (narrow + wide.astype("float32")).dtype == np.float32


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x: x.sum("enrgy"), ["enrgy", "spectrum"]),
        (lambda x: x.sel(site="middle"), ["middle", "near"]),
        (lambda x: x.sel(energy=3), ["energy", "3"]),
        (lambda x: x.transpose("time"), ["time", "spectrum"]),
        (lambda x: x.rename({"site": "energy"}), ["energy", "spectrum"]),
        (lambda x: x.rename({"site": gna.Axis("hall", 5)}), ["hall"]),
        (lambda x: x.astype(str), ["float32"]),
        (lambda x: x + np.ones(7), ["(7,)"]),
        (lambda x: gna.matvec(x, x, over="energy"), ["energy'"]),
        (lambda x: gna.rebin(x, "energy", [0, 1]), ["energy", "edges"]),
        (lambda x: gna.chi2(x, x, "persn"), ["persn", "pearson"]),
        (lambda x: gna.chi2(x, gna.constant([1.0], "time")), ["share no axis"]),
        (lambda x: gna.chi2(x, x, over="time"), ["time"]),
        (lambda x: gna.contract(over=[]), ["operands"]),
        (lambda x: gna.substitute(x + 1, {x: gna.constant([1.0], "energy")}), ["spectrum"]),
        (lambda x: gna.plan(x + 1, vary=[])({x: 1.0}), ["spectrum", "vary"]),
        (lambda x: gna.plan(x + 1, vary=x)({x: [1, 2, 3, 4]}), ["spectrum", "(4,)"]),
        (lambda x: gna.jacobian(x + 1, [x, x]), ["spectrum"]),
        (lambda x: gna.fit(x.sum(), [x]), ["Parameter"]),
        (lambda x: x.node.freeze(), ["spectrum"]),
        (lambda x: (-x).node.switch_function("fast"), ["fast", "main"]),
        (lambda x: gna.Node("Exq"), ["Exq", "Exp"]),
        (lambda x: gna.Node("Sum"), ["over"]),
        (lambda x: gna.Node("Sum", over="i", under="j"), ["under"]),
        (lambda x: gna.Node("Exp").inputs["y"], ['"y"', "x"]),
    ],
)
def test_a_mistake_is_described_in_the_users_own_names(mistake, words):
    x = gna.variable(np.ones((2, 3)), [{"site": ["near", "far"]}, "energy"], "spectrum")
    with pytest.raises(gna.WiringError) as error:
        mistake(x)
    assert_names(error, *words)


@pytest.mark.parametrize(("value", "word"), [(1e50, "overflow"), (1e-43, "underflow")])
@pytest.mark.parametrize("how", ["astype", "scope", "substitute", "plan"])
def test_a_cast_out_of_range_names_the_node_and_can_be_mended(device, value, word, how):
    x = gna.variable([value, value], "i")
    if how == "astype":
        output = x.astype("float32").named("target")
    elif how == "substitute":
        output = gna.substitute(abs(x).named("target"), precision="float32")
    else:
        with gna.precision("float32"):
            output = abs(x).named("target")
    read = gna.plan(output, vary=x) if how == "plan" else lambda: output.data
    with pytest.raises(gna.Error, match=word) as error:
        read()
    assert_names(error, "target", "float32")
    x.value = [1, 2]
    assert read().tolist() == [1, 2]


def test_a_tail_that_vanishes_beside_larger_values_may_be_cast(device):
    assert gna.variable([1, 1e-60, np.inf], "i").astype("float32").data.tolist() == [1, 0, np.inf]


def test_a_float32_plan_does_not_overflow_where_lazy_nodes_do_not(device):
    x = gna.variable(np.array([1e20, 2e20], np.float32), "i")
    scaled = x * 1e-20
    total = (scaled * scaled).sum()
    np.testing.assert_allclose([total.data, gna.plan(total, vary=x)()], 5, 1e-6)


def test_folded_constants_stay_float64(device):
    scale = gna.Parameter("scale", 2.0)
    rate = gna.variable([1e-43, 2e-43], "i") * gna.variable(1e45)
    with gna.precision("float32"):
        events = scale * rate
    np.testing.assert_allclose(gna.plan(events, vary=scale)(), [200, 400], 1e-6)


@pytest.mark.parametrize(
    "read",
    [
        lambda huge, x: huge.data,
        lambda huge, x: gna.plan(huge, vary=x)(),
        lambda huge, x: gna.jacobian(huge, x).data,
    ],
    ids=["lazy", "plan", "jacobian"],
)
def test_a_read_that_cannot_fit_is_refused_and_the_graph_works_afterwards(device, read):
    x = gna.variable(1.0)
    row, column = (x * gna.constant(np.ones(1_000_000), name) for name in ("row", "column"))
    with pytest.raises(gna.OutOfMemoryError) as error:
        read((row + column).named("huge"), x)
    assert_names(error, "Node", "row: 1000000", "column: 1000000")
    assert row.sum().data == 1e6


def test_a_size_beyond_64_bits_is_refused():
    a, b, c, d = (gna.constant(np.ones(65536), name) for name in "abcd")
    with pytest.raises(gna.Error, match="65536"):
        _ = gna.contract(a, b, c, d, over=[]).data


def test_a_batch_is_read_in_chunks_where_the_whole_would_not_fit(device):
    x = gna.variable(1.0)
    outer = x * gna.constant(np.ones(2000), "row") * gna.constant(np.ones(2000), "column")
    points = np.arange(300_000.0)
    scan = gna.substitute(outer.sum(), {x: gna.constant(points, "point")})
    np.testing.assert_allclose(scan.data, 4e6 * points)


def test_an_error_on_any_thread_of_a_large_plan_is_reported(set_threads):
    set_threads(4)
    good = np.linspace(1, 9, 2_000_000)
    energy = gna.variable(good, "i")
    mixing = {"sin2_2theta12": 0.85, "sin2_2theta13": 0.085, "dm2_21": 7.5e-5, "dm2_32": 2.5e-3}
    plan = gna.plan(gna.survival(energy, gna.constant([1e3, 2e3], "j"), **mixing), [energy])
    for _ in range(20):
        with pytest.raises(gna.EvaluationError, match="energy must be positive"):
            plan({energy: -good})
