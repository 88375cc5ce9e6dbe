"""Counting toys at the points of a grid, and choosing where the next ones go."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gna._axes import Array
from gna._grid import Flags, Grid, Integers
from gna._grid_filter import grid_filter
from gna._levels import TIE, Level, margin, wilks_p
from gna._run_header import Rows
from gna._runtime import cpu, precision
from gna._sources import constant

# A point is looked at after this many toys, and then whenever they have doubled.
FIRST_LOOK = 100


@dataclass(frozen=True)
class Design:
    """All that is known before the first toy. Arrays are flat over the grid.

    count: the most toys for a point. risk: of stopping on the wrong side of a level.
    arrays: "observed", the test statistic; "mask", the points that get toys in any case; and
        whatever else the method keeps.
    """

    name: str
    grid: Grid
    levels: list[Level]
    count: int
    risk: float
    arrays: Mapping[str, Any]


def binomial_bound(hits: Array, toys: Array, log_odds: Array, side: int) -> Array:
    """The p beyond which so many hits have a chance under exp(-log_odds), by Chernoff's bound."""
    share = hits / toys
    inner, outer = share, np.full(share.shape, float(side > 0))
    for _ in range(50):
        p = (inner + outer) / 2
        with np.errstate(divide="ignore", invalid="ignore"):
            terms = share * np.log(share / p), (1 - share) * np.log((1 - share) / (1 - p))
        beyond = toys * np.nansum(terms, 0) > log_odds
        inner, outer = np.where(beyond, inner, p), np.where(beyond, p, outer)
    return outer


class Tally(ABC):
    """toys: thrown at each point.

    hits, failures: for each of `columns`, the toys at least as extreme as the data, and those
        whose fits failed, which may or may not be.
    """

    columns: tuple[str, ...]

    def __init__(self, design: Design) -> None:
        self.design, self.grid = design, design.grid
        self.observed: Array = design.arrays["observed"]
        self.toys = np.zeros(self.grid.size, np.int64)
        self.hits = np.zeros((len(self.columns), self.grid.size), np.int64)
        self.failures = np.zeros_like(self.hits)

    @classmethod
    def dtype(cls) -> np.dtype[Any]:
        return np.dtype(
            [x for name in cls.columns for x in ((name, "<f8"), (f"{name}_status", "u1"))]
        )

    def add(self, rows: Rows) -> None:
        points = rows["point"].astype(np.int64)
        np.add.at(self.toys, points, 1)
        for k, name in enumerate(self.columns):
            failed = rows[f"{name}_status"] != 0
            np.add.at(self.failures[k], points[failed], 1)
            hit = ~failed & (rows[name] >= self.observed[points] - TIE)
            np.add.at(self.hits[k], points[hit], 1)

    @abstractmethod
    def margin(self, level: Level) -> Array:
        """From toys where there are any, and asymptotic elsewhere."""

    @abstractmethod
    def asymptotic_margin(self, level: Level) -> Array: ...

    @abstractmethod
    def _combined(self, low: Array, high: Array) -> tuple[Array, Array]:
        """The range of what is compared with 1 - CL, from those of the columns' probabilities."""

    def _suspects(self, level: Level) -> Flags:
        """Points away from the contour that toys may still put on its other side."""
        return np.zeros(self.grid.size, bool)

    def settled(self, points: Integers) -> Flags:
        """Whether their side of every level is known.

        Look r = 0, 1, ... may spend risk / ((r + 1) (r + 2)). Those add up to the risk, however
        many looks there are.
        """
        if not self.design.risk:
            return np.zeros(points.size, bool)
        toys = np.maximum(self.toys[points], 1.0)
        look = np.ceil(np.log2(np.maximum(toys / FIRST_LOOK, 1)))
        tests = (look + 1) * (look + 2) * len(self.design.levels) * len(self.columns)
        log_odds = np.log(tests / self.design.risk)
        hits = self.hits[:, points].astype(np.float64)
        low, high = self._combined(
            binomial_bound(hits, toys, log_odds, -1),
            binomial_bound(hits + self.failures[:, points], toys, log_odds, 1),
        )
        known = [(low > level.alpha) | (high < level.alpha) for level in self.design.levels]
        settled: Flags = np.all(known, 0) & (self.toys[points] > 0)
        return settled

    def near_contours(self) -> Flags:
        """The points on both sides of each contour, and their neighbours."""
        source, target = self.grid.edges()
        crossed = np.zeros(self.grid.size)
        for level in self.design.levels:
            inside = self.margin(level) >= 0
            crossed[source[inside[source] != inside[target]]] = 1
        if not crossed.any():
            return np.zeros(self.grid.size, bool)
        with cpu, precision("float64"):
            z = constant(crossed.reshape(self.grid.shape), ["x", "y"][: len(self.grid.shape)])
            near: Flags = grid_filter(z, 1.0, mode="fixed", deviation=1).data.ravel() > 0
        return near

    def pending(self, grow: bool) -> Integers:
        """The points that need more toys. Growing keeps the contours off the mask's border."""
        wanted = (self.design.arrays["mask"] > 0) | (self.toys > 0)
        if grow and not wanted.all():
            wanted |= self.near_contours()
            for level in self.design.levels:
                wanted |= self._suspects(level)
        points = np.flatnonzero(
            wanted & np.isfinite(self.observed) & (self.toys < self.design.count)
        )
        return points[~self.settled(points)]

    def next_round(self, points: Integers) -> Iterator[tuple[int, range]]:
        for point, done in zip(points.tolist(), self.toys[points].tolist(), strict=True):
            yield point, range(done, min(max(2 * done, FIRST_LOOK), self.design.count))


