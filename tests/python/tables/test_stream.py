"""Streams: order, numbering, errors, memory, copies and files."""

import gc
import itertools
import subprocess
import sys
import threading

import h5py
import numpy as np
import pytest

import gna


def events(count=300, seed=0, longest=20):
    random = np.random.default_rng(seed)
    offsets = np.r_[0, np.cumsum(random.integers(0, longest, count))]
    radius = random.uniform(0, 1, offsets[-1]).astype(np.float32)
    tube = random.integers(0, 50, offsets[-1], np.int32)
    return gna.Table({"tube": tube, "radius": radius}, offsets, 100 + 3 * np.arange(count))


class Graph:
    """Keeps the wide hits, and sums the radii of each event."""

    def __init__(self):
        self.hits = hits = gna.table(events(0), "hit")
        self.cut = gna.Parameter("cut", 0.5)
        self.mask = hits["radius"] > self.cut
        wide = hits.assign(hit=hits.positions).where(self.mask)
        self.results = {
            "wide": gna.LazyTable(wide.columns, wide.offsets, indices={"hit": "hit"}),
            "total": hits.sum("radius"),
        }

    def stream(self, **options):
        return gna.stream(self.results, self.hits, **options)

    def check(self, found, given):
        kept = given["radius"] > self.cut.value
        assert found["wide"]["hit"].tolist() == np.flatnonzero(kept).tolist()
        assert found["wide"]["tube"].tolist() == given["tube"][kept].tolist()
        assert found["wide"].offsets.tolist() == np.r_[0, np.cumsum(kept)][given.offsets].tolist()
        assert found["wide"].events.tolist() == given.events.tolist()
        running = np.r_[0, np.cumsum(given["radius"], dtype=float)]
        np.testing.assert_allclose(found["total"], np.diff(running[given.offsets]), 0, 1e-9)


@pytest.mark.parametrize(("rows", "lanes"), [(1, 2), (37, 1), (37, 5), (None, None)])
def test_the_results_do_not_depend_on_chunks_or_lanes(device, rows, lanes):
    graph = Graph()
    graph.check(graph.stream(chunk_rows=rows, lanes=lanes).collect(events()), events())
    assert graph.mask.node.calls == 0


def test_chunks_come_in_order_and_hold_whole_events():
    given, rows, count = events(), 0, 0
    for chunk in Graph().stream(chunk_rows=10, lanes=4)(given):
        assert (chunk.first_row, chunk.first_event) == (rows, count)
        assert len(chunk.input) <= 10 or len(chunk["total"]) == 1
        rows, count = rows + len(chunk.input), count + len(chunk["total"])
        assert given.offsets[count] == rows
    assert count == 300


def test_an_iterator_counts_as_its_tables_joined(device):
    graph, parts = Graph(), [events(50, 1), events(0), events(5, longest=1), events(80, 2)]
    graph.check(graph.stream(chunk_rows=100).collect(iter(parts)), gna.Table.concatenate(parts))


@pytest.mark.parametrize("nothing", [events(0), []])
def test_no_data_gives_empty_tables(device, nothing):
    graph = Graph()
    graph.check(graph.stream().collect(nothing), events(0))


def test_each_run_takes_the_parameters_and_frozen_nodes_as_they_are(device):
    graph = Graph()
    stream = graph.stream(chunk_rows=500)
    for graph.cut.value in (0.5, 0.25):
        graph.check(stream.collect(events()), events())
    scale = gna.exp(graph.cut)
    stream = gna.stream({"x": graph.hits["radius"] * scale}, graph.hits)
    scale.node.freeze()
    graph.cut.value = 0.75
    np.testing.assert_allclose(stream.collect(events())["x"], events()["radius"] * np.exp(0.25))


def test_two_runs_of_one_stream_can_interleave():
    stream = Graph().stream(chunk_rows=50)
    for a, b in zip(stream(events()), stream(events()), strict=True):
        assert a["total"].tolist() == b["total"].tolist()


