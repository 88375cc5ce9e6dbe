"""The zeros around echoes that keep the chain's Fourier transforms from wrapping them around."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import WiringError, fast_length
from gna.application import Array
from gna.models.sar.motion import swath_errors
from gna.models.sar.radar import LIGHT_SPEED, Radar

# For the sidelobes of a pulse's ends, and of a delay.
_SPARE_SAMPLES = 32
# Far more than any radar has, as a pulse or an aperture in the wrong units would be.
_LONGEST_MARGIN = 2**17
# On each side of the sinc of the second order.
_TAPS = 8


@dataclass(frozen=True)
class Padding:
    """guard: samples on each side of the swath, for echoes that motion moves across its edges.
    shifted, compressed: the lengths of the transforms that delay and compress a pulse.
    lines: the length of the transforms along azimuth.
    recorded: those of the lines that may hold echoes. The rest are zeros.
    """

    guard: int
    shifted: int
    compressed: int
    lines: int
    recorded: int

    @classmethod
    def around(
        cls, radar: Radar, lines: int, samples: int, track: Array | None, filtered: bool
    ) -> Padding:
        """For an image of this size. A filter may spread an echo over half a pulse's samples."""
        guard, margin, recorded = _guard(radar, samples, track), radar.margin(samples), lines
        range_margin = radar.range_margin(samples)
        if max(margin, range_margin) > _LONGEST_MARGIN:
            raise WiringError(
                f"A target's echoes would reach over {margin} lines and "
                f"{range_margin} samples to each side, but the limit is "
                f"{_LONGEST_MARGIN}. Are pulse_length, near_range and speed in s, m and m/s?"
            )
        if track is not None:
            flown = (track[-1, 0] - track[0, 0]) / radar.line_spacing
            recorded = int(np.clip(flown + 1, lines, lines + margin))
        width = samples + 2 * guard + _SPARE_SAMPLES
        return cls(
            guard,
            fast_length(width + _SPARE_SAMPLES + filtered * (samples // 2)),
            fast_length(width + range_margin),
            total := fast_length(recorded + margin),
            total - margin,
        )

    def of_block(self, lines: int) -> Padding:
        """A block has none along azimuth, since its margins are dropped."""
        return replace(self, lines=lines, recorded=lines)

    def response(self, filter: NDArray[Any]) -> NDArray[Any]:
        """Over the `shifted` frequencies, with the same impulse response around a delay of 0."""
        count, taps = len(filter), np.zeros(self.shifted, complex)
        delays = np.arange(-(count // 2), count // 2 + 1)
        taps[delays] = np.fft.ifft(filter.astype(complex))[delays]
        taps[delays[[0, -1]]] *= 1 if count % 2 else 0.5
        return np.fft.fft(taps)


def _guard(radar: Radar, samples: int, track: Array | None) -> int:
    metres, taps = abs(radar.delay) * LIGHT_SPEED / 2, 0
    if track is not None:
        x, middle, edges = swath_errors(radar, track, samples)
        metres, taps = metres + abs(middle).max(), _TAPS
        for r, rest in (
            zip(radar.ranges(samples)[[0, -1]], edges, strict=True) if len(x) > 1 else ()
        ):
            metres = max(
                metres, abs(rest + r * math.tan(radar.squint) * np.gradient(rest, x)).max()
            )
    # What lies further off is a mistake, which the first order then names.
    wanted = min(metres / radar.range_spacing + taps, samples + 64)
    return 8 * math.ceil(wanted / 8)
