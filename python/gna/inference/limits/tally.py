"""Counting toys at the points of a grid, and choosing where the next ones go."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gna.base.cached import cached_property
from gna.base.runtime import cpu, precision
from gna.graph.axes import Array
from gna.graph.sources import constant
from gna.inference.limits.asymptotic_cls import BANDS
from gna.inference.limits.interval_ends import Lattice, intervals, opened, without_teeth
from gna.inference.profiles.grid import Flags, Grid, Integers, Interval
from gna.inference.profiles.levels import TIE, Level, critical_error, erfc, margin, sigmas, wilks_p
from gna.ops.grid_filter import grid_filter
from gna.runs.header import Rows

# A point is looked at after this many toys, and then whenever they have doubled.
FIRST_LOOK = 100
# Of CLs. Its expected values come from this many toys at most, over all points.
KEPT_VALUES = 10**7
# An expected limit is known well enough where it is on a wrong side once in 50.
BAND_LOG_ODDS = 4.0
# The toys of points are pooled as far as ln CLs changes by this.
POOLED = 0.7
# With fewer hits to be expected at a limit, toys say less than the bound on CLs does.
FEWEST_HITS = 5
# These give a significance to 0.02.
DISCOVERY_HITS = 400
DISCOVERY_TOYS = 10**6


@dataclass(frozen=True)
class Design:
    """All that is known before the first toy. Arrays are flat over the grid, and some go on over
    further points, which a method may throw toys at.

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
        self.toys = np.zeros(self.observed.size, np.int64)
        self.hits = np.zeros((len(self.columns), self.observed.size), np.int64)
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

    def _contoured(self, level: Level) -> list[Array]:
        """The margins whose contours need toys."""
        return [self.margin(level)]

    def _suspects(self, level: Level) -> Flags:
        """Points away from the contour that toys may still put on its other side."""
        return np.zeros(self.grid.size, bool)

    def intervals(self, level: Level) -> Any:
        return self.grid.intervals(self.margin(level)[: self.grid.size].reshape(self.grid.shape))

    def most(self, points: Integers) -> Integers:
        """The toys that each may get."""
        return np.full(points.size, self.design.count)

    def _done(self, points: Integers) -> Flags:
        return self.settled(points)

    def further(self) -> Integers:
        """The points beyond the grid that should get their first toys now."""
        return np.zeros(0, np.int64)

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
        for found in (x for level in self.design.levels for x in self._contoured(level)):
            inside = found >= 0
            crossed[source[inside[source] != inside[target]]] = 1
        if not crossed.any():
            return np.zeros(self.grid.size, bool)
        with cpu, precision("float64"):
            z = constant(crossed.reshape(self.grid.shape), ["x", "y"][: len(self.grid.shape)])
            near: Flags = grid_filter(z, 1.0, mode="fixed", deviation=1).data.ravel() > 0
        return near

    def pending(self, grow: bool) -> Integers:
        """The points that need more toys. Growing keeps the contours off the mask's border."""
        wanted = self.toys > 0
        on_grid = wanted[: self.grid.size]
        wanted[: self.design.arrays["mask"].size] |= self.design.arrays["mask"] > 0
        if grow and not on_grid.all():
            near = self.near_contours()
            for level in self.design.levels:
                near |= self._suspects(level)
            on_grid |= near & (self.design.arrays.get("needed", 1) > 0)
        points = np.flatnonzero(wanted & np.isfinite(self.observed))
        points = points[self.toys[points] < self.most(points)]
        return points[~self._done(points)]

    def next_round(self, points: Integers) -> Iterator[tuple[int, range]]:
        columns = points.tolist(), self.toys[points].tolist(), self.most(points).tolist()
        for point, done, most in zip(*columns, strict=True):
            yield point, range(done, min(max(2 * done, FIRST_LOOK), most))


