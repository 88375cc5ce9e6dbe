"""A stream's chunks on the workers of a Dask scheduler."""

from __future__ import annotations

from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import Error
from gna.tables.local_workers import Lanes, Program
from gna.workers.cluster import Cluster

# A chunk passes through the scheduler, which takes some milliseconds for any task.
ROWS = (2**16, 2**19)

Outcome = list[NDArray[Any]] | Error


class Ready:
    """On a worker. An error is returned, so that the driver can raise it in its turn."""

    def __init__(self, program: Program, device: str | None) -> None:
        self._lanes, self.chunk = Lanes(program, gpus=1), ROWS[1]

    def __call__(self, arrays: list[NDArray[Any]]) -> Outcome:
        try:
            with closing(self._lanes) as lanes:
                lanes.start(alone=True)
                lanes.submit([np.require(x, requirements=["C", "ALIGNED"]) for x in arrays])
                return lanes.next()
        except Error as error:
            return error


class Workers:
    def __init__(self, client: Any, program: Program) -> None:
        self._cluster = Cluster(client, program, program.device, Ready)
        self._finished: dict[int, Outcome] = {}
        self._submitted = self._taken = 0

    def good_rows(self, total: int | None) -> int:
        if total is None:
            return ROWS[1]
        return min(max(total // (2 * self.width()), ROWS[0]), ROWS[1])

    def start(self, alone: bool) -> None:
        """The workers are ready already."""

    def width(self) -> int:
        return self._cluster.width()

    def submit(self, arrays: list[NDArray[Any]]) -> None:
        self._cluster.scatter(self._submitted, arrays)
        self._submitted += 1

    def next(self) -> list[NDArray[Any]]:
        while self._taken not in self._finished:
            self._finished |= self._cluster.collect()
        outcome = self._finished.pop(self._taken)
        self._taken += 1
        if isinstance(outcome, Error):
            raise outcome
        return outcome

    def close(self) -> None:
        self._cluster.close()
