"""What the results of Feldman-Cousins and CLs share."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from gna.base.errors import WiringError
from gna.base.text import printable
from gna.graph.axes import Array
from gna.inference.limits.tally import Design, Tally
from gna.inference.profiles import map_plot
from gna.inference.profiles.grid import Flags, Grid
from gna.inference.profiles.levels import Level, level


class ToyMap:
    """Arrays have an axis for each parameter of the grid.

    grid: their values, by name. best: theirs at the global minimum.
    toys: how many were thrown at each point. asymptotic: the points without any.
    settled: the points whose toys leave no doubt, at the stated risk, of their side of each level.
    unfinished: how many points still need toys, as in a shard or a run that was stopped.
    fits, failed: how many fits were made; how many toys and points have one that failed.
    seconds: the wall time of the call; None for a result from a file.
    """

    _KIND: ClassVar[str]
    _METHOD: ClassVar[str]
    _TALLY: ClassVar[type[Tally]]
    _ARRAYS: ClassVar[tuple[str, ...]]

    def __init__(self, tally: Any, seconds: float | None, shard: str | None) -> None:
        self._design: Design = tally.design
        self._grid: Grid = tally.grid
        self._tally, self._shard = tally, shard
        arrays = self._design.arrays
        self.grid = self._grid.by_name()
        self.best = dict(zip(self.grid, arrays["best"].tolist(), strict=True))
        self.toys = self._shaped(tally.toys)
        self.asymptotic = self.toys == 0
        thrown = np.flatnonzero(tally.toys)
        self.settled = self._shaped(
            np.isin(np.arange(self._grid.size), thrown[tally.settled(thrown)])
        )
        self.unfinished = int(tally.pending(grow=True).size)
        self.fits = int(arrays["fits"] + 2 * len(tally.columns) * tally.toys.sum())
        self.failed = int(arrays["failed"].sum() + arrays["best_failed"] + tally.failures.sum())
        self._failed = self._shaped(arrays["failed"] > 0) | self._shaped(tally.failures.any(0))
        self.seconds = seconds

    def _shaped(self, flat: Any) -> Any:
        return np.array(flat)[: self._grid.size].reshape(self._grid.shape)

    @staticmethod
    def _mask(design: Design) -> Flags:
        """The points that get toys first, from those that the call or the contours suggest."""
        mask: Flags = design.arrays["mask"]
        return mask

    def _level(self, cl: float | None, sigma: float | None) -> Level:
        known = self._design.levels
        at = level(cl, sigma, known[0])
        same = [x for x in known if np.isclose(x.alpha, at.alpha, 1e-6, 0)]
        if not same and self._design.arrays["mask"].any():
            levels = ", ".join(x.text for x in known)
            raise WiringError(f"These toys were spent on {levels}. List {at.text} there too.")
        return same[0] if same else at

    def _margin(self, at: Level) -> Array:
        margin: Array = self._shaped(self._tally.margin(at))
        return margin

    def accepted(self, *, cl: float | None = None, sigma: float | None = None) -> Flags:
        """The points that are not excluded at one of the run's levels, by default its first."""
        return self._margin(self._level(cl, sigma)) >= 0

    def intervals(self, *, cl: float | None = None, sigma: float | None = None) -> Any:
        """Those points as a list of `Interval`s. Ends from toys have a `lower_error` and an
        `upper_error`.

        If the grid has a discrete parameter too, a dict with a list for each of its choices.
        """
        return self._tally.intervals(self._level(cl, sigma))

    def _intervals(self, at: Level) -> Any:
        return None if self._grid.continuous == 2 else self._tally.intervals(at)

    def contours(self, *, cl: float | None = None, sigma: float | None = None) -> list[Array]:
        """The same for two parameters: lines, each an array of points (x, y)."""
        return self._grid.contours(self._margin(self._level(cl, sigma)))

    def _title(self) -> str:
        method = self._METHOD + ", unfinished" * bool(self.unfinished)
        return map_plot.title(self._design.name, method, self.failed)

    def _draw_map(self, ax: Any, asymptotic: str) -> None:
        shown = sorted(self._design.levels, key=lambda at: -at.alpha)
        map_plot.regions(ax, self._grid, {at: self._margin(at) for at in shown}, "Allowed, ")
        if self.toys.any():
            style = {"color": "k", "ls": "--", "lw": 0.7}
            for at in shown:
                margin = self._shaped(self._tally.asymptotic_margin(at))
                map_plot.lines(ax, self._grid, margin, **style)
            ax.plot([], [], label=asymptotic, **style)
        map_plot.marks(ax, self._grid, self._design.arrays["best"], self._failed)

    def _notes(self) -> list[str]:
        if not self.unfinished:
            return []
        then = (
            f"This is {self._shard}: merge the shards"
            if self._shard
            else "Run it again on its file"
        )
        return [f"UNFINISHED: {self.unfinished:,} points still need toys. {then}."]

    def _lines(self, at: Level) -> list[str]:
        found = self._grid.describe(self._margin(at), self._intervals(at))
        return [f"allowed at {at.text}: {found}"]

    def __repr__(self) -> str:
        time = "" if self.seconds is None else f" in {self.seconds:,.1f} s"
        best = ", ".join(f"{printable(name)} = {x:.6g}" for name, x in self.best.items())
        lines = [f"{self.fits:,} fits{time}, {self.failed:,} failed; best fit at {best}"]
        if self._tally.toys.any():
            thrown = self._tally.toys[self._tally.toys > 0]
            lines.append(
                f"{thrown.sum():,} toys at {thrown.size:,} points, up to {thrown.max():,} each;"
                f" {self.asymptotic.sum():,} points are asymptotic"
            )
        for at in self._design.levels:
            lines += self._lines(at)
        return "\n  ".join([f"{self._METHOD} of {self._grid}", *lines, *self._notes()])

    def _region(self, at: Level) -> dict[str, Any]:
        margin = self._margin(at)
        found = self._grid.region(margin, self._intervals(at))
        return {"cl": 1 - at.alpha, "accepted": margin >= 0, **found}

    def _content(self) -> dict[str, Any]:
        shared = ("grid", "best", "toys", "asymptotic", "settled", "unfinished", "fits", "failed")
        return {
            "method": self._KIND,
            **{name: getattr(self, name) for name in (*shared, "seconds", *self._ARRAYS)},
            "regions": [self._region(at) for at in self._design.levels],
        }

    def _failure(self) -> str | None:
        if self.unfinished and not self._shard:
            return f"{self.unfinished:,} points still need toys; run the command again on this file"
        return f"{self.failed:,} toys or points have a fit that failed" if self.failed else None
