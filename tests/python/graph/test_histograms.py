"""Histograms of hist and uproot as values."""

import hist
import numpy as np
import pytest
import uproot

import gna

EDGES = [0.0, 1.0, 2.0, 4.0]


@pytest.fixture(params=["hist", "uproot"])
def spectrum(request, tmp_path):
    filled = hist.Hist.new.Var(EDGES, name="x", label="Mass").Weight()
    filled.fill([-1, 0.5, 1.5, 1.5, 3, 9], weight=[9, 1, 2, 2, 5, 9])
    if request.param == "hist":
        return filled
    with uproot.recreate(tmp_path / "h.root") as file:
        file["h"] = filled
    with uproot.open(tmp_path / "h.root") as file:
        return file["h"]


def test_a_histogram_brings_its_bins_and_leaves_its_overflow(spectrum):
    for made, name in ((gna.constant(spectrum), "x"), (gna.variable(spectrum, "m"), "m")):
        assert made.data.tolist() == [1, 4, 5]
        assert (made.axis(name).edges.tolist(), made.axis(name).label) == (EDGES, "Mass")


def test_a_histogram_is_an_operand_and_a_value(spectrum):
    prediction = gna.variable([1.0, 4.0, 7.0], gna.Axis("m", edges=EDGES))
    assert gna.chi2(prediction, spectrum, variance=1.0).value == 4
    assert (gna.Parameter("norm", 2.0) * spectrum).data.tolist() == [2, 8, 10]
    prediction.value = spectrum
    assert prediction.data.tolist() == [1, 4, 5]


def test_other_bins_are_refused(spectrum):
    other = gna.Axis("m", edges=[0, 1, 3, 4])
    with pytest.raises(gna.WiringError, match="other entries"):
        gna.constant(1.0, other) + spectrum
    with pytest.raises(gna.WiringError, match="other entries"):
        gna.constant(spectrum, other)


def test_named_axes_and_categories_are_matched_by_name():
    filled = hist.Hist.new.StrCat(["far", "near"], name="hall").Reg(2, 0, 2, name="E").Double()
    filled.fill(hall=["far", "near", "near"], E=[0.5, 0.5, 0.5])
    assert gna.constant(filled).sel(hall="near").data.tolist() == [2, 0]
    seen = gna.variable(np.zeros((2, 2)), ["E", {"hall": ["near", "far"]}])
    seen.value = filled
    assert seen.data.tolist() == [[2, 1], [0, 0]]
    with pytest.raises(gna.WiringError, match="hall, E"):
        gna.constant(filled, ["E", "hall"])
