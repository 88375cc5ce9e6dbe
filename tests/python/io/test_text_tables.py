"""Text tables and workbooks as other programs write them."""

import lzma
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import gna

pytestmark = pytest.mark.usefixtures("in_empty_folder")

HONDA = "".join(
    f"average flux in [cosZ = {low} --  {high}, phi_Az =   0 -- 360]\n"
    " Enu(GeV)   NuMu       NuE  (m^2 sec sr GeV)^-1\n"
    f" 1.0000E-01 {k}.0000E+03 2.0E+03\n 2.0000E-01 {k}.5000E+02 1.0E+03\n"
    for k, (low, high) in enumerate([("0.90", "1.00"), ("0.80", "0.90")], start=4)
)
HEPDATA = "#: name: Table 1\n" + "".join(
    f"#: RE,,,P P --> X\nE,E LOW,E HIGH,{name},'stat +'\n1.5,1,2,{a},5%\n2.5,2,3,{b},-\n\n"
    for name, a, b in [("Data", 6, 2), ("Background", 0.9, 0.4)]
)
NUFIT = (
    "# T23/DCP projection: sin^2(theta23) Delta_CP/deg Delta_chi^2\n0.45 -180 2.5\n0.55 -180 1.5\n"
    "\n# T23 projection: sin^2(theta23) Delta_chi^2\n0.45 0.5\n0.55 0.25\n"
    "\n# DCP projection: Delta_CP/deg Delta_chi^2\n-180 1.5\n0 9\n"
)
GNUPLOT = "# x y\n1 2\n\n3 4\n\n\n5 6\n7 8\n"
CURVES = "Red,,Blue,\nX,Y,X,Y\n1,2,3,4\n5,6,7,8\n"


def written(text, name="table.dat"):
    Path(name).write_text(text, "utf-8")
    return name


def last(text, columns, key=None):
    return gna.load_columns(written(text), columns, key)[-1].data.tolist()


@pytest.mark.parametrize(
    "header",
    [
        "E (MeV)  flux  error",
        "E [MeV] flux [1 / (cm^2 s)] error",
        "E / MeV flux error",
        "# log(energy in GeV) flux error",
        "# T23/DCP projection: E flux error",
        "#Format:E flux error",
        "Bin centre   flux   Stat error",
        '"Bin centre" flux error',
        "E flux error (m^2 sec sr GeV)^-1",
        "# E, flux, error",
        "% E flux error",
        "#\tE\tflux\terror",
        "#events flux #errors",
        "E flux error  # at the far site",
        "E flux error\n--- ---- -----",
        "# E flux error\n# flux versus E",
        "Run 5\nDetector 7\n\nE flux error",
        "Taken in run 5 by detector 7\nE flux error",
    ],
)
def test_each_name_finds_its_own_column(header):
    assert last(f"{header}\n1.5 20 0.4\n2.5 10 0.3\n", ["flux"]) == [20, 10]


