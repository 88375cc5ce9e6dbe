"""Files of version 1 of each stored format, which every later release must open."""

import io
import json
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

import gna
from gna import cli
from gna.models import sar, stt, tpc
from gna.models.sar.padding import Padding

STORED = Path(__file__).with_name("v1")
RUNS = ["toys", "goodness", "fc", "cls"]


@pytest.fixture(autouse=True)
def among_copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "v1"))


def unpickled(name):
    return pickle.loads(Path(f"{name}.pickle").read_bytes())


def columns(table):
    return {name: values.tolist() for name, values in table.columns.items()}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "npz", "h5", "root"])
def test_a_saved_output(suffix):
    counts = gna.load(f"array.{suffix}")
    assert counts.data.tolist() == [[1, 2, 3], [4, 5, 0.1]]
    assert (counts.name, counts.axes) == ("counts", ("hall", "energy"))
    assert counts.axis("hall").labels == ("near", "far")
    assert counts.axis("energy").edges.tolist() == [1, 2, 4, 8]


def test_a_table():
    for hits in (gna.Table.load("table.h5"), unpickled("table")):
        assert columns(hits) == {"tube": [3, 4, 9], "radius": [0.25, 0.5, 0.125]}
        assert (hits.offsets.tolist(), hits.events.tolist()) == ([0, 2, 2, 3], [5, 7, 8])


@pytest.mark.parametrize(
    ("name", "key", "expected"),
    [
        (
            "tracks",
            "hits",
            {"event": [5, 5, 8], "track": [0] * 3, "hit": [1, 0, 2], "tube": [4, 3, 9]},
        ),
        ("digits", None, {"event": [7], "row": [2], "pad": [3], "bin": [4], "amplitude": [5.5]}),
    ],
)
def test_tracks_and_digits(name, key, expected):
    for path, group in ((f"{name}.csv", None), (f"{name}.npz", key)):
        found = gna.load_columns(path, list(expected), group, axis="row")
        assert [x.data.tolist() for x in found] == list(expected.values())
    frame = gna.Table.load(f"{name}.h5", key or name).to_pandas()
    assert frame[list(expected)].to_dict("list") == expected


def test_parameters():
    p = gna.load_parameters("parameters.yaml")
    assert (p["amplitude"].value, p["amplitude"].label) == (0.085, "Amplitude")
    assert_allclose(p["power"].sigma, [0.2, 0.4])
    p["detector.scale"].value = 1.005
    assert gna.pulls(p).data == approx(1 / (1 - 0.5**2))


def test_parameters_that_are_correlated_with_each_other():
    p = unpickled("correlated")
    p["detector.scale"].value = 1.005
    assert gna.pulls(p).data == approx(1 / (1 - 0.5**2))


def test_the_smaller_objects():
    """The model is a measurement of 3 +- 2, with mu at 1."""
    stored = unpickled("objects")
    assert stored["cost"]([5.0]) == approx(1)
    assert stored["asimov"].fit().values["mu"] == approx(1)
    rule = stored["quadrature"]
    assert rule.integrate(rule.points).data == approx([0.5, 4])
    assert stored["columns"]["radius"].data.tolist() == [0.5, 2]
    assert stored["chunk"]["twice"].tolist() == [1, 4]
    assert [type(x) for x in stored["errors"]] == [gna.DataError, gna.RowError]
    assert str(stored["errors"][1]) == 'Row 3 of "hit": it is negative'
    assert stored["functions"] == [gna.exp, gna.fit, gna.chi2]
    assert stored["found"].tracks["pt"].tolist() == [0.5]
    assert stored["truth"].particles["pt"] == approx([1])


def test_a_chamber_and_its_gas():
    chamber = tpc.Geometry(6, 50, (tpc.Region(20, 10, 1.0, 0.5),), field=0.25)
    assert tpc.read_geometry("geometry.yaml") == chamber
    gas = tpc.read_gas("gas.yaml")
    assert (gas.energy_per_electron, tuple(gas.cluster_sizes)) == (26, (0.75, 0.25))


def test_the_graphs_of_a_tracker_and_of_a_radar():
    stages, image = unpickled("stages"), np.load("image.npy")
    assert stages["pt"].data == approx([1, 1], rel=0.1)
    assert_allclose(stages["image"].data, image, atol=1e-4 * abs(image).max())


def test_a_radar_its_echoes_and_their_image():
    radar = sar.read_radar("radar.yaml")
    assert (radar.carrier, radar.near_range, radar.presum) == (9.6e9, 45, 4)
    # These images wrap around.
    echoes = sar.read_echoes("echoes.h5")[:]
    image = sar.Chain(radar, echoes, padding=Padding(0, 8, 8, 8, 8)).image.data
    assert abs(image).max() > 0
    with h5py.File("image.h5") as file:
        stored = [np.load("image.npy"), file["image"][:], np.fromfile("image.slc", "<c8")]
    for values in stored:
        assert_allclose(values.reshape(8, 8), image, atol=1e-4 * abs(image).max())
    assert "samples = 8\nlines = 8\n" in Path("image.hdr").read_text()


def test_a_graph():
    graph = unpickled("graph")
    assert (graph["total"].data, graph["batch"].sel(side="left").data.tolist()) == (29, [9, 16])
    graph["x"].value, graph["offset"].value = [2, 3], 0
    assert graph["total"].data == 55
    assert graph["slopes"].data.tolist() == [12, 27]
    assert (graph["x"].unit, graph["x"].sigma.tolist()) == ("m", [0.5, 0.5])


