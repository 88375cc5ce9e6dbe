"""Which particle each found track belongs to, in any detector.

The classes are those of J. Schumann, "Beschleunigung eines Spurfindalgorithmus für den Straw Tube
Tracker des PANDA-Detektors durch Parallelisierung mit CUDA C" (2015), with clones added.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]

PURITY_PERCENT = 70


class Grade(IntEnum):
    """A track is pure if one particle made all its hits, and complete if it lacks none of them."""

    GHOST = 0
    IMPURE = 1
    PURE_PARTIAL = 2
    PURE_COMPLETE = 3


@dataclass(frozen=True)
class Matches:
    owner: Indices  # of each track; -1 for a ghost
    grade: Indices  # of each track
    cells: Indices  # how many each particle has hit
    candidates: Indices  # how many tracks each particle owns
    best: Indices  # each particle's track of the highest grade, then with most of its cells; or -1


def match(
    particle: NDArray[Any],
    cell: NDArray[Any],
    track: NDArray[Any],
    hit: NDArray[Any],
    particles: int,
    tracks: int,
    purity_percent: int = PURITY_PERCENT,
) -> Matches:
    """Hits count by distinct cells, such as tubes or pad rows, numbered from 0.

    particle, cell: of each hit. Particles are numbered through all events, and noise has -1.
    track, hit: the pairs that the finder made, both numbered through all events.
    """
    real = particle >= 0
    cells = np.bincount(_distinct(particle[real], cell[real]), minlength=particles)
    size = np.bincount(_distinct(track, cell[hit]), minlength=tracks)

    track, hit = track[real[hit]].astype(np.int64), hit[real[hit]]
    pairs, pair = np.unique(track * particles + particle[hit], return_inverse=True)
    shares = np.bincount(_distinct(pair, cell[hit]), minlength=len(pairs))
    of_track, of_particle = np.divmod(pairs, max(particles, 1))
    leading = _greatest(of_track, shares, tracks)
    share, owner = np.append(shares, 0)[leading], np.append(of_particle, -1)[leading]
    owner[100 * share < purity_percent * size] = -1

    owned = np.flatnonzero(owner >= 0)
    pure = share[owned] == size[owned]
    grade = np.zeros(tracks, np.int64)
    grade[owned] = 1 + pure.astype(int) + (pure & (share[owned] == cells[owner[owned]]))
    best = _greatest(owner[owned], (grade[owned] << 32) + share[owned], particles)
    candidates = np.bincount(owner[owned], minlength=particles)
    return Matches(owner, grade, cells, candidates, np.append(owned, -1)[best])


def _distinct(group: NDArray[Any], cell: NDArray[Any]) -> Indices:
    """The group of each distinct pair."""
    span = int(cell.max(initial=0)) + 1
    keys = np.sort(group.astype(np.int64) * span + cell)
    groups: Indices = keys[np.diff(keys, prepend=-1) > 0] // span
    return groups


def _greatest(group: Indices, score: Indices, groups: int) -> Indices:
    """Where each group first has its highest score, or -1."""
    order = np.lexsort((-score, group))
    first = order[np.diff(group[order], prepend=-1) > 0]
    places = np.full(groups, -1)
    places[group[first]] = first
    return places
