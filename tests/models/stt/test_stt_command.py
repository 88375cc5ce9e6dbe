"""`gna track stt`, and the event display."""

import json
from functools import partial

import numpy as np
import pandas
import pytest

import gna
from gna import cli
from gna.models import stt

SAMPLE = "HitCoordinates_ev0-99.csv.gz"
COUNTS = ("reference", "found", "ghosts", "clones")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_chunks(monkeypatch):
    for name in ("read_chunks", "simulate_chunks"):
        monkeypatch.setattr(stt, name, partial(getattr(stt, name), rows=1500))


def track(*arguments, device="cpu"):
    words = ["track", "stt", *map(str, arguments), "--device", device, "--json", "result.json"]
    assert cli.main(words) == 0
    with open("result.json") as file:
        return json.load(file)


def counts(result):
    return [result[name] for name in COUNTS]


def test_without_a_file_it_simulates_and_prints_the_quality(device, small_chunks, capsys):
    result = track("--events", 100, "--seed", 4, "--pileup", 0.5, device=device)
    hits, truth = stt.simulate_hits(100, seed=4, pileup=0.5)
    assert counts(result) == counts(stt.quality(stt.Tracker()(hits), hits, truth).to_dict())
    assert (result["events"], result["hits"], result["device"]) == (100, len(hits), device)
    assert result["found"] > 0.8 * result["reference"]
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("ghosts", "pT (GeV/c)", "pile-up", "pT (%)", "z0 (cm)"))


def test_chunks_that_the_finder_cuts_further_keep_their_rows():
    result = track("--events", 3000, "--out", "tracks.csv")
    hits, truth = stt.simulate_hits(3000)
    found = stt.Tracker()(hits)
    assert counts(result) == counts(stt.quality(found, hits, truth).to_dict())
    np.testing.assert_array_equal(pandas.read_csv("tracks.csv")["hit"], found.hit_rows(hits))


@pytest.mark.slow
@pytest.mark.parametrize("rate", [2, 20])
def test_a_readout_in_chunks_is_scored_as_it_would_be_whole(rate, small_chunks):
    result = track("--events", 400, "--rate", rate, "--out", "tracks.h5", "--display", 150)
    hits, truth = stt.simulate_hits(400, rate=rate)
    written = {key: gna.Table.load("tracks.h5", key) for key in ("tracks", "hits", "events")}
    np.testing.assert_array_equal(written["hits"]["tube"], hits["tube"][written["hits"]["hit"]])
    np.testing.assert_array_equal(written["events"]["event"], np.arange(result["events"]))
    whole = stt.quality(stt.Found(**written), hits, truth).to_dict()
    assert counts(result) == counts(whole)
    assert result["efficiency_against"] == whole["efficiency_against"]
    assert result["found"] > 0.3 * result["reference"]


def test_the_output_names_data_rows_and_does_not_depend_on_the_truth(small_chunks):
    hits, truth = stt.simulate_hits(range(100, 140))
    frame = hits.to_pandas().assign(particle=truth.hits["particle"]).sample(frac=1, random_state=0)
    frame.to_csv("with.csv.gz", index=False)
    frame.drop(columns="particle").to_csv("without.csv", index=False)
    assert track("with.csv.gz", "--out", "a.csv")["found"] > 100
    assert "found" not in track("without.csv", "--out", "b.csv")
    tracks = pandas.read_csv("a.csv")
    assert list(tracks) == ["event", "track", "hit", "tube"]
    assert tracks.equals(pandas.read_csv("b.csv"))
    np.testing.assert_array_equal(
        frame.iloc[tracks["hit"]][["event", "tube"]], tracks[["event", "tube"]]
    )


def test_a_file_of_times_goes_to_the_continuous_finder():
    curve = stt.Calibration([0, 40, 150], [0, 0.2, 0.5])
    pandas.DataFrame(vars(curve)).to_csv("curve.csv", index=False)
    hits, truth = stt.simulate_hits(50, rate=0.5, calibration=curve)
    hits.to_pandas().assign(particle=truth.hits["particle"])[::-1].to_csv("times.csv", index=False)
    result = track("times.csv", "--calibration", "curve.csv", "--out", "tracks.csv")
    assert result["found"] > 0.7 * result["reference"]
    tracks = pandas.read_csv("tracks.csv")
    np.testing.assert_array_equal(hits["tube"][::-1][tracks["hit"]], tracks["tube"])


