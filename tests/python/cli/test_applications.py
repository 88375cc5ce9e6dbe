"""An application of a user's own, installed beside gna."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from gna import cli

EXAMPLE = Path(__file__).parents[3] / "examples/application"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays the example out as pip would, with its entry point or others."""

    def lay_out(*entries):
        shutil.copytree(EXAMPLE / "decay", tmp_path / "decay")
        (facts := tmp_path / "decay-1.0.dist-info").mkdir()
        (facts / "METADATA").write_text("Name: decay\nVersion: 1.0\n")
        project = (EXAMPLE / "pyproject.toml").read_text()
        group, name, package = re.search(r'points\."(.*)"]\n(.*) = "(.*)"', project).groups()
        lines = [f"[{group}]", f"{name} = {package}", *entries]
        (facts / "entry_points.txt").write_text("\n".join(lines))
        monkeypatch.syspath_prepend(tmp_path)

    monkeypatch.chdir(tmp_path)
    yield lay_out
    for name in ("decay", "decay.commands"):
        sys.modules.pop(name, None)


def printed_json(words, capsys):
    assert cli.main([*words.split(), "--device", "cpu", "--json", "-"]) == 0
    return json.loads(capsys.readouterr().out)


def test_its_command_fits_a_file_in_other_units(install, capsys):
    install()
    times = np.arange(100.0, 4000, 200)
    rows = [f"{t};{500 * np.exp(-t / 800)}" for t in times]
    Path("counts.csv").write_text("\n".join(["T (ns);Counts", *rows]))
    values = printed_json("fit decay --data counts.csv", capsys)["values"]
    assert values == approx({"lifetime": 0.8, "rate": 500}, rel=1e-3)


def test_the_general_commands_take_its_model(install, capsys):
    install()
    toys = printed_json("toys decay --count 200", capsys)
    assert toys["settings"]["data"] is None
    assert cli.main(["parameters", "decay"]) == 0
    assert "lifetime" in capsys.readouterr().out


def test_a_broken_one_or_a_taken_name_is_left_out_with_a_warning(install, capsys):
    install("lost = no_such_package", "juno = decay")
    assert cli.main(["fit", "decay"]) == 0
    written = capsys.readouterr()
    assert "lifetime = 2.197" in written.out
    assert '"lost" is left out: ModuleNotFoundError' in written.err
    assert '"juno" is built in' in written.err
