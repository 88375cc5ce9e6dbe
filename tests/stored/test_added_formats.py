"""Files of the formats that came after the first release, which every later release must open."""

from pathlib import Path

from numpy.testing import assert_allclose
from pytest import approx

import gna

STORED = Path(__file__).with_name("added")


def test_a_fits_result():
    """A measurement of 3 +- 1, with an offset of 0 +- 0.75."""
    result = gna.load_result(STORED / "result.json")
    assert result.converged and result.values == approx({"mu": 3, "offset": 0}, abs=1e-9)
    assert result.errors == approx({"mu": 1.25, "offset": 0.75})
    assert_allclose(result.covariance, [[1.25**2, -(0.75**2)], [-(0.75**2), 0.75**2]])