@pytest.mark.parametrize(
    "text",
    [
        "Bin centre flux error\n1.5 20 0.4\n",
        "E (MeV) flux\n1.5 20 0.4\n",
        "E flux\n0 1.5 20\n",
        "E low\tflux\n0\t1.5\t20\n",
        "E,corrected,flux,error\n1.5,20,0.4\n2.5,10,0.3\n",
        "# flux versus E\n1.5 20 0.4\n",
    ],
)
def test_a_header_that_does_not_match_its_rows_is_refused(text):
    with pytest.raises(gna.DataError, match="the header on line 1 does not match its rows"):
        last(text, ["flux"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("E flux error\n1.5 20 0.4\n2.5    0.3\n", "line 3 has 2 values, expected 3"),
        ("E,flux,error\n1.5,20,0.4\n2.5,0.3\n", "line 3 has 2 values, expected 3"),
        ("E,flux\n1.5,\n2.5,10\n", 'line 2 has no value in the column "flux"'),
        ("E,flux\n1,20\n2,10\nTotal,30\n", "line 4: 'Total' is not a number"),
        ("E,flux\n1,20\nten,eleven\n", "line 3: 'ten' is not a number"),
        ("E,flux\n1,20\nten,eleven\n2,10\n", "2 blocks"),
        ("E,flux\n1,20\n2,#REF!\n", "line 3: '#REF!' is not a number"),
        ("E,flux\n1,9007199254740993\n", "line 2: the integer 9007199254740993 is beyond"),
        ("E flux\n1 20\n\n# second run\n2 10\n", "2 blocks"),
        ("# E flux\n1 20\n\n# second run\n2 10\n", "2 blocks"),
        ("# E flux\n1 20\n# E flux\n2 10\n", "2 blocks"),
        ("# E flux\n# run 1\n1 20\n# run 2\n2 10\n", "2 blocks"),
        ("E flux error\n1 20 3\n# E error flux\n2 3 10\n", "2 blocks"),
        ("E flux\n1 20\n# E recalibrated\n2 10\n", "2 blocks"),
        ("E flux\n1 20\nRun 2\n2 10\n", "2 blocks"),
        ("E flux\n1 20\n------\n2 10\n", "2 blocks"),
        ("site E flux\nNear 1 20\nFar east hall 2 10\n", "line 3 has 5 values, expected 3"),
        ("site,flux\nNear,20\nFar,\nMid,10\n", "line 3 has no value"),
        ('flux,note\n20,"two\n7,lines"\n', "line 2: a quote is not closed"),
        ("words\n" * 10_001, "limit of 10000 lines"),
    ],
    ids=lambda text: text[:40],
)
def test_rows_in_doubt_are_refused(text, cause):
    with pytest.raises(gna.DataError, match=cause):
        last(text, ["flux"])


@pytest.mark.parametrize(
    "text",
    [
        "E flux\n 1.0D+00 2.0D+1\n 2.0d0 .1D2\n",
        "E,# of runs,flux\n1,3,20\n2,4,10\n",
        'note,flux\n"run #3",20\n"#4, the last",10\n',
        "E,note,flux\n1,run #3,20\n2,#4,10  # the last\n",
        'E,flux\n"0,5","20,0"\n"1,5",10\n',
        "E;file;flux\n0,5;v1.2.txt;20,0\n1,5;v1.3.txt;10\n",
        "E flux\n0,5 20,0\n1,5 10\n",
        "flux\n20,0\n10,0\n",
        "tubes\tflux\n1 2\t20\nnone\t10\n",
        "site flux\nfar 20,0\nnear 10,0\n",
        '"E" "flux" \n"1" "20" \n"2" "10" \n',
        "Table 3: flux, in units of 10\n# E,flux\n1,20\n2,10\n",
        "E\t\tflux\n1\t20\n2\t\t10\n",
        'E,flux,note\n1,20,5" pipe\n2,10\n',
        '"E" "flux"\n"1" 1.5 20\n"2" 2.5 10\n',
        ",E,flux\n0,1.5,20\n1,2.5,10\n",
        "| E | flux |\n|---|---|\n| 1 | 20 |\n| 2 | 10 |\n",
        "ordering parameter site flux\nNO theta far 20\nIO theta near 10\n",
        "E,flux\n1,20\n#1.5,99\n# the detector was restarted\n2,10\n\nSource: PRD 109, page 5\n",
        "E,flux\n1,20\n,\n,\n2,10\n",
    ],
)
def test_cells_are_read_as_they_were_meant(text):
    assert last(text, ["flux"]) == [20, 10]


