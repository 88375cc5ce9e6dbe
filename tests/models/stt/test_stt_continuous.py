"""Tracks and events from a stream without a trigger."""

import numpy as np
import pytest

import gna
from gna.models import stt
from gna.models.stt import slices


@pytest.mark.parametrize(("rate", "least"), [(2, 0.94), (20, 0.90)])
def test_overlapping_events_are_found(device, rate, least):
    hits, truth = stt.simulate_hits(120, rate=rate, seed=5)
    quality = stt.quality(stt.ContinuousTracker()(hits), hits, truth)
    assert quality.efficiency >= least
    assert quality.ghosts <= 0.06 * quality.reference and quality.clones <= 0.12 * quality.reference


@pytest.mark.parametrize(
    "curve", [None, stt.Calibration([30, 60, 150], [0, 0.25, 0.5])], ids=["default", "delayed"]
)
def test_events_get_their_tracks_and_start_times(curve):
    settings = {"particles": 3, "ideal": True, "pt": (0.5, 1.5), "rate": 0.2, "calibration": curve}
    hits, truth = stt.simulate_hits(40, **settings)
    found = stt.ContinuousTracker(calibration=curve)(hits)
    starts = np.unique(truth.hits["start"])
    assert len(found.events) == len(starts)
    # 50 hits of 0.015 cm at 0.0025 cm/ns give 0.85 ns.
    assert np.std(found.events["time"] - starts) < 1.2
    assert abs(np.mean(found.events["time"] - starts)) < 0.5
    own = np.repeat(starts, np.diff(found.hits.offsets)) == truth.hits["start"][found.hits["hit"]]
    assert own.mean() > 0.99
    assert stt.quality(found, hits, truth).resolution["pt"].width < 0.05


def test_neither_chunks_nor_blocks_nor_order_change_the_result(monkeypatch):
    hits = stt.simulate_hits(60, rate=2).hits
    finder = stt.ContinuousTracker()
    whole = finder(hits)
    order = np.random.default_rng(0).permutation(len(hits))
    shuffled = finder(gna.Table({name: x[order] for name, x in hits.columns.items()}))
    assert np.array_equal(order[shuffled.hits["hit"]], whole.hits["hit"])

    monkeypatch.setattr(slices, "BLOCK_HITS", 900)
    parts = list(finder.stream(hits[k : k + 333] for k in range(0, len(hits), 333)))
    assert len(parts) > 4
    joined = stt.Found.concatenate(parts)
    assert np.array_equal(joined.hits["hit"], whole.hits["hit"])
    assert np.array_equal(joined.tracks["curvature"], whole.tracks["curvature"])


@pytest.mark.parametrize("time", [[], [5.0], [-1e13, 1e13], [0.0] * 3000])
def test_streams_without_tracks_give_no_events(time):
    hits = gna.Table({"tube": np.ones(len(time), int), "time": np.array(time)})
    assert len(stt.ContinuousTracker()(hits).events) == 0


@pytest.mark.parametrize(
    ("tube", "time", "cause"), [(0, 1.0, "no tube 0"), (1, np.nan, "finite"), (1, 1.7e18, "7e13")]
)
def test_a_bad_hit_is_named_by_its_row(tube, time, cause):
    chunks = [gna.Table({"tube": [1, t], "time": [0.0, x]}) for t, x in ((2, 0.5), (tube, time))]
    with pytest.raises(gna.WiringError, match=f"Row 3: .*{cause}"):
        list(stt.ContinuousTracker().stream(chunks))


def test_a_chunk_from_the_past_is_refused(monkeypatch):
    monkeypatch.setattr(slices, "BLOCK_HITS", 200)
    hits = stt.simulate_hits(20, rate=0.5).hits
    with pytest.raises(gna.WiringError, match=f"Row {len(hits)}: .*earlier chunks"):
        list(stt.ContinuousTracker().stream([hits, hits]))
