"""ORCA's map as a term."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gna
from gna.models import orca


def bowl(degrees, splitting):
    offset = (abs(splitting) - 2.2e-3) / 3e-4
    return (
        490 + ((np.sin(np.radians(degrees)) ** 2 - 0.52) / 0.06) ** 2 + offset**2 + (splitting < 0)
    )


def write_maps(folder, rows=slice(None)):
    (folder / "chi2_maps").mkdir()
    for name, sign in ("NO", 1), ("IO", -1):
        grid = [
            x.ravel()
            for x in np.meshgrid(np.linspace(33, 57, 25), sign * np.linspace(1e-3, 4e-3, 31))
        ]
        table = np.column_stack([*grid, bowl(*grid)])[rows]
        path = folder / f"chi2_maps/orca6_chi2_landscape_{name}.csv"
        np.savetxt(path, table, delimiter=",", header="theta23,dm31,chi2", comments="")
    return folder


def test_a_map_is_interpolated_in_both_orderings(device, tmp_path):
    model = orca.build(write_maps(tmp_path))
    result = model.fit(start={"dm2_31": -3e-3})
    assert_allclose([result.values[x] for x in ("sin2_theta23", "dm2_31")], [0.52, 2.2e-3], 1e-3)
    assert_allclose([result.errors[x] for x in ("sin2_theta23", "dm2_31")], [0.06, 3e-4], 1e-3)
    assert_allclose(model.fit(fix={"dm2_31": -2.5e-3}).statistic - result.statistic, 2, 1e-3)


def test_a_cut_map_is_refused(tmp_path):
    with pytest.raises(gna.DataError, match="NO.csv: the points do not fill a grid"):
        orca.build(write_maps(tmp_path, slice(305)))


def test_the_fit_finds_the_point_that_the_collaboration_lists(neutrino_data, report):
    found = report("fit", "orca", "--data", neutrino_data)["values"]
    assert_allclose(found["sin2_theta23"], np.sin(np.radians(45.5182)) ** 2, 0, 0.003)
    assert_allclose(found["dm2_31"], 2.18024e-3, 0, 1e-5)
