"""Drift times in events that have a trigger."""

import numpy as np
import pandas
import pytest

import gna
from gna import cli
from gna.models import stt

CURVE = stt.Calibration([20, 60, 150], [0, 0.25, 0.5])


@pytest.fixture(scope="module")
def hits():
    made = stt.simulate_hits(20, particles=3, pt=(0.3, 1.5), decays=0, noise=0).hits
    return gna.Table({name: made[name] for name in ("tube", "radius")}, made.offsets)


def timed(hits, time, name="time", **more):
    return gna.Table({"tube": hits["tube"], name: time, **more}, hits.offsets)


def assert_same_fits(tracks, expected):
    np.testing.assert_array_equal(tracks["hits"], expected["hits"])
    assert (
        abs(tracks["curvature"] - expected["curvature"]) < 0.01 * expected["curvature_error"]
    ).all()
    np.testing.assert_allclose(tracks["curvature_error"], expected["curvature_error"], rtol=1e-3)


@pytest.mark.parametrize(
    ("curve", "name"), [(None, "time"), (CURVE, "time"), (CURVE, "drift_time")]
)
def test_times_give_the_tracks_of_their_radii(device, hits, curve, name):
    time = (curve or stt.Calibration.default()).time_at(hits["radius"])
    found = stt.Tracker(calibration=curve)(timed(hits, time, name))
    assert_same_fits(found.tracks, stt.Tracker()(hits).tracks)


def test_times_are_used_in_a_graph_of_ones_own_and_keep_their_errors(hits):
    error = np.full(len(hits), 0.03, np.float32)
    time = CURVE.time_at(hits["radius"]).astype(np.float32)
    source = gna.table(timed(hits, time, error=error), "hit")
    tracks = stt.Tracker(calibration=CURVE).wire(source)["tracks"]
    expected = stt.Tracker()(timed(hits, hits["radius"], "radius", error=error)).tracks
    assert_same_fits({name: column.data for name, column in tracks.columns.items()}, expected)


def test_a_calibration_takes_times_before_radii(hits):
    both = timed(hits, CURVE.time_at(hits["radius"]), radius=0 * hits["radius"])
    assert_same_fits(stt.Tracker(calibration=CURVE)(both).tracks, stt.Tracker()(hits).tracks)


@pytest.mark.parametrize(
    ("change", "curve", "cause"),
    [
        (lambda time: time + 1000, CURVE, "outside the calibration's 20 to 150 ns"),
        (lambda time: time / 1000, None, "do not fill the tubes by the default calibration"),
        (lambda time: time - 20, None, "do not fill the tubes by the default calibration"),
        (lambda time: np.append(time[1:], np.nan), CURVE, "must be finite"),
    ],
    ids=["another zero", "microseconds", "another gas", "nan"],
)
def test_times_that_the_calibration_does_not_suit_are_refused(device, hits, change, curve, cause):
    finder = stt.Tracker(calibration=curve)
    wrong = timed(hits, change(CURVE.time_at(hits["radius"])).astype(np.float32))
    with pytest.raises(gna.EvaluationError, match=cause):
        finder(wrong)
    with pytest.raises(gna.EvaluationError, match=cause):
        _ = finder.wire(gna.table(wrong, "hit"))["tracks"]["pt"].data


def test_a_calibration_without_times_is_refused(hits):
    with pytest.raises(gna.WiringError, match='no column "time"'):
        stt.Tracker(calibration=CURVE)(hits)


def test_the_continuous_finder_refuses_times_after_a_trigger(hits):
    with pytest.raises(gna.WiringError, match="Use a Tracker"):
        stt.ContinuousTracker()(timed(hits, CURVE.time_at(hits["radius"])))


def test_the_command_uses_the_times_of_a_triggered_file(hits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pandas.DataFrame(vars(CURVE)).to_csv("curve.csv", index=False)
    timed(hits, CURVE.time_at(hits["radius"])).to_pandas().to_csv("hits.csv", index=False)
    words = "track stt hits.csv --calibration curve.csv --out tracks.h5 --display 0"
    assert cli.main(words.split()) == 0
    assert_same_fits(gna.Table.load("tracks.h5", "tracks"), stt.Tracker()(hits).tracks)
