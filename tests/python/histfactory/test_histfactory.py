"""Workspaces beside pyhf itself, and those that must be refused."""

import copy
import csv
import gzip
import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import gna
from gna import cli

PUBLISHED = Path(__file__).parents[4] / "shared/data/histfactory"
LUMI = {"name": "lumi", "auxdata": [1.0], "sigmas": [0.02], "bounds": [[0.5, 1.5]], "inits": [1.0]}


pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver")


def modifier(kind, name, data=None):
    return {"name": name, "type": kind, "data": data}


def random_workspace(seed):
    """Every kind of modifier, shared among samples and channels."""
    random = np.random.default_rng(seed)

    def varied(yields, spread):
        return (yields * random.normal(1, spread, len(yields))).tolist()

    def sample(name, channel, bins):
        yields = random.uniform(3, 12 if name == "signal" else 90, bins)
        shape = {"lo_data": varied(yields, 0.05), "hi_data": varied(yields, 0.05)}
        possible = [
            modifier("lumi", "lumi"),
            modifier("histosys", "scale", shape),
            modifier("histosys", f"shape of {name}", shape | {"lo_data": varied(yields, 0.03)}),
            modifier(
                "normsys", "scale", {"lo": random.uniform(0.8, 1), "hi": random.uniform(1, 1.2)}
            ),
            modifier("normsys", f"rate of {name}", {"lo": random.choice([0.2, 0.9]), "hi": 1.1}),
            modifier("staterror", f"stat {channel}", varied(0.05 * yields, 0.2)),
            modifier("shapesys", f"{name} in {channel}", varied(0.1 * yields, 0.2)),
        ]
        chosen = [x for x in possible if random.random() < 0.6]
        if name == "signal":
            chosen = [possible[0], modifier("normfactor", "mu"), *chosen[1:]]
        if name == "fakes":
            chosen = [modifier("shapefactor", "fakes")]
        return {"name": name, "data": yields.tolist(), "modifiers": chosen}

    channels, observations = [], []
    for channel, bins in (("tight", 3), ("control", 3), ("loose", int(random.integers(1, 6)))):
        names = ["top", "dibosons"] + ["signal"] * (channel != "control")
        samples = [sample(x, channel, bins) for x in names + ["fakes"] * (channel != "loose")]
        channels.append({"name": channel, "samples": samples})
        mean = np.sum([x["data"] for x in samples], 0)
        observations.append({"name": channel, "data": random.poisson(mean).tolist()})
    return {
        "channels": channels,
        "observations": observations,
        "measurements": [{"name": "limit", "config": {"poi": "mu", "parameters": [LUMI]}}],
        "version": "1.0.0",
    }


def simple(signal=10.0):
    samples = [
        {"name": "signal", "data": [signal], "modifiers": [modifier("normfactor", "mu")]},
        {"name": "background", "data": [50.0], "modifiers": [modifier("shapesys", "b", [5.0])]},
    ]
    held = [{"name": "b", "fixed": True, "inits": [1.1]}]
    return {
        "channels": [{"name": "search", "samples": samples}],
        "observations": [{"name": "search", "data": [65]}],
        "measurements": [
            {"name": "usual", "config": {"poi": "mu", "parameters": []}},
            {"name": "held", "config": {"poi": "mu", "parameters": held}},
        ],
    }


def in_pyhf(document):
    pyhf = pytest.importorskip("pyhf")
    workspace = pyhf.Workspace(document)
    model = workspace.model()
    return pyhf, model, workspace.data(model)


@pytest.mark.parametrize("seed", range(6))
def test_the_likelihood_is_that_of_pyhf_at_any_point(seed, device):
    _, theirs, data = in_pyhf(document := random_workspace(seed))
    ours, random = gna.load_histfactory(document), np.random.default_rng(seed)
    assert set(ours.parameters) == set(theirs.config.par_order)
    for _ in range(4):
        start = np.array(theirs.config.suggested_init())
        point = start + random.normal(size=start.size) * np.where(start == 0, 1.3, 0.1)
        for name, p in ours.parameters.items():
            p.value = point[theirs.config.par_slice(name)].reshape(p.shape)
        assert ours.statistic.data == approx(-2 * theirs.logpdf(point, data)[0], rel=1e-10)
        assert ours.prediction.data == approx(theirs.expected_actualdata(point), rel=1e-10)
        assert ours.components.sum("sample").data == approx(ours.prediction.data)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_the_fit_and_the_limit_are_those_of_pyhf(seed, device):
    pyhf, theirs, data = in_pyhf(document := random_workspace(seed))
    ours = gna.load_histfactory(document)
    best, lowest = pyhf.infer.mle.fit(data, theirs, return_fitted_val=True)
    assert ours.fit().statistic == approx(lowest, abs=1e-3)
    mu = best[theirs.config.poi_index] + 2
    observed, expected = pyhf.infer.hypotest(mu, data, theirs, return_expected_set=True)
    limit = gna.cls(ours, {"mu": [0, mu]}, toys=0)
    assert [limit.cls[1], *limit.expected[1]] == approx(np.array([observed, *expected]), abs=1e-3)


def published_rows():
    if not (PUBLISHED / "reference.csv").exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason="needs shared/data/histfactory"))]
    with (PUBLISHED / "reference.csv").open() as file:
        return [pytest.param(row, id=row["workspace"]) for row in csv.DictReader(file)]


