"""CLs and its expected values from Asimov data, without toys."""

from __future__ import annotations

import math

import numpy as np

from gna.graph.axes import Array
from gna.inference.profiles.levels import FAR, TIE, erfc

# The expected values, in standard deviations of the limit: the first is the strongest.
BANDS = np.array([-2.0, -1, 0, 1, 2])
# The Gaussian approximation assumes that the two Asimov values of T are alike in size.
LOPSIDED = 2


def _log_tail(z: Array) -> Array:
    """ln P(Z >= z) for a unit Gaussian."""
    x = z / math.sqrt(2)
    far = -(x**2) - np.log(2 * math.sqrt(math.pi) * x) + np.log1p(-0.5 / x**2)
    return np.where(x < 25, np.log(erfc(x) / 2), far)


def gaussian_cls(t: Array, at_point: Array, at_null: Array) -> Array:
    """From the data's T, and that of each hypothesis' Asimov data."""
    with np.errstate(all="ignore"):
        tail = _log_tail((t - at_point) / np.sqrt(4 * abs(at_point)))
        # Where the null hypothesis can imitate the point but not the reverse, they are nested. T is
        # then no narrow Gaussian at the point, but a chi-square: here of two degrees of freedom.
        tail = np.where(LOPSIDED * abs(at_point) < abs(at_null), np.fmax(tail, -t / 2), tail)
        cls = np.exp(np.minimum(tail - _log_tail((t - at_null) / np.sqrt(4 * abs(at_null))), 0))
    # Hypotheses that differ by no more than a fit resolves cannot be told apart.
    cls = np.where(abs(at_null) < TIE, 1, cls)
    return np.where(t > FAR, 0, cls)


def gaussian_expected(at_point: Array, at_null: Array) -> Array:
    """A row for each point. One without Asimov fits is far from the null hypothesis."""
    at_point, at_null = at_point[:, None], at_null[:, None]
    t = np.nan_to_num(at_null - 2 * BANDS * np.sqrt(abs(at_null)), nan=np.inf)
    return gaussian_cls(t, at_point, at_null)


def one_sided_cls(q: Array, asimov: Array) -> Array:
    """Of q-tilde: Cowan, Cranmer, Gross and Vitells, arXiv:1007.1727, equations 65 and 66."""
    q, root = np.maximum(q, 0), np.sqrt(np.maximum(asimov, 0))
    with np.errstate(all="ignore"):
        z = np.where(q <= asimov, np.sqrt(q) - root, (q - asimov) / (2 * root))
        cls = np.exp(np.minimum(_log_tail(z + root) - _log_tail(z), 0))
    return np.where(q == np.inf, 0, np.where(asimov < TIE, 1, np.where(root == np.inf, 0, cls)))


def one_sided_expected(asimov: Array) -> Array:
    root = np.sqrt(np.clip(np.nan_to_num(asimov, nan=np.inf), 0, 1e12))[:, None]
    with np.errstate(all="ignore"):
        expected: Array = np.exp(_log_tail(root - BANDS) - _log_tail(-BANDS))
    return expected
