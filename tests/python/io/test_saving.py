import csv
import re
import subprocess
import sys

import numpy as np
import pytest

import gna
from gna.io import archives

AXES = [
    gna.Axis("site", labels=["far", "=1+1", 'a,"b";\n#c', "", " θ ", "'"]),
    gna.Axis("energy", edges=[0.1, 1 / 3, 4]),
    gna.Axis("band_low", labels=["007", "-1"], edges=[0, 1, 2]),
    gna.Axis("energy'", 3),
]


@pytest.fixture(params=[".csv", ".tsv", ".npz", ".h5", ".root"])
def path(request, tmp_path):
    if package := {".h5": "h5py", ".root": "uproot"}.get(request.param):
        pytest.importorskip(package)
    return tmp_path / f"my data{request.param}"


def described(output):
    axes = [output.axis(name) for name in output.axes]
    return [(a.name, a.labels, None if a.edges is None else a.edges.tolist()) for a in axes]


def refuses(cause, load, path, *arguments, **options):
    with pytest.raises(gna.DataError, match=f"{re.escape(str(path))}.*{re.escape(cause)}"):
        load(path, *arguments, **options)


@pytest.mark.parametrize("rank", range(5))
def test_an_output_loads_back_whole(path, rank):
    values = np.random.default_rng(rank).normal(size=[axis.size for axis in AXES[:rank]])
    values.flat[1:3] = np.nan, -np.inf
    values = values.astype(np.float32 if rank == 2 else np.float64)
    output = gna.constant(values, AXES[:rank], "@far / near")
    gna.save(path, output)
    loaded = gna.load(path)
    np.testing.assert_array_equal(loaded.data, values, strict=True)
    assert (described(loaded), loaded.name) == (described(output), "@far / near")


def test_an_archive_holds_several_outputs_and_text_does_not(path):
    outputs = {"file": gna.constant([1.0], "i"), "none": gna.constant(np.zeros((0, 2)), ["i", "j"])}
    if path.suffix.endswith("sv"):
        with pytest.raises(gna.Error, match="one output"):
            gna.save(path, outputs)
        assert not list(path.parent.iterdir())
        return
    gna.save(path, outputs)
    assert (gna.load(path, "file").data, gna.load(path, "none").shape) == ([1], (0, 2))
    refuses("name one. Choose from file, none", gna.load, path)


def test_a_file_cut_short_is_refused(path):
    gna.save(path, gna.constant(np.ones((6, 2)), AXES[:2]))
    path.write_bytes(path.read_bytes()[: 150 if path.suffix.endswith("sv") else 600])
    refuses("", gna.load, path)


def test_saved_text_is_a_plain_table_without_formulas(tmp_path):
    gna.save(path := tmp_path / "a.csv", gna.constant([[-1.0, 2.0]], [{"s": ["=1"]}, AXES[1]], "n"))
    assert list(csv.reader(path.read_text().splitlines()[1:])) == [
        ["s", "energy_low", "energy_high", "n"],
        ["'=1", "0.1", str(1 / 3), "-1.0"],
        ["'=1", str(1 / 3), "4.0", "2.0"],
    ]


def test_saved_text_survives_a_spreadsheet(tmp_path):
    text = "\ufeffTitle;;\r\n# gna array, version 1, float64;;\r\nNote\r\nE_low;E_high;n\r\n"
    (path := tmp_path / "a.csv").write_text(text + "1,5;2;7\r\n;;\r\n1;1,5;0,5\r\n", "utf-8")
    loaded = gna.load(path)
    assert (described(loaded), loaded.data.tolist()) == ([("E", None, [1, 1.5, 2])], [0.5, 7])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2, float64\nn\n1", "version 2"),
        ("1, float64\na,b,n\nx,u,1\ny,v,2", "a row for each entry"),
        ("1, float64\na,n\nx,1\nx,2", "a row for each entry"),
        ("1, float64\ni_index,n\n0,1\n2,2", "without gaps"),
        ("1, float64\nE_low,E_high,n\n0,1,1\n2,3,1", "bin 1 ends at 1"),
        ("1, float64\na,n\nx,1\ny", "line 4 has 1 values"),
    ],
)
def test_damaged_text_gets_the_cause(tmp_path, text, cause):
    (path := tmp_path / "a.csv").write_text("# gna array, version " + text)
    refuses(cause, gna.load, path)


