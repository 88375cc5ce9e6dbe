import json
import math
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import gna
from gna import cli
from gna.inference.toy_studies import fits as _toy_fits
from gna.inference.toy_studies import summary
from gna.runs import campaign

X = np.linspace(-1, 1, 6)
SEEN = [0.4, 2.9, 1.0, 4.6, 2.2, 4.9]
SCRIPT = f"""
import gna
line = gna.Parameter("line", [2.0, 1.0], axes={{"term": ["offset", "slope"]}})
terms = gna.constant([[1.0] * 6, {X.tolist()}], [line.axis("term"), "x"])
mean, seen = (line * terms).sum("term"), gna.variable({SEEN}, "x")
model = gna.Model(mean, seen, gna.chi2(mean, seen, variance=1.0), [line], name="a $line^")
"""
ERRORS = 1 / np.sqrt([len(X), X @ X])


def straight_line():
    exec(SCRIPT, namespace := {})
    return namespace["model"]


def measured(p, formula=lambda p: p, variance=1.0, pulls=0.0):
    mean = formula(p) + 0
    seen = gna.variable(mean.data, list(mean.axes))
    return gna.Model(mean, seen, gna.chi2(mean, seen, variance=variance) + pulls, [p])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("line.py").write_text(SCRIPT)


@pytest.fixture
def command(capsys):
    def run(words, status=0):
        assert cli.main(words.split()) == status
        output = capsys.readouterr()
        return json.loads(output.out) if "--json -" in words else output.out + output.err

    return run


def test_toy_fits_are_least_squares_on_the_models_own_toys(device):
    model = straight_line()
    fits = gna.fit_toys(model, 20_000, seed=3)
    data = model.toys(20_000, seed=3).data.data
    (slope, offset), residuals, *_ = np.polyfit(X, data.T, 1, full=True)
    expected = np.column_stack([offset, slope])
    assert (fits.count, fits.failed, fits.device) == (20_000, 0, device)
    assert fits.toys.tolist() == list(range(20_000))
    np.testing.assert_allclose(fits.values["line"], expected, atol=1e-3)
    np.testing.assert_allclose(fits.statistic, residuals, atol=1e-6)
    np.testing.assert_allclose(fits.errors["line"], np.broadcast_to(ERRORS, (20_000, 2)), 1e-9)
    values = fits.values["line"]
    assert fits.mean["line"] == approx(values.mean(0), rel=1e-12)
    assert fits.std["line"] == approx(values.std(0, ddof=1), rel=1e-12)
    assert fits.pull_mean["line"] == approx((values.mean(0) - [2, 1]) / ERRORS, abs=1e-9)
    assert fits.pull_width["line"] == approx([1, 1], abs=0.02)
    assert model.parameters["line"].value.tolist() == [2, 1]
    assert repr(pickle.loads(pickle.dumps(fits))) == repr(fits)


@pytest.mark.parametrize("nuisances", ["centres", "parameters"])
def test_a_constrained_parameter_is_pulled_from_the_truth_of_its_toy(nuisances):
    p = gna.Parameter("p", 5.0, sigma=2.0)
    fits = gna.fit_toys(measured(p, pulls=gna.pulls(p)), 10_000, seed=1, nuisances=nuisances)
    assert fits.pull_width["p"] == approx(1, abs=0.03)
    assert fits.truth["p"].std() == approx(2 * (nuisances == "parameters"), abs=0.06)


def test_a_periodic_parameter_is_averaged_across_its_seam():
    phase = gna.Parameter("phase", 3.1, bounds=(-math.pi, math.pi), periodic=True)
    shifts = gna.constant([0, math.pi / 2], "k")
    fits = gna.fit_toys(measured(phase, lambda p: gna.sin(p + shifts), 0.01), 5000, seed=1)
    assert 0.3 < (fits.values["phase"] < 0).mean() < 0.4
    assert (fits.mean["phase"], fits.std["phase"]) == approx((3.1, 0.1), abs=0.005)
    assert fits.pull_width["phase"] == approx(1, abs=0.04)


def test_fits_that_end_on_a_bound_are_flagged():
    model = measured(gna.Parameter("p", 0.5, bounds=(0, None)))
    fits = gna.fit_toys(model, 1000, seed=1)
    below = model.toys(1000, seed=1).data.data < 0
    assert fits.at_bound["p"].tolist() == below.tolist()
    assert fits._content()["at_bound"]["p"] == below.sum()


