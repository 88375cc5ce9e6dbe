"""Tuning what all chains share: the metric, the step size and the length of a trajectory."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from gna.graph.axes import Array
from gna.sampling.chains import MAX_STEPS, Chains, Trajectories
from gna.sampling.posterior import Integers

ACCEPTANCE = 0.8
REFUSALS = 0.3
DIVERGENCES = 2e-4
# After a quarter of a turn, a point of a Gaussian has forgotten where it was.
QUARTER_TURN = math.pi / 2
LARGEST_STEP = 1.0
# Shares of the warm-up. The metric is estimated between each and the next.
WINDOWS = (0.1, 0.2, 0.4, 0.75)
ROWS_KEPT = 8192
# The old metric counts as this many draws.
PRIOR_DRAWS = 5


class Tuning:
    def __init__(self, size: int) -> None:
        self.step, self._reach = 0.7 * max(size, 1) ** -0.25, 1.0
        self.restart(1.0)

    @property
    def time(self) -> float:
        return QUARTER_TURN * self._longest * self._reach

    def restart(self, longest: float) -> None:
        self._longest, self._age, self._ceiling, self._allowed = longest, 0, LARGEST_STEP, 0.0

    def learn(self, last: Trajectories) -> None:
        self._age += 1
        gain = 2 / (self._age + 1) ** 0.7
        # Divergences are too rare to show in the acceptance.
        self._allowed += DIVERGENCES * last.diverged.size - last.diverged.sum()
        if self._allowed < 0:
            self._ceiling, self._allowed = max(0.8 * self.step, 0.02), 0.0
        # Smaller steps do not keep a trajectory out of what the graph refuses; a shorter one does.
        self._reach = min(self._reach * math.exp(gain * (REFUSALS - last.refused.mean())), 1)
        if not last.refused.all():
            self.step *= math.exp(gain * (last.acceptance[~last.refused].mean() - ACCEPTANCE))
        self.step = min(self.step, self._ceiling, self.time)


def warm_up(chains: Chains, iterations: int, done: Callable[[int], None]) -> Tuning:
    n = chains.posterior.size
    tuning = Tuning(n)
    first, *ends = (round(share * iterations) for share in WINDOWS)
    points: list[Array] = []
    gradients: list[Array] = []
    for k in range(iterations):
        tuning.learn(chains.advance(tuning.step, tuning.time))
        if n and first <= k < ends[-1]:
            end = next(end for end in ends if end > k)
            # Evenly spaced iterations, up to the window's last.
            if (end - 1 - k) % math.ceil((end - first) * chains.count / ROWS_KEPT) == 0:
                points.append(chains.state.x.copy())
                gradients.append(chains.state.gradient.copy())
            if k + 1 == end:
                if len(points) * chains.count >= 4 * PRIOR_DRAWS:
                    tuning.restart(_retune(chains, np.vstack(points), np.vstack(gradients)))
                first, points, gradients = end, [], []
        done(k + 1)
    return tuning


def _retune(chains: Chains, x: Array, gradients: Array) -> float:
    """Set the metric from a window's draws, and give the longest axis of the draws in its units.

    The draws' covariance C, and the inverse of the covariance G of their gradients, both estimate
    that of a Gaussian. Their errors cancel in the geometric mean, the solution of M G M = C, which
    is therefore exact as soon as the draws span the space.
    """
    posterior, n = chains.posterior, chains.posterior.size
    home = chains.modes.nearest(posterior, x)
    away = _centred(posterior.shortest(x - chains.modes.centres[home])[:, :n], home)
    units = np.linalg.norm(chains.factor, axis=1)
    white = np.linalg.solve(chains.factor / units[:, None], (away / units).T)
    pulled = _centred(gradients / 2, home) @ chains.factor
    # Where the density falls to 0 the gradient has no variance, and a few draws would rule G.
    lengths = np.linalg.norm(pulled, axis=1, keepdims=True)
    pulled *= np.fmin(2.5 * np.quantile(lengths, 0.8) / lengths, 1)
    prior = PRIOR_DRAWS * np.eye(n)
    spread, stiffness = (white @ white.T + prior) / len(x), (pulled.T @ pulled + prior) / len(x)
    if not np.isfinite(spread + stiffness).all():
        return 1.0
    values, vectors = np.linalg.eigh(stiffness)
    values = np.maximum(values, 1e-12 * values[-1])
    root, inverse_root = vectors * np.sqrt(values), vectors / np.sqrt(values)
    excess, axes = np.linalg.eigh(root.T @ spread @ root)
    excess = np.maximum(excess, 1e-12 * excess[-1])
    # These eigenvalues of C G are 1 or more, but for the noise of few draws. Where they are less, a
    # bound or a period holds the draws together and no gradient shows it, so M is C there.
    noise = math.sqrt(2 * n / len(x))
    variances = np.minimum(np.sqrt(excess), excess / max(1 - noise, 1e-6) ** 2)
    chains.set_metric(chains.factor @ inverse_root @ (axes * np.sqrt(variances)))
    return float(np.clip(excess[-1] ** 0.25 / (1 + noise), 1, MAX_STEPS))


def _centred(rows: Array, home: Integers) -> Array:
    """Less the mean of those near the same mode. Trajectories need not cross between modes."""
    result = rows.copy()
    for mode in np.unique(home):
        result[home == mode] -= rows[home == mode].mean(axis=0)
    return result
