"""From steps to tracks in one graph, and the commands that start from steps."""

import json
from pathlib import Path

import numpy as np
import pandas
import pytest

import gna
from gna import cli
from gna.models import tpc

pytestmark = pytest.mark.usefixtures("in_empty_folder")

HEADER = "event,track,x0,y0,z0,x1,y1,z1,energy\n"


def run(verb, *arguments, device="cpu"):
    words = [verb, "tpc", *map(str, arguments), "--device", device, "--json", "result.json"]
    assert cli.main(words) == 0
    return json.loads(Path("result.json").read_text())


@pytest.mark.slow
def test_central_gold_collisions_are_found_with_their_momenta(device):
    # In one event of 1000 such particles, the efficiency varies by 0.4%.
    steps, pions = tpc.simulate_steps(3, seed=11)
    found, ledger, clusters = tpc.Chain(tpc.Digitizer(), tpc.Tracker(), clusters=True)(steps)
    quality = tpc.quality(found, clusters, tpc.Truth(clusters, pions), min_pt=0.2)
    assert ledger["created"].mean() == pytest.approx(1e7, rel=0.1)
    # Those that reach the 21st row, 65 cm out, before the pad plane.
    assert quality.reference >= ((pions["pt"] > 0.2) & (abs(pions["tan_lambda"]) < 2.4)).sum()
    assert quality.efficiency >= 0.98
    assert max(quality.clone_rate, quality.ghost_rate) <= 0.03
    assert abs(quality.resolution["pt"].bias) < 0.002


def test_the_chain_gives_what_its_parts_give_in_turn(device):
    steps, digitizer = tpc.simulate_steps(3, particles=5).steps, tpc.Digitizer(seed=2)
    found, _, clusters = tpc.Chain(digitizer, tpc.Tracker(), chunk_rows=1)(steps)
    expected = tpc.Tracker()(digitizer.clusters(digitizer(steps).digits))
    assert clusters is None and len(expected.tracks) >= 10
    pandas.testing.assert_frame_equal(found.hits.to_pandas(), expected.hits.to_pandas())
    np.testing.assert_array_equal(found.tracks["pt"], expected.tracks["pt"])


def test_only_steps_go_up_and_only_tracks_come_down(gpu):
    steps = tpc.numbered(tpc.simulate_steps(3, particles=50).steps)
    with gna.cuda:
        chain = tpc.Chain(tpc.Digitizer(), tpc.Tracker(), chunk_rows=1, lanes=1)
    chain(steps)
    before = gna.transfers()
    found, ledger, _ = chain(steps)
    after = gna.transfers()
    assert (after.to_device - before.to_device, after.to_host - before.to_host) == (3, 3)

    def size(*tables):
        """Each column of each chunk is padded to 256 bytes."""
        return sum(x.nbytes + 3 * 512 for table in tables for x in table.columns.values())

    assert after.bytes_to_device - before.bytes_to_device <= size(steps)
    results = size(found.tracks, found.hits, found.events, ledger)
    assert after.bytes_to_host - before.bytes_to_host <= results


def test_a_chain_has_one_geometry():
    with pytest.raises(gna.WiringError, match="same geometry"):
        tpc.Chain(tpc.Digitizer("alice"), tpc.Tracker("mpd"))


def test_without_a_file_the_digitizer_simulates(device):
    result = run("digitize", "--events", 2, "--particles", 3, "--out", "a.csv", device=device)
    digits, ledger = pandas.read_csv("a.csv"), result["ledger"]
    assert (result["events"], result["digits"], set(digits["event"])) == (2, len(digits), {0, 1})
    assert ledger["created"] == sum(ledger[k] for k in ("outside", "attached", "late", "arrived"))
    assert result["electrons_per_second"] == pytest.approx(ledger["created"] / result["seconds"])


def test_the_seed_decides_the_digits_of_a_file():
    Path("steps.csv").write_text(HEADER + "7,3,60,0,50,61,0,50,3000\n")
    texts = []
    for seed in (1, 1, 2):
        run("digitize", "steps.csv", "--seed", seed, "--out", "out.csv")
        texts.append(Path("out.csv").read_text())
    assert texts[0] == texts[1] != texts[2]


def test_options_reach_the_digitizer():
    Path("steps.csv").write_text(HEADER + "7,3,60,0,50,60,0,50,3000\n")
    Path("gas.yaml").write_text("energy_per_electron: 30\ndrift_velocity: 0.0007\n")
    corners = [f"{x},{y},{z},0,0,10" for x in (0, 1) for y in (0, 1) for z in (0, 1)]
    Path("map.csv").write_text("\n".join(["x,y,z,dx,dy,dz", *corners]))
    options = "--gas gas.yaml --distortion map.csv --bins 2000 --set gain=50 --out out.csv"
    off = [f"--without={name}" for name in ("diffusion", "gain_fluctuation", "electronics")]
    assert run("digitize", "steps.csv", *options.split(), *off)["ledger"]["collected"] == 5000
    digits = pandas.read_csv("out.csv")
    assert digits["amplitude"].sum() == pytest.approx(5000)
    # 110 cm at 0.07 cm a bin.
    assert digits[["event", "bin", "track"]].drop_duplicates().values.tolist() == [[7, 1571, 3]]


@pytest.mark.parametrize("verb", ["digitize", "simulate"])
def test_a_file_without_steps_gives_nothing(verb):
    Path("steps.csv").write_text(HEADER)
    assert run(verb, "steps.csv", "--out", "out.csv")["events"] == 0
    assert len(Path("out.csv").read_text().splitlines()) == 1


def test_steps_in_mm_get_a_warning(capsys):
    Path("steps.csv").write_text(HEADER + "0,0,600,0,500,610,0,500,3000\n")
    assert run("digitize", "steps.csv")["digits"] == 0
    assert "Are the steps in cm" in capsys.readouterr().err


@pytest.mark.parametrize("verb", ["digitize", "simulate"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "line 3, data row 1 (counted from 0): energy -5 is negative"),
        (["--events", "2"], "--events is for a simulation"),
        (["--set", "gian=1"], "gain"),
        (["--seed", "-1"], "seed"),
    ],
)
def test_a_mistake_is_explained_and_leaves_no_file(capsys, verb, options, message):
    Path("steps.csv").write_text(HEADER + "0,0,60,0,50,61,0,50,300\n1,0,60,0,50,61,0,50,-5\n")
    assert cli.main([verb, "tpc", "steps.csv", "--out", "out.npz", *options]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["steps.csv"]


@pytest.mark.slow
def test_the_whole_chain_is_scored_and_drawn(device):
    options = ("--events", 2, "--particles", 10, "--display", 1, "--out", "out.npz")
    result = run("simulate", *options, device=device)
    assert result["found"] == result["reference"] >= 12
    assert len(np.load("out.npz")["tracks/pt"]) == result["tracks"]
    assert Path("tpc_event_1.png").read_bytes().startswith(b"\x89PNG")
