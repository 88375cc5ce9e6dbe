"""Graphs survive pickling, with their sharing, their placement and what is frozen."""

import copy
import gc
import itertools
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gna
from gna import _core


def again(objects):
    return pickle.loads(pickle.dumps(objects))


# Steps on tables register no inputs, and have tests of their own.
@pytest.mark.parametrize(
    "kind", [kind for kind, (_, listed) in _core.registry().items() if any(x[0] for x in listed)]
)
def test_every_registered_example_comes_back_the_same(kind):
    for inputs, attributes, _ in _core.registry()[kind][1]:
        random, sources = np.random.default_rng(0), []
        for raw, low, high, given, _ in inputs:
            shape = [axis.size for axis in raw]
            values = np.reshape(given, shape) if given else random.uniform(low, high, shape)
            sources.append(gna.variable(values, [gna.Axis._of(axis) for axis in raw]))
        settings = {
            k: gna.Axis._of(v) if isinstance(v, _core.Axis) else v for k, v in attributes.items()
        }
        wired = gna.wire(kind, *sources, **settings)
        outputs = wired if isinstance(wired, tuple) else (wired,)
        for output, restored in zip(outputs, again(outputs), strict=True):
            assert (restored.node.kind, restored.axes) == (kind, output.axes)
            assert_array_equal(restored.data, output.data)


def test_a_source_keeps_all_that_is_known_of_it():
    axes = [gna.Axis("site", labels=["near", "far"]), gna.Axis("e", edges=[0, 1, 4])]
    p = gna.Parameter(
        "p", 1.0, sigma=0.1, correlation=[[1, 0.5], [0.5, 1]], bounds=(0, None), axes=axes, unit="m"
    )
    p.value, p.central, p.fixed = 2.0, 3.0, True
    q, narrow = again((p, gna.variable(np.float32([1, np.nan]), "i", "narrow")))
    for name in ("name", "value", "central", "sigma", "correlation", "bounds", "fixed", "unit"):
        assert_array_equal(getattr(q, name), getattr(p, name))
    assert (q.axis("site").labels, q.axis("e").edges.tolist()) == (("near", "far"), [0, 1, 4])
    assert (type(narrow), narrow.dtype, narrow.name) == (gna.Variable, np.float32, "narrow")


@pytest.mark.parametrize("duplicate", [again, copy.deepcopy])
def test_what_was_shared_is_shared_and_the_original_is_apart(duplicate):
    x = gna.Parameter("x", 1.0)
    shared = gna.exp(x).named("shared")
    a, b = shared + 1, shared * shared
    a2, x2, b2, shared2, node = duplicate([a, x, b, shared, shared.node])
    x2.value = 0.0
    assert (a2.value, b2.value, shared2.node.calls, x.value) == (2, 1, 1, 1)
    assert (node, node.name) == (shared2.node, "shared")


def test_placement_is_the_graphs_own_and_not_that_of_the_reader(device):
    x = gna.Parameter("x", 1.0, sigma=1.0)
    with gna.precision("float32"):
        narrow = gna.exp(x)
    switched = gna.sin(x)
    switched.node.switch_function("main")
    outputs = [narrow, switched, gna.cos(x), gna.pulls(x), gna.jacobian(gna.cos(x), x)]
    stored = pickle.dumps(outputs)
    with gna.cpu, gna.precision("float32"):
        restored = pickle.loads(stored)
    assert [(y.node.device, y.dtype) for y in restored] == [
        (y.node.device, y.dtype) for y in outputs
    ]


REWRITES = {
    "substitute": lambda y, p: gna.substitute(y, {p: gna.constant([1.0, 2.0], "n")}),
    "substitute by a formula": lambda y, p: gna.substitute(y, {p: p**2}),
    "move": lambda y, p: gna.substitute(y, precision="float32"),
    "jacobian": gna.jacobian,
    "gradient": lambda y, p: gna.gradient(y.sum(), p),
    "hessian": lambda y, p: gna.jacobian(gna.gradient(y.sum(), p), p),
    "covariance": gna.covariance,
    "pulls": lambda y, p: y + gna.pulls(p),
}


@pytest.mark.parametrize("rewrite", REWRITES.values(), ids=REWRITES)
def test_a_rewrite_comes_back_whatever_was_frozen_and_when(rewrite):
    for order in itertools.permutations(["freeze", "rewrite", "thaw", "set", "freeze result"]):
        if order.index("freeze result") < order.index("rewrite"):
            continue
        p = gna.Parameter("p", 0.5, sigma=0.1)
        inner = gna.exp(p * gna.constant([1.0, 2.0], "i"))
        y, result = inner * p, None
        for step in order:
            if step == "rewrite":
                result = rewrite(y, p)
            elif step == "set":
                p.value = 0.7
            elif step == "thaw":
                inner.node.unfreeze()
            else:
                (inner if step == "freeze" else result).node.freeze()
        graphs = (p, inner, result), again((p, inner, result))
        assert graphs[1][1].node.frozen == inner.node.frozen
        for thawed in (None, 2, 1):
            for graph in graphs:
                graph[0].value += 0.1
                if thawed:
                    graph[thawed].node.unfreeze()
            assert_allclose(graphs[1][2].data, graphs[0][2].data, 1e-6, err_msg=str(order))


