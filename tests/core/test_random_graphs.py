"""Every way of reading a graph against NumPy. GNA_SEEDS=FIRST:LAST tries other graphs."""

from math import prod

import numpy as np
import pytest
from random_graphs import RandomGraph, seeds, spread

import gna

CPU_SEEDS = {"small": 40, "empty": 10, "gemm": 8, "tiles": 8, "threads": 4}
GPU_SEEDS = {"small": 1, "empty": 1, "gemm": 1, "tiles": 1, "threads": 1}


pytestmark = pytest.mark.parametrize(
    ("device", "sizes", "seed"),
    [
        (device, sizes, seed)
        for device, counts in (("cpu", CPU_SEEDS), ("cuda", GPU_SEEDS))
        for sizes, count in counts.items()
        for seed in seeds(count)
    ],
    indirect=["device"],
)


@pytest.fixture
def graph(device, sizes, seed, set_threads):
    set_threads(3 if sizes == "threads" else 1)
    return RandomGraph([seed, len(sizes)], sizes, steps=6 + seed % 12)


def direction(graph, terms):
    steps = {term: graph.draw(term.axes) for term in terms}
    return steps, np.concatenate([step.ravel() for step in steps.values()])


def affordable(graph, elements):
    """Some variables, of at most so many elements in all; at the least a new single number."""
    chosen = []
    for term in graph.some(graph.variables):
        if term.output.size <= elements:
            chosen.append(term)
            elements -= term.output.size
    return chosen or [graph.source((), settable=True)]


def test_lazy_nodes_match_numpy(graph):
    for term in graph.terms:
        graph.check(term.output.data, graph.expected(term))
    for variable in graph.variables:
        graph.set(variable)
        graph.check(graph.last.output.data, graph.expected(graph.last))


def test_a_plan_matches_numpy_and_follows_its_fixed_sources(graph):
    wanted = [graph.last, *graph.some(graph.terms, least=0)[:2]]
    vary = graph.some(graph.variables)[:2]
    plan = gna.plan([term.output for term in wanted], vary=[term.output for term in vary])
    for changed in [*graph.variables, None]:
        values = {term: graph.draw(term.axes) for term in graph.some(vary, least=0)}
        results = plan({term.output: value for term, value in values.items()})
        for term, result in zip(wanted, results, strict=True):
            graph.check(result, graph.expected(term, values))
        if changed:
            graph.set(changed)


def test_a_plan_may_vary_an_intermediate_result(graph):
    middle = graph.pick(graph.terms)
    plan = gna.plan(graph.last.output, vary=[middle.output])
    values = graph.draw(middle.axes)
    graph.check(plan({middle.output: values}), graph.expected(graph.last, {middle: values}))


def test_a_plan_takes_a_batch_for_one_argument_and_values_for_the_others(graph):
    wanted = [graph.last, *graph.some(graph.terms)[:2]]
    batched, *others = graph.some(graph.terms, least=3)[:3]
    plan = gna.plan([t.output for t in wanted], vary=[t.output for t in (batched, *others)])
    points = np.stack([graph.draw(batched.axes) for _ in range(3)])
    values = {term: graph.draw(term.axes) for term in others}
    arguments = {term.output: value for term, value in values.items()}
    results = plan(arguments | {batched.output: gna.constant(points, ("p", *batched.axes))})
    for term, result in zip(wanted, results, strict=True):
        for point, got in zip(
            points, np.broadcast_to(result, (3, *term.output.shape)), strict=True
        ):
            graph.check(got, graph.expected(term, values | {batched: point}))


def check_batch(graph, wanted, counts):
    """Replaces a term or two by batches along the axes in `counts`, and compares some points."""
    batches = {}
    for name in counts:
        term = graph.pick(graph.variables if graph.random.random() < 0.8 else graph.terms)
        batches[term] = (*batches.get(term, ()), name)
    values, replacements = {}, {}
    for term, names in batches.items():
        axes = names + term.axes
        values[term] = graph.random.uniform(-1, 1.5, (*map(counts.get, names), *term.output.shape))
        order = tuple(graph.some(axes, least=len(axes)))
        replacements[term.output] = gna.constant(spread(values[term], axes, order), order)
    scan = gna.substitute(wanted.output, replacements)
    assert set(scan.axes) - set(counts) == set(wanted.axes)
    for _ in range(2):
        got = spread(scan.data, scan.axes, (*counts, *wanted.axes))
        got = np.broadcast_to(got, (*counts.values(), *wanted.output.shape))
        for share in (0, 0.37, 0.81, 0.999999):
            point = np.unravel_index(int(share * prod(counts.values())), tuple(counts.values()))
            at = dict(zip(counts, point, strict=True))
            changes = {t: values[t][tuple(map(at.get, names))] for t, names in batches.items()}
            graph.check(got[point], graph.expected(wanted, changes))
        graph.set(graph.pick(graph.variables))


def test_a_batch_matches_a_loop(graph):
    check_batch(graph, graph.last, graph.pick([{"p": 1}, {"p": 3}, {"p": 2, "q": 3}]))


