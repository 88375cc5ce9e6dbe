"""Figures of whole scenes: the Doppler centroid of echoes, and how sharp or alike images are."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import WiringError
from gna.application import Array, as_array, in_threads
from gna.models.sar.echoes import as_echoes, pieces

# Each temporary of so many pixels stays in the cache.
_PIXELS_AT_ONCE = 2**16


def doppler_centroid(echoes: Any, prf: float, near: float = 0.0) -> float:
    """In Hz, from the mean step in phase between pulses (Madsen's correlation estimator).

    Echoes tell it only up to a multiple of the PRF, so this is the value nearest to `near`.

    >>> tone = np.exp(2j * np.pi * 0.25 * np.arange(8))[:, None]
    >>> round(doppler_centroid(tone, prf=1000, near=-900))
    -750
    """
    if not (0 < prf < math.inf and math.isfinite(near)):
        raise WiringError(f"`prf` must be positive and `near` finite, not {prf} and {near}.")
    source = as_echoes(echoes)
    total = sum(np.vdot(part[:-1], part[1:]) for _, part in source.stretches(complex, overlap=1))
    if not 0 < abs(total) < math.inf:
        raise source.error("no two consecutive pulses have a signal to take a Doppler centroid of")
    return nearest_alias(complex(total), prf, near)


def nearest_alias(correlation: complex, prf: float, near: float) -> float:
    """The frequency nearest to `near` that steps from pulse to pulse by the correlation's phase."""
    turns = float(np.angle(correlation)) / (2 * math.pi)
    return prf * (turns + round(near / prf - turns))


class Sharpness:
    """The entropy and contrast of an image, or of all the strips that have been added.

    With I = |pixel|^2 and q = I / sum(I), they are -sum(q ln q) and std(I) / mean(I). A sharper
    image has less entropy and more contrast.

    >>> Sharpness(np.array([[1, 1j], [0, 0]]))
    <Sharpness: entropy 0.693, contrast 1.00>
    """

    def __init__(self, image: Any = None) -> None:
        self._sums = np.zeros(4)
        if image is not None:
            self.add(image)

    def add(self, strip: Any) -> None:
        pixels = _checked(strip)
        spans = pieces(len(pixels), pixels.shape[1], _PIXELS_AT_ONCE)
        sums = np.sum(in_threads(lambda rows: _moments(pixels[rows]), spans), axis=0)
        if not np.isfinite(sums).all():
            raise WiringError("The image has pixels that are not finite, or too large to square.")
        self._sums += sums

    def _totals(self) -> list[float]:
        if not self._sums[1]:
            raise WiringError("An image of nothing but zeros has no entropy or contrast.")
        return list(map(float, self._sums))

    @property
    def entropy(self) -> float:
        _, energy, _, logs = self._totals()
        return math.log(energy) - logs / energy

    @property
    def contrast(self) -> float:
        count, energy, squares, _ = self._totals()
        return math.sqrt(max(count * (squares / energy) / energy - 1, 0))

    def __repr__(self) -> str:
        if not self._sums[1]:
            return "<Sharpness of nothing>"
        return f"<Sharpness: entropy {self.entropy:.3f}, contrast {self.contrast:.2f}>"


def _checked(image: Any) -> NDArray[Any]:
    pixels = as_array(image, "The image")
    if pixels.ndim != 2 or pixels.dtype.kind not in "fc" or not pixels.size:
        raise WiringError(f"An image is a complex matrix, not {pixels.dtype} of {pixels.shape}.")
    return pixels


def _moments(pixels: NDArray[Any]) -> list[float]:
    """The sums of 1, I, I^2 and I ln I."""
    with np.errstate(over="ignore", invalid="ignore"):
        amplitude = abs(pixels).ravel()
        power = np.square(amplitude, dtype=float)
        logs = np.log(np.maximum(amplitude, np.finfo(amplitude.dtype).tiny))
        return [power.size, power.sum(), (power * power).sum(), 2 * (power * logs).sum()]


def coherence(first: Any, second: Any, looks: int = 4) -> tuple[Array, Array]:
    """Maps of the coherence of two images, and of the first's phase less the second's, in radians.

    Each entry is of a cell of `looks` by `looks` pixels: the modulus and the angle of
    sum(a b*) / sqrt(sum |a|^2 sum |b|^2). Both are 0 where an image has nothing in the cell.

    >>> image = np.ones((2, 2), complex)
    >>> coherence(1j * image, image, looks=2)
    (array([[1.]]), array([[1.57079633]]))
    """
    a, b = _checked(first), _checked(second)
    if a.shape != b.shape:
        raise WiringError(f"The images have different shapes, {a.shape} and {b.shape}.")
    if not isinstance(looks, Integral) or looks < 1:
        raise WiringError(f"`looks` must be a whole number from 1 up, not {looks!r}.")

    def cells(values: NDArray[Any]) -> NDArray[Any]:
        for axis in (0, 1):
            values = np.add.reduceat(values, np.arange(0, values.shape[axis], looks), axis)
        return values

    def correlation(span: slice) -> NDArray[Any]:
        p, q = (image[span.start * looks : span.stop * looks].astype(complex) for image in (a, b))
        if not (np.isfinite(p).all() and np.isfinite(q).all()):
            raise WiringError("The images have pixels that are not finite.")
        norm = np.sqrt(cells(abs(p) ** 2)) * np.sqrt(cells(abs(q) ** 2))
        return np.asarray(cells(p * q.conj()) / np.where(norm > 0, norm, 1))

    spans = pieces(-(-len(a) // looks), looks * a.shape[1], _PIXELS_AT_ONCE)
    joined = np.concatenate(in_threads(correlation, spans))
    return np.minimum(abs(joined), 1), np.angle(joined)
