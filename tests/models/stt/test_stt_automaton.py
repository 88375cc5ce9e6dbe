"""Cells, tracklets and multi-states."""

import numpy as np
import pytest

import gna
from gna.models import stt


def automaton(hits, geometry=None, **options):
    source = gna.table(gna.Table({"tube": np.empty(0, np.int32)}, [0]), "hit")
    found = gna.stream(stt.Tracker(geometry).wire_automaton(source), source, **options).collect(
        hits
    )
    return found["hits"], found["multi_states"]


def iterated(tubes, geometry):
    """The automaton as it was published: each cell updates its state until nothing changes."""
    cells = set(tubes.tolist())
    near = {cell: cells & set(geometry.neighbours_of(cell).tolist()) for cell in cells}
    clear = {cell for cell in cells if len(near[cell]) <= 2}
    state = {cell: cell for cell in cells}
    multi = {cell: set() for cell in cells - clear}
    while True:
        alike = {c: [n for n in near[c] if (n in clear) == (c in clear)] for c in cells}
        new = {c: min([state[c], *(state[n] for n in alike[c])]) for c in cells}
        if new == state:
            break
        state = new
    while True:
        new = {
            c: multi[c].union(*({state[n]} if n in clear else multi[n] for n in near[c]))
            for c in multi
        }
        if new == multi:
            return state, clear, sorted({(state[c], s) for c in multi for s in multi[c]})
        multi = new


def pairs(states):
    return list(zip(states["blob"].tolist(), states["tracklet"].tolist(), strict=True))


@pytest.mark.parametrize("detector", [stt.panda, lambda: stt.polygon(7, 5, skewed=[2, 3])])
def test_labels_are_those_of_the_iterated_automaton(device, detector):
    geometry = detector()
    hits = stt.simulate_hits(25, geometry, pileup=1, noise=30, seed=3).hits
    labels, states = automaton(hits, geometry)
    assert len(states) > 50
    for k in range(25):
        tubes = hits.event(k)["tube"]
        state, clear, expected = iterated(tubes, geometry)
        assert labels.event(k)["label"].tolist() == [state[tube] for tube in tubes]
        assert labels.event(k)["ambiguous"].tolist() == [tube not in clear for tube in tubes]
        assert pairs(states.event(k)) == expected


def test_the_sample_has_the_known_counts(device, straw_sample):
    geometry, hits, _ = straw_sample
    labels, states = automaton(hits, geometry)

    def counts(k):
        own, tubes = labels.event(k), hits.event(k)["tube"]
        sides = (own["ambiguous"] == 0, own["ambiguous"] == 1)
        return [len(set(column[side])) for column in (tubes, own["label"]) for side in sides]

    events = range(len(hits.offsets) - 1)
    assert counts(0) == [74, 51, 10, 4]
    assert np.sum([counts(k) for k in events], axis=0).tolist() == [3656, 1490, 530, 180]
    assert max(np.bincount(states.event(k)["blob"]).max(initial=0) for k in events) == 10


def test_labels_depend_on_neither_hit_order_nor_chunks(device):
    hits = stt.simulate_hits(60, pileup=1).hits
    event = np.repeat(np.arange(60), np.diff(hits.offsets))
    order = np.lexsort((np.random.default_rng(0).random(len(hits)), event))
    labels, states = automaton(hits)
    shuffled = gna.Table({"tube": hits["tube"][order]}, hits.offsets)
    other, other_states = automaton(shuffled, chunk_rows=300)
    assert np.array_equal(other["label"], labels["label"][order])
    assert pairs(other_states) == pairs(states)


def test_half_a_turn_leaves_the_partition_unchanged(straw_sample):
    geometry, hits, _ = straw_sample
    turned = geometry.centre * [-1, -1, 1]
    image = [
        np.linalg.norm(geometry.centre - turned[k], axis=1).argmin() for k in range(len(turned))
    ]
    tubes = geometry.ids[image][geometry.positions(hits["tube"])]
    labels, _ = automaton(hits, geometry)
    other, _ = automaton(gna.Table({"tube": tubes}, hits.offsets), geometry)
    assert np.array_equal(labels["ambiguous"], other["ambiguous"])
    for k in range(len(hits.offsets) - 1):
        a, b = labels.event(k)["label"], other.event(k)["label"]
        assert np.array_equal(a[:, None] == a, b[:, None] == b)


def test_a_multi_state_has_no_limit(device):
    """A row of tubes with one hanging from each is a blob that all of those touch."""
    teeth = 3000
    spine, hanging = np.arange(teeth), teeth + np.arange(teeth)
    centres = [[k % teeth, 20 + k // teeth, 0] for k in range(2 * teeth)]
    links = np.vstack([np.c_[spine[:-1], spine[1:]], np.c_[spine, hanging]])
    comb = stt.Geometry(np.arange(2 * teeth), centres, [0, 0, 1], 50, 0, links=links)
    _, states = automaton(gna.Table({"tube": comb.ids}, [0, len(comb)]), comb)
    assert pairs(states) == [(1, tube) for tube in (0, teeth - 1, *hanging[1:-1])]


def test_a_tracklet_crosses_a_dead_tube_whose_hits_are_ignored():
    row = stt.Geometry(range(1, 8), [[20, y, 0] for y in range(7)], [0, 0, 1], 75, 0)
    gap = gna.Table({"tube": [1, 2, 3, 5, 6, 7]}, [0, 6])
    assert automaton(gap, row)[0]["label"].tolist() == [1, 1, 1, 5, 5, 5]
    labels, _ = automaton(gna.Table({"tube": row.ids}, [0, 7]), row.with_dead([4]))
    assert labels["label"].tolist() == [1, 1, 1, -1, 1, 1, 1]
