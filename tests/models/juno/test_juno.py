"""JUNO, against the figures of a separate double-precision implementation of the same recipe.

Some need the three tables, which are not part of gna. They are looked for in $GNA_JUNO_DATA.
"""

import json
import os
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gna
from gna import cli
from gna.models import juno
from gna.models.dayabay import reactors
from gna.models.dayabay.dataset import Dataset
from gna.models.dayabay.folder import Folder
from gna.models.juno.spectrum import Spectrum
from gna.models.neutrinos import data

ROOT = Path(__file__).parents[3]
PRECISE = ("sin2_theta12", "dm2_21", "dm2_31", "sin2_theta13")
HEADER = "e_low,e_high,observed,li9he8,geo,world,bipo,other"


@pytest.fixture(scope="module")
def folder():
    found = Path(os.environ.get("GNA_JUNO_DATA", ROOT.parent / "shared/data/juno"))
    if not (found / "spectrum_59d.csv").is_file():
        pytest.skip("needs JUNO's tables: set GNA_JUNO_DATA to their folder")
    return found


@pytest.fixture(scope="module")
def ratios(folder):
    return {"nonlinearity": folder / "nonlinearity.csv", "flux_ratio": folder / "flux_ratio.csv"}


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    """A spectrum file that holds the model's own prediction, for other solar parameters."""
    path = tmp_path_factory.mktemp("juno") / "spectrum.csv"
    edges = np.r_[0.7, np.linspace(1.5, 7.5, 13), 12]
    table = np.column_stack([edges[:-1], edges[1:], *[np.diff(edges)] * 6])
    table[:, 2] = [450, 180, 180, 190, 230, 240, 260, 230, 170, 130, 80, 50, 30, 50]
    np.savetxt(path, table, delimiter=",", header=HEADER, comments="")
    model = juno.build_measured(path)
    model.parameters.assign({"sin2_theta12": 0.32, "dm2_21": 7.4e-5})
    table[:, 2] = model.prediction.data
    np.savetxt(path, table, delimiter=",", header=HEADER, comments="")
    return path


def run(tmp_path, *words, **files):
    options = [f"--{name.replace('_', '-')}={path}" for name, path in files.items()]
    assert cli.main([*words, *options, "--json", str(tmp_path / "report.json")]) == 0
    return json.loads((tmp_path / "report.json").read_text())


def test_the_design_spectrum(device, ratios):
    model = juno.build(**ratios, systematics=False)
    days, edges = 6 * 365.25 * 11 / 12, model.signal.axis("energy").edges
    assert model.signal.shape == (340,)
    assert_allclose(model.signal.data.sum(), 95032, 5e-4)
    assert_allclose(model.unoscillated.data.sum() / days, 144.09, 5e-4)
    bins = np.searchsorted(edges, [1.2, 2, 3, 4, 6])
    assert_allclose(model.signal.data[bins], [307.62, 238.32, 364.06, 442.55, 228.42], 5e-4)
    assert_allclose(model.background.data.sum(), 4.11 * 6 * 365.25)


def test_the_design_sensitivity(device, ratios, tmp_path):
    found = run(tmp_path, "sensitivity", "juno", "--no-plot", "--device", device, **ratios)
    assert_allclose(found["signal_per_day"], 47.306, 5e-4)
    precision = [100 * found["precision"][name] for name in PRECISE]
    assert_allclose(precision, [0.509, 0.269, 0.194, 12.05], 0.02)
    assert_allclose(found["ordering_delta_chi2"], 7.48, 0, 0.05)
    assert_allclose(found["other_ordering"]["dm2_31"], -2.5025e-3, 0, 5e-7)
    assert (found["notes"], found["device"]) == ([], device)


@pytest.mark.slow
def test_the_design_sensitivity_without_systematics(ratios):
    found = juno.sensitivity(juno.build(**ratios, systematics=False))
    precision = [100 * found.precision[name] for name in PRECISE]
    assert_allclose(precision, [0.359, 0.178, 0.175, 9.33], 0.02)
    assert_allclose(found.ordering_delta_chi2, 7.85, 0, 0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("systematics", "expected"), [(True, 9.98), (False, 10.56)])
