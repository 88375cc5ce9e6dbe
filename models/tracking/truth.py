"""What a simulation knows about hits, kept apart from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gna import Table, WiringError
from gna.application import Array
from gna.models.tracking.found import event_of_rows, offsets


@dataclass(frozen=True, eq=False)
class Truth:
    """Which particle made each hit or cluster. Both tables are grouped as the hits are.

    hits: a row for each hit. `particle` is a label that is unique within the event (in a
        continuous readout, within the stream), or -1 for noise. `x`, `y` and `z`, if known, are
        where the particle passed.
    particles: if known, a row for each, with its label `particle` and any of `pt` (GeV/c),
        `primary` (0 or 1), `z0`, `tan_lambda`, `pileup` and more.
    """

    hits: Table
    particles: Table | None = None

    @staticmethod
    def concatenate(parts: Iterable["Truth"]) -> "Truth":
        """The chunks of a stream as one."""
        chunks = list(parts)
        listed = [chunk.particles for chunk in chunks if chunk.particles is not None]
        hits = Table.concatenate(chunk.hits for chunk in chunks)
        return Truth(hits, Table.concatenate(listed) if listed else None)


class Particles(NamedTuple):
    """Those that made hits or are listed, in the order of their events and labels."""

    of_hits: NDArray[np.int64]  # -1 for noise
    event: NDArray[np.int64]  # the position of each one's event
    known: dict[str, Array]  # NaN for those that are not listed


def particles_of(hits: Table, truth: Truth | None, wanted: Iterable[str]) -> Particles:
    if truth is None:
        raise WiringError("These hits have no truth to compare the tracks with.")
    if len(truth.hits) != len(hits):
        raise WiringError(f"The truth is of {len(truth.hits)} hits, but there are {len(hits)}.")
    labels, listed = truth.hits["particle"].astype(np.int64), truth.particles
    real = labels >= 0
    labels, event, count = labels[real], event_of_rows(hits)[real], int(real.sum())
    if listed is not None:
        if len(offsets(listed)) != len(offsets(hits)):
            raise WiringError("The truth's particles are of other events than the hits.")
        labels = np.concatenate([labels, listed["particle"]])
        event = np.concatenate([event, event_of_rows(listed)])
    if labels.max(initial=0) >= 2**31:
        labels = np.unique(labels, return_inverse=True)[1]
    keys, number = np.unique((event << 31) + labels, return_inverse=True)
    of_hits = np.full(len(hits), -1)
    of_hits[real] = number[:count]
    known = {}
    for name in wanted:
        if listed is not None and name in listed:
            known[name] = np.full(len(keys), np.nan)
            known[name][number[count:]] = listed[name]
    return Particles(of_hits, keys >> 31, known)
