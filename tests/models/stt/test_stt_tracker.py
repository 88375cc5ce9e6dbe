"""The finder's tracks, against the truth."""

import numpy as np
import pytest

import gna
from gna.models import stt


def event(tubes, radius=0.2):
    tubes = np.asarray(tubes, np.int32)
    return gna.Table({"tube": tubes, "radius": np.full(len(tubes), radius)}, [0, len(tubes)])


def shares(quality):
    return np.array([quality.found, quality.ghosts, quality.clones]) / quality.reference


def singles(count, **settings):
    """The tracks and the truth of the single particles that crossed both sets of axial layers."""
    hits, truth = stt.simulate_hits(count, particles=1, ideal=True, **settings)
    tracks = stt.Tracker(field=settings.get("field", 2.0), material=0)(hits).tracks
    alone = np.flatnonzero((np.diff(tracks.offsets) == 1) & (np.diff(hits.offsets) > 22))
    found = {name: column[tracks.offsets[alone]] for name, column in tracks.columns.items()}
    return found, {name: column[alone] for name, column in truth.particles.columns.items()}


def test_the_sample_is_found(device, straw_sample):
    geometry, hits, truth = straw_sample
    quality = stt.quality(stt.Tracker(geometry, 1.0)(hits), hits, truth)
    found, ghosts, clones = shares(quality)
    assert quality.reference == 201
    assert found >= 0.94 and ghosts <= 0.06 and clones <= 0.12


def test_the_sample_is_found_from_wire_positions_alone(straw_sample):
    """The floor is a trial of the published method with clone removal: 89.6% and 51 clones."""
    geometry, hits, truth = straw_sample
    found = stt.Tracker(geometry, 1.0)(gna.Table({"tube": hits["tube"]}, hits.offsets))
    quality = stt.quality(found, hits, truth)
    assert quality.found >= 180 and quality.clones <= 51 and quality.ghosts <= 11


@pytest.mark.parametrize(
    "detector",
    [
        stt.panda,
        lambda: stt.panda().with_dead(np.random.default_rng(1).choice(4542, 200) + 1),
        lambda: stt.polygon(16, 8, radius=0.3, inner=12, skewed=range(6, 10)),
        lambda: stt.polygon(40, 12, radius=0.75, inner=40, length=300, skewed=range(14, 22)),
        lambda: stt.polygon(12, 4),
    ],
    ids=["panda", "dead tubes", "small", "large", "axial"],
)
def test_generated_events_are_found_in_any_detector(device, detector):
    geometry = detector()
    hits, truth = stt.simulate_hits(300, geometry, particles=4, pt=(0.2, 1.5), seed=7)
    found, ghosts, clones = shares(stt.quality(stt.Tracker(geometry)(hits), hits, truth))
    assert found >= 0.94 and ghosts <= 0.06 and clones <= 0.12


def test_exact_radii_return_the_helix(device):
    found, true = singles(300, pt=1.0, resolution=0)
    assert len(found["pt"]) > 200
    assert found["chi2"].max() < 0.01
    np.testing.assert_allclose(abs(1 / found["curvature"]), 166.78, rtol=3e-3)
    np.testing.assert_allclose(found["pt"], 1, rtol=3e-3)
    assert np.array_equal(np.sign(found["curvature"]), -true["charge"])
    turn = np.angle(np.exp(1j * (found["azimuth"] - true["azimuth"])))
    assert abs(turn).max() < 1e-3
    for name, tolerance in (("x", 0.01), ("y", 0.01), ("z0", 0.1), ("tan_lambda", 0.003)):
        assert np.quantile(abs(found[name] - true[name])[found["z_ndf"] > 4], 0.9) < tolerance


def test_pulls_are_standard(device):
    found, true = singles(3000, pt=(0.3, 1.5))
    pull = (found["curvature"] - true["curvature"]) / found["curvature_error"]
    # The finder chooses the sides itself. Where it takes a mirror image, the pull is far out.
    right = abs(pull) < 5
    assert right.mean() > 0.98
    assert abs(pull[right].mean()) < 0.1 and abs(pull[right].std() - 1) < 0.1
    assert found["chi2"][right].sum() / found["ndf"][right].sum() == pytest.approx(1, abs=0.1)


def test_without_a_field_tracks_are_straight_and_have_no_pt():
    found, _ = singles(200, field=0.0)
    assert len(found["pt"]) > 100 and np.isnan(found["pt"]).all()
    assert np.quantile(abs(found["curvature"] / found["curvature_error"]), 0.95) < 3


def test_a_row_of_wires_has_no_curvature(device):
    row = stt.Geometry(range(12), [[10 + k, 3, 0] for k in range(12)], [0, 0, 1], 75, range(12))
    tracks = stt.Tracker(row)(event(row.ids, 0.0)).tracks
    assert tracks["curvature"].tolist() == [pytest.approx(0, abs=1e-12)] and tracks["pt"][0] > 1e9
    assert (tracks["x"][0], tracks["y"][0], tracks["azimuth"][0]) == pytest.approx(
        (0, 3, 0), abs=1e-6
    )
    assert tracks["z_valid"].tolist() == [0] and np.isnan(tracks["z0"]).all()


