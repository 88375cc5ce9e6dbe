import numpy as np
import pytest

import gna


def bowl():
    x = np.linspace(-4, 4, 65)
    return gna.constant(x[:, None] ** 2 + 4 * x**2, ["x", "y"])


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"mode": "section"}, 108),
        ({"mode": "fixed"}, 582),
        ({"mode": "automatic"}, 1720),
        ({"mode": "variable"}, 999),
        ({"mode": "automatic", "mean": "section"}, 1052),
        ({"mode": "variable", "multiplier": 2}, 1858),
    ],
)
def test_each_mode_marks_the_known_number_of_cells(device, options, count):
    shared = {"half_width": 0.5, "deviation": 2, "influence": 0.4, "steps": 1 / 8}
    mask = gna.grid_filter(bowl(), 6.18, **shared, **options)
    assert mask.axes == ("x", "y")
    assert set(mask.data.ravel()) == {0, 1}
    assert mask.data.sum() == count


def test_squares_are_clipped_at_the_edges_of_each_entry_of_a_batch(device):
    z = np.random.default_rng(1).uniform(0, 3, (23, 4, 17))
    expected = np.zeros_like(z)
    for i, k, j in np.argwhere(abs(z - 1) <= 0.02):
        dx = z[i + (1 if i < 22 else -1), k, j] - z[i, k, j]
        dy = z[i, k, j + (1 if j < 16 else -1)] - z[i, k, j]
        r = int(np.ceil(np.hypot(dx / 0.5, dy / 2)))
        expected[max(i - r, 0) : i + r + 1, k, max(j - r, 0) : j + r + 1] = 1
    options = {"over": ["x", "y"], "half_width": 0.02, "mode": "variable", "steps": (0.5, 2)}
    mask = gna.grid_filter(gna.constant(z, ["x", "batch", "y"]), 1, **options)
    assert 0.1 < expected.mean() < 0.9
    assert np.array_equal(mask.data, expected)


def test_a_radius_beyond_a_large_grid_marks_all_of_it():
    z = gna.constant(np.arange(10**6).reshape(1000, 1000) % 2, ["x", "y"])
    assert gna.grid_filter(z, 1, mode="fixed", deviation=10**12).data.all()


def test_an_infinite_value_has_no_gradient(device):
    z = gna.constant([np.inf, 5, 3, 1, 3, 5, 7, 9], "x")
    mask = gna.grid_filter(z, 1, mode="automatic")
    assert mask.data.tolist() == [0, 1, 1, 1, 1, 1, 0, 0]


def test_an_empty_section_is_reported_with_its_entry(device):
    z = gna.variable([[1.0, 2.0], [3.0, 4.0]], [{"run": ["a", "b"]}, "x"])
    mask = gna.grid_filter(z, 2, over="x", mode="fixed")
    with pytest.raises(gna.EvaluationError, match=r"section is empty.*run=b"):
        _ = mask.data
    z.value = [[1, 2], [2, 3]]
    assert mask.data.all()
    z.value = [[np.nan, 2], [2, 3]]
    with pytest.raises(gna.EvaluationError, match="NaN"):
        _ = mask.data


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "wide"}, "wide"),
        ({"deviation": 1.5}, "deviation"),
        ({"half_width": -1}, "half_width"),
        ({"influence": np.nan}, "influence"),
        ({"steps": 0}, "positive step"),
        ({"steps": [1, 2, 3]}, "steps"),
        ({"over": ["x", "x"]}, "two different"),
        ({"over": "w"}, '"w"'),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(gna.WiringError, match=message):
        gna.grid_filter(bowl(), 6.18, **options)
