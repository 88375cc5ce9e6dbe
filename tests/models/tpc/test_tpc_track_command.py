"""`gna track tpc`, with its files and its display."""

import json
from pathlib import Path

import numpy as np
import pandas
import pytest

import gna
from gna import cli
from gna.models import tpc
from gna.models.tpc import cluster_files

MPD = tpc.read_geometry("mpd")


pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture(scope="module")
def frame():
    """Events 7, 8 and 9, with their rows mixed."""
    clusters, truth = tpc.simulate_clusters(3, "mpd", particles=8, pt=0.6)
    rows = clusters.to_pandas().assign(particle=truth.hits["particle"])
    return rows.assign(event=rows["event"] + 7).sample(frac=1, random_state=0, ignore_index=True)


def as_points(frame, shift=0.0):
    x, y = MPD.to_global(
        frame["sector"], MPD.row_centres[frame["row"]] + shift, frame["y"].to_numpy()
    )
    return frame.drop(columns=["sector", "row"]).assign(x=x, y=y)


def track(*arguments, device="cpu"):
    words = ["track", "tpc", *map(str, arguments), "--device", device, "--json", "result.json"]
    assert cli.main(words) == 0
    return json.loads(Path("result.json").read_text())


def refusal(capsys, *arguments):
    assert cli.main(["track", "tpc", *map(str, arguments)]) == 2
    return capsys.readouterr().err


def test_without_a_file_it_simulates_and_scores(device, capsys):
    result = track("--events", 3, "--particles", 20, "--trigger", 1.0, device=device)
    assert (result["events"], result["efficiency"], result["trigger_efficiency"]) == (3, 1, 1)
    assert "primaries, pT (GeV/c)" in capsys.readouterr().out


@pytest.mark.parametrize("form", ["csv", "semicolons", "npz", "h5", "points", "mm"])
def test_every_form_gives_rows_of_the_input(frame, form, monkeypatch):
    monkeypatch.setattr(cluster_files, "BLOCK_ROWS", 300)
    path, options = f"in.{form}" if form in ("npz", "h5") else "in.csv", []
    if form == "npz":
        np.savez(path, **frame)
    elif form == "h5":
        gna.Table(dict(frame)).save(path)
    elif form == "semicolons":
        frame.to_csv(path, sep=";", decimal=",", index=False)
    elif form == "mm":
        points, options = as_points(frame), ["--unit", "mm"]
        points.assign(**{axis: 10 * points[axis] for axis in "xyz"}).to_csv(path, index=False)
    else:
        (frame if form == "csv" else as_points(frame)).to_csv(path, index=False)
    result = track(path, *options, "--out", "out.csv")
    out = pandas.read_csv("out.csv")
    assert list(out) == ["event", "track", "hit"]
    assert (result["tracks"], result["found"], result["assigned"]) == (24, 24, len(out))
    assert out["hit"].is_unique
    np.testing.assert_array_equal(frame["event"][out["hit"]], out["event"])
    owners = out.assign(particle=frame["particle"][out["hit"]].to_numpy())
    assert (owners.groupby(["event", "track"])["particle"].nunique() == 1).all()


def test_archives_hold_the_same_tracks_and_a_version(frame):
    frame.to_csv("in.csv", index=False)
    for name in ("out.h5", "out.npz", "out.csv.gz"):
        track("in.csv", "--out", name)
    tracks, arrays = gna.Table.load("out.h5", "tracks"), np.load("out.npz")
    assert tracks.events.tolist() == [7, 8, 9]
    np.testing.assert_allclose(tracks["pt"], 0.6, rtol=0.15)
    np.testing.assert_array_equal(arrays["tracks/covariance"], tracks["covariance"])
    np.testing.assert_array_equal(arrays["hits/hit"], pandas.read_csv("out.csv.gz")["hit"])
    assert arrays["version"] == 1


def test_points_show_where_the_rows_are(frame, capsys):
    as_points(frame, 0.4).to_csv("in.csv", index=False)
    assert track("in.csv")["row_shift"] == 0.4
    assert "rows +0.4 cm" in capsys.readouterr().out


def test_particles_come_from_a_second_file(frame, capsys):
    frame.to_csv("in.csv", index=False)
    particles = frame[["event", "particle"]].drop_duplicates().query("particle >= 0")
    particles.assign(pt=0.6, primary=(particles["event"] > 7) * 1).to_csv("all.csv", index=False)
    result = track("in.csv", "--truth", "all.csv")
    assert result["reference"] == 16
    assert abs(result["resolution"]["pt"]["bias"]) < 0.02
    particles[1:].assign(pt=0.6).to_csv("some.csv", index=False)
    assert "lacks particle" in refusal(capsys, "in.csv", "--truth", "some.csv")