@pytest.mark.parametrize("name", ["evtmuon_z0", "evtmuonz30", "evtmuonz120"])
def test_field_free_muons_are_straight(straw_data, straw_sample, name):
    pytest.importorskip("uproot")
    hits, truth = stt.read_hits(straw_data / f"{name}_digi.root", straw_sample[0])
    found = stt.Tracker(straw_sample[0], 0.0)(hits)
    assert stt.quality(found, hits, truth).found >= 10
    long = found.tracks["ndf"] > 10
    assert long.any() and abs(found.tracks["curvature"][long]).max() < 2e-3


def test_the_field_is_a_parameter():
    field = gna.Parameter("B", 2.0)
    finder, hits = stt.Tracker(field=field), stt.simulate_hits(3).hits
    before = finder(hits).tracks
    field.value = 1.0
    after = finder(hits).tracks["pt"]
    np.testing.assert_array_equal(after, stt.Tracker(field=1.0)(hits).tracks["pt"])
    assert np.nanmedian(after) == pytest.approx(np.nanmedian(before["pt"]) / 2, rel=0.01)


def test_hits_are_in_order_and_belong_to_one_track():
    hits, truth = stt.simulate_hits(200, particles=2, ideal=True, pt=(0.3, 1.5))
    found = stt.Tracker()(hits)
    rows, track = found.hit_rows(hits), found.track_rows()
    assert len(set(rows)) == len(rows) and (np.diff(track) >= 0).all()
    assert np.array_equal(np.bincount(track), found.tracks["hits"])
    outwards = np.diff(np.hypot(truth.hits["x"], truth.hits["y"])[rows])[np.diff(track) == 0]
    assert (outwards > -0.3).mean() > 0.99


def test_of_repeated_hits_a_track_gets_the_one_that_fits(device):
    hits = stt.simulate_hits(100, particles=1, ideal=True, pt=1.0).hits
    radius = np.repeat(hits["radius"], 2)
    wrong = np.arange(len(hits)) * 2 + np.arange(len(hits)) % 2
    radius[wrong] = (radius[wrong] + np.random.default_rng(0).uniform(0.1, 0.4, len(hits))) % 0.5
    doubled = gna.Table({"tube": np.repeat(hits["tube"], 2), "radius": radius}, 2 * hits.offsets)
    found = stt.Tracker()(doubled)
    longest = found.tracks["ndf"][found.track_rows()] > 9
    rows = found.hit_rows(doubled)[longest]
    assert len(rows) > 0.7 * len(hits) and np.isin(rows, wrong).mean() < 0.1


def test_clone_removal_joins_the_pieces_of_a_curling_particle():
    hits, truth = stt.simulate_hits(200, particles=1, pt=0.08, tan_lambda=0.1, decays=0, noise=0)
    joined, apart = (
        stt.quality(stt.Tracker(remove_clones=remove)(hits), hits, truth)
        for remove in (True, False)
    )
    assert joined.found == apart.found and 2 * joined.clones < apart.clones


def test_events_like_those_of_a_full_simulation_are_found():
    """With slow electrons, pions that decay, and fragments of nuclei."""
    settings = {"field": 1.0, "beam": 1.5, "secondaries": 0.25, "decays": 0.05, "noise": 0.3}
    hits, truth = stt.simulate_hits(800, particles=3, seed=21, **settings)
    found, ghosts, clones = shares(stt.quality(stt.Tracker(field=1.0)(hits), hits, truth))
    assert found >= 0.96 and ghosts <= 0.03 and clones <= 0.05


def test_a_pion_and_the_muon_that_it_decays_to_are_two_tracks(device):
    """Straight lines through PANDA's tubes, with an angle of 0.12 among the skewed layers."""
    tubes, events = stt.panda(), []
    for azimuth in np.linspace(-0.3, 0.3, 20):
        kink = 27 * np.array([np.cos(azimuth), np.sin(azimuth), 1])
        tube, radius = [], []
        for turn, sense in (0, -1), (0.12, 1):
            along = sense * np.array([np.cos(azimuth + turn), np.sin(azimuth + turn), 1])
            across = np.cross(along, tubes.direction)
            size, gap = np.linalg.norm(across, axis=1), tubes.centre - kink
            distance = abs((gap * across).sum(1)) / size
            arc = (np.cross(gap, tubes.direction) * across).sum(1) / size**2
            met = (distance < 0.5) & (arc > 0) & (arc < 15) & (tubes.half_length > 74)
            tube += list(tubes.ids[met])
            radius += list(distance[met])
        events.append(gna.Table({"tube": tube, "radius": radius}, [0, len(tube)]))
    tracks = stt.Tracker(field=1.0)(gna.Table.concatenate(events)).tracks
    assert (np.diff(tracks.offsets) == 2).mean() >= 0.8