def by_point(rows: Rows, values: Array) -> Iterator[tuple[int, Array]]:
    """The values, which are in the order of the rows, in a stretch for each point."""
    starts = np.flatnonzero(np.diff(rows["point"].astype(np.int64), prepend=-1))
    return zip(rows["point"][starts].tolist(), np.split(values, starts)[1:], strict=True)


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
        for point, part in by_point(rows, values):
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
        wilks = np.full(self.observed.size, level.critical(self.grid.degrees))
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
        return suspects[: self.grid.size]

    @cached_property
    def lattice(self) -> Lattice:
        return Lattice(self.grid, int(self.design.arrays.get("parts", 1)))

    @property
    def known(self) -> Flags:
        """The points of the grid, and those between them that have toys."""
        return (np.arange(self.toys.size) < self.grid.size) | (self.toys > 0)

    def further(self) -> Integers:
        """The middle of each step that may hold an end, until the toys cannot tell its sides apart.

        Where a count overtakes the observed one, p drops. Just behind that, the count's own value
        is the critical one, or nearly. So a step between two rejected points can hold a tooth only
        if the data are within reach of the critical value at one of them.
        """
        if self.toys.size == self.grid.size:
            return super().further()
        sides, middle, lowest = self.lattice.cells(self.known, self.observed)
        wanted = np.zeros(middle.size, bool)
        roots = np.sqrt(np.nan_to_num(self.observed, nan=1e6, posinf=1e6))[sides]
        width = np.minimum(abs(roots[0] - roots[1]), 1)
        settled = self.settled(sides.ravel()).reshape(sides.shape).all(0)
        for level in self.design.levels:
            inside = self.margin(level)[sides] >= 0
            noise = critical_error(level, self.design.count) / (2 * level.critical(1) ** 0.5)
            shortfall = (roots - np.sqrt(self._highest_critical(level)[sides])).min(0)
            wanted |= (inside[0] != inside[1]) & ((width > noise) | settled)
            wanted |= ~inside.any(0) & (shortfall < 2 * width) & (width > 2 * noise)
            # A valley that the grid steps over.
            is_deep = lowest < np.fmin(self.observed[sides].min(0) - 1, level.critical(1))
            wanted |= ~inside.any(0) & is_deep
        wanted &= (self.toys[sides] > 0).any(0) & np.isfinite(self.observed[middle])
        return np.sort(middle[wanted])

    def _highest_critical(self, level: Level) -> Array:
        """The critical value, two standard deviations up."""
        critical = self.critical(level)
        for point in np.flatnonzero(self.toys).tolist():
            toys = self.toys[point]
            share = level.alpha - 2 * math.sqrt(level.alpha * (1 - level.alpha) / toys)
            critical[point] = self._top(point)[self._rank(max(share, 0), toys)]
        return critical

    def intervals(self, level: Level) -> Any:
        if "parts" not in self.design.arrays:
            return super().intervals(level)
        found = [self._intervals_of(line, level) for line in self.lattice.lines]
        if len(self.grid.axes) == 1:
            return found[0]
        choices = next(axis.values for axis in self.grid.axes if axis.discrete)
        return dict(zip(choices.tolist(), found, strict=True))

    def _intervals_of(self, line: Integers, level: Level) -> list[Interval]:
        axis, alpha, known = self.lattice.axis, level.alpha, self.known[line]
        p = self.p(self.hits[0] + self.failures[0])[line[known]]
        x, order = opened(axis, self.lattice.x[known], p)
        p, points = np.nan_to_num(p[order]), line[known][order]
        toys = np.where(self.toys[points] > 0, self.toys[points], np.inf)
        spread = 2 * np.sqrt(alpha * (1 - alpha) / toys)
        rise = np.nan_to_num(self.observed[points], nan=1e12, posinf=1e12)

        def margin_of(p: Array) -> Array:
            # In standard deviations, which for a Gaussian are linear in the parameter.
            least = np.minimum(np.maximum(0.5 / toys, 1e-12), alpha / 2)
            found = sigmas(alpha) - sigmas(np.clip(p, least, 1)) - 1e-12
            return without_teeth(found, rise, p > alpha / 3, p > alpha - spread)

        return intervals(
            axis, x, (margin_of(p), margin_of(p - spread), margin_of(p + spread)), True
        )


