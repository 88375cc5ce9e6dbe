"""Whether a track lies within what motion compensation can undo."""

import math

import numpy as np

from gna.application import Array, warn
from gna.models.sar.radar import Radar

# Of the nominal speed, and of the swath.
_SPEED_TOLERANCE = 0.1
_SHIFT_TOLERANCE = 0.25


def sight_error(radar: Radar, y: Array, z: Array, r: float) -> Array:
    """How much further the beam's centre at range r is than from the nominal track."""
    across = math.sqrt(r**2 - (radar.height or 0) ** 2) - radar.side * y
    slant = np.sqrt((r * math.tan(radar.squint)) ** 2 + across**2 + z**2)
    return np.asarray(slant - r / math.cos(radar.squint))


def swath_errors(radar: Radar, track: Array, samples: int) -> tuple[Array, Array, list[Array]]:
    """For each line: x, the sight error at mid-swath, and what is left of it at either edge."""
    x, y, z = track[:: radar.presum].T
    middle = sight_error(radar, y, z, radar.reference_range(samples))
    return x, middle, [sight_error(radar, y, z, r) - middle for r in radar.ranges(samples)[[0, -1]]]


def warn_of_track(radar: Radar, track: Array, samples: int) -> None:
    """A track in another frame or other units would blur the image without any error."""
    if len(track) < 2:
        return
    speed = (track[-1, 0] - track[0, 0]) * radar.prf / (len(track) - 1)
    if abs(speed / radar.speed - 1) > _SPEED_TOLERANCE:
        warn(
            f"the track's x advances at {speed:.4g} m/s, but the radar's speed is "
            f"{radar.speed:g}; is it in metres, along the flight?"
        )
        return
    x, middle, edges = swath_errors(radar, track, samples)
    if (shift := abs(middle).max()) > _SHIFT_TOLERANCE * samples * radar.range_spacing:
        warn(
            f"the track strays {shift:.4g} m along the line of sight from y = 0, z = "
            f"{radar.height:g}; is it in the frame of the nominal track?"
        )
        return
    # Noise in single positions is not what spreads the spectrum, so slopes span some lines.
    step = min(16, len(x) - 1)
    if step:
        slope = max(abs((e[step:] - e[:-step]) / (x[step:] - x[:-step])).max() for e in edges)
        drift = 2 * radar.speed * slope / radar.wavelength
        if radar.processed_bandwidth / 2 + drift > 0.505 * radar.line_rate:
            warn(
                f"the motion shifts Doppler frequencies by up to {drift:.3g} Hz, so the edges of "
                "the band alias; lower presum, or set doppler_bandwidth below "
                f"{max(radar.line_rate - 2 * drift, 0):.4g} Hz"
            )