@pytest.mark.parametrize(
    ("text", "columns", "key", "expected"),
    [
        (HEPDATA, ["E LOW", "Data"], None, [6, 2]),
        (HEPDATA, ["E LOW", "Background"], None, [0.9, 0.4]),
        (HEPDATA, [3], "background", [0.9, 0.4]),
        (HONDA, ["Enu", "NuMu"], 1, [5000, 550]),
        (HONDA, ["Enu(GeV)", "NuMu"], "cosZ = 0.90", [4000, 450]),
        (HONDA, ["NuE"], "*", [2000, 1000, 2000, 1000]),
        (NUFIT, ["sin^2(theta23)", "Delta_CP/deg", "Delta_chi^2"], None, [2.5, 1.5]),
        (NUFIT, ["Delta_chi^2"], "DCP projection", [1.5, 9]),
        (NUFIT, [1], "T23 projection", [0.5, 0.25]),
        ("Run 1\n1 2\nRun 2\n1 3\n", [1], "run 2", [3]),
        (GNUPLOT, [1], 0, [2, 4]),
        (GNUPLOT, ["y"], 1, [6, 8]),
        ("# x y\n1 2\n\n\n# t rate\n5 6\n", ["y"], None, [2]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_block_is_chosen_by_its_columns_its_number_or_its_title(text, columns, key, expected):
    assert last(text, columns, key) == expected


@pytest.mark.parametrize(
    ("text", "columns"), [(HEPDATA, ["E"]), (HONDA, ["NuMu"]), (GNUPLOT, [0]), (GNUPLOT, ["x"])]
)
def test_blocks_are_never_joined_in_silence(text, columns):
    with pytest.raises(gna.DataError, match=r"2 blocks.*`key`.*0 \(line .*1 \(line "):
        last(text, columns)
    with pytest.raises(gna.DataError, match="no block 2 has these columns"):
        last(text, columns, 2)


def test_a_matrix_and_a_histogram_take_a_block_too():
    assert gna.load(written(GNUPLOT), 1, axes=["i", "j"]).data.tolist() == [[5, 6], [7, 8]]
    assert gna.load_histogram(written(HEPDATA), ["E LOW", "E HIGH", "Data"], 0).data[0] == 6


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("end", "red", "blue"),
    [
        ("9,10,,\n", [2, 6, 10], [4, 8]),
        ("9,10\n", [2, 6, 10], None),
        (",,1,9\n", [2, 6], [4, 8, 9]),
    ],
)
def test_curves_side_by_side_have_their_own_lengths(separator, end, red, blue):
    text = (CURVES + end).replace(",", separator)
    assert last(text, [0, 1]) == red
    assert last(text, [2, 3]) == (blue or [4, 8])
    with pytest.raises(gna.DataError, match="line 5"):
        last(text, [1, 3])


@pytest.mark.parametrize(
    "text", ["0,1\n1.5,0.25\n2.5,0.75\n", "0\n0.25\n0.75\n", "0,1\n5,3\n", "0,1,2\n3,4,5\n"]
)
def test_a_first_row_that_may_be_pandas_header_or_data_is_refused(text):
    with pytest.raises(gna.DataError, match="line 1 perhaps numbers the columns"):
        last(text, [0])
    assert len(last(text, ["0"])) == text.count("\n") - 1


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize(
    "array",
    [
        np.random.default_rng(1).random((30, 1)),
        np.random.default_rng(2).random((3, 2)),
        np.array([[1.0, 2.0], [3.0, 4.0]]),
        np.eye(3),
        np.arange(6).reshape(2, 3),
        np.array([[0], [5], [25]]),
    ],
)
def test_what_pandas_writes_of_an_array_is_read_back(array, index, separator):
    frame = pytest.importorskip("pandas").DataFrame(array)
    path = written(frame.to_csv(index=index, sep=separator))
    sized = [gna.Axis(name, size) for name, size in zip("ij", array.shape, strict=True)]
    assert gna.load(path, axes=sized).data.tolist() == array.tolist()
    assert gna.load_columns(path, ["0"])[0].data.tolist() == array[:, 0].tolist()
    if index or array.dtype == float:
        assert gna.load(path, axes=["i", "j"]).data.tolist() == array.tolist()
        assert gna.load_columns(path, [0])[0].data.tolist() == array[:, 0].tolist()


def test_a_matrix_leaves_out_an_index_that_only_counts_its_rows():
    assert gna.load(written(",a,b\n0,5,6\n1,7,8\n"), axes=["i", "j"]).data.tolist() == [
        [5, 6],
        [7, 8],
    ]
    with pytest.raises(gna.DataError, match="labels the rows"):
        gna.load(written(",a,b\n1,5,6\n0,7,8\n"), axes=["i", "j"])


def test_axes_with_sizes_show_that_a_numbered_row_is_data():
    axes = [gna.Axis("i", 2), gna.Axis("j", 3)]
    assert gna.load(written("0,1,2\n3,4,5\n"), axes=axes).data.tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    "text",
    [
        "E flux\n1 20\n\nSecond run\n2 10\n",
        "E flux\n1 20\n\nDetector B\n2 10\n",
        "E flux\n1 20\n\nB field\n2 10\n",
        "energy flux\n1 20\n\nenergy scan\n2 10\n",
        "Run,A\nE,flux\n1,20\n\nRun,B\n2,10\n",
        "E\tflux\n1\t20\n\nFar site\n2\t10\n",
        "# E flux\n1 20\n\n\n# second run\n2 10\n",
        "flux\n20\n\nContinued\n10\n",
    ],
)
def test_a_title_with_a_word_for_each_column_loses_no_rows(text):
    with pytest.raises(gna.DataError, match="2 blocks.*may be a title or another table's header"):
        last(text, ["flux"])
    assert (last(text, ["flux"], 0), last(text, ["flux"], "*")) == ([20], [20, 10])


@pytest.mark.parametrize("header", ["t rate", "time(s) rate(Hz)", "time rate\ns Hz"])
def test_an_evident_header_begins_another_table(header):
    assert last(f"E flux\n1 20\n\n{header}\n2 10\n", ["flux"]) == [20]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("E flux\n1 20\n10 GeV\n2 10\n", ["E"]),
        ("E flux\n1 20\n2 10\n10 GeV\n", ["E"]),
        ("E flux\n10 GeV\n1 20\n2 10\n", ["E"]),
        ("10 GeV\n1 20\n20 GeV\n2 10\n", [0]),
        ("E flux\n1 20\n10 %\n2 10\n", ["E"]),
        ("E flux a b\n1 20 1 1\nRun 2 3 2024\n2 10 1 1\n", ["flux"]),
        ("1 20\n\n10 GeV\n2 10\n", [0]),
        ("E,flux\n1,20\nrun,2\n2,10\n", ["flux"]),
        ("E;a;flux\n1,5;3;20\nrun;;2\n2,5;4;10\n", ["flux"]),
        ("E\tflux\terror\n1\t20\t3\n2\t10\t3\n90\tdegrees\t2\n", ["E"]),
    ],
)
def test_a_title_that_is_shaped_like_a_row_is_never_read_as_one(text, columns):
    with pytest.raises(gna.DataError, match=r"line \d may be a title or a row"):
        last(text, columns)


