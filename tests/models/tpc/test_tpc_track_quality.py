"""Matching TPC tracks to the truth, the generator, and the tracker's quality."""

import numpy as np
import pytest
from scipy.spatial import KDTree

import gna
from gna.models import tpc
from gna.models.tracking.truth import particles_of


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


@pytest.mark.slow
def test_the_secondaries_of_the_mpd_sample_are_found(device, mpd_events):
    quality = None
    for path in mpd_events:
        clusters, truth, geometry = tpc.read_clusters(path, unit="mm")
        found = tpc.Tracker(geometry)(clusters)
        quality = tpc.quality(found, clusters, truth, geometry, into=quality)
    secondaries = quality.to_dict()["efficiency_against"]["pt_secondaries"]
    assert sum(secondaries["found"]) / sum(secondaries["reference"]) >= 0.95


def overlaid(samples, seed):
    """Events on top of one another, each turned by some sectors. Of two clusters within 0.7 by
    1.6 cm the weaker vanishes, and within 2.3 by 3.3 cm it often takes the stronger's particle."""
    random, parts, listed, first = np.random.default_rng(seed), [], [], 0
    for turn, (clusters, truth, _) in zip(random.permutation(12), samples, strict=False):
        side, wedge = np.divmod(clusters["sector"], 12)
        own = {"sector": 12 * side + (wedge + turn) % 12, "source": np.full(len(side), turn)}
        own["particle"] = truth.hits["particle"] + first
        parts.append({name: clusters[name] for name in ("row", "y", "z")} | own)
        listed.append({**truth.particles.columns, "particle": truth.particles["particle"] + first})
        first = listed[-1]["particle"].max() + 1
    c, particles = (
        {k: np.concatenate([p[k] for p in ps]) for k in ps[0]} for ps in (parts, listed)
    )
    strength = random.normal(0, 0.6, first)[c["particle"]] + random.normal(0, 0.5, len(c["y"]))
    points = np.c_[100 * (100 * c["sector"] + c["row"]), c["y"] / 2.3, c["z"] / 3.3]
    a, b = KDTree(points).query_pairs(1.8, output_type="ndarray").T
    a, b = np.where(strength[a] > strength[b], [a, b], [b, a])[:, c["source"][a] != c["source"][b]]
    distance = np.linalg.norm(points[a] - points[b], axis=1)
    taken = random.random(len(a)) < np.interp(distance, [0.6, 1, 1.3, 1.8], [0.65, 0.42, 0.2, 0.04])
    c["particle"][b[taken]] = c["particle"][a[taken]]
    merged = np.hypot((c["y"][a] - c["y"][b]) / 0.7, (c["z"][a] - c["z"][b]) / 1.6) < 1.2
    c = {name: np.delete(column, b[merged]) for name, column in c.items()}
    whole = [0, len(c["y"])]
    hits = gna.Table({"particle": c["particle"]}, whole)
    return gna.Table(c, whole), tpc.Truth(hits, gna.Table(particles, [0, len(particles["pt"])]))


@pytest.mark.slow
def test_overlaid_events_of_the_mpd_sample_are_tracked(mpd_events):
    samples = [tpc.read_clusters(path, unit="mm") for path in mpd_events]
    geometry, quality = samples[0].geometry, None
    for seed, pair in enumerate([(3, 2), (3, 0), (2, 0), (3, 1), (2, 4), (2, 2)]):
        clusters, truth = overlaid([samples[k] for k in pair], seed)
        found = tpc.Tracker(geometry)(clusters)
        quality = tpc.quality(found, clusters, truth, geometry, into=quality)
    assert quality.efficiency >= 0.975
    assert max(quality.ghost_rate, quality.clone_rate) < 0.03


def test_generated_mpd_events_meet_the_same_targets(device):
    clusters, truth = tpc.simulate_clusters(2, "mpd", particles=400, seed=5)
    quality = tpc.quality(tpc.Tracker()(clusters), clusters, truth)
    assert quality.efficiency >= 0.97
    assert max(quality.clone_rate, quality.ghost_rate) <= 0.03
    assert abs(quality.resolution["pt"].bias) < 0.003
    assert (quality.signed, quality.wrong_charge) == (quality.found, 0)
    assert quality.resolution["curvature_pull"].width == pytest.approx(1, abs=0.2)


@pytest.mark.slow
def test_a_central_lead_collision_meets_the_targets(device):
    clusters, truth = tpc.simulate_clusters(1, "alice", particles=20_000, seed=7)
    quality = tpc.quality(tpc.Tracker("alice")(clusters), clusters, truth, "alice")
    assert len(clusters) > 3e6
    assert quality.efficiency >= 0.99
    assert quality.ghost_rate < 0.01
    assert abs(quality.resolution["pt"].bias) < 0.001