def test_a_batch_too_large_for_one_chunk_matches_a_loop(graph):
    largest = max(term.output.size for term in graph.terms)
    count = max(min(1_500_000 // max(largest, 1), 100_000), 6)
    counts = graph.pick([{"p": count + 1}, {"p": count // 3 + 1, "q": 3}])
    check_batch(graph, graph.finish_with_scalar(), counts)


def test_the_jacobian_matches_a_complex_step(graph):
    varied = affordable(graph, 1_000_000 // max(graph.last.output.size, 500))
    jacobian = gna.jacobian(graph.last.output, [term.output for term in varied])
    assert jacobian.axes == (*graph.last.axes, "parameter")
    for _ in range(2):
        steps, flat = direction(graph, varied)
        graph.check(jacobian.data @ flat, graph.slope(graph.last, steps))
        graph.set(graph.pick(graph.variables))


def test_the_gradient_matches_a_complex_step(graph):
    scalar, varied = graph.finish_with_scalar(), affordable(graph, 50_000)
    gradient = gna.gradient(scalar.output, [term.output for term in varied])
    for _ in range(2):
        steps, flat = direction(graph, varied)
        graph.check(gradient.data @ flat, graph.slope(scalar, steps))
        graph.set(graph.pick(graph.variables))


def test_derivatives_stop_at_a_frozen_node_and_start_at_any_other(graph):
    scalar = graph.finish_with_scalar()
    steps = [term for term in graph.terms[:-1] if term.compute]
    frozen, middle = graph.pick(steps), graph.pick(steps)
    if frozen is not middle:
        graph.values[frozen] = graph.expected(frozen)
        frozen.output.node.freeze()
    graph.values[middle] = graph.expected(middle)
    varied = [middle, *affordable(graph, 40)]
    derivative = gna.jacobian if middle.output.size < 100 and graph.pick([0, 1]) else gna.gradient
    steps, flat = direction(graph, varied)
    slopes = derivative(scalar.output, [term.output for term in varied])
    graph.check(slopes.data @ flat, graph.slope(scalar, steps))


def test_the_hessian_matches_differences_of_complex_steps(graph):
    scalar, varied = graph.finish_with_scalar(), affordable(graph, 40)
    outputs = [term.output for term in varied]
    hessian = gna.jacobian(gna.gradient(scalar.output, outputs), outputs).data
    (first, left), (second, right) = direction(graph, varied), direction(graph, varied)
    above, below = (
        graph.slope(scalar, first, {term: h * step for term, step in second.items()})
        for h in (1e-6, -1e-6)
    )
    graph.check(hessian, hessian.T)
    graph.check(left @ hessian @ right, (above - below) / 2e-6, tolerance=1e-6)


def test_a_fit_returns_to_the_point_that_made_the_data(graph):
    if graph.last.output.size > 2000:
        graph.finish_with_scalar()
    last, varied = graph.terms[-1], affordable(graph, 40)
    parameters = [
        gna.Parameter(f"p{k}", graph.values[term], sigma=0.05, axes=term.axes)
        for k, term in enumerate(varied)
    ]
    prediction = gna.substitute(
        last.output, dict(zip([t.output for t in varied], parameters, strict=True))
    )
    data = gna.constant(graph.expected(last), last.axes)
    statistic = gna.chi2(prediction, data, variance=1.0) + gna.pulls(
        p for p in parameters if p.size
    )
    start = {p: p.value + 0.01 * graph.draw(p.axes) for p in parameters}
    result = gna.fit(statistic, parameters, start=start, tolerance=1e-12)
    assert result.converged
    assert result.statistic < 1e-10

    steps, flat = direction(graph, varied)
    rise = (graph.slope(last, steps) ** 2).sum() + (flat**2).sum() / 0.05**2
    graph.check(flat @ np.linalg.solve(result.covariance, flat), rise, tolerance=1e-5)


def test_float32_stays_near_numpy(graph):
    narrow = gna.substitute(graph.last.output, precision="float32")
    graph.check(narrow.data, graph.expected(graph.last), tolerance=1e-3)


def test_derivatives_and_batches_commute(graph):
    scalar, varied = graph.finish_with_scalar(), affordable(graph, 40)
    outputs, batch_first = [term.output for term in varied], graph.pick([True, False])
    other = graph.pick([term for term in graph.values if not batch_first or term not in varied])
    points = np.stack([graph.draw(other.axes) for _ in range(3)])
    batch = {other.output: gna.constant(points, ("p", *other.axes))}
    derivative = graph.pick([gna.gradient, gna.jacobian])
    if batch_first:
        slopes = derivative(gna.substitute(scalar.output, batch), outputs)
    else:
        slopes = gna.substitute(derivative(scalar.output, outputs), batch)
    steps, flat = direction(graph, varied)
    got = np.broadcast_to(spread(slopes.data, slopes.axes, ("p", "parameter")) @ flat, 3)
    for point, slope in zip(points, got, strict=True):
        graph.values[other] = point
        graph.check(slope, graph.slope(scalar, steps))


def test_a_plan_keeps_a_nan_where_lazy_nodes_keep_it(graph):
    spoilt = graph.pick(graph.variables)
    values = graph.draw(spoilt.axes)
    values.flat[:1] = np.nan
    spoilt.output.value = values
    plan = gna.plan(graph.last.output, vary=[graph.pick(graph.variables).output])
    lazy = graph.last.output.data
    graph.check(np.nan_to_num(plan(), nan=-7), np.nan_to_num(lazy, nan=-7))
