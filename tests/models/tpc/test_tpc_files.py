"""The TPC's geometry, gas, distortion, steps and digits as files."""

from pathlib import Path

import numpy as np
import pandas
import pytest

import gna
from gna.models import tpc
from gna.models.tpc import step_files

pytestmark = pytest.mark.usefixtures("in_empty_folder")

THESIS = """
sectors: 12
drift_length: 170
regions:
  - {start: 35, rows: 21, height: 1.2, pad_width: 0.4}
  - {start: 60.2, rows: 30, height: 1.8, pad_width: 0.5}
"""
GAS_TABLE = """
  Drift velocity in cm/ns:
  0.003
  Transverse Diffusion in cm/sqrt(cm):
  0.02
  Longitudinal Diffusion in cm/sqrt(cm):
  0.025
  Attachment coefficient in 1/cm:
  1e-4
  Average energy for the creation of one electron in eV: 30
  Entries: 2
  0.75
  0.25
"""


def written(name, text):
    Path(name).write_text(text)
    return name


def test_pads_and_rows_are_those_published():
    mpd, thesis = tpc.read_geometry("mpd"), tpc.read_geometry(written("thesis.yaml", THESIS))
    for geometry, expected in ((mpd, (42, 124, 4188, 119.5)), (thesis, (46, 120, 4048, 114.2))):
        pads = geometry.pads
        assert (pads[0], pads[-1], pads.sum(), geometry.regions[-1].end) == pytest.approx(expected)
    assert mpd.row_centres[[0, 26, 27, 52]] == pytest.approx([40.9, 72.1, 73.6, 118.6])
    alice = tpc.read_geometry("alice")
    assert alice.row_centres[[0, 63, 127, 158]] == pytest.approx([85.195, 135.18, 199.43, 245.93])
    assert np.degrees(alice.angles[[0, 17, 18]]) == pytest.approx([10, 350, 10])


def test_a_geometry_and_a_gas_come_back_as_they_were_saved():
    geometry, gas = tpc.read_geometry("alice"), tpc.Gas(attachment=1e-5)
    geometry.save("geometry.yaml")
    gas.save("gas.yaml")
    assert (tpc.read_geometry("geometry.yaml"), tpc.read_gas("gas.yaml")) == (geometry, gas)
    assert Path("gas.yaml").read_text().startswith("format: gna tpc gas\nversion: 1\n")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("sectors: 12", "sectors: 12\nversion: 2", "version 2"),
        ("sectors: 12", "sectors: 12\nformat: gna tpc gas", 'format is "gna tpc gas"'),
        ("sectors", "sector", 'unknown key "sector"'),
        ("height: 1.8, ", "", 'region 1 lacks the key "height"'),
        ("60.2", "55", "lies below the end"),
        ("170", "long", "drift_length.* must be a number"),
        ("0.4", "40", "row 0 would have 0 pads"),
    ],
)
def test_a_bad_geometry_is_explained(old, new, cause):
    with pytest.raises(gna.Error, match=f"bad.yaml.*{cause}"):
        tpc.read_geometry(written("bad.yaml", THESIS.replace(old, new)))


def test_a_gas_table_is_read_and_a_short_one_refused():
    expected = tpc.Gas(0.003, 0.02, 0.025, 1e-4, 30, (0.75, 0.25))
    assert tpc.read_gas(written("gas.asc", GAS_TABLE)) == expected
    with pytest.raises(gna.Error, match="short.asc.*not as many"):
        tpc.read_gas(written("short.asc", GAS_TABLE.replace("0.25", "")))


def mean_cluster(gas):
    return np.average(np.arange(1, 101), weights=gas.cluster_sizes)


def test_the_default_gas_has_clusters_of_the_published_mean():
    assert tpc.Gas().cluster_sizes[:4] == (0.634, 0.190, 0.073, 0.033)
    assert mean_cluster(tpc.Gas()) == pytest.approx(2.396, abs=5e-4)


def test_mpdroots_table_is_the_default_gas(mpd_events):
    gas = tpc.read_gas(mpd_events[0].with_name("Ar-90_CH4-10.asc"))
    assert gas == tpc.Gas(cluster_sizes=gas.cluster_sizes)
    assert mean_cluster(gas) == pytest.approx(2.396, abs=5e-4)


