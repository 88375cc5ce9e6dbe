"""Reading hits and calibrations, and writing tracks."""

import gzip
import shutil
import tracemalloc

import h5py
import numpy as np
import pandas
import pytest

import gna
from gna.models import stt

PLAIN = "event,tube,radius\n7,12,0.25\n3,4542,0.5\n7,11,0\n"
SAMPLE = "HitCoordinates_ev0-99.csv.gz"


def saved(folder, text, name="hits.csv"):
    (folder / name).write_bytes(gzip.compress(text.encode()) if "gz" in name else text.encode())
    return folder / name


def assert_plain(sample):
    hits, truth = sample
    assert (hits.events.tolist(), hits.offsets.tolist(), truth) == ([3, 7], [0, 1, 3], None)
    assert {name: values.tolist() for name, values in hits.columns.items()} == {
        "tube": [4542, 12, 11],
        "radius": [0.5, 0.25, 0],
        "hit": [1, 0, 2],
    }


@pytest.mark.parametrize("name", ["hits.csv", "HITS.CSV.gz", "hits.txt"])
@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "\t").upper(),
        "Hits of run 5\n\n" + PLAIN.replace("\n", "\n,,\n"),
        PLAIN.replace("event,tube,radius", "EvtNum, detID, isochrone (cm)").rstrip(),
    ],
)
def test_hits_are_grouped_by_event_and_keep_their_data_rows(tmp_path, text, name):
    assert_plain(stt.read_hits(saved(tmp_path, text, name)))


@pytest.mark.parametrize("layout", ["columns", "group", "records"])
def test_hdf5_holds_columns_or_records(tmp_path, layout):
    frame = pandas.read_csv(saved(tmp_path, PLAIN))
    with h5py.File(tmp_path / "hits.h5", "w") as file:
        if layout == "records":
            file["hits"] = frame.to_records(index=False)
        else:
            (file if layout == "columns" else file.create_group("stt")).update(frame)
    assert_plain(stt.read_hits(tmp_path / "hits.h5"))


@pytest.mark.parametrize("rate", [None, 2])
def test_a_saved_table_reads_back(tmp_path, rate):
    hits = stt.simulate_hits(range(5, 9), rate=rate).hits
    hits.save(tmp_path / "hits.h5")
    again = stt.read_hits(tmp_path / "hits.h5").hits.to_pandas()
    assert again.pop("hit").tolist() == list(range(len(hits)))
    pandas.testing.assert_frame_equal(again, hits.to_pandas())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4542", "4543", r"line 3, data row 1 .*tube 4543 is not in the geometry"),
        ("4542", "1.5", "line 3.*not a whole number"),
        ("0.5", "nan", r"line 3, data row 1 .*radius nan is not finite"),
        ("0.5", "inf", "line 3.*not finite"),
        ("0.5", "", 'line 3 has no value in the column "radius"'),
        ("0.5", "4.9", "line 3.*give it in cm"),
        ("0.5", "far", "line 3.*not a number"),
        ("tube", "straw", '"tube" is missing'),
        (PLAIN, "", "it is empty"),
    ],
)
def test_a_bad_hit_is_an_error_that_names_its_row(tmp_path, old, new, message):
    with pytest.raises(gna.DataError, match=message):
        stt.read_hits(saved(tmp_path, PLAIN.replace(old, new)))


def test_a_file_that_breaks_off_is_an_error(tmp_path):
    path = saved(tmp_path, PLAIN, "hits.csv.gz")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(gna.DataError, match="damaged"):
        stt.read_hits(path)


def test_a_header_alone_is_no_events(tmp_path):
    hits, _ = stt.read_hits(saved(tmp_path, "event,tube\n"))
    assert (len(hits), len(hits.events)) == (0, 0)


def test_times_without_events_are_a_stream_in_order_of_time(tmp_path):
    text = "tube,time,particle\n5,1e12,-1\n6,999999999999.75,8\n"
    hits, truth = stt.read_hits(saved(tmp_path, text))
    assert (hits.offsets, hits["time"].tolist()) == (None, [1e12 - 0.25, 1e12])
    assert (hits["hit"].tolist(), truth.hits["particle"].tolist()) == ([1, 0], [8, -1])