@pytest.mark.parametrize("missing", ["-", "nan", "n/a", "None", "", "<0.1"])
def test_a_column_that_is_not_read_may_lack_numbers(missing):
    assert last(f"flux,error\n20,3\n10,{missing}\n5,1\n", ["flux"]) == [20, 10, 5]


@pytest.mark.parametrize(
    "rows",
    ["a\tx\t20\n\t#4\t10\n", "\t#3\t20\n\t# of runs\t10\n", "a\tx\t20\n\t# note\nb\ty\t10\n"],
)
def test_a_hash_behind_an_empty_first_cell_begins_no_comment(rows):
    assert last(f"site\trun\tflux\n{rows}", ["flux"]) == [20, 10]


@pytest.mark.parametrize(
    "text", ["0,5\n1,25\n", "-0,5\n1,5e-3\n", "Gain\n0,5\n1,25\n", "0,5, 1,25\n"]
)
def test_commas_that_may_be_decimal_or_separate_are_refused(text):
    with pytest.raises(gna.DataError, match="commas may be decimal"):
        last(text, [0])
    with pytest.raises(gna.DataError, match="commas may be decimal|shape"):
        gna.load(written(text), axes="i")


def test_pairs_of_integers_are_read_where_two_columns_are_asked_for():
    assert last("0,5\n1,25\n", [0, 1]) == [5, 25]
    assert gna.load(written("0,5\n1,25\n"), axes=["i", "j"]).data.tolist() == [[0, 5], [1, 25]]
    assert last("0,5\n1,-25\n", [0]) == [0, 1]
    with pytest.raises(gna.DataError, match="commas may be decimal"):
        last("0,05\n1,25\n", [0, 1])


