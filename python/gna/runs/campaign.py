"""Running a job on many toys: in chunks, here or on a cluster, with or without a file.

A toy's row is a function of (seed, point, toy) alone. Rows come back in the order in which they
were asked for, so what is made of them depends neither on the workers nor on any interruption.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gna.base.errors import DataError
from gna.base.integers import whole_number
from gna.base.paths import PathLike
from gna.base.runtime import as_device
from gna.fitting.model import Model, as_model
from gna.ops.random import MAX_TOYS
from gna.runs.fingerprint import fingerprint
from gna.runs.header import Header, Rows, Shard, ShardLike, row_type
from gna.runs.jobs import Job, Piece, Prepared, chunks, numbers
from gna.runs.writer import RunWriter
from gna.workers.pool import InThisThread, Order, Pool, in_order

MAX_CHUNK_BYTES = 2**26
_READ_BYTES = 2**20


class Campaign:
    """To be used in a `with` block. For kind, settings, count and notes see `Header`.

    computed, seconds: the toys that did not come from the file, and the time of the rounds that had
        any, without `setup_seconds`.
    device: where those were computed.
    """

    def __init__(
        self,
        kind: str,
        model: Model,
        settings: Mapping[str, Any],
        *,
        count: int,
        notes: Mapping[str, Any] | None = None,
        out: PathLike | None = None,
        client: Any = None,
        shard: ShardLike = None,
        shard_by: str = "toy",
        device: str | None = None,
    ) -> None:
        as_model(model)
        count = whole_number("number of toys", count, 1, MAX_TOYS)
        settings = {**settings, "seed": whole_number("seed", settings["seed"], 0, 2**53 - 1)}
        self.shard = Shard.parse(shard, shard_by)
        if client is None or device not in (None, "cpu", "cuda"):
            device = as_device(model.statistic.node.device if device is None else device).name
        self.computed, self.seconds, self.setup_seconds = 0, 0.0, 0.0
        self.device: str | None = None
        self._wanted_device = device
        self._job: Job | None = None
        self._pool: Pool | None = None
        self._chunk = 0
        self._writer: RunWriter | None = None
        self._begun = False
        self._reached: dict[int, int] = {}
        with ExitStack() as stack:
            if out is not None:
                self._writer = RunWriter(out)
                stack.callback(self._writer.close)
                ours = Header(
                    kind, settings, fingerprint(model), count, self.shard, {**(notes or {})}
                )
                self._header = _continued(self._writer, ours)
            self._client = None
            if client is not None:
                from gna.workers.cluster import connection

                self._client = stack.enter_context(connection(client))
            stack.callback(self._close_pool)
            self._held = stack.pop_all()
        self._stored = self._writer and self._writer.stored

    def __enter__(self) -> Campaign:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._held:
            if self._writer and self._begun and error is None:
                self._writer.finish()
        if self._writer and self._begun and isinstance(error, KeyboardInterrupt):
            path, size = self._writer.path, self._writer.size
            error.args = (f"{size} toys are in {path}, and the same command resumes it",)

    def _close_pool(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def owns(self, point: int) -> bool:
        return self.shard.owns(point)

    def remember(self, compute: Callable[[], Mapping[str, ArrayLike]]) -> dict[str, NDArray[Any]]:
        """Arrays to keep with the run, before its first round. A resumed run gets the old ones."""
        if self._stored:
            return dict(self._header.arrays)
        arrays = {name: np.asarray(array) for name, array in compute().items()}
        if self._writer:
            self._header = replace(self._header, arrays=arrays)
        return dict(arrays)

    def run(self, job: Job, pieces: Iterable[Piece]) -> Iterator[Rows]:
        """One round: the rows of those toys that belong to this shard, a chunk at a time."""
        own = []
        for point, toys in pieces:
            if toys and toys.start < self._reached.get(point, 0):
                raise ValueError(f"Toy {toys.start} of point {point} was asked for before.")
            self._reached[point] = max(toys.stop, self._reached.get(point, 0))
            own.append((int(point), self.shard.share(point, toys)))
        dtype = row_type(job.dtype)
        if self._stored and self._stored.dtype != dtype:
            raise DataError(f"{self._stored.path} has other columns than this run makes")
        block = max(1, _READ_BYTES // dtype.itemsize)
        complete = all((self._places(chunk) >= 0).all() for chunk in chunks(own, block))
        pool = None if complete else self._pool_for(job)
        if self._writer and not self._begun:
            self._writer.begin(self._header, dtype)
            self._begun = True
        if pool is None:
            for chunk in chunks(own, block):
                yield self._completed(chunk, np.empty(0, dtype))
            return
        began = time.perf_counter()
        yield from self._compute(pool, own, dtype)
        self.seconds += time.perf_counter() - began

    def _pool_for(self, job: Job) -> Pool:
        if self._pool is None or job is not self._job:
            self._close_pool()
            began = time.perf_counter()
            if self._client is None:
                work = Prepared(job, self._wanted_device)
                self._pool = InThisThread(work)
                self._chunk, self.device = work.chunk, self._wanted_device
            else:
                from gna.workers.cluster import Cluster

                self._pool = cluster = Cluster(self._client, job, self._wanted_device, Prepared)
                self._chunk, self.device = cluster.chunk, cluster.device
            self._job = job
            self.setup_seconds += time.perf_counter() - began
        return self._pool

    def _places(self, chunk: list[Piece]) -> NDArray[np.int64]:
        if self._stored:
            return self._stored.find(*numbers(chunk))
        return np.full(sum(len(toys) for _, toys in chunk), -1)

    def _completed(self, chunk: list[Piece], fresh: Rows) -> Rows:
        """The chunk's rows: those of the file, and these for the rest."""
        if not self._stored or not (known := (places := self._places(chunk)) >= 0).any():
            return fresh
        rows = np.empty(len(places), fresh.dtype)
        rows[known], rows[~known] = self._stored.take(places[known]), fresh
        return rows

    def _compute(self, pool: Pool, pieces: list[Piece], dtype: np.dtype[Any]) -> Iterator[Rows]:
        size = max(1, min(self._chunk, MAX_CHUNK_BYTES // dtype.itemsize))
        expected = sum(len(toys) for _, toys in pieces) + (self._writer.size if self._writer else 0)

        def orders() -> Iterator[tuple[list[Piece], Order | None]]:
            nonlocal expected
            for chunk in chunks(pieces, size):
                wanted = self._places(chunk) < 0
                expected -= len(wanted) - int(wanted.sum())
                yield chunk, (chunk, None if wanted.all() else wanted) if wanted.any() else None

        def store(results: list[Rows]) -> None:
            if self._writer:
                self._writer.append(np.concatenate(results), expected)
            self.computed += sum(map(len, results))

        for chunk, rows in in_order(pool, orders(), store):
            yield self._completed(chunk, np.empty(0, dtype) if rows is None else rows)


def _continued(writer: RunWriter, ours: Header) -> Header:
    if writer.stored is None:
        return ours
    theirs = writer.stored.header
    if different := theirs.difference(ours):
        raise DataError(f"{writer.path} was made with {different}. Give this run another file.")
    if theirs.shard != ours.shard:
        raise DataError(
            f"{writer.path} holds {theirs.shard}, and this is {ours.shard}."
            " Give each shard its own file, and merge them."
        )
    return replace(theirs, count=max(theirs.count, ours.count))