def test_a_model_and_its_results():
    """They are of a measurement of 3 +- 1, with an offset of 0 +- 0.75."""
    for fit in (unpickled("model").fit(), unpickled("fit")):
        assert (fit.values["mu"], fit.errors["mu"]) == approx((3, 1.25), abs=1e-3)
    assert_allclose(unpickled("scan").delta_chi2, [4, 0, 4], atol=1e-5)
    assert np.abs(unpickled("errors").errors["mu"]) == approx([1.25, 1.25], abs=1e-3)
    assert unpickled("impacts").statistical["mu"] == approx(1)
    for name in ("fit", "scan", "errors", "impacts", "samples"):
        assert "mu" in repr(unpickled(name))


def test_the_draws_of_a_posterior():
    draws = gna.load("draws.npz", "draws")
    assert draws.axes == ("chain", "draw", "parameter")
    assert_array_equal(draws.sel(parameter="mu").data, unpickled("samples").draws["mu"])
    assert draws.sel(parameter="mu").data.mean() == approx(3, abs=0.5)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_is_the_result_that_was_pickled(name):
    run, result = gna.load_run(f"{name}.h5"), unpickled(name)
    assert (type(run), run.failed) == (type(result), 0)
    figure = {"toys": "mean", "goodness": "p", "fc": "p", "cls": "cls"}[name]
    assert getattr(run, figure) == approx(getattr(result, figure))
    assert repr(run).splitlines()[0] in repr(result)


def test_a_run_resumes():
    first = gna.load_run("toys.h5").values["mu"]
    more = gna.fit_toys(unpickled("model"), 30, seed=1, data="gaussian", out="toys.h5")
    assert more.count == 30
    assert_array_equal(more.values["mu"][:20], first)
    afresh = gna.fit_toys(unpickled("model"), 30, seed=1, data="gaussian")
    assert_allclose(more.values["mu"], afresh.values["mu"], atol=1e-6)


def test_json_keeps_its_keys():
    assert cli.main(["merge", "toys.h5", "--json", "now.json"]) == 0
    then, now = (json.loads(Path(name).read_text()) for name in ("toys.json", "now.json"))
    assert then.keys() <= now.keys()
    assert now["mean"] == approx(then["mean"])


def make_later(path):
    if path.suffix == ".h5":
        with h5py.File(path, "r+") as file:
            if "counts.gna" in file:
                file["counts.gna"][()] = later(file["counts.gna"].asstr()[()])
            else:
                file.attrs["version"] = 99
    elif path.suffix == ".npz":
        arrays = dict(np.load(path))
        key = "counts.gna" if "counts.gna" in arrays else "version"
        np.savez(path, **arrays | {key: 99 if key == "version" else later(str(arrays[key]))})
    else:
        path.write_text(later(path.read_text()))


def later(text):
    for mark in ("version ", "version: ", '"version": '):
        text = text.replace(f"{mark}1", f"{mark}99")
    return text


LATER = [
    *((f"array.{suffix}", gna.load) for suffix in ("csv", "tsv", "npz", "h5")),
    *((f"{name}.h5", gna.load_run) for name in RUNS),
    ("table.h5", gna.Table.load),
    ("table.h5", stt.read_hits),
    ("tracks.h5", lambda path: gna.Table.load(path, "hits")),
    ("tracks.npz", lambda path: gna.load_columns(path, ["pt"], "tracks", axis="row")),
    ("digits.h5", lambda path: gna.Table.load(path, "digits")),
    ("digits.npz", lambda path: gna.load_columns(path, ["pad"], axis="row")),
    ("parameters.yaml", gna.load_parameters),
    ("geometry.yaml", tpc.read_geometry),
    ("gas.yaml", tpc.read_gas),
    ("radar.yaml", sar.read_radar),
    ("echoes.h5", sar.read_echoes),
    ("image.h5", sar.read_echoes),
]


@pytest.mark.parametrize(("name", "read"), LATER, ids=[name for name, _ in LATER])
def test_a_file_of_a_later_version_is_refused_by_name(name, read):
    make_later(Path(name))
    with pytest.raises(gna.DataError, match=rf"{name}.*version 99.*Upgrade gna"):
        read(name)


@pytest.mark.parametrize("name", ["graph", "model", "fit", "scan", "samples", *RUNS])
def test_a_pickle_of_a_later_version_is_refused(name, monkeypatch):
    value = unpickled(name)
    with monkeypatch.context() as patch:
        patch.setattr("gna.pickles.writing.VERSION", 99)
        stored = pickle.dumps(value)
    with pytest.raises(gna.DataError, match="version 99"):
        pickle.loads(stored)


@pytest.mark.parametrize(("name", "run"), [("fc", gna.feldman_cousins), ("cls", gna.cls)])
def test_a_map_goes_on_with_the_method_that_it_began_with(name, run):
    then = unpickled(name)
    assert gna.load_run(f"{name}.h5").intervals() == then.intervals()
    then.plot("then.svg")
    grid = {"mu": np.array([0.5, 3, 5.5])}
    more = run(unpickled("model"), grid, toys=60, seed=1, data="gaussian", out=f"{name}.h5")
    assert more.toys.tolist() == [60] * 3
    assert more.fits - then.fits == 3 * 20 * (4 if name == "cls" else 2)
    if name == "cls":
        assert more.t == approx(np.array([4, 0, 4]) - (3 / 1.25) ** 2, abs=1e-4)


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.pickle")))
def test_a_new_pickle_names_only_what_is_public(name):
    named = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    value = unpickled(name)
    again = Noting(io.BytesIO(pickle.dumps(value))).load()
    assert type(again) is type(value)
    ours = {x for x in named if x[0].startswith("gna") and not x[0].startswith("gna.models.")}
    assert ("gna", "restore") in ours
    assert ours <= {("gna", name) for name in gna.__all__}
