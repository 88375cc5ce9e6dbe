import json
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

import gna
from gna import cli
from gna.models import dayabay
from gna.models.dayabay import views

pytestmark = pytest.mark.slow


def fit(*options):
    return cli.main(["fit", "dayabay", *map(str, options)])


def test_result_is_printed_beside_the_published_one_and_saved(tmp_path, capsys, device):
    options = "--statistic", "cnp", "--covariance", "follows"
    assert fit(*options, "--json", tmp_path / "fit.json", "--device", device) == 0
    text = capsys.readouterr().out
    assert "0.08547 +/- " in text
    assert "0.0851 +/- 0.0024" in text
    assert "chi2 = 555.994 for 525 degrees of freedom" in text

    saved = json.loads((tmp_path / "fit.json").read_text())
    assert saved["version"] == gna.__version__
    assert saved["values"]["dm2_32"] == approx(2.47217e-3, rel=1e-4)
    assert saved["errors"]["sin2_2theta13"] == approx(0.00215, rel=0.025)
    assert len(saved["values"]["spectrum_shape"]) == len(saved["errors"]["spectrum_shape"]) == 19
    assert saved["statistic"] == approx(555.994, abs=1e-3)
    assert saved["converged"] is True
    assert saved["device"] == device


def test_options_reach_the_model(capsys):
    options = "--asimov --ordering inverted --statistic pearson --pulls power,solar --json -"
    assert fit(*options.split(), "--fix", "power[R1]=1", "--fix", "amc=0") == 0
    saved = json.loads(capsys.readouterr().out)
    assert saved["statistic"] == approx(0, abs=1e-5)
    assert saved["values"]["dm2_32"] < 0
    assert saved["errors"]["power"][0] == saved["errors"]["amc"] == 0
    assert 0 < saved["errors"]["power"][1] <= 0.005
    assert saved["degrees_of_freedom"] == 526


def test_a_plain_fit_imports_no_heavy_package():
    program = (
        "import sys; from gna import cli; cli.main(['fit', 'dayabay']);"
        "print({'scipy', 'matplotlib', 'h5py', 'uproot'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "for 525 degrees of freedom" in done.stdout
    assert done.stdout.endswith("set()\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--pulls powr", 'Did you mean "power"?'),
        ("--statistic Pearson", 'Did you mean "pearson"?'),
        ("--asimow", 'Did you mean "--asimov"?'),
        ("--statistic poisson --pulls power", "pull all"),
        ("--statistic poisson --covariance frozen", "no covariance to freeze"),
        ("--fix dm2_23=2e-3", 'Did you mean "dm2_32"?'),
        ("--fix dm2_32", "NAME=NUMBER"),
        ("--fix dm2_32=-2e-3", "inverted ordering"),
        ("--fix sin2_2theta13=2", "from 0 to 1"),
        ("--fix amc=nan", "must be finite"),
        ("--fix amc=1 --fix amc=2", "two different values"),
        ("--fix power[R7]=1", 'unknown reactor "R7"'),
        ("--fix fractions[R1]=1", "like fractions[R1,U235]"),
        ("--data absent", "absent: no such folder"),
        ("--plot fit.doc", ".pdf"),
        ("--plot absent/fit.pdf", "cannot write absent/fit.pdf"),
        ("--plot fit.svg --json fit.svg", "same file"),
    ],
)
def test_a_mistake_is_explained_briefly(options, message, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert fit(*options.split()) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert len(printed.err.splitlines()) <= 2
    assert printed.out == ""
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "title"),
    [
        ("", "Profile, normal ordering"),
        ("--pulls backgrounds --ordering inverted", "Hessian ellipses, inverted ordering"),
        ("--fix dm2_32=2.5e-3", "No contours"),
    ],
)
def test_plot_says_how_its_contours_were_found(options, title, tmp_path):
    assert fit("--plot", tmp_path / "fit.svg", *options.split()) == 0
    drawing = (tmp_path / "fit.svg").read_text(encoding="utf-8")
    for text in ("Near sites", "Far site", "Survival probability", "Published", title):
        assert text in drawing


def test_interpolated_profile_matches_a_fit_between_its_points(nominal, headline):
    surface = views.surface(nominal, headline)
    direct = nominal.fit(
        fix={"sin2_2theta13": surface.amplitudes[37], "dm2_32": surface.splittings[120]}
    )
    assert surface.rise[37, 120] == approx(direct.statistic - headline.statistic, abs=0.01)


def test_plotted_asimov_points_lie_on_the_survival_curve():
    model = dayabay.build(asimov=True)
    best = views.BestFit(model, model.fit())
    far = best.spectra(["EH3"])
    baseline = best.effective_baseline(far)
    assert 1525 < baseline < 1925
    # One baseline and one energy per bin stand for six reactors and a smeared spectrum. The first
    # bin is the exception: antineutrinos of all energies reach it through the vessel's wall.
    curve = best.survival(baseline / far.neutrino_energy)
    np.testing.assert_allclose(far.survival(far.data)[1:], curve[1:], atol=0.004)