def test_a_distortion_takes_its_points_in_any_order_and_each_once():
    x, y, z = (a.ravel() for a in np.meshgrid([0, 1], [0, 2, 4], [-5, 5]))
    table = pandas.DataFrame({"x": x, "y": y, "z": z, "dx": x + y, "dy": z, "dz": 0.5})
    table.sample(frac=1, random_state=0).to_csv("map.csv", index=False)
    assert tpc.read_distortion("map.csv").displacement[1, 2, 0].tolist() == [5, -5, 0.5]
    table[1:].to_csv("map.csv", index=False)
    with pytest.raises(gna.Error, match="each point of a 2 x 3 x 2 grid"):
        tpc.read_distortion("map.csv")


@pytest.mark.parametrize("name", ["steps.csv", "steps.npz", "steps.h5"])
def test_steps_are_read_with_their_events_in_order(name, monkeypatch):
    monkeypatch.setattr(step_files, "BLOCK_ROWS", 100)
    steps = tpc.simulate_steps(3, particles=2).steps
    backwards = steps.to_pandas().sort_values("event", ascending=False, kind="stable")
    if name.endswith("csv"):
        backwards.to_csv(name, index=False)
    elif name.endswith("npz"):
        np.savez(name, **backwards)
    else:
        steps.save(name)
    pandas.testing.assert_frame_equal(
        tpc.read_steps(name).to_pandas(), steps.to_pandas(), check_like=True, check_exact=True
    )


def test_a_point_closes_a_step_of_its_own_track_but_not_across_the_bore():
    points = """event,track,x,y,z,t,energy
        0,1,50,0,10,1,1e-6
        0,2,70,0,10,2,2e-6
        0,1,51,0,11,3,3e-6
        0,1,-50,0,12,4,4e-6
        1,1,-51,0,12,5,5e-6
    """
    steps = tpc.read_steps(written("points.csv", points))
    assert steps["x0"].tolist() == [50, 70, 50, -50, -51]
    assert (steps["x1"].tolist(), steps["t0"].tolist()) == ([50, 70, 51, -50, -51], [1, 2, 1, 4, 5])
    assert steps["energy"].tolist() == [1000, 2000, 3000, 4000, 5000]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0,50,0,0,51,0,0,-1", "line 3.*energy -1 is negative"),
        ("0,50,0,0,51,0,0,nan", "line 3.*energy nan is not finite"),
        ("0,50,inf,0,51,0,0,100", "line 3.*y0 inf is not finite"),
        ("0.5,50,0,0,51,0,0,100", "line 3.*track 0.5 is not a whole number"),
    ],
)
def test_a_bad_step_in_a_file_is_named(row, cause):
    text = f"track,x0,y0,z0,x1,y1,z1,energy\n0,50,0,0,50,0,0,0\n{row}\n"
    with pytest.raises(gna.DataError, match=cause):
        tpc.read_steps(written("steps.csv", text))


def test_every_format_holds_the_same_digits():
    digitizer = tpc.Digitizer(electronics=False, chunk_rows=1)
    steps = tpc.simulate_steps(2, particles=2).steps
    for name in ("out.csv", "out.csv.gz", "out.npz", "out.h5"):
        tpc.write_digits(name, digitizer.stream(steps))
    digits, ledger = digitizer(steps)
    expected, arrays = digits.to_pandas(), np.load("out.npz")
    assert list(expected) == ["event", "sector", "row", "pad", "bin", "amplitude", "track"]
    assert (arrays["format"], arrays["version"]) == ("gna tpc digits", 1)
    for found in (
        pandas.read_csv("out.csv").astype(expected.dtypes),
        pandas.read_csv("out.csv.gz").astype(expected.dtypes),
        pandas.DataFrame({name: arrays[name] for name in expected}),
        gna.Table.load("out.h5", "digits").to_pandas(),
    ):
        pandas.testing.assert_frame_equal(found, expected, check_like=True, check_exact=True)
    assert gna.Table.load("out.h5", "ledger")["created"].tolist() == ledger["created"].tolist()
