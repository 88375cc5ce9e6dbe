"""Tracks and events from a stream of hits that has no trigger."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import gna
from gna import Output, Table
from gna.models.stt import slices
from gna.models.stt.calibration import Calibration, for_tubes
from gna.models.stt.geometry import Geometry, Numbers
from gna.models.stt.layouts import or_panda
from gna.models.stt.simulation_settings import MATERIAL
from gna.models.stt.slices import Block, Indices
from gna.models.stt.stages import KINDS, TRACK_COLUMNS, StrawStages
from gna.models.stt.tracker import as_field, as_material
from gna.models.tracking.found import Found, event_of_rows
from gna.models.tracking.stages import checked_placement

# In units of the longest drift time: the step between the starts that are tried, the error of a
# fitted start, the gap between the tracks of two events, and how far blocks reach into each other.
_STEP, _ERROR, _GAP, _MARGIN = 1 / 16, 1 / 100, 1 / 40, 6


@dataclass(frozen=True)
class _Attempt:
    """The tracks of some slices, and which of them get the block's hits."""

    found: Found
    time: Numbers  # of each track
    track: Indices  # of each row of found.hits, as is `hit`
    hit: Indices
    owner: Indices  # of each hit


class ContinuousTracker:
    """Hits have the columns `tube` and `time`, in ns, and are not grouped.

    calibration: from drift time to radius. The other arguments are those of `Tracker`.

    The results have the column `time` for tracks and events, and `hit` is the row in the stream.

    >>> from gna.models import stt
    >>> hits, truth = stt.simulate_hits(3, particles=2, ideal=True, pt=1.0, rate=0.1)
    >>> ContinuousTracker()(hits).tracks.offsets.tolist()
    [0, 2, 4, 6]
    """

    def __init__(
        self,
        geometry: Geometry | None = None,
        field: float | Output = 2.0,
        calibration: Calibration | None = None,
        *,
        material: float = MATERIAL,
        on: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        self.geometry, self.field = or_panda(geometry), as_field(field)
        self.calibration = curve = for_tubes(calibration, self.geometry.radius)
        self._drift = float(curve.time[-1] - curve.time[0])
        self._start_error = gna.Parameter("start_error", 1.0)
        empty = {"tube": np.empty(0, np.int32), "drift_time": np.empty(0, np.float32)}
        hits = gna.table(Table(empty, [0]), "hit")
        stages = StrawStages(self.geometry, hits, checked_placement(on, KINDS))
        stages.convert_times(curve, self._start_error, zero=curve.time[0])
        results = stages.finder(self.field, as_material(material), remove_clones=True)
        stages.add("start_times")
        timing = {name: stages.columns[name] for name in ("delay", "delay_weight", "score")}
        results["tracks"] = results["tracks"].assign(**timing)
        self._stream = gna.stream(results, hits, **options)

    def __call__(self, hits: Table) -> Found:
        """The hits may be in any order."""
        return Found.concatenate(self.stream(hits))

    def stream(self, hits: Table | Iterable[Table]) -> Iterator[Found]:
        """The events in the order of time, in bounded memory. Tables follow one another in time."""
        tables = [hits] if isinstance(hits, Table) or not isinstance(hits, Iterable) else hits
        for block in slices.blocks(tables, self.geometry, _MARGIN * self._drift, self._drift):
            yield self._events_of(block)

    def _events_of(self, block: Block) -> Found:
        step = _STEP * self._drift
        starts = slices.covering(block.time, self._window(step / 2), step, least=5)
        attempt = self._attempt(block, starts, step / 3, np.full(len(block.time), -1))
        # Each round starts from better times, and with fewer hits of other events.
        for _ in range(2):
            starts, event = self._grouped(attempt)
            attempt = self._attempt(block, starts, _ERROR * self._drift, event)
        return self._result(block, attempt, starts)

    def _window(self, error: float) -> tuple[float, float]:
        slack = error + 0.04 * self._drift
        return -slack, self._drift + slack

    def _attempt(self, block: Block, starts: Numbers, error: float, event: Indices) -> _Attempt:
        """`event`: the only slice that may have each hit, or -1 if any may."""
        number, hit = slices.members(block.time, starts, self._window(1.5 * error))
        allowed = (event[hit] < 0) | (event[hit] == number)
        number, hit = number[allowed], hit[allowed]
        drift_time = (block.time[hit] - starts[number]).astype(np.float32)
        offsets = np.searchsorted(number, np.arange(len(starts) + 1))
        hits = Table({"tube": block.tube[hit], "drift_time": drift_time}, offsets)
        self._start_error.value = error
        found = Found(**self._stream.collect(hits))
        tracks, track, hit = found.tracks, found.track_rows(), hit[found.hit_rows(hits)]
        # A track that wants a much different start is in a slice that is not its own.
        plausible = (abs(tracks["delay"]) < 4 * error) & (tracks["score"] > 10)
        score = np.where(plausible, tracks["score"], 0)
        time = starts[event_of_rows(tracks)] + tracks["delay"]
        return _Attempt(found, time, track, hit, slices.winners(score, track, hit, len(event)))

    def _grouped(self, attempt: _Attempt) -> tuple[Numbers, Indices]:
        """The starts of the events, and the event of each hit."""
        kept = np.unique(attempt.owner[attempt.owner >= 0])
        gap, weight = _GAP * self._drift, attempt.found.tracks["delay_weight"][kept] + 1e-6
        time = _snapped(attempt.time[kept], weight**-0.5, gap)
        order = np.argsort(time, kind="stable")
        kept, time, weight = kept[order], time[order], weight[order]
        new = np.diff(time, prepend=-np.inf) > gap
        # At a high rate, tracks may follow one another without any gap.
        since = time - time[new][np.cumsum(new) - 1]
        new |= np.diff(since // (3 * gap), prepend=0) > 0
        event = np.cumsum(new) - 1
        first = time[new]
        mean = np.bincount(event, weight * (time - first[event])) / np.bincount(event, weight)
        of_track = np.full(len(attempt.time) + 1, -1)
        of_track[kept] = event
        return first + mean, of_track[attempt.owner]

    def _result(self, block: Block, attempt: _Attempt, starts: Numbers) -> Found:
        tracks, event = attempt.found.tracks, event_of_rows(attempt.found.tracks)
        ours = (starts >= block.begin) & (starts < block.end)
        rows = (attempt.owner[attempt.hit] == attempt.track) & ours[event[attempt.track]]
        kept, track, counts = np.unique(
            attempt.track[rows], return_inverse=True, return_counts=True
        )
        events, first = np.unique(event[kept], return_index=True)
        offsets = np.append(first, len(kept))
        columns = {name: tracks[name][kept] for name in TRACK_COLUMNS}
        columns["hits"] = counts.astype(np.int32)
        columns["time"] = attempt.time[kept] - self.calibration.time[0]
        place = (track - np.repeat(first, np.diff(offsets))[track]).astype(np.int32)
        return Found(
            Table(columns, offsets),
            Table(
                {"track": place, "hit": block.row[attempt.hit[rows]]},
                np.searchsorted(track, offsets),
            ),
            Table(
                {
                    "bounded": attempt.found.events["bounded"][events],
                    "time": starts[events] - self.calibration.time[0],
                }
            ),
        )


def _snapped(time: Numbers, error: Numbers, gap: float) -> Numbers:
    """A track whose time is vague takes that of the nearest sharp one that it agrees with."""
    sharp = np.concatenate([[-np.inf], np.sort(time[error < gap / 3]), [np.inf]])
    after = np.searchsorted(sharp, time)
    nearest = sharp[after - (time - sharp[after - 1] < sharp[after] - time)]
    return np.where(abs(nearest - time) < np.minimum(4 * error, 20 * gap), nearest, time)
