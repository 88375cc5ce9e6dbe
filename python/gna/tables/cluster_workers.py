"""A stream's chunks on the workers of a Dask scheduler."""

from __future__ import annotations

from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import Error
from gna.tables.local_workers import LocalWorkers, Program
from gna.workers.cluster import Cluster

# A chunk passes through the scheduler, which takes some milliseconds for any task.
ROWS = (2**16, 2**19)


class Ready:
    """On a worker. An error is returned, so that the driver can raise it in its turn."""

    def __init__(self, program: Program, device: str | None) -> None:
        self._workers, self.chunk = LocalWorkers(program, gpus=1), ROWS[1]

    def __call__(self, *arrays: NDArray[Any]) -> Any:
        with closing(self._workers) as workers:
            workers.start(alone=True)
            try:
                workers.submit(0, *(np.require(x, requirements=["C", "ALIGNED"]) for x in arrays))
            except Error as error:
                return error
            return workers.collect()[0]


class ClusterWorkers(Cluster):
    def __init__(self, client: Any, program: Program) -> None:
        super().__init__(client, program, program.device, Ready, large_orders=True)

    def good_rows(self, total: int | None) -> int:
        if total is None:
            return ROWS[1]
        return min(max(total // (2 * self.width()), ROWS[0]), ROWS[1])

    def start(self, alone: bool) -> None:
        """The workers are ready already."""