@pytest.mark.parametrize(
    "text",
    [
        "E,s\nMeV,1/s\n1,20\n2,10\n",
        "t,s\ns,m\n1,20\n2,10\n",
        "E;s\n[keV];[-]\n1,5;20\n2,5;10\n",
        "E,s\nMeV,1\n1,20\n2,10\n",
        "E\ts\n\tcounts\n1\t20\n2\t10\n",
        "E s\n(MeV) (cm^-2 s^-1)\n1 20\n2 10\n",
        "Run 5\n\nE   s\nMeV  cm^-2 s^-1\n---  ---\n1 20\n2 10\n",
        "# E s\n# MeV m\n1 20\n2 10\n",
    ],
)
def test_a_row_of_units_may_stand_under_the_header(text):
    assert last(text, ["s"]) == last(text, [1]) == [20, 10]


def test_a_label_that_is_spelled_like_a_unit_stays_a_row():
    assert last("site,flux\nA,1\nB,2\n", ["flux"]) == [1, 2]


def test_hepdata_has_its_units_within_its_names():
    text = "#: name: Table 7\n#: description: Yields, in bins\n\n#: data_file: a.yaml\n" + "".join(
        f"#: RE,,,PB PB --> {kind} X\n"
        'PT [GEV],PT [GEV] LOW,PT [GEV] HIGH,DN/DPT [GEV**-1],"sys,norm +","sys,norm -"\n'
        f"0.15,0.1,0.2,{a},3%,-3%\n0.25,0.2,0.3,{b},-,-\n\n"
        for kind, a, b in [("PI+", 7, 5), ("PI-", 6, 4)]
    )
    found = gna.load_histogram(written(text), ["PT LOW", "PT HIGH", "DN/DPT"], "PI-", axis="pt")
    assert (list(found.axis("pt").edges), found.data.tolist()) == ([0.1, 0.2, 0.3], [6, 4])
    assert last(text, ["PT"], 0) == [0.15, 0.25]


def test_nufit_is_read_as_it_is_packed():
    Path("release.txt.xz").write_bytes(lzma.compress(NUFIT.encode()))
    (chi2,) = gna.load_columns("release.txt.xz", ["Delta_chi^2"], "T23 projection")
    assert chi2.data.tolist() == [0.5, 0.25]


@pytest.mark.parametrize("text", ["0.0,1\n2.5,0.5\n", "x,y\n0,1\n2.5,0.5\n", "0 1\n2 3\n"])
def test_data_may_begin_with_0_and_1(text):
    assert last(text, [1])[0] == 1


@pytest.mark.parametrize(("columns", "labels"), [(["rate"], "source"), ([1], 0)])
def test_a_column_of_text_labels_the_axis(columns, labels):
    path = written('source,rate,flag\npp,134,-\n"Be, 7",48.3,L\n08,5,L\n')
    (rate,) = gna.load_columns(path, columns, axis="source", labels=labels)
    assert rate.axis("source").labels == ("pp", "Be, 7", "08")
    assert rate.sel(source="Be, 7").value == 48.3


@pytest.mark.parametrize("text", ["1.5;pp;a;b\n2.5;7;c;\n", "1.5 nan far\n2.5 LB 7\n"])
def test_a_row_with_much_text_is_no_title(text):
    assert last(text, [0]) == [1.5, 2.5]


