"""Checks that every registered transformation gets, on the examples that it registers."""

from dataclasses import dataclass

import numpy as np
import pytest

import gna
from gna import _core

# Steps on tables register no inputs to draw values for, and have tests of their own.
REGISTRY = {
    kind: (summary, listed)
    for kind, (summary, listed) in _core.registry().items()
    if any(inputs for inputs, *_ in listed)
}


@dataclass
class Example:
    kind: str
    attributes: dict
    axes: list
    values: list
    differentiable: list
    fits_float32: bool

    @classmethod
    def registered(cls, kind, number):
        inputs, attributes, fits_float32 = REGISTRY[kind][1][number]
        random = np.random.default_rng(number)
        axes, values = [], []
        for raw, low, high, given, _ in inputs:
            axes.append([gna.Axis._of(axis) for axis in raw])
            shape = [axis.size for axis in raw]
            values.append(np.reshape(given, shape) if given else random.uniform(low, high, shape))
        attributes = {
            name: gna.Axis._of(value) if isinstance(value, _core.Axis) else value
            for name, value in attributes.items()
        }
        smooth = [k for k, entry in enumerate(inputs) if entry[-1]]
        return cls(kind, attributes, axes, values, smooth, fits_float32)

    def sources(self):
        pairs = enumerate(zip(self.values, self.axes, strict=True))
        return [gna.variable(values, axes, f"x{k}") for k, (values, axes) in pairs]

    def wire(self, sources):
        node = gna.Node(self.kind, **self.attributes)
        for source, port in zip(sources, node.inputs.values(), strict=True):
            source >> port
        return list(node.outputs.values())

    def on_cpu(self, changes=None):
        sources = self.sources()
        for k, values in (changes or {}).items():
            sources[k].value = values
        with gna.cpu:
            return [output.data for output in self.wire(sources)]

    def nearby(self, k, count):
        """Other valid values of an input, along a first axis."""
        shape = (count, *self.values[k].shape)
        noise = np.random.default_rng(k).uniform(-1e-4, 1e-4, shape)
        return self.values[k] * (1 + noise * (k in self.differentiable))

    def batch(self, k, count):
        return gna.constant(self.nearby(k, count), [gna.Axis("batch", count), *self.axes[k]])


def examples(gpu_takes):
    """Pairs of a device and an example. Kernels are slow to compile, so a GPU may take fewer."""
    return pytest.mark.parametrize(
        ("device", "example"),
        [
            pytest.param(device, Example.registered(kind, k), id=f"{device}-{kind}-{k}")
            for kind, (_, listed) in REGISTRY.items()
            for k in range(len(listed))
            for device in ("cpu", "cuda")
            if device == "cpu" or (gpu_takes == "last" and k == len(listed) - 1)
        ],
        indirect=["device"],
    )


every_example = pytest.mark.parametrize(
    "example",
    [
        pytest.param(Example.registered(kind, k), id=f"{kind}-{k}")
        for kind, (_, listed) in REGISTRY.items()
        for k in range(len(listed))
    ],
)


def assert_close(got, expected, tolerance=1e-12):
    """Relative to the largest element, which may be as small as a cross section."""
    assert got.shape == expected.shape
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(got, expected, 0, tolerance * np.abs(expected).max(initial=0))


def assert_is_derivative(derivative, output, sources):
    """Compares changes for a relative step, so that inputs of all sizes count alike."""
    columns, sizes = [], []
    for source in sources:
        start = source.value * np.ones(source.shape)
        for index in np.ndindex(source.shape):
            step = np.zeros(source.shape)
            step[index] = 1e-6 * (abs(start[index]) or 1)
            source.value = start + step
            above = output.data
            source.value = start - step
            columns.append((above - output.data) / 2)
            sizes.append(step[index])
        source.value = start
    expected = np.stack(columns, axis=-1)
    rounding = 1e-12 * np.abs(output.data).max()
    assert derivative.axes[:-1] == output.axes
    np.testing.assert_allclose(derivative.data * sizes, expected, 1e-5, rounding)


def weighted_squares(output):
    weights = np.random.default_rng(1).uniform(0.5, 1.5, output.shape) / (
        np.abs(output.data).max() or 1
    )
    return ((output * gna.constant(weights, [output.axis(a) for a in output.axes])) ** 2).sum()


def batch_first(output):
    return np.moveaxis(output.data, output.axes.index("batch"), 0)


@pytest.mark.parametrize("kind", REGISTRY)
def test_a_registration_has_a_summary_and_an_example(kind):
    summary, listed = REGISTRY[kind]
    assert summary
    assert listed


@every_example
def test_the_gpu_matches_the_cpu(gpu, example):
    with gna.cuda:
        outputs = example.wire(example.sources())
    for output, expected in zip(outputs, example.on_cpu(), strict=True):
        assert output.node.device == "cuda"
        assert_close(output.data, expected)


@examples(gpu_takes="last")
def test_float32_is_close_to_float64(device, example):
    sources = example.sources()
    if not example.fits_float32:
        with gna.precision("float32"), pytest.raises(gna.Error, match=f"{example.kind}.*float32"):
            _ = [output.data for output in example.wire(sources)]
        return
    with gna.precision("float32"):
        outputs = example.wire(sources)
    for output, expected in zip(outputs, example.on_cpu(), strict=True):
        assert_close(output.data, expected, 1e-5)


