import json
from pathlib import Path

import pytest
from pytest import approx

from gna import cli

pytestmark = pytest.mark.slow

SCRIPT = """\
import gna
signal = gna.Parameter("signal", 1.0, bounds=(0, None))
background = gna.Parameter("background", 400.0, sigma=15.0)
data = gna.variable(500.0)
chi2 = gna.chi2(signal + background, data, variance=400.0) + gna.pulls(background)
model = gna.Model(signal + background, data, chi2, [signal, background])
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(SCRIPT)

    def command(words, status=0):
        assert cli.main(words.split()) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json -" in words else printed

    return command


def ends(found):
    (interval,) = found["regions"][0]["intervals"]
    return interval["lower"], interval["upper"]


def test_scan_gives_a_profile_errors_and_impacts(run):
    found = run("scan mine.py --grid signal=10:1000:3:log --errors --impacts --json - --plot p.png")
    assert found["grid"]["signal"] == approx([10, 100, 1000])
    assert found["delta_chi2"] == approx([3.6**2, 0, 36**2], abs=1e-4)
    assert (
        found["asymmetric_errors"]["signal"]["below"],
        found["asymmetric_errors"]["signal"]["above"],
    ) == approx((-25, 25))
    assert found["impacts"]["signal"]["groups"] == approx({"background": 15})
    assert Path("p.png").stat().st_size
    assert ends(run("scan mine.py --sigma 2 --fix background=410 --json -")) == approx((50, 130))
    assert "[75, 125]" in run("scan mine.py").out
    assert run("scan mine.py --grid signal --grid background --json -")["regions"][2]["contours"]
    assert "delta_chi2" not in run("scan mine.py --errors background --json -")


def test_fc_and_cls_give_intervals(run):
    words = "fc mine.py --grid signal=0:200:21 --json -"
    assert ends(run(f"{words} --sigma 1 --plot p.svg")) == approx((75, 125), abs=5)
    assert ends(run(f"{words} --method cls-asymptotic")) == approx((0, 141.12), abs=0.2)
    found = run(f"{words} --method cls --null signal=100 --toys 200")
    assert (found["method"], found["failed"], max(found["toys"])) == ("cls", 0, 200)


def test_shards_of_a_map_are_merged(run):
    words = "fc mine.py --grid signal=50,60,70,100 --toys 300 --seed 4"
    for i in (1, 2):
        assert "UNFINISHED" in run(f"{words} --shard {i}/2 --out {i}.h5").out
    assert run("merge 1.h5 2.h5 --json -")["p"] == run(f"{words} --json -")["p"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("scan mine.py --grid signal=1:2", "LOW:HIGH:COUNT"),
        ("scan mine.py --grid signal=2:1:5", "LOW < HIGH"),
        ("scan mine.py --grid signal=0:1:5:log", "positive"),
        ("scan mine.py --grid signal=0:1:99999999999", "COUNT"),
        ("scan mine.py --grid signal --grid signal", "twice"),
        ("scan mine.py --grid signal --fix signal=3", "is fixed"),
        ("scan mine.py --errors signl", 'Did you mean "signal"'),
        ("scan mine.py --cl 90", "between 0 and 1"),
        ("fc mine.py --method cls-asymptotic --toys 100", "no --toys"),
        ("fc mine.py --null signal=0", "--method cls"),
        ("fc mine.py --grid signal=-5:5:3 --out run.h5", "bounds"),
    ],
)
def test_a_mistake_is_named(run, words, message):
    printed = run(words, status=2)
    assert message in printed.err and len(printed.err.splitlines()) <= 2
    assert [path.name for path in Path().iterdir()] == ["mine.py"]


def test_fc_takes_the_options_of_toys(run):
    """Without the background's 15 beside the data's 20, the toys' rises shrink to 0.64."""
    found = run("fc mine.py --grid signal=100 --risk 0 --nuisances none --json -")
    assert found["regions"][0]["critical"] == approx([0.64 * 2.706], abs=0.25)
    assert "no --toy-data" in run("fc mine.py --method cls-asymptotic --toy-data mean", 2).err


def test_an_output_does_not_overwrite_the_script(run):
    assert "would be overwritten" in run("scan mine.py --json ./mine.py", 2).err
    assert Path("mine.py").read_text() == SCRIPT