def test_bare_numbers_need_axes_that_fit(tmp_path):
    (path := tmp_path / "A.CSV").write_text("1\n2\n3\n")
    assert gna.load(path, axes="i").data.tolist() == [1, 2, 3]
    (gap := tmp_path / "gap.csv").write_text("nan\n2\n3\n")
    refuses("row 1, column 1 is nan", gna.load, gap, axes="i")
    refuses("`axes` must name", gna.load, path)
    refuses("but the axes have (2,)", gna.load, path, axes=AXES[1])
    np.savez(path := tmp_path / "a.npz", x=[1.0, np.nan], code=np.array([print]))
    refuses("entry 2 is nan", gna.load, path, "x", axes="i")
    refuses("allow_pickle", gna.load, path, "code", axes="i")


def test_an_array_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_VALUES", 5)
    np.savez_compressed(path := tmp_path / "a.npz", x=np.zeros(6))
    refuses("limit of 5", gna.load, path, axes="i")


def test_a_histogram_comes_from_adjoining_bins(tmp_path):
    (path := tmp_path / "a.tsv").write_text("low high n\n1 2 30\n2 4 50\n")
    loaded = gna.load_histogram(path, ["low", "high", "n"], axis="E")
    assert (described(loaded), loaded.data.tolist()) == ([("E", None, [1, 2, 4])], [30, 50])
    refuses('Did you mean "high"?', gna.load_histogram, path, ["low", "hihg", "n"])
    refuses("bin 1 ends at 30", gna.load_histogram, path, ["low", "n", "high"])


def test_root_histograms_bring_their_edges(tmp_path):
    with pytest.importorskip("uproot").recreate(path := tmp_path / "a.root") as file:
        file["far/h"] = np.histogram2d([0.5, 1.5, 1.5], [5, 5, 5], ([0, 1, 2], [0, 1, 4, 9]))
    loaded = gna.load(path, axes=["E", "r"])
    assert described(loaded) == [("E", None, [0, 1, 2]), ("r", None, [0, 1, 4, 9])]
    assert loaded.data.tolist() == [[0, 0, 1], [0, 0, 2]]
    assert gna.load(path, variance=True).data.tolist() == [[0, 0, 1], [0, 0, 2]]
    refuses("edges differ", gna.load, path, axes=[AXES[1], "r"])


def test_a_root_graph_is_a_curve(tmp_path):
    uproot, pandas = pytest.importorskip("uproot"), pytest.importorskip("pandas")
    with uproot.recreate(path := tmp_path / "a.root") as file:
        file["g"] = uproot.as_TGraph(pandas.DataFrame({"x": [1.0, 2.0], "y": [5.0, 9.0]}))
    knots, heights = gna.load_columns(path, ["x", "y"], axis="knot")
    assert gna.interpolate(1.5, knots, heights, over="knot").value == 7


