"""Sensitivity curves, against plain fits and against GLoBES's curve for DUNE."""

import json

import numpy as np
import pytest
from neutrino_references import data_folder
from numpy.testing import assert_allclose

import gna
from gna import cli

PRIORS = {"sin2_theta12": 0.012, "sin2_theta13": 0.0006, "dm2_21": 2e-6}
MUONS = """rule(#muons)<
  @signal = 1@#survival  @signalerror = 0.05 : 0.01  @sys_on_function = "chiSpectrumTilt"
>"""


def by_plain_fits(path, curve, value):
    name = "sin2_theta23" if curve == "octant" else "delta_cp"
    truth = gna.OscillationParameters(**{name: value})
    sides = {"ordering": {"ordering": "inverted"}, "cp": {}}
    sides["octant"] = {"octant": "upper" if value < 0.5 else "lower"}
    model = gna.load_globes(path, tested := gna.OscillationParameters(**sides[curve]))
    for rule, data in gna.load_globes(path, truth).data.items():
        model.data[rule].value = data.data
    priors = sum(gna.prior(tested[key], truth[key].value, x) for key, x in PRIORS.items())
    model = gna.Model(model.prediction, model.data, model.statistic + priors, model.parameters)
    held = [{"delta_cp": x} for x in (0, np.pi)] if curve == "cp" else [{}]
    return min(model.fit(fix=fix).statistic for fix in held)


@pytest.mark.parametrize("curve", ["cp", "ordering", "octant"])
def test_a_curve_has_the_minima_of_plain_fits(device, aedl, curve):
    path = aedl(MUONS)
    found = gna.sensitivity(gna.load_globes(path), curve, points=41, priors=PRIORS)
    assert found.failed == 0
    for k in (7, 31):
        plain = by_plain_fits(path, curve, found.true_values[k])
        assert found.delta_chi2[k] == pytest.approx(plain, abs=1e-4)


def test_dunes_curve_for_cp_violation_is_that_of_globes(device, tmp_path, capsys):
    folder = data_folder("globes") / "DUNE"
    angles = {"theta12": 0.59016, "theta13": 0.15065, "theta23": 0.86734}
    truth = {f"sin2_{name}": np.sin(x) ** 2 for name, x in angles.items()}
    truth |= {"dm2_21": 7.49e-5, "dm2_31": 2.513e-3}
    percent = dict(
        zip([*angles, "dm2_21", "dm2_31", "density"], [2.3, 1.5, 4.1, 2.8, 1.3, 2], strict=True)
    )
    words = [f"--set={name}={x}" for name, x in truth.items()]
    words += [f"--prior={name}={x}%" for name, x in percent.items()]
    words += ["--curve=cp", "--known-ordering", "--device", device, "--json", "-"]
    assert cli.main(["sensitivity", str(folder / "DUNE_GLoBES.glb"), *words]) == 0
    ours = json.loads(capsys.readouterr().out)["curves"]["cp"]
    theirs = np.loadtxt(folder / "dune_dcp_ori_336.dat")
    assert_allclose(np.degrees(ours["true_values"]), theirs[:, 0], 0, 1e-9)
    assert_allclose(ours["significance"], theirs[:, 1], 0, 1e-4)


def test_the_command_draws_three_curves_of_two_experiments(aedl, tmp_path, capsys):
    first, second = aedl(MUONS), aedl("$target_mass = mass", name="other.glb")
    words = ["--with", str(second), "--define", "mass=5", "--points", "5", "--device", "cpu"]
    assert cli.main(["sensitivity", str(first), *words, "--plot", str(tmp_path / "a.png")]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("small + other")
    assert printed.count("against") == 3
    assert (tmp_path / "a.png").stat().st_size > 10_000


def test_an_experiment_is_a_model_for_any_command(aedl, capsys):
    words = ["--set", "delta_cp=1", "--fix", "dm2_21=7.49e-5", "--json", "-"]
    cli.main(["fit", str(aedl(MUONS)), *words])
    assert json.loads(capsys.readouterr().out)["statistic"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"curve": "mass"}, 'no curve "mass"'),
        ({"points": 1}, "from 2 to"),
        ({"priors": {"theta14": 0.1}}, '"theta14" can have no prior'),
        ({"priors": {"theta13": 0}}, "must be a positive number"),
    ],
)
def test_a_wrong_option_is_named(aedl, options, message):
    with pytest.raises(gna.WiringError, match=message):
        gna.sensitivity(gna.load_globes(aedl()), **options)