def test_failed_fits_are_counted_listed_and_kept():
    p, seen = gna.Parameter("p", 2.0), gna.variable(2.0)
    model = gna.Model(p + 0, seen, (p - seen) ** 2 + 0 * gna.sqrt(seen - 0.5), [p])
    counts = model.toys(300, seed=1, data="poisson").data.data
    fits = gna.fit_toys(model, 300, seed=1, data="poisson", out="run.h5")
    empty = np.flatnonzero(counts == 0).tolist()
    assert fits.failures == gna.load_run("run.h5").failures == dict.fromkeys(empty, "not finite")
    assert (fits.count, fits.failed) == (300, len(empty)) and len(empty) > 20
    assert fits.toys[~fits.converged].tolist() == empty
    assert fits.mean["p"] == approx(counts[counts > 0].mean(), abs=1e-3)
    assert f"{len(empty)} not finite): toys {empty[0]}, {empty[1]}" in repr(fits)


def test_goodness_of_fit_has_the_p_value_of_chi_square_for_a_linear_model(device):
    found = gna.goodness_of_fit(straight_line(), 20_000, seed=1, out="run.h5")
    (minimum,) = np.polyfit(X, SEEN, 1, full=True)[1]
    p = stats.chi2.sf(minimum, 4)
    assert found.statistic == approx(minimum)
    assert found.error == approx(math.sqrt(p * (1 - p) / 20_000), rel=0.05)
    assert found.p == approx(p, abs=3 * found.error)
    assert pickle.loads(pickle.dumps(gna.load_run("run.h5"))).p == found.p


def test_goodness_of_fit_counts_ties_and_throws_at_the_best_fit():
    rate = gna.Parameter("rate", 50.0, bounds=(0, None))
    mean, seen = rate * gna.constant([1, 1], "run"), gna.variable([1.0, 4.0], "run")
    found = gna.goodness_of_fit(
        gna.Model(mean, seen, gna.poisson(mean, seen), [rate]), 9000, seed=1
    )
    n = np.mgrid[:30, :30]
    minima = 2 * (stats.poisson.logpmf(n, n) - stats.poisson.logpmf(n, n.mean(0))).sum(0)
    p = stats.poisson.pmf(n, 2.5).prod(0)[minima >= minima[1, 4] - 1e-9].sum()
    assert found.p == approx(p, abs=3 * found.error)


def test_no_toy_as_bad_as_the_data_gives_a_limit_on_p():
    model = straight_line()
    model.data.value = [0, 9, 0, 9, 0, 9]
    assert "p < 0.03 at 95% CL" in repr(gna.goodness_of_fit(model, 100, seed=1))


def test_the_command_reports_plots_and_resumes(command):
    first = command("toys line.py --count 300 --seed 4 --out run.h5 --plot toys.svg --json -")
    fits = gna.fit_toys(straight_line(), 300, seed=4, device=first["device"])
    assert (first["count"], first["failed"], first["computed"]) == (300, 0, 300)
    for name in ("mean", "std", "pull_width"):
        assert first[name] == {"line": approx(getattr(fits, name)["line"].tolist(), rel=1e-12)}
    assert first["fits_per_second"] > 0 and first["setup_seconds"] > 0
    assert "Pull of line[slope]" in Path("toys.svg").read_text()
    again = command("toys line.py --count 300 --seed 4 --out run.h5 --json -")
    assert (again["mean"], again["computed"], again["fits_per_second"]) == (first["mean"], 0, 0)
    assert "300 toys were in the file" in command("toys line.py --count 400 --seed 4 --out run.h5")
    assert "different model" in command("toys line.py --seed 4 --out run.h5 --fix line[slope]=1", 2)
    assert "different nuisances" in command(
        "toys line.py --seed 4 --out run.h5 --nuisances none", 2
    )


def test_the_command_holds_what_is_fixed(command):
    found = command("toys line.py --fix line[slope]=7 --json -")
    assert (found["mean"]["line"][1], found["std"]["line"][1]) == (7, 0)
    assert found["pull_width"]["line"] == [approx(1, abs=0.1), None]


@pytest.mark.parametrize(("option", "figure"), [("", "pull_width"), ("--goodness", "p")])
def test_shards_are_merged_on_the_command_line(command, option, figure):
    whole = command(f"toys line.py {option} --count 101 --json -")
    for k in (1, 2):
        command(f"toys line.py {option} --count 101 --shard {k}/2 --out {k}.h5")
    merged = command("merge 1.h5 2.h5 --out all.h5 --plot all.png --json -")
    assert (merged["count"], merged["missing"]) == (101, 0)
    found, expected = (x[figure] if option else x[figure]["line"] for x in (merged, whole))
    assert found == approx(expected, rel=1e-9)
    assert "overlap" in command("merge all.h5 1.h5", 2)
    assert "1.h5 would be overwritten" in command("merge 1.h5 --json 1.h5", 2)


