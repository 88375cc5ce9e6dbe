import bz2
import os
import stat
import sys

import numpy as np
import pytest

import gna
from gna.base.paths import check_writable, write_atomically
from gna.io.files import read_matrix, read_table
from gna.io.yaml_reading import read_yaml

RECORDS = np.array([(0.5, 10), (1.25, 2000)], dtype=[("E", "f8"), ("N", "i4")])


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.tsv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def columns(path, key=None):
    table = read_table(path, ["E", "N"], key)
    return table["E"].tolist(), table["N"].tolist()


def complaint(read, path, *arguments):
    with pytest.raises(gna.DataError) as caught:
        read(path, *arguments)
    assert str(caught.value).startswith(str(path))
    return str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "E\tN\n0.5\t10\n1.25\t2000\n",
        "\ufeffE,N\r\n0.5,10\r\n1.25,2e3",
        "E;N\r0,5;10\r1,25;2000\r",
        "Counts N against E\n\n e   n\n 0.5  10\n\n 1.25 2000  # the peak\n",
        '"note","N","E",\n"a, b","10","0.5",\n,,,\n,2000,1.25,\n',
        "# E N\n0.5 10\n1.25 2000\n",
        "E N\n# the N of each E\n0.5 10\n1.25 2000\n",
        "E | N\n0.5 | 10\n1.25 | 2000\n",
    ],
)
def test_text_tables_read_the_same_however_they_were_saved(saved, text):
    assert columns(saved(text)) == ([0.5, 1.25], [10, 2000])