def shuffled(path, rows):
    random = np.random.default_rng(0)
    columns = {"event": random.integers(0, rows // 100, rows), "tube": random.integers(1, 99, rows)}
    with h5py.File(path, "w") as file:
        file.update(columns)
    return columns


def test_chunks_hold_whole_events_however_the_rows_are_ordered(tmp_path):
    columns = shuffled(tmp_path / "hits.h5", 600_000)
    chunks = [hits for hits, _ in stt.read_chunks(tmp_path / "hits.h5", rows=50_000)]
    assert max(map(len, chunks)) < 60_000
    whole, order = gna.Table.concatenate(chunks), np.argsort(columns["event"], kind="stable")
    np.testing.assert_array_equal(whole.events, np.arange(6000))
    np.testing.assert_array_equal(whole["hit"], order)
    np.testing.assert_array_equal(whole["tube"], columns["tube"][order])


def test_four_times_the_hits_take_the_same_memory(tmp_path):
    peaks = []
    for rows in (1_200_000, 4_800_000):
        shuffled(tmp_path / "hits.h5", rows)
        tracemalloc.start()
        assert sum(len(hits) for hits, _ in stt.read_chunks(tmp_path / "hits.h5")) == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_the_sample_keeps_its_truth_apart(straw_data):
    frame = pandas.read_csv(straw_data / SAMPLE)
    hits, truth = stt.read_hits(straw_data / SAMPLE)
    assert list(hits.columns) == ["tube", "radius", "hit"]
    np.testing.assert_array_equal(hits["tube"], frame["detID"])
    np.testing.assert_allclose(hits["radius"], frame["isochrone"], 1e-7)
    np.testing.assert_array_equal(truth.hits["particle"], frame["trackID"])
    np.testing.assert_allclose(truth.hits["z"], frame["mz"], 1e-7)


def test_pandaroot_files_hold_the_first_events_of_the_sample(straw_data):
    frame = pandas.read_csv(straw_data / SAMPLE).query("EvtNum < 10")
    chunks = list(stt.read_chunks(straw_data / "evtcomplete_digi.root", rows=300))
    assert len(chunks) > 1
    hits = gna.Table.concatenate(chunk.hits for chunk in chunks).to_pandas()
    truth = gna.Table.concatenate(chunk.truth.hits for chunk in chunks)
    np.testing.assert_array_equal(hits[["event", "tube"]], frame[["EvtNum", "detID"]])
    np.testing.assert_array_equal(hits["hit"], np.arange(len(frame)))
    np.testing.assert_allclose(hits["radius"], frame["isochrone"], atol=1e-6)
    np.testing.assert_array_equal(truth["particle"], frame["trackID"])
    np.testing.assert_allclose(truth["x"], frame["mx"], atol=1e-3)


def test_the_muons_have_1_gev(straw_data):
    particles = stt.read_hits(straw_data / "evtmuonz30_digi.root").truth.particles
    momenta = particles["pt"] * np.hypot(1, particles["tan_lambda"])
    np.testing.assert_allclose(momenta[particles["particle"] == 0], 1, 0.02)


def test_truth_comes_only_from_the_simulation_behind_the_hits(straw_data, tmp_path):
    digi = shutil.copy(straw_data / "evtcomplete_digi.root", tmp_path / "a_digi.root")
    assert stt.read_hits(digi).truth is None
    sim = shutil.copy(straw_data / "evtmuon_z0_sim.root", tmp_path / "a_sim.root")
    with pytest.raises(gna.DataError, match="not the simulation behind a_digi.root"):
        stt.read_hits(digi)
    with pytest.raises(gna.DataError, match="hits are in the .*digi.root"):
        stt.read_hits(sim)


def test_a_flat_root_tree_is_a_table_like_any_other(tmp_path):
    frame = pandas.read_csv(saved(tmp_path, PLAIN))
    with pytest.importorskip("uproot").recreate(tmp_path / "hits.root") as file:
        file["hits"] = {name: frame[name].to_numpy() for name in frame}
    assert_plain(stt.read_hits(tmp_path / "hits.root"))


def test_a_calibration_is_read_from_a_rising_table(tmp_path):
    curve = stt.read_calibration(saved(tmp_path, "time (ns),radius (cm)\n0,0\n100,0.3\n200,0.5\n"))
    assert curve.time_at([0.15, 0.4]).tolist() == pytest.approx([50, 150])
    with pytest.raises(gna.DataError, match="line 3.*above that of the row before"):
        stt.read_calibration(saved(tmp_path, "time,radius\n0,0.1\n100,0.1\n"))


@pytest.fixture
def found():
    """In the hits of PLAIN: no track in event 3, and two in event 7."""
    return stt.Found(
        gna.Table({"pt": [0.5, 1.5]}, [0, 0, 2]),
        gna.Table({"track": [0, 1], "hit": [1, 0]}, [0, 0, 2]),
        gna.Table({"bounded": [0, 1]}),
    )


@pytest.mark.parametrize("name", ["tracks.csv", "tracks.csv.gz"])
def test_a_csv_file_has_the_data_row_of_each_assigned_hit(tmp_path, found, name):
    stt.write_tracks(tmp_path / name, found, stt.read_hits(saved(tmp_path, PLAIN)).hits)
    with (gzip.open if "gz" in name else open)(tmp_path / name, "rt") as file:
        assert file.read() == "event,track,hit,tube\n7,0,2,11\n7,1,0,12\n"


def test_an_hdf5_file_has_a_version_and_three_tables(tmp_path, found):
    stt.write_tracks(tmp_path / "tracks.h5", found, stt.read_hits(saved(tmp_path, PLAIN)).hits)
    with h5py.File(tmp_path / "tracks.h5") as file:
        assert file.attrs["version"] == 1
        tables = {key: gna.Table.load(tmp_path / "tracks.h5", key) for key in file}
    assert {key: table.to_pandas().to_dict("list") for key, table in tables.items()} == {
        "hits": {"event": [7, 7], "track": [0, 1], "hit": [2, 0], "tube": [11, 12]},
        "tracks": {"event": [7, 7], "pt": [0.5, 1.5]},
        "events": {"event": [3, 7], "bounded": [0, 1]},
    }


@pytest.mark.parametrize("name", ["tracks.csv", "tracks.h5"])
def test_tracks_of_other_hits_leave_the_old_file_alone(tmp_path, found, name):
    path = saved(tmp_path, "old", name)
    with pytest.raises(gna.WiringError, match="other events"):
        stt.write_tracks(path, found, gna.Table({"tube": [1, 2]}, [0, 1, 2]))
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
