"""The whole chain in one graph: steps, digits, clusters, tracks."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gna import LazyTable, Stream, Table, WiringError
from gna.models.tpc.digitizer import Digitizer, as_input, steps_stream, with_events
from gna.models.tpc.steps import NO_STEPS
from gna.models.tpc.tracker import Tracker
from gna.models.tracking.found import Found


class Reconstructed(NamedTuple):
    """The tracks of some events, their ledger, and the clusters if they were asked for."""

    found: Found
    ledger: Table
    clusters: Table | None


class Chain:
    """A digitizer, its cluster finder and a tracker. Digits and clusters stay on their device.

    clusters: bring the clusters back too, for `quality` and `display`.
    options: those of `gna.stream`. The nodes are placed by `with gna.cuda:` around this.

    >>> from gna.models import tpc
    >>> steps, pions = tpc.simulate_steps(particles=1, seed=4)
    >>> found = Chain(tpc.Digitizer(), tpc.Tracker())(steps).found
    >>> bool(abs(found.tracks["pt"][0] / pions["pt"][0] - 1) < 0.1)
    True
    """

    def __init__(
        self, digitizer: Digitizer, tracker: Tracker, *, clusters: bool = False, **options: Any
    ) -> None:
        if not isinstance(digitizer, Digitizer) or not isinstance(tracker, Tracker):
            raise WiringError("A chain takes a tpc.Digitizer and then a tpc.Tracker.")
        if digitizer.geometry != tracker.geometry:
            raise WiringError("The digitizer and the tracker must have the same geometry.")
        graph = digitizer.wire(NO_STEPS)
        results: dict[str, LazyTable] = {**tracker.wire(graph.clusters), "ledger": graph.ledger}
        results |= {"clusters": graph.clusters} if clusters else {}
        self._stream: Stream = steps_stream(graph, results, options)
        # The tracker has a grid for every row of every event in a chunk.
        self._events = max(2**21 // (2 * tracker.geometry.sectors * tracker.geometry.rows), 1)

    def __call__(self, steps: Table) -> Reconstructed:
        found, ledgers, clusters = zip(*self.stream(steps), strict=True)
        kept = None if clusters[0] is None else Table.concatenate(clusters)
        return Reconstructed(Found.concatenate(found), Table.concatenate(ledgers), kept)

    def stream(self, steps: Table | Iterable[Table]) -> Iterator[Reconstructed]:
        """The results for consecutive runs of events, in bounded memory."""
        given = as_input(steps)
        for chunk in self._stream(self._cut([given] if isinstance(given, Table) else given)):
            found = Found(chunk["tracks"], chunk["hits"], chunk["events"])
            ledger = with_events(chunk["ledger"], chunk.input)
            yield Reconstructed(found, ledger, chunk.get("clusters"))

    def _cut(self, tables: Iterable[Table]) -> Iterator[Table]:
        for table in tables:
            for start in range(0, max(len(np.asarray(table.events)), 1), self._events):
                yield table[start : start + self._events]