class RatioTally(Tally):
    """Of the likelihood ratio. For its critical values it keeps each point's highest toys."""

    columns = ("delta_chi2",)

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self._kept = self._rank(max(level.alpha for level in design.levels), design.count) + 1
        self._highest: dict[int, list[Array]] = {}
        self._critical: dict[Level, tuple[Array, Integers]] = {}

    @staticmethod
    def _rank(alpha: float, toys: int) -> int:
        """The most toys that may reach the data at a point that is rejected."""
        return min(math.floor(alpha * toys + 1e-9), toys - 1)

    def add(self, rows: Rows) -> None:
        super().add(rows)
        values = np.where(rows["delta_chi2_status"] == 0, rows["delta_chi2"], np.inf)
        starts = np.flatnonzero(np.diff(rows["point"].astype(np.int64), prepend=-1))
        for point, part in zip(
            rows["point"][starts].tolist(), np.split(values, starts)[1:], strict=True
        ):
            parts = self._highest.setdefault(point, [])
            parts.append(part)
            if sum(map(len, parts)) > 2 * self._kept:
                self._top(point)

    def _top(self, point: int) -> Array:
        top = -np.sort(-np.concatenate(self._highest[point]))[: self._kept]
        self._highest[point] = [top]
        return top

    def critical(self, level: Level) -> Array:
        """A point is accepted if the data do not exceed this. A failed toy counts as infinite."""
        wilks = np.full(self.grid.size, level.critical(self.grid.degrees))
        critical, counted = self._critical.setdefault(level, (wilks, np.zeros_like(self.toys)))
        for point in np.flatnonzero(counted != self.toys).tolist():
            critical[point] = self._top(point)[self._rank(level.alpha, self.toys[point])]
        counted[:] = self.toys
        return critical.copy()

    def margin(self, level: Level) -> Array:
        return margin(self.observed, self.critical(level) + TIE * (self.toys > 0))

    def asymptotic_margin(self, level: Level) -> Array:
        return margin(self.observed, level.critical(self.grid.degrees))

    def p(self, hits: Integers) -> Array:
        wilks = wilks_p(self.observed, self.grid.degrees)
        return np.where(self.toys > 0, hits / np.maximum(self.toys, 1), wilks)

    def _combined(self, low: Array, high: Array) -> tuple[Array, Array]:
        return low[0], high[0]

    def _suspects(self, level: Level) -> Flags:
        """Those that the critical values met elsewhere would move: islands, and holes."""
        critical = self.critical(level)
        if not (seen := critical[(self.toys > 0) & np.isfinite(critical)]).size:
            return super()._suspects(level)
        ends = [*np.quantile(seen, [0.05, 0.95]), level.critical(self.grid.degrees)]
        suspects: Flags = (min(ends) <= self.observed) & (self.observed <= max(ends))
        return suspects


class HypothesesTally(Tally):
    """Of T under the hypothesis of a point, and under the null one."""

    columns = ("t_point", "t_null")

    def cls(self, side: int) -> Array:
        """With the failed toys counted against the point (-1) or for it (+1)."""
        above = self.hits[0] + self.failures[0] * (side > 0)
        below = self.hits[1] + self.failures[1] * (side < 0)
        ratio = np.where(below > 0, np.minimum(above / np.maximum(below, 1), 1), 1)
        return np.where(self.toys > 0, ratio, self.design.arrays["asymptotic"])

    def margin(self, level: Level) -> Array:
        # No toy at all counts as half a toy, so that there is a logarithm to interpolate.
        least = np.where(
            self.toys > 0, np.minimum(0.5 / np.maximum(self.hits[1], 1), level.alpha / 2), 0
        )
        cls = self.cls(1)
        return self._margin(np.where(cls > 0, cls, least), level)

    def asymptotic_margin(self, level: Level) -> Array:
        return self._margin(self.design.arrays["asymptotic"], level)

    @staticmethod
    def _margin(cls: Array, level: Level) -> Array:
        found: Array = np.log(np.fmax(cls, 1e-300) / level.alpha)
        return found

    def _combined(self, low: Array, high: Array) -> tuple[Array, Array]:
        return low[0] / high[1], high[0] / np.maximum(low[1], 1e-300)
