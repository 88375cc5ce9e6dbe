"""The quality measures, on tracks that are assigned by hand."""

import numpy as np
import pytest

import gna
from gna.models import stt


def assigned(*events, **parameters):
    """Each event is a list of tracks, and each track a list of hits."""
    pairs = [[(k, hit) for k, track in enumerate(event) for hit in track] for event in events]
    track, hit = np.array(sum(pairs, []), np.int32).reshape(-1, 2).T
    return stt.Found(
        gna.Table(parameters, np.cumsum([0, *map(len, events)])),
        gna.Table({"track": track, "hit": hit}, np.cumsum([0, *map(len, pairs)])),
        gna.Table({"bounded": np.zeros(len(events), np.int32)}),
    )


def one_event(particles, tubes=None, **known):
    whole = [0, len(particles)]
    hits = gna.Table({"tube": np.arange(len(particles)) if tubes is None else tubes}, whole)
    listed = gna.Table(known, [0, len(known["particle"])]) if known else None
    return hits, stt.Truth(gna.Table({"particle": particles}, whole), listed)


def counts(quality):
    names = ("reference", "pure_complete", "pure_partial", "impure", "ghosts", "clones")
    return {name: value for name in names if (value := getattr(quality, name))}


@pytest.mark.parametrize(
    ("tracks", "expected"),
    [
        ([], {}),
        ([range(10)], {"pure_complete": 1}),
        ([range(9)], {"pure_partial": 1}),
        ([range(3, 13)], {"impure": 1}),
        ([range(4, 14)], {"ghosts": 1}),
        ([range(3, 13), range(3)], {"pure_partial": 1, "clones": 1}),
        ([range(10, 14)], {}),
        ([range(14, 19)], {"ghosts": 1}),
    ],
)
def test_a_track_is_graded_by_the_share_of_one_particle(tracks, expected):
    sample = one_event([5] * 10 + [2] * 4 + [-1] * 5)
    assert counts(stt.quality(assigned(tracks), *sample)) == {"reference": 1, **expected}


def test_repeated_hits_in_a_tube_count_once():
    sample = one_event([0] * 6 + [1] * 6, tubes=[1, 2, 3, 4, 5, 5, 6, 7, 8, 9, 9, 9])
    assert counts(stt.quality(assigned([range(5)]), *sample)) == {
        "reference": 1,
        "pure_complete": 1,
    }


def test_efficiency_and_resolution_follow_the_true_momenta():
    sample = one_event(np.repeat([0, 1, 2], 5), particle=[2, 1, 0], pt=[0.07, 1.25, 1.0])
    found = assigned([range(5), range(5, 10)], pt=[1.02, 1.3], circle_valid=[1, 1])
    quality = stt.quality(found, *sample, into=stt.quality(found, *sample))
    binned = quality.against["pt"]
    assert binned.edges[binned.reference > 0].tolist() == [0.05, 1]
    assert (binned.reference[[1, 7]].tolist(), binned.found[[1, 7]].tolist()) == ([2, 4], [0, 4])
    assert quality.resolution["pt"].bias == pytest.approx(0.03, rel=0.005)
    assert "66.7%" in str(quality)


def test_charge_and_pulls_are_scored_in_bands_of_true_momentum():
    true = {"pt": [0.07, 0.1, 0.6, 0.6], "curvature": [0.08, -0.06, 0.01, 0.01]}
    sample = one_event(np.repeat(range(4), 5), particle=range(4), **true)
    fitted = {"curvature": [0.082, 0.06, 0.0097, np.nan], "curvature_error": [1e-3, 1, 1e-4, 1]}
    quality = stt.quality(assigned(np.arange(20).reshape(4, 5), **fitted), *sample)
    assert (quality.signed, quality.wrong_charge) == (3, 1)
    bands = quality.to_dict()["curvatures"]
    slow, fast = bands["edges"].index(0.06), bands["edges"].index(0.5)
    assert [(bands["signed"][k], bands["wrong"][k]) for k in (slow, fast)] == [(2, 1), (1, 0)]
    assert bands["pull_bias"][slow] == pytest.approx((2 + 0.12) / 2, rel=0.005)
    assert bands["pull_bias"][fast] == pytest.approx(-3, rel=0.005)
    assert "wrong charge" in str(quality) and "50.0%" in str(quality)


def test_a_perfect_finder_finds_the_201_particles_of_the_sample(straw_data):
    hits, truth = stt.read_hits(straw_data / "HitCoordinates_ev0-99.csv.gz")
    labels = [truth.hits.event(k)["particle"] for k in range(len(hits.events))]
    tracks = [[np.flatnonzero(event == label) for label in set(event)] for event in labels]
    assert (len(hits), len(hits.events)) == (5762, 71)
    quality = stt.quality(assigned(*tracks), hits, truth, field=1.0)
    assert counts(quality) == {"reference": 201, "pure_complete": 201}


def test_hits_without_truth_cannot_be_scored():
    with pytest.raises(gna.WiringError, match="no truth"):
        stt.quality(assigned([]), one_event([0])[0], None)