@pytest.mark.parametrize("kind", ["npz", "h5", "tree.root", "ntuple.root"])
def test_columns_come_in_chunks(tmp_path, kind):
    path, key = tmp_path / f"a.{kind}", None if kind == "npz" else "events"
    columns = {"E": np.arange(5.0), "n": np.arange(5) * 2, "bad": np.array([0, 0, 0, np.nan, 0])}
    if kind == "npz":
        np.savez(path, **columns)
    elif kind == "h5":
        with pytest.importorskip("h5py").File(path, "w") as file:
            file.create_group(key).update(columns)
    else:
        with pytest.importorskip("uproot").recreate(path) as file:
            (file.mktree if kind == "tree.root" else file.mkrntuple)(key, columns)
    chunks = gna.load_chunks(path, ["n", "E"], key, rows=2)
    assert [(n + energy).data.tolist() for n, energy in chunks] == [[0, 3], [6, 9], [12]]
    with pytest.raises(gna.DataError, match="data row 4 has nan"):
        list(gna.load_chunks(path, ["bad"], key, rows=2))
    refuses('no column "2*E"', gna.load_columns, path, ["2*E"], key)


def test_xarray_keeps_labels_and_edges_both_ways():
    pytest.importorskip("xarray")
    output = gna.constant(np.arange(72.0).reshape(6, 2, 2, 3), AXES, "n")
    array = output.to_xarray()
    assert array.sel(site="=1+1", band_low="-1")[1].values.tolist() == [21, 22, 23]
    assert described(gna.constant(array)) == described(output)


def test_a_data_array_is_assigned_by_its_axis_names():
    xarray = pytest.importorskip("xarray")
    data = gna.variable(np.zeros((2, 2)), [{"site": ["near", "far"]}, "i"])
    data.value = xarray.DataArray([[1, 2], [3, 4]], dims=["i", "site"])
    assert data.value.tolist() == [[1, 3], [2, 4]]
    data.value = data.to_xarray().sortby("site")
    assert data.value.tolist() == [[1, 3], [2, 4]]
    with pytest.raises(gna.WiringError, match='other entries along "site"'):
        data.value = data.to_xarray().assign_coords(site=["near", "middle"])


def test_pandas_indexes_by_label_and_interval():
    pytest.importorskip("pandas")
    series = gna.constant(np.arange(12.0).reshape(6, 2), AXES[:2]).to_pandas()
    assert series["=1+1"][2.5] == 3
    assert gna.constant(2.0).to_pandas().tolist() == [2]


def test_optional_packages_are_imported_on_demand(tmp_path, monkeypatch):
    heavy = {"h5py", "uproot", "pandas", "xarray", "matplotlib", "yaml"}
    program = f"import sys, gna; sys.exit(len({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
    monkeypatch.setitem(sys.modules, "uproot", None)
    with pytest.raises(gna.Error, match=r"pip install 'gna\[root\]'"):
        gna.save(tmp_path / "a.root", gna.constant(1.0))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("labels", [["near", "far"], ["7", "3"]])
def test_saved_text_loads_with_its_columns_in_another_order(labels, tmp_path):
    path = tmp_path / "a.csv"
    gna.constant([[1, 2], [3, 4]], [{"site": labels}, gna.Axis("e", edges=[0, 1, 3])]).save(path)
    mark, *rows = path.read_text().splitlines()
    path.write_text("\n".join([mark, *(",".join(row.split(",")[::-1]) for row in rows)]))
    assert gna.load(path).sel(site=labels[1]).data.tolist() == [3, 4]


@pytest.mark.parametrize("name", ["a.dat", "a.txt.gz", "a.npy"])
def test_a_table_without_a_header_loads_by_position(name, tmp_path):
    (np.save if name == "a.npy" else np.savetxt)(tmp_path / name, [[1.0, 2.0], [3.0, 4.0]])
    assert [c.data.tolist() for c in gna.load_columns(tmp_path / name, [1, 0])] == [[2, 4], [1, 3]]
    with pytest.raises(gna.DataError, match="columns 0 to 1"):
        gna.load_columns(tmp_path / name, [2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,c\n1,2,\n3,4,\n", 'no value in the column "c"'),
        ("0,1,2\n1,0,0\n", "numbers the columns"),
    ],
)
def test_a_matrix_whose_shape_is_in_doubt_is_refused(text, cause, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(gna.DataError, match=cause):
        gna.load(tmp_path / "a.csv", axes=["row", "column"])
