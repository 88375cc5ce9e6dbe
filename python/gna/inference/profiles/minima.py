"""The results of many fits, of which the lower takes the place of the higher."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gna.fitting.fitter import STATUSES, Fits
from gna.graph.axes import Array
from gna.inference.profiles.grid import Flags, Integers
from gna.inference.profiles.levels import TIE

# The status of a fit that did not converge, FAR above the minimum.
GIVEN_UP = len(STATUSES)


@dataclass
class Minima:
    """The best that is known of some fits. An infinite statistic is an impossible point."""

    values: Array
    errors: Array
    statistic: Array
    status: Any

    @classmethod
    def of(cls, fits: Fits) -> Minima:
        return cls(*map(np.array, (fits.values, fits.errors, fits.statistic, fits.status)))

    def __getitem__(self, rows: Any) -> Minima:
        return Minima(*(column[rows] for column in vars(self).values()))

    def __setitem__(self, rows: Any, other: Minima) -> None:
        for name, column in vars(self).items():
            column[rows] = getattr(other, name)

    @property
    def failed(self) -> Flags:
        failed: Flags = (self.status != 0) & (self.status != GIVEN_UP) & (self.statistic != np.inf)
        return failed

    def improve(self, rows: Integers, other: Minima) -> Flags:
        """Take the lower fit for each row, which may be listed often. Marks those that changed."""
        old = np.nan_to_num(self.statistic[rows], nan=np.inf, posinf=np.inf)
        mended = self.failed[rows] & (other.status == 0) & (other.statistic <= old + TIE)
        better = np.flatnonzero((other.statistic < old - TIE) | mended)
        better = better[np.argsort(other.statistic[better], kind="stable")]
        taken, first = np.unique(rows[better], return_index=True)
        self[taken] = other[better[first]]
        changed = np.zeros(len(self.statistic), bool)
        changed[taken] = True
        return changed
