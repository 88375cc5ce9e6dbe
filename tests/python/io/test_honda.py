"""Honda's flux tables, made up and real."""

import pickle

import numpy as np
import pytest
from neutrino_references import data_folder
from numpy.testing import assert_allclose

import gna

LEVELS = {"NuMu": 8.0, "NuMubar": 6.0, "NuE": 3.0, "NuEbar": 2.0}


def table(azimuths=1):
    """E^-3 exp(cos zenith / 2), per m^2 and GeV, with a wave around the azimuth."""
    lines = []
    for high in np.linspace(1, -0.5, 4):
        for k in range(azimuths):
            around = f"{360 * k // azimuths:3d} -- {360 * (k + 1) // azimuths}"
            lines += [
                f"average flux in [cosZ ={high - 0.5:5.2f} -- {high:5.2f}, phi_Az = {around}]"
            ]
            lines += [" Enu(GeV)   " + "   ".join(LEVELS) + "  (m^2 sec sr GeV)^-1"]
            mean = 4 * (np.exp(high / 2) - np.exp(high / 2 - 0.25))
            mean *= 1 + 0.1 * (k - (azimuths - 1) / 2)
            for energy in (0.1, 1.0, 10.0):
                row = energy, *(level * mean / energy**3 for level in LEVELS.values())
                lines += [" ".join(f"{x:.9E}" for x in row)]
    return "\n".join(lines) + "\n"


def loaded(folder, text, encoding="utf-8"):
    (path := folder / "flux.d").write_bytes(text.encode(encoding))
    return gna.load_honda(path)


@pytest.mark.parametrize("azimuths", [1, 3])
def test_a_power_law_is_recovered_in_our_units(device, tmp_path, azimuths):
    energy, cosine = np.array([100, 350, 9000.0]), np.array([-1, -0.3, 0.9])
    flux = loaded(tmp_path, table(azimuths))(
        gna.constant(energy, "energy"),
        gna.constant(cosine, "zenith"),
        lepton_number=gna.constant([1, -1], "sign"),
    )
    assert flux.axes == ("energy", "zenith", "sign", "initial")
    expected = np.multiply.outer(
        np.outer(100 / energy**3, np.exp(cosine / 2)), [[3, 8, 0], [2, 6, 0]]
    )
    assert_allclose(flux.data, expected, 1e-7)


def test_each_event_has_its_own_flavour_and_sign(device, tmp_path):
    flux = pickle.loads(pickle.dumps(loaded(tmp_path, table())))
    flavour, sign = (gna.constant(x, "event") for x in ([0, 1, 1, 2], [-1, 1, -1, 1]))
    assert_allclose(flux(1000.0, 0.0, flavour, sign).data, np.array([2, 8, 6, 0]) * 1e-7, 1e-7)


def test_a_file_reads_the_same_as_windows_saves_it(tmp_path):
    saved = "Kamioka\n" + table().replace("average", "\nAVERAGE").replace("\n", " \r\n")
    assert_allclose(loaded(tmp_path, saved, "utf-8-sig").table, loaded(tmp_path, table()).table)


@pytest.mark.parametrize("name", ["kam-ally-20-01-solmin.d", "spl-nu-20-01-000.d"])
def test_the_means_over_a_real_tables_bins_are_its_entries(device, name):
    path = data_folder("earth_and_flux") / name
    rows = [line.split() for line in path.read_text().splitlines() if line[1].isdigit()]
    entries = np.array(rows, float).reshape(20, 101, 5)[::-1]
    halves = gna.Quadrature(gna.Axis("zenith", edges=np.linspace(-1, 1, 41)), 3)
    flux = gna.load_honda(path)(
        gna.constant(1e3 * entries[0, :, 0], "energy"), halves.points, "mu", -1
    )
    means = halves.integrate(flux).data.reshape(101, 20, 2).sum(axis=2) / 0.1
    assert_allclose(means.T * 1e7, entries[..., 2], 1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no line starts a block"),
        ("".join(table().splitlines(True)[:-1]), "may be cut"),
        ("".join(table().splitlines(True)[:-5]), "do not cover the sky"),
        (table()[:-20], "line 20 should have five positive numbers"),
        (table().replace("NuEbar", "NuTau"), "line 2 should name"),
        (table() + table(), "line 21 starts a block that the file has had"),
    ],
    ids=lambda text: text[-12:].strip(),
)
def test_a_damaged_file_is_refused(tmp_path, text, message):
    with pytest.raises(gna.DataError, match=f"flux.d: .*{message}"):
        loaded(tmp_path, text)


def test_an_energy_beyond_the_table_is_refused(device, tmp_path):
    with pytest.raises(gna.Error, match="known from 100 to 10000 MeV"):
        _ = loaded(tmp_path, table())(2.5, 0.0).data