def test_results_of_fixed_shape_come_for_each_chunk(device):
    hits, axis = gna.table(events(0)), gna.Axis("radius", edges=np.linspace(0, 1, 6))
    counts = gna.histogram({axis: hits["radius"]}, over="row")
    results = {"counts": 2 * counts, "sorted": gna.call(np.sort, counts), "one": gna.constant(1.0)}
    found = gna.stream(results, hits, chunk_rows=400, lanes=3).collect(events())
    expected = np.histogram(events()["radius"], axis.edges)[0]
    assert found["counts"].sum(0).tolist() == (2 * expected).tolist()
    assert found["sorted"].tolist() == np.sort(found["counts"] / 2).tolist()
    assert found["one"].tolist() == [1] * len(found["counts"])


def test_an_error_comes_in_its_turn_and_names_the_row_of_the_whole_input(device):
    given = events()
    hits = gna.table(given[:0], "hit")
    stream = gna.stream(
        {"x": gna.take(gna.constant(np.ones(50), "t"), "t", hits["tube"])},
        hits,
        chunk_rows=100,
        lanes=3,
    )
    given["tube"][[2000, 2500]] = 50
    seen = 0
    with pytest.raises(gna.RowError, match='row 2000 of "hit": the position is 50') as caught:
        for chunk in stream(given):
            seen += len(chunk["x"])
    assert 1900 < seen <= caught.value.row
    assert stream.collect(events())["x"].sum() == len(given)


def test_an_error_along_another_axis_says_which_chunk():
    hits = gna.table(gna.Table({"x": [0.0]}))
    whole = hits.where(hits["x"] > 0)["x"].astype("int32")
    stream = gna.stream({"sum": whole.sum()}, hits, chunk_rows=2)
    with pytest.raises(gna.RowError, match='row 0 of "kept_row".*rows 2 to 3 of "row"'):
        stream.collect(gna.Table({"x": [1.0, 2.0, -1.0, 0.5]}))


def test_bad_input_comes_after_the_good_chunks_before_it():
    hits = gna.table(gna.Table({"n": [0]}), dtypes={"n": "int32"})
    chunks = gna.stream({"n": hits["n"]}, hits, chunk_rows=2)(gna.Table({"n": [1, 2, 3, 2**31]}))
    assert next(chunks)["n"].tolist() == [1, 2]
    with pytest.raises(gna.WiringError, match="in row 3 does not fit int32"):
        next(chunks)


def test_an_endless_input_is_read_only_a_little_ahead_and_can_be_left():
    given, counter = events(10), itertools.count()
    chunks = Graph().stream(lanes=2)(given for _ in counter)
    assert len(list(itertools.islice(chunks, 20))) == 20
    chunks.close()
    assert next(counter) <= 25


def test_a_run_that_is_left_open_ends_with_its_process_and_a_forked_one():
    program = """
import gna, numpy, os, time
rows = gna.table(gna.Table({"x": [0.0]}))
slow = gna.call(lambda x: time.sleep(0.05) or x, rows["x"].sum())
stream = gna.stream({"y": slow}, rows, chunk_rows=1, lanes=3)
chunks = stream(gna.Table({"x": numpy.ones(1000)}))
next(chunks)
if os.fork():
    print(os.wait()[1], next(chunks)["y"])
"""
    done = subprocess.run(
        [sys.executable, "-Wignore", "-c", program], capture_output=True, timeout=60
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"0 1.0\n", b"")


def test_lanes_compute_side_by_side():
    barrier, rows = threading.Barrier(3), gna.table(gna.Table({"x": [0.0]}))
    met = gna.call(lambda x: x + 0 * barrier.wait(20), rows["x"].sum())
    stream = gna.stream({"x": met}, rows, chunk_rows=1, lanes=3)
    assert stream.collect(gna.Table({"x": np.arange(6.0)}))["x"].tolist() == list(range(6))


