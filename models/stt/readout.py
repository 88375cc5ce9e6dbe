"""Simulated events as a readout without a trigger gives them: tubes and times, in order of time."""

from collections.abc import Iterable, Iterator

import numpy as np

from gna import Table
from gna.models.stt.calibration import Calibration
from gna.models.stt.geometry import Geometry, Numbers
from gna.models.stt.sample import Sample, joined, rows_of
from gna.models.stt.simulation_settings import Settings
from gna.models.tracking.found import event_of_rows, offsets
from gna.models.tracking.truth import Truth


class _Clock:
    """Collisions at random, `rate` MHz on average."""

    def __init__(self, rate: float, seed: int, window: float) -> None:
        self._random, self._gap, self._window = np.random.default_rng(seed), 1e3 / rate, window
        self._past, self._coming = np.empty(0), self._random.exponential(self._gap, 1)

    def take(self, count: int, left: int) -> tuple[Numbers, Numbers, float]:
        """Start times; how many others are within the window of each; and the next start.

        left: the collisions that will follow these.
        """
        while len(self._coming) <= count or self._coming[-1] <= self._coming[count] + self._window:
            gaps = self._random.exponential(self._gap, count + 64)
            more = np.cumsum(np.concatenate([self._coming[-1:], gaps]))
            self._coming = np.concatenate([self._coming, more[1:]])
        starts, self._coming = self._coming[:count], self._coming[count:]
        known = np.concatenate([self._past, starts, self._coming[:left]])
        first, last = np.searchsorted(known, [starts - self._window, starts + self._window])
        self._past = np.concatenate([self._past, starts])
        self._past = self._past[self._past >= self._coming[0] - self._window]
        return starts, last - first - 1, self._coming[0] if left else np.inf


def continuous(
    chunks: Iterable[Sample], events: int, geometry: Geometry, settings: Settings
) -> Iterator[Sample]:
    """A chunk ends where the next one's first event starts, and its later hits wait for that."""
    assert settings.rate and settings.calibration
    calibration: Calibration = settings.calibration
    clock = _Clock(settings.rate, settings.seed, float(np.ptp(calibration.time)))
    waiting: list[Sample] = []
    labels = 0
    for hits, truth in chunks:
        assert truth and truth.particles is not None and hits.events is not None
        events -= len(hits.events)
        starts, pileup, end = clock.take(len(hits.events), events)
        event, own = event_of_rows(hits), event_of_rows(truth.particles)
        known = dict(truth.hits.columns)
        real, flight = known["particle"] >= 0, known.pop("flight")
        drift = calibration.time_at(hits["radius"]) + (0 if settings.ideal else flight)
        # The radius of noise is uniform, and here spreads it over the mean time between events.
        spread = calibration.time[0] + hits["radius"] / geometry.radius * (1e3 / settings.rate)
        time = starts[event] + np.where(real, drift, spread)
        label = known["particle"] + offsets(truth.particles)[event] + labels
        known |= {
            "particle": np.where(real, label, -1),
            "event": np.where(real, hits.events[event], -1),
            "start": np.where(real, starts[event], np.nan),
        }
        particles = dict(truth.particles.columns) | {
            "particle": labels + np.arange(len(own)),
            "pileup": pileup[own],
            "event": hits.events[own],
            "start": starts[own],
        }
        labels += len(own)
        fresh = Sample(Table({"tube": hits["tube"], "time": time}), Truth(Table(known)))
        both = joined([*waiting, fresh])
        order = np.argsort(both.hits["time"], kind="stable")
        cut = np.searchsorted(both.hits["time"][order], end + calibration.time[0])
        ready, waiting = rows_of(both, order[:cut]), [rows_of(both, order[cut:])]
        assert ready.truth
        yield Sample(ready.hits, Truth(ready.truth.hits, Table(particles)))