@pytest.mark.slow
@pytest.mark.parametrize("row", published_rows())
def test_a_published_workspace_gives_the_numbers_of_pyhf(row):
    model = gna.load_histfactory(PUBLISHED / f"{row['workspace']}.json.gz")
    assert model.statistic.data == approx(float(row["start"]), abs=1e-6)
    result = model.fit()
    assert result.converged
    if row["workspace"].endswith("coupledhistosys") and result.statistic < 30:
        assert result.statistic == approx(29.331132, abs=1e-3)  # pyhf stops in a higher minimum.
        return
    found = [result.statistic, result.values[model.poi]]
    assert found == approx([float(row["best"]), float(row["mu"])], abs=1e-3)
    limit = gna.cls(model, {model.poi: [0, 1]}, toys=0)
    expected = [float(x) for name, x in row.items() if name.startswith(("cls", "expected"))]
    assert [limit.cls[1], *limit.expected[1]] == approx(expected, abs=1e-3)


def test_a_measurement_may_hold_a_parameter():
    assert gna.load_histfactory(simple()).fit().values["mu"] == approx(1.5, abs=1e-3)
    held = gna.load_histfactory(simple(), measurement="held")
    assert held.fit().values["mu"] == approx(1, abs=1e-3)


def test_toys_scatter_as_the_counts_and_the_constraint_do(device):
    model = gna.load_histfactory(simple(signal=100.0))
    fits = gna.fit_toys(model, 4000, seed=1)
    assert fits.failed == 0
    assert fits.std["mu"] == approx(np.sqrt(150 + 25) / 100, rel=0.04)


def doubling():
    return [{"op": "replace", "path": "/channels/0/samples/0/data", "value": [20.0]}]


def patch_set(workspace):
    digest = hashlib.sha256(json.dumps(workspace, sort_keys=True).encode()).hexdigest()
    metadata = {
        "digests": {"sha256": digest},
        "labels": ["mass"],
        "description": "",
        "references": {},
    }
    patches = [{"metadata": {"name": "heavy", "values": [900]}, "patch": doubling()}]
    return {"metadata": metadata, "patches": patches, "version": "1.0.0"}


def test_a_patch_changes_the_model_and_not_what_was_given():
    given = simple()
    for options in (
        {"patch": doubling()},
        {"patch": "heavy", "patchset": patch_set(given)},
        {"patch": [900], "patchset": patch_set(given)},
    ):
        assert gna.load_histfactory(given, **options).fit().values["mu"] == approx(0.75, abs=1e-3)
    assert given == simple()
    with pytest.raises(gna.Error, match="made for another workspace"):
        gna.load_histfactory(simple(11.0), patch="heavy", patchset=patch_set(given))
    with pytest.raises(gna.Error, match='Did you mean "heavy"'):
        gna.load_histfactory(given, patch="haevy", patchset=patch_set(given))


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        ("/channels/0/samples/0/modifiers/0/type", "purefunc", '"purefunc" is not supported'),
        ("/channels/0/samples/0/modifiers/0/formula", "a", '"formula", which is not supported'),
        ("/channels/0/samples/0/modifiers/0/name", "nu", 'parameter of interest, "mu"'),
        ("/channels/0/samples/0/modifiers/0/name", "b", "both a normfactor and a shapesys"),
        ("/channels/0/samples/1/data", [1, 2], 'sample "background" .* has 2 numbers'),
        ("/channels/0/samples/1/data", ["50"], "must be a list of numbers"),
        ("/observations/0/data", [-1], "negative count"),
        ("/observations/0/name", "Search", 'channel "search" has no observation'),
        ("/version", "2.0.0", "version '2.0.0'"),
    ],
)
def test_what_is_wrong_or_not_supported_is_refused_by_name(place, value, cause):
    document = entry = copy.deepcopy(simple())
    *steps, last = place.split("/")[1:]
    for step in steps:
        entry = entry[int(step) if step.isdigit() else step]
    entry[last] = value
    with pytest.raises(gna.Error, match=cause):
        gna.load_histfactory(document)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("search.json.gz").write_bytes(gzip.compress(json.dumps(simple()).encode()))
    Path("patch.json").write_text(json.dumps(doubling()))
    Path("set.json").write_text(json.dumps(patch_set(simple())))

    def run(verb, options=""):
        words = [verb, "search.json.gz", *options.split(), "--device", "cpu", "--json", "-"]
        assert cli.main(words) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.slow
def test_every_command_takes_a_workspace(command):
    for options, mu in {
        "": 1.5,
        "--patch patch.json": 0.75,
        "--patchset set.json --patch heavy": 0.75,
        "--measurement held": 1,
        "--set mu=2 --asimov --start mu=1": 2,
    }.items():
        assert command("fit", options)["values"]["mu"] == approx(mu, abs=1e-3)
    assert list(command("scan")["grid"]) == ["mu"]
    assert command("fc", "--method cls-asymptotic")["regions"][0]["cl"] == approx(0.95)
    assert command("toys", "--count 100")["count"] == 100
    assert command("sample", "--chains 8 --draws 500")["settings"]["workspace"] == "search.json.gz"
    assert [row["name"] for row in command("parameters")["parameters"]] == ["mu", "b[0]"]
    assert command("graph")["dot"].startswith("digraph")
    assert command("profile")["kinds"]["Poisson"]["calls"] == 10


def test_the_minimum_is_not_called_a_chi2(command, capsys):
    assert cli.main(["fit", "search.json.gz"]) == 0
    assert "-2 ln L = 12.460" in capsys.readouterr().out  # of Poisson(65 | 65) Poisson(100 | 100)


def test_no_output_overwrites_a_workspace_or_a_patch(command, capsys):
    for path in ("patch.json", "search.json.gz"):
        assert cli.main(f"fit search.json.gz --patch patch.json --json {path}".split()) == 2
        assert "would be overwritten" in capsys.readouterr().err