def test_the_sensitivity_of_2024(ratios, systematics, expected):
    found = juno.sensitivity(juno.build("design-2024", **ratios, systematics=systematics))
    assert_allclose(found.ordering_delta_chi2, expected, 0, 0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setup", "events", "delta_chi2"),
    [
        ("yellow-book-ideal", 106669, 16.95),
        ("yellow-book-baselines", 106821, 13.88),
        ("yellow-book-remote", 115824, 12.16),
        ("yellow-book", 115824, 11.49),
    ],
)
def test_the_yellow_book(setup, events, delta_chi2):
    model = juno.build(setup)
    assert_allclose(model.prediction.data.sum(), events, 5e-4)
    assert_allclose(juno.sensitivity(model).ordering_delta_chi2, delta_chi2, 0, 0.05)


def test_the_first_measurement(device, folder, ratios, tmp_path):
    spectrum = folder / "spectrum_59d.csv"
    found = run(tmp_path, "fit", "juno", "--device", device, spectrum=spectrum, **ratios)
    assert_allclose(found["values"]["sin2_theta12"], 0.3056, 0, 0.0003)
    assert_allclose(found["values"]["dm2_21"], 7.564e-5, 0, 0.004e-5)
    assert_allclose([found["errors"][name] for name in PRECISE[:2]], [0.0079, 0.113e-5], 0.03)
    assert_allclose(found["statistic"], 57.85, 0, 0.1)
    assert found["degrees_of_freedom"] == 64
    assert_allclose(found["p_value"], 0.692, 0, 0.005)


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--release=207d", "--days=207.2"])
def test_the_second_measurement_with_the_flux_of_the_first(neutrino_data, ratios, tmp_path, option):
    spectrum = neutrino_data / "juno_207d/spectrum_207d.csv"
    fix = "--alone", "--fix=dm2_31=2.509e-3", "--fix=sin2_theta13=0.0218"
    found = run(
        tmp_path, "fit", "juno", option, *fix, spectrum=spectrum, flux_ratio=ratios["flux_ratio"]
    )
    assert_allclose(found["values"]["sin2_theta12"], 0.2982, 0, 0.0003)
    assert_allclose(found["values"]["dm2_21"], 7.495e-5, 0, 0.004e-5)
    assert_allclose(found["statistic"], 193.0, 0, 0.2)


def test_without_a_spectrum_the_fit_is_that_of_207_days(device, tmp_path):
    found = run(tmp_path, "fit", "juno", "--device", device)
    published = [(0.3036, 0.0064), (7.388e-5, 0.078e-5), (2.509e-3, 0.026e-3)]
    for name, (value, error) in zip(PRECISE, published, strict=False):
        assert abs(found["values"][name] - value) < error
    assert (found["settings"]["release"], found["degrees_of_freedom"]) == ("207d", 156 - 3)


@pytest.mark.slow
def test_alone_juno_has_its_published_minima_in_the_splitting():
    model = juno.build_measured(alone=True)
    published = {1.958: 0, 2.1885: 3.29, 2.5063: 5.29, -1.9194: 1.57, -2.1511: 2.44, -2.4809: 5.61}
    places = 1e-3 * np.array(list(published))
    found = gna.fit(model.statistic, model.free, start={"dm2_31": gna.constant(places, "minimum")})
    assert_allclose(found.values["dm2_31"], places, 0, 0.015e-3)
    assert_allclose(model.fit().values["dm2_31"], places[0], 0, 0.015e-3)
    # The heights follow the fine structure of the flux, which JUNO takes from its near detector.
    assert_allclose(found.statistic - found.statistic[0], list(published.values()), 0, 1.5)


def test_the_graded_energies_give_the_spectrum_of_equal_steps():
    model = juno.build_measured()
    graded, equal = (
        Spectrum(model.setup, model.parameters, None, None, x).signal.data for x in (True, False)
    )
    # Equal steps are the worse rule at the threshold, where the cross section rises as a root.
    assert_allclose(graded[4:], equal[4:], 3e-4)


