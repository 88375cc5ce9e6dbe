"""ROOT, HDF5, Parquet and YAML files as other programs write them."""

import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import yaml

import gna
from gna.io import root_objects
from gna.models import sar, stt

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def uproot():
    return pytest.importorskip("uproot")


def labelled(uproot, labels):
    """A histogram of 10, 20 and 30, whose labels were set in this order of bins."""
    write = uproot.writing.identify
    listed = write.to_THashList([write.to_TObjString(label) for label in labels.values()])
    for label, number in zip(listed, labels, strict=True):
        label._bases[0]._members["@fUniqueID"] = number
    axis = write.to_TAxis("xaxis", "", 3, 0.0, 3.0, fLabels=listed)
    with uproot.recreate("h.root") as file:
        contents = np.array([0.0, 10, 20, 30, 0])
        file["h"] = write.to_TH1x("h", "", contents, 60, *[0.0] * 4, np.zeros(0), axis)
    return gna.load("h.root")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({3: "a", 1: "b", 2: "c"}, ("b", "c", "a")),
        ({1: "a", 2: "b", 3: "a"}, ("a (bin 1)", "b", "a (bin 3)")),
        ({3: "a", 1: "b"}, ("b", "(bin 2)", "a")),
    ],
)
def test_a_root_label_belongs_to_its_bin(uproot, labels, expected):
    loaded = labelled(uproot, labels)
    assert (loaded.axis("x").labels, loaded.data.tolist()) == (expected, [10, 20, 30])


def test_a_symmetric_root_matrix_is_filled_from_its_upper_triangle():
    members = {"fNrows": 3, "fNcols": 3, "fElements": [1, 2, 3, 4, 5, 6]}
    stored = SimpleNamespace(classname="TMatrixTSym<double>", member=members.get)
    assert root_objects.matrix(stored).tolist() == [[1, 2, 3], [2, 4, 5], [3, 5, 6]]


def test_a_tree_may_count_its_entries_in_a_float_as_in_geant4(uproot, monkeypatch):
    with uproot.recreate("tree.root") as file:
        file.mktree("hits", {"energy": np.array([1.0, 2.0])})
    monkeypatch.setattr(uproot.behaviors.TTree.TTree, "num_entries", 2.0)
    assert gna.load_columns("tree.root", ["energy"])[0].data.tolist() == [1, 2]


def test_the_columns_of_a_root_histogram_go_by_their_names(uproot):
    with uproot.recreate("h.root") as file:
        file["h"] = np.array([36.0, 49.0]), np.array([0.0, 1, 4])
    found = gna.load_columns("h.root", ["ey", "y", "x", "xhigh"])
    assert [x.data.tolist() for x in found] == [[6, 7], [36, 49], [0.5, 2.5], [1, 4]]
    with pytest.raises(gna.DataError, match="A TH1D has x, xlow, xhigh, y, ey"):
        gna.load_columns("h.root", ["energy", "events"])


def test_edges_that_were_float32_match_the_typed_ones(uproot):
    typed = np.linspace(0.7, 12, 227)
    with uproot.recreate("h.root") as file:
        file["h"] = np.ones(226), typed.astype(np.float32)
    assert gna.rebin(gna.load("h.root"), "x", [0.7, 1.2, 12]).data.tolist() == [10, 216]
    assert (gna.load("h.root", axes=gna.Axis("E", edges=typed)).axis("E").edges == typed).all()
    with pytest.raises(
        gna.WiringError, match=r"edge 1.2001 is not .* nearest is 1.(1999999|2000000)"
    ):
        gna.rebin(gna.load("h.root"), "x", [0.7, 1.2001, 12])


def test_links_within_an_hdf5_file_are_followed():
    with h5py.File("links.h5", "w") as file:
        file["far/x"], file["near/y"] = [1.0, 2.0], [5.0, 6.0]
        file["near/x"], file["near/z"] = file["far/x"], h5py.SoftLink("y")
        file["latest"], file["near/up"] = h5py.SoftLink("/near"), file["/"]
        file["lost"], file["loop"] = h5py.SoftLink("/nowhere"), h5py.SoftLink("/loop")
    for key in ("near", "/latest"):
        found = gna.load_columns("links.h5", ["x", "z"], key)
        assert [x.data.tolist() for x in found] == [[1, 2], [5, 6]]


def test_a_second_name_does_not_make_a_second_object():
    with h5py.File("one.h5", "w") as file:
        file["a"], file["b"] = [1.0, 2.0], h5py.SoftLink("/a")
    assert gna.load("one.h5", axes="i").data.tolist() == [1, 2]
    with h5py.File("hits.h5", "w") as file:
        file["run/event"], file["run/tube"], file["latest"] = [1], [2], h5py.SoftLink("/run")
    assert stt.read_hits("hits.h5").hits["tube"].tolist() == [2]