def test_a_field_map_is_fitted_and_its_error_reported(frame):
    frame.to_csv("in.csv", index=False)
    r, z = (grid.ravel() for grid in np.meshgrid(np.linspace(0, 125, 8), np.linspace(-170, 170, 9)))
    pandas.DataFrame({"r": r, "z": z, "br": 0, "bz": 1.0}).to_csv("map.csv", index=False)
    assert track("in.csv", "--field-map", "map.csv", "--out", "out.npz")["field_error"] < 1e-9
    assert np.median(np.load("out.npz")["tracks/pt"]) == pytest.approx(1.2, rel=0.02)


def test_a_wrong_unit_is_named_and_leaves_no_file(frame, capsys):
    as_points(frame).to_csv("in.csv", index=False)
    message = refusal(capsys, "in.csv", "--unit", "mm", "--out", "out.csv")
    assert "fit no row of the geometry" in message
    assert "--unit cm" in message
    assert not Path("out.csv").exists()


def test_a_stray_point_is_left_out_with_a_warning(frame):
    points = as_points(frame)
    points.loc[5, "x"] = 900
    points.to_csv("in.csv", index=False)
    with pytest.warns(RuntimeWarning, match="1 of .* points fit no row.*data row 5"):
        clusters = tpc.read_clusters("in.csv").clusters
    assert set(range(len(frame))) - set(clusters["hit"].tolist()) == {5}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("sector,row,y,z\n0,53,0,1\n", [], "line 2, data row 0 (counted from 0): row 53 is not in"),
        ("x,y,z\n50,nan,1\n", [], "y nan is not finite"),
        ("sector,y,z\n0,0,1\n", [], '"row" is missing'),
        ("sector,row,y,z,error_y\n0,0,0,1,0.1\n", [], "both error_y and error_z"),
        ("x,y,z\n50,0,1\n", ["--seed", 1], "--seed is for a simulation"),
        ("x,y,z\n50,0,1\n", ["--cut", "serch=4"], "search"),
        ("x,y,z\n50,0,1\n", ["--display", 4], "no event 4"),
    ],
)
def test_mistakes_are_explained(capsys, text, options, message):
    Path("in.csv").write_text(text)
    assert message in refusal(capsys, "in.csv", *options)


def test_the_first_of_several_particles_in_a_dump_counts():
    dump = "# format: x, y, z, (trackId)+\n409, 0, 10, 7, 9\n421, 0, 10, 8\n433, 0, 10, 7, 1, 2\n"
    Path("dump.txt").write_text(dump)
    clusters, truth, _ = tpc.read_clusters("dump.txt", unit="mm")
    assert clusters["row"].tolist() == [0, 1, 2]
    assert truth.hits["particle"].tolist() == [7, 8, 7]


def test_a_file_without_rows_gives_no_tracks():
    Path("in.csv").write_text("x,y,z,particle\n")
    assert track("in.csv", "--out", "out.csv")["tracks"] == 0
    assert Path("out.csv").read_text() == "event,track,hit\n"


def test_the_sample_is_read_as_it_is(mpd_events, capsys):
    result = track(mpd_events[0], "--unit", "mm")
    assert (result["clusters"], result["row_shift"]) == (11633, 0.4)
    assert abs(result["resolution"]["pt"]["bias"]) < 0.03
    assert "--unit mm" in refusal(capsys, mpd_events[0])


@pytest.mark.slow
def test_the_display_has_three_views_and_tracks_that_pass_their_clusters():
    clusters, _ = tpc.simulate_clusters(2, "mpd", particles=3, pt=0.5, noise=0)
    figure = tpc.display(tpc.Tracker()(clusters), clusters, 1, "event.png")
    assert [axes.get_title() for axes in figure.axes] == [
        "end-on",
        "from the side",
        "in perspective",
    ]
    for axes in figure.axes[:2]:
        _, dots, lines = axes.collections
        ends = np.array([line[-1] for line in lines.get_segments()])
        assert len(ends) == 3
        assert np.linalg.norm(ends[:, None] - dots.get_offsets().data, axis=2).min(axis=1).max() < 1
    assert Path("event.png").stat().st_size


@pytest.mark.slow
def test_an_event_without_tracks_is_drawn():
    assert Path(track("--particles", 0, "--display", 0)["plot"]).exists()