@pytest.mark.parametrize("row", ["2.5 4 0.5", " 2.5  4 0.5", "2.5\t4 0.5", "2.5,4,0.5"])
def test_a_column_that_begins_with_integers_keeps_its_fractions(row):
    first = "1,3,0.5\n" if "," in row else "1 3 0.5\n"
    assert last(first * 30 + row, [0]) == [1] * 30 + [2.5]


def test_no_row_is_lost_or_misnumbered_between_stretches(monkeypatch):
    monkeypatch.setattr("gna.io.text.blocks.STRETCH_CHARACTERS", 16)
    between = ["", "\n", ";\n", "# a note\n", ";\n;\n"]
    text = "n;x\n" + "".join(f"{k};{k},5\n{between[k % 5]}" for k in range(200))
    assert last(text, ["x"]) == [k + 0.5 for k in range(200)]
    line = text.splitlines().index("151;151,5") + 1
    with pytest.raises(gna.DataError, match=f"line {line}: 'far'"):
        last(text.replace("151,5", "far"), ["x"])


def test_a_workbook_is_read_by_its_columns_or_its_sheets():
    book = pytest.importorskip("openpyxl").Workbook()
    sheets = {
        "Notes": [["Measured in 2026"]],
        "Far site": [["Flux; far"], [], [None, "E", "flux"], [None, 0.1, 1 / 3], [], [None, 2, 5]],
        "Near": [["E", "rate", "note"], [1, 7, 'a "b";\nc'], [2, 8]],
        "Response": [[0.9, 0.2], [0.1, 0.8]],
    }
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    assert gna.load_columns("book.xlsx", ["E", "flux"])[1].data.tolist() == [1 / 3, 5]
    assert gna.load_columns("book.xlsx", ["E"], "near")[0].data.tolist() == [1, 2]
    response = gna.load("book.xlsx", "Response", axes=["i", "j"])
    np.testing.assert_array_equal(response.data, sheets["Response"])
    with pytest.raises(gna.DataError, match="sheet 'Far site', line 4.*sheet 'Near'"):
        gna.load_columns("book.xlsx", ["E"])


@pytest.mark.parametrize(
    ("module", "extra"), [("openpyxl", "xlsx"), ("pyarrow.parquet", "parquet")]
)
def test_a_missing_extra_is_named(monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(gna.Error, match=rf"pip install 'gna\[{extra}\]'"):
        gna.load_columns(written("", f"a.{extra}"), ["E"])


@pytest.mark.parametrize(
    "text",
    [
        "0,1\n0.5,0.8\n0.4,0.3\n",
        "0,1,2\n0.5,1.5,2.5\n0.25,0.1,0.3\n",
        "0\n0.3333333333333333\n0.9\n",
        "0,1\n0.80000000000000004,0.5\n0.25,0.5\n",
    ],
)
def test_a_first_row_that_may_be_data_is_never_left_out(text):
    with pytest.raises(gna.DataError, match="perhaps numbers the columns"):
        last(text, [0])


def test_a_curve_between_spaces_may_begin_at_0_and_1():
    assert last("0 1\n0.5 0.8\n0.4 0.3\n", [0, 1]) == [1, 0.8, 0.3]


@pytest.mark.parametrize(
    "text",
    [
        " E flux\n0 1.5 20\n1 2.5 10\n",
        "     E  flux\n0  1.5    20\n1  2.5    10\n",
        "| E | flux |\n|--:|--:|\n| 1 | 20 |\n| 2 | 10 |\n",
        "#class tools::wcsv::ntuple\n#column double flux\n#column int n\n#column int k\n"
        "20,1,3\n10,2,4\n",
        "E,flux,error\n1,20,3\n2,10,unknown\n",
        "E\xa0flux\n1\xa020\n2\xa010\n",
        'run,n,flux\n"a",1,20\n"b,c",2,10\n',
    ],
)
def test_tables_are_read_as_programs_print_them(text):
    assert last(text, ["flux"]) == [20, 10]


def test_positions_do_not_count_the_first_bar_of_a_row():
    assert last("| E | flux |\n|---|---|\n| 1 | 20 |\n| 2 | 10 |\n", [1]) == [20, 10]


def test_fortran_leaves_out_the_letter_of_a_long_exponent():
    assert last(" 1.0 0.2000-100\n 2.0 0.1000E-98\n", [1]) == [2e-101, 1e-99]


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        (" 1.0E+00-2.0E+00\n 2.0E+00 2.0E+00\n", [1], "line 1: .* is not a number"),
        ("1.000,5\n2.000,25\n", [0], "group thousands"),
        ("x\n1,000.5\n2,000.25\n", [0], "group thousands"),
        ('flux\n20\n""\n10\n', ["flux"], "line 3 has no value"),
        ("run,flux\nA,20\n#2,10\nB,5\n", ["flux"], "line 3 may be a comment or a row"),
        ("run,flux\n#1,20\nB,5\n", ["flux"], "line 2 may be a comment or a row"),
        ("# flux per energy\n# E F dF\n1 20 3\n", ["flux"], "does not match its rows"),
    ],
)
def test_no_row_or_digit_is_lost_in_silence(text, columns, cause):
    with pytest.raises(gna.DataError, match=cause):
        last(text, columns)


