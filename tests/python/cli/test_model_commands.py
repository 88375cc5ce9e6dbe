import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

from gna import cli

pytestmark = pytest.mark.slow

SCRIPT = """\
import gna
print("chatter")
mean = gna.Parameter("mean", 0.0, unit="m", axes={"site": ["near", "far"]})
data = gna.variable([[1, 2, 3, 6], [4, 4, 4, 4]], [mean.axis("site"), "sample"], "seen")
chi2 = gna.chi2(mean, data, variance=1.0, over=["site", "sample"])
model = gna.Model(mean, data, chi2, [mean])
assert __name__ != "__main__"
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(words, script=SCRIPT, status=0):
        Path("mine.py").write_text(script)
        assert cli.main(words.split()) == status
        return capsys.readouterr()

    return command


def test_a_script_is_fitted(run):
    found = json.loads(run("fit mine.py --fix mean[far]=5 --json -").out)
    assert found["values"]["mean"] == approx([3, 5])
    assert found["errors"]["mean"] == approx([0.5, 0])
    assert (found["statistic"], found["degrees_of_freedom"]) == (approx(14 + 4), 7)
    assert "mean[far]       4    0.5  m" in run("fit mine.py").out


def test_a_script_is_drawn_profiled_and_listed(run):
    assert run("graph mine.py --times").out.startswith("digraph")
    assert "2 boxes" in run("graph mine.py --node seen --around 1 --out a.dot").out
    assert json.loads(run("profile mine.py --repeat 3 --json -").out)["kinds"]["Chi2"]["calls"] == 3
    assert "a fit varies 2 of these 2 values" in run("parameters mine.py").out


def test_a_built_in_model_is_found_by_name(run):
    assert "a fit varies 21 of these" in run("parameters dayabay").out


@pytest.mark.parametrize(
    ("words", "script", "message"),
    [
        ("graph daybay", "", 'Did you mean "dayabay"?'),
        ("fit absent.py", "", "absent.py: no such file"),
        ("fit mine.py", "model = 1", "no `model` that is a gna.Model"),
        ("profile mine.py", "\n1 / 0", "mine.py, line 2: ZeroDivisionError"),
        ("parameters mine.py", "def", "SyntaxError"),
        ("fit mine.py --fix maen=1", SCRIPT, 'Did you mean "mean"?'),
        ("graph mine.py --node sean", SCRIPT, 'Did you mean "seen"?'),
        ("graph mine.py --out a.doc", SCRIPT, ".svg"),
        ("profile mine.py --repeat 0", SCRIPT, "from 1 up"),
    ],
)
def test_a_mistake_takes_one_line_and_status_2(run, words, script, message):
    (complaint,) = run(words, script, status=2).err.replace("chatter\n", "").splitlines()
    assert message in complaint


def test_a_scripts_fit_is_plotted(run):
    run("fit mine.py --plot fit.svg")
    assert "Best fit" in Path("fit.svg").read_text()


def test_a_built_in_model_is_shown_with_its_options(run):
    assert "a fit varies 20 of these" in run("parameters dayabay --fix dm2_32=2.5e-3").out
    assert "dm2_41" in run("graph dayabay --sterile --unfold all").out


TWO_MINIMA = """\
import gna
root, scale = gna.Parameter("root", 1.0), gna.Parameter("scale", 1.0, fixed=True)
square, data = scale * root**2, gna.variable(9.0)
model = gna.Model(square, data, gna.chi2(square, data, sigma=0.1), [root, scale])
"""


@pytest.mark.parametrize(
    ("options", "root"),
    [
        ("", 3),
        ("--start root=-1", -3),
        ("--set scale=4", 1.5),
        ("--set root=2 --asimov", 2),
        ("--set root=2 --asimov --start root=-1", -2),
    ],
)
def test_values_are_set_before_the_asimov_data_and_starts_after(run, options, root):
    for verb in ("fit", "scan"):
        found = json.loads(run(f"{verb} mine.py {options} --json -", TWO_MINIMA).out)
        assert found["values"]["root"] == approx(root, abs=1e-3)


def test_a_start_does_not_move_the_truth_of_toys(run):
    words = "toys mine.py --set root=2 --start root=5 --count 100 --json -"
    assert json.loads(run(words, TWO_MINIMA).out)["mean"]["root"] == approx(2, abs=0.01)


def test_what_is_not_fitted_has_no_start(run):
    assert "takes --set" in run("fit mine.py --start scale=2", TWO_MINIMA, status=2).err


@pytest.mark.parametrize(
    ("words", "files"),
    [
        ("fit mine.py --plot a.png --json a.json", "a.png a.json"),
        ("sample mine.py --chains 4 --draws 50 --out a.npz --json -", "a.npz"),
    ],
)
def test_a_closed_pipe_loses_no_file(tmp_path, words, files):
    (tmp_path / "mine.py").write_text(SCRIPT)
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "gna", *words.split()]
    done = subprocess.run(command, cwd=tmp_path, stdout=writing, stderr=writing, check=False)
    os.close(writing)
    assert done.returncode == 141
    assert all((tmp_path / name).stat().st_size > 100 for name in files.split())
