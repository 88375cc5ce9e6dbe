"""PROSPECT, against arXiv:2006.11210."""

import pytest
from numpy.testing import assert_allclose

from gna.models import prospect


def test_the_fit_finds_the_published_minimum(device, neutrino_data, report, tmp_path):
    plot = tmp_path / "fit.svg"
    found = report("fit", "prospect", "--data", neutrino_data, "--device", device, "--plot", plot)
    # The collaboration simulates the core and the segments, whose sizes we only average over.
    assert_allclose([found["null_statistic"], found["statistic"]], [123.3, 119.3], 0, 0.8)
    assert_allclose([found["values"][x] for x in ("sin2_2theta14", "dm2_41")], [0.11, 1.78], 0.05)
    assert found["degrees_of_freedom"] == 142 and plot.is_file()


@pytest.mark.slow
def test_toys_without_mixing_have_the_degrees_of_freedom_of_the_shapes(neutrino_data):
    model = prospect.build(neutrino_data)
    assert_allclose(model.data.data.sum(), 50559, 0, 1)
    # 500 toys give the mean to 0.8. Fixing the sums is not quite fitting them, which adds about 1.
    assert_allclose(model.toys(500, seed=1).statistic.data.mean(), 144, 0, 3.5)
