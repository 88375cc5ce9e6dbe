"""A track that was sampled at its own rate, as navigation systems give it."""

from typing import Any

import numpy as np

from gna import WiringError
from gna.application import Array

# A gap counts as a dropout if it exceeds both so many usual steps and so many seconds.
_STEPS, _SECONDS = 4, 0.25


class TimedTrack(np.ndarray[Any, np.dtype[np.float64]]):
    """Positions with their `times` in seconds. What is computed from it has no times."""

    times: Array | None = None


def at_pulses(
    times: Array, points: Array, pulses: int, prf: float, first: float | None, wavelength: float
) -> Array:
    """`first` is the time of the first pulse. Without it, as many rows as pulses are the pulses."""
    times, points = np.asarray(times, float), np.asarray(points, float)
    if first is None and len(times) == pulses:
        return points
    if not (finite := np.isfinite(points).all(axis=1) & np.isfinite(times)).all():
        raise WiringError(f"The track is not finite at row {finite.argmin()}.")
    if not (rising := np.diff(times) > 0).all():
        raise WiringError(
            f"The track's times must increase, but do not at row {rising.argmin() + 1}."
        )
    times, wanted = times - (first or 0), np.arange(pulses) / prf
    if len(times) < 4:
        raise WiringError(f"A track with times needs 4 positions or more, but has {len(times)}.")
    if times[0] > 0.5 / prf or times[-1] < wanted[-1] - 0.5 / prf:
        raise WiringError(
            f"The pulses last {wanted[-1]:.6g} s, but the track runs from {times[0]:.12g} to "
            f"{times[-1]:.12g} s after the first. Give its times in seconds, and the radar's "
            "`first_pulse_time` on the same clock."
        )
    low, high = np.searchsorted(times, wanted[[0, -1]])
    steps = np.diff(times[max(low - 1, 0) : high + 1])
    if steps.max(initial=0) > max(_STEPS * np.median(np.diff(times)), _SECONDS):
        start = times[max(low - 1, 0) + steps.argmax()]
        raise WiringError(
            f"The track has a gap of {steps.max():.3g} s, {start:.6g} s after the first pulse."
        )
    near = slice(max(low - 16, 0), high + 16)
    times, points = times[near], points[near]
    if len(times) >= 9:
        # At twice the step, a cubic's error is 16 times as large.
        between = slice(1, -1, 2)
        error = (_cubic(times[::2], points[::2], times[between]) - points[between]) / 16
        if (size := np.sqrt(np.mean(np.square(error).sum(axis=1)))) > wavelength / 16:
            raise WiringError(
                f"The track's positions, {np.median(steps):.3g} s apart, leave the antenna's "
                f"uncertain by {size:.2g} m between them, which would blur the image. "
                "Sample it faster."
            )
    return _cubic(times, points, wanted)


def _cubic(times: Array, points: Array, wanted: Array) -> Array:
    """Lagrange's polynomial through the four nearest points."""
    first = np.clip(np.searchsorted(times, wanted) - 2, 0, len(times) - 4)
    knots, result = times[first + np.arange(4)[:, None]], np.zeros((len(wanted), 3))
    for k in range(4):
        others = np.delete(knots, k, axis=0)
        result += (
            np.prod((wanted - others) / (knots[k] - others), axis=0)[:, None] * points[first + k]
        )
    return result
