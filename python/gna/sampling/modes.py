"""The minima from which chains start and between which they jump, each with a Gaussian's shape."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import EvaluationError, WiringError
from gna.fitting.fitter import Fitter
from gna.graph.axes import Array
from gna.sampling.posterior import Integers, Posterior

MAX_MODES = 64
MAX_NUMBERS = 20_000_000
# A minimum this much above the best holds 2e-9 as much, if it is as wide.
NEGLIGIBLE = 40.0
# A posterior that never falls by this rise of the statistic, however far out, has no integral.
PROPER = 10.0
FARTHEST = 1e60


@dataclass(frozen=True)
class Modes:
    """The best comes first.

    factors: triangular roots of the covariances. widths: the roots of their diagonals.
    shares: how often each is proposed, which follows its estimated weight.
    doubtful: elements without bounds that the best fit does not determine.
    """

    centres: Array
    statistic: Array
    factors: Array
    inverses: Array
    widths: Array
    log_volumes: Array
    shares: Array
    doubtful: list[str]

    def nearest(self, posterior: Posterior, points: Array) -> Integers:
        if len(self.centres) == 1:
            return np.zeros(len(points), np.intp)
        n, found = posterior.size, []
        offsets = 2 * np.log(self.widths).sum(axis=1) + self.statistic
        for rows in np.array_split(points, 1 + len(points) * self.centres.size // 2**17):
            away = posterior.shortest(rows[:, None] - self.centres)
            distances = np.square(away[..., :n] / self.widths).sum(axis=2) + offsets
            distances[away[..., n:].any(axis=2)] = np.inf  # another choice
            found.append(distances.argmin(axis=1))
        return np.concatenate(found)


def find_modes(posterior: Posterior) -> Modes:
    fitter, columns = posterior.fitter, posterior.columns
    rows = _minima(fitter, min(MAX_MODES, MAX_NUMBERS // columns.size**2))
    entries = np.zeros(len(rows), np.int64)
    raw = fitter.minimise(rows, fitter.fixed, entries, multistart=False)
    rows, continuous = raw.values.reshape(rows.shape), columns[: posterior.size]
    covariances = fitter.minimiser.covariance(raw).reshape(*rows.shape, -1)
    covariances = covariances[:, continuous[:, None], continuous]
    at_bound = fitter.at_bound(rows, fitter.fixed)[:, continuous]
    centres = rows[:, columns]
    factors = np.array(
        [
            _factor(posterior, centres[k], raw.statistic[k], covariances[k], at_bound[k], not k)
            for k in range(len(rows))
        ]
    )
    log_volumes = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
    weights = np.exp((logs := log_volumes - raw.statistic / 2) - logs.max())
    loose = np.isnan(np.diag(covariances[0])) & np.isinf(posterior.upper - posterior.lower)
    return Modes(
        centres,
        raw.statistic,
        factors,
        np.linalg.inv(factors / (widths := np.linalg.norm(factors, axis=2))[..., None])
        / widths[:, None],
        widths,
        log_volumes,
        0.7 * weights / weights.sum() + 0.3 / len(weights),
        [posterior.names[k] for k in np.flatnonzero(loose)],
    )


def _minima(fitter: Fitter, most: int) -> Array:
    """From every start and choice, each once."""
    start, fixed = fitter.start, fitter.fixed
    starts = np.unique(np.where(np.isnan(fitter._starts) | fixed, start, fitter._starts), axis=0)
    fits = fitter.run(starts, fixed, multistart=False, errors=True)
    statistic = np.where(np.isfinite(fits.statistic), fits.statistic, np.inf)
    if np.isinf(statistic.min()):
        fitter.minimise(start, fixed, np.zeros(0, np.int64))  # whose error names the node at fault
        raise EvaluationError("The statistic is not finite at any start.")
    left = np.argsort(statistic, kind="stable")
    left, kept = left[statistic[left] < statistic.min() + NEGLIGIBLE], list[int]()
    period = np.where(fitter.periodic, fitter.upper - fitter.lower, np.inf)
    while left.size and len(kept) < most:
        kept.append(best := left[0])
        away = abs(fits.values[left] - fits.values[best])
        apart = np.minimum(away, period - away) > 0.3 * np.fmin(fits.errors[best], np.inf)
        apart[:, list(fitter.choices)] = away[:, list(fitter.choices)] > 0
        # The error of an element at a bound, or in a flat direction, may span other minima.
        apart |= (statistic[left, None] > statistic[best] + 0.01) & (away > 0)
        left = left[apart.any(axis=1)]
    return fits.values[kept]


def _factor(
    posterior: Posterior,
    centre: Array,
    minimum: float,
    covariance: Array,
    at_bound: NDArray[np.bool_],
    is_best: bool,
) -> Array:
    """The Hessian's Gaussian, narrowed by bounds. Where there is none, widths are felt out."""
    errors = np.sqrt(np.diag(covariance))
    span, known = posterior.upper - posterior.lower, errors > 0
    # At a bound the statistic may rise in a line, which no Hessian shows.
    slopes = np.nan_to_num(posterior(centre[None])[1][0], posinf=0, neginf=0) * at_bound
    limits = np.hypot(slopes / 2, 3 / span)
    widths = 1 / np.hypot(1 / errors, limits)
    felt = np.minimum(_feel(posterior, centre, minimum, widths, is_best), span / 3)
    factor, block, units = np.diag(felt), np.ix_(known, known), errors[known]
    with suppress(np.linalg.LinAlgError):
        precision = np.linalg.inv(covariance[block] / units / units[:, None])
        narrowed = np.linalg.inv(precision + np.diag(np.square(limits[known] * units)))
        factor[block] = units[:, None] * np.linalg.cholesky(narrowed)
    return factor