def test_another_detector_comes_from_a_table():
    tubes = stt.polygon(14, 5, radius=0.4, skewed=[6, 7, 8, 9])
    wires = np.column_stack([tubes.centre, tubes.direction, tubes.half_length])
    frame = pandas.DataFrame(wires, columns=["x", "y", "z", "dx", "dy", "dz", "half_length"])
    frame.assign(id=10 * tubes.ids, layer=tubes.layer).to_csv("tubes.csv", index=False)
    result = track("--geometry", "tubes.csv", "--events", 50, "--field", 1, "--out", "tracks.csv")
    assert result["found"] > 0.7 * result["reference"]
    assert not (pandas.read_csv("tracks.csv")["tube"] % 10).any()


def test_the_sample_is_read_as_it_is(straw_data, tmp_path):
    tables = ["--geometry", straw_data / "TubeCoordinates.csv"]
    tables += ["--neighbours", straw_data / "TubeNeighbors.csv"]
    result = track(straw_data / SAMPLE, *tables, "--field", 1, "--display", 0)
    assert (result["events"], result["hits"], result["reference"]) == (71, 5762, 201)
    assert result["found"] > 180
    assert (tmp_path / "stt_event_0.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_true_momenta_reveal_a_wrong_field(straw_data, capsys):
    track(straw_data / "evtcomplete_digi.root")
    assert "times the true one; is --field 2 right?" in capsys.readouterr().err
    result = track(straw_data / "evtcomplete_digi.root", "--field", 1)
    assert abs(result["resolution"]["pt"]["bias"]) < 0.05
    assert "--field" not in capsys.readouterr().err


@pytest.mark.parametrize("header", ["event,tube,radius", "tube,time"])
def test_a_file_without_hits_gives_one_without_tracks(tmp_path, header):
    (tmp_path / "hits.csv").write_text(header)
    assert track("hits.csv", "--out", "tracks.csv")["tracks"] == 0
    assert (tmp_path / "tracks.csv").read_text() == "event,track,hit,tube\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bad.csv", "line 3, data row 1 (counted from 0): tube 9999 is not in the geometry"),
        ("lost.csv", "lost.csv: no such file"),
        ("hits.csv --seed 1", "--seed is for a simulation"),
        ("hits.csv --field nan", "a number of tesla"),
        ("hits.csv --plot a.png", "--plot needs --display"),
        ("hits.csv --geometry hits.csv", "no header line with the columns id"),
        ("hits.csv --json hits.csv", "would be overwritten"),
        ("hits.csv --out tracks.txt", "must end in one of .csv"),
        ("--events -1", "a count"),
        ("--rate 0", "rate must be a number from"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(tmp_path, capsys, arguments, message):
    (tmp_path / "hits.csv").write_text("event,tube\n0,1\n")
    (tmp_path / "bad.csv").write_text("event,tube\n0,1\n0,9999\n")
    assert cli.main(["track", "stt", "--out", "tracks.csv", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.csv", "hits.csv"]


def test_an_event_that_is_not_there_does_not_cost_the_tracks(tmp_path, capsys):
    assert cli.main(["track", "stt", "--events", "2", "--display", "2", "--out", "tracks.csv"]) == 2
    assert "there is no event 2" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["tracks.csv"]


def test_the_display_draws_a_track_through_its_true_points():
    hits, truth = stt.simulate_hits(range(7, 9), particles=1, pt=0.4, tan_lambda=0.8, ideal=True)
    found = stt.Tracker()(hits)
    front, side = stt.display(found, hits, 8, "event.svg", truth=truth).axes
    x, y, z = (truth.hits.event(1)[axis][:, None] for axis in "xyz")
    for ax, (a, b), tolerance in ((front, (x, y), 0.15), (side, (z, np.hypot(x, y)), 1)):
        line = ax.lines[0]
        assert np.hypot(line.get_xdata() - a, line.get_ydata() - b).min(1).max() < tolerance
    with pytest.raises(gna.WiringError, match="no event 0; the events run from 7 to 8"):
        stt.display(found, hits, 0, "event.svg")