def test_a_cluster_beside_a_track_is_a_track_of_its_own(device):
    tubes = stt.panda()
    hits = stt.simulate_hits(1, particles=1, ideal=True, pt=1.0, tan_lambda=0.5, seed=2).hits
    crossed = set(hits["tube"].tolist())
    last = min(tube for tube in crossed if tubes.layer[tube - 1] == 21)
    cluster = {last}
    for _ in range(3):
        cluster |= {int(near) for tube in cluster for near in tubes.neighbours_of(tube)}
    side = np.cross(tubes.centre[last - 1], tubes.centre - tubes.centre[last - 1])[:, 2] / 36
    cluster = [tube for tube in sorted(cluster - crossed) if side[tube - 1] > 0.5]
    radius = np.random.default_rng(0).uniform(0, 0.5, len(cluster))
    both = {"tube": [*hits["tube"], *cluster], "radius": [*hits["radius"], *radius]}
    found = stt.Tracker()(gna.Table(both, [0, len(both["tube"])]))
    own = found.hits["hit"] < len(hits)
    assert len(found.tracks) == 2 and own.sum() == len(hits)
    assert len(set(found.hits["track"][own])) == 1 and (~own).sum() >= 0.8 * len(cluster)


def test_odd_events_finish_and_leave_the_others_alone(device):
    geometry, finder = stt.panda(), stt.Tracker()
    normal = stt.simulate_hits(1, particles=3, ideal=True, pt=1.0).hits
    normal = gna.Table({name: normal[name] for name in ("tube", "radius")}, normal.offsets)
    skewed = normal["tube"][geometry.skewed[geometry.positions(normal["tube"])]]
    odd = [event([]), event([17]), event(skewed), event(geometry.ids), event([5] * 50_000)]
    found = finder(gna.Table.concatenate([*odd, normal]))
    assert np.diff(found.tracks.offsets)[[0, 1, 4]].tolist() == [0, 0, 0]
    assert found.tracks.event(2)["circle_valid"].tolist() == [0, 0, 0]
    assert len(found.tracks.event(3)) > 0
    assert found.events["bounded"][[0, 1, 2, 4, 5]].tolist() == [0, 0, 0, 1, 0]
    for name, column in finder(normal).tracks.columns.items():
        np.testing.assert_array_equal(found.tracks.event(5)[name], column)
    assert len(finder(event([])[:0]).events) == 0


@pytest.mark.parametrize("seed", range(4))
def test_random_hits_give_finite_fits(seed):
    random = np.random.default_rng(seed)
    offsets = np.cumsum([0, *random.integers(0, 2500, 6)])
    count = offsets[-1]
    columns = {
        "tube": random.integers(1, 4543, count),
        "radius": random.choice([0, 0.5, -1, 1e20, *random.random(30) / 2], count),
        "error": 10 ** random.uniform(-5, 1, count),
    }
    tracks = stt.Tracker()(gna.Table(columns, offsets)).tracks
    assert len(tracks) > 0
    for name in ("x", "y", "azimuth", "curvature", "curvature_error", "chi2"):
        assert np.array_equal(np.isfinite(tracks[name]), tracks["circle_valid"])
    for name in ("z0", "tan_lambda", "z_chi2"):
        assert np.array_equal(np.isfinite(tracks[name]), tracks["z_valid"])


def test_many_empty_events_are_cut_into_chunks():
    offsets = np.zeros(300_001, np.int64)
    parts = list(stt.Tracker(chunk_rows=2**22).stream(gna.Table({"tube": []}, offsets)))
    assert len(parts) == 3 and sum(len(part.events) for part in parts) == 300_000


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("tube", 4543, "no tube 4543"),
        ("tube", -(2**31), "no tube -2147483648"),
        ("radius", np.nan, "finite"),
        ("radius", np.inf, "finite"),
        ("error", 0, "error must be"),
    ],
)
def test_a_bad_hit_is_named_by_its_row(device, column, value, cause):
    hits = stt.simulate_hits(20).hits
    columns = {name: values.copy() for name, values in hits.columns.items()}
    columns[column][1500] = value
    with pytest.raises(gna.RowError, match=cause) as caught:
        stt.Tracker(chunk_rows=400)(gna.Table(columns, hits.offsets))
    assert caught.value.row == 1500


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: stt.Tracker(field=np.nan), "finite number of tesla"),
        (lambda: stt.Tracker(material=-1), "radiation lengths"),
        (lambda: stt.Tracker(on={"chain": "cpu"}), "chains"),
        (lambda: stt.Tracker(on={"chains": "gpu"}), '"cpu" or "cuda"'),
        (lambda: stt.Tracker()(stt.simulate_hits(1)), "not a Truth"),
        (lambda: stt.Tracker()(gna.Table({"id": [1]})), 'no column "tube"'),
        (lambda: stt.Tracker()(stt.simulate_hits(1, rate=2).hits), "ContinuousTracker"),
        (lambda: stt.Tracker()([event([1]), gna.Table({"tube": [1]})]), "radii"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(gna.WiringError, match=cause):
        call()
