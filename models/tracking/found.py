"""What a tracker returns."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gna import Table, WiringError


@dataclass(frozen=True, eq=False, repr=False)
class Found:
    """Three tables over the same events.

    tracks: grouped by event, with the fitted parameters, which each tracker's page lists. `pt` is
        in GeV/c, and NaN without a field.
    hits: grouped by event, and in order along each track. `track` is the track's position within
        its event, and `hit` that of the hit in the input; for a continuous readout, in the stream.
    events: a row for each. `bounded` is 1 where the search reached its bound.
    """

    tracks: Table
    hits: Table
    events: Table

    def __post_init__(self) -> None:
        if not len(offsets(self.tracks)) == len(offsets(self.hits)) == len(self.events) + 1:
            raise WiringError("The tracks, hits and events of a result must have the same events.")

    def __repr__(self) -> str:
        counts = f"{len(self.tracks)} tracks with {len(self.hits)} hits"
        return f"<Found: {counts} in {len(self.events)} events>"

    def __getitem__(self, events: slice) -> "Found":
        """A slice of the events."""
        return Found(self.tracks[events], self.hits[events], self.events[events])

    @staticmethod
    def concatenate(parts: Iterable["Found"]) -> "Found":
        """The chunks of a stream as one."""
        chunks = list(parts)
        return Found(
            Table.concatenate(chunk.tracks for chunk in chunks),
            Table.concatenate(chunk.hits for chunk in chunks),
            Table.concatenate(chunk.events for chunk in chunks),
        )

    def track_rows(self) -> NDArray[np.int64]:
        """For each row of `.hits`, the row of its track in `.tracks`."""
        return self._rows("track", self.tracks)

    def hit_rows(self, hits: Table) -> NDArray[np.int64]:
        """For each row of `.hits`, its row in the table that the tracker was given."""
        if hits.offsets is not None:
            if len(hits.offsets) != len(self.events) + 1:
                counts = f"{len(self.events)} events, but the hits of {len(hits.offsets) - 1}"
                raise WiringError(f"The tracks are of {counts}.")
            return self._rows("hit", hits)
        if (rows := self.hits["hit"].astype(np.int64)).max(initial=-1) >= len(hits):
            raise WiringError(f"A track has hit {rows.max()}, but the stream has {len(hits)}.")
        return rows

    def _rows(self, column: str, table: Table) -> NDArray[np.int64]:
        starts, counts = offsets(table).astype(np.int64), np.diff(offsets(self.hits))
        rows: NDArray[np.int64] = np.repeat(starts[:-1], counts) + self.hits[column]
        if (rows >= np.repeat(starts[1:], counts)).any():
            raise WiringError(f"A {column} is beyond the end of its event; these are other events.")
        return rows


def offsets(table: Table) -> NDArray[np.integer]:
    """Of its events. A table without any counts as one."""
    return np.array([0, len(table)]) if table.offsets is None else table.offsets


def event_of_rows(table: Table) -> NDArray[np.int64]:
    """The position of each row's event."""
    counts = np.diff(offsets(table))
    return np.repeat(np.arange(len(counts)), counts)
