"""R-hat and effective sample sizes, after Vehtari and others (2021), arXiv:1903.08008."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from gna.graph.axes import Array
from gna.sampling.marginals import Element

MAX_R_HAT = 1.01
LEAST_EFFECTIVE = 400
MOST_DIVERGENT = 5e-3  # A Poisson rate that lacks its bound at 0 has up to 3e-3, and is right.


class Convergence:
    """For arrays (chain, draw) of one shape. Each chain counts as its two halves."""

    def __init__(self, chains: int, draws: int) -> None:
        self._half = draws // 2
        self._count = count = 2 * chains * self._half
        lower = self._scores(np.arange(1, count // 2 + 1, dtype=np.float64))
        self._by_rank = np.concatenate([lower, -lower[::-1]])

    def __call__(self, x: Array) -> tuple[float, float, float]:
        """The rank-normalised R-hat, and the effective sizes in the bulk and in the 5% tails."""
        halves = np.concatenate([x[:, : self._half], x[:, -self._half :]])
        if halves.min() == halves.max():
            return math.nan, math.nan, math.nan
        bulk = self._normalised(halves)
        folded = self._normalised(abs(halves - np.median(halves)))
        tails = [_effective_size((halves <= q) * 1.0) for q in np.quantile(x, [0.05, 0.95])]
        return float(np.fmax(_r_hat(bulk), _r_hat(folded))), _effective_size(bulk), min(tails)

    def _scores(self, ranks: Array) -> Array:
        shares = (ranks - 3 / 8) / (self._count + 1 / 4)
        return np.fromiter(map(NormalDist().inv_cdf, shares), np.float64, shares.size)

    def _normalised(self, x: Array) -> Array:
        """Normal scores of the ranks. Equal draws share their mean rank."""
        order = x.argsort(axis=None)
        ordered = x.ravel()[order]
        edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        twice = edges[:-1] + edges[1:] - 1
        scores = self._by_rank[twice // 2]
        scores[twice % 2 == 1] = self._scores(twice[twice % 2 == 1] / 2 + 1)
        result = np.empty(x.size)
        result[order] = np.repeat(scores, np.diff(edges))
        return result.reshape(x.shape)


def _r_hat(x: Array) -> float:
    n = x.shape[1]
    within, between = x.var(axis=1, ddof=1).mean(), x.mean(axis=1).var(ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.sqrt((n - 1) / n + between / within))


def _effective_size(x: Array) -> float:
    if x.min() == x.max():
        return x.size
    n, means = x.shape[1], x.mean(axis=1)
    spectra = np.fft.rfft(x - means[:, None], 2 * n)
    covariance = np.fft.irfft((spectra.real**2 + spectra.imag**2).mean(axis=0))[:n] / n
    rho = 1 - (covariance[0] * n / (n - 1) - covariance) / (covariance[0] + means.var(ddof=1))
    rho[0] = 1
    # Geyer: sums of neighbouring lags are positive and fall. The rest is noise.
    pairs = rho[: max((n - 1) // 2, 1) * 2].reshape(-1, 2).sum(axis=1)
    last = int(np.argmax(pairs <= 0)) if (pairs <= 0).any() else pairs.size - 1
    time = 2 * np.minimum.accumulate(pairs[:last]).sum() - 1 + max(rho[2 * last], 0)
    return float(x.size / max(time, 1 / math.log10(x.size)))


def complaint(
    elements: list[Element], checks: Array, divergences: int, trajectories: int, doubtful: list[str]
) -> str | None:
    """checks: what `Convergence` gives for each element. doubtful: as in `Modes`."""
    r_hat, effective = checks[:, 0], checks[:, 1:].min(axis=1)
    names = np.array([element.name for element in elements])
    findings = []
    if (stuck := np.isnan(r_hat) & [not (e.fixed or e.choices) for e in elements]).any():
        findings.append(f"{_listed(names[stuck])} never moved")
    if (high := r_hat > MAX_R_HAT).any():
        worst = names[high][np.argsort(-r_hat[high])]
        findings.append(f"R-hat is up to {r_hat[high].max():.3f} for {_listed(worst)}")
    if (few := effective < LEAST_EFFECTIVE).any():
        worst = names[few][np.argsort(effective[few])]
        findings.append(f"only {effective[few].min():.0f} effective draws of {_listed(worst)}")
    advice = ["Take more draws and a longer warm-up"] * bool(findings)
    if loose := [name for name in names[r_hat > 1.1] if name in doubtful]:
        advice = [f"The posterior may be improper in {_listed(loose)}: bound, constrain or fix one"]
    if divergences > MOST_DIVERGENT * trajectories:
        findings.append(f"{divergences} of {trajectories} trajectories diverged")
        advice.append("Divergences mark a place too narrow for the steps, which the draws may miss")
    if not findings:
        return None
    return ". ".join([f"the chains have not converged: {'; '.join(findings)}", *advice])


def _listed(names: Any) -> str:
    return ", ".join(names[:4]) + f" and {len(names) - 4} more" * (len(names) > 4)