@pytest.mark.slow
def test_ten_times_the_events_take_the_same_memory():
    program = """
import resource, gna, numpy as np
def tables(count):
    for _ in range(count):
        yield gna.Table({"x": np.random.rand(100_000)}, np.arange(0, 100_001, 100))
rows = gna.table(next(tables(1)))
stream = gna.stream({"kept": rows.where(rows["x"] > 0.5)}, rows, lanes=2)
for count in (60, 600):
    assert sum(len(chunk.input) for chunk in stream(tables(count))) == count * 100_000
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    few, many = map(int, subprocess.check_output([sys.executable, "-c", program]).split())
    assert many - few < 20_000  # in kB, of 480,000 that go through


def test_a_profile_has_the_time_of_each_node(device):
    graph = Graph()
    with gna.profile() as profile:
        chunks = len(list(graph.stream(chunk_rows=500)(events())))
    cost = profile.nodes[graph.mask.node]
    assert (cost.calls, cost.seconds > 0) == (chunks, True)
    assert cost.bytes >= 8 * len(events())
    assert profile.total.to_host == chunks * (device == "cuda")


def test_a_chunk_goes_up_once_and_comes_down_once_without_new_gpu_memory(gpu):
    gc.collect()  # or what earlier tests left could be freed in between
    with gna.cuda:
        graph = Graph()
    stream, given = graph.stream(lanes=1, gpus=1), events(2000)
    graph.check(stream.collect(given), given)
    stream.collect([given] * 2)
    before, memory = gna.transfers(), gna.gpu_memory()
    graph.check(stream.collect([given] * 10), gna.Table.concatenate([given] * 10))
    after = gna.transfers()
    assert (after.to_device - before.to_device, after.to_host - before.to_host) == (10, 10)
    assert gna.gpu_memory() == memory


def test_any_mix_of_devices_gives_the_same_results_on_the_gpu(gpu):
    graph, given = Graph(), events(20_000)
    nodes = [graph.mask.node, graph.results["total"].node, graph.results["wide"].offsets.node]
    nodes += [graph.results["wide"]["tube"].node]
    stream = graph.stream(chunk_rows=10_000)
    for functions in itertools.product(["main", "gpu"], repeat=len(nodes)):
        for node, function in zip(nodes, functions, strict=True):
            node.switch_function(function)
        graph.check(stream.collect(given), given)
    before = gna.transfers()
    graph.check(graph.stream(device="cpu").collect(given), given)
    assert gna.transfers() == before
    graph.check(graph.stream(device="cuda", chunk_rows=5000).collect(given), given)


def test_results_are_saved_and_stream_again(tmp_path):
    graph, path = Graph(), tmp_path / "out.h5"
    events().save(tmp_path / "in.h5")
    graph.stream(chunk_rows=200).save(tmp_path / "in.h5", path)
    with h5py.File(path) as file:
        assert (file.attrs["format"], file.attrs["version"]) == ("gna tables", 1)
        graph.check({"wide": gna.Table.load(path), "total": file["total"][:]}, events())
    graph.check(graph.stream(chunk_rows=7).collect(path, "wide"), gna.Table.load(path, "wide"))


@pytest.mark.parametrize("rows", [1, 25, 10**6])
@pytest.mark.parametrize("layout", ["offsets", "event", "records"])
def test_plain_hdf5_files_stream(tmp_path, layout, rows):
    frame = events(40).to_pandas()
    given = gna.Table.from_pandas(frame)
    with h5py.File(tmp_path / "in.h5", "w") as file:
        if layout == "records":
            file["hits"] = frame.to_records(index=False)
        elif layout == "event":
            file.create_group("hits").update({name: frame[name].to_numpy() for name in frame})
        else:
            file.create_group("hits").update(
                given.columns, offsets=given.offsets, events=given.events
            )
    graph = Graph()
    graph.check(graph.stream(chunk_rows=rows).collect(tmp_path / "in.h5", "hits"), given)


@pytest.mark.parametrize("table", [events(0), events(3, longest=1), gna.Table({"x": np.eye(3)})])
def test_odd_tables_survive_a_file(tmp_path, table):
    table.save(tmp_path / "table.h5")
    assert repr(gna.Table.load(tmp_path / "table.h5")) == repr(table)


@pytest.mark.parametrize(
    ("datasets", "message"),
    [
        ({"offsets": [0, 2]}, "from 0 to the number of rows, 3"),
        ({"offsets": [0, 2, 1, 3]}, "out of order at 2"),
        ({"offsets": [0.0, 3.0]}, "integers"),
        ({"offsets": [0, 3], "events": [1, 2]}, "1 events, but 2"),
        ({"event": [1, 2, 1]}, "fall at row 2"),
        ({"event": [1, 2]}, "one length"),
        ({"event": [0.5, 1, 2]}, "integers"),
        ({"event": [1, 2, 3], "tube": None}, 'no column "tube"'),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, datasets, message):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        given = {"tube": [1, 2, 3], "radius": [1.0, 2.0, 3.0], **datasets}
        file.update({name: values for name, values in given.items() if values})
    with pytest.raises(gna.DataError, match=f"in.h5: .*{message}"):
        Graph().stream().collect(tmp_path / "in.h5")


def test_files_that_are_missing_cut_short_or_newer_are_refused(tmp_path):
    path = tmp_path / "in.h5"
    with pytest.raises(gna.DataError, match="no such file"):
        gna.Table.load(path)
    events().save(path)
    with pytest.raises(gna.DataError, match='no table "hits"'):
        gna.Table.load(path, "hits")
    with h5py.File(path, "r+") as file:
        file.attrs["version"] = 2
    with pytest.raises(gna.DataError, match="Upgrade gna"):
        gna.Table.load(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(gna.DataError, match="damaged"):
        gna.Table.load(path)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
def test_a_failed_run_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    def tables():
        yield from [events()] * 10
        raise failure

    (path := tmp_path / "out.h5").write_text("old")
    with pytest.raises(failure):
        Graph().stream(lanes=1).save(tables(), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.stream(chunk_rows=0), "chunk_rows"),
        (lambda g: g.stream(lanes=1.5), "lanes"),
        (lambda g: g.stream(lanes=10**6), "at most"),
        (lambda g: g.stream(device="tpu"), "tpu"),
        (lambda g: gna.stream(g.mask, g.hits), "by name"),
        (lambda g: gna.stream({"x": 1}, g.hits), "named output"),
        (lambda g: gna.stream({"x": g.mask}, events()), "gna.table"),
        (lambda g: gna.stream({"x": g.mask}, g.results["wide"]), "is computed"),
        (lambda g: gna.stream({"x": g.cut}, g.hits), "depends"),
        (lambda g: g.stream()(5), "not a int"),
        (lambda g: g.stream()(events().to_pandas()), "not a DataFrame"),
        (lambda g: g.stream()(events(), "hits"), "no file"),
        (lambda g: g.stream().collect([np.ones(3)]), "not a ndarray"),
        (lambda g: g.stream().save(events(), "out.csv"), r"\.h5"),
        (lambda g: g.stream().save(events(), "/no/such/folder.h5"), "no folder"),
        (
            lambda g: gna.stream(
                {"x": gna.LazyTable(g.hits.columns, indices={"tube": "t"})}, g.hits
            ),
            'along "t"',
        ),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(gna.Error, match=message):
        call(Graph())


@pytest.mark.slow
def test_a_cluster_gives_the_same_results_and_errors():
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        graph, given = Graph(), events()
        graph.cut.value = 0.3
        graph.check(graph.stream(chunk_rows=200, client=client).collect(given), given)
        given["radius"][:] = 1
        given["radius"][[1500, 2500]] = 0.5
        whole = {"x": graph.hits["radius"].astype("int32")}
        with pytest.raises(gna.RowError, match='row 1500 of "hit"'):
            gna.stream(whole, graph.hits, chunk_rows=200, client=client).collect(given)


@pytest.mark.slow
@pytest.mark.filterwarnings("error:Sending large graph")
def test_large_chunks_are_scattered_and_outlive_their_worker():
    from distributed import Client, LocalCluster

    data = gna.Table({name: np.arange(2.0**22) for name in "abc"})
    rows = gna.table(data[:0])
    options = {"threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, processes=False, **options) as cluster,
        Client(cluster) as client,
    ):

        def chunks():
            for k in range(8):
                if k == 4:
                    client.sync(cluster.workers[0].close)
                yield data[k * 2**19 : (k + 1) * 2**19]

        total = {"sum": rows["a"] + rows["b"] + rows["c"]}
        found = gna.stream(total, rows, chunk_rows=2**19, client=client).collect(chunks())
    assert np.array_equal(found["sum"], 3 * data["a"])