@pytest.mark.slow
def test_the_built_in_flux_is_what_daya_bays_reactors_emit_in_its_best_fit(nominal, headline):
    energy, ratio = np.loadtxt(
        data.table("juno_207d/flux_ratio.csv", None), delimiter=",", skiprows=4
    ).T
    points, files, p = gna.constant(energy, "point"), Dataset(Folder(None)), nominal.parameters
    with p.temporarily(headline.values):
        emitted = reactors.emission(points, files, p)
        emitted = emitted.sum([name for name in emitted.axes if name != "point"]).data
    usual = gna.contract(gna.huber_mueller(points), p["nominal_fractions"], over="isotope").data
    # The cores' down time raises the share of the spent fuel a little.
    assert_allclose(emitted / emitted[30], usual * ratio / (usual * ratio)[30], 3e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"days": 20}, "20 days.*looks like 59.* days. Give its own --days"),
        ({"background": {"li9he8": 0.1}}, "events a day of.*Give its own --background"),
    ],
)
def test_a_spectrum_that_contradicts_its_settings_is_refused(made_up, settings, message):
    with pytest.raises(gna.DataError, match=f"contradicts the settings.*{message}"):
        juno.build_measured(made_up, **settings)


@pytest.mark.slow
def test_a_published_spectrum_keeps_its_exposure(made_up, tmp_path):
    table = np.loadtxt(made_up, delimiter=",", skiprows=1)
    table[:, 2] = np.diff(np.round(np.cumsum(table[:, 2]) * 2379 / table[:, 2].sum()), prepend=0)
    np.savetxt(path := tmp_path / "59d.csv", table, delimiter=",", header=HEADER, comments="")
    with pytest.raises(gna.DataError, match="contradicts.*--release 59d"):
        juno.build_measured(path, efficiency=0.55)
    assert juno.build_measured(path, efficiency=0.65).setup.efficiency == 0.65


