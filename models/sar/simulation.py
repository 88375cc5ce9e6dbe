"""The echoes of point targets on flat ground, seen from an aircraft that wobbles."""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gna import WiringError
from gna.application import Array, PathLike, in_threads
from gna.models.sar import image_files
from gna.models.sar.echoes import complex_type, pieces
from gna.models.sar.radar import LIGHT_SPEED, SINC_WIDTH, Radar

# So many pulses of one target stay in the cache.
_PULSES_AT_ONCE = 64
_SAMPLES_TO_WRITE = 2**23


class Target(NamedTuple):
    """A point at `x` along the track, whose closest approach to the nominal track is `range`."""

    x: float
    range: float
    amplitude: complex = 1.0


def standard_targets() -> list[Target]:
    """Three by three, which `Radar.standard()` sees whole in 8192 pulses of 2048 samples."""
    places = [(x, r) for x in (400.0, 520.0, 640.0) for r in (3900.0, 4600.0, 5300.0)]
    return [Target(x, r, complex(np.exp(0.7j * k))) for k, (x, r) in enumerate(places)]


def _count(name: str, given: int) -> int:
    if not isinstance(given, Integral) or given < 1:
        raise WiringError(f"`{name}` must be a whole number from 1 up, not {given!r}.")
    return given


def flight(radar: Radar, pulses: int, *, straight: bool = False) -> Array:
    """A track that strays by 3, 1.5 and 1 m in x, y and z, with periods of 11, 9 and 6 s."""
    if radar.height is None:
        raise WiringError("A simulated flight needs the radar's `height`.")
    t = np.arange(_count("pulses", pulses))[:, None] / radar.prf
    nominal = t * [radar.speed, 0, 0] + [0, 0, radar.height]
    wobble = [3, 1.5, 1] * np.sin(2 * np.pi * t / [11, 9, 6] + [0, 0.5, 2])
    return np.asarray(nominal if straight else nominal + wobble)


def simulate_echoes(
    radar: Radar,
    targets: Iterable[Target],
    track: Array,
    samples: int,
    dtype: DTypeLike = np.complex64,
) -> NDArray[Any]:
    """The echoes, (pulse, sample). The antenna stands still during each.

    A pulse depends only on its own position, so a piece of the track gives that piece of the scene.
    """
    if (beamwidth := radar.beamwidth) is None:
        raise WiringError("A simulation needs the radar's `beamwidth`.")
    track = radar.check_track(track, len(track))
    height, ranges = radar.height or 0.0, radar.ranges(_count("samples", samples))
    echoes = np.zeros((len(track), samples), complex_type(dtype))
    points = list(targets)
    if not all(isinstance(target, Target) for target in points):
        raise WiringError("`targets` must be a list of Targets.")
    for target in points:
        if not (np.isfinite(target).all() and target.range > height):
            raise WiringError(
                f"{target} must be finite, and further than the height, {height:g} m."
            )
    places = np.reshape(
        [(t.x, radar.side * math.sqrt(t.range**2 - height**2), 0) for t in points], (-1, 1, 3)
    )
    amplitudes = np.array([target.amplitude for target in points], complex)[:, None]

    def add_targets(pulses: slice) -> None:
        sight = places - track[pulses]
        distance = np.linalg.norm(sight, axis=2)
        u = SINC_WIDTH * (sight[..., 0] / distance - math.sin(radar.squint)) / beamwidth
        weight = amplitudes * np.sinc(u) ** 2 * (abs(u) < 1)
        for k in np.flatnonzero(weight.any(axis=1)):
            _add_chirps(echoes[pulses], radar, ranges, distance[k], weight[k])

    in_threads(add_targets, pieces(len(track), 1, _PULSES_AT_ONCE))
    return echoes


def write_simulation(
    path: PathLike, radar: Radar, targets: Iterable[Target], track: Array, samples: int
) -> None:
    """The same in complex64, written in pieces to a file of any format that images may have."""
    points, track = list(targets), radar.check_track(track, len(track))
    spans = pieces(len(track), _count("samples", samples), _SAMPLES_TO_WRITE)
    strips = (simulate_echoes(radar, points, track[pulses], samples) for pulses in spans)
    shape, dtype = (len(track), samples), np.dtype(np.complex64)
    image_files.write_strips(path, "echoes", strips, shape, dtype, radar.settings())


def _add_chirps(
    echoes: NDArray[Any], radar: Radar, ranges: Array, distance: Array, weight: NDArray[Any]
) -> None:
    """weight * exp(j pi K tau^2 - j 4 pi R / lambda), with tau = 2 (r - R) / c - delay."""
    centre = distance + LIGHT_SPEED * radar.delay / 2
    reach = LIGHT_SPEED * radar.pulse_length / 4 + radar.range_spacing
    near = slice(*np.searchsorted(ranges, [centre.min() - reach, centre.max() + reach]))
    tau = 2 * (ranges[near] - centre[:, None]) / LIGHT_SPEED
    turns = radar.chirp_rate / 2 * tau**2 - (2 * distance / radar.wavelength)[:, None]
    phase = (2 * np.pi * (turns - np.rint(turns))).astype(echoes.real.dtype)
    chirps = np.empty(phase.shape, echoes.dtype)
    chirps.real, chirps.imag = np.cos(phase), np.sin(phase)
    chirps[abs(tau) > radar.pulse_length / 2] = 0
    echoes[:, near] += chirps * weight[:, None].astype(echoes.dtype)
