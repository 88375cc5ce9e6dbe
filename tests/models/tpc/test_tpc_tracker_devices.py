"""The TPC tracker gives the same tracks however it is run."""

import numpy as np
import pytest

import gna
from gna.models import tpc
from gna.models.tpc.tracker_stages import KINDS


@pytest.fixture(scope="module")
def clusters():
    """A crowded event, an empty one and small ones."""
    crowded = tpc.simulate_clusters(1, "mpd", particles=600)[0]
    small = tpc.simulate_clusters(5, "mpd", particles=20, seed=1)[0]
    empty = gna.Table({name: column[:0] for name, column in small.columns.items()}, [0, 0])
    return gna.Table.concatenate([crowded, empty, small])


def assert_same(found, expected):
    assert len(expected.tracks)
    for table in ("tracks", "hits", "events"):
        a, b = getattr(found, table), getattr(expected, table)
        np.testing.assert_array_equal(a.offsets, b.offsets)
        for name in b.columns:
            np.testing.assert_array_equal(a[name], b[name], err_msg=name)


def test_the_gpu_gives_the_same_bits(gpu, clusters):
    assert_same(tpc.Tracker(device="cuda")(clusters), tpc.Tracker()(clusters))


def test_the_gpu_gives_the_same_bits_with_every_option(gpu, clusters):
    points = np.random.default_rng(0).uniform(-170, 170, (500, 3))
    field = tpc.Field.fit(points, [0, 0, 0.5] + 1e-4 * points * [-0.5, -0.5, 1], degree=2)
    errors = dict.fromkeys(("error_y", "error_z"), np.full(len(clusters), 0.15, np.float32))
    clusters = gna.Table({**clusters.columns, **errors}, clusters.offsets)
    options = {"field": field, "trigger": 2.0, "precision": "float64"}
    assert_same(tpc.Tracker(device="cuda", **options)(clusters), tpc.Tracker(**options)(clusters))


@pytest.mark.parametrize("seed", range(2))
def test_any_mix_of_placements_gives_the_same_tracks(gpu, clusters, seed):
    devices = np.random.default_rng(seed).choice(["cpu", "cuda"], len(KINDS)).tolist()
    mixed = tpc.Tracker(on=dict(zip(KINDS, devices, strict=True)))
    assert_same(mixed(clusters), tpc.Tracker()(clusters))


def test_a_chunk_goes_up_once_and_down_once(gpu, clusters):
    tracker = tpc.Tracker(device="cuda", chunk_rows=2000, lanes=1)
    tracker(clusters)
    before = gna.transfers()
    chunks = sum(1 for _ in tracker.stream(clusters))
    after = gna.transfers()
    assert chunks > 2
    assert (after.to_device - before.to_device, after.to_host - before.to_host) == (chunks, chunks)


@pytest.mark.parametrize("options", [{"chunk_rows": 1}, {"chunk_rows": 10**6, "lanes": 1}])
def test_batch_sizes_and_threads_change_nothing(clusters, options):
    assert_same(tpc.Tracker(**options)(clusters), tpc.Tracker()(clusters))


def test_shuffled_clusters_give_the_same_tracks(device, clusters):
    event, tracker = clusters[:1], tpc.Tracker()
    order = np.random.default_rng(0).permutation(len(event))
    shuffled = tracker(gna.Table({name: column[order] for name, column in event.columns.items()}))
    found = tracker(event)
    np.testing.assert_array_equal(order[shuffled.hits["hit"]], found.hits["hit"])
    for name, column in found.tracks.columns.items():
        np.testing.assert_array_equal(shuffled.tracks[name], column, err_msg=name)


def test_lanes_take_new_tracklets_as_theirs_end(device, clusters):
    # With a tracklet each, the threads of a warp wait for its longest.
    assert {"cpu": 0.8, "cuda": 0.2}[device] < tpc.Tracker().occupancy(clusters[:1]) <= 1
