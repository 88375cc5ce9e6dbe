"""Which column has the drift times, in events that have a trigger."""

from collections.abc import Container

from gna import WiringError

_NAMES = ("time", "drift_time")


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
