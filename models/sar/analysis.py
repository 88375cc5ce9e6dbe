"""The response of an image to a point: where it peaks, how wide it is, and its sidelobes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import WiringError
from gna.application import Array
from gna.models.sar.radar import LIGHT_SPEED, Radar
from gna.models.sar.simulation import Target

_PATCH = 64
# Points to a pixel along a cut.
_FINE = 32
# The peak is looked for within so many pixels, and the sidelobes within so many cells.
_SEARCH = 2
_CELLS = 10


@dataclass(frozen=True)
class Cut:
    """Through a peak. `offset` from the target and the 3 dB `width` are in metres.

    pslr: the highest sidelobe's power over the peak's, in dB.
    islr: the energy of the sidelobes within ten cells over that of the main lobe, in dB.
    """

    offset: float
    width: float
    pslr: float
    islr: float


@dataclass(frozen=True)
class Response:
    """What `analyse` finds. The peak, of amplitude `peak`, is at the pixel (`line`, `sample`).

    gain: the peak over that of an ideal image of the target.
    phase_error: at the target's true position, in radians.
    """

    line: float
    sample: float
    peak: float
    gain: float
    phase_error: float
    azimuth: Cut
    range: Cut


class _Patch:
    """The Fourier series through the pixels around a place, which wrap around as an FFT's do."""

    def __init__(self, image: Any, radar: Radar, line: float, sample: float) -> None:
        self._corner = [round(at) - _PATCH // 2 for at in (line, sample)]
        rows, columns = (
            (first + np.arange(_PATCH)) % size
            for first, size in zip(self._corner, image.shape, strict=True)
        )
        pixels = np.array([image[row][columns] for row in rows], complex)
        if not np.isfinite(pixels).all():
            raise WiringError(f"The image is not finite around pixel ({line:.0f}, {sample:.0f}).")
        self._spectrum = np.fft.fft2(pixels) / pixels.size
        # In cycles per pixel. A squinted image's spectrum is not centred on zero in range either.
        centres = (
            radar.doppler_centroid / radar.line_rate,
            radar.carrier * (math.cos(radar.squint) - 1) / radar.sampling_rate,
        )
        bins = np.arange(_PATCH) / _PATCH
        self._cycles = [bins - np.floor(bins - centre + 0.5) for centre in centres]

    def _waves(self, axis: int, at: Any) -> NDArray[Any]:
        return np.exp(2j * np.pi * np.outer(at - self._corner[axis], self._cycles[axis]))

    def along(self, lines: Any, samples: Any) -> Any:
        return (self._waves(0, lines) * (self._waves(1, samples) @ self._spectrum.T)).sum(axis=1)

    def peak_near(self, line: float, sample: float) -> tuple[float, float]:
        for reach in (_SEARCH, _SEARCH / 16):
            steps = np.linspace(-reach, reach, 65)
            grid = self._waves(0, line + steps) @ self._spectrum @ self._waves(1, sample + steps).T
            row, column = np.unravel_index(abs(grid).argmax(), grid.shape)
            line, sample = line + float(steps[row]), sample + float(steps[column])
        return line, sample


def analyse(image: Any, radar: Radar, target: Target, start: float = 0.0) -> Response:
    """Measure the brightest point within two pixels of a target.

    `start` is the x of the first pulse. The cut in range follows the direction of the look. A width
    or a sidelobe that the patch of 64 by 64 pixels does not hold is NaN.
    """
    if len(image.shape) != 2:
        raise WiringError(f"An image has lines and samples, not the shape {image.shape}.")
    target, dx, dr = Target(*target), radar.line_spacing, radar.range_spacing
    true_line = (target.x - start) / dx - radar.shift(image.shape[1])
    true_sample = (target.range - radar.near_range) / dr
    if not (0 <= true_line <= image.shape[0] - 1 and 0 <= true_sample <= image.shape[1] - 1):
        raise WiringError(
            f"{target} is at pixel ({true_line:.1f}, {true_sample:.1f}), outside the image "
            f"of shape {image.shape}."
        )
    patch = _Patch(image, radar, true_line, true_sample)
    line, sample = patch.peak_near(true_line, true_sample)
    peak = float(abs(patch.along(line, sample)[0]))

    def cut(offset: float, cell: float, spacing: float, direction: tuple[float, float]) -> Cut:
        reach = int(min(_CELLS * cell / spacing, _PATCH / 2 - _SEARCH) * _FINE)
        metres = np.arange(-reach, reach + 1) * spacing / _FINE
        values = patch.along(line + metres * direction[0], sample + metres * direction[1])
        return Cut(offset, *_lobes(abs(values) ** 2, spacing / _FINE))

    Ba, B = radar.processed_bandwidth, radar.bandwidth
    look = (math.tan(radar.squint) / dx, 1 / dr)
    ideal = target.amplitude * np.exp(-4j * np.pi * target.range / radar.wavelength)
    return Response(
        line,
        sample,
        peak,
        gain=peak / float(abs(ideal)) / _compression_gain(radar, target.range)
        if ideal
        else math.nan,
        phase_error=float(np.angle(patch.along(true_line, true_sample)[0] * np.conj(ideal))),
        azimuth=cut((line - true_line) * dx, radar.speed / Ba, dx, (1 / dx, 0)),
        range=cut((sample - true_sample) * dr, LIGHT_SPEED / (2 * B), dr, look),
    )


def _compression_gain(radar: Radar, r: float) -> float:
    """The root of both time-bandwidth products, times the mean of both windows."""
    azimuth_rate = 2 * radar.speed**2 * math.cos(radar.squint) ** 3 / (radar.wavelength * r)
    products = radar.bandwidth * radar.pulse_length * radar.processed_bandwidth**2 / azimuth_rate
    return math.sqrt(products) * radar.window**2


def _lobes(power: Array, step: float) -> tuple[float, float, float]:
    """The width, PSLR and ISLR of a cut that peaks in its middle."""
    middle = len(power) // 2
    top, width, main, sidelobes = power[middle], 0.0, -power[middle], []
    for side in (power[middle:], power[middle::-1]):
        if not (below := np.flatnonzero(side < top / 2)).size:
            return math.nan, math.nan, math.nan
        k = below[0]
        width += step * (k - (top / 2 - side[k]) / (side[k - 1] - side[k]))
        rising = k + np.flatnonzero(np.diff(side[k:]) > 0)
        end = rising[0] if rising.size else len(side)
        main += side[:end].sum()
        sidelobes.append(side[end:])
    if not all(map(len, sidelobes)):
        return float(width), math.nan, math.nan
    outer = np.concatenate(sidelobes)
    return float(width), 10 * math.log10(outer.max() / top), 10 * math.log10(outer.sum() / main)