def _feel(
    posterior: Posterior, centre: Array, minimum: float, errors: Array, is_best: bool
) -> Array:
    """How far each element can go alone until the statistic has risen by 1, on its wider side."""
    n = posterior.size
    element, sign, middle = np.tile(np.arange(n), 2), np.repeat([-1, 1], n), centre[:n]
    room = np.concatenate([middle - posterior.lower, posterior.upper - middle])
    room = np.where(posterior.periodic[element], (posterior.upper - posterior.lower)[element], room)
    least = np.maximum(1e-13 * abs(middle), 1 / FARTHEST)
    step = np.where(errors > 0, errors, least)[element]
    width, rise = np.zeros(2 * n), np.zeros(2 * n)
    enough = np.where(np.isinf(room) & is_best, PROPER, 1.0)
    going = np.flatnonzero(room > 0)
    while going.size:
        # The rungs of several rounds share a batch.
        rungs = int(np.clip(posterior.rows // going.size, 1, 16))
        steps = np.minimum(step[going] * 3.0 ** np.arange(rungs)[:, None], room[going])
        points = np.tile(centre, (rungs, going.size, 1))
        points[:, np.arange(going.size), element[going]] += sign[going] * steps
        found, _ = posterior(posterior.wrap(points.reshape(-1, centre.size)))
        for reached, values in zip(steps, found.reshape(steps.shape), strict=True):
            width[going] = np.where(rise[going] < 1, reached, width[going])
            rise[going] = np.maximum(
                rise[going], np.where(np.isnan(values), np.inf, values - minimum)
            )
        step[going] = 3 * steps[-1]
        going = going[
            (rise[going] < enough[going]) & (steps[-1] < np.minimum(room[going], FARTHEST))
        ]
    for k in np.flatnonzero(np.isinf(room) & (rise < enough)):
        raise WiringError(
            f'The posterior is improper in "{posterior.names[element[k]]}": the statistic stays low'
            f" however {'large' if sign[k] > 0 else 'far down'} it is. Give it bounds or a pull"
            " term, or fix it."
        )
    return np.asarray(width.reshape(2, n).max(axis=0))