def test_a_rewrite_that_changes_nothing_and_several_at_once():
    p, q = gna.Parameter("p", 1.0, sigma=1.0), gna.Parameter("q", 2.0, sigma=1.0)
    outputs = gna.substitute([p * q, gna.exp(q), p], {p: gna.constant([3.0, 4.0], "n")})
    outputs += [gna.jacobian(q * q, p), gna.jacobian(p, p), gna.pulls([]), gna.pulls([p, q])]
    outputs += gna.substitute([p], {p: q}) + [gna.covariance(q * 2, p)]
    for output, restored in zip(outputs, again(outputs), strict=True):
        assert_array_equal(restored.data, output.data)


def test_a_covariance_keeps_the_parameters_that_were_free_when_it_was_made():
    p, q = gna.Parameter("p", 1.0, sigma=1.0), gna.Parameter("q", 1.0, sigma=2.0, fixed=True)
    matrix = gna.covariance(p + q, [p, q])
    p.fixed, q.fixed = True, False
    matrix, p, q = again((matrix, p, q))
    assert (matrix.value, p.fixed, q.fixed) == (1, True, False)


def test_a_chain_of_ten_thousand_needs_no_recursion():
    y = x = gna.variable(0.0)
    for _ in range(10_000):
        y = y + 1
    y, x = again((y, x))
    x.value = 5.0
    assert y.value == 10_005


def test_nodes_wired_by_hand_come_back_even_half_wired():
    last, first = gna.Node("Add", "last"), gna.Node("Normalize", over="i")
    first.outputs["result"] >> last.inputs["a"]
    last, first = again((last, first))
    gna.constant([1.0, 3.0], "i") >> first.inputs["x"]
    2.0 >> last.inputs["b"]
    assert_array_equal(again(last).outputs["result"].data, [2.25, 2.75])


@pytest.mark.slow
def test_a_long_chain_pickles_while_another_pickle_of_it_is_open():
    y = gna.variable(0.0)
    for _ in range(2000):
        y = y + 1
    memo = {}
    assert copy.deepcopy(y, memo).value == again(y).value == 2000
    z = y
    for _ in range(2000):
        z = z + 1
    again([z, z.node])
    assert copy.deepcopy(z, memo).value == 4000
    with ThreadPoolExecutor(3) as pool:
        assert [z.value for z in pool.map(again, [y] * 3)] == [2000] * 3


def test_many_outputs_of_one_graph_store_it_once():
    chain = [gna.variable(0.0)]
    for _ in range(1000):
        chain.append(chain[-1] + 1)
    assert len(pickle.dumps(chain)) < 2 * len(pickle.dumps(chain[-1]))


def test_a_plan_says_that_it_does_not_pickle():
    x = gna.variable(1.0)
    with pytest.raises(gna.Error, match="outputs"):
        pickle.dumps(gna.plan(x * x, x))


def test_a_pickle_of_a_later_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("gna.pickles.writing.VERSION", 2)
        stored = pickle.dumps(gna.variable(1.0))
    with pytest.raises(gna.DataError, match="Upgrade"):
        pickle.loads(stored)


def test_another_process_fits_the_same_toys():
    rate, norm = gna.Parameter("rate", 20.0), gna.Parameter("norm", 1.0, sigma=0.1)
    mu, data = rate * gna.constant([1.0, 2.0], "bin") + 9 * norm, gna.variable([1.0, 1.0], "bin")
    toys = gna.Model(mu, data, gna.poisson(mu, data) + gna.pulls(norm), [rate, norm]).toys(
        5, seed=1
    )
    script = (
        "import pickle, sys; pickle.dump(pickle.load(sys.stdin.buffer).fit(), sys.stdout.buffer)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(toys), capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    assert_array_equal(pickle.loads(done.stdout).values["rate"], toys.fit().values["rate"])


def test_a_formula_alone_keeps_what_is_known_of_its_parameters():
    a, b = (gna.Parameter(name, 1.0, sigma=1.0, unit="m") for name in "ab")
    gna.Parameters(a, b).correlate(["a", "b"], 0.5)
    formula = pickle.loads(pickle.dumps(a + 2 * b))
    gc.collect()
    rate = gna.Parameter("rate", 0.0)
    data = gna.variable(0.0)
    model = gna.Model(rate, data, gna.chi2(rate, data, 1.0), [rate]).replace({"rate": formula})
    assert model.parameters["a"].unit == "m"
    # The formula is 3, with the variance 1 + 4 + 2 * 2 * 0.5, and the data have the variance 1.
    assert model.fit().statistic == pytest.approx(9 / 8)
