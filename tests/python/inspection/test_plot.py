import numpy as np
import pytest
from matplotlib.figure import Figure

import gna

ENERGY = gna.Axis("energy", edges=[1, 2, 4])
VALUES = np.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])


@pytest.fixture
def ax():
    return Figure().subplots()


def test_bins_are_steps_and_labels_a_legend(ax):
    gna.constant(VALUES, [ENERGY, {"site": ["a", "_b", "c"]}], "events").plot(ax=ax)
    values, edges, _ = ax.patches[1].get_data()
    assert (values.tolist(), edges.tolist()) == ([2, 5], [1, 2, 4])
    assert [text.get_text().strip() for text in ax.get_legend().get_texts()] == ["a", "_b", "c"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("energy", "events")


def test_two_axes_make_a_map_with_the_first_upwards(ax):
    gna.constant(VALUES, [ENERGY, "ring"]).plot(ax=ax)
    assert ax.collections[0].get_array().reshape(VALUES.shape).tolist() == VALUES.tolist()
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_ylim()) == ("ring", "energy", (1, 4))


def test_points_are_drawn_against_x_with_their_errors(ax):
    x = gna.constant([1.0, 3.0], "i", "length")
    (x**2).plot(ax=ax, x=x, errors=x / 2)
    bars = [segment.tolist() for segment in ax.collections[0].get_segments()]
    assert (bars, ax.get_xlabel()) == ([[[1, 0.5], [1, 1.5]], [[3, 7.5], [3, 10.5]]], "length")


def test_a_name_is_not_taken_for_mathematics(tmp_path):
    gna.constant([1.0], {"$x^$": [r"$\nonsense$"]}, "$_$").plot(tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text().startswith("<?xml")


def test_too_many_axes_are_refused_with_advice(ax):
    with pytest.raises(gna.WiringError, match=r"\.sel\(\) or \.sum\(\)"):
        gna.constant(np.ones((2, 2, 2)), ["i", "j", "k"]).plot(ax=ax)
