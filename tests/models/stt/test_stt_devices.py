"""The finder gives the same tracks however it is run."""

import numpy as np
import pytest

import gna
from gna.models import stt
from gna.models.stt.stages import KINDS


@pytest.fixture(scope="module")
def hits():
    """Crowded events, spirals, and one in which every tube fires twice."""
    tubes = np.tile(stt.panda().ids, 2)
    radius = np.random.default_rng(0).random(len(tubes), np.float32) / 2
    full = gna.Table({"tube": tubes, "radius": radius, "error": 0 * radius + 0.02}, [0, len(tubes)])
    crowded = stt.simulate_hits(300, pileup=2, noise=20, pt=(0.02, 1.5)).hits
    return gna.Table.concatenate([crowded, full, stt.simulate_hits(300, seed=1).hits])


def assert_same(found, expected):
    for table in ("tracks", "hits", "events"):
        a, b = getattr(found, table), getattr(expected, table)
        np.testing.assert_array_equal(a.offsets, b.offsets)
        for name in b.columns:
            np.testing.assert_array_equal(a[name], b[name], err_msg=name)


def test_the_gpu_gives_the_same_bits(gpu, hits):
    assert_same(stt.Tracker(device="cuda")(hits), stt.Tracker()(hits))
    stream = stt.simulate_hits(40, rate=20).hits
    assert_same(stt.ContinuousTracker(device="cuda")(stream), stt.ContinuousTracker()(stream))


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_placements_gives_the_same_tracks(gpu, hits, seed):
    devices = np.random.default_rng(seed).choice(["cpu", "cuda"], len(KINDS)).tolist()
    assert_same(stt.Tracker(on=dict(zip(KINDS, devices, strict=True)))(hits), stt.Tracker()(hits))


def test_a_chunk_goes_up_once_and_down_once(gpu, hits):
    finder = stt.Tracker(device="cuda", chunk_rows=20_000, lanes=1)
    finder(hits)
    before = gna.transfers()
    chunks = sum(1 for _ in finder.stream(hits))
    after = gna.transfers()
    assert chunks > 4
    assert (after.to_device - before.to_device, after.to_host - before.to_host) == (chunks, chunks)


def test_chunks_and_threads_do_not_change_the_tracks(device, hits):
    assert_same(stt.Tracker(chunk_rows=1000)(hits), stt.Tracker(chunk_rows=10**7)(hits))


def test_the_order_of_hits_does_not_change_the_tracks(device, hits):
    event = np.repeat(np.arange(len(hits.offsets) - 1), np.diff(hits.offsets))
    order = np.lexsort((np.random.default_rng(0).random(len(hits)), event))
    shuffled = gna.Table({name: x[order] for name, x in hits.columns.items()}, hits.offsets)
    found, expected = stt.Tracker()(shuffled), stt.Tracker()(hits)
    assert_same(stt.Found(found.tracks, expected.hits, found.events), expected)
    for name in ("tube", "radius"):
        ours = shuffled[name][found.hit_rows(shuffled)]
        np.testing.assert_array_equal(ours, hits[name][expected.hit_rows(hits)])


def test_a_new_field_recomputes_only_the_last_stages(hits):
    source, field = gna.table(hits[:5], "hit"), gna.Parameter("field", 2.0)
    pt = stt.Tracker(field=field).wire(source)["tracks"]["pt"]
    before = pt.data.copy()
    field.value = 4.0
    with gna.profile() as profile:
        assert np.nanmedian(pt.data) == pytest.approx(2 * np.nanmedian(before), rel=0.01)
    last = {KINDS[stage] for stage in ("late_pieces", "loopers", "track_fit", "tracks")}
    assert {kind for kind in profile.kinds if kind.startswith("Straw")} == last


def test_an_event_does_not_depend_on_those_beside_it(device):
    """Among these are chains that choose the same hit to start from."""
    hits, finder = stt.simulate_hits(range(560, 570)).hits, stt.Tracker()
    assert_same(stt.Found.concatenate(finder(hits[k : k + 1]) for k in range(10)), finder(hits))
