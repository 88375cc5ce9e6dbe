"""The graph from echoes to an image, with a node for each step."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import gna
from gna import WiringError
from gna.application import ByName, advice, as_array, as_numbers, is_on_gpu
from gna.models.sar.padding import Padding
from gna.models.sar.radar import Radar

_KINDS = {
    "calibration": "RadarGain",
    "first_order": "RadarFirstOrder",
    "resampling": "RadarResampling",
    "presumming": "RadarPresumming",
    "chirp_scaling": "RadarChirpScaling",
    "range_compression": "RadarRangeCompression",
    "residual_phase": "RadarResidualPhase",
    "second_order": "RadarSecondOrder",
    "azimuth_compression": "RadarAzimuthCompression",
}
_OPTIONAL = ("first_order", "resampling", "chirp_scaling", "residual_phase", "second_order")


class Chain:
    """Wired on the device of the surrounding scope, and as precise as the echoes.

    echoes: complex64 or complex128, by pulse and range.
    track: the antenna's x, y and z at each pulse. Without it, nothing is compensated.
    lines: of the image, if not one for each `presum` pulses. That needs a track.
    gain: amplitudes that multiply the echoes, as {"pulse": ..., "range": ...} or either one.
    filter: complex factors over range frequency, in the order of an FFT.
    skip: steps to leave out, to see what they do.
    padding: the zeros around the echoes, in place of as many as keep them from wrapping around.

    `echoes`, `track`, `pulse_gain` and `start`, the x of the first line, are variables, or None.
    `parameters` has the radar's settings that the steps use, and `steps` each step's output.
    Those before the image include the `padding`.
    """

    def __init__(
        self,
        radar: Radar,
        echoes: ArrayLike,
        track: ArrayLike | None = None,
        *,
        lines: int | None = None,
        gain: Mapping[str, ArrayLike] | None = None,
        filter: ArrayLike | None = None,
        skip: Iterable[str] = (),
        padding: Padding | None = None,
    ) -> None:
        if not isinstance(radar, Radar):
            raise WiringError(f"The first argument must be a Radar, not {type(radar).__name__}.")
        self.radar, self._skip = radar, [skip] if isinstance(skip, str) else list(skip)
        for name in self._skip:
            if name not in _OPTIONAL:
                raise WiringError(f'There is no step "{name}" to skip. {advice(name, _OPTIONAL)}')
        self.parameters: dict[str, gna.Parameter] = ByName()
        self.steps: dict[str, gna.Output] = ByName()
        self.echoes = _echoes(echoes)
        self.track: gna.Variable | None = None
        self.start: gna.Variable | None = None
        self.pulse_gain: gna.Variable | None = None
        pulses, samples = self.echoes.shape
        points = None if track is None else radar.check_track(track, pulses)
        if points is not None:
            if pulses < 2:
                raise WiringError("A track needs at least two pulses.")
            self.track = gna.variable(points, ["pulse", {"coordinate": ["x", "y", "z"]}], "track")
            self.start = gna.variable(points[0, 0], name="start")
        lines = self._lines(lines)
        self.padding = padding or Padding.around(radar, lines, samples, points, filter is not None)
        self._latest: gna.Output = self.echoes
        self._guard = 0
        with gna.precision(np.finfo(self.echoes.dtype).dtype):
            self._calibrate(gain)
            self._preprocess(filter)
            self.presummed = (
                gna.ifft(self._latest, "doppler", to="line")
                .sel(line=slice(lines), range=slice(self._guard, self._guard + samples))
                .named("presummed")
            )
            self._focus(lines)
        self.image = self._latest

    def _lines(self, lines: int | None) -> int:
        pulses = self.echoes.shape[0]
        if lines is None:
            return self.radar.lines(pulses)
        if not isinstance(lines, Integral) or lines < 1:
            raise WiringError(f"`lines` must be a whole number from 1 up, not {lines!r}.")
        resamples = self.track is not None and "resampling" not in self._skip
        if not resamples and lines != self.radar.lines(pulses):
            raise WiringError(
                f"Without a track, {pulses} pulses give {self.radar.lines(pulses)} lines, "
                f"not {lines}."
            )
        return int(lines)

    def _calibrate(self, gain: Mapping[str, ArrayLike] | None) -> None:
        if gain is None:
            return
        if not isinstance(gain, Mapping) or not set(gain) <= {"pulse", "range"}:
            raise WiringError('`gain` must be a mapping with the keys "pulse", "range" or both.')

        def along(name: str) -> gna.Variable:
            axis = self.echoes.axis(name)
            values = _finite(as_numbers(gain.get(name, 1.0), what := f"The gain by {name}"), what)
            if values.shape not in ((), (1,), (axis.size,)):
                raise WiringError(f"{what}: expected shape {(axis.size,)}, but got {values.shape}.")
            return gna.variable(np.broadcast_to(values, axis.size), axis, f"{name}_gain")

        self.pulse_gain = along("pulse")
        self._add("calibration", {"pulse_gain": self.pulse_gain, "range_gain": along("range")})

    def _preprocess(self, filter: ArrayLike | None) -> None:
        (pulses, samples), padding = self.echoes.shape, self.padding
        at_rest = self.track is None
        shifts = not at_rest or filter is not None or self.radar.delay
        if shifts and "first_order" not in self._skip:
            response = np.ones(padding.shifted)
            if filter is not None:
                factors = as_array(filter, "The filter")
                if factors.shape != (samples,) or factors.dtype.kind not in "iufc":
                    raise WiringError(
                        f"The filter needs a number for each of {samples} frequencies."
                    )
                response = padding.response(_finite(factors, "The filter"))
            arrays = {
                "filter": gna.constant(response, "frequency", "filter", dtype="complex128"),
                "track": gna.constant(np.zeros((pulses, 3)), ["pulse", "coordinate"])
                if self.track is None
                else self.track,
            }
            self._add("first_order", arrays, at_rest=at_rest, adds_guard=padding.guard)
            self._guard = padding.guard
        if not at_rest:
            presum = self.radar.presum
            self._add(
                "resampling", positions=padding.lines * presum, recorded=padding.recorded * presum
            )
        self._add("presumming", lines=padding.lines)

    def _focus(self, lines: int) -> None:
        zeros = self.padding.lines - self.padding.recorded
        keeps_guard = self.track is not None and "second_order" not in self._skip
        self._add("chirp_scaling")
        self._add("range_compression", length=self.padding.compressed, keeps_guard=keeps_guard)
        self._guard *= keeps_guard
        self._add("residual_phase")
        if self.track is not None:
            self._add("second_order", zeros=zeros)
        self._guard = 0
        self._add("azimuth_compression", lines=lines, zeros=zeros)

    def _add(self, step: str, arrays: Mapping[str, gna.Output] | None = None, **given: Any) -> None:
        if step in self._skip:
            return
        known = {
            "samples": self._latest,
            "track": self.track,
            "start": self.start,
            **(arrays or {}),
        }
        right = self.radar.look_side == "right"
        given |= {"presum": self.radar.presum, "guard": self._guard, "looks_right": right}
        node = gna.Node(_KINDS[step], step, **given)
        for name, port in node.inputs.items():
            source = known.get(name)
            (self._setting(name) if source is None else source) >> port
        self._latest = self.steps[step] = node.outputs["result"]

    def _setting(self, name: str) -> gna.Output | float:
        values = asdict(self.radar) | {"doppler_bandwidth": self.radar.processed_bandwidth}
        if values[name] is None:
            return 0.0
        if name not in self.parameters:
            signed = name in ("chirp_rate", "doppler_centroid", "delay")
            bounds = (0.5, 1) if name == "window" else None if signed else (0, None)
            self.parameters[name] = gna.Parameter(name, values[name], bounds=bounds)
        return self.parameters[name]


def _echoes(echoes: Any) -> gna.Variable:
    given = echoes if is_on_gpu(echoes) else as_array(echoes, "The echoes")
    if given.ndim != 2 or 0 in given.shape or "complex" not in given.dtype.name:
        raise WiringError(
            "Echoes are complex numbers by pulse and range, but these are "
            f"{given.dtype} of shape {given.shape}."
        )
    return gna.variable(given, ["pulse", "range"], "echoes")


def _finite(values: np.ndarray[Any, Any], what: str) -> np.ndarray[Any, Any]:
    if not (finite := np.isfinite(values)).all():
        raise WiringError(f"{what} is not finite at entry {finite.argmin()}.")
    return values