@pytest.mark.parametrize("kind", ["link", "soft link to a link", "virtual", "external"])
@pytest.mark.parametrize(
    "read",
    [
        gna.Table.load,
        stt.read_hits,
        sar.read_echoes,
        lambda path: sar.read_echoes(path, "tube"),
        lambda path: gna.load(path, "tube", axes="i"),
        lambda path: gna.load_columns(path, ["tube"]),
    ],
)
def test_no_reader_takes_values_from_another_file(kind, read):
    with h5py.File("other.h5", "w") as file:
        file["tube"] = [1, 2]
    with h5py.File("own.h5", "w") as file:
        file["event"] = [0, 0]
        if kind == "virtual":
            layout = h5py.VirtualLayout((2,), "i8")
            layout[:] = h5py.VirtualSource("other.h5", "tube", (2,))
            file.create_virtual_dataset("tube", layout)
        elif kind == "external":
            file.create_dataset("tube", data=[1, 2], external=[("tube.bin", 0, 16)])
        elif kind == "link":
            file["tube"] = h5py.ExternalLink("other.h5", "tube")
        else:
            file["via"] = h5py.ExternalLink("other.h5", "/")
            file["tube"] = h5py.SoftLink("/via/tube")
    with pytest.raises(gna.DataError, match="own.h5.* are in other files"):
        read("own.h5")


def test_the_file_of_a_run_may_not_lead_to_another():
    shutil.copyfile(Path(__file__).parents[2] / "stored/v1/toys.h5", "run.h5")
    with h5py.File("run.h5", "r+") as file:
        file["arrays/more"] = h5py.ExternalLink("other.h5", "x")
    with pytest.raises(gna.DataError, match="run.h5.* are in other files"):
        gna.load_run("run.h5")


@pytest.mark.parametrize("value", [2**53 + 1, -(2**53) - 1, 2**63 - 1, 2**64 - 1])
def test_an_integer_that_a_float_would_round_is_refused(value):
    np.savez("ids.npz", id=np.array([1, value], np.int64 if value < 2**63 else np.uint64))
    Path("p.yaml").write_text(f"parameters: {{a: {value}}}")
    for read in (
        lambda: gna.load("ids.npz", axes="i"),
        lambda: gna.load_columns("ids.npz", ["id"]),
        lambda: gna.load_parameters("p.yaml"),
    ):
        with pytest.raises(gna.DataError, match=f"the integer {value} is beyond"):
            read()


def test_large_integers_that_a_float_holds_are_read():
    np.savez("ids.npz", id=np.array([2**53, 2**60]))
    assert gna.load_columns("ids.npz", ["id"])[0].data.tolist() == [2**53, 2**60]


def test_parquet_gives_columns_chunks_and_labels():
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    columns = {"event": [0, 0, 1, 1, 2], "tube": [1, 2, 3, 4, 5], "name": list("abcde")}
    columns["gap"] = [1.0, 2.0, 3.0, None, 5.0]
    parquet.write_table(pyarrow.table(columns), "t.parquet", row_group_size=2)
    chunks = gna.load_chunks("t.parquet", ["tube"], rows=3)
    assert [tube.data.tolist() for (tube,) in chunks] == [[1, 2, 3], [4, 5]]
    assert gna.load_columns("t.parquet", ["tube"], labels="name")[0].sel(row="d").value == 4
    assert stt.read_hits("t.parquet").hits.offsets.tolist() == [0, 2, 4, 5]
    with pytest.raises(gna.DataError, match='data row 4 has no value in the column "gap"'):
        gna.load_columns("t.parquet", ["gap"])


def test_parquet_has_positions_and_decimals():
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(pyarrow.table({"name": ["a"], "x": [Decimal("0.1")]}), "t.parquet")
    assert gna.load_columns("t.parquet", [1], labels=0)[0].sel(row="a").value == 0.1


def test_a_table_says_what_reads_other_formats():
    Path("t.csv").write_text("x\n1\n")
    with pytest.raises(gna.DataError, match="no HDF5 file.*load_columns"):
        gna.Table.load("t.csv")


def test_yaml_labels_stay_as_they_were_written():
    labels = ["07", "08", "8", "1e3", "1.10", "+1", "NO"]
    entry = {"value": dict(zip(labels, range(7), strict=True)), "axes": {"pmt": labels}}
    Path("p.yaml").write_text(yaml.safe_dump({"parameters": {"09": {**entry, "label": "08"}}}))
    found = gna.load_parameters("p.yaml")["09"]
    assert (list(found.axis("pmt").labels), found.label) == (labels, "08")
    assert found.value.tolist() == list(range(7))


def test_yaml_is_read_without_libyaml():
    Path("p.yaml").write_text("parameters: {a: 1e-3}")
    program = (
        "import sys; sys.modules['yaml._yaml'] = None; import gna;"
        "sys.exit(gna.load_parameters('p.yaml')['a'].value != 0.001)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_true_may_be_a_label_in_yaml():
    Path("p.yaml").write_text("parameters: {a: {value: [1, 2], axes: {energy: [true, reco]}}}")
    assert gna.load_parameters("p.yaml")["a"].axis("energy").labels == ("true", "reco")