class HypothesesTally(Tally):
    """Of the statistic of CLs under the hypothesis of a point, and under the null one.

    An upper limit has one point more, the null hypothesis itself. `excesses` counts its toys that
    look at least as much like a signal as the data do.
    """

    columns = ("t_point", "t_null")
    excesses = 0
    _bands: Integers | None = None

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self._values: dict[int, list[Array]] = {}
        self._stale: set[int] = set()
        self._kept = max(KEPT_VALUES // self.grid.size, 10 * FIRST_LOOK)
        self._bands = np.zeros((2, self.toys.size, BANDS.size), np.int64)

    @property
    def one_sided(self) -> bool:
        return "one_sided" in self.design.arrays

    @property
    def automatic(self) -> bool:
        return "needed" in self.design.arrays

    def add(self, rows: Rows) -> None:
        super().add(rows)
        # A failed toy counts for the point, as in `cls`.
        values = [
            np.where(rows[f"{name}_status"] == 0, rows[name], failed)
            for name, failed in zip(self.columns, (np.inf, -np.inf), strict=True)
        ]
        for point, part in by_point(rows, np.stack(values, 1)):
            if point == self.grid.size:
                self.excesses += int(np.sum(part[:, 1] <= self.observed[point] + TIE))
            elif room := self._kept - sum(map(len, parts := self._values.setdefault(point, []))):
                parts.append(part[:room])
                self._stale.add(point)

    def bands(self) -> Integers:
        """Like `hits`, at the five quantiles of the null hypothesis' toys in place of the data."""
        if self._bands is None:
            return np.zeros((2, self.toys.size, BANDS.size), np.int64)
        while self._stale:
            values = np.concatenate(self._values[point := self._stale.pop()])
            ranks = (len(values) * erfc(BANDS / math.sqrt(2)) / 2).astype(np.int64)
            quantiles = np.partition(values[:, 1], ranks)[ranks]
            self._bands[:, point] = (values[:, :, None] >= quantiles - TIE).sum(0)
        return self._bands

    def close(self) -> None:
        """Let go of the toys' values."""
        self.bands()
        self._values = {}

    def most(self, points: Integers) -> Integers:
        count = self.design.count
        discovery = max(min(10 * count, DISCOVERY_TOYS), count) if self.automatic else count
        return np.where(points < self.grid.size, count, discovery)

    def _done(self, points: Integers) -> Flags:
        done = self.settled(points)
        if self.automatic:
            done |= self._unreachable(sure=True)[points]
        if "expected" in self.design.arrays:
            done &= self._bands_settled(points)
            done[points == self.grid.size] = self.excesses >= DISCOVERY_HITS
        return done

    def _contoured(self, level: Level) -> list[Array]:
        expected: Any = self.expected().T if "expected" in self.design.arrays else []
        return [self.margin(level), *(self.margin_of(x, level) for x in expected)]

    def _bands_settled(self, points: Integers) -> Flags:
        """The expected values rise from band to band, so one that is low decides those before."""
        hits = self.bands()[:, points].astype(np.float64)
        toys = np.clip(self.toys[points], 1.0, self._kept)[:, None]
        low, high = self._combined(
            *(binomial_bound(hits, toys, np.array(BAND_LOG_ODDS), side) for side in (-1, 1))
        )
        high = np.minimum.accumulate(high[:, ::-1], 1)[:, ::-1]
        known = [(low > level.alpha) | (high < level.alpha) for level in self.design.levels]
        settled: Flags = np.all(known, (0, 2)) | (self.toys[points] >= self._kept)
        return settled

    def _unreachable(self, sure: bool = False) -> Flags:
        """Where the data lie so far in the null hypothesis' tail that no toy would reach them at a
        limit."""
        hits, toys = self.hits[1].astype(np.float64), self.toys.astype(np.float64)
        if self.one_sided:  # the tail is about the same at all points, and one method serves all
            tested = self.observed > 1
            hits, toys = (np.where(tested, x[tested].sum(), 0) for x in (hits, toys))
        hits = hits + sure * (3 * np.sqrt(hits) + 3)
        alpha = min(level.alpha for level in self.design.levels)
        found: Flags = (alpha * self.design.count * hits < FEWEST_HITS * toys) & (self.toys > 0)
        return found

    @property
    def bounded(self) -> Flags:
        """The points at which CLs is the bound exp(-t / 2) of any ratio of likelihoods."""
        return (self._unreachable() & self.automatic)[: self.grid.size]

    def _or_bound(self, cls: Array) -> Array:
        t = np.maximum(self.observed[: self.grid.size], 0)
        return np.where(self.bounded, np.exp(-t / 2), cls)

    def _ratio(self, above: Array, below: Array, otherwise: Array) -> Array:
        size = self.grid.size
        ratio = np.where(below > 0, np.minimum(above / np.maximum(below, 1e-300), 1), 1)[:size]
        return np.where(self.toys[:size] > 0, ratio, otherwise)

    def _not_zero(self, above: Array, below: Array, guess: Array) -> Array:
        """No hit at all counts as up to half a one, so that there is a logarithm to interpolate."""
        size, alpha = self.grid.size, min(level.alpha for level in self.design.levels)
        least = np.minimum(0.5, below[:size] * np.fmin(guess, alpha / 2))
        return np.where(above[:size] > 0, above[:size], least)

    def _counted(self, side: int) -> tuple[Array, Array]:
        """With the failed toys counted against the point (-1) or for it (+1)."""
        failures = self.failures * np.array([[side > 0], [side < 0]])
        above, below = (self.hits + failures).astype(np.float64)
        return above, below

    def cls(self, side: int) -> Array:
        return self._or_bound(self._ratio(*self._counted(side), self.design.arrays["asymptotic"]))

    def expected(self) -> Array:
        """A row for each point. Upper limits pool their neighbours' toys."""
        unknown = np.full((self.grid.size, BANDS.size), np.nan)
        asymptotic, columns = self.design.arrays.get("expected", unknown), []
        if self._bands is None:
            return unknown
        for k, own in enumerate(asymptotic.T):
            above, below = self.bands()[..., k].astype(np.float64)
            if self.one_sided:
                above, below, _ = self._pooled(above, below, np.log(np.fmax(own, 1e-300)))
            columns.append(self._ratio(self._not_zero(above, below, own), below, own))
        # The higher bands have more hits, and none lies under the one before.
        return np.minimum.accumulate(np.stack(columns[::-1], 1), 1)[:, ::-1]

    def _pooled(self, above: Array, below: Array, shape: Array) -> tuple[Array, Array, Array]:
        """The hits of each point and its neighbours, and the relative error of their ratio.

        shape: about ln CLs, by which the neighbours' are scaled. A fine grid thus gives a better
            limit, and not the outermost of many fluctuations.
        """
        shape = np.nan_to_num(shape[: self.grid.size], nan=-1e6, neginf=-1e6)
        # Under the best fit, q-tilde says nothing of the shape, but still of the distance.
        under = np.sqrt(np.maximum(-np.nan_to_num(self.observed[: self.grid.size]), 0))
        steps = np.maximum(abs(np.diff(shape)), abs(np.diff(under)))
        way = np.append(0, np.cumsum(np.minimum(steps, POOLED)))
        pooled = np.zeros((3, self.grid.size))
        for point in np.flatnonzero(self.toys[: self.grid.size]).tolist():
            first, last = np.searchsorted(way, way[point] + np.array([-POOLED, POOLED]) * 0.999)
            near = slice(first, last)
            weights = 1 - abs(way[near] - way[point]) / POOLED
            scaled = weights * np.exp(shape[near] - shape[point])
            a, b = weights @ above[near], scaled @ below[near]
            misses = 1 - np.stack([above[near], below[near]]) / np.maximum(self.toys[near], 1)
            variance = weights**2 @ (above[near] * misses[0]) / max(a, 1) ** 2
            variance += scaled**2 @ (below[near] * misses[1]) / max(b, 1) ** 2
            pooled[:, point] = a, b, math.sqrt(variance)
        return pooled[0], pooled[1], pooled[2]

    def smooth_cls(self) -> tuple[Array, Array]:
        """What decides, and its relative error."""
        above, below = (x[: self.grid.size] for x in self._counted(1))
        errors, bound = np.zeros((2, self.grid.size))
        if self.one_sided:
            bound = -np.maximum(self.observed[:-1], 0) / 2
            above, below, errors = self._pooled(above, below, bound)
        above = self._not_zero(above, below, np.exp(bound))
        cls = self._ratio(above, below, self.design.arrays["asymptotic"])
        return self._or_bound(cls), errors * ~self.bounded

    def margin(self, level: Level) -> Array:
        return self.margin_of(self.smooth_cls()[0], level)

    def asymptotic_margin(self, level: Level) -> Array:
        return self.margin_of(self.design.arrays["asymptotic"], level)

    @staticmethod
    def margin_of(cls: Array, level: Level) -> Array:
        found: Array = np.log(np.fmax(cls, 1e-300) / level.alpha)
        return found

    def intervals(self, level: Level) -> Any:
        if not (self.one_sided and self.toys.any()):
            return super().intervals(level)
        (cls, errors), axis = self.smooth_cls(), self.grid.axes[0]
        found = self.margin_of(cls, level)
        return intervals(axis, axis.even, (found, found - 2 * errors, found + 2 * errors), False)

    def _combined(self, low: Array, high: Array) -> tuple[Array, Array]:
        return low[0] / high[1], high[0] / np.maximum(low[1], 1e-300)
