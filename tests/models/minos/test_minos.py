"""MINOS, against the chi-square map in the collaboration's file."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gna
from gna.models import minos


def test_three_neutrinos_fit_as_well_as_the_maps_lowest_point(
    device, neutrino_data, report, tmp_path
):
    plot = tmp_path / "fit.svg"
    found = report("fit", "minos", "--data", neutrino_data, "--device", device, "--plot", plot)
    lowest = gna.load(neutrino_data / "minos/dataRelease.root", "dm241vsth24").data.min()
    assert_allclose(found["statistic"], lowest, 0, 0.03)
    assert_allclose(found["values"]["sin2_theta23"], 0.640, 0, 0.002)
    assert_allclose([found[x]["dm2_31"] for x in ("values", "errors")], [2.5e-3, 0.094e-3], 0, 1e-6)
    assert found["degrees_of_freedom"] == 91 + 54 - 2 and plot.is_file()


@pytest.mark.slow
def test_four_neutrinos_follow_the_collaborations_map(device, neutrino_data):
    surface = gna.load(neutrino_data / "minos/dataRelease.root", "dm241vsth24")
    edges = (np.array(surface.axis(name).edges) for name in surface.axes)
    angles, splittings = (np.sqrt(x[:-1] * x[1:]) for x in edges)
    rows, columns = np.array([(0, 52), (21, 52), (27, 52), (27, 30), (21, 70), (27, 90)]).T
    points = {"sin2_theta24": np.sin(angles[rows]) ** 2, "dm2_41": splittings[columns]}
    model = minos.build(neutrino_data, sterile=True)
    model.starts = [{"sin2_theta23": 0.36}]
    result = model.fit(fix={name: gna.constant(x, "point") for name, x in points.items()})
    # The collaboration holds the solar parameters at other values, and fits one ordering.
    assert_allclose(result.statistic, surface.data[rows, columns], 0, 0.25)


def test_a_file_of_another_kind_is_named(tmp_path):
    (tmp_path / "minos").mkdir()
    (tmp_path / "minos/dataRelease.root").write_text("<html>Not found</html>")
    with pytest.raises(gna.DataError, match="dataRelease.root"):
        minos.build(tmp_path)
