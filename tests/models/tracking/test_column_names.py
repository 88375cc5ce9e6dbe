"""The straws' and the TPC's readers understand the same names and units, and drop nothing vital."""

from pathlib import Path

import numpy as np
import pytest

import gna
from gna import cli
from gna.models import stt, tpc

pytestmark = pytest.mark.usefixtures("in_empty_folder")

# A reader, its columns after the event's, a row, and a length in that row, which is 0.25 cm.
READERS = {
    "hits": (lambda path: stt.read_hits(path).hits, "tube,radius", "5,{}", "radius"),
    "clusters": (lambda path: tpc.read_clusters(path)[0], "sector,row,y,z", "0,3,1,{}", "z"),
    "steps": (tpc.read_steps, "track,energy,x0,y0,z0,x1,y1,z1", "0,99,50,0,1,51,0,{}", "z1"),
}


def written(text):
    Path("in.csv").write_text(text)
    return "in.csv"


def read(reader, event="event", unit="", length=0.25):
    load, header, row, _ = READERS[reader]
    rows = "".join(f"{number},{row.format(length)}\n" for number in (4, 7))
    return load(written(f"{event},{header}{unit}\n{rows}"))


@pytest.mark.parametrize("reader", READERS)
def test_every_reader_knows_the_event_by_its_usual_names(reader):
    for name in ("EvtNum", "event_number", "Event ID", "eventID", "evt", "EventNo"):
        assert read(reader, name).events.tolist() == [4, 7], name


@pytest.mark.parametrize("reader", READERS)
def test_a_unit_in_a_heading_is_converted(reader):
    for unit, length in {
        " (mm)": 2.5,
        "_mm": 2.5,
        " [m]": 0.0025,
        "/µm": 2500,
        "_cm": 0.25,
    }.items():
        assert read(reader, unit=unit, length=length)[READERS[reader][3]][0] == 0.25, unit
    with pytest.raises(gna.DataError, match=r'\(ns\)" must be in one of the units m, cm, mm'):
        read(reader, unit=" (ns)")


@pytest.mark.parametrize(
    ("read_file", "text"),
    [
        (tpc.read_clusters, "fEventSeq,sector,row,y,z\n0,0,3,1,5\n"),
        (tpc.read_clusters, "Entry,x,y,z\n0,50,0,5\n"),
        (tpc.read_steps, "iev,track,x,y,z,energy\n0,0,50,0,5,1e-6\n"),
        (stt.read_hits, "mc_event,tube,time\n0,5,10\n"),
        (stt.read_hits, "event,tube,rDrift\n0,5,0.1\n"),
        (stt.read_hits, "event,tube,distance (mm)\n0,5,1\n"),
        (stt.read_hits, "tube,time,isochrone\n5,10,0.1\n"),
    ],
)
def test_what_looks_like_the_event_or_the_drift_distance_is_not_dropped(read_file, text):
    with pytest.raises(gna.DataError, match="looks like the (event number|drift distance)"):
        read_file(written(text))


def test_drift_times_in_events_are_delivered_in_ns():
    hits, _ = stt.read_hits(written("event,tube,drift time [us]\n0,5,0.125\n"))
    assert (hits["time"].tolist(), hits.events.tolist()) == ([125], [0])


def test_blocks_of_clusters_are_one_table_only_if_a_column_tells_their_events():
    rows = "0,3,1,5\n\n\n0,4,1,6\n"
    with pytest.raises(gna.DataError, match='several blocks.*a column "event"'):
        tpc.read_clusters(written(f"sector,row,y,z\n{rows}"))
    numbered = "event,sector,row,y,z\n" + rows.replace("0,", "9,0,")
    assert len(tpc.read_clusters(written(numbered))[0]) == 2
    with pytest.raises(gna.DataError, match="several blocks"):
        tpc.read_clusters(written(numbered + numbered))


@pytest.mark.parametrize("model", ["stt", "tpc"])
def test_a_run_that_assigns_almost_no_hits_fails(model, capsys):
    _, header, row, _ = READERS["hits" if model == "stt" else "clusters"]
    rows = "".join(f"{event},{row.format(0.25)}\n" for event in np.arange(60))
    assert cli.main(["track", model, written(f"event,{header}\n{rows}"), "--device", "cpu"]) == 1
    assert "only 0 of 60" in capsys.readouterr().err


def test_hits_that_a_trigger_rejects_are_no_failure():
    words = ["track", "tpc", "--particles", "10", "--trigger", "1000", "--device", "cpu"]
    assert cli.main(words) == 0


def test_a_row_of_units_converts_its_columns():
    hits, _ = stt.read_hits(written("event,tube,time\n-,-,us\n0,5,0.125\n"))
    assert hits["time"].tolist() == [125]


@pytest.mark.parametrize("name", ["radius in mm", "radius (millimetres)", "radius_millimeter"])
def test_a_unit_may_be_spelled_out(name):
    assert stt.read_hits(written(f"event,tube,{name}\n0,5,2.5\n")).hits["radius"][0] == 0.25


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("event,tube,dca_mm,n", "looks like the drift distance"),
        ("collision_id,tube,time,n", "looks like the event number"),
        ("event,tube,radius_mm,error", "may be in cm, or in the unit of"),
    ],
)
def test_a_column_in_doubt_is_refused(header, cause):
    with pytest.raises(gna.DataError, match=cause):
        stt.read_hits(written(f"{header}\n0,5,1,0.1\n"))


@pytest.mark.parametrize("header", ["event,tube,r_mm", "event,tube,tdc", "spill,tube,time"])
def test_a_column_that_may_matter_is_not_ignored_in_silence(header):
    with pytest.warns(RuntimeWarning, match="is ignored"):
        stt.read_hits(written(f"{header}\n0,5,1\n"))
