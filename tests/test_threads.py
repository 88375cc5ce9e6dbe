"""Two Python threads, on a graph each and on one graph, get what one thread gets."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gna
from gna.models import sar, stt, tpc

WAVE = np.random.default_rng(0).normal(size=(8, 600)).view(complex)


# Each wires a graph and gives a function of a thread's number, with what it must return.
def reading():
    x = gna.constant(np.arange(50_000.0), "x")
    rate = gna.Parameter("rate", 0.0)
    events = (rate + 0 * x) * (rate + 1)

    def read(number):
        rate.value = number + 1
        # Whichever value is set last, all elements and both factors must have had the same.
        return np.unique(events.data).tolist() in ([2], [6])

    return read, lambda _: True


def planned_transform():
    wave = gna.variable(WAVE, ["line", "time"])
    plan = gna.plan(gna.fft(wave, "time"), vary=[wave])
    return lambda k: plan({wave: WAVE + k}), lambda k: np.fft.fft(WAVE + k)


def new_transforms():
    wave = gna.constant(WAVE, ["line", "time"])
    return lambda k: gna.fft(wave + k, "time").data, lambda k: np.fft.fft(WAVE + k)


def stream_of_arrays():
    wave = gna.variable(WAVE, ["line", "time"])
    stream = gna.stream({"bins": gna.fft(wave, "time")}, [wave])
    return (
        lambda k: [chunk["bins"] for chunk in stream((n * WAVE + k,) for n in range(4))],
        lambda k: [np.fft.fft(n * WAVE + k) for n in range(4)],
    )


def stream_of_tables():
    def rows(k):
        return gna.Table({"x": np.arange(1000.0) + k}, np.arange(0, 1001, 10))

    source = gna.table(rows(0))
    squares = gna.LazyTable({"x": source["x"] ** 2}, source.offsets)
    stream = gna.stream({"squares": squares}, source, chunk_rows=100)
    return lambda k: stream.collect(rows(k))["squares"]["x"], lambda k: rows(k)["x"] ** 2


def as_when_alone(run):
    expected = [run(0), run(1)]
    assert expected[0].size and not np.array_equal(*expected)
    return run, expected.__getitem__


def straws():
    tracker, hits = stt.Tracker(), stt.simulate_hits(4).hits
    return as_when_alone(lambda k: tracker(hits[2 * k : 2 * k + 2]).tracks["curvature"])


def chamber():
    chain = tpc.Chain(tpc.Digitizer(), tpc.Tracker())
    steps = tpc.simulate_steps(2, particles=4).steps
    return as_when_alone(lambda k: chain(steps[k : k + 1])[0].tracks["q_over_pt"])


def radar():
    chain = sar.Chain(sar.Radar.standard(pulse_length=2e-7, chirp_rate=5e14), WAVE.T)
    plan = gna.plan(chain.image, vary=[chain.echoes])
    return as_when_alone(lambda k: plan({chain.echoes: WAVE.T + k}))


@pytest.mark.parametrize("graphs", [1, 2])
@pytest.mark.parametrize(
    "wire",
    [
        *(reading, planned_transform, new_transforms, stream_of_arrays, stream_of_tables),
        *(pytest.param(wire, marks=pytest.mark.slow) for wire in (straws, chamber)),
        radar,
    ],
)
def test_threads_side_by_side_get_right_results(device, wire, graphs):
    shared, together = wire() if graphs == 1 else None, Barrier(2, timeout=600)

    def work(number):
        together.wait()
        with getattr(gna, device):
            run, expected = shared or wire()
            for _ in range(5):
                assert_allclose(run(number), expected(number), rtol=0, atol=1e-10)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(2)))


def test_a_scope_holds_only_in_its_own_thread():
    def dtype(_):
        return (2 * gna.constant([1.0], "x")).dtype

    with gna.precision("float32"), ThreadPoolExecutor(1) as pool:
        assert (dtype(0), *pool.map(dtype, [0])) == (np.float32, np.float64)


def test_a_graph_is_read_and_fitted_while_another_is_being_computed():
    """The first graph's function waits for the second graph's fit, so one lock would hang."""
    inside, done = Event(), Event()

    def waits(x):
        inside.set()
        assert done.wait(120)
        return x

    slow = gna.call(waits, gna.constant([1.0, 2.0], "x") * gna.Parameter("factor", 2.0))
    x = gna.Parameter("x", 1.0)
    statistic = (x - 3) ** 2
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(lambda: slow.data.tolist())
        assert inside.wait(120)
        x.value = 5
        found = statistic.value, gna.fit(statistic, [x]).values["x"]
        done.set()
    assert (reading.result(), found) == ([2, 4], pytest.approx((4, 3)))


def test_fits_in_threads_may_share_their_constants():
    x = np.linspace(0, 1, 30_000)
    shape = gna.exp(gna.constant(x, "x")) + 1
    together = Barrier(4, timeout=600)

    def fit(truth):
        scale = gna.Parameter("scale", 1.0)
        statistic = gna.poisson(scale * shape, truth * (np.exp(x) + 1))
        together.wait()
        return [gna.fit(statistic, [scale]).values["scale"] for _ in range(5)]

    with ThreadPoolExecutor(4) as pool:
        assert_allclose(
            list(pool.map(fit, [2, 3, 4, 5])), np.repeat([[2], [3], [4], [5]], 5, 1), 1e-5
        )
