"""Drift times in events that have a trigger, and whether a calibration suits them."""

from collections.abc import Container

import numpy as np

from gna import Table, WiringError
from gna.models.stt.calibration import Calibration

_NAMES = ("time", "drift_time")
# In longest drift times: how far resolution and time of flight take a hit beyond the curve.
_SLACK = 0.15
# The share of hits that may be out of time, as noise is.
_STRAYS = 0.25
# From so many hits on, their radii fill the tubes evenly, to within this share.
_MANY, _UNEVEN = 300, 0.15


def time_column(columns: Container[str], calibrated: bool) -> str | None:
    """The column that the radii come from, or None if they are given or lacking.

    Radii are times that were calibrated already, so they come first unless a calibration is given.
    """
    names = [name for name in _NAMES if name in columns]
    if calibrated and not names:
        raise WiringError('A calibration was given, but these hits have no column "time".')
    if "radius" in columns and not calibrated:
        return None
    if len(names) > 1:
        raise WiringError('These hits have both "time" and "drift_time". Give one of them.')
    return names[0] if names else None


def check(hits: Table, name: str, curve: Calibration, made_up: bool) -> None:
    """Refuse times in another unit or from another zero, and a made-up curve that is far off."""
    time = np.asarray(hits[name])
    if time.ndim != 1 or time.dtype.kind not in "iuf":
        raise WiringError(f'A hit\'s "{name}" must be one number.')
    if not np.isfinite(time).all():
        row = int(np.argmin(np.isfinite(time)))
        raise WiringError(f"Row {row}: the drift time must be finite, not {time[row]}.")
    time = time[:: len(time) // 2**14 + 1]
    first, last = curve.time[[0, -1]]
    inside = abs(time - (first + last) / 2) <= (0.5 + _SLACK) * (last - first)
    remedy = "Give times in ns after the trigger, and the calibration of these tubes."
    if (~inside).sum() > _STRAYS * len(time) + 2:
        raise WiringError(
            f"{1 - inside.mean():.0%} of the drift times lie outside the calibration's {first:g} to"
            f" {last:g} ns; their median is {np.median(time):g}. {remedy}"
        )
    if inside.sum() < _MANY:
        return
    reach = np.sort(curve.radius_at(time[inside])) / curve.radius[-1]
    uneven = abs(reach - np.linspace(0, 1, len(reach))).max()
    if uneven > (_UNEVEN if made_up else 4 * _UNEVEN):
        raise WiringError(
            f"The drift times do not fill the tubes by the {'default' if made_up else 'given'}"
            f" calibration: 90% are below {np.quantile(time[inside], 0.9):.3g} ns, where it expects"
            f" {curve.time_at(0.9 * curve.radius[-1]):.3g} ns. {remedy}"
        )
