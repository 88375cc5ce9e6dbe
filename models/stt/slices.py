"""Time slices of a stream of hits, and choosing among the tracks that they have in common."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gna import Table, WiringError
from gna.models.stt.geometry import Geometry, Integers, Numbers

Indices = NDArray[np.int64]

# Up to here, float64 keeps times to a hundredth of a ns.
MAX_TIME = 2.0**46
BLOCK_HITS = 2**17


@dataclass(frozen=True)
class Block:
    """Hits in the order of time. It answers for the events that start from `begin` until `end`."""

    tube: Integers
    time: Numbers
    row: Indices
    begin: float = -np.inf
    end: float = np.inf

    def between(self, begin: float, end: float, margin: float) -> "Block":
        part = slice(*np.searchsorted(self.time, [begin - margin, end + margin]))
        return Block(self.tube[part], self.time[part], self.row[part], begin, end)


def blocks(
    tables: Iterable[Table], geometry: Geometry, margin: float, drift: float
) -> Iterator[Block]:
    """At least one. They overlap by twice the margin, and do not depend on the tables' lengths.

    drift: the longest drift time.
    """
    held, rows = Block(np.empty(0, np.int32), np.empty(0), np.empty(0, np.int64)), 0
    for table in tables:
        tube, time = _checked(table, geometry, rows, held.begin + margin, drift)
        row = np.arange(rows, rows := rows + len(table))
        tube, time = np.concatenate([held.tube, tube]), np.concatenate([held.time, time])
        order = np.argsort(time, kind="stable")
        held = Block(tube[order], time[order], np.concatenate([held.row, row])[order], held.begin)
        while (stop := np.searchsorted(held.time, held.begin, "right") + BLOCK_HITS) < len(
            held.time
        ):
            # The second margin is for hits that come late.
            if (end := float(held.time[stop])) + 2 * margin > held.time[-1]:
                break
            yield held.between(held.begin, end, margin)
            held = held.between(end, np.inf, margin)
    yield held


def _start_together(time: Numbers, offsets: Indices, drift: float) -> bool:
    starts = offsets[:-1][np.diff(offsets) > 0]
    return len(starts) > 1 and bool(np.ptp(np.minimum.reduceat(time, starts)) < drift)


def _checked(
    table: Table, geometry: Geometry, first: int, done: float, drift: float
) -> tuple[Integers, Numbers]:
    if not isinstance(table, Table):
        raise WiringError(f"The finder takes a gna.Table of hits, not a {type(table).__name__}.")
    tube, time = table["tube"], table["time"]
    if any(column.ndim != 1 or column.dtype.kind not in "iuf" for column in (tube, time)):
        raise WiringError("A hit's tube and time must be one number each.")
    time = time.astype(np.float64)
    if table.offsets is not None and _start_together(time, table.offsets, drift):
        raise WiringError(
            "These hits are grouped into events whose times all start together, as drift times"
            " after a trigger do. Use a Tracker."
        )
    rules = (
        (geometry.positions(tube) >= 0, tube, "there is no tube {:.15g}."),
        (abs(time) < MAX_TIME, time, "the time must be finite and within 7e13 ns of 0, not {}."),
        (time >= done, time, "its time, {} ns, is too far before that of earlier chunks."),
    )
    for valid, values, message in rules:
        if not valid.all():
            row = int(np.argmin(valid))
            raise WiringError(f"Row {first + row}: " + message.format(values[row]))
    return tube.astype(np.int32), time


def covering(time: Numbers, window: tuple[float, float], step: float, least: int) -> Numbers:
    """The multiples of `step` whose windows hold so many hits."""
    last = np.unique(np.floor((time - window[0]) / step))
    starts = step * np.unique(last[:, None] - np.arange((window[1] - window[0]) // step + 1))
    counts = np.searchsorted(time, starts + window[1]) - np.searchsorted(time, starts + window[0])
    return np.asarray(starts[counts >= least])


def members(time: Numbers, starts: Numbers, window: tuple[float, float]) -> tuple[Indices, Indices]:
    """Each pair of a slice and a hit in its window."""
    first, stop = (np.searchsorted(time, starts + edge) for edge in window)
    counts = stop - first
    slices = np.repeat(np.arange(len(starts)), counts)
    return slices, np.arange(len(slices)) + (stop - np.cumsum(counts))[slices]


def winners(score: Numbers, track: Indices, hit: Indices, hits: int) -> Indices:
    """The track that gets each hit, or -1. Tracks take their hits in the order of their scores,
    and drop out once others have two fifths of them. Those of no score take no part."""
    rank = np.argsort(np.argsort(score, kind="stable"))
    size, waiting = np.bincount(track, minlength=len(score)), score > 0
    owner = np.full(hits, -1)
    while True:
        free = waiting[track] & (owner[hit] < 0)
        track, hit = track[free], hit[free]
        waiting &= 5 * np.bincount(track, minlength=len(score)) > 3 * size
        track, hit = track[waiting[track]], hit[waiting[track]]
        if not len(track):
            return owner
        best = np.full(hits, -1)
        np.maximum.at(best, hit, rank[track])
        won = best[hit] == rank[track]
        accepted = 5 * np.bincount(track[won], minlength=len(score)) > 3 * size
        owner[hit[won & accepted[track]]] = track[won & accepted[track]]
        waiting &= ~accepted
