"""Chains that move in step: Hamiltonian trajectories, and jumps between modes and choices."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gna.base.errors import EvaluationError
from gna.fitting.fitter import Mask
from gna.graph.axes import Array
from gna.sampling.modes import Modes
from gna.sampling.posterior import Integers, Posterior

MAX_STEPS = 128
MAX_BOUNCES = 100
# An error of the energy from which a trajectory does not come back.
DIVERGENT = 1000.0
TIMID = 0.08  # The share of trajectories with up to 100 times smaller steps.
GRAZING = 0.3  # of a step


@dataclass
class State:
    """A row for each chain. The statistic is infinite where a point is refused."""

    x: Array
    statistic: Array
    gradient: Array

    def adopt(self, other: State, where: Mask) -> None:
        rows = np.flatnonzero(where)
        for name, own in vars(self).items():
            own[rows] = getattr(other, name)[rows]


@dataclass(frozen=True)
class Trajectories:
    acceptance: Array  # the probability
    diverged: Mask
    refused: Mask


class Chains:
    """factor: a root of the metric, the covariance that the posterior is taken to have."""

    def __init__(self, posterior: Posterior, modes: Modes, seed: int) -> None:
        self.posterior, self.modes, self.count = posterior, modes, posterior.rows
        self.random = np.random.Generator(np.random.PCG64(seed))
        self._walls = np.flatnonzero(
            (np.isfinite(posterior.lower) | np.isfinite(posterior.upper)) & ~posterior.periodic
        )
        self.set_metric(modes.factors[0])
        self.state = self._scattered()

    def set_metric(self, factor: Array) -> None:
        self.factor, self._widths = factor, np.linalg.norm(factor[self._walls], axis=1)

    def at(self, x: Array) -> State:
        statistic, gradient = self.posterior(self.posterior.wrap(x))
        statistic[~np.isfinite(statistic)] = np.inf
        # Leapfrog keeps the posterior under any force that depends on the point alone, so a point
        # without a slope is crossed in free flight. To refuse it would cut its region away.
        gradient[~np.isfinite(gradient)] = 0
        return State(x, statistic, gradient)

    def _scattered(self) -> State:
        """Around the modes and wider than they are, so that R-hat has something to notice."""
        modes, n = self.modes, self.posterior.size
        home = np.searchsorted(modes.shares.cumsum(), (np.arange(self.count) + 0.5) / self.count)
        state, lost = None, np.ones(self.count, bool)
        for attempt in range(60):
            x = modes.centres[home]
            for k in np.unique(home):
                normal = self.random.standard_normal(((home == k).sum(), n))
                time = np.full((len(normal), 1), 1.5 * 0.7**attempt)
                x[home == k], _ = self._drift(x[home == k], normal, time, modes.factors[k])
            trial = self.at(x)
            state = state or trial
            state.adopt(trial, lost)
            high = state.statistic - modes.statistic[home] > 5 * n + 30
            if not (lost := np.isinf(state.statistic) | (high & (attempt < 30))).any():
                return state
        raise EvaluationError("The statistic is not finite around the best fit.")

    def _drift(self, x: Array, momentum: Array, time: Array, factor: Array) -> tuple[Array, Mask]:
        """The points after free flight, and those that were trapped. The momenta change in place.

        Bounds are mirrors in the space in which the metric is 1. A change of variables would
        bend the ridge along which a bounded signal trades against its background.
        """
        n, walls = self.posterior.size, self._walls
        lower, upper, normals = (
            self.posterior.lower[walls],
            self.posterior.upper[walls],
            factor[walls],
        )
        end, trapped = np.empty_like(x), np.zeros(len(x), bool)
        np.matmul(time * momentum, factor.T, out=end[:, :n])
        end[:, n:] = 0
        end += x
        rows = np.flatnonzero(((end[:, walls] < lower) | (end[:, walls] > upper)).any(axis=1))
        here, left = x[rows, :n], time[rows]
        for _ in range(MAX_BOUNCES):
            if not rows.size:
                break
            velocity = momentum[rows] @ factor.T
            towards = velocity[:, walls]
            until = abs((np.where(towards > 0, upper, lower) - here[:, walls]) / towards)
            wall = np.nan_to_num(until, copy=False, nan=np.inf).argmin(axis=1)
            flight = np.minimum(until.min(axis=1, keepdims=True), left)
            here += flight * velocity
            here[:, walls] = here[:, walls].clip(lower, upper)
            end[rows, :n], left = here, left - flight
            hit = left[:, 0] > 0
            rows, here, left, normal = rows[hit], here[hit], left[hit], normals[wall[hit]]
            normal /= np.linalg.norm(normal, axis=1, keepdims=True)
            momentum[rows] -= 2 * normal * (normal * momentum[rows]).sum(axis=1, keepdims=True)
        trapped[rows] = True
        return end, trapped

    def _accept(self, trial: State, log_ratio: Array) -> Mask:
        accepted = -self.random.standard_exponential(self.count) < log_ratio
        self.state.adopt(trial, accepted)
        return accepted

    def leapfrog(self, step: float, time: float) -> Trajectories:
        """Leapfrog for about this time, in units of the metric. All chains take as many steps.

        Each has its own step size, so that none is caught in a resonance or in a narrow place.
        """
        random, start, n = self.random, self.state, self.posterior.size
        steps = min(max(math.floor(time / step + random.random()), 1), MAX_STEPS)
        size = step * random.uniform(0.5, 1.5, (self.count, 1))
        size *= np.where(random.random(size.shape) < TIMID, 0.01 ** random.random(size.shape), 1)
        momentum = random.standard_normal((self.count, n))
        energy = start.statistic + np.einsum("ij,ij->i", momentum, momentum)
        ended, refused, diverged = np.zeros((3, self.count), bool)
        half_kick = size / 4  # The potential is half the statistic.
        now, kick = start, half_kick * (start.gradient @ self.factor)
        for _ in range(steps):
            momentum -= kick
            momentum[ended] = 0
            x, trapped = self._drift(before := now.x, momentum, size, self.factor)
            x[ended] = start.x[ended]  # where they cannot upset the batch
            now = self.at(x)
            np.multiply(np.matmul(now.gradient, self.factor, out=kick), half_kick, out=kick)
            momentum -= kick
            error = (now.statistic + np.einsum("ij,ij->i", momentum, momentum) - energy) / 2
            if (rows := np.flatnonzero((trapped | ~(error < DIVERGENT)) & ~ended)).size:
                ended[rows], refused[rows] = True, np.isinf(now.statistic[rows])
                near = [self._near_a_bound(points[rows], size[rows]) for points in (before, x)]
                diverged[rows] = ~(refused[rows] | near[0] | near[1])
        error[ended] = np.inf
        self._accept(now, -error)
        return Trajectories(np.exp(np.minimum(-error, 0)), diverged, refused)

    def _near_a_bound(self, x: Array, size: Array) -> Mask:
        """A density that falls to 0 at a bound kicks without limit there, and yet hides nothing."""
        walls, posterior = self._walls, self.posterior
        gaps = np.minimum(
            x[:, walls] - posterior.lower[walls], posterior.upper[walls] - x[:, walls]
        )
        return np.asarray((gaps < GRAZING * size * self._widths).any(axis=1))

    def jump(self) -> Mask:
        """From the nearest mode to a random one, to the place that corresponds to the present one.

        The move is its own inverse wherever the new point is nearest to the new mode.
        """
        posterior, modes, n = self.posterior, self.modes, self.posterior.size
        x = self.state.x
        old = modes.nearest(posterior, x)
        new = self.random.choice(len(modes.shares), self.count, p=modes.shares)
        away = posterior.shortest(x - modes.centres[old])
        possible = (old != new) & ~away[:, n:].any(axis=1)
        away = _each(modes.factors, new, _each(modes.inverses, old, away[:, :n]))
        possible &= (abs(away[:, posterior.circles]) < posterior.periods / 2).all(axis=1)
        to = modes.centres[new]
        to[:, :n] += away
        inside = (posterior.lower < posterior.wrap(to)[:, :n]) & (to[:, :n] < posterior.upper)
        possible &= inside.all(axis=1) & (modes.nearest(posterior, to) == new)
        trial = self.at(np.where(possible[:, None], to, x))
        odds = modes.log_volumes - np.log(modes.shares)
        ratio = (self.state.statistic - trial.statistic) / 2 + odds[new] - odds[old]
        return self._accept(trial, np.where(possible, ratio, -np.inf))

    def choose(self) -> None:
        """Another choice of one discrete element, more often a near one, and all else as it is."""
        posterior, random = self.posterior, self.random
        x = self.state.x.copy()
        which = random.integers(len(posterior.choices), size=self.count)
        for k, choices in enumerate(posterior.choices):
            column = x[:, posterior.size + k]
            # Some stay, or two equal choices would alternate for ever.
            reach = (choices.size + 1) ** random.random(self.count) - 0.3
            shift = reach.astype(np.int64) * random.choice([-1, 1], self.count) * (which == k)
            column[:] = choices[(np.searchsorted(choices, column) + shift) % choices.size]
        trial = self.at(x)
        self._accept(trial, (self.state.statistic - trial.statistic) / 2)

    def advance(self, step: float, time: float) -> Trajectories:
        if len(self.modes.shares) > 1:
            self.jump()
        if self.posterior.choices:
            self.choose()
        if self.posterior.size:
            return self.leapfrog(step, time)
        return Trajectories(np.ones(self.count), *np.zeros((2, self.count), bool))


def _each(matrices: Array, which: Integers, vectors: Array) -> Array:
    """Each row times the matrix that `which` names for it."""
    result = np.empty_like(vectors)
    for k in np.unique(which):
        result[which == k] = vectors[which == k] @ matrices[k].T
    return result