def test_a_missing_shard_is_reported():
    for k in range(2):
        gna.fit_toys(straight_line(), 30, seed=1, shard=(k, 3), out=f"{k}.h5")
    assert gna.load_run("1.h5").toys.tolist() == list(range(1, 30, 3))
    with pytest.warns(RuntimeWarning, match="only 20 of the 30 toys"):
        assert "20 of 30 toys" in repr(gna.merge(["0.h5", "1.h5"]))


def test_a_shard_may_be_empty():
    for k in range(3):
        assert gna.fit_toys(straight_line(), 2, seed=1, shard=(k, 3), out=f"{k}.h5").count == (
            k < 2
        )
    gna.load_run("2.h5").plot("empty.png")
    assert gna.merge([f"{k}.h5" for k in range(3)]).toys.tolist() == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("out", ["", "--out run.h5"])
def test_the_commands_memory_does_not_grow_with_the_count(command, monkeypatch, out):
    monkeypatch.setattr(campaign, "MAX_CHUNK_BYTES", 2**18)
    monkeypatch.setattr(summary, "BLOCKS_WAITING", 0)
    pytest.importorskip("tqdm.auto")  # which only a slow run would load, in 2 MB
    peaks = []
    for count in (100, 50_000, 500_000):
        tracemalloc.start()
        command(f"toys line.py --count {count} --device cpu {out}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 2e6  # The rows would take 25 MB.


def test_too_many_toys_leave_only_their_summary(monkeypatch):
    monkeypatch.setattr(_toy_fits, "KEPT_BYTES", 1000)
    fits = gna.fit_toys(straight_line(), 1000, seed=1)
    assert fits.std["line"] == approx(ERRORS, rel=0.1)
    with pytest.raises(gna.Error, match="only their summary was kept"):
        _ = fits.values


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("toys line.py --count 0", "number of toys must be from 1"),
        ("toys line.py --count many", "--count"),
        ("toys line.py --seed -1", "seed must be from 0"),
        ("toys line.py --shard 5/4", "A shard is I/N"),
        ("toys line.py --out line.py", "line.py would be overwritten"),
        ("toys line.py --out a.h5 --json a.h5", "same file"),
        ("toys daybay", 'Did you mean "dayabay"?'),
        ("toys juno --spectrum a.csv --setup design", "are for a forecast"),
        ("merge absent.h5", "absent.h5: no such file"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(command, words, message):
    assert message in command(words, 2)
    assert Path("line.py").read_text() == SCRIPT


@pytest.mark.slow
@pytest.mark.parametrize("model", ["dayabay --covariance frozen", "juno --setup yellow-book"])
def test_a_built_in_model_takes_its_own_options(command, model):
    found = command(f"toys {model} --count 8 --out run.h5 --json -")
    assert (found["count"], found["failed"]) == (8, 0)
    assert model.split()[-1] in found["settings"].values()
    again = command(f"toys {model} --count 8 --out run.h5 --device cpu --json -")
    assert (again["computed"], again["mean"]) == (0, found["mean"])


def test_fits_in_another_minimum_are_pointed_out():
    sign = gna.Parameter("x", 1.0)
    mean = gna.stack([100 * sign**2, sign], gna.Axis("bin", 2))
    seen = gna.variable([100.0, 1.0], "bin")
    model = gna.Model(mean, seen, gna.chi2(mean, seen, 1.0), [sign], starts={"x": [-1]})
    mirrored = np.sum(model.toys(200, seed=1).data.data[:, 1] < 0)
    assert f"another minimum: {mirrored} in x" in repr(gna.fit_toys(model, 200, seed=1))


@pytest.mark.parametrize("statistic", [gna.poisson, gna.chi2])
def test_toys_without_any_event_converge_on_the_bound(statistic):
    rate, data = gna.Parameter("rate", 1e-9, bounds=(0, None)), gna.variable(np.zeros(3), "bin")
    events = rate * gna.constant([1.0, 0.0, 2.0], "bin")
    fits = gna.fit_toys(gna.Model(events, data, statistic(events, data), [rate]), 20, seed=1)
    assert fits.converged.all() and not fits.values["rate"].any() and not fits.statistic.any()


def test_toys_that_are_thrown_on_a_device_keep_their_pulls(device):
    with gna.cpu:
        level = gna.Parameter("level", 1.0, sigma=0.5)
        mean, seen = level * gna.constant([1.0], "bin"), gna.variable([1.0], "bin")
        model = gna.Model(mean, seen, gna.chi2(mean, seen, 0.25) + gna.pulls(level), [level])
        toys = model.toys(5, seed=1, device=device)
    result = gna.fit(toys.statistic, [level])
    assert result.errors["level"] == approx(np.full(5, 0.5 / np.sqrt(2)))