def test_a_title_that_names_the_only_column_is_not_the_header(saved):
    assert read_table(saved("Edges, E, in MeV\nE\n1\n2\n"), ["E"])["E"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("E\tN\n", "at least one row"),
        ("E\tM\n1\t2\n", "no header line with the columns E, N"),
        ("E\tN\tn\n1\t2\t3\n", '"N" twice'),
        ("E\tN\n1\t2\n3\n", "line 3 has 1 values, expected 2"),
        ("E,N\n0,5,10\n", "line 2 has 3 values, expected 2"),
        ("E\tN\n1\tten\n", "line 2: 'ten' is not a number"),
        ("E\tN\n#REF!\t1\n2\t3\n", "line 2: '#REF!' is not a number"),
        ("E\tN\n1\t2\nE\tN\n3\t4\n", "it has 2 blocks of rows"),
        ("E\tN\n1\t2,000\n", "line 2: '2,000' is ambiguous"),
        ("E\tN\n0,5\t2.000\n", "line 2: '2.000' is ambiguous"),
        ("E\tN\n1\t2\n2\tnan\n", "data row 2 has nan"),
        ("E\tN\n1\t2\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_text_table_gets_its_name_and_the_cause(saved, content, cause):
    assert cause in complaint(columns, saved(content))


def test_compressed_text_is_read_unless_it_is_cut_short_or_too_long(saved, monkeypatch):
    packed = bz2.compress(b"E\tN\n0.5\t10\n")
    assert columns(saved(packed, "a.tsv.bz2")) == ([0.5], [10])
    assert "damaged" in complaint(columns, saved(packed[:-9], "a.tsv.bz2"))
    monkeypatch.setattr("gna.io.reading.MAX_TEXT_CHARACTERS", 5)
    assert "limit of 5" in complaint(columns, saved(packed, "a.tsv.bz2"))


@pytest.mark.parametrize("suffix", [".npz", ".hdf5", ".root"])
def test_archives_give_their_columns_and_list_their_objects(tmp_path, suffix):
    path = tmp_path / f"tables{suffix}"
    if suffix == ".npz":
        np.savez(path, counts=RECORDS)
    elif suffix == ".hdf5":
        with pytest.importorskip("h5py").File(path, "w") as file:
            file["counts"] = RECORDS
    else:
        with pytest.importorskip("uproot").recreate(path) as file:
            file.mktree("counts", {name: RECORDS[name].copy() for name in "EN"})
    assert columns(path, "counts") == ([0.5, 1.25], [10, 2000])
    assert 'no object "count". Did you mean "counts"?' in complaint(columns, path, "count")
    path.write_bytes(b"not an archive")
    assert "damaged" in complaint(columns, path, "counts")


def test_pickles_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", counts=np.array([{"E": 1}], dtype=object))
    assert "allow_pickle=False" in complaint(columns, tmp_path / "a.npz", "counts")


@pytest.mark.parametrize(("module", "extra"), [("h5py", "hdf5"), ("uproot", "root")])
def test_a_missing_reader_says_what_to_install(saved, monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(gna.Error, match=rf"pip install 'gna\[{extra}\]'"):
        columns(saved("", f"a.{extra}"), "counts")


def test_an_uproot_that_can_execute_a_file_is_refused(saved, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("uproot"), "__version__", "5.7.4")
    with pytest.raises(gna.Error, match="needs uproot 5.7.5 or later.*uproot 5.7.4 is installed"):
        columns(saved("", "a.root"), "counts")


@pytest.mark.parametrize(
    "text", ["1\t0.5\n0\t2\n", "Response\r\n1;0,5\r\n\r\n0;2", " 1  .5\n 0  2"]
)
def test_text_matrices(saved, text):
    assert read_matrix(saved(text)).tolist() == [[1, 0.5], [0, 2]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2\n3 inf\n", "row 2, column 2"),
        ("1 2\n3 4 5\n", "line 2 has 3"),
        ("n/a 2\n3 4\n", "line 1: 'n/a'"),
    ],
)
def test_a_bad_matrix_gets_the_place(saved, text, cause):
    assert cause in complaint(read_matrix, saved(text))


def test_yaml_reads_exponents_as_numbers_and_follows_aliases(saved):
    document = read_yaml(saved("\ufeffa: &x [1e-3, 2.5E3, -.5, 6AD, '1e3']\r\nb: *x\r\n"))
    assert document["a"] == document["b"] == [0.001, 2500.0, -0.5, "6AD", "1e3"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\nb: [2\n", "bad YAML on line 3"),
        ("a: 1\nb: 2\na: 3\n", 'line 3 repeats the key "a"'),
        ("a: !!python/name:math.pi\n", "bad YAML on line 1"),
        ("[" * 33 + "]" * 33, "limit of 32 levels"),
        ("a: &a [*a]\n", "limit of 100000 values"),
        (
            "k0: &k0 [0]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(60)),
            "limit of 100000 values",
        ),
    ],
    ids=["syntax", "repeated", "python", "deep", "circular", "exponential"],
)
def test_bad_yaml_gets_its_name_and_the_cause(saved, text, cause):
    assert cause in complaint(read_yaml, saved(text))


def test_a_file_appears_only_when_it_is_complete(tmp_path):
    path = tmp_path / "plot.svg"
    with write_atomically(path) as temporary:
        assert temporary.suffix == ".svg"
        temporary.write_text("new")
        assert not path.exists()
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_keeps_the_old_file(saved, tmp_path):
    path = saved("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_links_and_pipes_are_written_through_and_not_replaced(saved, tmp_path):
    target, link, pipe = saved("old"), tmp_path / "link", tmp_path / "pipe"
    link.symlink_to(target)
    with write_atomically(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink()
    assert target.read_text() == "new"

    os.mkfifo(pipe)
    with write_atomically(pipe) as temporary:
        assert temporary == pipe
    assert stat.S_ISFIFO(pipe.stat().st_mode)


@pytest.mark.parametrize(("name", "cause"), [("absent/a.json", "no folder"), ("", "is a folder")])
def test_a_bad_output_path_is_named(tmp_path, name, cause):
    with pytest.raises(gna.Error, match=cause) as caught:
        check_writable(tmp_path / name)
    assert str(tmp_path / name) in str(caught.value)
