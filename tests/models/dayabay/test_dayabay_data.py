"""Copies of the data that a user has edited or that have come to harm."""

import bz2

import numpy as np
import pytest
from pytest import approx

import gna
from gna.models import dayabay

pytestmark = pytest.mark.slow

SPECTRA = "dayabay_dataset/dayabay_ibd_spectra_8AD"
DAYS = "dayabay_dataset/dayabay_daily_detector_data"


def replace(folder, name, old, new):
    path = folder / "parameters" / name
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def change(folder, name, key, edit):
    """`edit` returns the array to store under `key`, or None to drop it."""
    with np.load(folder / f"{name}.npz") as archive:
        arrays = dict(archive)
    edited = edit(arrays.pop(key))
    np.savez(folder / f"{name}.npz", **arrays, **({} if edited is None else {key: edited}))


def cell(column, row, value):
    def edit(table):
        table[column][row] = value
        return table

    return edit


def complaint(folder):
    with pytest.raises(gna.DataError) as caught:
        dayabay.build(folder)
    return str(caught.value)


def test_an_edited_value_reaches_the_prediction(copy_of_data, nominal):
    folder = copy_of_data()
    replace(folder, "detector_n_protons_nominal.yaml", "1.4338e+30", "28676e26")
    np.testing.assert_allclose(dayabay.build(folder).signal.data, 2 * nominal.signal.data)


@pytest.mark.parametrize(
    ("fields", "entry"),
    [
        ('"value", "sigma_percent"', "2, 4"),
        ('"value", "sigma_relative"', "2, 4e-2"),
        ('"value", "sigma"', "2, 0.08"),
        ('"sigma_absolute", "value"', "0.08, 2"),
    ],
)
def test_an_uncertainty_is_read_as_its_format_says(copy_of_data, fields, entry):
    folder = copy_of_data()
    replace(folder, "reactor_snf.yaml", '"value", "sigma_percent"', fields)
    replace(folder, "reactor_snf.yaml", "1, 30", entry)
    parameter = dayabay.build(folder).parameters["spent_fuel"]
    assert parameter.value == approx([2] * 6)
    assert parameter.sigma == approx([0.08] * 6)


@pytest.mark.parametrize(("old", "new"), [('"variable"', '"fixed"'), ("[1, 30]", "[1, 0]")])
def test_a_parameter_without_freedom_leaves_its_group(copy_of_data, old, new):
    folder = copy_of_data()
    replace(folder, "reactor_snf.yaml", old, new)
    model = dayabay.build(folder, pulls=["spent_fuel"])
    assert model.groups["spent_fuel"] == []
    assert sum(p.size for p in model.free) == 21


def test_a_constant_that_is_given_an_uncertainty_is_fitted_with_a_pull(copy_of_data):
    folder = copy_of_data()
    replace(folder, "detector_normalization.yaml", '"value"', "[value, sigma_percent]")
    replace(folder, "detector_normalization.yaml", ": 1.0", ": [1.0, 2]")
    model = dayabay.build(folder, pulls="all", asimov=True)
    assert "normalization" in [p.name for p in model.free]
    model.parameters["normalization"].value = 1.04
    model.data.value = model.prediction.data
    assert float(model.statistic.data) == approx(4)


def test_correlations_follow_their_names(copy_of_data, nominal):
    folder = copy_of_data()
    file = "reactor_fission_fractions_scale.yaml"
    text = (folder / "parameters" / file).read_text(encoding="utf-8")
    backwards = """names: [Pu241, Pu239, U238, U235]
    matrix_type: correlation
    matrix: [[1, .49, .26, -.18], [.49, 1, .18, -.53], [.26, .18, 1, -.22], [-.18, -.53, -.22, 1]]
"""
    replace(folder, file, text[text.index("names:") : text.index("labels:")], backwards)
    model = dayabay.build(folder)
    matrix = gna.covariance(model.prediction, model.groups["fractions"]).data.reshape(546, 546)
    assert np.sqrt(matrix.trace()) == approx(1384.913, abs=1e-3)


def test_the_ordering_comes_from_the_data_unless_it_is_given(copy_of_data):
    folder = copy_of_data()
    replace(folder, "survival_probability_constants.yaml", "nmo: 1", "nmo: -1")
    assert dayabay.build(folder).parameters["dm2_32"].value == -2.453e-3
    assert dayabay.build(folder, ordering="normal").parameters["dm2_32"].value > 0


def test_final_edges_and_knots_can_be_changed(copy_of_data, nominal):
    folder = copy_of_data()
    (folder / "parameters/final_erec_bin_edges.tsv").write_text("E_rec_MeV\n0.7\n1.55\n12\n")
    knots = folder / "parameters/reactor_antineutrino_spectrum_edges.tsv"
    knots.write_text("E_neutrino_MeV\n1.8\n4\n9\n")
    model = dayabay.build(folder)
    assert model.parameters["spectrum_shape"].size == 3
    merged = np.add.reduceat(nominal.prediction.data, [0, 2], axis=1)
    np.testing.assert_allclose(model.prediction.data, merged, rtol=1e-12)


def test_a_table_unpacked_and_saved_by_a_spreadsheet_reads_the_same(copy_of_data, nominal):
    folder = copy_of_data("tsv")
    packed = folder / f"{SPECTRA}.tsv/ibd_spectrum_AD31.tsv.bz2"
    text = bz2.decompress(packed.read_bytes()).decode()
    text = "\ufeff" + text.replace("\t", ";").replace(".", ",").replace("\n", "\r\n")
    packed.with_suffix("").write_bytes(text.encode())
    assert "keep one of them" in complaint(folder)
    packed.unlink()
    assert np.array_equal(dayabay.build(folder).data.data, nominal.data.data)