@examples(gpu_takes="none")
def test_a_graph_moved_to_float32_is_close_to_float64(device, example):
    outputs = example.wire(example.sources())
    moved = gna.substitute(outputs, precision="float32" if example.fits_float32 else "float64")
    for output, expected in zip(moved, example.on_cpu(), strict=True):
        assert_close(output.data, expected, 1e-5)


@examples(gpu_takes="none")
def test_a_batch_of_any_one_input_matches_a_loop(device, example):
    sources = example.sources()
    outputs = example.wire(sources)
    for k, source in enumerate(sources):
        loop = [example.on_cpu({k: values}) for values in example.nearby(k, 3)]
        for j, output in enumerate(gna.substitute(outputs, {source: example.batch(k, 3)})):
            expected = np.stack([results[j] for results in loop])
            if "batch" in output.axes:
                assert_close(batch_first(output), expected)
            else:
                assert_close(np.broadcast_to(output.data, expected.shape), expected)


@examples(gpu_takes="last")
def test_a_batch_of_all_inputs_matches_a_loop(device, example):
    sources = example.sources()
    batches = {source: example.batch(k, 3) for k, source in enumerate(sources)}
    loop = [
        example.on_cpu({k: batch.data[point] for k, batch in enumerate(batches.values())})
        for point in range(3)
    ]
    for j, output in enumerate(gna.substitute(example.wire(sources), batches)):
        assert_close(batch_first(output), np.stack([results[j] for results in loop]))


@examples(gpu_takes="none")
def test_an_extra_axis_at_wiring_passes_through(device, example):
    plain = example.wire(example.sources())
    # A pull sums over every axis of its first input, so there the extra axis goes to the others.
    for k in range(example.kind == "Pull", len(example.values)):
        sources = example.sources()
        sources[k] = example.batch(k, 3)
        loop = [example.on_cpu({k: values}) for values in example.nearby(k, 3)]
        for j, output in enumerate(example.wire(sources)):
            expected = np.stack([results[j] for results in loop])
            if "batch" in output.axes:
                assert_close(output.transpose("batch", *plain[j].axes).data, expected)
            else:
                assert_close(np.broadcast_to(output.data, expected.shape), expected)


@examples(gpu_takes="last")
def test_an_empty_batch_gives_an_empty_result(device, example):
    sources = example.sources()
    outputs = example.wire(sources)
    empty = gna.substitute(outputs, {sources[0]: example.batch(0, 0)})
    for output, plain in zip(empty, outputs, strict=True):
        assert batch_first(output).shape == (0, *plain.shape)


@examples(gpu_takes="none")
def test_a_plan_of_any_one_input_matches_lazy_evaluation(device, example):
    sources = example.sources()
    outputs = example.wire(sources)
    for k, source in enumerate(sources):
        plan = gna.plan(outputs, vary=[source])
        for values in example.nearby(k, 2):
            for got, lazy in zip(plan({source: values}), example.on_cpu({k: values}), strict=True):
                assert_close(got, lazy)


@examples(gpu_takes="last")
def test_a_plan_of_all_inputs_matches_lazy_evaluation(device, example):
    sources = example.sources()
    plan = gna.plan(example.wire(sources), vary=sources)
    values = {k: example.nearby(k, 1)[0] for k in range(len(sources))}
    results = plan({sources[k]: value for k, value in values.items()})
    for got, lazy in zip(results, example.on_cpu(values), strict=True):
        assert_close(got, lazy)


def few(example, sources):
    """The inputs that have derivatives, and not too many elements to step through."""
    return [sources[k] for k in example.differentiable if sources[k].size < 400]


@examples(gpu_takes="last")
def test_the_jacobian_matches_finite_differences(device, example):
    sources = example.sources()
    for output in example.wire(sources):
        if varied := few(example, sources):
            assert_is_derivative(gna.jacobian(output, varied), output, varied)
        else:
            total = weighted_squares(output)
            assert_close(gna.jacobian(total, sources).data, gna.gradient(total, sources).data)


@examples(gpu_takes="none")
def test_the_gradient_matches_finite_differences(device, example):
    sources = example.sources()
    for output in example.wire(sources):
        total = weighted_squares(output)
        if varied := few(example, sources):
            assert_is_derivative(gna.gradient(total, varied), total, varied)
        else:
            assert_close(gna.gradient(output, sources).data, gna.jacobian(output, sources).data)


@examples(gpu_takes="none")
@pytest.mark.parametrize("first", [gna.gradient, gna.jacobian])
def test_second_derivatives_match_finite_differences(device, example, first):
    sources = example.sources()
    scale = gna.variable(1.0)
    smooth = example.differentiable[0]
    inputs = [source * scale if k == smooth else source for k, source in enumerate(sources)]
    varied = [scale, *(source for source in few(example, sources) if source.size < 50)]
    for output in example.wire(inputs):
        slopes = first(weighted_squares(output), varied)
        assert_is_derivative(gna.jacobian(slopes, varied), slopes, varied)