@pytest.mark.slow
def test_the_settings_reach_the_prediction(made_up, tmp_path):
    usual = juno.build_measured(made_up)
    rates = {"geo": (0.6, None), "bipo": 0, "li9he8": 2.15}
    model = juno.build_measured(made_up, days=118.2, efficiency=0.3495, background=rates)
    assert_allclose(model.signal.data, usual.signal.data)
    assert_allclose(model.background.data.sum(), 118.2 * (0.6 + 2.15 + 0.88 + 0.24))
    options = "--resolution 0.01 0.03 0.01 --background geo=1,free --background world=0.9,0.2"
    found = run(tmp_path, "fit", "juno", *options.split(), spectrum=made_up)
    assert found["settings"]["resolution"] == [0.01, 0.03, 0.01]
    assert found["settings"]["background"]["world"] == [0.9, 0.2]
    assert found["degrees_of_freedom"] == 14 - 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--days nan", "positive days"),
        ("--efficiency 74", "a fraction from 0 to 1"),
        ("--resolution 1 3.3 0", "three fractions"),
        ("--background geos=1", 'Did you mean "geo"'),
        ("--background geo=-1", "not negative"),
        ("--background geo=1,free", "give that rate an uncertainty"),
        ("--setup yellow-book --background geo=1", "has no backgrounds"),
    ],
)
def test_an_impossible_setting_is_named(capsys, options, message):
    assert cli.main(["sensitivity", "juno", "--no-plot", *options.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_a_forecast_without_tables_has_the_published_corrections_and_draws(tmp_path):
    found = run(tmp_path, "sensitivity", "juno")
    assert_allclose(found["ordering_delta_chi2"], 7.48, 0, 0.01)
    assert_allclose(found["signal_per_day"], 47.306, 5e-4)
    assert found["plot"] == str(tmp_path / "report.png")
    assert (tmp_path / "report.png").stat().st_size > 10_000


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_a_fit_finds_the_point_that_made_its_data(made_up, tmp_path, precision):
    plot = {"plot": tmp_path / "fit.svg"} if precision == "float64" else {}
    found = run(tmp_path, "fit", "juno", "--precision", precision, spectrum=made_up, **plot)
    assert_allclose([found["values"][name] for name in PRECISE[:2]], [0.32, 7.4e-5], 1e-4)
    assert all(path.is_file() for path in plot.values())


@pytest.mark.slow
def test_the_joint_fit_keeps_what_each_experiment_measures(made_up, headline):
    example = runpy.run_path(str(ROOT / "examples/joint_fit.py"))
    far = juno.build_measured(made_up)
    sin2_13 = (1 - np.sqrt(1 - headline.values["sin2_2theta13"])) / 2
    truth = [0.307, 7.53e-5, headline.values["dm2_32"] + 7.53e-5, sin2_13]
    with far.parameters.temporarily(dict(zip(PRECISE, truth, strict=True))):
        far.data.value = far.prediction.data
    result = example["join"](far).fit()
    assert result.converged
    assert_allclose([result.values[name] for name in PRECISE], truth, 2e-3)
    assert_allclose(result.statistic, headline.statistic, 0, 0.1)


def test_a_sensitivity_is_refused_away_from_the_true_point():
    model = juno.build("yellow-book-ideal")
    model.parameters["dm2_31"].value = 2.5e-3
    with pytest.raises(gna.Error, match="true point"):
        juno.sensitivity(model)


def test_the_true_ordering_may_be_the_inverted_one():
    ideal = juno.SETUPS["yellow-book-ideal"]
    inverted = replace(ideal, oscillation={**ideal.oscillation, "dm2_31": -2.44e-3})
    found = juno.sensitivity(juno.build(inverted))
    assert found.other_ordering["dm2_31"] > 0
    # The two orderings mirror each other, but for the small shift of the splitting.
    assert_allclose(found.ordering_delta_chi2, 16.95, 0.05)


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("flux_ratio", "e_nu,ratio\n2,1\n", "at least two rows"),
        ("flux_ratio", "e_nu,ratio\n2000,1\n8000,1\n", '"e_nu" must be in MeV'),
        ("flux_ratio", "e_nu,ratio\n2,91\n8,95\n", '"ratio" must be between 0 and 10'),
        ("flux_ratio", "e_dep,ratio\n2,1\n8,1\n", "no header line with the columns e_nu"),
        ("nonlinearity", "e_dep,ratio\n8,1\n2,1\n", '"e_dep" must increase'),
        ("nonlinearity", "e_dep,ratio,err_low,err_high\n1,1,.1,.1\n9,1,.1,.1\n", "signed"),
        ("spectrum", f"{HEADER}\n.7,2,1,1,1,1,1,1\n3,12,1,1,1,1,1,1\n", "the next row's"),
        ("spectrum", f"{HEADER}\n.7,2,-1,1,1,1,1,1\n2,12,1,1,1,1,1,1\n", "not be negative"),
        ("spectrum", f"{HEADER}\n.7,2,1,1,0,1,1,1\n2,12,1,1,0,1,1,1\n", '"geo" has no events'),
    ],
)
def test_a_bad_table_is_named(made_up, tmp_path, option, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(gna.DataError, match=f"bad.csv: .*{message}"):
        juno.build_measured(**{"spectrum": made_up, option: tmp_path / "bad.csv"})


def test_an_unknown_set_up_gets_a_suggestion():
    with pytest.raises(gna.Error, match="yellow-book"):
        juno.build("yellowbook")


def test_toys_scatter_by_the_shape_error_unless_systematics_are_left_out():
    setup = replace(juno.SETUPS["yellow-book"], edges=[3.0, 3.5, 4.0], shape_error=0.1)
    toys = juno.build(setup).toys(400, seed=1, data="mean").data.data
    # The normalisation drops out of a ratio. 400 toys give a width to 3.5%.
    assert_allclose(np.log(toys[:, 0] / toys[:, 1]).std(), 0.1 * np.sqrt(2), 0.12)
    toys = juno.build(setup, systematics=False).toys(2, seed=1, data="mean").data.data
    assert np.array_equal(toys[0], toys[1])