def test_python_files_in_the_folder_are_not_run(copy_of_data, nominal):
    folder = copy_of_data()
    for program in folder.glob("parameters/*.py"):
        program.write_text("raise SystemExit('this was run')")
    np.testing.assert_allclose(dayabay.build(folder).prediction.data, nominal.prediction.data)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("npz", "neutrino_rate.npz"),
        ("hdf5", "snf_correction.hdf5"),
        ("root", "detector_iav_matrix.root"),
        ("tsv", "neutrino_rate.tsv/neutrino_rate_R3.tsv.bz2"),
        ("npz", "parameters/baselines.yaml"),
    ],
)
def test_a_truncated_or_missing_file_is_named(copy_of_data, kind, name):
    if kind == "root":
        pytest.importorskip("uproot")
    folder = copy_of_data(kind)
    path = folder / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert str(path) in complaint(folder)
    path.unlink()
    assert path.name in (message := complaint(folder))
    assert "no such file" in message


def test_a_folder_of_something_else_is_refused(tmp_path):
    assert "no such folder" in complaint(tmp_path / "absent")
    assert "npz, hdf5, root or tsv" in complaint(tmp_path)


@pytest.mark.parametrize(
    ("name", "key", "edit", "cause"),
    [
        (SPECTRA, "ibd_spectrum_AD31", lambda _: None, 'no object "ibd_spectrum_AD31"'),
        (SPECTRA, "ibd_spectrum_AD31", lambda t: t[["E_min_MeV", "N"]], 'no column "E_max_MeV"'),
        (SPECTRA, "ibd_spectrum_AD31", cell("N", 40, np.nan), "finite, but data row 41"),
        (SPECTRA, "ibd_spectrum_AD31", cell("N", 40, -3), "negative, but data row 41 has -3"),
        (SPECTRA, "ibd_spectrum_AD31", cell("N", slice(None), 0), "empty"),
        (SPECTRA, "ibd_spectrum_AD31", cell("E_max_MeV", 3, 9), "where the next bin starts"),
        (SPECTRA, "ibd_spectrum_AD31", lambda t: t[:-1], "bins differ"),
        (DAYS, "AD11", lambda t: t[:2000], "days differ"),
        (DAYS, "AD21", cell("eff_livetime", 0, -1), "not be negative"),
        (DAYS, "AD21", cell("n_det", 0, 5), "0, 6, 7 or 8"),
        ("neutrino_rate", "R2", lambda t: t[:100], "no row covers day 700"),
        ("neutrino_rate", "R2", cell("n_days", 5, 9), "before the next row"),
        ("snf_correction", "R2", cell("E_MeV", 5, 1), "must increase"),
        ("snf_correction", "R2", lambda t: t[1:], "energies differ"),
        ("reactor_antineutrino_spectra_hm", "U238", cell("N_density", 9, 0), "be positive"),
        ("detector_iav_matrix", "iav_matrix", lambda m: m[1:, 1:], "240 energy bins"),
        ("detector_iav_matrix", "iav_matrix", lambda m: -m, "is negative"),
    ],
)
def test_a_damaged_table_gets_its_name_and_the_cause(copy_of_data, name, key, edit, cause):
    folder = copy_of_data()
    change(folder, name, key, edit)
    message = complaint(folder)
    assert message.startswith(f"{folder / name}.npz")
    assert cause in message


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("baselines.yaml", "AD33", "AD35", 'no entry "parameters.baseline.AD33"'),
        ("baselines.yaml", "362.38", "0", "must be positive"),
        ("baselines.yaml", "362.38", ".nan", "finite numbers"),
        ("baselines.yaml", "362.38", "362,38", "'362,38'"),
        ("baselines.yaml", "362.38", "yes", "finite numbers"),
        ("baselines.yaml", "R2: 371.76", "R1: 371.76", 'repeats the key "R1"'),
        ("reactor_snf.yaml", "[1, 30]", "[1, 30", "bad YAML on line"),
        ("reactor_snf.yaml", "[1, 30]", "1", "[value, sigma_percent]"),
        ("reactor_snf.yaml", "[1, 30]", "[1, -30]", "is negative"),
        ("reactor_snf.yaml", "sigma_percent", "percent", '"format" must be'),
        ("reactor_snf.yaml", "variable", "free", "fixed or variable"),
        ("reactor_energy_per_fission.yaml", "0.52", "0", "U238"),
        ("detector_relative.yaml", "0.545", "1.5", "not positive definite"),
        ("detector_relative.yaml", "[ 0.545,", "[ 0.5,", "symmetric"),
        ("detector_eres.yaml", "labels:", "correlations:", 'correlations of "eres"'),
        ("survival_probability.yaml", "0.0856", "8.56", "from 0 to 1"),
        ("survival_probability_constants.yaml", "nmo: 1", "nmo: 0", '"nmo" must be'),
        ("background_rates_correlated.yaml", "0.277217", "-1", "amc.6AD.AD11"),
        ("final_erec_bin_edges.tsv", "1.55", "1.56", "edges of the fine bins"),
        ("final_erec_bin_edges.tsv", "1.55", "1.2", "must increase"),
    ],
)
def test_a_damaged_parameter_file_gets_its_name_and_the_cause(copy_of_data, name, old, new, cause):
    folder = copy_of_data()
    replace(folder, name, old, new)
    message = complaint(folder)
    assert message.startswith(str(folder / "parameters" / name))
    assert cause in message
