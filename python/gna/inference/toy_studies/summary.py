"""Summaries of toys, whose memory does not grow with their number."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from gna.fitting.fitter import STATUSES
from gna.graph.axes import Array
from gna.runs.header import Rows

FAILURES_LISTED = 10_000
_FAILURES_PRINTED = 10
BLOCKS_WAITING = 12
_BLOCK_BYTES = 2**20


def even_blocks(stream: Iterable[Rows]) -> Iterator[Rows]:
    """The same rows in blocks of one size, so that sums round alike however the rows came."""
    parts: list[Rows] = []
    held = 0
    for rows in stream:
        size = max(16, _BLOCK_BYTES // rows.dtype.itemsize)
        while held + len(rows) >= size:
            yield np.concatenate([*parts, rows[: size - held]]) if parts else rows[:size]
            parts, held, rows = [], 0, rows[size - held :]
        parts.append(rows)
        held += len(rows)
    if held:
        yield np.concatenate(parts)


def digest(stream: Iterable[Rows], add: Callable[[Rows], None]) -> None:
    """Give `add` each even block in turn, on another thread, so that a GPU need not wait for it."""
    from concurrent.futures import Future, ThreadPoolExecutor

    waiting: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1, "gna summary") as thread:
        for rows in even_blocks(stream):
            waiting.append(thread.submit(add, rows))
            if len(waiting) > BLOCKS_WAITING:
                waiting.popleft().result()
        for added in waiting:
            added.result()


class Moments:
    """The mean and the standard deviation of each column, over its finite entries."""

    def __init__(self, columns: int) -> None:
        self._count, self._mean, self._squares = np.zeros((3, columns))

    def add(self, block: Array) -> None:
        finite = np.isfinite(block)
        count = finite.sum(0)
        mean = np.where(finite, block, 0).sum(0) / np.maximum(count, 1)
        shift, share = mean - self._mean, count / np.maximum(self._count + count, 1)
        self._squares += (np.where(finite, block - mean, 0) ** 2).sum(0)
        self._squares += shift**2 * self._count * share
        self._mean += shift * share
        self._count += count

    @property
    def mean(self) -> Array:
        return np.where(self._count > 0, self._mean, np.nan)

    @property
    def std(self) -> Array:
        variance = self._squares / np.maximum(self._count - 1, 1)
        return np.where(self._count > 1, np.sqrt(variance), np.nan)


class Histograms:
    """One for each column, in equal bins. The first and the last count take what lies outside."""

    def __init__(self, columns: int, low: float, high: float, bins: int) -> None:
        self.edges = np.linspace(low, high, bins + 1)
        self.counts = np.zeros((columns, bins + 2), np.int64)

    @classmethod
    def around(cls, sample: Array, bins: int = 60) -> Histograms:
        """For one column, with room for the tails of a larger sample."""
        low, high = (float(sample.min()), float(sample.max())) if sample.size else (0.0, 0.0)
        margin = (
            0.15 * (high - low) if high - low > 1e-6 * (1 + abs(high)) else 1 + 1e-6 * abs(high)
        )
        return cls(1, low - margin if low < -1e-6 else max(0, low - margin), high + margin, bins)

    def add(self, block: Array) -> None:
        columns, width = self.counts.shape
        with np.errstate(over="ignore"):
            place = (block - self.edges[0]) / (self.edges[1] - self.edges[0]) + 1
        cells = np.floor(np.clip(place, 0, width - 1)) + width * np.arange(columns)
        counted = np.bincount(cells[~np.isnan(cells)].astype(int), minlength=self.counts.size)
        self.counts += counted.reshape(columns, width)


class Outcomes:
    """How the fits ended. `failures` has the status of the first failed ones, by toy."""

    def __init__(self) -> None:
        self.count = 0
        self.failures: dict[int, str] = {}
        self.reasons: Counter[str] = Counter()
        self.statistic: Histograms | None = None

    @property
    def failed(self) -> int:
        return sum(self.reasons.values())

    def add(self, rows: Rows) -> Rows:
        """Gives those that converged."""
        self.count += len(rows)
        good: Rows = rows[rows["status"] == 0]
        bad = rows[rows["status"] != 0]
        statuses = STATUSES[bad["status"]].tolist()
        self.reasons.update(statuses)
        room = FAILURES_LISTED - len(self.failures)
        self.failures.update(zip(bad["toy"][:room].tolist(), statuses, strict=False))
        if len(good):
            self.statistic = self.statistic or Histograms.around(good["statistic"])
            self.statistic.add(good["statistic"][:, None])
        return good

    def describe(self) -> str:
        if not self.failed:
            return "no fit failed"
        reasons = ", ".join(f"{count} {why}" for why, count in sorted(self.reasons.items()))
        toys = ", ".join(map(str, list(self.failures)[:_FAILURES_PRINTED]))
        more = ", ..." * (self.failed > _FAILURES_PRINTED)
        return (
            f"FAILED, and left out of these figures: {self.failed} ({reasons}): toys {toys}{more}"
        )
