"""Generated and tabulated straw detectors."""

import pickle

import numpy as np
import pytest

import gna
from gna.models import stt


def links(geometry):
    own = np.repeat(geometry.ids, np.diff(geometry.neighbour_offsets))
    return set(zip(own.tolist(), geometry.ids[geometry.neighbours].tolist(), strict=True))


@pytest.fixture(scope="module")
def real(straw_data):
    return stt.read_geometry(straw_data / "TubeCoordinates.csv", straw_data / "TubeNeighbors.csv")


def test_panda_has_its_published_size():
    panda = stt.panda()
    assert (len(panda), panda.layer.max() + 1, panda.sector.max() + 1) == (4542, 26, 6)
    assert panda.ids[panda.skewed].tolist() == list(range(1001, 2745))
    assert (panda.half == panda.sector // 3).all()


def test_generated_tubes_have_the_ids_of_the_real_table(real):
    panda = stt.panda()
    for name in ("ids", "layer", "sector", "skewed", "half"):
        np.testing.assert_array_equal(getattr(panda, name), getattr(real, name))
    np.testing.assert_allclose(panda.direction, real.direction, atol=1e-4)
    full, shift = real.half_length > 74.999, panda.centre - real.centre
    assert full.sum() == 2798 + 1024
    assert abs(shift[full]).max() < 2e-4
    assert np.linalg.norm(np.cross(shift, real.direction), axis=1).max() < 0.07


def test_computed_neighbours_are_the_listed_ones_and_a_few_more(real, straw_data):
    computed = links(stt.read_geometry(straw_data / "TubeCoordinates.csv"))
    assert len(links(real)) == 2 * 22_500
    assert links(real) <= computed
    assert len(computed - links(real)) == 2 * 238


def test_a_table_of_angles_gives_the_same_wires_as_one_of_directions(real, straw_data):
    other = stt.read_geometry(straw_data / "stt.csv")
    np.testing.assert_allclose(other.direction, real.direction, atol=1e-4)
    np.testing.assert_allclose(other.half_length, real.half_length, atol=1e-3)
    assert other.radius == real.radius == 0.5


def test_axial_neighbours_of_a_polygon_are_the_tubes_that_touch():
    tubes = stt.polygon(5, 7, radius=0.3, inner=8)
    apart = np.linalg.norm(tubes.centre[:, None] - tubes.centre, axis=2)
    np.fill_diagonal(apart, np.inf)
    assert apart.min() >= 0.6
    assert links(tubes) == {(a + 1, b + 1) for a, b in np.argwhere(apart <= 0.72).tolist()}
    assert not tubes.half.any()


TUBES = "id,x,y,z,layer,half_length,dead\n30,21,0,0,9,50,0\n10,20,0,0,4,50,0\n20,20,1.01,0,4,50,1\n"


def test_a_tube_table_is_sorted_by_id_and_marks_dead_tubes(tmp_path):
    (path := tmp_path / "tubes.csv").write_text(TUBES)
    tubes = stt.read_geometry(path)
    assert (tubes.ids.tolist(), tubes.layer.tolist()) == ([10, 20, 30], [0, 0, 1])
    assert (tubes.dead.tolist(), tubes.radius) == ([False, True, False], 0.5)
    assert tubes.neighbours_of(10).tolist() == [20, 30]
    assert tubes.positions([30, 15, 99]).tolist() == [2, -1, -1]
    assert pickle.loads(pickle.dumps(tubes.with_dead([30]))).dead.tolist() == [False, True, True]


def test_a_neighbour_table_replaces_the_computed_links(tmp_path):
    (tmp_path / "tubes.csv").write_text(TUBES)
    (tmp_path / "links.csv").write_text("ID,neighbours\n20,30,\n10,\n")
    tubes = stt.read_geometry(tmp_path / "tubes.csv", tmp_path / "links.csv")
    assert links(tubes) == {(20, 30), (30, 20)}
    (tmp_path / "links.csv").write_text("20,30\n10,31\n")
    with pytest.raises(gna.DataError, match="line 2: tube 31 is not in the geometry"):
        stt.read_geometry(tmp_path / "tubes.csv", tmp_path / "links.csv")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("30,21", "10,21", "Tube 10: the id appears twice"),
        ("30,21", "30,nan", "line 2.*x nan is not finite"),
        ("9,50", "9,0", "Tube 30: the length must be positive"),
        ("50,1", "50,2", "line 4.*dead 2 must be 0 or 1"),
        ("half_length", "size", 'needs a column "half_length"'),
        ("layer", "lair", '"layer" is missing'),
    ],
)
def test_a_bad_tube_table_is_refused_with_the_cause(tmp_path, old, new, message):
    (path := tmp_path / "tubes.csv").write_text(TUBES.replace(old, new))
    with pytest.raises(gna.DataError, match=message):
        stt.read_geometry(path)
