"""From drift time to drift radius."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gna import WiringError
from gna.application import PathLike, as_numbers, blaming, read_block
from gna.models.stt.geometry import Numbers
from gna.models.tracking.column_names import RADIUS, TIME, detector_form

_CURVE = detector_form(
    ("time", "radius"),
    aliases={"time": (*TIME, "drift_time"), "radius": ("r", *RADIUS)},
    units={"ns": ("time",), "cm": ("radius",)},
)
MAX_POINTS = 2**16


@dataclass(frozen=True, init=False, eq=False)
class Calibration:
    """A curve through points of drift `time` in ns and `radius` in cm, straight between them.

    Both increase. Beyond its ends it is constant.

    >>> Calibration([0, 50, 200], [0, 0.2, 0.5]).radius_at([25, 100]).round(3).tolist()
    [0.1, 0.3]
    """

    time: Numbers
    radius: Numbers

    def __init__(self, time: ArrayLike, radius: ArrayLike) -> None:
        for name, given in (("time", time), ("radius", radius)):
            values = np.array(as_numbers(given, f"A calibration's {name}"))
            if values.shape != (np.size(time),) or not 2 <= len(values) <= MAX_POINTS:
                raise WiringError(
                    f"A calibration needs 2 to {MAX_POINTS} times, and as many radii."
                )
            if not (np.isfinite(values).all() and (np.diff(values) > 0).all()):
                raise WiringError(f"A calibration's {name} must be finite, and increase.")
            values.flags.writeable = False
            object.__setattr__(self, name, values)
        if self.radius[0] < 0:
            raise WiringError("A calibration's radius must not be negative.")

    @staticmethod
    def default(tube_radius: float = 0.5) -> "Calibration":
        """A made-up curve of the usual shape: fastest near the wire, and 200 ns from the wall."""
        fraction = np.linspace(0, 1, 65)
        return Calibration(200 * fraction * (0.55 + 0.45 * fraction), tube_radius * fraction)

    def radius_at(self, time: ArrayLike) -> Numbers:
        return np.asarray(np.interp(as_numbers(time, "The times"), self.time, self.radius))

    def time_at(self, radius: ArrayLike) -> Numbers:
        return np.asarray(np.interp(as_numbers(radius, "The radii"), self.radius, self.time))


def for_tubes(calibration: Calibration | None, tube_radius: float) -> Calibration:
    """The default, or the given one if it suits these tubes."""
    if calibration is None:
        return Calibration.default(tube_radius)
    if not 0.5 <= calibration.radius[-1] / tube_radius <= 1.5:
        ends = f"ends at {calibration.radius[-1]:g} cm, but a tube's radius is {tube_radius:g} cm"
        raise WiringError(f"The calibration {ends}.")
    return calibration


def read_calibration(path: PathLike) -> Calibration:
    """From a table with the columns `time` and `radius`."""
    table = read_block(path, [_CURVE], MAX_POINTS)
    for name in _CURVE.required:
        rises = np.diff(table.finite(name), prepend=-np.inf) > 0
        table.require(name, rises, "must be above that of the row before")
    with blaming(table.source):
        return Calibration(table.columns["time"], table.columns["radius"])