def test_spaces_around_an_equals_sign_do_not_matter_in_a_key():
    assert last(HONDA.replace("= 0.80", "=-0.80"), ["NuMu"], "cosZ = -0.80") == [5000, 550]


def workbook(*rows):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in rows:
        book.active.append(row)
    book.save("book.xlsx")
    return "book.xlsx"


def test_a_formula_gives_its_saved_value_and_is_refused_without_one():
    path = workbook(["E", "flux"], [1, 20], [2, "=B2/2"])
    with pytest.raises(gna.DataError, match="line 3: the formula .* without its value"):
        gna.load_columns(path, ["flux"])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile("computed.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>10</v>", old.read(name)))
    assert gna.load_columns("computed.xlsx", ["flux"])[0].data.tolist() == [20, 10]


def test_a_sheet_keeps_its_rows_and_drops_its_margin():
    path = workbook(["run", "flux"], ["#1", 20], ["#2", 10])
    assert gna.load_columns(path, ["flux"])[0].data.tolist() == [20, 10]
    path = workbook([], [None, 1.5, 2], [None, 3, 4])
    assert gna.load(path, axes=["i", "j"]).data.tolist() == [[1.5, 2], [3, 4]]
    with pytest.raises(gna.DataError, match="perhaps numbers the columns"):
        gna.load(workbook([0, 1], [1, 0.5], [2.5, 0.25]), axes=["i", "j"])


@pytest.mark.parametrize(
    "text",
    [
        "energy flux\n1 20\n\ntime rate\n2 10\n",
        "energy,flux\n1,20\n\nheight,pressure\n2,10\n",
        "# E flux\n1 20\n\n# E acceptance\n2 10\n",
        "# energy flux\n1 20\n\n\n# energy xsec\n2 10\n",
        "#: description: Events and flux\nE,Events\n1,5\n\nE,flux\n1,20\n",
    ],
)
def test_a_column_that_one_block_has_needs_no_key(text):
    assert last(text, ["flux"]) == [20]


@pytest.mark.parametrize("header", ['E,"flux\n(1/s)",n', '"E\n(MeV)",flux,"n of\nruns"'])
def test_a_name_may_be_wrapped_in_its_cell(header):
    assert last(f"{header}\n1,20,3\n2,10,4\n", ["E", "flux"]) == [20, 10]


def test_an_open_last_bin_is_no_title():
    assert last("jets,flux\n1,20\n2,10\n$\\geq 3$,5\n", ["flux"]) == [20, 10, 5]
