"""Matching TPC tracks to the truth, the generator, and the tracker's quality."""

import numpy as np
import pytest

import gna
from gna._truth import particles_of
from gna.models import tpc


def test_tracks_are_matched_at_ninety_percent():
    # Particles of 40, 30, 25 and 19 rows, the third a secondary; and five clusters of noise.
    sizes = [40, 30, 25, 19, 5]
    clusters = gna.Table({"row": np.concatenate([np.arange(n) for n in sizes])})
    particles = gna.Table(
        {"particle": range(4), "pt": [1.0, 0.4, 0.4, 1.0], "primary": [1, 1, 0, 1]}
    )
    truth = tpc.Truth(gna.Table({"particle": np.repeat([0, 1, 2, 3, -1], sizes)}), particles)
    tracks = [
        np.r_[0:18, 114:116],
        np.r_[20:40],
        np.r_[40:57, 116:119],
        np.r_[70:95],
        np.r_[95:114],
    ]
    number = np.repeat(np.arange(5), list(map(len, tracks)))
    hits = gna.Table({"track": number, "hit": np.concatenate(tracks)})
    found = tpc.Found(gna.Table({"pt": np.full(5, 1.1)}), hits, gna.Table({"bounded": [0]}))
    quality = tpc.quality(found, clusters, truth)
    assert (quality.reference, quality.found, quality.clones, quality.ghosts) == (2, 1, 1, 1)
    assert (quality.efficiency, quality.clone_rate, quality.ghost_rate) == (0.5, 0.5, 0.2)
    assert quality.resolution["pt"].bias == pytest.approx(0.1, rel=0.01)
    assert sum(quality.to_dict()["efficiency_against"]["pt_secondaries"]["found"]) == 1
    with pytest.raises(gna.WiringError, match="truth is of 3 hits"):
        tpc.quality(found, clusters, tpc.Truth(truth.hits[:3], particles))


def test_generated_clusters_lie_on_their_circles_and_repeat_with_the_seed():
    options = {"geometry": "alice", "particles": 100, "pt": 1.0, "scattering": False, "seed": 3}
    clusters, truth = tpc.simulate_clusters(2, **options)
    np.testing.assert_array_equal(tpc.simulate_clusters(1, **options)[0]["y"], clusters[:1]["y"])
    owner, alice = particles_of(clusters, truth, ()).of_hits, tpc.read_geometry("alice")
    assert (owner < 0).sum() / (owner >= 0).sum() == pytest.approx(0.1, abs=1e-3)
    x, y = alice.to_global(clusters["sector"], alice.row_centres[clusters["row"]], clusters["y"])
    radius = 1 / (0.00299792458 * 0.5)
    centre = -1j * radius * truth.particles["charge"] * np.exp(1j * truth.particles["azimuth"])
    off = (abs(x + 1j * y - centre[owner]) - radius)[owner >= 0]
    assert off.std() == pytest.approx(0.08, rel=0.05)


def test_the_filter_allows_for_the_generators_scattering():
    clusters, _ = tpc.simulate_clusters(4, "alice", particles=50, pt=0.3, noise=0)
    cuts = {"angle_error": 0, "edge_error": 0, "outlier_chi2": 30, "window": 6}
    tracks = tpc.Tracker("alice", cuts=cuts)(clusters).tracks
    assert tracks["chi2"].sum() / tracks["ndf"].sum() == pytest.approx(1, abs=0.03)


@pytest.mark.slow
def test_the_mpd_sample_meets_the_targets(device, mpd_events):
    counts = np.zeros(5, int)
    for path in mpd_events:
        clusters, truth, geometry = tpc.read_clusters(path, unit="mm")
        q = tpc.quality(tpc.Tracker(geometry)(clusters), clusters, truth, geometry)
        counts += [q.reference, q.found, q.clones, q.tracks, q.ghosts]
    reference, found, clones, tracks, ghosts = counts
    assert reference == 436
    assert found / reference >= 0.97
    assert clones / reference <= 0.03
    assert ghosts / tracks <= 0.03


def test_generated_mpd_events_meet_the_same_targets(device):
    clusters, truth = tpc.simulate_clusters(2, "mpd", particles=400, seed=5)
    quality = tpc.quality(tpc.Tracker()(clusters), clusters, truth)
    assert quality.efficiency >= 0.97
    assert max(quality.clone_rate, quality.ghost_rate) <= 0.03
    assert abs(quality.resolution["pt"].bias) < 0.003


@pytest.mark.slow
def test_a_central_lead_collision_meets_the_targets(device):
    clusters, truth = tpc.simulate_clusters(1, "alice", particles=20_000, seed=7)
    quality = tpc.quality(tpc.Tracker("alice")(clusters), clusters, truth, "alice")
    assert len(clusters) > 3e6
    assert quality.efficiency >= 0.99
    assert quality.ghost_rate < 0.01
    assert abs(quality.resolution["pt"].bias) < 0.001
