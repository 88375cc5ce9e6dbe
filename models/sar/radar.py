"""A radar's settings, and the geometry that follows from them."""

from __future__ import annotations

import math
import os
import sys
from dataclasses import asdict, dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from gna import WiringError
from gna.application import (
    Array,
    PathLike,
    as_array,
    blaming,
    read_document,
    require_keys,
    write_document,
)
from gna.models.sar.timed_track import at_pulses

LIGHT_SPEED = 299_792_458.0
# The 3 dB width of sinc^2, in units of the distance to its first zero.
SINC_WIDTH = 0.886
# Lines beyond a synthetic aperture, for the sidelobes of its ends.
_SPARE_LINES = 64
RADAR_FORMAT = "gna sar radar"
_SIGNED = ("chirp_rate", "doppler_centroid", "delay", "first_pulse_time")
# PRF / P and |K| Tp may round to just beyond a limit that they are meant to equal.
_ROUNDING = 1 + 1e-12


@dataclass(frozen=True)
class Radar:
    """The settings of a stripmap radar and of its processing, in SI units.

    chirp_rate: negative for a down-chirp.
    near_range: of the first sample, timed from the middle of the pulse.
    doppler_centroid: the true one, which may lie several PRFs from zero.
    height: of the nominal track above the ground; needed with a measured track.
    beamwidth: in azimuth, in radians. With it, the antenna's pattern is divided out.
    presum: the number of pulses to an output line.
    doppler_bandwidth: the band that is processed; by default all of prf / presum.
    window: 1 is uniform, 0.54 is Hamming's.
    delay: of the instrument, which is removed.
    look_side: "left", towards +y, or "right".
    first_pulse_time: on the clock of a track that has times; by default 0.

    >>> radar = Radar.standard()
    >>> radar.shift(2048), radar.margin(2048)
    (449, 396)
    """

    carrier: float
    chirp_rate: float
    pulse_length: float
    sampling_rate: float
    near_range: float
    prf: float
    speed: float
    doppler_centroid: float = 0.0
    height: float | None = None
    beamwidth: float | None = None
    presum: int = 1
    doppler_bandwidth: float | None = None
    window: float = 1.0
    delay: float = 0.0
    look_side: str = "left"
    first_pulse_time: float | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name == "look_side":
                if str(value).lower() not in ("left", "right"):
                    raise WiringError(f'`look_side` must be "left" or "right", not {value!r}.')
                object.__setattr__(self, field.name, value.lower())
            elif value is not None or field.default is not None:
                object.__setattr__(self, field.name, _number(field.name, value))
        self._check_bands()

    def _check_bands(self) -> None:
        if self.bandwidth > self.sampling_rate * _ROUNDING:
            raise WiringError(
                f"The chirp's bandwidth, |chirp_rate| * pulse_length = {self.bandwidth:g} Hz, "
                f"exceeds the sampling_rate of {self.sampling_rate:g} Hz."
            )
        if self.processed_bandwidth > self.line_rate * _ROUNDING:
            raise WiringError(
                f"The doppler_bandwidth of {self.processed_bandwidth:g} Hz exceeds "
                f"prf / presum = {self.line_rate:g} Hz."
            )
        highest = abs(self.doppler_centroid) + self.line_rate / 2
        if self.sine(highest) >= 1:
            raise WiringError(
                f"Doppler frequencies reach {highest:g} Hz, but none can exceed 2 * speed / "
                f"wavelength = {1 / self.sine(1.0):g} Hz. Check carrier, speed and "
                "doppler_centroid, or raise presum."
            )
        if (
            self.beamwidth
            and SINC_WIDTH * self.sine(self.processed_bandwidth / 2) >= self.beamwidth
        ):
            widest = 2 * self.beamwidth / SINC_WIDTH / self.sine(1.0)
            raise WiringError(
                f"The processed band of {self.processed_bandwidth:g} Hz reaches the zeros of the "
                f"antenna's pattern. Set doppler_bandwidth well below {widest:g} Hz, or leave "
                "beamwidth out."
            )

    @classmethod
    def standard(cls, **changes: Any) -> Radar:
        """An airborne X-band radar like DLR's F-SAR, squinted 2 degrees forward."""
        carrier, speed = 9.6e9, 90.0
        radar = cls(
            carrier=carrier,
            chirp_rate=2e13,
            pulse_length=5e-6,
            sampling_rate=125e6,
            near_range=3400.0,
            prf=1000.0,
            speed=speed,
            doppler_centroid=2 * speed * math.sin(math.radians(2)) * carrier / LIGHT_SPEED,
            height=3000.0,
            beamwidth=math.radians(3),
            presum=4,
            doppler_bandwidth=150.0,
        )
        return replace(radar, **changes)

    def save(self, path: PathLike) -> None:
        """As YAML, for `read_radar`."""
        write_document(path, RADAR_FORMAT, self.settings())

    def settings(self) -> dict[str, Any]:
        """The fields that are not None."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def wavelength(self) -> float:
        return LIGHT_SPEED / self.carrier

    @property
    def bandwidth(self) -> float:
        return abs(self.chirp_rate) * self.pulse_length

    @property
    def range_spacing(self) -> float:
        return LIGHT_SPEED / (2 * self.sampling_rate)

    @property
    def line_rate(self) -> float:
        return self.prf / self.presum

    @property
    def line_spacing(self) -> float:
        return self.speed / self.line_rate

    @property
    def processed_bandwidth(self) -> float:
        return self.doppler_bandwidth or self.line_rate

    @property
    def squint(self) -> float:
        """Positive forward."""
        return math.asin(self.sine(self.doppler_centroid))

    @property
    def side(self) -> int:
        """The sign of y on the ground that the radar sees."""
        return 1 if self.look_side == "left" else -1

    def sine(self, doppler: float) -> float:
        """Of the angle from broadside at which an echo has this Doppler frequency."""
        return self.wavelength * doppler / (2 * self.speed)

    def ranges(self, samples: int) -> Array:
        return self.near_range + self.range_spacing * np.arange(samples, dtype=float)

    def reference_range(self, samples: int) -> float:
        return self.near_range + self.range_spacing * (samples // 2)

    def lines(self, pulses: int) -> int:
        return -(-pulses // self.presum)

    def shift(self, samples: int) -> int:
        """Line k of an image shows the ground abeam of the antenna at line k + shift."""
        return round(self.reference_range(samples) * math.tan(self.squint) / self.line_spacing)

    def margin(self, samples: int) -> int:
        """The lines at each end of an image that lack part of their echoes."""
        ends = self.near_range + self.range_spacing * np.array([0, samples - 1])
        reach = np.outer(ends, np.tan(self._edge_angles())) / self.line_spacing
        return math.ceil(float(np.abs(reach - self.shift(samples)).max())) + _SPARE_LINES

    def range_margin(self, samples: int) -> int:
        """The same for the samples at each edge: half a pulse, and the migration."""
        far = self.near_range + self.range_spacing * (samples - 1)
        migration = far * (1 / float(np.cos(self._edge_angles()).min()) - 1)
        return math.ceil((LIGHT_SPEED * self.pulse_length / 4 + migration) / self.range_spacing)

    def _edge_angles(self) -> Array:
        half = self.processed_bandwidth / 2
        return np.array([math.asin(self.sine(self.doppler_centroid + f)) for f in (-half, half)])

    def check_track(self, track: Any, pulses: int) -> Array:
        """The antenna's x, y and z at each pulse, if this radar can use them."""
        if self.height is None:
            raise WiringError("A track needs the radar's `height`, that of the nominal track.")
        if self.near_range <= self.height:
            raise WiringError(
                f"With a track, near_range ({self.near_range:g} m) must exceed "
                f"height ({self.height:g} m): nearer ranges do not reach the ground."
            )
        points = as_array(track, "The track")
        times = getattr(track, "times", None)
        if points.ndim == 2 and points.shape[1] == 4 and points.dtype.kind in "iuf":
            times, points = points[:, 0], points[:, 1:]
        if times is not None:
            points = at_pulses(
                times, points, pulses, self.prf, self.first_pulse_time, self.wavelength
            )
        if points.ndim != 2 or points.shape[1] != 3 or points.dtype.kind not in "iuf":
            raise WiringError(
                "A track has the real numbers x, y and z for each pulse, but this one is "
                f"{points.dtype} of shape {points.shape}."
            )
        if len(points) != pulses:
            raise WiringError(
                f"The track has {len(points)} positions for {pulses} pulses. One that was sampled "
                "at its own rate needs a first column t, of times in seconds."
            )
        points = np.ascontiguousarray(points, float)
        if not (finite := np.isfinite(points).all(axis=1)).all():
            raise WiringError(f"The track is not finite at pulse {finite.argmin()}.")
        if not (forward := np.diff(points[:, 0]) > 0).all():
            n = int(forward.argmin())
            raise WiringError(
                f"The track's x must increase, but goes from {points[n, 0]:.12g} to "
                f"{points[n + 1, 0]:.12g} at pulse {n + 1}."
            )
        return points


def _is_finite(value: Any) -> bool:
    return bool(abs(value) <= sys.float_info.max)


def _number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not _is_finite(value):
        raise WiringError(f"`{name}` must be a finite number in SI units, not {value!r}.")
    number = float(value)
    if name == "presum":
        if not (number.is_integer() and 1 <= number <= 2**16):
            raise WiringError(f"`presum` must be a whole number from 1 to 65536, not {value!r}.")
        return int(number)
    if name == "window" and not 0.5 <= number <= 1:
        raise WiringError(f"`window` must lie between 0.5 (Hann) and 1 (uniform), not {value!r}.")
    if name == "beamwidth" and number > math.pi / 2:
        raise WiringError(f"`beamwidth` is in radians, so it cannot be {value!r}.")
    if name == "chirp_rate" and number == 0:
        raise WiringError("`chirp_rate` cannot be 0.")
    if name not in _SIGNED and number <= 0:
        raise WiringError(f"`{name}` must be positive, not {value!r}.")
    return number


def read_radar(path: PathLike) -> Radar:
    """From a YAML file whose keys are the fields of `Radar`."""
    values = read_document(path, RADAR_FORMAT)
    with blaming(os.fspath(path)):
        require_keys(values, Radar, "it")
        return Radar(**values)
