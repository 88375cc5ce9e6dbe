"""Which particle made each cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import Table, WiringError
from gna.models.stt.found import event_of_rows, offsets


@dataclass(frozen=True, eq=False)
class Truth:
    """particle: for each cluster, the position of its particle within its event; -1 for noise.

    particles: grouped by event, with `pt` in GeV/c (NaN if unknown) and `primary` (0 or 1).
    """

    particle: NDArray[Any]
    particles: Table

    def _rows(self, clusters: Table) -> NDArray[np.int64]:
        """For each cluster, the row of its particle or -1."""
        starts, particle = offsets(self.particles), np.asarray(self.particle)
        if particle.shape != (len(clusters),) or len(starts) != len(offsets(clusters)):
            raise WiringError("The truth is of other clusters: their numbers or events differ.")
        event = event_of_rows(clusters)
        if (particle >= np.diff(starts)[event]).any():
            raise WiringError("A cluster's particle is beyond the end of its event.")
        return np.where(particle >= 0, starts[event].astype(np.int64) + particle, -1)
