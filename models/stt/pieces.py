"""A finder's results, chunk by chunk, beside the hits and the truth that they came from."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from gna import EvaluationError, Table
from gna.models.stt.sample import Sample, joined, rows_of, taken
from gna.models.tracking.found import Found, offsets
from gna.models.tracking.truth import Truth

MEASURED = ("tube", "radius", "error", "time")

Stream = Callable[[Iterable[Table]], Iterable[Found]]


@dataclass(frozen=True)
class Piece:
    """`found` refers to the hits of `sample`, which have their number `hit` in the whole input.

    Pieces of a continuous readout overlap, since a particle can only be scored beside all its
    hits and tracks. Each scores what begins `during` its own times, and has its `new` events.
    """

    sample: Sample
    found: Found
    new: Found
    during: tuple[float, float] | None = None


def of_events(stream: Stream, samples: Iterable[Sample]) -> Iterator[Piece]:
    """The finder may cut a chunk into several, but does not join any."""
    waiting: deque[Sample] = deque()
    done = 0
    for found in stream(_fed(samples, waiting)):
        while len(found.events) and done == len(offsets(waiting[0].hits)) - 1:
            waiting.popleft()
            done = 0
        (hits, truth), span = waiting[0], slice(done, done + len(found.events))
        if truth:
            listed = truth.particles
            truth = Truth(truth.hits[span], None if listed is None else listed[span])
        yield Piece(Sample(hits[span], truth), found, found)
        done = span.stop


def of_readout(stream: Stream, samples: Iterable[Sample], margin: float) -> Iterator[Piece]:
    """margin: in ns, more than any event lasts or is out of order by."""
    waiting: deque[Sample] = deque()
    held: list[Sample] = []
    earlier: list[Found] = []
    start, dropped = -np.inf, 0
    for new in chain(stream(_fed(samples, waiting)), [None]):
        latest = np.inf if new is None else new.events["time"].max(initial=start)
        while waiting and not (held and (held[-1].hits["time"][-1:] > latest + margin).any()):
            held.append(waiting.popleft())
        if new is None:
            new = earlier[0][:0]
        elif earlier and not len(new.events):
            continue
        sample, found = joined(held), Found.concatenate([*earlier, new])
        end = max(latest - margin, start)
        local = _counted_from(found, dropped)
        yield Piece(sample, local, local[len(found.events) - len(new.events) :], (start, end))

        start, times = end, found.events["time"]
        first = int(np.argmax(np.append(times >= start - margin, True)))
        cut = int(np.searchsorted(sample.hits["time"], start - 2 * margin))
        cut = min(cut, int(local[first:].hits["hit"].min(initial=cut)))
        held, earlier = [_since(sample, cut, start - 3 * margin)], [found[first:]]
        dropped += cut


def _fed(samples: Iterable[Sample], waiting: deque[Sample]) -> Iterator[Table]:
    """Only what a detector measures."""
    rows = 0
    for hits, truth in samples:
        numbered = {"hit": np.arange(rows, rows + len(hits)), **hits.columns}
        waiting.append(Sample(Table(numbered, hits.offsets, hits.events), truth))
        rows += len(hits)
        measured = {name: hits[name] for name in MEASURED if name in hits}
        yield Table(measured, hits.offsets, hits.events)


def _counted_from(found: Found, first: int) -> Found:
    hit = found.hits["hit"].astype(np.int64) - first
    if hit.min(initial=0) < 0:
        raise EvaluationError("A track has a hit from long before the events that came earlier.")
    hits = Table({**found.hits.columns, "hit": hit}, found.hits.offsets, found.hits.events)
    return Found(found.tracks, hits, found.events)


def _since(sample: Sample, row: int, time: float) -> Sample:
    hits, truth = rows_of(sample, slice(row, None))
    if truth and truth.particles is not None:
        truth = Truth(truth.hits, taken(truth.particles, truth.particles["start"] >= time))
    return Sample(hits, truth)
